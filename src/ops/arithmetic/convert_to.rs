//! Conversions between depths.

use crate::ops::prelude::*;

operation! {
    /// `convert_to`: `saturate_cast(src * alpha + beta)` in the depth `rtype`, or the source's if that
    /// is negative.
    ///
    /// ```
    /// use opencv::core::{CV_32F, Mat};
    /// use opencv::prelude::*;
    ///
    /// let ctx = cvcl::Context::from_opencv()?;
    /// let (bytes, mut floats) = (Mat::from_slice_2d(&[[0u8, 4]])?, Mat::default());
    /// cvcl::ops::convert_to(&bytes, &mut floats, CV_32F, 0.25, -1.0, &ctx)?;
    /// assert_eq!(floats.data_typed::<f32>()?, [-1.0, 0.0]);
    /// # Ok::<(), cvcl::Error>(())
    /// ```
    ConvertTo: fn convert_to / convert_to_def(src: Source, dst: Output, rtype: i32, alpha: f64 = 1.0, beta: f64 = 0.0)
}

impl Op for ConvertTo {
    fn lower(&self, graph: &mut Builder, inputs: &[Value]) -> Result<Values> {
        let pixel = graph.check(inputs[0], NUMERIC, ANY_CHANNELS)?;
        let result = graph.result_type(pixel, self.rtype, NUMERIC)?;
        if (self.alpha - 1.0).abs() < f64::EPSILON && self.beta.abs() < f64::EPSILON {
            return Ok(smallvec![cast(graph, inputs[0], result.scalar)?]);
        }
        let is_wide =
            matches!((pixel.scalar, result.scalar), (Double, _) | (_, Double) | (Int, Int));
        let scale =
            Function::new(kernel_file!("ops/scale.cl"), if is_wide { Double } else { Float });
        let scale = scale.number("alpha", self.alpha).number("beta", self.beta);
        Ok(smallvec![graph.point(Step::of_values(scale, result), inputs)?])
    }
}

/// `saturate_cast`.
pub(super) fn cast(graph: &mut Builder, src: Value, to: ScalarType) -> Result<Value> {
    let pixel = graph.pixel(src);
    let work = [Double, Float].into_iter().find(|&own| pixel.scalar == own || to == own);
    let cast = Function::new(kernel_file!("ops/cast.cl"), work.unwrap_or(Int));
    graph.point(Step::of_values(cast, pixel.with_scalar(to)), &[src])
}
