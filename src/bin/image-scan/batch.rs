//! Takes each input through decoding, the device and encoding, one input on each core.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, ensure};
use cvcl::Context;
use opencv::core::Mat;
use opencv::prelude::*;
use parking_lot::Mutex;

use crate::alpha::LastChannel;
use crate::budget::{MemoryBudget, Share};
use crate::cli::ImageOptions;
use crate::clock::{Clock, Phase};
use crate::normalize::normalized;
use crate::plan::{self, Task};
use crate::round_trip::{Processor, RoundTrip};
use crate::terminal::{progress, report};
use crate::{devices, files};

/// A thread keeps images up to this many bytes for its next file, since fresh pages are slow.
const LARGEST_KEPT: usize = 64 << 20;

struct Batch<'a, P> {
    options: &'a ImageOptions,
    budget: MemoryBudget,
    /// Empty while the driver starts, and `None` if it did not.
    ctx: OnceLock<Option<Context>>,
    round_trip: Mutex<RoundTrip<P>>,
    clock: Clock,
}

/// A file that fails is reported, and the rest still run.
pub fn run(
    options: &ImageOptions,
    selector: Option<&str>,
    processor: impl Processor,
) -> Result<()> {
    let mut tasks = plan::tasks(&options.inputs, &options.output, options.format)?;
    let all = tasks.len();
    tasks.retain(|task| !(options.skip_existing && task.output.exists()));
    if tasks.len() < all {
        report(format_args!("note: {} of {all} outputs exist, and are skipped", all - tasks.len()));
    }
    if tasks.is_empty() {
        return Ok(());
    }
    let clock = Clock::new(options.time);
    // The wait for a lease may be long, so it comes before any image is held in memory.
    let lease = clock.time(Phase::Open, || devices::lease(selector, options.lock))?;
    let batch = Batch {
        options,
        budget: MemoryBudget::new(options.max_megapixels),
        ctx: OnceLock::new(),
        round_trip: Mutex::new(RoundTrip::new(processor)),
        clock,
    };
    let (ctx, failures) = batch.run(&tasks, || devices::open(selector, lease.as_ref()))?;
    if options.time {
        report(format_args!("device   {}\n{}", ctx.device(), batch.clock));
    }
    ensure!(failures == 0, "{failures} of {all} inputs failed");
    Ok(())
}

impl<P: Processor> Batch<'_, P> {
    /// Gives the context and the number of failures. The first files are decoded during `open`.
    fn run(
        &self,
        tasks: &[Task],
        open: impl FnOnce() -> cvcl::Result<Context>,
    ) -> Result<(Context, usize)> {
        let (next, failures, bar) =
            (AtomicUsize::new(0), AtomicUsize::new(0), progress(tasks.len()));
        let work = || {
            let mut images = [Mat::default(), Mat::default()];
            while let Some(task) = tasks.get(next.fetch_add(1, Ordering::Relaxed)) {
                let outcome = self.convert(task, &mut images);
                if self.ctx.wait().is_none() {
                    break;
                }
                if let Err(error) = outcome {
                    report(format_args!("error: {}: {error:#}", task.input.display()));
                    failures.fetch_add(1, Ordering::Relaxed);
                }
                bar.inc(1);
            }
        };
        // One more than the cores, to fill the waits for the device and the disk.
        let usual = thread::available_parallelism().map_or(1, usize::from) + 1;
        let jobs = self.options.jobs.map_or(usual, usize::from).min(tasks.len());
        let ctx = thread::scope(|threads| {
            (0..jobs).for_each(|_| drop(threads.spawn(work)));
            let ctx = self.clock.time(Phase::Open, open);
            self.ctx.get_or_init(|| ctx.as_ref().ok().cloned());
            ctx
        });
        Ok((ctx?, failures.into_inner()))
    }

    fn convert(&self, task: &Task, images: &mut [Mat; 2]) -> Result<()> {
        let mut share = None;
        // A decoder's panic on a strange file must cost that file alone.
        let attempt = std::panic::AssertUnwindSafe(|| self.attempt(task, images, &mut share));
        let outcome = std::panic::catch_unwind(attempt);
        for image in images.iter_mut() {
            if image.data_bytes().is_ok_and(|bytes| bytes.len() > LARGEST_KEPT) {
                *image = Mat::default();
            }
        }
        outcome.unwrap_or_else(|_| Err(anyhow!("it could not be processed, as said above")))
    }

    fn attempt<'a>(
        &'a self,
        task: &Task,
        [image, result]: &mut [Mat; 2],
        share: &mut Option<Share<'a>>,
    ) -> Result<()> {
        let (Self { options, clock, .. }, start, mut waited) =
            (self, Instant::now(), Duration::ZERO);
        files::read(&task.input, image, &mut |header| {
            let asked = Instant::now();
            *share = Some(self.budget.admit(header)?);
            waited = asked.elapsed();
            Ok(())
        })?;
        clock.add(Phase::Decode, start.elapsed() - waited);
        let Some(ctx) = self.ctx.wait() else { return Ok(()) };
        let last_channel = {
            let mut round_trip = self.round_trip.lock();
            round_trip.run(image, result, options.roi, ctx, clock)?;
            round_trip.processor().last_channel(LastChannel::of(image.channels(), options.no_alpha))
        };
        clock.time(Phase::Encode, || {
            if options.normalize {
                *result = normalized(result, last_channel)?;
            }
            let (path, format) = task.output.for_type(result.typ());
            files::write(result, path, format)
        })
    }
}
