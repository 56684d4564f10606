//! The borrowed handle on which scratch memory, allocation and transfers work.

use std::ffi::c_void;
use std::fmt::Display;
use std::ops::Deref;
use std::ptr::{null, null_mut};
use std::sync::LazyLock;

use cl3::error_codes::DLOPEN_FUNCTION_NOT_AVAILABLE;

use super::layout::Shape;
use super::view::MemRef;
use crate::context::{Context, Entered, TrackedQueue, cl, runtime};
use crate::device::Device;
use crate::error::{ImageProblem, Result, check_status};

/// The calling thread's queue, with its context and device.
#[derive(Clone, Copy)]
pub(crate) struct QueueRef<'a> {
    ctx: &'a Context,
    queue: &'a TrackedQueue,
}

impl Deref for QueueRef<'_> {
    type Target = TrackedQueue;

    fn deref(&self) -> &TrackedQueue {
        self.queue
    }
}

impl<'a> QueueRef<'a> {
    pub(super) fn new(ctx: &'a Context, entered: &'a Entered) -> Self {
        Self { ctx, queue: &entered.queue }
    }

    pub fn ctx(self) -> &'a Context {
        self.ctx
    }

    pub fn device(self) -> &'a Device {
        &self.ctx.devices()[self.queue.device]
    }

    /// Refuses an image that no buffer on this device can hold, or no kernel address.
    pub fn check_limits(self, shape: Shape, role: &dyn Display) -> Result<()> {
        let (bytes, limit) = (shape.bytes() as u64, self.device().max_allocation);
        if bytes > limit {
            return Err(ImageProblem::PastAllocationLimit { bytes, limit }.of(role));
        }
        shape.packed().check_reach().map_err(|problem| problem.of(role))
    }

    /// Whether the device has memory of its own, or OpenCV has been told to act as if it had.
    pub(super) fn is_across_a_bus(self) -> bool {
        static IS_FORCED: LazyLock<bool> = LazyLock::new(|| {
            std::env::var("OPENCV_OPENCL_BUFFER_FORCE_COPYING")
                .is_ok_and(|value| matches!(&*value, "1" | "true" | "True" | "TRUE"))
        });
        !self.device().unified_memory || *IS_FORCED
    }

    /// Maps the first `bytes` of a buffer. Unless this `waits`, the memory is not yet there.
    pub(super) fn map(
        self,
        mem: MemRef<'_>,
        bytes: usize,
        access: u64,
        waits: bool,
    ) -> Result<*mut c_void> {
        let (queue, mut status) = (self.raw(), 0);
        // SAFETY: the queue and the buffer are borrowed, and the driver checks the range.
        let mapped = unsafe { runtime() }?.clEnqueueMapBuffer(
            queue,
            mem.get(),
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

    /// # Safety
    /// `mapped` came from [`map`](Self::map) for `mem`, and is not used again.
    pub(super) unsafe fn unmap(self, mem: MemRef<'_>, mapped: *mut c_void) -> Result<()> {
        let (queue, mem) = (self.raw(), mem.get());
        // SAFETY: the queue and the buffer are borrowed, and the mapping is this buffer's.
        unsafe { cl!(clEnqueueUnmapMemObject(queue, mem, mapped, 0, null(), null_mut())) }
    }
}
