//! The shape of a work-group's share in `window.cl`.

use super::frame::Frame;
use super::steps::Steps;
use crate::memory::{Job, View};
use crate::ops::access::{NARROWEST_GROUP, Store, WIDEST_ACCESS};
use crate::ops::tuning::Tuning;
use crate::pixel::PixelType;

/// With no more local memory than this, several work-groups run at once.
const ROOMY_BYTES: usize = 32 << 10;

/// How `window.cl` combines rows; it explains each.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Downward {
    Kept,
    Accumulated,
    Shared,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Tile {
    pub downward: Downward,
    /// Work-items across, and down.
    pub group: [usize; 2],
    /// Each one's span and rows.
    pub store: Store,
    /// The source values that are copied into local memory at once.
    pub chunk: usize,
    /// The blocks of a work-item's rows, in the middle of a window, whose totals are shared.
    pub shared_blocks: usize,
    /// Each word holds two totals.
    pub is_paired: bool,
}

impl Tile {
    /// The tuning's shape, made narrower and then lower until it fits the device.
    pub fn choose(
        job: &Job<'_>,
        frame: &Frame,
        is_weighted: bool,
        src: PixelType,
        steps: &Steps,
        dst: &View,
    ) -> Option<Self> {
        let (tuning, device) = (Tuning::of(job), job.device());
        let Frame { size: [width, height], anchor: [anchor, _], .. } = *frame;
        let is_tall = height > tuning.longest_short_window(is_weighted);
        let downward = match is_weighted {
            true if height > tuning.kept_rows => Downward::Accumulated,
            false if is_tall => Downward::Shared,
            _ => Downward::Kept,
        };
        let ([mut span, mut rows], mut group) = match is_tall {
            true => (tuning.tall_window_span, tuning.tall_window_group),
            false => (tuning.window_span, tuning.window_group),
        };
        match downward {
            // Long blocks pay only once a window holds enough of them to share.
            Downward::Shared if tuning.cooperative && height < 3 * rows => rows /= 2,
            Downward::Shared => rows = rows.min(height),
            Downward::Accumulated => rows = rows.min(8),
            Downward::Kept => {}
        }
        if !tuning.cooperative {
            let store = Store::new(dst, span, rows, 1, tuning);
            return Some(Self {
                downward,
                group,
                store,
                chunk: 1,
                shared_blocks: 0,
                is_paired: false,
            });
        }

        // A span is whole words and at most one vector; with wide totals it is less, for registers.
        let (from, to) = (src.scalar.size(), dst.shape().pixel.scalar.size());
        let narrowest = (4 / to).max(1);
        span = span.min(WIDEST_ACCESS / from.max(to).max(steps.sum.size() / 2)).max(narrowest);
        loop {
            let chunk = span.max(4 / from);
            let store = Store::new(dst, span, rows, group[0] * group[1], tuning);
            let blocks = if downward == Downward::Shared { height / rows - 1 } else { 0 };
            let shared_blocks = if blocks > 1 { blocks } else { 0 };
            let halo = [anchor, width - 1 - anchor]
                .map(|side| (side * src.channels).next_multiple_of(chunk));
            let row_bytes = (halo[0] + group[0] * span + halo[1]) * from + 4;
            let is_paired = span >= 4 && steps.can_pair(src.scalar);
            let block_bytes = group[0] * span * steps.sum.size().max(if is_paired { 2 } else { 4 });
            let bytes = (group[1] * rows + height - 1) * row_bytes
                + usize::from(shared_blocks > 0) * (group[1] + shared_blocks) * block_bytes
                + store.local_bytes();

            // Narrower spans cost little, so they are the first thing to give up.
            let room = device.local_memory as usize - 64;
            let room = if span > narrowest { room.min(ROOMY_BYTES) } else { room };
            if bytes <= room && store.items <= device.max_work_group_size {
                return Some(Self { downward, group, store, chunk, shared_blocks, is_paired });
            } else if span > narrowest && bytes > room {
                span /= 2;
            } else if group[0] > NARROWEST_GROUP {
                group[0] /= 2;
            } else if group[1] > 1 {
                group[1] /= 2;
            } else {
                return None;
            }
        }
    }
}
