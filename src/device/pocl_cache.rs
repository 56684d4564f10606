//! PoCL's own cache folder. Unless it can write there, PoCL offers no device or fails every build,
//! and does not say why.

use std::path::PathBuf;
use std::{env, fs};

use crate::error::{Error, Result};

/// Explains a failure of PoCL's, if the folder is its cause.
pub(crate) fn check() -> Result<()> {
    let path = folder();
    let written = fs::create_dir_all(&path).and_then(|()| tempfile::tempfile_in(&path));
    written.map(drop).map_err(|cause| Error::PoclCache { path, cause })
}

fn folder() -> PathBuf {
    let setting = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    setting("POCL_CACHE_DIR").unwrap_or_else(|| {
        let caches = setting("XDG_CACHE_HOME").or_else(|| Some(setting("HOME")?.join(".cache")));
        let is_off = env::var_os("POCL_KERNEL_CACHE").is_some_and(|value| value == "0");
        caches.unwrap_or("/tmp".into()).join(if is_off { "pocl/uncached" } else { "pocl/kcache" })
    })
}
