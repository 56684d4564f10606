//! A caller's expression, written out for each channel. Pure functions.
//!
//! OpenCL C widens scalars but not vectors, and its vector comparisons give -1. So no vector reaches
//! the compiler as an operand: `a.zyx + b` becomes three scalar sums, and one text means one thing
//! for every channel count.

use std::iter::Peekable;
use std::vec;

use crate::pixel::{PixelType, ScalarType, VectorType};
use crate::program::tokens::{self, Kind, Token};

const DEEPEST_NESTING: usize = 100;
/// Of one channel's text. Nested functions of whole vectors multiply it.
const MOST_BYTES: usize = 1 << 20;

/// The name of a channel of the source with this number.
pub(super) fn variable(source: usize, channel: usize) -> String {
    format!("cvcl_{}{channel}", char::from(b'a' + source as u8))
}

type Split<T = Value> = Result<T, String>;

/// Part of the text: one scalar expression for each component.
#[derive(Clone)]
struct Value {
    lanes: Vec<String>,
    /// Where the text shows it without any arithmetic.
    scalar: Option<ScalarType>,
}

impl Value {
    fn text(text: impl Into<String>) -> Self {
        Self { lanes: vec![text.into()], scalar: None }
    }

    /// With `width` components, if it has one or that many.
    fn widened(mut self, width: usize) -> Split {
        match self.lanes.len() {
            1 => self.lanes.resize(width, self.lanes[0].clone()),
            own if own == width => {}
            own => return Err(format!("{own} components stand where there are {width}")),
        }
        Ok(self)
    }

    fn then(self, next: Self) -> Split {
        let width = self.lanes.len().max(next.lanes.len());
        let (mut lanes, next) = (self.widened(width)?.lanes, next.widened(width)?);
        lanes.iter_mut().zip(&next.lanes).for_each(|(lane, next)| *lane += next);
        match lanes.iter().all(|lane| lane.len() <= MOST_BYTES) {
            true => Ok(Self { lanes, scalar: None }),
            false => Err("the expression is too long; split it into stages".into()),
        }
    }

    fn between(mut self, before: &str, after: &str) -> Self {
        self.lanes.iter_mut().for_each(|lane| *lane = format!("{before}{lane}{after}"));
        self
    }

    fn cast(self, scalar: ScalarType) -> Self {
        Self { scalar: Some(scalar), ..self.between(&format!("(({scalar})("), "))") }
    }

    /// One vector, for a function that needs it whole.
    fn vector(self, scalar: ScalarType) -> String {
        let ty = VectorType { scalar, lanes: self.lanes.len() as u8 };
        format!("({ty})({})", self.cast(scalar).lanes.join(", "))
    }

    /// The components of such a function's result.
    fn components(call: String, width: usize, scalar: Option<ScalarType>) -> Self {
        let lane = |n| if width == 1 { call.clone() } else { format!("{call}.s{n:x}") };
        Self { lanes: (0..width).map(lane).collect(), scalar }
    }
}

fn joined(values: Vec<Value>, separator: &str) -> Split {
    let mut values = values.into_iter();
    let first = values.next().unwrap_or(Value::text(""));
    values.try_fold(first, |all, next| all.then(next.between(separator, "")))
}

pub(super) struct Splitter<'a> {
    /// Each with its line.
    tokens: Peekable<vec::IntoIter<(Token<'a>, usize)>>,
    label: &'a str,
    sources: &'a [PixelType],
    has_several_lines: bool,
    pub line: usize,
    /// Whether the compiler knows `line` in every channel's text.
    is_line_marked: bool,
    depth: usize,
    pub mixes_channels: bool,
}

impl<'a> Splitter<'a> {
    pub fn new(text: &'a str, label: &'a str, sources: &'a [PixelType]) -> Self {
        let (mut all, mut number) = (Vec::new(), 1);
        for line in tokens::lines(text) {
            all.extend(tokens::tokens(line.text).map(|token| (token, number)));
            number = line.next_number;
        }
        Self {
            has_several_lines: all.last().is_some_and(|last| last.1 > 1),
            tokens: all.into_iter().peekable(),
            label,
            sources,
            line: 1,
            is_line_marked: true,
            depth: 0,
            mixes_channels: false,
        }
    }

