//! Separable linear filters.

use opencv::core::{BORDER_CONSTANT, BORDER_ISOLATED, CV_32F, CV_64F, Mat, Point, Size};
use opencv::imgproc;
use opencv::prelude::*;

use super::frame::{CENTRE, Described, Frame};
use super::passes::Window;
use super::steps::{Bounds, Combine, Finish, Lift, Numbers, Steps, headroom};
use crate::context::Context;
use crate::error::{Error, Result};
use crate::memory::{Input, Output};
use crate::ops::types::{FILTERED, check_pixel, expect_numbers, result_pixel};
use crate::pixel::PixelType;
use crate::pixel::ScalarType::{self, Float, Int, UChar, UShort};

const GAUSSIAN: &str = "gaussian_blur";
const SOBEL: &str = "sobel";

/// `cv::GaussianBlur`. A side of 0 is worked out from its sigma, and a sigma of 0 from its side.
///
/// As in OpenCV, 8U and 16U images are filtered in fixed point, unless they are regions that see
/// their parents.
#[track_caller]
pub fn gaussian_blur(
    src: &impl Input,
    dst: &mut impl Output,
    ksize: Size,
    sigma_x: f64,
    sigma_y: f64,
    border_type: i32,
    ctx: &Context,
) -> Result<()> {
    let described = Described::of(src.image())?;
    let settings = [ksize.width.into(), ksize.height.into(), sigma_x, sigma_y, border_type.into()];
    let make = || Window::gaussian_blur(described, ksize, sigma_x, sigma_y, border_type);
    Window::remembered(GAUSSIAN, described, &settings, make)?.apply(
        src.image(),
        dst.image_mut(),
        ctx,
    )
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

/// `cv::Sobel`, with a `ksize` of 1, 3, 5 and so on up to 31, or -1 for Scharr's.
#[track_caller]
pub fn sobel(
    src: &impl Input,
    dst: &mut impl Output,
    ddepth: i32,
    dx: i32,
    dy: i32,
    ksize: i32,
    scale: f64,
    delta: f64,
    border_type: i32,
    ctx: &Context,
) -> Result<()> {
    let described = Described::of(src.image())?;
    let settings =
        [ddepth.into(), dx.into(), dy.into(), ksize.into(), scale, delta, border_type.into()];
    let make = || Window::sobel(described, ddepth, dx, dy, ksize, scale, delta, border_type);
    Window::remembered(SOBEL, described, &settings, make)?.apply(src.image(), dst.image_mut(), ctx)
}

/// `cv::sepFilter2D`. Each kernel is a row or a column, and is used in single precision.
#[track_caller]
pub fn sep_filter_2d(
    src: &impl Input,
    dst: &mut impl Output,
    ddepth: i32,
    kernel_x: &Mat,
    kernel_y: &Mat,
    anchor: Point,
    delta: f64,
    border_type: i32,
    ctx: &Context,
) -> Result<()> {
    let weights = [kernel_weights(kernel_x)?, kernel_weights(kernel_y)?];
    Window::separable(
        "sep_filter_2d",
        Described::of(src.image())?,
        ddepth,
        weights,
        anchor,
        delta,
        border_type,
    )?
    .apply(src.image(), dst.image_mut(), ctx)
}

pub(crate) fn kernel_weights(kernel: &Mat) -> Result<Vec<f64>> {
    if kernel.empty() || kernel.channels() != 1 || (kernel.rows() != 1 && kernel.cols() != 1) {
        return Err(Error::unsupported(
            "sep_filter_2d",
            "a kernel must be one row or column, with one channel",
        ));
    }
    let mut wide = Mat::default();
    kernel.convert_to_def(&mut wide, CV_64F)?;
    Ok(wide.data_typed::<f64>()?.iter().map(|&weight| f64::from(weight as f32)).collect())
}

/// A filter, before it is decided in which type it is computed.
pub(super) struct Linear {
    operation: &'static str,
    frame: Frame,
    weights: [Vec<f64>; 2],
    delta: f64,
    result: PixelType,
    /// Ties round up, as in OpenCV's fixed point, and not to even.
    rounds_up: bool,
}

impl Linear {
    pub fn gaussian(
        operation: &'static str,
        frame: Frame,
        sigmas: [f64; 2],
        result: PixelType,
    ) -> Result<Self> {
        let weights = |axis: usize| -> Result<Vec<f64>> {
            let kernel =
                imgproc::get_gaussian_kernel(frame.size[axis] as i32, sigmas[axis], CV_64F)?;
            Ok(kernel.data_typed()?.to_vec())
        };
        let across = weights(0)?;
        let is_round = frame.size[0] == frame.size[1] && sigmas[0] == sigmas[1];
        let down = if is_round { across.clone() } else { weights(1)? };
        Ok(Self { operation, frame, weights: [across, down], delta: 0.0, result, rounds_up: false })
    }

    /// In integers where that is exact, since it is also faster; otherwise in floats.
    pub fn window(self, source: ScalarType) -> Window {
        let Self { operation, frame, result, .. } = self;
        let (steps, numbers, weights) =
            self.in_integers(source).unwrap_or_else(|| self.in_floats(source));
        Window { operation, frame, steps, numbers, weights, result }
    }

    /// A float source's weights are halved, and its results doubled, so that no sum overflows on
    /// the way to a finite result.
    fn in_floats(mut self, source: ScalarType) -> (Steps, Numbers, [Vec<f64>; 2]) {
        /// More would cost the smallest floats their precision.
        const MOST_HALVINGS: u32 = 8;
        let mut numbers = Numbers { scale: 1.0, delta: self.delta as f32, ..Numbers::default() };
        for weights in self.weights.iter_mut().filter(|own| source == Float && own.len() > 1) {
            let gain: f64 = weights.iter().map(|weight| weight.abs()).sum();
            let factor = f64::from(1 << headroom(gain * 1.01).min(MOST_HALVINGS));
            weights.iter_mut().for_each(|weight| *weight /= factor);
            numbers.scale *= factor as f32;
        }
        let is_mean = source == Float && self.operation == GAUSSIAN;
        let finish = if is_mean { Finish::FloatMean } else { Finish::Scaled };
        (Steps::all_in(Float, Lift::ToFloat, Combine::Sum, finish), numbers, self.weights)
    }

    fn in_integers(&self, source: ScalarType) -> Option<(Steps, Numbers, [Vec<f64>; 2])> {
        let (across, down) = (as_integers(&self.weights[0])?, as_integers(&self.weights[1])?);
        let (shift, weights) = (across.0 + down.0, [across.1, down.1]);
        let unit = 2f64.powi(shift as i32);
        let (delta, ties_to_even) = (self.delta * unit, !self.rounds_up && shift > 0);
        let bias = delta + (unit / 2.0).floor() - f64::from(u8::from(ties_to_even));

        let [row, column] = weights.each_ref().map(|weights| Bounds::of(source).weighted(weights));
        let Bounds(low, high) = row.weighted(&weights[1]);
        // A negative weight needs a signed type, even where it meets a negative row.
        let lowest = weights
            .iter()
            .flatten()
            .fold(low.min(low + delta), |lowest, weight| lowest.min(*weight));
        let total = Bounds(lowest, high.max(high + bias + 1.0));
        let is_exact = !source.is_float()
            && delta.fract() == 0.0
            && (self.rounds_up || (total.fit(Int) && shift < 30));
        let results = Bounds(((low + bias) / unit).floor(), ((high + delta) / unit).ceil());
        let finish = match self.result.scalar {
            Float => Finish::Scaled,
            to => Finish::Fixed { shift, ties_to_even, is_in_range: results.fit(to) },
        };
        let steps = Steps {
            row: row.narrowest(),
            column: column.narrowest(),
            ..Steps::all_in(total.narrowest(), Lift::AsItIs, Combine::Sum, finish)
        };
        let numbers = Numbers {
            bias: bias as i64,
            multiplier: delta as i32,
            scale: (1.0 / unit) as f32,
            delta: self.delta as f32,
            ..Numbers::default()
        };
        is_exact.then_some((steps, numbers, weights))
    }
}

/// The fewest fractional bits that make the weights whole, and those whole numbers.
fn as_integers(weights: &[f64]) -> Option<(u32, Vec<f64>)> {
    let scaled = |bits: u32| weights.iter().map(move |weight| weight * f64::from(1 << bits));
    let is_whole = |weight: f64| weight.fract() == 0.0 && weight.abs() <= f64::from(1 << 24);
    (0..=16).find(|&bits| scaled(bits).all(is_whole)).map(|bits| (bits, scaled(bits).collect()))
}

impl Window {
    pub(crate) fn sobel(
        src: Described,
        ddepth: i32,
        dx: i32,
        dy: i32,
        ksize: i32,
        scale: f64,
        delta: f64,
        border_type: i32,
    ) -> Result<Self> {
        expect_numbers(SOBEL, &[scale])?;
        let (mut across, mut down) = (Mat::default(), Mat::default());
        imgproc::get_deriv_kernels(&mut across, &mut down, dx, dy, ksize, false, CV_32F).map_err(|_| {
        let reason = format!(
            "there is no derivative of order ({dx}, {dy}) with ksize {ksize}; the size is odd and \
             at most 31, and above each order"
        );
        Error::unsupported(SOBEL, reason)
    })?;
        let mut weights = [kernel_weights(&across)?, kernel_weights(&down)?];
        // OpenCV scales one of the two, in single precision.
        weights[usize::from(dx != 0)]
            .iter_mut()
            .for_each(|weight| *weight = (*weight as f32 * scale as f32).into());
        Self::separable(SOBEL, src, ddepth, weights, CENTRE, delta, border_type)
    }

    pub(crate) fn separable(
        operation: &'static str,
        src: Described,
        ddepth: i32,
        weights: [Vec<f64>; 2],
        anchor: Point,
        delta: f64,
        border_type: i32,
    ) -> Result<Self> {
        let pixel = check_pixel(operation, src.shape.pixel, FILTERED, 4)?;
        let result = result_pixel(operation, pixel, ddepth, FILTERED)?;
        let size = Size::new(weights[0].len() as i32, weights[1].len() as i32);
        let frame = Frame::new(operation, size, anchor, border_type)?;
        Ok(Linear { operation, frame, weights, delta, result, rounds_up: false }
            .window(pixel.scalar))
    }

    pub(crate) fn gaussian_blur(
        src: Described,
        ksize: Size,
        sigma_x: f64,
        sigma_y: f64,
        border_type: i32,
    ) -> Result<Self> {
        let shape = src.shape;
        check_pixel(GAUSSIAN, shape.pixel, FILTERED, 4)?;
        expect_numbers(GAUSSIAN, &[sigma_x, sigma_y])?;
        let (scalar, sigmas) =
            (shape.pixel.scalar, [sigma_x, if sigma_y > 0.0 { sigma_y } else { sigma_x }]);
        let side = |given: i32, sigma: f64| match given {
            ..=0 if sigma > 0.0 => {
                (sigma * if scalar == UChar { 6.0 } else { 8.0 } + 1.0).round_ties_even() as i32 | 1
            }
            _ => given,
        };
        let size = Size::new(side(ksize.width, sigmas[0]), side(ksize.height, sigmas[1]));
        let isolation = if src.is_region { 0 } else { BORDER_ISOLATED };
        let frame = Frame::new(GAUSSIAN, size, CENTRE, border_type | isolation)?;
        let frame = if frame.border == BORDER_CONSTANT { frame } else { frame.shrunk_to(shape) };
        if frame.size.iter().any(|side| side % 2 == 0) {
            let reason =
                format!("the window is {}x{}; both sides must be odd", size.width, size.height);
            return Err(Error::unsupported(GAUSSIAN, reason));
        }
        let mut filter = Linear::gaussian(GAUSSIAN, frame, sigmas, shape.pixel)?;
        if frame.is_isolated && matches!(scalar, UChar | UShort) {
            filter.weights =
                filter.weights.map(|weights| to_fixed_point(&weights, 8 * scalar.size() as i32));
            filter.rounds_up = true;
        }
        Ok(filter.window(scalar))
    }
}
