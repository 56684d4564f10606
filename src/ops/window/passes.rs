//! Runs a separable window: in one pass if it is narrow, otherwise down and then across.

use super::frame::Frame;
use super::launch::{Bordered, Narrow, Pass, Wide};
use super::steps::{Finish, Numbers, Steps};
use super::tile::Tile;
use crate::context::Context;
use crate::error::{Error, Result};
use crate::kernel::Range;
use crate::memory::{DESTINATION, Image, ImageMut, Job, Shape, Surrounded, View};
use crate::ops::access::{NARROWEST_GROUP, Store, WIDEST_ACCESS};
use crate::ops::tuning::Tuning;
use crate::pixel::{PixelType, ScalarType};

/// The pixels in one work-item's run in `row_window.cl`.
const RUN: usize = 8;

/// A window operation, ready to run.
pub(super) struct Window {
    pub operation: &'static str,
    pub frame: Frame,
    pub steps: Steps,
    pub numbers: Numbers,
    /// Across, and down. Both are empty for a window without weights.
    pub weights: [Vec<f64>; 2],
    pub result: PixelType,
}

impl Window {
    /// Applies the window to a caller's images. `src` has been checked.
    #[track_caller]
    pub fn apply(&self, src: Image<'_>, dst: ImageMut<'_>, ctx: &Context) -> Result<()> {
        ctx.job(|job| {
            let (src, dst) = self.acquire(job, src, dst)?;
            self.run(job, src, &dst)
        })
    }

