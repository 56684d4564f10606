//! Histograms with OpenCV's bins and ranges.

use bytemuck::{Pod, Zeroable};
use opencv::core::{ToInputArray, Vector};
use smallvec::SmallVec;

use super::arrays::{Header, Mask, headers};
use super::pixelwise::{Chain, Expression, Mapping, Step};
use super::template::{Arguments, Template, kernel_file};
use super::tuning::Tuning;
use super::types::{expect_shape, source_shape};
use super::walk::{Spans, Walk};
use crate::context::{Context, Mem};
use crate::error::{Error, Result};
use crate::kernel::Range;
use crate::memory::{DESTINATION, Image, Input, Job, Output, SOURCE, Shape, View};
use crate::pixel::PixelType;
use crate::pixel::ScalarType::{Float, UChar, UShort};
use crate::program::{Memo, ProgramBuilder};

const NAME: &str = "calc_hist";
const MOST_AXES: usize = 3;
const MOST_BINS_ON_AN_AXIS: usize = 1 << 16;
const MOST_BINS: usize = 1 << 24;

/// `cv::calcHist` with uniform bins, for 8U, 16U and 32F images: one, or a `Vector` of them.
///
/// Each of the one to three axes counts one of `channels`, which are numbered on through the
/// images, in `hist_size` bins between two of `ranges`. For 8U images, no ranges mean 0 to 256.
/// `hist` is 32F, as `calc_back_project` and `compare_hist` need it.
///
/// ```
/// use opencv::core::{Mat, Vector, no_array};
/// use opencv::prelude::*;
///
/// let ctx = cvcl::Context::from_opencv()?;
/// let (image, mut hist) = (Mat::from_slice_2d(&[[0u8, 130, 255]])?, Mat::default());
/// let (channels, bins) = (Vector::from_slice(&[0]), Vector::from_slice(&[2]));
/// let ranges = Vector::from_slice(&[0.0, 256.0]);
/// cvcl::ops::calc_hist(&image, &channels, &no_array(), &mut hist, &bins, &ranges, false, &ctx)?;
/// assert_eq!(hist.data_typed::<f32>()?, [1.0, 2.0]);
/// # Ok::<(), cvcl::Error>(())
/// ```
#[track_caller]
pub fn calc_hist(
    images: &impl ToInputArray,
    channels: &Vector<i32>,
    mask: impl Mask,
    hist: &mut impl Output,
    hist_size: &Vector<i32>,
    ranges: &Vector<f32>,
    accumulate: bool,
    ctx: &Context,
) -> Result<()> {
    let (images, mask, hist) = (headers(images)?, mask.header()?, hist.image_mut());
    let planes = planes(&images, channels.as_slice(), hist_size.len())?;
    let is_bytes = planes[0].0.flat_shape(SOURCE)?.pixel.scalar == UChar;
    let axes = axes(hist_size.as_slice(), ranges.as_slice(), is_bytes)?;
    let shape = result_shape(&axes);
    let accumulates =
        accumulate && hist.image().layout(DESTINATION).is_ok_and(|old| old.shape == shape);
    ctx.job(|job| {
        let (first, mask) = job.read_masked(planes[0].0, mask.as_ref().map(Header::image))?;
        let (src, channels) = together(job, first, &planes)?;
        let hist = match accumulates {
            true => job.update(hist, DESTINATION)?,
            false => job.create(hist, shape, DESTINATION)?,
        };
        count(job, src, mask, channels, &axes, &hist, accumulates)
    })
}

/// [`calc_hist`] that does not accumulate.
#[track_caller]
pub fn calc_hist_def(
    images: &impl ToInputArray,
    channels: &Vector<i32>,
    mask: impl Mask,
    hist: &mut impl Output,
    hist_size: &Vector<i32>,
    ranges: &Vector<f32>,
    ctx: &Context,
) -> Result<()> {
    calc_hist(images, channels, mask, hist, hist_size, ranges, false, ctx)
}

type Each<T> = SmallVec<[T; MOST_AXES]>;

fn refuse<T>(reason: String) -> Result<T> {
    Err(Error::unsupported(NAME, reason))
}