    pub fn whole(&mut self, channels: usize) -> Split<Vec<String>> {
        let value = self.list().and_then(|list| joined(list, ", "))?;
        if self.tokens.peek().is_some() {
            return Err("a `)` has no `(`".into());
        }
        let width = value.lanes.len();
        let wrong = |_| format!("the value has {width} components, and the result {channels}");
        Ok(value.widened(channels).map_err(wrong)?.lanes)
    }

    fn is_next(&mut self, text: &str) -> bool {
        self.tokens.peek().is_some_and(|next| next.0.is(text))
    }

    fn skip(&mut self, text: &str) -> bool {
        self.tokens.next_if(|next| next.0.is(text)).is_some()
    }

    /// Values between commas, up to a `)` or the end.
    fn list(&mut self) -> Split<Vec<Value>> {
        let mut values = vec![self.sequence()?];
        while self.skip(",") {
            values.push(self.sequence()?);
        }
        Ok(values)
    }

    /// What follows a `(`.
    fn arguments(&mut self) -> Split<Vec<Value>> {
        let values = self.list()?;
        self.skip(")").then_some(values).ok_or("a `(` has no `)`".into())
    }

    fn sequence(&mut self) -> Split {
        let mut all: Option<Value> = None;
        while self.tokens.peek().is_some() && !self.is_next(",") && !self.is_next(")") {
            let next = self.operand()?;
            all = Some(match all {
                Some(all) => all.then(next)?,
                None => next,
            });
        }
        // Some channels' texts may leave these lines out.
        self.is_line_marked = false;
        Ok(all.unwrap_or(Value::text("")))
    }

    /// One token or bracket, with any arguments and swizzles that belong to it.
    fn operand(&mut self) -> Split {
        let (token, line) = self.tokens.next().ok_or("the text ends too early")?;
        let is_marked = std::mem::replace(&mut self.is_line_marked, true) && line == self.line;
        self.line = line;
        self.depth += 1;
        if self.depth > DEEPEST_NESTING {
            return Err(format!("brackets are nested more than {DEEPEST_NESTING} deep"));
        }
        let value = match (token.kind, &*token.text()) {
            (Kind::Word, name) if self.skip("(") => {
                let arguments = self.arguments()?;
                self.call(name, arguments).and_then(|value| self.swizzled(value))?
            }
            (Kind::Word, name) => self.swizzled(self.name(name))?.between("", " "),
            (_, "(") => self.bracket().and_then(|value| self.swizzled(value))?,
            // Widened first, the complement of an unsigned pixel would always be negative.
            (_, "~") => match self.operand()? {
                value @ Value { scalar: Some(scalar), .. } => value.between("~", "").cast(scalar),
                value => value.between("~", ""),
            },
            (Kind::OpenComment, _) => return Err("a comment is not closed".into()),
            (_, "#") => return Err("an expression cannot hold a directive".into()),
            (_, text) => {
                Value::text(text).between("", if token.ends_at_a_gap() { " " } else { "" })
            }
        };
        self.depth -= 1;
        Ok(match self.has_several_lines && !is_marked {
            true => value.between(&format!("\n#line {line} \"{}\"\n", self.label), ""),
            false => value,
        })
    }

    fn name(&self, name: &str) -> Value {
        let source = ["a", "b", "c", "d"].iter().position(|own| *own == name);
        match source.and_then(|n| Some((n, self.sources.get(n)?))) {
            Some((n, pixel)) => Value {
                lanes: (0..pixel.channels).map(|channel| variable(n, channel)).collect(),
                scalar: Some(pixel.scalar),
            },
            None => Value::text(name),
        }
    }

    /// A group, a cast or a vector literal, after its `(`.
    fn bracket(&mut self) -> Split {
        let next = self.tokens.peek().and_then(|next| VectorType::parse(&next.0.text()));
        let Some(ty) = next.filter(|ty| ty.lanes > 1) else {
            return Ok(joined(self.arguments()?, ", ")?.between("(", ")"));
        };
        self.tokens.next();
        if !self.skip(")") {
            return Err(format!("`{ty}` can only make a vector, as in `({ty})(...)`"));
        }
        let parts = if self.skip("(") { self.arguments()? } else { vec![self.cast_operand()?] };
        self.mixes_channels |= parts.len() > 1;
        let lanes = parts.into_iter().flat_map(|part| part.lanes).collect();
        Ok(Value { lanes, scalar: None }.widened(ty.lanes.into())?.cast(ty.scalar))
    }

