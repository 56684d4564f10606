//! Per-pixel operations.

use cvcl::ops;
use opencv::core::{self, *};
use opencv::imgproc::{self, *};

use crate::cases::*;
use crate::support::*;

const ALL_DEPTHS: [i32; 7] = [CV_8U, CV_8S, CV_16U, CV_16S, CV_32S, CV_32F, CV_64F];

fn check_color(cases: &[Case], code: i32) {
    agree!(
        cases,
        if is_float(cases[0].parent.typ()) { 2e-5 } else { 0.0 },
        code,
        |src, dst, ctx| ops::cvt_color(src, dst, code, ctx),
        imgproc::cvt_color_def(src, dst, code)
    );
}

#[test]
fn colour_conversions_equal_opencv() {
    let mut random = seeded(31);
    let codes = [
        (COLOR_BGR2GRAY, 3),
        (COLOR_RGB2GRAY, 3),
        (COLOR_BGRA2GRAY, 4),
        (COLOR_RGBA2GRAY, 4),
        (COLOR_BGR2RGB, 3),
        (COLOR_BGRA2BGR, 4),
        (COLOR_BGRA2RGB, 4),
        (COLOR_BGR2BGRA, 3),
        (COLOR_BGR2RGBA, 3),
        (COLOR_BGRA2RGBA, 4),
        (COLOR_GRAY2BGR, 1),
        (COLOR_GRAY2BGRA, 1),
    ];
    for ((code, channels), depth) in codes.into_iter().zip([CV_8U, CV_16U, CV_32F, CV_8U].repeat(3))
    {
        check_color(&Case::some(&mut random, CV_MAKETYPE(depth, channels)), code);
    }
}

fn check_threshold(cases: &[Case], thresh: f64, maxval: f64, typ: i32) {
    agree!(
        cases,
        0.0,
        (thresh, maxval, typ),
        |src, dst, ctx| ops::threshold(src, dst, thresh, maxval, typ, ctx),
        imgproc::threshold(src, dst, thresh, maxval, typ)
    );
}

#[test]
fn thresholds_equal_opencv_at_and_past_the_ends_of_the_range() {
    let mut random = seeded(32);
    for typ in (THRESH_BINARY..=THRESH_TOZERO_INV).chain(THRESH_BINARY..=THRESH_TOZERO_INV) {
        let pixel = any_type(&mut random, &FILTERED);
        let cases = Case::some(&mut random, pixel);
        for thresh in [-40000.0, -1.0, 0.0, 57.6, 254.5, 255.0, 30000.0, 70000.0] {
            check_threshold(&cases, thresh, pick(&mut random, &[255.0, 99.5, 1e6, -3.0]), typ);
        }
    }
    let (image, mut dst) = (upload(&photograph()), UMat::new_def());
    assert_eq!(
        ops::threshold(&image, &mut dst, 57.6, 255.0, THRESH_BINARY, &context()).unwrap(),
        57.0
    );
}

fn check_conversion(cases: &[Case], depth: i32, alpha: f64, beta: f64) {
    // OpenCV fuses the multiply and the add on some processors and not on others.
    let is_exact = alpha == 1.0 || (alpha == 0.5 && !is_float(cases[0].parent.typ()));
    agree!(
        cases,
        if is_exact {
            0.0
        } else if is_float(depth) {
            1e-3
        } else {
            1.0
        },
        (depth, alpha, beta),
        |src, dst, ctx| ops::convert_to(src, dst, depth, alpha, beta, ctx),
        src.convert_to(dst, depth, alpha, beta)
    );
}

#[test]
fn conversions_equal_opencv() {
    let mut random = seeded(33);
    for from in ALL_DEPTHS.repeat(2) {
        let (typ, to) = (any_type(&mut random, &[from]), pick(&mut random, &ALL_DEPTHS));
        let (alpha, beta) = pick(&mut random, &[(1.0, 0.0), (0.5, 3.0), (1.0 / 255.0, -0.4)]);
        let (alpha, beta) =
            if from == CV_32S && alpha < 1.0 { (1e-6, beta) } else { (alpha, beta) };
        check_conversion(&Case::some(&mut random, typ), to, alpha, beta);
    }
}

#[test]
fn floats_round_to_even_and_saturate() {
    let floats = Mat::from_slice_2d(&[[
        0.5f32,
        1.5,
        2.5,
        -0.6,
        254.5,
        255.5,
        1e20,
        f32::NEG_INFINITY,
        f32::NAN,
    ]])
    .unwrap();
    let mut bytes = Mat::default();
    ops::convert_to(&floats, &mut bytes, CV_8U, 1.0, 0.0, &context()).unwrap();
    assert_eq!(bytes.data_bytes().unwrap(), [0, 2, 2, 0, 254, 255, 255, 0, 0]);
}

