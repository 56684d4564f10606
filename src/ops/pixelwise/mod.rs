//! Operations whose result at each pixel depends on that pixel alone.

mod arithmetic;
mod color;
mod map;

use opencv::core::{self, CV_CN_MAX};

pub use arithmetic::{
    add_scalar, convert_to, divide_scalar, magnitude, multiply_scalar, subtract_scalar,
};
pub use color::cvt_color;
pub(super) use map::Step;

use super::types::{NUMERIC, source_shape};
use crate::context::Context;
use crate::error::{Error, ImageProblem, Result};
use crate::memory::{DESTINATION, Input, Output, SOURCE};
use crate::pixel::{PixelType, ScalarType};

/// Operations that treat all channels alike take any number of them.
pub(super) const ANY_CHANNELS: usize = CV_CN_MAX as usize;

/// The type in which a kernel holds a value of `scalar` without loss.
pub(super) fn holding(scalar: ScalarType) -> ScalarType {
    if scalar.is_float() { scalar } else { ScalarType::Int }
}

/// `cv::compare` of two images of one size and type: 255 where `cmpop` holds, and 0 elsewhere.
#[track_caller]
pub fn compare(
    src1: &impl Input,
    src2: &impl Input,
    dst: &mut impl Output,
    cmpop: i32,
    ctx: &Context,
) -> Result<()> {
    let pixel = source_shape("compare", src1.image(), NUMERIC, ANY_CHANNELS)?.pixel;
    comparison("COMPARE", pixel, cmpop)?.apply(
        src1.image(),
        Some(src2.image()),
        dst.image_mut(),
        ctx,
    )
}

/// `cv::compare` of every channel with one number.
#[track_caller]
pub fn compare_scalar(
    src: &impl Input,
    value: f64,
    dst: &mut impl Output,
    cmpop: i32,
    ctx: &Context,
) -> Result<()> {
    let pixel = source_shape("compare", src.image(), NUMERIC, ANY_CHANNELS)?.pixel;
    let (low, high) = pixel.scalar.range();
    let whole =
        if matches!(cmpop, core::CMP_LT | core::CMP_GE) { value.ceil() } else { value.floor() };
    let is_never_equal = matches!(cmpop, core::CMP_EQ | core::CMP_NE) && whole != value;
    let numbers = if pixel.scalar.is_float() {
        [value, 255.0, 0.0, 0.0]
    } else if (low..=high).contains(&whole) && !is_never_equal {
        [whole, 255.0, 0.0, 0.0]
    } else {
        // Every integer of the type gives the same answer.
        let holds = match cmpop {
            core::CMP_LT | core::CMP_LE => whole > high,
            core::CMP_GT | core::CMP_GE => whole < low,
            other => other == core::CMP_NE,
        };
        let result = if holds { 255.0 } else { 0.0 };
        [0.0, result, result, 0.0]
    };
    Step { numbers, ..comparison("COMPARE_WITH_NUMBER", pixel, cmpop)? }.apply(
        src.image(),
        None,
        dst.image_mut(),
        ctx,
    )
}

fn comparison(name: &'static str, pixel: PixelType, cmpop: i32) -> Result<Step> {
    let relation = match cmpop {
        core::CMP_EQ => "==",
        core::CMP_GT => ">",
        core::CMP_GE => ">=",
        core::CMP_LT => "<",
        core::CMP_LE => "<=",
        core::CMP_NE => "!=",
        _ => return Err(Error::unsupported("compare", format!("{cmpop} is not a CMP_ constant"))),
    };
    let step =
        Step::new("compare", name, pixel.with_scalar(ScalarType::UChar), holding(pixel.scalar));
    Ok(Step { setting: Some(("RELATION", relation)), ..step })
}

/// `cv::LUT`: looks each 8-bit value up in `table`, which has 256 entries of any depth, with one
/// channel or as many as the source (up to 4).
#[track_caller]
pub fn lut(
    src: &impl Input,
    table: &impl Input,
    dst: &mut impl Output,
    ctx: &Context,
) -> Result<()> {
    const TABLE: &str = "the table";
    let (src, table, dst) = (src.image(), table.image(), dst.image_mut());
    let shape = source_shape("lut", src, &[ScalarType::UChar, ScalarType::Char], ANY_CHANNELS)?;
    let entries = table.flat_shape(&TABLE)?;
    let by_pixel = entries.pixel.channels > 1;
    if entries.rows * entries.cols != 256
        || !NUMERIC.contains(&entries.pixel.scalar)
        || (by_pixel
            && (entries.pixel.channels != shape.pixel.channels || shape.pixel.channels > 4))
    {
        let problem = format!(
            "is {entries}; it needs 256 entries, not 16F, with one channel or (up to 4) the source's {}",
            shape.pixel.channels
        );
        return Err(ImageProblem::Shape(problem).of(TABLE));
    }
    let result = shape.pixel.with_scalar(entries.pixel.scalar);
    ctx.job(|job| {
        job.require("lut", result.scalar)?;
        let (src, table) = (job.read(src, SOURCE)?, job.read(table, &TABLE)?);
        let dst = job.create(dst, shape.with_pixel(result), DESTINATION)?;
        let table = if table.layout.is_packed() {
            job.apart_from(table, &dst)?
        } else {
            job.duplicate(&table)?
        };
        Step { by_pixel, table: table.mem, ..Step::new("lut", "LOOK_UP", result, ScalarType::Int) }
            .run(job, src, None, dst)
    })
}
