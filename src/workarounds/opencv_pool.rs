//! OpenCV's buffer pool, which is right only while its context has one queue.
//!
//! OpenCV does not hold an image for the length of a queued copy. Once dropped, the image's buffer
//! goes to the next image of that size, and only one in-order queue makes that safe. Nothing tells
//! us of those copies or drops, so no ordering of ours could. While the pool is on, a further queue
//! is therefore the shared one again; where it cannot be, the pool is switched off first.

pub(crate) use controller::set_limits_to_zero;

use crate::error::Result;
use crate::ocl;
use crate::ocl::prelude::*;

/// Follows OpenCV's own rule.
pub(crate) fn starts_on(device: &ocl::Device) -> Result<bool> {
    let by_default = device.is_intel()?;
    let is_on = |name| std::env::var(name).map_or(by_default, |limit| !is_zero(&limit));
    Ok(is_on("OPENCV_OPENCL_BUFFERPOOL_LIMIT") || is_on("OPENCV_OPENCL_HOST_PTR_BUFFERPOOL_LIMIT"))
}

/// A size may have a unit, as in `128Mb`.
fn is_zero(size: &str) -> bool {
    size.trim_end_matches(char::is_alphabetic).parse() == Ok(0u64)
}

/// `cv::BufferPoolController` is public, but the `opencv` crate leaves it out. It is reached by the
/// Itanium C++ ABI, and only in a library that is seen to have the layout expected here.
#[cfg(unix)]
mod controller {
    use std::ffi::{c_char, c_void};

    use libloading::os::unix::Library;

    type Object = *const c_void;

    const HOST_ALLOCATOR: &[u8] = b"_ZN2cv3Mat15getStdAllocatorEv";
    const OPENCL_ALLOCATOR: &[u8] = b"_ZN2cv3ocl18getOpenCLAllocatorEv";
    const INHERITED_GET_CONTROLLER: &[u8] = b"_ZNK2cv12MatAllocator23getBufferPoolControllerEPKc";

    /// Places among the virtual functions of `MatAllocator` and of `BufferPoolController`.
    const GET_CONTROLLER: usize = 10;
    const SET_MAX_RESERVED_SIZE: usize = 2;

    /// # Safety
    /// `object` has a virtual function of type `F` in this place.
    unsafe fn method<F: Copy>(object: Object, place: usize) -> F {
        // SAFETY: an object starts with the address of its table of virtual functions.
        unsafe { *(*object.cast::<*const F>()).add(place) }
    }

    /// For the calling thread's context.
    ///
    /// # Safety
    /// The thread has one, without which OpenCV may throw.
    pub unsafe fn set_limits_to_zero() -> Option<()> {
        let process = Library::this();
        // SAFETY: a mangled name fixes its function's type, and both give an object that is never
        // freed. The comparison shows that `MatAllocator` has the function in its usual place.
        let (allocator, get_controller) = unsafe {
            let call = |name| Some(process.get::<extern "C" fn() -> Object>(name).ok()?());
            let inherited = *process.get::<Object>(INHERITED_GET_CONTROLLER).ok()?;
            if method::<Object>(call(HOST_ALLOCATOR)?, GET_CONTROLLER) != inherited {
                return None;
            }
            let allocator = call(OPENCL_ALLOCATOR).filter(|own| !own.is_null())?;
            let get: extern "C" fn(Object, *const c_char) -> Object =
                method(allocator, GET_CONTROLLER);
            (allocator, get)
        };
        for name in [c"OCL", c"HOST_ALLOC"] {
            let pool =
                Some(get_controller(allocator, name.as_ptr())).filter(|own| !own.is_null())?;
            // SAFETY: `pool` is a `BufferPoolController`, which lives as long as the context.
            let set_limit: extern "C" fn(Object, usize) =
                unsafe { method(pool, SET_MAX_RESERVED_SIZE) };
            set_limit(pool, 0);
        }
        Some(())
    }
}

#[cfg(not(unix))]
mod controller {
    pub unsafe fn set_limits_to_zero() -> Option<()> {
        None
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_limit_of_zero_may_have_a_unit() {
        assert_eq!(["0", "0Mb", "128Mb", "10"].map(super::is_zero), [true, true, false, false]);
    }
}
