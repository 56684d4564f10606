//! Builds and launches our own kernels.

use std::hash::Hash;
use std::ptr::null_mut;
use std::sync::Arc;

use smallvec::SmallVec;

use super::tuning::Tuning;
use crate::context::Context;
use crate::error::{During, Error, Result};
use crate::kernel::{Entry, Range, Slot};
use crate::memory::{Job, View};
use crate::pixel::ScalarType;
use crate::program::{Memo, ProgramBuilder, Source};

const COMMON: &str = include_str!("../../kernels/ops/common.cl");

const WIDEST_LOAD: usize = 16;

/// What `LOAD` and `STORE` may assume of every span, when spans start `stride` bytes apart: the
/// widest access that suits them all, or else less than 8. Few values keep the programs few.
pub(super) fn alignment(view: &View, stride: usize) -> usize {
    let step = if view.shape().rows > 1 { view.layout.step } else { 0 };
    let largest = |bytes: usize| 1 << (bytes | WIDEST_LOAD).trailing_zeros();
    match largest(view.layout.offset | step | stride) {
        best if best >= 4 && best == largest(stride) => best,
        _ if view.shape().pixel.scalar.size() >= 4 => 4,
        _ => 1,
    }
}

/// Everything that is compiled into a program. Image sizes are never part of it, so the number of
/// programs stays small.
pub(super) trait Template: Clone + Hash + Eq + Send + Sync + 'static {
    /// The kernels' names, in the order in which [`Job::kernels`] gives them.
    fn kernels(&self) -> &'static [&'static str];

    /// Adds macros and sources to a program that holds the common helpers.
    fn write<'a>(&self, program: ProgramBuilder<'a>) -> ProgramBuilder<'a>;
}

/// A file of `kernels/ops`, under its own name.
macro_rules! kernel_file {
    ($name:literal) => {
        $crate::program::Source::named(
            $name,
            include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/kernels/ops/", $name)),
        )
    };
}
pub(super) use kernel_file;

/// The arguments of one of our kernels.
#[derive(Default)]
pub(super) struct Arguments<'a>(SmallVec<[Slot<'a>; 20]>);

impl<'a> Arguments<'a> {
    /// An `INPUT`, which has been through [`Job::loadable`].
    pub fn input(self, view: &View) -> Self {
        self.output(view).int(view.layout.end() - 1)
    }

    /// An `OUTPUT`.
    pub fn output(self, view: &View) -> Self {
        self.buffer(view.mem).int(view.layout.step).int(view.layout.offset)
    }

    pub fn buffer(mut self, mem: opencl3::types::cl_mem) -> Self {
        self.0.push(Slot::Handle(mem));
        self
    }

    /// A count or an offset, which the checks on images keep within an `int`.
    pub fn int(mut self, value: usize) -> Self {
        self.0.push(Slot::Int(value as i32));
        self
    }
}

impl Job<'_> {
    pub(super) fn kernels<T: Template>(&self, template: &T) -> Result<Arc<Vec<Entry>>> {
        self.ctx().state::<Memo<T, Vec<Entry>>>().get(template, || build(self.ctx(), template))
    }

    /// # Safety
    /// The arguments match the kernel, which stays inside them over this range.
    pub(super) unsafe fn launch(
        &self,
        kernel: &Entry,
        range: Range,
        arguments: &Arguments<'_>,
    ) -> Result<()> {
        // SAFETY: passed on to the caller.
        unsafe { kernel.enqueue(self, self.queue(), &arguments.0, &range, null_mut()) }
    }

    /// `view`, or a copy if its buffer ends within the 16 bytes that `LOAD` may read at once.
    pub(super) fn loadable(&mut self, view: View) -> Result<View> {
        let end = view.layout.end();
        if end.is_multiple_of(WIDEST_LOAD) || !Tuning::of(self).cooperative {
            return Ok(view);
        }
        let capacity = cl3::memory::get_mem_object_info(view.mem, cl3::memory::CL_MEM_SIZE);
        if capacity.during("clGetMemObjectInfo")?.to_size() >= end.next_multiple_of(WIDEST_LOAD) {
            return Ok(view);
        }
        self.duplicate(&view)
    }

    /// Refuses `double` on a device that lacks it.
    pub(super) fn require(&self, operation: &'static str, scalar: ScalarType) -> Result<()> {
        if scalar == ScalarType::Double && !self.device().fp64 {
            let reason = format!("this needs 64F, which {} does not have", self.device());
            return Err(Error::unsupported(operation, reason));
        }
        Ok(())
    }
}

fn build(ctx: &Context, template: &impl Template) -> Result<Vec<Entry>> {
    // Drivers print their count of warnings, such as for loops that they chose not to unroll.
    let program = ctx.program(Source::named("common.cl", COMMON)).options("-w");
    let program = template.write(program).compile()?;
    template.kernels().iter().map(|name| Entry::new(&program, name)).collect()
}
