//! Running totals: along lines, down columns, and both ways at once.

mod integral;
mod lines;
mod rule;
mod sums;

pub(crate) use integral::Integral;
pub(crate) use lines::{Chunks, Scan};
pub(crate) use rule::{Operator, ScanRule};
pub use rule::{ScanAxis, ScanMode};
pub(crate) use sums::Sums;
pub use sums::WRAPPING_32S;
