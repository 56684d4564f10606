//! How kernels are shaped for each kind of device.

use std::sync::OnceLock;

use crate::device::{Device, DeviceKind};
use crate::memory::Job;

/// One row of the table. Work-group sizes are wishes, which each device's limits may cut.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Tuning {
    /// Work-groups cooperate through local memory, and a span is a few values in registers.
    /// Otherwise each work-item is a thread that streams through long spans with wide vectors.
    pub cooperative: bool,
    /// The values in one of those vectors.
    pub lanes: usize,
    /// The pixels in one of those spans, and the rows of them that a thread takes.
    pub long_span: [usize; 2],
    /// An ordinary work-group.
    pub items: usize,
    /// A work-group that sums up its share of a whole image, and how many each compute unit gets.
    pub reducing_groups: [usize; 2],
    /// The same for histograms.
    pub counting_groups: [usize; 2],
    /// The most copies of a histogram in one work-group.
    pub histogram_copies: usize,
    /// The pieces, for each compute unit, into which a scan cuts an image.
    pub scan_chunks: usize,

    /// The work-group of `window`: across, and down.
    pub window_group: [usize; 2],
    /// The same for a tall window.
    pub tall_window_group: [usize; 2],
    /// A work-item's span, and its rows, for a short window.
    pub window_span: [usize; 2],
    /// The same for a tall window.
    pub tall_window_span: [usize; 2],
    /// Its rows for a window so light that loads, not arithmetic, set the pace.
    pub light_window_rows: usize,
    /// The work-group for two windows in turn.
    pub nested_group: [usize; 2],
    /// A work-item's span, and its rows, for those.
    pub nested_span: [usize; 2],
    /// The longest sides that gain from one launch: of the first, the second, and both together.
    pub nested_window: [usize; 3],
    /// The longest side that is combined tap by tap in one pass: with weights, and without.
    pub short_window: [usize; 2],
    /// The widest window without weights that takes one pass: if it is short, and if it is tall.
    pub widest_plain_window: [usize; 2],
    /// A wider one takes one pass too if its sides add up to no more than this, by whether a value
    /// between two passes would have 1, 2 or more bytes.
    pub sides_in_one_pass: [usize; 3],
    /// The tallest window with weights whose rows are all kept.
    pub kept_rows: usize,
    /// The taps, for each compute unit, up to which a wide window takes one launch.
    pub taps_in_one_launch: usize,

    /// A stencil is as wide as a short window. These are a work-item's rows, and the work-items
    /// down a group, by whether its values have 1, 2 or more bytes.
    pub stencil_heights: [[usize; 2]; 3],

    /// The work-group of a scaled gather, and each work-item's pixels: across, and down.
    pub scaling_block: [[usize; 2]; 2],
    /// The same for a warp.
    pub warp_block: [[usize; 2]; 2],
    /// The same for a warp that reads through a tile in local memory.
    pub tiled_warp_block: [[usize; 2]; 2],

    /// The rows of one integral band.
    pub integral_rows: usize,
    /// The work-items that scan each of its rows.
    pub integral_runs: usize,
    /// The bands that one work-item sums at once.
    pub integral_share: usize,
    /// The work-group that sums columns: across, and down.
    pub column_group: [usize; 2],
    /// The runs that a work-item may load to sum the rows above its band, and so save a launch.
    pub integral_loads: usize,
}

impl Tuning {
    pub const GPU: Self = Self {
        cooperative: true,
        lanes: 1,
        long_span: [1, 1],
        items: 256,
        reducing_groups: [1024, 1],
        counting_groups: [1024, 1],
        histogram_copies: 32,
        scan_chunks: 8,
        window_group: [32, 4],
        tall_window_group: [32, 8],
        window_span: [8, 8],
        tall_window_span: [4, 16],
        light_window_rows: 6,
        nested_group: [32, 4],
        nested_span: [8, 8],
        nested_window: [7, 5, 10],
        short_window: [9, 8],
        widest_plain_window: [8, 8],
        sides_in_one_pass: [12, 20, 24],
        kept_rows: 15,
        taps_in_one_launch: 300_000,
        stencil_heights: [[8, 4], [6, 4], [4, 8]],
        scaling_block: [[32, 8], [2, 3]],
        warp_block: [[32, 4], [4, 2]],
        tiled_warp_block: [[16, 8], [2, 4]],
        integral_rows: 9,
        integral_runs: 40,
        integral_share: 2,
        column_group: [8, 120],
        integral_loads: 32,
    };

    pub const CPU: Self = Self {
        cooperative: false,
        lanes: 64,
        long_span: [4096, 8],
        items: 1,
        reducing_groups: [1, 2],
        counting_groups: [1, 1],
        histogram_copies: 4,
        scan_chunks: 2,
        window_group: [1, 1],
        tall_window_group: [1, 1],
        window_span: [2048, 32],
        tall_window_span: [512, 64],
        nested_window: [0; 3],
        short_window: [31, 15],
        widest_plain_window: [127, 8],
        sides_in_one_pass: [0; 3],
        kept_rows: 31,
        taps_in_one_launch: 0,
        stencil_heights: [[32, 1]; 3],
        scaling_block: [[1, 1], [1024, 16]],
        warp_block: [[1, 1], [256, 32]],
        ..Self::GPU
    };

    pub fn of(job: &Job<'_>) -> &'static Self {
        Self::for_device(job.device())
    }

    pub fn longest_short_window(&self, is_weighted: bool) -> usize {
        self.short_window[usize::from(!is_weighted)]
    }

    /// `CVCL_TUNING=gpu` or `cpu` picks a row whatever the kind of device, so that tests can run both.
    pub fn for_device(device: &Device) -> &'static Self {
        static FORCED: OnceLock<Option<&Tuning>> = OnceLock::new();
        // The tiles of windows and integrals do not shrink further.
        if device.most_items() < 64 {
            return &Self::CPU;
        }
        let forced = FORCED.get_or_init(|| match std::env::var("CVCL_TUNING").as_deref() {
            Ok("gpu") => Some(&Self::GPU),
            Ok("cpu") => Some(&Self::CPU),
            _ => None,
        });
        forced.unwrap_or(if device.kind == DeviceKind::Cpu { &Self::CPU } else { &Self::GPU })
    }
}

impl Job<'_> {
    /// The largest power of two, up to `wish`, that the device allows as a work-group and
    /// whose group needs no more local memory than it has.
    pub(crate) fn group_size(&self, wish: usize, local_bytes: impl Fn(usize) -> usize) -> usize {
        let device = self.device();
        let most = wish.min(device.most_items());
        let mut sizes = (1..=most.ilog2()).rev().map(|power| 1 << power);
        sizes.find(|&items| local_bytes(items) <= device.local_room()).unwrap_or(1)
    }
}
