//! What an operation is, and the primitives that it can be made of.

use std::sync::Arc;

use opencv::core::{Rect, Size};
use smallvec::SmallVec;

use super::node::{ImageDesc, Node, Origin, Primitive, Value};
use crate::context::Context;
use crate::error::{Error, ImageProblem, Result};
use crate::memory::Shape;
use crate::pixel::{PixelType, ScalarType};
use crate::primitives::Custom;
use crate::primitives::gather::Gather;
use crate::primitives::point::Step;
use crate::primitives::reduce::Reduce;
use crate::primitives::separable::Window;
use crate::primitives::stencil::Stencil;
use crate::primitives::tuning::Tuning;

pub(crate) type Values = SmallVec<[Value; 2]>;

/// An operation, as a plain struct of its arguments other than images.
pub(crate) trait Op: Send + Sync + 'static {
    /// Whether it may ask for [`Builder::previous`].
    const KEEPS_PIXELS: bool = false;

    /// Checks the arguments against the inputs, and adds the primitives that give the results:
    /// first the images, then any numbers for the host.
    fn lower(&self, graph: &mut Builder, inputs: &[Value]) -> Result<Values>;
}

/// A graph in the making. Every value's shape is known as soon as it is added.
pub(crate) struct Builder {
    pub(super) nodes: Vec<Node>,
    /// Of the nodes that are added next.
    pub origin: Origin,
    /// Otherwise only types are real: a stage is checked before any image is known.
    pub has_sizes: bool,
    /// Whether every device of the context has 64F.
    pub has_doubles: bool,
    most_groups: usize,
    /// How many rectangles the run gives.
    pub crops: usize,
    /// Of the first destination before the run.
    pub previous: Option<Shape>,
}

impl Builder {
    pub fn for_context(name: &'static str, ctx: &Context) -> Self {
        let has_doubles = ctx.devices().iter().all(|device| device.fp64);
        let most_groups = Tuning::for_device(ctx.device()).reducing_groups[1]
            * ctx.device().compute_units.max(1) as usize;
        Self { has_sizes: true, has_doubles, most_groups, ..Self::without_sizes(name) }
    }

    pub fn without_sizes(name: &'static str) -> Self {
        let origin = Origin { name, stage: None, id: 0 };
        Self {
            nodes: Vec::new(),
            origin,
            has_sizes: false,
            has_doubles: true,
            most_groups: 1,
            crops: 0,
            previous: None,
        }
    }

    pub fn takes_crops(&self) -> bool {
        self.nodes
            .iter()
            .any(|node| matches!(&node.primitive, Primitive::Gather(own) if own.takes_crops))
    }

    pub fn is_planar(&self, value: Value) -> bool {
        matches!(self.nodes[value].primitive, Primitive::Planar(_))
    }

    /// Whether any result depends on pixels at other places.
    pub fn mixes_pixels(&self) -> bool {
        use Primitive::{Input, Planar, Point};
        !self.nodes.iter().all(|node| matches!(node.primitive, Input(_) | Point { .. } | Planar(_)))
    }

    pub fn desc(&self, value: Value) -> ImageDesc {
        self.nodes[value].desc
    }

    pub fn shape(&self, value: Value) -> Shape {
        self.desc(value).shape
    }

    pub fn pixel(&self, value: Value) -> PixelType {
        self.shape(value).pixel
    }

    /// The type in which floats are added up.
    pub fn widest_float(&self) -> ScalarType {
        if self.has_doubles { ScalarType::Double } else { ScalarType::Float }
    }

    /// An error that names the operation.
    pub fn refuse<T>(&self, reason: impl Into<String>) -> Result<T> {
        Err(Error::unsupported(self.origin.name, reason))
    }

    /// Checks that a further source is of this type, and of the size of `like`.
    pub fn expect(&self, value: Value, pixel: PixelType, like: Value, role: &str) -> Result<()> {
        let (shape, expected) = (self.shape(value), self.shape(like).with_pixel(pixel));
        let problem = match self.has_sizes {
            true if shape != expected => format!("is {shape}, but must be {expected}"),
            false if shape.pixel != pixel => format!("is {}, but must be {pixel}", shape.pixel),
            _ => return Ok(()),
        };
        Err(ImageProblem::Shape(problem).of(role))
    }

    pub fn expect_mask(&self, mask: Option<Value>, like: Value) -> Result<()> {
        mask.map_or(Ok(()), |mask| self.expect(mask, PixelType::BYTE, like, "the mask"))
    }

    /// How many work-groups should share the pixels of this value, to sum them up.
    pub fn reducing_groups(&self, value: Value) -> usize {
        /// A group with less would have idle work-items, or cost more to start than it saves.
        const BYTES_PER_GROUP: usize = 16 << 10;
        self.shape(value).bytes().div_ceil(BYTES_PER_GROUP).min(self.most_groups)
    }

    pub fn input(&mut self, number: usize, desc: ImageDesc) -> Value {
        self.push(Primitive::Input(number), &[], desc)
    }

    /// The destination as it is before the run, if it has this shape.
    pub fn previous(&mut self, shape: Shape) -> Option<Value> {
        let desc = ImageDesc { shape, is_region: false };
        (self.previous == Some(shape)).then(|| self.push(Primitive::Previous, &[], desc))
    }

    pub fn constant(&mut self, bytes: Arc<[u8]>, shape: Shape) -> Result<Value> {
        assert_eq!(bytes.len(), shape.bytes());
        self.add(Primitive::Constant(bytes), &[], shape)
    }

