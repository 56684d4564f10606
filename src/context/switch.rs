//! The bindings that a thread's scopes and workers have set aside.

use std::cell::RefCell;
use std::rc::Rc;

use opencl3::types::cl_context;

use super::handle::log_failure;
use super::tracked::TrackedQueue;
use crate::device::fork::{self, ParentOnly};
use crate::error::Result;
use crate::ocl::OpenCLExecutionContext;
use crate::ocl::prelude::*;

/// Empty once there is nothing to go back to.
type Before = RefCell<Option<OpenCLExecutionContext>>;

thread_local! {
    /// The latest last.
    static SET_ASIDE: RefCell<Vec<Rc<Before>>> = const { RefCell::new(Vec::new()) };
}

/// Binds the thread to a queue until it is dropped. Switches may end in any order.
pub(super) struct Switch(Rc<Before>);

impl Switch {
    pub fn to(queue: &TrackedQueue) -> Result<Self> {
        let before = Rc::new(RefCell::new(Some(OpenCLExecutionContext::get_current()?)));
        queue.execution().bind()?;
        // During thread exit there is no list, and each switch just goes back by itself.
        let _ = SET_ASIDE.try_with(|all| all.borrow_mut().push(before.clone()));
        Ok(Self(before))
    }

    /// Ends the switches made after this one too.
    pub fn end_with_later(self) {
        self.with_place(|all, place| all.drain(place + 1..).for_each(|later| drop(later.take())));
    }

    fn with_place(&self, change: impl FnOnce(&mut Vec<Rc<Before>>, usize)) {
        let _ = SET_ASIDE.try_with(|all| {
            let mut all = all.borrow_mut();
            let place = all.iter().rposition(|own| Rc::ptr_eq(own, &self.0));
            place.map(|place| change(&mut all, place))
        });
    }
}

impl Drop for Switch {
    fn drop(&mut self) {
        self.with_place(|all, place| {
            all.remove(place);
            // The thread stays where a later switch has put it, and that one goes back for both.
            if let Some(later) = all.get(place) {
                later.replace(self.0.take());
            }
        });
        drop(self.0.take().map(Restore::to));
    }
}

/// The binding that this thread last had in `context`, if a switch has set one aside.
pub(super) fn set_aside(context: cl_context) -> Result<Option<OpenCLExecutionContext>> {
    let find = |all: &RefCell<Vec<Rc<Before>>>| {
        for before in all.borrow().iter().rev() {
            if let Some(execution) = &*before.borrow()
                && execution.get_context()?.ptr()? == context
            {
                return Ok(Some(OpenCLExecutionContext::copy(execution)));
            }
        }
        Ok(None)
    };
    SET_ASIDE.try_with(find).unwrap_or(Ok(None))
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