    pub fn acquire<'a>(
        &self,
        job: &mut Job<'a>,
        src: Image<'a>,
        dst: ImageMut<'a>,
    ) -> Result<(Surrounded, View)> {
        if self.steps.finish == Finish::LargeMean {
            job.require(self.operation, ScalarType::Double)?;
        }
        let src = job.read_surrounded(src, self.frame.margin())?;
        Ok((src, job.create(dst, src.region.with_pixel(self.result), DESTINATION)?))
    }

    fn is_weighted(&self) -> bool {
        !self.weights[0].is_empty()
    }

    /// With two passes, all of the source is read before any result is written.
    pub fn has_two_passes(&self, job: &Job<'_>) -> bool {
        self.frame.size[0] > Tuning::of(job).longest_short_window(self.is_weighted())
    }

    pub fn run(&self, job: &mut Job<'_>, mut src: Surrounded, dst: &View) -> Result<()> {
        let has_two_passes = self.has_two_passes(job);
        if !has_two_passes || self.steps.has_centre() {
            src.whole = job.apart_from(src.whole, dst)?;
        }
        src.whole = job.loadable(src.whole)?;
        let centre = self.steps.has_centre().then(|| src.view());
        let [across, down] = &self.weights;
        let last = Pass { steps: self.steps, numbers: &self.numbers, dst, centre };
        let source = Bordered::new(&src, &self.frame);
        if !has_two_passes {
            return self.narrow(job, &source, self.frame, [across, down], &last);
        }

        // The first pass covers every column that exists. Whole vectors of them before the
        // region keep the loads of both passes aligned.
        let (whole, left) = (src.whole.shape(), src.corner[0]);
        let margin = left.next_multiple_of(WIDEST_ACCESS);
        let cols = (margin + whole.cols - left).next_multiple_of(WIDEST_ACCESS);
        let shape = Shape::new(src.region.rows, cols, self.result.with_scalar(self.steps.column));
        let columns = job.scratch_image(shape, &"the intermediate image")?;
        let steps =
            Steps::all_in(self.steps.column, self.steps.lift, self.steps.combine, Finish::Kept);
        let first = Pass { steps, numbers: &self.numbers, dst: &columns, centre: None };
        let frame = Frame {
            size: [1, self.frame.size[1]],
            anchor: [0, self.frame.anchor[1]],
            ..self.frame
        };
        self.narrow(job, &source.starting_earlier(margin), frame, [&[], down], &first)?;

        let combined = Surrounded {
            whole: columns,
            corner: [margin, 0],
            region: src.region.with_pixel(shape.pixel),
        };
        self.wide(
            job,
            &Bordered { bounds: source.bounds, ..Bordered::new(&combined, &self.frame) },
            &last,
        )?;
        job.recycle(columns.mem);
        Ok(())
    }

    /// `window.cl`.
    fn narrow(
        &self,
        job: &Job<'_>,
        src: &Bordered,
        frame: Frame,
        weights: [&[f64]; 2],
        pass: &Pass<'_>,
    ) -> Result<()> {
        let (tuning, pixel, shape) = (Tuning::of(job), src.region.shape().pixel, pass.dst.shape());
        let tile = Tile::choose(job, &frame, self.is_weighted(), pixel, &pass.steps, pass.dst);
        let tile @ Tile { group, store, .. } = tile.ok_or_else(|| self.too_large(job))?;
        let kernels = job.kernels(&Narrow {
            alignment: src.alignment(tile.chunk, tuning),
            size: frame.size,
            anchor: frame.anchor,
            folds: weights.map(fold),
            tile,
            shared: pass.shared(src, store, tuning),
        })?;
        let groups = [
            shape.row_values().div_ceil(store.span * group[0]),
            shape.rows.div_ceil(store.rows * group[1]),
        ];
        pass.launch(job, &kernels[0], Range::of_groups(groups, group), src, &weights.concat())
    }

    /// `row_window.cl`.
    fn wide(&self, job: &Job<'_>, columns: &Bordered, pass: &Pass<'_>) -> Result<()> {
        let (tuning, shape) = (Tuning::of(job), pass.dst.shape());
        let (store, range) = if tuning.cooperative {
            self.wide_groups(job, pass)?
        } else {
            let [span, rows] = [tuning.long_span[0] / 2, tuning.long_span[1]];
            let groups = [shape.row_values().div_ceil(span), shape.rows.div_ceil(rows)];
            (Store::new(pass.dst, span, 1, 1, tuning), Range::of_groups(groups, [1, 1]))
        };
        let kernels = job.kernels(&Wide {
            width: self.frame.size[0],
            anchor: self.frame.anchor[0],
            is_weighted: self.is_weighted(),
            shared: pass.shared(columns, store, tuning),
        })?;
        pass.launch(job, &kernels[0], range, columns, &self.weights[0])
    }

    fn too_large(&self, job: &Job<'_>) -> Error {
        let reason =
            format!("{} has too little local memory for a window this large", job.device());
        Error::unsupported(self.operation, reason)
    }

    /// Cuts rows into equal pieces, each with the runs that its last window reaches into.
    fn wide_groups(&self, job: &Job<'_>, pass: &Pass<'_>) -> Result<(Store, Range)> {
        let (tuning, shape) = (Tuning::of(job), pass.dst.shape());
        let (span, halo) = (RUN * shape.pixel.channels, (self.frame.size[0] - 1).div_ceil(RUN));
        let store = |items| Store::new(pass.dst, span, 1, items, tuning);
        let shared = (((span / 4) | 1) * 4 + shape.pixel.channels) * pass.steps.sum.size().max(4);
        let per_item = store(1).local_bytes() + shared;
        let most = job
            .group_size(tuning.items, |_| 0)
            .min(job.device().local_memory as usize / per_item / 8 * 8);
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

/// 1 if the weights mirror, -1 if they mirror with the sign changed, 0 if neither; none if empty.
fn fold(weights: &[f64]) -> Option<i32> {
    let mirrors = |sign: i32| {
        weights.iter().zip(weights.iter().rev()).all(|(a, b)| *a == f64::from(sign) * b)
    };
    (!weights.is_empty()).then(|| [1, -1].into_iter().find(|&sign| mirrors(sign)).unwrap_or(0))
}
