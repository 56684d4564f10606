//! The scan templates.

use std::sync::Arc;

use super::rule::{ScanAxis, ScanRule};
use crate::error::Result;
use crate::kernel::{Range, SharedKernel};
use crate::memory::{DESTINATION, Job, Shape, View};
use crate::pixel::{PixelType, ScalarType};
use crate::primitives::Custom;
use crate::primitives::access::{NARROWEST_GROUP, Store, alignment};
use crate::primitives::template::{Arguments, Template, kernel_file};
use crate::primitives::tuning::Tuning;
use crate::program::ProgramBuilder;

const KERNELS: &[&str] = &["total_chunks", "scan_chunks"];

/// With fewer values than this, a thread's piece costs more to start than to scan.
const VALUES_PER_THREAD: usize = 1 << 15;

/// Running totals of each channel.
pub(crate) struct Scan {
    pub rule: ScanRule,
    pub axis: ScanAxis,
}

impl Custom for Scan {
    fn launches_and_reads(&self) -> [usize; 2] {
        [2, 2]
    }

    unsafe fn run(&self, job: &mut Job<'_>, sources: &[View], dst: &View) -> Result<()> {
        let src = job.apart_from(sources[0], dst)?;
        let (src, dst) = match (self.axis, src.as_one_row(), dst.as_one_row()) {
            (ScanAxis::Columns, ..) => return scan_columns(job, self.rule.clone(), &src, dst),
            (ScanAxis::Image, Some(src), Some(dst)) => (src, dst),
            _ => (src, *dst),
        };
        let chunks = Chunks::new(job, self.rule.clone(), src, &dst, self.axis)?;
        if chunks.need_totals() {
            chunks.find_totals(job)?;
        }
        chunks.scan(job, &dst)
    }
}

/// A scan along rows or through the image, cut into chunks.
pub(crate) struct Chunks<'a> {
    src: View<'a>,
    kernels: Arc<Vec<SharedKernel>>,
    totals: View<'a>,
    range: Range,
    tiles_per_line: usize,
    tiles_per_chunk: usize,
}

impl<'v> Chunks<'v> {
    pub fn new<'j: 'v>(
        job: &mut Job<'j>,
        rule: ScanRule,
        src: View<'v>,
        dst: &View,
        axis: ScanAxis,
    ) -> Result<Self> {
        let (src, tuning) = (job.loadable(src)?, Tuning::of(job));
        let Shape { rows, cols, pixel, .. } = src.shape();
        let pixels = match (tuning.cooperative, pixel.channels) {
            (false, _) => tuning.long_span[0],
            (true, 1) if rule.compacts => 16 / pixel.size().min(4),
            // Three vectors keep neighbouring work-items in different banks.
            (true, 1) => 12,
            (true, _) => 4,
        };
        let span = pixels * pixel.channels;
        let store = |items| Store::new(dst, span, 1, items, tuning).unused_if(rule.compacts);
        let total = pixel.with_scalar(rule.sum);
        let most = job.group_size(tuning.items, |items| {
            store(items).local_bytes() + 2 * items * total.size()
        });
        let items = cols.div_ceil(pixels).next_power_of_two().max(4 * NARROWEST_GROUP).min(most);

        let tiles_per_row = cols.div_ceil(items * pixels);
        let lines = if axis == ScanAxis::Rows { rows } else { 1 };
        let tiles_per_line = tiles_per_row * rows / lines;
        let mut wanted = tuning.scan_chunks * job.device().compute_units as usize;
        if !tuning.cooperative {
            wanted = wanted.min(rows * cols * pixel.channels / VALUES_PER_THREAD);
        }
        let tiles_per_chunk = tiles_per_line.div_ceil((wanted / lines).max(1));
        let chunks = tiles_per_line.div_ceil(tiles_per_chunk);
        let totals = Shape::new(1, if chunks > 1 { lines * chunks } else { 1 }, total);
        let template =
            Lines { pixel, alignment: alignment(&src, span, tuning), store: store(most), rule };
        Ok(Self {
            src,
            kernels: job.kernels(&template)?,
            totals: job.scratch.image(totals, DESTINATION)?,
            range: Range::of_groups([lines * chunks, 1], [items, 1]),
            tiles_per_line,
            tiles_per_chunk,
        })
    }

    fn need_totals(&self) -> bool {
        self.tiles_per_chunk < self.tiles_per_line
    }

