//! Table look-ups.

use opencl3::types::cl_mem;

use super::{ANY_CHANNELS, Step};
use crate::context::{Context, Shared};
use crate::error::{ImageProblem, Result};
use crate::memory::{DESTINATION, Input, Output, SOURCE, Shape};
use crate::ops::types::{NUMERIC, check_pixel};
use crate::pixel::{PixelType, ScalarType};

const TABLE: &str = "the table";

/// `cv::LUT`: looks each 8-bit value up in `table`, which has 256 entries of any depth, with one
/// channel or as many as the source (up to 4).
#[track_caller]
pub fn lut(
    src: &impl Input,
    table: &impl Input,
    dst: &mut impl Output,
    ctx: &Context,
) -> Result<()> {
    let (src, table, dst) = (src.image(), table.image(), dst.image_mut());
    let shape = src.flat_shape(SOURCE)?;
    let step = Step::lut(shape.pixel, table.flat_shape(&TABLE)?)?;
    ctx.job(|job| {
        job.require("lut", step.result.scalar)?;
        let (src, table) = (job.read(src, SOURCE)?, job.read(table, &TABLE)?);
        let dst = job.create(dst, shape.with_pixel(step.result), DESTINATION)?;
        let table = if table.layout.is_packed() {
            job.apart_from(table, &dst)?
        } else {
            job.duplicate(&table)?
        };
        Step { table: Shared(table.mem), ..step }.run(job, &[src], dst)
    })
}

impl Step {
    /// Its table must be given the entries, packed.
    pub(crate) fn lut(pixel: PixelType, entries: Shape) -> Result<Self> {
        check_pixel("lut", pixel, &[ScalarType::UChar, ScalarType::Char], ANY_CHANNELS)?;
        let channels = entries.pixel.channels;
        if entries.rows * entries.cols != 256
            || !NUMERIC.contains(&entries.pixel.scalar)
            || (channels > 1 && (channels != pixel.channels || channels > 4))
        {
            let problem = format!(
                "is {entries}; it needs 256 entries, not 16F, with one channel or (up to 4) the \
                 source's {}",
                pixel.channels
            );
            return Err(ImageProblem::Shape(problem).of(TABLE));
        }
        Ok(Self::look_up("lut", pixel, entries.pixel, std::ptr::null_mut()))
    }

    pub(in crate::ops) fn look_up(
        operation: &'static str,
        pixel: PixelType,
        entry: PixelType,
        table: cl_mem,
    ) -> Self {
        Self {
            setting: Some(("TABLE_CN", ["1", "2", "3", "4"][entry.channels - 1])),
            by_pixel: entry.channels > 1,
            table: Shared(table),
            ..Self::new(operation, "LOOK_UP", pixel.with_scalar(entry.scalar), ScalarType::Int)
        }
    }
}
