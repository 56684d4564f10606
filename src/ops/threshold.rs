//! Global thresholds.

use opencv::imgproc::{self, THRESH_OTSU};

use super::histogram::{Use, count};
use super::pixelwise::{ANY_CHANNELS, Step, holding};
use super::types::{check_pixel, expect_numbers, pixel_of, saturate};
use crate::context::{Context, Shared};
use crate::error::{Error, Result};
use crate::memory::{DESTINATION, Image, ImageMut, Input, Job, Output, SOURCE, Shape, View};
use crate::pixel::PixelType;
use crate::pixel::ScalarType::{Double, Float, Int, Short, UChar, UShort};

const NAME: &str = "threshold";

/// `cv::threshold`, which returns the threshold that it used.
///
/// With `THRESH_OTSU` it therefore waits for the device; [`otsu`] does not.
#[track_caller]
pub fn threshold(
    src: &impl Input,
    dst: &mut impl Output,
    thresh: f64,
    maxval: f64,
    typ: i32,
    ctx: &Context,
) -> Result<f64> {
    let (src, dst) = (src.image(), dst.image_mut());
    if typ & THRESH_OTSU != 0 {
        return by_otsu(src, dst, maxval, typ, ctx, |job, found| {
            Ok(bytemuck::pod_read_unaligned::<i32>(&job.fetch(found)?).into())
        });
    }
    let pixel = pixel_of(src)?;
    Step::threshold(pixel, thresh, maxval, typ)?.apply(&[src], dst, ctx)?;
    Ok(if pixel.scalar.is_float() { thresh } else { thresh.floor() })
}

/// `cv::threshold` with `THRESH_OTSU`, for 8UC1 and 16UC1, wholly on a device with 64F.
#[track_caller]
pub fn otsu(
    src: &impl Input,
    dst: &mut impl Output,
    maxval: f64,
    typ: i32,
    ctx: &Context,
) -> Result<()> {
    by_otsu(src.image(), dst.image_mut(), maxval, typ, ctx, |_, _| Ok(()))
}

/// `report` is given the threshold, as an image of one `int`.
#[track_caller]
fn by_otsu<T>(
    src: Image<'_>,
    dst: ImageMut<'_>,
    maxval: f64,
    typ: i32,
    ctx: &Context,
    report: impl FnOnce(&Job<'_>, &View) -> Result<T>,
) -> Result<T> {
    let shape = src.flat_shape(SOURCE)?;
    let step = Step::otsu(shape.pixel, maxval, typ)?;
    ctx.job(|job| {
        job.require("otsu", Double)?;
        let src = job.read(src, SOURCE)?;
        let dst = job.create(dst, shape, DESTINATION)?;
        let found =
            job.scratch_image(Shape::new(1, 1, shape.pixel.with_scalar(Int)), DESTINATION)?;
        count(job, src, None, Use::Otsu, &found)?;
        Step { table: Shared(found.mem), ..step }.run(job, &[src], dst)?;
        report(job, &found)
    })
}

impl Step {
    /// Its table must be given the threshold.
    pub(crate) fn otsu(pixel: PixelType, maxval: f64, typ: i32) -> Result<Self> {
        check_pixel("otsu", pixel, &[UChar, UShort], 1)?;
        let step = Self::threshold(pixel, 0.0, maxval, typ & !THRESH_OTSU)?;
        Ok(Self { setting: Some(("LIMIT_IN_TABLE", "1")), ..step })
    }

    pub(crate) fn threshold(pixel: PixelType, thresh: f64, maxval: f64, typ: i32) -> Result<Self> {
        check_pixel(NAME, pixel, &[UChar, UShort, Short, Float, Double], ANY_CHANNELS)?;
        let thresh = if pixel.scalar.is_float() { thresh } else { thresh.floor() };
        let name = match typ {
            imgproc::THRESH_BINARY => "THRESHOLD_BINARY",
            imgproc::THRESH_BINARY_INV => "THRESHOLD_BINARY_INV",
            imgproc::THRESH_TRUNC => "THRESHOLD_TRUNC",
            imgproc::THRESH_TOZERO => "THRESHOLD_TOZERO",
            imgproc::THRESH_TOZERO_INV => "THRESHOLD_TOZERO_INV",
            _ => {
                let reason = format!(
                    "type {typ} is none of THRESH_BINARY, _BINARY_INV, _TRUNC, _TOZERO and \
                 _TOZERO_INV, with or without THRESH_OTSU"
                );
                return Err(Error::unsupported(NAME, reason));
            }
        };
        expect_numbers(NAME, &[thresh, maxval])?;
        let scalar = pixel.scalar;
        let is_below_all = !scalar.is_float() && thresh < scalar.range().0;
        let above = match typ {
            imgproc::THRESH_TRUNC if is_below_all => 0.0,
            imgproc::THRESH_TRUNC => thresh,
            _ => maxval,
        };
        Ok(Self {
            setting: Some(("LIMIT_IN_TABLE", "0")),
            numbers: [
                saturate(thresh, scalar),
                saturate(above, scalar),
                f64::from(u8::from(is_below_all)),
                0.0,
            ],
            ..Self::new(NAME, name, pixel, holding(scalar))
        })
    }
}
