//! The stages that move pixels.

use opencv::core::{Rect, Size};
use opencv::imgproc::{INTER_LINEAR, INTER_NEAREST};

use super::stage::{Kind, Stage};
use crate::error::{Error, Result};
use crate::memory::Shape;
use crate::ops::{FILTERED, NUMERIC, check_pixel};
use crate::pixel::PixelType;

/// Stages that move pixels.
impl Stage {
    /// A region, as `Mat::roi` gives. Nothing is copied.
    pub fn crop(&self, rect: Rect) -> Result<Self> {
        self.then("crop", &[], |pixel| {
            expect_inside(rect, Size::new(i32::MAX, i32::MAX))?;
            Ok((pixel, Kind::Crop(rect)))
        })
    }

    /// `cv::resize`, with `INTER_NEAREST` or `INTER_LINEAR`.
    pub fn resize(&self, size: Size, interpolation: i32) -> Result<Self> {
        self.resized("resize", size, interpolation)
    }

    /// Each rectangle given to [`Call::crops`](super::Call::crops), resized, one under another.
    /// One launch does them all, with the per-pixel stages that follow.
    pub fn resize_crops(&self, size: Size, interpolation: i32) -> Result<Self> {
        self.resized("resize_crops", size, interpolation)
    }

    fn resized(&self, name: &'static str, size: Size, interpolation: i32) -> Result<Self> {
        self.then(name, &[], |pixel| {
            let is_linear = interpolation == INTER_LINEAR;
            if !is_linear && interpolation != INTER_NEAREST {
                let reason = format!("{interpolation} is neither INTER_NEAREST nor INTER_LINEAR");
                return Err(Error::unsupported(name, reason));
            }
            Shape::from_opencv(size, pixel.typ(), "the result")?;
            let depths = if is_linear { FILTERED } else { NUMERIC };
            Ok((check_pixel(name, pixel, depths, 4)?, Kind::Resize { size, is_linear }))
        })
    }

    /// Each channel as an image of its own, one under another: the bytes of a CHW tensor, or NCHW
    /// after [`resize_crops`](Self::resize_crops). It is the last stage.
    pub fn planar(&self) -> Result<Self> {
        self.then("planar", &[], |pixel| {
            Ok((
                PixelType { channels: 1, ..check_pixel("planar", pixel, NUMERIC, 4)? },
                Kind::Planar,
            ))
        })
    }
}

pub(super) fn expect_inside(rect: Rect, image: Size) -> Result<()> {
    let Rect { x, y, width, height } = rect;
    let fits =
        |start: i32, length: i32, all: i32| start >= 0 && length > 0 && length <= all - start;
    let place = format_args!("the {width}x{height} rectangle at ({x}, {y})");
    let reason = if !fits(x, width, i32::MAX) || !fits(y, height, i32::MAX) {
        format!("{place} is empty or outside any image")
    } else if !fits(x, width, image.width) || !fits(y, height, image.height) {
        format!("{place} is not inside the {}x{} image", image.width, image.height)
    } else {
        return Ok(());
    };
    Err(Error::unsupported("crop", reason))
}
