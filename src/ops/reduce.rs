//! Reductions of an image to a few numbers. Each waits for the device.

use bytemuck::pod_read_unaligned;
use opencv::core::{Point, Scalar};

use super::template::{Template, kernel_file};
use super::tuning::Tuning;
use super::types::{NUMERIC, source_shape};
use super::walk::{Spans, Walk};
use crate::context::Context;
use crate::error::Result;
use crate::kernel::Range;
use crate::memory::{Image, Input, Job, View};
use crate::pixel::ScalarType;
use crate::program::ProgramBuilder;

/// `cv::sum` of each channel, where `mask` is not zero. Integers are added exactly.
///
/// ```
/// use cvcl::ops::{self, NO_MASK};
/// use opencv::core::Mat;
///
/// let ctx = cvcl::Context::from_opencv()?;
/// let image = Mat::from_slice_2d(&[[1u8, 2, 4]])?;
/// let mask = Mat::from_slice_2d(&[[255u8, 0, 1]])?;
/// assert_eq!(ops::sum(&image, NO_MASK, &ctx)?[0], 7.0);
/// assert_eq!(ops::sum(&image, Some(&mask), &ctx)?[0], 5.0);
/// # Ok::<(), cvcl::Error>(())
/// ```
#[track_caller]
pub fn sum(src: &impl Input, mask: Option<&impl Input>, ctx: &Context) -> Result<Scalar> {
    Ok(totals("sum", Kind::Sums, src.image(), mask.map(Input::image), ctx)?.sums)
}

/// `cv::meanStdDev`: each channel's mean and standard deviation, where `mask` is not zero. Both
/// are zero if no pixel counts.
#[track_caller]
pub fn mean_std_dev(
    src: &impl Input,
    mask: Option<&impl Input>,
    ctx: &Context,
) -> Result<(Scalar, Scalar)> {
    let totals = totals("mean_std_dev", Kind::Squares, src.image(), mask.map(Input::image), ctx)?;
    let share = if totals.count > 0 { 1.0 / totals.count as f64 } else { 0.0 };
    let mean = totals.sums * share;
    // Rounding can leave a variance just below zero; NaN passes through.
    let deviation =
        |c: usize| (totals.squares[c] * share - mean[c] * mean[c]).clamp(0.0, f64::INFINITY).sqrt();
    Ok((mean, Scalar::from([0, 1, 2, 3].map(deviation))))
}

/// `cv::countNonZero` of a one-channel image, where `mask` is not zero.
#[track_caller]
pub fn count_non_zero(src: &impl Input, mask: Option<&impl Input>, ctx: &Context) -> Result<usize> {
    Ok(totals("count_non_zero", Kind::NonZero, src.image(), mask.map(Input::image), ctx)?.sums[0]
        as usize)
}

/// What [`min_max_loc`] finds.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Extremes {
    /// The least value.
    pub min: f64,
    /// The greatest value.
    pub max: f64,
    /// The first pixel, in reading order, with the least value.
    pub min_loc: Point,
    /// The first with the greatest.
    pub max_loc: Point,
}

