//! Integers of a kernel, in terms of what a launch decides.

use std::collections::BTreeMap;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Symbol {
    /// The global id in this dimension.
    Id(u8),
    GlobalSize(u8),
    GroupId(u8),
    LocalSize(u8),
    /// The value of the parameter with this index.
    Parameter(usize),
    /// Dimension 0's id divided by the parameter with this index.
    Quotient(usize),
    /// How far the loop with this number has come, from 0 to 1.
    Progress(usize),
    /// A factor of 1 that marks a divided parameter: `4 * (cols / 2)` is not `2 * cols`.
    Divided,
    Unknown(usize),
}

/// Each product of symbols, sorted, with its coefficient. Those are fractions because a step in
/// bytes is often divided by an element's size.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Polynomial(BTreeMap<Vec<Symbol>, f64>);

impl Polynomial {
    pub fn constant(value: f64) -> Self {
        Self::sum([(Vec::new(), value)])
    }

    pub fn of(symbol: Symbol) -> Self {
        Self::sum([(vec![symbol], 1.0)])
    }

    pub fn sum(terms: impl IntoIterator<Item = (Vec<Symbol>, f64)>) -> Self {
        let mut sum = BTreeMap::new();
        for (mut symbols, coefficient) in terms {
            symbols.sort();
            *sum.entry(symbols).or_default() += coefficient;
        }
        sum.retain(|_, coefficient| *coefficient != 0.0);
        Self(sum)
    }

    pub fn terms(&self) -> impl Iterator<Item = (&[Symbol], f64)> {
        self.0.iter().map(|(symbols, coefficient)| (&symbols[..], *coefficient))
    }

    pub fn coefficient(&self, symbols: &[Symbol]) -> f64 {
        self.0.get(symbols).copied().unwrap_or(0.0)
    }

    pub fn has(&self, is_wanted: impl Fn(Symbol) -> bool) -> bool {
        self.0.keys().flatten().copied().any(is_wanted)
    }

    /// The same value without the marks of divisions.
    pub fn unmarked(&self) -> Self {
        Self::sum(self.0.clone().into_iter().map(|(mut symbols, coefficient)| {
            symbols.retain(|&symbol| symbol != Symbol::Divided);
            (symbols, coefficient)
        }))
    }

    pub fn as_constant(&self) -> Option<i64> {
        (!self.has(|_| true)).then(|| self.coefficient(&[]) as i64)
    }

    /// Whether it differs from one work-item or round of a loop to the next, in a known way.
    pub fn varies(&self) -> bool {
        self.has(|s| matches!(s, Symbol::Id(_) | Symbol::Quotient(_) | Symbol::Progress(_)))
    }

    /// No index needs more, and repeated products would grow without bound.
    pub fn is_small(&self) -> bool {
        self.0.len() <= 32 && self.terms().all(|(s, value)| s.len() <= 5 && value.abs() < 1e15)
    }

    pub fn plus(&self, other: &Self) -> Self {
        Self::sum(self.0.clone().into_iter().chain(other.0.clone()))
    }

    pub fn minus(&self, other: &Self) -> Self {
        self.plus(&other.scaled(-1.0))
    }

    pub fn scaled(&self, factor: f64) -> Self {
        self.times(&Self::constant(factor))
    }

    pub fn times(&self, other: &Self) -> Self {
        let products = |(a, x): (&[Symbol], f64)| {
            other.terms().map(|(b, y)| ([a, b].concat(), x * y)).collect::<Vec<_>>()
        };
        Self::sum(self.terms().flat_map(products))
    }
}