    /// A region. Nothing is copied.
    pub fn crop(&mut self, src: Value, rect: Rect) -> Result<Value> {
        let ImageDesc { shape, is_region } = self.desc(src);
        expect_inside(
            rect,
            if self.has_sizes { shape.size() } else { Size::new(i32::MAX, i32::MAX) },
        )?;
        let desc = ImageDesc {
            shape: Shape::new(rect.height as usize, rect.width as usize, shape.pixel),
            is_region: is_region || rect.size() != shape.size(),
        };
        Ok(self.push(Primitive::Crop(rect), &[src], desc))
    }

    /// A step on images of one size. A source with one channel stands in every channel.
    pub fn point(&mut self, step: Step, sources: &[Value]) -> Result<Value> {
        self.step(step, sources, None)
    }

    /// The same for a step that also reads a small image anywhere, as its `table`.
    ///
    /// # Safety
    /// The function stays inside a table of this shape, packed.
    pub unsafe fn point_with_table(
        &mut self,
        step: Step,
        sources: &[Value],
        table: Value,
    ) -> Result<Value> {
        self.step(step, sources, Some(table))
    }

    fn step(&mut self, mut step: Step, sources: &[Value], table: Option<Value>) -> Result<Value> {
        self.expect_one_size(sources)?;
        step.by_pixel |=
            sources.iter().any(|&own| self.pixel(own).channels != step.result.channels);
        let shape = self.shape(sources[0]).with_pixel(step.result);
        let primitive = Primitive::Point { step, has_table: table.is_some() };
        self.add(primitive, &[sources, table.as_slice()].concat(), shape)
    }

    /// # Safety
    /// The sources are those that its constructor lists, and its function stays inside any table.
    pub unsafe fn gather(&mut self, gather: Gather, sources: &[Value]) -> Result<Value> {
        let shape = Shape::from_opencv(gather.size, self.pixel(sources[0]).typ(), "the result")?;
        let images = if gather.takes_crops && self.has_sizes { self.crops } else { 1 };
        if images == 0 {
            return self.refuse("it needs at least one rectangle, from Call::crops");
        }
        self.add(
            Primitive::Gather(gather),
            sources,
            Shape { rows: shape.rows.saturating_mul(images), ..shape },
        )
    }

    /// Each channel as an image of its own, one under another.
    pub fn planar(&mut self, src: Value) -> Result<Value> {
        let Shape { rows, cols, pixel, .. } = self.shape(src);
        let shape = Shape::new(rows * pixel.channels, cols, PixelType { channels: 1, ..pixel });
        self.add(Primitive::Planar(rows / self.crops.max(1)), &[src], shape)
    }

    /// `window` was made for the source's type.
    pub fn separable(&mut self, window: Window, src: Value) -> Result<Value> {
        let shape = self.shape(src).with_pixel(window.result);
        self.add(Primitive::Separable(window), &[src], shape)
    }

    /// `stencil` was made for the source's type.
    pub fn stencil(&mut self, stencil: Stencil, src: Value) -> Result<Value> {
        let shape = self.shape(src).with_pixel(self.pixel(src).with_scalar(stencil.result()));
        self.add(Primitive::Stencil(stencil), &[src], shape)
    }

    /// One 64F pixel, from the terms where the mask is not zero.
    pub fn reduce(&mut self, reduce: Reduce, terms: Value, mask: Option<Value>) -> Result<Value> {
        self.expect_mask(mask, terms)?;
        let pixel =
            PixelType { scalar: ScalarType::Double, channels: reduce.channels(self.pixel(terms)) };
        self.add(
            Primitive::Reduce(reduce),
            &[&[terms], mask.as_slice()].concat(),
            Shape::new(1, 1, pixel),
        )
    }

    /// # Safety
    /// `work` was made for sources of these shapes, and for a result of `shape`.
    pub unsafe fn custom(
        &mut self,
        work: impl Custom,
        sources: &[Value],
        shape: Shape,
    ) -> Result<Value> {
        self.add(Primitive::Custom(Arc::new(work)), sources, shape)
    }

    fn expect_one_size(&self, sources: &[Value]) -> Result<()> {
        let first = self.shape(sources[0]);
        match sources.iter().map(|&own| self.shape(own)).find(|other| !other.same_size(first)) {
            Some(other) if self.has_sizes => {
                self.refuse(format!("the sources are {first} and {other}; they need one size"))
            }
            _ => Ok(()),
        }
    }

    fn add(&mut self, primitive: Primitive, sources: &[Value], shape: Shape) -> Result<Value> {
        if self.has_sizes {
            shape.packed().check_reach().map_err(|problem| problem.of("the result"))?;
        }
        Ok(self.push(primitive, sources, ImageDesc { shape, is_region: false }))
    }

    fn push(&mut self, primitive: Primitive, sources: &[Value], desc: ImageDesc) -> Value {
        self.nodes.push(Node { primitive, sources: sources.into(), desc, origin: self.origin });
        self.nodes.len() - 1
    }
}

pub(crate) fn expect_inside(rect: Rect, image: Size) -> Result<()> {
    let Rect { x, y, width, height } = rect;
    let fits =
        |start: i32, length: i32, all: i32| start >= 0 && length > 0 && length <= all - start;
    let place = format_args!("the {width}x{height} rectangle at ({x}, {y})");
    let reason = if !fits(x, width, i32::MAX) || !fits(y, height, i32::MAX) {
        format!("{place} is empty or outside any image")
    } else if !fits(x, width, image.width) || !fits(y, height, image.height) {
        format!("{place} is not inside the {}x{} image", image.width, image.height)
    } else {
        return Ok(());
    };
    Err(Error::unsupported("crop", reason))
}