/// Each axis's image, and its channel there. Without `channels`, each axis has its own image.
fn planes<'a>(
    images: &'a [Header<'_>],
    channels: &[i32],
    axes: usize,
) -> Result<Each<(Image<'a>, usize)>> {
    if !(1..=MOST_AXES).contains(&axes) || ![0, axes].contains(&channels.len()) {
        let given = channels.len();
        return refuse(format!("it has {axes} sizes and {given} channels; give 1 to 3 of each"));
    }
    let (mut all, most) = (Vec::new(), if channels.is_empty() { 1 } else { 4 });
    for image in images.iter().map(Header::image) {
        let shape = source_shape(NAME, image, &[UChar, UShort, Float], most)?;
        let first = images[0].image().flat_shape(SOURCE)?;
        let expected = first.with_pixel(shape.pixel.with_scalar(first.pixel.scalar));
        expect_shape(image, expected, &"a further source")?;
        all.extend((0..shape.pixel.channels).map(|channel| (image, channel)));
    }
    let plane = |axis: usize| {
        let number = channels.get(axis).copied().unwrap_or(axis as i32);
        all.get(number as usize).map_or_else(
            || refuse(format!("there is no channel {number}; the images have {}", all.len())),
            |plane| Ok(*plane),
        )
    };
    (0..axes).map(plane).collect()
}

