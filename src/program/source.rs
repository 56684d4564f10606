//! Source text, and its assembly into one unit with its includes.
//!
//! Includes are resolved here and not by the driver, so that any path works and every cache, the
//! driver's too, sees the included text.

use std::borrow::Cow;
use std::fmt::Write;
use std::path::{Path, PathBuf};

use super::tokens::{self, Kind, Line};
use crate::error::{Error, Result};

/// Far above any real program, and a quick end to includes that multiply.
const MAX_BYTES: usize = 32 << 20;
const MAX_INCLUDE_DEPTH: usize = 64;

/// OpenCL C text, with the name that the compiler's messages give it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Source<'a> {
    name: Cow<'a, str>,
    text: Cow<'a, str>,
    path: Option<PathBuf>,
}

impl<'a> Source<'a> {
    /// Text under a name of the caller's choice. A bare string converts too, as `<source>`.
    pub fn named(name: impl Into<Cow<'a, str>>, text: impl Into<Cow<'a, str>>) -> Self {
        Self { name: name.into(), text: text.into(), path: None }
    }

    /// Reads a file, in UTF-8 or (with a byte order mark) UTF-16. Its includes are looked for
    /// beside it first.
    pub fn read(path: impl AsRef<Path>) -> Result<Source<'static>> {
        use std::io::Read;
        let path = path.as_ref();
        let mut bytes = Vec::new();
        std::fs::File::open(path)
            .and_then(|file| file.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes))
            .map_err(|cause| Error::Read { path: path.into(), cause })?;
        let text = encoding_rs::UTF_8.decode(&bytes).0.into_owned();
        let source = Source::named(path.display().to_string(), text);
        if bytes.len() > MAX_BYTES {
            return Err(source.refuse(1, TOO_LONG));
        }
        Ok(Source { path: Some(path.into()), ..source })
    }

    /// The text.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// Whether it names a `CVCL_` macro, or includes a file that might. Such a source needs
    /// [`pixel_macros`](super::ProgramBuilder::pixel_macros).
    pub fn may_use_pixel_macros(&self) -> bool {
        tokens::words(&self.text).any(|word| word.starts_with("CVCL_"))
            || tokens::directives(&self.text).any(|directive| directive.reads_a_file())
    }

    fn refuse(&self, line: usize, reason: &'static str) -> Error {
        Error::Source { name: self.name.to_string(), line, reason }
    }
}

const TOO_LONG: &str = "the source, with its includes, is past the limit of 32 MiB";

impl<'a> From<&'a str> for Source<'a> {
    fn from(text: &'a str) -> Self {
        Self::named("<source>", text)
    }
}

impl<'a> From<&'a String> for Source<'a> {
    fn from(text: &'a String) -> Self {
        text.as_str().into()
    }
}

impl From<String> for Source<'_> {
    fn from(text: String) -> Self {
        Self::named("<source>", text)
    }
}

impl<'a> From<&'a Source<'_>> for Source<'a> {
    fn from(source: &'a Source<'_>) -> Self {
        Self { path: source.path.clone(), ..Self::named(&*source.name, source.text()) }
    }
}

/// Joins sources, putting each include in place of its directive.
pub(super) fn assemble(sources: &[Source<'_>], folders: &[PathBuf]) -> Result<String> {
    let mut unit = Unit { text: String::new(), folders, open: Vec::new() };
    sources.iter().try_for_each(|source| unit.append(source))?;
    Ok(unit.text)
}

struct Unit<'a> {
    text: String,
    folders: &'a [PathBuf],
    /// The files being included, outermost first.
    open: Vec<PathBuf>,
}

