//! OpenCV's rules for arithmetic on two operands, either of which may be a number.

use super::convert_to::cast;
use crate::ops::prelude::*;
use crate::primitives::template::KernelFile;

/// The function's `a` and `b` are the numbers where there are any, and otherwise the next `images`.
/// The result has the depth `dtype`, or the images' own if that is negative.
pub(super) fn additive(
    graph: &mut Builder,
    file: KernelFile,
    numbers: [Option<Scalar>; 2],
    images: &[Value],
    dtype: i32,
) -> Result<Value> {
    let Some(&first) = images.first() else { return graph.refuse("one operand must be an image") };
    let pixel = graph.check(first, NUMERIC, if images.len() == 2 { ANY_CHANNELS } else { 4 })?;
    for &other in &images[1..] {
        let scalar = if dtype < 0 {
            pixel.scalar
        } else {
            graph.check(other, NUMERIC, ANY_CHANNELS)?.scalar
        };
        graph.expect(other, pixel.with_scalar(scalar), first, SECOND_SOURCE)?;
    }
    let result = graph.result_type(pixel, dtype, NUMERIC)?;

    let number_is_int =
        numbers.iter().flatten().next().map(|number| {
            number[..pixel.channels].iter().all(|&value| saturate(value, Int) == value)
        });
    // If the result and one operand are integers, so is the sum: the other is rounded first.
    let is_whole = !result.scalar.is_float()
        && (number_is_int == Some(true)
            || images.iter().any(|&own| !graph.pixel(own).scalar.is_float()));
    let rounded = |&image: &Value| match is_whole && graph.pixel(image).scalar.is_float() {
        true => cast(graph, image, Int),
        false => Ok(image),
    };
    let images = images.iter().map(rounded).collect::<Result<Values>>()?;
    let has = |scalar| {
        result.scalar == scalar || images.iter().any(|&own| graph.pixel(own).scalar == scalar)
    };
    let (work, reach) = match is_whole {
        // A number further out saturates just the same, and this one cannot overflow.
        true if has(Int) => (Long, 2f64.powi(33)),
        true => (Int, 2f64.powi(18)),
        false if has(Double) => (Double, f64::INFINITY),
        // OpenCV keeps any other number in 64F beside a 32S image.
        false if pixel.scalar == Int && number_is_int == Some(false) => {
            (graph.widest_float(), f64::INFINITY)
        }
        false => (Float, f64::INFINITY),
    };
    let mut step = Step::of_values(Function::new(file, work), result);
    for (name, number) in ["a", "b"].into_iter().zip(numbers) {
        let Some(Scalar { 0: mut values }) = number else { continue };
        if is_whole {
            graph.expect_numbers(&values[..pixel.channels])?;
            values = values.map(|value| value.round_ties_even().clamp(-reach, reach));
        }
        step = step.per_channel(name, &values[..pixel.channels]);
    }
    graph.point(step, &images)
}

/// `value` where the mask is not zero. Elsewhere a destination that is reused keeps its pixels, and
/// a new one is zero. The operation [keeps pixels](Op::KEEPS_PIXELS).
pub(super) fn masked(graph: &mut Builder, value: Value, mask: Option<&Value>) -> Result<Value> {
    let Some(&mask) = mask else { return Ok(value) };
    let pixel = graph.check(value, NUMERIC, 4)?;
    graph.expect_mask(Some(mask), value)?;
    let function = Function::new(kernel_file!("ops/masked.cl"), Int);
    match graph.previous(graph.shape(value)) {
        Some(previous) => graph.point(Step::of_values(function, pixel), &[value, mask, previous]),
        None => {
            graph.point(Step::of_values(function.number("elsewhere", 0.0), pixel), &[value, mask])
        }
    }
}
