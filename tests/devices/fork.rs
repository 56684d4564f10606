//! Children of `fork`, which have the parent's queues but not the threads that serve them.

use std::panic::{AssertUnwindSafe, catch_unwind};

use anyhow::Result;
use cvcl::{Context, Error, Lease, Pipeline, QueueOptions, Stage, ops};
use opencv::core::{CV_8UC1, Mat};

use crate::support::fixtures::*;
use crate::support::process::{in_both_memory_modes, in_new_process};
use crate::support::*;

unsafe extern "C" {
    fn fork() -> i32;
    fn waitpid(child: i32, status: *mut i32, options: i32) -> i32;
    safe fn alarm(seconds: u32) -> u32;
}

/// Less than our exit handler would wait for a queue.
const SECONDS_TO_EXIT: u32 = 4;

/// Gives `values` to `work` in a child, which then exits in the ordinary way. The parent keeps them.
#[track_caller]
fn in_child<T>(values: T, work: impl FnOnce(T)) -> T {
    // SAFETY: the test has the process to itself, and the child ends here.
    let child = unsafe { fork() };
    if child == 0 {
        alarm(120);
        let has_failed = catch_unwind(AssertUnwindSafe(|| work(values))).is_err();
        alarm(SECONDS_TO_EXIT);
        std::process::exit(has_failed.into());
    }
    let mut status = -1;
    // SAFETY: `status` is an `int` to write.
    assert_eq!(unsafe { waitpid(child, &raw mut status, 0) }, child);
    assert_eq!(status, 0, "14 is a child that hung");
    values
}

#[track_caller]
fn assert_refused<T>(outcome: cvcl::Result<T>) {
    assert!(matches!(outcome, Err(Error::Forked)), "{:?}", outcome.err());
}

#[test]
fn a_child_gets_errors_drops_our_values_and_exits() {
    in_both_memory_modes(|ctx| -> Result<()> {
        let program = ctx.program(INVERT).build()?;
        let (kernel, pinned) = (program.kernel("invert")?, ctx.pinned(SIZE, CV_8UC1)?);
        let input = Stage::input(CV_8UC1)?;
        let pipeline = Pipeline::new(&[&input], &input.add_scalar(9)?, ctx)?;
        let (mut stream, mut result) = (pipeline.stream(2)?, Mat::default());
        stream.push(&gray(1))?;
        stream.pop_into(&mut result).unwrap()?;
        let options = QueueOptions { profiling: true, ..Default::default() };
        let (queue, worker) = (ctx.new_queue(ctx.device(), options)?, ctx.worker()?);

        // The work on every queue is still pending at the fork.
        (0..4).for_each(|_| stall(ctx));
        stream.push(&gray(2))?;
        let parcel = queue.scope(|| ctx.hand_over(()))??;
        let values = (stream, parcel, queue, worker, program, kernel, pinned, pipeline);
        let values = in_child(values, drop);
        let values = in_child(values, std::mem::forget);
        let (mut stream, ..) =
            in_child(values, |(mut stream, parcel, queue, _, program, kernel, ..)| {
                assert_error(Context::from_opencv(), &["forked", "before the first call"]);
                assert_refused(Context::open("best"));
                assert_refused(cvcl::platforms());
                assert_refused(Lease::take("best"));
                assert_refused(ctx.program(INVERT).build());
                assert_refused(program.kernel("invert"));
                // SAFETY: `invert` guards its edges.
                assert_refused(unsafe { kernel.scan().run(&gray(1), &mut Mat::default()) });
                assert_refused(invert(&gray(1), &mut Mat::default(), ctx));
                assert_refused(ops::sum(&gray(1), ops::NO_MASK, ctx));
                assert_refused(ctx.finish());
                assert_refused(ctx.worker());
                assert_refused(ctx.new_queue(ctx.device(), options));
                assert_refused(queue.scope(|| ()));
                assert_refused(queue.finish());
                assert_refused(parcel.receive());
                assert_refused(stream.push(&gray(3)));
                assert_refused(stream.pop().unwrap());
            });
        stream.pop_into(&mut result).unwrap()?;
        assert_same(&result, &mapped(&gray(2), |v: u8| v.saturating_add(9)), "in the parent");
        Ok(())
    });
}

#[test]
fn a_child_from_before_the_first_call_has_a_device() {
    in_new_process(&[], || {
        in_child((), |()| assert_usable(&context()));
        cvcl::platforms().unwrap();
        in_child((), |()| assert_refused(Context::from_opencv()));
    });
}
