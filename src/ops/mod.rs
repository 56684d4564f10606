//! Replacements for `cv::ocl` calls: OpenCV's arguments, then the context.
//!
//! Each takes `UMat`s, `Mat`s or regions of them, and always runs on the device; what it cannot do
//! there is an error. A destination of the right size and type is reused, a region is written in
//! place, and the source may share its pixels. With `UMat`s a call is only queued, in order with
//! OpenCV's own, unless it returns a number.
//!
//! A call that ends in `_def` has OpenCV's defaults for the arguments that it leaves out. Most calls
//! are also methods of [`Stage`](crate::Stage), which a [`Pipeline`](crate::Pipeline) fuses.
//!
//! ```
//! use opencv::core::{CV_8UC3, Size, UMat};
//! use opencv::imgproc::{COLOR_BGR2GRAY, THRESH_BINARY};
//! use cvcl::ops;
//!
//! let ctx = cvcl::Context::from_opencv()?;
//! let frame = ctx.zeros(Size::new(640, 480), CV_8UC3)?;
//! let (mut gray, mut smooth, mut binary) = (UMat::new_def(), UMat::new_def(), UMat::new_def());
//! ops::cvt_color(&frame, &mut gray, COLOR_BGR2GRAY, &ctx)?;
//! ops::gaussian_blur_def(&gray, &mut smooth, Size::new(5, 5), 0.0, &ctx)?;
//! ops::otsu(&smooth, &mut binary, 255.0, THRESH_BINARY, &ctx)?;
//! assert_eq!(ops::count_non_zero(&binary, None, &ctx)?, 0);
//! # Ok::<(), cvcl::Error>(())
//! ```

// The argument lists are OpenCV's.
#![allow(clippy::too_many_arguments)]

#[macro_use]
mod declare;

mod analysis;
mod arguments;
mod arithmetic;
mod checks;
mod color;
mod copy;
mod custom;
mod filter;
mod geometry;
mod prelude;
mod take;

pub use analysis::*;
pub use arguments::{AnyInput, Element, Mask, NO_MASK, Operand, PerChannel, StageOperand};
pub use arithmetic::*;
pub use color::*;
pub use copy::copy;
pub use filter::*;
pub use geometry::*;

pub use crate::primitives::scan::{ScanAxis, ScanMode, WRAPPING_32S};
