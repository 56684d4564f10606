//! Switching OpenCV between queues, and using several devices at once.

use std::panic::{AssertUnwindSafe, catch_unwind};

use cvcl::{Context, Queue, QueueOptions, ops, platforms, scan_kernel};
use fastrand::Rng;
use opencv::core::{self, CV_8UC1, CV_32S, Mat, Size, UMat};
use opencv::imgproc;

use crate::support::fixtures::*;
use crate::support::process::{COPY_MODE_WITH_POOL, in_both_memory_modes, in_new_processes};
use crate::support::*;
use crate::{TWO_DEVICES, pocl};

fn bound_queue() -> usize {
    context().queue().unwrap().get() as usize
}

#[test]
fn a_scope_is_undone_on_exit_and_on_panic() {
    let (ctx, other) = (context(), other_context());
    let queue = other.new_queue(other.device(), QueueOptions::default()).unwrap();
    let before = bound_queue();
    let inside = other.scope(|| {
        let nested = queue.scope(bound_queue).unwrap();
        assert_eq!(nested, queue.to_opencl3().unwrap().get() as usize);
        assert_usable(&other);
        (context(), bound_queue())
    });
    let shared = other.shared_queue().to_opencl3().unwrap().get() as usize;
    assert_eq!(inside.unwrap(), (other, shared));
    assert!(catch_unwind(AssertUnwindSafe(|| queue.scope(|| panic!("on purpose")))).is_err());
    assert_eq!((context(), bound_queue()), (ctx, before));
}

#[test]
fn opencvs_calls_stay_in_order_across_a_scope() {
    in_both_memory_modes(|ctx| {
        let queue = ctx.new_queue(ctx.device(), QueueOptions::default())?;
        let (mut first, mut second, source) =
            (upload(&gray(2)), upload(&gray(3)), upload(&gray(1)));
        core::bitwise_not_def(&first, &mut UMat::new_def())?;
        stall(ctx);
        core::bitwise_not_def(&source, &mut first)?;
        queue.scope(|| assert_same(&download(&first), &inverted(&gray(1)), "on the way in"))?;
        queue.scope(|| {
            stall(ctx);
            core::bitwise_not_def(&first, &mut second)
        })??;
        assert_same(&download(&second), &gray(1), "on the way out");
        Ok(())
    });
}

#[test]
fn a_thread_keeps_its_queue_inside_a_scope_of_another_context() {
    in_both_memory_modes(|ctx| {
        let (other, options) = (other_context(), QueueOptions::default());
        let [first, second] = [(); 2].map(|()| ctx.new_queue(ctx.device(), options).unwrap());
        let (source, mut image) = (upload(&gray(1)), upload(&gray(2)));
        core::bitwise_not_def(&source, &mut UMat::new_def())?;
        first.scope(|| {
            stall(ctx);
            core::bitwise_not_def(&source, &mut image).unwrap();
            let seen = other.scope(|| second.scope(|| download(&image))).unwrap().unwrap();
            assert_same(&seen, &inverted(&gray(1)), "two scopes further in");
        })?;
        let _worker = ctx.worker()?;
        assert_eq!(other.scope(|| ctx.queue().unwrap().get() as usize)?, bound_queue());
        Ok(())
    });
}

#[test]
fn scopes_and_workers_end_in_any_order() -> anyhow::Result<()> {
    let ctx = context();
    let (queue, before) = (ctx.new_queue(ctx.device(), QueueOptions::default())?, bound_queue());

    let worker = ctx.worker()?;
    let inside = queue.scope(|| {
        drop(worker);
        bound_queue()
    })?;
    assert_eq!((inside, bound_queue()), (queue.to_opencl3()?.get() as usize, before));

    let escaped = queue.scope(|| ctx.worker())??;
    assert_eq!(bound_queue(), before);
    drop(escaped);
    assert_eq!(bound_queue(), before);

    let (older, newer, own) = (ctx.worker()?, ctx.worker()?, bound_queue());
    drop(older);
    assert_eq!(bound_queue(), own);
    drop(newer);
    assert_eq!(bound_queue(), before);
    Ok(())
}

