//! What operations refuse, and what they say.

use cvcl::ops::{self, NO_MASK, ScanAxis, ScanMode, ScanOperator};
use opencv::core::*;
use opencv::imgproc::*;

use crate::catalogue::draw::CENTRE;
use crate::support::*;

fn image(typ: i32) -> UMat {
    context().zeros(Size::new(8, 6), typ).unwrap()
}

#[test]
fn bad_windows_are_named() {
    let (ctx, gray, dst) = (&context(), &image(CV_8UC1), &mut UMat::new_def());
    let (three, default) = (Size::new(3, 3), BORDER_DEFAULT);
    assert_error(
        ops::blur(&image(CV_64FC1), dst, three, CENTRE, default, ctx),
        &["8U, 16U, 16S, 32F", "not 64FC1"],
    );
    assert_error(
        ops::blur(gray, dst, Size::new(0, 3), CENTRE, default, ctx),
        &["0x3", "1 to 1023"],
    );
    assert_error(
        ops::blur(gray, dst, Size::new(3, i32::MAX), CENTRE, default, ctx),
        &["1 to 1023"],
    );
    assert_error(ops::blur(gray, dst, three, Point::new(3, 0), default, ctx), &["anchor (3, 0)"]);
    assert_error(
        ops::blur(gray, dst, three, CENTRE, BORDER_TRANSPARENT, ctx),
        &["BORDER_TRANSPARENT"],
    );
    assert_error(
        ops::box_filter(gray, dst, CV_64F, three, CENTRE, true, default, ctx),
        &["not 64FC1"],
    );
    assert_error(
        ops::gaussian_blur(gray, dst, Size::new(4, 3), 0.0, 0.0, default, ctx),
        &["must be odd"],
    );
    assert_error(
        ops::gaussian_blur(gray, dst, Size::default(), 1e30, 0.0, default, ctx),
        &["1 to 1023"],
    );
    assert_error(ops::gaussian_blur(gray, dst, three, f64::NAN, 0.0, default, ctx), &["NaN"]);
    assert_error(ops::sobel(gray, dst, CV_16S, 0, 0, 3, 1.0, 0.0, default, ctx), &["order (0, 0)"]);
    assert_error(ops::sobel(gray, dst, CV_16S, 1, 0, 4, 1.0, 0.0, default, ctx), &["ksize 4"]);

    let (cross, fill) =
        (get_structuring_element_def(MORPH_CROSS, three).unwrap(), Scalar::all(0.0));
    let empty = Mat::default();
    assert_error(ops::erode(gray, dst, &cross, CENTRE, 1, default, fill, ctx), &["rectangle"]);
    assert_error(
        ops::dilate(gray, dst, &empty, CENTRE, i32::MAX, default, fill, ctx),
        &["1 to 1023"],
    );
    assert_error(
        ops::morphology_ex(gray, dst, MORPH_TOPHAT, &empty, CENTRE, 1, default, fill, ctx),
        &["none of"],
    );
    assert_error(
        ops::sep_filter_2d(gray, dst, -1, &cross, &cross, CENTRE, 0.0, default, ctx),
        &["one row or column"],
    );

    let (mean, binary) = (ADAPTIVE_THRESH_MEAN_C, THRESH_BINARY);
    assert_error(
        ops::adaptive_threshold(gray, dst, 255.0, mean, binary, 4, 0.0, ctx),
        &["must be odd"],
    );
    assert_error(
        ops::adaptive_threshold(&image(CV_8UC3), dst, 255.0, mean, binary, 3, 0.0, ctx),
        &["one channel"],
    );
    assert_error(
        ops::adaptive_threshold(gray, dst, 255.0, mean, THRESH_TRUNC, 3, 0.0, ctx),
        &["THRESH_TRUNC"],
    );
    assert_error(ops::sauvola(gray, dst, 255.0, binary, 3, 0.2, 0.0, ctx), &["r positive"]);
    assert!(dst.empty(), "a refusal leaves the destination alone");
}