impl Unit<'_> {
    fn append(&mut self, source: &Source<'_>) -> Result<()> {
        let identity = source.path.as_ref().and_then(|path| path.canonicalize().ok());
        // A cycle ends at its include guard, as it does here.
        if identity.as_ref().is_some_and(|path| self.open.contains(path)) {
            return Ok(());
        }
        let text = plain_text(&source.text);
        let guard = format!("CVCL_ONCE_{}", &blake3::hash(text.as_bytes()).to_hex()[..16]);
        self.open.push(identity.unwrap_or_default());
        self.mark_line(1, source);

        if let Some((before, _)) = text.split_once('\0') {
            let number = before.split('\n').count();
            return Err(source.refuse(number, "it contains a NUL character; remove it"));
        }
        let (mut number, mut has_included, mut is_guarded) = (1, false, false);
        for line in tokens::lines(&text) {
            if self.text.len() + line.text.len() > MAX_BYTES {
                return Err(source.refuse(number, TOO_LONG));
            }
            // The compiler is left to refuse a comment that never ends.
            let directive = line.directive().filter(|_| !leaves_comment_open(line.text));
            let needs_mark = match directive {
                Some(own) if own.name == "include" => {
                    self.include(&own.operand, source, number)?;
                    has_included = true;
                    true
                }
                Some(own)
                    if own.name == "pragma"
                        && own.subject().is_some_and(|word| word == "once")
                        && !is_guarded =>
                {
                    self.line(&format!("#ifndef {guard}\n#define {guard}"));
                    is_guarded = true;
                    true
                }
                other => {
                    self.line(line.text);
                    // A `#line` inside a branch that was skipped has had no effect.
                    let ends_branch =
                        other.is_some_and(|own| matches!(&*own.name, "else" | "elif" | "endif"));
                    has_included && ends_branch && !runs_on(line.text)
                }
            };
            number = line.next_number;
            if needs_mark {
                self.mark_line(number, source);
            }
        }
        // The blank line ends a last line that ends in a backslash.
        self.line(if is_guarded { "\n#endif" } else { "" });
        self.open.pop();
        Ok(())
    }

    /// A failure becomes an `#error`, since the directive may be in a branch that is skipped.
    fn include(&mut self, operand: &str, from: &Source<'_>, number: usize) -> Result<()> {
        if self.open.len() > MAX_INCLUDE_DEPTH {
            return Err(from.refuse(number, "includes are nested more than 64 deep"));
        }
        let between = |open, close| operand.strip_prefix(open)?.split_once(close).map(|s| s.0);
        let name = between('"', '"').or_else(|| between('<', '>'));
        let beside = from.path.as_deref().and_then(Path::parent).unwrap_or(Path::new(""));
        let folders = [beside].into_iter().chain(self.folders.iter().map(PathBuf::as_path));
        let mut candidates = folders.filter_map(|folder| name.map(|name| folder.join(name)));
        if let Some(path) = candidates.find(|path| path.is_file()) {
            return self.append(&Source::read(path)?);
        }
        self.mark_line(number, from);
        self.line(&match name {
            Some(name) => {
                format!("#error {} is not beside this file or in an include folder", quote(name))
            }
            None => "#error an include must name its file directly, not through a macro".into(),
        });
        Ok(())
    }

    fn mark_line(&mut self, number: usize, source: &Source<'_>) {
        let _ = writeln!(self.text, "#line {number} {}", quote(&source.name));
    }

    fn line(&mut self, line: &str) {
        self.text.push_str(line);
        self.text.push('\n');
    }
}

/// A C string literal that cannot end early or span lines.
fn quote(name: &str) -> String {
    let name = name.replace('\\', "/").replace('"', "'").replace("??", "?");
    format!("\"{}\"", name.replace(char::is_control, " "))
}

/// Without a byte order mark, and with `\n` for every line end.
fn plain_text(text: &str) -> Cow<'_, str> {
    let text = text.trim_start_matches('\u{feff}');
    if text.contains('\r') {
        text.replace("\r\n", "\n").replace('\r', "\n").into()
    } else {
        text.into()
    }
}

fn leaves_comment_open(line: &str) -> bool {
    tokens::tokens(line).any(|token| token.kind == Kind::OpenComment)
}

/// Whether the next line would become part of this one.
pub(super) fn runs_on(line: &str) -> bool {
    !tokens::tokens(&format!("{line}\n")).any(|token| token.kind == Kind::LineEnd)
}

/// Some compilers ignore `#line` and report line N of the unit under a name of their own. This
/// restores the caller's names and numbers.
pub(super) fn relocate(log: &str, unit: &str) -> String {
    if log.is_empty() {
        return String::new();
    }
    let mark = |line: Line<'_>| {
        let operand = line.directive().filter(|directive| directive.name == "line")?.operand;
        let mut parts = tokens::tokens(&operand).map(|token| token.text());
        let number: usize = parts.next()?.parse().ok()?;
        Some((line.next_number - 1, number, parts.next()?.trim_matches('"').to_string()))
    };
    let marks: Vec<_> = tokens::lines(unit).filter_map(mark).collect();
    // Oclgrind's name for the unit is one that a caller's file could have.
    let is_oclgrind = log.contains("input.cl:") && !marks.iter().any(|m| m.2.ends_with("input.cl"));
    let unit_name = if is_oclgrind { "input.cl:" } else { "<kernel>:" };
    let restore = |piece: &str| {
        let (digits, rest) = piece.split_at(piece.find(|c: char| !c.is_ascii_digit())?);
        let line: usize = digits.parse().ok()?;
        let (at, number, name) = marks[..marks.partition_point(|mark| mark.0 < line)].last()?;
        Some(format!("{name}:{}{rest}", number.saturating_add(line - at - 1)))
    };
    let mut pieces = log.split(unit_name);
    let first = pieces.next().unwrap_or_default().to_string();
    pieces.fold(first, |log, piece| {
        log + &restore(piece).unwrap_or_else(|| [unit_name, piece].concat())
    })
}

