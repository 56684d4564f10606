//! Queues as values, and switching OpenCV to one for a scope.

use std::fmt;
use std::panic::Location;
use std::sync::Arc;

use cl3::command_queue::{CL_QUEUE_PROFILING_ENABLE, CL_QUEUE_PROPERTIES};
use opencl3::command_queue::CommandQueue;

use super::Context;
use super::handle::log_failure;
use super::switch::Switch;
use super::thread::Hold;
use super::tracked::TrackedQueue;
use crate::device::{Device, fork};
use crate::error::{During, Error, Result};
use crate::ocl::prelude::*;
use crate::ocl::{self, OpenCLExecutionContext};

/// An in-order queue on one device of a [`Context`]. Clones are the same queue. Dropping the
/// last clone of a [new one](Context::new_queue) waits for its work.
///
/// ```
/// use cvcl::QueueOptions;
/// use opencv::core::{CV_8UC1, Size};
///
/// let ctx = cvcl::Context::from_opencv()?;
/// let queue = ctx.new_queue(ctx.device(), QueueOptions { profiling: true, ..Default::default() })?;
/// let image = queue.scope(|| ctx.zeros(Size::new(64, 64), CV_8UC1))??;
/// assert_eq!(opencv::core::count_non_zero(&image)?, 0);
/// # Ok::<(), cvcl::Error>(())
/// ```
#[derive(Clone)]
pub struct Queue {
    tracked: Arc<TrackedQueue>,
    _hold: Option<Arc<Hold>>,
    ctx: Context,
    is_independent: bool,
}

/// What [`Context::new_queue`] makes. Every queue is in order, as OpenCV needs.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct QueueOptions {
    /// Its events carry the device's time stamps.
    pub profiling: bool,
    /// Its scopes do not wait for the work around them, so one thread can keep several queues
    /// busy. Images then cross queues as they do for a [worker](Context::worker).
    pub independent: bool,
}

impl Context {
    /// The queue of every thread that has not been given another.
    pub fn shared_queue(&self) -> Queue {
        Queue {
            tracked: self.0.home.clone(),
            _hold: None,
            ctx: self.clone(),
            is_independent: false,
        }
    }

    /// A further queue, on one of this context's devices. It starts after everything queued so far.
    ///
    /// OpenCV's buffer pool, which is on by default on Intel, serves only one queue. While it is
    /// on, this gives the [shared queue](Self::shared_queue) again. A profiling queue, or one on
    /// another device, is always new and switches the pool off in this context.
    #[track_caller]
    pub fn new_queue(&self, device: &Device, options: QueueOptions) -> Result<Queue> {
        let caller = Location::caller();
        let tracked = self.queue_on(device, options.profiling).map_err(|error| error.at(caller))?;
        let _hold = Some(Arc::new(Hold(tracked.clone())));
        Ok(Queue { tracked, _hold, ctx: self.clone(), is_independent: options.independent })
    }

    fn queue_on(&self, device: &Device, is_profiled: bool) -> Result<Arc<TrackedQueue>> {
        fork::refuse_child()?;
        if self.pool_is_on() && !is_profiled && device.id() == self.device().id() {
            return self.after_all_work(self.0.home.clone());
        }
        let opencv = self.0.home.execution().get_context()?;
        for index in 0..opencv.ndevices()? {
            let own = opencv.device(index)?;
            if own.ptr()? == device.id() {
                let plain = ocl::Queue::new(&opencv, &own)?;
                let queue = if is_profiled { plain.get_profiling_queue()? } else { plain };
                let execution = OpenCLExecutionContext::create_1(&opencv, &own, &queue)?;
                return self.add_queue(execution, true);
            }
        }
        let present = self.devices().iter().map(Device::to_string).collect();
        Err(Error::NoDevice { request: format!("{device} in this context"), present })
    }

    /// [`Queue::scope`] on the [shared queue](Self::shared_queue).
    #[track_caller]
    pub fn scope<T>(&self, work: impl FnOnce() -> T) -> Result<T> {
        self.shared_queue().scope(work)
    }
}

impl Queue {
    /// Runs `work` with OpenCV, and so this crate, switched to this queue on the calling thread.
    /// The thread's binding comes back afterwards, also after a panic; one that had no context
    /// keeps this one.
    ///
    /// Within one context, the scope's work comes after the thread's earlier work and before its
    /// later work, unless the queue is [independent](QueueOptions::independent). The host does not wait.
    #[track_caller]
    pub fn scope<T>(&self, work: impl FnOnce() -> T) -> Result<T> {
        let caller = Location::caller();
        let _scope = self.begin_scope().map_err(|error| error.at(caller))?;
        Ok(work())
    }

    fn begin_scope(&self) -> Result<Scope<'_>> {
        // Entering gives a thread without a context something to go back to.
        let outer = self.ctx.enter()?.queue;
        let is_ordered = !self.is_independent && !Arc::ptr_eq(&outer, &self.tracked);
        if is_ordered {
            self.tracked.wait_for(&outer.mark()?)?;
        }
        Ok(Scope { queue: self, is_ordered, switch: Some(Switch::to(&self.tracked)?) })
    }

    /// The context that it belongs to.
    pub fn context(&self) -> &Context {
        &self.ctx
    }

    /// The device that runs its work.
    pub fn device(&self) -> &Device {
        &self.ctx.devices()[self.tracked.device]
    }

    /// Whether its events carry time stamps.
    #[track_caller]
    pub fn is_profiling(&self) -> Result<bool> {
        fork::refuse_child()?;
        let bits =
            cl3::command_queue::get_command_queue_info(self.tracked.raw(), CL_QUEUE_PROPERTIES);
        Ok(bits.during("clGetCommandQueueInfo")?.to_ulong() & CL_QUEUE_PROFILING_ENABLE != 0)
    }

    /// Waits for everything queued on it.
    #[track_caller]
    pub fn finish(&self) -> Result<()> {
        let caller = Location::caller();
        self.tracked.finish().map_err(|error| error.at(caller))
    }

    /// A new reference to it, as an `opencl3` type.
    #[track_caller]
    pub fn to_opencl3(&self) -> Result<CommandQueue> {
        self.ctx.wrap_queue(&self.tracked)
    }
}

impl PartialEq for Queue {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.tracked, &other.tracked)
    }
}

impl fmt::Debug for Queue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Queue({:p} on {})", self.tracked.raw(), self.device())
    }
}

struct Scope<'a> {
    queue: &'a Queue,
    is_ordered: bool,
    switch: Option<Switch>,
}

impl Drop for Scope<'_> {
    fn drop(&mut self) {
        self.switch.take().into_iter().for_each(Switch::end_with_later);
        // Asked anew, since a worker that the thread had may have ended inside the scope.
        let hand_back = |done| match self.is_ordered {
            true => self.queue.ctx.enter()?.queue.wait_for(&done),
            false => Ok(()),
        };
        // Marking also flushes, so that the work starts while the thread is elsewhere.
        log_failure(self.queue.tracked.mark().and_then(hand_back));
    }
}
