//! Results that depend on one pixel of each source.

mod chain;
mod channels;
mod expression;
mod map;
mod step;

pub(crate) use chain::{Chain, Code, MOST_NUMBER_BYTES, MOST_SOURCES, MOST_STEPS};
pub(crate) use expression::expression;
pub(crate) use map::Mapping;
pub(crate) use step::Step;
