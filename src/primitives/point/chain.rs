//! Per-pixel steps joined into one OpenCL C function, which any primitive can call.

use std::fmt::Write;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Deref;
use std::ptr::null_mut;
use std::sync::Arc;

use opencl3::types::cl_mem;
use smallvec::SmallVec;

use super::step::Step;
use crate::context::RawHandle;
use crate::kernel::Slot;
use crate::pixel::PixelType;
use crate::primitives::function::{FunctionCode, Parameter};
use crate::primitives::template::Arguments;
use crate::program::{Literal, ProgramBuilder, Source};

/// The most images that one chain reads.
pub(crate) const MOST_SOURCES: usize = 4;
pub(crate) const MOST_STEPS: usize = 12;
/// Two chains' numbers then fit in the 1024 bytes of arguments that every device takes.
pub(crate) const MOST_NUMBER_BYTES: usize = 384;
/// A struct cannot be empty.
const LEAST_NUMBER_BYTES: usize = 8;

/// A value is a source, or after those a step's result. The last value is the chain's result.
#[derive(Debug, Clone)]
pub(crate) struct Chain {
    pub code: Code,
    pub result: PixelType,
    numbers: SmallVec<[u8; MOST_NUMBER_BYTES.next_power_of_two()]>,
    /// At most one step reads a table.
    table: RawHandle,
}

/// The part that is compiled in. It is cheap to clone, hash and compare with itself.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Code(u64, Arc<Links>);

#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) struct Links {
    pub inputs: Vec<PixelType>,
    links: Vec<Link>,
    /// Otherwise all its types have one channel, and it runs on each value of an image.
    pub by_pixel: bool,
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Link {
    function: FunctionCode,
    sources: Vec<usize>,
    result: PixelType,
}

impl Chain {
    /// Each step comes with the numbers of the values that it reads. Unless the caller
    /// `needs_pixels`, a chain that treats all channels alike is written for one.
    pub fn new(inputs: &[PixelType], steps: &[(&Step, Vec<usize>)], needs_pixels: bool) -> Self {
        let by_pixel = needs_pixels || steps.iter().any(|(step, _)| step.by_pixel);
        let seen =
            |&pixel: &PixelType| if by_pixel { pixel } else { PixelType { channels: 1, ..pixel } };
        let (mut links, mut numbers) = (Vec::new(), SmallVec::new());
        for (Step { function, result, .. }, sources) in steps {
            function.encode(&mut numbers);
            links.push(Link {
                function: function.code.clone(),
                sources: sources.clone(),
                result: seen(result),
            });
        }
        numbers.resize(numbers.len().max(LEAST_NUMBER_BYTES), 0);
        let (links, mut hasher) = (
            Links { inputs: inputs.iter().map(seen).collect(), links, by_pixel },
            DefaultHasher::new(),
        );
        links.hash(&mut hasher);
        let result = steps.last().map_or(inputs[0], |(step, _)| step.result);
        Self {
            code: Code(hasher.finish(), Arc::new(links)),
            result,
            numbers,
            table: RawHandle(null_mut()),
        }
    }

    /// The same chain with one run's table, and its values for a caller's parameters.
    pub fn with(&self, table: cl_mem, parameters: &[(&str, f32)]) -> Self {
        let mut chain = Self { table: RawHandle(table), ..self.clone() };
        let mut start = 0;
        for Link { function, .. } in &self.code.links {
            parameters
                .iter()
                .for_each(|(name, value)| function.set(&mut chain.numbers[start..], name, *value));
            start += function.bytes();
        }
        chain
    }

    /// Adds `CHAIN_INPUT`.
    pub fn pass<'a>(&'a self, arguments: &mut Arguments<'a>) {
        arguments.buffer(self.table.0).slot(Slot::Bytes(&self.numbers));
    }
}

impl Hash for Code {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.hash(state);
    }
}

impl Deref for Code {
    type Target = Links;

    fn deref(&self) -> &Links {
        &self.1
    }
}

impl Links {
    fn value(&self, number: usize) -> PixelType {
        let input = self.inputs.get(number).copied();
        input.unwrap_or_else(|| self.links[number - self.inputs.len()].result)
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
    /// input's `name_In0` and `name_CN0`.
    pub fn write<'a>(&self, mut program: ProgramBuilder<'a>, name: &str) -> ProgramBuilder<'a> {
        let [mut types, mut parameters, mut fields, mut body] = [const { String::new() }; 4];
        for (n, PixelType { scalar, channels }) in self.inputs.iter().enumerate() {
            let _ =
                writeln!(types, "typedef {scalar} {name}_In{n};\n#define {name}_CN{n} {channels}");
            let _ = write!(parameters, "const {scalar}* v{n}, ");
        }
        for (link, value) in self.links.iter().zip(self.inputs.len()..) {
            let (first, alias) = (self.value(link.sources[0]), format!("{name}_step{value}"));
            let macros = [
                ("In", first.scalar.literal()),
                ("IN_CN", first.channels.literal()),
                ("Out", link.result.scalar.literal()),
                ("OUT_CN", link.result.channels.literal()),
            ];
            program = link.function.define(program, &alias, &macros);
            fields += &link.function.field(&format!("of_v{value}"));
            body += &self.statements(link, &alias, &format!("v{value}"));
        }
        if fields.is_empty() {
            fields = format!("char unused[{LEAST_NUMBER_BYTES}];");
        }
        let (last, PixelType { scalar, channels }) =
            (self.inputs.len() + self.links.len() - 1, self.result());
        let text = format!(
            "{types}typedef struct {{ {fields} }} {name}_Numbers;\n\
             INLINE void {name}({parameters}{scalar}* out, __global const uchar* table, const {name}_Numbers* numbers) {{\n\
             {body}UNROLL for (int c = 0; c < {channels}; ++c) out[c] = v{last}[c];\n}}"
        );
        program.source(Source::named("<chain>", text))
    }

    /// Declares and fills the array `value`, by the rules in [`step`](super::step).
    fn statements(&self, link: &Link, alias: &str, value: &str) -> String {
        let (work, mut sources) = (link.function.work, link.sources.iter());
        let fill = |parameter: &Parameter| match &*parameter.name {
            "table" => "(__global const void*)table".into(),
            "channel" => "c".into(),
            _ if parameter.is_pointer && !parameter.is_const => value.into(),
            name => match sources.next() {
                Some(n) if parameter.is_pointer => format!("v{n}"),
                Some(&n) => {
                    let own = format!("v{n}[c % {}]", self.value(n).channels);
                    if parameter.is_work { format!("AS_WORK({work}, {own})") } else { own }
                }
                // The compiler then names the parameter that nothing fills.
                None => name.into(),
            },
        };
        let call = link.function.call(alias, &format!("numbers->of_{value}"), "c", fill);
        let PixelType { scalar, channels } = link.result;
        let each = format!("UNROLL for (int c = 0; c < {channels}; ++c) {value}[c] =");
        let filling = match &*link.function.signature().0 {
            "void" => call,
            "Work" => format!("{each} SATURATE({work}, {scalar}, {call})"),
            _ => format!("{each} {call}"),
        };
        format!("{scalar} {value}[{channels}];\n{filling};\n")
    }
}
