//! Global thresholds.

use opencv::imgproc::{
    THRESH_BINARY, THRESH_BINARY_INV, THRESH_OTSU, THRESH_TOZERO, THRESH_TOZERO_INV,
    THRESH_TRIANGLE, THRESH_TRUNC, ThresholdTypes,
};

use crate::memory::SOURCE;
use crate::ops::prelude::*;
use crate::primitives::reduce::Histogram;

operation! {
    /// `cv::threshold`, which returns the threshold that it used.
    ///
    /// With `THRESH_OTSU` it therefore waits for the device; [`otsu`] does not.
    Threshold: fn threshold(src: Source, dst: Output, thresh: f64, maxval: f64, typ: i32) -> f64
}

operation! {
    /// `cv::threshold` with `THRESH_OTSU`, for 8UC1 and 16UC1, wholly on a device with 64F.
    Otsu: fn otsu(src: Source, dst: Output, maxval: f64, typ: i32)
}

impl Op for Threshold {
    fn lower(&self, graph: &mut Builder, src: &[Value]) -> Result<Values> {
        if self.typ & THRESH_OTSU != 0 {
            return by_otsu(graph, src[0], self.maxval, self.typ);
        }
        let step = step(graph, src[0], Some(self.thresh), self.maxval, self.typ)?;
        Ok(smallvec![graph.point(step, src)?])
    }
}

impl Threshold {
    fn result(&self, found: &[f64], src: Image<'_>) -> Result<f64> {
        Ok(match found {
            [found] => *found,
            _ if self.thresh.fract() == 0.0 || src.flat_shape(SOURCE)?.pixel.scalar.is_float() => {
                self.thresh
            }
            _ => self.thresh.floor(),
        })
    }
}

impl Op for Otsu {
    fn lower(&self, graph: &mut Builder, src: &[Value]) -> Result<Values> {
        Ok(smallvec![by_otsu(graph, src[0], self.maxval, self.typ)?[0]])
    }
}

/// The image, and the threshold.
fn by_otsu(graph: &mut Builder, src: Value, maxval: f64, typ: i32) -> Result<Values> {
    let one_int = Shape::new(1, 1, graph.check(src, &[UChar, UShort], 1)?.with_scalar(Int));
    let step = step(graph, src, None, maxval, typ & !THRESH_OTSU)?;
    let histogram = Histogram { user: kernel_file!("ops/otsu.cl"), needs_doubles: true };
    // SAFETY: the source has one channel of 8 or 16 bits, and both kernels use one `int`.
    unsafe {
        let found = graph.custom(histogram, &[src], one_int)?;
        Ok(smallvec![graph.point_with_table(step, &[src], found)?, found])
    }
}

/// Without a threshold, it takes one from its table.
fn step(graph: &Builder, src: Value, thresh: Option<f64>, maxval: f64, typ: i32) -> Result<Step> {
    let pixel = graph.check(src, &[UChar, UShort, Short, Float, Double], ANY_CHANNELS)?;
    let kind = match typ {
        THRESH_BINARY => "BINARY",
        THRESH_BINARY_INV => "BINARY_INV",
        THRESH_TRUNC => "TRUNC",
        THRESH_TOZERO => "TOZERO",
        THRESH_TOZERO_INV => "TOZERO_INV",
        _ => {
            return graph.refuse(format!(
                "the type is {}; use THRESH_BINARY, _BINARY_INV, _TRUNC, _TOZERO or _TOZERO_INV, \
                 with or without THRESH_OTSU",
                named::<ThresholdTypes>(if typ & THRESH_TRIANGLE != 0 {
                    THRESH_TRIANGLE
                } else {
                    typ
                })
            ));
        }
    };
    let (scalar, limit) = (pixel.scalar, thresh.unwrap_or(0.0));
    graph.expect_numbers(&[limit, maxval])?;
    let limit = if scalar.is_float() { limit } else { limit.floor() };
    let is_below_all = !scalar.is_float() && limit < scalar.range().0;
    let level = match typ {
        THRESH_TRUNC if is_below_all => 0.0,
        THRESH_TRUNC => limit,
        _ => maxval,
    };
    let function = Function::new(kernel_file!("ops/threshold.cl"), holding(scalar))
        .setting("TYPE", kind)
        .setting("LIMIT_IN_TABLE", thresh.is_none())
        .number("limit", saturate(limit, scalar))
        .number("level", saturate(level, scalar))
        .number("is_below_all", u8::from(is_below_all).into());
    Ok(Step::of_values(function, pixel))
}
