//! One process at a time on a device.

use std::path::PathBuf;
use std::time::{Duration, Instant};
use std::{env, fmt, thread};

use super::lock_file::{self, Holder, LockFile};
use super::{Device, Platform, platforms, select};
use crate::error::{Error, Result};

const RETRY_AFTER: Duration = Duration::from_millis(20);

/// The right to one device, among the processes and threads of this machine that ask for leases.
///
/// It ends when it is dropped or the process ends, however that happens, and children do not
/// inherit it. It is advisory: a program that does not ask can still use the device.
///
/// ```
/// use std::time::Duration;
///
/// let lease = cvcl::Lease::wait("best", Duration::from_secs(600))?;
/// let ctx = lease.open()?;
/// assert_eq!(ctx.device(), lease.device());
/// # Ok::<(), cvcl::Error>(())
/// ```
#[must_use = "the device is free again once the Lease is dropped"]
pub struct Lease {
    device: Device,
    _lock: LockFile,
}

impl Lease {
    /// Takes the best free device that `selector` [names](select). If all are taken, the error is
    /// an [`Error::Busy`] that names their holders.
    #[track_caller]
    pub fn take(selector: &str) -> Result<Self> {
        Self::wait(selector, Duration::ZERO)
    }

    /// Like [`take`](Self::take), but waits up to `timeout` for a device to come free.
    /// `Duration::MAX` waits for good.
    #[track_caller]
    pub fn wait(selector: &str, timeout: Duration) -> Result<Self> {
        let (start, platforms) = (Instant::now(), platforms()?);
        let devices = select(&platforms, selector)?;
        loop {
            let mut holders = Vec::new();
            for &device in &devices {
                match LockFile::take(&lock_path(&platforms, device))? {
                    Ok(lock) => return Ok(Self { device: device.clone(), _lock: lock }),
                    Err(holder) => holders.push(format!("{device} by {holder}")),
                }
            }
            let left = timeout.saturating_sub(start.elapsed());
            if left.is_zero() {
                return Err(Error::Busy { request: selector.into(), waited: timeout, holders });
            }
            thread::sleep(left.min(RETRY_AFTER));
        }
    }

    /// Who has a device now. Asking takes no lock, so it makes nobody's attempt fail.
    #[track_caller]
    pub fn holder(device: &Device) -> Result<Option<Holder>> {
        lock_file::holder(&lock_path(&platforms()?, device))
    }

    /// The device that is leased.
    pub fn device(&self) -> &Device {
        &self.device
    }
}

impl fmt::Debug for Lease {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Lease({})", self.device)
    }
}

/// Not in `TMPDIR`, which differs between users and between a scheduler's jobs.
fn lock_path(platforms: &[Platform], device: &Device) -> PathBuf {
    let folder = env::var_os("CVCL_LOCK_DIR").filter(|folder| !folder.is_empty());
    folder.map_or_else(|| "/tmp".into(), PathBuf::from).join(lock_name(platforms, device))
}

/// It does not depend on the order of platforms or devices, except among a platform's devices
/// that nothing tells apart.
fn lock_name(platforms: &[Platform], device: &Device) -> String {
    let identity = |device: &Device| {
        let physical = device.uuid.as_ref().or(device.pci_address.as_ref()).cloned();
        physical.unwrap_or_else(|| format!("{} {}", device.vendor, device.name))
    };
    let own = identity(device);
    let siblings = platforms.iter().map(|platform| &platform.devices).find(|d| d.contains(device));
    let earlier = siblings.into_iter().flatten().take_while(|other| *other != device);
    let twin = earlier.filter(|other| identity(other) == own).count();
    format!("cvcl-{}-{twin}.lock", &blake3::hash(own.as_bytes()).to_hex()[..24])
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::device::select::tests::machine;

    #[test]
    fn locks_follow_the_device_and_not_its_place() {
        let mut all = machine();
        let twin = Device { id: 77, ..all[0].devices[0].clone() };
        all[0].devices.push(twin);
        for (card, uuid) in all[3].devices.iter_mut().zip(["a", "b"]) {
            (card.name, card.uuid) = ("Card".into(), Some(uuid.into()));
        }
        let devices: Vec<_> = all.iter().flat_map(|platform| platform.devices.clone()).collect();
        let names = |all: &[Platform]| Vec::from_iter(devices.iter().map(|d| lock_name(all, d)));
        let before = names(&all);
        assert_eq!(std::collections::HashSet::<&String>::from_iter(&before).len(), devices.len());
        all[3].devices.reverse();
        all.reverse();
        assert_eq!(names(&all), before);
    }
}
