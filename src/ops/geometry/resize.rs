//! Resizing.

use opencv::imgproc::INTER_LINEAR;

use super::sampling::interpolation_for;
use crate::ops::prelude::*;
use crate::pipeline::Stage;
use crate::primitives::gather::Gather;

operation! {
    /// `cv::resize` to `dsize`, or if that is empty by the factors `fx` and `fy`, for 1 to 4 channels.
    ///
    /// `INTER_NEAREST` takes any depth but 16F. `INTER_LINEAR` takes 8U (bit for bit), 16U and 16S
    /// (within 1) and 32F.
    ///
    /// ```
    /// use opencv::core::{Mat, Size};
    /// use opencv::prelude::*;
    ///
    /// let ctx = cvcl::Context::from_opencv()?;
    /// let (image, mut wide) = (Mat::from_slice_2d(&[[0u8, 100]])?, Mat::default());
    /// cvcl::ops::resize_def(&image, &mut wide, Size::new(4, 1), &ctx)?;
    /// assert_eq!(wide.data_bytes()?, [0, 25, 75, 100]);
    /// # Ok::<(), cvcl::Error>(())
    /// ```
    Resize: fn resize / resize_def(
        src: Source, dst: Output, dsize: Size, fx: f64 = 0.0, fy: f64 = 0.0, interpolation: i32 = INTER_LINEAR
    ), no stage
}

impl Op for Resize {
    fn lower(&self, graph: &mut Builder, src: &[Value]) -> Result<Values> {
        let Self { dsize, fx, fy, interpolation, .. } = *self;
        if !dsize.empty() {
            return ToSize { size: dsize, interpolation, takes_crops: false }.lower(graph, src);
        }
        if !(fx > 0.0 && fy > 0.0) {
            return graph.refuse(format!(
                "dsize is {}x{}, so fx and fy must be positive, not {fx} and {fy}",
                dsize.width, dsize.height
            ));
        }
        let from = graph.shape(src[0]).size();
        let scaled = |side: i32, factor: f64| saturate(f64::from(side) * factor, Int) as i32;
        let size = Size::new(scaled(from.width, fx), scaled(from.height, fy));
        // OpenCV copies an image that keeps its size, whatever the factors.
        let factors = (size != from).then_some([fx, fy]);
        ToSize { size, interpolation, takes_crops: false }.by(factors, graph, src[0])
    }
}

struct ToSize {
    size: Size,
    interpolation: i32,
    takes_crops: bool,
}

impl ToSize {
    fn by(&self, factors: Option<[f64; 2]>, graph: &mut Builder, src: Value) -> Result<Values> {
        let interpolation = interpolation_for(graph, src, self.interpolation)?;
        let function = Function::new(kernel_file!("ops/resize.cl"), Int);
        let gather = Gather::scaled(function, self.size, interpolation, factors);
        // SAFETY: the function reads no table.
        Ok(smallvec![unsafe { graph.gather(gather.of_crops(self.takes_crops), &[src]) }?])
    }
}

impl Op for ToSize {
    fn lower(&self, graph: &mut Builder, src: &[Value]) -> Result<Values> {
        self.by(None, graph, src[0])
    }
}

impl Stage {
    /// [`ops::resize`](crate::ops::resize()) of this stage, to a fixed size.
    pub fn resize(&self, size: Size, interpolation: i32) -> Result<Self> {
        let op = ToSize { size, interpolation, takes_crops: false };
        Self::of("resize", vec![self.clone()], Ok(op))
    }

    /// [`resize`](Self::resize) with `INTER_LINEAR`.
    pub fn resize_def(&self, size: Size) -> Result<Self> {
        self.resize(size, INTER_LINEAR)
    }

    /// Each rectangle given to [`Call::crops`](crate::Call::crops), resized, one under another.
    /// One launch does them all, with the per-pixel stages that follow.
    pub fn resize_crops(&self, size: Size, interpolation: i32) -> Result<Self> {
        let op = ToSize { size, interpolation, takes_crops: true };
        Self::of("resize_crops", vec![self.clone()], Ok(op))
    }
}
