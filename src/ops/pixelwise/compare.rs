//! Comparisons.

use opencv::core;

use super::{ANY_CHANNELS, Step, holding};
use crate::context::Context;
use crate::error::{Error, Result};
use crate::memory::{Input, Output};
use crate::ops::types::{NUMERIC, check_pixel, pixel_of};
use crate::pixel::{PixelType, ScalarType};

/// `cv::compare` of two images of one size and type: 255 where `cmpop` holds, and 0 elsewhere.
#[track_caller]
pub fn compare(
    src1: &impl Input,
    src2: &impl Input,
    dst: &mut impl Output,
    cmpop: i32,
    ctx: &Context,
) -> Result<()> {
    Step::compare(pixel_of(src1.image())?, cmpop)?.apply(
        &[src1.image(), src2.image()],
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
    Step::compare_scalar(pixel_of(src.image())?, value, cmpop)?.apply(
        &[src.image()],
        dst.image_mut(),
        ctx,
    )
}

impl Step {
    pub(crate) fn compare(pixel: PixelType, cmpop: i32) -> Result<Self> {
        check_pixel("compare", pixel, NUMERIC, ANY_CHANNELS)?;
        let relation = match cmpop {
            core::CMP_EQ => "==",
            core::CMP_GT => ">",
            core::CMP_GE => ">=",
            core::CMP_LT => "<",
            core::CMP_LE => "<=",
            core::CMP_NE => "!=",
            _ => {
                return Err(Error::unsupported(
                    "compare",
                    format!("{cmpop} is not a CMP_ constant"),
                ));
            }
        };
        let step = Self::new(
            "compare",
            "COMPARE",
            pixel.with_scalar(ScalarType::UChar),
            holding(pixel.scalar),
        );
        Ok(Self { setting: Some(("RELATION", relation)), ..step })
    }

    pub(crate) fn compare_scalar(pixel: PixelType, value: f64, cmpop: i32) -> Result<Self> {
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
        Ok(Self { name: "COMPARE_WITH_NUMBER", numbers, ..Self::compare(pixel, cmpop)? })
    }
}
