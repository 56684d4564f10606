//! What is compiled into the window kernels.

use super::accumulation::Accumulation;
use super::frame::Frame;
use super::tile::Tile;
use crate::pixel::{PixelType, ScalarType};
use crate::primitives::access::Store;
use crate::primitives::point::Code;
use crate::primitives::template::{Template, kernel_file};
use crate::primitives::tuning::Tuning;
use crate::program::ProgramBuilder;

/// What windows over one source compute.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Arithmetic {
    pub src: PixelType,
    pub windows: usize,
    pub result: ScalarType,
    pub is_constant: bool,
    pub steps: Accumulation,
}

impl Arithmetic {
    fn write<'a>(
        &self,
        program: ProgramBuilder<'a>,
        tuning: &Tuning,
        is_paired: bool,
    ) -> ProgramBuilder<'a> {
        self.steps
            .write(program, tuning.cooperative, is_paired)
            .redefine("WINDOWS", self.windows)
            .redefine("RESULT", self.result)
            .redefine("SRC", self.src.scalar)
            .redefine("CN", self.src.channels)
            .redefine("IS_CONSTANT", self.is_constant)
    }
}

/// What every window kernel has.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct CommonCode {
    pub before: Option<Code>,
    pub after: Option<Code>,
    pub arithmetic: Arithmetic,
    pub store: Store,
    pub centre_alignment: usize,
}

impl CommonCode {
    fn write<'a>(
        &self,
        program: ProgramBuilder<'a>,
        tuning: &Tuning,
        is_paired: bool,
    ) -> ProgramBuilder<'a> {
        let mut program = self.store.write(program);
        if let Some(after) = &self.after {
            program = after.write(program, "after").define("RESULTS(DO)", after.each_input());
        }
        write_border(self.arithmetic.write(program, tuning, is_paired), self.before.as_ref())
            .define("HAS_AFTER", self.after.is_some())
            .define("CENTRE_ALIGNMENT", self.centre_alignment)
            .source(kernel_file!("primitives/separable/window_steps.cl"))
    }
}

/// Adds what a kernel needs to take `WINDOW_INPUT`, once `SRC`, `CN` and `IS_CONSTANT` are defined.
pub(crate) fn write_border<'a>(
    mut program: ProgramBuilder<'a>,
    before: Option<&Code>,
) -> ProgramBuilder<'a> {
    if let Some(before) = before {
        program = before.write(program, "before").define("WIDEST_VALUE", before.widest_value());
    }
    program
        .define("HAS_BEFORE", before.is_some())
        .source(kernel_file!("primitives/separable/row_loops.cl"))
        .source(kernel_file!("primitives/stand_in.cl"))
        .source(kernel_file!("primitives/separable/border.cl"))
}

/// Adds `load_row`, for a frame of this size and anchor.
pub(crate) fn write_rows(
    program: ProgramBuilder<'_>,
    size: [usize; 2],
    anchor: [usize; 2],
    chunk_bytes: usize,
) -> ProgramBuilder<'_> {
    program
        .redefine("KX", size[0])
        .redefine("KY", size[1])
        .redefine("AX", anchor[0])
        .redefine("AY", anchor[1])
        .redefine("CHUNK_WORDS", words(chunk_bytes))
        .source(kernel_file!("primitives/separable/source_rows.cl"))
}

/// Where the taps of windows over one source lie.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Taps {
    size: [usize; 2],
    anchor: [usize; 2],
    /// Two bits for each window, or none without weights.
    folds: [Option<i32>; 2],
}

impl Taps {
    /// Each window has its weights across, and down.
    pub fn new(frame: &Frame, weights: &[[&[f64]; 2]]) -> Self {
        let folds = |axis: usize| {
            weights.iter().rev().try_fold(0, |all, own| Some(all << 2 | fold(own[axis])?))
        };
        Self { size: frame.size, anchor: frame.anchor, folds: [0, 1].map(folds) }
    }