/// Sorts functions by where their names first stand before a `(`. Names that macros make come last.
pub(super) fn sort_as_declared<T>(functions: &mut [T], unit: &str, name: impl Fn(&T) -> &str) {
    if functions.len() < 2 {
        return;
    }
    let code: Vec<_> = tokens::code(unit).collect();
    let mut places = std::collections::HashMap::new();
    for (place, pair) in code.windows(2).enumerate().filter(|(_, pair)| pair[1].is("(")) {
        places.entry(pair[0].text()).or_insert(place);
    }
    functions.sort_by_cached_key(|own| places.get(name(own)).copied().unwrap_or(usize::MAX));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_code_and_includes_can_need_the_pixel_macros() {
        let needs_them = |text: &str| Source::from(text).may_use_pixel_macros();
        assert!(needs_them("CVCL_T pixel;") && needs_them("/**/ # include <a.h>"));
        assert!(!needs_them("// CVCL_T\n/*\n#include <a.h>\n*/\n#define included MY_CVCL_T"));
    }

    #[test]
    fn unit_lines_map_back_to_the_sources() {
        let sources = [Source::named("a.cl", "one\ntwo"), Source::named("b c.cl", "x\r\ny\r\nz")];
        let unit = assemble(&sources, &[]).unwrap();
        let line_of = |text| unit.lines().position(|line| line == text).unwrap() + 1;
        let log =
            format!("<kernel>:{}:3: e\n<kernel>:{}:1: w <kernel>:", line_of("two"), line_of("z"));
        assert_eq!(relocate(&log, &unit), "a.cl:2:3: e\nb c.cl:3:1: w <kernel>:");
    }

    #[test]
    fn a_name_cannot_escape_its_directive() {
        let unit = assemble(&[Source::named("a\"\n#error \\", "")], &[]).unwrap();
        assert_eq!(unit.trim(), "#line 1 \"a' #error /\"");
    }

    #[test]
    fn fuzzed_sources_keep_their_lines_through_includes() {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("a.h"), "#pragma once\n#include <a.h>\nint a;").unwrap();
        let samples = [
            "#pragma once\n#include \"a.h\" /* b\nc */ HERE\n#if 0\n#include <none>\n#else\nHERE\n#endif",
            "/* a\n*/ # include <a.h> // b\r\nHERE '\"' \"/*\"\n#define A \\\n1\nHERE",
        ];
        crate::fuzz::fuzz_text(&samples, |text| {
            let sources = [Source::named("own.cl", text)];
            let Ok(unit) = assemble(&sources, &[folder.path().into()]) else {
                assert!(text.contains('\0'));
                return false;
            };
            let is_marked = |line: &(&str, usize)| line.0.starts_with("HERE");
            let plain = plain_text(text);
            let own: Vec<_> = plain.lines().collect();
            for (line, at) in unit.lines().zip(1..).filter(is_marked) {
                let place = relocate(&format!("<kernel>:{at}:"), &unit);
                let number: usize = place.split(':').nth(1).unwrap().parse().unwrap();
                assert!(place.starts_with("own.cl:"));
                assert_eq!(own[number - 1].trim_end(), line.trim_end());
            }
            true
        });
    }

    #[test]
    fn fuzzed_logs_lose_nothing_but_the_units_name_and_numbers() {
        let sample =
            "#line 1 \"a.cl\"\nx\n#line 9 \"b.cl\"\ny\n<kernel>:2:3: error\ninput.cl:4:1: note";
        // The text serves as the unit too, so its `#line`s are as odd as its messages.
        crate::fuzz::fuzz_text(&[sample], |text| {
            let moved = relocate(text, text);
            assert_eq!(moved.lines().count(), text.lines().count());
            assert!(moved.matches("error").count() >= text.matches("error").count());
            moved != text
        });
    }
}
