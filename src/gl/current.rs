//! The calling thread's OpenGL context, and its errors.

use std::ffi::{CStr, c_char, c_void};
use std::fmt;
use std::mem::transmute;
use std::rc::Rc;

use glow::HasContext;

use super::window_system::{NativeContext, WindowSystem};
use crate::error::{Error, Result};

type GetString = unsafe extern "system" fn(u32) -> *const c_char;
type UnmapBuffer = unsafe extern "system" fn(u32) -> u8;

/// Each kind of error has at most a flag of its own, but a lost context may report without end.
const MOST_ERRORS: usize = 8;

/// An OpenGL context that the caller made. Make one and keep it; clones are cheap.
///
/// Each call checks that the context is still current, and leaves its bindings and pixel-store
/// settings as they were. An OpenGL error left over from before a call fails that call, which
/// clears it.
///
/// ```
/// # include!(concat!(env!("CARGO_MANIFEST_DIR"), "/examples/support/headless.rs"));
/// # fn main() -> anyhow::Result<()> {
/// # Headless::new()?;
/// use cvcl::gl::glow::{self, HasContext};
/// use opencv::core::{CV_8UC3, Size};
///
/// let (ctx, gl) = (cvcl::Context::from_opencv()?, cvcl::gl::Gl::current()?);
/// // SAFETY: the context is current.
/// let texture = unsafe {
///     let texture = gl.glow().create_texture().unwrap();
///     gl.glow().bind_texture(glow::TEXTURE_2D, Some(texture));
///     gl.glow().tex_storage_2d(glow::TEXTURE_2D, 1, glow::RGB8, 640, 480);
///     texture.0.get()
/// };
/// gl.copy_to_texture(&ctx.zeros(Size::new(640, 480), CV_8UC3)?, texture, &ctx)?;
/// # Ok(())
/// # }
/// ```
#[derive(Clone)]
pub struct Gl {
    api: Rc<glow::Context>,
    /// `glow` discards this function's result.
    pub(super) unmap_buffer: UnmapBuffer,
    pub(super) native: NativeContext,
}

impl Gl {
    /// The EGL or GLX context that is current on this thread.
    pub fn current() -> Result<Self> {
        let native = NativeContext::current()?;
        let function = |name: &CStr| match native.function(name) {
            address if address.is_null() => Err(Error::NoGlContext(format!("it has no {name:?}"))),
            address => Ok(address),
        };
        // SAFETY: a context is current, and the two functions have these types in every version.
        unsafe {
            let get_string = transmute::<*const c_void, GetString>(function(c"glGetString")?);
            let version = get_string(glow::VERSION);
            let version = if version.is_null() { c"unknown" } else { CStr::from_ptr(version) };
            require_version(&version.to_string_lossy())?;
            Ok(Self {
                api: glow::Context::from_loader_function_cstr(|name| native.function(name)).into(),
                unmap_buffer: transmute::<*const c_void, UnmapBuffer>(function(c"glUnmapBuffer")?),
                native,
            })
        }
    }

    /// Whether it was made with EGL or GLX.
    pub fn window_system(&self) -> WindowSystem {
        self.native.system()
    }

    /// Its functions, for a caller who has no OpenGL bindings of their own.
    pub fn glow(&self) -> &glow::Context {
        &self.api
    }

    /// Begins a call.
    pub(super) fn enter(&self) -> Result<Current<'_>> {
        let current = self.require_current()?;
        current.check("an OpenGL call before this one")?;
        Ok(current)
    }

    pub(super) fn require_current(&self) -> Result<Current<'_>> {
        if !self.native.is_current() {
            return Err(Error::NoGlContext("make the one from Gl::current current again".into()));
        }
        Ok(Current { gl: self, api: &self.api })
    }
}

impl fmt::Debug for Gl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Gl({:?}, {:?})", self.window_system(), self.api.version())
    }
}

/// Proof that the context is current. It never outlives one of our calls.
#[derive(Clone, Copy)]
pub(super) struct Current<'a> {
    pub gl: &'a Gl,
    pub api: &'a glow::Context,
}

impl Current<'_> {
    /// Takes OpenGL's errors, and lays them to `call`.
    pub fn check(self, call: &'static str) -> Result<()> {
        // SAFETY: the context is current.
        let codes = (0..MOST_ERRORS).map(|_| unsafe { self.api.get_error() });
        let names: Vec<_> = codes.take_while(|&code| code != glow::NO_ERROR).map(name).collect();
        if names.is_empty() {
            Ok(())
        } else {
            Err(Error::OpenGl { call, reason: names.join(", ") })
        }
    }

    /// Waits for all of the context's commands.
    pub fn finish(self) {
        // SAFETY: the context is current.
        unsafe { self.api.finish() }
    }
}

fn name(code: u32) -> String {
    let name = match code {
        glow::INVALID_ENUM => "GL_INVALID_ENUM",
        glow::INVALID_VALUE => "GL_INVALID_VALUE",
        glow::INVALID_OPERATION => "GL_INVALID_OPERATION",
        glow::INVALID_FRAMEBUFFER_OPERATION => "GL_INVALID_FRAMEBUFFER_OPERATION",
        glow::OUT_OF_MEMORY => "GL_OUT_OF_MEMORY",
        glow::CONTEXT_LOST => "GL_CONTEXT_LOST",
        _ => "an OpenGL error",
    };
    format!("{name} ({code:#06x})")
}

/// A desktop version starts with its number, and an embedded one with "OpenGL ES".
fn require_version(version: &str) -> Result<()> {
    match version.split('.').next().and_then(|major| major.parse::<u32>().ok()) {
        Some(3..) => Ok(()),
        _ => Err(Error::NoGlContext(format!(
            "its version is {version:?}, and desktop OpenGL 3.0 or later is needed"
        ))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_desktop_versions_from_3_pass() {
        let versions = ["3.0 Mesa 22.3.6", "4.6.0 NVIDIA", "2.1 Mesa", "OpenGL ES 3.2", "unknown"];
        let passes = versions.map(|version| require_version(version).is_ok());
        assert_eq!(passes, [true, true, false, false, false]);
    }
}
