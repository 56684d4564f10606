//! The feature `gl`: copies on Mesa's OpenGL, and sharing through a layer that imitates a driver.

#[path = "../../examples/support/headless.rs"]
mod headless;
#[path = "../support/mod.rs"]
mod support;

mod copies;
mod glx;
mod layered;
mod objects;
mod refusals;
mod sharing;
