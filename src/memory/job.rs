//! One call's use of the queue: the images it holds, and what must happen before it returns.

use std::fmt::Display;
use std::panic::Location;

use cl3::memory::{
    CL_MEM_CONTEXT, CL_MEM_COPY_HOST_PTR, CL_MEM_FLAGS, CL_MEM_HOST_PTR, CL_MEM_READ_ONLY,
    CL_MEM_READ_WRITE, CL_MEM_SIZE, CL_MEM_USE_HOST_PTR, CL_MEM_WRITE_ONLY,
};
use opencl3::types::cl_mem;
use opencv::core::{AccessFlag, Mat, UMat};
use opencv::prelude::*;
use smallvec::SmallVec;

use super::image::{HeaderMut, Image, ImageMut, Input};
use super::layout::{Layout, Shape, View};
use super::shortage::is_shortage;
use super::sub_buffers::{parent_of, refuse_shared_bytes};
use super::transfer::{Direction, Route};
use crate::context::{
    Context, Entered, Event, Mem, RawHandle, Scratch, Touch, Touches, TrackedQueue, log_failure,
    mem_info,
};
use crate::device::{Device, DeviceKind};
use crate::error::{ImageProblem, Result};
use crate::pixel::PixelType;

pub(crate) const SOURCE: &dyn Display = &"the source";
pub(crate) const DESTINATION: &dyn Display = &"the destination";

/// Kernels may assume that a buffer starts on a boundary fit for `float16`.
const SHARED_HOST_ALIGNMENT: usize = 64;

/// OpenCV rounds small buffers up to this.
const OPENCV_PADDING: usize = 4096;

/// Host memory that serves as a device buffer.
struct Lent {
    mem: cl_mem,
    /// Set if we made the buffer, from a `Mat`.
    ours: Option<Mem>,
    bytes: std::ops::Range<usize>,
    written: bool,
}

impl Lent {
    fn meets(&self, bytes: &std::ops::Range<usize>) -> bool {
        self.bytes.start < bytes.end && bytes.start < self.bytes.end
    }
}

/// Images borrowed for `'a` stay borrowed until the job has ended.
pub(crate) struct Job<'a> {
    ctx: &'a Context,
    entered: Entered,
    other_queues: Vec<std::sync::Arc<TrackedQueue>>,
    touches: Touches,
    has_sub_buffers: bool,
    pub(super) scratch: SmallVec<[Scratch; 8]>,
    lent: Vec<Lent>,
    downloads: Vec<(View, &'a mut Mat)>,
    /// The device may still be using host memory that is only borrowed.
    must_wait: bool,
    /// It is done with the other host memory that it reads once this completes.
    uploaded: Option<Event>,
    pub(super) runs_callers_kernel: bool,
}

impl Context {
    /// Runs `work` on the calling thread's queue, then brings back any `Mat` that it wrote.
    #[track_caller]
    pub(crate) fn job<'a, T>(&'a self, work: impl FnOnce(&mut Job<'a>) -> Result<T>) -> Result<T> {
        let caller = Location::caller();
        let run = || {
            let mut job = Job::begin(self)?;
            let result = work(&mut job)?;
            job.end()?;
            Ok(result)
        };
        run().map_err(|error: crate::Error| {
            // A driver that allocates at first use reports this late. A second try has more room.
            if is_shortage(&error) {
                self.release_scratch();
            }
            error.at(caller)
        })
    }
}

impl<'a> Job<'a> {
    fn begin(ctx: &'a Context) -> Result<Self> {
        let entered = ctx.enter()?;
        let job = Self {
            ctx,
            other_queues: ctx.other_queues(&entered.queue),
            entered,
            touches: Touches::new(),
            has_sub_buffers: false,
            scratch: SmallVec::new(),
            lent: Vec::new(),
            downloads: Vec::new(),
            must_wait: false,
            uploaded: None,
            runs_callers_kernel: false,
        };
        for other in job.queues_in_lockstep() {
            job.queue().wait_for(&other.mark()?)?;
        }
        Ok(job)
    }

