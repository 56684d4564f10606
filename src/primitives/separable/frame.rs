//! A window's size and anchor, and what it sees past the image's edge.

use opencv::core::{self, BORDER_CONSTANT, BORDER_ISOLATED, BORDER_WRAP, Point, Size};

use crate::error::{Error, Result};
use crate::memory::Shape;
use crate::names::named;

/// The longest side of a window.
pub(crate) const LONGEST_SIDE: i32 = 1023;

/// The anchor that means the window's centre.
pub(crate) const CENTRE: Point = Point::new(-1, -1);

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Frame {
    /// Across, and down.
    pub size: [usize; 2],
    pub anchor: [usize; 2],
    /// A `BORDER_` constant, without `BORDER_ISOLATED`.
    pub border: i32,
    /// A region does not see its parent.
    pub is_isolated: bool,
    /// Each channel's value past the edge, for `BORDER_CONSTANT`.
    pub fill: [f64; 4],
}

impl Frame {
    pub fn new(
        operation: &'static str,
        size: Size,
        anchor: Point,
        border_type: i32,
    ) -> Result<Self> {
        let refuse = |reason| Err(Error::unsupported(operation, reason));
        let Size { width, height } = size;
        if ![width, height].iter().all(|side| (1..=LONGEST_SIDE).contains(side)) {
            return refuse(format!(
                "the window is {width}x{height}; each side must be 1 to {LONGEST_SIDE}"
            ));
        }
        let resolve = |anchor, side| if anchor == -1 { side / 2 } else { anchor };
        let (x, y) = (resolve(anchor.x, width), resolve(anchor.y, height));
        if !(0..width).contains(&x) || !(0..height).contains(&y) {
            return refuse(format!("the anchor ({x}, {y}) is outside the {width}x{height} window"));
        }
        let border = border_type & !BORDER_ISOLATED;
        if !(BORDER_CONSTANT..=core::BORDER_REFLECT_101).contains(&border) {
            return refuse(format!(
                "the border is {}; use BORDER_CONSTANT, _REPLICATE, _REFLECT, _WRAP or \
                 _REFLECT_101, with or without BORDER_ISOLATED",
                named::<core::BorderTypes>(border)
            ));
        }
        Ok(Self {
            size: [width as usize, height as usize],
            anchor: [x as usize, y as usize],
            border,
            is_isolated: border != border_type,
            fill: [0.0; 4],
        })
    }

    pub fn area(&self) -> usize {
        self.size[0] * self.size[1]
    }

    /// How much of a region's parent the window can reach, reflections included.
    pub fn margin(&self) -> [usize; 2] {
        match (self.is_isolated, self.border) {
            (true, _) => [0, 0],
            (false, BORDER_WRAP) => [usize::MAX; 2],
            (false, _) => self.size.map(|side| side - 1),
        }
    }

    /// OpenCV does not average an isolated image along a side of one pixel, and its rounding
    /// depends on the window that is left.
    pub fn shrunk_to(mut self, image: Shape) -> Self {
        for (axis, length) in [image.cols, image.rows].into_iter().enumerate() {
            if length == 1 && self.is_isolated {
                (self.size[axis], self.anchor[axis]) = (1, 0);
            }
        }
        self
    }
}
