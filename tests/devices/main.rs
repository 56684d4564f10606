//! Discovery, leases, and programs with several devices, contexts and queues.

#[path = "../support/mod.rs"]
mod support;

mod discovery;
mod env;
#[cfg(unix)]
mod fork;
mod leases;
mod pool;
mod scopes;

/// Makes PoCL offer two devices.
const TWO_DEVICES: (&str, &str) = ("POCL_DEVICES", "pthread pthread");

fn pocl() -> cvcl::Platform {
    let mut platforms = cvcl::platforms().unwrap().into_iter();
    platforms.find(|platform| platform.key == "pocl").expect("the tests need PoCL")
}
