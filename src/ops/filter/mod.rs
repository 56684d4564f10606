//! Operations on the window around each pixel.

mod binarize;
mod boxes;
mod gaussian_blur;
mod linear;
mod median_blur;
mod morphology;

pub use binarize::*;
pub use boxes::{blur, blur_def, box_filter, box_filter_def};
pub use gaussian_blur::{gaussian_blur, gaussian_blur_def};
pub use linear::*;
pub use median_blur::median_blur;
pub use morphology::*;
