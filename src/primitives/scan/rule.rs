//! What a scan computes.

use std::sync::Arc;

use crate::pixel::ScalarType;
use crate::primitives::numbers::Combine;
use crate::primitives::template::kernel_file;
use crate::program::{ProgramBuilder, Source};

/// The direction of a [`prefix_scan`](crate::ops::prefix_scan).
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum ScanAxis {
    /// Along each row, from the left.
    Rows,
    /// Down each column.
    Columns,
    /// Through the whole image, in reading order.
    Image,
}

/// Whether a result includes its own pixel.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum ScanMode {
    /// It does.
    Inclusive,
    /// It does not, so each line starts with the operator's identity.
    Exclusive,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) enum Operator {
    Plain(Combine),
    Custom { expression: Arc<str>, identity: Arc<str> },
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct ScanRule {
    pub operator: Operator,
    pub sum: ScalarType,
    pub mode: ScanMode,
    /// It counts the values that are not zero, and stores their places.
    pub compacts: bool,
}

impl ScanRule {
    pub(super) fn write<'a>(
        &self,
        program: ProgramBuilder<'a>,
        src: ScalarType,
    ) -> ProgramBuilder<'a> {
        let (combine, identity) = match &self.operator {
            // The identity comes first and is a number, so NaN never wins even a plain comparison.
            Operator::Plain(combine) => {
                (Some(combine.function(ScalarType::Int)), combine.identity(src))
            }
            Operator::Custom { identity, .. } => (None, identity.to_string()),
        };
        let program = combine
            .into_iter()
            .fold(program, |program, name| program.define("COMBINE", name))
            .define("COMMUTES", combine.is_some())
            .define("IDENTITY", format!("((SUM)({identity}))"))
            .define("SRC", src)
            .define("SUM", self.sum)
            .define("LIFT", if self.compacts { "IS_NON_ZERO" } else { "AS_IT_IS" })
            .define("COMPACTS", self.compacts)
            .define("EXCLUSIVE", self.mode == ScanMode::Exclusive)
            .source(kernel_file!("primitives/scan/scan_steps.cl"));
        let Operator::Custom { expression, .. } = &self.operator else { return program };
        program
            .source("INLINE SUM combine(SUM a, SUM b) { return (")
            .source(Source::named("<operator>", expression.to_string()))
            .source("); }")
    }
}
