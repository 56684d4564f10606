//! Gaussian blurs.

use opencv::core::{BORDER_CONSTANT, BORDER_DEFAULT, BORDER_ISOLATED, CV_64F};
use opencv::imgproc::get_gaussian_kernel;
use opencv::prelude::*;

use crate::ops::prelude::*;
use crate::primitives::separable::{CENTRE, Frame, Linear};

operation! {
    /// `cv::GaussianBlur`. A side of 0 is worked out from its sigma, and a sigma of 0 from its side.
    ///
    /// As in OpenCV, 8U and 16U images are filtered in fixed point, unless they are regions that see
    /// their parents.
    GaussianBlur: fn gaussian_blur / gaussian_blur_def(
        src: Source, dst: Output, ksize: Size, sigma_x: f64,
        sigma_y: f64 = 0.0, border_type: i32 = BORDER_DEFAULT
    )
}

impl Op for GaussianBlur {
    fn lower(&self, graph: &mut Builder, src: &[Value]) -> Result<Values> {
        let Self { ksize, sigma_x, sigma_y, border_type, .. } = *self;
        let (name, pixel, desc) =
            (graph.origin.name, graph.check(src[0], FILTERED, 4)?, graph.desc(src[0]));
        graph.expect_numbers(&[sigma_x, sigma_y])?;
        let (scalar, sigmas) =
            (pixel.scalar, [sigma_x, if sigma_y > 0.0 { sigma_y } else { sigma_x }]);
        let side = |given: i32, sigma: f64| match given {
            ..=0 if sigma > 0.0 => {
                (sigma * if scalar == UChar { 6.0 } else { 8.0 } + 1.0).round_ties_even() as i32 | 1
            }
            _ => given,
        };
        let size = Size::new(side(ksize.width, sigmas[0]), side(ksize.height, sigmas[1]));
        let isolation = if desc.is_region { 0 } else { BORDER_ISOLATED };
        let frame = Frame::new(name, size, CENTRE, border_type | isolation)?;
        let frame =
            if frame.border == BORDER_CONSTANT { frame } else { frame.shrunk_to(desc.shape) };
        if frame.size.iter().any(|side| side % 2 == 0) {
            return graph.refuse(format!(
                "the window is {}x{}; both sides must be odd",
                size.width, size.height
            ));
        }
        let mut filter = gaussian(name, frame, sigmas, pixel)?;
        if frame.is_isolated && matches!(scalar, UChar | UShort) {
            filter.weights =
                filter.weights.map(|weights| to_fixed_point(&weights, 8 * scalar.size() as i32));
            filter.rounds_up = true;
        }
        Ok(smallvec![graph.separable(filter.window(scalar), src[0])?])
    }
}

pub(super) fn gaussian(
    operation: &'static str,
    frame: Frame,
    sigmas: [f64; 2],
    result: PixelType,
) -> Result<Linear> {
    let weights = |axis: usize| -> Result<Vec<f64>> {
        Ok(get_gaussian_kernel(frame.size[axis] as i32, sigmas[axis], CV_64F)?
            .data_typed()?
            .to_vec())
    };
    let weights = [weights(0)?, weights(1)?];
    Ok(Linear { operation, frame, weights, delta: 0.0, result, rounds_up: false, is_mean: true })
}

/// Rounds symmetric weights to `bits` fractional bits, passing each error on toward the centre so
/// that they still add up to one.
fn to_fixed_point(weights: &[f64], bits: i32) -> Vec<f64> {
    let (one, mut error) = (2f64.powi(bits), 0.0);
    let round = |weight: &f64| {
        let exact = weight * one + error;
        error = exact - exact.round_ties_even();
        exact.round_ties_even() / one
    };
    let side: Vec<f64> = weights[..weights.len() / 2].iter().map(round).collect();
    let centre = 1.0 - 2.0 * side.iter().sum::<f64>();
    side.iter().chain([&centre]).chain(side.iter().rev()).copied().collect()
}
