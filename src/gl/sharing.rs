//! An OpenCL context on the device behind an OpenGL context.

use std::ffi::c_void;
use std::mem::transmute;
use std::ptr::null_mut;

use cl3::context::CL_CONTEXT_PLATFORM;
use cl3::error_codes::error_text;
use cl3::gl::CL_CURRENT_DEVICE_FOR_GL_CONTEXT_KHR;
use opencl3::types::cl_device_id;

use super::current::Gl;
use crate::context::{Context, require_opencl, runtime};
use crate::device::{self, Device, Platform};
use crate::error::{Error, Result};

const SHARING: &str = "cl_khr_gl_sharing";

type GetGlContextInfo =
    unsafe extern "system" fn(*const isize, u32, usize, *mut cl_device_id, *mut usize) -> i32;

/// An OpenCL context that shares memory with an OpenGL context. Clones are cheap.
///
/// It has been tested against an OpenCL layer that imitates `cl_khr_gl_sharing`, and has not run
/// on a driver that has it.
#[derive(Debug, Clone)]
pub struct Sharing {
    pub(super) gl: Gl,
    ctx: Context,
}

impl Sharing {
    /// Makes a context and a queue on the device behind `gl`, then calls `create_objects`, whose
    /// result it passes on. Some drivers can share only OpenGL objects made after the context.
    ///
    /// OpenCV is bound to the new context during the hook and, if that succeeds, afterwards. Without
    /// a device that has `cl_khr_gl_sharing` and drives `gl`, this is an [`Error::NoGlSharing`].
    ///
    /// # Safety
    /// The OpenGL context outlives all use of the OpenCL context. An OpenGL object is not deleted
    /// or given new storage while it is wrapped, nor used by OpenGL while it is acquired.
    #[track_caller]
    pub unsafe fn open<T, E: From<Error>>(
        gl: &Gl,
        create_objects: impl FnOnce(&Self) -> Result<T, E>,
    ) -> Result<(Self, T), E> {
        require_opencl()?;
        gl.enter()?;
        let properties = gl.native.opencl_properties();
        let device = device_behind(&properties)?;
        let sharing = Self { gl: gl.clone(), ctx: Context::create(&[&device], &properties)? };
        let objects = sharing.ctx.scope(|| create_objects(&sharing))??;
        sharing.ctx.bind()?;
        Ok((sharing, objects))
    }

    /// The OpenCL context. Kernels and images that meet a shared object must belong to it.
    pub fn context(&self) -> &Context {
        &self.ctx
    }

    /// Whether acquiring and releasing order themselves with the current OpenGL context's commands.
    pub(super) fn synchronizes_itself(&self) -> bool {
        has(self.ctx.device(), "cl_khr_gl_event") && self.gl.native.is_current()
    }
}

fn has(device: &Device, extension: &str) -> bool {
    device.extensions.iter().any(|name| name == extension)
}

#[track_caller]
fn device_behind(properties: &[isize]) -> Result<Device> {
    let mut reasons = Vec::new();
    for platform in device::platforms()? {
        for device in &platform.devices {
            let reason = match has(device, SHARING).then(|| current_device(&platform, properties)) {
                None => format!("lacks {SHARING}"),
                Some(Ok(id)) if id == device.id() => return Ok(device.clone()),
                Some(Ok(_)) => "does not drive it".into(),
                Some(Err(cause)) => format!("does not drive it (clGetGLContextInfoKHR: {cause})"),
            };
            reasons.push(format!("{device} {reason}"));
        }
    }
    Err(Error::NoGlSharing { reasons })
}

/// The platform's device behind the context that `properties` name; null if it has none.
fn current_device(platform: &Platform, properties: &[isize]) -> Result<cl_device_id, String> {
    let properties = [&[CL_CONTEXT_PLATFORM, platform.id() as isize], properties, &[0]].concat();
    let (name, mut device) = (c"clGetGLContextInfoKHR", null_mut());
    // SAFETY: the platform is live, the function has this type, the list ends in 0 and names the
    // current context, and the answer is one handle.
    let status = unsafe {
        // Not every loader exports it.
        let runtime = runtime().map_err(|error| error.to_string())?;
        let address =
            runtime.clGetExtensionFunctionAddressForPlatform(platform.id(), name.as_ptr());
        let address = address.filter(|address| !address.is_null()).ok_or("no such function")?;
        let ask = transmute::<*mut c_void, GetGlContextInfo>(address);
        let (what, size) = (CL_CURRENT_DEVICE_FOR_GL_CONTEXT_KHR, size_of::<cl_device_id>());
        ask(properties.as_ptr(), what, size, &raw mut device, null_mut())
    };
    if status == 0 { Ok(device) } else { Err(error_text(status).into()) }
}
