//! Sorts a call's arguments into images, stages and the fields of its operation.

use std::sync::Arc;

use opencv::core::{Mat, Scalar, Size};
use opencv::prelude::*;
use smallvec::{SmallVec, smallvec};

use super::arguments::{AnyInput, Element, Mask, Operand, PerChannel, StageOperand};
use super::checks::{NUMERIC, check_pixel};
use crate::error::Result;
use crate::graph::{Builder, Given, Inputs, Key, Keyed, Op, Outputs, Role, Value, Values};
use crate::memory::{Image, Input, Output, Shape};
use crate::pipeline::Stage;
use crate::primitives::numbers::decode;

/// The images of a call, or the sources of a stage.
pub(super) struct Taken<'a> {
    operation: &'static str,
    pub inputs: Inputs<'a>,
    pub outputs: Outputs<'a>,
    pub stages: Vec<Stage>,
}

impl<'a> Taken<'a> {
    pub fn new(operation: &'static str) -> Self {
        Self { operation, inputs: Inputs::new(), outputs: Outputs::new(), stages: Vec::new() }
    }

    pub fn after(operation: &'static str, stage: &Stage) -> Self {
        Self { stages: vec![stage.clone()], ..Self::new(operation) }
    }

    pub fn push(&mut self, image: Image<'a>, role: &'static str) {
        self.inputs.push(Given { image, role: Role::Named(role) });
    }

    pub fn push_source(&mut self, image: Image<'a>) {
        self.push(image, if self.inputs.is_empty() { "the source" } else { SECOND_SOURCE });
    }
}

pub(super) const SECOND_SOURCE: &str = "the second source";

pub(super) fn source<'a>(image: &'a impl Input, taken: &mut Taken<'a>) -> Result<()> {
    taken.push_source(image.image());
    Ok(())
}

pub(super) fn table<'a>(image: &'a impl Input, taken: &mut Taken<'a>) -> Result<()> {
    taken.push(image.image(), "the table");
    Ok(())
}

/// Gives the operand if it is a number.
pub(super) fn operand<'a>(
    operand: &'a impl Operand,
    taken: &mut Taken<'a>,
) -> Result<Option<Scalar>> {
    Ok(operand.operand().map(|image| taken.push_source(image)).err())
}

pub(super) fn mask<'a>(mask: impl Mask + 'a, taken: &mut Taken<'a>) -> Result<()> {
    mask.mask()?.into_iter().for_each(|image| taken.push(image, "the mask"));
    Ok(())
}

pub(super) fn optional_mask<'a>(
    own: Option<&'a dyn AnyInput>,
    taken: &mut Taken<'a>,
) -> Result<()> {
    mask(own, taken)
}

pub(super) fn output<'a>(image: &'a mut impl Output, taken: &mut Taken<'a>) -> Result<()> {
    taken.outputs.push(image.image_mut());
    Ok(())
}

pub(super) fn stage(stage: &Stage, taken: &mut Taken<'_>) -> Result<()> {
    stage_mask(Some(stage), taken)
}

pub(super) fn stage_mask(mask: Option<&Stage>, taken: &mut Taken<'_>) -> Result<()> {
    taken.stages.extend(mask.cloned());
    Ok(())
}

pub(super) fn stage_operand(
    operand: &impl StageOperand,
    taken: &mut Taken<'_>,
) -> Result<Option<Scalar>> {
    Ok(operand.operand().map(|stage| taken.stages.push(stage.clone())).err())
}

/// A stage with the pixels that `table` has now.
pub(super) fn constant(table: &impl Input<Owned = Mat>, taken: &mut Taken<'_>) -> Result<()> {
    struct Constant(Arc<[u8]>, Shape);

    impl Op for Constant {
        fn lower(&self, graph: &mut Builder, _: &[Value]) -> Result<Values> {
            Ok(smallvec![graph.constant(self.0.clone(), self.1)?])
        }
    }

    let (shape, image) = (table.image().flat_shape(&"the table")?, table.image());
    let constant = Constant(image.host().try_clone()?.data_bytes()?.into(), shape);
    stage(&Stage::of(taken.operation, Vec::new(), Ok(constant))?, taken)
}

/// A small matrix of settings, with one channel.
pub(super) struct Matrix {
    pub size: Size,
    /// In reading order.
    pub values: SmallVec<[f64; 16]>,
}

impl Keyed for Matrix {
    fn write(&self, key: &mut Key) {
        key.add(&self.size).add(&self.values[..]);
    }
}

pub(super) fn matrix(matrix: &impl Input<Owned = Mat>, taken: &mut Taken<'_>) -> Result<Matrix> {
    /// Far more than any window's side, so that an image given by mistake is not kept as a key.
    const MOST_VALUES: usize = 1 << 16;
    let image = matrix.image();
    let shape = image.flat_shape(&"the matrix")?;
    let scalar = check_pixel(taken.operation, shape.pixel, NUMERIC, 1)?.scalar;
    if shape.rows * shape.cols > MOST_VALUES {
        let reason = format!("a matrix of settings has at most {MOST_VALUES} values, not {shape}");
        return Err(crate::Error::unsupported(taken.operation, reason));
    }
    let mut values = SmallVec::new();
    for y in 0..shape.size().height {
        // SAFETY: a row of the matrix is this long, and the matrix is borrowed.
        let row = unsafe { std::slice::from_raw_parts(image.host().ptr(y)?, shape.row_bytes()) };
        values.extend(row.chunks(scalar.size()).map(|value| decode(value, scalar)));
    }
    Ok(Matrix { size: shape.size(), values })
}

pub(super) fn element(element: impl Element, _: &mut Taken<'_>) -> Result<Option<Size>> {
    element.rectangle()
}

pub(super) fn per_channel(value: impl PerChannel, _: &mut Taken<'_>) -> Result<Scalar> {
    Ok(value.scalar())
}

pub(super) fn cloned<T: Clone>(value: &T, _: &mut Taken<'_>) -> Result<T> {
    Ok(value.clone())
}

pub(super) fn plain<T>(value: T, _: &mut Taken<'_>) -> Result<T> {
    Ok(value)
}
