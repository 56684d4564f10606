//! Keeps PoCL from aborting when one kernel runs on two queues at once.
//!
//! PoCL loads a kernel again for each wider grid. When a launch ends it releases the copy that was
//! used last, whichever its own was, and fails an assertion if that one is idle. So a launch that
//! may change which copy is in use runs alone.

use std::collections::HashMap;

use parking_lot::Mutex;

use super::pocl_queues::{self, drain};
use crate::error::Result;

/// Forgetting costs only a wait.
const MOST_REMEMBERED: usize = 4096;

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

/// Calls `enqueue`, which queues this launch on one of PoCL's queues.
pub(crate) fn guarded(
    variant: Variant,
    grid: Grid,
    enqueue: impl FnOnce() -> Result<()>,
) -> Result<()> {
    if !pocl_queues::are_several() {
        return enqueue();
    }
    let mut in_use = IN_USE.lock();
    let in_use = in_use.get_or_insert_default();
    // Launches on a lone queue are not followed, so what is known may be outdated.
    if pocl_queues::take_has_new() || in_use.len() == MOST_REMEMBERED {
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
