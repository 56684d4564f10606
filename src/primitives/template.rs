//! Builds and launches our own kernels.

use std::hash::{Hash, Hasher};
use std::ptr::null_mut;
use std::sync::{Arc, OnceLock};

use bytemuck::Pod;
use opencl3::device::CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT;
use opencl3::types::cl_mem;
use smallvec::SmallVec;

use super::tuning::Tuning;
use crate::context::{Context, Mem};
use crate::device::Device;
use crate::error::{During, Error, Result};
use crate::kernel::{Range, SharedKernel, Slot};
use crate::memory::{Job, View};
use crate::program::{BuildTarget, Memo, ProgramBuilder, Source};

/// Everything that is compiled into a program. Image sizes are never part of it, so the number of
/// programs stays small.
pub(crate) trait Template: Clone + Hash + Eq + Send + Sync + 'static {
    /// The kernels' names, in the order in which [`Job::kernels`] gives them.
    fn kernels(&self, tuning: &Tuning) -> &'static [&'static str];

    /// Adds macros and sources to a program that holds the common helpers and the load step.
    fn write<'a>(&self, program: ProgramBuilder<'a>, tuning: &Tuning) -> ProgramBuilder<'a>;
}

/// A file of `kernels`. Its path stands for its text in comparisons.
#[derive(Debug, Clone, Copy, Eq)]
pub(crate) struct KernelFile {
    pub path: &'static str,
    pub text: &'static str,
}

macro_rules! kernel_file {
    ($path:literal) => {
        $crate::primitives::template::KernelFile {
            path: $path,
            text: include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/kernels/", $path)),
        }
    };
}
pub(crate) use kernel_file;

impl KernelFile {
    /// Its name, without the folder and the extension.
    pub fn stem(&self) -> &'static str {
        self.path.rsplit(['/', '.']).nth(1).unwrap_or_default()
    }
}

impl PartialEq for KernelFile {
    fn eq(&self, other: &Self) -> bool {
        self.path == other.path
    }
}

impl Hash for KernelFile {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.path.hash(state);
    }
}

impl From<KernelFile> for Source<'_> {
    fn from(file: KernelFile) -> Self {
        Self::named(file.path, file.text)
    }
}

/// The arguments of one of our kernels. They are added in place, since the list is slow to move.
#[derive(Default)]
pub(crate) struct Arguments<'a>(SmallVec<[Slot<'a>; 32]>);

impl<'a> Arguments<'a> {
    /// An `INPUT`. One that the kernel loads with a guard has been through [`Job::loadable`].
    pub fn input(&mut self, view: &View) -> &mut Self {
        self.image(view.mem, view.layout.step, view.layout.offset as i32, view.layout.end())
    }

    /// An `INPUT` that the kernel may have been built to ignore.
    pub fn optional_input(&mut self, view: Option<&View>) -> &mut Self {
        match view {
            Some(view) => self.input(view),
            None => self.image(null_mut(), 0, 0, 1),
        }
    }

    /// An `OUTPUT`.
    pub fn output(&mut self, view: &View) -> &mut Self {
        self.input(view)
    }

    /// An image whose first pixel is at `origin`, and whose last byte is before `end`.
    pub fn image(
        &mut self,
        mem: impl Into<cl_mem>,
        step: usize,
        origin: i32,
        end: usize,
    ) -> &mut Self {
        self.buffer(mem).slot(Slot::Int4([step as i32, origin, end as i32 - 1, 0]))
    }

    pub fn buffer(&mut self, mem: impl Into<cl_mem>) -> &mut Self {
        self.slot(Slot::Handle(mem.into()))
    }

    /// A count or an offset, which the checks on images keep within an `int`.
    pub fn int(&mut self, value: usize) -> &mut Self {
        self.slot(Slot::Int(value as i32))
    }

    pub fn value(&mut self, value: &'a impl Pod) -> &mut Self {
        self.slot(Slot::Bytes(bytemuck::bytes_of(value)))
    }

    pub fn then<'b: 'a>(&mut self, further: &Arguments<'b>) -> &mut Self {
        self.0.extend_from_slice(&further.0);
        self
    }

    pub fn slot(&mut self, slot: Slot<'a>) -> &mut Self {
        self.0.push(slot);
        self
    }
}

impl Context {
    /// Bytes for kernels to read. Recent tables are kept, so that a repeated call sends nothing.
    pub(crate) fn table(&self, bytes: &[u8]) -> Result<Arc<Mem>> {
        self.state::<Memo<Vec<u8>, Mem>>().get(bytes, || Mem::holding(self, bytes))
    }
}

impl Job<'_> {
    pub(crate) fn kernels<T: Template>(&self, template: &T) -> Result<Arc<Vec<SharedKernel>>> {
        let built = self.ctx().state::<OnceLock<Vec<Memo<T, Vec<SharedKernel>>>>>();
        let built =
            built.get_or_init(|| self.ctx().devices().iter().map(|_| Memo::default()).collect());
        built[self.queue().device].get(template, || build(self, template))
    }

    /// # Safety
    /// The arguments match the kernel, which stays inside them over this range.
    pub(crate) unsafe fn launch(
        &self,
        kernel: &SharedKernel,
        range: Range,
        arguments: &Arguments<'_>,
    ) -> Result<()> {
        log::trace!(target: "cvcl::launch", "{}", kernel.signature().name);
        // SAFETY: this is the job's queue, and the arguments match a kernel that stays inside them.
        unsafe { kernel.enqueue(self, self.queue().raw(), &arguments.0, &range, null_mut()) }
    }
}

fn build(job: &Job<'_>, template: &impl Template) -> Result<Vec<SharedKernel>> {
    let (device, tuning) = (job.device().to_opencl3(), Tuning::of(job));
    if let Some(lack) = lack(job.device()).during("clGetDeviceInfo")? {
        return Err(Error::unsupported("cvcl::ops", format!("{} {lack}", job.device())));
    }
    let config = device.single_fp_config().during("clGetDeviceInfo")?;
    let divides_exactly = config & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT != 0;
    let program = job
        .ctx()
        .program(kernel_file!("primitives/common.cl"))
        .source(kernel_file!("primitives/load.cl"))
        .define("COOPERATIVE", tuning.cooperative)
        .define("LANES", tuning.lanes)
        // Drivers print their count of warnings, which only the tests should hear of.
        .options(if std::env::var_os("CVCL_STRICT_KERNELS").is_some() { "-Werror" } else { "-w" })
        .options(if divides_exactly { "-cl-fp32-correctly-rounded-divide-sqrt" } else { "" });
    let program =
        template.write(program, tuning).compile(BuildTarget::Device(job.queue().device))?;
    template.kernels(tuning).iter().map(|name| SharedKernel::new(&program, name)).collect()
}

/// Every template takes bytes out of words, and has 64-bit integers.
fn lack(device: &Device) -> opencl3::Result<Option<&'static str>> {
    let has_long = device.to_opencl3().profile()? == "FULL_PROFILE"
        || device.extensions.iter().any(|name| name == "cles_khr_int64");
    Ok(match device.to_opencl3().endian_little()? {
        false => Some("is big-endian"),
        true => (!has_long).then_some("has no 64-bit integers"),
    })
}
