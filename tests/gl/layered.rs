//! Runs a test under the layer in `layer/lib.rs`.

use std::env;
use std::ffi::{CStr, c_char};
use std::process::Command;
use std::sync::Once;

use cvcl::gl::glow::NativeFence;
use libloading::Library;

use crate::support::process::{self, Settings};

const LAYER: &str = concat!(env!("CARGO_TARGET_TMPDIR"), "/libsharing_layer.so");

/// The layer, as the OpenCL loader has loaded it.
pub struct Layer(Library);

/// Runs `body` in a process whose devices have `cl_khr_gl_sharing`, unless `settings` say more.
#[track_caller]
pub fn with_layer(settings: Settings<'_>, body: impl FnOnce(&Layer) -> anyhow::Result<()>) {
    static BUILD: Once = Once::new();
    if !process::is_child() {
        BUILD.call_once(build);
    }
    let layer = [("OPENCL_LAYERS", LAYER), ("LAYER_EXTENSIONS", "cl_khr_gl_sharing")];
    process::in_new_process(&[&layer, settings].concat(), || {
        // SAFETY: the library is ours, and runs nothing as it loads.
        body(&Layer(unsafe { Library::new(LAYER) }.unwrap())).unwrap();
    });
}

fn build() {
    // Other processes may have the last build loaded, so it is replaced and not overwritten.
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let fresh = folder.path().join("layer.so");
    let output = Command::new(env::var_os("RUSTC").unwrap_or("rustc".into()))
        .args([
            "--edition=2024",
            "--crate-type=cdylib",
            "-Dwarnings",
            "tests/gl/layer/lib.rs",
            "-o",
        ])
        .arg(&fresh)
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    std::fs::rename(fresh, LAYER).unwrap();
}

impl Layer {
    /// The calls that it has seen since the last time.
    pub fn calls(&self) -> String {
        // SAFETY: the function has this type, and never frees its string.
        unsafe {
            let take = self.0.get::<extern "C" fn() -> *const c_char>(b"take_calls").unwrap();
            CStr::from_ptr(take()).to_string_lossy().into_owned()
        }
    }

    /// Has the next acquire tell whether OpenGL has reached this fence.
    pub fn watch(&self, fence: NativeFence) {
        // SAFETY: the function has this type.
        unsafe { self.0.get::<extern "C" fn(usize)>(b"watch_fence") }.unwrap()(fence.0 as usize);
    }
}
