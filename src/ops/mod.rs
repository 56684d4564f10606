//! Replacements for `cv::ocl` calls: OpenCV's arguments, then the context.
//!
//! Each takes `UMat`s, `Mat`s or regions of them, and always runs on the device. A destination of
//! the right size and type is reused; a region is written in place. With `UMat`s a call is only
//! queued, in order with OpenCV's own.

mod copy;
mod integral;
mod template;
mod tuning;

pub use copy::copy;
pub use integral::{WRAPPING_32S, integral, integral2};
