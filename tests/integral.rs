//! `ops::integral` against OpenCV's CPU result and plain loops.

mod support;

use cvcl::ops::{self, WRAPPING_32S};
use fastrand::Rng;
use opencv::core::*;
use opencv::imgproc;
use support::*;

fn reference(src: &impl ToInputArray, sdepth: i32, sqdepth: i32) -> (Mat, Mat) {
    let (mut sum, mut sqsum) = (Mat::default(), Mat::default());
    imgproc::integral2(src, &mut sum, &mut sqsum, sdepth, sqdepth).unwrap();
    (sum, sqsum)
}

/// From a region into a region of a noisy parent, which must not change elsewhere.
fn check_region(random: &mut Rng, size: Size, typ: i32, with_squares: bool) {
    let ctx = context();
    let (parent, rect) = placement(random, size, 5);
    let host = noise(random, parent, typ);
    let (sum, sqsum) = reference(&host.roi(rect).unwrap(), -1, -1);

    let (parent, place) = placement(random, sum.size().unwrap(), 3);
    let mut expected = noise(random, parent, sum.typ());
    let (device, mut actual, mut squares) = (upload(&host), upload(&expected), UMat::new_def());
    sum.copy_to(&mut expected.roi_mut(place).unwrap()).unwrap();

    let (src, mut dst) = (device.roi(rect).unwrap(), actual.roi_mut(place).unwrap());
    let case = format!("{} {rect:?}", cvcl::PixelType::new(typ).unwrap());
    let rounding = if is_float(typ) { 1e-13 * size.area() as f64 } else { 0.0 };
    if with_squares {
        ops::integral2(&src, &mut dst, &mut squares, -1, -1, &ctx).unwrap();
        assert_close(&squares, &sqsum, rounding * 1e3, &case);
    } else {
        ops::integral(&src, &mut dst, -1, &ctx).unwrap();
    }
    assert_close(&actual, &expected, rounding * 10.0, &case);
}

#[test]
fn every_type_equals_opencv() {
    let mut random = Rng::with_seed(1);
    for depth in [CV_8U, CV_16U, CV_16S, CV_32F, CV_64F] {
        for channels in 1..=4 {
            for _ in 0..4 {
                let size = Size::new(random.i32(1..1200), random.i32(1..300));
                let with_squares = depth == CV_8U || channels == 1 + depth % 4;
                check_region(&mut random, size, CV_MAKETYPE(depth, channels), with_squares);
            }
        }
    }
}

#[test]
fn sizes_around_tile_edges_equal_opencv() {
    let mut random = Rng::with_seed(2);
    let widths = [1, 2, 3, 4, 5, 7, 15, 16, 17, 31, 33, 511, 512, 513, 1023, 1024, 1025, 2049];
    for typ in [CV_8UC1, CV_8UC3] {
        for width in widths {
            for height in [1, 7, 8, 9, 16, 17, 65] {
                check_region(&mut random, Size::new(width, height), typ, false);
            }
        }
        for (width, height) in [(20000, 3), (3, 20000), (1, 1025), (1921, 1081)] {
            check_region(&mut random, Size::new(width, height), typ, true);
        }
    }
}

#[test]
fn small_images_equal_opencv() {
    let mut random = Rng::with_seed(3);
    for (width, height, typ) in
        [(1, 1, CV_8UC1), (37, 19, CV_8UC1), (11, 9, CV_8UC3), (6, 18, CV_32FC2), (5, 310, CV_8UC1)]
    {
        check_region(&mut random, Size::new(width, height), typ, typ == CV_8UC3);
    }
}

#[test]
fn a_photograph_works_between_any_kinds_of_image() {
    let (ctx, photo) = (context(), photograph());
    let rect = Rect::new(3, 5, 301, 200);
    let (mut host, mut device) = (Mat::default(), UMat::new_def());
    ops::integral(&photo, &mut host, CV_32S, &ctx).unwrap();
    assert_same(&host, &reference(&photo, CV_32S, -1).0, "Mat to Mat");

    let expected = reference(&photo.roi(rect).unwrap(), CV_64F, -1).0;
    ops::integral(&photo.roi(rect).unwrap(), &mut device, CV_64F, &ctx).unwrap();
    assert_same(&device, &expected, "Mat region to UMat");
    ops::integral(&upload(&photo).roi(rect).unwrap(), &mut host, CV_64F, &ctx).unwrap();
    assert_same(&host, &expected, "UMat region to Mat");
}

