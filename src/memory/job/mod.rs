//! One call's use of the queue: the images it holds, and what must happen before it returns.

mod images;

use std::fmt::Display;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::panic::Location;

use cl3::memory::{
    CL_MEM_CONTEXT, CL_MEM_COPY_HOST_PTR, CL_MEM_FLAGS, CL_MEM_HOST_PTR, CL_MEM_READ_ONLY,
    CL_MEM_USE_HOST_PTR, CL_MEM_WRITE_ONLY,
};
use opencl3::types::cl_mem;
use opencv::core::Mat;

use super::allocate::is_shortage;
use super::image::SOURCE;
use super::layout::Layout;
use super::queue_ref::QueueRef;
use super::scratch::Scratch;
use super::sub_buffers::{parent_of, refuse_shared_bytes};
use super::transfer::Transfers;
use super::view::{MemRef, View};
use crate::context::{
    Context, Event, Mem, RawHandle, Touch, Touches, TrackedQueue, log_failure, mem_info,
};
use crate::device::Device;
use crate::error::{ImageProblem, Result};

/// Kernels may assume that a buffer starts on a boundary fit for `float16`.
const SHARED_HOST_ALIGNMENT: usize = 64;

/// OpenCV rounds small buffers up to this.
const OPENCV_PADDING: usize = 4096;

/// Host memory that serves as a device buffer.
struct Lent {
    /// Only compared: a caller's buffer may be gone before the job is.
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

/// `'a` is the length of the job. Images stay borrowed for it, and no view outlasts it.
pub(crate) struct Job<'a> {
    pub scratch: Scratch<'a>,
    other_queues: Vec<std::sync::Arc<TrackedQueue>>,
    touches: Touches,
    has_sub_buffers: bool,
    lent: Vec<Lent>,
    downloads: Vec<(View<'a>, &'a mut Mat)>,
    /// The device may still be using host memory that is only borrowed.
    must_wait: bool,
    /// It is done with the other host memory that it reads once this completes.
    uploaded: Option<Event>,
    runs_callers_kernel: bool,
}

/// A job, and the proof that what is borrowed for `'outer` outlasts it.
pub(crate) struct ScopedJob<'a, 'outer>(Job<'a>, PhantomData<&'a &'outer ()>);

impl<'a> Deref for ScopedJob<'a, '_> {
    type Target = Job<'a>;

    fn deref(&self) -> &Job<'a> {
        &self.0
    }
}

impl<'a> DerefMut for ScopedJob<'a, '_> {
    fn deref_mut(&mut self) -> &mut Job<'a> {
        &mut self.0
    }
}

