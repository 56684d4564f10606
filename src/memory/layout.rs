//! Where an image's pixels lie in a buffer. Pure geometry.

use std::fmt;

use opencv::core::Size;

use crate::error::{Error, ImageProblem, Result};
use crate::pixel::PixelType;

/// Kernels count in `int`, and step past an image's end before they stop.
const FURTHEST_END: usize = 2032 << 20;

/// An image's size and type.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Shape {
    /// The first extent of a 3-D array.
    pub slices: Option<usize>,
    pub rows: usize,
    pub cols: usize,
    pub pixel: PixelType,
}

impl Shape {
    pub fn new(rows: usize, cols: usize, pixel: PixelType) -> Self {
        Self { slices: None, rows, cols, pixel }
    }

    /// From a caller's size and OpenCV type.
    pub fn from_opencv(size: Size, typ: i32, role: &str) -> Result<Self> {
        if size.width <= 0 || size.height <= 0 {
            let problem = format!("would be {}x{}; both must be positive", size.width, size.height);
            return Err(ImageProblem::Shape(problem).of(role));
        }
        Ok(Self::new(size.height as usize, size.width as usize, PixelType::new(typ)?))
    }

    pub fn size(self) -> Size {
        Size::new(self.cols as i32, self.rows as i32)
    }

    /// The extent of each dimension, as OpenCV lists them.
    pub fn sizes(self) -> smallvec::SmallVec<[i32; 3]> {
        self.slices.into_iter().chain([self.rows, self.cols]).map(|size| size as i32).collect()
    }

    pub fn row_bytes(self) -> usize {
        self.cols * self.pixel.size()
    }

    /// Bytes, rows and slices, as OpenCL's rectangle copies count them.
    pub fn extent(self) -> [usize; 3] {
        [self.row_bytes(), self.rows, self.slices.unwrap_or(1)]
    }

    /// The channel values in one row.
    pub fn row_values(self) -> usize {
        self.cols * self.pixel.channels
    }

    pub fn with_pixel(self, pixel: PixelType) -> Self {
        Self { pixel, ..self }
    }

    /// The size without padding.
    pub fn bytes(self) -> usize {
        self.extent().into_iter().fold(1, usize::saturating_mul)
    }

    pub fn same_size(self, other: Self) -> bool {
        (self.slices, self.rows, self.cols) == (other.slices, other.rows, other.cols)
    }

    pub fn packed(self) -> Layout {
        let step = self.row_bytes();
        Layout { shape: self, offset: 0, step, slice_step: step.saturating_mul(self.rows) }
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}x{}", self.cols, self.rows)?;
        if let Some(slices) = self.slices {
            write!(f, "x{slices}")?;
        }
        write!(f, " {}", self.pixel)
    }
}

/// Refuses a copy whose end `role` does not have the other end's shape.
pub(super) fn unequal_ends(own: &dyn fmt::Display, other: Shape, role: &dyn fmt::Display) -> Error {
    ImageProblem::Shape(format!("is {own}, but the other end of the copy is {other}")).of(role)
}

/// A non-empty shape, with the bytes before its first pixel and between its rows and slices.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Layout {
    pub shape: Shape,
    pub offset: usize,
    pub step: usize,
    pub slice_step: usize,
}

impl Layout {
    /// One past the last pixel's last byte.
    pub fn end(&self) -> usize {
        let [row_bytes, rows, slices] = self.shape.extent();
        let parts = [(slices - 1, self.slice_step), (rows - 1, self.step), (1, row_bytes)];
        parts.iter().fold(self.offset, |sum, (n, step)| sum.saturating_add(n.saturating_mul(*step)))
    }

    /// The size of a buffer for a copy with this layout. Drivers want its last row whole.
    pub fn capacity(&self) -> usize {
        if self.is_continuous() { self.end() } else { self.end().next_multiple_of(self.step) }
    }

    pub fn is_continuous(&self) -> bool {
        self.end() - self.offset == self.shape.bytes()
    }

    /// Whether a bare pointer to the buffer is all it takes to find the pixels.
    pub fn is_packed(&self) -> bool {
        self.offset == 0 && self.is_continuous()
    }

    /// Kernels take steps and offsets as `int`.
    pub fn check_reach(&self) -> Result<(), ImageProblem> {
        match self.end().max(self.step) {
            end if end > FURTHEST_END => Err(ImageProblem::PastOffsetLimit(end as u64)),
            _ => Ok(()),
        }
    }

    /// Whether two layouts in one buffer may share a byte. Exact for regions of one 2-D image.
    pub(super) fn overlaps(&self, other: &Self) -> bool {
        let meet = |a: (usize, usize), b: (usize, usize)| a.0 < b.1 && b.0 < a.1;
        let columns = |layout: &Self| {
            let first = layout.offset % layout.step;
            (first, first + layout.shape.row_bytes())
        };
        let same_grid =
            self.step == other.step && columns(self).1.max(columns(other).1) <= self.step;
        meet((self.offset, self.end()), (other.offset, other.end()))
            && (!same_grid || meet(columns(self), columns(other)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn region(x: usize, y: usize, cols: usize, rows: usize) -> Layout {
        let pixel = PixelType::new(opencv::core::CV_8UC3).unwrap();
        let shape = Shape::new(rows, cols, pixel);
        Layout { shape, offset: y * 30 + x * 3, step: 30, slice_step: 30 * rows }
    }

    #[test]
    fn overlap_is_exact_for_regions_of_one_image() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut span = || {
            let first = random.usize(0..10);
            first..random.usize(first + 1..=10)
        };
        for _ in 0..2000 {
            let [ax, ay, bx, by] = [span(), span(), span(), span()];
            let a = region(ax.start, ay.start, ax.len(), ay.len());
            let b = region(bx.start, by.start, bx.len(), by.len());
            let shared = ax.clone().any(|x| bx.contains(&x)) && ay.clone().any(|y| by.contains(&y));
            assert_eq!(a.overlaps(&b), shared, "{a:?} {b:?}");
        }
    }

    #[test]
    fn only_gapless_layouts_at_the_start_are_packed() {
        assert!(region(0, 0, 10, 4).is_packed());
        assert!(region(0, 0, 4, 1).is_packed());
        assert!(!region(0, 0, 9, 2).is_packed());
        assert!(region(0, 1, 10, 4).is_continuous() && !region(0, 1, 10, 4).is_packed());
    }

    #[test]
    fn the_last_byte_must_fit_an_int() {
        let at = |offset| Layout { offset, ..region(0, 0, 1, 1) }.check_reach();
        assert_eq!(at(FURTHEST_END - 3), Ok(()));
        assert_eq!(at(FURTHEST_END - 2), Err(ImageProblem::PastOffsetLimit((2032 << 20) + 1)));
    }
}
