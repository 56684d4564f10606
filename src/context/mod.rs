//! OpenCV's OpenCL context, adopted.

mod adopt;
mod handle;
mod queue;
mod startup;
mod switch;
mod thread;
mod tracked;
mod worker;

use std::any::Any;
use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};

use cl3::memory::{CL_MEM_COPY_HOST_PTR, CL_MEM_READ_ONLY};
use opencl3::command_queue::CommandQueue;
use opencl3::types::{cl_context, cl_device_id};
use parking_lot::{Mutex, RwLock};

use crate::device::{Device, fork};
use crate::error::{During, Result};
use crate::ocl;
use crate::ocl::prelude::*;
pub use adopt::AsContext;
#[cfg(feature = "gl")]
pub(crate) use adopt::require_opencl;
pub use handle::Event;
pub(crate) use handle::{Mem, RawHandle, cl, log_failure, mem_info, runtime};
pub use queue::{Queue, QueueOptions};
pub(crate) use thread::Entered;
pub(crate) use tracked::{Home, ScratchBuffer, Touch, Touches, TrackedQueue};
pub use worker::{Handover, Worker};

/// OpenCV's OpenCL context: its devices, its queue, and the programs built for it.
///
/// Clones are cheap and share everything, and so do all values made from one `cl_context`.
///
/// ```
/// let ctx = cvcl::Context::from_opencv()?;
/// for device in ctx.devices() {
///     println!("{device}");
/// }
/// # Ok::<(), cvcl::Error>(())
/// ```
#[derive(Clone)]
pub struct Context(Arc<Inner>);

struct Inner {
    /// Kept alive by the execution context in `home`, so we hold no reference of our own.
    raw: RawHandle,
    devices: Vec<Device>,
    /// The queue of every thread that has not been given another.
    home: Arc<TrackedQueue>,
    extra_queues: Mutex<Vec<Weak<TrackedQueue>>>,
    has_extra_queues: AtomicBool,
    pool_is_on: AtomicBool,
    /// Caches of the layers above, one of each type.
    state: RwLock<Vec<Arc<dyn Any + Send + Sync>>>,
}

impl Context {
    /// The context's devices, from `clGetContextInfo`. Your programs are built for all of them.
    pub fn devices(&self) -> &[Device] {
        &self.0.devices
    }

    /// The device behind the context's shared queue.
    pub fn device(&self) -> &Device {
        &self.0.devices[self.0.home.device]
    }

    /// Binds OpenCV on this thread to this context and its shared queue.
    ///
    /// A new thread needs this only to make a `UMat` before its first call into this crate, and
    /// only if OpenCV's default is not this context.
    pub fn bind(&self) -> Result<()> {
        fork::refuse_child()?;
        Ok(self.0.home.execution().bind()?)
    }

    /// The bytes kept between calls for intermediate results and transfers.
    pub fn scratch_bytes(&self) -> usize {
        let bytes =
            |queue: &TrackedQueue| queue.scratch.lock().iter().map(|s| s.bytes).sum::<usize>();
        self.queues().iter().map(|queue| bytes(queue)).sum()
    }

    /// Frees that memory. Later calls allocate what they need again.
    pub fn release_scratch(&self) {
        self.queues().iter().for_each(|queue| queue.scratch.lock().clear());
    }

    /// Frees that memory and waits, since a buffer is freed only when its last command has ended.
    pub(crate) fn make_room(&self) -> Result<()> {
        self.release_scratch();
        self.queues().iter().try_for_each(|queue| queue.finish())
    }

    /// The raw handle, borrowed.
    pub fn as_raw(&self) -> cl_context {
        self.0.raw.0
    }

    /// A new reference to the context, as an `opencl3` type.
    #[track_caller]
    pub fn to_opencl3(&self) -> Result<opencl3::context::Context> {
        fork::refuse_child()?;
        // SAFETY: the context is live, and the wrapper releases the reference taken here.
        unsafe { cl3::context::retain_context(self.as_raw()) }.during("clRetainContext")?;
        Ok(opencl3::context::Context::new(self.as_raw(), &self.device_ids()))
    }

    #[track_caller]
    fn wrap_queue(&self, queue: &TrackedQueue) -> Result<CommandQueue> {
        fork::refuse_child()?;
        let dimensions = self.devices()[queue.device].max_work_item_sizes.len() as u32;
        // SAFETY: the queue is live, and the wrapper releases the reference taken here.
        unsafe { cl3::command_queue::retain_command_queue(queue.raw()) }
            .during("clRetainCommandQueue")?;
        Ok(CommandQueue::new(queue.raw(), dimensions))
    }

    pub(crate) fn device_ids(&self) -> Vec<cl_device_id> {
        self.devices().iter().map(Device::id).collect()
    }

    pub(crate) fn opencv_device(&self) -> Result<ocl::Device> {
        fork::refuse_child()?;
        Ok(self.0.home.execution().get_device()?)
    }

    fn queues(&self) -> Vec<Arc<TrackedQueue>> {
        if fork::is_child() {
            return Vec::new();
        }
        let mut extra = self.0.extra_queues.lock();
        extra.retain(|queue| queue.strong_count() > 0);
        self.0.has_extra_queues.store(!extra.is_empty(), Ordering::SeqCst);
        extra.iter().filter_map(|queue| queue.upgrade()).chain([self.0.home.clone()]).collect()
    }

    /// The context's other queues. Usually there are none, and asking costs one load.
    pub(crate) fn other_queues(&self, queue: &TrackedQueue) -> Vec<Arc<TrackedQueue>> {
        if !self.0.has_extra_queues.load(Ordering::SeqCst) {
            return Vec::new();
        }
        let mut queues = self.queues();
        queues.retain(|other| other.raw() != queue.raw());
        queues
    }

    /// Whether OpenCV may hand a freed buffer to a new image while a command still uses it.
    pub(crate) fn pool_is_on(&self) -> bool {
        self.0.pool_is_on.load(Ordering::Acquire)
    }

    /// This context's one `T`. It must not hold a `Context`, which would then never be freed.
    pub(crate) fn state<T: Any + Default + Send + Sync>(&self) -> Arc<T> {
        let find = |all: &[Arc<dyn Any + Send + Sync>]| {
            all.iter().find(|state| state.is::<T>())?.clone().downcast().ok()
        };
        if let Some(state) = find(&self.0.state.read()) {
            return state;
        }
        let mut all = self.0.state.write();
        find(&all).unwrap_or_else(|| {
            let state = Arc::new(T::default());
            all.push(state.clone());
            state
        })
    }
}

impl PartialEq for Context {
    fn eq(&self, other: &Self) -> bool {
        self.as_raw() == other.as_raw()
    }
}

impl fmt::Debug for Context {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Context({:p} on {})", self.as_raw(), self.device())
    }
}

impl Mem {
    /// A copy of `bytes` for kernels to read.
    pub fn holding(ctx: &Context, bytes: &[u8]) -> Result<Self> {
        let (flags, data) = (CL_MEM_READ_ONLY | CL_MEM_COPY_HOST_PTR, bytes.as_ptr().cast_mut());
        // SAFETY: the context is live, and the bytes are only read, before the call returns.
        unsafe { Self::create(ctx.as_raw(), flags, bytes.len(), data.cast()) }
    }
}
