//! Stages in a caller's own OpenCL C.

use crate::error::Error;
use crate::memory::{Job, View};
use crate::ops::prelude::*;
use crate::pipeline::Stage;
use crate::primitives::Custom;
use crate::primitives::point::{MOST_SOURCES, expression};

const EXPRESSION: &str = "expression";
const MOST_PARAMETERS: usize = 8;

/// A caller's own OpenCL C.
impl Stage {
    /// One expression for each pixel, which fuses like any per-pixel stage.
    ///
    /// This stage's pixel is `a`, and those of up to three `others` are `b`, `c` and `d`. The text
    /// is worked out for each channel by C's rules for scalars, so `a + b` does not wrap and a
    /// comparison gives 1. Swizzles, vector literals and functions such as `dot` mix channels.
    ///
    /// Up to 8 `parameters` are `float`s, which [`Call::set`](crate::Call::set) changes without
    /// recompiling. The value has one component, or one for each channel of `typ`, and is rounded
    /// and saturated to its depth.
    ///
    /// The first run compiles the text. Errors give its lines, as `<stage N>`.
    ///
    /// # Safety
    /// The expression ends, and uses no memory but its pixels and parameters.
    pub unsafe fn expression(
        &self,
        others: &[&Self],
        typ: i32,
        text: &str,
        parameters: &[(&str, f32)],
    ) -> Result<Self> {
        let sources: Vec<_> = [self].iter().chain(others).map(|&stage| stage.clone()).collect();
        let owned: Vec<_> =
            parameters.iter().map(|&(name, value)| (name.to_owned(), value)).collect();
        let step = || {
            if others.len() >= MOST_SOURCES || parameters.len() > MOST_PARAMETERS {
                let reason = format!(
                    "it can have at most {MOST_SOURCES} images and {MOST_PARAMETERS} parameters"
                );
                return Err(Error::unsupported(EXPRESSION, reason));
            }
            check_names(parameters)?;
            let (pixels, result) =
                (sources.iter().map(Self::pixel).collect::<Vec<_>>(), PixelType::new(typ)?);
            for &pixel in pixels.iter().chain([&result]) {
                super::checks::check_pixel(EXPRESSION, pixel, NUMERIC, 4)?;
            }
            expression(
                &format!("<stage {}>", Self::number_after(&sources)),
                text,
                &pixels,
                result,
                &owned,
            )
        };
        let step = step();
        Self::with_parameters(EXPRESSION, sources, step, owned)
    }

    /// A whole kernel, in any form that [`scan_kernel_into`](crate::scan_kernel_into) binds, which writes an image of this
    /// stage's size and of type `typ`. Pixels that it does not write are zero.
    ///
    /// # Safety
    /// As for [`scan_kernel_into`](crate::scan_kernel_into), for every image that the pipeline is run on.
    pub unsafe fn kernel(&self, source: &str, name: &str, typ: i32) -> Result<Self> {
        let kernel = |pixel| CallersKernel { source: source.into(), name: name.into(), pixel };
        Self::of("kernel", vec![self.clone()], PixelType::new(typ).map(kernel))
    }
}

impl Op for Step {
    fn lower(&self, graph: &mut Builder, sources: &[Value]) -> Result<Values> {
        Ok(smallvec![graph.point(self.clone(), sources)?])
    }
}

#[derive(Clone)]
struct CallersKernel {
    source: std::sync::Arc<str>,
    name: String,
    pixel: PixelType,
}

impl Op for CallersKernel {
    fn lower(&self, graph: &mut Builder, src: &[Value]) -> Result<Values> {
        // SAFETY: whoever made the stage vouches for the kernel on images of any size.
        Ok(smallvec![unsafe {
            graph.custom(self.clone(), src, graph.shape(src[0]).with_pixel(self.pixel))
        }?])
    }
}

impl Custom for CallersKernel {
    unsafe fn run(&self, job: &mut Job<'_>, sources: &[View], dst: &View) -> Result<()> {
        // SAFETY: whoever made the stage vouches for the kernel.
        unsafe { crate::scan_kernel::onto_zeros(job, &self.source, &self.name, sources[0], dst) }
    }

    fn launches_and_reads(&self) -> [usize; 2] {
        [1, 1]
    }

    fn is_foreign(&self) -> bool {
        true
    }
}

fn check_names(parameters: &[(&str, f32)]) -> Result<()> {
    for (index, &(name, _)) in parameters.iter().enumerate() {
        let is_identifier = name.starts_with(|c: char| c.is_ascii_lowercase())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        let is_taken = matches!(name, "a" | "b" | "c" | "d")
            || name.starts_with("cvcl_")
            || parameters[..index].iter().any(|other| other.0 == name);
        if !is_identifier || is_taken {
            let reason = format!(
                "{name:?} cannot name a parameter; use a C identifier of its own that starts in lower \
                 case, other than a to d"
            );
            return Err(Error::unsupported(EXPRESSION, reason));
        }
    }
    Ok(())
}
