//! The per-pixel template.

use std::ptr::null_mut;

use opencl3::types::cl_mem;

use crate::context::Context;
use crate::error::Result;
use crate::kernel::{Range, Slot};
use crate::memory::{DESTINATION, Image, ImageMut, Job, SOURCE, View};
use crate::ops::access::{NARROWEST_GROUP, Store, WIDEST_ACCESS, alignment, is_aligned};
use crate::ops::template::{Arguments, Template, kernel_file};
use crate::ops::tuning::Tuning;
use crate::ops::types::{encode, expect_shape};
use crate::pixel::{PixelType, ScalarType};
use crate::program::ProgramBuilder;

pub(super) const SECOND: &dyn std::fmt::Display = &"the second source";

/// One of the steps in `pixel_steps.cl`, with its settings.
#[derive(Clone, Copy)]
pub(in crate::ops) struct Step {
    pub operation: &'static str,
    pub name: &'static str,
    /// The one macro, if any, that the step is written in terms of.
    pub setting: Option<(&'static str, &'static str)>,
    pub result: PixelType,
    /// The type of `numbers` in the kernel.
    pub work: ScalarType,
    pub numbers: [f64; 4],
    /// Otherwise it treats all channels alike.
    pub by_pixel: bool,
    pub table: cl_mem,
}

impl Step {
    pub fn new(
        operation: &'static str,
        name: &'static str,
        result: PixelType,
        work: ScalarType,
    ) -> Self {
        Self {
            operation,
            name,
            setting: None,
            result,
            work,
            numbers: [0.0; 4],
            by_pixel: false,
            table: null_mut(),
        }
    }

    /// Applies the step to a caller's images. `src` has been checked.
    #[track_caller]
    pub fn apply(
        &self,
        src: Image<'_>,
        other: Option<Image<'_>>,
        dst: ImageMut<'_>,
        ctx: &Context,
    ) -> Result<()> {
        let shape = src.flat_shape(SOURCE)?;
        other.map_or(Ok(()), |other| expect_shape(other, shape, SECOND))?;
        ctx.job(|job| {
            for scalar in [shape.pixel.scalar, self.work, self.result.scalar] {
                job.require(self.operation, scalar)?;
            }
            let src = job.read(src, SOURCE)?;
            let other = other.map(|other| job.read(other, SECOND)).transpose()?;
            let dst = job.create(dst, shape.with_pixel(self.result), DESTINATION)?;
            self.run(job, src, other, dst)
        })
    }

    pub fn run(&self, job: &mut Job<'_>, src: View, other: Option<View>, dst: View) -> Result<()> {
        let tuning = Tuning::of(job);
        let mut ready = |source: View| {
            // Aligned spans read no neighbour's bytes, so each can be replaced as it is read.
            let is_in_place = source.layout == dst.layout
                && (!tuning.cooperative || is_aligned(&dst, WIDEST_ACCESS));
            let source = if is_in_place { source } else { job.apart_from(source, &dst)? };
            job.loadable(source)
        };
        let mut views = [ready(src)?, dst, dst];
        views[1] = other.map_or(Ok(views[0]), ready)?;
        if let [Some(src), Some(other), Some(dst)] = views.map(|view| view.as_one_row()) {
            views = [src, other, dst];
        }
        let [src, second, dst] =
            if self.by_pixel { views } else { views.map(|view| view.as_one_channel()) };

        let (from, shape) = (src.shape().pixel, dst.shape());
        let pixels = match tuning.cooperative {
            true => span_pixels(from, shape.pixel, is_aligned(&src, WIDEST_ACCESS)),
            false => tuning.long_span[0],
        };
        let store = |items| Store::new(&dst, pixels * shape.pixel.channels, 1, items, tuning);
        let items = job.group_size(tuning.items, |items| store(items).local_bytes());
        let span = pixels * from.channels;
        let kernels = job.kernels(&Map {
            step: self.name,
            setting: self.setting,
            from,
            work: self.work,
            channels: shape.pixel.channels,
            has_other: other.is_some(),
            alignment: alignment(&src, span, tuning).min(alignment(&second, span, tuning)),
            store: store(items),
        })?;

        let (spans, rows) = (shape.cols.div_ceil(pixels), shape.rows.div_ceil(tuning.long_span[1]));
        // Short rows share a work-group, so that few work-items lie past their ends.
        let wide = if rows < 4 { items } else { items / 4 };
        let across = spans.next_power_of_two().min(wide).max(NARROWEST_GROUP).min(items);
        let group = [across, items / across];
        let numbers = encode(&self.numbers, self.work);
        let arguments = Arguments::default()
            .input(&src)
            .input(&second)
            .output(&dst)
            .int(shape.row_values())
            .int(shape.rows)
            .buffer(self.table)
            .slot(Slot::Bytes(&numbers));
        let range = Range::of_groups([spans.div_ceil(group[0]), rows.div_ceil(group[1])], group);
        // SAFETY: the images have one size, the kernel guards its edges, and a step that reads a
        // table has one of the size that it indexes.
        unsafe { job.launch(&kernels[0], range, &arguments) }
    }
}

/// The most pixels whose results make one vector, or three for three channels, and whose sources
/// lie close enough together for a work-group's loads to share cache lines.
fn span_pixels(from: PixelType, to: PixelType, is_aligned: bool) -> usize {
    let written = if to.channels == 3 { 3 * WIDEST_ACCESS } else { WIDEST_ACCESS };
    let read = if is_aligned { 4 * WIDEST_ACCESS } else { 2 * WIDEST_ACCESS };
    let whole_words = 4 / (1 << (to.size() | 4).trailing_zeros());
    (1 << (written / to.size()).min(read / from.size()).max(1).ilog2()).max(whole_words)
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Map {
    step: &'static str,
    setting: Option<(&'static str, &'static str)>,
    from: PixelType,
    work: ScalarType,
    channels: usize,
    has_other: bool,
    alignment: usize,
    store: Store,
}

impl Template for Map {
    fn kernels(&self, _: &Tuning) -> &'static [&'static str] {
        &["map"]
    }

    fn write<'a>(&self, program: ProgramBuilder<'a>, tuning: &Tuning) -> ProgramBuilder<'a> {
        let program = self
            .setting
            .into_iter()
            .fold(program, |program, (name, value)| program.define(name, value));
        self.store
            .write(program)
            .define("MAY_ALIAS", 1)
            // Channels are taken apart with shuffles, which suit one vector at a time.
            .define("WIDEST_VALUE", self.from.scalar.size().max(self.store.dst.size()))
            .define("STEP", self.step)
            .define("SRC", self.from.scalar)
            .define("SRC_CN", self.from.channels)
            .define("SRC_ALIGNMENT", self.alignment)
            .define("WORK", self.work)
            .define("DST_CN", self.channels)
            .define("HAS_OTHER", self.has_other)
            .define("PIXELS", self.store.span / self.channels)
            .define("ITEM_ROWS", tuning.long_span[1])
            .source(kernel_file!("pixel_steps.cl"))
            .source(kernel_file!("map.cl"))
    }
}
