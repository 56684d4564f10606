//! Stages in a caller's own OpenCL C.

use super::stage::{Kind, Run, Stage, Whole};
use crate::error::{Error, Result};
use crate::memory::{DESTINATION, SOURCE};
use crate::ops::{Expression, MOST_PARAMETERS, MOST_SOURCES, NUMERIC, Step, check_pixel};
use crate::pixel::PixelType;
use crate::scan_kernel::scan_kernel_into;

pub(super) const KERNEL: &str = "kernel";
const NAME: &str = "expression";

/// A caller's own OpenCL C.
impl Stage {
    /// One expression for each pixel, which fuses like any per-pixel stage.
    ///
    /// This stage's pixel is `a`, and those of up to three `others` are `b`, `c` and `d`. The text
    /// is worked out for each channel by C's rules for scalars, so `a + b` does not wrap and a
    /// comparison gives 1. Swizzles, vector literals and functions such as `dot` mix channels.
    ///
    /// Up to 8 `parameters` are `float`s, which [`Call::set`](super::Call::set) changes without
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
        let sources = || [self].into_iter().chain(others.iter().copied());
        let number = 1 + sources().map(|source| source.0.number).max().unwrap_or(0);
        self.then(NAME, others, |_| {
            if others.len() >= MOST_SOURCES || parameters.len() > MOST_PARAMETERS {
                let reason = format!(
                    "it can have at most {MOST_SOURCES} images and {MOST_PARAMETERS} parameters"
                );
                return Err(Error::unsupported(NAME, reason));
            }
            let result = PixelType::new(typ)?;
            let pixels: Vec<_> = sources().map(Self::pixel).collect();
            for &pixel in pixels.iter().chain([&result]) {
                check_pixel(NAME, pixel, NUMERIC, 4)?;
            }
            let label = format!("<stage {number}>");
            let expression = Expression::new(label, text, &pixels, result, names(parameters)?)?;
            let step = Step::of_expression(NAME, expression, result);
            let defaults = parameters.iter().map(|parameter| parameter.1).collect();
            Ok((result, Kind::Pixel { step, table: None, defaults }))
        })
    }

    /// A whole kernel, in any form that [`scan_kernel_into`] binds, which writes an image of this
    /// stage's size and of type `typ`. Pixels that it does not write are zero.
    ///
    /// # Safety
    /// As for [`scan_kernel_into`], for every image that the pipeline is run on.
    pub unsafe fn kernel(&self, source: &str, name: &str, typ: i32) -> Result<Self> {
        let (source, name) = (source.to_owned(), name.to_owned());
        let run: Run = Box::new(move |src, mut dst, ctx| {
            let shape = src.flat_shape(SOURCE)?.with_pixel(PixelType::new(typ)?);
            ctx.job(|job| {
                // Always one of the pipeline's own images, which are packed.
                let own = job.create(dst.reborrow(), shape, DESTINATION)?;
                job.fill(own.mem, shape.bytes(), 0)
            })?;
            // SAFETY: promised by whoever made the stage.
            unsafe { scan_kernel_into(&src, &mut dst, &source, &name, ctx) }
        });
        let whole = Whole { run, size: |size| size, launches: 1, reads: 1 };
        self.whole(KERNEL, whole, |_| PixelType::new(typ))
    }
}

fn names(parameters: &[(&str, f32)]) -> Result<Vec<String>> {
    let mut names = Vec::new();
    for &(name, _) in parameters {
        let is_identifier = name.starts_with(|c: char| c.is_ascii_lowercase())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        let is_taken = matches!(name, "a" | "b" | "c" | "d")
            || name.starts_with("cvcl_")
            || names.iter().any(|other| other == name);
        if !is_identifier || is_taken {
            let reason = format!(
                "{name:?} cannot name a parameter; use a C identifier of its own that starts in lower \
                 case, other than a to d"
            );
            return Err(Error::unsupported(NAME, reason));
        }
        names.push(name.to_owned());
    }
    Ok(names)
}
