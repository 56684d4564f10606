//! Absolute differences.

use super::operands::additive;
use crate::ops::prelude::*;

operation! {
    /// `cv::absdiff`: `|src1 - src2|`, with saturation. Two images have one size and type.
    ///
    /// ```
    /// use opencv::core::Mat;
    /// use opencv::prelude::*;
    ///
    /// let ctx = cvcl::Context::from_opencv()?;
    /// let (image, mut distance) = (Mat::from_slice_2d(&[[10u8, 200]])?, Mat::default());
    /// cvcl::ops::absdiff(&image, &50.0, &mut distance, &ctx)?;
    /// assert_eq!(distance.data_bytes()?, [40, 150]);
    /// # Ok::<(), cvcl::Error>(())
    /// ```
    Absdiff: fn absdiff(src1: FirstOperand, src2: Operand, dst: Output)
}

impl Op for Absdiff {
    fn lower(&self, graph: &mut Builder, images: &[Value]) -> Result<Values> {
        Ok(smallvec![additive(
            graph,
            kernel_file!("ops/absdiff.cl"),
            [self.src1, self.src2],
            images,
            -1
        )?])
    }
}
