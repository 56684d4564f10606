//! The host's side of `small_window.cl`.

use super::launch::Bordered;
use super::passes::{Fused, in_a_row};
use super::templates::{Small, Strip};
use super::window::Window;
use crate::device::Device;
use crate::error::Result;
use crate::kernel::Range;
use crate::memory::{Job, Shape, Surrounded, View};
use crate::primitives::access::Store;
use crate::primitives::tuning::Tuning;

/// A work-item's values, and a work-group's rows.
const SPAN: usize = 4;
const ROWS: usize = 4;
/// Every tap is unrolled.
const LONGEST_SIDE: usize = 127;

impl Window {
    /// Whether an image this small takes one launch, although the window is wide. Floats are then
    /// added in another order, so where the image lies must have no say in this.
    pub fn suits_strips(&self, size: Shape, device: &Device) -> bool {
        let (tuning, [width, height]) = (Tuning::for_device(device), self.frame.size);
        // Idle work-items count, and 64-bit taps count three times.
        let taps = || {
            let strips = (size.cols * self.result.channels).div_ceil(self.strip().makers * SPAN);
            let weight = if self.steps.sum.size() == 8 { 3 } else { 1 };
            (strips * size.rows).saturating_mul(self.strip().items() * (width + height) * weight)
        };
        self.is_wide(tuning)
            && taps() <= tuning.taps_in_one_launch * device.compute_units as usize
            && width.max(height) <= LONGEST_SIDE
            && self.strip().items() <= device.most_items()
            && self.strip_bytes() <= device.local_room()
    }

    /// The spans past its own that a work-item's windows reach.
    fn halo(&self) -> usize {
        ((self.frame.size[0] - 1) * self.result.channels).div_ceil(SPAN)
    }

    fn strip(&self) -> Strip {
        let across = (2 * self.halo()).next_power_of_two().clamp(64, 128);
        Strip { group: [across, ROWS], makers: across - self.halo().min(across / 2) }
    }

    /// The most local memory that it takes: totals, row offsets, and results of any type.
    fn strip_bytes(&self) -> usize {
        let strip = self.strip();
        (strip.makers + self.halo()) * ROWS * SPAN * self.steps.sum.size().max(4)
            + 4 * (ROWS + self.height())
            + (strip.items() * SPAN + 2) * size_of::<f64>()
    }
}

impl Fused<'_> {
    pub(super) fn in_strips(&self, job: &mut Job<'_>, src: Surrounded, dst: &View) -> Result<()> {
        // It reads each pixel many times.
        let whole = job.apart_from(src.whole, dst).and_then(|apart| job.off_host(apart))?;
        let src = Surrounded { whole, ..src };
        let (window, tuning, shape) = (self.first(), Tuning::of(job), dst.shape());
        let (strip, source) = (window.strip(), Bordered::new(&src, &window.frame, self.before));
        let centre = window.has_centre().then(|| job.loadable(src.view())).transpose()?;
        let pass = self.last_pass(dst, centre);
        let store = Store::new(dst, SPAN, 1, strip.items(), tuning);
        let kernels = job.kernels(&Small {
            size: window.frame.size,
            anchor: window.frame.anchor,
            is_weighted: window.is_weighted(),
            strip,
            shared: pass.shared(&source, store, tuning),
        })?;
        let groups = [shape.row_values().div_ceil(strip.makers * SPAN), shape.rows.div_ceil(ROWS)];
        let range = Range::of_groups(groups, strip.group);
        pass.launch(job, &kernels[0], range, &source, &in_a_row(&self.weights()), None)
    }
}

impl Strip {
    fn items(self) -> usize {
        self.group[0] * self.group[1]
    }
}
