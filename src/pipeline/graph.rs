//! The stages that lead to a result, numbered so that each comes after its sources.

use std::collections::HashMap;
use std::ops::Index;
use std::sync::Arc;

use opencv::core::{Rect, Size};
use smallvec::SmallVec;

use super::custom::KERNEL;
use super::geometry::expect_inside;
use super::stage::{Kind, Node, Stage};
use crate::error::{Error, ImageProblem, Result};
use crate::memory::Shape;

/// A stage's place in a graph. The inputs come first.
pub(super) type Id = usize;
pub(super) type Shapes = SmallVec<[Shape; 16]>;

pub(super) struct Graph {
    stages: Vec<Stage>,
    pub inputs: usize,
    pub result: Id,
    pub sources: Vec<Vec<Id>>,
    pub users: Vec<Vec<Id>>,
}

impl Index<Id> for Graph {
    type Output = Node;

    fn index(&self, id: Id) -> &Node {
        &self.stages[id].0
    }
}

pub(super) fn refusal(reason: impl Into<String>) -> Error {
    Error::unsupported("a pipeline", reason)
}

impl Graph {
    pub fn new(inputs: &[&Stage], result: &Stage) -> Result<Self> {
        let key = |stage: &Stage| Arc::as_ptr(&stage.0);
        let mut stages: Vec<Stage> = inputs.iter().map(|&input| input.clone()).collect();
        let mut ids: HashMap<_, _> = stages.iter().map(key).zip(0..).collect();
        if ids.len() < inputs.len() || inputs.iter().any(|input| input.0.number > 0) {
            return Err(refusal("each input must come from its own call of Stage::input"));
        }
        let mut pending = vec![result];
        while let Some(&stage) = pending.last() {
            if let Some(source) = stage.0.sources.iter().find(|s| !ids.contains_key(&key(s))) {
                pending.push(source);
                continue;
            }
            pending.pop();
            if *ids.entry(key(stage)).or_insert(stages.len()) == stages.len() {
                if stage.0.number == 0 {
                    let pixel = stage.pixel();
                    return Err(refusal(format!(
                        "the result needs a {pixel} input that is not listed"
                    )));
                }
                stages.push(stage.clone());
            }
        }
        let sources_of = |stage: &Stage| stage.0.sources.iter().map(|s| ids[&key(s)]).collect();
        let sources: Vec<Vec<Id>> = stages.iter().map(sources_of).collect();
        let mut users = vec![Vec::new(); stages.len()];
        for (id, own) in sources.iter().enumerate() {
            own.iter().for_each(|&source| users[source].push(id));
        }
        Ok(Self { inputs: inputs.len(), result: ids[&key(result)], stages, sources, users })
    }

    pub fn len(&self) -> usize {
        self.stages.len()
    }

    /// No pass writes the destination: nothing computes the result, or a caller's kernel does, whose
    /// image is cleared first and so cannot be one that may share an input's pixels.
    pub fn ends_in_a_copy(&self) -> bool {
        let result = &self[self.result];
        matches!(result.kind, Kind::Input | Kind::Crop(_)) || result.name == KERNEL
    }

    /// The stage that gave this one its size.
    pub fn sized_by(&self, mut id: Id) -> Id {
        while matches!(self[id].kind, Kind::Pixel { .. } | Kind::Window { .. }) {
            id = self.sources[id][0];
        }
        id
    }

    /// Every stage's shape. All that depends on sizes is checked here, before anything runs.
    pub fn shapes(&self, inputs: &[Shape], crops: &[Rect]) -> Result<Shapes> {
        if inputs.len() != self.inputs {
            let (wanted, given) = (self.inputs, inputs.len());
            return Err(refusal(format!("it has {wanted} inputs, and was given {given}")));
        }
        if let Some(id) = (0..self.inputs).find(|&id| inputs[id].pixel != self[id].pixel) {
            let problem =
                format!("is {}, but the pipeline was built for {}", inputs[id], self[id].pixel);
            return Err(ImageProblem::Shape(problem).of(format_args!("input {}", id + 1)));
        }
        if !crops.is_empty() && !self[self.result].is_batch {
            return Err(refusal("it was given crops, but has no `resize_crops` stage"));
        }
        inputs.iter().try_for_each(|&shape| addressable(shape, "the input").map(drop))?;
        let mut shapes = Shapes::from_slice(inputs);
        for id in self.inputs..self.len() {
            let shape = self.size(id, &shapes, crops).and_then(|Size { width, height }| {
                addressable(
                    Shape::new(height as usize, width as usize, self[id].pixel),
                    "the result",
                )
            });
            shapes.push(shape.map_err(|cause| self[id].blame(cause))?);
        }
        Ok(shapes)
    }

    fn size(&self, id: Id, shapes: &[Shape], crops: &[Rect]) -> Result<Size> {
        let mut sources = self.sources[id].iter().map(|&source| shapes[source]);
        let first = shapes[self.sources[id][0]];
        if let Some(other) = sources.find(|other| !other.same_size(first)) {
            return Err(refusal(format!(
                "the sources are {first} and {other}; they need one size"
            )));
        }
        let stacked = |size: Size, count: usize| {
            let rows = i32::try_from(size.height as usize * count);
            rows.map(|rows| Size::new(size.width, rows))
                .map_err(|_| refusal("the result would have more rows than an image can"))
        };
        match &self[id].kind {
            Kind::Crop(rect) => expect_inside(*rect, first.size()).map(|()| rect.size()),
            Kind::Resize { size, .. } if self[id].is_batch => {
                if crops.is_empty() {
                    return Err(refusal("it needs at least one rectangle, from Call::crops"));
                }
                crops.iter().try_for_each(|crop| expect_inside(*crop, first.size()))?;
                stacked(*size, crops.len())
            }
            Kind::Resize { size, .. } => Ok(*size),
            Kind::Planar => stacked(first.size(), first.pixel.channels),
            Kind::Whole(whole) => Ok((whole.size)(first.size())),
            Kind::Input | Kind::Pixel { .. } | Kind::Window { .. } => Ok(first.size()),
        }
    }
}

fn addressable(shape: Shape, role: &str) -> Result<Shape> {
    let reach = match shape.rows.checked_mul(shape.row_bytes()) {
        Some(_) => shape.packed().check_reach(),
        None => Err(ImageProblem::PastOffsetLimit(u64::MAX)),
    };
    reach.map(|()| shape).map_err(|problem| problem.of(role))
}
