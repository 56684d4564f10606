//! `image-scan`, run as a user runs it. `IMAGE_SCAN` names the program where it has been moved.

mod alpha;
mod apply;
mod batches;
mod catalogue;
mod folders;
mod formats;
mod kernels;
mod locks;
mod more_formats;
mod sandbox;
#[path = "../support/mod.rs"]
mod support;
mod usage;
