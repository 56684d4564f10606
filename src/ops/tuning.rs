//! How kernels are shaped for each kind of device.

use std::sync::OnceLock;

use crate::device::DeviceKind;
use crate::memory::Job;

/// One row of the table. Work-group sizes are wishes, which each device's limits may cut.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Tuning {
    /// Work-groups cooperate through local memory. Otherwise each work-item is a thread that
    /// streams through long rows with wide vectors.
    pub cooperative: bool,
    /// The rows of one integral band.
    pub integral_rows: usize,
    /// The work-items that scan each of its rows.
    pub integral_runs: usize,
    /// The bands that one work-item sums at once.
    pub integral_share: usize,
    /// The work-group that sums columns: across, and down.
    pub column_group: [usize; 2],
}

const GPU: Tuning = Tuning {
    cooperative: true,
    integral_rows: 9,
    integral_runs: 40,
    integral_share: 2,
    column_group: [8, 120],
};

const CPU: Tuning = Tuning { cooperative: false, ..GPU };

impl Tuning {
    /// `CVCL_TUNING=gpu` or `cpu` picks a row whatever the device, so that tests can run both.
    pub fn of(job: &Job<'_>) -> Self {
        static FORCED: OnceLock<Option<Tuning>> = OnceLock::new();
        let forced = FORCED.get_or_init(|| match std::env::var("CVCL_TUNING").as_deref() {
            Ok("gpu") => Some(GPU),
            Ok("cpu") => Some(CPU),
            _ => None,
        });
        sweep(forced.unwrap_or(if job.device().kind == DeviceKind::Cpu { CPU } else { GPU }))
    }
}

// SWEEP
pub(super) fn knob(name: &str, default: usize) -> usize {
    static ALL: OnceLock<Vec<(String, usize)>> = OnceLock::new();
    let all = ALL.get_or_init(|| {
        std::env::var("K")
            .unwrap_or_default()
            .split(',')
            .filter_map(|p| p.split_once('='))
            .map(|(a, b)| (a.into(), b.parse().unwrap()))
            .collect()
    });
    all.iter().find(|e| e.0 == name).map_or(default, |e| e.1)
}
fn sweep(mut t: Tuning) -> Tuning {
    t.integral_rows = knob("r", t.integral_rows);
    t.integral_runs = knob("i", t.integral_runs);
    t.integral_share = knob("c", t.integral_share);
    t.column_group = [knob("a", t.column_group[0]), knob("d", t.column_group[1])];
    t
}
