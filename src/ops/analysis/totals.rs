//! Sums, means and counts. Each call waits for the device.

use crate::ops::prelude::*;
use crate::primitives::reduce::Reduce;

const SUMS: Reduce = Reduce { combine: Combine::Sum, joins_channels: false, counts: false };

operation! {
    /// `cv::sum` of each channel, where `mask` is not zero. Integers are added exactly. As a stage it
    /// gives one 64F pixel, which stays on the device.
    ///
    /// ```
    /// use cvcl::ops;
    /// use opencv::core::Mat;
    ///
    /// let ctx = cvcl::Context::from_opencv()?;
    /// let image = Mat::from_slice_2d(&[[1u8, 2, 4]])?;
    /// let mask = Mat::from_slice_2d(&[[255u8, 0, 1]])?;
    /// assert_eq!(ops::sum(&image, None, &ctx)?[0], 7.0);
    /// assert_eq!(ops::sum(&image, Some(&mask), &ctx)?[0], 5.0);
    /// # Ok::<(), cvcl::Error>(())
    /// ```
    Sum: fn sum / sum_def(src: Source, mask: OptionalMask = None) -> Scalar
}

operation! {
    /// `cv::meanStdDev`: each channel's mean and standard deviation, where `mask` is not zero. Both
    /// are zero if no pixel counts.
    MeanStdDev: fn mean_std_dev / mean_std_dev_def(src: Source, mask: OptionalMask = None) -> (Scalar, Scalar), no stage
}

operation! {
    /// `cv::countNonZero` of a one-channel image, where `mask` is not zero. As a stage it gives one
    /// 64F pixel, which stays on the device.
    CountNonZero: fn count_non_zero / count_non_zero_def(src: Source, mask: OptionalMask = None) -> usize
}

fn scalar(values: impl Iterator<Item = f64>) -> Scalar {
    let mut values = values.fuse();
    Scalar::from([(); 4].map(|()| values.next().unwrap_or(0.0)))
}

impl Op for Sum {
    fn lower(&self, graph: &mut Builder, inputs: &[Value]) -> Result<Values> {
        graph.check(inputs[0], NUMERIC, 4)?;
        Ok(smallvec![graph.reduce(SUMS, inputs[0], inputs.get(1).copied())?])
    }
}

impl Sum {
    fn result(&self, sums: &[f64], _: Image<'_>) -> Result<Scalar> {
        Ok(scalar(sums.iter().copied()))
    }
}

impl Op for MeanStdDev {
    fn lower(&self, graph: &mut Builder, inputs: &[Value]) -> Result<Values> {
        let pixel = graph.check(inputs[0], NUMERIC, 4)?;
        let terms =
            PixelType { scalar: graph.holding_squares(pixel.scalar), channels: 2 * pixel.channels };
        let function = Function::new(kernel_file!("ops/with_squares.cl"), Int);
        let terms = graph.point(Step::of_pixels(function, terms), &inputs[..1])?;
        Ok(smallvec![graph.reduce(
            Reduce { counts: true, ..SUMS },
            terms,
            inputs.get(1).copied()
        )?])
    }
}

impl MeanStdDev {
    fn result(&self, totals: &[f64], _: Image<'_>) -> Result<(Scalar, Scalar)> {
        let (channels, count) = (totals.len() / 2, totals[totals.len() - 1]);
        let mean = |n: usize| if count > 0.0 { totals[n] * (1.0 / count) } else { 0.0 };
        // Rounding can leave a variance just below zero; NaN passes through.
        let deviation =
            |c: usize| (mean(channels + c) - mean(c) * mean(c)).clamp(0.0, f64::INFINITY).sqrt();
        Ok((scalar((0..channels).map(mean)), scalar((0..channels).map(deviation))))
    }
}

impl Op for CountNonZero {
    fn lower(&self, graph: &mut Builder, inputs: &[Value]) -> Result<Values> {
        graph.check(inputs[0], NUMERIC, 1)?;
        let function = Function::new(kernel_file!("ops/is_non_zero.cl"), Int);
        let terms = graph.point(Step::of_values(function, PixelType::BYTE), &inputs[..1])?;
        Ok(smallvec![graph.reduce(SUMS, terms, inputs.get(1).copied())?])
    }
}

impl CountNonZero {
    fn result(&self, count: &[f64], _: Image<'_>) -> Result<usize> {
        Ok(count[0] as usize)
    }
}
