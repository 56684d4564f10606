//! Operations that move pixels.

mod crop;
mod planar;
mod resize;
mod sampling;

pub use resize::{resize, resize_def};
