//! The host's side of the load and store steps, `load.cl` and `store.cl`.

use super::template::kernel_file;
use super::tuning::Tuning;
use crate::error::Result;
use crate::memory::{Job, View};
use crate::pixel::ScalarType;
use crate::program::ProgramBuilder;

pub(crate) const WIDEST_ACCESS: usize = 16;

/// The narrowest work-group that the store step allows.
pub(crate) const NARROWEST_GROUP: usize = 8;

impl<'a> Job<'a> {
    /// `view`, or a copy if its buffer ends within the 16 bytes that a load may read at once.
    pub(crate) fn loadable<'v>(&mut self, view: View<'v>) -> Result<View<'v>>
    where
        'a: 'v,
    {
        let end = view.layout.end();
        if end.is_multiple_of(WIDEST_ACCESS)
            || !Tuning::of(self).cooperative
            || view.mem.bytes()? >= end.next_multiple_of(WIDEST_ACCESS)
        {
            return Ok(view);
        }
        self.duplicate(&view)
    }
}

/// The largest power of two, up to 16, that divides `bytes`.
fn grain(bytes: usize) -> usize {
    1 << (bytes | WIDEST_ACCESS).trailing_zeros()
}

/// Whether spans that start `span` values apart are all as aligned as that distance allows.
pub(crate) fn is_aligned(view: &View, span: usize) -> bool {
    let step = if view.shape().rows > 1 { view.layout.step } else { 0 };
    let stride = grain(span * view.shape().pixel.scalar.size());
    stride >= 4 && (view.skew | view.layout.offset | step).is_multiple_of(stride)
}

/// What a load may assume of such spans. It has two values for each type and span, which keeps the
/// programs few, and one on a CPU, which does not care.
pub(crate) fn alignment(view: &View, span: usize, tuning: &Tuning) -> usize {
    let size = view.shape().pixel.scalar.size();
    match tuning.cooperative && is_aligned(view, span) {
        true => grain(span * size),
        false if size >= 4 => 4,
        false => 1,
    }
}

/// How a kernel's results reach memory.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Store {
    pub dst: ScalarType,
    /// The values in one work-item's span; on a GPU, a whole number of words.
    pub span: usize,
    /// The spans that it writes, one under another.
    pub rows: usize,
    /// The most work-items in a group.
    pub items: usize,
    staged: bool,
}

impl Store {
    pub fn new(dst: &View, span: usize, rows: usize, items: usize, tuning: &Tuning) -> Self {
        let scalar = dst.shape().pixel.scalar;
        // A check for a row that ends within a span would hold up the loads for the next row.
        let is_direct = matches!(span * scalar.size(), 4 | 8 | 16)
            && is_aligned(dst, span)
            && (rows == 1 || dst.shape().row_values().is_multiple_of(span));
        Self { dst: scalar, span, rows, items, staged: tuning.cooperative && !is_direct }
    }

    /// For a kernel that stores its results itself.
    pub fn unused_if(self, is_unused: bool) -> Self {
        Self { staged: self.staged && !is_unused, ..self }
    }

    /// The local memory that it takes.
    pub fn local_bytes(&self) -> usize {
        usize::from(self.staged) * (self.items * self.rows * self.span * self.dst.size() + 16)
    }

    pub fn write<'a>(&self, program: ProgramBuilder<'a>) -> ProgramBuilder<'a> {
        program
            .define("DST", self.dst)
            .define("STORE_WORDS", self.span * self.dst.size() / 4)
            .define("STORE_SPAN", self.span)
            .define("STORE_ROWS", self.rows)
            .define("MOST_ITEMS", self.items)
            .define("STAGED", self.staged)
            .define("RAGGED", self.rows == 1)
            .source(kernel_file!("primitives/store.cl"))
    }
}
