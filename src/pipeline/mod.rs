//! Chains of operations, fused into few passes, and frames streamed through them.

mod call;
#[cfg(test)]
mod fusion_tests;
mod order;
mod stage;
mod stream;

use std::fmt;
use std::sync::Arc;

use opencv::core::Size;

pub use call::Call;
use order::Ordered;
pub use stage::Stage;
pub use stream::FrameStream;

use crate::context::AsContext;
use crate::error::Result;
use crate::graph::{ImageDesc, Plan};
use crate::memory::{Input, Output, Shape};

/// A chain of [`Stage`]s, that runs on images of any size and from any thread.
///
/// The result is that of the same OpenCV calls one by one. It is planned once for each size,
/// and clones share the plans.
///
/// ```
/// use cvcl::{Pipeline, Stage};
/// use opencv::core::{BORDER_DEFAULT, CMP_GT, CV_8UC3, CV_32F, Size, UMat};
/// use opencv::imgproc::COLOR_BGR2GRAY;
///
/// let ctx = cvcl::Context::from_opencv()?;
/// let frame = Stage::input(CV_8UC3)?;
/// let gray = frame.cvt_color(COLOR_BGR2GRAY)?;
/// let dx = gray.sobel(CV_32F, 1, 0, 3, 1.0, 0.0, BORDER_DEFAULT)?;
/// let dy = gray.sobel(CV_32F, 0, 1, 3, 1.0, 0.0, BORDER_DEFAULT)?;
/// let edges = dx.magnitude(&dy)?.compare_scalar(100.0, CMP_GT)?;
/// let pipeline = Pipeline::new(&[&frame], &edges, &ctx)?;
///
/// let (size, mut mask) = (Size::new(640, 480), UMat::new_def());
/// pipeline.run(&ctx.zeros(size, CV_8UC3)?, &mut mask)?;
/// assert_eq!(pipeline.explain(size)?.launches(), 1);
/// # Ok::<(), cvcl::Error>(())
/// ```
#[derive(Clone)]
pub struct Pipeline(Arc<Ordered>);

impl Pipeline {
    /// Takes the stages that lead from `inputs` to `result`. The first run compiles them.
    #[track_caller]
    pub fn new(inputs: &[&Stage], result: &Stage, ctx: &impl AsContext) -> Result<Self> {
        Ok(Self(Arc::new(Ordered::new(inputs, result, &*ctx.as_context()?)?)))
    }

    /// Runs a pipeline of one input. The images are treated as in [`ops`](crate::ops).
    #[track_caller]
    pub fn run(&self, src: &impl Input, dst: &mut impl Output) -> Result<()> {
        self.call().input(src).run(dst)
    }

    /// Starts a run that has several inputs, crops or parameters.
    pub fn call(&self) -> Call<'_> {
        Call::new(&self.0)
    }

    /// The plan for inputs of this size. `resize_crops` is counted with one crop.
    pub fn explain(&self, size: Size) -> Result<Plan> {
        let input = |number: usize| {
            let shape = Shape::from_opencv(size, self.0.input_type(number).typ(), "the input")?;
            Ok(ImageDesc { shape, is_region: false })
        };
        let inputs = (0..self.0.inputs).map(input).collect::<Result<Vec<_>>>()?;
        let schedule = self.0.schedule(&inputs, self.0.takes_crops.into())?;
        Ok(Plan::new(&schedule, self.0.ctx.device()))
    }
}

impl fmt::Debug for Pipeline {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let passes = self.0.usual_schedule().map(|schedule| schedule.names());
        f.debug_tuple("Pipeline").field(&passes.unwrap_or_default()).finish()
    }
}
