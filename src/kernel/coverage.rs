//! What a guarded run learned about an output. Pure functions.

use std::fmt;

use opencv::core::Point;

use super::argument::{Access, Form, ImageUse};
use crate::memory::Shape;

/// How much of one output a guarded run wrote. For an image that the kernel also reads, a pixel
/// that kept its value counts as unwritten.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Coverage {
    /// The parameter's name.
    pub parameter: String,
    /// The pixels in the output.
    pub pixels: usize,
    /// The pixels with a channel that was never written.
    pub unwritten: usize,
    /// The first of those. The slices of a 3-D array count as further rows.
    pub first_unwritten: Option<Point>,
    /// Set when the pattern of writes is that of a kernel for smaller pixels, such as a gray
    /// kernel on a colour image: the bytes per pixel that it seems to assume. Skipping a border
    /// does not set it.
    pub assumed_pixel_size: Option<usize>,
    /// Whether that is because the same channels are left out of every pixel.
    pub(crate) skips_channels: bool,
}

impl Coverage {
    /// `written` has one entry for each byte of the packed image.
    pub(super) fn new(parameter: String, shape: Shape, image: &ImageUse, written: &[bool]) -> Self {
        let channel = shape.pixel.scalar.size();
        // In place, a changed channel may keep some of its bytes.
        let is_whole = |channel: &[bool]| match image.access {
            Access::Write => !channel.contains(&false),
            _ => channel.contains(&true),
        };
        let pixels = written.chunks(shape.pixel.size()).enumerate();
        let mut missed = pixels.filter(|(_, bytes)| !bytes.chunks(channel).all(is_whole));
        let first = missed.next().map(|(number, _)| number);
        let used_bytes = first.and_then(|_| used_bytes(shape, image, written));
        Self {
            parameter,
            pixels: written.len() / shape.pixel.size(),
            unwritten: first.map_or(0, |_| 1 + missed.count()),
            first_unwritten: first
                .map(|n| Point::new((n % shape.cols) as i32, (n / shape.cols) as i32)),
            assumed_pixel_size: used_bytes
                .or_else(|| first.and_then(|_| assumed_stride(shape, image, written))),
            skips_channels: used_bytes.is_some(),
        }
    }
}

impl fmt::Display for Coverage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}`: {} of {} pixels unwritten", self.parameter, self.unwritten, self.pixels)?;
        self.first_unwritten.map_or(Ok(()), |at| write!(f, ", the first at ({}, {})", at.x, at.y))
    }
}

/// For each position within a period, whether it was written in any period.
fn fold(written: &[bool], period: usize) -> Vec<bool> {
    let mut folded = vec![false; period];
    for chunk in written.chunks(period) {
        folded.iter_mut().zip(chunk).for_each(|(any, one)| *any |= one);
    }
    folded
}

/// How many of a pixel's bytes are ever written, if not all.
fn used_bytes(shape: Shape, image: &ImageUse, written: &[bool]) -> Option<usize> {
    let size = shape.pixel.size();
    let used = fold(written, size).into_iter().filter(|&used| used).count();
    // Changing one channel in place is a fair thing to do; leaving one out of a new image is not.
    (image.access == Access::Write && (1..size).contains(&used)).then_some(used)
}

fn assumed_stride(shape: Shape, image: &ImageUse, written: &[bool]) -> Option<usize> {
    let size = shape.pixel.size();
    // A kernel for smaller pixels covers the start of each row, or of a packed buffer.
    let (line, neighbour) = match image.form.is_strided() || image.form == Form::Parent {
        true => (&*fold(written, shape.row_bytes()), 1),
        false => (written, shape.cols + 1),
    };
    let pixels = line.len() / size;
    let start = line.iter().position(|&byte| byte)?;
    let end = line.iter().rposition(|&byte| byte)? + 1;
    // How far the margins are from equal, if the line's pixels had this size.
    let imbalance = |size: usize| Some((pixels * size).checked_sub(end)?.abs_diff(start));
    let is_border =
        |size: usize| imbalance(size).is_some_and(|bytes| bytes <= 2 * neighbour * size);
    let likeliest = (1..size).filter(|&smaller| is_border(smaller)).min_by_key(|&s| imbalance(s));
    likeliest.filter(|_| !is_border(size))
}

#[cfg(test)]
mod tests {
    use opencv::core::{CV_8UC1, CV_8UC3, CV_8UC4, CV_16UC1};

    use super::*;
    use crate::pixel::PixelType;

    /// A kernel that writes `used` bytes of pixels that it believes are `stride` bytes apart.
    fn cover(typ: i32, form: Form, stride: usize, used: usize, border: usize) -> Coverage {
        let shape = Shape::new(30, 41, PixelType::new(typ).unwrap());
        let step = if form.is_strided() { shape.row_bytes() } else { shape.cols * stride };
        let mut written = vec![false; shape.bytes()];
        for y in border..shape.rows - border {
            for x in border..shape.cols - border {
                written[y * step + x * stride..][..used].fill(true);
            }
        }
        Coverage::new("dst".into(), shape, &ImageUse::new(Access::Write, form), &written)
    }

    #[test]
    fn narrow_kernels_are_told_from_skipped_borders() {
        for form in [Form::Sized, Form::Packed] {
            for border in [0, 1, 7] {
                let assumed =
                    |typ, stride, used| cover(typ, form, stride, used, border).assumed_pixel_size;
                assert_eq!(assumed(CV_8UC1, 1, 1), None);
                assert_eq!(assumed(CV_8UC3, 3, 3), None);
                assert_eq!(assumed(CV_8UC3, 1, 1), Some(1));
                assert_eq!(assumed(CV_8UC4, 3, 3), Some(3));
                assert_eq!(assumed(CV_8UC4, 4, 3), Some(3));
                assert_eq!(assumed(CV_16UC1, 1, 1), Some(1));
            }
        }
    }

    #[test]
    fn a_border_is_counted() {
        let coverage = cover(CV_8UC3, Form::Sized, 3, 3, 1);
        assert_eq!(coverage.unwritten, 30 * 41 - 28 * 39);
        assert_eq!(coverage.first_unwritten, Some(Point::new(0, 0)));
    }
}
