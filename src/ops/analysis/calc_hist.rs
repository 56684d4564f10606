//! Histograms with OpenCV's bins and ranges.

use opencv::core::{Mat, ToInputArray, UMat, Vector};
use opencv::prelude::*;

use super::binning::{Axis, Binning, Each, MOST_AXES};
use crate::context::AsContext;
use crate::graph::{self, Key, Keyed};
use crate::memory::{Input, Output};
use crate::ops::Mask;
use crate::ops::prelude::*;
use crate::ops::take::{self, Taken};

const NAME: &str = "calc_hist";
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
    ctx: &impl AsContext,
) -> Result<()> {
    let (hosts, devices) = headers(images)?;
    let mut taken = Taken::new(NAME);
    let images = hosts.iter().map(Input::image).chain(devices.iter().map(Input::image));
    images.for_each(|image| taken.push_source(image));
    let op = CalcHist {
        images: taken.inputs.len(),
        channels: channels.as_slice().into(),
        sizes: hist_size.as_slice().into(),
        ranges: ranges.as_slice().into(),
        accumulate,
    };
    take::mask(mask, &mut taken)?;
    take::output(hist, &mut taken)?;
    graph::call(NAME, &op, &taken.inputs, taken.outputs, ctx).map(drop)
}

/// [`calc_hist()`] that does not accumulate.
#[track_caller]
pub fn calc_hist_def(
    images: &impl ToInputArray,
    channels: &Vector<i32>,
    mask: impl Mask,
    hist: &mut impl Output,
    hist_size: &Vector<i32>,
    ranges: &Vector<f32>,
    ctx: &impl AsContext,
) -> Result<()> {
    calc_hist(images, channels, mask, hist, hist_size, ranges, false, ctx)
}

/// Each image of a `Vector`, or the one image that `array` is. One of the lists is empty.
fn headers(array: &impl ToInputArray) -> Result<(Vec<Mat>, Vec<UMat>)> {
    let array = array.input_array()?;
    let is_list = array.is_mat_vector()? || array.is_umat_vector()?;
    let indices = if is_list { 0..array.total(-1)? as i32 } else { -1..0 };
    Ok(match array.is_umat()? || array.is_umat_vector()? {
        true => (Vec::new(), indices.map(|n| array.get_umat(n)).collect::<Result<_, _>>()?),
        false => (indices.map(|n| array.get_mat(n)).collect::<Result<_, _>>()?, Vec::new()),
    })
}

struct CalcHist {
    images: usize,
    channels: Each<i32>,
    sizes: Each<i32>,
    ranges: smallvec::SmallVec<[f32; 2 * MOST_AXES]>,
    accumulate: bool,
}

impl Keyed for CalcHist {
    fn write(&self, key: &mut Key) {
        key.add(&self.images).add(&self.channels[..]).add(&self.sizes[..]);
        key.add(&self.ranges[..]).add(&self.accumulate);
    }
}

impl Op for CalcHist {
    const KEEPS_PIXELS: bool = true;

    fn lower(&self, graph: &mut Builder, inputs: &[Value]) -> Result<Values> {
        let (images, mask) = inputs.split_at(self.images);
        let (src, channels) = self.together(graph, images)?;
        graph.expect_mask(mask.first().copied(), src)?;
        let axes = axes(graph, &self.sizes, &self.ranges, graph.pixel(src).scalar == UChar)?;
        let shape = result_shape(&axes);
        let previous = if self.accumulate { graph.previous(shape) } else { None };
        let binning = Binning { axes, channels, accumulates: previous.is_some() };
        // SAFETY: the source has those channels, the mask fits it, and the result has every bin.
        Ok(smallvec![unsafe {
            graph.custom(binning, &[&[src], mask, previous.as_slice()].concat(), shape)
        }?])
    }
}

impl CalcHist {
    /// One image that holds every axis's values, and their channels in it.
    fn together(&self, graph: &mut Builder, images: &[Value]) -> Result<(Value, Each<usize>)> {
        let (axes, given) = (self.sizes.len(), self.channels.len());
        if !(1..=MOST_AXES).contains(&axes) || ![0, axes].contains(&given) {
            return graph
                .refuse(format!("it has {axes} sizes and {given} channels; give 1 to 3 of each"));
        }
        let mut all = Vec::new();
        for &image in images {
            // Without `channels`, each axis has an image of its own.
            let pixel =
                graph.check(image, &[UChar, UShort, Float], if given == 0 { 1 } else { 4 })?;
            graph.expect(
                image,
                pixel.with_scalar(graph.pixel(images[0]).scalar),
                images[0],
                "a further source",
            )?;
            all.extend((0..pixel.channels).map(|channel| (image, channel)));
        }
        let plane = |axis: usize| {
            let number = self.channels.get(axis).copied().unwrap_or(axis as i32);
            let missing = || {
                graph.refuse(format!("there is no channel {number}; the images have {}", all.len()))
            };
            all.get(number as usize).map_or_else(missing, |plane| Ok(*plane))
        };
        let planes = (0..axes).map(plane).collect::<Result<Each<_>>>()?;
        if planes.iter().all(|plane| plane.0 == planes[0].0) {
            return Ok((planes[0].0, planes.iter().map(|plane| plane.1).collect()));
        }
        let [a, b, c] = [0, 1, axes - 1].map(|axis| planes[axis]);
        let pick = Function::new(kernel_file!("ops/pick_channels.cl"), Int);
        let pick = pick.setting("FIRST", a.1).setting("SECOND", b.1).setting("THIRD", c.1);
        let step = Step::of_pixels(pick, PixelType { channels: axes, ..graph.pixel(a.0) });
        Ok((graph.point(step, &[a.0, b.0, c.0])?, (0..axes).collect()))
    }
}

fn axes(graph: &Builder, sizes: &[i32], ranges: &[f32], is_bytes: bool) -> Result<Each<Axis>> {
    if ranges.len() != 2 * sizes.len() && !(ranges.is_empty() && is_bytes) {
        return graph
            .refuse(format!("{ranges:?} is not a low and a high value for each of {sizes:?}"));
    }
    let bins = sizes.iter().map(|&size| size as usize);
    if !bins.clone().all(|bins| (1..=MOST_BINS_ON_AN_AXIS).contains(&bins))
        || bins.clone().product::<usize>() > MOST_BINS
    {
        return graph.refuse(format!(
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
        false => graph.refuse(format!("the range {range:?} must be finite, and rise")),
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
