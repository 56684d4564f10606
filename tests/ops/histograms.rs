//! Histograms, equalisation and Otsu's threshold.

use cvcl::ops::{self, NO_MASK};
use fastrand::Rng;
use opencv::core::*;
use opencv::imgproc::{self, *};

use crate::cases::*;
use crate::reductions::mask_for;
use crate::support::*;

fn check_histogram(random: &mut Rng, case: &Case) {
    let (channels, mask) = (case.parent.channels() as usize, mask_for(random, case));
    let (mut all, mut masked) = (vec![0.0; 256 * channels], vec![0.0; 256 * channels]);
    let marks = values(&mask.host());
    for (at, value) in values(&case.host()).into_iter().enumerate() {
        let bin = value as usize * channels + at % channels;
        all[bin] += 1.0;
        masked[bin] += f64::from(u8::from(marks[at / channels] != 0.0));
    }
    let like = Mat::new_rows_cols_with_default(
        256,
        1,
        CV_MAKETYPE(CV_32S, channels as i32),
        Scalar::all(0.0),
    )
    .unwrap();
    let (what, mask) = (case.describe(), mask.device());
    assert_eq!(
        values(&ours!(case, &like, |src, dst, ctx| ops::histogram(src, NO_MASK, dst, ctx))),
        all,
        "{what}"
    );
    assert_eq!(
        values(&ours!(case, &like, |src, dst, ctx| ops::histogram(src, Some(&mask), dst, ctx))),
        masked,
        "{what}"
    );
}

#[test]
fn histograms_count_every_value() {
    let mut random = seeded(51);
    for channels in [1, 3, 4] {
        for case in Case::some(&mut random, CV_MAKETYPE(CV_8U, channels)) {
            check_histogram(&mut random, &case);
        }
    }
}

/// Noise, a narrow range, a few values with gaps between them, one value, and a photograph.
fn varied(random: &mut Rng, typ: i32) -> Vec<Case> {
    let mut cases = Vec::new();
    for (divisor, factor) in [(1.0, 1.0), (9.0, 1.0), (100.0, 70.0), (1e6, 0.0)] {
        for mut case in Case::some(random, typ) {
            let mut coarse = Mat::default();
            case.parent.convert_to(&mut coarse, -1, 1.0 / divisor, 0.0).unwrap();
            coarse.convert_to(&mut case.parent, -1, factor, 20.0).unwrap();
            cases.push(case);
        }
    }
    let (mut gray, mut parent) = (Mat::default(), Mat::default());
    cvt_color_def(&photograph(), &mut gray, COLOR_BGR2GRAY).unwrap();
    gray.convert_to_def(&mut parent, typ).unwrap();
    cases.push(Case {
        rect: Rect::new(0, 0, parent.cols(), parent.rows()),
        parent,
        setting: Setting::Whole,
    });
    cases
}

fn check_equalisation(cases: &[Case]) {
    agree!(
        cases,
        0.0,
        "equalize",
        |src, dst, ctx| ops::equalize_hist(src, dst, ctx),
        imgproc::equalize_hist(src, dst)
    );
}

#[test]
fn equalisation_equals_opencv() {
    check_equalisation(&varied(&mut seeded(52), CV_8UC1));
}

fn check_otsu(cases: &[Case], typ: i32) {
    agree!(
        cases,
        0.0,
        typ,
        |src, dst, ctx| ops::otsu(src, dst, 255.0, typ, ctx),
        imgproc::threshold(src, dst, 0.0, 255.0, typ | THRESH_OTSU)
    );
}

#[test]
fn otsu_equals_opencv() {
    let mut random = seeded(53);
    check_otsu(&varied(&mut random, CV_8UC1), THRESH_TRUNC);
    check_otsu(&varied(&mut random, CV_16UC1), THRESH_BINARY_INV);
}

#[test]
fn otsu_breaks_ties_as_opencv_does() {
    let (ctx, mut random) = (context(), seeded(54));
    for _ in 0..200 {
        let levels = [(); 3].map(|()| 40 * random.u8(0..7));
        let pixels: Vec<u8> =
            (0..random.usize(1..12)).map(|_| pick(&mut random, &levels)).collect();
        let (src, typ) = (Mat::from_slice(&pixels).unwrap(), THRESH_BINARY | THRESH_OTSU);
        let ours = ops::threshold(&src, &mut Mat::default(), 0.0, 255.0, typ, &ctx).unwrap();
        assert_eq!(
            ours,
            imgproc::threshold(&src, &mut Mat::default(), 0.0, 255.0, typ).unwrap(),
            "{pixels:?}"
        );
    }
}

#[test]
fn small_histograms_equal_their_references() {
    let mut random = seeded(55);
    let [whole, region] = Case::small(&mut random, CV_8UC1);
    check_histogram(&mut random, &region);
    check_equalisation(&[whole]);
    check_otsu(&[region], THRESH_BINARY);
}

#[test]
fn otsu_counts_each_pixel_of_a_run_of_equal_values() {
    let mut random = seeded(56);
    for setting in SETTINGS {
        let mut case = Case::new(&mut random, Size::new(333, 90), CV_16UC1, setting);
        let values = case.parent.data_typed_mut::<u16>().unwrap();
        for at in 1..values.len() {
            // Dark runs are longer, so that miscounting them moves the threshold.
            if random.usize(..if values[at - 1] < 20_000 { 30 } else { 2 }) > 0 {
                values[at] = values[at - 1];
            }
        }
        check_otsu(&[case], THRESH_BINARY);
    }
}
