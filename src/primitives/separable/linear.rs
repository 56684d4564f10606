//! Windows with weights, and the type that they are computed in.

use super::accumulation::{Accumulation, Bounds, Finish, Lift, Numbers, headroom};
use super::frame::Frame;
use super::window::Window;
use crate::pixel::PixelType;
use crate::pixel::ScalarType::{self, Float, Int};
use crate::primitives::numbers::Combine;

/// A filter, before it is decided in which type it is computed.
pub(crate) struct Linear {
    pub operation: &'static str,
    pub frame: Frame,
    pub weights: [Vec<f64>; 2],
    pub delta: f64,
    pub result: PixelType,
    /// Ties round up, as in OpenCV's fixed point, and not to even.
    pub rounds_up: bool,
    /// The weights are positive and add up to one.
    pub is_mean: bool,
}

impl Linear {
    /// In integers where that is exact, since it is also faster; otherwise in floats.
    pub fn window(self, source: ScalarType) -> Window {
        let Self { operation, frame, result, .. } = self;
        let (steps, numbers, weights) =
            self.in_integers(source).unwrap_or_else(|| self.in_floats(source));
        Window { operation, frame, steps, numbers, weights, result }
    }

    /// A float source's weights are halved, and its results doubled, so that no sum overflows on
    /// the way to a finite result.
    fn in_floats(mut self, source: ScalarType) -> (Accumulation, Numbers, [Vec<f64>; 2]) {
        /// More would cost the smallest floats their precision.
        const MOST_HALVINGS: u32 = 8;
        let mut numbers = Numbers { scale: 1.0, delta: self.delta as f32, ..Numbers::default() };
        for weights in self.weights.iter_mut().filter(|own| source == Float && own.len() > 1) {
            let gain: f64 = weights.iter().map(|weight| weight.abs()).sum();
            let factor = f64::from(1 << headroom(gain * 1.01).min(MOST_HALVINGS));
            weights.iter_mut().for_each(|weight| *weight /= factor);
            numbers.scale *= factor as f32;
        }
        let is_mean = source == Float && self.is_mean;
        let finish = if is_mean { Finish::FloatMean } else { Finish::Scaled };
        (Accumulation::all_in(Float, Lift::ToFloat, Combine::Sum, finish), numbers, self.weights)
    }

    fn in_integers(&self, source: ScalarType) -> Option<(Accumulation, Numbers, [Vec<f64>; 2])> {
        let (across, down) = (as_integers(&self.weights[0])?, as_integers(&self.weights[1])?);
        let (shift, weights) = (across.0 + down.0, [across.1, down.1]);
        let unit = 2f64.powi(shift as i32);
        let (delta, ties_to_even) = (self.delta * unit, !self.rounds_up && shift > 0);
        let bias = delta + (unit / 2.0).floor() - f64::from(u8::from(ties_to_even));

        let [row, column] = weights.each_ref().map(|weights| Bounds::of(source).weighted(weights));
        let Bounds(low, high) = row.weighted(&weights[1]);
        // A negative weight needs a signed type, even where it meets a negative row.
        let lowest = weights
            .iter()
            .flatten()
            .fold(low.min(low + delta), |lowest, weight| lowest.min(*weight));
        let total = Bounds(lowest, high.max(high + bias + 1.0));
        let is_exact = !source.is_float()
            && delta.fract() == 0.0
            && (self.rounds_up || (total.fit(Int) && shift < 30));
        let results = Bounds(((low + bias) / unit).floor(), ((high + delta) / unit).ceil());
        let finish = match self.result.scalar {
            Float => Finish::Scaled,
            to => Finish::Fixed { shift, ties_to_even, is_in_range: results.fit(to) },
        };
        let steps = Accumulation {
            row: row.narrowest(),
            column: column.narrowest(),
            ..Accumulation::all_in(total.narrowest(), Lift::AsItIs, Combine::Sum, finish)
        };
        let numbers = Numbers {
            bias: bias as i64,
            multiplier: delta as i32,
            scale: (1.0 / unit) as f32,
            delta: self.delta as f32,
            ..Numbers::default()
        };
        is_exact.then_some((steps, numbers, weights))
    }
}

/// The fewest fractional bits that make the weights whole, and those whole numbers.
fn as_integers(weights: &[f64]) -> Option<(u32, Vec<f64>)> {
    let scaled = |bits: u32| weights.iter().map(move |weight| weight * f64::from(1 << bits));
    let is_whole = |weight: f64| weight.fract() == 0.0 && weight.abs() <= f64::from(1 << 24);
    (0..=16).find(|&bits| scaled(bits).all(is_whole)).map(|bits| (bits, scaled(bits).collect()))
}
