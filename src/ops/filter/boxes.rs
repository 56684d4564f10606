//! Box sums and means.

use opencv::core::BORDER_DEFAULT;

use crate::ops::prelude::*;
use crate::primitives::separable::{
    Accumulation, Bounds, CENTRE, Finish, Frame, Lift, Numbers, Window, headroom,
};

operation! {
    /// `cv::blur`: the mean of each window.
    Blur: fn blur / blur_def(src: Source, dst: Output, ksize: Size, anchor: Point = CENTRE, border_type: i32 = BORDER_DEFAULT)
}

operation! {
    /// `cv::boxFilter`: the sum of each window, or with `normalize` its mean. The cost hardly grows
    /// with the window.
    ///
    /// ```
    /// use opencv::core::{BORDER_CONSTANT, CV_32S, Mat, Point, Size};
    /// use opencv::prelude::*;
    ///
    /// let ctx = cvcl::Context::from_opencv()?;
    /// let (image, mut sums) = (Mat::from_slice_2d(&[[1u8, 2, 4]])?, Mat::default());
    /// let (size, centre) = (Size::new(3, 1), Point::new(-1, -1));
    /// cvcl::ops::box_filter(&image, &mut sums, CV_32S, size, centre, false, BORDER_CONSTANT, &ctx)?;
    /// assert_eq!(sums.data_typed::<i32>()?, [3, 7, 6]);
    /// # Ok::<(), cvcl::Error>(())
    /// ```
    BoxFilter: fn box_filter / box_filter_def(
        src: Source, dst: Output, ddepth: i32, ksize: Size,
        anchor: Point = CENTRE, normalize: bool = true, border_type: i32 = BORDER_DEFAULT
    )
}

impl Op for Blur {
    fn lower(&self, graph: &mut Builder, inputs: &[Value]) -> Result<Values> {
        let Self { src, dst, ksize, anchor, border_type } = *self;
        BoxFilter { src, dst, ddepth: -1, ksize, anchor, normalize: true, border_type }
            .lower(graph, inputs)
    }
}

impl Op for BoxFilter {
    fn lower(&self, graph: &mut Builder, src: &[Value]) -> Result<Values> {
        let (name, pixel) = (graph.origin.name, graph.check(src[0], FILTERED, 4)?);
        let result = graph.result_type(pixel, self.ddepth, &[UChar, UShort, Short, Int, Float])?;
        let frame = Frame::new(name, self.ksize, self.anchor, self.border_type)?;
        let window = box_window(name, graph.shape(src[0]), result, frame, self.normalize);
        Ok(smallvec![graph.separable(window, src[0])?])
    }
}

/// OpenCV divides in one of three ways, by type and area, and each rounds a little differently.
pub(super) fn box_window(
    operation: &'static str,
    source: Shape,
    result: PixelType,
    frame: Frame,
    normalize: bool,
) -> Window {
    let frame = if normalize { frame.shrunk_to(source) } else { frame };
    let (from, to) = (source.pixel.scalar, result.scalar);
    let divisor = if normalize { frame.area() } else { 1 };
    let mut numbers = Numbers {
        scale: (1.0 / divisor as f64) as f32,
        multiplier: divisor as i32,
        ..Numbers::default()
    };
    let bounds = |count: usize| Bounds::of(from).weighted(&[count as f64]);
    let whole = bounds(frame.area());
    let finish = match (from, to, divisor) {
        (Float, Float, 2..) => Finish::FloatMean,
        (Float, ..) | (_, Float, 1) => Finish::Scaled,
        (.., 1) => Finish::Fixed { shift: 0, ties_to_even: false, is_in_range: whole.fit(to) },
        // With OpenCV's bias, the mean of two bytes can reach 256.
        (UChar, UChar, 2) => {
            numbers.bias = reciprocal(divisor).1;
            Finish::Fixed { shift: 1, ties_to_even: false, is_in_range: false }
        }
        (UChar, UChar, ..=256) => {
            (numbers.multiplier, numbers.bias) = reciprocal(divisor);
            Finish::SmallMean
        }
        _ if whole.fit(Int) => Finish::Scaled,
        _ => Finish::LargeMean,
    };
    let mut steps = Accumulation::all_in(Float, Lift::AsItIs, Combine::Sum, finish);
    if from == Float {
        // OpenCV adds in double precision, so its sums do not overflow on the way.
        let bits = headroom(frame.area() as f64);
        steps.lift = Lift::Shrunk(bits);
        numbers.scale *= 2f32.powi(bits as i32);
    } else {
        [steps.row, steps.column] = frame.size.map(|side| bounds(side).narrowest());
        // The conversions take a signed total.
        steps.sum = if whole.fit(Int) { whole.narrowest() } else { Long };
    }
    Window { operation, frame, steps, numbers, weights: Default::default(), result }
}

/// The multiplier, with 23 fractional bits, and the bias with which OpenCV divides small sums.
fn reciprocal(divisor: usize) -> (i32, i64) {
    let (multiplier, remainder) = ((1 << 23) / divisor, (1 << 23) % divisor);
    let rounds_up = 2 * remainder >= divisor;
    ((multiplier + usize::from(rounds_up)) as i32, (divisor / 2 + usize::from(!rounds_up)) as i64)
}
