//! OpenCL C source, built for a context's devices.

mod builder;
mod compile;
mod disk;
mod literal;
mod memo;
mod signature;
mod source;
mod typedefs;

use std::fmt;
use std::sync::Arc;

pub use builder::ProgramBuilder;
pub(crate) use compile::Compiled;
pub use compile::Origin;
pub use disk::set_cache_folder;
pub use literal::Literal;
pub(crate) use memo::Memo;
pub use signature::{AddressSpace, DataType, Parameter, ParameterKind, Signature};
pub use source::Source;

use crate::context::Context;

/// A built program. Take its kernels with [`kernel`](Self::kernel).
#[derive(Clone)]
pub struct Program {
    pub(crate) ctx: Context,
    pub(crate) compiled: Arc<Compiled>,
}

impl Program {
    /// Every kernel's name and parameters.
    pub fn signatures(&self) -> &[Signature] {
        &self.compiled.facts.signatures
    }

    /// The compiler's warnings, at the caller's own line numbers.
    pub fn log(&self) -> &str {
        &self.compiled.facts.log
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
