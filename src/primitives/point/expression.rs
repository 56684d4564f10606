//! A caller's expression as a step.

use super::channels::{Splitter, variable};
use super::step::Step;
use crate::error::{Error, Result};
use crate::pixel::{PixelType, ScalarType};
use crate::primitives::function::{CALLERS, Function};

/// The step for OpenCL C in the pixels `a` to `d` and in named `float`s. The compiler's messages
/// call it `label`.
pub(crate) fn expression(
    label: &str,
    text: &str,
    sources: &[PixelType],
    result: PixelType,
    parameters: &[(String, f32)],
) -> Result<Step> {
    let mut splitter = Splitter::new(text, label, sources);
    let channels = splitter.whole(result.channels).map_err(|reason| {
        Error::unsupported("expression", format!("{label}:{}: {reason}", splitter.line))
    })?;
    let by_pixel =
        splitter.mixes_channels || sources.iter().any(|own| own.channels != result.channels);
    // The value is rounded in a type that holds every value of the result's.
    let is_wide = matches!(result.scalar, ScalarType::Int | ScalarType::Double);
    let work = if is_wide { ScalarType::Double } else { ScalarType::Float };
    let value = |text: &String| format!("convert_{work}((\n#line 1 \"{label}\"\n{text}\n))");

    let (mut declared, mut body) = (Vec::new(), String::new());
    for (n, &PixelType { scalar, channels }) in sources.iter().enumerate() {
        declared.push(match by_pixel {
            true => format!("const {scalar}* cvcl_pixel{n}"),
            false => format!("const {scalar} {}", variable(n, 0)),
        });
        for c in (0..channels).filter(|_| by_pixel) {
            body += &format!("const {scalar} {} = cvcl_pixel{n}[{c}];\n", variable(n, c));
        }
    }
    declared.extend(parameters.iter().map(|(name, _)| format!("const float {name}")));
    let declared = declared.join(", ");
    let text = if by_pixel {
        for (c, text) in channels.iter().enumerate() {
            body += &format!("Work cvcl_value{c} = {};\n", value(text));
            body += &format!("cvcl_result[{c}] = SATURATE(Work, Out, cvcl_value{c});\n");
        }
        format!("INLINE void {CALLERS}({declared}, Out* cvcl_result) {{\n{body}}}")
    } else {
        format!("INLINE Work {CALLERS}({declared}) {{\nreturn {};\n}}", value(&channels[0]))
    };
    let with = |function: Function, (name, value): &(String, f32)| {
        function.number(name.clone(), (*value).into())
    };
    Ok(Step {
        function: parameters.iter().fold(Function::of_caller(&text, work), with),
        result,
        by_pixel,
    })
}