/// One image that holds every axis's values, and their channels in it.
fn together<'a>(
    job: &mut Job<'a>,
    first: View,
    planes: &[(Image<'a>, usize)],
) -> Result<(View, Each<usize>)> {
    if planes.iter().all(|plane| plane.0.is(planes[0].0)) {
        return Ok((first, planes.iter().map(|plane| plane.1).collect()));
    }
    let others = planes[1..].iter().map(|plane| job.read(plane.0, SOURCE));
    let views = [Ok(first)].into_iter().chain(others).collect::<Result<Each<_>>>()?;
    let pixel = PixelType { channels: planes.len(), ..first.shape().pixel };
    let lanes: Vec<_> =
        planes.iter().zip('a'..).map(|(plane, name)| format!("{name}.s{}", plane.1)).collect();
    let mut chain = Chain::new(views.iter().map(|view| view.shape().pixel));
    let text = format!("({})({})", pixel.vector()?, lanes.join(", "));
    let pixels: Each<_> = views.iter().map(|view| view.shape().pixel).collect();
    let expression = Expression::new(NAME.into(), &text, &pixels, pixel, Vec::new())?;
    let step = Step::of_expression(NAME, expression, pixel);
    chain.push(&step, &[0, 1, 2][..views.len()]);
    let merged = job.scratch_image(first.shape().with_pixel(pixel), SOURCE)?;
    Mapping { chain: &chain, resize: None, plane_rows: None }.run(job, &views, merged)?;
    Ok((merged, (0..planes.len()).collect()))
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Axis {
    bins: usize,
    /// The bits of the least value that counts, and of the least above it that does not.
    range: [u32; 2],
}

fn axes(sizes: &[i32], ranges: &[f32], is_bytes: bool) -> Result<Each<Axis>> {
    if ranges.len() != 2 * sizes.len() && !(ranges.is_empty() && is_bytes) {
        return refuse(format!("{ranges:?} is not a low and a high value for each of {sizes:?}"));
    }
    let bins = sizes.iter().map(|&size| size as usize);
    if !bins.clone().all(|bins| (1..=MOST_BINS_ON_AN_AXIS).contains(&bins))
        || bins.clone().product::<usize>() > MOST_BINS
    {
        return refuse(format!(
            "the sizes are {sizes:?}; each must be 1 to {MOST_BINS_ON_AN_AXIS}, with at most \
             {MOST_BINS} bins in all"
        ));
    }
    let ranges = ranges.as_chunks().0.iter().copied().chain([[0.0, 256.0]; MOST_AXES]);
    let axis = |(bins, range @ [low, high]): (usize, [f32; 2])| match low.is_finite()
        && high.is_finite()
        && low < high
    {
        true => Ok(Axis { bins, range: range.map(f32::to_bits) }),
        false => refuse(format!("the range {range:?} must be finite, and rise")),
    };
    bins.zip(ranges).map(axis).collect()
}

fn result_shape(axes: &[Axis]) -> Shape {
    let pixel = PixelType::BYTE.with_scalar(Float);
    match axes {
        [a, b, c] => Shape { slices: Some(a.bins), ..Shape::new(b.bins, c.bins, pixel) },
        _ => Shape::new(axes[0].bins, axes.get(1).map_or(1, |axis| axis.bins), pixel),
    }
}

impl Axis {
    fn scale(self) -> f64 {
        let [low, high] = self.range.map(|bits| f64::from(f32::from_bits(bits)));
        self.bins as f64 / (high - low)
    }

    /// The least float of each bin, as OpenCV's double precision has it, and the range's end.
    fn edges(self) -> impl Iterator<Item = f32> {
        // Floats and these integers have one order.
        let reorder = |bits: i32| if bits < 0 { i32::MIN - bits } else { bits };
        let float = move |key: i64| f32::from_bits(reorder(key as i32) as u32);
        let [first, end] = self.range.map(|bits| i64::from(reorder(bits as i32)));
        let (scale, shift) = (self.scale(), -self.scale() * f64::from(float(first)));
        let least = move |bin: usize| {
            let (mut below, mut within) = (first - 1, end);
            while within - below > 1 {
                let middle = below + (within - below) / 2;
                let is_within = f64::from(float(middle)) * scale + shift >= bin as f64;
                *(if is_within { &mut within } else { &mut below }) = middle;
            }
            within
        };
        [first].into_iter().chain((1..self.bins).map(least)).chain([end]).map(float)
    }
}

/// `Axes` in the kernel.
#[repr(C)]
#[derive(Clone, Copy, Default, Pod, Zeroable)]
struct AxesArgument {
    bins: [i32; 4],
    first_edge: [i32; 4],
    scale: [f32; 4],
}

fn count(
    job: &mut Job<'_>,
    src: View,
    mask: Option<View>,
    channels: Each<usize>,
    axes: &Each<Axis>,
    hist: &View,
    accumulates: bool,
) -> Result<()> {
    let edges = job.ctx().state::<Memo<Each<Axis>, Mem>>().get(axes, || {
        let edges: Vec<f32> = axes.iter().flat_map(|axis| axis.edges()).collect();
        Mem::holding(job.ctx(), bytemuck::cast_slice(&edges))
    })?;
    let mut argument = AxesArgument::default();
    for (n, axis) in axes.iter().enumerate() {
        (argument.bins[n], argument.scale[n]) = (axis.bins as i32, axis.scale() as f32);
        argument.first_edge[n + 1] = argument.first_edge[n] + axis.bins as i32 + 1;
    }

    let (walk, tuning) = (Walk::new(job, src, mask)?, Tuning::of(job));
    let bins: usize = axes.iter().map(|axis| axis.bins).product();
    let [items, per_unit] = tuning.counting_groups;
    let items = job.group_size(items, |_| 0);
    let room = (job.device().local_room() / 4).saturating_sub(256 * MOST_AXES).max(2);
    let words = (1 << room.ilog2()).min(256 * tuning.histogram_copies);
    let copies = (words / bins).min(tuning.histogram_copies).checked_ilog2().map_or(0, |n| 1 << n);
    let kernels = job.kernels(&Bins { spans: walk.spans, channels, items, words, copies })?;

    let groups = walk.groups(job, items, per_unit);
    // A thread's own histogram must be worth clearing and adding up.
    let histograms = match tuning.cooperative {
        true => 1,
        false => groups.min(src.shape().rows * src.shape().cols / bins).max(1),
    };
    let groups = if tuning.cooperative { groups } else { histograms };
    let counts = job.scratch(4 * histograms * bins)?;
    job.fill(counts, 4 * histograms * bins, 0)?;
    let (mut counting, mut storing) = (Arguments::default(), Arguments::default());
    counting.then(&walk.arguments()).value(&argument).buffer(edges.get()).buffer(counts).int(bins);
    storing.buffer(counts).int(histograms).int(bins).output(hist);
    storing.int(hist.shape().cols).int(accumulates.into());
    let width = job.group_size(256, |_| 0);
    // SAFETY: each axis has its edges, every bin has a count in each histogram, and `hist` has a
    // value for each bin.
    unsafe {
        job.launch(&kernels[0], Range::of_groups([groups, 1], [items, 1]), &counting)?;
        job.launch(&kernels[1], Range::of_groups([bins.div_ceil(width), 1], [width, 1]), &storing)
    }
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Bins {
    spans: Spans,
    channels: Each<usize>,
    items: usize,
    /// Of local memory, for counts.
    words: usize,
    copies: usize,
}

impl Template for Bins {
    fn kernels(&self, _: &Tuning) -> &'static [&'static str] {
        &["count_bins", "store_bins"]
    }

    fn write<'a>(&self, program: ProgramBuilder<'a>, _: &Tuning) -> ProgramBuilder<'a> {
        self.spans
            .write(program)
            .define("AXES", self.channels.len())
            .define("CHANNELS", &*self.channels)
            .define("ITEMS", self.items)
            .define("CACHED", self.words / 2)
            .define("COPIES", self.copies)
            .source(kernel_file!("counting.cl"))
            .source(kernel_file!("calc_hist.cl"))
    }
}
