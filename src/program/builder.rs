//! Collects a program's sources, macros and options.

use std::panic::Location;
use std::path::PathBuf;

use super::literal::{self, Literal};
use super::option_words::{self, quote};
use super::source::{self, Source};
use super::{BuildTarget, Program, compile};
use crate::context::Context;
use crate::error::{Error, Result};
use crate::ocl::prelude::*;
use crate::pixel::PixelType;

const PIXEL_MACROS: &str = include_str!("../../kernels/pixel_macros.cl");

/// A program before it is built. Mistakes in any step are reported by [`build`](Self::build).
///
/// Macros and includes reach the compiler as source text and never as options, so spaces in a
/// value or a path are ordinary characters.
///
/// ```
/// let ctx = cvcl::Context::from_opencv()?;
/// let program = ctx
///     .program("__kernel void fill(__global T* out) { out[get_global_id(0)] = VALUE; }")
///     .define("T", "float")
///     .define("VALUE", 0.1f32)
///     .build()?;
/// assert_eq!(program.signatures()[0].to_string(), "fill(__global float* out)");
/// # Ok::<(), cvcl::Error>(())
/// ```
#[must_use = "nothing is built until `build`"]
pub struct ProgramBuilder<'a> {
    ctx: &'a Context,
    /// Each one's name and value.
    macros: Vec<[String; 2]>,
    preambles: usize,
    sources: Vec<Source<'a>>,
    folders: Vec<PathBuf>,
    flags: Vec<String>,
    first_error: Option<Error>,
}

impl Context {
    /// Starts a program from a string or a [`Source`].
    pub fn program<'a>(&'a self, source: impl Into<Source<'a>>) -> ProgramBuilder<'a> {
        ProgramBuilder {
            ctx: self,
            macros: Vec::new(),
            preambles: 0,
            sources: vec![source.into()],
            folders: Vec::new(),
            flags: Vec::new(),
            first_error: None,
        }
    }
}

impl<'a> ProgramBuilder<'a> {
    /// Adds a further source after the others, in the same unit.
    pub fn source(mut self, source: impl Into<Source<'a>>) -> Self {
        self.sources.push(source.into());
        self
    }

    /// Adds text, such as constants, before the sources and after the macros. It does not shift
    /// their line numbers.
    pub fn preamble(mut self, text: impl Into<std::borrow::Cow<'a, str>>) -> Self {
        self.sources.insert(self.preambles, Source::named("<preamble>", text));
        self.preambles += 1;
        self
    }

    /// Adds a folder in which `#include` looks, after the including file's own.
    pub fn include_folder(mut self, folder: impl Into<PathBuf>) -> Self {
        let folder = folder.into();
        if folder.as_os_str().as_encoded_bytes().contains(&0) {
            return self.refuse(&folder.to_string_lossy(), "the folder has a NUL character");
        }
        self.folders.push(folder);
        self
    }

    /// Defines a macro. The name may have parameters, as in `DIG(a)`; the value is one line.
    pub fn define(mut self, name: &str, value: impl Literal) -> Self {
        let value = value.literal();
        match check_macro(name, &value) {
            Ok(()) => self.macros.push([name.into(), value]),
            Err(reason) => return self.refuse(&format!("{name}={value}"), reason),
        }
        self
    }

    /// One of our own macros, for the sources that are added from here on.
    pub(crate) fn redefine(self, name: &str, value: impl Literal) -> Self {
        let text = format!("#undef {name}\n#define {name} {}", value.literal());
        self.source(Source::named("<defines>", text))
    }

    /// Defines `name` as `DIG(a)DIG(b)...`, as `cv::ocl::kernelToStr` does, with exact values.
    pub fn define_coefficients(self, name: &str, values: &[impl Literal]) -> Self {
        let digits = values.iter().map(|value| format!("DIG({})", value.literal()));
        self.define(name, digits.collect::<String>())
    }

