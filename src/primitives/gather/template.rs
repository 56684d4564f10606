//! What is compiled into a gather's kernel.

use std::sync::Arc;

use super::Interpolation;
use crate::pixel::ScalarType;
use crate::primitives::function::FunctionCode;
use crate::primitives::point::Code;
use crate::primitives::template::{Template, kernel_file};
use crate::primitives::tuning::Tuning;
use crate::program::ProgramBuilder;

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct GatherCode {
    pub function: Arc<FunctionCode>,
    pub interpolation: Interpolation,
    pub sampler: SamplerCode,
    pub steps: Code,
    pub takes_crops: bool,
    pub is_planar: bool,
    pub block: Block,
    /// A block goes through local memory, and is stored as aligned vectors.
    pub is_staged: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum SamplerCode {
    Scaled,
    Warped { edge: Edge, is_tiled: bool, alignment: usize },
}

/// The borders that need code of their own.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Edge {
    StandIn,
    Constant,
    Transparent { keeps_pixels: bool },
}

/// The part of the result that one work-group makes.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Block {
    /// Its work-items: across, and down.
    pub group: [usize; 2],
    /// Each one's pixels.
    pub span: [usize; 2],
}

impl Block {
    pub fn size(self) -> [usize; 2] {
        [0, 1].map(|axis| self.group[axis] * self.span[axis])
    }
}

impl SamplerCode {
    /// The 16-byte entries that it keeps in local memory.
    pub fn local_entries(self, block: Block) -> usize {
        let [cols, rows] = block.size();
        match self {
            Self::Scaled => cols + rows,
            // Enough for a block that is turned by any angle, at about its own scale.
            Self::Warped { is_tiled, .. } => {
                usize::from(is_tiled) * (cols * rows * 5 / 8).min(4096)
            }
        }
    }
}

impl Template for GatherCode {
    fn kernels(&self, _: &Tuning) -> &'static [&'static str] {
        &["gather"]
    }

    fn write<'a>(&self, program: ProgramBuilder<'a>, _: &Tuning) -> ProgramBuilder<'a> {
        let (source, is_linear) =
            (self.steps.inputs[0].scalar, self.interpolation == Interpolation::Linear);
        let place = self.function.call("place_for", "warp->numbers", "axis", |parameter| {
            let cast = if parameter.is_pointer { "(__global const void*)" } else { "" };
            format!("{cast}{}", parameter.name)
        });
        let program = self
            .steps
            .write(program, "steps")
            .define("WIDEST_VALUE", self.steps.widest_value())
            .define("SRC", source)
            .define("DST", self.steps.result().scalar)
            .define("DST_CN", self.steps.result().channels)
            .define("LINEAR", is_linear)
            .define("PACKED", is_linear && source == ScalarType::UChar)
            .define("FRACTION_BITS", self.interpolation.fraction_bits())
            .define("PLACE", place)
            .define("GROUP_X", self.block.group[0])
            .define("GROUP_Y", self.block.group[1])
            .define("PIXELS", self.block.span[0])
            .define("ITEM_ROWS", self.block.span[1])
            .define("TAKES_CROPS", self.takes_crops)
            .define("PLANAR", self.is_planar)
            .define("STAGED", self.is_staged)
            .source(kernel_file!("primitives/gather/taps.cl"));
        let program = self.function.define(program, "place_for", &[]);
        let program = match self.sampler {
            SamplerCode::Scaled => program
                .define("MAY_ALIAS", false)
                .source(kernel_file!("primitives/gather/scaled.cl")),
            SamplerCode::Warped { edge, alignment, .. } => {
                let keeps_pixels = edge == Edge::Transparent { keeps_pixels: true };
                program
                    .define("NUMBERS", self.function.field("numbers"))
                    .define("IS_CONSTANT", edge != Edge::StandIn)
                    .define("IS_TRANSPARENT", matches!(edge, Edge::Transparent { .. }))
                    .define("KEEPS_PIXELS", keeps_pixels)
                    .define("MAY_ALIAS", keeps_pixels)
                    .define("TILE_QUADS", self.sampler.local_entries(self.block))
                    .define("ALIGNMENT", alignment)
                    .source(kernel_file!("primitives/stand_in.cl"))
                    .source(kernel_file!("primitives/gather/warped.cl"))
            }
        };
        program.source(kernel_file!("primitives/gather/gather.cl"))
    }
}
