//! The one-call entry point.

mod fit;
mod form;
mod plan;
mod scan;
mod terms;

use std::panic::Location;

use plan::BindingPlan;
use scan::KernelWithValues;
pub use scan::Scan;

use crate::context::{AsContext, Context};
use crate::error::Result;
use crate::kernel::SharedKernel;
use crate::memory::{DESTINATION, Image, Input, Job, Output, SOURCE, View};
use crate::pixel::PixelType;
use crate::program::{Memo, Source};

/// Runs the kernel `name` of `source` over `image` and returns the result, of the same kind, size
/// and type. The program is cached. A `UMat` is read in place and the work is only queued.
///
/// There is one work-item for each pixel, with x as dimension 0. Pixels that the kernel leaves
/// unwritten are zero. The kernel has one of these signatures, and its integers' names say what
/// they are; anything else is an error.
///
/// ```text
/// (src, src_step, src_offset, dst, dst_step, dst_offset, rows, cols)
/// (src, src_step, src_offset, rows, cols, dst, dst_step, dst_offset)
/// (src, src_step, src_offset, src_rows, src_cols, dst, dst_step, dst_offset, dst_rows, dst_cols)
/// (img, step, offset, rows, cols)                    in place, on a copy
/// (src, dst, width, height), (src, dst, rows, cols)  rows packed, without gaps
/// ```
///
/// So is a kernel whose source shows that it would miss pixels: one that takes dimension 0 for the
/// row or for an index into the whole image, or that steps through smaller pixels than the image's.
///
/// A source that uses a `CVCL_` name gets macros for the pixel type, so that it serves every type:
///
/// ```
/// use opencv::core::{Mat, Vec3b};
/// use opencv::prelude::*;
///
/// const SOURCE: &str = "
///     __kernel void invert(__global const uchar* src, int src_step, int src_offset,
///                          __global uchar* dst, int dst_step, int dst_offset, int rows, int cols) {
///         int x = get_global_id(0), y = get_global_id(1);
///         if (x >= cols || y >= rows) return;
///         CVCL_T pixel = CVCL_LOAD(src, src_step, src_offset, x, y);
///         CVCL_STORE((CVCL_T)CVCL_WHITE - pixel, dst, dst_step, dst_offset, x, y);
///     }";
///
/// let ctx = cvcl::Context::from_opencv()?;
/// let image = Mat::from_slice_2d(&[[Vec3b::from([0, 100, 255])]])?;
/// // SAFETY: `invert` guards x and y and stays inside both images.
/// let inverted = unsafe { cvcl::scan_kernel(&image, SOURCE, "invert", &ctx)? };
/// assert_eq!(inverted.at_2d::<Vec3b>(0, 0)?.0, [255, 155, 0]);
/// # Ok::<(), cvcl::Error>(())
/// ```
///
/// For macros, further arguments or a guarded run, use [`Kernel::scan`](crate::Kernel::scan).
///
/// # Safety
/// For an image of this type, the kernel stays inside both images and does not write the source.
#[track_caller]
pub unsafe fn scan_kernel<I: Input>(
    image: &I,
    source: &str,
    name: &str,
    ctx: &impl AsContext,
) -> Result<I::Owned> {
    let mut result = I::empty_owned();
    // SAFETY: the result will have the image's size and type, for which the kernel stays inside.
    unsafe { scan_kernel_into(image, &mut result, source, name, ctx) }?;
    Ok(result)
}

