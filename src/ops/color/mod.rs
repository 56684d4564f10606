//! Colour conversions.

mod cvt_color;

pub use cvt_color::*;
