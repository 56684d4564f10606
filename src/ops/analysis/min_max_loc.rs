//! The least and greatest values, and their places.

use crate::kernel::Range;
use crate::memory::{Job, SOURCE, View};
use crate::ops::prelude::*;
use crate::primitives::Custom;
use crate::primitives::reduce::{Spans, Traversal};
use crate::primitives::template::{Arguments, Template};
use crate::primitives::tuning::Tuning;
use crate::program::ProgramBuilder;

/// What [`min_max_loc()`] finds.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Extremes {
    /// The least value.
    pub min: f64,
    /// The greatest value.
    pub max: f64,
    /// The first pixel, in reading order, with the least value.
    pub min_loc: Point,
    /// The first with the greatest.
    pub max_loc: Point,
}

operation! {
    /// `cv::minMaxLoc`, where `mask` is not zero; `None` if no value counts. NaN never counts.
    ///
    /// Without a mask the image may have several channels, which are searched together.
    MinMaxLoc: fn min_max_loc / min_max_loc_def(src: Source, mask: OptionalMask = None) -> Option<Extremes>, no stage
}

impl Op for MinMaxLoc {
    fn lower(&self, graph: &mut Builder, inputs: &[Value]) -> Result<Values> {
        let mask = inputs.get(1).copied();
        graph.check(
            inputs[0],
            &NUMERIC[..NUMERIC.len() - 1],
            if mask.is_some() { 1 } else { 4 },
        )?;
        graph.expect_mask(mask, inputs[0])?;
        let groups = graph.reducing_groups(inputs[0]);
        // SAFETY: the mask fits the source, and each group has its four `int`s.
        Ok(smallvec![unsafe {
            graph.custom(
                Search,
                inputs,
                Shape::new(1, groups, PixelType { scalar: Int, channels: 4 }),
            )
        }?])
    }
}

impl MinMaxLoc {
    fn result(&self, partials: &[f64], src: Image<'_>) -> Result<Option<Extremes>> {
        let shape = src.flat_shape(SOURCE)?;
        let mut best = None;
        for &[low, low_at, high, high_at] in
            partials.as_chunks().0.iter().filter(|own| own[1] >= 0.0)
        {
            let (least, greatest) = best.get_or_insert(((low, low_at), (high, -high_at)));
            *least = if (low, low_at) < *least { (low, low_at) } else { *least };
            *greatest = if (high, -high_at) > *greatest { (high, -high_at) } else { *greatest };
        }

        let value = |key: i32| match shape.pixel.scalar {
            Float => f64::from(f32::from_bits(key.unsigned_abs())).copysign(key.into()),
            _ => key.into(),
        };
        let place = |at: i32| {
            let (pixel, cols) = (at / shape.pixel.channels as i32, shape.cols as i32);
            Point::new(pixel % cols, pixel / cols)
        };
        Ok(best.map(|(least, greatest)| Extremes {
            min: value(least.0 as i32),
            max: value(greatest.0 as i32),
            min_loc: place(least.1 as i32),
            max_loc: place(-greatest.1 as i32),
        }))
    }
}

/// Each pixel of its result is one work-group's `Partial`.
struct Search;

impl Custom for Search {
    unsafe fn run(&self, job: &mut Job<'_>, sources: &[View], dst: &View) -> Result<()> {
        let images = [sources[0].as_one_channel(), sources[sources.len() - 1]];
        let traversal = Traversal::new(job, &images[..sources.len()], sources.len() > 1)?;
        let items = job.group_size(Tuning::of(job).reducing_groups[0], |items| 16 * (items + 1));
        let src = sources[0].shape().pixel.scalar;
        let kernels = job.kernels(&Searching { spans: traversal.spans.clone(), src, items })?;
        let range = Range::of_groups([dst.shape().cols, 1], [items, 1]);
        // SAFETY: the traversal stays inside its images, and `dst` is scratch memory with a pixel
        // for each group.
        unsafe {
            job.launch(
                &kernels[0],
                range,
                traversal.pass(&mut Arguments::default()).buffer(dst.mem),
            )
        }
    }

    fn launches_and_reads(&self) -> [usize; 2] {
        [1, 1]
    }
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Searching {
    spans: Spans,
    src: ScalarType,
    items: usize,
}

impl Template for Searching {
    fn kernels(&self, _: &Tuning) -> &'static [&'static str] {
        &["find_extremes"]
    }

    fn write<'a>(&self, program: ProgramBuilder<'a>, tuning: &Tuning) -> ProgramBuilder<'a> {
        let key = if self.src.is_float() || tuning.cooperative { Int } else { self.src };
        self.spans
            .write(program)
            .define("WIDEST_VALUE", self.src.size())
            .define("ITEMS", self.items)
            .define("SRC_IS_FLOAT", self.src.is_float())
            .define("KEY", key)
            .define("KEY_MIN", key.range().0 as i32)
            .define("KEY_MAX", key.range().1 as i32)
            .source(kernel_file!("ops/min_max_loc.cl"))
    }
}
