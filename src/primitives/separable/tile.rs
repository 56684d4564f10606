//! The shape of a work-group's share in `window.cl`, or in a stencil.

use super::accumulation::Accumulation;
use super::frame::Frame;
use crate::kernel::Range;
use crate::memory::{Job, Shape, View};
use crate::pixel::PixelType;
use crate::primitives::access::{NARROWEST_GROUP, Store, WIDEST_ACCESS};
use crate::primitives::template::kernel_file;
use crate::primitives::tuning::Tuning;
use crate::program::ProgramBuilder;

/// With no more local memory than this, several work-groups run at once.
const ROOMY_BYTES: usize = 32 << 10;

/// How `window.cl` combines rows; it explains each.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Downward {
    Kept,
    Accumulated,
    Shared,
}

impl Downward {
    pub fn name(self) -> &'static str {
        match self {
            Self::Kept => "ROWS_KEPT",
            Self::Accumulated => "ROWS_ACCUMULATED",
            Self::Shared => "ROWS_SHARED",
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Tile {
    pub(super) downward: Downward,
    /// Work-items across, and down.
    pub group: [usize; 2],
    /// Each one's span and rows.
    pub store: Store,
    /// The source values that are copied into local memory at once.
    pub chunk: usize,
    /// The blocks of a work-item's rows, in the middle of a window, whose totals are shared.
    pub shared_blocks: usize,
    /// Each word may hold two totals.
    pub can_pair: bool,
}

impl Tile {
    /// For a window.
    pub(super) fn choose(
        job: &Job<'_>,
        frame: &Frame,
        is_weighted: bool,
        src: PixelType,
        steps: &Accumulation,
        dst: &View,
    ) -> Option<Self> {
        let (tuning, height) = (Tuning::of(job), frame.size[1]);
        let is_tall = height > tuning.longest_short_window(is_weighted);
        let downward = match is_weighted {
            true if height > tuning.kept_rows => Downward::Accumulated,
            false if is_tall => Downward::Shared,
            _ => Downward::Kept,
        };
        let ([mut span, mut rows], group) = match is_tall {
            true => (tuning.tall_window_span, tuning.tall_window_group),
            false => (tuning.window_span, tuning.window_group),
        };
        let is_light = !is_weighted && height <= if steps.can_pair(src.scalar) { 5 } else { 3 };
        match downward {
            // Long blocks pay only once a window holds enough of them to share.
            Downward::Shared if tuning.cooperative && height < 3 * rows => rows /= 2,
            Downward::Shared => rows = rows.min(height),
            Downward::Accumulated => rows = rows.min(8),
            // A thread's rows overlap the next thread's by the window's height.
            Downward::Kept if !tuning.cooperative => rows = rows.max(2 * height),
            Downward::Kept if is_light => rows = tuning.light_window_rows,
            Downward::Kept => {}
        }
        let mut shared_blocks = 0;
        if tuning.cooperative {
            // Wide totals leave registers for fewer.
            span = span.min(WIDEST_ACCESS / (steps.sum.size() / 2).max(1));
            if downward == Downward::Shared && height / rows > 2 {
                shared_blocks = height / rows - 1;
            }
        }
        let shared_bytes = |span: usize, group: [usize; 2]| {
            let is_paired = span >= 4 && steps.can_pair(src.scalar);
            let block_bytes = group[0] * span * steps.sum.size().max(if is_paired { 2 } else { 4 });
            usize::from(shared_blocks > 0) * (group[1] + shared_blocks) * block_bytes
        };
        let tile = Self::fitted(job, frame, src, dst, [span, rows], group, shared_bytes)?;
        Some(Self { downward, shared_blocks, ..tile })
    }

    /// The shape that is wished for, made narrower and then lower until it fits the device.
    /// `further_bytes` gives any other local memory that the kernel takes for a span and a group.
    pub fn fitted(
        job: &Job<'_>,
        frame: &Frame,
        src: PixelType,
        dst: &View,
        [mut span, rows]: [usize; 2],
        mut group: [usize; 2],
        further_bytes: impl Fn(usize, [usize; 2]) -> usize,
    ) -> Option<Self> {
        let (tuning, device) = (Tuning::of(job), job.device());
        let (downward, shared_blocks) = (Downward::Kept, 0);
        if !tuning.cooperative {
            let store = Store::new(dst, span, rows, 1, tuning);
            return Some(Self { downward, group, store, chunk: 1, shared_blocks, can_pair: false });
        }

        // A span is whole words and at most one vector.
        let (from, to) = (src.scalar.size(), dst.shape().pixel.scalar.size());
        let narrowest = (4 / to).max(1);
        span = span.min(WIDEST_ACCESS / from.max(to)).max(narrowest);
        loop {
            let chunk = span.max(4 / from);
            let store = Store::new(dst, span, rows, group[0] * group[1], tuning);
            let bytes = source_bytes(frame, src, chunk, [group[0] * span, group[1] * rows])
                + further_bytes(span, group)
                + store.local_bytes();

            // Narrower spans cost little, so they are the first thing to give up.
            let room = device.local_room();
            let room = if span > narrowest { room.min(ROOMY_BYTES) } else { room };
            if bytes <= room && store.items <= device.most_items() {
                return Some(Self {
                    downward,
                    group,
                    store,
                    chunk,
                    shared_blocks,
                    can_pair: span >= 4,
                });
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

    /// One shape for two short windows in turn, each with its source's type and its steps.
    pub(super) fn for_two(
        job: &Job<'_>,
        windows: [(&Frame, PixelType, &Accumulation); 2],
        has_siblings: bool,
        dst: &View,
    ) -> Option<Self> {
        let (tuning, device) = (Tuning::of(job), job.device());
        let ([mut span, rows], mut group) = (tuning.nested_span, tuning.nested_group);
        if has_siblings {
            // Two windows over one source need twice the registers.
            (span, group[1]) = (span / 2, group[1] * 2);
        }
        let sizes = windows.map(|(_, src, steps)| src.scalar.size().max(steps.sum.size() / 2));
        let widest = sizes[0].max(sizes[1]).max(dst.shape().pixel.scalar.size());
        let (span, items) = (span.min(WIDEST_ACCESS / widest), group[0] * group[1]);
        let fits = |store: &Store| {
            let share = [group[0] * span, group[1] * store.rows];
            let [a, b] = windows.map(|(frame, src, _)| source_bytes(frame, src, span, share));
            a + b + store.local_bytes() <= device.local_room()
        };
        let stores = [rows, rows / 2].map(|rows| Store::new(dst, span, rows, items, tuning));
        let store = stores.into_iter().find(fits)?;
        let downward = Downward::Kept;
        (span >= 4 && items <= device.most_items()).then_some(Self {
            downward,
            group,
            store,
            chunk: span,
            shared_blocks: 0,
            can_pair: true,
        })
    }

    /// The values across, and the rows, that one work-group covers.
    pub fn share(&self) -> [usize; 2] {
        [self.group[0] * self.store.span, self.group[1] * self.store.rows]
    }

    /// The work-groups that cover `dst`.
    pub fn range(&self, dst: Shape) -> Range {
        let [across, down] = self.share();
        Range::of_groups([dst.row_values().div_ceil(across), dst.rows.div_ceil(down)], self.group)
    }

    /// Completes `BEGIN_ROWS`, for a source whose chunks have this alignment.
    pub fn write<'a>(
        &self,
        program: ProgramBuilder<'a>,
        alignment: usize,
        tuning: &Tuning,
    ) -> ProgramBuilder<'a> {
        let program = program
            .define("GROUP_X", self.group[0])
            .define("GROUP_Y", self.group[1])
            .define("SRC_ALIGNMENT", alignment)
            .define("SPAN", self.store.span)
            .define("ROWS", self.store.rows);
        match tuning.cooperative {
            true => program.source(kernel_file!("primitives/separable/window_tile.cl")),
            false => program,
        }
    }
}

/// The values that a tile holds beside those of its results, in whole chunks.
pub(super) fn halo(frame: &Frame, src: PixelType, chunk: usize) -> usize {
    let sides = [frame.anchor[0], frame.size[0] - 1 - frame.anchor[0]];
    sides.map(|side| (side * src.channels).next_multiple_of(chunk)).iter().sum()
}

/// The local memory for the source of `share` results, with each row's offset.
fn source_bytes(frame: &Frame, src: PixelType, chunk: usize, share: [usize; 2]) -> usize {
    let row_bytes = (halo(frame, src, chunk) + share[0]) * src.scalar.size() + 4;
    (share[1] + frame.size[1] - 1) * row_bytes
}
