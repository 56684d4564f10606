//! A region together with the pixels of its parent that a window around it can reach.
//!
//! Only the region is borrowed. `Mat::roi_2_mut` lets another thread write next to it, and nothing
//! in a header or its type tells such a region from any other. So those pixels are never lent to a
//! kernel or loaded by Rust code: the driver or `host_copy` takes one snapshot of them, as opaquely
//! as OpenCV's own filters read them, and all that a writer can change is which values it holds.

use std::fmt::Display;

use opencv::core::{self, Point, Rect, Size};
use opencv::prelude::*;

use super::image::Image;
use super::layout::{Layout, Shape};
use super::view::View;
use crate::error::{ImageProblem, Result};

/// A bit of `UMat::flags` that OpenCV leaves free, and regions and mappings inherit. `locateROI`
/// takes all of a wrapped buffer for the parent, bytes that are not pixels included.
pub(super) const HAS_SPARE_BYTES: i32 = core::UMat_CONTINUOUS_FLAG >> 1;
const _: () = assert!(HAS_SPARE_BYTES > core::CV_MAT_TYPE_MASK, "OpenCV's types now use that bit");

#[derive(Debug, Clone, Copy)]
pub(crate) struct Surrounded<'a> {
    /// The region and its surroundings.
    pub whole: View<'a>,
    /// The region's first column and row in `whole`.
    pub corner: [usize; 2],
    pub region: Shape,
}

impl<'a> Surrounded<'a> {
    pub fn isolated(view: View<'a>) -> Self {
        Self { whole: view, corner: [0, 0], region: view.shape() }
    }

    /// The region, or a `crop` of it, with no more than `margin` of what lies around that.
    pub fn narrowed(&self, crop: Option<Rect>, margin: [usize; 2]) -> Self {
        let Rect { x, y, width, height } =
            crop.unwrap_or(Rect::from_point_size(Point::default(), self.region.size()));
        let (whole, region) =
            (self.whole.shape(), Shape::new(height as usize, width as usize, self.region.pixel));
        if region == whole {
            return *self;
        }
        let [x, y] = [self.corner[0] + x as usize, self.corner[1] + y as usize];
        let (left, cols) = reach(x, region.cols, whole.cols, margin[0]);
        let (top, rows) = reach(y, region.rows, whole.rows, margin[1]);
        let kept = Self {
            whole: self.whole,
            corner: [x - left, y - top],
            region: Shape::new(rows, cols, whole.pixel),
        };
        Self { whole: kept.view(), corner: [left, top], region }
    }

    /// The region alone.
    pub fn view(&self) -> View<'a> {
        let Layout { offset, step, .. } = self.whole.layout;
        let offset = offset + self.corner[1] * step + self.corner[0] * self.region.pixel.size();
        View { layout: Layout { shape: self.region, offset, ..self.whole.layout }, ..self.whole }
    }
}

/// The part of its parent that a window around a region can reach.
pub(super) struct Reach {
    pub shape: Shape,
    /// The region's first column and row in that part.
    pub corner: [usize; 2],
    /// The bytes from that part's first pixel to the region's.
    pub back: usize,
}

impl Reach {
    /// For a region with this layout, and up to `margin` columns and rows on every side.
    pub fn of(
        image: Image<'_>,
        layout: &Layout,
        margin: [usize; 2],
        role: &dyn Display,
    ) -> Result<Self> {
        if image.flags() & HAS_SPARE_BYTES != 0 {
            let problem = "is a region of a wrapped buffer, whose padding cannot be told from the \
                pixels around it; add BORDER_ISOLATED, or take the region from a copy";
            return Err(ImageProblem::Shape(problem.into()).of(role));
        }
        let (mut parent, mut at) = (Size::default(), Point::default());
        match image {
            Image::Host(mat) => mat.locate_roi(&mut parent, &mut at)?,
            Image::Device(umat) => umat.locate_roi(&mut parent, &mut at)?,
        }
        let region = layout.shape;
        let (left, cols) = reach(at.x as usize, region.cols, parent.width as usize, margin[0]);
        let (top, rows) = reach(at.y as usize, region.rows, parent.height as usize, margin[1]);
        let back = top * layout.step + left * region.pixel.size();
        Ok(Self { shape: Shape::new(rows, cols, region.pixel), corner: [left, top], back })
    }
}

/// Along one axis, the pixels kept before a region that starts at `start`, and those kept in all.
fn reach(start: usize, length: usize, parent: usize, margin: usize) -> (usize, usize) {
    let (before, after) = (start.min(margin), parent.saturating_sub(start + length).min(margin));
    (before, before + length + after)
}
