//! Integral images.

use crate::ops::prelude::*;
use crate::primitives::scan::{self, Sums};

operation! {
    /// `cv::integral`: `sum` gets, at each (x, y), the sum of the pixels above and to the left. It is
    /// one row and one column larger than `src`, which has 1 to 4 channels.
    ///
    /// | `sdepth` | Result |
    /// |---|---|
    /// | -1 | 32S for an 8-bit image of up to 8,421,504 pixels, otherwise 64F |
    /// | `CV_32S` | for an integer image; an error if an image of this size could overflow it |
    /// | [`WRAPPING_32S`](crate::ops::WRAPPING_32S) | for an integer image of any size |
    /// | `CV_32F`, `CV_64F` | an integer image's exact sums, rounded once; floats are added in 64F |
    ///
    /// A stage's type cannot depend on the image's size, so there the depth cannot be -1.
    ///
    /// ```
    /// use opencv::core::Mat;
    /// use opencv::prelude::*;
    ///
    /// let ctx = cvcl::Context::from_opencv()?;
    /// let (image, mut sum) = (Mat::from_slice_2d(&[[1u8, 2], [3, 4]])?, Mat::default());
    /// cvcl::ops::integral(&image, &mut sum, -1, &ctx)?;
    /// assert_eq!(sum.to_vec_2d::<i32>()?, [[0, 0, 0], [0, 1, 3], [0, 4, 10]]);
    /// # Ok::<(), cvcl::Error>(())
    /// ```
    Integral: fn integral / integral_def(src: Source, sum: Output, sdepth: i32 = -1)
}

operation! {
    /// [`integral`], with the sums of the squares too. An `sqdepth` of -1 is 64F.
    Integral2: fn integral2 / integral2_def(src: Source, sum: Output, sqsum: Output, sdepth: i32 = -1, sqdepth: i32 = -1), no stage
}

impl Op for Integral {
    fn lower(&self, graph: &mut Builder, src: &[Value]) -> Result<Values> {
        Ok(smallvec![table(graph, src[0], self.sdepth, false)?])
    }
}

impl Op for Integral2 {
    fn lower(&self, graph: &mut Builder, src: &[Value]) -> Result<Values> {
        Ok(smallvec![
            table(graph, src[0], self.sdepth, false)?,
            table(graph, src[0], self.sqdepth, true)?
        ])
    }
}

fn table(graph: &mut Builder, src: Value, depth: i32, squared: bool) -> Result<Value> {
    let (pixel, source) =
        (graph.check(src, &[UChar, Char, UShort, Short, Float, Double], 4)?, graph.shape(src));
    let sums = Sums { source, count: source.rows * source.cols, squared };
    // As in OpenCV, 0 is automatic too.
    let pixel = pixel.with_scalar(graph.sums_type(sums, if depth == 0 { -1 } else { depth })?);
    // SAFETY: the result is one row and column larger, in a type that these sums can have.
    unsafe {
        graph.custom(
            scan::Integral(sums),
            &[src],
            Shape::new(source.rows + 1, source.cols + 1, pixel),
        )
    }
}
