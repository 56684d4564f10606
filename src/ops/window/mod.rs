//! Operations on the window around each pixel.

mod binarize;
mod boxes;
mod frame;
mod launch;
mod linear;
mod morphology;
mod nested;
mod passes;
mod small;
mod steps;
mod templates;
mod tile;

pub use binarize::{adaptive_threshold, sauvola};
pub use boxes::{blur, box_filter};
pub(crate) use frame::Described;
pub(crate) use launch::MOST_WINDOWS;
pub(crate) use linear::kernel_weights;
pub use linear::{gaussian_blur, sep_filter_2d, sobel};
pub(crate) use morphology::Morphology;
pub use morphology::{dilate, erode, morphology_ex};
pub(crate) use nested::Nested;
pub(crate) use passes::{Fused, Window};
