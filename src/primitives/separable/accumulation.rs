//! What a window computes, in the terms of `window_steps.cl`, and the types that hold it.

use bytemuck::{Pod, Zeroable};

use crate::pixel::ScalarType::{self, Float, Int, Long, Short, UInt, UShort};
use crate::primitives::numbers::Combine;
use crate::program::ProgramBuilder;

/// How a value becomes a total.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Lift {
    AsItIs,
    ToFloat,
    /// A float divided by 2 to this power, which is exact and keeps a sum of large values finite.
    Shrunk(u32),
    /// The value and its square, side by side.
    Moments,
}

/// How a total becomes a result.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Finish {
    Kept,
    Fixed {
        shift: u32,
        ties_to_even: bool,
        is_in_range: bool,
    },
    Scaled,
    /// As `Scaled`, but rounding cannot take a mean of finite floats to infinity.
    FloatMean,
    SmallMean,
    LargeMean,
    Sauvola,
}

/// The part that is compiled in.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Accumulation {
    pub lift: Lift,
    pub combine: Combine,
    /// The narrowest types for the total of a row of the window, of a column, and of all of it.
    pub row: ScalarType,
    pub column: ScalarType,
    pub sum: ScalarType,
    pub finish: Finish,
    /// The result is whether the pixel is above what `finish` gives.
    pub is_adaptive: bool,
}

/// The struct of the same name in the kernels.
#[repr(C)]
#[derive(Debug, Clone, Copy, Default, Pod, Zeroable)]
pub(crate) struct Numbers {
    pub bias: i64,
    pub scale: f32,
    pub delta: f32,
    pub multiplier: i32,
    pub threshold: i32,
    pub above: i32,
    pub below: i32,
}

impl Accumulation {
    /// One that keeps values of one type throughout.
    pub fn all_in(scalar: ScalarType, lift: Lift, combine: Combine, finish: Finish) -> Self {
        Self { lift, combine, row: scalar, column: scalar, sum: scalar, finish, is_adaptive: false }
    }

    /// Whether two totals of such values can share a 32-bit word without meeting.
    pub fn can_pair(&self, src: ScalarType) -> bool {
        (src, self.combine, self.row, self.sum) == (ScalarType::UChar, Combine::Sum, UShort, UShort)
    }

    pub fn has_centre(&self) -> bool {
        self.is_adaptive || self.finish == Finish::Sauvola
    }

    pub fn write<'a>(
        &self,
        program: ProgramBuilder<'a>,
        is_cooperative: bool,
        is_paired: bool,
    ) -> ProgramBuilder<'a> {
        let (finish, program) = match self.finish {
            Finish::Fixed { shift, ties_to_even, is_in_range } => {
                let rounded = if ties_to_even { "ROUNDED_EVEN" } else { "ROUNDED_UP" };
                let program =
                    program.redefine("SHIFT", shift as usize).redefine("ROUNDED", rounded);
                ("FIXED", program.redefine("IN_RANGE", is_in_range))
            }
            Finish::Kept => ("KEPT", program),
            Finish::Scaled => ("SCALED", program),
            Finish::FloatMean => ("FLOAT_MEAN", program),
            Finish::SmallMean => ("SMALL_MEAN", program),
            Finish::LargeMean => ("LARGE_MEAN", program),
            Finish::Sauvola => ("SAUVOLA", program),
        };
        // A GPU's registers gain nothing from types narrower than 32 bits.
        let held_as = |scalar: ScalarType| match is_cooperative && scalar.size() < 4 {
            true if is_paired => UInt,
            true => Int,
            false => scalar,
        };
        let (lift, program) = match self.lift {
            Lift::AsItIs => ("AS_IT_IS", program),
            Lift::ToFloat => ("TO_FLOAT", program),
            Lift::Shrunk(bits) => ("SHRUNK", program.redefine("SHRINK", 0.5f32.powi(bits as i32))),
            Lift::Moments => ("MOMENTS", program),
        };
        program
            .redefine("PAIRED", is_paired)
            .redefine("LIFT", lift)
            .redefine("COMBINE", self.combine.function(self.sum))
            .redefine("IS_IDEMPOTENT", self.combine != Combine::Sum)
            .redefine("ROW_SUM", held_as(self.row))
            .redefine("SUM", held_as(self.sum))
            .redefine("WEIGHT", self.weight())
            .redefine("MEAN", finish)
            .redefine("FINISH", if self.is_adaptive { "ADAPTIVE" } else { finish })
            .redefine("HAS_CENTRE", self.has_centre())
    }

    pub fn weight(&self) -> ScalarType {
        if self.sum.is_float() { Float } else { Int }
    }
}

/// The halvings that keep floats finite when they are multiplied by `gain`, with rounding.
pub(crate) fn headroom(gain: f64) -> u32 {
    if gain > 1.0 { (gain * 1.01).log2().ceil() as u32 } else { 0 }
}

/// The least and greatest values that an integer total can have.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Bounds(pub f64, pub f64);

impl Bounds {
    pub fn of(scalar: ScalarType) -> Self {
        Self(scalar.range().0, scalar.range().1)
    }

    /// Of any partial sum of such values with these weights.
    pub fn weighted(self, weights: &[f64]) -> Self {
        weights.iter().fold(Self(0.0, 0.0), |Self(low, high), weight| {
            let (a, b) = (weight * self.0, weight * self.1);
            Self(low + a.min(b), high + a.max(b))
        })
    }

    pub fn narrowest(self) -> ScalarType {
        [UShort, Short, Int, UInt].into_iter().find(|&scalar| self.fit(scalar)).unwrap_or(Long)
    }

    pub fn fit(self, scalar: ScalarType) -> bool {
        scalar.range().0 <= self.0 && self.1 <= scalar.range().1
    }
}
