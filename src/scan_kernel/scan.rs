//! Binds a source and a destination to a kernel by its signature.

use std::str::FromStr;

use smallvec::SmallVec;

use super::form::Part;
use super::plan::{BindingPlan, parameter_index};
use crate::context::Context;
use crate::error::{Error, Result};
use crate::kernel::{
    Access, Argument, Coverage, Given, ImageUse, Kernel, KernelCall, KernelData, SharedKernel,
    has_parent,
};
use crate::memory::{DESTINATION, Image, ImageMut, Input, Job, Output, SOURCE, View};
use crate::pixel::{PixelType, ScalarType, VectorType};
use crate::program::{DataType, ParameterKind};

/// A kernel bound as [`scan_kernel`](crate::scan_kernel) binds it, with values for any further
/// parameters.
///
/// ```
/// use opencv::core::Mat;
/// use opencv::prelude::*;
///
/// const SOURCE: &str = "
///     __kernel void add(__global const uchar* src, __global uchar* dst, int w, int h, uchar n) {
///         int i = get_global_id(1) * w + get_global_id(0);
///         dst[i] = add_sat(src[i], n);
///     }";
/// let ctx = cvcl::Context::from_opencv()?;
/// let add = ctx.program(SOURCE).build()?.kernel("add")?;
/// let (image, mut sum) = (Mat::from_slice_2d(&[[1u8, 250]])?, Mat::default());
/// // SAFETY: there is one work-item for each byte of both images.
/// unsafe { add.scan().arg("n", 10u8).run(&image, &mut sum)? };
/// assert_eq!(sum.data_bytes()?, [11, 255]);
/// # Ok::<(), cvcl::Error>(())
/// ```
#[must_use = "nothing is queued until `run`"]
#[derive(Debug, Clone)]
pub struct Scan<'a> {
    kernel: &'a Kernel,
    names: Vec<&'a str>,
    values: Vec<Argument<'a>>,
}

impl Kernel {
    /// Starts a launch whose images are bound by the kernel's signature.
    pub fn scan(&self) -> Scan<'_> {
        Scan { kernel: self, names: Vec::new(), values: Vec::new() }
    }
}

impl<'a> Scan<'a> {
    /// A value for the parameter of this name.
    pub fn arg(self, name: &'a str, value: impl KernelData) -> Self {
        self.named(name, Argument::value(value))
    }

    /// A value as text, read as the parameter's own type: `3`, `0.5`, or `1,2,3` for a vector.
    pub fn parse_arg(self, name: &'a str, text: &str) -> Result<Self> {
        let signature = self.kernel.signature();
        let index = parameter_index(signature, name)?;
        let parameter = &signature.parameters[index];
        let parsed = match parameter.kind {
            ParameterKind::Value(data @ DataType::Numeric(ty)) => parse(ty, text).map(|bytes| {
                Argument::from_bytes(Given { data, size: bytes.len(), name: "text" }, &bytes)
            }),
            _ => None,
        };
        let value = parsed.ok_or_else(|| Error::Argument {
            parameter: signature.place(index).to_string(),
            declared: parameter.declared(),
            given: format!("{text:?}, which is not a value of that type"),
        })?;
        Ok(self.named(name, value))
    }

    fn named(mut self, name: &'a str, value: Argument<'a>) -> Self {
        self.names.push(name);
        self.values.push(value);
        self
    }

    /// Queues the kernel, treating `destination` as [`scan_kernel_into`](crate::scan_kernel_into)
    /// does.
    ///
    /// # Safety
    /// The kernel stays inside both images and does not write the source.
    #[track_caller]
    pub unsafe fn run(&self, source: &impl Input, destination: &mut impl Output) -> Result<()> {
        let plan = BindingPlan::cached(&self.kernel.ctx, &self.kernel.shared, &self.names)?;
        // SAFETY: the only memory in the call is the two images, which the kernel stays inside.
        self.with_values().with_call(
            &plan,
            source.image(),
            destination.image_mut(),
            |call, job, views| unsafe { call.run(job, views) },
        )
    }

    /// Like [`run`](Self::run), as a [guarded run](crate::Launch::run_guarded). With an empty
    /// destination, it also refuses writes that look like those of a kernel for smaller pixels.
    ///
    /// # Safety
    /// The kernel strays no further than the guard bands.
    #[track_caller]
    pub unsafe fn run_guarded(
        &self,
        source: &impl Input,
        destination: &mut impl Output,
    ) -> Result<Coverage> {
        let parents = [source.image(), destination.image()].map(has_parent);
        let is_new = destination.image().is_empty();
        let plan = BindingPlan::cached(&self.kernel.ctx, &self.kernel.shared, &self.names)?;
        self.with_values().with_call(
            &plan,
            source.image(),
            destination.image_mut(),
            |call, job, views| {
                // Every form has exactly one output, and one that works in place has nothing else.
                let parents = &parents[parents.len() - views.len()..];
                // SAFETY: `parents` is of these views, and the kernel strays no further than the bands.
                let coverage = unsafe { call.run_guarded(job, views, parents) }?.remove(0);
                if is_new {
                    let verdict = plan.judge(&coverage, views[0].shape());
                    verdict.map_err(|reason| call.kernel.refuse(reason))?;
                }
                Ok(coverage)
            },
        )
    }

    fn with_values(&self) -> KernelWithValues<'_> {
        let Kernel { ctx, shared: kernel, pixel_types } = self.kernel;
        KernelWithValues { ctx, kernel, pixel_types, values: &self.values }
    }
}

