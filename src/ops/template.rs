//! Builds and launches our own kernels.

use std::hash::Hash;
use std::ptr::null_mut;
use std::sync::Arc;

use smallvec::SmallVec;

use crate::context::Context;
use crate::error::{Error, Result};
use crate::kernel::{Entry, Range, Slot};
use crate::memory::{Job, View};
use crate::pixel::ScalarType;
use crate::program::{Memo, ProgramBuilder, Source};

const COMMON: &str = include_str!("../../kernels/ops/common.cl");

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
    /// Pointer, step and offset.
    pub fn image(self, view: &View) -> Self {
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
    let program = template.write(ctx.program(Source::named("common.cl", COMMON))).compile()?;
    template.kernels().iter().map(|name| Entry::new(&program, name)).collect()
}
