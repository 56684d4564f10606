//! A kernel's addresses and limits, in terms of its two images.

use crate::kernel::{Polynomial, Symbol};
use crate::memory::Shape;

/// What is passed for a parameter. Images are numbered: the source is 0 and the destination 1.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Meaning {
    Pointer(usize),
    Step,
    Offset,
    Rows(usize),
    Cols(usize),
    Named,
}

/// A symbol, by what it means in such a launch. Products are sorted in this order.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Factor {
    X,
    Y,
    /// `X` divided by the length of a row.
    Quotient,
    Progress,
    Step,
    Offset,
    Rows,
    Cols,
    Named,
    Unknown,
}
use Factor::{Cols, Named, Offset, Progress, Quotient, Rows, Step, Unknown, X, Y};

pub(super) struct Terms(Vec<(Vec<Factor>, f64)>);

/// A number of work-items: the coefficients of 1, and of each image's rows and cols.
#[derive(Debug, Clone, Copy)]
pub(super) struct Count([f64; 5]);

/// Whether it is the same for every work-item.
pub(super) fn is_fixed(term: &[Factor]) -> bool {
    term.iter().all(|factor| matches!(factor, Step | Offset | Rows | Cols | Named))
}

/// Whether it holds a part of an image's size, such as `cols / 2`.
pub(super) fn has_part_of_a_size(polynomial: &Polynomial, meanings: &[Meaning]) -> bool {
    let is_no_size = |&symbol: &Symbol| {
        matches!(meaning(symbol, meanings), Some(Meaning::Step | Meaning::Offset | Meaning::Named))
    };
    polynomial
        .terms()
        .any(|(symbols, _)| symbols.contains(&Symbol::Divided) && !symbols.iter().any(is_no_size))
}

impl Terms {
    pub fn new(polynomial: &Polynomial, meanings: &[Meaning]) -> Self {
        let factor = |symbol: &Symbol| match *symbol {
            Symbol::Id(0) => X,
            Symbol::Id(1) => Y,
            Symbol::Progress(_) => Progress,
            Symbol::Quotient(by) if matches!(meanings[by], Meaning::Cols(_) | Meaning::Step) => {
                Quotient
            }
            other => match meaning(other, meanings) {
                Some(Meaning::Step) => Step,
                Some(Meaning::Offset) => Offset,
                Some(Meaning::Rows(_)) => Rows,
                Some(Meaning::Cols(_)) => Cols,
                Some(Meaning::Named) => Named,
                Some(Meaning::Pointer(_)) | None => Unknown,
            },
        };
        // The id in dimension 2 is zero.
        let terms = polynomial.terms().filter(|(symbols, _)| !symbols.contains(&Symbol::Id(2)));
        let terms = terms.map(|(symbols, coefficient)| {
            let mut factors: Vec<_> = symbols.iter().map(factor).collect();
            factors.sort();
            (factors, coefficient)
        });
        Self(terms.collect())
    }

    fn coefficients(&self, term: &[Factor]) -> impl Iterator<Item = f64> {
        self.0.iter().filter(move |own| own.0 == term).map(|own| own.1)
    }

    pub fn sum(&self, term: &[Factor]) -> f64 {
        self.coefficients(term).sum()
    }

    /// The sum of the positive coefficients.
    pub fn rise(&self, term: &[Factor]) -> f64 {
        self.coefficients(term).filter(|&coefficient| coefficient > 0.0).sum()
    }

    pub fn has(&self, factor: Factor) -> bool {
        !self.all(|term| !term.contains(&factor))
    }

    pub fn all(&self, holds: impl Fn(&[Factor]) -> bool) -> bool {
        self.0.iter().all(|(term, _)| holds(term))
    }
}

fn meaning(symbol: Symbol, meanings: &[Meaning]) -> Option<Meaning> {
    match symbol {
        Symbol::Parameter(index) => Some(meanings[index]),
        Symbol::GlobalSize(0) => Some(Meaning::Cols(1)),
        Symbol::GlobalSize(1) => Some(Meaning::Rows(1)),
        _ => None,
    }
}

impl Count {
    /// How many ids of `axis` keep `limit` at zero or below, if the sizes alone decide that.
    pub fn new(limit: &Polynomial, axis: u8, meanings: &[Meaning]) -> Option<Self> {
        let id = [Symbol::Id(axis)];
        let mut count = [1.0, 0.0, 0.0, 0.0, 0.0];
        for (symbols, coefficient) in limit.terms().filter(|(symbols, _)| *symbols != id) {
            let place = match *symbols {
                [] => 0,
                [symbol] => match meaning(symbol, meanings)? {
                    Meaning::Rows(image) => 1 + 2 * image,
                    Meaning::Cols(image) => 2 + 2 * image,
                    _ => return None,
                },
                _ => return None,
            };
            count[place] -= coefficient / limit.coefficient(&id);
        }
        Some(Self(count))
    }

    pub fn of(&self, source: Shape, destination: Shape) -> f64 {
        let sizes = [1, source.rows, source.cols, destination.rows, destination.cols];
        self.0.iter().zip(sizes).map(|(coefficient, size)| coefficient * size as f64).sum()
    }
}
