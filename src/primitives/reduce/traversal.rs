//! The host's side of `spans.cl`: whole images, under a mask, shared out among a few groups.

use smallvec::SmallVec;

use crate::error::Result;
use crate::memory::{Job, View};
use crate::pixel::PixelType;
use crate::primitives::access::{WIDEST_ACCESS, alignment};
use crate::primitives::point::MOST_SOURCES;
use crate::primitives::template::{Arguments, kernel_file};
use crate::primitives::tuning::Tuning;
use crate::program::ProgramBuilder;

pub(crate) struct Traversal<'a> {
    /// The sources, and then the mask.
    views: SmallVec<[View<'a>; MOST_SOURCES + 1]>,
    pub spans: Spans,
}

/// What is compiled in.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Spans {
    /// The type and alignment of each view.
    images: SmallVec<[(PixelType, usize); MOST_SOURCES + 1]>,
    has_mask: bool,
    pixels: usize,
}

impl<'v> Traversal<'v> {
    /// The images have one size. The last is a mask if `has_mask`.
    pub fn new<'j: 'v>(job: &mut Job<'j>, images: &[View<'v>], has_mask: bool) -> Result<Self> {
        let is_gapless = images.iter().all(|view| view.layout.is_continuous());
        let mut views = SmallVec::<[View; MOST_SOURCES + 1]>::new();
        for &view in images {
            let view = job.loadable(view)?;
            views.push(view.as_one_row().filter(|_| is_gapless).unwrap_or(view));
        }
        let (tuning, pixel) = (Tuning::of(job), views[0].shape().pixel);
        let vectors = if pixel.channels == 3 { 3 } else { 1 };
        // Each span ends in 64-bit additions, which a few bytes do not repay.
        let least = if pixel.scalar.size() == 1 { 8 } else { 4 };
        let pixels = match tuning.cooperative {
            true => (vectors * WIDEST_ACCESS / pixel.size()).max(least),
            false => tuning.long_span[0],
        };
        let seen = |view: &View| {
            let pixel = view.shape().pixel;
            (pixel, alignment(view, pixels * pixel.channels, tuning))
        };
        let spans = Spans { images: views.iter().map(seen).collect(), has_mask, pixels };
        Ok(Self { views, spans })
    }

    /// How many groups of `items` to launch, at `per_unit` for each compute unit.
    pub fn groups(&self, job: &Job<'_>, items: usize, per_unit: usize) -> usize {
        let shape = self.views[0].shape();
        let spans = shape.cols.div_ceil(self.spans.pixels) * shape.rows;
        spans.div_ceil(items).min(per_unit * job.device().compute_units as usize).max(1)
    }

    /// Adds `TRAVERSAL_INPUT`.
    pub fn pass<'a, 'b>(&self, arguments: &'b mut Arguments<'a>) -> &'b mut Arguments<'a> {
        let shape = self.views[0].shape();
        self.views.iter().fold(arguments, Arguments::input).int(shape.cols).int(shape.rows)
    }
}

impl Spans {
    pub fn write<'a>(&self, mut program: ProgramBuilder<'a>) -> ProgramBuilder<'a> {
        for (n, (pixel, alignment)) in self.images.iter().enumerate() {
            program = program
                .define(&format!("SRC{n}"), pixel.scalar)
                .define(&format!("CN{n}"), pixel.channels)
                .define(&format!("ALIGNMENT{n}"), alignment);
        }
        let each: String = (0..self.images.len()).map(|n| format!("DO({n}) ")).collect();
        let marks = format!("span{}", self.images.len() - 1);
        program
            .define("IMAGES(DO)", each)
            .define("PIXELS", self.pixels)
            .define(
                "IS_MARKED(i)",
                if self.has_mask { format!("({marks}[i] != 0)") } else { "true".into() },
            )
            .source(kernel_file!("primitives/reduce/spans.cl"))
    }
}
