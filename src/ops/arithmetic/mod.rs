//! Arithmetic, comparisons and tables, value by value.

mod absdiff;
mod add;
mod compare;
mod convert_to;
mod lut;
mod magnitude;
mod operands;
mod scalar;
mod threshold;

pub use absdiff::*;
pub use add::*;
pub use compare::*;
pub use convert_to::*;
pub(super) use lut::look_up;
pub use lut::lut;
pub use magnitude::*;
pub use scalar::*;
pub use threshold::*;
