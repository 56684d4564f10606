//! Gets OpenCV's context or makes one, or says why there can be none.

use std::env;
use std::panic::Location;
use std::ptr::null_mut;

use cl3::context::CL_CONTEXT_PLATFORM;
use parking_lot::Mutex;

use super::Context;
use super::adopt::require_opencl;
use crate::device::{self, Device, Lease, Platform, fork};
use crate::error::{During, Error, Result};
use crate::ocl::prelude::*;
use crate::ocl::{self, OpenCLExecutionContext};

/// OpenCV's start-up is not safe against itself, nor is that of some drivers.
static STARTUP: Mutex<()> = Mutex::new(());

impl Context {
    /// The context that OpenCV uses on this thread.
    ///
    /// By itself OpenCV only opens GPUs. Where it has none and `OPENCV_OPENCL_DEVICE` is not set,
    /// this binds it to the best device there is. Call it before making any `UMat`.
    #[track_caller]
    pub fn from_opencv() -> Result<Self> {
        starting(|| {
            let bound = OpenCLExecutionContext::get_current_ref()?;
            let opencv = if bound.empty()? { default_context()? } else { bound.get_context()? };
            let ctx = Self::adopt(&opencv)?;
            ctx.enter()?;
            Ok(ctx)
        })
    }

    /// Opens the best device that `selector` [names](device::select), and binds OpenCV to it on
    /// this thread.
    #[track_caller]
    pub fn open(selector: &str) -> Result<Self> {
        let ctx = starting(|| {
            Self::adopt(&context_on(device::select(&device::platforms()?, selector)?[0])?)
        })?;
        ctx.bind()?;
        Ok(ctx)
    }

    /// The context of one of the devices that [`platforms`](device::platforms) lists. Each device
    /// has one. OpenCV's binding stays as it is, unless this is the process's first context.
    #[track_caller]
    pub fn on_device(device: &Device) -> Result<Self> {
        starting(|| {
            platform_with(&[device])?;
            Self::adopt(&context_on(device)?)
        })
    }

    /// A new context with all of a platform's available devices. Its shared queue is on the
    /// preferred one, and [`new_queue`](Self::new_queue) reaches the others. OpenCV's binding
    /// stays as for [`on_device`](Self::on_device).
    #[track_caller]
    pub fn on_platform(platform: &Platform) -> Result<Self> {
        Self::create(&device::ranked(&platform.devices), &[])
    }

    /// A new context on devices of one platform. `properties` are pairs, besides the platform's.
    #[track_caller]
    pub(crate) fn create(devices: &[&Device], properties: &[isize]) -> Result<Self> {
        starting(|| {
            let platform = [CL_CONTEXT_PLATFORM, platform_with(devices)?.id() as isize];
            let properties = [&platform, properties, &[0]].concat();
            let ids: Vec<_> = devices.iter().map(|device| device.id()).collect();
            let ours = opencl3::context::Context::from_devices(&ids, &properties, None, null_mut());
            let ours = ours.during("clCreateContext")?;
            // SAFETY: the context is live, and OpenCV takes a reference of its own.
            Self::adopt(&unsafe { ocl::Context::from_handle(ours.get()) }?)
        })
    }
}

impl Lease {
    /// Opens the leased device, and binds OpenCV to it on this thread. Keep the lease for as long
    /// as the context is in use.
    #[track_caller]
    pub fn open(&self) -> Result<Context> {
        let ctx = Context::on_device(self.device())?;
        ctx.bind()?;
        Ok(ctx)
    }
}

#[track_caller]
fn starting(open: impl FnOnce() -> Result<Context>) -> Result<Context> {
    fork::before_driver_use()?;
    let (caller, _alone) = (Location::caller(), STARTUP.lock());
    require_opencl().and_then(|()| open()).map_err(|error| error.at(caller))
}

/// A `Device` is plain data that may have outlived a sub-device, so its handle is looked up first.
fn platform_with(devices: &[&Device]) -> Result<Platform> {
    let mut platforms = device::platforms()?;
    let has_all = |platform: &Platform| {
        let has = |device: &&Device| platform.devices.iter().any(|own| own.id() == device.id());
        !devices.is_empty() && devices.iter().all(has)
    };
    match platforms.iter().position(has_all) {
        Some(index) => Ok(platforms.swap_remove(index)),
        None => {
            let request = devices.first().map_or("that platform".into(), ToString::to_string);
            Err(device::no_device(&platforms, request))
        }
    }
}

/// OpenCV's own choice or, where it has none, the best device.
///
/// This runs before OpenCV settles its default where it can: OpenCV then takes the first context
/// of the process as the default, and every thread shares it without being bound.
fn default_context() -> Result<ocl::Context> {
    let setting = env::var("OPENCV_OPENCL_DEVICE").unwrap_or_default();
    if setting == "disabled" {
        return Err(Error::Disabled("OPENCV_OPENCL_DEVICE=disabled; unset it to use a device"));
    }
    let chosen = ocl::Context::create("")?;
    if !chosen.ptr()?.is_null() {
        return Ok(chosen);
    }
    let platforms = device::platforms()?;
    if !setting.is_empty() {
        return Err(device::no_device(&platforms, format!("OPENCV_OPENCL_DEVICE={setting}")));
    }
    // One broken platform can fail OpenCV's whole list.
    let ours = || platforms.iter().flat_map(|platform| platform.devices.clone()).collect();
    let devices = devices_that_opencv_sees().unwrap_or_else(|_| ours());
    let best = device::best(&devices);
    context_on(best.ok_or_else(|| device::no_device(&platforms, "any type".into()))?)
}

/// OpenCV and `cl3` can load different runtimes, and the context must be in OpenCV's.
fn devices_that_opencv_sees() -> Result<Vec<Device>> {
    ocl::device_ids()?.into_iter().map(Device::query).collect()
}

fn context_on(device: &Device) -> Result<ocl::Context> {
    // SAFETY: the handle is a root device, which has no reference count to balance.
    let device = unsafe { ocl::Device::from_handle(device.id()) }?;
    Ok(ocl::Context::from_device(&device)?)
}