    fn write<'a>(&self, program: ProgramBuilder<'a>, chunk_bytes: usize) -> ProgramBuilder<'a> {
        let program = ["X", "Y"].into_iter().enumerate().fold(program, |program, (axis, name)| {
            program
                .redefine(&format!("WEIGHTED_{name}"), self.folds[axis].is_some())
                .redefine(&format!("FOLDS_{name}"), self.folds[axis].unwrap_or(0))
        });
        write_rows(program, self.size, self.anchor, chunk_bytes)
            .source(kernel_file!("primitives/separable/window_rows.cl"))
    }
}

/// 1 if the weights mirror, 2 if they mirror with the sign changed, 0 if neither; none if empty.
fn fold(weights: &[f64]) -> Option<i32> {
    let mirrors = |sign: i32| {
        weights.iter().zip(weights.iter().rev()).all(|(a, b)| *a == f64::from(sign) * b)
    };
    (!weights.is_empty())
        .then(|| [1, -1].into_iter().position(mirrors).map_or(0, |at| at as i32 + 1))
}

fn words(bytes: usize) -> &'static str {
    ["uint", "uint2", "uint4"][(bytes / 8).min(2)]
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Narrow {
    pub alignment: usize,
    pub taps: Taps,
    pub tile: Tile,
    pub shared: CommonCode,
    pub second: Option<Second>,
}

/// Windows over the result of the first ones.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Second {
    pub between: Code,
    pub taps: Taps,
    pub arithmetic: Arithmetic,
}

impl Template for Narrow {
    fn kernels(&self, _: &Tuning) -> &'static [&'static str] {
        &["window"]
    }

    fn write<'a>(&self, program: ProgramBuilder<'a>, tuning: &Tuning) -> ProgramBuilder<'a> {
        let Self { tile, shared, .. } = self;
        let is_paired = |of: &Arithmetic| tile.can_pair && of.steps.can_pair(of.src.scalar);
        let chunk_bytes = |of: &Arithmetic| tile.chunk * of.src.scalar.size();
        let program = shared.write(program, tuning, is_paired(&shared.arithmetic));
        let program = self.taps.write(program, chunk_bytes(&shared.arithmetic));
        let mut program = tile
            .write(program, self.alignment, tuning)
            .define("DOWNWARD", tile.downward.name())
            .define("SHARED_BLOCKS", tile.shared_blocks);
        if let Some(Second { between, taps, arithmetic }) = &self.second {
            program = between
                .write(program, "between")
                .define("FIRST_RESULTS(DO)", between.each_input())
                .define("BETWEEN", arithmetic.src.scalar)
                .define("BETWEEN_WORDS", words(chunk_bytes(arithmetic)))
                .source(kernel_file!("primitives/separable/first_window.cl"));
            program = arithmetic.write(program, tuning, is_paired(arithmetic));
            program = taps.write(program, chunk_bytes(arithmetic));
        }
        program.source(kernel_file!("primitives/separable/window.cl"))
    }
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Wide {
    pub width: usize,
    pub anchor: usize,
    pub is_weighted: bool,
    pub shared: CommonCode,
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
            .source(kernel_file!("primitives/separable/row_window.cl"))
    }
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Small {
    pub size: [usize; 2],
    pub anchor: [usize; 2],
    pub is_weighted: bool,
    pub strip: Strip,
    pub shared: CommonCode,
}

impl Template for Small {
    fn kernels(&self, _: &Tuning) -> &'static [&'static str] {
        &["small_window"]
    }

    fn write<'a>(&self, program: ProgramBuilder<'a>, tuning: &Tuning) -> ProgramBuilder<'a> {
        let program = self.shared.write(program, tuning, false);
        let program = ["X", "Y"].into_iter().enumerate().fold(program, |program, (axis, name)| {
            program
                .define(&format!("K{name}"), self.size[axis])
                .define(&format!("A{name}"), self.anchor[axis])
                .define(&format!("GROUP_{name}"), self.strip.group[axis])
        });
        program
            .define("WEIGHTED", self.is_weighted)
            .define("MAKERS", self.strip.makers)
            .source(kernel_file!("primitives/separable/small_window.cl"))
    }
}

/// The work-items in a row of a group, and those among them that make results.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Strip {
    pub group: [usize; 2],
    pub makers: usize,
}
