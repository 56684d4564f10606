//! Compaction. Its result's size depends on the pixels, so it is no graph and no stage.

use crate::context::AsContext;
use crate::memory::{DESTINATION, Input, Output, SOURCE};
use crate::ops::checks::check_pixel;
use crate::ops::prelude::*;
use crate::primitives::scan::{Chunks, Operator, ScanAxis, ScanMode, ScanRule};

/// `cv::findNonZero`: `idx` gets a column of the 32SC2 points at which a one-channel image is not
/// zero, in reading order, or is emptied. It waits for their count, which it returns.
#[track_caller]
pub fn find_non_zero(
    src: &impl Input,
    idx: &mut impl Output,
    ctx: &impl AsContext,
) -> Result<usize> {
    const NAME: &str = "find_non_zero";
    let (src, idx) = (src.image(), idx.image_mut());
    let shape = src.flat_shape(SOURCE)?;
    check_pixel(NAME, shape.pixel, NUMERIC, 1)?;
    ctx.as_context()?.job(|job| {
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
