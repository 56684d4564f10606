//! Lets PoCL's queues drain before the process ends.
//!
//! PoCL compiles a kernel on its own threads when the kernel is about to start, and crashes if
//! `exit` destroys LLVM's static objects meanwhile.

use std::ffi::c_int;
use std::sync::OnceLock;
use std::thread;
use std::time::{Duration, Instant};

use super::{ADOPTED, Context};
use crate::device::fork;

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

impl Context {
    fn compiles_in_background(&self) -> bool {
        self.0.home.is_pocl()
    }

    /// Makes the calling thread drain the queues as it ends, with an exit handler in case another
    /// thread ends the process. Handlers run newest first and ours should precede the compiler's,
    /// so this is called again after each build.
    pub(crate) fn drain_at_exit(&self) {
        if self.compiles_in_background() {
            atexit(drain_on_exit);
            let _ = BEFORE_STATICS.try_with(|_| {});
        }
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
    let Some(adopted) = ADOPTED.try_lock_until(deadline) else { return };
    let queues =
        adopted.iter().filter(|ctx| ctx.compiles_in_background()).flat_map(Context::queues);
    let marks: Vec<_> = queues.flat_map(|queue| Vec::from_iter(queue.marks())).flatten().collect();
    drop(adopted);
    for done in marks {
        while matches!(done.is_complete(), Ok(false)) && Instant::now() < deadline {
            thread::sleep(Duration::from_micros(200));
        }
    }
}
