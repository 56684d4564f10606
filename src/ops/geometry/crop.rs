//! Regions, as a stage.

use opencv::core::Rect;

use crate::ops::prelude::*;
use crate::pipeline::Stage;

struct Crop(Rect);

impl Op for Crop {
    fn lower(&self, graph: &mut Builder, src: &[Value]) -> Result<Values> {
        Ok(smallvec![graph.crop(src[0], self.0)?])
    }
}

impl Stage {
    /// A region, as `Mat::roi` gives. Nothing is copied.
    pub fn crop(&self, rect: Rect) -> Result<Self> {
        Self::of("crop", vec![self.clone()], Ok(Crop(rect)))
    }
}
