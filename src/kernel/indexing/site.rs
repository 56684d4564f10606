//! What is found: the places where a kernel uses memory.

use super::polynomial::Polynomial;
use crate::pixel::PixelType;

/// One place in the source that uses the memory behind a parameter.
#[derive(Debug, Clone)]
pub(crate) struct Site {
    pub parameter: usize,
    pub writes: bool,
    /// In bytes from the parameter's pointer.
    pub address: Polynomial,
    /// What the conditions around it keep at zero or below.
    pub limits: Vec<Polynomial>,
    /// The type that the pixel macros gave the pointer.
    pub typed: Option<Typed>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Typed {
    pub pixel: PixelType,
    /// Whether the macros count the channels too, and not only the depth.
    pub is_whole: bool,
}