    /// Queues that threads got from OpenCV, perhaps unknowingly. We cannot see OpenCV's calls on
    /// them, so each of our calls comes after all their earlier work and before all their later.
    fn queues_in_lockstep(&self) -> impl Iterator<Item = &TrackedQueue> {
        let queues = self.other_queues.iter().map(|queue| &**queue);
        queues.filter(|other| !other.is_worker && !self.queue().is_worker)
    }

    fn end(&mut self) -> Result<()> {
        for (view, mat) in std::mem::take(&mut self.downloads) {
            self.download(&view, mat)?;
        }
        for lent in self.lent.iter().filter(|lent| lent.written && lent.ours.is_some()) {
            self.publish_to_host(lent.mem, lent.bytes.len())?;
        }
        self.uploaded.take().as_ref().map_or(Ok(()), Event::wait)?;
        if std::mem::take(&mut self.must_wait) {
            return self.queue().finish();
        }
        // Asked again: a queue added since `begin` may have missed this call's commands.
        self.other_queues = self.ctx.other_queues(self.queue());
        if self.ctx.pool_is_on() || !self.other_queues.is_empty() {
            let done = self.queue().mark()?;
            self.queues_in_lockstep().try_for_each(|other| other.wait_for(&done))?;
            self.entered.queue.record(done, std::mem::take(&mut self.touches))?;
        }
        self.queue().throttle()
    }

