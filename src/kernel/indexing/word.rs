//! Tokens, each marked with what it depends on.

use std::ops::BitOr;
use std::rc::Rc;

/// What a word depends on. The arrays are for the pixel macros' source and destination.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(super) struct Marks(u8);

impl Marks {
    pub const USES: [Self; 2] = [Self(1), Self(2)];
    pub const NAMES_TYPE: [Self; 2] = [Self(4), Self(8)];
    /// It comes from `CVCL_LOAD` or `CVCL_STORE`.
    pub const WHOLE_PIXEL: Self = Self(16);
    /// A macro that only the driver knows has had a say.
    pub const UNCERTAIN: Self = Self(32);
    /// It is a macro's name within its own expansion.
    pub const FINAL: Self = Self(64);

    /// Those of its marks that `other` has too.
    pub fn among(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }

    pub fn has(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    pub fn of_macro(name: &str) -> Self {
        match name.split_at_checked("CVCL_SRC_".len()) {
            Some(("CVCL_SRC_", "T" | "T1")) => Self::USES[0] | Self::NAMES_TYPE[0],
            Some(("CVCL_DST_", "T" | "T1")) => Self::USES[1] | Self::NAMES_TYPE[1],
            Some(("CVCL_SRC_", _)) => Self::USES[0],
            Some(("CVCL_DST_", _)) => Self::USES[1],
            _ if matches!(name, "CVCL_LOAD" | "CVCL_STORE") => Self::WHOLE_PIXEL,
            _ => Self::default(),
        }
    }
}

impl BitOr for Marks {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

/// A token, with an operator as one.
#[derive(Debug, Clone)]
pub(super) struct Word {
    pub text: Rc<str>,
    pub marks: Marks,
}

impl Word {
    pub fn new(text: &str, marks: Marks) -> Self {
        Self { text: text.into(), marks }
    }

    pub fn is(&self, text: &str) -> bool {
        *self.text == *text
    }

    /// 1 if it opens a bracket, and -1 if it closes one.
    pub fn nesting(&self) -> i32 {
        match &*self.text {
            "(" | "[" | "{" => 1,
            ")" | "]" | "}" => -1,
            _ => 0,
        }
    }

    pub fn is_name(&self) -> bool {
        self.text.starts_with(|first: char| first.is_alphabetic() || first == '_')
    }
}

pub(super) fn joined(words: &[Word]) -> Marks {
    words.iter().fold(Marks::default(), |marks, word| marks | word.marks)
}
