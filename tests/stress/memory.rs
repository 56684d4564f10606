//! Running out of memory is an error that says so, and the next call is right.
//!
//! `POCL_MEMORY_LIMIT` caps one buffer but not their total. PoCL's buffers are the process's own
//! memory, so these tests lower the limit on that.

use cvcl::{Context, Image2D, Pipeline, Result, Stage, ops};
use opencv::core::{
    BORDER_DEFAULT, CV_8UC1, CV_8UC2, CV_8UC3, CV_64FC1, Mat, Point, Scalar, Size, UMat,
};
use opencv::prelude::*;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::support::fixtures::{assert_usable, invert};
use crate::support::process::{Settings, in_new_process, status_bytes};
use crate::support::{assert_error, context};

const POCL: Settings<'static> = &[
    ("OPENCV_OPENCL_DEVICE", "Portable:CPU:"),
    ("POCL_MEMORY_LIMIT", "1"),
    // OpenCV's pool and the C library would keep freed memory, which then counts as used.
    ("OPENCV_OPENCL_BUFFERPOOL_LIMIT", "0"),
    ("OPENCV_OPENCL_HOST_PTR_BUFFERPOOL_LIMIT", "0"),
    ("MALLOC_MMAP_THRESHOLD_", "1000000"),
    ("MALLOC_ARENA_MAX", "1"),
    ("POCL_MAX_PTHREAD_COUNT", "1"),
];
const SIZE: Size = Size::new(4096, 4096);
const WIDE: Size = Size::new(31, 31);
const CENTRE: Point = Point::new(-1, -1);

/// Runs `work` with room for this many more 8UC1 images of [`SIZE`], and half of another.
fn with_room<T>(images: u64, ctx: &Context, work: impl FnOnce() -> T) -> T {
    // PoCL's one thread frees a command's buffers after it ends, but before it runs the next.
    ctx.finish().and_then(|()| ctx.zeros(Size::new(1, 1), CV_8UC1)).unwrap();
    ctx.finish().unwrap();
    let (before, room) = (getrlimit(Resource::Data), (2 * images + 1) * SIZE.area() as u64 / 2);
    let current = Some(status_bytes("VmData").unwrap() + room);
    setrlimit(Resource::Data, Rlimit { current, ..before }).unwrap();
    let outcome = work();
    setrlimit(Resource::Data, before).unwrap();
    outcome
}

fn flat(value: f64) -> Mat {
    Mat::new_size_with_default(SIZE, CV_8UC1, Scalar::all(value)).unwrap()
}

fn three_passes(ctx: &Context) -> Result<Pipeline> {
    let input = Stage::input(CV_8UC1)?;
    let smooth = input.blur(WIDE, CENTRE, BORDER_DEFAULT)?.equalize_hist()?;
    Pipeline::new(&[&input], &smooth.add_scalar(Scalar::all(2.0))?, ctx)
}

fn mean_of(image: &impl cvcl::Input, ctx: &Context) -> Result<f64> {
    Ok(ops::sum(image, ops::NO_MASK, ctx)?[0] / f64::from(SIZE.area()))
}

