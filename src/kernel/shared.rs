//! A `cl_kernel` that threads can share: sets arguments and enqueues, without checks.

use std::ffi::c_void;
use std::ptr::{null, null_mut};
use std::sync::{Arc, OnceLock};

use cl3::error_codes::{CL_INVALID_WORK_GROUP_SIZE, CL_OUT_OF_RESOURCES};
use opencl3::types::{cl_command_queue, cl_event};
use parking_lot::Mutex;
use smallvec::SmallVec;

use super::indexing::{Indexing, Typed};
use super::range::{Limits, Range};
use crate::context::{Mem, cl};
use crate::device::fork::ParentOnly;
use crate::error::{During, Error, Result};
use crate::memory::Job;
use crate::program::{BuildTarget, Compiled, Program, Signature};
use crate::workarounds::pocl_launch::{self, Variant};

/// The value of one parameter.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Slot<'a> {
    /// A memory object, a sampler or null.
    Handle(*mut c_void),
    Int(i32),
    Int4([i32; 4]),
    Bytes(&'a [u8]),
    /// `__local` memory of this many bytes.
    Local(usize),
    /// Bytes for a pointer to read.
    Constant(&'a [u8]),
}

/// A parameter's present value, so that an unchanged one costs nothing. Handles are always set
/// again: a freed one's address can come back as another object.
#[derive(Default)]
struct Held {
    bytes: SmallVec<[u8; 16]>,
    buffer: Option<Mem>,
}

struct Arguments {
    kernel: ParentOnly<opencl3::kernel::Kernel>,
    held: Vec<Held>,
}

pub(crate) struct SharedKernel {
    pub compiled: Arc<Compiled>,
    /// Its place among the program's kernels.
    pub index: usize,
    /// For each device that it was built for.
    limits: Vec<Limits>,
    /// OpenCL keeps arguments in the kernel, so setting them and enqueueing is one step.
    arguments: Mutex<Arguments>,
    /// For each of the context's devices.
    bounded: Box<[OnceLock<Option<SharedKernel>>]>,
    indexing: OnceLock<Indexing>,
    macro_types: OnceLock<Vec<(usize, Typed)>>,
}

impl SharedKernel {
    pub fn new(program: &Program, name: &str) -> Result<Self> {
        if name.contains('\0') {
            return Err(Error::NulInName(name.into()));
        }
        let signatures = program.signatures();
        let Some(index) = signatures.iter().position(|signature| signature.name == name) else {
            let present = signatures.iter().map(|signature| signature.name.clone()).collect();
            return Err(Error::UnknownKernel { name: name.into(), present });
        };
        let kernel = signatures[index].instantiate(program.as_opencl3())?;
        let limits = program.compiled.target.devices(&program.ctx).iter().map(|device| {
            let device = device.id();
            let required = kernel.get_compile_work_group_size(device)?.try_into().ok();
            Ok(Limits {
                work_group_size: kernel.get_work_group_size(device)?,
                required_group: required.filter(|group| *group != [0; 3]),
                local_memory: kernel.get_local_mem_size(device)?,
            })
        });
        let limits = limits.collect::<opencl3::Result<_>>().during("clGetKernelWorkGroupInfo")?;
        let held = signatures[index].parameters.iter().map(|_| Held::default()).collect();
        let arguments = Mutex::new(Arguments { kernel: kernel.into(), held });
        let bounded = program.ctx.devices().iter().map(|_| OnceLock::new()).collect();
        let (compiled, (indexing, macro_types)) = (program.compiled.clone(), Default::default());
        Ok(Self { compiled, index, limits, arguments, bounded, indexing, macro_types })
    }

    pub fn indexing(&self) -> &Indexing {
        let group = self.limits[0].required_group;
        self.indexing.get_or_init(|| Indexing::read(self.compiled.unit(), self.signature(), group))
    }

    /// The parameters that it uses through the pixel macros' types.
    pub(super) fn macro_types(&self) -> &[(usize, Typed)] {
        self.macro_types.get_or_init(|| {
            let mut types = Vec::new();
            if Indexing::has_pixel_macros(self.compiled.unit()) {
                for site in self.indexing().sites.iter().flatten() {
                    let found = site.typed.map(|typed| (site.parameter, typed));
                    types.extend(found.filter(|found| !types.contains(found)));
                }
            }
            types
        })
    }

    /// The form that [skips work-items past a size](Compiled::bounded), if it can have one.
    pub fn bounded(&self, job: &Job<'_>) -> Option<&Self> {
        let device = job.queue().device;
        let build = || {
            let (program, name) = self.compiled.bounded(job.ctx(), self.index, device)?;
            Self::new(&program, &name).ok()
        };
        self.bounded[device].get_or_init(build).as_ref()
    }

    pub fn signature(&self) -> &Signature {
        &self.compiled.facts.signatures[self.index]
    }

    pub fn limits(&self, job: &Job<'_>) -> &Limits {
        match self.compiled.target {
            BuildTarget::Context => &self.limits[job.queue().device],
            BuildTarget::Device(_) => &self.limits[0],
        }
    }

    pub fn refuse(&self, reason: String) -> Error {
        Error::Launch { kernel: self.signature().name.clone(), reason }
    }

    /// Queues one range. `event` is null, or receives the launch's event.
    ///
    /// # Safety
    /// The slots match the signature, `queue` is the job's or its profiling queue, and the kernel
    /// stays inside its memory when run with these slots over this range.
    pub unsafe fn enqueue(
        &self,
        job: &Job<'_>,
        queue: cl_command_queue,
        slots: &[Slot<'_>],
        range: &Range,
        event: *mut cl_event,
    ) -> Result<()> {
        let mut arguments = self.arguments.lock();
        assert_eq!(slots.len(), arguments.held.len(), "arguments of {}", self.signature());
        for (index, slot) in slots.iter().enumerate() {
            // SAFETY: the slots match the signature, so this one suits its parameter.
            unsafe { arguments.set(job, index, slot) }?;
        }
        let local = range.local.as_ref().map_or(null(), |local| local.as_ptr());
        let (kernel, dimensions) = (arguments.kernel.get(), range.dimensions as u32);
        let global = range.global.as_ptr();
        // SAFETY: the queue is the job's, every argument is set and stays so under the lock, the
        // sizes have `dimensions` numbers, and over them the kernel stays inside its memory.
        let enqueue = || unsafe {
            cl!(clEnqueueNDRangeKernel(
                queue,
                kernel,
                dimensions,
                null(),
                global,
                local,
                0,
                null(),
                event
            ))
        };
        let outcome = if job.queue().is_pocl() {
            let variant =
                Variant { program: self.compiled.key, kernel: self.index, local: range.local };
            pocl_launch::guarded(variant, range.global, enqueue)
        } else {
            enqueue()
        };
        outcome.map_err(|error| self.explain(error, job, range))
    }

    /// NVIDIA's driver understates a kernel's work-group limit, so it is an error only once the
    /// driver itself has refused the launch.
    fn explain(&self, error: Error, job: &Job<'_>, range: &Range) -> Error {
        let limit = self.limits(job).work_group_size;
        let items = range.local.map_or(0, |local| local.iter().product());
        match error {
            Error::OpenCl { status: CL_INVALID_WORK_GROUP_SIZE | CL_OUT_OF_RESOURCES, .. }
                if items > limit =>
            {
                self.refuse(format!(
                    "a work-group of {items} is past this kernel's limit of {limit}"
                ))
            }
            other => other,
        }
    }
}

impl Arguments {
    /// # Safety
    /// The slot suits the parameter, and any handle in it is live.
    unsafe fn set(&mut self, job: &Job<'_>, index: usize, slot: &Slot<'_>) -> Result<()> {
        let (kernel, held) = (self.kernel.get(), &mut self.held[index]);
        let set = |size: usize, value: *const c_void| {
            // SAFETY: `value` is null or holds `size` bytes, and the caller has locked the kernel.
            unsafe { cl!(clSetKernelArg(kernel, index as u32, size, value)) }
        };
        let set_handle =
            |handle: *mut c_void| set(size_of_val(&handle), (&raw const handle).cast());
        let bytes = match slot {
            Slot::Handle(handle) => {
                held.bytes.clear();
                return set_handle(*handle);
            }
            Slot::Local(bytes) => return set(*bytes, null_mut()),
            Slot::Int(value) => bytemuck::bytes_of(value),
            Slot::Int4(values) => bytemuck::bytes_of(values),
            Slot::Bytes(bytes) | Slot::Constant(bytes) => bytes,
        };
        if *held.bytes == *bytes {
            return Ok(());
        }
        held.bytes.clear();
        if let Slot::Constant(_) = slot {
            let buffer = Mem::holding(job.ctx(), bytes)?;
            set_handle(buffer.get())?;
            held.buffer = Some(buffer);
        } else {
            set(bytes.len(), bytes.as_ptr().cast())?;
        }
        held.bytes.extend_from_slice(bytes);
        Ok(())
    }
}
