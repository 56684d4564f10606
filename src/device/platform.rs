//! The installed OpenCL platforms.

use std::panic::Location;

use opencl3::device::CL_DEVICE_TYPE_ALL;
use opencl3::error_codes::{CL_PLATFORM_NOT_FOUND_KHR, ClError};
use serde::Serialize;

use super::{Device, words};
use crate::error::{During, Error, Result};

/// One OpenCL driver and its devices.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Platform {
    /// The driver's name.
    pub name: String,
    /// Who makes it.
    pub vendor: String,
    /// The OpenCL version that it supports.
    pub version: String,
    /// `FULL_PROFILE` or `EMBEDDED_PROFILE`.
    pub profile: String,
    /// Extensions common to all its devices.
    pub extensions: Vec<String>,
    /// Its devices; there may be none.
    pub devices: Vec<Device>,
}

/// Every platform that answers. One that does not is logged and left out.
///
/// ```
/// for platform in cvcl::platforms()? {
///     println!("{}: {} devices", platform.name, platform.devices.len());
/// }
/// # Ok::<(), cvcl::Error>(())
/// ```
#[track_caller]
pub fn platforms() -> Result<Vec<Platform>> {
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
    let mut failure = Error::NoPlatform;
    let mut found = Vec::new();
    for id in ids {
        match describe(id) {
            Ok(platform) => found.push(platform),
            Err(error) => {
                log::warn!("an OpenCL platform is broken: {error}");
                failure = error.at(Location::caller());
            }
        }
    }
    if found.is_empty() { Err(failure) } else { Ok(found) }
}

fn describe(platform: opencl3::platform::Platform) -> Result<Platform> {
    let text = |answer: opencl3::Result<String>| answer.during("clGetPlatformInfo");
    let ids = platform.get_devices(CL_DEVICE_TYPE_ALL).during("clGetDeviceIDs")?;
    Ok(Platform {
        name: text(platform.name())?,
        vendor: text(platform.vendor())?,
        version: text(platform.version())?,
        profile: text(platform.profile())?,
        extensions: words(&text(platform.extensions())?),
        devices: ids.into_iter().map(Device::query).collect::<Result<_>>()?,
    })
}
