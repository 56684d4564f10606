//! Prefix scans and compaction.

mod kernels;

use std::sync::Arc;

use kernels::{Chunks, Steps};

use super::pixelwise::holding;
use super::sums::Sums;
use super::types::{NUMERIC, check_pixel, result_pixel, source_shape};
use crate::context::Context;
use crate::error::{Error, Result};
use crate::memory::{DESTINATION, Input, Output, SOURCE, Shape};
use crate::pixel::{PixelType, ScalarType};
use crate::program::Literal;

const NAME: &str = "prefix_scan";

/// The direction of a [`prefix_scan`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum ScanAxis {
    /// Along each row, from the left.
    Rows,
    /// Down each column.
    Columns,
    /// Through the whole image, in reading order.
    Image,
}

/// Whether a result includes its own pixel.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum ScanMode {
    /// It does.
    Inclusive,
    /// It does not, so each line starts with the operator's identity.
    Exclusive,
}

/// How a [`prefix_scan`] combines two values.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct ScanOperator(Operator);

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
enum Operator {
    Sum,
    Min,
    Max,
    Custom { expression: Arc<str>, identity: Arc<str> },
}

impl ScanOperator {
    /// Addition. Its depths are those of [`integral`](super::integral), so it never overflows
    /// unless it is asked to wrap.
    pub const SUM: Self = Self(Operator::Sum);
    /// The lesser value, in the source's depth. It passes over NaN.
    pub const MIN: Self = Self(Operator::Min);
    /// The greater value, in the source's depth. It passes over NaN.
    pub const MAX: Self = Self(Operator::Max);

    /// An OpenCL C expression in `a`, the earlier value, and `b`, the later, which have the
    /// result's type. It must be associative, with `identity` changing nothing on either side; it
    /// need not commute.
    ///
    /// # Safety
    /// The expression ends, and touches no memory.
    pub unsafe fn custom(expression: &str, identity: impl Literal) -> Self {
        Self(Operator::Custom {
            expression: expression.into(),
            identity: identity.literal().into(),
        })
    }
}

/// The running totals of each channel along `axis`, in the depth `ddepth`, or the operator's
/// natural one if that is negative.
///
/// ```
/// use cvcl::ops::{self, ScanAxis, ScanMode, ScanOperator};
/// use opencv::core::Mat;
/// use opencv::prelude::*;
///
/// let ctx = cvcl::Context::from_opencv()?;
/// let (image, mut totals) = (Mat::from_slice_2d(&[[1u8, 2], [3, 4]])?, Mat::default());
/// let (axis, mode) = (ScanAxis::Image, ScanMode::Exclusive);
/// ops::prefix_scan(&image, &mut totals, -1, axis, mode, &ScanOperator::SUM, &ctx)?;
/// assert_eq!(totals.data_typed::<i32>()?, [0, 1, 3, 6]);
/// # Ok::<(), cvcl::Error>(())
/// ```
#[track_caller]
pub fn prefix_scan(
    src: &impl Input,
    dst: &mut impl Output,
    ddepth: i32,
    axis: ScanAxis,
    mode: ScanMode,
    operator: &ScanOperator,
    ctx: &Context,
) -> Result<()> {
    let (src, dst) = (src.image(), dst.image_mut());
    let shape = source_shape(NAME, src, NUMERIC, 4)?;
    let count = match axis {
        ScanAxis::Rows => shape.cols,
        ScanAxis::Columns => shape.rows,
        ScanAxis::Image => shape.rows * shape.cols,
    };
    let (sums, from) = (Sums { source: shape, count, squared: false }, shape.pixel.scalar);
    let result = scan_result(sums, ddepth, operator)?;
    ctx.job(|job| {
        job.require(NAME, from)?;
        job.require(NAME, result)?;
        let sum = match operator.0 {
            Operator::Sum => sums.running(result, job),
            Operator::Min | Operator::Max => holding(result),
            Operator::Custom { .. } => result,
        };
        let steps = Steps { operator: operator.0.clone(), sum, mode, compacts: false };
        let src = job.read(src, SOURCE)?;
        let dst =
            job.create(dst, shape.with_pixel(shape.pixel.with_scalar(result)), DESTINATION)?;
        let src = job.apart_from(src, &dst)?;
        if axis == ScanAxis::Columns {
            return kernels::scan_columns(job, steps, &src, &dst);
        }
        let (src, dst) = match (axis, src.as_one_row(), dst.as_one_row()) {
            (ScanAxis::Image, Some(src), Some(dst)) => (src, dst),
            _ => (src, dst),
        };
        let chunks = Chunks::new(job, steps, src, &dst, axis)?;
        if chunks.need_totals() {
            chunks.find_totals(job)?;
        }
        chunks.scan(job, &dst)
    })
}

/// The result's type, unless the image's size forbids it.
pub(crate) fn scan_type(
    pixel: PixelType,
    ddepth: i32,
    operator: &ScanOperator,
) -> Result<PixelType> {
    let source = Shape::new(1, 1, check_pixel(NAME, pixel, NUMERIC, 4)?);
    Ok(pixel.with_scalar(scan_result(Sums { source, count: 0, squared: false }, ddepth, operator)?))
}

fn scan_result(sums: Sums, ddepth: i32, operator: &ScanOperator) -> Result<ScalarType> {
    let (shape, from) = (sums.source, sums.source.pixel.scalar);
    let result = match operator.0 {
        Operator::Sum => sums.result(NAME, ddepth)?,
        Operator::Min | Operator::Max => result_pixel(NAME, shape.pixel, ddepth, &[from])?.scalar,
        Operator::Custom { .. } => result_pixel(NAME, shape.pixel, ddepth, NUMERIC)?.scalar,
    };
    let (held, offered) = (result.range(), from.range());
    let loses_values = held.0 > offered.0 || held.1 < offered.1;
    if matches!(operator.0, Operator::Custom { .. }) && loses_values {
        let reason = format!("{} cannot hold the values of {}", result.depth_name(), shape.pixel);
        return Err(Error::unsupported(NAME, reason));
    }
    Ok(result)
}

/// `cv::findNonZero`: `idx` gets a column of the 32SC2 points at which a one-channel image is not
/// zero, in reading order, or is emptied. It waits for their count, which it returns.
#[track_caller]
pub fn find_non_zero(src: &impl Input, idx: &mut impl Output, ctx: &Context) -> Result<usize> {
    const NAME: &str = "find_non_zero";
    let (src, idx) = (src.image(), idx.image_mut());
    let shape = source_shape(NAME, src, NUMERIC, 1)?;
    ctx.job(|job| {
        job.require(NAME, shape.pixel.scalar)?;
        let steps = Steps {
            operator: Operator::Sum,
            sum: ScalarType::Int,
            mode: ScanMode::Exclusive,
            compacts: true,
        };
        let src = job.read(src, SOURCE)?;
        let mut chunks = Chunks::new(job, steps, src, &src, ScanAxis::Image)?;
        let count = chunks.count(job)?;
        if count == 0 {
            return job.clear(idx).map(|()| 0);
        }
        let point = PixelType { scalar: ScalarType::Int, channels: 2 };
        let points = job.create(idx, Shape::new(count, 1, point), DESTINATION)?;
        chunks.keep_source_apart_from(job, &points)?;
        chunks.scan(job, &points).map(|()| count)
    })
}
