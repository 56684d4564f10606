//! Checks on the types and numbers that operations are given.

use crate::error::{Error, Result};
use crate::graph::{Builder, Value};
use crate::pixel::{PixelType, ScalarType};
use crate::primitives::scan::Sums;

/// Operations that treat all channels alike take any number of them.
pub(super) const ANY_CHANNELS: usize = opencv::core::CV_CN_MAX as usize;

/// The depths that filters take.
pub(super) const FILTERED: &[ScalarType] =
    &[ScalarType::UChar, ScalarType::UShort, ScalarType::Short, ScalarType::Float];

/// Every depth but 16F.
pub(super) const NUMERIC: &[ScalarType] = &[
    ScalarType::UChar,
    ScalarType::Char,
    ScalarType::UShort,
    ScalarType::Short,
    ScalarType::Int,
    ScalarType::Float,
    ScalarType::Double,
];

/// `pixel`, if it has one of `depths` and at most `channels`.
pub(super) fn check_pixel(
    operation: &'static str,
    pixel: PixelType,
    depths: &[ScalarType],
    channels: usize,
) -> Result<PixelType> {
    if depths.contains(&pixel.scalar) && pixel.channels <= channels {
        return Ok(pixel);
    }
    let channels =
        if channels == 1 { "one channel".into() } else { format!("1 to {channels} channels") };
    let reason = format!("it takes {} with {channels}, not {pixel}", names(depths));
    Err(Error::unsupported(operation, reason))
}

fn names(depths: &[ScalarType]) -> String {
    depths.iter().map(|scalar| scalar.depth_name()).collect::<Vec<_>>().join(", ")
}

impl Builder {
    /// The value's type, if it has one of `depths` and at most `channels`.
    pub(super) fn check(
        &self,
        value: Value,
        depths: &[ScalarType],
        channels: usize,
    ) -> Result<PixelType> {
        check_pixel(self.origin.name, self.pixel(value), depths, channels)
    }

    /// The result's type: the source's for a negative `depth`, as in OpenCV.
    pub(super) fn result_type(
        &self,
        source: PixelType,
        depth: i32,
        depths: &[ScalarType],
    ) -> Result<PixelType> {
        let result = match depth {
            ..0 => source,
            _ => source.with_scalar(ScalarType::from_depth(opencv::core::CV_MAT_DEPTH(depth))?),
        };
        match depths.contains(&result.scalar) {
            true => Ok(result),
            false => self.refuse(format!("it gives {}, not {result}", names(depths))),
        }
    }

    /// The type of running sums, for the depth that the caller asks for.
    pub(super) fn sums_type(&self, sums: Sums, depth: i32) -> Result<ScalarType> {
        match self.has_sizes {
            true => sums.result(self.origin.name, depth),
            false if depth >= 0 => Sums { count: 0, ..sums }.result(self.origin.name, depth),
            false => self.refuse("a stage's type cannot depend on the image's size; ask for CV_32S, CV_32F or CV_64F"),
        }
    }

    /// The narrowest type that holds the square of any such value, and can be added up.
    pub(super) fn holding_squares(&self, scalar: ScalarType) -> ScalarType {
        match scalar {
            ScalarType::UChar => ScalarType::UShort,
            ScalarType::Char => ScalarType::Short,
            ScalarType::UShort => ScalarType::UInt,
            ScalarType::Short => ScalarType::Int,
            _ => self.widest_float(),
        }
    }

    /// Refuses NaN, which has no meaning as a setting.
    pub(super) fn expect_numbers(&self, numbers: &[f64]) -> Result<()> {
        match numbers.iter().any(|number| number.is_nan()) {
            true => self.refuse("one of its numbers is NaN"),
            false => Ok(()),
        }
    }
}
