//! An OpenCL layer that imitates `cl_khr_gl_sharing` on any device. The tests build it with `rustc`.
//!
//! A wrapped object is ordinary OpenCL memory, filled from OpenGL on acquire and written back on
//! release. What a driver would refuse or leave undefined is an error, and `take_calls` tells what
//! was called. `LAYER_EXTENSIONS` is what devices claim; with `LAYER_OTHER_GPU` set, none of them
//! drives the OpenGL context.

use std::collections::BTreeMap;
use std::ffi::{CStr, CString, c_char};
use std::mem::transmute_copy;
use std::sync::{Mutex, MutexGuard, OnceLock};
use std::{env, ptr, slice};

/// Any handle, or a pointer that is only passed on.
type Handle = usize;

// Places in `cl_icd_dispatch`.
const GET_DEVICE_IDS: usize = 2;
const GET_DEVICE_INFO: usize = 3;
const CREATE_CONTEXT: usize = 4;
const CREATE_BUFFER: usize = 14;
const RELEASE_MEM_OBJECT: usize = 18;
const SET_KERNEL_ARG: usize = 38;
const FINISH: usize = 47;
const READ_BUFFER: usize = 48;
const WRITE_BUFFER: usize = 49;
const READ_IMAGE: usize = 51;
const WRITE_IMAGE: usize = 52;
const ND_RANGE_KERNEL: usize = 59;
const CREATE_FROM_GL_BUFFER: usize = 66;
const ACQUIRE_GL_OBJECTS: usize = 72;
const RELEASE_GL_OBJECTS: usize = 73;
const GET_GL_CONTEXT_INFO: usize = 74;
const CREATE_IMAGE: usize = 96;
const FUNCTION_FOR_PLATFORM: usize = 107;
const CREATE_FROM_GL_TEXTURE: usize = 108;

const CL_INVALID_VALUE: i32 = -30;
const CL_INVALID_CONTEXT: i32 = -34;
const CL_INVALID_OPERATION: i32 = -59;
const CL_INVALID_GL_SHAREGROUP_REFERENCE_KHR: i32 = -1000;
const CL_DEVICE_EXTENSIONS: u32 = 0x1030;
const CL_CONTEXT_PLATFORM: usize = 0x1084;
const CL_RGBA_UNORM_INT8: [u32; 2] = [0x10B5, 0x10D2];
const CL_MEM_OBJECT_IMAGE2D: usize = 0x10F1;
const CL_CURRENT_DEVICE_FOR_GL_CONTEXT_KHR: u32 = 0x2006;
const CL_GL_CONTEXT_KHR: usize = 0x2008;
const CL_EGL_DISPLAY_KHR: usize = 0x2009;
const CL_GLX_DISPLAY_KHR: usize = 0x200A;
const CL_LAYER_API_VERSION: u32 = 0x4240;
const GL_TEXTURE_2D: u32 = 0x0DE1;
const GL_TEXTURE_WIDTH_AND_HEIGHT: [u32; 2] = [0x1000, 0x1001];
const GL_UNSIGNED_BYTE: u32 = 0x1401;
const GL_RGBA: u32 = 0x1908;
const GL_BUFFER_SIZE: u32 = 0x8764;
const GL_TIMEOUT_EXPIRED: u32 = 0x911B;
const NULL: Handle = 0;

#[link(name = "libEGL.so.1", modifiers = "+verbatim")]
unsafe extern "C" {
    safe fn eglGetCurrentContext() -> Handle;
    safe fn eglGetCurrentDisplay() -> Handle;
}

