//! One of OpenCV's queues, with the work in flight on it.

use std::collections::VecDeque;
use std::ptr;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, Ordering};

use opencl3::types::{cl_command_queue, cl_mem};
use opencv::core::{AccessFlag, UMat};
use parking_lot::Mutex;
use smallvec::SmallVec;

use super::handle::{Event, Mem, RawHandle, cl};
use crate::device::Device;
use crate::device::fork::ParentOnly;
use crate::error::{During, Result};
use crate::ocl::OpenCLExecutionContext;
use crate::ocl::prelude::*;
use crate::workarounds::pocl_queues::Listed;

/// A caller runs at most twice this many calls ahead of the device. Some drivers would otherwise
/// queue without limit, and memory would grow with the number of launches.
const CALLS_PER_CHECKPOINT: u32 = 256;

/// A buffer that a call reads or writes.
pub(crate) struct Touch {
    pub mem: RawHandle,
    pub writes: bool,
    /// Keeps the buffer out of OpenCV's pool, from which another queue could take it.
    pub keep_alive: Option<UMat>,
}

pub(crate) type Touches = SmallVec<[Touch; 4]>;

struct InFlight {
    done: Event,
    touches: Touches,
}

/// Whose memory a buffer lies in.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Home {
    Device,
    Host,
}

/// A reusable buffer.
pub(crate) struct ScratchBuffer {
    pub mem: Mem,
    pub bytes: usize,
    pub home: Home,
}

pub(crate) struct TrackedQueue {
    raw: RawHandle,
    /// These two come before `execution`, so that they are dropped before it.
    on_pocl: Option<Listed>,
    profiling_on_pocl: OnceLock<Listed>,
    /// Owns the queue.
    execution: ParentOnly<Mutex<OpenCLExecutionContext>>,
    /// The queue's device, as an index into the context's.
    pub device: usize,
    /// A worker's queue runs freely; any other is kept in order with the rest.
    pub is_worker: bool,
    /// Idle buffers. The queue is in order, so they need no wait before their next use on it.
    pub scratch: Mutex<Vec<ScratchBuffer>>,
    in_flight: ParentOnly<Mutex<VecDeque<InFlight>>>,
    calls: AtomicU32,
    checkpoint: Mutex<Option<Event>>,
}

impl TrackedQueue {
    pub fn new(
        execution: OpenCLExecutionContext,
        devices: &[Device],
        is_worker: bool,
    ) -> Result<Self> {
        // OpenCV works this out on first use, and threads that ask meanwhile are told no for good.
        execution.use_opencl()?;
        let device = device_index(devices, &execution)?;
        let raw = execution.get_queue()?.ptr()?;
        Ok(Self {
            raw: RawHandle(raw),
            // SAFETY: `execution` owns the queue, and is dropped later.
            on_pocl: devices[device].is_pocl().then(|| unsafe { Listed::new(raw) }),
            profiling_on_pocl: OnceLock::new(),
            execution: Mutex::new(execution).into(),
            device,
            is_worker,
            scratch: Mutex::default(),
            in_flight: Mutex::<VecDeque<_>>::default().into(),
            calls: AtomicU32::new(0),
            checkpoint: Mutex::default(),
        })
    }

    pub fn is_pocl(&self) -> bool {
        self.on_pocl.is_some()
    }

    pub fn raw(&self) -> cl_command_queue {
        self.raw.0
    }

    pub fn execution(&self) -> OpenCLExecutionContext {
        OpenCLExecutionContext::copy(&*self.execution.lock())
    }

    /// A second queue on the same device that records time stamps. It lives as long as this one.
    pub fn profiling_queue(&self) -> Result<cl_command_queue> {
        // OpenCV creates it on first use, without a lock of its own.
        let execution = self.execution.lock();
        let queue = execution.get_queue()?.get_profiling_queue()?.ptr()?;
        if self.is_pocl() {
            // SAFETY: OpenCV keeps the profiling queue with the plain one, which `execution` owns.
            self.profiling_on_pocl.get_or_init(|| unsafe { Listed::new(queue) });
        }
        Ok(queue)
    }

    /// An event for everything queued so far, flushed so that other queues can wait for it.
    pub fn mark(&self) -> Result<Event> {
        // SAFETY: `execution` keeps the queue alive.
        unsafe { Event::mark(self.raw()) }
    }

    /// Makes later commands wait for `event`, without blocking the host.
    pub fn wait_for(&self, event: &Event) -> Result<()> {
        // SAFETY: the queue and the event are live.
        unsafe { cl!(clEnqueueBarrierWithWaitList(self.raw(), 1, &event.get(), ptr::null_mut())) }
    }

    pub fn finish(&self) -> Result<()> {
        // SAFETY: the queue is live.
        unsafe { cl!(clFinish(self.raw())) }?;
        self.reap()
    }

    /// Makes `waiter` wait for our latest call that conflicts with its use of `mem`.
    pub fn hold_back(&self, waiter: &TrackedQueue, mem: cl_mem, writes: bool) -> Result<()> {
        let conflicts = |touch: &Touch| touch.mem.0 == mem && (writes || touch.writes);
        let in_flight = self.in_flight.lock();
        let latest = in_flight.iter().rev().find(|call| call.touches.iter().any(conflicts));
        latest.map_or(Ok(()), |call| waiter.wait_for(&call.done))
    }

    /// Remembers the buffers of the call just queued, until `done`.
    pub fn record(&self, done: Event, touches: Touches) -> Result<()> {
        self.in_flight.lock().push_back(InFlight { done, touches });
        self.reap()
    }

    fn reap(&self) -> Result<()> {
        let mut in_flight = self.in_flight.lock();
        while let Some(oldest) = in_flight.front() {
            let complete = oldest.done.is_complete();
            if let Ok(false) = complete {
                break;
            }
            let touches = in_flight.pop_front().into_iter().flat_map(|call| call.touches);
            touches.filter_map(|touch| touch.keep_alive).for_each(release);
            complete?;
        }
        Ok(())
    }

    /// Counts a call, and now and then waits for the device to catch up.
    pub fn throttle(&self) -> Result<()> {
        if self.calls.fetch_add(1, Ordering::Relaxed) % CALLS_PER_CHECKPOINT
            != CALLS_PER_CHECKPOINT - 1
        {
            return Ok(());
        }
        let previous = self.checkpoint.lock().replace(self.mark()?);
        previous.map_or(Ok(()), |event| event.wait())?;
        self.reap()
    }
}

/// Drops our reference to an image. OpenCV aborts when the last reference to a mapped image goes,
/// and it does not say whether ours is the last, so those wait here until they are unmapped.
fn release(image: UMat) {
    static MAPPED: Mutex<Vec<UMat>> = Mutex::new(Vec::new());
    let mut mapped = MAPPED.lock();
    mapped.push(image);
    mapped.retain(|image| image.handle(AccessFlag::ACCESS_READ).is_err());
}

impl Drop for TrackedQueue {
    fn drop(&mut self) {
        super::handle::log_failure(self.finish());
    }
}

fn device_index(devices: &[Device], execution: &OpenCLExecutionContext) -> Result<usize> {
    let id = execution.get_device()?.ptr()?;
    let index = devices.iter().position(|device| device.id() == id);
    index.ok_or(cl3::error_codes::CL_INVALID_DEVICE).during("clGetContextInfo")
}
