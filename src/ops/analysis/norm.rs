//! The distance between two images.

use opencv::core::{NORM_INF, NORM_L1, NORM_L2, NORM_L2SQR, NORM_RELATIVE, NormTypes};

use crate::ops::prelude::*;
use crate::primitives::reduce::Reduce;

operation! {
    /// `cv::norm` of the difference of two images of one size and type, where `mask` is not zero. It
    /// waits for the device.
    ///
    /// `norm_type` is `NORM_INF`, `NORM_L1`, `NORM_L2` or `NORM_L2SQR`. With `NORM_RELATIVE` the
    /// result is divided by the norm of `src2`.
    ///
    /// ```
    /// use opencv::core::Mat;
    ///
    /// let ctx = cvcl::Context::from_opencv()?;
    /// let (a, b) = (Mat::from_slice_2d(&[[0u8, 9]])?, Mat::from_slice_2d(&[[3u8, 5]])?);
    /// assert_eq!(cvcl::ops::norm2_def(&a, &b, &ctx)?, 5.0);
    /// # Ok::<(), cvcl::Error>(())
    /// ```
    Norm2: fn norm2 / norm2_def(src1: Source, src2: Image, norm_type: i32 = NORM_L2, mask: Mask = None) -> f64, no stage
}

impl Op for Norm2 {
    fn lower(&self, graph: &mut Builder, inputs: &[Value]) -> Result<Values> {
        let (images, mask) = (&inputs[..2], inputs.get(2).copied());
        let pixel =
            graph.check(images[0], NUMERIC, if mask.is_some() { 4 } else { ANY_CHANNELS })?;
        graph.expect(images[1], pixel, images[0], SECOND_SOURCE)?;
        let (combine, is_squared) = match self.norm_type & !NORM_RELATIVE {
            NORM_INF => (Combine::Max, false),
            NORM_L1 => (Combine::Sum, false),
            NORM_L2 | NORM_L2SQR => (Combine::Sum, true),
            other => {
                let name = named::<NormTypes>(other);
                return graph.refuse(format!("{name} is none of NORM_INF, _L1, _L2 and _L2SQR"));
            }
        };
        let (work, gap) = match pixel.scalar {
            UChar | Char => (Int, UChar),
            UShort | Short => (Int, UShort),
            Int => (Long, UInt),
            float => (float, float),
        };
        let term = pixel.with_scalar(if is_squared { graph.holding_squares(gap) } else { gap });
        let function = Function::new(kernel_file!("ops/distance_term.cl"), work)
            .setting("SQUARED", is_squared);
        let mut norm = |function, images| {
            let terms = graph.point(Step::of_values(function, term), images)?;
            graph.reduce(Reduce { combine, joins_channels: true, counts: false }, terms, mask)
        };
        let mut norms: Values = smallvec![norm(function.clone(), images)?];
        if self.norm_type & NORM_RELATIVE != 0 {
            norms.push(norm(function.number("a", 0.0), &images[1..])?);
        }
        Ok(norms)
    }
}

impl Norm2 {
    fn result(&self, totals: &[f64], _: Image<'_>) -> Result<f64> {
        let is_root = self.norm_type & !NORM_RELATIVE == NORM_L2;
        // The greatest of no values is negative.
        let norm =
            |total: &f64| if is_root { total.sqrt() } else { total.clamp(0.0, f64::INFINITY) };
        Ok(norm(&totals[0]) / totals.get(1).map_or(1.0, |whole| norm(whole) + f64::EPSILON))
    }
}
