//! Per-pixel steps joined into one OpenCL C function, which any template can call.

use std::fmt::Write;
use std::ptr::null_mut;
use std::sync::Arc;

use smallvec::SmallVec;

use super::expression::{Expression, variable};
use super::step::{MOST_PARAMETERS, Step};
use crate::context::Shared;
use crate::kernel::Slot;
use crate::ops::template::Arguments;
use crate::ops::types::encode;
use crate::pixel::{PixelType, ScalarType};
use crate::program::{ProgramBuilder, Source};

/// The most images that one chain reads.
pub(crate) const MOST_SOURCES: usize = 4;
/// Two chains' numbers then fit in the 1024 bytes of arguments that every device takes.
pub(crate) const MOST_LINKS: usize = 12;
const NUMBERS_BYTES: usize = 4 * MOST_PARAMETERS;

/// A value is a source, or after those a link's result. The last value is the chain's result.
#[derive(Debug, Clone)]
pub(crate) struct Chain {
    code: Code,
    numbers: SmallVec<[u8; NUMBERS_BYTES]>,
    /// At most one link reads a table.
    table: Shared,
}

/// The part that is compiled in.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) struct Code {
    pub inputs: SmallVec<[PixelType; 2]>,
    links: SmallVec<[Link; 1]>,
    pub by_pixel: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
struct Link {
    name: &'static str,
    setting: Option<(&'static str, &'static str)>,
    expression: Option<Arc<Expression>>,
    sources: SmallVec<[usize; 2]>,
    result: PixelType,
    work: ScalarType,
}

impl Chain {
    pub fn new(inputs: impl IntoIterator<Item = PixelType>) -> Self {
        let code =
            Code { inputs: inputs.into_iter().collect(), links: SmallVec::new(), by_pixel: false };
        Self { code, numbers: SmallVec::new(), table: Shared(null_mut()) }
    }

    /// Adds a step on the values with these numbers.
    pub fn push(&mut self, step: &Step, sources: &[usize]) {
        let Step { name, setting, result, work, .. } = *step;
        let expression = step.expression.clone();
        self.code.links.push(Link {
            name,
            setting,
            expression,
            sources: sources.into(),
            result,
            work,
        });
        self.code.by_pixel |= step.by_pixel;
        self.numbers.extend_from_slice(&encode(&step.numbers, work));
        self.numbers.resize(self.code.links.len() * NUMBERS_BYTES, 0);
        if !step.table.0.is_null() {
            self.table = step.table;
        }
    }

    /// Gives every expression's parameters the values that `value_of` has for their names.
    pub fn set_parameters(&mut self, value_of: impl Fn(&str) -> f32) {
        for (link, numbers) in self.code.links.iter().zip(self.numbers.chunks_mut(NUMBERS_BYTES)) {
            let names = link.expression.iter().flat_map(|expression| &expression.parameters);
            for (name, bytes) in names.zip(numbers.as_chunks_mut().0) {
                *bytes = value_of(name).to_ne_bytes();
            }
        }
    }

    pub fn result(&self) -> PixelType {
        self.code.result()
    }

    /// Unless whole pixels are needed, a chain that treats all channels alike is written for one.
    pub fn code(&self, needs_pixels: bool) -> Code {
        let mut code = Code { by_pixel: self.code.by_pixel || needs_pixels, ..self.code.clone() };
        if !code.by_pixel {
            let results = code.links.iter_mut().map(|link| &mut link.result);
            code.inputs.iter_mut().chain(results).for_each(|pixel| pixel.channels = 1);
        }
        code
    }

    /// Adds `CHAIN_INPUT`.
    pub(in crate::ops) fn pass<'a>(&'a self, arguments: &mut Arguments<'a>) {
        let numbers = if self.numbers.is_empty() { &[0; NUMBERS_BYTES] } else { &self.numbers[..] };
        arguments.buffer(self.table.0).slot(Slot::Bytes(numbers));
    }
}

impl Code {
    fn value(&self, number: usize) -> PixelType {
        self.inputs
            .get(number)
            .copied()
            .unwrap_or_else(|| self.links[number - self.inputs.len()].result)
    }

    pub fn result(&self) -> PixelType {
        self.value(self.inputs.len() + self.links.len() - 1)
    }

    /// A CPU takes channels apart with shuffles, which suit one vector of these at a time.
    pub fn widest_value(&self) -> usize {
        self.inputs
            .iter()
            .chain([&self.result()])
            // Wide vectors of three doubles would be gathered, which is slower than none.
            .map(|pixel| if pixel.size() == 24 { 32 } else { pixel.scalar.size() })
            .max()
            .unwrap_or(1)
    }

    /// The body of a macro that calls `DO` with each input's number.
    pub fn each_input(&self) -> String {
        (0..self.inputs.len()).map(|n| format!("DO({n}) ")).collect()
    }

