//! Kernels, their arguments, and checked launches.

mod argument;
mod call;
mod check;
mod compare;
mod coverage;
mod grouping;
mod guard;
mod indexing;
mod launch;
mod range;
mod shared;

use std::fmt;
use std::panic::Location;
use std::path::Path;
use std::sync::Arc;

pub use argument::KernelData;
pub(crate) use argument::{Access, Argument, Form, Given, ImageUse};
pub(crate) use call::KernelCall;
pub use call::Timings;
pub use compare::{Difference, first_difference};
pub use coverage::Coverage;
pub(crate) use guard::has_parent;
pub(crate) use indexing::{Indexing, Polynomial, Site, Symbol};
pub use launch::Launch;
pub(crate) use range::Range;
pub(crate) use shared::{SharedKernel, Slot};

use crate::context::Context;
use crate::error::{Error, Result};
use crate::pixel::PixelType;
use crate::program::{ParameterKind, Program, Signature, Source};

/// A kernel, built once. Launch it any number of times, from any number of threads.
///
/// ```
/// use opencv::core::{CV_8UC1, Size};
///
/// const SOURCE: &str = "
///     __kernel void fill(__global uchar* dst, int step, int offset, int rows, int cols, uchar v) {
///         dst[offset + get_global_id(1) * step + get_global_id(0)] = v;
///     }";
/// let ctx = cvcl::Context::from_opencv()?;
/// let fill = ctx.program(SOURCE).build()?.kernel("fill")?.with_pixel_type("dst", CV_8UC1)?;
/// let mut image = ctx.zeros(Size::new(30, 20), CV_8UC1)?;
///
/// // SAFETY: there is one work-item for each pixel, and it writes that pixel.
/// unsafe { fill.launch().write(&mut image).arg(2u8).run()? };
/// assert_eq!(opencv::core::sum_elems(&image)?[0], 1200.0);
///
/// let error = unsafe { fill.launch().write(&mut image).arg(2.0).run() }.unwrap_err();
/// assert_eq!(error.to_string(), "kernel `fill`, parameter 6 `v`: declared `uchar`, given `f64`");
/// # Ok::<(), cvcl::Error>(())
/// ```
#[derive(Clone)]
pub struct Kernel {
    pub(crate) ctx: Context,
    pub(crate) shared: Arc<SharedKernel>,
    /// Stated pixel types, by parameter index.
    pub(crate) pixel_types: Vec<(usize, PixelType)>,
}

impl Program {
    /// The kernel of this name.
    #[track_caller]
    pub fn kernel(&self, name: &str) -> Result<Kernel> {
        let caller = Location::caller();
        let shared = SharedKernel::new(self, name).map_err(|error| error.at(caller))?;
        Ok(Kernel { ctx: self.ctx.clone(), shared: Arc::new(shared), pixel_types: Vec::new() })
    }

    /// Every kernel, in the order of the source.
    #[track_caller]
    pub fn kernels(&self) -> Result<Vec<Kernel>> {
        let caller = Location::caller();
        let all = self.signatures().iter().map(|signature| self.kernel(&signature.name));
        all.collect::<Result<_>>().map_err(|error| error.at(caller))
    }
}

impl Context {
    /// The kernel `name` from a file, built after `preamble`: constants, macros, or nothing.
    ///
    /// ```
    /// let ctx = cvcl::Context::from_opencv()?;
    /// let kernel = ctx.kernel_from_file("examples/levels.cl", "#define OFFSET 40", "darken")?;
    /// assert_eq!(kernel.signature().name, "darken");
    /// # Ok::<(), cvcl::Error>(())
    /// ```
    #[track_caller]
    pub fn kernel_from_file(
        &self,
        path: impl AsRef<Path>,
        preamble: &str,
        name: &str,
    ) -> Result<Kernel> {
        self.program(Source::read(path)?).preamble(preamble).build()?.kernel(name)
    }
}

impl Kernel {
    /// States the OpenCV type that the image bound to `parameter` must have in every launch.
    ///
    /// A `uchar*` says nothing about channels or depth, so without this a gray kernel would
    /// accept a colour image.
    pub fn with_pixel_type(mut self, parameter: &str, typ: i32) -> Result<Self> {
        let signature = self.signature();
        let index = signature.parameters.iter().position(|candidate| {
            candidate.name == parameter
                && matches!(
                    candidate.kind,
                    ParameterKind::Pointer { .. } | ParameterKind::Image2D { .. }
                )
        });
        let index = index.ok_or_else(|| Error::Launch {
            kernel: signature.name.clone(),
            reason: format!("`{parameter}` is not an image parameter of `{signature}`"),
        })?;
        self.pixel_types.retain(|stated| stated.0 != index);
        self.pixel_types.push((index, PixelType::new(typ)?));
        Ok(self)
    }

    /// The context that it runs in.
    pub fn context(&self) -> &Context {
        &self.ctx
    }

    /// Its name and parameters.
    pub fn signature(&self) -> &Signature {
        self.shared.signature()
    }

    /// The same function as an `opencl3` kernel, with arguments of its own.
    #[track_caller]
    pub fn to_opencl3(&self) -> Result<opencl3::kernel::Kernel> {
        self.signature().instantiate(&self.shared.compiled.program)
    }
}

impl fmt::Debug for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Kernel({})", self.signature())
    }
}
