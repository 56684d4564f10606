//! NaN, and values at the ends of their depths.

use cvcl::ops;
use opencv::core::*;
use opencv::imgproc::{self, *};

use crate::support::{assert_close, assert_same, context};

const CENTRE: Point = Point::new(-1, -1);

fn flat(cols: i32, rows: i32, typ: i32, value: f64) -> Mat {
    Mat::new_rows_cols_with_default(rows, cols, typ, Scalar::all(value)).unwrap()
}

#[test]
fn the_mean_of_two_white_pixels_is_white() {
    let (white, dst) = (flat(67, 5, CV_8UC3, 255.0), &mut Mat::default());
    for size in [Size::new(2, 1), Size::new(1, 2)] {
        ops::blur(&white, dst, size, CENTRE, BORDER_DEFAULT, &context()).unwrap();
        assert_same(dst, &white, &format!("{size:?}"));
    }
}

#[test]
fn windows_of_the_largest_floats_stay_finite() {
    let (ctx, dst) = (&context(), &mut Mat::default());
    for value in [-3.4e38, f64::from(f32::MAX)] {
        let src = flat(300, 90, CV_32FC1, value);
        for size in [Size::new(2, 1), Size::new(5, 5), Size::new(31, 31)] {
            ops::blur(&src, dst, size, CENTRE, BORDER_DEFAULT, ctx).unwrap();
            assert_close(dst, &src, 1e33, &format!("mean, {size:?}"));
        }
        for size in [Size::new(5, 5), Size::new(33, 33)] {
            ops::gaussian_blur(&src, dst, size, 0.0, 0.0, BORDER_DEFAULT, ctx).unwrap();
            assert_close(dst, &src, 1e33, &format!("Gaussian, {size:?}"));
        }
        ops::sobel(&src, dst, -1, 0, 1, 3, 1.0, 0.0, BORDER_DEFAULT, ctx).unwrap();
        assert_same(dst, &flat(300, 90, CV_32FC1, 0.0), "derivative");
    }
    let infinite = flat(300, 90, CV_32FC1, f64::NEG_INFINITY);
    ops::blur(&infinite, dst, Size::new(5, 5), CENTRE, BORDER_DEFAULT, ctx).unwrap();
    assert_same(dst, &infinite, "a mean of infinities");
}

#[test]
fn a_sum_of_large_floats_overflows_only_if_its_result_does() {
    let src = Mat::from_slice(&[3e38f32, 3e38, -3e38, -3e38, -3e38]).unwrap();
    let (size, border) = (Size::new(3, 1), BORDER_CONSTANT);
    let (actual, expected) = (&mut Mat::default(), &mut Mat::default());
    ops::box_filter(&src, actual, -1, size, CENTRE, false, border, &context()).unwrap();
    imgproc::box_filter(&src, expected, -1, size, CENTRE, false, border).unwrap();
    assert_close(actual, expected, 1e32, "sums");
}

/// OpenCV's vector loops and its scalar loops disagree on NaN. A row of one pixel takes the latter.
#[test]
fn nan_compares_as_in_opencvs_scalar_loops() {
    let (ctx, actual, expected) = (&context(), &mut Mat::default(), &mut Mat::default());
    let (one, many) = (flat(1, 1, CV_32FC1, f64::NAN), flat(67, 2, CV_32FC1, f64::NAN));
    let everywhere = |pixel: &Mat| repeat(pixel, 2, 67).unwrap();
    for typ in THRESH_BINARY..=THRESH_TOZERO_INV {
        ops::threshold(&many, actual, 5.0, 9.0, typ, ctx).unwrap();
        threshold(&one, expected, 5.0, 9.0, typ).unwrap();
        assert_same(actual, &everywhere(expected), &format!("threshold {typ}"));
    }
    for relation in CMP_EQ..=CMP_NE {
        compare(&one, &one, expected, relation).unwrap();
        ops::compare(&many, &many, actual, relation, ctx).unwrap();
        assert_same(actual, &everywhere(expected), &format!("relation {relation}"));
        ops::compare_scalar(&many, 1.0, actual, relation, ctx).unwrap();
        assert_same(actual, &everywhere(expected), &format!("relation {relation} to a number"));
    }
}

#[test]
fn morphology_passes_over_nan() {
    let random = &mut fastrand::Rng::with_seed(90);
    let mut src = flat(150, 80, CV_32FC1, 0.0);
    let speckled = || if random.u8(..4) == 0 { f32::NAN } else { random.f32() };
    src.data_typed_mut::<f32>().unwrap().fill_with(speckled);
    src.roi_mut(Rect::new(20, 20, 40, 40)).unwrap().set_to_def(&f64::NAN).unwrap();
    for (op, side) in [(MORPH_ERODE, 3), (MORPH_DILATE, 3), (MORPH_ERODE, 21)] {
        let (pick, mut expected) =
            (if op == MORPH_ERODE { f32::min } else { f32::max }, src.clone());
        for (x, y) in (0..80).flat_map(|y| (0..150).map(move |x| (x, y))) {
            let window =
                Rect::new(x - side / 2, y - side / 2, side, side) & Rect::new(0, 0, 150, 80);
            let window = src.roi(window).unwrap();
            let values = window.iter::<f32>().unwrap().map(|(_, value)| value);
            *expected.at_2d_mut(y, x).unwrap() = values.fold(f32::NAN, pick);
        }
        let (kernel, dst) = (flat(side, side, CV_8UC1, 1.0), &mut Mat::default());
        let (border, unused) = (BORDER_REPLICATE, Scalar::default());
        ops::morphology_ex(&src, dst, op, &kernel, CENTRE, 1, border, unused, &context()).unwrap();
        assert_same(dst, &expected, &format!("operation {op}, side {side}"));
    }
}
