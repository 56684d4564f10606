//! Runs a separable window: in one pass where that is faster, otherwise down and then across.

use smallvec::SmallVec;

use super::accumulation::{Accumulation, Finish, Lift};
use super::frame::Frame;
use super::launch::{Bordered, WindowLaunch};
use super::templates::{Narrow, Taps, Wide};
use super::tile::Tile;
use super::window::Window;
use crate::error::{Error, Result};
use crate::kernel::Range;
use crate::memory::{Job, Shape, Surrounded, View};
use crate::pixel::{PixelType, ScalarType};
use crate::primitives::access::{NARROWEST_GROUP, Store, WIDEST_ACCESS};
use crate::primitives::point::Chain;
use crate::primitives::tuning::Tuning;

/// The pixels in one work-item's run in `row_window.cl`.
const RUN: usize = 8;

/// Windows over one source, with per-pixel steps on the way in and on the way out.
pub(crate) struct Fused<'a> {
    /// It has one source, and gives one channel or treats all alike. The windows then have no centre.
    pub before: Option<&'a Chain>,
    /// Any further ones [share a pass](Window::shares_a_pass_with) with the first.
    pub windows: &'a [Window],
    /// Its sources are the windows' results. They have one channel, or it treats all alike.
    pub after: Option<&'a Chain>,
}

