//! Native OpenCL on OpenCV's own context, queue and memory.
//!
//! | You know | Here |
//! |---|---|
//! | `cv::ocl::Context::getDefault()` | [`Context::from_opencv`] |
//! | `cv::ocl::getPlatfomsInfo`, `OPENCV_OPENCL_DEVICE` | [`platforms`], [`Context::open`], [`Lease`] |
//! | `cv::ocl::OpenCLExecutionContext` | [`Queue`], [`Env`] |
//! | a kernel over one image | [`scan_kernel`], [`scan_kernel_into`] |
//! | `cv::ocl::ProgramSource` and build options | [`Context::program`] |
//! | `cv::ocl::Kernel` and `KernelArg` | [`Kernel`] and [`Launch`] |
//! | `cv::ocl::Image2D` | [`Image2D`] |
//! | `cv::integral` and other `UMat` calls | [`ops`] |
//! | such a call with one image as source and destination | [`in_place`] |
//! | a chain of such calls | [`Pipeline`], [`FrameStream`] |
//! | `UMat::handle`, `cv::ocl::convertFromBuffer` | [`Context::buffer`], [`Context::wrap_buffer`] |
//! | `cv::ogl` | `cvcl::gl`, with the feature `gl` |
//!
//! Work goes on the calling thread's OpenCV queue, so it is in order with the `UMat` calls around
//! it and needs no `finish`. Launching a caller's kernel is `unsafe`, because OpenCL C can write
//! anywhere; everything else is safe.
//!
//! ```
//! use cvcl::opencv::core::{CV_32S, Mat, UMat};
//! use cvcl::opencv::prelude::*;
//! use cvcl::{Context, ops};
//!
//! let ctx = Context::from_opencv()?;
//! let (mut image, mut sums) = (UMat::new_def(), Mat::default());
//! ops::copy(&Mat::from_slice_2d(&[[1u8, 2], [3, 4]])?, &mut image, &ctx)?;
//! ops::integral(&image, &mut sums, CV_32S, &ctx)?;
//! assert_eq!(*sums.at_2d::<i32>(2, 2)?, 10);
//! # Ok::<(), cvcl::Error>(())
//! ```

#![warn(missing_docs, clippy::undocumented_unsafe_blocks)]

mod context;
mod device;
mod env;
mod error;
#[cfg(test)]
#[path = "../tests/support/fuzz.rs"]
mod fuzz;
#[cfg(feature = "gl")]
pub mod gl;
mod graph;
mod kernel;
mod memory;
mod names;
mod ocl;
pub mod ops;
mod pipeline;
mod pixel;
mod primitives;
mod program;
mod scan_kernel;
mod workarounds;

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct Readme;

#[cfg(doctest)]
#[doc = include_str!("../docs/kernels.md")]
struct KernelsPage;

#[cfg(doctest)]
#[doc = include_str!("../docs/devices.md")]
struct DevicesPage;

#[cfg(doctest)]
#[doc = include_str!("../docs/porting.md")]
struct PortingPage;

#[cfg(doctest)]
#[doc = include_str!("../docs/pipelines.md")]
struct PipelinesPage;

#[cfg(doctest)]
#[doc = include_str!("../docs/ops.md")]
struct OpsPage;

#[cfg(all(doctest, feature = "gl"))]
#[doc = include_str!("../docs/opengl.md")]
struct OpenGlPage;

pub use context::{AsContext, Context, Event, Handover, Queue, QueueOptions, Worker};
pub use device::{Device, DeviceKind, Holder, Lease, Platform, platforms, select};
pub use env::Env;
pub use error::{BuildReport, Error, ImageProblem, Result, check_status};
pub use graph::Plan;
pub use kernel::{Coverage, Difference, Kernel, KernelData, Launch, Timings, first_difference};
pub use memory::{
    Image2D, Input, Output, PinnedMat, UMatBuffer, image_from_mat, in_place, mat_from_image,
};
pub use pipeline::{Call, FrameStream, Pipeline, Stage};
pub use pixel::{PixelType, ScalarType, VectorType};
pub use program::{
    AddressSpace, DataType, Literal, Origin, Parameter, ParameterKind, Program, ProgramBuilder,
    Signature, Source, set_cache_folder,
};
pub use scan_kernel::{Scan, scan_kernel, scan_kernel_into};
pub use {image, opencl3, opencv};
