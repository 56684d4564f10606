//! Derivatives, and separable filters with any weights.

use opencv::core::{BORDER_DEFAULT, CV_32F, Mat};
use opencv::imgproc::get_deriv_kernels;
use opencv::prelude::*;

use crate::ops::prelude::*;
use crate::primitives::separable::{CENTRE, Frame, Linear};

operation! {
    /// `cv::Sobel`, with a `ksize` of 1, 3, 5 and so on up to 31, or -1 for Scharr's.
    Sobel: fn sobel / sobel_def(
        src: Source, dst: Output, ddepth: i32, dx: i32, dy: i32,
        ksize: i32 = 3, scale: f64 = 1.0, delta: f64 = 0.0, border_type: i32 = BORDER_DEFAULT
    )
}

operation! {
    /// `cv::sepFilter2D`. Each kernel is a row or a column, and is used in single precision.
    SepFilter2D: fn sep_filter_2d / sep_filter_2d_def(
        src: Source, dst: Output, ddepth: i32, kernel_x: Matrix, kernel_y: Matrix,
        anchor: Point = CENTRE, delta: f64 = 0.0, border_type: i32 = BORDER_DEFAULT
    )
}

impl Op for Sobel {
    fn lower(&self, graph: &mut Builder, src: &[Value]) -> Result<Values> {
        let Self { ddepth, dx, dy, ksize, scale, delta, border_type, .. } = *self;
        graph.expect_numbers(&[scale])?;
        let (mut across, mut down) = (Mat::default(), Mat::default());
        if get_deriv_kernels(&mut across, &mut down, dx, dy, ksize, false, CV_32F).is_err() {
            return graph.refuse(format!(
                "there is no derivative of order ({dx}, {dy}) with ksize {ksize}; the size is odd \
                 and at most 31, and above each order"
            ));
        }
        let mut weights = [across.data_typed::<f32>()?.to_vec(), down.data_typed()?.to_vec()];
        // OpenCV scales one of the two, in single precision.
        weights[usize::from(dx != 0)].iter_mut().for_each(|weight| *weight *= scale as f32);
        separable(graph, src[0], ddepth, weights, CENTRE, delta, border_type)
    }
}

impl Op for SepFilter2D {
    fn lower(&self, graph: &mut Builder, src: &[Value]) -> Result<Values> {
        let kernels = [&self.kernel_x, &self.kernel_y];
        if kernels.iter().any(|kernel| kernel.size.width != 1 && kernel.size.height != 1) {
            return graph.refuse("a kernel must be one row or column");
        }
        let weights =
            kernels.map(|kernel| kernel.values.iter().map(|&weight| weight as f32).collect());
        separable(graph, src[0], self.ddepth, weights, self.anchor, self.delta, self.border_type)
    }
}

fn separable(
    graph: &mut Builder,
    src: Value,
    ddepth: i32,
    weights: [Vec<f32>; 2],
    anchor: Point,
    delta: f64,
    border_type: i32,
) -> Result<Values> {
    let (operation, pixel) = (graph.origin.name, graph.check(src, FILTERED, 4)?);
    let result = graph.result_type(pixel, ddepth, FILTERED)?;
    let size = Size::new(weights[0].len() as i32, weights[1].len() as i32);
    let frame = Frame::new(operation, size, anchor, border_type)?;
    let weights = weights.map(|own| own.into_iter().map(f64::from).collect());
    let filter =
        Linear { operation, frame, weights, delta, result, rounds_up: false, is_mean: false };
    Ok(smallvec![graph.separable(filter.window(pixel.scalar), src)?])
}
