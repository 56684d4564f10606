//! Table look-ups.

use crate::error::ImageProblem;
use crate::ops::prelude::*;

operation! {
    /// `cv::LUT`: looks each 8-bit value up in `table`, which has 256 entries of any depth, with one
    /// channel or as many as the source (up to 4). A stage keeps the entries that it was given.
    Lut: fn lut(src: Source, table: Table, dst: Output)
}

impl Op for Lut {
    fn lower(&self, graph: &mut Builder, inputs: &[Value]) -> Result<Values> {
        Ok(smallvec![look_up(graph, inputs[0], inputs[1])?])
    }
}

pub(in crate::ops) fn look_up(graph: &mut Builder, src: Value, table: Value) -> Result<Value> {
    let (pixel, entries) = (graph.check(src, &[UChar, Char], ANY_CHANNELS)?, graph.shape(table));
    let channels = entries.pixel.channels;
    if entries.rows * entries.cols != 256
        || !NUMERIC.contains(&entries.pixel.scalar)
        || (channels > 1 && (channels != pixel.channels || channels > 4))
    {
        let problem = format!(
            "is {entries}; it needs 256 entries, not 16F, with one channel or (up to 4) the source's {}",
            pixel.channels
        );
        return Err(ImageProblem::Shape(problem).of("the table"));
    }
    let function = Function::new(kernel_file!("ops/look_up.cl"), Int).setting("TABLE_CN", channels);
    let step =
        Step { function, result: pixel.with_scalar(entries.pixel.scalar), by_pixel: channels > 1 };
    // SAFETY: the table has an entry of these channels for each byte.
    unsafe { graph.point_with_table(step, &[src], table) }
}
