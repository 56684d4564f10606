//! Which host addresses are pinned. A `Mat` over them does not tell.

use std::collections::BTreeMap;

use parking_lot::Mutex;

/// Where each pinned image starts, and its bytes.
static PINNED: Mutex<BTreeMap<usize, usize>> = Mutex::new(BTreeMap::new());

pub(super) fn add(start: *const u8, bytes: usize) {
    PINNED.lock().insert(start as usize, bytes);
}

pub(super) fn remove(start: *const u8) {
    PINNED.lock().remove(&(start as usize));
}

pub(super) fn is_pinned(data: *const u8) -> bool {
    let address = data as usize;
    PINNED
        .lock()
        .range(..=address)
        .next_back()
        .is_some_and(|(start, bytes)| address < start + bytes)
}
