//! OpenGL buffers and textures, for a desktop OpenGL 3.0 or later context made with EGL or GLX.
//!
//! | You want | Here | Needs |
//! |---|---|---|
//! | an image in a texture or buffer, or back | [`Gl::copy_to_texture`] and its siblings | any device |
//! | a kernel on OpenGL's own memory | [`Sharing`], [`Acquired`] | `cl_khr_gl_sharing` |
//!
//! Sharing has been tested against an OpenCL layer that imitates the extension. It has not run on
//! a driver that has it.

mod acquire;
mod copy;
mod current;
mod objects;
mod sharing;
mod state;
mod window_system;

pub use acquire::{Acquired, SharedBuffer, SharedTexture};
pub use current::Gl;
pub use glow;
pub use sharing::Sharing;
pub use window_system::WindowSystem;
