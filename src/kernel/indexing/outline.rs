//! Cuts an expanded unit into its functions and its other declarations.

use std::collections::{HashMap, HashSet};

use super::word::{Marks, Word, joined};

#[derive(Clone, Copy)]
pub(super) struct Function<'a> {
    /// With their brackets, as is the body.
    pub parameters: &'a [Word],
    pub body: &'a [Word],
}

#[derive(Default)]
pub(super) struct Outline<'a> {
    /// A name has several if it is overloaded.
    functions: HashMap<&'a str, Vec<Function<'a>>>,
    pub declarations: Vec<&'a [Word]>,
}

impl<'a> Outline<'a> {
    pub fn of(words: &'a [Word]) -> Self {
        let mut outline = Self::default();
        let (mut start, mut at, mut header) = (0, 0, None);
        while let Some(group) = words.get(at..).and_then(group) {
            let before = words[..at].last().filter(|word| word.is_name()).map(|word| &*word.text);
            at += group.len();
            match (&*group[0].text, before) {
                ("(", Some(name)) if name != "__attribute__" => header = Some((name, group)),
                ("=", _) => header = None,
                ("{", _) => {
                    if let Some((name, parameters)) = header.take() {
                        let function = Function { parameters, body: group };
                        outline.functions.entry(name).or_default().push(function);
                        start = at;
                    }
                }
                (";", _) => {
                    outline.declarations.push(&words[start..at]);
                    (start, header) = (at, None);
                }
                _ => {}
            }
        }
        outline
    }

    pub fn functions(&self, name: &str) -> &[Function<'a>] {
        self.functions.get(name).map_or(&[], Vec::as_slice)
    }

    /// The marks in a function, and in the functions and declarations that it names.
    pub fn marks_reached_from(&self, name: &str) -> Marks {
        let mut marked = HashMap::<&str, Vec<&[Word]>>::new();
        for words in self.declarations.iter().filter(|words| joined(words) != Marks::default()) {
            let declared =
                words.windows(2).filter(|pair| matches!(&*pair[1].text, "=" | ";" | "["));
            for pair in declared.filter(|pair| pair[0].is_name()) {
                marked.entry(&pair[0].text).or_default().push(words);
            }
        }
        let (mut marks, mut seen, mut open) = (Marks::default(), HashSet::new(), vec![name]);
        while let Some(name) = open.pop() {
            let parts = self.functions(name).iter().flat_map(|own| [own.parameters, own.body]);
            for word in parts.chain(marked.remove(name).unwrap_or_default()).flatten() {
                marks = marks | word.marks;
                if word.is_name() && seen.insert(&word.text) {
                    open.push(&word.text);
                }
            }
        }
        marks
    }
}

/// The first word, or all up to its partner if it opens a bracket.
pub(super) fn group(words: &[Word]) -> Option<&[Word]> {
    let mut depth = 0;
    let end = words.iter().position(|word| {
        depth += word.nesting();
        depth <= 0
    })?;
    Some(&words[..=end])
}
