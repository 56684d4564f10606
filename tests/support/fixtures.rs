//! Kernels, images and OpenCL objects that several topics use.

use std::ptr::null_mut;

use bytemuck::Pod;
use cvcl::{Context, Input, Kernel, Output};
use fastrand::Rng;
use opencl3::memory::{Buffer, CL_MEM_COPY_HOST_PTR, CL_MEM_READ_WRITE};
use opencl3::types::{CL_BLOCKING, cl_device_id};
use opencv::core::{self, CV_8UC1, Mat, OpenCLExecutionContext, Rect, Size};
use opencv::prelude::*;

use super::{context, noise};

/// `invert` works on bytes, so it is a kernel for 8UC1.
pub const INVERT: &str = "
    __kernel void invert(__global const uchar* src, int src_step, int src_offset,
                         __global uchar* dst, int dst_step, int dst_offset, int rows, int cols) {
        int x = get_global_id(0), y = get_global_id(1);
        if (x >= cols || y >= rows) return;
        dst[dst_offset + y * dst_step + x] = ~src[src_offset + y * src_step + x];
    }";

const SPIN: &str = "
    __kernel void spin(__global uint* state, int rounds) {
        uint value = state[0];
        for (int i = 0; i < rounds; i++) value = value * 1664525u + (value >> 15) + 1u;
        state[0] = value;
    }";

pub const SIZE: Size = Size::new(13, 7);

/// A region of a [`SIZE`] image, away from every edge.
pub const REGION: Rect = Rect::new(3, 2, 7, 4);

pub fn kernel(source: &str, name: &str) -> Kernel {
    context().program(source).build().unwrap().kernel(name).unwrap()
}

/// Noise of [`SIZE`], the same for the same seed.
pub fn sample(seed: u64, typ: i32) -> Mat {
    noise(&mut Rng::with_seed(seed), SIZE, typ)
}

pub fn gray(seed: u64) -> Mat {
    sample(seed, CV_8UC1)
}

/// A continuous copy of part of `mat`.
pub fn crop(mat: &Mat, region: Rect) -> Mat {
    mat.roi(region).unwrap().try_clone().unwrap()
}

/// A copy of `background` with `patch` in `region`.
pub fn pasted(background: &Mat, patch: &Mat, region: Rect) -> Mat {
    let mut whole = background.clone();
    patch.copy_to(&mut whole.roi_mut(region).unwrap()).unwrap();
    whole
}

/// A copy of `mat` with every channel of every pixel passed through `change`.
pub fn mapped<T: Pod>(mat: &Mat, change: impl Fn(T) -> T) -> Mat {
    let mut copy = mat.clone();
    let values = bytemuck::cast_slice_mut(copy.data_bytes_mut().unwrap());
    values.iter_mut().for_each(|value| *value = change(*value));
    copy
}

pub fn inverted(mat: &Mat) -> Mat {
    mapped(mat, |byte: u8| !byte)
}

/// [`INVERT`] between two 8UC1 images of one size.
pub fn invert(
    source: &impl Input,
    destination: &mut impl Output,
    ctx: &Context,
) -> cvcl::Result<()> {
    // SAFETY: the kernel guards its edges, and callers pass images of one size.
    unsafe { cvcl::scan_kernel_into(source, destination, INVERT, "invert", ctx) }
}

#[track_caller]
pub fn assert_usable(ctx: &Context) {
    let mut result = core::UMat::new_def();
    invert(&super::upload(&gray(0)), &mut result, ctx).unwrap();
    super::assert_same(&super::download(&result), &inverted(&gray(0)), "a later call");
}

/// Keeps this thread's queue busy for tens of milliseconds, so that what is queued next is still
/// pending when a test goes on.
pub fn stall(ctx: &Context) {
    let spin = ctx.program(SPIN).build().unwrap().kernel("spin").unwrap();
    let mut state = buffer_of(&[1u32], ctx);
    // SAFETY: one work-item uses the buffer's one value.
    unsafe { spin.launch().buffer_mut(&mut state).arg(30_000_000).global([1]).run() }.unwrap();
    ctx.queue().unwrap().flush().unwrap();
}

pub fn buffer_of<T: Pod>(values: &[T], ctx: &Context) -> Buffer<T> {
    let (flags, data) = (CL_MEM_READ_WRITE | CL_MEM_COPY_HOST_PTR, values.as_ptr().cast_mut());
    // SAFETY: the values are copied before the call returns.
    unsafe { Buffer::create(&ctx.to_opencl3().unwrap(), flags, values.len(), data.cast()) }.unwrap()
}

pub fn read_buffer<T: Pod>(buffer: &Buffer<T>, count: usize, ctx: &Context) -> Vec<T> {
    let (mut values, queue) = (vec![T::zeroed(); count], ctx.queue().unwrap());
    // SAFETY: the read blocks.
    unsafe { queue.enqueue_read_buffer(buffer, CL_BLOCKING, 0, &mut values, &[]) }.unwrap();
    values
}

/// A context that OpenCV did not make, as OpenCV's type. Nothing is bound to it.
pub fn new_opencv_context(devices: &[cl_device_id]) -> core::Context {
    let raw = opencl3::context::Context::from_devices(devices, &[], None, null_mut());
    // SAFETY: the context is live, and OpenCV retains it.
    unsafe { core::Context::from_handle(raw.as_ref().unwrap().get()) }.unwrap()
}

/// A second context on the default device.
pub fn other_context() -> Context {
    Context::try_from(new_opencv_context(&[context().device().id()])).unwrap()
}

/// Gives this thread another queue through OpenCV alone.
pub fn bind_own_queue() {
    OpenCLExecutionContext::get_current()
        .unwrap()
        .clone_with_new_queue_1()
        .unwrap()
        .bind()
        .unwrap();
}

pub fn on_new_thread<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    std::thread::scope(|scope| scope.spawn(work).join().unwrap())
}
