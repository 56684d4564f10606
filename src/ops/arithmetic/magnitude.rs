//! The lengths of vectors.

use crate::ops::prelude::*;

operation! {
    /// `cv::magnitude`: `sqrt(x² + y²)` of two 32F or 64F images.
    Magnitude: fn magnitude(x: Source, y: Image, dst: Output)
}

impl Op for Magnitude {
    fn lower(&self, graph: &mut Builder, inputs: &[Value]) -> Result<Values> {
        let pixel = graph.check(inputs[0], &[Float, Double], ANY_CHANNELS)?;
        graph.expect(inputs[1], pixel, inputs[0], SECOND_SOURCE)?;
        let function = Function::new(kernel_file!("ops/magnitude.cl"), pixel.scalar);
        Ok(smallvec![graph.point(Step::of_values(function, pixel), inputs)?])
    }
}