#[test]
fn float_sums_are_at_least_as_accurate_as_opencvs() {
    let (ctx, mut random) = (context(), Rng::with_seed(4));
    for typ in [CV_8UC1, CV_32FC1] {
        let src = noise(&mut random, Size::new(1500, 900), typ);
        let (mut sum, mut sqsum) = (Mat::default(), Mat::default());
        ops::integral2(&src, &mut sum, &mut sqsum, CV_32F, CV_32F, &ctx).unwrap();
        let (exact, theirs) = (reference(&src, CV_64F, CV_64F), reference(&src, CV_32F, CV_32F));
        for (ours, theirs, exact) in [(sum, theirs.0, exact.0), (sqsum, theirs.1, exact.1)] {
            let error = |result: &Mat| {
                let mut wide = Mat::default();
                result.convert_to_def(&mut wide, CV_64F).unwrap();
                norm2(&wide, &exact, NORM_INF, &no_array()).unwrap()
            };
            assert_eq!(ours.typ(), CV_32FC1);
            assert!(error(&ours) <= error(&theirs), "{} > {}", error(&ours), error(&theirs));
        }
    }
}

#[test]
fn a_nan_or_infinity_spoils_only_the_sums_that_hold_it() {
    let mut src = Mat::new_rows_cols_with_default(40, 70, CV_32FC1, Scalar::all(1.0)).unwrap();
    *src.at_2d_mut(20, 35).unwrap() = f32::NAN;
    *src.at_2d_mut(9, 50).unwrap() = f32::INFINITY;
    let mut sum = Mat::default();
    ops::integral(&src, &mut sum, -1, &context()).unwrap();
    assert_same(&sum, &reference(&src, -1, -1).0, "non-finite");
}

#[test]
fn sums_never_overflow_silently() {
    let ctx = context();
    let white = |rows, cols| {
        upload(&Mat::new_rows_cols_with_default(rows, cols, CV_8UC1, Scalar::all(255.0)).unwrap())
    };
    let mut sum = UMat::new_def();

    // 8,421,504 pixels: the most that cannot pass i32::MAX.
    ops::integral(&white(128, 65793), &mut sum, -1, &ctx).unwrap();
    assert_eq!(*download(&sum).at_2d::<i32>(128, 65793).unwrap(), 2_147_483_520);

    let large = white(2902, 2902);
    let total = 255 * 2902i64 * 2902;
    assert_error(ops::integral(&large, &mut sum, CV_32S, &ctx), &["overflows 32S", "WRAPPING_32S"]);
    assert_eq!(sum.rows(), 129, "a refusal leaves the destination alone");
    ops::integral(&large, &mut sum, -1, &ctx).unwrap();
    assert_eq!(*download(&sum).at_2d::<f64>(2902, 2902).unwrap(), total as f64);
    ops::integral(&large, &mut sum, WRAPPING_32S, &ctx).unwrap();
    assert_eq!(*download(&sum).at_2d::<i32>(2902, 2902).unwrap(), total as i32);

    let squares =
        ops::integral2(&white(200, 200), &mut sum, &mut UMat::new_def(), -1, CV_32S, &ctx);
    assert_error(squares, &["squares", "overflows 32S"]);
}

#[test]
fn squares_past_the_precision_of_a_double_are_rounded_once() {
    let src = Mat::new_rows_cols_with_default(1999, 2001, CV_16UC1, Scalar::all(65535.0)).unwrap();
    let (mut sum, mut sqsum) = (Mat::default(), Mat::default());
    ops::integral2(&src, &mut sum, &mut sqsum, -1, -1, &context()).unwrap();
    for (x, &actual) in sqsum.at_row::<f64>(1999).unwrap().iter().enumerate() {
        assert_eq!(actual, (65535u64 * 65535 * 1999 * x as u64) as f64);
    }
}

#[test]
fn the_source_may_lie_inside_the_destination() {
    let host = noise(&mut Rng::with_seed(5), Size::new(101, 61), CV_64FC1);
    let (mut whole, rect) = (upload(&host), Rect::new(1, 1, 100, 60));
    let alias = UMat::copy(&whole).unwrap();
    ops::integral(&alias.roi(rect).unwrap(), &mut whole, -1, &context()).unwrap();
    assert_close(&whole, &reference(&host.roi(rect).unwrap(), -1, -1).0, 1e-8, "in place");
}

#[test]
fn bad_arguments_are_named() {
    let ctx = context();
    let image = |typ| ctx.zeros(Size::new(4, 4), typ).unwrap();
    let mut sum = UMat::new_def();
    assert_error(ops::integral(&UMat::new_def(), &mut sum, -1, &ctx), &["source is empty"]);
    assert_error(ops::integral(&image(CV_32SC1), &mut sum, -1, &ctx), &["not 32SC1"]);
    assert_error(ops::integral(&image(CV_MAKETYPE(CV_8U, 5)), &mut sum, -1, &ctx), &["not 8UC5"]);
    assert_error(ops::integral(&image(CV_32FC1), &mut sum, CV_32S, &ctx), &["cannot hold"]);
    assert_error(ops::integral(&image(CV_8UC1), &mut sum, CV_16U, &ctx), &["cannot hold"]);

    let mut parent = image(CV_32SC1);
    let mut too_small = parent.roi_mut(Rect::new(0, 0, 3, 3)).unwrap();
    let result = ops::integral(&image(CV_8UC1), &mut too_small, -1, &ctx);
    assert_error(result, &["3x3 32SC1 region", "5x5 32SC1"]);
}
