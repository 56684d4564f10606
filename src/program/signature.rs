//! Kernels' parameters, as the compiler reports them.

use std::fmt;

use cl3::kernel as raw;
use opencl3::error_codes::{CL_INVALID_KERNEL_NAME, ClError};
use opencl3::kernel::Kernel;
use opencl3::program::Program;
use serde::{Deserialize, Serialize};

use super::tokens;
use crate::device::fork;
use crate::error::{During, Result};
use crate::pixel::VectorType;
use crate::workarounds::pocl;

/// The name as `unit` spells it.
fn as_written(reported: &str, unit: &str) -> String {
    let is_renamed = |_: &&str| tokens::words(unit).all(|word| word != reported);
    pocl::name_before_renaming(reported).filter(is_renamed).unwrap_or(reported).into()
}

/// A kernel's name and parameters.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Signature {
    /// The kernel's name.
    pub name: String,
    /// Its parameters, in order.
    pub parameters: Vec<Parameter>,
}

/// One parameter of a kernel.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Parameter {
    /// Its name.
    pub name: String,
    /// Its type as declared, with macros expanded and without qualifiers: `float*`, `real`.
    pub type_name: String,
    /// What that type is, through any typedefs.
    pub kind: ParameterKind,
}

/// What a parameter takes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum ParameterKind {
    /// A scalar, vector or struct, by value.
    Value(DataType),
    /// A pointer.
    Pointer {
        /// What it points to.
        to: DataType,
        /// Where that lives.
        space: AddressSpace,
        /// Whether the kernel may only read through it.
        is_const: bool,
    },
    /// An `image2d_t`.
    Image2D {
        /// Whether the kernel may write it.
        writable: bool,
    },
    /// A `sampler_t`.
    Sampler,
    /// Another kind of image, or a pipe.
    Other,
}

/// The type of a value, or of what a pointer points to.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum DataType {
    /// A scalar or a vector.
    Numeric(VectorType),
    /// A struct or union of this many bytes.
    Struct(usize),
    /// `void`.
    Void,
    /// A named type that the compiler would not explain. No value matches it.
    Unknown,
}

/// Where a pointer's data lives.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum AddressSpace {
    /// `__global`: a buffer that every work-item sees.
    Global,
    /// `__constant`: a small buffer that is only read.
    Constant,
    /// `__local`: one work-group's own memory.
    Local,
}

impl DataType {
    pub(crate) fn size(self) -> Option<usize> {
        match self {
            Self::Numeric(ty) => Some(ty.size()),
            Self::Struct(size) => Some(size),
            Self::Void | Self::Unknown => None,
        }
    }

    fn named(name: &str) -> Self {
        match name {
            "void" => Self::Void,
            _ => VectorType::parse(name).map_or(Self::Unknown, Self::Numeric),
        }
    }
}

impl Parameter {
    /// The type with its qualifiers: `__global const float*`.
    pub fn declared(&self) -> String {
        let qualifiers = match self.kind {
            ParameterKind::Pointer { space: AddressSpace::Constant, .. } => "__constant ",
            ParameterKind::Pointer { space: AddressSpace::Local, .. } => "__local ",
            ParameterKind::Pointer { is_const: true, .. } => "__global const ",
            ParameterKind::Pointer { .. } => "__global ",
            ParameterKind::Image2D { writable: true } => "__write_only ",
            ParameterKind::Image2D { writable: false } => "__read_only ",
            _ => "",
        };
        format!("{qualifiers}{}", self.type_name)
    }

    /// The type of the value or of the pointer's target.
    pub(super) fn data_type_mut(&mut self) -> Option<&mut DataType> {
        match &mut self.kind {
            ParameterKind::Value(ty) | ParameterKind::Pointer { to: ty, .. } => Some(ty),
            _ => None,
        }
    }

