//! Allocation when memory is short.

use std::fmt::Display;
use std::time::Duration;

use cl3::error_codes::{
    CL_MEM_OBJECT_ALLOCATION_FAILURE, CL_OUT_OF_HOST_MEMORY, CL_OUT_OF_RESOURCES,
};
use cl3::memory::{CL_MEM_ALLOC_HOST_PTR, CL_MEM_READ_WRITE};
use opencv::core::{AccessFlag, StsNoMem, UMat, UMatUsageFlags};
use opencv::prelude::*;

use super::job::Job;
use super::layout::Shape;
use crate::device::DeviceKind;
use crate::error::{Error, ImageProblem, Result};

/// Before each further try. PoCL frees a buffer a moment after its last command is seen to end.
const PAUSES_MS: [u64; 5] = [0, 1, 4, 16, 80];

impl Job<'_> {
    /// PoCL allocates an ordinary buffer at its first use, and aborts if it cannot. Asked for host
    /// memory, which on a CPU is the same memory, it allocates at once and reports a failure.
    fn asks_for_host_memory(&self) -> bool {
        self.queue().is_pocl() && self.device().kind == DeviceKind::Cpu
    }

    /// The flags of a new buffer or image object.
    pub(super) fn memory_flags(&self) -> u64 {
        CL_MEM_READ_WRITE | if self.asks_for_host_memory() { CL_MEM_ALLOC_HOST_PTR } else { 0 }
    }

    /// An image on the device, with undefined pixels.
    pub(super) fn new_umat(&self, shape: Shape, role: &dyn Display) -> Result<UMat> {
        let usage = match self.asks_for_host_memory() {
            true => UMatUsageFlags::USAGE_ALLOCATE_HOST_MEMORY,
            false => UMatUsageFlags::USAGE_DEFAULT,
        };
        self.making_room(shape.bytes(), role, || {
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
        &self,
        bytes: usize,
        role: &dyn Display,
        mut allocate: impl FnMut() -> Result<T>,
    ) -> Result<T> {
        let mut attempt =
            || Some(allocate()).filter(|outcome| !outcome.as_ref().is_err_and(is_shortage));
        if let Some(outcome) = attempt() {
            return outcome;
        }
        self.ctx().make_room()?;
        let mut retries = PAUSES_MS.into_iter().map(Duration::from_millis).map(std::thread::sleep);
        retries
            .find_map(|()| attempt())
            .unwrap_or_else(|| Err(ImageProblem::OutOfMemory(bytes).of(role)))
    }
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
            ctx.job(|job| job.scratch(1024).and(check_status("a launch", status))).unwrap_err();
            ctx.scratch_bytes()
        };
        assert_eq!(kept_after(cl3::error_codes::CL_INVALID_VALUE), 1024);
        assert_eq!(kept_after(CL_MEM_OBJECT_ALLOCATION_FAILURE), 0);
    }
}
