//! A warm run takes nothing from Rust's heap.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use cvcl::ops;
use opencv::core::*;
use opencv::imgproc::*;

use crate::support::context;

thread_local!(static ALLOCATIONS: Cell<usize> = const { Cell::new(0) });

struct Counting;

// SAFETY: all is passed on to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

#[test]
fn a_warm_run_allocates_nothing() -> cvcl::Result<()> {
    let (ctx, mut dst) = (context(), UMat::new_def());
    let pipeline = crate::pipeline(CV_8UC3, |input| {
        let small = input.crop(Rect::new(3, 2, 90, 50))?.resize(Size::new(64, 40), INTER_LINEAR)?;
        let even = small.cvt_color(COLOR_BGR2GRAY)?.equalize_hist()?;
        let smooth = even.gaussian_blur(Size::new(5, 5), 0.0, 0.0, BORDER_DEFAULT)?;
        let eroded = smooth.erode_def(Size::new(3, 3))?;
        eroded.adaptive_threshold(255.0, ADAPTIVE_THRESH_MEAN_C, THRESH_BINARY, 31, 5.0)
    });
    let src = ctx.zeros(Size::new(100, 60), CV_8UC3)?;
    assert_warm_calls_allocate_nothing("a pipeline", &mut || pipeline.run(&src, &mut dst))
}

#[test]
fn a_warm_operation_allocates_nothing() -> cvcl::Result<()> {
    let (ctx, mut dst) = (context(), UMat::new_def());
    let (src, size) = (ctx.zeros(Size::new(100, 60), CV_8UC1)?, Size::new(5, 5));
    let shift = Mat::from_slice_2d(&[[1.0, 0.0, 2.5], [0.0, 1.0, 0.0]])?;
    let check = assert_warm_calls_allocate_nothing;
    check("absdiff", &mut || ops::absdiff(&src, &src, &mut dst, &ctx))?;
    check("blur", &mut || ops::gaussian_blur_def(&src, &mut dst, size, 0.0, &ctx))?;
    check("median", &mut || ops::median_blur(&src, &mut dst, 3, &ctx))?;
    check("warp", &mut || ops::warp_affine_def(&src, &mut dst, &shift, size, &ctx))?;
    check("equalize", &mut || ops::equalize_hist(&src, &mut dst, &ctx))
}

fn assert_warm_calls_allocate_nothing(
    what: &str,
    call: &mut dyn FnMut() -> cvcl::Result<()>,
) -> cvcl::Result<()> {
    let mut counts = Vec::new();
    for _ in 0..6 {
        let before = ALLOCATIONS.get();
        call()?;
        counts.push(ALLOCATIONS.get() - before);
        context().finish()?;
    }
    assert!(counts[0] > 0 && counts[2..] == [0; 4], "{what}: {counts:?}");
    Ok(())
}
