//! Compaction. Its result's size depends on the pixels, so it is no graph and no stage.

use opencv::core::{Mat, Point, Vector};
use opencv::prelude::*;

use crate::context::{AsContext, Context};
use crate::memory::{DESTINATION, ImageMut, Input, Output, SOURCE};
use crate::ops::checks::check_pixel;
use crate::ops::prelude::*;
use crate::primitives::scan::{Chunks, Operator, ScanAxis, ScanMode, ScanRule};

/// Where [`find_non_zero`] puts its points: any [`Output`], or a `Vector<Point>`.
pub trait Points {
    #[doc(hidden)]
    #[track_caller]
    fn find_in(&mut self, src: Image<'_>, ctx: &Context) -> Result<usize>;
}

impl<T: Output> Points for T {
    fn find_in(&mut self, src: Image<'_>, ctx: &Context) -> Result<usize> {
        compact(src, self.image_mut(), ctx)
    }
}

impl Points for Vector<Point> {
    fn find_in(&mut self, src: Image<'_>, ctx: &Context) -> Result<usize> {
        let mut column = Mat::default();
        match compact(src, column.image_mut(), ctx)? {
            0 => self.clear(),
            _ => *self = Self::from_slice(column.data_typed()?),
        }
        Ok(self.len())
    }
}

/// `cv::findNonZero`: `idx` gets the points at which a one-channel image is not zero, in reading
/// order, or is emptied. An image gets them as a column of 32SC2. It waits for their count, which
/// it returns.
#[track_caller]
pub fn find_non_zero(
    src: &impl Input,
    idx: &mut impl Points,
    ctx: &impl AsContext,
) -> Result<usize> {
    idx.find_in(src.image(), &*ctx.as_context()?)
}

#[track_caller]
fn compact(src: Image<'_>, idx: ImageMut<'_>, ctx: &Context) -> Result<usize> {
    const NAME: &str = "find_non_zero";
    let shape = src.flat_shape(SOURCE)?;
    check_pixel(NAME, shape.pixel, NUMERIC, 1)?;
    ctx.job(|job| {
        job.require(NAME, shape.pixel.scalar)?;
        let rule = ScanRule {
            operator: Operator::Plain(Combine::Sum),
            sum: Int,
            mode: ScanMode::Exclusive,
            compacts: true,
        };
        let src = job.read(src, SOURCE)?;
        let mut chunks = Chunks::new(job, rule, src, &src, ScanAxis::Image)?;
        let count = chunks.count(job)?;
        if count == 0 {
            return job.clear(idx).map(|()| 0);
        }
        let point = PixelType { scalar: Int, channels: 2 };
        let points = job.create(idx, Shape::new(count, 1, point), DESTINATION)?;
        chunks.keep_source_apart_from(job, &points)?;
        chunks.scan(job, &points).map(|()| count)
    })
}
