//! Chains of operations, fused into few passes, and frames streamed through them.

mod call;
mod custom;
mod explain;
mod geometry;
mod graph;
mod operations;
mod plan;
mod prepared;
mod stage;
mod stream;

use std::fmt;
use std::sync::Arc;

use opencv::core::{Rect, Size};

pub use call::Call;
pub use explain::Plan;
use graph::Graph;
use prepared::Prepared;
pub use stage::Stage;
pub use stream::FrameStream;

use crate::context::Context;
use crate::error::Result;
use crate::memory::{Input, Output, Shape};

/// A chain of [`Stage`]s, planned once, that runs on images of any size and from any thread.
///
/// The result is that of the same OpenCV calls one by one. Clones share the plan, and the images
/// between its passes.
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
pub struct Pipeline(Arc<Prepared>);

impl Pipeline {
    /// Plans the stages that lead from `inputs` to `result`. The first run compiles them.
    #[track_caller]
    pub fn new(inputs: &[&Stage], result: &Stage, ctx: &Context) -> Result<Self> {
        Ok(Self(Arc::new(Prepared::new(Graph::new(inputs, result)?, ctx)?)))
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
        let Prepared { graph, passes, ctx, .. } = &*self.0;
        let input = |id: usize| Shape::from_opencv(size, graph[id].pixel.typ(), "the input");
        let inputs = (0..graph.inputs).map(input).collect::<Result<Vec<_>>>()?;
        let crop = graph[graph.result].is_batch.then(|| Rect::new(0, 0, 1, 1));
        let shapes = graph.shapes(&inputs, crop.as_slice())?;
        Ok(Plan::new(graph, passes, &shapes, ctx.device()))
    }
}

impl fmt::Debug for Pipeline {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Prepared { graph, passes, .. } = &*self.0;
        let names =
            |pass: &plan::Pass| pass.stages().into_iter().map(|id| graph[id].name).collect();
        f.debug_tuple("Pipeline").field(&passes.iter().map(names).collect::<Vec<Vec<_>>>()).finish()
    }
}