#[test]
fn other_bad_arguments_are_named() {
    let (ctx, gray, dst) = (&context(), &image(CV_8UC1), &mut UMat::new_def());
    let colour = &image(CV_8UC3);
    assert_error(ops::cvt_color(colour, dst, COLOR_BGR2HSV, ctx), &["COLOR_BGR2HSV"]);
    assert_error(ops::cvt_color(gray, dst, COLOR_BGR2GRAY, ctx), &["3 or 4 channels, not 8UC1"]);
    assert_error(ops::threshold(gray, dst, 0.0, 255.0, THRESH_TRIANGLE, ctx), &["THRESH_TRIANGLE"]);
    assert_error(ops::otsu(colour, dst, 255.0, THRESH_BINARY, ctx), &["not 8UC3"]);
    assert_error(ops::equalize_hist(&image(CV_16UC1), dst, ctx), &["not 16UC1"]);
    assert_error(ops::divide_scalar(colour, Scalar::from(2.0), dst, ctx), &["by zero"]);
    assert_error(ops::convert_to(gray, dst, CV_16F, 1.0, 0.0, ctx), &["not 16FC1"]);
    assert_error(ops::compare(gray, colour, dst, CMP_EQ, ctx), &["second source is 8x6 8UC3"]);
    assert_error(ops::compare_scalar(gray, 0.0, dst, 9, ctx), &["CMP_"]);
    assert_error(ops::magnitude(gray, gray, dst, ctx), &["32F, 64F"]);
    assert_error(ops::lut(gray, gray, dst, ctx), &["256 entries"]);
    assert_error(
        ops::sum(gray, Some(colour), ctx),
        &["the mask is 8x6 8UC3, but must be 8x6 8UC1"],
    );
    assert_error(ops::count_non_zero(colour, NO_MASK, ctx), &["one channel"]);
    assert_error(ops::min_max_loc(&UMat::new_def(), NO_MASK, ctx), &["empty"]);
    assert!(dst.empty(), "a refusal leaves the destination alone");
}

#[test]
fn bad_scans_are_named() {
    let scan = |typ, depth, operator: &ScanOperator| {
        let (axis, mode) = (ScanAxis::Rows, ScanMode::Inclusive);
        ops::prefix_scan(&image(typ), &mut UMat::new_def(), depth, axis, mode, operator, &context())
    };
    assert_error(scan(CV_32SC1, CV_32S, &ScanOperator::SUM), &["overflows 32S", "WRAPPING_32S"]);
    assert_error(scan(CV_8UC1, CV_32S, &ScanOperator::MIN), &["it gives 8U"]);
    // SAFETY: neither ever runs.
    let (broken, or) =
        unsafe { (ScanOperator::custom("a +\nc", 0), ScanOperator::custom("a | b", 0)) };
    assert_error(scan(CV_8UC1, -1, &broken), &["<operator>:2:"]);
    assert_error(scan(CV_16UC1, CV_8U, &or), &["8U cannot hold"]);
}

#[test]
fn the_programs_do_not_multiply_with_image_sizes() {
    // In a child process, so that other tests' programs are not counted.
    process::in_new_process(&[], || {
        let (ctx, mut random) = (context(), fastrand::Rng::with_seed(1));
        let mut dst = UMat::new_def();
        for _ in 0..60 {
            let src = ctx.zeros(Size::new(random.i32(2..400), random.i32(2..90)), CV_8UC1).unwrap();
            ops::blur(&src, &mut dst, Size::new(3, 3), CENTRE, BORDER_DEFAULT, &ctx).unwrap();
            ops::threshold(&src, &mut dst, random.f64(), 255.0, THRESH_BINARY, &ctx).unwrap();
        }
        assert!(ctx.programs_built() <= 4, "{}", ctx.programs_built());
    });
}