    /// An operand with its sign, or a number such as `.5e-3f`, which is several tokens.
    fn cast_operand(&mut self) -> Split {
        let mut value = Value::text("");
        while ["-", "+", "!", "."].iter().any(|prefix| self.is_next(prefix)) {
            value = value.then(self.operand()?)?;
        }
        let has_exponent = self.tokens.peek().is_some_and(|(next, _)| {
            let text = next.text().to_lowercase();
            next.kind == Kind::Number
                && text.ends_with(if text.starts_with("0x") { 'p' } else { 'e' })
        });
        (0..if has_exponent { 3 } else { 1 })
            .try_fold(value, |value, _| value.then(self.operand()?))
    }

    fn swizzled(&mut self, mut value: Value) -> Split {
        while self.skip(".") {
            let name = self.tokens.next().map(|next| next.0.text()).unwrap_or_default();
            let width = value.lanes.len();
            let picked = swizzle(&name, width).filter(|lanes| lanes.iter().all(|&n| n < width));
            let picked = picked.ok_or(format!("a value of {width} components has no `.{name}`"))?;
            value.lanes = picked.into_iter().map(|n| value.lanes[n].clone()).collect();
            self.mixes_channels = true;
        }
        Ok(value)
    }

    fn call(&mut self, name: &str, mut arguments: Vec<Value>) -> Split {
        let width = arguments.iter().map(|argument| argument.lanes.len()).max().unwrap_or(1);
        let of_vectors = |arguments: Vec<Value>, scalar: &dyn Fn(&Value) -> ScalarType| {
            let vectors = arguments.into_iter().map(|value| (scalar(&value), value));
            let vectors = vectors.map(|(scalar, value)| Value::text(value.vector(scalar)));
            Ok::<_, String>(
                joined(vectors.collect(), ", ")?.between(&format!("{name}("), ")").lanes.remove(0),
            )
        };
        let are_typed = arguments.iter().all(|argument| argument.scalar.is_some());
        let own_type = |value: &Value| value.scalar.unwrap_or(ScalarType::Float);
        let (prefix, rest) = name.split_once('_').unwrap_or(("", name));
        let (stem, rounding) = rest.split_at(rest.find('_').unwrap_or(rest.len()));
        let whole = match (prefix, stem, VectorType::parse(stem)) {
            ("" | "fast", "dot" | "length" | "distance" | "cross" | "normalize", _) => {
                let is_wide = self.sources.iter().any(|pixel| pixel.scalar == ScalarType::Double);
                let float = if is_wide && prefix.is_empty() {
                    ScalarType::Double
                } else {
                    ScalarType::Float
                };
                let arguments = arguments.into_iter().map(|argument| argument.widened(width));
                let call = of_vectors(arguments.collect::<Split<_>>()?, &|_| float)?;
                let lanes = if matches!(stem, "cross" | "normalize") { width } else { 1 };
                Value::components(call, lanes, Some(float))
            }
            ("", "any" | "all", _) => {
                let lanes = joined(arguments, ", ")?.between("(", ")").lanes;
                Value::text(lanes.join(if stem == "any" { " || " } else { " && " }))
                    .between("(", ")")
            }
            ("", "shuffle" | "shuffle2", _) if are_typed => {
                let (lanes, scalar) =
                    (arguments[arguments.len() - 1].lanes.len(), arguments[0].scalar);
                Value::components(of_vectors(arguments, &own_type)?, lanes, scalar)
            }
            ("as", _, Some(to))
                if are_typed && own_type(&arguments[0]).size() != to.scalar.size() =>
            {
                Value::components(
                    of_vectors(arguments, &own_type)?,
                    to.lanes.into(),
                    Some(to.scalar),
                )
            }
            ("as" | "convert", _, Some(to)) => {
                let value = joined(arguments, ", ")?.widened(width.max(to.lanes.into()))?;
                let value = value.between(&format!("{prefix}_{}{rounding}(", to.scalar), ")");
                return Ok(Value { scalar: Some(to.scalar), ..value });
            }
            // Its condition would have to be as wide as its values, and a comparison is an `int`.
            ("", "select", _) if arguments.len() == 3 => {
                arguments.reverse();
                let mut parts = arguments.into_iter().zip([") ? (", ") : (", "))"]);
                return parts.try_fold(Value::text("(("), |all, (part, after)| {
                    all.then(part.between("", after))
                });
            }
            _ => return by_lanes(name, arguments),
        };
        self.mixes_channels = true;
        Ok(whole)
    }
}

