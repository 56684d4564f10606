//! Which queue the calling thread uses, and how queues are kept in order.

use std::cell::RefCell;
use std::panic::Location;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use opencl3::command_queue::CommandQueue;

use super::Context;
use super::handle::log_failure;
use super::switch::{Restore, Switch, set_aside};
use super::tracked::TrackedQueue;
use crate::device::fork;
use crate::error::{Error, Result};
use crate::ocl::prelude::*;
use crate::ocl::{self, OpenCLExecutionContext};
use crate::workarounds::opencv_pool;

pub(super) const SWITCHED_OFF: Error =
    Error::Disabled("set_use_opencl(false) on this thread; call set_use_opencl(true) first");

/// A hold on a queue other than the shared one. Other threads order themselves after a queue only while
/// it is held, so the hold ends with the queue empty.
pub(super) struct Hold(pub Arc<TrackedQueue>);

impl Drop for Hold {
    fn drop(&mut self) {
        log_failure(self.0.finish());
    }
}

thread_local! {
    static OWN_QUEUE: RefCell<Option<Hold>> = const { RefCell::new(None) };
}

/// The calling thread, bound to a context for the length of one call.
pub(crate) struct Entered {
    pub queue: Arc<TrackedQueue>,
    _restore: Option<Restore>,
}

impl Context {
    /// Waits for everything queued on this thread's queue, by OpenCV or by this crate.
    #[track_caller]
    pub fn finish(&self) -> Result<()> {
        let caller = Location::caller();
        self.enter()?.queue.finish().map_err(|error| error.at(caller))
    }

    /// A new reference to this thread's OpenCV queue, as an `opencl3` type.
    #[track_caller]
    pub fn queue(&self) -> Result<CommandQueue> {
        self.wrap_queue(&self.enter()?.queue)
    }

    /// Finds the calling thread's queue. A thread without a context is bound to ours for good; one
    /// with another context is switched until the result is dropped.
    pub(crate) fn enter(&self) -> Result<Entered> {
        fork::refuse_child()?;
        let home = &self.0.home;
        let mut current = OpenCLExecutionContext::get_current_ref()?;
        if current.empty()? {
            // This is the thread's first use of OpenCL; let OpenCV's default have its say.
            current = OpenCLExecutionContext::get_current()?;
            if current.empty()? || current.get_context()?.ptr()? == self.as_raw() {
                current = home.execution();
                current.bind()?;
            }
        }
        let mut restore = None;
        let raw = current.get_queue()?.ptr()?;
        let queue = if raw == home.raw() {
            home.clone()
        } else if current.get_context()?.ptr()? == self.as_raw() {
            self.own_queue(current, raw)?
        } else if let Some(earlier) = set_aside(self.as_raw())? {
            // The thread's work so far in this context is on that queue.
            earlier.bind()?;
            restore = Some(Restore::to(current));
            let raw = earlier.get_queue()?.ptr()?;
            if raw == home.raw() { home.clone() } else { self.own_queue(earlier, raw)? }
        } else {
            home.execution().bind()?;
            restore = Some(Restore::to(current));
            home.clone()
        };
        if !ocl::use_opencl()? {
            return Err(SWITCHED_OFF);
        }
        Ok(Entered { queue, _restore: restore })
    }

    fn own_queue(
        &self,
        execution: OpenCLExecutionContext,
        raw: opencl3::types::cl_command_queue,
    ) -> Result<Arc<TrackedQueue>> {
        let known = self.queues().into_iter().find(|queue| queue.raw() == raw);
        let queue = known.map_or_else(|| self.add_queue(execution, false), Ok)?;
        if !queue.is_worker {
            // During thread exit there is nowhere to keep it, and the queue ends with this call.
            let _ = OWN_QUEUE.try_with(|own| {
                if own.borrow().as_ref().is_none_or(|held| !Arc::ptr_eq(&held.0, &queue)) {
                    own.replace(Some(Hold(queue.clone())));
                }
            });
        }
        Ok(queue)
    }

    /// Registers a further queue. It starts after all work so far, which nobody has recorded.
    pub(super) fn add_queue(
        &self,
        execution: OpenCLExecutionContext,
        is_worker: bool,
    ) -> Result<Arc<TrackedQueue>> {
        let queue = Arc::new(TrackedQueue::new(execution, self.devices(), is_worker)?);
        match self.end_pool_for(&queue) {
            // The thread is on its queue already, and refusing our calls would not mend that.
            outcome if !is_worker => log_failure(outcome),
            outcome => outcome?,
        }
        {
            let mut extra = self.0.extra_queues.lock();
            extra.push(Arc::downgrade(&queue));
            self.0.has_extra_queues.store(true, Ordering::SeqCst);
        }
        self.after_all_work(queue)
    }

    /// Switches this context's pool off for good, so that `queue` can run beside the shared queue.
    fn end_pool_for(&self, queue: &TrackedQueue) -> Result<()> {
        if !self.pool_is_on() {
            return Ok(());
        }
        // OpenCV can have two objects, each with its pool, for one `cl_context`.
        for queue in [&self.0.home, queue] {
            let _bound = Switch::to(queue)?;
            // SAFETY: the thread has just been bound to a context.
            unsafe { opencv_pool::set_limits_to_zero() }.ok_or(Error::BufferPool)?;
        }
        log::info!("OpenCV's buffer pool is now off in {self:?}, which has a second queue");
        self.0.pool_is_on.store(false, Ordering::Release);
        Ok(())
    }

    /// Makes `queue` wait for all that is on the other queues.
    pub(super) fn after_all_work(&self, queue: Arc<TrackedQueue>) -> Result<Arc<TrackedQueue>> {
        for other in self.other_queues(&queue) {
            queue.wait_for(&other.mark()?)?;
        }
        Ok(queue)
    }
}
