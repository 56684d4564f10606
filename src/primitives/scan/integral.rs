//! Integral images.

use super::sums::Sums;
use crate::device::Device;
use crate::error::Result;
use crate::kernel::Range;
use crate::memory::{Job, Shape, View};
use crate::pixel::ScalarType;
use crate::primitives::Custom;
use crate::primitives::access::alignment;
use crate::primitives::template::{Arguments, Template, kernel_file};
use crate::primitives::tuning::Tuning;
use crate::program::ProgramBuilder;

/// The values that one work-item scans at once; `integral_groups.cl` says why.
const RUN: usize = 12;

/// The sums above and to the left of each place. The result is one row and column larger.
pub(crate) struct Integral(pub Sums);

impl Custom for Integral {
    fn launches_and_reads(&self) -> [usize; 2] {
        [2, 2]
    }

    unsafe fn run(&self, job: &mut Job<'_>, sources: &[View], dst: &View) -> Result<()> {
        let src = job.apart_from(sources[0], dst)?;
        let (src, tuning) = (job.loadable(src)?, Tuning::of(job));
        let Shape { rows, pixel, .. } = src.shape();
        let sum = self.0.running(dst.shape().pixel.scalar, job.widest_float());
        let columns_fit_int = Sums { count: rows, ..self.0 }.fit_32s();
        let mut kernels = Kernels {
            src: pixel.scalar,
            column: if sum == ScalarType::Long && columns_fit_int { ScalarType::Int } else { sum },
            sum,
            dst: dst.shape().pixel.scalar,
            channels: pixel.channels,
            squared: self.0.squared,
            alignment: 1,
            rows: tuning.integral_rows,
            runs: tuning.integral_runs,
            column_group: tuning.column_group,
            is_alone: false,
        }
        .fitted_to(job.device());
        let width = src.shape().row_values();
        let loads = rows / kernels.rows * width.div_ceil(kernels.runs * RUN);
        kernels.is_alone = tuning.cooperative && loads <= tuning.integral_loads;
        let src = if kernels.is_alone { job.off_host(src)? } else { src };
        kernels.alignment = alignment(&src, 4, tuning);

        let plan = if tuning.cooperative {
            kernels.for_groups(&src)
        } else {
            kernels.for_threads(job, &src)
        };
        let (built, scratch) = (job.kernels(&kernels)?, job.scratch.buffer(plan.scratch_bytes)?);
        let mut arguments = Arguments::default();
        arguments.input(&src).int(width).buffer(scratch).int(plan.pitch).int(plan.extent);
        // SAFETY: the scratch memory has the rows that the plan counts, and `dst` is one row and
        // column larger than `src`; the kernels guard their edges.
        unsafe {
            if plan.bands > 1 && !kernels.is_alone {
                job.launch(&built[0], plan.summing, &arguments)?;
            }
            job.launch(&built[1], plan.scanning, arguments.output(dst).int(rows))?;
        }
        // SAFETY: every launch that uses these totals is queued.
        unsafe { job.scratch.recycle(scratch) };
        Ok(())
    }
}

/// Up to two launches: one finds the column sums above each band, and one scans the bands.
struct Bands {
    bands: usize,
    scratch_bytes: usize,
    /// The length of a row of column sums.
    pitch: usize,
    /// For groups, the bands that have another below; for threads, the rows of a band.
    extent: usize,
    summing: Range,
    scanning: Range,
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Kernels {
    src: ScalarType,
    column: ScalarType,
    sum: ScalarType,
    dst: ScalarType,
    channels: usize,
    squared: bool,
    alignment: usize,
    rows: usize,
    runs: usize,
    column_group: [usize; 2],
    /// Each band sums the rows above it, so the first launch is not needed.
    is_alone: bool,
}

impl Kernels {
    /// Shrinks the work-groups until they are within the device's limits.
    fn fitted_to(mut self, device: &Device) -> Self {
        let (items, cells) = (device.most_items(), device.local_room() / self.sum.size());
        // Taller bands keep wide sums' scratch memory under a quarter of a narrow output.
        self.rows *= self.column.size().div_ceil(self.dst.size());
        while self.runs > 4
            && (self.rows * self.runs > items
                || self.rows * (self.runs * (RUN + self.channels) + 8) > cells)
        {
            self.runs -= 4;
        }
        self.rows = self.rows.min(items / self.runs).max(1);
        let [across, down] = &mut self.column_group;
        while *down >= 8 && *across * *down > items.min(cells / 4) {
            *down /= 2;
        }
        self
    }

    fn for_groups(&self, src: &View) -> Bands {
        let bands = src.shape().rows.div_ceil(self.rows);
        let quads = src.shape().row_values().next_multiple_of(RUN) / 4;
        Bands {
            bands,
            scratch_bytes: (bands - 1) * quads * 4 * self.column.size(),
            pitch: quads,
            extent: bands - 1,
            summing: Range::of_groups([quads.div_ceil(self.column_group[0]), 1], self.column_group),
            scanning: Range::of_groups([bands, 1], [self.rows * self.runs, 1]),
        }
    }

    fn for_threads(&self, job: &Job<'_>, src: &View) -> Bands {
        /// With less than this, a band costs more to start than to scan.
        const VALUES_PER_BAND: usize = 1 << 17;
        let (width, rows) = (src.shape().row_values(), src.shape().rows);
        let threads = job.device().compute_units as usize;
        let wanted = (2 * threads).min(width * rows / VALUES_PER_BAND).min(rows / 32).max(1);
        let band_rows = rows.div_ceil(wanted).next_multiple_of(self.rows);
        let (bands, pitch) = (rows.div_ceil(band_rows), width.next_multiple_of(16));
        Bands {
            bands,
            scratch_bytes: (2 * bands - 1) * pitch * self.sum.size(),
            pitch,
            extent: band_rows,
            summing: Range::of_groups([bands - 1, 1], [1, 1]),
            scanning: Range::of_groups([bands, 1], [1, 1]),
        }
    }
}

impl Template for Kernels {
    fn kernels(&self, _: &Tuning) -> &'static [&'static str] {
        &["sum_bands", "scan_bands"]
    }

    fn write<'a>(&self, program: ProgramBuilder<'a>, tuning: &Tuning) -> ProgramBuilder<'a> {
        let program = program
            .define("SRC", self.src)
            .define("SUM", self.sum)
            .define("DST", self.dst)
            .define("CN", self.channels)
            .define("TERM(v)", if self.squared { "((v) * (v))" } else { "(v)" })
            .define("ROWS", self.rows);
        if !tuning.cooperative {
            let mask = if self.sum.size() == 8 { "long" } else { "int" };
            return program
                .define("MASK", mask)
                .source(kernel_file!("primitives/scan/integral_threads.cl"));
        }
        program
            .define("SRC_ALIGNMENT", self.alignment)
            .define("COLUMN", self.column)
            .define("ALONE", self.is_alone)
            .define("RUNS", self.runs)
            .define("SHARE", tuning.integral_share)
            .define("ACROSS", self.column_group[0])
            .define("DOWN", self.column_group[1])
            .source(kernel_file!("primitives/scan/integral_groups.cl"))
    }
}
