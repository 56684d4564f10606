//! Erosion and dilation by rectangles.

use opencv::core::{self, Mat, Point, Scalar, Size};
use opencv::imgproc;
use opencv::prelude::*;

use super::frame::{CENTRE, Frame};
use super::nested::Nested;
use super::passes::Window;
use super::steps::{Combine, Finish, Lift, Numbers, Steps};
use crate::context::Context;
use crate::error::{Error, Result};
use crate::memory::{Input, Output};
use crate::ops::types::{FILTERED, check_pixel, expect_numbers, pixel_of, saturate};
use crate::pixel::PixelType;

const NAME: &str = "morphology";

/// `cv::erode` by a rectangle: `kernel` has no zero in it, or is empty for 3x3. The cost hardly
/// grows with the rectangle.
///
/// ```
/// use opencv::core::{BORDER_CONSTANT, Mat, Point};
/// use opencv::imgproc::morphology_default_border_value;
/// use opencv::prelude::*;
///
/// let ctx = cvcl::Context::from_opencv()?;
/// let (image, mut eroded) = (Mat::from_slice_2d(&[[9u8, 8, 7, 1]])?, Mat::default());
/// let (square, centre) = (Mat::default(), Point::new(-1, -1));
/// let border = morphology_default_border_value()?;
/// cvcl::ops::erode(&image, &mut eroded, &square, centre, 1, BORDER_CONSTANT, border, &ctx)?;
/// assert_eq!(eroded.data_bytes()?, [8, 7, 1, 1]);
/// # Ok::<(), cvcl::Error>(())
/// ```
#[track_caller]
pub fn erode(
    src: &impl Input,
    dst: &mut impl Output,
    kernel: &Mat,
    anchor: Point,
    iterations: i32,
    border_type: i32,
    border_value: Scalar,
    ctx: &Context,
) -> Result<()> {
    morphology_ex(
        src,
        dst,
        imgproc::MORPH_ERODE,
        kernel,
        anchor_for(kernel, anchor),
        iterations,
        border_type,
        border_value,
        ctx,
    )
}

/// `cv::dilate` by a rectangle, as for [`erode`].
#[track_caller]
pub fn dilate(
    src: &impl Input,
    dst: &mut impl Output,
    kernel: &Mat,
    anchor: Point,
    iterations: i32,
    border_type: i32,
    border_value: Scalar,
    ctx: &Context,
) -> Result<()> {
    morphology_ex(
        src,
        dst,
        imgproc::MORPH_DILATE,
        kernel,
        anchor_for(kernel, anchor),
        iterations,
        border_type,
        border_value,
        ctx,
    )
}

/// `cv::erode` and `cv::dilate` ignore an empty kernel's anchor; `cv::morphologyEx` does not.
fn anchor_for(kernel: &Mat, anchor: Point) -> Point {
    if kernel.empty() { CENTRE } else { anchor }
}

/// `cv::morphologyEx` by a rectangle, for `MORPH_ERODE`, `_DILATE`, `_OPEN` and `_CLOSE`.
///
/// The second step of an opening or closing sees only the first step's result. In OpenCV it would
/// also read whatever lies around a destination region.
#[track_caller]
pub fn morphology_ex(
    src: &impl Input,
    dst: &mut impl Output,
    op: i32,
    kernel: &Mat,
    anchor: Point,
    iterations: i32,
    border_type: i32,
    border_value: Scalar,
    ctx: &Context,
) -> Result<()> {
    let (src, dst) = (src.image(), dst.image_mut());
    let Morphology { first, second } =
        Morphology::new(pixel_of(src)?, op, kernel, anchor, iterations, border_type, border_value)?;
    let Some(second) = second else { return first.apply(src, dst, ctx) };
    Nested { first: first.alone(), second: second.alone() }.apply(src, dst, ctx)
}

/// An erosion or dilation, and for an opening or closing the other one after it.
pub(crate) struct Morphology {
    pub first: Window,
    pub second: Option<Window>,
}

impl Morphology {
    pub fn new(
        pixel: PixelType,
        op: i32,
        kernel: &Mat,
        anchor: Point,
        iterations: i32,
        border_type: i32,
        border_value: Scalar,
    ) -> Result<Self> {
        let (first, second) = match op {
            imgproc::MORPH_ERODE => (Combine::Min, None),
            imgproc::MORPH_DILATE => (Combine::Max, None),
            imgproc::MORPH_OPEN => (Combine::Min, Some(Combine::Max)),
            imgproc::MORPH_CLOSE => (Combine::Max, Some(Combine::Min)),
            _ => {
                let reason =
                    format!("operation {op} is none of MORPH_ERODE, _DILATE, _OPEN and _CLOSE");
                return Err(Error::unsupported(NAME, reason));
            }
        };
        let frame = frame(kernel, anchor, iterations, border_type)?;
        let window = |combine| window(pixel, frame, combine, border_value);
        Ok(Self { first: window(first)?, second: second.map(window).transpose()? })
    }
}

impl Window {
    /// An erosion or dilation with OpenCV's default anchor and border.
    pub(crate) fn by_rectangle(pixel: PixelType, op: i32, size: Size) -> Result<Self> {
        let combine = if op == imgproc::MORPH_ERODE { Combine::Min } else { Combine::Max };
        let frame = Frame::new(NAME, size, CENTRE, core::BORDER_CONSTANT)?;
        window(pixel, frame, combine, Scalar::all(f64::MAX))
    }
}

/// Repeating a rectangle is the same as using one larger rectangle.
fn frame(kernel: &Mat, anchor: Point, iterations: i32, border_type: i32) -> Result<Frame> {
    if iterations < 0 {
        return Err(Error::unsupported(
            NAME,
            format!("{iterations} iterations are fewer than none"),
        ));
    }
    let is_full = || {
        Ok::<_, Error>(
            kernel.channels() == 1 && core::count_non_zero(kernel)? as usize == kernel.total(),
        )
    };
    if !kernel.empty() && (kernel.dims() > 2 || !is_full()?) {
        return Err(Error::unsupported(
            NAME,
            "the kernel must be a rectangle: one channel, with no zero in it",
        ));
    }
    let once = match kernel.empty() {
        true => Frame::new(NAME, Size::new(3, 3), anchor, border_type)?,
        false => Frame::new(NAME, kernel.size()?, anchor, border_type)?,
    };
    let repeat = |length: usize| (length as i32).saturating_mul(iterations);
    let [width, height] = once.size.map(|side| repeat(side - 1).saturating_add(1));
    let [x, y] = once.anchor.map(repeat);
    Frame::new(NAME, Size::new(width, height), Point::new(x, y), border_type)
}

fn window(
    pixel: PixelType,
    frame: Frame,
    combine: Combine,
    border_value: Scalar,
) -> Result<Window> {
    let result = check_pixel(NAME, pixel, FILTERED, 4)?;
    expect_numbers(NAME, &border_value.0)?;
    let (low, high) = result.scalar.range();
    let fill = match border_value == Scalar::all(f64::MAX) {
        // OpenCV's default: a border that never wins.
        true => [if combine == Combine::Min { high } else { low }; 4],
        false => border_value.0.map(|value| saturate(value, result.scalar)),
    };
    Ok(Window {
        operation: NAME,
        frame: Frame { fill, ..frame },
        steps: Steps::all_in(result.scalar, Lift::AsItIs, combine, Finish::Kept),
        numbers: Numbers::default(),
        weights: Default::default(),
        result,
    })
}
