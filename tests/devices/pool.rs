//! OpenCV's buffer pool, which takes a dropped image back while a copy from it is still queued.

use anyhow::Result;
use cvcl::{Context, Pipeline, QueueOptions, Stage};
use opencv::core::{CV_8UC1, Mat, UMat, UMatUsageFlags};
use opencv::prelude::*;

use crate::support::fixtures::*;
use crate::support::process::{COPY_MODE_WITH_POOL, in_new_process};
use crate::support::*;
use crate::{TWO_DEVICES, pocl};

const INDEPENDENT: QueueOptions = QueueOptions { independent: true, profiling: false };

/// Each has a pool of its own.
const USAGES: [UMatUsageFlags; 2] =
    [UMatUsageFlags::USAGE_DEFAULT, UMatUsageFlags::USAGE_ALLOCATE_HOST_MEMORY];

fn uploaded(seed: u64, usage: UMatUsageFlags) -> UMat {
    let mut image = UMat::new(usage);
    gray(seed).copy_to(&mut image).unwrap();
    image
}

/// Drops an image under a stalled copy, and has `elsewhere` make a new one on another queue.
fn assert_copies_survive(ctx: &Context, elsewhere: impl Fn(&(dyn Fn() + Sync))) {
    for usage in USAGES {
        stall(ctx);
        let source = uploaded(1, usage);
        (0..3).for_each(|_| stall(ctx));
        let copy = source.try_clone().unwrap();
        drop(source);
        elsewhere(&|| assert_same(&download(&uploaded(2, usage)), &gray(2), "the new image"));
        assert_same(&download(&copy), &gray(1), "the copy");
    }
}

/// The pool gives a dropped image's buffer to the next image.
fn pool_is_on() -> bool {
    let source = upload(&gray(1));
    let mem = source.handle(opencv::core::AccessFlag::ACCESS_READ).unwrap();
    // SAFETY: the buffer is live. Kept so, its address can come back only from the pool.
    unsafe { cl3::memory::retain_mem_object(mem) }.unwrap();
    drop(source);
    upload(&gray(2)).handle(opencv::core::AccessFlag::ACCESS_READ).unwrap() == mem
}

fn with_pool(body: impl FnOnce(&Context) -> Result<()>) {
    in_new_process(COPY_MODE_WITH_POOL, || body(&context()).unwrap());
}

#[test]
fn workers_and_plain_queues_spoil_no_copy_and_leave_the_pool_on() {
    with_pool(|ctx| {
        let queue = ctx.new_queue(ctx.device(), INDEPENDENT)?;
        assert_copies_survive(ctx, |work| queue.scope(work).unwrap());
        let _worker = ctx.worker()?;
        assert_copies_survive(ctx, |work| on_new_thread(work));
        assert!(pool_is_on());
        Ok(())
    });
}

#[test]
fn a_profiling_queue_spoils_no_copy() {
    with_pool(|ctx| {
        let options = QueueOptions { profiling: true, ..Default::default() };
        let queue = ctx.new_queue(ctx.device(), options)?;
        queue.scope(|| assert_copies_survive(ctx, |work| on_new_thread(work)))?;
        assert!(queue.is_profiling()? && !pool_is_on());
        assert!(other_context().scope(pool_is_on)?);
        Ok(())
    });
}

#[test]
fn a_queue_on_another_device_spoils_no_copy() {
    in_new_process(&[COPY_MODE_WITH_POOL, &[TWO_DEVICES]].concat(), || {
        let both = Context::on_platform(&pocl()).unwrap();
        let second = both.new_queue(&both.devices()[1], INDEPENDENT).unwrap();
        assert_eq!(second.device(), &both.devices()[1]);
        both.scope(|| assert_copies_survive(&both, |work| second.scope(work).unwrap())).unwrap();
    });
}

#[test]
fn a_queue_bound_through_opencv_spoils_no_copy() {
    with_pool(|ctx| {
        bind_own_queue();
        assert_copies_survive(ctx, |work| on_new_thread(work));
        assert!(!pool_is_on());
        Ok(())
    });
}

#[test]
fn a_stream_spoils_no_copy() {
    with_pool(|ctx| {
        let (input, mut result) = (Stage::input(CV_8UC1)?, Mat::default());
        let pipeline = Pipeline::new(&[&input], &input.add_scalar(9)?, ctx)?;
        pipeline.run(&upload(&gray(1)), &mut UMat::new_def())?;
        let (mut stream, source) = (pipeline.stream(1)?, upload(&gray(1)));
        stall(ctx);
        let copy = source.try_clone()?;
        drop(source);
        stream.push(&gray(2))?;
        stream.pop_into(&mut result).unwrap()?;
        assert_same(&download(&copy), &gray(1), "the copy");
        assert_same(&result, &mapped(&gray(2), |v: u8| v.saturating_add(9)), "the frame");
        Ok(())
    });
}

#[test]
fn without_the_pool_a_queue_is_a_new_one() {
    let limits = [
        ("OPENCV_OPENCL_BUFFERPOOL_LIMIT", "0"),
        ("OPENCV_OPENCL_HOST_PTR_BUFFERPOOL_LIMIT", "0Mb"),
    ];
    in_new_process(&limits, || {
        let ctx = context();
        assert_ne!(ctx.new_queue(ctx.device(), INDEPENDENT).unwrap(), ctx.shared_queue());
        let (shared, _worker) = (ctx.queue().unwrap(), ctx.worker().unwrap());
        assert_ne!(ctx.queue().unwrap().get(), shared.get());
    });
}