impl Context {
    /// Runs `work` on the calling thread's queue, then brings back any `Mat` that it wrote.
    ///
    /// As in `std::thread::scope`, `work` cannot name the job's lifetime, so it can keep no view.
    #[track_caller]
    pub(crate) fn job<'outer, T>(
        &'outer self,
        work: impl for<'a> FnOnce(&mut ScopedJob<'a, 'outer>) -> Result<T>,
    ) -> Result<T> {
        let caller = Location::caller();
        let run = || {
            let entered = self.enter()?;
            // SAFETY: only `work` sees the job, and nothing with the job's lifetime can leave it.
            let job = unsafe { Job::begin(QueueRef::new(self, &entered)) }?;
            let mut job = ScopedJob(job, PhantomData);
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
    /// # Safety
    /// No view that the job gives is used once the job has been dropped.
    unsafe fn begin(queue: QueueRef<'a>) -> Result<Self> {
        let job = Self {
            // SAFETY: it is dropped with the job, whose views are then no longer used.
            scratch: unsafe { Scratch::new(queue) },
            other_queues: queue.ctx().other_queues(&queue),
            touches: Touches::new(),
            has_sub_buffers: false,
            lent: Vec::new(),
            downloads: Vec::new(),
            must_wait: false,
            uploaded: None,
            runs_callers_kernel: false,
        };
        for other in job.queues_in_lockstep() {
            queue.wait_for(&other.mark()?)?;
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
            self.transfers().download(&view, mat)?;
        }
        for lent in &self.lent {
            if let Lent { ours: Some(mem), written: true, bytes, .. } = lent {
                self.transfers().publish_to_host(mem.into(), bytes.len())?;
            }
        }
        self.uploaded.take().as_ref().map_or(Ok(()), Event::wait)?;
        if std::mem::take(&mut self.must_wait) {
            return self.queue().finish();
        }
        // Asked again: a queue added since `begin` may have missed this call's commands.
        self.other_queues = self.ctx().other_queues(&self.queue());
        if self.ctx().pool_is_on() || !self.other_queues.is_empty() {
            let done = self.queue().mark()?;
            self.queues_in_lockstep().try_for_each(|other| other.wait_for(&done))?;
            self.queue().record(done, std::mem::take(&mut self.touches))?;
        }
        self.queue().throttle()
    }

    pub fn queue(&self) -> QueueRef<'a> {
        self.scratch.queue
    }

    pub fn ctx(&self) -> &'a Context {
        self.queue().ctx()
    }

    pub fn device(&self) -> &'a Device {
        self.queue().device()
    }

    pub fn transfers(&self) -> Transfers<'_> {
        Transfers(&self.scratch)
    }

    /// Keeps `Mat`s out of host memory. Only our own kernels are known to visit each pixel a few
    /// times, in order and without atomics.
    pub fn expect_callers_kernel(&mut self) {
        self.runs_callers_kernel = true;
    }

    /// A packed copy of `view` in scratch memory.
    pub fn duplicate(&mut self, view: &View) -> Result<View<'a>> {
        let copy = self.scratch.image(view.shape(), SOURCE)?;
        self.transfers().copy(view, &copy)?;
        Ok(copy)
    }

    /// `source`, or a copy of it if writing `written` would change it.
    pub fn apart_from<'v>(&mut self, source: View<'v>, written: &View) -> Result<View<'v>>
    where
        'a: 'v,
    {
        if source.overlaps(written) { self.duplicate(&source) } else { Ok(source) }
    }

    /// `view`, or a copy on the device if it [is on the host](Scratch::is_on_host).
    pub fn off_host<'v>(&mut self, view: View<'v>) -> Result<View<'v>>
    where
        'a: 'v,
    {
        if self.scratch.is_on_host(&view) { self.duplicate(&view) } else { Ok(view) }
    }

    /// A buffer that ends where `view` does, if the view's own has more than padding after it.
    pub fn trimmed(&self, view: &View) -> Result<Option<Mem>> {
        let end = view.layout.capacity();
        if view.mem.bytes()? <= end.next_multiple_of(OPENCV_PADDING) {
            return Ok(None);
        }
        let copy = self.scratch.allocate(end)?;
        self.transfers().copy(view, &View::new(&copy, view.layout))?;
        Ok(Some(copy))
    }

    /// An image in a caller's buffer, once that is [touched](Self::touch).
    pub fn view<'v>(&self, mem: MemRef<'v>, layout: Layout) -> View<'v> {
        let lent = self.lent.iter().find(|lent| lent.mem == mem.get());
        View { mem, layout, skew: lent.map_or(0, |lent| lent.bytes.start % SHARED_HOST_ALIGNMENT) }
    }

    /// Checks a caller's memory object and orders its use after other queues'. Returns whether it
    /// was made from host memory.
    pub fn touch(&mut self, object: MemRef<'_>, writes: bool, role: &dyn Display) -> Result<bool> {
        let mem = object.get();
        if mem_info(mem, CL_MEM_CONTEXT)?.to_ptr() != self.ctx().as_raw() as isize {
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
            self.note_host_memory(object, writes, role)?;
        }
        self.has_sub_buffers |= parent_of(mem)?.is_some();
        if self.has_sub_buffers {
            refuse_shared_bytes(mem, writes, &self.touches, role)?;
        }
        self.other_queues
            .iter()
            .try_for_each(|other| other.hold_back(&self.queue(), mem, writes))?;
        self.touches.push(Touch { mem: RawHandle(mem), writes, keep_alive: None });
        Ok(flags & (CL_MEM_USE_HOST_PTR | CL_MEM_COPY_HOST_PTR) != 0)
    }

    /// Two buffers over the same host bytes have no defined contents once either is written.
    fn note_host_memory(
        &mut self,
        object: MemRef<'_>,
        written: bool,
        role: &dyn Display,
    ) -> Result<()> {
        let mem = object.get();
        let start = mem_info(mem, CL_MEM_HOST_PTR)?.to_ptr() as usize;
        let bytes = start..start + object.bytes()?;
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
}

impl Drop for Job<'_> {
    fn drop(&mut self) {
        // After an error, commands that use borrowed memory may already be queued.
        let holds_pooled = self.touches.iter().any(|touch| touch.keep_alive.is_some());
        if self.must_wait || self.uploaded.is_some() || holds_pooled {
            log_failure(self.queue().finish());
        }
    }
}
