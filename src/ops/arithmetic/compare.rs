//! Comparisons.

use opencv::core::{CMP_EQ, CMP_GE, CMP_GT, CMP_LE, CMP_LT, CMP_NE};

use crate::ops::prelude::*;

operation! {
    /// `cv::compare` of two images of one size and type: 255 where `cmpop` holds, and 0 elsewhere.
    Compare: fn compare(src1: Source, src2: Image, dst: Output, cmpop: i32)
}

operation! {
    /// `cv::compare` of every channel with one number.
    CompareScalar: fn compare_scalar(src: Source, value: f64, dst: Output, cmpop: i32)
}

impl Op for Compare {
    fn lower(&self, graph: &mut Builder, inputs: &[Value]) -> Result<Values> {
        graph.expect(inputs[1], graph.pixel(inputs[0]), inputs[0], SECOND_SOURCE)?;
        compared(graph, inputs, self.cmpop, None, [true, false])
    }
}

impl Op for CompareScalar {
    fn lower(&self, graph: &mut Builder, src: &[Value]) -> Result<Values> {
        let (&Self { value, cmpop, .. }, scalar) = (self, graph.pixel(src[0]).scalar);
        let (low, high) = scalar.range();
        let whole = if matches!(cmpop, CMP_LT | CMP_GE) { value.ceil() } else { value.floor() };
        let is_never_equal = matches!(cmpop, CMP_EQ | CMP_NE) && whole != value;
        let (number, answers) = match cmpop {
            _ if scalar.is_float() => (value, [true, false]),
            _ if (low..=high).contains(&whole) && !is_never_equal => (whole, [true, false]),
            // Every integer of the type gives the same answer.
            CMP_LT | CMP_LE => (0.0, [whole > high; 2]),
            CMP_GT | CMP_GE => (0.0, [whole < low; 2]),
            other => (0.0, [other == CMP_NE; 2]),
        };
        compared(graph, src, cmpop, Some(number), answers)
    }
}

/// `answers` are the results where the relation holds, and where it does not.
fn compared(
    graph: &mut Builder,
    images: &[Value],
    cmpop: i32,
    number: Option<f64>,
    answers: [bool; 2],
) -> Result<Values> {
    let pixel = graph.check(images[0], NUMERIC, ANY_CHANNELS)?;
    let relation = match cmpop {
        CMP_EQ => "==",
        CMP_GT => ">",
        CMP_GE => ">=",
        CMP_LT => "<",
        CMP_LE => "<=",
        CMP_NE => "!=",
        _ => return graph.refuse(format!("{cmpop} is not a CMP_ constant")),
    };
    let [if_true, if_false] = answers.map(|answer| if answer { 255.0 } else { 0.0 });
    let function = Function::new(kernel_file!("ops/compare.cl"), holding(pixel.scalar))
        .setting("RELATION", relation)
        .number("if_true", if_true)
        .number("if_false", if_false);
    let function = number.into_iter().fold(function, |function, b| function.number("b", b));
    Ok(smallvec![graph.point(Step::of_values(function, pixel.with_scalar(UChar)), images)?])
}
