//! The installed OpenCL platforms.

use std::fmt;
use std::panic::Location;

use opencl3::device::CL_DEVICE_TYPE_ALL;
use opencl3::error_codes::{CL_PLATFORM_NOT_FOUND_KHR, ClError};
use opencl3::types::cl_platform_id;
use serde::Serialize;

use super::{Device, best, fork, words, write_facts};
use crate::error::{During, Error, Result};
use crate::workarounds::pocl;

/// Keys, each with a word from its platform's name or vendor. Open drivers come first, since
/// they may name the hardware's maker too.
const KEYS: [(&str, &str); 8] = [
    ("pocl", "pocl"),
    ("oclgrind", "oclgrind"),
    ("mesa", "mesa"),
    ("nvidia", "nvidia"),
    ("amd", "amd"),
    ("amd", "advanced micro devices"),
    ("intel", "intel"),
    ("apple", "apple"),
];

/// One OpenCL driver and its devices. It prints as one line, or with `{:#}` as one line a fact.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Platform {
    #[serde(skip)]
    id: usize,
    /// The driver's name.
    pub name: String,
    /// A short name for [selectors](super::select): `nvidia`, `amd`, `intel`, `apple`, `pocl`, `mesa`,
    /// `oclgrind`, or else the vendor's first word in lower case.
    pub key: String,
    /// Who makes it.
    pub vendor: String,
    /// The OpenCL version that it supports.
    pub version: String,
    /// `FULL_PROFILE` or `EMBEDDED_PROFILE`.
    pub profile: String,
    /// Extensions common to all its devices.
    pub extensions: Vec<String>,
    /// The number of its first device, counting those of all platforms from 0.
    pub device_offset: usize,
    /// Its devices; there may be none.
    pub devices: Vec<Device>,
    /// Why some of its facts or devices are missing, if the driver is broken.
    pub problem: Option<String>,
}

/// Every installed platform. A broken one is listed with its [`problem`](Platform::problem).
///
/// ```
/// for platform in cvcl::platforms()? {
///     println!("{platform:#}");
/// }
/// # Ok::<(), cvcl::Error>(())
/// ```
#[track_caller]
pub fn platforms() -> Result<Vec<Platform>> {
    fork::before_driver_use()?;
    if let Err(cause) = cl3::load_library() {
        return Err(Error::NoLoader(cause.to_string()));
    }
    // Some drivers report no devices to a thread that asks while another is starting them.
    static ENUMERATION: parking_lot::Mutex<()> = parking_lot::Mutex::new(());
    let _one_at_a_time = ENUMERATION.lock();

    let ids = match opencl3::platform::get_platforms() {
        Err(ClError(CL_PLATFORM_NOT_FOUND_KHR)) => Vec::new(),
        other => other.during("clGetPlatformIDs")?,
    };
    let (mut found, mut device_offset) = (Vec::new(), 0);
    for id in ids {
        let mut platform = Platform { id: id.id() as usize, device_offset, ..Platform::default() };
        let outcome = platform.read();
        platform.key = key(&platform.name, &platform.vendor);
        if let Err(error) = outcome.and_then(|()| platform.explain_no_devices()) {
            platform.problem = Some(error.at(Location::caller()).to_string());
        }
        device_offset += platform.devices.len();
        found.push(platform);
    }
    if found.is_empty() { Err(Error::NoPlatform) } else { Ok(found) }
}

impl Platform {
    /// The raw handle.
    pub fn id(&self) -> cl_platform_id {
        self.id as cl_platform_id
    }

    /// The best of its devices, as [`select`](super::select) ranks them.
    pub fn preferred_device(&self) -> Option<&Device> {
        best(&self.devices)
    }

    /// Fails if it has no devices for a reason that the user can mend.
    pub(super) fn explain_no_devices(&self) -> Result<()> {
        if self.key == "pocl" && self.devices.is_empty() {
            pocl::check_cache_folder()
        } else {
            Ok(())
        }
    }

    /// After an error it keeps all that did answer.
    fn read(&mut self) -> Result<()> {
        let platform = opencl3::platform::Platform::new(self.id());
        let text = |answer: opencl3::Result<String>| answer.during("clGetPlatformInfo");
        self.name = text(platform.name())?;
        self.vendor = text(platform.vendor())?;
        self.version = text(platform.version())?;
        self.profile = text(platform.profile())?;
        self.extensions = words(&text(platform.extensions())?);
        let mut outcome = Ok(());
        for id in platform.get_devices(CL_DEVICE_TYPE_ALL).during("clGetDeviceIDs")? {
            outcome = outcome.and(Device::query(id).map(|device| self.devices.push(device)));
        }
        outcome
    }
}

impl fmt::Display for Platform {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} [{}]", self.name, self.key)?;
        if let Some(problem) = &self.problem {
            write!(f, ", broken: {problem}")?;
        }
        write_facts(f, || {
            [
                ("vendor", self.vendor.clone()),
                ("version", self.version.clone()),
                ("profile", self.profile.clone()),
                ("id", format!("{:p}", self.id())),
                ("device offset", self.device_offset.to_string()),
                ("extensions", self.extensions.join(" ")),
            ]
        })
    }
}

/// Whether `word` is the key of a well-known platform, installed or not.
pub(super) fn is_known_key(word: &str) -> bool {
    KEYS.iter().any(|(key, _)| *key == word)
}

fn key(name: &str, vendor: &str) -> String {
    let text = format!("{vendor} {name}").to_lowercase();
    let known = KEYS.iter().find(|(_, word)| text.contains(word)).map(|(key, _)| *key);
    let mut words = text.split(|c: char| !c.is_alphanumeric());
    let first_word = || words.find(|word| word.starts_with(char::is_alphabetic) && *word != "the");
    known.or_else(first_word).unwrap_or("unknown").into()
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_vendor_has_a_key() {
        for (name, vendor, key) in [
            ("NVIDIA CUDA", "NVIDIA Corporation", "nvidia"),
            ("Accelerated Parallel Processing", "Advanced Micro Devices, Inc.", "amd"),
            ("Intel(R) OpenCL Graphics", "Intel(R) Corporation", "intel"),
            ("Apple", "Apple", "apple"),
            ("Portable Computing Language", "The pocl project", "pocl"),
            ("rusticl", "Mesa/X.org", "mesa"),
            ("ARM Platform", "ARM", "arm"),
            ("Snapdragon(TM)", "The QUALCOMM, Inc.", "qualcomm"),
            ("", "3 ", "unknown"),
        ] {
            assert_eq!(super::key(name, vendor), key);
        }
    }
}