/// [`scan_kernel`] into the caller's `destination`, which saves an allocation and a fill.
///
/// The destination may have any size and type, and may be a region. There is one work-item for
/// each of its pixels, and those that the kernel does not write keep their values. An empty
/// destination is first made like the source, with zeros.
///
/// ```
/// use opencv::core::{CV_8UC1, Mat, Size};
///
/// const SOURCE: &str = "
///     __kernel void halve(__global const uchar* src, int src_step, int src_offset,
///                         __global uchar* dst, int dst_step, int dst_offset, int rows, int cols) {
///         int x = get_global_id(0), y = get_global_id(1);
///         if (x >= cols || y >= rows) return;
///         dst[dst_offset + y * dst_step + x] = src[src_offset + 2 * (y * src_step + x)];
///     }";
/// let ctx = cvcl::Context::from_opencv()?;
/// let image = Mat::from_slice_2d(&[[1u8, 2, 3, 4], [5, 6, 7, 8]])?;
/// let mut half = ctx.zeros(Size::new(2, 1), CV_8UC1)?;
/// // SAFETY: `halve` guards x and y, and the source is twice the destination's size.
/// unsafe { cvcl::scan_kernel_into(&image, &mut half, SOURCE, "halve", &ctx)? };
/// assert_eq!(opencv::core::sum_elems(&half)?[0], 1.0 + 3.0);
/// # Ok::<(), cvcl::Error>(())
/// ```
///
/// # Safety
/// For images of these sizes and types, the kernel stays inside both and does not write the source.
#[track_caller]
pub unsafe fn scan_kernel_into(
    image: &impl Input,
    destination: &mut impl Output,
    source: &str,
    name: &str,
    ctx: &impl AsContext,
) -> Result<()> {
    let (caller, ctx) = (Location::caller(), ctx.as_context()?);
    let types = pixel_types(image.image(), destination.image())?;
    let prepared = prepare(&ctx, source, name, types).map_err(|error| error.at(caller))?;
    let (kernel, plan) = &*prepared;
    let ready = KernelWithValues { ctx: &ctx, kernel, pixel_types: &[], values: &[] };
    // SAFETY: the call binds these two images and no other memory, and the kernel stays inside both.
    ready.with_call(plan, image.image(), destination.image_mut(), |call, job, views| unsafe {
        call.run(job, views)
    })
}

/// Runs a kernel within a job. The pixels of `dst` that it does not write become zero.
///
/// # Safety
/// As for [`scan_kernel_into`].
pub(crate) unsafe fn onto_zeros(
    job: &mut Job<'_>,
    source: &str,
    name: &str,
    src: View,
    dst: &View,
) -> Result<()> {
    let prepared = prepare(job.ctx(), source, name, [src, *dst].map(|view| view.shape().pixel))?;
    let (kernel, plan) = &*prepared;
    plan.check(src.shape(), dst.shape()).map_err(|reason| kernel.refuse(reason))?;
    let is_direct = dst.layout.is_packed() && dst.skew == 0 && !src.overlaps(dst);
    let result = if is_direct { *dst } else { job.scratch.image(dst.shape(), DESTINATION)? };
    let ready = KernelWithValues { ctx: job.ctx(), kernel, pixel_types: &[], values: &[] };
    // SAFETY: the caller vouches for the kernel on images of these shapes.
    ready.bound(plan, job, [src, result], true, |call, job, views| unsafe {
        call.run(job, views)
    })?;
    if is_direct { Ok(()) } else { job.transfers().copy(&result, dst) }
}

fn pixel_types(source: Image<'_>, destination: Image<'_>) -> Result<[PixelType; 2]> {
    let from = source.flat_shape(SOURCE)?.pixel;
    Ok([
        from,
        if destination.is_empty() { from } else { destination.flat_shape(DESTINATION)?.pixel },
    ])
}

/// One source's kernels, by name and, if it uses the pixel macros, by type.
struct Kernels {
    uses_macros: bool,
    by_types: Memo<Option<[PixelType; 2]>, ByName>,
}

type ByName = Memo<String, (SharedKernel, BindingPlan)>;

fn prepare(
    ctx: &Context,
    source: &str,
    name: &str,
    types: [PixelType; 2],
) -> Result<std::sync::Arc<(SharedKernel, BindingPlan)>> {
    let kernels = ctx.state::<Memo<String, Kernels>>().get(source, || {
        let uses_macros = Source::from(source).may_use_pixel_macros();
        Ok(Kernels { uses_macros, by_types: Memo::default() })
    })?;
    let types = kernels.uses_macros.then_some(types);
    kernels.by_types.get(&types, || Ok(Memo::default()))?.get(name, || {
        let mut program = ctx.program(source);
        if let Some([from, to]) = types {
            program = program.pixel_macros(from.typ(), to.typ());
        }
        let kernel = SharedKernel::new(&program.build()?, name)?;
        let plan = BindingPlan::new(&kernel, &[])?;
        Ok((kernel, plan))
    })
}
