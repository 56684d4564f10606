//! Thresholds that follow each pixel's surroundings.

use opencv::core::{BORDER_ISOLATED, BORDER_REPLICATE, Size};
use opencv::imgproc;

use super::boxes::box_window;
use super::frame::{CENTRE, Described, Frame};
use super::linear::Linear;
use super::passes::Window;
use super::steps::{Combine, Finish, Lift, Numbers, Steps};
use crate::context::Context;
use crate::error::{Error, Result};
use crate::memory::{Input, Output};
use crate::ops::types::{check_pixel, expect_numbers, saturate};
use crate::pixel::ScalarType::{UChar, ULong};

const ADAPTIVE: &str = "adaptive_threshold";

/// `cv::adaptiveThreshold`, for 8UC1: whether each pixel is above its window's mean less `c`.
/// As in OpenCV, a region does not see its parent.
#[track_caller]
pub fn adaptive_threshold(
    src: &impl Input,
    dst: &mut impl Output,
    max_value: f64,
    adaptive_method: i32,
    threshold_type: i32,
    block_size: i32,
    c: f64,
    ctx: &Context,
) -> Result<()> {
    let described = Described::of(src.image())?;
    let settings = [max_value, adaptive_method.into(), threshold_type.into(), block_size.into(), c];
    let make = || {
        Window::adaptive_threshold(
            described,
            max_value,
            adaptive_method,
            threshold_type,
            block_size,
            c,
        )
    };
    Window::remembered(ADAPTIVE, described, &settings, make)?.apply(
        src.image(),
        dst.image_mut(),
        ctx,
    )
}

/// Sauvola's binarisation, for 8UC1: whether each pixel is above `m * (1 + k * (s / r - 1))`, where
/// `m` and `s` are its window's mean and standard deviation. Usual values are 0.2 to 0.5 for `k`,
/// and 128 for `r`. The border is as for [`adaptive_threshold`].
#[track_caller]
pub fn sauvola(
    src: &impl Input,
    dst: &mut impl Output,
    max_value: f64,
    threshold_type: i32,
    block_size: i32,
    k: f64,
    r: f64,
    ctx: &Context,
) -> Result<()> {
    Window::sauvola(Described::of(src.image())?, max_value, threshold_type, block_size, k, r)?
        .apply(src.image(), dst.image_mut(), ctx)
}

fn block(operation: &'static str, side: i32) -> Result<Frame> {
    if side < 3 || side % 2 == 0 {
        return Err(Error::unsupported(
            operation,
            format!("the block size is {side}; it must be odd and at least 3"),
        ));
    }
    Frame::new(operation, Size::new(side, side), CENTRE, BORDER_REPLICATE | BORDER_ISOLATED)
}

/// The results above the threshold and at or below it.
fn levels(operation: &'static str, max_value: f64, threshold_type: i32) -> Result<(i32, i32)> {
    let level = saturate(max_value, UChar) as i32;
    match threshold_type {
        imgproc::THRESH_BINARY => Ok((level, 0)),
        imgproc::THRESH_BINARY_INV => Ok((0, level)),
        _ => {
            let reason =
                format!("type {threshold_type} is neither THRESH_BINARY nor THRESH_BINARY_INV");
            Err(Error::unsupported(operation, reason))
        }
    }
}

impl Window {
    pub(crate) fn adaptive_threshold(
        src: Described,
        max_value: f64,
        adaptive_method: i32,
        threshold_type: i32,
        block_size: i32,
        c: f64,
    ) -> Result<Self> {
        let shape = src.shape;
        check_pixel(ADAPTIVE, shape.pixel, &[UChar], 1)?;
        expect_numbers(ADAPTIVE, &[max_value, c])?;
        let frame = block(ADAPTIVE, block_size)?;
        let mut window = match adaptive_method {
            imgproc::ADAPTIVE_THRESH_MEAN_C => {
                box_window(ADAPTIVE, shape, shape.pixel, frame, true)
            }
            imgproc::ADAPTIVE_THRESH_GAUSSIAN_C => {
                Linear::gaussian(ADAPTIVE, frame.shrunk_to(shape), [0.0; 2], shape.pixel)?
                    .window(UChar)
            }
            _ => {
                let reason = format!(
                    "method {adaptive_method} is neither ADAPTIVE_THRESH_MEAN_C nor _GAUSSIAN_C"
                );
                return Err(Error::unsupported(ADAPTIVE, reason));
            }
        };
        let c = if threshold_type == imgproc::THRESH_BINARY { c.ceil() } else { c.floor() };
        window.steps.is_adaptive = true;
        window.numbers.threshold = -c.clamp(-256.0, 256.0) as i32;
        (window.numbers.above, window.numbers.below) = levels(ADAPTIVE, max_value, threshold_type)?;
        Ok(window)
    }

    pub(crate) fn sauvola(
        src: Described,
        max_value: f64,
        threshold_type: i32,
        block_size: i32,
        k: f64,
        r: f64,
    ) -> Result<Self> {
        const NAME: &str = "sauvola";
        let result = check_pixel(NAME, src.shape.pixel, &[UChar], 1)?;
        expect_numbers(NAME, &[max_value, k, r])?;
        if r <= 0.0 || k.is_infinite() {
            return Err(Error::unsupported(
                NAME,
                format!("k is {k} and r is {r}; k must be finite and r positive"),
            ));
        }
        let (frame, (above, below)) =
            (block(NAME, block_size)?, levels(NAME, max_value, threshold_type)?);
        let (scale, delta, multiplier) = (k as f32, (k / r) as f32, frame.area() as i32);
        let window = Window {
            operation: NAME,
            frame,
            steps: Steps::all_in(ULong, Lift::Moments, Combine::Sum, Finish::Sauvola),
            numbers: Numbers { scale, delta, multiplier, above, below, ..Numbers::default() },
            weights: Default::default(),
            result,
        };
        Ok(window)
    }
}
