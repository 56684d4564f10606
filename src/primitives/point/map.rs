//! The per-pixel template.

use smallvec::SmallVec;

use super::chain::{Chain, Code, MOST_SOURCES};
use crate::error::Result;
use crate::kernel::Range;
use crate::memory::{Job, View};
use crate::pixel::PixelType;
use crate::primitives::access::{NARROWEST_GROUP, Store, WIDEST_ACCESS, alignment, is_aligned};
use crate::primitives::template::{Arguments, Template, kernel_file};
use crate::primitives::tuning::Tuning;
use crate::program::ProgramBuilder;

/// One launch of a chain of steps.
pub(crate) struct Mapping<'a> {
    pub chain: &'a Chain,
    /// The rows of each image, if its channels are stored one under another.
    pub plane_rows: Option<usize>,
}

impl Mapping<'_> {
    /// The sources have one size and the chain's types, and `dst` has the result's shape.
    pub fn run(&self, job: &mut Job<'_>, sources: &[View], dst: View) -> Result<()> {
        let tuning = Tuning::of(job);
        let is_plain = self.plane_rows.is_none();
        let code = self.chain.code.clone();
        let mut views = SmallVec::<[View; MOST_SOURCES]>::new();
        views.extend_from_slice(sources);
        let sources = &mut views[..];
        let dst = self.arrange(job, sources, dst, is_plain, code.by_pixel)?;

        let (shape, result) = (dst.shape(), code.result());
        let pixels = self.span_pixels(tuning, sources, &dst);
        let store = |items| {
            Store::new(&dst, pixels * shape.pixel.channels, 1, items, tuning)
                .unused_if(self.plane_rows.is_some())
        };
        let items = job.group_size(tuning.items, |items| store(items).local_bytes());
        let alignment =
            |source: &View| alignment(source, pixels * source.shape().pixel.channels, tuning);
        let kernels = job.kernels(&Map {
            code,
            alignments: sources.iter().map(alignment).collect(),
            is_planar: self.plane_rows.is_some(),
            pixels,
            store: store(items),
        })?;

        let lines = shape.rows * shape.pixel.channels / result.channels;
        let mut arguments = Arguments::default();
        sources
            .iter()
            .fold(&mut arguments, Arguments::input)
            .output(&dst)
            .int(shape.row_values())
            .int(shape.rows)
            .int(lines)
            .int(self.plane_rows.unwrap_or(lines));
        self.chain.pass(&mut arguments);

        let (spans, rows) = (shape.cols.div_ceil(pixels), lines.div_ceil(tuning.long_span[1]));
        // Short rows share a work-group, so that few work-items lie past their ends.
        let wide = if rows < 4 { items } else { items / 4 };
        let across = spans.next_power_of_two().min(wide).max(NARROWEST_GROUP).min(items);
        let group = [across, items / across];
        let range = Range::of_groups([spans.div_ceil(group[0]), rows.div_ceil(group[1])], group);
        // SAFETY: the shapes agree, the kernel guards its edges, and a step that reads a table has
        // one of the size that it indexes.
        unsafe { job.launch(&kernels[0], range, &arguments) }
    }

    /// Makes the sources safe to load, and the rows as long as they can be.
    fn arrange<'j: 'v, 'v>(
        &self,
        job: &mut Job<'j>,
        views: &mut [View<'v>],
        dst: View<'v>,
        is_plain: bool,
        by_pixel: bool,
    ) -> Result<View<'v>> {
        // Aligned spans read no neighbour's bytes, so each can be replaced as it is read.
        let allows_in_place =
            is_plain && (!Tuning::of(job).cooperative || is_aligned(&dst, WIDEST_ACCESS));
        for view in views.iter_mut() {
            if !(allows_in_place && view.layout == dst.layout) {
                *view = job.apart_from(*view, &dst)?;
            }
            *view = job.loadable(*view)?;
        }
        let mut dst = dst;
        let is_gapless =
            is_plain && views.iter().chain([&dst]).all(|view| view.layout.is_continuous());
        for view in views.iter_mut().chain([&mut dst]) {
            *view = view.as_one_row().filter(|_| is_gapless).unwrap_or(*view);
            *view = if by_pixel { *view } else { view.as_one_channel() };
        }
        Ok(dst)
    }

    fn span_pixels(&self, tuning: &Tuning, sources: &[View], dst: &View) -> usize {
        let to = dst.shape().pixel;
        let most = |source: &View| {
            span_pixels(source.shape().pixel, to, is_aligned(source, WIDEST_ACCESS))
        };
        let pixels = sources.iter().map(most).min().unwrap_or(1);
        match (tuning.cooperative, self.plane_rows) {
            (false, _) => tuning.long_span[0],
            (true, Some(_)) if !is_aligned(dst, WIDEST_ACCESS) => (4 / to.size()).max(1),
            (true, _) => pixels,
        }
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
    code: Code,
    alignments: SmallVec<[usize; MOST_SOURCES]>,
    is_planar: bool,
    pixels: usize,
    store: Store,
}

impl Template for Map {
    fn kernels(&self, _: &Tuning) -> &'static [&'static str] {
        &["map"]
    }

    fn write<'a>(&self, program: ProgramBuilder<'a>, tuning: &Tuning) -> ProgramBuilder<'a> {
        let program = self.store.write(program);
        let program = self
            .alignments
            .iter()
            .enumerate()
            .fold(self.code.write(program, "steps"), |program, (n, alignment)| {
                program.define(&format!("ALIGNMENT{n}"), alignment)
            });
        program
            .define("MAY_ALIAS", 1)
            .define("WIDEST_VALUE", self.code.widest_value())
            .define("SOURCES(DO)", self.code.each_input())
            .define("DST_CN", self.code.result().channels)
            .define("PIXELS", self.pixels)
            .define("ITEM_ROWS", tuning.long_span[1])
            .define("PLANAR", self.is_planar)
            .source(kernel_file!("primitives/point/map.cl"))
    }
}
