//! Copies, uploads and downloads.

use std::sync::LazyLock;

use crate::context::AsContext;
use crate::error::{Error, Result};
use crate::memory::{DESTINATION, Image, Input, Output, SOURCE, copy_in_parallel};
use crate::pixel::PixelType;
use crate::primitives::point::{Chain, Mapping};
use crate::primitives::tuning::Tuning;

/// `copy_to`, between any two of `Mat` and `UMat`. Where OpenCV would quietly leave a `UMat` in
/// host memory, this is an error.
///
/// ```
/// use opencv::core::{Mat, UMat};
///
/// let ctx = cvcl::Context::from_opencv()?;
/// let (host, mut device) = (Mat::from_slice_2d(&[[1u8, 2]])?, UMat::new_def());
/// cvcl::ops::copy(&host, &mut device, &ctx)?;
/// assert_eq!(cvcl::first_difference(&device, &host, 0.0)?, None);
/// # Ok::<(), cvcl::Error>(())
/// ```
#[track_caller]
pub fn copy(src: &impl Input, dst: &mut impl Output, ctx: &impl AsContext) -> Result<()> {
    let (src, mut dst) = (src.image(), dst.image_mut());
    let shape = src.flat_shape(SOURCE)?;
    ctx.as_context()?.job(|job| match (src, dst.image()) {
        (Image::Host(mat), Image::Device(_)) => {
            let to = job.create(dst, shape, DESTINATION)?;
            job.transfers().upload(mat, &to)
        }
        (Image::Host(mat), Image::Host(_)) => {
            job.reshape(&mut dst, shape, DESTINATION)?;
            copy_in_parallel(mat, dst.host())
        }
        // Our kernel is faster than a GPU driver's copy.
        (Image::Device(_), Image::Device(_)) if Tuning::of(job).cooperative => {
            let from = job.read(src, SOURCE)?.as_bytes();
            let to = job.create(dst, shape, DESTINATION)?.as_bytes();
            static BYTES: LazyLock<Chain> =
                LazyLock::new(|| Chain::new(&[PixelType::BYTE], &[], false));
            match (Mapping { chain: &BYTES, plane_rows: None }).run(job, &[from], to) {
                // A device that cannot run our kernels can still copy.
                Err(Error::Unsupported { .. }) => {
                    job.apart_from(from, &to).and_then(|from| job.transfers().copy(&from, &to))
                }
                outcome => outcome,
            }
        }
        _ => {
            let from = job.read(src, SOURCE)?;
            job.deliver(from, dst)
        }
    })
}
