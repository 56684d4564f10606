//! One launch of a window kernel: what is compiled into it, and its arguments.

use std::ptr::null_mut;

use opencv::core::BORDER_CONSTANT;

use super::frame::Frame;
use super::steps::{Numbers, Steps};
use super::tile::Tile;
use crate::context::Mem;
use crate::error::Result;
use crate::kernel::{Entry, Range, Slot};
use crate::memory::{Job, Surrounded, View};
use crate::ops::access::{Store, alignment};
use crate::ops::pixelwise::{Chain, Code};
use crate::ops::template::{Arguments, Template, kernel_file};
use crate::ops::tuning::Tuning;
use crate::ops::types::encode;
use crate::pixel::{PixelType, ScalarType};
use crate::program::ProgramBuilder;

/// A source as `WINDOW_INPUT` takes it.
#[derive(Clone, Copy)]
pub(super) struct Bordered<'a> {
    pub region: View,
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
    pub fn new(src: &Surrounded, frame: &Frame, before: Option<&'a Chain>) -> Self {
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
        self.before.map_or(self.region.shape().pixel, Chain::result)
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

    /// With the origin further left, by a number of pixels that keeps it as aligned.
    pub fn starting_earlier(mut self, pixels: usize) -> Self {
        self.origin -= (pixels * self.region.shape().pixel.size()) as i32;
        self.bounds[0] += pixels as i32;
        self.bounds[2] += pixels as i32;
        self
    }
}

/// What one launch computes, and where that goes.
pub(super) struct Pass<'a> {
    pub steps: Steps,
    pub result: ScalarType,
    /// One for each window.
    pub numbers: &'a [Numbers],
    pub after: Option<&'a Chain>,
    pub dst: &'a View,
    pub centre: Option<View>,
}

impl Pass<'_> {
    pub fn shared(&self, src: &Bordered<'_>, store: Store, tuning: &Tuning) -> Shared {
        Shared {
            src: src.pixel(),
            before: src.before.map(|chain| chain.code(false)),
            after: self.after.map(|chain| chain.code(false)),
            windows: self.numbers.len(),
            result: self.result,
            is_constant: src.border == BORDER_CONSTANT,
            steps: self.steps,
            store,
            centre_alignment: self
                .centre
                .map_or(1, |centre| alignment(&centre, store.span, tuning)),
        }
    }

    /// `kernel` was built from [`shared`](Self::shared), for a window with these weights.
    pub fn launch(
        &self,
        job: &Job<'_>,
        kernel: &Entry,
        range: Range,
        src: &Bordered<'_>,
        weights: &[f64],
    ) -> Result<()> {
        let fill = encode(&src.fill, src.pixel().scalar);
        let weights = encode(weights, self.steps.weight());
        let table = (!weights.is_empty()).then(|| job.ctx().table(&weights)).transpose()?;
        let arguments = Arguments::default()
            .buffer(src.region.mem)
            .int(src.region.layout.step)
            .slot(Slot::Int(src.origin))
            .int(src.end - 1)
            .value(&src.bounds)
            .slot(Slot::Int(src.border))
            .slot(Slot::Bytes(&fill));
        let arguments = src
            .before
            .into_iter()
            .fold(arguments, |arguments, chain| chain.pass(arguments))
            .output(self.dst)
            .int(self.dst.shape().row_values())
            .int(self.dst.shape().rows)
            .optional_input(self.centre.as_ref())
            .buffer(table.as_deref().map_or(null_mut(), Mem::get))
            .slot(Slot::Bytes(bytemuck::cast_slice(self.numbers)));
        let arguments =
            self.after.into_iter().fold(arguments, |arguments, chain| chain.pass(arguments));
        // SAFETY: every read is guarded or brought within the bounds, every store is guarded, and
        // the table has a weight for each tap.
        unsafe { job.launch(kernel, range, &arguments) }
    }
}

/// What both kernels have compiled in.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Shared {
    src: PixelType,
    before: Option<Code>,
    after: Option<Code>,
    windows: usize,
    result: ScalarType,
    is_constant: bool,
    steps: Steps,
    store: Store,
    centre_alignment: usize,
}

impl Shared {
    fn write<'a>(
        &self,
        program: ProgramBuilder<'a>,
        tuning: &Tuning,
        is_paired: bool,
    ) -> ProgramBuilder<'a> {
        let mut program = self.store.write(program).source(kernel_file!("pixel_steps.cl"));
        if let Some(before) = &self.before {
            program = before.write(program, "before").define("WIDEST_VALUE", before.widest_value());
        }
        if let Some(after) = &self.after {
            program = after.write(program, "after").define("RESULTS(DO)", after.each_input());
        }
        self.steps
            .write(program, tuning.cooperative, is_paired)
            .define("HAS_BEFORE", self.before.is_some())
            .define("HAS_AFTER", self.after.is_some())
            .define("WINDOWS", self.windows)
            .define("RESULT", self.result)
            .define("SRC", self.src.scalar)
            .define("CN", self.src.channels)
            .define("IS_CONSTANT", self.is_constant)
            .define("CENTRE_ALIGNMENT", self.centre_alignment)
            .source(kernel_file!("border.cl"))
    }
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Narrow {
    pub alignment: usize,
    pub size: [usize; 2],
    pub anchor: [usize; 2],
    /// Two bits for each window, or none without weights.
    pub folds: [Option<i32>; 2],
    pub tile: Tile,
    pub shared: Shared,
}

impl Template for Narrow {
    fn kernels(&self, _: &Tuning) -> &'static [&'static str] {
        &["window"]
    }

    fn write<'a>(&self, program: ProgramBuilder<'a>, tuning: &Tuning) -> ProgramBuilder<'a> {
        let program = ["X", "Y"].into_iter().enumerate().fold(program, |program, (axis, name)| {
            program
                .define(&format!("K{name}"), self.size[axis])
                .define(&format!("A{name}"), self.anchor[axis])
                .define(&format!("GROUP_{name}"), self.tile.group[axis])
                .define(&format!("WEIGHTED_{name}"), self.folds[axis].is_some())
                .define(&format!("FOLDS_{name}"), self.folds[axis].unwrap_or(0))
        });
        self.shared
            .write(program, tuning, self.tile.is_paired)
            .define("SRC_ALIGNMENT", self.alignment)
            .define("DOWNWARD", self.tile.downward as usize)
            .define("SHARED_BLOCKS", self.tile.shared_blocks)
            .define(
                "CHUNK_WORDS",
                ["uint", "uint2", "uint4"]
                    [(self.tile.chunk * self.shared.src.scalar.size() / 8).min(2)],
            )
            .define("SPAN", self.shared.store.span)
            .define("ROWS", self.shared.store.rows)
            .source(kernel_file!("window_source.cl"))
            .source(kernel_file!("window.cl"))
    }
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Wide {
    pub width: usize,
    pub anchor: usize,
    pub is_weighted: bool,
    pub shared: Shared,
}

impl Template for Wide {
    fn kernels(&self, _: &Tuning) -> &'static [&'static str] {
        &["row_window"]
    }

    fn write<'a>(&self, program: ProgramBuilder<'a>, tuning: &Tuning) -> ProgramBuilder<'a> {
        self.shared
            .write(program, tuning, false)
            .define("KX", self.width)
            .define("AX", self.anchor)
            .define("WEIGHTED_X", self.is_weighted)
            .define("ITEM_ROWS", tuning.long_span[1])
            .source(kernel_file!("row_window.cl"))
    }
}
