//! PoCL's ways with memory, binaries, names and its cache folder.

use std::path::PathBuf;
use std::{env, fs};

use crate::device::{Device, DeviceKind};
use crate::error::{Error, Result};

/// PoCL puts this before every name that a built-in function has too, such as `step` or `rotate`.
const RENAMED: &str = "_cl_";

/// The pauses before each further try at an allocation. PoCL frees a buffer a moment after its
/// last command is seen to end.
pub(crate) const PAUSES_FOR_FREEING_MS: [u64; 5] = [0, 1, 4, 16, 80];

/// PoCL allocates an ordinary buffer at its first use, and aborts if it cannot. Asked for host
/// memory, which on a CPU is the same memory, it allocates at once and reports a failure.
pub(crate) fn needs_host_memory_flag(device: &Device) -> bool {
    device.kind == DeviceKind::Cpu && device.is_pocl()
}

/// Asked for a binary, PoCL generates code for every kernel, used or not, in a general form that
/// can take minutes. It has a cache of its own for the code that does run.
pub(crate) fn is_slow_to_give_binaries(device: &Device) -> bool {
    device.is_pocl()
}

/// What PoCL calls a kernel or parameter that is named like a built-in function.
pub(crate) fn renamed(name: &str) -> String {
    format!("{RENAMED}{name}")
}

/// The name in the source, if `reported` can have been [`renamed`].
pub(crate) fn name_before_renaming(reported: &str) -> Option<&str> {
    reported.strip_prefix(RENAMED)
}

/// Unless it can write to its cache folder, PoCL offers no device or fails every build, and does
/// not say why. This explains such a failure, if the folder is its cause.
pub(crate) fn check_cache_folder() -> Result<()> {
    let path = cache_folder();
    let written = fs::create_dir_all(&path).and_then(|()| tempfile::tempfile_in(&path));
    written.map(drop).map_err(|cause| Error::PoclCache { path, cause })
}

fn cache_folder() -> PathBuf {
    let setting = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    setting("POCL_CACHE_DIR").unwrap_or_else(|| {
        let caches = setting("XDG_CACHE_HOME").or_else(|| Some(setting("HOME")?.join(".cache")));
        let is_off = env::var_os("POCL_KERNEL_CACHE").is_some_and(|value| value == "0");
        caches.unwrap_or("/tmp".into()).join(if is_off { "pocl/uncached" } else { "pocl/kcache" })
    })
}
