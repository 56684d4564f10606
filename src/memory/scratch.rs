//! Buffers that a queue keeps from call to call.

use std::fmt::Display;

use smallvec::SmallVec;

use super::allocate;
use super::image::DESTINATION;
use super::layout::Shape;
use super::queue_ref::QueueRef;
use super::view::{MemRef, View};
use crate::context::{Home, Mem, ScratchBuffer};
use crate::error::Result;
use crate::pixel::PixelType;

/// Locking host memory is slow, so its buffers come in few sizes.
const SMALLEST_HOST_BYTES: usize = 64 << 10;

/// The buffers that one job has from its queue. They have old contents, and go back when it ends.
pub(crate) struct Scratch<'a> {
    pub(super) queue: QueueRef<'a>,
    held: SmallVec<[ScratchBuffer; 8]>,
}

impl<'a> Scratch<'a> {
    /// # Safety
    /// No buffer or view that the result gives is used once it has been dropped.
    pub(super) unsafe fn new(queue: QueueRef<'a>) -> Self {
        Self { queue, held: SmallVec::new() }
    }

    /// A packed image.
    pub fn image(&mut self, shape: Shape, role: &dyn Display) -> Result<View<'a>> {
        self.image_in(Home::Device, shape, role)
    }

    /// A buffer of at least `bytes`.
    pub fn buffer(&mut self, bytes: usize) -> Result<MemRef<'a>> {
        self.buffer_in(Home::Device, bytes)
    }

    /// A few bytes for a kernel to write and the host to fetch.
    pub fn report(&mut self, bytes: usize) -> Result<View<'a>> {
        let home = if self.queue.is_across_a_bus() { Home::Host } else { Home::Device };
        self.image_in(home, Shape::new(1, bytes, PixelType::BYTE), DESTINATION)
    }

    /// A buffer that is not worth keeping, and so is the caller's.
    pub fn allocate(&self, bytes: usize) -> Result<Mem> {
        allocate::buffer(self.queue, Home::Device, bytes)
    }

    /// Whether kernels reach this view over the bus.
    pub fn is_on_host(&self, view: &View) -> bool {
        self.held.iter().any(|own| own.mem.get() == view.mem.get() && own.home == Home::Host)
    }

    /// Lets later steps of this job, which the queue keeps in order, reuse a scratch buffer.
    ///
    /// # Safety
    /// No further command is given `mem`, which any thread may now free.
    pub unsafe fn recycle(&mut self, mem: MemRef<'_>) {
        if let Some(index) = self.held.iter().position(|own| own.mem.get() == mem.get()) {
            let scratch = self.held.swap_remove(index);
            self.put_back(scratch);
        }
    }

    pub(super) fn image_in(
        &mut self,
        home: Home,
        shape: Shape,
        role: &dyn Display,
    ) -> Result<View<'a>> {
        self.queue.check_limits(shape, role)?;
        Ok(View::new(self.buffer_in(home, shape.bytes())?, shape.packed()))
    }

    fn buffer_in(&mut self, home: Home, bytes: usize) -> Result<MemRef<'a>> {
        let scratch = self.take(home, bytes)?;
        // SAFETY: `held` keeps the buffer until a drop or `recycle`, and either ends its use.
        let mem = unsafe { MemRef::from_raw(scratch.mem.get()) };
        self.held.push(scratch);
        Ok(mem)
    }

    /// An idle or new buffer, for the caller to [put back](Self::put_back).
    pub(super) fn take(&self, home: Home, bytes: usize) -> Result<ScratchBuffer> {
        let bytes = match home {
            // Our kernels read up to 16 bytes at once.
            Home::Device => bytes.next_multiple_of(16),
            Home::Host => bytes.next_power_of_two().max(SMALLEST_HOST_BYTES),
        };
        {
            let mut idle = self.queue.scratch.lock();
            if let Some(fits) = idle.iter().position(|own| own.home == home && own.bytes >= bytes) {
                return Ok(idle.remove(fits));
            }
            // With none large enough, the largest makes way, so that growing jobs do not pile up.
            if let Some(largest) = idle.iter().rposition(|own| own.home == home) {
                idle.remove(largest);
            }
        }
        Ok(ScratchBuffer { mem: allocate::buffer(self.queue, home, bytes)?, bytes, home })
    }

    pub(super) fn put_back(&self, scratch: ScratchBuffer) {
        let mut idle = self.queue.scratch.lock();
        let place = idle.partition_point(|other| other.bytes < scratch.bytes);
        idle.insert(place, scratch);
    }
}

impl Drop for Scratch<'_> {
    fn drop(&mut self) {
        while let Some(scratch) = self.held.pop() {
            self.put_back(scratch);
        }
    }
}
