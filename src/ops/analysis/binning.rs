//! The host's side of `calc_hist.cl`.

use bytemuck::{Pod, Zeroable};
use smallvec::SmallVec;

use crate::context::Mem;
use crate::error::Result;
use crate::kernel::Range;
use crate::memory::{Job, View};
use crate::primitives::Custom;
use crate::primitives::reduce::{Spans, Traversal};
use crate::primitives::template::{Arguments, Template, kernel_file};
use crate::primitives::tuning::Tuning;
use crate::program::{Memo, ProgramBuilder};

pub(super) const MOST_AXES: usize = 3;
pub(super) type Each<T> = SmallVec<[T; MOST_AXES]>;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Axis {
    pub bins: usize,
    /// The bits of the least value that counts, and of the least above it that does not.
    pub range: [u32; 2],
}

impl Axis {
    fn scale(self) -> f64 {
        let [low, high] = self.range.map(|bits| f64::from(f32::from_bits(bits)));
        self.bins as f64 / (high - low)
    }

    /// The least float of each bin, as OpenCV's double precision has it, and the range's end.
    fn edges(self) -> impl Iterator<Item = f32> {
        // Floats and these integers have one order.
        let reorder = |bits: i32| if bits < 0 { i32::MIN - bits } else { bits };
        let float = move |key: i64| f32::from_bits(reorder(key as i32) as u32);
        let [first, end] = self.range.map(|bits| i64::from(reorder(bits as i32)));
        let (scale, shift) = (self.scale(), -self.scale() * f64::from(float(first)));
        let least = move |bin: usize| {
            let (mut below, mut within) = (first - 1, end);
            while within - below > 1 {
                let middle = below + (within - below) / 2;
                let is_within = f64::from(float(middle)) * scale + shift >= bin as f64;
                *(if is_within { &mut within } else { &mut below }) = middle;
            }
            within
        };
        [first].into_iter().chain((1..self.bins).map(least)).chain([end]).map(float)
    }
}

/// `Axes` in the kernel.
#[repr(C)]
#[derive(Clone, Copy, Default, Pod, Zeroable)]
struct AxesArgument {
    bins: [i32; 4],
    first_edge: [i32; 4],
    scale: [f32; 4],
}

/// Counts one channel of an image along each axis. Its sources are the image and perhaps a mask,
/// and then the histogram itself if it `accumulates`.
pub(super) struct Binning {
    pub axes: Each<Axis>,
    pub channels: Each<usize>,
    pub accumulates: bool,
}

impl Custom for Binning {
    fn launches_and_reads(&self) -> [usize; 2] {
        [2, 1]
    }

    unsafe fn run(&self, job: &mut Job<'_>, sources: &[View], hist: &View) -> Result<()> {
        let Self { axes, channels, accumulates } = self;
        let (src, images) = (sources[0], &sources[..sources.len() - usize::from(*accumulates)]);
        let edges = job.ctx().state::<Memo<Each<Axis>, Mem>>().get(axes, || {
            let edges: Vec<f32> = axes.iter().flat_map(|axis| axis.edges()).collect();
            Mem::holding(job.ctx(), bytemuck::cast_slice(&edges))
        })?;
        let mut argument = AxesArgument::default();
        for (n, axis) in axes.iter().enumerate() {
            (argument.bins[n], argument.scale[n]) = (axis.bins as i32, axis.scale() as f32);
            argument.first_edge[n + 1] = argument.first_edge[n] + axis.bins as i32 + 1;
        }

        let (traversal, tuning) = (Traversal::new(job, images, images.len() > 1)?, Tuning::of(job));
        let bins: usize = axes.iter().map(|axis| axis.bins).product();
        let [items, per_unit] = tuning.counting_groups;
        let items = job.group_size(items, |_| 0);
        let room = (job.device().local_room() / 4).saturating_sub(256 * MOST_AXES).max(2);
        let words = (1 << room.ilog2()).min(256 * tuning.histogram_copies);
        let copies =
            (words / bins).min(tuning.histogram_copies).checked_ilog2().map_or(0, |n| 1 << n);
        let kernels = job.kernels(&Bins {
            spans: traversal.spans.clone(),
            channels: channels.clone(),
            items,
            words,
            copies,
        })?;

        let groups = traversal.groups(job, items, per_unit);
        // A thread's own histogram must be worth clearing and adding up.
        let histograms = match tuning.cooperative {
            true => 1,
            false => groups.min(src.shape().rows * src.shape().cols / bins).max(1),
        };
        let groups = if tuning.cooperative { groups } else { histograms };
        let counts = job.scratch.buffer(4 * histograms * bins)?;
        job.transfers().fill(counts, 4 * histograms * bins, 0)?;
        let (mut counting, mut storing) = (Arguments::default(), Arguments::default());
        traversal.pass(&mut counting).value(&argument).buffer(edges.get()).buffer(counts).int(bins);
        storing.buffer(counts).int(histograms).int(bins).output(hist);
        storing.int(hist.shape().cols).int((*accumulates).into());
        let width = job.group_size(256, |_| 0);
        // SAFETY: each axis has its edges, every bin has a count in each histogram, and `hist` has a
        // value for each bin.
        unsafe {
            job.launch(&kernels[0], Range::of_groups([groups, 1], [items, 1]), &counting)?;
            job.launch(
                &kernels[1],
                Range::of_groups([bins.div_ceil(width), 1], [width, 1]),
                &storing,
            )
        }
    }
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Bins {
    spans: Spans,
    channels: Each<usize>,
    items: usize,
    /// Of local memory, for counts.
    words: usize,
    copies: usize,
}

impl Template for Bins {
    fn kernels(&self, _: &Tuning) -> &'static [&'static str] {
        &["count_bins", "store_bins"]
    }

    fn write<'a>(&self, program: ProgramBuilder<'a>, _: &Tuning) -> ProgramBuilder<'a> {
        self.spans
            .write(program)
            .define("AXES", self.channels.len())
            .define("CHANNELS", &*self.channels)
            .define("ITEMS", self.items)
            .define("CACHED", self.words / 2)
            .define("COPIES", self.copies)
            .source(kernel_file!("primitives/reduce/counting.cl"))
            .source(kernel_file!("ops/calc_hist.cl"))
    }
}