#[link(name = "libGL.so.1", modifiers = "+verbatim")]
unsafe extern "C" {
    safe fn glXGetCurrentContext() -> Handle;
    safe fn glXGetCurrentDisplay() -> Handle;
    safe fn glClientWaitSync(fence: Handle, flags: u32, nanoseconds: u64) -> u32;
    fn glGetNamedBufferParameteriv(name: u32, what: u32, value: *mut i32);
    fn glGetNamedBufferSubData(name: u32, offset: usize, bytes: usize, data: *mut u8);
    fn glNamedBufferSubData(name: u32, offset: usize, bytes: usize, data: *const u8);
    fn glGetTextureLevelParameteriv(name: u32, level: i32, what: u32, value: *mut i32);
    fn glGetTextureImage(name: u32, level: i32, format: u32, typ: u32, bytes: i32, data: *mut u8);
    fn glTextureSubImage2D(
        name: u32,
        level: i32,
        x: i32,
        y: i32,
        width: i32,
        height: i32,
        format: u32,
        typ: u32,
        data: *const u8,
    );
}

#[derive(Clone, Copy)]
struct Object {
    name: u32,
    bytes: usize,
    /// Of a texture, which is RGBA8.
    size: Option<[usize; 2]>,
    is_acquired: bool,
}

struct State {
    calls: Vec<String>,
    sharing_contexts: Vec<Handle>,
    objects: BTreeMap<Handle, Object>,
    /// By kernel and index.
    arguments: BTreeMap<(Handle, u32), Handle>,
    fence: Option<Handle>,
}

static NEXT: OnceLock<Vec<usize>> = OnceLock::new();

fn state() -> MutexGuard<'static, State> {
    static STATE: Mutex<State> = Mutex::new(State {
        calls: Vec::new(),
        sharing_contexts: Vec::new(),
        objects: BTreeMap::new(),
        arguments: BTreeMap::new(),
        fence: None,
    });
    STATE.lock().unwrap()
}

/// Calls the driver. The arguments' types and the expected result make the function's type.
macro_rules! next {
    ($place:expr, $($argument:expr),*) => {{
        let function: extern "C" fn($(next!(@infer $argument)),*) -> _ =
            transmute_copy(&NEXT.get().unwrap()[$place]);
        function($($argument),*)
    }};
    (@infer $argument:expr) => { _ };
}

// Every `unsafe` block below is sound for one reason: the loader passes on arguments that are valid
// by the OpenCL specification, and each call has the types that it or OpenGL's gives.

unsafe fn answer<T>(value: &[T], room: usize, to: *mut u8, size: *mut usize) -> i32 {
    let bytes = size_of_val(value);
    if !to.is_null() && room < bytes {
        return CL_INVALID_VALUE;
    }
    unsafe {
        if !to.is_null() {
            to.copy_from(value.as_ptr().cast(), bytes);
        }
        if !size.is_null() {
            *size = bytes;
        }
    }
    0
}

