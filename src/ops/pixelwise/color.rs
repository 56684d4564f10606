//! Gray, and channel orders.

use opencv::imgproc;

use super::{Step, holding};
use crate::context::Context;
use crate::error::{Error, Result};
use crate::memory::{Input, Output};
use crate::ops::types::{check_pixel, pixel_of};
use crate::pixel::PixelType;
use crate::pixel::ScalarType::{Float, UChar, UShort};

const NAME: &str = "cvt_color";

/// `cv::cvtColor` between gray, BGR, RGB, BGRA and RGBA, for 8U, 16U and 32F.
#[track_caller]
pub fn cvt_color(src: &impl Input, dst: &mut impl Output, code: i32, ctx: &Context) -> Result<()> {
    Step::cvt_color(pixel_of(src.image())?, code)?.apply(&[src.image()], dst.image_mut(), ctx)
}

impl Step {
    pub(crate) fn cvt_color(pixel: PixelType, code: i32) -> Result<Self> {
        check_pixel(NAME, pixel, &[UChar, UShort, Float], 4)?;
        // The other names for these conversions have the same codes.
        let (from_gray, channels, swaps) = match code {
            imgproc::COLOR_BGR2GRAY | imgproc::COLOR_BGRA2GRAY => (false, 1, false),
            imgproc::COLOR_RGB2GRAY | imgproc::COLOR_RGBA2GRAY => (false, 1, true),
            imgproc::COLOR_BGRA2BGR => (false, 3, false),
            imgproc::COLOR_BGR2RGB | imgproc::COLOR_BGRA2RGB => (false, 3, true),
            imgproc::COLOR_BGR2BGRA => (false, 4, false),
            imgproc::COLOR_BGR2RGBA | imgproc::COLOR_BGRA2RGBA => (false, 4, true),
            imgproc::COLOR_GRAY2BGR => (true, 3, false),
            imgproc::COLOR_GRAY2BGRA => (true, 4, false),
            _ => {
                let reason =
                    format!("code {code} is not a conversion between gray, BGR(A) and RGB(A)");
                return Err(Error::unsupported(NAME, reason));
            }
        };
        if if from_gray { pixel.channels != 1 } else { pixel.channels < 3 } {
            let needed = if from_gray { "one channel" } else { "3 or 4 channels" };
            return Err(Error::unsupported(
                NAME,
                format!("code {code} takes {needed}, not {pixel}"),
            ));
        }
        let opaque = if pixel.scalar.is_float() { 1.0 } else { pixel.scalar.range().1 };
        let name = if channels == 1 { "GRAY" } else { "REORDER" };
        Ok(Self {
            setting: Some(("BLUE", if swaps { "2" } else { "0" })),
            numbers: [opaque; 4],
            by_pixel: true,
            ..Step::new(NAME, name, PixelType { channels, ..pixel }, holding(pixel.scalar))
        })
    }
}
