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
    /// The work-items that scan one band.
    pub integral_items: usize,
    /// The columns that each of them holds at once.
    pub integral_columns: usize,
    /// The work-group that sums columns: across, and down.
    pub column_group: [usize; 2],
}

const GPU: Tuning = Tuning {
    cooperative: true,
    integral_rows: 8,
    integral_items: 512,
    integral_columns: 2,
    column_group: [8, 128],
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
        forced.unwrap_or(if job.device().kind == DeviceKind::Cpu { CPU } else { GPU })
    }
}
