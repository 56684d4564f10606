//! Erosion and dilation by rectangles.

use opencv::core::BORDER_CONSTANT;
use opencv::imgproc::{MORPH_CLOSE, MORPH_DILATE, MORPH_ERODE, MORPH_OPEN, MorphTypes};

use crate::ops::prelude::*;
use crate::primitives::separable::{Accumulation, CENTRE, Finish, Frame, Lift, Numbers, Window};

/// OpenCV's `morphology_default_border_value()`.
const NEVER_WINS: Scalar = Scalar::new(f64::MAX, f64::MAX, f64::MAX, f64::MAX);

operation! {
    /// `cv::erode` by a rectangle. The cost hardly grows with the rectangle.
    ///
    /// With `BORDER_CONSTANT` a `border_value` of zero eats into the image's edges. [`erode_def`]
    /// has OpenCV's default, which never does.
    ///
    /// ```
    /// use opencv::core::{Mat, Size};
    /// use opencv::prelude::*;
    ///
    /// let ctx = cvcl::Context::from_opencv()?;
    /// let (image, mut eroded) = (Mat::from_slice_2d(&[[9u8, 8, 7, 1]])?, Mat::default());
    /// cvcl::ops::erode_def(&image, &mut eroded, Size::new(3, 3), &ctx)?;
    /// assert_eq!(eroded.data_bytes()?, [8, 7, 1, 1]);
    /// # Ok::<(), cvcl::Error>(())
    /// ```
    Erode: fn erode / erode_def(
        src: Source, dst: Output, kernel: Element,
        anchor: Point = CENTRE, iterations: i32 = 1, border_type: i32 = BORDER_CONSTANT, border_value: Scalar = NEVER_WINS
    )
}

operation! {
    /// `cv::dilate` by a rectangle, as for [`erode`].
    Dilate: fn dilate / dilate_def(
        src: Source, dst: Output, kernel: Element,
        anchor: Point = CENTRE, iterations: i32 = 1, border_type: i32 = BORDER_CONSTANT, border_value: Scalar = NEVER_WINS
    )
}

operation! {
    /// `cv::morphologyEx` by a rectangle, for `MORPH_ERODE`, `_DILATE`, `_OPEN` and `_CLOSE`.
    ///
    /// The second step of an opening or closing sees only the first step's result. In OpenCV it would
    /// also read whatever lies around a destination region.
    MorphologyEx: fn morphology_ex / morphology_ex_def(
        src: Source, dst: Output, op: i32, kernel: Element,
        anchor: Point = CENTRE, iterations: i32 = 1, border_type: i32 = BORDER_CONSTANT, border_value: Scalar = NEVER_WINS
    )
}

macro_rules! as_morphology {
    ($($operation:ident => $op:expr),*) => {$(
        impl Op for $operation {
            fn lower(&self, graph: &mut Builder, inputs: &[Value]) -> Result<Values> {
                let Self { src, dst, kernel, anchor, iterations, border_type, border_value } = *self;
                // Unlike `cv::morphologyEx`, these ignore an empty kernel's anchor.
                let anchor = if kernel.is_none() { CENTRE } else { anchor };
                MorphologyEx { src, dst, op: $op, kernel, anchor, iterations, border_type, border_value }
                    .lower(graph, inputs)
            }
        }
    )*};
}
as_morphology!(Erode => MORPH_ERODE, Dilate => MORPH_DILATE);

impl Op for MorphologyEx {
    fn lower(&self, graph: &mut Builder, src: &[Value]) -> Result<Values> {
        let combines: &[Combine] = match self.op {
            MORPH_ERODE => &[Combine::Min],
            MORPH_DILATE => &[Combine::Max],
            MORPH_OPEN => &[Combine::Min, Combine::Max],
            MORPH_CLOSE => &[Combine::Max, Combine::Min],
            other => {
                let name = named::<MorphTypes>(other);
                return graph
                    .refuse(format!("{name} is none of MORPH_ERODE, _DILATE, _OPEN and _CLOSE"));
            }
        };
        let (frame, result) = (self.frame(graph)?, graph.check(src[0], FILTERED, 4)?);
        graph.expect_numbers(&self.border_value.0)?;
        let step = |src, &combine| {
            let (low, high) = result.scalar.range();
            let fill = match self.border_value == NEVER_WINS {
                true => [if combine == Combine::Min { high } else { low }; 4],
                false => self.border_value.0.map(|value| saturate(value, result.scalar)),
            };
            let window = Window {
                operation: graph.origin.name,
                frame: Frame { fill, ..frame },
                steps: Accumulation::all_in(result.scalar, Lift::AsItIs, combine, Finish::Kept),
                numbers: Numbers::default(),
                weights: Default::default(),
                result,
            };
            graph.separable(window, src)
        };
        Ok(smallvec![combines.iter().try_fold(src[0], step)?])
    }
}

impl MorphologyEx {
    /// Repeating a rectangle is the same as using one larger rectangle.
    fn frame(&self, graph: &Builder) -> Result<Frame> {
        let Self { kernel, anchor, iterations, border_type, .. } = *self;
        if iterations < 0 {
            return graph.refuse(format!("{iterations} iterations are fewer than none"));
        }
        let once =
            Frame::new(graph.origin.name, kernel.unwrap_or(Size::new(3, 3)), anchor, border_type)?;
        let repeat = |length: usize| (length as i32).saturating_mul(iterations);
        let [width, height] = once.size.map(|side| repeat(side - 1).saturating_add(1));
        let [x, y] = once.anchor.map(repeat);
        Frame::new(graph.origin.name, Size::new(width, height), Point::new(x, y), border_type)
    }
}