/// A function that is called for each component.
fn by_lanes(name: &str, mut arguments: Vec<Value>) -> Split {
    let shared =
        arguments[0].scalar.filter(|&own| arguments.iter().all(|all| all.scalar == Some(own)));
    let picks = matches!(name, "min" | "max" | "clamp");
    if picks && shared.is_none() {
        // No overload takes mixed types, so each is converted as it would be in their sum.
        let converted = |n: usize| {
            let mut others = arguments.clone();
            let own = others.remove(n).between("(1 ? (", ") : +(");
            own.then(joined(others, ") + (")?.between("", "))"))
        };
        arguments = (0..arguments.len()).map(converted).collect::<Split<_>>()?;
    }
    let keeps_type = picks || matches!(name, "add_sat" | "sub_sat" | "mad_sat" | "hadd" | "rhadd");
    let call = joined(arguments, ", ")?.between(&format!("{name}("), ")");
    Ok(Value { scalar: shared.filter(|_| keeps_type), ..call })
}

/// The components that `.name` picks from `width`.
fn swizzle(name: &str, width: usize) -> Option<Vec<usize>> {
    let half = width.div_ceil(2);
    let letters =
        |names: &str| name.chars().map(|letter| names.find(letter)).collect::<Option<Vec<_>>>();
    let picked = match (name, name.strip_prefix(['s', 'S'])) {
        ("lo", _) => (0..half).collect(),
        ("hi", _) => (half..2 * half).collect(),
        ("even", _) => (0..half).map(|n| 2 * n).collect(),
        ("odd", _) => (0..half).map(|n| 2 * n + 1).collect(),
        (_, Some(digits)) => {
            digits.chars().map(|n| Some(n.to_digit(16)? as usize)).collect::<Option<_>>()?
        }
        _ => letters("xyzw").or_else(|| letters("rgba"))?,
    };
    (1..=16).contains(&picked.len()).then_some(picked)
}

#[cfg(test)]
mod tests {
    use super::super::{Step, expression};
    use super::*;

    const COLOUR: PixelType = PixelType { channels: 3, ..PixelType::BYTE };

    fn split(text: &str) -> crate::Result<Step> {
        expression("<text>", text, &[COLOUR; 2], COLOUR, &[])
    }

    #[test]
    fn only_a_text_that_names_no_channel_treats_all_alike() {
        for text in
            ["a + b", "convert_float3(a) * 1e-3f", "(uchar3)(255) - a", "select(a, b, a > b)"]
        {
            assert!(!split(text).unwrap().by_pixel, "{text}");
        }
        for text in ["a.zyx", "a * (int3)(1, 2, 3)", "length(a)", "any(a > b)"] {
            assert!(split(text).unwrap().by_pixel, "{text}");
        }
    }

    #[test]
    fn texts_that_multiply_or_nest_without_end_are_refused() {
        let nested = |open: &str, depth| open.repeat(depth) + "a" + &")".repeat(depth);
        assert!(split(&nested("length(a + ", 40)).unwrap_err().to_string().contains("too long"));
        assert!(split(&nested("(", 9999)).unwrap_err().to_string().contains("nested"));
    }

    #[test]
    fn fuzzed_texts_give_balanced_channels_or_are_refused() {
        let samples = [
            "(uchar3)(a.zy, ~b.s0) + convert_int3_sat(a) * (int3)-2 // b\n+ any(a > b)",
            "select(a, b, a < b) * dot(a, (float3).5e-1f) + as_uchar4(as_int(a.xyzz)).lo.x",
        ];
        crate::fuzz::fuzz_text(&samples, |text| {
            let Ok(channels) = Splitter::new(text, "<text>", &[COLOUR; 2]).whole(3) else {
                return false;
            };
            for channel in &channels {
                let count =
                    |bracket| tokens::tokens(channel).filter(|token| token.is(bracket)).count();
                assert!(text.contains(['"', '\'', '/']) || count("(") == count(")"), "{channel}");
            }
            true
        });
    }
}
