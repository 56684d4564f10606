//! One value of a graph: what is known of it, and the primitive that makes it.

use std::sync::Arc;

use opencv::core::Rect;

use crate::error::{Error, Result};
use crate::memory::{Image, Shape};
use crate::primitives::Custom;
use crate::primitives::gather::Gather;
use crate::primitives::point::Step;
use crate::primitives::reduce::Reduce;
use crate::primitives::separable::{Frame, Window};
use crate::primitives::stencil::Stencil;

/// A node's place in its graph. Each comes after its sources.
pub(crate) type Value = usize;

/// All that an operation may know of an image.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct ImageDesc {
    pub shape: Shape,
    /// A window on it sees its parent, and some of OpenCV's methods then change.
    pub is_region: bool,
}

impl ImageDesc {
    pub fn of(image: Image<'_>, role: &dyn std::fmt::Display) -> Result<Self> {
        Ok(Self { shape: image.flat_shape(role)?, is_region: image.is_region() })
    }
}

pub(super) enum Primitive {
    /// The run's input with this number.
    Input(usize),
    /// The first destination's pixels before the run.
    Previous,
    /// The packed pixels of a small image.
    Constant(Arc<[u8]>),
    Crop(Rect),
    /// Its last source is a table if it `has_table`.
    Point {
        step: Step,
        has_table: bool,
    },
    Gather(Gather),
    /// The channels of each image of this many rows, one under another.
    Planar(usize),
    Separable(Window),
    Stencil(Stencil),
    /// Its sources are the terms, and perhaps a mask.
    Reduce(Reduce),
    Custom(Arc<dyn Custom>),
}

pub(super) struct Node {
    pub primitive: Primitive,
    pub sources: Vec<Value>,
    pub desc: ImageDesc,
    pub origin: Origin,
}

/// The operation that a node belongs to, for messages.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Origin {
    pub name: &'static str,
    /// In a pipeline, its place in the longest chain that leads to it.
    pub stage: Option<usize>,
    /// Tells it from every other operation in the graph.
    pub id: usize,
}

impl Origin {
    pub fn blame(self, cause: Error) -> Error {
        match self.stage {
            Some(number) => Error::Stage { number, name: self.name, cause: Box::new(cause) },
            None => cause,
        }
    }
}

impl Node {
    pub fn step(&self) -> Option<&Step> {
        if let Primitive::Point { step, .. } = &self.primitive { Some(step) } else { None }
    }

    pub fn window(&self) -> Option<&Window> {
        if let Primitive::Separable(window) = &self.primitive { Some(window) } else { None }
    }

    pub fn stencil(&self) -> Option<&Stencil> {
        if let Primitive::Stencil(stencil) = &self.primitive { Some(stencil) } else { None }
    }

    /// Of a window or a stencil.
    pub fn frame(&self) -> Option<&Frame> {
        self.window().map(|window| &window.frame).or(self.stencil().map(Stencil::frame))
    }

    /// The sources whose pixels line up with its own, and any table.
    pub fn pixels_and_table(&self) -> (&[Value], Option<Value>) {
        match (&self.primitive, &self.sources[..]) {
            (Primitive::Point { has_table: true, .. }, [pixels @ .., table]) => {
                (pixels, Some(*table))
            }
            (_, all) => (all, None),
        }
    }
}