fn parse(ty: VectorType, text: &str) -> Option<Vec<u8>> {
    fn lanes<T: FromStr + KernelData>(text: &str, is_finite: fn(&T) -> bool) -> Option<Vec<u8>> {
        let parse = |lane: &str| {
            // "1e99" would otherwise become infinity.
            let is_meant =
                |value: &T| is_finite(value) || !lane.contains(|c: char| c.is_ascii_digit());
            lane.trim().parse().ok().filter(is_meant)
        };
        Some(bytemuck::cast_slice(&text.split(',').map(parse).collect::<Option<Vec<T>>>()?).into())
    }
    let bytes = match ty.scalar {
        ScalarType::UChar => lanes::<u8>(text, |_| true),
        ScalarType::Char => lanes::<i8>(text, |_| true),
        ScalarType::UShort => lanes::<u16>(text, |_| true),
        ScalarType::Short => lanes::<i16>(text, |_| true),
        ScalarType::UInt => lanes::<u32>(text, |_| true),
        ScalarType::Int => lanes::<i32>(text, |_| true),
        ScalarType::ULong => lanes::<u64>(text, |_| true),
        ScalarType::Long => lanes::<i64>(text, |_| true),
        ScalarType::Float => lanes::<f32>(text, |value| value.is_finite()),
        ScalarType::Double => lanes::<f64>(text, |value| value.is_finite()),
        ScalarType::Half => None,
    };
    bytes.filter(|bytes| bytes.len() == usize::from(ty.lanes) * ty.scalar.size())
}

/// A kernel with the values for its named parameters.
pub(super) struct KernelWithValues<'a> {
    pub ctx: &'a Context,
    pub kernel: &'a SharedKernel,
    pub pixel_types: &'a [(usize, PixelType)],
    pub values: &'a [Argument<'a>],
}

impl<'a> KernelWithValues<'a> {
    /// Readies both images and passes the bound call to `launch`.
    #[track_caller]
    pub fn with_call<T>(
        &self,
        plan: &BindingPlan,
        source: Image<'a>,
        mut destination: ImageMut<'a>,
        launch: impl FnOnce(&KernelCall<'_>, &mut Job<'_>, &[View]) -> Result<T>,
    ) -> Result<T> {
        let from = source.flat_shape(SOURCE)?;
        let is_new = destination.image().is_empty();
        let to = if is_new { from } else { destination.image().flat_shape(DESTINATION)? };
        plan.check(from, to).map_err(|reason| self.kernel.refuse(reason))?;

        let output = destination.reborrow();
        let outcome = self.ctx.job(|job| {
            job.expect_callers_kernel();
            let source = job.read(source, SOURCE)?;
            let destination = match is_new {
                true => job.create(output, to, DESTINATION)?,
                false => job.update(output, DESTINATION)?,
            };
            self.bound(plan, job, [source, destination], is_new, launch)
        });
        // Otherwise the next call would take the uninitialised pixels for the caller's own.
        if outcome.is_err() && is_new {
            destination.clear();
        }
        outcome
    }

    /// Passes the call on these images to `launch`. A destination that `is_new` is packed, and is
    /// cleared first.
    pub fn bound<T>(
        &self,
        plan: &BindingPlan,
        job: &mut Job<'_>,
        [source, destination]: [View; 2],
        is_new: bool,
        launch: impl FnOnce(&KernelCall<'_>, &mut Job<'_>, &[View]) -> Result<T>,
    ) -> Result<T> {
        let to = destination.shape();
        let mut call = KernelCall::new(self.kernel, self.pixel_types);
        // Only a kernel that demands a work-group size is run past its edges.
        call.round_up = self.kernel.limits(job).required_group.is_some();
        let mut views = SmallVec::<[View; 2]>::new();
        for part in &plan.parts {
            call.arguments.push(match *part {
                Part::Image { access, form, .. } => {
                    views.push(match access {
                        Access::Read => job.apart_from(source, &destination)?,
                        Access::Write if is_new => job
                            .transfers()
                            .fill(destination.mem, to.bytes(), 0)
                            .map(|()| destination)?,
                        Access::Write => destination,
                        Access::ReadWrite => {
                            let source = job.apart_from(source, &destination)?;
                            job.transfers().copy(&source, &destination).map(|()| destination)?
                        }
                    });
                    Argument::Image(ImageUse::new(access, form))
                }
                Part::Size { is_rows, is_unsigned } => {
                    let size = if is_rows { to.rows } else { to.cols };
                    if is_unsigned {
                        Argument::value(size as u32)
                    } else {
                        Argument::value(size as i32)
                    }
                }
                Part::Named(number) => self.values[number].clone(),
            });
        }
        launch(&call, job, &views)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fuzzed_values_keep_their_meaning_or_are_refused() {
        let [short2, float] = ["short2", "float"].map(|name| VectorType::parse(name).unwrap());
        crate::fuzz::fuzz_text(&["32767, -32768", "5,+7", "1.5e38", "-0.25", "1,2,3"], |text| {
            let lanes = text.split(',').map(|lane| lane.trim().parse::<f64>().unwrap());
            if let Some(bytes) = parse(short2, text) {
                let values: [i16; 2] = bytemuck::pod_read_unaligned(&bytes);
                assert!(lanes.clone().eq(values.map(f64::from)));
            }
            if let Some(bytes) = parse(float, text) {
                let value: f32 = bytemuck::pod_read_unaligned(&bytes);
                assert!(value.is_finite() || !text.contains(|c: char| c.is_ascii_digit()));
            }
            let fits = |ty| parse(ty, text).inspect(|bytes| assert!(bytes.len() <= ty.size()));
            VectorType::all().filter_map(fits).count() > 0
        });
    }
}
