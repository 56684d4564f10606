//! Values and their types, as far as addresses depend on them.

use super::polynomial::Polynomial;
use super::word::Marks;

#[derive(Debug, Clone, PartialEq)]
pub(super) enum Value {
    Number(Polynomial),
    Lanes(Vec<Polynomial>),
    Pointer(Pointer),
    /// What is at zero or below if it is true, and if it is false.
    Test([Vec<Polynomial>; 2]),
}

/// A pointer into a parameter's memory. Any other is an unknown number.
#[derive(Debug, Clone, PartialEq)]
pub(super) struct Pointer {
    pub parameter: usize,
    pub address: Polynomial,
    pub element: Option<usize>,
    pub marks: Marks,
}

#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Type {
    /// Of what its pointers, if it has any, lead to.
    pub size: Option<usize>,
    pub is_integer: bool,
    pub is_vector: bool,
    pub pointers: usize,
    pub marks: Marks,
}

impl Type {
    pub fn own_size(self) -> Option<usize> {
        self.size.filter(|_| self.pointers == 0)
    }
}
