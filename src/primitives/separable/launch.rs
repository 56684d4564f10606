//! One launch of a window kernel, and its arguments.

use std::ptr::null_mut;
use std::sync::Arc;

use opencv::core::BORDER_CONSTANT;

use super::accumulation::{Accumulation, Numbers};
use super::frame::Frame;
use super::templates::{Arithmetic, CommonCode};
use crate::context::Mem;
use crate::error::Result;
use crate::kernel::{Range, SharedKernel, Slot};
use crate::memory::{Job, Surrounded, View};
use crate::pixel::{PixelType, ScalarType};
use crate::primitives::access::{Store, alignment};
use crate::primitives::numbers::encode;
use crate::primitives::point::Chain;
use crate::primitives::template::Arguments;
use crate::primitives::tuning::Tuning;

/// The windows that can share one pass over a source.
pub(crate) const MOST_WINDOWS: usize = 2;

/// A source as `WINDOW_INPUT` takes it.
#[derive(Clone, Copy)]
pub(crate) struct Bordered<'a> {
    pub region: View<'a>,
    /// What is done to each pixel as it is loaded.
    pub before: Option<&'a Chain>,
    /// The offset of the pixel that lines up with the destination's first. It need not exist.
    pub origin: i32,
    /// The left, top, right and bottom of the pixels that exist, relative to the origin.
    pub bounds: [i32; 4],
    /// One past their last byte.
    pub end: usize,
    pub border: i32,
    pub fill: [f64; 4],
}

impl<'a> Bordered<'a> {
    pub fn new(src: &Surrounded<'a>, frame: &Frame, before: Option<&'a Chain>) -> Self {
        let (region, whole) = (src.view(), src.whole.shape());
        let [left, top] = src.corner.map(|at| -(at as i32));
        Self {
            region,
            before,
            origin: region.layout.offset as i32,
            bounds: [left, top, left + whole.cols as i32, top + whole.rows as i32],
            end: src.whole.layout.end(),
            border: frame.border,
            fill: frame.fill,
        }
    }

    /// The type that the window sees.
    pub fn pixel(&self) -> PixelType {
        self.before.map_or(self.region.shape().pixel, |chain| chain.result)
    }

    /// Of spans in every row that exists, which may be more than the region has.
    pub fn alignment(&self, span: usize, tuning: &Tuning) -> usize {
        let mut every_row = self.region;
        every_row.layout.shape.rows = (self.bounds[3] - self.bounds[1]) as usize;
        alignment(
            &every_row,
            span * self.region.shape().pixel.channels / self.pixel().channels,
            tuning,
        )
    }

    /// Adds `WINDOW_INPUT`. `fill` is its own, encoded in the type that the window sees.
    pub fn pass<'b>(&'b self, arguments: &mut Arguments<'b>, fill: &'b [u8]) {
        arguments
            .image(self.region.mem, self.region.layout.step, self.origin, self.end)
            .value(&self.bounds)
            .slot(Slot::Int(self.border))
            .slot(Slot::Bytes(fill));
        if let Some(before) = self.before {
            before.pass(arguments);
        }
    }

    /// With the origin further left, by a number of pixels that keeps it as aligned.
    pub fn starting_earlier(mut self, pixels: usize) -> Self {
        self.origin -= (pixels * self.region.shape().pixel.size()) as i32;
        self.bounds[0] += pixels as i32;
        self.bounds[2] += pixels as i32;
        self
    }
}

/// What one launch computes, and where that goes.
#[derive(Clone, Copy)]
pub(super) struct WindowLaunch<'a> {
    pub steps: Accumulation,
    pub result: ScalarType,
    pub windows: usize,
    pub numbers: [Numbers; MOST_WINDOWS],
    pub after: Option<&'a Chain>,
    pub dst: &'a View<'a>,
    pub centre: Option<View<'a>>,
}

impl WindowLaunch<'_> {
    pub fn arithmetic(&self, src: PixelType, border: i32) -> Arithmetic {
        let Self { windows, result, steps, .. } = *self;
        Arithmetic { src, windows, result, is_constant: border == BORDER_CONSTANT, steps }
    }

    pub fn shared(&self, src: &Bordered<'_>, store: Store, tuning: &Tuning) -> CommonCode {
        CommonCode {
            before: src.before.map(|chain| chain.code.clone()),
            after: self.after.map(|chain| chain.code.clone()),
            arithmetic: self.arithmetic(src.pixel(), src.border),
            store,
            centre_alignment: self
                .centre
                .map_or(1, |centre| alignment(&centre, store.span, tuning)),
        }
    }

    pub fn send(&self, job: &Job<'_>, weights: &[f64]) -> Result<Option<Arc<Mem>>> {
        let weights = encode(weights, self.steps.weight());
        (!weights.is_empty()).then(|| job.ctx().table(&weights)).transpose()
    }

    /// Adds the windows' weights and numbers, and the chain after them.
    pub fn pass<'a>(&'a self, arguments: &mut Arguments<'a>, weights: Option<&Mem>) {
        arguments.buffer(weights.map_or(null_mut(), Mem::get)).value(&self.numbers);
        if let Some(after) = self.after {
            after.pass(arguments);
        }
    }

    /// `kernel` was built from [`shared`](Self::shared), for a window with these weights, and takes
    /// `further` arguments after those that all have.
    pub fn launch(
        &self,
        job: &Job<'_>,
        kernel: &SharedKernel,
        range: Range,
        src: &Bordered<'_>,
        weights: &[f64],
        further: Option<&Arguments<'_>>,
    ) -> Result<()> {
        let fill = encode(&src.fill, src.pixel().scalar);
        let table = self.send(job, weights)?;
        let mut arguments = Arguments::default();
        src.pass(&mut arguments, &fill);
        arguments
            .output(self.dst)
            .int(self.dst.shape().row_values())
            .int(self.dst.shape().rows)
            .optional_input(self.centre.as_ref());
        self.pass(&mut arguments, table.as_deref());
        if let Some(further) = further {
            arguments.then(further);
        }
        // SAFETY: every read is guarded or brought within the bounds, every store is guarded, and
        // the table has a weight for each tap.
        unsafe { job.launch(kernel, range, &arguments) }
    }
}
