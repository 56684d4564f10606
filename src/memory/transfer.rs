//! Copies and fills, between views and to and from the host.

use std::ffi::c_void;
use std::ptr::{null, null_mut};
use std::sync::LazyLock;

use cl3::error_codes::DLOPEN_FUNCTION_NOT_AVAILABLE;
use cl3::memory::CL_MAP_READ;
use opencl3::types::cl_mem;
use opencv::core::{Mat, Size, UMat};
use opencv::prelude::*;

use super::image::{Image, Output};
use super::job::{DESTINATION, Job, SOURCE};
use super::layout::{Layout, Shape, View, unequal_ends};
use super::mapped::MAPPED_BYTES;
use super::pieces::PIECE_BYTES;
use super::pinned::is_pinned;
use crate::context::{Context, cl, runtime};
use crate::error::{Result, check_status};

impl Context {
    /// A new `UMat` of zeros. Unlike OpenCV's, it is on the device or it is an error.
    #[track_caller]
    pub fn zeros(&self, size: Size, typ: i32) -> Result<UMat> {
        let shape = Shape::from_opencv(size, typ, "the new image")?;
        let mut image = UMat::new_def();
        self.job(|job| {
            let view = job.create(image.image_mut(), shape, &"the new image")?;
            job.fill(view.mem, shape.bytes(), 0)
        })?;
        Ok(image)
    }
}

/// A layout as OpenCL's rectangle calls take it.
struct Rectangle {
    origin: [usize; 3],
    step: usize,
    slice_step: usize,
}

impl From<&Layout> for Rectangle {
    fn from(layout: &Layout) -> Self {
        let Layout { offset, step, slice_step, shape } = *layout;
        let (slice, within) = match shape.slices {
            Some(_) => (offset / slice_step, offset % slice_step),
            None => (0, offset),
        };
        let origin = [within % step, within / step, slice];
        // Zero lets the driver work out the slice step of a flat image.
        Self { origin, step, slice_step: shape.slices.map_or(0, |_| slice_step) }
    }
}

