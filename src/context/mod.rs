//! OpenCV's OpenCL context, adopted.

mod exit;
mod handle;
pub(crate) mod pocl;
mod pool;
mod queue;
mod startup;
mod switch;
mod thread;
mod tracked;
mod worker;

use std::any::Any;
use std::borrow::Cow;
use std::fmt;
use std::panic::Location;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Weak};

use cl3::context::CL_CONTEXT_DEVICES;
use opencl3::command_queue::CommandQueue;
use opencl3::types::{cl_context, cl_device_id};
use parking_lot::{Mutex, RwLock};

use crate::device::{Device, fork};
use crate::error::{During, Error, Result};
use crate::ocl::prelude::*;
use crate::ocl::{self, OpenCLExecutionContext};
pub use handle::Event;
pub(crate) use handle::{Mem, RawHandle, cl, log_failure, mem_info, runtime};
pub use queue::{Queue, QueueOptions};
#[cfg(feature = "gl")]
pub(crate) use startup::require_opencl;
pub(crate) use thread::Entered;
pub(crate) use tracked::{Home, Scratch, Touch, Touches, TrackedQueue};
pub use worker::{Handover, Worker};

/// Contexts that nobody holds are kept up to this number, so that a caller who passes OpenCV's
/// own context each time still compiles once.
const IDLE_CONTEXTS: usize = 4;

/// Every adopted context, the most recently adopted last.
static ADOPTED: Mutex<Vec<Context>> = Mutex::new(Vec::new());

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
    fn adopt(opencv: &ocl::Context) -> Result<Self> {
        fork::before_driver_use()?;
        let raw = opencv.ptr()?;
        if raw.is_null() {
            startup::require_opencl()?;
            return Err(Error::EmptyContext);
        }
        let mut adopted = ADOPTED.lock();
        if let Some(known) = adopted.iter().rfind(|ctx| ctx.as_raw() == raw) {
            return Ok(known.clone());
        }
        let ctx = Self::new(opencv, raw)?;
        let is_idle = |ctx: &Self| Arc::strong_count(&ctx.0) == 1;
        if adopted.iter().filter(|ctx| is_idle(ctx)).count() >= IDLE_CONTEXTS
            && let Some(oldest) = adopted.iter().position(is_idle)
        {
            adopted.remove(oldest);
        }
        adopted.push(ctx.clone());
        ctx.drain_at_exit();
        Ok(ctx)
    }

    /// The adopted context in which a live memory object was made.
    pub(crate) fn owning(mem: opencl3::types::cl_mem) -> Result<Option<Self>> {
        fork::refuse_child()?;
        let raw = mem_info(mem, cl3::memory::CL_MEM_CONTEXT)?.to_ptr();
        Ok(ADOPTED.lock().iter().find(|ctx| ctx.as_raw() as isize == raw).cloned())
    }

    fn new(opencv: &ocl::Context, raw: cl_context) -> Result<Self> {
        if let Err(cause) = cl3::load_library() {
            return Err(Error::NoLoader(cause.to_string()));
        }
        let ids = cl3::context::get_context_info(raw, CL_CONTEXT_DEVICES);
        let ids = ids.during("clGetContextInfo")?.to_vec_intptr();
        let devices = ids.into_iter().map(|id| Device::query(id as cl_device_id));
        let devices = devices.collect::<Result<Vec<_>>>()?;

        let mut execution = OpenCLExecutionContext::get_current()?;
        if execution.empty()? || execution.get_context()?.ptr()? != raw {
            execution = OpenCLExecutionContext::create_2(opencv, &opencv.device(0)?)?;
        }
        let pool_is_on = AtomicBool::new(pool::starts_on(&execution.get_device()?)?);
        Ok(Self(Arc::new(Inner {
            raw: RawHandle(raw),
            home: Arc::new(TrackedQueue::new(execution, &devices, false)?),
            devices,
            extra_queues: Mutex::default(),
            has_extra_queues: AtomicBool::new(false),
            pool_is_on,
            state: RwLock::default(),
        })))
    }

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

    /// Waits for everything queued on this thread's queue, by OpenCV or by this crate.
    #[track_caller]
    pub fn finish(&self) -> Result<()> {
        let caller = Location::caller();
        self.enter()?.queue.finish().map_err(|error| error.at(caller))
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

    /// A new reference to this thread's OpenCV queue, as an `opencl3` type.
    #[track_caller]
    pub fn queue(&self) -> Result<CommandQueue> {
        self.wrap_queue(&self.enter()?.queue)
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

fn device_index(devices: &[Device], execution: &OpenCLExecutionContext) -> Result<usize> {
    let id = execution.get_device()?.ptr()?;
    let index = devices.iter().position(|device| device.id() == id);
    index.ok_or(cl3::error_codes::CL_INVALID_DEVICE).during("clGetContextInfo")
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

impl TryFrom<&ocl::Context> for Context {
    type Error = Error;

    #[track_caller]
    fn try_from(opencv: &ocl::Context) -> Result<Self> {
        let caller = Location::caller();
        Self::adopt(opencv).map_err(|error| error.at(caller))
    }
}

impl TryFrom<ocl::Context> for Context {
    type Error = Error;

    #[track_caller]
    fn try_from(opencv: ocl::Context) -> Result<Self> {
        Self::try_from(&opencv)
    }
}

/// A [`Context`], or OpenCV's own `core::Context`.
pub trait AsContext {
    /// The context, adopted if need be.
    fn as_context(&self) -> Result<Cow<'_, Context>>;
}

impl AsContext for Context {
    fn as_context(&self) -> Result<Cow<'_, Context>> {
        fork::refuse_child().map(|()| Cow::Borrowed(self))
    }
}

impl AsContext for ocl::Context {
    #[track_caller]
    fn as_context(&self) -> Result<Cow<'_, Context>> {
        Context::try_from(self).map(Cow::Owned)
    }
}

macro_rules! through {
    ($($pointer:ty),*) => {$(
        impl<T: AsContext + ?Sized> AsContext for $pointer {
            #[track_caller]
            fn as_context(&self) -> Result<Cow<'_, Context>> {
                T::as_context(self)
            }
        }
    )*};
}
through!(&T, &mut T, Box<T>, std::rc::Rc<T>, Arc<T>, std::sync::MutexGuard<'_, T>);

impl<T: AsContext> AsContext for std::sync::LazyLock<T> {
    #[track_caller]
    fn as_context(&self) -> Result<Cow<'_, Context>> {
        T::as_context(self)
    }
}
