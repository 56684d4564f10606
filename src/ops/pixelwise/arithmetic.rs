//! Conversions, and arithmetic with a scalar.

use opencv::core::Scalar;

use super::{ANY_CHANNELS, Step, holding};
use crate::context::Context;
use crate::error::{Error, Result};
use crate::memory::{Input, Output};
use crate::ops::types::{NUMERIC, check_pixel, expect_numbers, pixel_of, result_pixel};
use crate::pixel::PixelType;
use crate::pixel::ScalarType::{self, Double, Float, Int, Long};

/// `convert_to`: `saturate_cast(src * alpha + beta)` in the depth `rtype`, or the source's if that
/// is negative.
///
/// ```
/// use opencv::core::{CV_32F, Mat};
/// use opencv::prelude::*;
///
/// let ctx = cvcl::Context::from_opencv()?;
/// let (bytes, mut floats) = (Mat::from_slice_2d(&[[0u8, 4]])?, Mat::default());
/// cvcl::ops::convert_to(&bytes, &mut floats, CV_32F, 0.25, -1.0, &ctx)?;
/// assert_eq!(floats.data_typed::<f32>()?, [-1.0, 0.0]);
/// # Ok::<(), cvcl::Error>(())
/// ```
#[track_caller]
pub fn convert_to(
    src: &impl Input,
    dst: &mut impl Output,
    rtype: i32,
    alpha: f64,
    beta: f64,
    ctx: &Context,
) -> Result<()> {
    Step::convert_to(pixel_of(src.image())?, rtype, alpha, beta)?.apply(
        &[src.image()],
        dst.image_mut(),
        ctx,
    )
}

/// `cv::add` of a scalar, with saturation. For an integer image the scalar is rounded first.
#[track_caller]
pub fn add_scalar(
    src: &impl Input,
    value: Scalar,
    dst: &mut impl Output,
    ctx: &Context,
) -> Result<()> {
    Step::add_scalar(pixel_of(src.image())?, value)?.apply(&[src.image()], dst.image_mut(), ctx)
}

/// `cv::subtract` of a scalar, with saturation. For an integer image the scalar is rounded first.
#[track_caller]
pub fn subtract_scalar(
    src: &impl Input,
    value: Scalar,
    dst: &mut impl Output,
    ctx: &Context,
) -> Result<()> {
    Step::subtract_scalar(pixel_of(src.image())?, value)?.apply(
        &[src.image()],
        dst.image_mut(),
        ctx,
    )
}

/// `cv::multiply` by a scalar, with saturation. An integer image needs a device with 64F.
#[track_caller]
pub fn multiply_scalar(
    src: &impl Input,
    value: Scalar,
    dst: &mut impl Output,
    ctx: &Context,
) -> Result<()> {
    Step::multiply_scalar(pixel_of(src.image())?, value)?.apply(
        &[src.image()],
        dst.image_mut(),
        ctx,
    )
}

/// `cv::divide` by a scalar, with saturation. An integer image needs a device with 64F, and a
/// divisor other than zero in each of its channels.
#[track_caller]
pub fn divide_scalar(
    src: &impl Input,
    value: Scalar,
    dst: &mut impl Output,
    ctx: &Context,
) -> Result<()> {
    Step::divide_scalar(pixel_of(src.image())?, value)?.apply(&[src.image()], dst.image_mut(), ctx)
}

fn sum_type(integer: ScalarType) -> ScalarType {
    if integer == Int { Long } else { Int }
}

/// `cv::magnitude`: `sqrt(x² + y²)` of two 32F or 64F images.
#[track_caller]
pub fn magnitude(
    x: &impl Input,
    y: &impl Input,
    dst: &mut impl Output,
    ctx: &Context,
) -> Result<()> {
    Step::magnitude(pixel_of(x.image())?)?.apply(&[x.image(), y.image()], dst.image_mut(), ctx)
}

impl Step {
    pub(crate) fn convert_to(pixel: PixelType, rtype: i32, alpha: f64, beta: f64) -> Result<Self> {
        const NAME: &str = "convert_to";
        check_pixel(NAME, pixel, NUMERIC, ANY_CHANNELS)?;
        let result = result_pixel(NAME, pixel, rtype, NUMERIC)?;
        let is_cast = (alpha - 1.0).abs() < f64::EPSILON && beta.abs() < f64::EPSILON;
        let work = match (pixel.scalar, result.scalar) {
            (Double, _) | (_, Double) => Double,
            (Int, Int) if !is_cast => Double,
            (Float, _) | (_, Float) => Float,
            _ if is_cast => Int,
            _ => Float,
        };
        let step = Step::new(NAME, if is_cast { "CAST" } else { "SCALE" }, result, work);
        Ok(Self { numbers: [alpha, beta, 0.0, 0.0], ..step })
    }

    pub(crate) fn add_scalar(pixel: PixelType, value: Scalar) -> Result<Self> {
        Self::with_scalar("add_scalar", "ADD", pixel, value)
    }

    pub(crate) fn subtract_scalar(pixel: PixelType, value: Scalar) -> Result<Self> {
        Self::with_scalar("subtract_scalar", "ADD", pixel, value * -1.0)
    }

    pub(crate) fn multiply_scalar(pixel: PixelType, value: Scalar) -> Result<Self> {
        Self::with_scalar("multiply_scalar", "MULTIPLY", pixel, value)
    }

    pub(crate) fn divide_scalar(pixel: PixelType, value: Scalar) -> Result<Self> {
        Self::with_scalar("divide_scalar", "DIVIDE", pixel, value)
    }

    fn with_scalar(
        operation: &'static str,
        name: &'static str,
        pixel: PixelType,
        value: Scalar,
    ) -> Result<Self> {
        check_pixel(operation, pixel, NUMERIC, 4)?;
        let (used, mut numbers) = (&value.0[..pixel.channels], value.0);
        let mut work = holding(pixel.scalar);
        if !pixel.scalar.is_float() {
            expect_numbers(operation, used)?;
            if name == "DIVIDE" && used.contains(&0.0) {
                return Err(Error::unsupported(
                    operation,
                    format!("{used:?} would divide {pixel} by zero"),
                ));
            }
            work = if name == "ADD" { sum_type(pixel.scalar) } else { Double };
        }
        if matches!(work, Int | Long) {
            // Anything further out saturates just the same, and this cannot overflow.
            let reach = 2.0 * pixel.scalar.range().1 + 2.0;
            numbers = numbers.map(|number| number.round_ties_even().clamp(-reach, reach));
        }
        let by_pixel = used.iter().any(|number| number.to_bits() != used[0].to_bits());
        Ok(Self { numbers, by_pixel, ..Step::new(operation, name, pixel, work) })
    }

    pub(crate) fn magnitude(pixel: PixelType) -> Result<Self> {
        check_pixel("magnitude", pixel, &[Float, Double], ANY_CHANNELS)?;
        Ok(Self::new("magnitude", "MAGNITUDE", pixel, pixel.scalar))
    }
}
