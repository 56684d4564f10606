//! Which devices are best. Pure functions.

use std::cmp::Reverse;

use super::{Device, DeviceKind};

/// The available devices, best first. The earlier one wins a tie.
pub(crate) fn ranked<'a>(devices: impl IntoIterator<Item = &'a Device>) -> Vec<&'a Device> {
    let mut devices: Vec<_> = devices.into_iter().filter(|device| device.available).collect();
    devices.sort_by_key(|device| {
        let class = match device.kind {
            DeviceKind::Gpu if !device.unified_memory => 0,
            DeviceKind::Gpu => 1,
            DeviceKind::Accelerator => 2,
            DeviceKind::Cpu => 3,
            DeviceKind::Other => 4,
        };
        let capacity = u64::from(device.compute_units) * u64::from(device.clock_mhz);
        (class, Reverse((capacity, device.global_memory)))
    });
    devices
}

pub(crate) fn best<'a>(devices: impl IntoIterator<Item = &'a Device>) -> Option<&'a Device> {
    ranked(devices).first().copied()
}
