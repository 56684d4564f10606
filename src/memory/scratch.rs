//! Buffers that a queue keeps from call to call.

use std::fmt::Display;
use std::ptr::null_mut;

use opencl3::types::cl_mem;

use super::job::Job;
use super::layout::{Shape, View};
use crate::context::{Home, Mem, Scratch};
use crate::error::Result;

const ROLE: &dyn Display = &"an intermediate buffer";

/// Locking host memory is slow, so its buffers come in few sizes.
const SMALLEST_HOST_BYTES: usize = 64 << 10;

impl Job<'_> {
    /// A packed image with old contents, ours until the job ends.
    pub fn scratch_image(&mut self, shape: Shape, role: &dyn Display) -> Result<View> {
        self.scratch_image_in(Home::Device, shape, role)
    }

    pub(super) fn scratch_image_in(
        &mut self,
        home: Home,
        shape: Shape,
        role: &dyn Display,
    ) -> Result<View> {
        self.check_limits(shape, role)?;
        Ok(View::new(self.scratch_in(home, shape.bytes())?, shape.packed()))
    }

    /// A buffer of at least `bytes` with old contents, ours until the job ends.
    pub fn scratch(&mut self, bytes: usize) -> Result<cl_mem> {
        self.scratch_in(Home::Device, bytes)
    }

    fn scratch_in(&mut self, home: Home, bytes: usize) -> Result<cl_mem> {
        let scratch = self.take_scratch(home, bytes)?;
        let mem = scratch.mem.get();
        self.scratch.push(scratch);
        Ok(mem)
    }

    /// Lets later steps of this job, which the queue keeps in order, reuse a scratch buffer.
    pub fn recycle(&mut self, mem: cl_mem) {
        if let Some(index) = self.scratch.iter().position(|scratch| scratch.mem.get() == mem) {
            let scratch = self.scratch.swap_remove(index);
            self.put_back(scratch);
        }
    }

    pub(super) fn take_scratch(&self, home: Home, bytes: usize) -> Result<Scratch> {
        let bytes = match home {
            // Our kernels read up to 16 bytes at once.
            Home::Device => bytes.next_multiple_of(16),
            Home::Host => bytes.next_power_of_two().max(SMALLEST_HOST_BYTES),
        };
        {
            let mut idle = self.queue().scratch.lock();
            if let Some(fits) = idle.iter().position(|own| own.home == home && own.bytes >= bytes) {
                return Ok(idle.remove(fits));
            }
            // With none large enough, the largest makes way, so that growing jobs do not pile up.
            if let Some(largest) = idle.iter().rposition(|own| own.home == home) {
                idle.remove(largest);
            }
        }
        let mem = match home {
            Home::Device => self.allocate(bytes),
            Home::Host => self.making_room(bytes, ROLE, || self.allocate_on_host(bytes)),
        }?;
        Ok(Scratch { mem, bytes, home })
    }

    pub(super) fn put_back(&self, scratch: Scratch) {
        let mut idle = self.queue().scratch.lock();
        let place = idle.partition_point(|other| other.bytes < scratch.bytes);
        idle.insert(place, scratch);
    }

    /// A buffer that is not worth keeping.
    pub fn allocate(&self, bytes: usize) -> Result<Mem> {
        self.making_room(bytes, ROLE, || {
            // SAFETY: the context is live, and there is no host pointer.
            unsafe {
                Mem::create(self.ctx().as_raw(), self.memory_flags(), bytes.max(1), null_mut())
            }
        })
    }
}
