//! A count of every value of an 8-bit or 16-bit image, and a kernel that makes something of it.

use super::traversal::{Spans, Traversal};
use crate::error::Result;
use crate::kernel::Range;
use crate::memory::{Job, View};
use crate::primitives::Custom;
use crate::primitives::template::{Arguments, KernelFile, Template, kernel_file};
use crate::primitives::tuning::Tuning;
use crate::program::ProgramBuilder;

pub(crate) const BYTE_BINS: usize = 256;

/// It reads an image and perhaps a mask. The `user` defines `use_counts`, as `histogram.cl` describes.
pub(crate) struct Histogram {
    pub user: KernelFile,
    pub needs_doubles: bool,
}

impl Custom for Histogram {
    fn needs_doubles(&self) -> bool {
        self.needs_doubles
    }

    fn launches_and_reads(&self) -> [usize; 2] {
        [2, 1]
    }

    unsafe fn run(&self, job: &mut Job<'_>, sources: &[View], result: &View) -> Result<()> {
        let (traversal, tuning) =
            (Traversal::new(job, sources, sources.len() > 1)?, Tuning::of(job));
        let pixel = sources[0].shape().pixel;
        let bins = 1 << (8 * pixel.scalar.size());
        let histogram_bytes = 4 * bins * pixel.channels;
        let [items, per_unit] = tuning.counting_groups;
        let items = job.group_size(items, |_| 0);
        let copies = job.device().local_room() / (4 * BYTE_BINS * pixel.channels);
        let copies = 1 << copies.clamp(1, tuning.histogram_copies).ilog2();
        // Each lead keeps a score and two totals in local memory.
        let leads = job.group_size(items.min(bins), |leads| 48 * leads + 4 * items);
        let kernels = job.kernels(&Counting {
            spans: traversal.spans.clone(),
            bins,
            items,
            leads,
            copies,
            user: self.user,
        })?;

        let groups = traversal.groups(job, items, per_unit);
        let histograms = if bins > BYTE_BINS && tuning.cooperative { 1 } else { groups };
        let partials = job.scratch.buffer(histograms * histogram_bytes)?;
        if bins > BYTE_BINS {
            job.transfers().fill(partials, histograms * histogram_bytes, 0)?;
        }
        let mut using = Arguments::default();
        using.buffer(partials).int(histograms).output(result);
        // SAFETY: there is room for every histogram, each value has a bin, and `result` has the shape
        // that its kernel writes.
        unsafe {
            job.launch(
                &kernels[0],
                Range::of_groups([groups, 1], [items, 1]),
                traversal.pass(&mut Arguments::default()).buffer(partials),
            )?;
            job.launch(&kernels[1], Range::of_groups([1, 1], [items, 1]), &using)?;
        }
        // SAFETY: the launch that joins the partial counts, their last use, is queued.
        unsafe { job.scratch.recycle(partials) };
        Ok(())
    }
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Counting {
    spans: Spans,
    bins: usize,
    items: usize,
    /// The work-items that each go through a share of the bins.
    leads: usize,
    copies: usize,
    user: KernelFile,
}

impl Template for Counting {
    fn kernels(&self, _: &Tuning) -> &'static [&'static str] {
        &["count_values", "use_counts"]
    }

    fn write<'a>(&self, program: ProgramBuilder<'a>, _: &Tuning) -> ProgramBuilder<'a> {
        self.spans
            .write(program)
            .define("BINS", self.bins)
            .define("ITEMS", self.items)
            .define("COPIES", self.copies)
            .define("LEADS", self.leads)
            .define("SLICES", self.items / self.leads)
            .define("CACHED", BYTE_BINS / 2 * self.copies)
            .source(kernel_file!("primitives/reduce/counting.cl"))
            .source(kernel_file!("primitives/reduce/histogram.cl"))
            .source(self.user)
    }
}
