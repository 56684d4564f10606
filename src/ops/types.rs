//! Checks on the types and sizes that operations are given, and numbers in the kernels' types.

use std::fmt::Display;

use smallvec::{SmallVec, smallvec};

use crate::error::{Error, ImageProblem, Result};
use crate::memory::{Image, Job, SOURCE, Shape};
use crate::pixel::{PixelType, ScalarType};

/// The depths that filters take.
pub(crate) const FILTERED: &[ScalarType] =
    &[ScalarType::UChar, ScalarType::UShort, ScalarType::Short, ScalarType::Float];

/// Every depth but 16F.
pub(crate) const NUMERIC: &[ScalarType] = &[
    ScalarType::UChar,
    ScalarType::Char,
    ScalarType::UShort,
    ScalarType::Short,
    ScalarType::Int,
    ScalarType::Float,
    ScalarType::Double,
];

/// The shape of a 2-D source that has one of `depths` and at most `channels`.
pub(super) fn source_shape(
    operation: &'static str,
    source: Image<'_>,
    depths: &[ScalarType],
    channels: usize,
) -> Result<Shape> {
    let shape = source.flat_shape(SOURCE)?;
    check_pixel(operation, shape.pixel, depths, channels).map(|_| shape)
}

pub(super) fn pixel_of(source: Image<'_>) -> Result<PixelType> {
    Ok(source.flat_shape(SOURCE)?.pixel)
}

/// `pixel`, if it has one of `depths` and at most `channels`.
pub(crate) fn check_pixel(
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

/// The result's type: the source's for a negative `depth`, as in OpenCV.
pub(super) fn result_pixel(
    operation: &'static str,
    source: PixelType,
    depth: i32,
    depths: &[ScalarType],
) -> Result<PixelType> {
    let scalar = match depth {
        ..0 => source.scalar,
        _ => ScalarType::from_depth(opencv::core::CV_MAT_DEPTH(depth))?,
    };
    let result = source.with_scalar(scalar);
    if !depths.contains(&scalar) {
        let reason = format!("it gives {}, not {result}", names(depths));
        return Err(Error::unsupported(operation, reason));
    }
    Ok(result)
}

fn names(depths: &[ScalarType]) -> String {
    depths.iter().map(|scalar| scalar.depth_name()).collect::<Vec<_>>().join(", ")
}

/// Checks a second input against the shape that the first calls for.
pub(super) fn expect_shape(image: Image<'_>, expected: Shape, role: &dyn Display) -> Result<()> {
    match image.flat_shape(role)? {
        shape if shape == expected => Ok(()),
        shape => Err(ImageProblem::Shape(format!("is {shape}, but must be {expected}")).of(role)),
    }
}

/// Refuses NaN, which has no meaning as a setting.
pub(super) fn expect_numbers(operation: &'static str, numbers: &[f64]) -> Result<()> {
    match numbers.iter().any(|number| number.is_nan()) {
        true => Err(Error::unsupported(operation, "one of its numbers is NaN")),
        false => Ok(()),
    }
}

impl Job<'_> {
    /// Refuses `double` on a device that lacks it.
    pub(crate) fn require(&self, operation: &'static str, scalar: ScalarType) -> Result<()> {
        if scalar == ScalarType::Double && !self.device().fp64 {
            let reason = format!("this needs 64F, which {} does not have", self.device());
            return Err(Error::unsupported(operation, reason));
        }
        Ok(())
    }

    /// The type in which floats are added up.
    pub(super) fn widest_float(&self) -> ScalarType {
        if self.device().fp64 { ScalarType::Double } else { ScalarType::Float }
    }
}

/// `saturate_cast`, with the result still as `f64`.
pub(super) fn saturate(value: f64, to: ScalarType) -> f64 {
    let (low, high) = to.range();
    if to.is_float() { value } else { value.round_ties_even().clamp(low, high) }
}

/// The bytes of `values` as `scalar`s. Integers are taken to be in range.
pub(super) fn encode(values: &[f64], scalar: ScalarType) -> SmallVec<[u8; 64]> {
    let size = scalar.size();
    let mut bytes = smallvec![0; values.len() * size];
    for (&value, to) in values.iter().zip(bytes.chunks_exact_mut(size)) {
        match (scalar, size) {
            (ScalarType::Double, _) => to.copy_from_slice(&value.to_ne_bytes()),
            (ScalarType::Float, _) => to.copy_from_slice(&(value as f32).to_ne_bytes()),
            (_, 1) => to.copy_from_slice(&(value as i64 as u8).to_ne_bytes()),
            (_, 2) => to.copy_from_slice(&(value as i64 as u16).to_ne_bytes()),
            (_, 4) => to.copy_from_slice(&(value as i64 as u32).to_ne_bytes()),
            _ => to.copy_from_slice(&(value as i64).to_ne_bytes()),
        }
    }
    bytes
}
