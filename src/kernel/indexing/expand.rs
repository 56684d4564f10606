//! The preprocessor: chooses branches and expands macros. Includes are already in the unit.

use std::collections::HashMap;
use std::rc::Rc;

use super::interpreter::Interpreter;
use super::outline::Outline;
use super::word::{Marks, Word, joined};
use crate::pixel::PixelType;
use crate::program::tokens::{self, Kind};

const MOST_WORDS: usize = 1 << 20;
const DEEPEST_ARGUMENT: usize = 48;
const OPERATORS: &str = "## ++ -- -> << >> <= >= == != && || += -= *= /= %= &= |= ^= <<= >>=";

pub(super) struct Unit {
    pub words: Vec<Word>,
    /// What the pixel macros were defined for.
    pub types: [Option<PixelType>; 2],
}

struct Macro {
    parameters: Option<Vec<Rc<str>>>,
    body: Vec<Word>,
}

/// An open `#if`.
struct Branch {
    is_live: bool,
    is_settled: bool,
    marks: Marks,
}

#[derive(Default)]
struct Preprocessor {
    macros: HashMap<Rc<str>, Rc<Macro>>,
    branches: Vec<Branch>,
    /// The macros that are being expanded.
    active: Vec<Rc<str>>,
    words_made: usize,
}

impl Unit {
    pub fn expand(text: &str) -> Option<Self> {
        let mut state = Preprocessor::default();
        let (mut words, mut waiting) = (Vec::<Word>::new(), Vec::new());
        let mut depth = 0;
        for line in tokens::lines(text) {
            if let Some(directive) = line.directive() {
                let expanded = state.expand(std::mem::take(&mut waiting), 0)?;
                depth += expanded.iter().map(Word::nesting).sum::<i32>();
                words.extend(expanded);
                state.obey(&directive.name, &directive.operand)?;
                // A branch that is left out has no words of its own to mark.
                if let Some(last) = words.last_mut().filter(|_| depth > 0) {
                    last.marks = last.marks | state.marks();
                }
            } else if state.is_live() {
                waiting.extend(split(line.text, state.marks()));
            }
        }
        words.extend(state.expand(waiting, 0)?);
        Some(Self { words, types: ["CVCL_SRC", "CVCL_DST"].map(|side| state.pixel_type(side)) })
    }
}

impl Preprocessor {
    fn is_live(&self) -> bool {
        self.branches.last().is_none_or(|branch| branch.is_live)
    }

    fn marks(&self) -> Marks {
        self.branches.last().map_or_else(Marks::default, |branch| branch.marks)
    }

    fn pixel_type(&mut self, side: &str) -> Option<PixelType> {
        let [depth, channels] = ["DEPTH", "CN"].map(|fact| {
            let words = self.expand(split(&format!("{side}_{fact}"), Marks::default()), 0)?;
            Interpreter::constant(&Outline::default(), &words)
                .filter(|value| (0..=16).contains(value))
        });
        PixelType::new(opencv::core::CV_MAKETYPE(depth? as i32, channels?.max(1) as i32)).ok()
    }

    fn obey(&mut self, name: &str, operand: &str) -> Option<()> {
        match name {
            "if" | "ifdef" | "ifndef" => {
                let (is_settled, marks) = (!self.is_live(), self.marks());
                self.branches.push(Branch { is_live: false, is_settled, marks });
                self.choose(&match name {
                    "ifdef" => format!("defined {operand}"),
                    "ifndef" => format!("!defined {operand}"),
                    _ => operand.into(),
                })?;
            }
            "elif" => self.choose(operand)?,
            "else" => self.choose("1")?,
            "endif" => _ = self.branches.pop()?,
            "define" if self.is_live() => self.define(operand)?,
            "undef" if self.is_live() => {
                self.macros.remove(&split(operand, self.marks()).first()?.text);
            }
            _ => {}
        }
        Some(())
    }

    fn choose(&mut self, condition: &str) -> Option<()> {
        let (holds, marks) = match self.branches.last()?.is_settled {
            true => (false, Marks::default()),
            false => self.test(condition).unwrap_or((false, Marks::UNCERTAIN)),
        };
        let branch = self.branches.last_mut()?;
        *branch = Branch {
            is_live: holds,
            is_settled: branch.is_settled || holds,
            marks: branch.marks | marks,
        };
        Some(())
    }

    /// `None` if the driver's own macros decide.
    fn test(&mut self, condition: &str) -> Option<(bool, Marks)> {
        let absent = |word: &Word| {
            let prefixes = ["_", "cl_", "CL_", "CLK_", "FP_", "FLT_", "DBL_", "M_", "POCL"];
            let is_drivers = prefixes.iter().any(|prefix| word.text.starts_with(prefix));
            // An include guard is no driver's.
            let is_guard = word.text.trim_end_matches('_').ends_with("_H");
            (!is_drivers || is_guard).then(|| Word::new("0", word.marks))
        };
        let (mut words, mut known) = (split(condition, Marks::default()).into_iter(), Vec::new());
        while let Some(mut word) = words.next() {
            if word.is("defined") {
                let name = words.next()?;
                let name = if name.is("(") { words.next().zip(words.next())?.0 } else { name };
                word = match self.macros.get(&name.text) {
                    Some(own) => Word::new("1", joined(&own.body)),
                    None => absent(&name)?,
                };
            }
            known.push(word);
        }
        let words = self.expand(known, 0)?.into_iter();
        let words = words.map(|word| if word.is_name() { absent(&word) } else { Some(word) });
        let words = words.collect::<Option<Vec<_>>>()?;
        let passed_on = Marks::USES[0] | Marks::USES[1] | Marks::UNCERTAIN;
        let holds = Interpreter::constant(&Outline::default(), &words)? != 0;
        Some((holds, joined(&words).among(passed_on)))
    }