#[test]
fn calls_wait_for_a_queue_that_is_being_dropped() {
    in_both_memory_modes(|ctx| {
        let options = QueueOptions { independent: true, ..Default::default() };
        let (source, mut image) = (upload(&gray(1)), upload(&gray(2)));
        let (queue, mut seen) = (ctx.new_queue(ctx.device(), options)?, Mat::default());
        queue.scope(|| {
            (0..4).for_each(|_| stall(ctx));
            invert(&source, &mut image, ctx)
        })??;
        let dropping = std::thread::spawn(move || drop(queue));
        std::thread::sleep(std::time::Duration::from_millis(20));
        ops::copy(&image, &mut seen, ctx)?;
        dropping.join().unwrap();
        assert_same(&seen, &inverted(&gray(1)), "while the queue drains");
        Ok(())
    });
}

#[test]
fn pipelines_and_streams_run_on_the_second_device() {
    in_new_processes(&[&[TWO_DEVICES]], || {
        let both = Context::on_platform(&pocl()).unwrap();
        let options = QueueOptions { independent: true, ..Default::default() };
        let second = both.new_queue(&both.devices()[1], options).unwrap();
        let input = cvcl::Stage::input(CV_8UC1).unwrap();
        let brighter = input.add_scalar(core::Scalar::all(9.0)).unwrap();
        let pipeline = cvcl::Pipeline::new(&[&input], &brighter, &both).unwrap();
        let mut stream = pipeline.stream(2).unwrap();
        for seed in 0..4 {
            second.scope(|| stream.push(&gray(seed))).unwrap().unwrap();
            stream.push(&gray(seed + 10)).unwrap();
            for seed in [seed, seed + 10] {
                let mut seen = Mat::default();
                stream.pop_into(&mut seen).unwrap().unwrap();
                assert_same(&seen, &mapped(&gray(seed), |v: u8| v.saturating_add(9)), "a frame");
            }
        }
    });
}

/// Rounds of OpenCV's calls, ours and a caller's kernel, each checked.
fn keep_busy(queue: &Queue, seed: u64) {
    let (ctx, random) = (queue.context(), &mut Rng::with_seed(seed));
    let (mut sums, mut expected) = (UMat::new_def(), Mat::default());
    for _ in 0..30 {
        let size = Size::new(random.i32(200..300), random.i32(100..200));
        let host = noise(random, size, CV_8UC1);
        imgproc::integral(&inverted(&host), &mut expected, CV_32S).unwrap();
        let round = || {
            // SAFETY: `invert` guards its edges.
            let negative = unsafe { scan_kernel(&upload(&host), INVERT, "invert", ctx) }.unwrap();
            ops::integral(&negative, &mut sums, CV_32S, ctx).unwrap();
            download(&sums)
        };
        assert_same(&queue.scope(round).unwrap(), &expected, &format!("{queue:?}"));
    }
}

#[test]
fn all_devices_work_at_once() {
    let copying = [COPY_MODE_WITH_POOL, &[TWO_DEVICES]].concat();
    in_new_processes(&[&[TWO_DEVICES], &copying], || {
        let devices = platforms().unwrap().into_iter().flat_map(|platform| platform.devices);
        let mut queues =
            Vec::from_iter(devices.map(|own| Context::on_device(&own).unwrap().shared_queue()));
        let both = Context::on_platform(&pocl()).unwrap();
        let options = QueueOptions { independent: true, ..Default::default() };
        queues.extend(both.devices().iter().map(|own| both.new_queue(own, options).unwrap()));
        assert!(queues.len() >= 4);
        std::thread::scope(|threads| {
            for (queue, seed) in queues.iter().zip(0..) {
                threads.spawn(move || keep_busy(queue, seed));
            }
        });
    });
}

#[test]
fn an_image_crosses_devices_of_one_context_but_not_contexts() {
    in_new_processes(&[&[TWO_DEVICES]], || {
        let (ctx, both) = (context(), Context::on_platform(&pocl()).unwrap());
        let options = QueueOptions { independent: true, ..Default::default() };
        let second = both.new_queue(&both.devices()[1], options).unwrap();
        let (mut there, mut back, mut host) = (UMat::new_def(), UMat::new_def(), Mat::default());
        invert(&gray(1), &mut there, &both).unwrap();
        stall(&both);
        invert(&upload(&gray(1)), &mut UMat::new_def(), &ctx).unwrap();
        second.scope(|| invert(&there, &mut back, &both)).unwrap().unwrap();
        ops::copy(&back, &mut host, &both).unwrap();
        assert_same(&host, &gray(1), "through both devices");
        assert_error(ops::copy(&back, &mut host, &ctx), &["another OpenCL context"]);
    });
}
