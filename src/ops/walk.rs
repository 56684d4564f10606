//! The host's side of `spans.cl`: a whole image, under a mask, shared out among a few groups.

use std::fmt::Display;

use opencv::core::UMat;

use super::access::{WIDEST_ACCESS, alignment};
use super::template::{Arguments, kernel_file};
use super::tuning::Tuning;
use super::types::expect_shape;
use crate::error::Result;
use crate::memory::{Image, Job, SOURCE, View};
use crate::pixel::PixelType;
use crate::program::ProgramBuilder;

/// For a `mask` argument: every pixel counts.
pub const NO_MASK: Option<&UMat> = None;

const MASK: &dyn Display = &"the mask";

impl<'a> Job<'a> {
    /// Reads a source and its mask, which is 8UC1 and of the same size.
    pub(super) fn read_masked(
        &mut self,
        src: Image<'a>,
        mask: Option<Image<'a>>,
    ) -> Result<(View, Option<View>)> {
        let shape = src.flat_shape(SOURCE)?.with_pixel(PixelType::BYTE);
        mask.map_or(Ok(()), |mask| expect_shape(mask, shape, MASK))?;
        Ok((self.read(src, SOURCE)?, mask.map(|mask| self.read(mask, MASK)).transpose()?))
    }
}

pub(super) struct Walk {
    src: View,
    mask: Option<View>,
    pub spans: Spans,
}

/// What is compiled in.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Spans {
    pub pixel: PixelType,
    pixels: usize,
    alignment: usize,
    mask_alignment: Option<usize>,
}

impl Walk {
    pub fn new(job: &mut Job<'_>, src: View, mask: Option<View>) -> Result<Self> {
        let (mut src, mut mask) =
            (job.loadable(src)?, mask.map(|mask| job.loadable(mask)).transpose()?);
        if let (Some(one_row), true) =
            (src.as_one_row(), mask.is_none_or(|mask| mask.layout.is_continuous()))
        {
            (src, mask) = (one_row, mask.and_then(|mask| mask.as_one_row()));
        }
        let (tuning, pixel) = (Tuning::of(job), src.shape().pixel);
        let vectors = if pixel.channels == 3 { 3 } else { 1 };
        // Each span ends in 64-bit additions, which a few bytes do not repay.
        let least = if pixel.scalar.size() == 1 { 8 } else { 4 };
        let pixels = match tuning.cooperative {
            true => (vectors * WIDEST_ACCESS / pixel.size()).max(least),
            false => tuning.long_span[0],
        };
        let spans = Spans {
            pixel,
            pixels,
            alignment: alignment(&src, pixels * pixel.channels, tuning),
            mask_alignment: mask.map(|mask| alignment(&mask, pixels, tuning)),
        };
        Ok(Self { src, mask, spans })
    }

    /// How many groups of `items` to launch, at `per_unit` for each compute unit.
    pub fn groups(&self, job: &Job<'_>, items: usize, per_unit: usize) -> usize {
        let shape = self.src.shape();
        let spans = shape.cols.div_ceil(self.spans.pixels) * shape.rows;
        spans.div_ceil(items).min(per_unit * job.device().compute_units as usize).max(1)
    }

    /// `WALK_INPUT`.
    pub fn arguments(&self) -> Arguments<'static> {
        let shape = self.src.shape();
        let mut arguments = Arguments::default();
        arguments
            .input(&self.src)
            .optional_input(self.mask.as_ref())
            .int(shape.cols)
            .int(shape.rows);
        arguments
    }
}

impl Spans {
    pub fn write<'a>(&self, program: ProgramBuilder<'a>) -> ProgramBuilder<'a> {
        program
            .define("SRC", self.pixel.scalar)
            .define("CN", self.pixel.channels)
            .define("PIXELS", self.pixels)
            .define("SRC_ALIGNMENT", self.alignment)
            .define("HAS_MASK", self.mask_alignment.is_some())
            .define("MASK_ALIGNMENT", self.mask_alignment.unwrap_or(1))
            .source(kernel_file!("spans.cl"))
    }
}