#[test]
fn scalar_arithmetic_equals_opencv() {
    let mut random = seeded(34);
    for depth in FILTERED {
        let typ = any_type(&mut random, &[depth]);
        let (cases, tolerance) =
            (Case::some(&mut random, typ), if is_float(typ) { 1e-4 } else { 0.0 });
        let s = pick(&mut random, &[Scalar::all(2.5), Scalar::new(1.7, -3.0, 0.1, 0.5)]);
        let far = s * if is_float(typ) { 1.0 } else { pick(&mut random, &[1.0, 1e5]) };
        agree!(
            cases,
            tolerance,
            far,
            |src, dst, ctx| ops::add_scalar(src, far, dst, ctx),
            add_def(src, &far, dst)
        );
        agree!(
            cases,
            tolerance,
            far,
            |src, dst, ctx| ops::subtract_scalar(src, far, dst, ctx),
            subtract_def(src, &far, dst)
        );
        agree!(
            cases,
            tolerance,
            s,
            |src, dst, ctx| ops::multiply_scalar(src, s, dst, ctx),
            multiply_def(src, &s, dst)
        );
        agree!(
            cases,
            tolerance * 2.0,
            s,
            |src, dst, ctx| ops::divide_scalar(src, s, dst, ctx),
            divide2_def(src, &s, dst)
        );
    }
}

#[test]
fn comparisons_equal_opencv() {
    let mut random = seeded(35);
    for (op, depth) in (CMP_EQ..=CMP_NE).zip([CV_8U, CV_16S, CV_32F, CV_16U, CV_8U, CV_32S]) {
        let typ = any_type(&mut random, &[depth]);
        let cases = Case::some(&mut random, typ);
        for value in [-1e10, -0.5, 0.0, 17.0, 17.5, 255.0, 255.5, 1e10] {
            agree!(
                cases,
                0.0,
                (op, value),
                |src, dst, ctx| ops::compare_scalar(src, value, dst, op, ctx),
                core::compare(src, &value, dst, op)
            );
        }
        for case in cases {
            let other = Case::new(&mut random, case.rect.size(), typ, case.setting);
            let (host, device) = (other.host(), other.device());
            agree!(
                [&case],
                0.0,
                op,
                |src, dst, ctx| ops::compare(src, &device, dst, op, ctx),
                core::compare(src, &host, dst, op)
            );
        }
    }
}

#[test]
fn magnitude_equals_opencv() {
    let mut random = seeded(36);
    for typ in [CV_32FC1, CV_64FC3] {
        for case in Case::some(&mut random, typ) {
            let y = Case::new(&mut random, case.rect.size(), typ, Setting::Regions).host();
            agree!(
                [&case],
                3e-5,
                "magnitude",
                |x, dst, ctx| ops::magnitude(x, &y, dst, ctx),
                core::magnitude(x, &y, dst)
            );
        }
    }
}

fn check_lut(cases: &[Case], table: &Mat) {
    agree!(
        cases,
        0.0,
        table.typ(),
        |src, dst, ctx| ops::lut(src, table, dst, ctx),
        core::lut(src, table, dst)
    );
}

#[test]
fn table_look_ups_equal_opencv() {
    let mut random = seeded(37);
    for (typ, table) in
        [(CV_8UC1, CV_8UC1), (CV_8UC3, CV_8UC3), (CV_8SC4, CV_16UC1), (CV_8UC4, CV_32FC4)]
    {
        let size = pick(&mut random, &[Size::new(256, 1), Size::new(1, 256)]);
        check_lut(&Case::some(&mut random, typ), &noise(&mut random, size, table));
    }
}

#[test]
fn copies_reach_any_kind_of_image() {
    agree!(
        Case::some(&mut seeded(38), CV_16SC3),
        0.0,
        "copy",
        |src, dst, ctx| ops::copy(src, dst, ctx),
        src.copy_to(dst)
    );
}

#[test]
fn overlapping_regions_give_the_result_of_separate_ones() {
    let host = noise(&mut seeded(39), Size::new(400, 90), CV_8UC1);
    let (ctx, whole, mut expected) = (context(), upload(&host), Mat::default());
    let (from, to) = (Rect::new(0, 0, 384, 80), Rect::new(16, 1, 384, 80));
    let mut dst = UMat::copy(&whole.roi(to).unwrap()).unwrap();
    ops::add_scalar(&whole.roi(from).unwrap(), Scalar::all(9.0), &mut dst, &ctx).unwrap();
    add_def(&host.roi(from).unwrap(), &9.0, &mut expected).unwrap();
    assert_same(&dst, &expected, "shifted");
}

#[test]
fn a_very_tall_region_is_covered() {
    let case = Case::new(&mut seeded(40), Size::new(2, 2_200_000), CV_8UC1, Setting::Regions);
    check_threshold(&[case], 99.0, 255.0, THRESH_BINARY);
}

#[test]
fn small_pixelwise_operations_equal_opencv() {
    let mut random = seeded(41);
    check_color(&Case::small(&mut random, CV_8UC3), COLOR_BGR2GRAY);
    check_color(&Case::small(&mut random, CV_8UC3), COLOR_BGR2RGB);
    check_conversion(&Case::small(&mut random, CV_8UC1), CV_32F, 0.5, 1.0);
    check_lut(&Case::small(&mut random, CV_8UC1), &noise(&mut random, Size::new(256, 1), CV_16UC1));
    let in_place = Case::new(&mut random, Size::new(21, 5), CV_8UC1, Setting::InPlace);
    check_threshold(&[in_place], 99.0, 255.0, THRESH_TOZERO);
}