    /// Defines `name_T`, `_T1`, `_CN`, `_TSIZE`, `_T1SIZE` and `_DEPTH` for an OpenCV type, as
    /// `cv::ocl::buildOptionsAddMatrixDescription` does.
    pub fn define_matrix(self, name: &str, typ: i32) -> Self {
        match PixelType::new(typ).and_then(literal::description) {
            Ok(macros) => macros.into_iter().fold(self, |this, (suffix, value)| {
                this.define(&format!("{name}_{suffix}"), value)
            }),
            Err(error) => self.fail(error),
        }
    }

    /// Defines the `CVCL_` pixel macros for a source and a destination type, as
    /// [`scan_kernel`](crate::scan_kernel) does.
    pub fn pixel_macros(mut self, src_type: i32, dst_type: i32) -> Self {
        self.sources.insert(0, Source::named("<pixel macros>", PIXEL_MACROS));
        self.preambles += 1;
        [("CVCL_SRC", src_type), ("CVCL_DST", dst_type)].into_iter().fold(
            self,
            |this, (name, typ)| {
                let this = this.define_matrix(name, typ);
                let Ok(PixelType { scalar, .. }) = PixelType::new(typ) else { return this };
                let white = if scalar.is_float() { 1 } else { scalar.range().1 as i32 };
                this.define(&format!("{name}_IS_FLOAT"), scalar.is_float())
                    .define(&format!("{name}_WHITE"), white)
            },
        )
    }

    /// Defines `DOUBLE_SUPPORT` if every device has `double`, as OpenCV's callers do.
    pub fn double_support(self) -> Self {
        match self.ctx.devices().iter().all(|device| device.fp64) {
            true => self.define("DOUBLE_SUPPORT", 1),
            false => self,
        }
    }

    /// Adds options as `cv::ocl` takes them: `-D NAME=VALUE -I FOLDER -cl-mad-enable`. Quote a
    /// value that has spaces as in a shell, or give it to [`define`](Self::define). One character
    /// in single quotes, as in `-D V='a'`, is OpenCL C's and keeps them.
    pub fn options(mut self, options: &str) -> Self {
        let mut words = match option_words::split(options) {
            Ok(words) => words.into_iter(),
            Err(reason) => return self.refuse(options, reason),
        };
        while let Some(word) = words.next() {
            let (flag, attached) = word.split_at_checked(2).unwrap_or((&word, ""));
            let mut operand =
                || Some(attached.to_string()).filter(|s| !s.is_empty()).or_else(|| words.next());
            self = match flag {
                "-D" | "-I" => match operand() {
                    None => self.refuse(flag, "it needs a value"),
                    Some(folder) if flag == "-I" => self.include_folder(folder),
                    Some(definition) => {
                        let (name, value) =
                            definition.split_once('=').unwrap_or((&definition, "1"));
                        self.define(name, value)
                    }
                },
                _ if is_plain_flag(&word) => {
                    self.flags.push(word);
                    self
                }
                _ => self.refuse(&word, "it is not a compiler flag; quote a value that has spaces"),
            };
        }
        self
    }

    /// Builds for every device of the context, or takes the result from the cache.
    #[track_caller]
    pub fn build(self) -> Result<Program> {
        let caller = Location::caller();
        let program =
            self.with_opencv_options().and_then(|this| this.compile(BuildTarget::Context));
        program.map_err(|error| error.at(caller))
    }

    /// Adds what OpenCV adds to every build.
    fn with_opencv_options(mut self) -> Result<Self> {
        let device = self.ctx.opencv_device()?;
        if device.is_amd()? {
            self = self.define("AMD_DEVICE", 1);
        } else if device.is_intel()? {
            self = self.define("INTEL_DEVICE", 1);
        }
        Ok(self.options(&std::env::var("OPENCV_OPENCL_BUILD_EXTRA_OPTIONS").unwrap_or_default()))
    }

    /// Builds with nothing added, so that no setting can change our own kernels' results.
    pub(crate) fn compile(mut self, target: BuildTarget) -> Result<Program> {
        if let Some(error) = self.first_error {
            return Err(error);
        }
        let defines = self.macros.iter().map(|[name, value]| format!("#define {name} {value}\n"));
        self.sources.insert(0, Source::named("<defines>", defines.collect::<String>()));
        let unit = source::assemble(&self.sources, &self.folders)?;
        let options = self.as_options();
        let mut compiled = compile::cached(self.ctx, target, &unit, &self.flags.join(" "));
        if let Err(Error::Build { reports, .. }) = &mut compiled {
            reports.iter_mut().for_each(|report| report.options.clone_from(&options));
        }
        Ok(Program { ctx: self.ctx.clone(), compiled: compiled?, options: options.into() })
    }

