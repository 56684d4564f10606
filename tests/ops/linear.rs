//! Gaussian, Sobel and general separable filters.

use cvcl::ops;
use opencv::core::*;
use opencv::imgproc;

use crate::cases::*;
use crate::support::assert_same;
use crate::support::portable::opencv_gaussian;

fn check_gaussian(cases: &[Case], size: Size, sigmas: [f64; 2], border: i32) {
    for case in cases {
        let depth = CV_MAT_DEPTH(case.parent.typ());
        let is_isolated = border & BORDER_ISOLATED != 0 || !case.host().is_submatrix();
        let tolerance = match depth {
            CV_8U | CV_16U if is_isolated => 0.0,
            CV_32F => 1e-4,
            _ => 1.0,
        };
        agree!(
            [case],
            tolerance,
            (size, sigmas, border),
            |src, dst, ctx| ops::gaussian_blur(src, dst, size, sigmas[0], sigmas[1], border, ctx),
            opencv_gaussian(src, dst, size, sigmas, border)
        );
    }
}

#[test]
fn gaussians_of_bytes_equal_opencv() {
    let mut random = seeded(11);
    for (side, channels) in [(3, 4), (5, 1), (9, 1), (15, 3), (41, 1)] {
        let cases = Case::some(&mut random, CV_MAKETYPE(CV_8U, channels));
        check_gaussian(&cases, Size::new(side, side), [0.0; 2], any_border(&mut random));
    }
}

#[test]
fn gaussians_of_any_type_and_size_equal_opencv() {
    let mut random = seeded(12);
    for _ in 0..10 {
        let mut side = || pick(&mut random, &[0, 1, 3, 5, 7, 11, 17, 33, 75]);
        let size = Size::new(side(), side());
        let sigmas = [0.3 + 4.0 * random.f64(), pick(&mut random, &[0.0, 1.7])];
        let typ = any_type(&mut random, &FILTERED);
        check_gaussian(&Case::some(&mut random, typ), size, sigmas, any_border(&mut random));
    }
}

#[test]
fn fixed_point_gaussians_are_exact_at_the_top_of_the_range() {
    for typ in [CV_8UC1, CV_16UC1] {
        let mut case = Case::new(&mut seeded(13), Size::new(300, 70), typ, Setting::Whole);
        case.parent.roi_mut(Rect::new(0, 0, 150, 70)).unwrap().set_to_def(&65535.0).unwrap();
        let cases = [case];
        for (side, sigma) in [(7, 0.0), (7, 1.3), (5, 0.05), (35, 6.0)] {
            check_gaussian(&cases, Size::new(side, side), [sigma; 2], BORDER_WRAP);
        }
    }
}

fn check_sobel(
    cases: &[Case],
    ddepth: i32,
    (dx, dy, size): (i32, i32, i32),
    scale: f64,
    delta: f64,
    border: i32,
) {
    let depth = CV_MAT_DEPTH(cases[0].parent.typ());
    let largest = pick_by(depth, 255.0, 100.0, 65535.0) * 4f64.powi(size.max(4) - 1) * scale;
    let is_exact = depth != CV_32F && scale == 1.0 && delta.fract() == 0.0 && largest < 16e6;
    let rounding = if ddepth == CV_32F { 0.0 } else { 1.0 };
    agree!(
        cases,
        if is_exact { 0.0 } else { rounding + 1e-6 * largest },
        (ddepth, dx, dy, size, scale, delta, border),
        |src, dst, ctx| ops::sobel(src, dst, ddepth, dx, dy, size, scale, delta, border, ctx),
        imgproc::sobel(src, dst, ddepth, dx, dy, size, scale, delta, border)
    );
}

fn pick_by(depth: i32, for_bytes: f64, for_floats: f64, otherwise: f64) -> f64 {
    match depth {
        CV_8U => for_bytes,
        CV_32F => for_floats,
        _ => otherwise,
    }
}

