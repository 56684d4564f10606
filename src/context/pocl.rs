//! Keeps PoCL from aborting when one kernel runs on two queues at once.
//!
//! PoCL loads a kernel again for each wider grid. When a launch ends it releases the copy that was
//! used last, whichever its own was, and fails an assertion if that one is idle. So a launch that
//! may change which copy is in use runs alone.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use parking_lot::Mutex;

use super::exit::drain;
use crate::error::Result;

/// Forgetting costs only a wait.
const MOST_REMEMBERED: usize = 4096;

static QUEUES: AtomicUsize = AtomicUsize::new(0);
/// Launches on a lone queue are not followed.
static IS_OUTDATED: AtomicBool = AtomicBool::new(false);
static IN_USE: Mutex<Option<HashMap<Variant, Grid>>> = Mutex::new(None);

/// A kernel, in any context, with a work-group size.
#[derive(PartialEq, Eq, Hash)]
pub(crate) struct Variant {
    pub program: blake3::Hash,
    pub kernel: usize,
    pub local: Option<[usize; 3]>,
}

/// A global size.
type Grid = [usize; 3];

/// One of PoCL's queues, for as long as it lives.
pub(super) struct Counted(());

impl Counted {
    pub fn new() -> Self {
        IS_OUTDATED.store(true, Ordering::SeqCst);
        QUEUES.fetch_add(1, Ordering::SeqCst);
        Self(())
    }
}

impl Drop for Counted {
    fn drop(&mut self) {
        QUEUES.fetch_sub(1, Ordering::SeqCst);
    }
}

/// Calls `enqueue`, which queues this launch on one of PoCL's queues.
pub(crate) fn launch(
    variant: Variant,
    grid: Grid,
    enqueue: impl FnOnce() -> Result<()>,
) -> Result<()> {
    if QUEUES.load(Ordering::SeqCst) < 2 {
        return enqueue();
    }
    let mut in_use = IN_USE.lock();
    let in_use = in_use.get_or_insert_default();
    if IS_OUTDATED.swap(false, Ordering::SeqCst) || in_use.len() == MOST_REMEMBERED {
        in_use.clear();
    }
    let serves = |used: &Grid| match variant.local {
        Some(_) => used.iter().max() >= grid.iter().max(),
        None => *used == grid,
    };
    if in_use.get(&variant).is_some_and(serves) {
        return enqueue();
    }
    drain();
    enqueue()?;
    drain();
    in_use.insert(variant, grid);
    Ok(())
}