/// `cv::minMaxLoc`, where `mask` is not zero; `None` if no value counts. NaN never counts.
///
/// Without a mask the image may have several channels, which are searched together.
#[track_caller]
pub fn min_max_loc(
    src: &impl Input,
    mask: Option<&impl Input>,
    ctx: &Context,
) -> Result<Option<Extremes>> {
    let (src, mask) = (src.image(), mask.map(Input::image));
    let depths = &NUMERIC[..NUMERIC.len() - 1];
    let shape = source_shape("min_max_loc", src, depths, if mask.is_some() { 1 } else { 4 })?;
    let (_, partials) = ctx.job(|job| {
        let (src, mask) = job.read_masked(src, mask)?;
        partials(job, Kind::Extremes, src.as_one_channel(), mask)
    })?;
    let found =
        partials.as_chunks::<16>().0.iter().map(|bytes| pod_read_unaligned::<[i32; 4]>(bytes));
    let found = found.filter(|&[_, at, ..]| at >= 0);
    let least = found.clone().map(|[key, at, ..]| (key, at)).min();
    let greatest = found.map(|[.., key, at]| (key, -at)).max();

    let value = |key: i32| match shape.pixel.scalar {
        ScalarType::Float => f64::from(f32::from_bits(key.unsigned_abs())).copysign(key.into()),
        _ => key.into(),
    };
    let place = |at: i32| {
        let (pixel, cols) = (at / shape.pixel.channels as i32, shape.cols as i32);
        Point::new(pixel % cols, pixel / cols)
    };
    Ok(least.zip(greatest).map(|(least, greatest)| Extremes {
        min: value(least.0),
        max: value(greatest.0),
        min_loc: place(least.1),
        max_loc: place(-greatest.1),
    }))
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Kind {
    Sums,
    Squares,
    NonZero,
    Extremes,
}

struct Totals {
    count: i64,
    sums: Scalar,
    squares: Scalar,
}

#[track_caller]
fn totals(
    operation: &'static str,
    kind: Kind,
    src: Image<'_>,
    mask: Option<Image<'_>>,
    ctx: &Context,
) -> Result<Totals> {
    let pixel =
        source_shape(operation, src, NUMERIC, if kind == Kind::NonZero { 1 } else { 4 })?.pixel;
    let (reduce, partials) = ctx.job(|job| {
        job.require(operation, pixel.scalar)?;
        let (src, mask) = job.read_masked(src, mask)?;
        partials(job, kind, src, mask)
    })?;
    let (partials, size) = (partials.chunks(reduce.partial_bytes()), reduce.total.size());
    let add_up = |field: usize| {
        let values = partials.clone().map(|partial| &partial[8 + field * size..][..size]);
        match reduce.total {
            ScalarType::Long => values.map(pod_read_unaligned::<i64>).sum::<i64>() as f64,
            ScalarType::Double => values.map(pod_read_unaligned::<f64>).sum(),
            _ => values.map(|bytes| f64::from(pod_read_unaligned::<f32>(bytes))).sum(),
        }
    };
    let channels = |first: usize| {
        Scalar::from([0, 1, 2, 3].map(|c| if c < pixel.channels { add_up(first + c) } else { 0.0 }))
    };
    Ok(Totals {
        count: partials.clone().map(|partial| pod_read_unaligned::<i64>(&partial[..8])).sum(),
        sums: channels(0),
        squares: if kind == Kind::Squares { channels(pixel.channels) } else { Scalar::default() },
    })
}

/// Each work-group's `Partial`.
fn partials(
    job: &mut Job<'_>,
    kind: Kind,
    src: View,
    mask: Option<View>,
) -> Result<(Reduce, Vec<u8>)> {
    let walk = Walk::new(job, src, mask)?;
    let total = match (kind, walk.spans.pixel.scalar) {
        (Kind::NonZero | Kind::Extremes, _) => ScalarType::Long,
        (Kind::Squares, ScalarType::Int) | (_, ScalarType::Float | ScalarType::Double) => {
            job.widest_float()
        }
        _ => ScalarType::Long,
    };
    let [items, per_unit] = Tuning::of(job).reducing_groups;
    let mut reduce = Reduce { spans: walk.spans, kind, total, items };
    let items = job.group_size(items, |items| (items + 1) * reduce.partial_bytes());
    reduce.items = items;

    let groups = walk.groups(job, items, per_unit);
    let partials = job.report(groups * reduce.partial_bytes())?;
    let (kernels, range) = (job.kernels(&reduce)?, Range::of_groups([groups, 1], [items, 1]));
    // SAFETY: the walk stays inside both images, and each group has room for its result.
    unsafe { job.launch(&kernels[0], range, walk.arguments().buffer(partials.mem)) }?;
    Ok((reduce, job.fetch(&partials)?))
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Reduce {
    spans: Spans,
    kind: Kind,
    total: ScalarType,
    items: usize,
}

impl Reduce {
    fn partial_bytes(&self) -> usize {
        let fields = self.spans.pixel.channels * if self.kind == Kind::Squares { 2 } else { 1 };
        (8 + fields * self.total.size()).next_multiple_of(8)
    }
}

impl Template for Reduce {
    fn kernels(&self, _: &Tuning) -> &'static [&'static str] {
        &["reduce"]
    }

    fn write<'a>(&self, program: ProgramBuilder<'a>, tuning: &Tuning) -> ProgramBuilder<'a> {
        let src = self.spans.pixel.scalar;
        // An `int` holds the sums of a span of up to 2^15 values of this size.
        let span_type = |fits_int| if fits_int { ScalarType::Int } else { self.total };
        let key = if src.is_float() || tuning.cooperative { ScalarType::Int } else { src };
        let widest = match (src, self.spans.pixel.channels) {
            // Wide vectors of these would be gathered, which is slower than none.
            (ScalarType::Double | ScalarType::Float | ScalarType::Int, 3..) => 32,
            _ if self.total.is_float() => self.total.size(),
            _ => src.size(),
        };
        self.spans
            .write(program)
            .define("WIDEST_VALUE", widest)
            .define("ITEMS", self.items)
            .define("EXTREMES", self.kind == Kind::Extremes)
            .define("WITH_SQUARES", self.kind == Kind::Squares)
            .define("COUNTS_NON_ZERO", self.kind == Kind::NonZero)
            .define("TOTAL", self.total)
            .define("SPAN_SUM", span_type(src.size() <= 2 || self.kind == Kind::NonZero))
            .define("SPAN_SQUARES", span_type(src.size() == 1))
            .define("SRC_IS_FLOAT", src.is_float())
            .define("KEY", key)
            .define("KEY_MIN", key.range().0 as i32)
            .define("KEY_MAX", key.range().1 as i32)
            .source(kernel_file!("reduce.cl"))
    }
}
