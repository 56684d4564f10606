//! Thresholds that follow each pixel's surroundings.

use opencv::core::{BORDER_ISOLATED, BORDER_REPLICATE};
use opencv::imgproc::{self, ThresholdTypes};

use super::boxes::box_window;
use super::gaussian_blur::gaussian;
use crate::ops::prelude::*;
use crate::primitives::separable::{Accumulation, CENTRE, Finish, Frame, Lift, Numbers, Window};

operation! {
    /// `cv::adaptiveThreshold`, for 8UC1: whether each pixel is above its window's mean less `c`.
    /// As in OpenCV, a region does not see its parent.
    AdaptiveThreshold: fn adaptive_threshold(
        src: Source, dst: Output, max_value: f64, adaptive_method: i32, threshold_type: i32, block_size: i32, c: f64
    )
}

operation! {
    /// Sauvola's binarisation, for 8UC1: whether each pixel is above `m * (1 + k * (s / r - 1))`, where
    /// `m` and `s` are its window's mean and standard deviation. Usual values are 0.2 to 0.5 for `k`,
    /// and 128 for `r`. The border is as for [`adaptive_threshold`].
    Sauvola: fn sauvola(src: Source, dst: Output, max_value: f64, threshold_type: i32, block_size: i32, k: f64, r: f64)
}

impl Op for AdaptiveThreshold {
    fn lower(&self, graph: &mut Builder, src: &[Value]) -> Result<Values> {
        let Self { max_value, adaptive_method, threshold_type, block_size, c, .. } = *self;
        let (name, pixel, shape) =
            (graph.origin.name, graph.check(src[0], &[UChar], 1)?, graph.shape(src[0]));
        graph.expect_numbers(&[max_value, c])?;
        let frame = block(graph, block_size)?;
        let mut window = match adaptive_method {
            imgproc::ADAPTIVE_THRESH_MEAN_C => box_window(name, shape, pixel, frame, true),
            imgproc::ADAPTIVE_THRESH_GAUSSIAN_C => {
                gaussian(name, frame.shrunk_to(shape), [0.0; 2], pixel)?.window(UChar)
            }
            other => {
                return graph.refuse(format!(
                    "method {other} is neither ADAPTIVE_THRESH_MEAN_C nor _GAUSSIAN_C"
                ));
            }
        };
        let c = if threshold_type == imgproc::THRESH_BINARY { c.ceil() } else { c.floor() };
        window.steps.is_adaptive = true;
        window.numbers.threshold = -c.clamp(-256.0, 256.0) as i32;
        (window.numbers.above, window.numbers.below) = levels(graph, max_value, threshold_type)?;
        Ok(smallvec![graph.separable(window, src[0])?])
    }
}

impl Op for Sauvola {
    fn lower(&self, graph: &mut Builder, src: &[Value]) -> Result<Values> {
        let Self { max_value, threshold_type, block_size, k, r, .. } = *self;
        let result = graph.check(src[0], &[UChar], 1)?;
        graph.expect_numbers(&[max_value, k, r])?;
        if r <= 0.0 || k.is_infinite() {
            return graph.refuse(format!("k is {k} and r is {r}; k must be finite and r positive"));
        }
        let (frame, (above, below)) =
            (block(graph, block_size)?, levels(graph, max_value, threshold_type)?);
        let (scale, delta, multiplier) = (k as f32, (k / r) as f32, frame.area() as i32);
        let window = Window {
            operation: graph.origin.name,
            frame,
            steps: Accumulation::all_in(ULong, Lift::Moments, Combine::Sum, Finish::Sauvola),
            numbers: Numbers { scale, delta, multiplier, above, below, ..Numbers::default() },
            weights: Default::default(),
            result,
        };
        Ok(smallvec![graph.separable(window, src[0])?])
    }
}

fn block(graph: &Builder, side: i32) -> Result<Frame> {
    if side < 3 || side % 2 == 0 {
        return graph.refuse(format!("the block size is {side}; it must be odd and at least 3"));
    }
    Frame::new(graph.origin.name, Size::new(side, side), CENTRE, BORDER_REPLICATE | BORDER_ISOLATED)
}

/// The results above the threshold and at or below it.
fn levels(graph: &Builder, max_value: f64, threshold_type: i32) -> Result<(i32, i32)> {
    let level = saturate(max_value, UChar) as i32;
    match threshold_type {
        imgproc::THRESH_BINARY => Ok((level, 0)),
        imgproc::THRESH_BINARY_INV => Ok((0, level)),
        other => graph.refuse(format!(
            "{} is neither THRESH_BINARY nor THRESH_BINARY_INV",
            named::<ThresholdTypes>(other)
        )),
    }
}
