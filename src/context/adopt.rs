//! Gives each of OpenCV's contexts its one `Context`.

use std::borrow::Cow;
use std::env;
use std::panic::Location;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use cl3::context::CL_CONTEXT_DEVICES;
use opencl3::types::{cl_context, cl_device_id};
use parking_lot::{Mutex, RwLock};

use super::handle::{RawHandle, mem_info};
use super::tracked::TrackedQueue;
use super::{Context, Inner};
use crate::device::{self, Device, fork};
use crate::error::{During, Error, Result};
use crate::ocl::prelude::*;
use crate::ocl::{self, OpenCLExecutionContext};
use crate::workarounds::{opencv_pool, pocl_queues};

/// Contexts that nobody holds are kept up to this number, so that a caller who passes OpenCV's
/// own context each time still compiles once.
const IDLE_CONTEXTS: usize = 4;

/// Every adopted context, the most recently adopted last.
static ADOPTED: Mutex<Vec<Context>> = Mutex::new(Vec::new());

impl Context {
    pub(super) fn adopt(opencv: &ocl::Context) -> Result<Self> {
        fork::before_driver_use()?;
        let raw = opencv.ptr()?;
        if raw.is_null() {
            require_opencl()?;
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
        pocl_queues::drain_at_exit(ctx.device());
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
        let pool_is_on = AtomicBool::new(opencv_pool::starts_on(&execution.get_device()?)?);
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

pub(crate) fn require_opencl() -> Result<()> {
    fork::before_driver_use()?;
    if ocl::have_opencl()? {
        return Ok(());
    }
    if !built_with_opencl(&opencv::core::get_build_information()?) {
        return Err(Error::OpenCvWithoutOpenCl);
    }
    let runtime = env::var("OPENCV_OPENCL_RUNTIME").ok();
    if runtime.as_deref() == Some("disabled") {
        return Err(Error::Disabled("OPENCV_OPENCL_RUNTIME=disabled; unset it to use a device"));
    }
    device::platforms()?;
    let library = runtime.unwrap_or_else(|| "libOpenCL".into());
    Err(Error::NoLoader(format!("OpenCV finds no platform through {library}")))
}

fn built_with_opencl(build_information: &str) -> bool {
    let mut settings = build_information.lines().filter_map(|line| line.split_once(':'));
    settings.any(|(name, value)| name.trim() == "OpenCL" && value.trim().starts_with("YES"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_build_without_opencl_is_recognised() {
        let linked = opencv::core::get_build_information().unwrap();
        assert_eq!(built_with_opencl(&linked), ocl::have_opencl().is_ok());
        assert!(!built_with_opencl("  Parallel framework: OpenMP\n  Trace: YES\n"));
        assert!(!built_with_opencl("  OpenCL:   NO\n"));
    }
}
