//! One launch of a window kernel: what is compiled into it, and its arguments.

use std::ptr::null_mut;
use std::sync::Arc;

use cl3::memory::{CL_MEM_COPY_HOST_PTR, CL_MEM_READ_ONLY};
use opencv::core::BORDER_CONSTANT;

use super::frame::Frame;
use super::steps::{Numbers, Steps};
use super::tile::Tile;
use crate::context::{Context, Mem};
use crate::error::Result;
use crate::kernel::{Entry, Range, Slot};
use crate::memory::{Job, Surrounded, View};
use crate::ops::access::{Store, alignment};
use crate::ops::template::{Arguments, Template, kernel_file};
use crate::ops::tuning::Tuning;
use crate::ops::types::encode;
use crate::pixel::{PixelType, ScalarType};
use crate::program::{Memo, ProgramBuilder};

/// A source as `WINDOW_INPUT` takes it.
#[derive(Clone, Copy)]
pub(super) struct Bordered {
    pub region: View,
    /// The offset of the pixel that lines up with the destination's first. It need not exist.
    pub origin: i32,
    /// The left, top, right and bottom of the pixels that exist, relative to the origin.
    pub bounds: [i32; 4],
    /// One past their last byte.
    pub end: usize,
    pub border: i32,
    pub fill: [f64; 4],
}

impl Bordered {
    pub fn new(src: &Surrounded, frame: &Frame) -> Self {
        let (region, whole) = (src.view(), src.whole.shape());
        let [left, top] = src.corner.map(|at| -(at as i32));
        Self {
            region,
            origin: region.layout.offset as i32,
            bounds: [left, top, left + whole.cols as i32, top + whole.rows as i32],
            end: src.whole.layout.end(),
            border: frame.border,
            fill: frame.fill,
        }
    }

    /// Of spans in every row that exists, which may be more than the region has.
    pub fn alignment(&self, span: usize, tuning: &Tuning) -> usize {
        let mut every_row = self.region;
        every_row.layout.shape.rows = (self.bounds[3] - self.bounds[1]) as usize;
        alignment(&every_row, span, tuning)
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
    pub numbers: &'a Numbers,
    pub dst: &'a View,
    pub centre: Option<View>,
}

impl Pass<'_> {
    pub fn shared(&self, src: &Bordered, store: Store, tuning: &Tuning) -> Shared {
        Shared {
            src: src.region.shape().pixel,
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
        src: &Bordered,
        weights: &[f64],
    ) -> Result<()> {
        let fill = encode(&src.fill, src.region.shape().pixel.scalar);
        let table = weight_table(job.ctx(), weights, self.steps.weight())?;
        let arguments = Arguments::default()
            .buffer(src.region.mem)
            .int(src.region.layout.step)
            .slot(Slot::Int(src.origin))
            .int(src.end - 1)
            .value(&src.bounds)
            .slot(Slot::Int(src.border))
            .slot(Slot::Bytes(&fill))
            .output(self.dst)
            .int(self.dst.shape().row_values())
            .int(self.dst.shape().rows)
            .optional_input(self.centre.as_ref())
            .buffer(table.as_deref().map_or(null_mut(), Mem::get))
            .value(self.numbers);
        // SAFETY: every read is guarded or brought within the bounds, every store is guarded, and
        // the table has a weight for each tap.
        unsafe { job.launch(kernel, range, &arguments) }
    }
}

/// The weights on the device. Recent tables are kept, so that a repeated call sends nothing.
fn weight_table(ctx: &Context, weights: &[f64], scalar: ScalarType) -> Result<Option<Arc<Mem>>> {
    let bytes = encode(weights, scalar);
    let (flags, data) = (CL_MEM_READ_ONLY | CL_MEM_COPY_HOST_PTR, bytes.as_ptr().cast_mut());
    // SAFETY: the bytes are only read, and before the call returns.
    let send = || unsafe { Mem::create(ctx.as_raw(), flags, bytes.len(), data.cast()) };
    (!weights.is_empty())
        .then(|| ctx.state::<Memo<Vec<u8>, Mem>>().get(&bytes[..], send))
        .transpose()
}

/// What both kernels have compiled in.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Shared {
    src: PixelType,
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
        self.steps
            .write(self.store.write(program), tuning.cooperative, is_paired)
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
                .define(&format!("FOLD_{name}"), self.folds[axis].unwrap_or(0))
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
