//! Which queue the calling thread uses, and how queues are kept in order.

use std::cell::RefCell;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::Context;
use super::handle::log_failure;
use super::lane::Lane;
use super::switch::set_aside;
use crate::device::fork::{self, ParentOnly};
use crate::error::{Error, Result};
use crate::ocl::prelude::*;
use crate::ocl::{self, OpenCLExecutionContext};

pub(super) const SWITCHED_OFF: Error =
    Error::Disabled("set_use_opencl(false) on this thread; call set_use_opencl(true) first");

/// A hold on a queue other than the shared one. Other threads order themselves after a lane only while
/// it is held, so the hold ends with the queue empty.
pub(super) struct Hold(pub Arc<Lane>);

impl Drop for Hold {
    fn drop(&mut self) {
        log_failure(self.0.finish());
    }
}

thread_local! {
    static OWN_LANE: RefCell<Option<Hold>> = const { RefCell::new(None) };
}

/// Puts a thread's OpenCV binding back when dropped.
pub(super) struct Restore(ParentOnly<OpenCLExecutionContext>);

impl Restore {
    pub fn to(execution: OpenCLExecutionContext) -> Self {
        Self(execution.into())
    }
}

impl Drop for Restore {
    fn drop(&mut self) {
        log_failure(fork::refuse_child().and_then(|()| Ok(self.0.bind()?)));
    }
}

/// The calling thread, bound to a context for the length of one call.
pub(crate) struct Entered {
    pub lane: Arc<Lane>,
    _restore: Option<Restore>,
}

impl Context {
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
        let queue = current.get_queue()?.ptr()?;
        let lane = if queue == home.queue() {
            home.clone()
        } else if current.get_context()?.ptr()? == self.as_raw() {
            self.own_lane(current, queue)?
        } else if let Some(earlier) = set_aside(self.as_raw())? {
            // The thread's work so far in this context is on that queue.
            earlier.bind()?;
            restore = Some(Restore::to(current));
            let queue = earlier.get_queue()?.ptr()?;
            if queue == home.queue() { home.clone() } else { self.own_lane(earlier, queue)? }
        } else {
            home.execution().bind()?;
            restore = Some(Restore::to(current));
            home.clone()
        };
        if !ocl::use_opencl()? {
            return Err(SWITCHED_OFF);
        }
        Ok(Entered { lane, _restore: restore })
    }

    fn own_lane(
        &self,
        execution: OpenCLExecutionContext,
        queue: opencl3::types::cl_command_queue,
    ) -> Result<Arc<Lane>> {
        let known = self.lanes().into_iter().find(|lane| lane.queue() == queue);
        let lane = known.map_or_else(|| self.add_lane(execution, false), Ok)?;
        if !lane.is_worker {
            // During thread exit there is nowhere to keep it, and the lane ends with this call.
            let _ = OWN_LANE.try_with(|own| {
                if own.borrow().as_ref().is_none_or(|held| !Arc::ptr_eq(&held.0, &lane)) {
                    own.replace(Some(Hold(lane.clone())));
                }
            });
        }
        Ok(lane)
    }

    /// Registers a further queue. It starts after all work so far, which nobody has recorded.
    pub(super) fn add_lane(
        &self,
        execution: OpenCLExecutionContext,
        is_worker: bool,
    ) -> Result<Arc<Lane>> {
        let lane = Arc::new(Lane::new(execution, self.devices(), is_worker)?);
        match self.end_pool_for(&lane) {
            // The thread is on its queue already, and refusing our calls would not mend that.
            outcome if !is_worker => log_failure(outcome),
            outcome => outcome?,
        }
        {
            let mut extra = self.0.extra_lanes.lock();
            extra.push(Arc::downgrade(&lane));
            self.0.has_extra_lanes.store(true, Ordering::SeqCst);
        }
        self.after_all_work(lane)
    }

    /// Makes `lane` wait for all that is on the other queues.
    pub(super) fn after_all_work(&self, lane: Arc<Lane>) -> Result<Arc<Lane>> {
        for other in self.other_lanes(&lane) {
            lane.wait_for(&other.mark()?)?;
        }
        Ok(lane)
    }

    pub(super) fn lanes(&self) -> Vec<Arc<Lane>> {
        if fork::is_child() {
            return Vec::new();
        }
        let mut extra = self.0.extra_lanes.lock();
        extra.retain(|lane| lane.strong_count() > 0);
        self.0.has_extra_lanes.store(!extra.is_empty(), Ordering::SeqCst);
        extra.iter().filter_map(|lane| lane.upgrade()).chain([self.0.home.clone()]).collect()
    }

    /// The context's other queues. Usually there are none, and asking costs one load.
    pub(crate) fn other_lanes(&self, lane: &Lane) -> Vec<Arc<Lane>> {
        if !self.0.has_extra_lanes.load(Ordering::SeqCst) {
            return Vec::new();
        }
        let mut lanes = self.lanes();
        lanes.retain(|other| other.queue() != lane.queue());
        lanes
    }
}
