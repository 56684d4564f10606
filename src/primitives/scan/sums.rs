//! The depths of running sums, which never overflow unless the caller says that they may.

use opencv::core::{CV_32F, CV_32S, CV_64F};

use crate::error::{Error, Result};
use crate::memory::Shape;
use crate::names::depth_named;
use crate::pixel::ScalarType;

/// A depth for [`integral`](crate::ops::integral) and [`prefix_scan`](crate::ops::prefix_scan) that asks
/// for 32S sums which wrap modulo 2^32.
///
/// A difference of such sums, taken with wrapping arithmetic, is still exact if it fits itself.
pub const WRAPPING_32S: i32 = 0x100 | CV_32S;

/// The sums of up to `count` values of an image, or of their squares.
#[derive(Clone, Copy)]
pub(crate) struct Sums {
    pub source: Shape,
    pub count: usize,
    pub squared: bool,
}

impl Sums {
    fn largest(self) -> f64 {
        let (low, high) = self.source.pixel.scalar.range();
        high.max(-low).powi(1 + i32::from(self.squared)) * self.count as f64
    }

    pub fn fit_32s(self) -> bool {
        self.largest() <= f64::from(i32::MAX)
    }

    /// The type of the results, for the depth that the caller asks for.
    pub fn result(self, operation: &'static str, depth: i32) -> Result<ScalarType> {
        let (source, from) = (self.source, self.source.pixel.scalar);
        match depth {
            ..0 if from.size() == 1 && self.fit_32s() && !self.squared => Ok(ScalarType::Int),
            ..0 | CV_64F => Ok(ScalarType::Double),
            CV_32F => Ok(ScalarType::Float),
            CV_32S if !from.is_float() && !self.fit_32s() => {
                let reason = format!(
                    "the {} of a {source} image can reach {}, which overflows 32S; ask for depth \
                     -1 or CV_64F, or for WRAPPING_32S if sums may wrap",
                    if self.squared { "squares" } else { "sums" },
                    self.largest(),
                );
                Err(Error::Overflow { operation, reason })
            }
            CV_32S | WRAPPING_32S if !from.is_float() => Ok(ScalarType::Int),
            _ => {
                let reason = format!(
                    "{} cannot hold sums of {}; use -1, CV_32F, CV_64F or, for an \
                     integer image, CV_32S",
                    depth_named(depth),
                    source.pixel
                );
                Err(Error::unsupported(operation, reason))
            }
        }
    }

    /// The type in which they are added: exactly, for integers.
    pub fn running(self, result: ScalarType, widest_float: ScalarType) -> ScalarType {
        match result {
            ScalarType::Int => ScalarType::UInt,
            _ if self.source.pixel.scalar.is_float() => widest_float,
            _ => ScalarType::Long,
        }
    }
}
