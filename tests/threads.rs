//! Threads and queues: a result is right or an error, never stale.

mod support;

use std::sync::mpsc::channel;
use std::thread;

use anyhow::Result;
use cvcl::Context;
use opencv::core::{self, Mat, OpenCLExecutionContext, UMat};
use opencv::prelude::*;
use support::fixtures::*;
use support::process::{in_both_memory_modes, in_new_process};
use support::*;

/// `gray(1)` inverted, as it will be once this thread's stalled queue gets to it.
fn pending_result(ctx: &Context) -> Result<UMat> {
    let (source, mut result) = (upload(&gray(1)), upload(&gray(2)));
    stall(ctx);
    invert(&source, &mut result, ctx)?;
    Ok(result)
}

#[track_caller]
fn assert_arrived(result: &UMat) {
    assert_same(&download(result), &inverted(&gray(1)), "the other thread's result");
}

#[test]
fn one_kernel_serves_many_threads_on_every_kind_of_queue() {
    const SOURCE: &str = "
        __kernel void add(__global uchar* img, int step, int offset, uchar amount) {
            img[offset + get_global_id(1) * step + get_global_id(0)] += amount;
        }";
    in_both_memory_modes(|ctx| {
        let add = &kernel(SOURCE, "add");
        let rounds = |number: u8| -> Result<()> {
            let _worker = (number % 3 == 1).then(|| ctx.worker()).transpose()?;
            if number % 3 == 2 {
                bind_own_queue();
            }
            let mut image = upload(&gray(number.into()));
            for _ in 0..101 {
                unsafe { add.launch().read_write_no_size(&mut image).arg(number).run()? };
                let mut next = UMat::new_def();
                cvcl::ops::copy(&image, &mut next, ctx)?;
                image = next;
            }
            let total = number.wrapping_mul(101);
            let expected = mapped(&gray(number.into()), |value: u8| value.wrapping_add(total));
            assert_same(&download(&image), &expected, &format!("thread {number}"));
            Ok(())
        };
        thread::scope(|scope| {
            let threads = [1, 2, 3, 4, 5, 6].map(|number| scope.spawn(move || rounds(number)));
            threads.into_iter().try_for_each(|thread| thread.join().unwrap())
        })
    });
}

#[test]
fn plain_threads_pass_images_without_ceremony() {
    in_both_memory_modes(|ctx| {
        let result = on_new_thread(|| pending_result(ctx))?;
        on_new_thread(move || assert_arrived(&result));
        Ok(())
    });
}

#[test]
fn short_lived_threads_take_turns_with_one_image() {
    in_both_memory_modes(|ctx| {
        let mut image = upload(&gray(1));
        for number in 0..201 {
            image = on_new_thread(move || {
                let _worker = (number % 20 == 0).then(|| ctx.worker().unwrap());
                let mut next = UMat::new_def();
                invert(&image, &mut next, ctx).map(|()| next)
            })?;
        }
        assert_arrived(&image);
        Ok(())
    });
}

/// Makes a value on a thread that stays alive, so that its queue is not drained, during `consume`.
fn produce_and_consume<T: Send, Guard>(
    set_up: impl FnOnce() -> Guard + Send,
    produce: impl FnOnce() -> Result<T> + Send,
    consume: impl FnOnce(T),
) -> Result<()> {
    let ((send, receive), (done, wait)) = (channel(), channel::<()>());
    thread::scope(|scope| {
        scope.spawn(move || {
            let _guard = set_up();
            send.send(produce()).ok().and(wait.recv().ok());
        });
        let _done = done;
        receive.recv()?.map(consume)
    })
}

#[test]
fn a_hand_over_orders_opencvs_calls_after_a_workers() {
    in_both_memory_modes(|ctx| {
        let produce = || Ok(ctx.hand_over(pending_result(ctx)?)?);
        produce_and_consume(
            || ctx.worker().unwrap(),
            produce,
            |parcel| assert_arrived(&parcel.receive().unwrap()),
        )
    });
}

#[test]
fn our_calls_wait_for_a_worker_that_writes_their_input() {
    in_both_memory_modes(|ctx| {
        produce_and_consume(
            || ctx.worker().unwrap(),
            || pending_result(ctx),
            |result| {
                let mut restored = Mat::default();
                invert(&result, &mut restored, ctx).unwrap();
                assert_same(&restored, &gray(1), "read by a kernel");
            },
        )?;
        produce_and_consume(
            || ctx.worker().unwrap(),
            || pending_result(ctx),
            |result| assert_same(&result, &inverted(&gray(1)), "read by first_difference"),
        )
    });
}

