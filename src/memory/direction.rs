//! The two ways over the bus.

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Direction {
    ToDevice,
    ToHost,
}

impl Direction {
    /// The two ends of a transfer, as its source and its destination.
    pub fn order<T>(self, hosts: T, devices: T) -> (T, T) {
        if self == Self::ToDevice { (hosts, devices) } else { (devices, hosts) }
    }
}