impl Fused<'_> {
    pub(super) fn first(&self) -> &Window {
        &self.windows[0]
    }

    /// Types that hold every window's totals.
    pub(super) fn steps(&self) -> Accumulation {
        let wider = |a: ScalarType, b| if a == b { a } else { ScalarType::Int };
        let all = self.windows.iter().map(|window| window.steps);
        all.fold(self.first().steps, |a, b| Accumulation {
            row: wider(a.row, b.row),
            sum: wider(a.sum, b.sum),
            ..a
        })
    }

    pub(super) fn last_pass<'a>(
        &'a self,
        dst: &'a View,
        centre: Option<View<'a>>,
    ) -> WindowLaunch<'a> {
        let windows = self.windows.len();
        let numbers = std::array::from_fn(|n| self.windows[n % windows].numbers);
        let result = self.first().result.scalar;
        WindowLaunch {
            steps: self.steps(),
            result,
            windows,
            numbers,
            after: self.after,
            dst,
            centre,
        }
    }

    /// Each window's, across and down.
    pub(super) fn weights(&self) -> SmallVec<[[&[f64]; 2]; 2]> {
        self.windows.iter().map(|window| window.weights.each_ref().map(Vec::as_slice)).collect()
    }

    pub(super) fn result(&self) -> PixelType {
        self.after.map_or(self.first().result, |chain| chain.result)
    }

    /// `src` has the first window's margin, or none if there are steps before it.
    pub fn run(&self, job: &mut Job<'_>, src: Surrounded, dst: &View) -> Result<()> {
        let (window, steps) = (self.first(), self.steps());
        if window.suits_strips(src.region, job.device()) {
            return self.in_strips(job, src, dst);
        }
        let between = window.between_passes(src.region, job.device());
        // With two passes, all of the source is read before any result is written.
        let is_read_late = between.is_none() || window.has_centre();
        let whole = if is_read_late { job.apart_from(src.whole, dst)? } else { src.whole };
        let src = Surrounded { whole: job.loadable(whole)?, ..src };
        let last = self.last_pass(dst, window.has_centre().then(|| src.view()));
        let source = Bordered::new(&src, &window.frame, self.before);
        let Some(between) = between else {
            return self.narrow(job, &source, window.frame, &self.weights(), &last);
        };

        // The first pass covers every column that exists. Whole vectors of them before the
        // region keep the loads of both passes aligned.
        let (whole, left) = (src.whole.shape(), src.corner[0]);
        let margin = left.next_multiple_of(WIDEST_ACCESS);
        let cols = (margin + whole.cols - left).next_multiple_of(WIDEST_ACCESS);
        let columns = job
            .scratch
            .image(Shape::new(src.region.rows, cols, between), &"the intermediate image")?;
        let steps = Accumulation::all_in(between.scalar, steps.lift, steps.combine, Finish::Kept);
        let first = WindowLaunch {
            steps,
            result: between.scalar,
            after: None,
            dst: &columns,
            centre: None,
            ..last
        };
        let Frame { size: [width, height], anchor: [before, above], .. } = window.frame;
        let frame = Frame { size: [1, height], anchor: [0, above], ..window.frame };
        self.narrow(
            job,
            &source.starting_earlier(margin),
            frame,
            &[[&[], &window.weights[1]]],
            &first,
        )?;

        let combined = Surrounded {
            whole: columns,
            corner: [margin, 0],
            region: src.region.with_pixel(between),
        };
        let combined =
            Bordered { bounds: source.bounds, ..Bordered::new(&combined, &window.frame, None) };
        if window.is_wide(Tuning::of(job)) {
            self.wide(job, &combined, &last)?;
        } else {
            let steps = Accumulation { lift: Lift::AsItIs, row: last.steps.sum, ..last.steps };
            let frame = Frame { size: [width, 1], anchor: [before, 0], ..window.frame };
            let combined = Bordered {
                bounds: [source.bounds[0], 0, source.bounds[2], src.region.rows as i32],
                ..combined
            };
            self.narrow(
                job,
                &combined,
                frame,
                &[[&window.weights[0], &[]]],
                &WindowLaunch { steps, ..last },
            )?;
        }
        // SAFETY: the second pass, which alone reads the columns, is queued.
        unsafe { job.scratch.recycle(columns.mem) };
        Ok(())
    }

    /// `window.cl`. Each window has its weights across, and down.
    fn narrow(
        &self,
        job: &Job<'_>,
        src: &Bordered<'_>,
        frame: Frame,
        weights: &[[&[f64]; 2]],
        pass: &WindowLaunch<'_>,
    ) -> Result<()> {
        let (tuning, shape) = (Tuning::of(job), pass.dst.shape());
        let tile = Tile::choose(
            job,
            &frame,
            self.first().is_weighted(),
            src.pixel(),
            &pass.steps,
            pass.dst,
        );
        let tile = tile.ok_or_else(|| self.too_large(job))?;
        let kernels = job.kernels(&Narrow {
            alignment: src.alignment(tile.chunk, tuning),
            taps: Taps::new(&frame, weights),
            tile,
            shared: pass.shared(src, tile.store, tuning),
            second: None,
        })?;
        pass.launch(job, &kernels[0], tile.range(shape), src, &in_a_row(weights), None)
    }

    /// `row_window.cl`.
    fn wide(&self, job: &Job<'_>, columns: &Bordered<'_>, pass: &WindowLaunch<'_>) -> Result<()> {
        let (tuning, shape, window) = (Tuning::of(job), pass.dst.shape(), self.first());
        let (store, range) = if tuning.cooperative {
            self.wide_groups(job, pass)?
        } else {
            let [span, rows] = [tuning.long_span[0] / 2, tuning.long_span[1]];
            let groups = [shape.row_values().div_ceil(span), shape.rows.div_ceil(rows)];
            (Store::new(pass.dst, span, 1, 1, tuning), Range::of_groups(groups, [1, 1]))
        };
        let kernels = job.kernels(&Wide {
            width: window.frame.size[0],
            anchor: window.frame.anchor[0],
            is_weighted: window.is_weighted(),
            shared: pass.shared(columns, store, tuning),
        })?;
        pass.launch(job, &kernels[0], range, columns, &window.weights[0], None)
    }

    fn too_large(&self, job: &Job<'_>) -> Error {
        let reason = format!(
            "the work-groups or local memory of {} are too small for this window",
            job.device()
        );
        Error::unsupported(self.first().operation, reason)
    }

    /// Cuts rows into equal pieces, each with the runs that its last window reaches into.
    fn wide_groups(&self, job: &Job<'_>, pass: &WindowLaunch<'_>) -> Result<(Store, Range)> {
        let (tuning, shape) = (Tuning::of(job), pass.dst.shape());
        let (span, halo) =
            (RUN * shape.pixel.channels, (self.first().frame.size[0] - 1).div_ceil(RUN));
        let store = |items| Store::new(pass.dst, span, 1, items, tuning);
        let shared = (((span / 4) | 1) * 4 + shape.pixel.channels) * pass.steps.sum.size().max(4);
        let per_item = store(1).local_bytes() + shared;
        let most =
            job.group_size(tuning.items, |_| 0).min(job.device().local_room() / per_item / 8 * 8);
        if most < halo + NARROWEST_GROUP {
            return Err(self.too_large(job));
        }
        let runs = shape.cols.div_ceil(RUN);
        let pieces = runs.div_ceil(most - halo);
        let across = (runs.div_ceil(pieces) + halo).next_multiple_of(NARROWEST_GROUP);
        let group = [across, most / across];
        let groups = [runs.div_ceil(across - halo), shape.rows.div_ceil(group[1])];
        Ok((store(most), Range::of_groups(groups, group)))
    }
}

pub(super) fn in_a_row(weights: &[[&[f64]; 2]]) -> SmallVec<[f64; 32]> {
    let mut all = SmallVec::new();
    weights.as_flattened().iter().for_each(|own| all.extend_from_slice(own));
    all
}