    pub fn ctx(&self) -> &'a Context {
        self.ctx
    }

    pub fn queue(&self) -> &TrackedQueue {
        &self.entered.queue
    }

    pub fn device(&self) -> &'a Device {
        &self.ctx.devices()[self.queue().device]
    }

    pub fn read(&mut self, image: Image<'a>, role: &dyn Display) -> Result<View> {
        let layout = image.layout(role)?;
        match image {
            Image::Device(umat) => match image.mapped_bytes() {
                Some(bytes) => self.copy_of_mapped(umat, layout, bytes, role),
                None => self.own_buffer(umat, layout, false, role),
            },
            Image::Host(mat) => match self.lend(mat, layout, false, role)? {
                Some(view) => Ok(view),
                // SAFETY: the image is borrowed for the job.
                None => unsafe { self.staged(mat, role) },
            },
        }
    }

    /// An image that keeps its pixels wherever the device does not write.
    pub fn update(&mut self, image: ImageMut<'a>, role: &dyn Display) -> Result<View> {
        let layout = image.image().layout(role)?;
        self.writable(image, layout, true, role)
    }

    pub(super) fn writable(
        &mut self,
        image: ImageMut<'a>,
        layout: Layout,
        keep: bool,
        role: &dyn Display,
    ) -> Result<View> {
        let mat = match image.header {
            HeaderMut::Device(umat) => return self.own_buffer(umat, layout, true, role),
            HeaderMut::Host(mat) => mat,
        };
        if let Some(view) = self.lend(mat, layout, true, role)? {
            return Ok(view);
        }
        let view = match keep {
            // SAFETY: the image is borrowed for the job.
            true => unsafe { self.staged(mat, role) }?,
            false => self.stand_in(mat, layout.shape, Direction::ToHost, role)?,
        };
        self.downloads.push((view, mat));
        Ok(view)
    }

    /// OpenCV maps for writing whatever was asked, so the host has the true pixels and no kernel
    /// may use the buffer. All of it is copied, to keep a region's offset and surroundings.
    fn copy_of_mapped(
        &mut self,
        umat: &UMat,
        layout: Layout,
        bytes: usize,
        role: &dyn Display,
    ) -> Result<View> {
        let copy = self.scratch_image(Shape::new(1, bytes, PixelType::BYTE), role)?;
        let mapping = umat.get_mat(AccessFlag::ACCESS_READ)?;
        let start = mapping.datastart().cast_mut();
        // SAFETY: the mapping is of the whole buffer, and outlasts the transfer.
        unsafe { self.transfer(&copy, start, &copy.layout, Direction::ToDevice) }?;
        Ok(View { layout, ..copy })
    }

    /// A `UMat` where it lies.
    pub(super) fn own_buffer(
        &mut self,
        umat: &UMat,
        layout: Layout,
        writes: bool,
        role: &dyn Display,
    ) -> Result<View> {
        layout.check_reach().map_err(|problem| problem.of(role))?;
        // Asked anew each time: it uploads pending host changes and marks the host copy stale.
        let access = if writes { AccessFlag::ACCESS_RW } else { AccessFlag::ACCESS_READ };
        let mem = umat.handle(access).map_err(|_| ImageProblem::Mapped.of(role))?;
        if mem.is_null() {
            self.check_limits(layout.shape, role)?;
            return Err(ImageProblem::NoDeviceBuffer.of(role));
        }
        // A `Mat::get_umat` result writes back when its last reference goes, so we never hold one.
        let is_temporary = self.touch(mem, writes, role)?;
        if self.ctx.pool_is_on()
            && !is_temporary
            && let Some(touch) = self.touches.last_mut()
        {
            touch.keep_alive = Some(UMat::copy(umat)?);
        }
        Ok(self.view(mem, layout))
    }

    /// An image in a caller's buffer, once that is [touched](Self::touch).
    pub fn view(&self, mem: cl_mem, layout: Layout) -> View {
        let lent = self.lent.iter().find(|lent| lent.mem == mem);
        View { mem, layout, skew: lent.map_or(0, |lent| lent.bytes.start % SHARED_HOST_ALIGNMENT) }
    }

    /// Checks a caller's memory object and orders its use after other queues'. Returns whether it
    /// was made from host memory.
    pub fn touch(&mut self, mem: cl_mem, writes: bool, role: &dyn Display) -> Result<bool> {
        if mem_info(mem, CL_MEM_CONTEXT)?.to_ptr() != self.ctx.as_raw() as isize {
            return Err(ImageProblem::ForeignContext.of(role));
        }
        let flags = mem_info(mem, CL_MEM_FLAGS)?.to_ulong();
        let (forbidding, problem) = match writes {
            true => (CL_MEM_READ_ONLY, "is written, but its buffer was created CL_MEM_READ_ONLY"),
            false => (CL_MEM_WRITE_ONLY, "may be read, but was created CL_MEM_WRITE_ONLY"),
        };
        if flags & forbidding != 0 {
            return Err(ImageProblem::Shape(problem.into()).of(role));
        }
        if flags & CL_MEM_USE_HOST_PTR != 0 {
            self.note_host_memory(mem, writes, role)?;
        }
        self.has_sub_buffers |= parent_of(mem)?.is_some();
        if self.has_sub_buffers {
            refuse_shared_bytes(mem, writes, &self.touches, role)?;
        }
        self.other_queues
            .iter()
            .try_for_each(|other| other.hold_back(self.queue(), mem, writes))?;
        self.touches.push(Touch { mem: RawHandle(mem), writes, keep_alive: None });
        Ok(flags & (CL_MEM_USE_HOST_PTR | CL_MEM_COPY_HOST_PTR) != 0)
    }

    /// Two buffers over the same host bytes have no defined contents once either is written.
    fn note_host_memory(&mut self, mem: cl_mem, written: bool, role: &dyn Display) -> Result<()> {
        let start = mem_info(mem, CL_MEM_HOST_PTR)?.to_ptr() as usize;
        let bytes = start..start + mem_info(mem, CL_MEM_SIZE)?.to_size();
        let races =
            |lent: &Lent| lent.mem != mem && (written || lent.written) && lent.meets(&bytes);
        if self.lent.iter().any(races) {
            let problem = "is a second buffer over another argument's host memory, and one of \
                them is written; call get_umat once and use regions of its result, or copy one";
            return Err(ImageProblem::Shape(problem.into()).of(role));
        }
        self.must_wait = true;
        self.lent.push(Lent { mem, ours: None, bytes, written });
        Ok(())
    }

    /// Lets a CPU device work directly on a `Mat`'s memory, where that is allowed.
    fn lend(
        &mut self,
        mat: &Mat,
        layout: Layout,
        written: bool,
        role: &dyn Display,
    ) -> Result<Option<View>> {
        self.check_limits(layout.shape, role)?;
        let start = mat.data() as usize;
        let bytes = start..start + layout.end();
        if self.device().kind != DeviceKind::Cpu
            || self.is_across_a_bus()
            || !layout.is_continuous()
            || !start.is_multiple_of(SHARED_HOST_ALIGNMENT)
            || self.lent.iter().any(|lent| lent.meets(&bytes))
        {
            return Ok(None);
        }
        let flags =
            CL_MEM_USE_HOST_PTR | if written { CL_MEM_READ_WRITE } else { CL_MEM_READ_ONLY };
        self.must_wait = true;
        // SAFETY: the `Mat` is borrowed until the job ends, and the job waits for the device.
        let mem = unsafe {
            Mem::create(self.ctx.as_raw(), flags, bytes.len(), mat.data().cast_mut().cast())
        }?;
        let view = View::new(mem.get(), layout.shape.packed());
        self.lent.push(Lent { mem: view.mem, ours: Some(mem), bytes, written });
        Ok(Some(view))
    }

    /// A copy of `mat` that kernels can use.
    ///
    /// # Safety
    /// Its pixels last until the job ends.
    pub(super) unsafe fn staged(&mut self, mat: &Mat, role: &dyn Display) -> Result<View> {
        let layout = Image::Host(mat).layout(role)?;
        let view = self.stand_in(mat, layout.shape, Direction::ToDevice, role)?;
        if self.route(mat.data(), layout.shape) != Route::Driver {
            return self.upload(mat, &view).map(|()| view);
        }
        // Should anything here fail, the job ends by waiting for the whole queue.
        let had_to_wait = std::mem::replace(&mut self.must_wait, true);
        // SAFETY: the pixels last until the job ends, and it waits for this event.
        unsafe {
            self.queue_transfer(&view, mat.data().cast_mut(), &layout, Direction::ToDevice, false)
        }?;
        (self.uploaded, self.must_wait) = (Some(self.queue().mark()?), had_to_wait);
        Ok(view)
    }

    /// Refuses an image that no buffer on this device can hold, or no kernel address.
    pub fn check_limits(&self, shape: Shape, role: &dyn Display) -> Result<()> {
        let (bytes, limit) = (shape.bytes() as u64, self.device().max_allocation);
        if bytes > limit {
            return Err(ImageProblem::PastAllocationLimit { bytes, limit }.of(role));
        }
        shape.packed().check_reach().map_err(|problem| problem.of(role))
    }

    /// A packed copy of `view` in scratch memory.
    pub fn duplicate(&mut self, view: &View) -> Result<View> {
        let copy = self.scratch_image(view.shape(), SOURCE)?;
        self.copy(view, &copy)?;
        Ok(copy)
    }

    /// A buffer that ends where `view` does, if the view's own has more than padding after it.
    pub fn trimmed(&self, view: &View) -> Result<Option<Mem>> {
        let end = view.layout.capacity();
        if mem_info(view.mem, CL_MEM_SIZE)?.to_size() <= end.next_multiple_of(OPENCV_PADDING) {
            return Ok(None);
        }
        let copy = self.allocate(end)?;
        self.copy(view, &View { mem: copy.get(), ..*view })?;
        Ok(Some(copy))
    }

    /// `source`, or a copy of it if writing `written` would change it.
    pub fn apart_from(&mut self, source: View, written: &View) -> Result<View> {
        if source.overlaps(written) { self.duplicate(&source) } else { Ok(source) }
    }
}

impl Drop for Job<'_> {
    fn drop(&mut self) {
        // After an error, commands that use borrowed memory may already be queued.
        let holds_pooled = self.touches.iter().any(|touch| touch.keep_alive.is_some());
        if self.must_wait || self.uploaded.is_some() || holds_pooled {
            log_failure(self.queue().finish());
        }
        while let Some(scratch) = self.scratch.last() {
            self.recycle(scratch.mem.get());
        }
    }
}
