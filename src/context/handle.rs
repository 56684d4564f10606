//! Owned OpenCL handles, and raw calls for which `cl3` would always create an event.

use std::ffi::c_void;
use std::ptr;
use std::time::Duration;

use cl3::event::{CL_COMPLETE, CL_EVENT_COMMAND_EXECUTION_STATUS};
use opencl3::types::{cl_command_queue, cl_context, cl_event, cl_mem};

use crate::device::fork;
use crate::error::{During, Error, Result, check_status};

/// Calls an OpenCL function that returns a status. It needs an `unsafe` block.
macro_rules! cl {
    ($function:ident($($argument:expr),* $(,)?)) => {
        $crate::context::runtime().and_then(|runtime| {
            let status = runtime.$function($($argument),*);
            let missing = cl3::error_codes::DLOPEN_FUNCTION_NOT_AVAILABLE;
            $crate::error::check_status(stringify!($function), status.unwrap_or(missing))
        })
    };
}
pub(crate) use cl;

/// # Safety
/// The functions of the result are declared safe but take raw handles, which must be valid.
#[inline]
pub(crate) unsafe fn runtime() -> Result<&'static cl3::OpenClRuntime> {
    fork::refuse_child()?;
    cl3::load_library().as_ref().map_err(|cause| Error::NoLoader(cause.to_string()))
}

/// A handle that threads may share, and whose owner is elsewhere.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct RawHandle(pub *mut c_void);

// SAFETY: OpenCL calls are thread-safe, but for those that set a kernel's arguments, which
// `kernel::SharedKernel` makes under a lock.
unsafe impl Send for RawHandle {}
// SAFETY: a shared reference gives only a copy of the address, which any thread may be sent.
unsafe impl Sync for RawHandle {}

/// Logs a failure in a destructor, where there is nobody to return it to.
pub(crate) fn log_failure(result: Result<()>) {
    // A child has nothing to release, and may have inherited the logger's lock.
    if let Err(error) = result
        && !fork::is_child()
    {
        log::warn!("{error}");
    }
}

/// One fact about a live buffer or image.
#[inline]
pub(crate) fn mem_info(mem: cl_mem, what: u32) -> Result<cl3::info_type::InfoType> {
    cl3::memory::get_mem_object_info(mem, what).during("clGetMemObjectInfo")
}

/// One reference to a buffer or image.
#[derive(Debug)]
pub(crate) struct Mem(RawHandle);

impl Mem {
    /// # Safety
    /// `handle` is a live memory object, and one of its references is the caller's to give.
    pub unsafe fn adopt(handle: cl_mem) -> Self {
        Self(RawHandle(handle))
    }

    /// # Safety
    /// `context` is live, and `host` is null or valid for `bytes` for as long as `flags` need it.
    pub unsafe fn create(
        context: cl_context,
        flags: u64,
        bytes: usize,
        host: *mut c_void,
    ) -> Result<Self> {
        // SAFETY: the context is live, and the driver uses `host` only as `flags` and `bytes` allow.
        let handle = unsafe { cl3::memory::create_buffer(context, flags, bytes, host) };
        Ok(Self(RawHandle(handle.during("clCreateBuffer")?)))
    }

    pub fn get(&self) -> cl_mem {
        self.0.0
    }
}

impl Drop for Mem {
    fn drop(&mut self) {
        // SAFETY: this reference is ours. OpenCL defers the free until queued commands end.
        log_failure(unsafe { cl!(clReleaseMemObject(self.get())) });
    }
}

/// The completion of queued work.
#[derive(Debug)]
pub struct Event(RawHandle);

impl Event {
    /// Runs a call that writes a new event through the pointer, and takes that event.
    ///
    /// # Safety
    /// When `enqueue` succeeds, it has written an event that it no longer owns.
    pub(crate) unsafe fn from_call(
        enqueue: impl FnOnce(*mut cl_event) -> Result<()>,
    ) -> Result<Self> {
        let mut event = ptr::null_mut();
        enqueue(&raw mut event)?;
        Ok(Self(RawHandle(event)))
    }

    /// An event for everything on `queue` so far, flushed so that other queues can wait for it.
    ///
    /// # Safety
    /// `queue` is live.
    pub(crate) unsafe fn mark(queue: cl_command_queue) -> Result<Self> {
        // SAFETY: the queue is live, and the marker's call hands its event over.
        unsafe {
            let event = Self::from_call(|event| {
                cl!(clEnqueueMarkerWithWaitList(queue, 0, ptr::null(), event))
            })?;
            cl!(clFlush(queue))?;
            Ok(event)
        }
    }

    pub(crate) fn get(&self) -> cl_event {
        self.0.0
    }

    /// Blocks until the work is done.
    #[track_caller]
    pub fn wait(&self) -> Result<()> {
        fork::refuse_child()?;
        cl3::event::wait_for_events(&[self.get()]).during("clWaitForEvents")
    }

    /// Whether the work is done. Work that failed is an error.
    #[track_caller]
    pub fn is_complete(&self) -> Result<bool> {
        fork::refuse_child()?;
        let status = cl3::event::get_event_info(self.get(), CL_EVENT_COMMAND_EXECUTION_STATUS);
        let status = status.during("clGetEventInfo")?.to_int();
        check_status("a queued command", status.min(0))?;
        Ok(status == CL_COMPLETE)
    }

    /// A new reference to this event, as an `opencl3` type.
    #[track_caller]
    pub fn to_opencl3(&self) -> Result<opencl3::event::Event> {
        fork::refuse_child()?;
        // SAFETY: the event is live, and the wrapper releases the reference taken here.
        unsafe { cl3::event::retain_event(self.get()) }.during("clRetainEvent")?;
        Ok(opencl3::event::Event::new(self.get()))
    }

    /// One of the device's time stamps for a finished command on a profiling queue.
    pub(crate) fn time(&self, stamp: u32) -> Result<Duration> {
        let nanoseconds = cl3::event::get_event_profiling_info(self.get(), stamp);
        Ok(Duration::from_nanos(nanoseconds.during("clGetEventProfilingInfo")?.to_ulong()))
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        // SAFETY: this reference is ours.
        log_failure(unsafe { cl!(clReleaseEvent(self.get())) });
    }
}
