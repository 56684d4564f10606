//! Knows PoCL's queues, and lets them drain before the process ends.
//!
//! PoCL compiles a kernel on its own threads when the kernel is about to start, and crashes if
//! `exit` destroys LLVM's static objects meanwhile.

use std::ffi::c_int;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use opencl3::types::cl_command_queue;
use parking_lot::Mutex;

use crate::context::{Event, RawHandle};
use crate::device::{Device, fork};

static QUEUES: Mutex<Vec<RawHandle>> = Mutex::new(Vec::new());
/// Their number, which every launch asks for.
static COUNT: AtomicUsize = AtomicUsize::new(0);
static HAS_NEW: AtomicBool = AtomicBool::new(false);

/// Long enough for a compile; a kernel that never ends must not keep the process alive.
const PATIENCE: Duration = Duration::from_secs(5);

unsafe extern "C" {
    safe fn atexit(handler: extern "C" fn()) -> c_int;
}

struct DrainOnDrop;

impl Drop for DrainOnDrop {
    fn drop(&mut self) {
        drain();
    }
}

thread_local! {
    /// `exit` drops the calling thread's values before any static object.
    static BEFORE_STATICS: DrainOnDrop = const { DrainOnDrop };
}

/// Lists one of PoCL's queues until it is dropped.
pub(crate) struct Listed(RawHandle);

impl Listed {
    /// # Safety
    /// `queue` outlives the result.
    pub unsafe fn new(queue: cl_command_queue) -> Self {
        QUEUES.lock().push(RawHandle(queue));
        HAS_NEW.store(true, Ordering::SeqCst);
        COUNT.fetch_add(1, Ordering::SeqCst);
        Self(RawHandle(queue))
    }
}

impl Drop for Listed {
    fn drop(&mut self) {
        // A child never drains, and may have inherited the lock.
        if fork::is_child() {
            return;
        }
        COUNT.fetch_sub(1, Ordering::SeqCst);
        let mut queues = QUEUES.lock();
        if let Some(place) = queues.iter().position(|queue| *queue == self.0) {
            queues.swap_remove(place);
        }
    }
}

pub(super) fn are_several() -> bool {
    COUNT.load(Ordering::SeqCst) > 1
}

/// Whether a queue has been listed since this was last asked.
pub(super) fn take_has_new() -> bool {
    HAS_NEW.swap(false, Ordering::SeqCst)
}

/// Makes the calling thread drain the queues as it ends, with an exit handler in case another
/// thread ends the process. Handlers run newest first and ours should precede the compiler's, so
/// this is called again after each build.
pub(crate) fn drain_at_exit(device: &Device) {
    if device.is_pocl() {
        atexit(drain_on_exit);
        let _ = BEFORE_STATICS.try_with(|_| {});
    }
}

/// It runs once for each build, so all of its runs share one deadline.
extern "C" fn drain_on_exit() {
    static DEADLINE: OnceLock<Instant> = OnceLock::new();
    drain_until(*DEADLINE.get_or_init(|| Instant::now() + PATIENCE));
}

/// Waits, within reason, for all that is on PoCL's queues.
pub(super) fn drain() {
    drain_until(Instant::now() + PATIENCE);
}

fn drain_until(deadline: Instant) {
    if fork::is_child() {
        return;
    }
    let Some(queues) = QUEUES.try_lock_until(deadline) else { return };
    // SAFETY: a queue lives while it is listed, and the lock keeps it listed.
    let marks: Vec<_> = queues.iter().flat_map(|queue| unsafe { Event::mark(queue.0) }).collect();
    drop(queues);
    for done in marks {
        while matches!(done.is_complete(), Ok(false)) && Instant::now() < deadline {
            thread::sleep(Duration::from_micros(200));
        }
    }
}
