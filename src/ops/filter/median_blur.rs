//! Medians.

use opencv::core::{BORDER_ISOLATED, BORDER_REPLICATE};

use crate::ops::prelude::*;
use crate::primitives::separable::{CENTRE, Frame};
use crate::primitives::stencil::Stencil;

operation! {
    /// `cv::medianBlur`, for a `ksize` of 3, or of 1, which copies. The edge is replicated, and a
    /// region does not see its parent.
    ///
    /// NaN counts as greater than every number, so it is the result only where five of the nine
    /// values are NaN.
    ///
    /// ```
    /// use opencv::core::Mat;
    /// use opencv::prelude::*;
    ///
    /// let ctx = cvcl::Context::from_opencv()?;
    /// let (speckled, mut clean) = (Mat::from_slice_2d(&[[1u8, 255, 3, 4]])?, Mat::default());
    /// cvcl::ops::median_blur(&speckled, &mut clean, 3, &ctx)?;
    /// assert_eq!(clean.data_bytes()?, [1, 3, 4, 4]);
    /// # Ok::<(), cvcl::Error>(())
    /// ```
    MedianBlur: fn median_blur(src: Source, dst: Output, ksize: i32)
}

impl Op for MedianBlur {
    fn lower(&self, graph: &mut Builder, src: &[Value]) -> Result<Values> {
        let pixel = graph.check(src[0], FILTERED, 4)?;
        let result = match self.ksize {
            1 => {
                let copy = Function::new(kernel_file!("ops/cast.cl"), holding(pixel.scalar));
                graph.point(Step::of_values(copy, pixel), src)?
            }
            3 if pixel.scalar == Float => {
                let ranks = graph.point(float_rank(pixel.with_scalar(Int)), src)?;
                let median = median_of_nine(graph, ranks)?;
                graph.point(float_rank(pixel), &[median])?
            }
            3 => median_of_nine(graph, src[0])?,
            other => return graph.refuse(format!("ksize is {other}; it must be 1 or 3")),
        };
        Ok(smallvec![result])
    }
}

fn median_of_nine(graph: &mut Builder, integers: Value) -> Result<Value> {
    let border = BORDER_REPLICATE | BORDER_ISOLATED;
    let frame = Frame::new(graph.origin.name, Size::new(3, 3), CENTRE, border)?;
    let function = Function::new(kernel_file!("ops/median_of_nine.cl"), Int);
    let stencil = Stencil::new(function, frame, graph.pixel(integers).scalar);
    graph.stencil(stencil.in_blocks_of(2), integers)
}

/// From floats to integers in the same order, or back.
fn float_rank(result: PixelType) -> Step {
    let function = Function::new(kernel_file!("ops/float_rank.cl"), Int);
    Step::of_values(function.setting("BACK", result.scalar == Float), result)
}
