//! Transfers of ordinary host memory, relayed through pinned memory. The driver does the same on one
//! core and a row at a time; here several cores copy one piece while the bus carries another.

use std::ptr::null_mut;

use parking_lot::Mutex;

use super::host_copy::copy_rows;
use super::job::Job;
use super::layout::{Layout, Shape, View};
use super::pinned::{PinnedMat, is_pinned};
use super::transfer::Direction;
use crate::context::{Event, log_failure};
use crate::error::Result;
use crate::pixel::PixelType;

/// A smaller piece costs more to queue than its overlap saves.
const SMALLEST_PIECE_BYTES: usize = 256 << 10;
const PIECE_BYTES: usize = 8 << 20;

struct Relay {
    /// Two rows, one for each piece in flight.
    memory: PinnedMat,
    /// The upload that may still be reading each row.
    readers: [Option<Event>; 2],
    /// The row that has been free for longer.
    next: usize,
}

#[derive(Default)]
struct Relays(Mutex<Vec<Relay>>);

impl Job<'_> {
    pub(super) fn should_relay(&self, data: *const u8, shape: Shape) -> bool {
        !self.device().unified_memory
            && shape.slices.is_none()
            && shape.row_bytes() <= PIECE_BYTES
            && !is_pinned(data)
    }

    /// # Safety
    /// `data` holds the view's rows, `step` bytes apart, and is writable for `ToHost`.
    pub(super) unsafe fn relay(
        &self,
        view: &View,
        data: *mut u8,
        step: usize,
        direction: Direction,
    ) -> Result<()> {
        let relays = self.ctx().state::<Relays>();
        let idle = relays.0.lock().pop();
        let memory = || self.pinned(Shape::new(2, PIECE_BYTES, PixelType::BYTE));
        let new = || memory().map(|memory| Relay { memory, readers: [None, None], next: 0 });
        let mut relay = idle.map_or_else(new, Ok)?;
        // SAFETY: passed on to the caller.
        let outcome = unsafe { self.in_pieces(view, data, step, direction, &mut relay) };
        if outcome.is_err() {
            log_failure(self.lane().finish());
        }
        relays.0.lock().push(relay);
        outcome
    }

    unsafe fn in_pieces(
        &self,
        view: &View,
        data: *mut u8,
        step: usize,
        direction: Direction,
        relay: &mut Relay,
    ) -> Result<()> {
        let (whole, row_bytes) = (view.shape(), view.shape().row_bytes());
        let rows = whole.rows.div_ceil(3).max(SMALLEST_PIECE_BYTES / row_bytes);
        let rows = rows.min(PIECE_BYTES / row_bytes);
        let pieces = whole.rows.div_ceil(rows);
        let shape = |n: usize| Shape { rows: rows.min(whole.rows - n * rows), ..whole };
        let (memory, first) = (relay.memory.data_mut(), relay.next);
        relay.next = (first + pieces) % 2;
        let half = |n: usize| memory.wrapping_add((first + n) % 2 * PIECE_BYTES);
        let copy = |n: usize| {
            let (host, pinned) = ((data.wrapping_add(n * rows * step), step), (half(n), row_bytes));
            let (from, to) =
                if direction == Direction::ToHost { (pinned, host) } else { (host, pinned) };
            // SAFETY: the piece lies inside both, and the device has done with this half.
            unsafe { copy_rows(from, to, shape(n)) };
        };
        let send = |n: usize, event| {
            let offset = view.layout.offset + n * rows * view.layout.step;
            let piece = View { layout: Layout { shape: shape(n), offset, ..view.layout }, ..*view };
            // SAFETY: the half holds the piece, and is left alone until the transfer has ended.
            unsafe { self.queue_transfer(&piece, half(n), &shape(n).packed(), direction, event) }
        };
        let arrived = |n: usize, readers: &mut [Option<Event>; 2]| {
            readers[(first + n) % 2].take().map_or(Ok(()), |earlier| earlier.wait())
        };
        let is_download = direction == Direction::ToHost;
        for n in 0..pieces {
            arrived(n, &mut relay.readers)?;
            match n.checked_sub(2) {
                _ if !is_download => copy(n),
                Some(earlier) => copy(earlier),
                None => {}
            }
            if pieces == 1 && direction != Direction::Ahead {
                send(n, null_mut())?;
            } else {
                // SAFETY: the call hands its event over.
                let sent = unsafe { Event::from_call(|event| send(n, event)) }?;
                relay.readers[(first + n) % 2] = Some(sent);
                self.lane().flush()?;
            }
        }
        for n in (pieces.saturating_sub(2)..pieces).filter(|_| direction != Direction::Ahead) {
            arrived(n, &mut relay.readers)?;
            if is_download {
                copy(n);
            }
        }
        Ok(())
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.readers.iter().flatten().for_each(|reader| log_failure(reader.wait()));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Context;
    use crate::memory::SOURCE;

    /// A device that shares the host's memory never relays by itself.
    #[test]
    fn rows_arrive_whole_and_gaps_stay_as_they_are() {
        let ctx = Context::from_opencv().unwrap();
        for (rows, cols, step) in [
            (1, 5, 5),
            (2, 5, 9),
            (100, 334, 400),
            (900, 500, 501),
            (4001, 9002, 9002),
            (701, 999, 999),
        ] {
            let mut sent = vec![0; rows * step];
            fastrand::Rng::with_seed(1).fill(&mut sent);
            let mut back = vec![7; sent.len()];
            let on_device = ctx.job(|job| {
                let view = job.scratch_image(Shape::new(rows, cols, PixelType::BYTE), SOURCE)?;
                // SAFETY: both vectors hold every row.
                unsafe {
                    job.relay(
                        &view,
                        sent.as_mut_ptr(),
                        step,
                        [Direction::Ahead, Direction::ToDevice][cols % 2],
                    )?;
                    job.relay(&view, back.as_mut_ptr(), step, Direction::ToHost)?;
                    let mut packed = vec![0; rows * cols];
                    let layout = view.layout;
                    job.queue_transfer(
                        &view,
                        packed.as_mut_ptr(),
                        &layout,
                        Direction::ToHost,
                        null_mut(),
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