    fn query(kernel: &Kernel, index: u32, unit: &str) -> opencl3::Result<Self> {
        let reported = kernel.get_arg_type_name(index)?;
        let stem = reported.trim_end_matches(['*', ' ']);
        let data = DataType::named(stem);
        // Drivers differ between `uint` and `unsigned int`.
        let stem = if let DataType::Numeric(ty) = data { ty.to_string() } else { stem.into() };
        let space = match kernel.get_arg_address_qualifier(index)? {
            raw::CL_KERNEL_ARG_ADDRESS_GLOBAL => Some(AddressSpace::Global),
            raw::CL_KERNEL_ARG_ADDRESS_CONSTANT => Some(AddressSpace::Constant),
            raw::CL_KERNEL_ARG_ADDRESS_LOCAL => Some(AddressSpace::Local),
            _ => None,
        };
        let access = kernel.get_arg_access_qualifier(index)?;
        let is_const =
            kernel.get_arg_type_qualifier(index)? & u64::from(raw::CL_KERNEL_ARG_TYPE_CONST) != 0;
        let has_star = reported.contains('*');
        let kind = match (stem.as_str(), space) {
            ("sampler_t", _) => ParameterKind::Sampler,
            ("image2d_t", _) => {
                ParameterKind::Image2D { writable: access != raw::CL_KERNEL_ARG_ACCESS_READ_ONLY }
            }
            _ if !has_star && access != raw::CL_KERNEL_ARG_ACCESS_NONE => ParameterKind::Other,
            (_, Some(space)) => {
                let is_const = is_const || space == AddressSpace::Constant;
                ParameterKind::Pointer { to: data, space, is_const }
            }
            (_, None) => ParameterKind::Value(data),
        };
        let type_name = if has_star { stem + "*" } else { stem };
        Ok(Self { name: as_written(&kernel.get_arg_name(index)?, unit), type_name, kind })
    }
}

impl Signature {
    /// Every kernel of a program built from source. Typedefs are still `Unknown`.
    pub(super) fn query_all(program: &Program, unit: &str) -> Result<Vec<Self>> {
        // Asked for the names of no kernels, PoCL gives junk and NVIDIA's driver crashes.
        if program.get_num_kernels().during("clGetProgramInfo")? == 0 {
            return Ok(Vec::new());
        }
        let names = program.get_kernel_names().during("clGetProgramInfo")?;
        let query = |name: &str| {
            let kernel = Kernel::create(program, name).during("clCreateKernel")?;
            let count = kernel.num_args().during("clGetKernelInfo")?;
            let parameters = (0..count).map(|index| Parameter::query(&kernel, index, unit));
            let parameters = parameters.collect::<Result<_, _>>().during("clGetKernelArgInfo")?;
            Ok(Self { name: as_written(name, unit), parameters })
        };
        names.split(';').map(query).collect()
    }

    /// A new `cl_kernel` for this function of `program`.
    #[track_caller]
    pub(crate) fn instantiate(&self, program: &Program) -> Result<Kernel> {
        fork::refuse_child()?;
        match Kernel::create(program, &self.name) {
            Err(ClError(CL_INVALID_KERNEL_NAME)) => {
                Kernel::create(program, &pocl::renamed(&self.name))
            }
            other => other,
        }
        .during("clCreateKernel")
    }

    /// Names one parameter for an error: "kernel `gain`, parameter 9 `k`".
    pub(crate) fn place(&self, index: usize) -> impl fmt::Display {
        Place(self, index)
    }
}

/// Every launch makes these, so the text waits for an error.
struct Place<'a>(&'a Signature, usize);

impl fmt::Display for Place<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self(signature, index) = *self;
        let name = signature.parameters.get(index).map_or("?", |parameter| &parameter.name);
        write!(f, "kernel `{}`, parameter {} `{name}`", signature.name, index + 1)
    }
}

impl fmt::Display for Signature {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let list = self.parameters.iter().map(|p| format!("{} {}", p.declared(), p.name));
        write!(f, "{}({})", self.name, list.collect::<Vec<_>>().join(", "))
    }
}
