//! Gets OpenCV an OpenCL context, or says why it cannot have one.

use std::env;

use opencv::core::{self, OpenCLExecutionContext};
use opencv::prelude::*;
use parking_lot::Mutex;

use super::Context;
use crate::device::{self, Device};
use crate::error::{Error, Result};

/// OpenCV's start-up is not safe against itself, nor is that of some drivers.
static STARTUP: Mutex<()> = Mutex::new(());

pub(super) fn from_opencv() -> Result<Context> {
    let _alone = STARTUP.lock();
    require_opencl()?;
    let bound = OpenCLExecutionContext::get_current_ref()?;
    let opencv = if bound.empty()? { default_context()? } else { bound.get_context()? };
    let ctx = Context::adopt(&opencv)?;
    ctx.enter()?;
    Ok(ctx)
}

pub(super) fn open(selector: &str) -> Result<Context> {
    let _alone = STARTUP.lock();
    require_opencl()?;
    let ctx = Context::adopt(&context_on(device::select(&device::platforms()?, selector)?)?)?;
    ctx.bind()?;
    Ok(ctx)
}

/// OpenCV's own choice or, where it has none, the best device.
///
/// This runs before OpenCV settles its default where it can: OpenCV then takes the first context
/// of the process as the default, and every thread shares it without being bound.
fn default_context() -> Result<core::Context> {
    let setting = env::var("OPENCV_OPENCL_DEVICE").unwrap_or_default();
    if setting == "disabled" {
        return Err(Error::Disabled("OPENCV_OPENCL_DEVICE=disabled; unset it to use a device"));
    }
    let chosen = core::Context::create("")?;
    if !chosen.ptr()?.is_null() {
        return Ok(chosen);
    }
    let platforms = device::platforms()?;
    if !setting.is_empty() {
        return Err(device::no_device(&platforms, format!("OPENCV_OPENCL_DEVICE={setting}")));
    }
    let devices = devices_that_opencv_sees()?;
    let best = device::best(&devices);
    context_on(best.ok_or_else(|| device::no_device(&platforms, "any type".into()))?)
}

/// OpenCV and `cl3` can load different runtimes, and the context must be in OpenCV's.
fn devices_that_opencv_sees() -> Result<Vec<Device>> {
    let mut platforms = core::Vector::new();
    core::get_platfoms_info(&mut platforms)?;
    let mut devices = Vec::new();
    for platform in &platforms {
        for index in 0..platform.device_number()? {
            let mut device = core::Device::default();
            platform.get_device(&mut device, index)?;
            devices.push(Device::query(device.ptr()?)?);
        }
    }
    Ok(devices)
}

fn context_on(device: &Device) -> Result<core::Context> {
    // SAFETY: the handle is a root device, which has no reference count to balance.
    let device = unsafe { core::Device::from_handle(device.id()) }?;
    Ok(core::Context::from_device(&device)?)
}

pub(super) fn require_opencl() -> Result<()> {
    if core::have_opencl()? {
        return Ok(());
    }
    if !built_with_opencl(&core::get_build_information()?) {
        return Err(Error::OpenCvWithoutOpenCl);
    }
    let runtime = env::var("OPENCV_OPENCL_RUNTIME").ok();
    if runtime.as_deref() == Some("disabled") {
        return Err(Error::Disabled("OPENCV_OPENCL_RUNTIME=disabled; unset it to use a device"));
    }
    device::platforms()?;
    let library = runtime.unwrap_or_else(|| "libOpenCL".into());
    Err(Error::NoLoader(format!("OpenCV finds no platform through {library}")))
}

fn built_with_opencl(build_information: &str) -> bool {
    let mut settings = build_information.lines().filter_map(|line| line.split_once(':'));
    settings.any(|(name, value)| name.trim() == "OpenCL" && value.trim().starts_with("YES"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_build_without_opencl_is_recognised() {
        assert!(built_with_opencl(&core::get_build_information().unwrap()));
        assert!(!built_with_opencl("  Parallel framework: OpenMP\n  Trace: YES\n"));
        assert!(!built_with_opencl("  OpenCL:   NO\n"));
    }
}
