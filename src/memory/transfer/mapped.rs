//! Small transfers, through buffers in host memory that a device reaches over the bus.
//!
//! Mapping such a buffer copies nothing. So a kernel that works in one needs no command besides its
//! launch, and each command costs as much as a small image's transfer.

use cl3::memory::{CL_MAP_READ, CL_MAP_WRITE, CL_MAP_WRITE_INVALIDATE_REGION};

use super::commands::copy;
use crate::context::Home;
use crate::error::Result;
use crate::memory::direction::Direction;
use crate::memory::host_copy::copy_rows;
use crate::memory::queue_ref::QueueRef;
use crate::memory::scratch::Scratch;
use crate::memory::view::View;

/// Larger images gain more from going in pieces.
pub(super) const MOST_BYTES: usize = 4 << 20;

/// # Safety
/// `data` holds the view's rows, `step` bytes apart, and is writable for `ToHost`.
pub(super) unsafe fn transfer(
    scratch: &Scratch<'_>,
    view: &View,
    data: *mut u8,
    step: usize,
    direction: Direction,
) -> Result<()> {
    let queue = scratch.queue;
    if scratch.is_on_host(view) {
        // SAFETY: `data` holds the rows of this very view.
        return unsafe { copy_mapped(queue, view, data, step, direction) };
    }
    let buffer = scratch.take(Home::Host, view.shape().bytes())?;
    let near = View::new(&buffer.mem, view.shape().packed());
    if direction == Direction::ToHost {
        copy(queue, view, &near)?;
    }
    // SAFETY: `near` has the view's shape, whose rows `data` holds.
    unsafe { copy_mapped(queue, &near, data, step, direction) }?;
    if direction == Direction::ToDevice {
        copy(queue, &near, view)?;
    }
    scratch.put_back(buffer);
    Ok(())
}

/// # Safety
/// As for [`transfer`].
unsafe fn copy_mapped(
    queue: QueueRef<'_>,
    view: &View,
    data: *mut u8,
    step: usize,
    direction: Direction,
) -> Result<()> {
    let access = match direction {
        Direction::ToDevice if view.layout.is_packed() => CL_MAP_WRITE_INVALIDATE_REGION,
        Direction::ToDevice => CL_MAP_WRITE,
        Direction::ToHost => CL_MAP_READ,
    };
    // SAFETY: the mapping covers the view, and waits for every command that uses its buffer.
    unsafe {
        let mapped = queue.map(view.mem, view.layout.end(), access, true)?;
        let buffer = (mapped.cast::<u8>().add(view.layout.offset), view.layout.step);
        let (from, to) = direction.order((data, step), buffer);
        copy_rows(from, to, view.shape(), direction);
        queue.unmap(view.mem, mapped)
    }
}
