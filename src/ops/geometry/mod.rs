//! Operations that move pixels.

mod crop;
mod planar;
mod resize;
