//! What is compiled into a stencil's kernel.

use std::sync::Arc;

use crate::pixel::{PixelType, ScalarType};
use crate::primitives::function::FunctionCode;
use crate::primitives::point::Code;
use crate::primitives::separable::{Tile, write_border, write_rows};
use crate::primitives::template::{Template, kernel_file};
use crate::primitives::tuning::Tuning;
use crate::program::{ProgramBuilder, Source};

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct StencilCode {
    pub function: Arc<FunctionCode>,
    pub before: Option<Code>,
    pub after: Code,
    /// The type that the function sees.
    pub src: PixelType,
    pub alignment: usize,
    pub size: [usize; 2],
    pub anchor: [usize; 2],
    pub is_constant: bool,
    pub tile: Tile,
    pub block_rows: usize,
}

impl Template for StencilCode {
    fn kernels(&self, _: &Tuning) -> &'static [&'static str] {
        &["stencil"]
    }

    fn write<'a>(&self, program: ProgramBuilder<'a>, tuning: &Tuning) -> ProgramBuilder<'a> {
        let Self { function, after, src, tile, .. } = self;
        // A GPU's registers gain nothing from types narrower than 32 bits.
        let is_widened = tuning.cooperative && src.scalar.size() < 4;
        let mut program = after
            .write(tile.store.write(program), "after")
            .define("SRC", src.scalar)
            .define("CN", src.channels)
            .define("IS_CONSTANT", self.is_constant)
            .define("HELD", if is_widened { ScalarType::Int } else { src.scalar })
            .define("RESULT", after.inputs[0].scalar)
            .define("NUMBER", function.work)
            .define("BLOCK_ROWS", self.block_rows)
            .define("PAIRED", false);
        if self.before.is_none() {
            program = program.define("WIDEST_VALUE", src.scalar.size());
        }
        let program = write_border(program, self.before.as_ref());
        let program = write_rows(program, self.size, self.anchor, tile.chunk * src.scalar.size());
        let program = tile
            .write(program, self.alignment, tuning)
            .source(kernel_file!("primitives/stencil/tile.cl"));
        // The compiler names what nothing fills, such as the channel for a number that has several.
        let call = function.call("stencil_function", "numbers", "channel", |own| own.name.clone());
        let compute = format!(
            "INLINE void compute(Tile tile, Out* results, __constant NUMBER* numbers) {{ {call}; }}"
        );
        function
            .define(program, "stencil_function", &[])
            .source(Source::named("<call>", compute))
            .source(kernel_file!("primitives/stencil/stencil.cl"))
    }
}
