//! A context made with GLX, on an X server of the test's own.

use std::ffi::{c_char, c_int, c_ulong, c_void};
use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::ptr::{null, null_mut};

use anyhow::{Result, ensure};
use cvcl::gl::{Gl, WindowSystem, glow};
use libloading::Library;
use opencv::core::CV_8UC3;

use crate::layered::with_layer;
use crate::objects::{in_gl_order, new_texture, read_pixels};
use crate::sharing::Numbers;
use crate::support::fixtures::{SIZE, sample};
use crate::support::{assert_same, context, process, upload};

const GLX_RGBA_TYPE: c_int = 0x8014;

struct XServer {
    process: Child,
    display: String,
}

impl XServer {
    fn start() -> Self {
        let mut command = Command::new("Xvfb");
        command.args(["-displayfd", "1", "-nolisten", "tcp", "-terminate"]).stdout(Stdio::piped());
        let mut process = command.spawn().expect("the test needs Xvfb");
        let number = BufReader::new(process.stdout.take().unwrap()).lines().next();
        Self { process, display: format!(":{}", number.expect("Xvfb did not start").unwrap()) }
    }
}

impl Drop for XServer {
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}

fn make_glx_context_current() -> Result<()> {
    type Handle = *mut c_void;
    type Open = extern "C" fn(*const c_char) -> Handle;
    type Choose = extern "C" fn(Handle, c_int, *const c_int, *mut c_int) -> *const Handle;
    type Create = extern "C" fn(Handle, Handle, c_int, Handle, c_int) -> Handle;
    type MakeCurrent = extern "C" fn(Handle, c_ulong, Handle) -> c_int;
    // SAFETY: these are the system's libraries, which stay loaded, and the functions' own types.
    unsafe {
        let (x11, glx) = (Library::new("libX11.so.6")?, Library::new("libGL.so.1")?);
        let (x11, glx) = &*Box::leak(Box::new((x11, glx)));
        let display = x11.get::<Open>(b"XOpenDisplay")?(null());
        ensure!(!display.is_null(), "cannot reach the X server");
        let mut count = 0;
        let configs = glx.get::<Choose>(b"glXChooseFBConfig")?(display, 0, &0, &mut count);
        ensure!(count > 0, "the X server has no GLX");
        let create = glx.get::<Create>(b"glXCreateNewContext")?;
        let context = create(display, *configs, GLX_RGBA_TYPE, null_mut(), 1);
        ensure!(glx.get::<MakeCurrent>(b"glXMakeCurrent")?(display, 0, context) != 0);
    }
    Ok(())
}

#[test]
fn a_glx_context_shares_and_copies() {
    let server = (!process::is_child()).then(XServer::start);
    let display = server.as_ref().map_or("", |server| &server.display);
    with_layer(&[("DISPLAY", display)], |layer| {
        make_glx_context_current()?;
        let gl = Gl::current()?;
        assert_eq!(gl.window_system(), WindowSystem::Glx);
        let mut numbers = Numbers::new(gl.clone())?;
        assert_eq!(layer.calls(), "GLX context, wrap buffer");
        numbers.double()?;
        assert_eq!(numbers.values(), [2, 4, 6]);

        let (image, texture) = (sample(1, CV_8UC3), new_texture(&gl, SIZE, glow::RGB8));
        gl.copy_to_texture(&upload(&image), texture, &context())?;
        assert_same(&read_pixels(&gl, texture, SIZE, CV_8UC3, false), &in_gl_order(&image), "seen");
        Ok(())
    });
}
