//! An operation's own OpenCL C function, whose parameters are bound by name.
//!
//! A file of `kernels/ops` holds one function, named as the file is. A parameter takes the number
//! of its name if there is one; the primitive that calls the function fills the others.

use std::borrow::Cow;
use std::fmt::Write;
use std::ops::Range;
use std::sync::Arc;

use super::numbers::encode;
use super::template::KernelFile;
use crate::pixel::ScalarType;
use crate::program::{Literal, ProgramBuilder, Source, tokens};

/// A function, with values for its numbers.
#[derive(Debug, Clone)]
pub(crate) struct Function {
    pub code: FunctionCode,
    values: Vec<f64>,
}

/// The part that is compiled in.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) struct FunctionCode {
    text: Text,
    /// The type of its numbers, which its text calls `Work`.
    pub work: ScalarType,
    settings: Vec<(&'static str, String)>,
    /// Each name's place among the values.
    numbers: Vec<(Cow<'static, str>, Range<usize>)>,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
enum Text {
    Ours(KernelFile),
    /// It defines [`CALLERS`], and each run may set its numbers.
    Callers(Arc<str>),
}

/// The name of a function that holds a caller's text.
pub(crate) const CALLERS: &str = "cvcl_function";

/// A parameter as the function declares it.
pub(crate) struct Parameter {
    pub name: String,
    pub is_pointer: bool,
    pub is_const: bool,
    pub is_work: bool,
}

impl Function {
    pub fn new(file: KernelFile, work: ScalarType) -> Self {
        Self::with_text(Text::Ours(file), work)
    }

    pub fn of_caller(text: &str, work: ScalarType) -> Self {
        Self::with_text(Text::Callers(text.into()), work)
    }

    fn with_text(text: Text, work: ScalarType) -> Self {
        let code = FunctionCode { text, work, settings: Vec::new(), numbers: Vec::new() };
        Self { code, values: Vec::new() }
    }

    /// A macro for its text. Each value is a program of its own.
    pub fn setting(mut self, name: &'static str, value: impl Literal) -> Self {
        self.code.settings.push((name, value.literal()));
        self
    }

    /// A value for the parameter of this name, which can change without a new program.
    pub fn number(self, name: impl Into<Cow<'static, str>>, value: f64) -> Self {
        self.numbers(name, &[value])
    }

    /// Several: all of them for a pointer, and otherwise one for each channel.
    pub fn numbers(mut self, name: impl Into<Cow<'static, str>>, values: &[f64]) -> Self {
        let first = self.values.len();
        self.values.extend(values);
        self.code.numbers.push((name.into(), first..self.values.len()));
        self
    }

    /// Appends its numbers as the kernel takes them.
    pub fn encode(&self, bytes: &mut impl Extend<u8>) {
        let mut own = encode(&self.values, self.code.work);
        own.resize(self.code.bytes(), 0);
        bytes.extend(own);
    }
}

impl FunctionCode {
    /// The size of its numbers. It is a multiple of 8, so that no struct of them has padding.
    pub fn bytes(&self) -> usize {
        let count = self.numbers.last().map_or(0, |(_, place)| place.end);
        (count * self.work.size()).next_multiple_of(8)
    }

    /// The declaration of a struct's field for its numbers, if it has any.
    pub fn field(&self, name: &str) -> String {
        match self.bytes() / self.work.size() {
            0 => String::new(),
            count => format!("{} {name}[{count}]; ", self.work),
        }
    }

    /// Gives a caller's number a new value among its encoded `bytes`.
    pub fn set(&self, bytes: &mut [u8], name: &str, value: f32) {
        if let (Text::Callers(_), Some(place)) = (&self.text, self.place_of(name)) {
            let value = encode(&[value.into()], self.work);
            bytes[place.start * value.len()..][..value.len()].copy_from_slice(&value);
        }
    }

    fn place_of(&self, name: &str) -> Option<Range<usize>> {
        self.numbers.iter().find(|own| own.0 == name).map(|own| own.1.clone())
    }

    fn name_and_text(&self) -> (&str, &str) {
        match &self.text {
            Text::Ours(file) => (file.stem(), file.text),
            Text::Callers(text) => (CALLERS, text),
        }
    }

    /// Adds the function under the name `alias`, with its settings and these further macros. C has
    /// no generics, so each use is a function of its own.
    pub fn define<'a>(
        &self,
        program: ProgramBuilder<'a>,
        alias: &str,
        macros: &[(&'static str, String)],
    ) -> ProgramBuilder<'a> {
        let name = self.name_and_text().0;
        let own = [(name, alias), ("Work", self.work.name())];
        let others = macros.iter().chain(&self.settings).map(|(name, value)| (*name, &**value));
        // A fused product would round differently from OpenCV's, and from the unfused stages.
        let mut before = String::from("#pragma OPENCL FP_CONTRACT OFF\n");
        let mut after = String::from("#pragma OPENCL FP_CONTRACT DEFAULT\n");
        for (name, value) in own.into_iter().chain(others) {
            let _ = writeln!(before, "#define {name} {value}");
            let _ = writeln!(after, "#undef {name}");
        }
        let source = match &self.text {
            Text::Ours(file) => Source::from(*file),
            Text::Callers(text) => Source::named("<function>", text.to_string()),
        };
        program.source(Source::named("<macros>", before)).source(source).source(after)
    }

    /// The last word of its return type, and its parameters.
    pub fn signature(&self) -> (String, Vec<Parameter>) {
        let (name, text) = self.name_and_text();
        let words: Vec<_> = tokens::code(text).map(|token| token.text()).collect();
        let start = words.windows(3).position(|three| three[1] == name && three[2] == "(");
        let start = start.expect("a function's file is named after it");
        let list = words[start + 3..].split(|word| word == ")").next().unwrap_or_default();
        let parameter = |words: &[Cow<'_, str>]| {
            let has = |wanted: &str| words.iter().any(|word| word == wanted);
            let name = words.last()?.to_string();
            Some(Parameter {
                name,
                is_pointer: has("*"),
                is_const: has("const"),
                is_work: has("Work"),
            })
        };
        (words[start].to_string(), list.split(|word| word == ",").filter_map(parameter).collect())
    }

    /// A call of `alias` for the channel `channel`. Its numbers are in the array `numbers`, and
    /// `fill` gives each other argument.
    pub fn call(
        &self,
        alias: &str,
        numbers: &str,
        channel: &str,
        mut fill: impl FnMut(&Parameter) -> String,
    ) -> String {
        let argument = |parameter: &Parameter| match self.place_of(&parameter.name) {
            Some(place) if parameter.is_pointer => format!("{numbers} + {}", place.start),
            Some(place) if place.len() > 1 => format!("{numbers}[{} + {channel}]", place.start),
            Some(place) => format!("{numbers}[{}]", place.start),
            None => fill(parameter),
        };
        let arguments: Vec<_> = self.signature().1.iter().map(argument).collect();
        format!("{alias}({})", arguments.join(", "))
    }
}