// Every block below is sound for one reason: the views' buffers and the queue are live for the
// job, the layouts lie inside their storage, and host transfers are awaited.
impl Job<'_> {
    /// Sets the first `bytes` of a buffer.
    pub fn fill(&self, mem: cl_mem, bytes: usize, value: u8) -> Result<()> {
        // Drivers fill much faster with a wide pattern.
        let pattern = [value; 16];
        let bulk = bytes - bytes % pattern.len();
        for (width, start, length) in [(pattern.len(), 0, bulk), (1, bulk, bytes - bulk)] {
            if length > 0 {
                let (queue, pattern) = (self.queue().raw(), pattern.as_ptr().cast());
                // SAFETY: see above; the driver copies the pattern at once.
                unsafe {
                    cl!(clEnqueueFillBuffer(
                        queue,
                        mem,
                        pattern,
                        width,
                        start,
                        length,
                        0,
                        null(),
                        null_mut()
                    ))
                }?;
            }
        }
        Ok(())
    }

    /// Copies between views of one shape that do not overlap.
    pub fn copy(&self, from: &View, to: &View) -> Result<()> {
        let (queue, shape) = (self.queue().raw(), from.shape());
        if to.shape().extent() != shape.extent() {
            return Err(unequal_ends(&to.shape(), shape, DESTINATION));
        }
        if from.layout.is_continuous() && to.layout.is_continuous() {
            let (a, b, bytes) = (from.layout.offset, to.layout.offset, shape.bytes());
            // SAFETY: see above.
            return unsafe {
                cl!(clEnqueueCopyBuffer(
                    queue,
                    from.mem,
                    to.mem,
                    a,
                    b,
                    bytes,
                    0,
                    null(),
                    null_mut()
                ))
            };
        }
        // Within one buffer, OpenCL copies rectangles of one step only.
        if from.mem == to.mem && from.layout.step != to.layout.step {
            let buffer = self.allocate(shape.bytes())?;
            let between = View::new(buffer.get(), shape.packed());
            return self.copy(from, &between).and_then(|()| self.copy(&between, to));
        }
        let (a, b) = (Rectangle::from(&from.layout), Rectangle::from(&to.layout));
        // SAFETY: see above.
        unsafe {
            cl!(clEnqueueCopyBufferRect(
                queue,
                from.mem,
                to.mem,
                a.origin.as_ptr(),
                b.origin.as_ptr(),
                shape.extent().as_ptr(),
                a.step,
                a.slice_step,
                b.step,
                b.slice_step,
                0,
                null(),
                null_mut(),
            ))
        }
    }

    /// Sends `mat` to a view of its shape.
    pub fn upload(&self, mat: &Mat, to: &View) -> Result<()> {
        let layout = Image::Host(mat).expect_layout(to.shape(), SOURCE)?;
        // SAFETY: the image holds that layout, which has the view's shape.
        unsafe { self.transfer(to, mat.data().cast_mut(), &layout, Direction::ToDevice) }
    }

    /// Fetches a view into a `mat` that holds its shape.
    pub fn download(&self, from: &View, mat: &mut Mat) -> Result<()> {
        let layout = Image::Host(mat).expect_layout(from.shape(), DESTINATION)?;
        // SAFETY: the image is ours to write and holds that layout, which has the view's shape.
        unsafe { self.transfer(from, mat.data_mut(), &layout, Direction::ToHost) }
    }

    /// Fills a view with packed bytes.
    pub fn send(&self, bytes: &[u8], to: &View) -> Result<()> {
        let layout = to.shape().packed();
        if bytes.len() != layout.end() {
            return Err(unequal_ends(&format_args!("{} bytes", bytes.len()), to.shape(), SOURCE));
        }
        // SAFETY: the bytes are as many as the view's, and are only read.
        unsafe { self.transfer(to, bytes.as_ptr().cast_mut(), &layout, Direction::ToDevice) }
    }

    /// The bytes of a view, packed.
    pub fn fetch(&self, from: &View) -> Result<Vec<u8>> {
        let mut bytes = vec![0; from.shape().bytes()];
        let layout = from.shape().packed();
        // SAFETY: see above.
        unsafe { self.transfer(from, bytes.as_mut_ptr(), &layout, Direction::ToHost) }?;
        Ok(bytes)
    }

    /// Whether the device has memory of its own, or OpenCV has been told to act as if it had.
    pub(super) fn is_across_a_bus(&self) -> bool {
        static IS_FORCED: LazyLock<bool> = LazyLock::new(|| {
            std::env::var("OPENCV_OPENCL_BUFFER_FORCE_COPYING")
                .is_ok_and(|value| matches!(&*value, "1" | "true" | "True" | "TRUE"))
        });
        !self.device().unified_memory || *IS_FORCED
    }

    /// A driver stages ordinary memory on one core, and sends a region a row at a time.
    pub(super) fn route(&self, data: *const u8, shape: Shape) -> Route {
        if !self.is_across_a_bus()
            || shape.slices.is_some()
            || shape.row_bytes() > PIECE_BYTES
            || is_pinned(data)
        {
            Route::Driver
        } else if shape.bytes() <= MAPPED_BYTES {
            Route::Mapped
        } else {
            Route::InPieces
        }
    }

    /// # Safety
    /// `data` holds `layout`, whose shape is the view's, and is writable for `ToHost`.
    pub(super) unsafe fn transfer(
        &self,
        view: &View,
        data: *mut u8,
        layout: &Layout,
        direction: Direction,
    ) -> Result<()> {
        // SAFETY: passed on to the caller.
        unsafe {
            match self.route(data, layout.shape) {
                Route::Driver => self.queue_transfer(view, data, layout, direction, true),
                Route::Mapped => self.through_mapping(view, data, layout.step, direction),
                Route::InPieces => self.in_pieces(view, data, layout.step, direction),
            }
        }
    }

    /// # Safety
    /// As for `transfer`. Unless this `waits`, `data` is left alone until the command has ended.
    pub(super) unsafe fn queue_transfer(
        &self,
        view: &View,
        data: *mut u8,
        layout: &Layout,
        direction: Direction,
        waits: bool,
    ) -> Result<()> {
        let (queue, mem, data, waits) = (self.queue().raw(), view.mem, data.cast(), waits.into());
        let (offset, bytes) = (view.layout.offset, layout.shape.bytes());
        let (device, host) = (Rectangle::from(&view.layout), Rectangle::from(layout));
        macro_rules! whole {
            ($call:ident) => {
                cl!($call(queue, mem, waits, offset, bytes, data, 0, null(), null_mut()))
            };
        }
        macro_rules! by_rows {
            ($call:ident) => {
                cl!($call(
                    queue,
                    mem,
                    waits,
                    device.origin.as_ptr(),
                    host.origin.as_ptr(),
                    layout.shape.extent().as_ptr(),
                    device.step,
                    device.slice_step,
                    host.step,
                    host.slice_step,
                    data,
                    0,
                    null(),
                    null_mut(),
                ))
            };
        }
        // SAFETY: see above.
        unsafe {
            match (direction, layout.is_continuous() && view.layout.is_continuous()) {
                (Direction::ToDevice, true) => whole!(clEnqueueWriteBuffer),
                (Direction::ToHost, true) => whole!(clEnqueueReadBuffer),
                (Direction::ToDevice, false) => by_rows!(clEnqueueWriteBufferRect),
                (Direction::ToHost, false) => by_rows!(clEnqueueReadBufferRect),
            }
        }
    }

    /// A driver may work on a private copy of lent memory; mapping it brings the result back.
    pub(super) fn publish_to_host(&self, mem: cl_mem, bytes: usize) -> Result<()> {
        // SAFETY: see above; the mapping is undone without being used.
        unsafe {
            let mapped = self.map(mem, bytes, CL_MAP_READ, false)?;
            self.unmap(mem, mapped)
        }
    }

    /// # Safety
    /// `mapped` came from [`map`](Self::map) for `mem`, and is not used again.
    pub(super) unsafe fn unmap(&self, mem: cl_mem, mapped: *mut c_void) -> Result<()> {
        // SAFETY: passed on to the caller.
        unsafe {
            cl!(clEnqueueUnmapMemObject(self.queue().raw(), mem, mapped, 0, null(), null_mut()))
        }
    }

    /// # Safety
    /// `mem` is live and holds `bytes`. Unless this `waits`, the memory is not yet there.
    pub(super) unsafe fn map(
        &self,
        mem: cl_mem,
        bytes: usize,
        access: u64,
        waits: bool,
    ) -> Result<*mut c_void> {
        let (queue, mut status) = (self.queue().raw(), 0);
        // SAFETY: passed on to the caller.
        let mapped = unsafe { runtime() }?.clEnqueueMapBuffer(
            queue,
            mem,
            waits.into(),
            access,
            0,
            bytes,
            0,
            null(),
            null_mut(),
            &raw mut status,
        );
        check_status(
            "clEnqueueMapBuffer",
            mapped.map_or(DLOPEN_FUNCTION_NOT_AVAILABLE, |_| status),
        )?;
        Ok(mapped.unwrap_or_default())
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Direction {
    ToDevice,
    ToHost,
}

impl Direction {
    /// The two ends of a transfer, as its source and its destination.
    pub fn order<T>(self, hosts: T, devices: T) -> (T, T) {
        if self == Self::ToDevice { (hosts, devices) } else { (devices, hosts) }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Route {
    Driver,
    Mapped,
    InPieces,
}

#[cfg(test)]
mod tests {
    use opencv::core::{CV_8UC1, CV_16UC1, Scalar};

    use super::*;
    use crate::memory::copy_in_parallel;
    use crate::pixel::PixelType;

    #[test]
    fn copies_between_unequal_shapes_are_refused() {
        let filled = |rows, typ| Mat::new_rows_cols_with_default(rows, 8, typ, Scalar::all(7.0));
        let ctx = Context::from_opencv().unwrap();
        ctx.job(|job| {
            let view = job.scratch_image(Shape::new(6, 8, PixelType::BYTE), SOURCE)?;
            let others = [filled(5, CV_8UC1)?, filled(7, CV_8UC1)?, filled(6, CV_16UC1)?];
            for mut other in others {
                let before = other.data_bytes()?.to_vec();
                let shape = Image::Host(&other).flat_shape(SOURCE)?;
                let other_view = job.scratch_image(shape, SOURCE)?;
                for outcome in [
                    job.download(&view, &mut other),
                    job.upload(&other, &view),
                    job.send(&before, &view),
                    job.copy(&view, &other_view),
                    job.copy(&other_view, &view),
                    copy_in_parallel(&filled(6, CV_8UC1)?, &mut other),
                ] {
                    assert!(outcome.unwrap_err().to_string().contains("8x6 8UC1"), "{shape}");
                }
                assert_eq!(other.data_bytes()?, before);
            }
            Ok(())
        })
        .unwrap();
    }
}
