//! Host memory that the driver has locked in place, which the device reads at the bus's speed.

use std::collections::BTreeMap;
use std::ptr::{null, null_mut};

use cl3::command_queue::CL_BLOCKING;
use cl3::memory::{CL_MAP_READ, CL_MAP_WRITE, CL_MEM_ALLOC_HOST_PTR, CL_MEM_READ_WRITE};
use opencl3::command_queue::CommandQueue;
use opencv::boxed_ref::{BoxedRef, BoxedRefMut};
use opencv::core::{Mat, Size};
use opencv::prelude::*;
use parking_lot::Mutex;

use super::image::{HeaderMut, Image, ImageMut, Input, Output};
use super::job::Job;
use super::layout::Shape;
use crate::context::{Context, Mem, cl, log_failure, runtime};
use crate::error::{Result, check_status};

const ROLE: &str = "the pinned image";

/// Where each pinned image starts, and its bytes. A `Mat` over one does not tell.
static PINNED: Mutex<BTreeMap<usize, usize>> = Mutex::new(BTreeMap::new());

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
        let shape = Shape::from_opencv(size, typ, ROLE)?;
        self.job(|job| job.pinned(shape))
    }
}

impl Job<'_> {
    pub(super) fn pinned(&self, shape: Shape) -> Result<PinnedMat> {
        self.check_limits(shape, &ROLE)?;
        let (flags, access) =
            (CL_MEM_READ_WRITE | CL_MEM_ALLOC_HOST_PTR, CL_MAP_READ | CL_MAP_WRITE);
        let (queue, bytes, mut status) = (self.ctx().queue()?, shape.bytes(), 0);
        // SAFETY: the mapping covers the image, and lasts until the header is dropped.
        let mut pinned = unsafe {
            let mem = Mem::create(self.ctx().as_raw(), flags, bytes, null_mut())?;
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
            let header = Mat::new_size_with_data_unsafe_def(
                shape.size(),
                shape.pixel.typ(),
                data.unwrap_or_default(),
            )?;
            PinnedMat { header, mem, queue }
        };
        pinned.header.data_bytes_mut()?.fill(0);
        PINNED.lock().insert(pinned.data_mut() as usize, bytes);
        Ok(pinned)
    }
}

pub(super) fn is_pinned(data: *const u8) -> bool {
    let address = data as usize;
    PINNED
        .lock()
        .range(..=address)
        .next_back()
        .is_some_and(|(start, bytes)| address < start + bytes)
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

    pub(crate) fn data_mut(&mut self) -> *mut u8 {
        self.header.data_mut()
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
        let (queue, data) = (self.queue.get(), self.data_mut());
        PINNED.lock().remove(&(data as usize));
        // SAFETY: this is the mapping that `pinned` made, and nothing borrows it any more.
        log_failure(unsafe {
            cl!(clEnqueueUnmapMemObject(queue, self.mem.get(), data.cast(), 0, null(), null_mut()))
                .and_then(|()| cl!(clFlush(queue)))
        });
    }
}