#[test]
fn each_allocation_of_a_call_may_fail() {
    in_new_process(POCL, || {
        let (ctx, host) = (&context(), &flat(7.0));
        let (region, device) = (&host.col_bounds(1, 4096).unwrap(), &crate::support::upload(host));
        let to_device = |call: &dyn Fn(&mut UMat) -> Result<()>| {
            let mut result = UMat::new_def();
            call(&mut result).and_then(|()| mean_of(&result, ctx))
        };
        type Mean<'a> = &'a dyn Fn() -> Result<f64>;
        let calls: [(&str, f64, Mean<'_>); 8] = [
            ("zeros", 0.0, &|| mean_of(&ctx.zeros(SIZE, CV_8UC1)?, ctx)),
            ("pinned", 0.0, &|| mean_of(&ctx.pinned(SIZE, CV_8UC1)?, ctx)),
            ("an Image2D", 0.0, &|| {
                to_device(&|dst| Image2D::new(SIZE, CV_8UC1, ctx)?.download(dst))
            }),
            ("a kernel", 248.0, &|| to_device(&|dst| invert(device, dst, ctx))),
            ("a wide window", 7.0, &|| {
                to_device(&|dst| ops::blur(device, dst, WIDE, CENTRE, BORDER_DEFAULT, ctx))
            }),
            ("a region of a Mat", 248.0 * 4095.0 / 4096.0, &|| {
                let mut result = Mat::default();
                invert(region, &mut result, ctx).and_then(|()| mean_of(&result, ctx))
            }),
            ("a pipeline", 9.0, &|| to_device(&|dst| three_passes(ctx)?.run(device, dst))),
            ("a stream", 9.0, &|| {
                let mut stream = three_passes(ctx)?.stream(1)?;
                stream.push(host).unwrap();
                mean_of(stream.pop().unwrap()?, ctx)
            }),
        ];
        for (name, mean, call) in calls {
            // The compiler does not survive a lack of memory, so it runs first.
            assert_eq!(call().unwrap(), mean, "{name}");
            let is_enough = |&images: &u64| {
                ctx.release_scratch();
                match with_room(images, ctx, call) {
                    Ok(found) => assert_eq!(found, mean, "{name} in room for {images}"),
                    error => {
                        assert_error(error, &["bytes", "out of memory"]);
                        return false;
                    }
                }
                true
            };
            assert!(matches!((0..16).find(is_enough), Some(1..)), "{name}");
        }
    });
}

#[test]
fn idle_scratch_memory_of_any_queue_makes_way() {
    in_new_process(POCL, || {
        let (ctx, host) = (&context(), flat(7.0));
        let other = ctx.new_queue(ctx.device(), Default::default()).unwrap();
        let calls: [&dyn Fn() -> Result<()>; 4] = [
            &|| ctx.zeros(SIZE, CV_8UC1).map(drop),
            &|| ctx.pinned(SIZE, CV_8UC1).map(drop),
            &|| ops::copy(&host, &mut Mat::default(), ctx),
            &|| mean_of(&host.col_bounds(1, 4096)?, ctx).map(drop),
        ];
        for call in calls {
            call().unwrap();
            ctx.release_scratch();
            let region = host.col_bounds(1, 4096).unwrap();
            let mut result = flat(0.0);
            let mut inside = result.col_bounds_mut(1, 4096).unwrap();
            other.scope(|| invert(&region, &mut inside, ctx)).unwrap().unwrap();
            assert!(ctx.scratch_bytes() > 30 << 20);
            with_room(0, ctx, call).unwrap();
        }
    });
}

#[test]
fn a_pipeline_and_a_stream_go_on_after_a_failure() {
    in_new_process(POCL, || {
        let (ctx, frame) = (&context(), &flat(7.0));
        three_passes(ctx).unwrap().run(frame, &mut UMat::new_def()).unwrap();
        ctx.zeros(SIZE, CV_8UC2).unwrap();
        ctx.release_scratch();
        let pipeline = three_passes(ctx).unwrap();
        let mut stream = pipeline.stream(2).unwrap();
        with_room(3, ctx, || {
            let taken = ctx.zeros(SIZE, CV_8UC1).unwrap();
            assert_error(pipeline.run(frame, &mut UMat::new_def()), &["out of memory"]);
            drop(taken);
            ctx.zeros(SIZE, CV_8UC3).expect("the failed run has kept nothing");
            stream.push(frame).unwrap();
        });
        stream.push(frame).unwrap();
        assert_error(stream.pop().unwrap(), &["out of memory"]);
        assert_eq!(mean_of(stream.pop().unwrap().unwrap(), ctx).unwrap(), 9.0);
    });
}

#[test]
fn an_image_past_the_largest_buffer_is_refused() {
    in_new_process(POCL, || {
        let (ctx, size) = (&context(), Size::new(8192, 8192));
        assert_error(ctx.zeros(size, CV_64FC1), &["536870912", "268435456"]);
        let (image, mut sums) = (ctx.zeros(size, CV_8UC1).unwrap(), UMat::new_def());
        assert_error(ops::integral(&image, &mut sums, -1, ctx), &["268435456"]);
        assert_usable(ctx);
    });
}
