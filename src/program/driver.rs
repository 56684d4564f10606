//! One run of the driver's compiler, and what it has to say.

use std::ffi::CString;
use std::ptr::null_mut;

use cl3::program::CL_BUILD_SUCCESS;
use opencl3::error_codes::{CL_BUILD_PROGRAM_FAILURE, CL_INVALID_BUILD_OPTIONS, ClError};
use opencl3::program::Program;

use super::source;
use crate::context::Context;
use crate::device::Device;
use crate::error::{BuildReport, During, Error, Result};
use crate::workarounds::{nvidia, pocl};

/// Whose program it is, and so which devices it is built for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum BuildTarget {
    /// A caller's, for every device.
    Context,
    /// One of ours, for the device with this index. Its types and sizes may not suit another.
    Device(usize),
}

impl BuildTarget {
    pub fn devices(self, ctx: &Context) -> &[Device] {
        match self {
            Self::Context => ctx.devices(),
            Self::Device(index) => &ctx.devices()[index..=index],
        }
    }
}

/// The program and the compiler's log for each device.
pub(super) fn from_source(
    ctx: &Context,
    target: BuildTarget,
    unit: &str,
    flags: &str,
) -> Result<(Program, Vec<String>)> {
    let program = Program::create_from_source(&ctx.to_opencl3()?, unit);
    let program = program.during("clCreateProgramWithSource")?;
    // Not `Program::build`, which asks for the kernels' names even when there are none.
    let options = CString::new(format!("-cl-kernel-arg-info {flags}")).unwrap_or_default();
    let devices = target.devices(ctx);
    let ids: Vec<_> = devices.iter().map(Device::id).collect();
    let outcome = cl3::program::build_program(program.get(), &ids, &options, None, null_mut());
    let outcome = outcome.map_err(ClError);
    if outcome.is_err() && devices.iter().any(Device::is_pocl) {
        pocl::check_cache_folder()?;
    }

    let logs = devices.iter().map(|device| program.get_build_log(device.id()));
    let logs: Vec<_> = logs
        .map(|log| source::relocate(&nvidia::without_noise(&log.unwrap_or_default()), unit))
        .collect();
    match outcome {
        Err(ClError(CL_BUILD_PROGRAM_FAILURE)) => {
            Err(Error::Build { log: merged(&logs), reports: reports(devices, &program, &logs) })
        }
        Err(ClError(CL_INVALID_BUILD_OPTIONS)) => {
            Err(Error::BuildOption { option: flags.into(), reason: "the driver does not know it" })
        }
        outcome => outcome.during("clBuildProgram").map(|()| (program, logs)),
    }
}

/// Devices that say the same say it once.
pub(super) fn merged(logs: &[String]) -> String {
    let mut logs: Vec<_> = logs.iter().map(String::as_str).filter(|log| !log.is_empty()).collect();
    logs.dedup();
    logs.join("\n")
}

/// Without their options, which only the builder knows.
pub(super) fn reports(devices: &[Device], program: &Program, logs: &[String]) -> Vec<BuildReport> {
    let report = |(device, log): (&Device, &String)| BuildReport {
        device: device.name.clone(),
        succeeded: program
            .get_build_status(device.id())
            .is_ok_and(|status| status == CL_BUILD_SUCCESS),
        options: String::new(),
        log: log.clone(),
    };
    devices.iter().zip(logs).map(report).collect()
}
