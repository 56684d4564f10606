//! Large transfers of ordinary host memory, sent through pinned memory: several cores copy one
//! piece while the bus carries another.

use parking_lot::Mutex;

use super::commands::read_or_write;
use crate::context::{Event, log_failure};
use crate::error::Result;
use crate::memory::direction::Direction;
use crate::memory::host_copy::copy_rows;
use crate::memory::layout::{Layout, Shape};
use crate::memory::pinned::PinnedMat;
use crate::memory::queue_ref::QueueRef;
use crate::memory::view::View;
use crate::pixel::PixelType;

pub(super) const PIECE_BYTES: usize = 8 << 20;
/// The pieces in flight. Downloads are much slower unless together they exceed the cores' caches.
const SLOTS: usize = 4;

/// Each has a row for each slot.
#[derive(Default)]
struct PieceBuffers(Mutex<Vec<PinnedMat>>);

/// # Safety
/// `data` holds the view's rows, `step` bytes apart, and is writable for `ToHost`.
pub(super) unsafe fn transfer(
    queue: QueueRef<'_>,
    view: &View,
    data: *mut u8,
    step: usize,
    direction: Direction,
) -> Result<()> {
    let buffers = queue.ctx().state::<PieceBuffers>();
    let idle = buffers.0.lock().pop();
    let mut pinned = idle.map_or_else(
        || PinnedMat::new(queue, Shape::new(SLOTS, PIECE_BYTES, PixelType::BYTE)),
        Ok,
    )?;
    // SAFETY: `data` holds the view's rows, and `pinned` is ours alone, with a row for each slot.
    let outcome = unsafe { through_slots(queue, view, data, step, direction, pinned.data_mut()) };
    if outcome.is_err() {
        log_failure(queue.finish());
    }
    buffers.0.lock().push(pinned);
    outcome
}

/// # Safety
/// As for [`transfer`], and `pinned` has room for every slot.
unsafe fn through_slots(
    queue: QueueRef<'_>,
    view: &View,
    data: *mut u8,
    step: usize,
    direction: Direction,
    pinned: *mut u8,
) -> Result<()> {
    let (whole, row_bytes) = (view.shape(), view.shape().row_bytes());
    let rows = (PIECE_BYTES / row_bytes).min(whole.rows.div_ceil(3));
    let pieces = whole.rows.div_ceil(rows);
    let shape = |n: usize| Shape { rows: rows.min(whole.rows - n * rows), ..whole };
    let slot = |n: usize| pinned.wrapping_add(n % SLOTS * PIECE_BYTES);
    let copy = |n: usize| {
        let (host, pinned) = ((data.wrapping_add(n * rows * step), step), (slot(n), row_bytes));
        let (from, to) = direction.order(host, pinned);
        // SAFETY: the piece lies inside both, and the device has done with this slot.
        unsafe { copy_rows(from, to, shape(n), direction) };
    };
    let send = |n: usize| {
        let offset = view.layout.offset + n * rows * view.layout.step;
        let piece = View { layout: Layout { shape: shape(n), offset, ..view.layout }, ..*view };
        // SAFETY: the slot holds the piece, and is left alone until the event.
        unsafe { read_or_write(queue, &piece, slot(n), &shape(n).packed(), direction, false) }?;
        queue.mark()
    };
    let mut in_flight: [Option<Event>; SLOTS] = Default::default();
    for n in 0..pieces + SLOTS {
        if let Some(earlier) = in_flight[n % SLOTS].take() {
            earlier.wait()?;
            if direction == Direction::ToHost {
                copy(n - SLOTS);
            }
        }
        if n < pieces {
            if direction == Direction::ToDevice {
                copy(n);
            }
            in_flight[n % SLOTS] = Some(send(n)?);
        }
    }

    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Context;
    use crate::memory::SOURCE;

    /// A device that shares the host's memory never takes this route by itself.
    #[test]
    fn rows_arrive_whole_and_gaps_stay_as_they_are() {
        let ctx = Context::from_opencv().unwrap();
        for (rows, cols, step) in [(1, 5, 5), (2, 5, 9), (100, 333, 400), (5001, 9001, 9001)] {
            let mut sent = vec![0; rows * step];
            fastrand::Rng::with_seed(1).fill(&mut sent);
            let mut back = vec![7; sent.len()];
            let on_device = ctx.job(|job| {
                let view = job.scratch.image(Shape::new(rows, cols, PixelType::BYTE), SOURCE)?;
                // SAFETY: both vectors hold every row.
                unsafe {
                    transfer(job.queue(), &view, sent.as_mut_ptr(), step, Direction::ToDevice)?;
                    transfer(job.queue(), &view, back.as_mut_ptr(), step, Direction::ToHost)?;
                    let mut packed = vec![0; rows * cols];
                    let layout = view.layout;
                    read_or_write(
                        job.queue(),
                        &view,
                        packed.as_mut_ptr(),
                        &layout,
                        Direction::ToHost,
                        true,
                    )?;
                    Ok(packed)
                }
            });
            let on_device = on_device.unwrap();
            for ((sent, back), held) in
                sent.chunks(step).zip(back.chunks(step)).zip(on_device.chunks(cols))
            {
                assert!(sent[..cols] == *held && back[..cols] == *held, "{rows} rows");
                assert!(back[cols..].iter().all(|&byte| byte == 7));
            }
        }
    }
}
