//! Adaptive thresholds.

use cvcl::ops;
use opencv::core::*;
use opencv::imgproc::{self, *};

use crate::cases::*;

fn check_adaptive(cases: &[Case], method: i32, typ: i32, block: i32, c: f64) {
    agree!(
        cases,
        0.0,
        (method, typ, block, c),
        |src, dst, ctx| ops::adaptive_threshold(src, dst, 200.0, method, typ, block, c, ctx),
        imgproc::adaptive_threshold(src, dst, 200.0, method, typ, block, c)
    );
}

#[test]
fn the_adaptive_mean_threshold_equals_opencv() {
    let mut random = seeded(21);
    for (block, c) in [(3, 0.0), (7, -2.5), (15, 2.5), (31, 5.0), (101, 1e9)] {
        let typ = pick(&mut random, &[THRESH_BINARY, THRESH_BINARY_INV]);
        check_adaptive(&Case::some(&mut random, CV_8UC1), ADAPTIVE_THRESH_MEAN_C, typ, block, c);
    }
}

/// The two differ only where `margin`, a pixel's distance from its threshold, is within rounding.
fn assert_same_but_for_ties(actual: &Mat, expected: &[f64], margins: &[f64], what: &str) {
    for (at, (actual, (expected, margin))) in
        values(actual).iter().zip(expected.iter().zip(margins)).enumerate()
    {
        assert!(
            actual == expected || margin.abs() < 1e-3,
            "{what}: {actual} at {at}, margin {margin}"
        );
    }
}

#[test]
fn the_adaptive_gaussian_threshold_equals_opencv_but_for_ties() {
    let mut random = seeded(22);
    check_adaptive(
        &Case::some(&mut random, CV_8UC1),
        ADAPTIVE_THRESH_GAUSSIAN_C,
        THRESH_BINARY,
        5,
        1.0,
    );
    for (block, case) in [11, 11, 51, 51].into_iter().zip(Case::some(&mut random, CV_8UC1)) {
        let (method, src) = (ADAPTIVE_THRESH_GAUSSIAN_C, case.host());
        let (mut expected, mut wide, mut mean) = (Mat::default(), Mat::default(), Mat::default());
        imgproc::adaptive_threshold(&src, &mut expected, 255.0, method, THRESH_BINARY, block, 3.0)
            .unwrap();
        src.convert_to_def(&mut wide, CV_64F).unwrap();
        let kernel = get_gaussian_kernel(block, 0.0, CV_64F).unwrap();
        sep_filter_2d(&wide, &mut mean, -1, &kernel, &kernel, CENTRE, 0.0, BORDER_REPLICATE)
            .unwrap();
        let margins: Vec<_> =
            values(&src).iter().zip(values(&mean)).map(|(v, mean)| v + 2.5 - mean).collect();
        let actual = ours!(case, &expected, |src, dst, ctx| {
            ops::adaptive_threshold(src, dst, 255.0, method, THRESH_BINARY, block, 3.0, ctx)
        });
        assert_same_but_for_ties(&actual, &values(&expected), &margins, &case.describe());
    }
}

fn check_sauvola(case: &Case, block: i32) {
    let (src, mut wide) = (case.host(), Mat::default());
    src.convert_to_def(&mut wide, CV_64F).unwrap();
    let mean = |image: &Mat| {
        let mut mean = Mat::default();
        imgproc::blur(image, &mut mean, Size::new(block, block), CENTRE, BORDER_REPLICATE).unwrap();
        values(&mean)
    };
    let moments =
        mean(&wide).into_iter().zip(mean(&wide.mul_def(&wide).unwrap().to_mat().unwrap()));
    let thresholds = moments
        .map(|(m, square)| m * (1.0 + 0.3 * ((square - m * m).max(0.0).sqrt() / 128.0 - 1.0)));
    let margins: Vec<_> =
        values(&src).iter().zip(thresholds).map(|(v, threshold)| v - threshold).collect();
    let expected: Vec<_> =
        margins.iter().map(|&margin| if margin > 0.0 { 255.0 } else { 0.0 }).collect();
    let actual = ours!(case, &src, |src, dst, ctx| ops::sauvola(
        src,
        dst,
        255.0,
        THRESH_BINARY,
        block,
        0.3,
        128.0,
        ctx
    ));
    assert_same_but_for_ties(&actual, &expected, &margins, &case.describe());
}

#[test]
fn sauvola_follows_its_formula() {
    let mut random = seeded(23);
    for block in [5, 25] {
        Case::some(&mut random, CV_8UC1).iter().for_each(|case| check_sauvola(case, block));
    }
    let mut bright = Case::new(&mut random, Size::new(60, 40), CV_8UC1, Setting::Whole);
    bright.parent.roi_mut(Rect::new(0, 0, 60, 30)).unwrap().set_to_def(&255.0).unwrap();
    check_sauvola(&bright, 1023);
}

#[test]
fn small_binarisations_equal_their_references() {
    let cases = Case::small(&mut seeded(24), CV_8UC1);
    for block in [3, 11] {
        check_adaptive(&cases, ADAPTIVE_THRESH_MEAN_C, THRESH_BINARY, block, 2.0);
    }
    check_sauvola(&cases[1], 9);
    let cases = Case::in_two_passes(&mut seeded(24), CV_8UC1);
    check_adaptive(&cases[1..], ADAPTIVE_THRESH_MEAN_C, THRESH_BINARY, 31, 2.0);
}
