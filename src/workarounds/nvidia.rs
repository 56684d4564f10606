//! NVIDIA's allocator for host memory, and its compiler's remarks.

use std::ffi::c_void;
use std::ptr::null_mut;

use cl3::memory::CL_MEM_READ_WRITE;
use opencl3::types::{cl_context, cl_mem};

use crate::context::{Context, Mem, runtime};
use crate::device::Device;
use crate::error::{During, Result, check_status};

/// `clCreateBufferNV`, and its `CL_MEM_LOCATION_HOST_NV`.
type CreateBufferNv =
    unsafe extern "system" fn(cl_context, u64, u64, usize, *mut c_void, *mut i32) -> cl_mem;
const LOCATION_HOST_NV: u64 = 1;

/// A buffer in host memory, if `device` is NVIDIA's. With the standard flag, its driver keeps a
/// second copy on the device.
pub(crate) fn host_buffer(ctx: &Context, device: &Device, bytes: usize) -> Result<Option<Mem>> {
    let Some(create) = allocator(device)? else { return Ok(None) };
    let (context, flags, mut status) = (ctx.as_raw(), CL_MEM_READ_WRITE, 0);
    // SAFETY: the context is live, there is no host pointer, and the new buffer is ours.
    unsafe {
        let mem = create(context, flags, LOCATION_HOST_NV, bytes, null_mut(), &raw mut status);
        check_status("clCreateBufferNV", status).map(|()| Some(Mem::adopt(mem)))
    }
}

fn allocator(device: &Device) -> Result<Option<CreateBufferNv>> {
    if !device.extensions.iter().any(|name| name == "cl_nv_create_buffer") {
        return Ok(None);
    }
    let platform = device.to_opencl3().platform().during("clGetDeviceInfo")?;
    let name = c"clCreateBufferNV".as_ptr();
    // SAFETY: the platform is live, and the extension gives the function this type.
    unsafe {
        let address = runtime()?.clGetExtensionFunctionAddressForPlatform(platform, name);
        let address = address.unwrap_or_default();
        Ok(std::mem::transmute::<*mut c_void, Option<CreateBufferNv>>(address))
    }
}

/// NVIDIA's compiler remarks on every kernel that it may be inlined.
pub(crate) fn without_noise(log: &str) -> String {
    let lines = log.lines().filter(|line| !line.contains("is a kernel, so overriding noinline"));
    lines.collect::<Vec<_>>().join("\n").trim().into()
}
