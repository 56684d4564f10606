//! Host memory that the driver has locked in place, which the device reads at the bus's speed.

use std::ptr::{null, null_mut};

use cl3::memory::{CL_MAP_READ, CL_MAP_WRITE, CL_MEM_ALLOC_HOST_PTR, CL_MEM_READ_WRITE};
use opencl3::command_queue::CommandQueue;
use opencv::boxed_ref::{BoxedRef, BoxedRefMut};
use opencv::core::{Mat, UMatData};
use opencv::prelude::*;
use parking_lot::Mutex;

use super::allocate::making_room;
use super::image::{HeaderMut, Image, ImageMut, Input, Output};
use super::layout::Shape;
use super::pinned_ranges;
use super::queue_ref::QueueRef;
use super::record::new_record;
use crate::context::{Mem, RawHandle, cl, log_failure};
use crate::device::fork::ParentOnly;
use crate::error::Result;

pub(super) const ROLE: &str = "the pinned image";

/// The image's header, and one that is never dropped so that OpenCV never frees the pixels itself.
const OWN_HEADERS: i32 = 2;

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
    /// After `header`, so that it is dropped after it.
    lease: Lease,
}

/// Frees its mapping, or leaves that to a later lease if headers are still alive.
#[derive(Debug)]
struct Lease(Option<Mapping>);

/// Safe code can keep a header past any borrow, as `Mat::t` does, so OpenCV counts the headers.
#[derive(Debug)]
struct Mapping {
    headers: Mutex<UMatData>,
    mem: Mem,
    data: RawHandle,
    queue: ParentOnly<CommandQueue>,
}

impl PinnedMat {
    pub(super) fn new(queue: QueueRef<'_>, shape: Shape) -> Result<Self> {
        queue.check_limits(shape, &ROLE)?;
        let (flags, access) =
            (CL_MEM_READ_WRITE | CL_MEM_ALLOC_HOST_PTR, CL_MAP_READ | CL_MAP_WRITE);
        let (own_queue, bytes) = (queue.ctx().queue()?.into(), shape.bytes());
        let mut headers = new_record()?;
        // SAFETY: the mapping covers the image, and it and the counter outlast every header.
        let mut pinned = unsafe {
            let create = || Mem::create(queue.ctx().as_raw(), flags, bytes, null_mut());
            let mem = making_room(queue, bytes, &ROLE, create)?;
            let data = queue.map((&mem).into(), bytes, access, true)?;
            let mut header =
                Mat::new_size_with_data_unsafe_def(shape.size(), shape.pixel.typ(), data)?;
            // OpenCV checks these whenever it drops a `UMat` that it made from the image.
            headers.set_data(data.cast());
            headers.set_origdata(data.cast());
            headers.set_size(bytes);
            headers.set_refcount(OWN_HEADERS);
            header.set_u(&headers);
            let (headers, data) = (Mutex::new(headers), RawHandle(data));
            PinnedMat {
                header,
                lease: Lease(Some(Mapping { headers, mem, data, queue: own_queue })),
            }
        };
        pinned.header.data_bytes_mut()?.fill(0);
        pinned_ranges::add(pinned.data_mut(), bytes);
        Ok(pinned)
    }

    /// The pixels, for OpenCV to read. If something made from them, such as a `MatExpr`, is still
    /// alive when this image is dropped, they stay valid; a later `PinnedMat` frees them.
    pub fn mat(&self) -> Result<BoxedRef<'_, Mat>> {
        Ok(Mat::copy(&self.header)?)
    }

    /// The pixels, for OpenCV to write. A call that needs another size or type gives the result new
    /// pixels of its own, and leaves these as they are.
    pub fn mat_mut(&mut self) -> Result<BoxedRefMut<'_, Mat>> {
        Ok(Mat::copy_mut(&mut self.header)?)
    }

    /// Whether the caller, or a kernel of OpenCV's, still has the pixels through another header.
    pub(crate) fn is_in_use(&self) -> bool {
        self.lease.0.as_ref().is_some_and(|mapping| mapping.has_more_headers_than(OWN_HEADERS))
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
        ImageMut { header: HeaderMut::Host(&mut self.header), is_borrowed: true, fixed_type: None }
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        static IN_USE: Mutex<Vec<Mapping>> = Mutex::new(Vec::new());
        let mut mappings = IN_USE.lock();
        mappings.extend(self.0.take());
        mappings.retain(|mapping| mapping.has_more_headers_than(OWN_HEADERS - 1));
    }
}

impl Mapping {
    /// OpenCV's `UMat`s over the pixels count too. Each lets go of `urefcount` last.
    fn has_more_headers_than(&self, count: i32) -> bool {
        let headers = self.headers.lock();
        headers.refcount() > count || headers.urefcount() > 0
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        pinned_ranges::remove(self.data.0.cast());
        let (queue, mem) = (self.queue.get(), self.mem.get());
        // SAFETY: this is the mapping that `PinnedMat::new` made, and no header is left to use it.
        log_failure(unsafe {
            cl!(clEnqueueUnmapMemObject(queue, mem, self.data.0, 0, null(), null_mut()))
                .and_then(|()| cl!(clFlush(queue)))
        });
    }
}

#[cfg(test)]
mod tests {
    use opencv::core::{CV_8UC1, Scalar, Size, sum_elems};

    use super::*;
    use crate::Context;
    use crate::memory::pinned_ranges::is_pinned;

    #[test]
    fn the_memory_lasts_as_long_as_any_header() {
        let (ctx, size) = (Context::from_opencv().unwrap(), Size::new(1000, 1000));
        let mut image = ctx.pinned(size, CV_8UC1).unwrap();
        let another = ctx.pinned(size, CV_8UC1).unwrap();
        image.mat_mut().unwrap().set_scalar(Scalar::all(3.0)).unwrap();
        let (data, escaped) = (image.header.data(), image.mat().unwrap().t().unwrap());
        drop(image);
        ctx.finish().unwrap();
        assert!(is_pinned(data));
        assert_eq!(sum_elems(&escaped).unwrap()[0], 3e6);
        drop((escaped, another));
        assert!(!is_pinned(data));
    }
}