    fn define(&mut self, operand: &str) -> Option<()> {
        let mut words = split(operand, self.marks()).into_iter();
        let name = words.next()?.text;
        let parameters = operand.strip_prefix(&*name)?.starts_with('(').then(|| {
            let listed = words.by_ref().take_while(|word| !word.is(")"));
            let named = |word: Word| match word.is(".") {
                true => Some("__VA_ARGS__".into()),
                false => word.is_name().then_some(word.text),
            };
            let mut names: Vec<Rc<str>> = listed.filter_map(named).collect();
            names.dedup();
            names
        });
        self.macros.insert(name, Rc::new(Macro { parameters, body: words.collect() }));
        Some(())
    }

    fn expand(&mut self, words: Vec<Word>, depth: usize) -> Option<Vec<Word>> {
        // Last word first. `None` ends the expansion of the last active macro.
        let mut rest: Vec<_> = words.into_iter().rev().map(Some).collect();
        let mut done = Vec::new();
        while let Some(mut word) = self.next(&mut rest) {
            if self.active.contains(&word.text) {
                word.marks = word.marks | Marks::FINAL;
            }
            let is_called = rest.iter().rev().flatten().next().is_some_and(|next| next.is("("));
            let applies = |own: &&Rc<Macro>| is_called || own.parameters.is_none();
            let found = self.macros.get(&word.text).filter(applies).cloned();
            let Some(own) = found.filter(|_| !word.marks.has(Marks::FINAL)) else {
                done.push(word);
                continue;
            };
            let arguments = match &own.parameters {
                Some(parameters) => self.arguments(&mut rest, parameters.len())?,
                None => Vec::new(),
            };
            let marks = word.marks | Marks::of_macro(&word.text);
            let body = self.substitute(&own, &arguments, marks, depth)?;
            self.words_made += 1 + body.len() + self.active.len();
            (self.words_made < MOST_WORDS).then_some(())?;
            self.active.push(word.text);
            rest.push(None);
            rest.extend(body.into_iter().rev().map(Some));
        }
        Some(done)
    }

    fn next(&mut self, rest: &mut Vec<Option<Word>>) -> Option<Word> {
        loop {
            match rest.pop()? {
                None => drop(self.active.pop()),
                word => return word,
            }
        }
    }

    /// The last of `count` takes any further ones, as `...` does.
    fn arguments(&mut self, rest: &mut Vec<Option<Word>>, count: usize) -> Option<Vec<Vec<Word>>> {
        self.next(rest)?;
        let (mut arguments, mut depth) = (vec![Vec::new()], 0);
        loop {
            let word = self.next(rest)?;
            self.words_made += 1;
            depth += i32::from(word.is("(")) - i32::from(word.is(")"));
            match depth {
                -1 => return Some(arguments),
                0 if word.is(",") && arguments.len() < count => arguments.push(Vec::new()),
                _ => arguments.last_mut()?.push(word),
            }
        }
    }

    fn substitute(
        &mut self,
        own: &Macro,
        arguments: &[Vec<Word>],
        marks: Marks,
        depth: usize,
    ) -> Option<Vec<Word>> {
        let is_at = |at: usize, text| own.body.get(at).is_some_and(|word| word.is(text));
        let (mut body, mut can_paste) = (Vec::<Word>::new(), false);
        for (at, word) in own.body.iter().enumerate().filter(|(_, w)| !w.is("##") && !w.is("#")) {
            let follows = |text| is_at(at.wrapping_sub(1), text);
            let place = own.parameters.iter().flatten().position(|name| *name == word.text);
            let mut words = match place.map(|place| arguments.get(place).cloned()) {
                None => vec![Word { marks: word.marks | marks, ..word.clone() }],
                Some(_) if follows("#") => vec![Word::new("\"\"", marks)],
                Some(given) if follows("##") || is_at(at + 1, "##") => given.unwrap_or_default(),
                Some(_) if depth > DEEPEST_ARGUMENT => return None,
                Some(given) => self.expand(given.unwrap_or_default(), depth + 1)?,
            };
            can_paste &= follows("##");
            if can_paste && !words.is_empty() {
                let (left, right) = (body.pop()?, words.remove(0));
                let text = format!("{}{}", left.text, right.text);
                self.words_made += text.len();
                words.insert(0, Word::new(&text, left.marks | right.marks));
            }
            can_paste |= !words.is_empty();
            body.extend(words);
            (self.words_made + body.len() < MOST_WORDS).then_some(())?;
        }
        Some(body)
    }
}

fn split(text: &str, marks: Marks) -> Vec<Word> {
    let (mut words, mut previous) = (Vec::<Word>::new(), None);
    for token in tokens::tokens(text) {
        let touches = previous.replace(token).is_some_and(|previous| token.follows(&previous));
        if let Some(last) = words.last_mut().filter(|_| touches && token.kind == Kind::Symbol) {
            let both = format!("{}{}", last.text, token.text());
            if OPERATORS.split(' ').any(|operator| operator == both) {
                last.text = both.into();
                continue;
            }
        }
        words.push(Word::new(&token.text(), marks));
    }
    words
}
