//! Host memory that the driver has locked in place, which the device reads at the bus's speed.

use std::ptr::{null, null_mut};

use cl3::command_queue::CL_BLOCKING;
use cl3::memory::{CL_MAP_READ, CL_MAP_WRITE, CL_MEM_ALLOC_HOST_PTR, CL_MEM_READ_WRITE};
use opencl3::command_queue::CommandQueue;
use opencv::boxed_ref::{BoxedRef, BoxedRefMut};
use opencv::core::{Mat, Size};
use opencv::prelude::*;
use rayon::prelude::*;

use super::image::{HeaderMut, Image, ImageMut, Input, Output};
use super::job::{DESTINATION, SOURCE};
use super::layout::Shape;
use crate::context::{Context, Mem, cl, log_failure, runtime};
use crate::error::{Result, check_status};

/// Less than this is copied sooner than another thread wakes.
const BYTES_PER_THREAD: usize = 512 << 10;

/// A host image that moves to and from a GPU several times faster than an ordinary `Mat`.
///
/// Any call here takes it as a source or destination; its size and type are fixed.
///
/// ```
/// use opencv::core::{CV_8UC1, Scalar, Size, UMat};
/// use opencv::prelude::*;
///
/// let ctx = cvcl::Context::from_opencv()?;
/// let (mut frame, mut on_device) = (ctx.pinned(Size::new(64, 48), CV_8UC1)?, UMat::new_def());
/// frame.mat_mut()?.set_scalar(Scalar::all(2.0))?;
/// cvcl::ops::copy(&frame, &mut on_device, &ctx)?;
/// assert_eq!(opencv::core::sum_elems(&on_device)?[0], 2.0 * 64.0 * 48.0);
/// # Ok::<(), cvcl::Error>(())
/// ```
#[derive(Debug)]
pub struct PinnedMat {
    header: Mat,
    mem: Mem,
    queue: CommandQueue,
}

impl Context {
    /// A [`PinnedMat`] of zeros. Making one is slow, so keep it from frame to frame.
    #[track_caller]
    pub fn pinned(&self, size: Size, typ: i32) -> Result<PinnedMat> {
        const ROLE: &str = "the pinned image";
        let shape = Shape::from_opencv(size, typ, ROLE)?;
        self.job(|job| {
            job.check_limits(shape, &ROLE)?;
            let (flags, access) =
                (CL_MEM_READ_WRITE | CL_MEM_ALLOC_HOST_PTR, CL_MAP_READ | CL_MAP_WRITE);
            let (queue, bytes, mut status) = (self.queue()?, shape.bytes(), 0);
            // SAFETY: the mapping covers the image, and lasts until the header is dropped.
            let mut pinned = unsafe {
                let mem = Mem::create(self.as_raw(), flags, bytes, null_mut())?;
                let data = runtime()?.clEnqueueMapBuffer(
                    queue.get(),
                    mem.get(),
                    CL_BLOCKING,
                    access,
                    0,
                    bytes,
                    0,
                    null(),
                    null_mut(),
                    &raw mut status,
                );
                check_status("clEnqueueMapBuffer", status)?;
                let header =
                    Mat::new_size_with_data_unsafe_def(size, typ, data.unwrap_or_default())?;
                PinnedMat { header, mem, queue }
            };
            pinned.header.data_bytes_mut()?.fill(0);
            Ok(pinned)
        })
    }
}

impl PinnedMat {
    /// The pixels, for OpenCV to read. As with `Mat::from_slice`, no header made from the result
    /// may outlive the borrow.
    pub fn mat(&self) -> Result<BoxedRef<'_, Mat>> {
        Ok(Mat::copy(&self.header)?)
    }

    /// The pixels, for OpenCV to write. A call that needs another size or type gives the result new
    /// pixels of its own, and leaves these as they are.
    pub fn mat_mut(&mut self) -> Result<BoxedRefMut<'_, Mat>> {
        Ok(Mat::copy_mut(&mut self.header)?)
    }

    pub(crate) fn header(&self) -> &Mat {
        &self.header
    }

    pub(crate) fn header_mut(&mut self) -> &mut Mat {
        &mut self.header
    }
}

impl Input for PinnedMat {
    type Owned = Mat;

    fn image(&self) -> Image<'_> {
        Image::Host(&self.header)
    }

    fn empty_owned() -> Mat {
        Mat::default()
    }
}

impl Output for PinnedMat {
    fn image_mut(&mut self) -> ImageMut<'_> {
        ImageMut { header: HeaderMut::Host(&mut self.header), is_borrowed: true }
    }
}

impl Drop for PinnedMat {
    fn drop(&mut self) {
        let (queue, data) = (self.queue.get(), self.header.data_mut().cast());
        // SAFETY: this is the mapping that `pinned` made, and nothing borrows it any more.
        log_failure(unsafe {
            cl!(clEnqueueUnmapMemObject(queue, self.mem.get(), data, 0, null(), null_mut()))
                .and_then(|()| cl!(clFlush(queue)))
        });
    }
}

/// Copies between 2-D images of one shape. One core cannot keep up with the bus.
pub(crate) fn copy_in_parallel(from: &Mat, to: &mut Mat) -> Result<()> {
    let (source, destination) = (from.image().layout(SOURCE)?, to.image().layout(DESTINATION)?);
    assert_eq!(source.shape, destination.shape);
    let (from, to, bytes) =
        (from.data() as usize, to.data_mut() as usize, source.shape.row_bytes());
    let rows = (0..source.shape.rows).into_par_iter();
    rows.with_min_len(BYTES_PER_THREAD.div_ceil(bytes)).for_each(|y| {
        let (from, to) = (from + y * source.step, to + y * destination.step);
        // SAFETY: each row lies inside its image, and one thread alone writes it.
        unsafe { std::ptr::copy(from as *const u8, to as *mut u8, bytes) };
    });
    Ok(())
}
