//! Sums of two operands.

use super::operands::{additive, masked};
use crate::ops::prelude::*;

operation! {
    /// `cv::add`, with saturation, where `mask` is not zero. Elsewhere a destination of the right
    /// size and type keeps its pixels, and any other is zero.
    ///
    /// The result has the depth `dtype`. If that is negative it has the images' own, and two images
    /// must then agree in it.
    Add: fn add / add_def(src1: FirstOperand, src2: Operand, dst: Output, mask: Mask = None, dtype: i32 = -1)
}

impl Op for Add {
    const KEEPS_PIXELS: bool = true;

    fn lower(&self, graph: &mut Builder, inputs: &[Value]) -> Result<Values> {
        let numbers = [self.src1, self.src2];
        let (images, mask) = inputs.split_at(numbers.iter().filter(|own| own.is_none()).count());
        let sum = additive(graph, kernel_file!("ops/add.cl"), numbers, images, self.dtype)?;
        Ok(smallvec![masked(graph, sum, mask.first())?])
    }
}
