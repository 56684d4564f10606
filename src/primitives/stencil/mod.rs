//! Results that are any function of the values around them, in the same channel.
//!
//! ```c
//! INLINE void slope(Tile tile, Work scale, Out* results) {
//!     *results = SATURATE(Work, Out, scale * (at(tile, 1, 0) - at(tile, -1, 0)));
//! }
//! ```
//!
//! | The function declares | And gets |
//! |---|---|
//! | `Tile tile` | its source: `at(tile, x, y)` is the `In` that far from the first result |
//! | `Out* results` | a block to fill: one result, or [several](Stencil::in_blocks_of) going down |
//! | a number's name | that number, or as `__constant Work*` all of that name |
//!
//! On a GPU the calls for neighbouring blocks are unrolled, so whatever they compute alike is
//! computed once. On a CPU a call is one lane of a vector, so the function should not branch.

mod template;
#[cfg(test)]
mod tests;

use std::ptr::null_mut;
use std::sync::Arc;

use opencv::core::BORDER_CONSTANT;

use self::template::StencilCode;
use super::function::{Function, FunctionCode};
use super::numbers::encode;
use super::point::Chain;
use super::separable::{Bordered, Frame, Tile};
use super::template::Arguments;
use super::tuning::Tuning;
use crate::context::Mem;
use crate::error::{Error, Result};
use crate::memory::{Job, Surrounded, View};
use crate::pixel::ScalarType;

/// The frame is held in registers, so it should be small.
#[derive(Debug, Clone)]
pub(crate) struct Stencil {
    function: Arc<FunctionCode>,
    numbers: Vec<u8>,
    frame: Frame,
    result: ScalarType,
    block_rows: usize,
}

impl Stencil {
    /// The function reads nothing outside `frame`, as that lies around each of its results.
    pub fn new(function: Function, frame: Frame, result: ScalarType) -> Self {
        let mut numbers = Vec::new();
        function.encode(&mut numbers);
        let function = Arc::new(function.code);
        Self { function, numbers, frame, result, block_rows: 1 }
    }

    /// Each call gives this many results, one under another, which can share their work.
    pub fn in_blocks_of(self, block_rows: usize) -> Self {
        Self { block_rows, ..self }
    }

    pub fn frame(&self) -> &Frame {
        &self.frame
    }

    pub fn result(&self) -> ScalarType {
        self.result
    }

    pub fn work(&self) -> ScalarType {
        self.function.work
    }

    /// Each chain has one source, and gives one channel or treats all alike. `src` has the frame's
    /// margin, or none if there are steps before.
    pub fn run(
        &self,
        job: &mut Job<'_>,
        before: Option<&Chain>,
        after: &Chain,
        src: Surrounded,
        dst: &View,
    ) -> Result<()> {
        let apart = job.apart_from(src.whole, dst)?;
        let src = Surrounded { whole: job.loadable(apart)?, ..src };
        let (source, tuning) = (Bordered::new(&src, &self.frame, before), Tuning::of(job));
        let (pixel, shape) = (source.pixel(), dst.shape());
        let [rows, down] = tuning.stencil_heights[pixel.scalar.size().min(4).ilog2() as usize];
        let span = [tuning.window_span[0], rows.next_multiple_of(self.block_rows)];
        let group = [tuning.window_group[0], down];
        let tile = Tile::fitted(job, &self.frame, pixel, dst, span, group, |_, _| 0);
        let tile = tile.ok_or_else(|| {
            let reason = format!("the local memory of {} is too small for it", job.device());
            Error::unsupported("a stencil", reason)
        })?;
        let kernels = job.kernels(&StencilCode {
            function: self.function.clone(),
            before: before.map(|chain| chain.code.clone()),
            after: after.code.clone(),
            src: pixel,
            alignment: source.alignment(tile.chunk, tuning),
            size: self.frame.size,
            anchor: self.frame.anchor,
            is_constant: self.frame.border == BORDER_CONSTANT,
            tile,
            block_rows: self.block_rows,
        })?;

        let fill = encode(&source.fill, pixel.scalar);
        let numbers = (!self.numbers.is_empty()).then(|| job.ctx().table(&self.numbers));
        let numbers = numbers.transpose()?;
        let mut arguments = Arguments::default();
        source.pass(&mut arguments, &fill);
        arguments
            .output(dst)
            .int(shape.row_values())
            .int(shape.rows)
            .buffer(numbers.as_deref().map_or(null_mut(), Mem::get));
        after.pass(&mut arguments);
        // SAFETY: loads are guarded or brought within the source's bounds, stores are guarded, and
        // the function is ours and keeps to its frame and its numbers.
        unsafe { job.launch(&kernels[0], tile.range(shape), &arguments) }
    }
}
