//! Takes each input through decoding, the device and encoding.

use anyhow::{Result, ensure};
use cvcl::{Context, ops};
use opencv::core::{Mat, Rect, UMat};
use opencv::prelude::*;

use crate::cli::ImageOptions;
use crate::clock::Clock;
use crate::plan::{self, Task};
use crate::{devices, files, report};

/// The work on the device, between upload and download.
pub trait Processor {
    /// Returns once the device has finished, so that `clock` has the true time.
    fn process<'a>(
        &'a mut self,
        image: &'a UMat,
        ctx: &Context,
        clock: &mut Clock,
    ) -> Result<&'a UMat>;
}

/// A file that fails is reported, and the rest still run.
pub fn run(
    options: &ImageOptions,
    selector: Option<&str>,
    mut processor: impl Processor,
) -> Result<()> {
    let tasks = plan::tasks(&options.inputs, &options.output)?;
    let mut clock = Clock::default();
    let (ctx, _lease) = clock.time("open", || devices::open(selector, options.lock))?;
    let mut failures = 0;
    for task in &tasks {
        if let Err(error) = convert(task, options.roi, &mut processor, &ctx, &mut clock) {
            report(format_args!("error: {}: {error:#}", task.input.display()));
            failures += 1;
        }
    }
    if options.time {
        report(format_args!("device   {}\n{clock}", ctx.device()));
    }
    ensure!(failures == 0, "{failures} of {} inputs failed", tasks.len());
    Ok(())
}

fn convert(
    task: &Task,
    roi: Option<Rect>,
    processor: &mut impl Processor,
    ctx: &Context,
    clock: &mut Clock,
) -> Result<()> {
    let mut host = clock.time("decode", || files::read(&task.input))?;
    let image = clock.time("upload", || upload(&host, roi, ctx))?;
    let result = processor.process(&image, ctx, clock)?;
    clock.time("download", || ops::copy(result, &mut host, ctx))?;
    let (path, format) = task.output.for_type(host.typ());
    clock.time("encode", || files::write(&host, path, format))
}

/// The whole image goes to the device even for a region, so that its surroundings can be read.
fn upload(host: &Mat, roi: Option<Rect>, ctx: &Context) -> Result<UMat> {
    let (cols, rows) = (host.cols(), host.rows());
    let roi @ Rect { x, y, width, height } = roi.unwrap_or(Rect::new(0, 0, cols, rows));
    ensure!(
        width <= cols - x && height <= rows - y,
        "the region {x},{y},{width},{height} reaches outside the {cols}x{rows} image"
    );
    let (mut whole, mut region) = (UMat::new_def(), UMat::new_def());
    ops::copy(host, &mut whole, ctx)?;
    ctx.finish()?;
    // This shares the buffer; it copies no pixels.
    whole.roi(roi)?.assign_to_def(&mut region)?;
    Ok(region)
}