    /// The text that [`options`](Self::options) would take for the same macros and flags.
    fn as_options(&self) -> String {
        let macros = self.macros.iter();
        let macros = macros.map(|[name, value]| format!("-D {}={}", quote(name), quote(value)));
        let folders =
            self.folders.iter().map(|path| format!("-I {}", quote(&path.to_string_lossy())));
        macros.chain(folders).chain(self.flags.iter().cloned()).collect::<Vec<_>>().join(" ")
    }

    fn refuse(self, option: &str, reason: &'static str) -> Self {
        self.fail(Error::BuildOption { option: option.into(), reason })
    }

    fn fail(mut self, error: Error) -> Self {
        self.first_error.get_or_insert(error);
        self
    }
}

/// A macro must stay on its own line, whatever text it is given.
fn check_macro(name: &str, value: &str) -> Result<(), &'static str> {
    let is_word = |c: char| c.is_ascii_alphanumeric() || c == '_';
    let (stem, parameters) = name.split_at(name.find('(').unwrap_or(name.len()));
    let listed = parameters.strip_prefix('(').and_then(|rest| rest.strip_suffix(')'));
    let is_name = stem.starts_with(|c: char| !c.is_ascii_digit())
        && stem.chars().all(is_word)
        && (parameters.is_empty()
            || listed.is_some_and(|list| list.chars().all(|c| is_word(c) || ", .".contains(c))));
    if !is_name {
        return Err("the name is not an identifier");
    }
    if value.contains(['\n', '\r', '\0']) {
        return Err("the value has a line break or a NUL character");
    }
    if source::runs_on(value) {
        return Err("the value would run on into the next line");
    }
    Ok(())
}

/// Flags that name a file are left out: the cache could not see its contents.
fn is_plain_flag(word: &str) -> bool {
    word.starts_with('-')
        && !word.starts_with("-i")
        && word.chars().all(|c| c.is_ascii_alphanumeric() || "-_=.,+".contains(c))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn macros_cannot_leave_their_line() {
        for (name, value) in [("A", "1 + 2"), ("DIG(a)", "a,"), ("_x", ""), ("S", "\"/*\"")] {
            assert_eq!(check_macro(name, value), Ok(()), "{name}");
        }
        for name in ["", "1A", "A B", "A(", "A(x) y", "A\n", "-w", "(x)"] {
            assert!(check_macro(name, "1").is_err(), "{name}");
        }
        for value in ["1\n#define B", "1\r2", "1 \\", "1 \\ ", "1 /* 2", "a\0", "1 ??/"] {
            assert!(check_macro("A", value).is_err(), "{value}");
        }
    }

    #[test]
    fn a_folder_with_a_nul_is_refused() {
        let ctx = Context::from_opencv().unwrap();
        let error = ctx.program("").options("-I 'a\0b' -w").build().unwrap_err();
        assert!(error.to_string().contains("the folder has a NUL"), "{error}");
    }

    #[test]
    fn fuzzed_options_are_refused_or_read_back_the_same() {
        let ctx = Context::from_opencv().unwrap();
        let samples = [
            r#"-D A=1 -DB -D "C(x, y)=x + y" -I 'a folder' -cl-mad-enable"#,
            r#"-D S='"/*"' -Iinc -D C='a' -D DIG(a)=a, -cl-std=CL1.2 -w"#,
        ];
        crate::fuzz::fuzz_text(&samples, |text| {
            let first = ctx.program("").options(text);
            if first.first_error.is_some() {
                return false;
            }
            let second = ctx.program("").options(&first.as_options());
            assert!(second.first_error.is_none(), "{:?}", second.first_error);
            assert_eq!(
                (first.macros, first.folders, first.flags),
                (second.macros, second.folders, second.flags)
            );
            true
        });
    }
}
