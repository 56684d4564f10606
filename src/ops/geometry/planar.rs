//! The layout of tensors, as a stage.

use crate::ops::prelude::*;
use crate::pipeline::Stage;

struct Planar;

impl Op for Planar {
    fn lower(&self, graph: &mut Builder, src: &[Value]) -> Result<Values> {
        graph.check(src[0], NUMERIC, 4)?;
        Ok(smallvec![graph.planar(src[0])?])
    }
}

impl Stage {
    /// Each channel as an image of its own, one under another: the bytes of a CHW tensor, or NCHW
    /// after [`resize_crops`](Self::resize_crops). It is the last stage.
    pub fn planar(&self) -> Result<Self> {
        Self::of("planar", vec![self.clone()], Ok(Planar))
    }
}
