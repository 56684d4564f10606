//! A separable window, and what the planner needs to know of it.

use super::accumulation::{Accumulation, Finish, Numbers};
use super::frame::Frame;
use crate::device::Device;
use crate::memory::Shape;
use crate::pixel::{PixelType, ScalarType};
use crate::primitives::tuning::Tuning;

/// Windows up to this size take one pass on every device, and leave registers for another.
const LARGEST_SHARING: usize = 7;

/// A taller tile has no room in local memory for the columns on either side.
const TALLEST_IN_ONE_PASS: usize = 128;

/// A window operation, ready to run.
#[derive(Debug, Clone)]
pub(crate) struct Window {
    pub operation: &'static str,
    pub frame: Frame,
    pub steps: Accumulation,
    pub numbers: Numbers,
    /// Across, and down. Both are empty for a window without weights.
    pub weights: [Vec<f64>; 2],
    pub result: PixelType,
}

impl Window {
    pub(super) fn is_weighted(&self) -> bool {
        !self.weights[0].is_empty()
    }

    pub(super) fn is_wide(&self, tuning: &Tuning) -> bool {
        let [width, height] = self.frame.size;
        let longest = tuning.longest_short_window(self.is_weighted());
        let plain = tuning.widest_plain_window[usize::from(height > longest)];
        width > if self.is_weighted() { longest } else { plain }
    }

    /// The type of the image between its two passes, if it has two at this size.
    pub fn between_passes(&self, size: Shape, device: &Device) -> Option<PixelType> {
        let (tuning, [width, height]) = (Tuning::for_device(device), self.frame.size);
        let is_too_tall = tuning.cooperative && width > 1 && height > TALLEST_IN_ONE_PASS;
        let size_class = self.steps.column.size().min(4).ilog2() as usize;
        let is_light = width + height <= tuning.sides_in_one_pass[size_class];
        (self.is_wide(tuning) && !is_light && !self.suits_strips(size, device) || is_too_tall)
            .then(|| self.result.with_scalar(self.steps.column))
    }

    pub fn needs_doubles(&self) -> bool {
        self.steps.finish == Finish::LargeMean
    }

    pub fn height(&self) -> usize {
        self.frame.size[1]
    }

    /// Whether it needs its source in memory, to read each pixel again.
    pub fn has_centre(&self) -> bool {
        self.steps.has_centre()
    }

    /// Whether one pass over a source can serve both windows.
    pub fn shares_a_pass_with(&self, other: &Self) -> bool {
        let is_small = |window: &Self| {
            window.is_weighted()
                && !window.has_centre()
                && window.frame.size.iter().all(|&side| side <= LARGEST_SHARING)
                && !matches!(window.steps.sum, ScalarType::UInt | ScalarType::Long)
        };
        let traits =
            |window: &Self| (window.frame, window.steps.lift, window.steps.finish, window.result);
        is_small(self) && is_small(other) && traits(self) == traits(other)
    }
}
