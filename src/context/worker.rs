//! A queue per thread, and the hand-over of images between queues.

use std::panic::Location;

use super::Context;
use super::handle::Event;
use super::switch::Switch;
use super::thread::Hold;
use crate::error::Result;
use crate::ocl::prelude::*;

/// While it lives, the thread that made it has a queue of its own, for OpenCV's calls and ours.
/// Dropping it waits for that queue and puts the thread back on the one it had.
#[must_use = "the thread has its own queue only while the Worker lives"]
pub struct Worker {
    _queue: Hold,
    _switch: Switch,
}

/// A value on its way to another queue. See [`Context::hand_over`].
#[derive(Debug)]
#[must_use = "the value is inside; take it with `receive`"]
pub struct Handover<T> {
    value: T,
    ready: Event,
    ctx: Context,
}

impl Context {
    /// Gives the calling thread its own queue, so that its work overlaps other threads' and its
    /// waits are for its own work alone. The queue starts after everything queued so far.
    ///
    /// Calls of this crate on different queues wait for each other where they share an image.
    /// OpenCV's calls do not, so pass images between queues with [`hand_over`](Self::hand_over).
    ///
    /// While OpenCV's buffer pool is on, as it is by default on Intel, the thread is given the
    /// [shared queue](Self::shared_queue), since the pool serves only one.
    ///
    /// ```
    /// use opencv::core::{CV_8UC1, Size};
    ///
    /// let ctx = cvcl::Context::from_opencv()?;
    /// let parcel = std::thread::scope(|scope| {
    ///     let produce = scope.spawn(|| {
    ///         let _worker = ctx.worker()?;
    ///         ctx.hand_over(ctx.zeros(Size::new(64, 64), CV_8UC1)?)
    ///     });
    ///     produce.join().unwrap()
    /// })?;
    /// let image = parcel.receive()?;
    /// assert_eq!(opencv::core::count_non_zero(&image)?, 0);
    /// # Ok::<(), cvcl::Error>(())
    /// ```
    #[track_caller]
    pub fn worker(&self) -> Result<Worker> {
        let caller = Location::caller();
        let present = self.enter()?.queue;
        let queue = match self.pool_is_on() {
            true => self.after_all_work(self.0.home.clone()),
            false => self.add_queue(present.execution().clone_with_new_queue_1()?, true),
        };
        let queue = queue.map_err(|error| error.at(caller))?;
        Ok(Worker { _switch: Switch::to(&queue)?, _queue: Hold(queue) })
    }

    /// Wraps `value` (one image or several) with a mark after everything that this thread has
    /// queued. Neither this call nor [`Handover::receive`] blocks.
    #[track_caller]
    pub fn hand_over<T>(&self, value: T) -> Result<Handover<T>> {
        let caller = Location::caller();
        let ready = self.enter()?.queue.mark().map_err(|error| error.at(caller))?;
        Ok(Handover { value, ready, ctx: self.clone() })
    }
}

impl<T> Handover<T> {
    /// Makes the calling thread's queue wait for the sender's work, and gives the value back.
    #[track_caller]
    pub fn receive(self) -> Result<T> {
        let caller = Location::caller();
        self.ctx.enter()?.queue.wait_for(&self.ready).map_err(|error| error.at(caller))?;
        Ok(self.value)
    }
}
