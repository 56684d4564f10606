//! A few numbers from a whole image.

mod histogram;
mod totals;
mod traversal;

pub(crate) use histogram::{BYTE_BINS, Histogram};
pub(crate) use totals::{Numbers, Reduce};
pub(crate) use traversal::{Spans, Traversal};
