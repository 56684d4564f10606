//! Prefix scans.

use crate::graph::{Key, Keyed};
use crate::ops::prelude::*;
use crate::primitives::scan::{Operator, Scan, ScanAxis, ScanMode, ScanRule, Sums};
use crate::program::Literal;

/// How a [`prefix_scan()`] combines two values.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct ScanOperator(Operator);

impl ScanOperator {
    /// Addition. Its depths are those of [`integral`](super::integral()), so it never overflows
    /// unless it is asked to wrap.
    pub const SUM: Self = Self(Operator::Plain(Combine::Sum));
    /// The lesser value, in the source's depth. It passes over NaN.
    pub const MIN: Self = Self(Operator::Plain(Combine::Min));
    /// The greater value, in the source's depth. It passes over NaN.
    pub const MAX: Self = Self(Operator::Plain(Combine::Max));

    /// An OpenCL C expression in `a`, the earlier value, and `b`, the later, which have the
    /// result's type. It must be associative, with `identity` changing nothing on either side; it
    /// need not commute.
    ///
    /// # Safety
    /// The expression ends, and touches no memory.
    pub unsafe fn custom(expression: &str, identity: impl Literal) -> Self {
        Self(Operator::Custom {
            expression: expression.into(),
            identity: identity.literal().into(),
        })
    }
}

operation! {
    /// The running totals of each channel along `axis`, in the depth `ddepth`, or the operator's
    /// natural one if that is negative.
    ///
    /// ```
    /// use cvcl::ops::{self, ScanAxis, ScanMode, ScanOperator};
    /// use opencv::core::Mat;
    /// use opencv::prelude::*;
    ///
    /// let ctx = cvcl::Context::from_opencv()?;
    /// let (image, mut totals) = (Mat::from_slice_2d(&[[1u8, 2], [3, 4]])?, Mat::default());
    /// let (axis, mode) = (ScanAxis::Image, ScanMode::Exclusive);
    /// ops::prefix_scan(&image, &mut totals, -1, axis, mode, &ScanOperator::SUM, &ctx)?;
    /// assert_eq!(totals.data_typed::<i32>()?, [0, 1, 3, 6]);
    /// # Ok::<(), cvcl::Error>(())
    /// ```
    PrefixScan: fn prefix_scan(src: Source, dst: Output, ddepth: i32, axis: ScanAxis, mode: ScanMode, operator: ScanOperator)
}

impl Op for PrefixScan {
    fn lower(&self, graph: &mut Builder, src: &[Value]) -> Result<Values> {
        let (&Self { ddepth, axis, mode, .. }, operator) = (self, self.operator.0.clone());
        let (pixel, shape) = (graph.check(src[0], NUMERIC, 4)?, graph.shape(src[0]));
        let count = match axis {
            ScanAxis::Rows => shape.cols,
            ScanAxis::Columns => shape.rows,
            ScanAxis::Image => shape.rows * shape.cols,
        };
        let (result, sum) = match operator {
            Operator::Plain(Combine::Sum) => {
                let sums = Sums { source: shape, count, squared: false };
                let result = graph.sums_type(sums, ddepth)?;
                (result, sums.running(result, graph.widest_float()))
            }
            Operator::Plain(_) => {
                (graph.result_type(pixel, ddepth, &[pixel.scalar])?.scalar, holding(pixel.scalar))
            }
            Operator::Custom { .. } => {
                let result = graph.result_type(pixel, ddepth, NUMERIC)?.scalar;
                let (held, offered) = (result.range(), pixel.scalar.range());
                if held.0 > offered.0 || held.1 < offered.1 {
                    return graph.refuse(format!(
                        "{} cannot hold the values of {pixel}",
                        result.depth_name()
                    ));
                }
                (result, result)
            }
        };
        let scan = Scan { rule: ScanRule { operator, sum, mode, compacts: false }, axis };
        // SAFETY: a scan that does not compact takes any source, and a result of its size.
        Ok(smallvec![unsafe {
            graph.custom(scan, src, shape.with_pixel(pixel.with_scalar(result)))
        }?])
    }
}

impl Keyed for ScanAxis {
    fn write(&self, key: &mut Key) {
        key.add(&(*self as usize));
    }
}

impl Keyed for ScanMode {
    fn write(&self, key: &mut Key) {
        key.add(&(*self as usize));
    }
}

impl Keyed for ScanOperator {
    fn write(&self, key: &mut Key) {
        match &self.0 {
            Operator::Plain(combine) => key.add(&Some(*combine as usize)),
            Operator::Custom { expression, identity } => {
                key.add(&None::<usize>).add(expression.as_bytes()).add(identity.as_bytes())
            }
        };
    }
}
