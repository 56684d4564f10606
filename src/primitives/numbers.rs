//! Numbers in the kernels' types, and the ways to combine them.

use bytemuck::pod_read_unaligned;
use smallvec::{SmallVec, smallvec};

use crate::error::{Error, Result};
use crate::memory::Job;
use crate::pixel::ScalarType;
use crate::program::Literal;

/// How two values become one. The extremes of floats pass over NaN.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Combine {
    Sum,
    Min,
    Max,
}

impl Combine {
    /// Its name in `common.cl`, for values of this type.
    pub fn function(self, scalar: ScalarType) -> &'static str {
        match (self, scalar.is_float()) {
            (Self::Sum, _) => "PLUS",
            (Self::Min, false) => "LESSER",
            (Self::Max, false) => "GREATER",
            (Self::Min, true) => "LESSER_NUMBER",
            (Self::Max, true) => "GREATER_NUMBER",
        }
    }

    /// The OpenCL C for the value that changes no other of this type.
    pub fn identity(self, scalar: ScalarType) -> String {
        let extreme = match self {
            Self::Sum => return "0".into(),
            Self::Min => scalar.range().1,
            Self::Max => scalar.range().0,
        };
        match i32::try_from(extreme as i64) {
            _ if scalar.is_float() => f32::INFINITY.copysign(extreme as f32).literal(),
            Ok(int) => int.literal(),
            Err(_) => (extreme as i64).literal(),
        }
    }

    pub fn all(self, values: impl Iterator<Item = f64>) -> f64 {
        match self {
            Self::Sum => values.sum(),
            Self::Min => values.fold(f64::INFINITY, f64::min),
            Self::Max => values.fold(f64::NEG_INFINITY, f64::max),
        }
    }
}

/// The type in which a kernel holds a value of `scalar` without loss.
pub(crate) fn holding(scalar: ScalarType) -> ScalarType {
    if scalar.is_float() { scalar } else { ScalarType::Int }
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
    pub(crate) fn widest_float(&self) -> ScalarType {
        if self.device().fp64 { ScalarType::Double } else { ScalarType::Float }
    }
}

/// `saturate_cast`, with the result still as `f64`.
pub(crate) fn saturate(value: f64, to: ScalarType) -> f64 {
    let (low, high) = to.range();
    if to.is_float() { value } else { value.round_ties_even().clamp(low, high) }
}

/// The bytes of `values` as `scalar`s. Integers are taken to be in range.
pub(crate) fn encode(values: &[f64], scalar: ScalarType) -> SmallVec<[u8; 64]> {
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

/// Each value in these bytes.
pub(crate) fn decode_all(bytes: &[u8], scalar: ScalarType) -> Vec<f64> {
    let all =
        |scalar: ScalarType| bytes.chunks_exact(scalar.size()).map(move |own| decode(own, scalar));
    match scalar {
        // Thousands of these come from a search, and a loop for the one type is vectorised.
        ScalarType::Int => all(ScalarType::Int).collect(),
        other => all(other).collect(),
    }
}

/// The value in these bytes. Nothing here computes in 16F, which gives NaN.
#[inline(always)]
pub(crate) fn decode(bytes: &[u8], scalar: ScalarType) -> f64 {
    match scalar {
        ScalarType::UChar => bytes[0].into(),
        ScalarType::Char => bytes[0].cast_signed().into(),
        ScalarType::UShort => pod_read_unaligned::<u16>(bytes).into(),
        ScalarType::Short => pod_read_unaligned::<i16>(bytes).into(),
        ScalarType::UInt => pod_read_unaligned::<u32>(bytes).into(),
        ScalarType::Int => pod_read_unaligned::<i32>(bytes).into(),
        ScalarType::ULong => pod_read_unaligned::<u64>(bytes) as f64,
        ScalarType::Long => pod_read_unaligned::<i64>(bytes) as f64,
        ScalarType::Half => f64::NAN,
        ScalarType::Float => pod_read_unaligned::<f32>(bytes).into(),
        ScalarType::Double => pod_read_unaligned(bytes),
    }
}
