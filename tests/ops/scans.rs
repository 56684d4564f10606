//! Prefix scans against plain loops, and compaction against OpenCV.

use cvcl::ops::ScanAxis::{self, Columns, Image, Rows};
use cvcl::ops::ScanMode::{self, Exclusive, Inclusive};
use cvcl::ops::{self, ScanOperator, WRAPPING_32S};
use opencv::core::{self, *};

use crate::cases::*;
use crate::support::*;

/// An operator with its depth, its result's depth, its identity and its plain form.
struct Scan(ScanOperator, i32, i32, f64, fn(f64, f64) -> f64);

fn check(
    case: &Case,
    Scan(operator, ddepth, result, identity, combine): &Scan,
    axis: ScanAxis,
    mode: ScanMode,
) {
    let src = case.host();
    let (channels, width) = (src.channels() as usize, (src.cols() * src.channels()) as usize);
    let mut totals = vec![*identity; if axis == Columns { width } else { channels }];
    let mut expected = values(&src);
    for (at, value) in expected.iter_mut().enumerate() {
        if axis == Rows && at % width == 0 {
            totals.fill(*identity);
        }
        let slot = at % totals.len();
        let before = totals[slot];
        totals[slot] = combine(before, *value);
        *value = if mode == Exclusive { before } else { totals[slot] };
    }
    let like = Mat::new_size_with_default(
        src.size().unwrap(),
        CV_MAKETYPE(*result, src.channels()),
        Scalar::all(0.0),
    )
    .unwrap();
    let actual = values(&ours!(case, &like, |src, dst, ctx| ops::prefix_scan(
        src, dst, *ddepth, axis, mode, operator, ctx
    )));
    let tolerance = if is_float(src.typ()) { 1e-7 } else { 0.0 };
    let wrong = actual
        .iter()
        .zip(&expected)
        .position(|(a, b)| a != b && (a - b).abs().total_cmp(&tolerance).is_gt());
    assert_eq!(wrong, None, "{operator:?} {axis:?} {mode:?} on {}", case.describe());
}

fn sum(ddepth: i32, result: i32) -> Scan {
    Scan(ScanOperator::SUM, ddepth, result, 0.0, |a, b| a + b)
}

fn wrapping_sum() -> Scan {
    Scan(ScanOperator::SUM, WRAPPING_32S, CV_32S, 0.0, |a, b| {
        (a as i32).wrapping_add(b as i32).into()
    })
}

/// The last value that is one more than a multiple of 97. It does not commute.
fn latest() -> Scan {
    // SAFETY: it is plain arithmetic.
    let operator = unsafe { ScanOperator::custom("b % 97 == 1 ? b : a // a comment", 0) };
    Scan(operator, CV_32S, CV_32S, 0.0, |a, b| if b % 97.0 == 1.0 { b } else { a })
}

#[test]
fn scans_equal_a_plain_loop() {
    let mut random = seeded(71);
    let scans = [
        (CV_8U, sum(-1, CV_32S)),
        (CV_16S, sum(-1, CV_64F)),
        (CV_32F, sum(-1, CV_64F)),
        (CV_32S, wrapping_sum()),
        (CV_8U, Scan(ScanOperator::MIN, -1, CV_8U, 255.0, f64::min)),
        (CV_16S, Scan(ScanOperator::MAX, -1, CV_16S, -32768.0, f64::max)),
        (CV_32F, Scan(ScanOperator::MIN, -1, CV_32F, f64::INFINITY, f64::min)),
        (CV_16U, latest()),
    ];
    for (depth, scan) in &scans {
        let (typ, mode) =
            (any_type(&mut random, &[*depth]), pick(&mut random, &[Inclusive, Exclusive]));
        for case in Case::some(&mut random, typ) {
            [Rows, Columns, Image].into_iter().for_each(|axis| check(&case, scan, axis, mode));
        }
    }
}

#[test]
fn long_lines_keep_their_order_across_chunks() {
    let mut random = seeded(72);
    for (size, setting) in [
        ((3_500_001, 1), Setting::Whole),
        ((100_003, 3), Setting::Regions),
        ((3, 20000), Setting::Regions),
    ] {
        let case = Case::new(&mut random, size.into(), CV_16UC1, setting);
        for axis in [Rows, Columns, Image] {
            check(&case, &latest(), axis, Inclusive);
            check(&case, &wrapping_sum(), axis, Exclusive);
        }
    }
}

fn check_points(case: &mut Case, below: f64) {
    let (mut is_low, mut expected) = (Mat::default(), Mat::default());
    core::compare(&case.parent, &below, &mut is_low, CMP_LT).unwrap();
    case.parent.set_to(&0.0, &is_low).unwrap();
    core::find_non_zero(&case.host(), &mut expected).unwrap();

    let mut points = context().zeros(Size::new(3, 3), CV_8UC1).unwrap();
    let count = ops::find_non_zero(&case.device(), &mut points, &context()).unwrap();
    assert_eq!(
        (count, points.total()),
        (expected.total(), expected.total()),
        "{}",
        case.describe()
    );
    if count > 0 {
        assert_same(&points, &expected, &case.describe());
    }
}

#[test]
fn the_points_that_are_not_zero_equal_opencvs() {
    let mut random = seeded(73);
    for (typ, below) in
        [(CV_8UC1, 1.0), (CV_8UC1, 250.0), (CV_8UC1, 256.0), (CV_16SC1, 9000.0), (CV_32FC1, 50.0)]
    {
        Case::some(&mut random, typ).iter_mut().for_each(|case| check_points(case, below));
    }
}

#[test]
fn small_scans_equal_their_references() {
    for mut case in Case::small(&mut seeded(74), CV_8UC1) {
        [Rows, Columns, Image]
            .into_iter()
            .for_each(|axis| check(&case, &sum(-1, CV_32S), axis, Inclusive));
        check_points(&mut case, 128.0);
    }
}