#[test]
fn sobel_equals_opencv() {
    let mut random = seeded(14);
    let orders = [(1, 0, 3), (0, 1, 3), (1, 0, 1), (0, 1, -1), (1, 1, 5), (2, 0, 7), (0, 3, 11)];
    let depths = [
        (CV_8U, CV_16S),
        (CV_8U, CV_8U),
        (CV_8U, CV_32F),
        (CV_16U, CV_32F),
        (CV_16S, CV_16S),
        (CV_16U, CV_16U),
        (CV_32F, CV_32F),
    ];
    for (round, (depth, ddepth)) in depths.repeat(2).into_iter().enumerate() {
        let typ = any_type(&mut random, &[depth]);
        let (scale, delta) = if round < 7 {
            (1.0, 0.0)
        } else {
            pick(&mut random, &[(1.0, 128.0), (0.25, 3.5), (0.3, 0.0)])
        };
        let (cases, order) = (Case::some(&mut random, typ), pick(&mut random, &orders));
        check_sobel(&cases, ddepth, order, scale, delta, any_border(&mut random));
    }
}

#[test]
fn any_separable_filter_is_within_rounding_of_opencv() {
    let mut random = seeded(15);
    for round in 0..10 {
        let mut kernel = || {
            let length = pick(&mut random, &[1, 2, 4, 7, 12, 16, 40]);
            let weight = |_| {
                if round % 2 == 0 { random.f32() - 0.4 } else { random.i32(-3..5) as f32 / 4.0 }
            };
            Mat::from_slice(&(0..length).map(weight).collect::<Vec<_>>()).unwrap().clone_pointee()
        };
        let (across, down) = (kernel(), kernel());
        let anchor = Point::new(random.i32(0..across.cols()), random.i32(0..down.cols()));
        let (typ, ddepth) = (any_type(&mut random, &FILTERED), pick(&mut random, &[-1, CV_32F]));
        let (delta, border) = (pick(&mut random, &[0.0, 10.0, -0.3]), any_border(&mut random));
        let gain = [&across, &down].map(|kernel| norm(kernel, NORM_L1, &no_array()).unwrap());
        let error =
            1e-6 * (1.0 + gain[0] * gain[1]) * pick_by(CV_MAT_DEPTH(typ), 255.0, 100.0, 65535.0);
        agree!(
            Case::some(&mut random, typ),
            if is_float(typ) || ddepth == CV_32F { error } else { error.ceil() },
            (ddepth, values(&across), values(&down), anchor, delta, border),
            |src, dst, ctx| ops::sep_filter_2d(
                src, dst, ddepth, &across, &down, anchor, delta, border, ctx
            ),
            imgproc::sep_filter_2d(src, dst, ddepth, &across, &down, anchor, delta, border)
        );
    }
}

#[test]
fn small_linear_filters_equal_opencv() {
    let mut random = seeded(16);
    for (side, typ) in [(5, CV_8UC1), (33, CV_32FC3)] {
        check_gaussian(
            &Case::small(&mut random, typ),
            Size::new(side, side),
            [0.0; 2],
            BORDER_DEFAULT,
        );
    }
    let cases = Case::in_two_passes(&mut random, CV_32FC3);
    check_gaussian(&cases, Size::new(33, 33), [0.0; 2], BORDER_DEFAULT);
    check_sobel(&Case::small(&mut random, CV_8UC1), CV_16S, (1, 0, 3), 1.0, 0.0, BORDER_CONSTANT);
}

#[test]
fn wide_gaussians_on_few_pixels_equal_opencv() {
    let mut random = seeded(33);
    for _ in 0..6 {
        let typ = any_type(&mut random, &FILTERED);
        let size = Size::new(random.i32(11..=127) | 1, pick(&mut random, &[1, 3, 15, 41]));
        let cases = Case::in_one_launch(&mut random, typ);
        check_gaussian(&cases, size, [0.0; 2], any_border(&mut random));
    }
}

#[test]
fn floats_get_the_same_bits_wherever_they_lie() {
    let (mut random, window) = (seeded(34), Size::new(13, 15));
    for size in [Size::new(40, 20), Size::new(2100, 1400)] {
        let mut case = Case::new(&mut random, size, CV_32FC1, Setting::Regions);
        let like = case.host().try_clone().unwrap();
        let results = [Setting::Regions, Setting::HostRegions, Setting::InPlace].map(|setting| {
            case.setting = setting;
            ours!(case, &like, |src, dst, ctx| {
                ops::gaussian_blur(src, dst, window, 0.0, 0.0, BORDER_DEFAULT, ctx)
            })
        });
        assert_same(&results[1], &results[0], "as a Mat");
        assert_same(&results[2], &results[0], "in place");
    }
}
