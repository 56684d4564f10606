//! Reads OpenCL C as the preprocessor does, without expanding anything.
//!
//! All that this crate learns from source text comes through here, so that a comment, a string or
//! part of a longer name is never taken for code.

use std::borrow::Cow;
use std::iter::from_fn;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    /// A name or a keyword.
    Word,
    Number,
    /// A string or a character, with its quotes. One that is not closed ends with its line.
    Quoted,
    /// One character of punctuation.
    Symbol,
    /// A `/*` without an end, and all after it.
    OpenComment,
    LineEnd,
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Token<'a> {
    pub kind: Kind,
    /// The source from this token on.
    onward: &'a str,
    length: usize,
}

impl<'a> Token<'a> {
    pub fn text(&self) -> Cow<'a, str> {
        spliced(&self.onward[..self.length])
    }

    /// Whether a space, a comment or the end follows it. Otherwise it may be half of an operator.
    pub fn ends_at_a_gap(&self) -> bool {
        let rest = &self.onward[self.length..];
        tokens(rest).next().is_none_or(|next| next.onward.len() < rest.len())
    }

    pub fn is(&self, text: &str) -> bool {
        self.text() == text
    }

    /// Whether nothing stands between `previous` and this.
    pub fn follows(&self, previous: &Self) -> bool {
        previous.onward.len() - previous.length == self.onward.len()
    }
}

/// Every token. Spaces and comments are left out.
pub(crate) fn tokens(text: &str) -> impl Iterator<Item = Token<'_>> {
    let mut reader = Reader { text, at: 0 };
    from_fn(move || reader.token())
}

/// A line as the preprocessor sees it: splices and comments can stretch it over several.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Line<'a> {
    /// As written, without its line end.
    pub text: &'a str,
    /// The number of the written line that follows it, counting from 1.
    pub next_number: usize,
}

pub(crate) struct Directive<'a> {
    /// Such as `define`.
    pub name: Cow<'a, str>,
    /// From the first token after the name to the end of the line.
    pub operand: Cow<'a, str>,
}

pub(crate) fn lines(text: &str) -> impl Iterator<Item = Line<'_>> {
    let (mut rest, mut next_number) = (text, 1);
    from_fn(move || {
        if rest.is_empty() {
            return None;
        }
        let (text, after) = first_line(rest);
        next_number += 1 + text.bytes().filter(|&byte| byte == b'\n').count();
        rest = after;
        Some(Line { text, next_number })
    })
}

fn first_line(text: &str) -> (&str, &str) {
    // Every build comes here before its cache, and most lines have nothing that could stretch them.
    let stop = text.bytes().position(|byte| ends_line(byte) || byte == b'/' || may_splice(byte));
    if let Some(end) = stop.filter(|&at| text.as_bytes()[at] == b'\n') {
        return (&text[..end], &text[end + 1..]);
    }
    match tokens(text).find(|token| token.kind == Kind::LineEnd) {
        Some(end) => (&text[..text.len() - end.onward.len()], &end.onward[end.length..]),
        None => (text, ""),
    }
}

impl<'a> Line<'a> {
    pub fn directive(&self) -> Option<Directive<'a>> {
        let mut tokens = tokens(self.text);
        tokens.next().filter(|first| first.is("#") || first.is("%:"))?;
        let name = tokens.next()?.text();
        Some(Directive { name, operand: spliced(tokens.next().map_or("", |first| first.onward)) })
    }

    /// Its tokens that are code or may become code, which leaves out a directive's name, messages
    /// and the names of files.
    fn code(self) -> impl Iterator<Item = Token<'a>> {
        let skipped = match self.directive() {
            None => 0,
            Some(own) if own.reads_a_file() => usize::MAX,
            Some(own) if matches!(&*own.name, "error" | "warning" | "line") => usize::MAX,
            Some(_) => 2,
        };
        tokens(self.text).skip(skipped)
    }
}

impl Directive<'_> {
    pub fn reads_a_file(&self) -> bool {
        matches!(&*self.name, "include" | "include_next" | "import" | "embed")
    }

    /// The operand's first token: for `#define`, the macro's name.
    pub fn subject(&self) -> Option<Cow<'_, str>> {
        tokens(&self.operand).next().map(|token| token.text())
    }
}

pub(crate) fn directives(text: &str) -> impl Iterator<Item = Directive<'_>> {
    lines(text).filter_map(|line| line.directive())
}

/// The tokens of the code and of its macros, in every branch of an `#if`.
pub(crate) fn code(text: &str) -> impl Iterator<Item = Token<'_>> {
    lines(text).flat_map(Line::code)
}

/// The names and keywords in [`code`].
pub(crate) fn words(text: &str) -> impl Iterator<Item = Cow<'_, str>> {
    code(text).filter(|token| token.kind == Kind::Word).map(|token| token.text())
}

/// The text with its lines joined and its trigraphs replaced.
fn spliced(text: &str) -> Cow<'_, str> {
    if !text.bytes().any(may_splice) {
        return text.into();
    }
    let mut reader = Reader { text, at: 0 };
    let bytes: Vec<u8> = from_fn(|| reader.next_if(|_| true)).collect();
    String::from_utf8_lossy(&bytes).into_owned().into()
}

/// Gives a text's bytes after trigraphs and line splices.
#[derive(Clone, Copy)]
struct Reader<'a> {
    text: &'a str,
    at: usize,
}

