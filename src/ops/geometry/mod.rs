//! Operations that move pixels.

mod crop;
mod planar;
mod resize;
mod sampling;
mod warp_affine;

pub use resize::{resize, resize_def};
pub use warp_affine::{warp_affine, warp_affine_def};
