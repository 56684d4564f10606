//! One operation of a pipeline, with the stages that it reads.

use std::fmt;
use std::sync::Arc;

use crate::error::Result;
use crate::graph::{Builder, ImageDesc, Op, Origin, Value, Values};
use crate::memory::Shape;
use crate::pixel::PixelType;

/// The most stages from an input to a result.
const LONGEST_CHAIN: usize = 1000;

/// An image that a [`Pipeline`](super::Pipeline) will compute.
///
/// Start from [`Stage::input`]. Each method checks its arguments against this stage's type and
/// gives the next stage; they are those of the call with the same name in [`ops`](crate::ops),
/// less the images and the context. To branch, use a stage twice.
#[derive(Clone)]
pub struct Stage(pub(super) Arc<Definition>);

type Lower = Box<dyn Fn(&mut Builder, &[Value]) -> Result<Values> + Send + Sync>;

pub(super) struct Definition {
    pub name: &'static str,
    /// Its place in the longest chain that leads to it, from 1.
    pub number: usize,
    pub sources: Vec<Stage>,
    /// An input has none.
    pub lower: Option<Lower>,
    /// A caller's parameters, with their defaults.
    pub parameters: Vec<(String, f32)>,
    /// Only its type is real, unless it has no sources.
    shape: Shape,
    pub stacking: Stacking,
}

/// What lies one under another in a stage's image.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Stacking {
    Nothing,
    /// An image for each of a run's rectangles.
    Crops,
    Channels,
}

impl Stage {
    /// An image of this OpenCV type, given to each run.
    pub fn input(typ: i32) -> Result<Self> {
        Ok(Self(Arc::new(Definition {
            name: "input",
            number: 0,
            sources: Vec::new(),
            lower: None,
            parameters: Vec::new(),
            shape: sizeless(PixelType::new(typ)?),
            stacking: Stacking::Nothing,
        })))
    }

    /// The type of its pixels.
    pub fn pixel(&self) -> PixelType {
        self.0.shape.pixel
    }

    /// The number of a stage that reads these.
    pub(crate) fn number_after(sources: &[Self]) -> usize {
        1 + sources.iter().map(|source| source.0.number).max().unwrap_or(0)
    }

    /// The first result of `op` on `sources`. Any error names the stage, also one in making `op`.
    pub(crate) fn of(name: &'static str, sources: Vec<Self>, op: Result<impl Op>) -> Result<Self> {
        Self::with_parameters(name, sources, op, Vec::new())
    }

    pub(crate) fn with_parameters(
        name: &'static str,
        sources: Vec<Self>,
        op: Result<impl Op>,
        parameters: Vec<(String, f32)>,
    ) -> Result<Self> {
        let lower = op.map(|op| {
            Box::new(move |graph: &mut Builder, inputs: &[Value]| op.lower(graph, inputs)) as Lower
        });
        let number = if sources.is_empty() { 0 } else { Self::number_after(&sources) };
        let stage = lower.and_then(|lower| {
            let (shape, stacking) = check(name, number, &sources, &lower)?;
            Ok(Definition {
                name,
                number,
                sources,
                lower: Some(lower),
                parameters,
                shape,
                stacking,
            })
        });
        Ok(Self(Arc::new(
            stage.map_err(|cause| Origin { name, stage: Some(number), id: 0 }.blame(cause))?,
        )))
    }
}

/// Stands for an image of any size. Its sides are not 1, for which OpenCV has special rules.
pub(super) fn sizeless(pixel: PixelType) -> Shape {
    Shape::new(2, 2, pixel)
}

/// Lowers a stage without sizes, which finds its type and every mistake that no size can mend.
fn check(
    name: &'static str,
    number: usize,
    sources: &[Stage],
    lower: &Lower,
) -> Result<(Shape, Stacking)> {
    let mut graph = Builder::without_sizes(name);
    let stacked = sources.iter().map(|source| source.0.stacking).max().unwrap_or(Stacking::Nothing);
    if number > LONGEST_CHAIN {
        return graph.refuse(format!("a chain has at most {LONGEST_CHAIN} stages"));
    } else if stacked == Stacking::Channels {
        return graph.refuse("`planar` must be the last stage");
    }
    let input = |(n, source): (usize, &Stage)| {
        graph.input(n, ImageDesc { shape: source.0.shape, is_region: false })
    };
    let inputs: Vec<_> = sources.iter().enumerate().map(input).collect();
    let result = lower(&mut graph, &inputs)?[0];
    if stacked == Stacking::Crops && graph.mixes_pixels() {
        return graph.refuse("only per-pixel stages and `planar` can follow `resize_crops`");
    }
    let stacking = match () {
        () if graph.is_planar(result) => Stacking::Channels,
        () if graph.takes_crops() => Stacking::Crops,
        () => stacked,
    };
    let shape = graph.shape(result);
    Ok((if sources.is_empty() { shape } else { sizeless(shape.pixel) }, stacking))
}

impl Definition {
    pub fn origin(&self) -> Origin {
        Origin { name: self.name, stage: Some(self.number), id: std::ptr::from_ref(self).addr() }
    }
}

impl fmt::Debug for Stage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "stage {} (`{}`, {})", self.0.number, self.0.name, self.pixel())
    }
}
