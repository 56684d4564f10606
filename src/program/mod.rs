//! OpenCL C source, built for a context's devices.

mod bounded;
mod builder;
mod compile;
mod disk;
mod driver;
mod literal;
mod memo;
mod option_words;
mod signature;
mod source;
pub(crate) mod tokens;
mod typedefs;

use std::fmt;
use std::sync::Arc;

pub use builder::ProgramBuilder;
pub(crate) use compile::Compiled;
pub use compile::Origin;
pub use disk::set_cache_folder;
pub(crate) use driver::BuildTarget;
pub use literal::Literal;
pub(crate) use memo::Memo;
pub use signature::{AddressSpace, DataType, Parameter, ParameterKind, Signature};
pub use source::Source;

use crate::context::Context;
use crate::error::BuildReport;

/// A built program. Take its kernels with [`kernel`](Self::kernel).
///
/// ```
/// let ctx = cvcl::Context::from_opencv()?;
/// let program = ctx.program("__kernel void clear(__global float* out) { *out = 0; }").build()?;
/// let clear = program.kernel("clear")?;
/// assert_eq!(clear.signature().parameters[0].type_name, "float*");
/// # Ok::<(), cvcl::Error>(())
/// ```
#[derive(Clone)]
pub struct Program {
    pub(crate) ctx: Context,
    pub(crate) compiled: Arc<Compiled>,
    options: Arc<str>,
}

impl Program {
    /// Every kernel's name and parameters, in the order of the source.
    pub fn signatures(&self) -> &[Signature] {
        &self.compiled.facts.signatures
    }

    /// The compiler's warnings, at the caller's own line numbers.
    pub fn log(&self) -> String {
        driver::merged(&self.compiled.facts.logs)
    }

    /// The build's status, options and log on each of the context's devices.
    /// [`Error::Build`](crate::Error::Build) has the same for a build that failed.
    pub fn reports(&self) -> Vec<BuildReport> {
        let mut reports =
            driver::reports(self.ctx.devices(), self.as_opencl3(), &self.compiled.facts.logs);
        reports.iter_mut().for_each(|report| report.options = self.options.to_string());
        reports
    }

    /// The context that it was built for.
    pub fn context(&self) -> &Context {
        &self.ctx
    }

    /// Whether this process compiled it or found it on disk.
    pub fn origin(&self) -> Origin {
        self.compiled.origin
    }

    /// The program as an `opencl3` type.
    pub fn as_opencl3(&self) -> &opencl3::program::Program {
        &self.compiled.program
    }
}

impl fmt::Debug for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Program").field(&self.signatures()).finish()
    }
}