    /// Writes `void name(v0, v1, ..., out, table, numbers)`, the type `name_Numbers`, and each
    /// input's `name_In0` and `name_CN0`. The program already has `pixel_steps.cl`.
    pub fn write<'a>(&self, mut program: ProgramBuilder<'a>, name: &str) -> ProgramBuilder<'a> {
        let (mut text, mut parameters) = (String::new(), String::new());
        for (n, PixelType { scalar, channels }) in self.inputs.iter().enumerate() {
            let _ =
                writeln!(text, "typedef {scalar} {name}_In{n};\n#define {name}_CN{n} {channels}");
            let _ = write!(parameters, "const {scalar}* v{n}, ");
        }
        let fields = self.links.iter().enumerate().map(|(n, link)| {
            format!("struct {{ {} at[{}]; }} link{n};", link.work, NUMBERS_BYTES / link.work.size())
        });
        let fields = if self.links.is_empty() {
            format!("char unused[{NUMBERS_BYTES}];")
        } else {
            fields.collect()
        };
        let _ = writeln!(
            text,
            "typedef struct {{ {fields} }} {name}_Numbers;\n\
             INLINE void {name}({parameters}{}* out, __global const uchar* table, const {name}_Numbers* numbers) {{\n\
             #pragma OPENCL FP_CONTRACT OFF",
            self.result().scalar
        );
        for (n, link) in self.links.iter().enumerate() {
            let value = self.inputs.len() + n;
            let _ = writeln!(text, "{} v{value}[{}];", link.result.scalar, link.result.channels);
            let Some(expression) = &link.expression else {
                self.write_step(&mut text, link, n);
                continue;
            };
            for c in 0..link.result.channels {
                let [opening, closing] = self.around_expression(link, expression, n, c);
                let own = &expression.channels[c % expression.channels.len()];
                program = program
                    .source(Source::named(
                        "<chain>",
                        std::mem::replace(&mut text, closing) + &opening,
                    ))
                    .source(Source::named(expression.label.clone(), own.clone()));
            }
        }
        let (last, channels) = (self.inputs.len() + self.links.len() - 1, self.result().channels);
        let _ =
            writeln!(text, "UNROLL for (int c = 0; c < {channels}; ++c) out[c] = v{last}[c];\n}}");
        program.source(Source::named("<chain>", text))
    }

    fn write_step(&self, text: &mut String, link: &Link, n: usize) {
        let (a, b) = (link.sources[0], link.sources[link.sources.len() - 1]);
        let (source, own) = (self.value(a), format!("numbers->link{n}"));
        let channels = source.channels.to_string();
        let types =
            [("STEP_SRC", source.scalar), ("STEP_DST", link.result.scalar), ("WORK", link.work)];
        let types = types.into_iter().map(|(name, scalar)| (name, scalar.name()));
        let macros: Vec<_> =
            types.chain([("STEP_SRC_CN", &*channels), ("p", &own)]).chain(link.setting).collect();
        macros.iter().for_each(|(name, value)| *text += &format!("#define {name} {value}\n"));
        let (value, count) = (self.inputs.len() + n, link.result.channels);
        let _ = writeln!(
            text,
            "UNROLL for (int c = 0; c < {count}; ++c) v{value}[c] = {}(v{a}, v{b}, c);",
            link.name
        );
        macros.iter().for_each(|(name, _)| *text += &format!("#undef {name}\n"));
    }

    /// The text before and after channel `c` of a caller's expression. Its names are in a scope of
    /// their own, so they can hide ours without harm.
    fn around_expression(
        &self,
        link: &Link,
        expression: &Expression,
        n: usize,
        c: usize,
    ) -> [String; 2] {
        let (scalar, work) = (link.result.scalar, Expression::work(link.result.scalar));
        let mut opening = format!("{{\n{work} cvcl_result;\n");
        for (number, &source) in link.sources.iter().enumerate() {
            let pixel = self.value(source);
            let used = if expression.treats_channels_alike { c..c + 1 } else { 0..pixel.channels };
            for (place, channel) in used.enumerate() {
                let name = variable(number, place);
                let _ = writeln!(opening, "const {} {name} = v{source}[{channel}];", pixel.scalar);
            }
        }
        let _ = writeln!(opening, "const float* cvcl_numbers = numbers->link{n}.at;\n{{");
        for (index, name) in expression.parameters.iter().enumerate() {
            let _ = writeln!(opening, "const float {name} = cvcl_numbers[{index}];");
        }
        let _ = write!(opening, "cvcl_result = convert_{work}((");
        let value = self.inputs.len() + n;
        [
            opening,
            format!("));\n}}\nv{value}[{c}] = SATURATE({work}, {scalar}, cvcl_result);\n}}\n"),
        ]
    }
}
