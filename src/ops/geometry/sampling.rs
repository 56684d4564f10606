//! The arguments that resizing and warping share.

use opencv::imgproc::{INTER_LINEAR, INTER_NEAREST, InterpolationFlags};

use crate::ops::prelude::*;
use crate::primitives::gather::Interpolation;

/// The interpolation that OpenCV's constant names, if it takes the source's type.
pub(super) fn interpolation_for(graph: &Builder, src: Value, flag: i32) -> Result<Interpolation> {
    let (interpolation, depths) = match flag {
        INTER_NEAREST => (Interpolation::Nearest, NUMERIC),
        INTER_LINEAR => (Interpolation::Linear, FILTERED),
        _ => {
            let name = named::<InterpolationFlags>(flag);
            return graph.refuse(format!("{name} is neither INTER_NEAREST nor INTER_LINEAR"));
        }
    };
    graph.check(src, depths, 4)?;
    Ok(interpolation)
}