    /// A copy keeps the source's layout, for which the kernels are already built.
    pub fn keep_source_apart_from<'j: 'v>(
        &mut self,
        job: &mut Job<'j>,
        written: &View,
    ) -> Result<()> {
        if self.src.overlaps(written) {
            let copy = View { mem: job.scratch.buffer(self.src.layout.capacity())?, ..self.src };
            job.transfers().copy(&self.src, &copy)?;
            self.src = copy;
        }
        Ok(())
    }

    /// Queues the first pass, for a scan that [needs](Self::need_totals) it.
    fn find_totals(&self, job: &Job<'_>) -> Result<()> {
        // SAFETY: the kernel guards the image's edges, and each of these chunks has a total.
        unsafe { job.launch(&self.kernels[0], self.range, &self.arguments()) }
    }

    /// The first pass of a compaction, which has one line. Gives the values that are not zero.
    pub fn count(&self, job: &mut Job<'_>) -> Result<usize> {
        let report = job.scratch.report(self.totals.shape().bytes())?;
        // SAFETY: the kernel guards the image's edges, and the totals and the report both have
        // room for each chunk.
        unsafe { job.launch(&self.kernels[0], self.range, self.arguments().buffer(report.mem)) }?;
        let totals = job.transfers().fetch(&report)?;
        Ok(totals.chunks(4).map(bytemuck::pod_read_unaligned::<u32>).sum::<u32>() as usize)
    }

    pub fn scan(&self, job: &Job<'_>, dst: &View) -> Result<()> {
        // SAFETY: `dst` has the source's size or, to compact, a row for each value counted.
        unsafe { job.launch(&self.kernels[1], self.range, self.arguments().output(dst)) }
    }

    fn arguments(&self) -> Arguments<'static> {
        let mut arguments = Arguments::default();
        arguments.input(&self.src).int(self.src.shape().cols).int(self.src.shape().rows);
        arguments.int(self.tiles_per_line).int(self.tiles_per_chunk).buffer(self.totals.mem);
        arguments
    }
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Lines {
    rule: ScanRule,
    pixel: PixelType,
    alignment: usize,
    store: Store,
}

impl Template for Lines {
    fn kernels(&self, _: &Tuning) -> &'static [&'static str] {
        KERNELS
    }

    fn write<'a>(&self, program: ProgramBuilder<'a>, _: &Tuning) -> ProgramBuilder<'a> {
        self.rule
            .write(self.store.write(program), self.pixel.scalar)
            .define("CN", self.pixel.channels)
            .define("PIXELS", self.store.span / self.pixel.channels)
            .define("SRC_ALIGNMENT", self.alignment)
            .source(kernel_file!("primitives/scan/scan.cl"))
    }
}

fn scan_columns(job: &mut Job<'_>, rule: ScanRule, src: &View, dst: &View) -> Result<()> {
    let (tuning, shape) = (Tuning::of(job), src.shape());
    let (width, units) = (shape.row_values(), job.device().compute_units as usize);
    let spans = width.div_ceil(tuning.long_span[0]);
    let items = job.group_size(tuning.items.min(spans.next_power_of_two()), |_| 0);
    // Each band reads the totals of all above it, so there are no more bands than rows in one.
    let wanted = (tuning.scan_chunks * tuning.items * units / spans).clamp(1, shape.rows.isqrt());
    let band_rows = shape.rows.div_ceil(wanted);
    let bands = shape.rows.div_ceil(band_rows);
    let totals = job.scratch.buffer((bands - 1) * width * rule.sum.size())?;
    let kernels =
        job.kernels(&Columns { rule, src: shape.pixel.scalar, dst: dst.shape().pixel.scalar })?;

    let mut arguments = Arguments::default();
    arguments.input(src).int(width).int(shape.rows).int(band_rows).buffer(totals);
    let range = |bands| Range::of_groups([spans.div_ceil(items), bands], [items, 1]);
    // SAFETY: the images have one size, and every band but the last has a row of totals.
    unsafe {
        if bands > 1 {
            job.launch(&kernels[0], range(bands - 1), &arguments)?;
        }
        job.launch(&kernels[1], range(bands), arguments.output(dst))
    }
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Columns {
    rule: ScanRule,
    src: ScalarType,
    dst: ScalarType,
}

impl Template for Columns {
    fn kernels(&self, _: &Tuning) -> &'static [&'static str] {
        KERNELS
    }

    fn write<'a>(&self, program: ProgramBuilder<'a>, tuning: &Tuning) -> ProgramBuilder<'a> {
        self.rule
            .write(program, self.src)
            .define("DST", self.dst)
            .define("PIXELS", tuning.long_span[0])
            .source(kernel_file!("primitives/scan/column_scan.cl"))
    }
}
