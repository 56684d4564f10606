//! Histograms, and equalisation.

use super::pixelwise::Step;
use super::template::{Arguments, Template, kernel_file};
use super::tuning::Tuning;
use super::types::{check_pixel, pixel_of};
use super::walk::{Spans, Walk};
use crate::context::Context;
use crate::error::Result;
use crate::kernel::Range;
use crate::memory::{DESTINATION, Input, Job, Output, SOURCE, Shape, View};
use crate::pixel::PixelType;
use crate::pixel::ScalarType::{Int, UChar};
use crate::program::ProgramBuilder;

const BYTE_BINS: usize = 256;

/// The 256-bin histogram of each channel of an 8-bit image, where `mask` is not zero.
///
/// `hist` gets 256 rows and one column, with the source's channels. It is 32S, since the 32F of
/// [`calc_hist`](super::calc_hist) cannot hold every count above 2^24. OpenCV's own calls, such as
/// `calc_back_project`, need that one's result.
///
/// ```
/// use opencv::core::Mat;
/// use opencv::prelude::*;
///
/// let ctx = cvcl::Context::from_opencv()?;
/// let (image, mut hist) = (Mat::from_slice_2d(&[[0u8, 2, 2]])?, Mat::default());
/// cvcl::ops::histogram(&image, cvcl::ops::NO_MASK, &mut hist, &ctx)?;
/// assert_eq!(hist.data_typed::<i32>()?[..4], [1, 0, 2, 0]);
/// # Ok::<(), cvcl::Error>(())
/// ```
#[track_caller]
pub fn histogram(
    src: &impl Input,
    mask: Option<&impl Input>,
    hist: &mut impl Output,
    ctx: &Context,
) -> Result<()> {
    let (src, mask, hist) = (src.image(), mask.map(Input::image), hist.image_mut());
    let counts = histogram_type(pixel_of(src)?)?;
    ctx.job(|job| {
        let (src, mask) = job.read_masked(src, mask)?;
        let hist = job.create(hist, Shape::new(BYTE_BINS, 1, counts), DESTINATION)?;
        count(job, src, mask, Use::Counts, &hist)
    })
}

/// `cv::equalizeHist`, for 8UC1.
#[track_caller]
pub fn equalize_hist(src: &impl Input, dst: &mut impl Output, ctx: &Context) -> Result<()> {
    const NAME: &str = "equalize_hist";
    let (src, dst) = (src.image(), dst.image_mut());
    let shape = src.flat_shape(SOURCE)?;
    equalize_hist_type(shape.pixel)?;
    ctx.job(|job| {
        let src = job.read(src, SOURCE)?;
        let dst = job.create(dst, shape, DESTINATION)?;
        let table = job.scratch_image(Shape::new(1, BYTE_BINS, shape.pixel), DESTINATION)?;
        count(job, src, None, Use::Equalize, &table)?;
        Step::look_up(NAME, shape.pixel, shape.pixel, table.mem).run(job, &[src], dst)
    })
}

pub(crate) fn histogram_type(src: PixelType) -> Result<PixelType> {
    Ok(check_pixel("histogram", src, &[UChar], 4)?.with_scalar(Int))
}

pub(crate) fn equalize_hist_type(src: PixelType) -> Result<PixelType> {
    check_pixel("equalize_hist", src, &[UChar], 1)
}

/// What is made of a histogram.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Use {
    /// A column of `int`s.
    Counts,
    /// A row of 256 bytes to look values up in.
    Equalize,
    /// One `int`.
    Otsu,
}

/// Counts the values of `src`, and writes what `purpose` makes of them to `result`.
pub(super) fn count(
    job: &mut Job<'_>,
    src: View,
    mask: Option<View>,
    purpose: Use,
    result: &View,
) -> Result<()> {
    let (walk, tuning) = (Walk::new(job, src, mask)?, Tuning::of(job));
    let pixel = walk.spans.pixel;
    let bins = 1 << (8 * pixel.scalar.size());
    let histogram_bytes = 4 * bins * pixel.channels;
    let [items, per_unit] = tuning.counting_groups;
    let items = job.group_size(items, |_| 0);
    let copies = job.device().local_room() / (4 * BYTE_BINS * pixel.channels);
    let copies = 1 << copies.clamp(1, tuning.histogram_copies).ilog2();
    // Each lead keeps a score and two totals in local memory.
    let leads = job.group_size(items.min(bins), |leads| 48 * leads + 4 * items);
    let kernels =
        job.kernels(&Histogram { spans: walk.spans, bins, items, leads, copies, purpose })?;

    let groups = walk.groups(job, items, per_unit);
    let histograms = if bins > BYTE_BINS && tuning.cooperative { 1 } else { groups };
    let partials = job.scratch(histograms * histogram_bytes)?;
    if bins > BYTE_BINS {
        job.fill(partials, histograms * histogram_bytes, 0)?;
    }
    let mut using = Arguments::default();
    using.buffer(partials).int(histograms).output(result);
    // SAFETY: there is room for every histogram, each value has a bin, and `result` has the shape
    // that its purpose gives.
    unsafe {
        job.launch(
            &kernels[0],
            Range::of_groups([groups, 1], [items, 1]),
            walk.arguments().buffer(partials),
        )?;
        job.launch(&kernels[1], Range::of_groups([1, 1], [items, 1]), &using)
    }
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Histogram {
    spans: Spans,
    bins: usize,
    items: usize,
    /// The work-items that each go through a share of the bins.
    leads: usize,
    copies: usize,
    purpose: Use,
}

impl Template for Histogram {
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
            .define("EQUALIZE", self.purpose == Use::Equalize)
            .define("OTSU", self.purpose == Use::Otsu)
            .define("CACHED", BYTE_BINS / 2 * self.copies)
            .source(kernel_file!("counting.cl"))
            .source(kernel_file!("histogram.cl"))
    }
}
