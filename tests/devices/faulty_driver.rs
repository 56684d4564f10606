//! An OpenCL driver with three useless platforms. `discovery.rs` compiles it as a library.

use std::ffi::{CStr, c_char, c_void};

#[repr(C)]
struct Object {
    dispatch: &'static Dispatch,
    name: &'static CStr,
}

/// The ICD's table.
#[repr(C)]
struct Dispatch {
    platform_ids: unsafe extern "C" fn(u32, *mut &'static Object, *mut u32) -> i32,
    platform_info: unsafe extern "C" fn(&Object, u32, usize, *mut u8, *mut usize) -> i32,
    device_ids: unsafe extern "C" fn(&Object, u64, u32, *mut &'static Object, *mut u32) -> i32,
    all_else: [extern "C" fn() -> i32; 200],
}

static DISPATCH: Dispatch =
    Dispatch { platform_ids, platform_info, device_ids, all_else: [out_of_resources; 200] };
static PLATFORMS: [Object; 3] = [object(c"Empty"), object(c"Broken"), object(c"Mute")];
static DEVICE: [Object; 1] = [object(c"")];

const fn object(name: &'static CStr) -> Object {
    Object { dispatch: &DISPATCH, name }
}

extern "C" fn out_of_resources() -> i32 {
    -5
}

unsafe fn list(all: &'static [Object], room: u32, to: *mut &Object, count: *mut u32) -> i32 {
    for (index, object) in all.iter().enumerate().take(room as usize) {
        unsafe { to.add(index).write(object) };
    }
    if let Some(count) = unsafe { count.as_mut() } {
        *count = all.len() as u32;
    }
    if all.is_empty() { -1 } else { 0 }
}

unsafe extern "C" fn platform_ids(room: u32, to: *mut &'static Object, count: *mut u32) -> i32 {
    unsafe { list(&PLATFORMS, room, to, count) }
}

unsafe extern "C" fn device_ids(
    platform: &Object,
    _: u64,
    room: u32,
    to: *mut &'static Object,
    count: *mut u32,
) -> i32 {
    match platform.name.to_bytes() {
        b"Empty" => unsafe { list(&[], room, to, count) },
        b"Mute" => unsafe { list(&DEVICE, room, to, count) },
        _ => out_of_resources(),
    }
}

unsafe extern "C" fn platform_info(
    platform: &Object,
    what: u32,
    room: usize,
    to: *mut u8,
    size: *mut usize,
) -> i32 {
    let text = match what {
        0x0900 => c"FULL_PROFILE",
        0x0901 => c"OpenCL 1.2 faulty",
        0x0902 => platform.name,
        0x0904 => c"cl_khr_icd",
        _ => c"Faulty",
    };
    let bytes = text.to_bytes_with_nul();
    if !to.is_null() {
        unsafe { to.copy_from(bytes.as_ptr(), bytes.len().min(room)) };
    }
    if let Some(size) = unsafe { size.as_mut() } {
        *size = bytes.len();
    }
    0
}

#[unsafe(export_name = "clGetExtensionFunctionAddress")]
unsafe extern "C" fn address(name: *const c_char) -> *const c_void {
    match unsafe { CStr::from_ptr(name) }.to_bytes() {
        b"clIcdGetPlatformIDsKHR" => platform_ids as *const c_void,
        b"clGetPlatformInfo" => platform_info as *const c_void,
        _ => std::ptr::null(),
    }
}
