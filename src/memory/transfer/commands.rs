//! The driver's own fills, copies, reads and writes.

use std::ptr::{null, null_mut};

use crate::context::{Home, cl};
use crate::error::Result;
use crate::memory::allocate;
use crate::memory::direction::Direction;
use crate::memory::image::DESTINATION;
use crate::memory::layout::{Layout, unequal_ends};
use crate::memory::queue_ref::QueueRef;
use crate::memory::view::{MemRef, View};

/// A layout as OpenCL's rectangle calls take it.
struct Rectangle {
    origin: [usize; 3],
    step: usize,
    slice_step: usize,
}

impl From<&Layout> for Rectangle {
    fn from(layout: &Layout) -> Self {
        let Layout { offset, step, slice_step, shape } = *layout;
        let (slice, within) = match shape.slices {
            Some(_) => (offset / slice_step, offset % slice_step),
            None => (0, offset),
        };
        let origin = [within % step, within / step, slice];
        // Zero lets the driver work out the slice step of a flat image.
        Self { origin, step, slice_step: shape.slices.map_or(0, |_| slice_step) }
    }
}

pub(super) fn fill(queue: QueueRef<'_>, mem: MemRef<'_>, bytes: usize, value: u8) -> Result<()> {
    // Drivers fill much faster with a wide pattern.
    let pattern = [value; 16];
    let bulk = bytes - bytes % pattern.len();
    for (width, start, length) in [(pattern.len(), 0, bulk), (1, bulk, bytes - bulk)] {
        if length > 0 {
            let (queue, mem, pattern) = (queue.raw(), mem.get(), pattern.as_ptr().cast());
            // SAFETY: the queue and buffer are borrowed, and the driver checks the range and
            // copies the pattern at once.
            unsafe {
                cl!(clEnqueueFillBuffer(
                    queue,
                    mem,
                    pattern,
                    width,
                    start,
                    length,
                    0,
                    null(),
                    null_mut()
                ))
            }?;
        }
    }
    Ok(())
}

pub(super) fn copy(queue: QueueRef<'_>, from: &View, to: &View) -> Result<()> {
    let (raw, from_mem, to_mem) = (queue.raw(), from.mem.get(), to.mem.get());
    let shape = from.shape();
    if to.shape().extent() != shape.extent() {
        return Err(unequal_ends(&to.shape(), shape, DESTINATION));
    }
    if from.layout.is_continuous() && to.layout.is_continuous() {
        let (a, b, bytes) = (from.layout.offset, to.layout.offset, shape.bytes());
        // SAFETY: the queue and both buffers are borrowed, and the driver checks the ranges.
        return unsafe {
            cl!(clEnqueueCopyBuffer(raw, from_mem, to_mem, a, b, bytes, 0, null(), null_mut()))
        };
    }
    // Within one buffer, OpenCL copies rectangles of one step only.
    if from.mem == to.mem && from.layout.step != to.layout.step {
        let buffer = allocate::buffer(queue, Home::Device, shape.bytes())?;
        let between = View::new(&buffer, shape.packed());
        return copy(queue, from, &between).and_then(|()| copy(queue, &between, to));
    }
    let (a, b) = (Rectangle::from(&from.layout), Rectangle::from(&to.layout));
    // SAFETY: the queue and both buffers are borrowed, each array has the three numbers that the
    // driver reads, and it checks the rectangles.
    unsafe {
        cl!(clEnqueueCopyBufferRect(
            raw,
            from_mem,
            to_mem,
            a.origin.as_ptr(),
            b.origin.as_ptr(),
            shape.extent().as_ptr(),
            a.step,
            a.slice_step,
            b.step,
            b.slice_step,
            0,
            null(),
            null_mut(),
        ))
    }
}

/// # Safety
/// `data` holds `layout`, whose shape is the view's, and is writable for `ToHost`. Unless this
/// `waits`, `data` is left alone until the command has ended.
pub(super) unsafe fn read_or_write(
    queue: QueueRef<'_>,
    view: &View,
    data: *mut u8,
    layout: &Layout,
    direction: Direction,
    waits: bool,
) -> Result<()> {
    let (queue, mem, data, waits) = (queue.raw(), view.mem.get(), data.cast(), waits.into());
    let (offset, bytes) = (view.layout.offset, layout.shape.bytes());
    let (device, host) = (Rectangle::from(&view.layout), Rectangle::from(layout));
    macro_rules! whole {
        ($call:ident) => {
            cl!($call(queue, mem, waits, offset, bytes, data, 0, null(), null_mut()))
        };
    }
    macro_rules! by_rows {
        ($call:ident) => {
            cl!($call(
                queue,
                mem,
                waits,
                device.origin.as_ptr(),
                host.origin.as_ptr(),
                layout.shape.extent().as_ptr(),
                device.step,
                device.slice_step,
                host.step,
                host.slice_step,
                data,
                0,
                null(),
                null_mut(),
            ))
        };
    }
    // SAFETY: the queue and buffer are borrowed, and the command keeps to `layout` in `data`,
    // which lasts as long as it does.
    unsafe {
        match (direction, layout.is_continuous() && view.layout.is_continuous()) {
            (Direction::ToDevice, true) => whole!(clEnqueueWriteBuffer),
            (Direction::ToHost, true) => whole!(clEnqueueReadBuffer),
            (Direction::ToDevice, false) => by_rows!(clEnqueueWriteBufferRect),
            (Direction::ToHost, false) => by_rows!(clEnqueueReadBufferRect),
        }
    }
}
