//! Small transfers, through buffers in host memory that a device reaches over the bus.
//!
//! Mapping such a buffer copies nothing. So a kernel that works in one needs no command besides its
//! launch, and each command costs as much as a small image's transfer.

use std::ffi::c_void;
use std::fmt::Display;
use std::ptr::null_mut;

use cl3::memory::{
    CL_MAP_READ, CL_MAP_WRITE, CL_MAP_WRITE_INVALIDATE_REGION, CL_MEM_ALLOC_HOST_PTR,
    CL_MEM_READ_WRITE,
};
use opencl3::types::{cl_context, cl_mem};
use opencv::core::Mat;
use opencv::prelude::*;

use super::host_copy::copy_rows;
use super::job::{DESTINATION, Job};
use super::layout::{Shape, View};
use super::transfer::{Direction, Route};
use crate::context::{Home, Mem, runtime};
use crate::error::{During, Result, check_status};
use crate::pixel::PixelType;

/// Larger images gain more from being relayed in pieces.
pub(super) const MAPPED_BYTES: usize = 4 << 20;
/// A kernel may read its source more than once, and pays for the bus each time.
const READ_IN_PLACE_BYTES: usize = 1 << 20;

/// `clCreateBufferNV`, and its `CL_MEM_LOCATION_HOST_NV`.
type CreateBufferNv =
    unsafe extern "system" fn(cl_context, u64, u64, usize, *mut c_void, *mut i32) -> cl_mem;
const LOCATION_HOST_NV: u64 = 1;

impl Job<'_> {
    /// Keeps `Mat`s out of host memory. Only our own kernels are known to visit each pixel a few
    /// times, in order and without atomics.
    pub fn expect_callers_kernel(&mut self) {
        self.runs_callers_kernel = true;
    }

    /// The scratch image that kernels use in place of `mat`.
    pub(super) fn stand_in(
        &mut self,
        mat: &Mat,
        shape: Shape,
        direction: Direction,
        role: &dyn Display,
    ) -> Result<View> {
        let stays_on_host = !self.runs_callers_kernel
            && self.route(mat.data(), shape) == Route::Mapped
            && (direction == Direction::ToHost || shape.bytes() <= READ_IN_PLACE_BYTES);
        self.scratch_image_in(if stays_on_host { Home::Host } else { Home::Device }, shape, role)
    }

    /// Whether kernels reach this view over the bus.
    pub fn is_on_host(&self, view: &View) -> bool {
        self.scratch.iter().any(|own| own.mem.get() == view.mem && own.home == Home::Host)
    }

    /// `view`, or a copy on the device if it [is on the host](Self::is_on_host).
    pub fn off_host(&mut self, view: View) -> Result<View> {
        if self.is_on_host(&view) { self.duplicate(&view) } else { Ok(view) }
    }

    /// A few bytes for a kernel to write and the host to [`fetch`](Self::fetch).
    pub fn report(&mut self, bytes: usize) -> Result<View> {
        let home = if self.is_across_a_bus() { Home::Host } else { Home::Device };
        self.scratch_image_in(home, Shape::new(1, bytes, PixelType::BYTE), DESTINATION)
    }

    /// # Safety
    /// `data` holds the view's rows, `step` bytes apart, and is writable for `ToHost`.
    pub(super) unsafe fn through_mapping(
        &self,
        view: &View,
        data: *mut u8,
        step: usize,
        direction: Direction,
    ) -> Result<()> {
        if self.is_on_host(view) {
            // SAFETY: passed on to the caller.
            return unsafe { self.copy_mapped(view, data, step, direction) };
        }
        let scratch = self.take_scratch(Home::Host, view.shape().bytes())?;
        let near = View::new(scratch.mem.get(), view.shape().packed());
        if direction == Direction::ToHost {
            self.copy(view, &near)?;
        }
        // SAFETY: passed on to the caller.
        unsafe { self.copy_mapped(&near, data, step, direction) }?;
        if direction == Direction::ToDevice {
            self.copy(&near, view)?;
        }
        self.put_back(scratch);
        Ok(())
    }

    /// # Safety
    /// As for `through_mapping`.
    unsafe fn copy_mapped(
        &self,
        view: &View,
        data: *mut u8,
        step: usize,
        direction: Direction,
    ) -> Result<()> {
        let access = match direction {
            Direction::ToDevice if view.layout.is_packed() => CL_MAP_WRITE_INVALIDATE_REGION,
            Direction::ToDevice => CL_MAP_WRITE,
            Direction::ToHost => CL_MAP_READ,
        };
        // SAFETY: the mapping covers the view, and waits for every command that uses its buffer.
        unsafe {
            let mapped = self.map(view.mem, view.layout.end(), access, true)?;
            let buffer = (mapped.cast::<u8>().add(view.layout.offset), view.layout.step);
            let (from, to) = direction.order((data, step), buffer);
            copy_rows(from, to, view.shape(), direction);
            self.unmap(view.mem, mapped)
        }
    }

    pub(super) fn allocate_on_host(&self, bytes: usize) -> Result<Mem> {
        let (context, flags) = (self.ctx().as_raw(), CL_MEM_READ_WRITE);
        // SAFETY: the context is live, there is no host pointer, and the new buffer is ours.
        unsafe {
            let Some(create) = self.nvidia_allocator()? else {
                return Mem::create(context, flags | CL_MEM_ALLOC_HOST_PTR, bytes, null_mut());
            };
            let mut status = 0;
            let mem = create(context, flags, LOCATION_HOST_NV, bytes, null_mut(), &raw mut status);
            check_status("clCreateBufferNV", status).map(|()| Mem::adopt(mem))
        }
    }

    /// With the standard flag, NVIDIA's driver keeps a second copy on the device.
    fn nvidia_allocator(&self) -> Result<Option<CreateBufferNv>> {
        if !self.device().extensions.iter().any(|name| name == "cl_nv_create_buffer") {
            return Ok(None);
        }
        let platform = self.device().to_opencl3().platform().during("clGetDeviceInfo")?;
        let name = c"clCreateBufferNV".as_ptr();
        // SAFETY: the platform is live, and the extension gives the function this type.
        unsafe {
            let address = runtime()?.clGetExtensionFunctionAddressForPlatform(platform, name);
            let address = address.unwrap_or_default();
            Ok(std::mem::transmute::<*mut c_void, Option<CreateBufferNv>>(address))
        }
    }
}
