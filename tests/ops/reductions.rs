//! Sums, means, extremes and counts.

use cvcl::ops::{self, Extremes, NO_MASK};
use fastrand::Rng;
use opencv::core::{self, *};

use crate::cases::*;
use crate::support::*;

/// A mask that marks about a third of the pixels, with any value but zero.
pub fn mask_for(random: &mut Rng, case: &Case) -> Case {
    let mut mask = Case::new(random, case.rect.size(), CV_8UC1, case.setting);
    mask.parent
        .data_bytes_mut()
        .unwrap()
        .iter_mut()
        .for_each(|mark| *mark = mark.saturating_sub(170));
    mask
}

fn check(random: &mut Rng, case: &Case, is_masked: bool) {
    let (ctx, what, host) = (context(), case.describe(), case.host());
    let (src, mask) = (case.device(), mask_for(random, case));
    let (ours, theirs) =
        if is_masked { (Some(mask.device()), mask.host()) } else { (None, Mat::default()) };
    let mut kept =
        Mat::new_size_with_default(host.size().unwrap(), host.typ(), Scalar::all(0.0)).unwrap();
    host.copy_to_masked(&mut kept, &theirs).unwrap();
    let assert_near = |actual: Scalar, expected: Scalar, tolerance: f64| {
        let is_near = (0..4)
            .all(|c| (actual[c] - expected[c]).abs() <= tolerance * expected[c].abs().max(1.0));
        assert!(is_near, "{what}: {actual:?}, expected {expected:?}");
    };

    // In 64F, since OpenCV adds some of a 32F image's values in single precision.
    let mut wide = Mat::default();
    kept.convert_to_def(&mut wide, CV_64F).unwrap();
    let rounding = if is_float(host.typ()) { 1e-9 } else { 0.0 };
    assert_near(ops::sum(&src, ours.as_ref(), &ctx).unwrap(), sum_elems(&wide).unwrap(), rounding);

    let (mut mean, mut deviation) = (Scalar::default(), Scalar::default());
    core::mean_std_dev(&wide, &mut mean, &mut deviation, &theirs).unwrap();
    let actual = ops::mean_std_dev(&src, ours.as_ref(), &ctx).unwrap();
    assert_near(actual.0, mean, 1e-10);
    if deviation[0] > 0.1 {
        assert_near(actual.1, deviation, 1e-9);
    }

    if host.channels() == 1 {
        let count = ops::count_non_zero(&src, ours.as_ref(), &ctx).unwrap();
        assert_eq!(count, core::count_non_zero(&kept).unwrap() as usize, "{what}");
    }
    if host.channels() == 1 && host.depth() != CV_64F {
        let mut e =
            Extremes { min: 0.0, max: 0.0, min_loc: Point::default(), max_loc: Point::default() };
        let places = (Some(&mut e.min_loc), Some(&mut e.max_loc));
        core::min_max_loc(&host, Some(&mut e.min), Some(&mut e.max), places.0, places.1, &theirs)
            .unwrap();
        let expected = Some(e).filter(|e| e.min_loc.x >= 0);
        assert_eq!(ops::min_max_loc(&src, ours.as_ref(), &ctx).unwrap(), expected, "{what}");
    }
}

#[test]
fn reductions_equal_opencv() {
    let mut random = seeded(61);
    let types = [
        CV_8UC1, CV_8UC3, CV_8SC2, CV_16UC1, CV_16UC4, CV_16SC1, CV_32SC1, CV_32FC1, CV_32FC3,
        CV_64FC1,
    ];
    for typ in types {
        let is_masked = random.bool();
        for (case, is_masked) in
            Case::some(&mut random, typ).iter().zip([is_masked, !is_masked, !is_masked])
        {
            check(&mut random, case, is_masked);
        }
    }
}

#[test]
fn the_largest_sums_are_exact() {
    let (ctx, pixels) = (context(), 3000.0 * 3001.0);
    for (typ, top) in [(CV_8UC1, 255.0), (CV_16UC1, 65535.0), (CV_16SC1, -32768.0)] {
        let flat = Mat::new_rows_cols_with_default(3000, 3001, typ, Scalar::all(top)).unwrap();
        assert_eq!(ops::sum(&flat, NO_MASK, &ctx).unwrap()[0], top * pixels);
        let (mean, deviation) = ops::mean_std_dev(&flat, NO_MASK, &ctx).unwrap();
        assert!((mean[0] - top).abs() < 1e-9 && deviation[0] < 0.01, "{mean:?} {deviation:?}");
        let origin = Point::new(0, 0);
        let extremes = Extremes { min: top, max: top, min_loc: origin, max_loc: origin };
        assert_eq!(ops::min_max_loc(&flat, NO_MASK, &ctx).unwrap(), Some(extremes));
    }
}

#[test]
fn extremes_pass_over_nan_and_may_be_absent() {
    let ctx = context();
    let image =
        Mat::from_slice_2d(&[[f32::NAN, -0.0, 0.0], [f32::INFINITY, -f32::NAN, 1.0]]).unwrap();
    let found = ops::min_max_loc(&image, NO_MASK, &ctx).unwrap().unwrap();
    assert_eq!(
        found,
        Extremes {
            min: 0.0,
            max: f64::INFINITY,
            min_loc: Point::new(1, 0),
            max_loc: Point::new(0, 1)
        }
    );

    let only_nan = Mat::from_slice_2d(&[[1u8, 0, 0], [0, 1, 0]]).unwrap();
    assert_eq!(ops::min_max_loc(&image, Some(&only_nan), &ctx).unwrap(), None);
    assert!(ops::mean_std_dev(&image, Some(&only_nan), &ctx).unwrap().1[0].is_nan());

    let colour = Mat::from_slice_2d(&[[Vec3b::from([5, 6, 7]), Vec3b::from([4, 9, 3])]]).unwrap();
    let found = ops::min_max_loc(&colour, NO_MASK, &ctx).unwrap().unwrap();
    assert_eq!((found.min, found.max, found.min_loc), (3.0, 9.0, Point::new(1, 0)));
}

#[test]
fn small_reductions_equal_opencv() {
    let mut random = seeded(62);
    for (case, is_masked) in Case::small(&mut random, CV_8UC1).iter().zip([false, true]) {
        check(&mut random, case, is_masked);
    }
}
