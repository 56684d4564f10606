//! What a call should give, and how near ours must come.

use std::rc::Rc;

use anyhow::{Result, bail, ensure};
use opencv::core::*;

use super::call::{Call, Theirs};
use super::plain::{largest, saturate_into, values, widened};
use crate::support::is_float;

/// How near its threshold a pixel may go either way.
const TIE: f64 = 1e-3;

#[derive(Default)]
pub struct Results {
    pub images: Vec<Mat>,
    pub numbers: Vec<f64>,
}

/// What a tolerance may depend on.
pub struct Judged<'a> {
    pub source: &'a Mat,
    /// Which result this is: the images come first, then the numbers.
    pub index: usize,
    /// The expected numbers.
    pub numbers: &'a [f64],
    /// How far a float source's values exceed 100, the size for which tolerances are stated.
    pub scale: f64,
}

type Tolerance = Rc<dyn Fn(&Judged<'_>) -> f64>;
type Margins = Rc<dyn Fn(&Mat) -> opencv::Result<Vec<f64>>>;

/// By default, OpenCV's call, bit for bit.
#[derive(Clone, Default)]
pub struct Oracle {
    rule: Option<Theirs<Mat>>,
    tolerance: Option<Tolerance>,
    margins: Option<Margins>,
}

impl Call {
    /// The absolute difference allowed. For a float image it grows with [`Judged::scale`].
    pub fn within(self, tolerance: f64) -> Self {
        self.within_by(move |_| tolerance)
    }

    pub fn within_by(mut self, tolerance: impl Fn(&Judged<'_>) -> f64 + 'static) -> Self {
        self.oracle.tolerance = Some(Rc::new(tolerance));
        self
    }

    /// `margins` gives each value's distance from its threshold. Within rounding, it may differ.
    pub fn but_for_ties(
        mut self,
        margins: impl Fn(&Mat) -> opencv::Result<Vec<f64>> + 'static,
    ) -> Self {
        self.oracle.margins = Some(Rc::new(margins));
        self
    }

    /// States the right results, for a call where OpenCV's can be wrong.
    pub fn by_rule(mut self, rule: Theirs<Mat>) -> Self {
        self.oracle.rule = Some(rule);
        self
    }

    /// The right results are OpenCV's for a 64F copy of the first source.
    pub fn by_64f_copy(self) -> Self {
        let opencv = self.mat.clone();
        self.by_rule(Rc::new(move |sources, outputs| {
            opencv(&[&[&widened(sources[0])?], &sources[1..]].concat(), outputs)
        }))
    }

    /// On values so large that OpenCV overflows, the right image is the one that `in_64f` makes of
    /// a 64F copy of the source, saturated.
    pub fn saturating(self, in_64f: Theirs<Mat>) -> Self {
        let usual = self.rule().clone();
        self.by_rule(Rc::new(move |sources, outputs| {
            let numbers = usual(sources, outputs)?;
            if largest(sources[0])? > 1e9 {
                let mut exact = [Mat::default()];
                in_64f(&[&widened(sources[0])?], &mut exact)?;
                saturate_into(&exact[0], outputs[0].depth(), &mut outputs[0])?;
            }
            Ok(numbers)
        }))
    }

    fn rule(&self) -> &Theirs<Mat> {
        self.oracle.rule.as_ref().unwrap_or(&self.mat)
    }

    pub fn expected(&self, sources: &[&Mat]) -> opencv::Result<Results> {
        let mut images = vec![Mat::default(); self.outputs];
        let numbers = self.rule()(sources, &mut images)?;
        Ok(Results { images, numbers })
    }

    fn tolerance(&self, source: &Mat, expected: &Results, index: usize) -> Result<f64> {
        let Some(tolerance) = &self.oracle.tolerance else { return Ok(0.0) };
        let scale = if is_float(source.typ()) { (largest(source)? / 100.0).max(1.0) } else { 1.0 };
        let stated = tolerance(&Judged { source, index, numbers: &expected.numbers, scale });
        let grows = expected.images.get(index).is_some_and(|image| is_float(image.typ()));
        Ok(if grows { stated * scale } else { stated })
    }

    /// Whether the first image must be the expected one bit for bit.
    pub fn is_exact(&self, source: &Mat, expected: &Results) -> Result<bool> {
        Ok(self.oracle.margins.is_none() && self.tolerance(source, expected, 0)? == 0.0)
    }

    /// An error if `actual` is not near enough. `source` is the first one.
    pub fn judge(&self, source: &Mat, actual: &Results, expected: &Results) -> Result<()> {
        for (index, (ours, right)) in actual.images.iter().zip(&expected.images).enumerate() {
            if ours.empty() && right.empty() {
                continue;
            }
            let tolerance = self.tolerance(source, expected, index)?;
            let Some(difference) = cvcl::first_difference(ours, right, tolerance)? else {
                continue;
            };
            let Some(margins) = &self.oracle.margins else {
                bail!("image {index}, within {tolerance:e}: {difference:?}");
            };
            let pairs = values(ours).into_iter().zip(values(right));
            for (at, ((ours, right), margin)) in pairs.zip(margins(source)?).enumerate() {
                ensure!(ours == right || margin.abs() < TIE, "{ours} at {at}, margin {margin}");
            }
        }
        let (ours, right) = (&actual.numbers, &expected.numbers);
        ensure!(ours.len() == right.len(), "{ours:?}, expected {right:?}");
        for (at, (a, b)) in ours.iter().zip(right).enumerate() {
            let tolerance = self.tolerance(source, expected, self.outputs + at)?;
            let is_near = a == b || (a - b).abs() <= tolerance || (a.is_nan() && b.is_nan());
            ensure!(is_near, "number {at}, within {tolerance:e}: {ours:?}, expected {right:?}");
        }
        Ok(())
    }
}
