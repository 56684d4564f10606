//! Results that are fetched from other places in the source.
//!
//! An operation supplies a function that gives those places. It can use the macro `LINEAR`, and
//! declares any of these parameters:
//!
//! | Gather | It declares | And returns |
//! |---|---|---|
//! | [scaled](Gather::scaled) | `at`, a column or row; `scale`, a double's bits in a `long` | that column's or row's `Place` |
//! | [warped](Gather::warped) | `x`, `y`, `axis`, `table`, and its numbers | an `int` with `FRACTION_BITS`: the column if `axis` is 0, else the row |
//!
//! No place can make a gather read outside its source.

mod launch;
mod template;

use std::sync::Arc;

use opencv::core::Size;

use super::function::{Function, FunctionCode};

pub(crate) use launch::Gathering;

/// Places have 16 bits before the point, as in OpenCV.
pub(crate) const LONGEST_WARPED_SIDE: i32 = i16::MAX as i32 - 1;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Interpolation {
    Nearest,
    Linear,
}

#[derive(Debug, Clone)]
pub(crate) struct Gather {
    pub size: Size,
    /// Each of a run's rectangles gives one image, under the last.
    pub takes_crops: bool,
    interpolation: Interpolation,
    function: Arc<FunctionCode>,
    sampler: Sampler,
}

#[derive(Debug, Clone)]
enum Sampler {
    Scaled { factors: Option<[f64; 2]> },
    Warped { border: Border, numbers: Vec<u8> },
}

/// What lies past the source's edges. A region's parent does not.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Border {
    /// A `BORDER_` constant, up to `BORDER_TRANSPARENT`.
    pub mode: i32,
    /// Each channel's value for `BORDER_CONSTANT`, in the range of the source's type.
    pub fill: [f64; 4],
}

impl Gather {
    /// Columns depend only on x, and rows only on y. The `factors` that led to `size` are the ratios
    /// of the sizes, unless they are given.
    pub fn scaled(
        function: Function,
        size: Size,
        interpolation: Interpolation,
        factors: Option<[f64; 2]>,
    ) -> Self {
        Self::new(function, size, interpolation, Sampler::Scaled { factors })
    }

    /// Any place for any pixel. Its sources are the image, the function's table, and for
    /// `BORDER_TRANSPARENT` perhaps the pixels to keep, which are otherwise zero.
    pub fn warped(
        function: Function,
        size: Size,
        interpolation: Interpolation,
        border: Border,
    ) -> Self {
        let mut numbers = Vec::new();
        function.encode(&mut numbers);
        Self::new(function, size, interpolation, Sampler::Warped { border, numbers })
    }

    /// For a scaled gather.
    pub fn of_crops(self, takes_crops: bool) -> Self {
        Self { takes_crops, ..self }
    }

    fn new(function: Function, size: Size, interpolation: Interpolation, sampler: Sampler) -> Self {
        Self { size, takes_crops: false, interpolation, function: function.code.into(), sampler }
    }
}

impl Interpolation {
    /// Those of a warped place.
    pub fn fraction_bits(self) -> u32 {
        match self {
            Self::Nearest => 0,
            Self::Linear => 5,
        }
    }
}
