//! New memory on a device, with further tries when it is short.

use std::fmt::Display;
use std::ptr::null_mut;
use std::time::Duration;

use cl3::error_codes::{
    CL_MEM_OBJECT_ALLOCATION_FAILURE, CL_OUT_OF_HOST_MEMORY, CL_OUT_OF_RESOURCES,
};
use cl3::memory::{CL_MEM_ALLOC_HOST_PTR, CL_MEM_READ_WRITE};
use opencv::core::{AccessFlag, StsNoMem, UMat, UMatUsageFlags};
use opencv::prelude::*;

use super::layout::Shape;
use super::queue_ref::QueueRef;
use crate::context::{Home, Mem};
use crate::device::Device;
use crate::error::{Error, ImageProblem, Result};
use crate::workarounds::{nvidia, pocl};

/// The flags of a new buffer or image object.
pub(super) fn flags(device: &Device) -> u64 {
    CL_MEM_READ_WRITE | if pocl::needs_host_memory_flag(device) { CL_MEM_ALLOC_HOST_PTR } else { 0 }
}

/// A buffer with undefined contents.
pub(super) fn buffer(queue: QueueRef<'_>, home: Home, bytes: usize) -> Result<Mem> {
    let (ctx, device) = (queue.ctx(), queue.device());
    // SAFETY: the context is live, and there is no host pointer.
    let create = |flags| unsafe { Mem::create(ctx.as_raw(), flags, bytes.max(1), null_mut()) };
    making_room(queue, bytes, &"an intermediate buffer", || match home {
        Home::Device => create(flags(device)),
        Home::Host => nvidia::host_buffer(ctx, device, bytes)?
            .map_or_else(|| create(CL_MEM_READ_WRITE | CL_MEM_ALLOC_HOST_PTR), Ok),
    })
}

/// An image on the device, with undefined pixels.
pub(super) fn umat(queue: QueueRef<'_>, shape: Shape, role: &dyn Display) -> Result<UMat> {
    let usage = match pocl::needs_host_memory_flag(queue.device()) {
        true => UMatUsageFlags::USAGE_ALLOCATE_HOST_MEMORY,
        false => UMatUsageFlags::USAGE_DEFAULT,
    };
    making_room(queue, shape.bytes(), role, || {
        // SAFETY: callers have the device write every pixel before anything reads one.
        let fresh = unsafe { UMat::new_nd(&shape.sizes(), shape.pixel.typ(), usage) }?;
        // OpenCV falls back to host memory without a word.
        match fresh.handle(AccessFlag::ACCESS_READ)?.is_null() {
            true => Err(ImageProblem::OutOfMemory(shape.bytes()).of(role)),
            false => Ok(fresh),
        }
    })
}

/// Calls `allocate` and, if memory is short, again with all idle scratch memory freed.
pub(super) fn making_room<T>(
    queue: QueueRef<'_>,
    bytes: usize,
    role: &dyn Display,
    mut allocate: impl FnMut() -> Result<T>,
) -> Result<T> {
    let mut attempt =
        || Some(allocate()).filter(|outcome| !outcome.as_ref().is_err_and(is_shortage));
    if let Some(outcome) = attempt() {
        return outcome;
    }
    queue.ctx().make_room()?;
    let pauses = pocl::PAUSES_FOR_FREEING_MS.into_iter().map(Duration::from_millis);
    pauses
        .map(std::thread::sleep)
        .find_map(|()| attempt())
        .unwrap_or_else(|| Err(ImageProblem::OutOfMemory(bytes).of(role)))
}

pub(super) fn is_shortage(error: &Error) -> bool {
    match error {
        Error::OpenCl { status, .. } => matches!(
            *status,
            CL_MEM_OBJECT_ALLOCATION_FAILURE | CL_OUT_OF_RESOURCES | CL_OUT_OF_HOST_MEMORY
        ),
        Error::OpenCv(error) => error.code == StsNoMem,
        Error::Image { problem: ImageProblem::OutOfMemory(_), .. } => true,
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Context, check_status};

    #[test]
    fn a_shortage_that_shows_only_at_a_launch_frees_the_scratch_memory() {
        // A context of its own, since other tests use scratch memory too.
        let platforms = crate::platforms().unwrap();
        let platform = platforms.iter().find(|own| own.preferred_device().is_some()).unwrap();
        let ctx = Context::on_platform(platform).unwrap();
        let kept_after = |status| {
            ctx.job(|job| job.scratch.buffer(1024).and(check_status("a launch", status)))
                .unwrap_err();
            ctx.scratch_bytes()
        };
        assert_eq!(kept_after(cl3::error_codes::CL_INVALID_VALUE), 1024);
        assert_eq!(kept_after(CL_MEM_OBJECT_ALLOCATION_FAILURE), 0);
    }
}