impl<'a> Reader<'a> {
    fn token(&mut self) -> Option<Token<'a>> {
        loop {
            self.skip_splices();
            let start = self.at;
            let kind = match self.next_if(|_| true)? {
                byte if is_space(byte) => {
                    self.skip_while(is_space);
                    continue;
                }
                b'/' if self.skip(b'/') => {
                    self.skip_while(|byte| !ends_line(byte));
                    continue;
                }
                b'/' if self.skip(b'*') => match self.close_comment() {
                    true => continue,
                    false => Kind::OpenComment,
                },
                b'\r' if self.skip(b'\n') => Kind::LineEnd,
                b'\r' | b'\n' => Kind::LineEnd,
                quote @ (b'"' | b'\'') => {
                    self.close_quote(quote);
                    Kind::Quoted
                }
                b'0'..=b'9' => {
                    self.skip_while(|byte| is_in_word(byte) || byte == b'.');
                    Kind::Number
                }
                byte if is_in_word(byte) => {
                    self.skip_while(is_in_word);
                    Kind::Word
                }
                // The digraph for `#`.
                b'%' if self.skip(b':') => Kind::Symbol,
                _ => Kind::Symbol,
            };
            return Some(Token { kind, onward: &self.text[start..], length: self.at - start });
        }
    }

    fn close_comment(&mut self) -> bool {
        while let Some(byte) = self.next_if(|_| true) {
            if byte == b'*' && self.skip(b'/') {
                return true;
            }
        }
        false
    }

    fn close_quote(&mut self, quote: u8) {
        while let Some(byte) = self.next_if(|byte| !ends_line(byte)) {
            if byte == quote {
                return;
            } else if byte == b'\\' {
                self.next_if(|byte| !ends_line(byte));
            }
        }
    }

    fn skip(&mut self, wanted: u8) -> bool {
        self.next_if(|byte| byte == wanted).is_some()
    }

    fn skip_while(&mut self, is_wanted: impl Fn(u8) -> bool) {
        loop {
            let plain = self.text.as_bytes()[self.at..].iter();
            self.at += plain.take_while(|&&byte| is_wanted(byte) && !may_splice(byte)).count();
            if self.next_if(&is_wanted).is_none() {
                return;
            }
        }
    }

    #[inline]
    fn skip_splices(&mut self) {
        while let Some((b'\\', after)) = first_character(&self.text.as_bytes()[self.at..])
            && let Some(next_line) = after_line_end(after)
        {
            self.at = self.text.len() - next_line.len();
        }
    }

    #[inline]
    fn next_if(&mut self, is_wanted: impl Fn(u8) -> bool) -> Option<u8> {
        let mut ahead = *self;
        ahead.skip_splices();
        let (byte, after) = first_character(&self.text.as_bytes()[ahead.at..])?;
        is_wanted(byte).then(|| {
            self.at = self.text.len() - after.len();
            byte
        })
    }
}

#[inline]
fn first_character(bytes: &[u8]) -> Option<(u8, &[u8])> {
    if let [b'?', b'?', third, rest @ ..] = bytes
        && let Some(index) = b"=/'()!<>-".iter().position(|own| own == third)
    {
        return Some((b"#\\^[]|{}~"[index], rest));
    }
    bytes.split_first().map(|(&first, rest)| (first, rest))
}

/// Compilers allow spaces between a backslash and the line end that it removes.
fn after_line_end(bytes: &[u8]) -> Option<&[u8]> {
    match &bytes[bytes.iter().position(|byte| !matches!(byte, b' ' | b'\t'))?..] {
        [b'\r', b'\n', rest @ ..] | [b'\r' | b'\n', rest @ ..] => Some(rest),
        _ => None,
    }
}

/// A backslash, or the start of a trigraph.
fn may_splice(byte: u8) -> bool {
    matches!(byte, b'\\' | b'?')
}

fn is_space(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t' | b'\x0b' | b'\x0c')
}

fn ends_line(byte: u8) -> bool {
    matches!(byte, b'\n' | b'\r')
}

fn is_in_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | 0x80..)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_code_has_words() {
        for (text, expected) in [
            ("a /* b\nc */ d // e\nf", "a d f"),
            (r#"a("/*\"", '"', '\'', b); // c"#, "a b"),
            ("a // b \\\n c\nd // e ??/\r\n f\rg", "a d g"),
            ("get_\\\nlocal_\\ \r\nid /\\\n* a *\\\n/ b", "get_local_id b"),
            ("1e5f + 0x1F + 1.f + v.x1", "v x1"),
            ("#error don't\na\n#line 1 \"b\"\n#include <c.h>\n# define D(e) f##g", "a D e f g"),
            ("a /*/ b */ c /* d", "a c"),
        ] {
            assert_eq!(words(text).collect::<Vec<_>>().join(" "), expected, "{text}");
        }
    }

    #[test]
    fn a_directive_is_first_on_its_line() {
        let text =
            "/* a\n*/ # if /**/ A\nb /*\n*/ #else\n// #elif\n\"#x\"\n%:un\\\ndef B\n??=endif";
        let found: Vec<_> = directives(text).map(|d| format!("{} {}", d.name, d.operand)).collect();
        assert_eq!(found, ["if A", "undef B", "endif "]);
        let numbers: Vec<_> = lines(text).map(|line| line.next_number).collect();
        assert_eq!(numbers, [3, 5, 6, 7, 9, 10]);
        let texts: Vec<_> = lines("#define A \\\n\nb").map(|line| line.text).collect();
        assert_eq!(texts, ["#define A \\\n", "b"]);
    }

    #[test]
    fn fuzzed_text_has_the_same_words_after_a_splice() {
        let samples = ["#define A(x) x ## é /* b\n*/ '\\''\nint c = \"d\\\"\"; // e\r\nf??=1.e3"];
        crate::fuzz::fuzz_text(&samples, |text| {
            let found: Vec<_> = words(text).collect();
            let with_splices = text.replace('n', "n\\\n").replace('*', "*\\\n");
            assert_eq!(found, words(&with_splices).collect::<Vec<_>>());
            found.iter().any(|word| word == "c")
        });
    }
}
