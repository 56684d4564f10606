//! Operations whose result at each pixel depends on that pixel alone.

mod arithmetic;
mod chain;
mod color;
mod compare;
mod expression;
mod lut;
mod map;
mod step;

use opencv::core::CV_CN_MAX;

pub use arithmetic::{
    add_scalar, convert_to, divide_scalar, magnitude, multiply_scalar, subtract_scalar,
};
pub(crate) use chain::{Chain, Code, MOST_LINKS, MOST_SOURCES};
pub use color::cvt_color;
pub use compare::{compare, compare_scalar};
pub(crate) use expression::Expression;
pub use lut::lut;
pub(crate) use map::{Mapping, Resize};
pub(crate) use step::{MOST_PARAMETERS, Step};

use crate::pixel::ScalarType;

/// Operations that treat all channels alike take any number of them.
pub(crate) const ANY_CHANNELS: usize = CV_CN_MAX as usize;

/// The type in which a kernel holds a value of `scalar` without loss.
pub(super) fn holding(scalar: ScalarType) -> ScalarType {
    if scalar.is_float() { scalar } else { ScalarType::Int }
}