#[test]
fn our_calls_wait_for_a_worker_that_reads_their_output() {
    in_both_memory_modes(|ctx| {
        let produce = || {
            let (source, mut result) = (upload(&gray(1)), UMat::new_def());
            stall(ctx);
            invert(&source, &mut result, ctx)?;
            Ok((source, ctx.hand_over(result)?))
        };
        produce_and_consume(
            || ctx.worker().unwrap(),
            produce,
            |(mut source, parcel)| {
                invert(&gray(5), &mut source, ctx).unwrap();
                assert_arrived(&parcel.receive().unwrap());
            },
        )
    });
}

#[test]
fn a_worker_starts_after_earlier_work_and_ends_drained() {
    in_both_memory_modes(|ctx| {
        let (shared_queue, before) = (ctx.queue()?.get(), pending_result(ctx)?);
        let worker = ctx.worker()?;
        assert_arrived(&before);
        let during = pending_result(ctx)?;
        drop(worker);
        assert_eq!(OpenCLExecutionContext::get_current()?.get_queue()?.ptr()?, shared_queue);
        assert_arrived(&during);
        Ok(())
    });
}

#[test]
fn queues_bound_through_opencv_are_followed_and_kept_in_order() {
    in_both_memory_modes(|ctx| {
        let produce = || {
            let own = OpenCLExecutionContext::get_current()?.get_queue()?.ptr()?;
            assert_eq!(ctx.queue()?.get(), own);
            pending_result(ctx)
        };
        produce_and_consume(bind_own_queue, produce, |result| assert_arrived(&result))?;

        let (source, mut by_opencv) = (upload(&gray(1)), upload(&gray(2)));
        core::bitwise_not_def(&source, &mut UMat::new_def())?;
        stall(ctx);
        core::bitwise_not_def(&source, &mut by_opencv)?;
        bind_own_queue();
        let mut restored = Mat::default();
        invert(&by_opencv, &mut restored, ctx)?;
        assert_same(&restored, &gray(1), "after OpenCV's call on the old queue");
        Ok(())
    });
}

#[test]
fn a_thread_that_ends_leaves_its_own_queue_drained() {
    in_both_memory_modes(|ctx| {
        assert_arrived(&on_new_thread(|| {
            bind_own_queue();
            pending_result(ctx)
        })?);
        Ok(())
    });
}

/// A caller who binds OpenCV by hand leaves its default, and so other threads, on another queue.
#[test]
fn threads_that_opencv_gives_another_queue_are_kept_in_order() {
    process::in_new_process(&[], || {
        let opencv = core::Context::create("Portable:CPU:").unwrap();
        let execution = OpenCLExecutionContext::create_2(&opencv, &opencv.device(0).unwrap());
        execution.unwrap().bind().unwrap();
        let ctx = &context();
        assert_usable(ctx);
        for uses_opencv_first in [false, true] {
            let result = pending_result(ctx).unwrap();
            on_new_thread(move || {
                assert!(!uses_opencv_first || core::use_opencl().unwrap());
                assert_same(&result, &inverted(&gray(1)), "on the default queue");
            });
        }
    });
}

#[test]
fn small_handles_are_send_and_sync() {
    fn shared<T: Send + Sync + Clone>(value: T) -> T {
        on_new_thread(|| value.clone())
    }
    let ctx = shared(context());
    let program = shared(ctx.program(INVERT).build().unwrap());
    assert_eq!(shared(program.kernel("invert").unwrap()).signature().parameters.len(), 8);
}

/// PoCL loads a kernel again for each wider grid, and can lose count of the copies.
#[test]
fn one_kernel_runs_on_many_queues_at_growing_sizes() {
    in_new_process(&[("POCL_MAX_PTHREAD_COUNT", "8")], || {
        let ctx = &context();
        std::thread::scope(|threads| {
            for first in 0..6 {
                threads.spawn(move || {
                    let _worker = ctx.worker().unwrap();
                    for step in 1..40 {
                        let mut result = UMat::new_def();
                        let size = core::Size::new(1024 + 128 * (6 * step + first), 64);
                        invert(&ctx.zeros(size, core::CV_8UC1).unwrap(), &mut result, ctx).unwrap();
                        let total = cvcl::ops::sum(&result, cvcl::ops::NO_MASK, ctx).unwrap();
                        assert_eq!(total[0], 255.0 * f64::from(size.area()));
                    }
                });
            }
        });
    });
}
