//! Resizing.

use opencv::imgproc::{INTER_LINEAR, INTER_NEAREST, InterpolationFlags};

use crate::ops::prelude::*;
use crate::pipeline::Stage;
use crate::primitives::gather::Gather;

struct Resize {
    size: Size,
    interpolation: i32,
    takes_crops: bool,
}

impl Op for Resize {
    fn lower(&self, graph: &mut Builder, src: &[Value]) -> Result<Values> {
        let Self { size, interpolation, takes_crops } = *self;
        let is_linear = interpolation == INTER_LINEAR;
        if !is_linear && interpolation != INTER_NEAREST {
            let name = named::<InterpolationFlags>(interpolation);
            return graph.refuse(format!("{name} is neither INTER_NEAREST nor INTER_LINEAR"));
        }
        graph.check(src[0], if is_linear { FILTERED } else { NUMERIC }, 4)?;
        Ok(smallvec![graph.gather(Gather { size, is_linear, takes_crops }, src[0])?])
    }
}

impl Stage {
    /// `cv::resize`, with `INTER_NEAREST` or `INTER_LINEAR`.
    pub fn resize(&self, size: Size, interpolation: i32) -> Result<Self> {
        Self::of(
            "resize",
            vec![self.clone()],
            Ok(Resize { size, interpolation, takes_crops: false }),
        )
    }

    /// Each rectangle given to [`Call::crops`](crate::Call::crops), resized, one under another.
    /// One launch does them all, with the per-pixel stages that follow.
    pub fn resize_crops(&self, size: Size, interpolation: i32) -> Result<Self> {
        Self::of(
            "resize_crops",
            vec![self.clone()],
            Ok(Resize { size, interpolation, takes_crops: true }),
        )
    }
}