#[unsafe(no_mangle)]
unsafe extern "C" fn clGetLayerInfo(what: u32, room: usize, to: *mut u8, size: *mut usize) -> i32 {
    match what {
        CL_LAYER_API_VERSION => unsafe { answer(&[100u32], room, to, size) },
        _ => CL_INVALID_VALUE,
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn clInitLayer(
    count: u32,
    next: *const usize,
    own_count: *mut u32,
    own: *mut *const usize,
) -> i32 {
    let next = NEXT.get_or_init(|| unsafe { slice::from_raw_parts(next, count as usize) }.to_vec());
    let table = next.clone().leak();
    for (place, function) in [
        (GET_DEVICE_INFO, device_info as *const ()),
        (CREATE_CONTEXT, create_context as _),
        (RELEASE_MEM_OBJECT, release_mem_object as _),
        (SET_KERNEL_ARG, set_kernel_arg as _),
        (FINISH, finish as _),
        (ND_RANGE_KERNEL, launch as _),
        (CREATE_FROM_GL_BUFFER, wrap_buffer as _),
        (CREATE_FROM_GL_TEXTURE, wrap_texture as _),
        (ACQUIRE_GL_OBJECTS, acquire as _),
        (RELEASE_GL_OBJECTS, release as _),
        (GET_GL_CONTEXT_INFO, gl_context_info as _),
        (FUNCTION_FOR_PLATFORM, function_for_platform as _),
    ] {
        table[place] = function as usize;
    }
    unsafe { (*own_count, *own) = (count, table.as_ptr()) };
    0
}

/// The calls since the last time, with commas between them.
#[unsafe(no_mangle)]
extern "C" fn take_calls() -> *const c_char {
    CString::new(std::mem::take(&mut state().calls).join(", ")).unwrap().into_raw()
}

/// Has the next acquire tell whether OpenGL has reached this fence.
#[unsafe(no_mangle)]
extern "C" fn watch_fence(fence: Handle) {
    state().fence = Some(fence);
}

unsafe extern "C" fn device_info(
    device: Handle,
    what: u32,
    room: usize,
    to: *mut u8,
    size: *mut usize,
) -> i32 {
    if what != CL_DEVICE_EXTENSIONS {
        return unsafe { next!(GET_DEVICE_INFO, device, what, room, to, size) };
    }
    let mut own = [0u8; 8192];
    let status: i32 =
        unsafe { next!(GET_DEVICE_INFO, device, what, own.len(), own.as_mut_ptr(), NULL) };
    assert_eq!(status, 0);
    let own = CStr::from_bytes_until_nul(&own).unwrap().to_string_lossy();
    let all = format!("{own} {}\0", env::var("LAYER_EXTENSIONS").unwrap());
    unsafe { answer(all.as_bytes(), room, to, size) }
}

unsafe extern "C" fn function_for_platform(platform: Handle, name: *const c_char) -> Handle {
    if unsafe { CStr::from_ptr(name) } == c"clGetGLContextInfoKHR" {
        return gl_context_info as *const () as Handle;
    }
    unsafe { next!(FUNCTION_FOR_PLATFORM, platform, name) }
}

unsafe fn pairs(mut list: *const usize) -> Vec<[usize; 2]> {
    let mut pairs = Vec::new();
    unsafe {
        while !list.is_null() && *list != 0 {
            pairs.push([*list, *list.add(1)]);
            list = list.add(2);
        }
    }
    pairs.sort();
    pairs
}

/// The platform and the window system, if these are exactly the pairs for the current context.
fn current_context(pairs: &[[usize; 2]]) -> Option<(Handle, &'static str)> {
    let &[[CL_CONTEXT_PLATFORM, platform], [CL_GL_CONTEXT_KHR, context @ (1..)], display] = pairs
    else {
        return None;
    };
    let egl = (eglGetCurrentContext(), [CL_EGL_DISPLAY_KHR, eglGetCurrentDisplay()]);
    let glx = (glXGetCurrentContext(), [CL_GLX_DISPLAY_KHR, glXGetCurrentDisplay()]);
    let found = [(egl, "EGL"), (glx, "GLX")].into_iter().find(|own| own.0 == (context, display));
    found.map(|(_, system)| (platform, system))
}

/// The platform's last device, so that taking the first would be wrong.
fn driving_device(platform: Handle) -> Handle {
    let (mut devices, mut count, all) = ([NULL; 8], 0u32, u64::from(u32::MAX));
    let status: i32 =
        unsafe { next!(GET_DEVICE_IDS, platform, all, 8u32, devices.as_mut_ptr(), &raw mut count) };
    assert_eq!(status, 0);
    devices[count as usize - 1]
}

unsafe extern "C" fn gl_context_info(
    list: *const usize,
    what: u32,
    room: usize,
    to: *mut u8,
    size: *mut usize,
) -> i32 {
    match (current_context(&unsafe { pairs(list) }), env::var_os("LAYER_OTHER_GPU")) {
        _ if what != CL_CURRENT_DEVICE_FOR_GL_CONTEXT_KHR => CL_INVALID_VALUE,
        (Some((platform, _)), None) => unsafe {
            answer(&[driving_device(platform)], room, to, size)
        },
        _ => CL_INVALID_GL_SHAREGROUP_REFERENCE_KHR,
    }
}

unsafe fn fail(status: *mut i32, code: i32) -> Handle {
    unsafe { *status = code };
    NULL
}

unsafe extern "C" fn create_context(
    list: *const usize,
    count: u32,
    devices: *const Handle,
    notify: Handle,
    data: Handle,
    status: *mut i32,
) -> Handle {
    let pairs = unsafe { pairs(list) };
    if pairs.iter().all(|pair| pair[0] != CL_GL_CONTEXT_KHR) {
        return unsafe { next!(CREATE_CONTEXT, list, count, devices, notify, data, status) };
    }
    let Some((platform, system)) = current_context(&pairs) else {
        return unsafe { fail(status, CL_INVALID_GL_SHAREGROUP_REFERENCE_KHR) };
    };
    if unsafe { slice::from_raw_parts(devices, count as usize) } != [driving_device(platform)] {
        return unsafe { fail(status, CL_INVALID_OPERATION) };
    }
    let plain = [CL_CONTEXT_PLATFORM, platform, 0];
    let context =
        unsafe { next!(CREATE_CONTEXT, plain.as_ptr(), count, devices, notify, data, status) };
    state().sharing_contexts.push(context);
    state().calls.push(format!("{system} context"));
    context
}

fn remember(mem: Handle, name: u32, bytes: usize, size: Option<[usize; 2]>) -> Handle {
    let object = Object { name, bytes, size, is_acquired: false };
    state().objects.insert(mem, object);
    note("wrap", &object);
    mem
}

fn note(call: &str, object: &Object) {
    let kind = if object.size.is_some() { "texture" } else { "buffer" };
    state().calls.push(format!("{call} {kind}"));
}

unsafe extern "C" fn wrap_buffer(
    context: Handle,
    flags: u64,
    name: u32,
    status: *mut i32,
) -> Handle {
    if !state().sharing_contexts.contains(&context) {
        return unsafe { fail(status, CL_INVALID_CONTEXT) };
    }
    let mut bytes = 0;
    unsafe { glGetNamedBufferParameteriv(name, GL_BUFFER_SIZE, &mut bytes) };
    let mem = unsafe { next!(CREATE_BUFFER, context, flags, bytes as usize, NULL, status) };
    remember(mem, name, bytes as usize, None)
}

unsafe extern "C" fn wrap_texture(
    context: Handle,
    flags: u64,
    target: u32,
    level: i32,
    name: u32,
    status: *mut i32,
) -> Handle {
    if !state().sharing_contexts.contains(&context) || (target, level) != (GL_TEXTURE_2D, 0) {
        return unsafe { fail(status, CL_INVALID_CONTEXT) };
    }
    let [width, height] = GL_TEXTURE_WIDTH_AND_HEIGHT.map(|what| {
        let mut value = 0;
        unsafe { glGetTextureLevelParameteriv(name, 0, what, &mut value) };
        value as usize
    });
    let (format, description) =
        (CL_RGBA_UNORM_INT8, [CL_MEM_OBJECT_IMAGE2D, width, height, 0, 0, 0, 0, 0, 0]);
    let mem = unsafe {
        next!(CREATE_IMAGE, context, flags, format.as_ptr(), description.as_ptr(), NULL, status)
    };
    remember(mem, name, width * height * 4, Some([width, height]))
}

unsafe extern "C" fn release_mem_object(mem: Handle) -> i32 {
    let object = state().objects.remove(&mem);
    if let Some(object) = object {
        note(if object.is_acquired { "free acquired" } else { "free" }, &object);
    }
    unsafe { next!(RELEASE_MEM_OBJECT, mem) }
}

unsafe extern "C" fn acquire(
    queue: Handle,
    count: u32,
    list: *const Handle,
    _: u32,
    _: Handle,
    _: Handle,
) -> i32 {
    let fence = state().fence.take();
    if let Some(fence) = fence {
        let is_busy = glClientWaitSync(fence, 0, 0) == GL_TIMEOUT_EXPIRED;
        state().calls.push(if is_busy { "OpenGL busy" } else { "OpenGL done" }.into());
    }
    unsafe { hand_over(queue, slice::from_raw_parts(list, count as usize), true) }
}

unsafe extern "C" fn release(
    queue: Handle,
    count: u32,
    list: *const Handle,
    _: u32,
    _: Handle,
    _: Handle,
) -> i32 {
    unsafe { hand_over(queue, slice::from_raw_parts(list, count as usize), false) }
}

unsafe fn hand_over(queue: Handle, list: &[Handle], to_opencl: bool) -> i32 {
    for &mem in list {
        let object = match state().objects.get_mut(&mem) {
            Some(object) if object.is_acquired != to_opencl => {
                object.is_acquired = to_opencl;
                *object
            }
            _ => return CL_INVALID_OPERATION,
        };
        note(if to_opencl { "acquire" } else { "release" }, &object);
        let Object { name, bytes, size, .. } = object;
        let mut contents = vec![0u8; bytes];
        let (data, blocks, no_waits) = (contents.as_mut_ptr(), 1u32, 0u32);
        let status: i32 = unsafe {
            match (to_opencl, size) {
                (true, None) => glGetNamedBufferSubData(name, 0, bytes, data),
                (true, Some(_)) => {
                    glGetTextureImage(name, 0, GL_RGBA, GL_UNSIGNED_BYTE, bytes as i32, data)
                }
                (false, _) => {}
            }
            let status = match size {
                None => {
                    let call = if to_opencl { WRITE_BUFFER } else { READ_BUFFER };
                    next!(call, queue, mem, blocks, 0usize, bytes, data, no_waits, NULL, NULL)
                }
                Some([width, height]) => {
                    let call = if to_opencl { WRITE_IMAGE } else { READ_IMAGE };
                    let (origin, region) = ([0usize; 3], [width, height, 1]);
                    let (origin, region) = (ptr::from_ref(&origin), ptr::from_ref(&region));
                    next!(
                        call, queue, mem, blocks, origin, region, 0usize, 0usize, data, no_waits,
                        NULL, NULL
                    )
                }
            };
            match (to_opencl, size.map(|size| size.map(|extent| extent as i32))) {
                (false, None) => glNamedBufferSubData(name, 0, bytes, data),
                (false, Some([width, height])) => glTextureSubImage2D(
                    name,
                    0,
                    0,
                    0,
                    width,
                    height,
                    GL_RGBA,
                    GL_UNSIGNED_BYTE,
                    data,
                ),
                (true, _) => {}
            }
            status
        };
        assert_eq!(status, 0);
    }
    0
}

unsafe extern "C" fn set_kernel_arg(
    kernel: Handle,
    index: u32,
    size: usize,
    value: *const Handle,
) -> i32 {
    let may_be_memory = size == size_of::<Handle>() && !value.is_null();
    let mem = if may_be_memory { unsafe { value.read_unaligned() } } else { NULL };
    state().arguments.insert((kernel, index), mem);
    unsafe { next!(SET_KERNEL_ARG, kernel, index, size, value) }
}

unsafe extern "C" fn launch(
    queue: Handle,
    kernel: Handle,
    dimensions: u32,
    offset: Handle,
    global: Handle,
    local: Handle,
    count: u32,
    waits: Handle,
    event: Handle,
) -> i32 {
    let shared: Vec<Object> = {
        let state = state();
        let arguments = state.arguments.range((kernel, 0)..=(kernel, u32::MAX));
        arguments.filter_map(|(_, mem)| state.objects.get(mem).copied()).collect()
    };
    if shared.iter().any(|object| !object.is_acquired) {
        return CL_INVALID_OPERATION;
    }
    // One launch may reach the driver in several parts.
    if !shared.is_empty() && state().calls.last().is_none_or(|last| last != "launch") {
        state().calls.push("launch".into());
    }
    unsafe {
        next!(
            ND_RANGE_KERNEL,
            queue,
            kernel,
            dimensions,
            offset,
            global,
            local,
            count,
            waits,
            event
        )
    }
}

/// Only a wait that follows a release is of interest.
unsafe extern "C" fn finish(queue: Handle) -> i32 {
    if state().calls.last().is_some_and(|last| last.starts_with("release")) {
        state().calls.push("finish".into());
    }
    unsafe { next!(FINISH, queue) }
}
