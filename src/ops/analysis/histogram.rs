//! Counts of every byte, and equalisation.

use crate::ops::arithmetic::look_up;
use crate::ops::prelude::*;
use crate::primitives::reduce::{BYTE_BINS, Histogram};

operation! {
    /// The 256-bin histogram of each channel of an 8-bit image, where `mask` is not zero.
    ///
    /// `hist` gets 256 rows and one column, with the source's channels. It is 32S, since the 32F of
    /// [`calc_hist`](super::calc_hist()) cannot hold every count above 2^24. OpenCV's own calls, such as
    /// `calc_back_project`, need that one's result.
    ///
    /// ```
    /// use opencv::core::Mat;
    /// use opencv::prelude::*;
    ///
    /// let ctx = cvcl::Context::from_opencv()?;
    /// let (image, mut hist) = (Mat::from_slice_2d(&[[0u8, 2, 2]])?, Mat::default());
    /// cvcl::ops::histogram(&image, None, &mut hist, &ctx)?;
    /// assert_eq!(hist.data_typed::<i32>()?[..4], [1, 0, 2, 0]);
    /// # Ok::<(), cvcl::Error>(())
    /// ```
    Counts: fn histogram(src: Source, mask: OptionalMask, hist: Output)
}

operation! {
    /// `cv::equalizeHist`, for 8UC1.
    EqualizeHist: fn equalize_hist(src: Source, dst: Output)
}

impl Op for Counts {
    fn lower(&self, graph: &mut Builder, inputs: &[Value]) -> Result<Values> {
        let counts =
            Shape::new(BYTE_BINS, 1, graph.check(inputs[0], &[UChar], 4)?.with_scalar(Int));
        graph.expect_mask(inputs.get(1).copied(), inputs[0])?;
        let histogram = Histogram { user: kernel_file!("ops/histogram.cl"), needs_doubles: false };
        // SAFETY: the source is 8-bit, the mask fits it, and there is a row for each byte.
        Ok(smallvec![unsafe { graph.custom(histogram, inputs, counts) }?])
    }
}

impl Op for EqualizeHist {
    fn lower(&self, graph: &mut Builder, src: &[Value]) -> Result<Values> {
        let table = Shape::new(1, BYTE_BINS, graph.check(src[0], &[UChar], 1)?);
        let histogram =
            Histogram { user: kernel_file!("ops/equalize_hist.cl"), needs_doubles: false };
        // SAFETY: the source is 8UC1, and the table has an entry for each byte.
        let table = unsafe { graph.custom(histogram, src, table) }?;
        Ok(smallvec![look_up(graph, src[0], table)?])
    }
}
