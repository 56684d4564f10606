//! What it costs to launch a caller's kernel, by each route.

use std::ffi::c_void;
use std::ptr::{null, null_mut};
use std::time::Instant;

use anyhow::{Result, anyhow, ensure};
use cvcl::Context;
use opencv::core::{self, AccessFlag, CV_8UC1, KernelArg, Mat, ProgramSource, Size, UMat};
use opencv::prelude::*;

use crate::catalogue::Call;
use crate::catalogue::call::kept;
use crate::measure::{median, micros, per_call};
use crate::report::Report;
use crate::workload::{Content, Workload};

pub const INVERT: &str = "
    __kernel void invert(__global const uchar* src, int src_step, int src_offset,
                         __global uchar* dst, int dst_step, int dst_offset, int rows, int cols) {
        int x = get_global_id(0), y = get_global_id(1);
        if (x < cols && y < rows) dst[dst_offset + y * dst_step + x] = ~src[src_offset + y * src_step + x];
    }";

const SMALL: Size = Size::new(64, 64);

type Route<'a> = (&'a str, Box<dyn Fn(&UMat, &mut UMat) -> Result<()> + 'a>);

pub fn time(ctx: &Context, large: Size, report: &mut Report) -> Result<()> {
    let routes = routes(ctx)?;
    let (source, mut destination, expected) = images(ctx, SMALL)?;
    // The routes take turns, so that a drift in the machine's speed meets them all.
    let mut times = vec![Vec::new(); routes.len()];
    for _ in 0..15 {
        for ((name, launch), times) in routes.iter().zip(&mut times) {
            destination.set_to_def(&0.0)?;
            ctx.finish()?;
            let start = Instant::now();
            (0..1000).try_for_each(|_| launch(&source, &mut destination))?;
            ctx.finish()?;
            times.push(micros(start) / 1000.0);
            ensure!(
                cvcl::first_difference(&destination, &expected, 0.0)?.is_none(),
                "{name} is wrong"
            );
        }
    }
    for ((name, _), times) in routes.iter().zip(times) {
        report.figure(&format!("launch 64x64: {name}"), median(times), "us");
    }

    // A driver picks poor work-groups for sizes without small factors.
    for size in [large, large - Size::new(7, 7)] {
        let (source, mut destination, expected) = images(ctx, size)?;
        for (name, launch) in &routes {
            destination.set_to_def(&0.0)?;
            let time = per_call(ctx, 1, |_| launch(&source, &mut destination))?;
            ensure!(
                cvcl::first_difference(&destination, &expected, 0.0)?.is_none(),
                "{name} is wrong"
            );
            report.figure(&format!("launch {}x{}: {name}", size.width, size.height), time, "us");
        }
    }
    Ok(())
}

/// A source, a destination, and the source inverted.
pub fn images(ctx: &Context, size: Size) -> Result<(UMat, UMat, Mat)> {
    let host = Workload { size, region: false, content: Content::Noise, on_host: false }
        .image(size, CV_8UC1)?;
    let (mut source, mut inverted) = (UMat::new_def(), Mat::default());
    cvcl::ops::copy(&host, &mut source, ctx)?;
    core::bitwise_not_def(&host, &mut inverted)?;
    Ok((source, ctx.zeros(size, CV_8UC1)?, inverted))
}

/// An OpenCV kernel cannot be queued twice, so each launch makes one from the cached program.
fn through_opencv(source: &ProgramSource, src: &UMat, dst: &mut UMat) -> opencv::Result<()> {
    let mut kernel = core::Kernel::new_def("invert", source)?;
    let next = kernel.set_kernel_arg(0, &KernelArg::read_only_no_size_def(src)?)?;
    kernel.set_kernel_arg(next, &KernelArg::write_only_def(dst)?)?;
    let mut global = [dst.cols() as usize, dst.rows() as usize];
    let has_run = kernel.run_def(&mut global, &mut [32, 8], false)?;
    has_run
        .then_some(())
        .ok_or_else(|| opencv::Error::new(core::StsError, "cv::ocl::Kernel failed"))
}

fn routes(ctx: &Context) -> Result<Vec<Route<'_>>> {
    let kernel = ctx.program(INVERT).build()?.kernel("invert")?;
    let (raw, queue) = (kernel.to_opencl3()?, ctx.queue()?);
    let runtime = cl3::load_library().as_ref().map_err(|error| anyhow!("{error}"))?;
    let bare = move |src: &UMat, dst: &mut UMat| {
        let images = [src.handle(AccessFlag::ACCESS_READ)?, dst.handle(AccessFlag::ACCESS_WRITE)?];
        let (rows, cols) = (dst.rows(), dst.cols());
        let set = |index, size, value: *const c_void| {
            runtime.clSetKernelArg(raw.get(), index, size, value)
        };
        for (index, image) in [0, 3].into_iter().zip(&images) {
            set(index, size_of_val(image), std::ptr::from_ref(image).cast());
        }
        for (index, value) in [(1, cols), (2, 0), (4, cols), (5, 0), (6, rows), (7, cols)] {
            set(index, size_of_val(&value), (&raw const value).cast());
        }
        let global = [cols as usize, rows as usize];
        let status = runtime.clEnqueueNDRangeKernel(
            queue.get(),
            raw.get(),
            2,
            null(),
            global.as_ptr(),
            null(),
            0,
            null(),
            null_mut(),
        );
        Ok(cvcl::check_status("clEnqueueNDRangeKernel", status.unwrap_or(-1))?)
    };

    let source = core::ProgramSource::from_str(INVERT)?;
    let opencv = move |src: &UMat, dst: &mut UMat| Ok(through_opencv(&source, src, dst)?);

    // SAFETY, for both: `invert` guards its edges, and the images have one size.
    let checked = move |src: &UMat, dst: &mut UMat| {
        Ok(unsafe { kernel.launch().read_no_size(src).write(dst).run() }?)
    };
    let scan = move |src: &UMat, dst: &mut UMat| {
        Ok(unsafe { cvcl::scan_kernel_into(src, dst, INVERT, "invert", ctx) }?)
    };
    Ok(vec![
        ("bare OpenCL", Box::new(bare)),
        ("Kernel::launch", Box::new(checked)),
        ("scan_kernel_into", Box::new(scan)),
        ("cv::ocl::Kernel", Box::new(opencv)),
    ])
}

/// A caller's kernel, beside the same one through `cv::ocl::Kernel`.
pub fn own_kernel() -> Result<Call> {
    let source = kept(ProgramSource::from_str(INVERT)?);
    Ok(Call {
        t_api: Some(form!(|[src], [dst]| through_opencv(source, src, dst))),
        ..call!(
            scan_kernel_into(),
            [CV_8UC1],
            // SAFETY: `invert` guards its edges.
            |[src], [dst], ctx| unsafe { cvcl::scan_kernel_into(src, dst, INVERT, "invert", ctx) },
            on_host(core::bitwise_not_def(src, dst))
        )
    })
}
