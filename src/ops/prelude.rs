//! What nearly every operation's file uses.

pub(super) use opencv::core::{Point, Scalar, Size};
pub(super) use smallvec::smallvec;

pub(super) use super::checks::{ANY_CHANNELS, FILTERED, NUMERIC};
pub(super) use super::take::SECOND_SOURCE;
pub(super) use crate::error::Result;
pub(super) use crate::graph::{Builder, Op, Value, Values};
pub(super) use crate::memory::{Image, Shape};
pub(super) use crate::names::named;
pub(super) use crate::pixel::PixelType;
pub(super) use crate::pixel::ScalarType::{self, *};
pub(super) use crate::primitives::function::Function;
pub(super) use crate::primitives::numbers::{Combine, holding, saturate};
pub(super) use crate::primitives::point::Step;
pub(super) use crate::primitives::template::kernel_file;
