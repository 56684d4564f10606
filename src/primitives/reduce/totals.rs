//! Combines what a chain of steps makes of every pixel, channel by channel.

use bytemuck::pod_read_unaligned;
use smallvec::SmallVec;

use super::traversal::{Spans, Traversal};
use crate::error::Result;
use crate::kernel::Range;
use crate::memory::{DESTINATION, Job, Shape, View};
use crate::pixel::{PixelType, ScalarType};
use crate::primitives::numbers::{Combine, decode};
use crate::primitives::point::{Chain, Code, MOST_SOURCES};
use crate::primitives::template::{Arguments, Template, kernel_file};
use crate::primitives::tuning::Tuning;
use crate::program::ProgramBuilder;

pub(crate) type Numbers = SmallVec<[f64; 12]>;

/// Its result is one 64F pixel: a total for each channel, and then the count if it has one.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Reduce {
    pub combine: Combine,
    /// All channels go into one total.
    pub joins_channels: bool,
    /// The result ends with the number of pixels that the mask lets through.
    pub counts: bool,
}

impl Reduce {
    pub fn channels(self, terms: PixelType) -> usize {
        (if self.joins_channels { 1 } else { terms.channels }) + usize::from(self.counts)
    }

    /// Leaves the result on the device. A source past those of `terms` is a mask.
    pub fn store(
        self,
        job: &mut Job<'_>,
        terms: &Chain,
        sources: &[View],
        dst: &View,
    ) -> Result<()> {
        let (template, partials) = self.partials(job, terms, sources, false)?;
        let mut arguments = Arguments::default();
        arguments.buffer(partials.mem).int(partials.shape().rows).output(dst);
        let range = Range::of_groups([1, 1], [template.items, 1]);
        // SAFETY: each row of `partials` is one group's totals, and `dst` has the result's channels.
        unsafe { job.launch(&job.kernels(&template)?[1], range, &arguments) }
    }

    /// Waits for the result. The host joins the groups' totals, which saves a launch.
    pub fn fetch(self, job: &mut Job<'_>, terms: &Chain, sources: &[View]) -> Result<Numbers> {
        let (template, partials) = self.partials(job, terms, sources, true)?;
        let (bytes, total) = (job.transfers().fetch(&partials)?, template.total);
        let (groups, channels) =
            (bytes.chunks_exact(template.partial_bytes()), template.terms.result().channels);
        let bytes_at = |channel: usize| {
            groups.clone().map(move |group| &group[8 + channel * total.size()..][..total.size()])
        };
        let joined = |channels: std::ops::Range<usize>| match (self.combine, total) {
            (Combine::Sum, ScalarType::Long) => {
                channels.flat_map(bytes_at).map(pod_read_unaligned::<i64>).sum::<i64>() as f64
            }
            (combine, _) => combine.all(channels.flat_map(bytes_at).map(|own| decode(own, total))),
        };
        let mut numbers: Numbers = match self.joins_channels {
            true => [joined(0..channels)].into_iter().collect(),
            false => (0..channels).map(|channel| joined(channel..channel + 1)).collect(),
        };
        let counts = groups.clone().map(|group| pod_read_unaligned::<i64>(&group[..8]));
        numbers.extend(self.counts.then(|| counts.sum::<i64>() as f64));
        Ok(numbers)
    }

    /// Each work-group's `Partial`.
    fn partials<'j>(
        self,
        job: &mut Job<'j>,
        terms: &Chain,
        sources: &[View],
        is_for_host: bool,
    ) -> Result<(Totals, View<'j>)> {
        let by_pixel = terms.code.by_pixel;
        let mut views = SmallVec::<[View; MOST_SOURCES + 1]>::new();
        sources
            .iter()
            .for_each(|view| views.push(if by_pixel { *view } else { view.as_one_channel() }));
        let traversal = Traversal::new(job, &views, sources.len() > terms.code.inputs.len())?;
        let total =
            if terms.result.scalar.is_float() { job.widest_float() } else { ScalarType::Long };
        let [items, per_unit] = Tuning::of(job).reducing_groups;
        let (spans, code) = (traversal.spans.clone(), terms.code.clone());
        let mut template = Totals { reduce: self, spans, terms: code, total, items, is_for_host };
        let bytes = template.partial_bytes();
        template.items = job.group_size(items, |items| (items + 1) * bytes);

        let groups = traversal.groups(job, template.items, per_unit);
        let partials = match is_for_host {
            true => job.scratch.report(groups * bytes)?,
            false => job.scratch.image(Shape::new(groups, bytes, PixelType::BYTE), DESTINATION)?,
        };
        let mut arguments = Arguments::default();
        terms.pass(traversal.pass(&mut arguments).buffer(partials.mem));
        let range = Range::of_groups([groups, 1], [template.items, 1]);
        // SAFETY: the traversal stays inside its images, and each group has room for its totals.
        unsafe { job.launch(&job.kernels(&template)?[0], range, &arguments) }?;
        Ok((template, partials))
    }
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Totals {
    reduce: Reduce,
    spans: Spans,
    terms: Code,
    total: ScalarType,
    items: usize,
    is_for_host: bool,
}

impl Totals {
    fn partial_bytes(&self) -> usize {
        (8 + self.terms.result().channels * self.total.size()).next_multiple_of(8)
    }
}

impl Template for Totals {
    fn kernels(&self, _: &Tuning) -> &'static [&'static str] {
        if self.is_for_host { &["reduce"] } else { &["reduce", "join_partials"] }
    }

    fn write<'a>(&self, program: ProgramBuilder<'a>, _: &Tuning) -> ProgramBuilder<'a> {
        let (first, term) = (self.terms.inputs[0], self.terms.result());
        // An `int` holds the sum of a span of up to 2^15 such terms.
        let span_total = if term.scalar.size() <= 2 { ScalarType::Int } else { self.total };
        let widest = match (first.scalar.size(), first.channels) {
            // Wide vectors of these would be gathered, which is slower than none.
            (4.., 3..) => 32,
            _ if self.total.is_float() => self.total.size(),
            (size, _) => size,
        };
        let Reduce { combine, joins_channels, counts } = self.reduce;
        self.terms
            .write(self.spans.write(program), "terms")
            .define("SOURCES(DO)", self.terms.each_input())
            .define("WIDEST_VALUE", widest)
            .define("ITEMS", self.items)
            .define("TERM", term.scalar)
            .define("TERMS", term.channels)
            .define("SPAN_TOTAL", span_total)
            .define("TOTAL", self.total)
            .define("COMBINE", combine.function(self.total))
            .define("IDENTITY", combine.identity(term.scalar))
            .define("JOINS_CHANNELS", joins_channels)
            .define("COUNTS", counts)
            .define("FOR_HOST", self.is_for_host)
            .source(kernel_file!("primitives/reduce/reduce.cl"))
    }
}
