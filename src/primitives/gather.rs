//! Results that are fetched from other places in the source, as the load step of a map.

use std::ptr::null_mut;

use opencl3::types::cl_mem;
use opencv::core::{Rect, Size};
use smallvec::SmallVec;

use crate::error::Result;
use crate::memory::{Job, SOURCE, Shape};
use crate::pixel::PixelType;

#[derive(Debug, Clone)]
pub(crate) struct Gather {
    pub size: Size,
    pub is_linear: bool,
    /// Each of a run's rectangles gives one image, under the last.
    pub takes_crops: bool,
}

pub(super) fn send_crops(job: &mut Job<'_>, crops: &[Rect]) -> Result<cl_mem> {
    if crops.is_empty() {
        return Ok(null_mut());
    }
    let entries: SmallVec<[[i32; 4]; 64]> =
        crops.iter().map(|crop| [crop.x, crop.y, crop.width, crop.height]).collect();
    let table =
        job.scratch.image(Shape::new(1, size_of_val(&*entries), PixelType::BYTE), SOURCE)?;
    job.transfers().send(bytemuck::cast_slice(&entries), &table)?;
    Ok(table.mem.get())
}
