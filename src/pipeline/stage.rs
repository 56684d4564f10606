//! One node of a chain, and what the planner needs to know of it.

use std::fmt;
use std::sync::Arc;

use opencv::core::{Rect, Size};

use crate::context::Context;
use crate::error::{Error, Result};
use crate::memory::{Image, ImageMut, Shape};
use crate::ops::{Described, Step, Window};
use crate::pixel::PixelType;

/// The most stages from an input to a result.
const LONGEST_CHAIN: usize = 1000;

/// An image that a [`Pipeline`](super::Pipeline) will compute.
///
/// Start from [`Stage::input`]. Each method checks its arguments against this stage's type and
/// gives the next stage; they are those of the call with the same name in [`ops`](crate::ops),
/// less the images. To branch, use a stage twice.
#[derive(Clone)]
pub struct Stage(pub(super) Arc<Node>);

pub(super) struct Node {
    pub name: &'static str,
    /// Its place in the longest chain that leads to it, from 1.
    pub number: usize,
    pub pixel: PixelType,
    pub sources: Vec<Stage>,
    pub kind: Kind,
    /// It holds several images, one under another, which a window would mix.
    pub is_batch: bool,
}

pub(super) type Describe = Box<dyn Fn(Described) -> Result<Window> + Send + Sync>;
pub(super) type Run = Box<dyn Fn(Image<'_>, ImageMut<'_>, &Context) -> Result<()> + Send + Sync>;

pub(super) enum Kind {
    Input,
    Crop(Rect),
    Pixel {
        step: Step,
        table: Option<Vec<u8>>,
        /// An expression's parameters, until a call sets them.
        defaults: Vec<f32>,
    },
    Window {
        /// The window for a large image.
        usual: Window,
        /// Set if OpenCV's method depends on the image's size, or on whether it is a region.
        describe: Option<Describe>,
    },
    Resize {
        size: Size,
        is_linear: bool,
    },
    Planar,
    /// It needs all of its source before it can write anything, or we cannot see into it.
    Whole(Whole),
}

pub(super) struct Whole {
    pub run: Run,
    pub size: fn(Size) -> Size,
    pub launches: usize,
    /// How often it reads its source.
    pub reads: usize,
}

impl Stage {
    /// An image of this OpenCV type, given to each run.
    pub fn input(typ: i32) -> Result<Self> {
        let (pixel, sources) = (PixelType::new(typ)?, Vec::new());
        let node =
            Node { name: "input", number: 0, pixel, sources, kind: Kind::Input, is_batch: false };
        Ok(Self(Arc::new(node)))
    }

    /// The type of its pixels.
    pub fn pixel(&self) -> PixelType {
        self.0.pixel
    }

    /// The stage that `make` describes, of this one and `others`. Any error names it.
    pub(super) fn then(
        &self,
        name: &'static str,
        others: &[&Self],
        make: impl FnOnce(PixelType) -> Result<(PixelType, Kind)>,
    ) -> Result<Self> {
        let sources: Vec<Self> = [self].iter().chain(others).map(|&stage| stage.clone()).collect();
        let number = 1 + sources.iter().map(|source| source.0.number).max().unwrap_or(0);
        let refuse = |reason: &str| Err(Error::unsupported("a pipeline", reason));
        let build = || {
            if number > LONGEST_CHAIN {
                return refuse(&format!("a chain has at most {LONGEST_CHAIN} stages"));
            }
            if sources.iter().any(|source| matches!(source.0.kind, Kind::Planar)) {
                return refuse("`planar` must be the last stage");
            }
            let (pixel, kind) = make(self.pixel())?;
            let follows_batch = sources.iter().any(|source| source.0.is_batch);
            if follows_batch && !matches!(kind, Kind::Pixel { .. } | Kind::Planar) {
                return refuse("only per-pixel stages and `planar` can follow `resize_crops`");
            }
            let is_batch = follows_batch || name == "resize_crops";
            Ok(Self(Arc::new(Node { name, number, pixel, sources, kind, is_batch })))
        };
        build().map_err(|cause| Error::Stage { number, name, cause: Box::new(cause) })
    }

    pub(super) fn step(
        &self,
        name: &'static str,
        others: &[&Self],
        make: impl FnOnce(PixelType) -> Result<Step>,
    ) -> Result<Self> {
        self.then(name, others, |pixel| {
            if let Some(other) = others.iter().find(|other| other.pixel() != pixel) {
                let reason = format!("the sources are {pixel} and {}; convert one", other.pixel());
                return Err(Error::unsupported(name, reason));
            }
            let step = make(pixel)?;
            Ok((step.result, Kind::Pixel { step, table: None, defaults: Vec::new() }))
        })
    }

    /// A window that is the same for every image of this type.
    pub(super) fn window(
        &self,
        name: &'static str,
        make: impl FnOnce(Described) -> Result<Window>,
    ) -> Result<Self> {
        self.then(name, &[], |pixel| {
            let usual = make(large(pixel))?;
            Ok((usual.result, Kind::Window { usual, describe: None }))
        })
    }

    pub(super) fn varying_window(
        &self,
        name: &'static str,
        describe: impl Fn(Described) -> Result<Window> + Send + Sync + 'static,
    ) -> Result<Self> {
        self.then(name, &[], |pixel| {
            let usual = describe(large(pixel))?;
            Ok((usual.result, Kind::Window { usual, describe: Some(Box::new(describe)) }))
        })
    }
}

fn large(pixel: PixelType) -> Described {
    Described { shape: Shape::new(1024, 1024, pixel), is_region: false }
}

impl Node {
    pub fn blame(&self, cause: Error) -> Error {
        Error::Stage { number: self.number, name: self.name, cause: Box::new(cause) }
    }
}

impl fmt::Debug for Stage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "stage {} (`{}`, {})", self.0.number, self.0.name, self.0.pixel)
    }
}
