//! Box sums and means.

use opencv::core::{Point, Size};

use super::frame::{Described, Frame};
use super::passes::Window;
use super::steps::{Bounds, Combine, Finish, Lift, Numbers, Steps, headroom};
use crate::context::Context;
use crate::error::Result;
use crate::memory::{Input, Output, Shape};
use crate::ops::types::{FILTERED, check_pixel, result_pixel};
use crate::pixel::PixelType;
use crate::pixel::ScalarType::{Float, Int, Long, Short, UChar, UShort};

/// `cv::blur`: the mean of each window.
#[track_caller]
pub fn blur(
    src: &impl Input,
    dst: &mut impl Output,
    ksize: Size,
    anchor: Point,
    border_type: i32,
    ctx: &Context,
) -> Result<()> {
    box_filter(src, dst, -1, ksize, anchor, true, border_type, ctx)
}

/// `cv::boxFilter`: the sum of each window, or with `normalize` its mean. The cost hardly grows
/// with the window.
///
/// ```
/// use opencv::core::{BORDER_CONSTANT, CV_32S, Mat, Point, Size};
/// use opencv::prelude::*;
///
/// let ctx = cvcl::Context::from_opencv()?;
/// let (image, mut sums) = (Mat::from_slice_2d(&[[1u8, 2, 4]])?, Mat::default());
/// let (size, centre) = (Size::new(3, 1), Point::new(-1, -1));
/// cvcl::ops::box_filter(&image, &mut sums, CV_32S, size, centre, false, BORDER_CONSTANT, &ctx)?;
/// assert_eq!(sums.data_typed::<i32>()?, [3, 7, 6]);
/// # Ok::<(), cvcl::Error>(())
/// ```
#[track_caller]
pub fn box_filter(
    src: &impl Input,
    dst: &mut impl Output,
    ddepth: i32,
    ksize: Size,
    anchor: Point,
    normalize: bool,
    border_type: i32,
    ctx: &Context,
) -> Result<()> {
    Window::box_filter(Described::of(src.image())?, ddepth, ksize, anchor, normalize, border_type)?
        .apply(src.image(), dst.image_mut(), ctx)
}

/// OpenCV divides in one of three ways, by type and area, and each rounds a little differently.
pub(super) fn box_window(
    operation: &'static str,
    source: Shape,
    result: PixelType,
    frame: Frame,
    normalize: bool,
) -> Window {
    let frame = if normalize { frame.shrunk_to(source) } else { frame };
    let (from, to) = (source.pixel.scalar, result.scalar);
    let divisor = if normalize { frame.area() } else { 1 };
    let mut numbers = Numbers {
        scale: (1.0 / divisor as f64) as f32,
        multiplier: divisor as i32,
        ..Numbers::default()
    };
    let bounds = |count: usize| Bounds::of(from).weighted(&[count as f64]);
    let whole = bounds(frame.area());
    let finish = match (from, to, divisor) {
        (Float, Float, 2..) => Finish::FloatMean,
        (Float, ..) | (_, Float, 1) => Finish::Scaled,
        (.., 1) => Finish::Fixed { shift: 0, ties_to_even: false, is_in_range: whole.fit(to) },
        // With OpenCV's bias, the mean of two bytes can reach 256.
        (UChar, UChar, 2) => {
            numbers.bias = reciprocal(divisor).1;
            Finish::Fixed { shift: 1, ties_to_even: false, is_in_range: false }
        }
        (UChar, UChar, ..=256) => {
            (numbers.multiplier, numbers.bias) = reciprocal(divisor);
            Finish::SmallMean
        }
        _ if whole.fit(Int) => Finish::Scaled,
        _ => Finish::LargeMean,
    };
    let mut steps = Steps::all_in(Float, Lift::AsItIs, Combine::Sum, finish);
    if from == Float {
        // OpenCV adds in double precision, so its sums do not overflow on the way.
        let bits = headroom(frame.area() as f64);
        steps.lift = Lift::Shrunk(bits);
        numbers.scale *= 2f32.powi(bits as i32);
    } else {
        [steps.row, steps.column] = frame.size.map(|side| bounds(side).narrowest());
        // The conversions take a signed total.
        steps.sum = if whole.fit(Int) { whole.narrowest() } else { Long };
    }
    Window { operation, frame, steps, numbers, weights: Default::default(), result }
}

/// The multiplier, with 23 fractional bits, and the bias with which OpenCV divides small sums.
fn reciprocal(divisor: usize) -> (i32, i64) {
    let (multiplier, remainder) = ((1 << 23) / divisor, (1 << 23) % divisor);
    let rounds_up = 2 * remainder >= divisor;
    ((multiplier + usize::from(rounds_up)) as i32, (divisor / 2 + usize::from(!rounds_up)) as i64)
}

impl Window {
    pub(crate) fn box_filter(
        src: Described,
        ddepth: i32,
        ksize: Size,
        anchor: Point,
        normalize: bool,
        border_type: i32,
    ) -> Result<Self> {
        const NAME: &str = "box_filter";
        let shape = src.shape;
        check_pixel(NAME, shape.pixel, FILTERED, 4)?;
        let result = result_pixel(NAME, shape.pixel, ddepth, &[UChar, UShort, Short, Int, Float])?;
        let frame = Frame::new(NAME, ksize, anchor, border_type)?;
        Ok(box_window(NAME, shape, result, frame, normalize))
    }
}
