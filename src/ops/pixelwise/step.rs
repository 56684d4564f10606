//! One per-pixel step, with its settings.

use std::fmt::Display;
use std::ptr::null_mut;
use std::sync::Arc;

use super::chain::Chain;
use super::expression::Expression;
use super::map::Mapping;
use crate::context::{Context, Shared};
use crate::error::Result;
use crate::memory::{DESTINATION, Image, ImageMut, Job, SOURCE, View};
use crate::ops::types::expect_shape;
use crate::pixel::{PixelType, ScalarType};

/// The `float`s that fit in one step's numbers.
pub(crate) const MOST_PARAMETERS: usize = 8;

/// One of the steps in `pixel_steps.cl`, or an expression.
#[derive(Debug, Clone)]
pub(crate) struct Step {
    pub operation: &'static str,
    pub name: &'static str,
    /// The one macro, if any, that the step is written in terms of.
    pub setting: Option<(&'static str, &'static str)>,
    pub expression: Option<Arc<Expression>>,
    pub result: PixelType,
    /// The type of `numbers` in the kernel.
    pub work: ScalarType,
    pub numbers: [f64; 4],
    /// Otherwise it treats all channels alike.
    pub by_pixel: bool,
    pub table: Shared,
}

impl Step {
    pub fn new(
        operation: &'static str,
        name: &'static str,
        result: PixelType,
        work: ScalarType,
    ) -> Self {
        let table = Shared(null_mut());
        Self {
            operation,
            name,
            setting: None,
            expression: None,
            result,
            work,
            numbers: [0.0; 4],
            by_pixel: false,
            table,
        }
    }

    pub fn of_expression(
        operation: &'static str,
        expression: Expression,
        result: PixelType,
    ) -> Self {
        Self {
            by_pixel: !expression.treats_channels_alike,
            expression: Some(Arc::new(expression)),
            ..Self::new(operation, "", result, ScalarType::Float)
        }
    }

    /// The widest type that the device needs for it, besides those of its pixels.
    pub fn computes_in(&self) -> ScalarType {
        if self.expression.is_some() { Expression::work(self.result.scalar) } else { self.work }
    }

    /// Applies the step to a caller's images: one or two, of the type that it was made for.
    #[track_caller]
    pub(in crate::ops) fn apply(
        &self,
        sources: &[Image<'_>],
        dst: ImageMut<'_>,
        ctx: &Context,
    ) -> Result<()> {
        const SECOND: &dyn Display = &"the second source";
        let shape = sources[0].flat_shape(SOURCE)?;
        sources[1..].iter().try_for_each(|other| expect_shape(*other, shape, SECOND))?;
        ctx.job(|job| {
            for scalar in [shape.pixel.scalar, self.work, self.result.scalar] {
                job.require(self.operation, scalar)?;
            }
            let mut views = [job.read(sources[0], SOURCE)?; 2];
            if let Some(&second) = sources.get(1).filter(|second| !second.is(sources[0])) {
                views[1] = job.read(second, SECOND)?;
            }
            let dst = job.create(dst, shape.with_pixel(self.result), DESTINATION)?;
            self.run(job, &views[..sources.len()], dst)
        })
    }

    pub(in crate::ops) fn run(&self, job: &mut Job<'_>, sources: &[View], dst: View) -> Result<()> {
        let mut chain = Chain::new(sources.iter().map(|source| source.shape().pixel));
        chain.push(self, &[0, 1][..sources.len()]);
        Mapping { chain: &chain, resize: None, plane_rows: None }.run(job, sources, dst)
    }
}
