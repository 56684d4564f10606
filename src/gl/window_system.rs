//! EGL and GLX, loaded at run time, and the context that is current in them.

use std::ffi::{CStr, c_char, c_void};
use std::sync::LazyLock;

use cl3::gl::{CL_EGL_DISPLAY_KHR, CL_GL_CONTEXT_KHR, CL_GLX_DISPLAY_KHR};
use libloading::Library;

use crate::error::{Error, Result};

/// The interface with which an OpenGL context was made.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum WindowSystem {
    /// EGL: Wayland, X11 or no display at all.
    Egl,
    /// GLX: X11.
    Glx,
}

static INTERFACES: LazyLock<[Result<Interface, libloading::Error>; 2]> =
    LazyLock::new(|| [WindowSystem::Egl, WindowSystem::Glx].map(Interface::load));

#[derive(Debug)]
struct Interface {
    system: WindowSystem,
    current_context: extern "C" fn() -> *mut c_void,
    current_display: extern "C" fn() -> *mut c_void,
    function: unsafe extern "C" fn(*const c_char) -> *const c_void,
    _library: Library,
}

impl Interface {
    fn load(system: WindowSystem) -> Result<Self, libloading::Error> {
        let (file, prefix, lookup) = match system {
            WindowSystem::Egl => ("libEGL.so.1", "egl", "eglGetProcAddress"),
            WindowSystem::Glx => ("libGL.so.1", "glX", "glXGetProcAddressARB"),
        };
        // SAFETY: these are the system's libraries, the fields have the types that the two
        // specifications give these functions, and the library is kept with them.
        unsafe {
            let library = Library::new(file)?;
            Ok(Self {
                system,
                current_context: *library.get(format!("{prefix}GetCurrentContext").as_bytes())?,
                current_display: *library.get(format!("{prefix}GetCurrentDisplay").as_bytes())?,
                function: *library.get(lookup.as_bytes())?,
                _library: library,
            })
        }
    }
}

/// An OpenGL context as its window system knows it. We do not own it.
#[derive(Debug, Clone, Copy)]
pub(super) struct NativeContext {
    interface: &'static Interface,
    context: *mut c_void,
    display: *mut c_void,
}

impl NativeContext {
    pub fn current() -> Result<Self> {
        let mut candidates = INTERFACES.iter().flatten().map(|interface| Self {
            interface,
            context: (interface.current_context)(),
            display: (interface.current_display)(),
        });
        candidates.find(|native| !native.context.is_null()).ok_or_else(|| {
            let missing = INTERFACES.iter().filter_map(|interface| interface.as_ref().err());
            let missing: String = missing.map(|cause| format!(" ({cause})")).collect();
            Error::NoGlContext(format!("make one current with EGL or GLX first{missing}"))
        })
    }

    pub fn is_current(self) -> bool {
        (self.interface.current_context)() == self.context
    }

    pub fn system(self) -> WindowSystem {
        self.interface.system
    }

    /// The address of an OpenGL function, or null.
    pub fn function(self, name: &CStr) -> *const c_void {
        // SAFETY: the name ends in a NUL.
        unsafe { (self.interface.function)(name.as_ptr()) }
    }

    /// The pairs that name this context to OpenCL.
    pub fn opencl_properties(self) -> [isize; 4] {
        let display = match self.system() {
            WindowSystem::Egl => CL_EGL_DISPLAY_KHR,
            WindowSystem::Glx => CL_GLX_DISPLAY_KHR,
        };
        [CL_GL_CONTEXT_KHR, self.context as isize, display, self.display as isize]
    }
}
