//! Runs one window on the result of another: in one launch if both are small.

use opencv::core::BORDER_WRAP;

use super::launch::{Bordered, WindowLaunch};
use super::passes::{Fused, in_a_row};
use super::templates::{Narrow, Second, Taps};
use super::tile::{Tile, halo};
use super::window::Window;
use crate::error::Result;
use crate::kernel::{Range, Slot};
use crate::memory::{DESTINATION, Job, Surrounded, View};
use crate::primitives::numbers::encode;
use crate::primitives::template::Arguments;
use crate::primitives::tuning::Tuning;

impl Window {
    /// Whether `second` can take this window's results from local memory.
    pub fn nests_in(&self, second: &Self, tuning: &Tuning) -> bool {
        let [a, b] = [self, second].map(|window| window.frame.size[0].max(window.frame.size[1]));
        let is_small =
            [a, b, a + b].into_iter().zip(tuning.nested_window).all(|(is, most)| is <= most);
        // What stands in for a pixel past the edge is then always in the same tile.
        let stays_near = second.frame.border != BORDER_WRAP
            && second.frame.anchor == second.frame.size.map(|side| side / 2);
        is_small && stays_near && !self.has_centre() && !second.has_centre()
    }
}

/// The first windows have a chain after them, if only an empty one. The second have no steps before
/// them, and see only its result.
pub(crate) struct Nested<'a> {
    pub first: Fused<'a>,
    pub second: Fused<'a>,
}

impl Nested<'_> {
    /// `src` is as for [`Fused::run`].
    pub fn run(&self, job: &mut Job<'_>, src: Surrounded, dst: &View) -> Result<()> {
        let Self { first, second } = self;
        if let Some(tile) = self.tile(job, &src, dst) {
            return self.in_one_launch(job, src, dst, tile);
        }
        let between = job.scratch.image(src.region.with_pixel(first.result()), DESTINATION)?;
        first.run(job, src, &between)?;
        second.run(job, Surrounded::isolated(between), dst)?;
        // SAFETY: the second window, which alone reads this image, is queued.
        unsafe { job.scratch.recycle(between.mem) };
        Ok(())
    }

    fn tile(&self, job: &Job<'_>, src: &Surrounded, dst: &View) -> Option<Tile> {
        let Self { first, second } = self;
        if !first.first().nests_in(second.first(), Tuning::of(job)) {
            return None;
        }
        let seen = first.before.map_or(src.region.pixel, |chain| chain.result);
        let first_window = (&first.first().frame, seen, &first.steps());
        let second_window = (&second.first().frame, first.result(), &second.steps());
        let has_siblings = first.windows.len() + second.windows.len() > 2;
        Tile::for_two(job, [first_window, second_window], has_siblings, dst)
    }

    /// `first_window.cl`, as the load step of `window.cl`.
    fn in_one_launch(
        &self,
        job: &mut Job<'_>,
        src: Surrounded,
        dst: &View,
        tile: Tile,
    ) -> Result<()> {
        let (Self { first, second }, tuning) = (self, Tuning::of(job));
        let whole = job.apart_from(src.whole, dst).and_then(|apart| job.loadable(apart))?;
        let src = Surrounded { whole, ..src };
        let source = Bordered::new(&src, &first.first().frame, first.before);
        let (frame, pixel) = (&second.first().frame, first.result());
        let inner = first.last_pass(dst, None);
        let outer = second.last_pass(dst, None);
        let kernels = job.kernels(&Narrow {
            alignment: source.alignment(tile.chunk, tuning),
            taps: Taps::new(&first.first().frame, &first.weights()),
            tile,
            shared: WindowLaunch { after: outer.after, ..inner }
                .shared(&source, tile.store, tuning),
            second: Some(Second {
                between: first.after.expect("the first windows have a chain").code.clone(),
                taps: Taps::new(frame, &second.weights()),
                arithmetic: outer.arithmetic(pixel, frame.border),
            }),
        })?;

        let weights = inner.send(job, &in_a_row(&first.weights()))?;
        let fill = encode(&frame.fill, pixel.scalar);
        let mut further = Arguments::default();
        inner.pass(&mut further, weights.as_deref());
        further.slot(Slot::Int(frame.border)).slot(Slot::Bytes(&fill));
        let ([across, down], shape) = (tile.share(), dst.shape());
        let groups = [
            shape.row_values().div_ceil(across - halo(frame, pixel, tile.chunk)),
            shape.rows.div_ceil(down - (frame.size[1] - 1)),
        ];
        let range = Range::of_groups(groups, tile.group);
        outer.launch(job, &kernels[0], range, &source, &in_a_row(&second.weights()), Some(&further))
    }
}
