//! Box filters and morphology.

use cvcl::ops;
use fastrand::Rng;
use opencv::core::*;
use opencv::imgproc::{self, *};

use crate::cases::*;
use crate::support::*;

/// Sides on both sides of each change of method.
fn any_window(random: &mut Rng) -> (Size, Point) {
    let mut side = || pick(random, &[1, 2, 3, 3, 5, 8, 9, 10, 16, 17, 31, 64, 101]);
    let size = Size::new(side(), side());
    let anchor = Point::new(random.i32(0..size.width), random.i32(0..size.height));
    (size, pick(random, &[CENTRE, anchor]))
}

fn ones(size: Size) -> Mat {
    Mat::new_size_with_default(size, CV_8UC1, Scalar::all(1.0)).unwrap()
}

fn check_box(
    cases: &[Case],
    ddepth: i32,
    (size, anchor): (Size, Point),
    normalize: bool,
    border: i32,
) {
    let (typ, area) = (cases[0].parent.typ(), size.area());
    // OpenCV drops the anchor's side with the window's, and then rejects the anchor.
    let is_line = |case: &&Case| case.rect.width == 1 || case.rect.height == 1;
    let cases: Vec<_> = cases.iter().filter(|case| anchor == CENTRE || !is_line(case)).collect();
    let to_float = if ddepth < 0 { is_float(typ) } else { is_float(ddepth) };
    let is_exact = !is_float(typ)
        && (!normalize
            || (CV_MAT_DEPTH(typ) == CV_8U && ddepth < 0 && (area <= 256 || area % 2 == 1)));
    let rounding = if size.width.max(size.height) > 101 { 2e-3 } else { 1e-4 };
    let tolerance = match (to_float, is_float(typ)) {
        (true, true) => rounding * if normalize { 1.0 } else { area as f64 },
        (true, false) if normalize => 0.01,
        _ => f64::from(u8::from(!is_exact)),
    };
    agree!(
        cases,
        tolerance,
        (ddepth, size, anchor, normalize, border),
        |src, dst, ctx| ops::box_filter(src, dst, ddepth, size, anchor, normalize, border, ctx),
        imgproc::box_filter(src, dst, ddepth, size, anchor, normalize, border)
    );
}

#[test]
fn blur_of_bytes_equals_opencv() {
    let mut random = seeded(1);
    for (side, channels) in [(3, 3), (5, 1), (16, 1), (31, 1), (101, 4)] {
        let cases = Case::some(&mut random, CV_MAKETYPE(CV_8U, channels));
        check_box(&cases, -1, (Size::new(side, side), CENTRE), true, any_border(&mut random));
    }
}

#[test]
fn box_filters_of_any_type_and_window_equal_opencv() {
    let mut random = seeded(2);
    for _ in 0..12 {
        let typ = any_type(&mut random, &FILTERED);
        let ddepth =
            pick(&mut random, &[-1, -1, CV_32F, if is_float(typ) { CV_16S } else { CV_32S }]);
        let (cases, window) = (Case::some(&mut random, typ), any_window(&mut random));
        check_box(&cases, ddepth, window, random.bool(), any_border(&mut random));
    }
}

#[test]
fn the_largest_windows_do_not_overflow() {
    let mut random = seeded(3);
    for (typ, side, normalize) in
        [(CV_16UC1, 255, true), (CV_8UC3, 1023, true), (CV_32FC4, 1023, false)]
    {
        let mut case = Case::new(&mut random, Size::new(300, 40), typ, Setting::Whole);
        if !is_float(typ) {
            case.parent
                .roi_mut(Rect::new(0, 0, 200, 40))
                .unwrap()
                .set_to_def(&Scalar::all(65535.0))
                .unwrap();
        }
        check_box(&[case], -1, (Size::new(side, side), CENTRE), normalize, BORDER_REPLICATE);
    }
}

fn check_morphology(
    cases: &[Case],
    op: i32,
    (size, anchor): (Size, Point),
    times: i32,
    border: i32,
    fill: Scalar,
) {
    let kernel = ones(size);
    agree!(
        cases,
        0.0,
        (op, size, anchor, times, border, fill),
        |src, dst, ctx| ops::morphology_ex(src, dst, op, &kernel, anchor, times, border, fill, ctx),
        imgproc::morphology_ex(src, dst, op, &kernel, anchor, times, border, fill)
    );
}

#[test]
fn morphology_of_any_type_and_window_equals_opencv() {
    let mut random = seeded(4);
    let fills = [morphology_default_border_value().unwrap(), Scalar::new(90.0, -7.5, 300.0, 128.0)];
    for op in [MORPH_ERODE, MORPH_DILATE, MORPH_OPEN, MORPH_CLOSE].repeat(3) {
        let typ = any_type(&mut random, &FILTERED);
        let (mut cases, window) = (Case::some(&mut random, typ), any_window(&mut random));
        // The least of a large window of noise is nearly always the type's least.
        for case in &mut cases {
            let rough = case.parent.clone();
            imgproc::blur_def(&rough, &mut case.parent, Size::new(7, 7)).unwrap();
        }
        let (times, border) = (pick(&mut random, &[1, 1, 2]), any_border(&mut random));
        let border = pick(&mut random, &[border, BORDER_CONSTANT]);
        check_morphology(&cases, op, window, times, border, pick(&mut random, &fills));
    }
}

#[test]
fn an_empty_kernel_is_three_by_three_and_no_iterations_copy() {
    let cases = Case::some(&mut seeded(5), CV_8UC1);
    let (empty, fill) = (Mat::default(), morphology_default_border_value().unwrap());
    for times in [0, 1, 7] {
        agree!(
            cases,
            0.0,
            times,
            |src, dst, ctx| ops::erode(src, dst, &empty, CENTRE, times, BORDER_CONSTANT, fill, ctx),
            imgproc::erode(src, dst, &empty, CENTRE, times, BORDER_CONSTANT, fill)
        );
    }
}

#[test]
fn a_wrapped_border_takes_the_parents_far_side() {
    let size = Size::new(11, 5);
    agree!(
        Case::some(&mut seeded(6), CV_8UC3),
        0.0,
        "wrap",
        |src, dst, ctx| ops::blur(src, dst, size, CENTRE, BORDER_WRAP, ctx),
        // OpenCV's filters refuse this border, so it is made first.
        (|| {
            let (mut whole, mut at, mut padded) =
                (Size::default(), Point::default(), Mat::default());
            src.locate_roi(&mut whole, &mut at)?;
            // SAFETY: this is the parent that `src` keeps alive.
            let parent = unsafe {
                Mat::new_size_with_data_unsafe(
                    whole,
                    CV_8UC3,
                    src.datastart().cast_mut().cast(),
                    src.step1(0)?,
                )
            }?;
            copy_make_border_def(&parent, &mut padded, 5, 5, 5, 5, BORDER_WRAP)?;
            imgproc::blur_def(
                &padded.roi(Rect::from_point_size(at + Point::new(5, 5), src.size()?))?,
                dst,
                size,
            )
        })()
    );
}

#[test]
fn a_nan_spoils_only_the_windows_that_hold_it() {
    let mut src = Mat::new_rows_cols_with_default(90, 200, CV_32FC1, Scalar::all(1.0)).unwrap();
    *src.at_2d_mut(40, 77).unwrap() = f32::NAN;
    let mut means = Mat::default();
    ops::blur(&src, &mut means, Size::new(21, 19), CENTRE, BORDER_DEFAULT, &context()).unwrap();
    assert_eq!(values(&means).iter().filter(|mean| mean.is_nan()).count(), 21 * 19);
}

#[test]
fn small_aligned_rows_may_have_neighbours_that_are_not() {
    let parent = noise(&mut seeded(8), Size::new(37, 3), CV_8UC1);
    let case = Case { parent, rect: Rect::new(11, 1, 16, 1), setting: Setting::Regions };
    check_box(&[case], -1, (Size::new(3, 3), CENTRE), true, BORDER_DEFAULT);
}

#[test]
fn small_windows_equal_opencv() {
    let mut random = seeded(7);
    let fill = morphology_default_border_value().unwrap();
    for (side, typ) in [(3, CV_8UC1), (11, CV_8UC3)] {
        let (cases, window) = (Case::small(&mut random, typ), (Size::new(side, side), CENTRE));
        check_box(&cases, -1, window, true, BORDER_REFLECT_101);
        check_morphology(&cases, MORPH_OPEN, window, 1, BORDER_CONSTANT, fill);
    }
    let cases = Case::in_two_passes(&mut random, CV_8UC3);
    check_box(&cases, -1, (Size::new(31, 31), CENTRE), true, BORDER_REFLECT_101);
    // Several work-groups, aligned and not.
    let wide = Case::new(&mut random, Size::new(68, 34), CV_8UC4, Setting::Whole);
    let odd = Case::new(&mut random, Size::new(89, 34), CV_8UC3, Setting::Whole);
    for case in [wide, odd] {
        check_box(&[case], -1, (Size::new(3, 3), CENTRE), true, BORDER_REPLICATE);
    }
}

/// The reference has its border made first, since OpenCV's filters go wrong where a window that is
/// off centre is taller than a region's parent.
#[test]
fn wide_windows_on_few_pixels_equal_opencv() {
    const MARGIN: i32 = 127;
    let mut random = seeded(31);
    for _ in 0..8 {
        let typ = any_type(&mut random, &FILTERED);
        let size = Size::new(random.i32(9..=MARGIN), pick(&mut random, &[1, 2, 7, 30, MARGIN]));
        let at = Point::new(random.i32(0..size.width), random.i32(0..size.height));
        let (cases, border) = (Case::in_one_launch(&mut random, typ), any_border(&mut random));
        let (is_sum, kernel) = (random.bool(), ones(size));
        let fill = Scalar::all(if is_sum { 0.0 } else { 90.0 });
        for case in cases {
            let (seen, rect) = match border & BORDER_ISOLATED {
                0 => (case.parent.clone(), case.rect),
                _ => (case.host().try_clone().unwrap(), case.rect - case.rect.tl()),
            };
            let (mut padded, mut expected) = (Mat::default(), Mat::default());
            copy_make_border(&seen, &mut padded, MARGIN, MARGIN, MARGIN, MARGIN, border, fill)
                .unwrap();
            let inner = padded.roi(rect + Point::new(MARGIN, MARGIN)).unwrap();
            let actual = if is_sum {
                box_filter(&inner, &mut expected, -1, size, at, false, BORDER_REPLICATE).unwrap();
                ours!(case, &expected, |src, dst, ctx| ops::box_filter(
                    src, dst, -1, size, at, false, border, ctx
                ))
            } else {
                dilate(&inner, &mut expected, &kernel, at, 1, BORDER_REPLICATE, fill).unwrap();
                ours!(case, &expected, |src, dst, ctx| ops::dilate(
                    src, dst, &kernel, at, 1, border, fill, ctx
                ))
            };
            let tolerance =
                if is_sum && is_float(typ) { 2e-3 * f64::from(size.area()) } else { 0.0 };
            let what = format!("{size:?} at {at:?}, border {border}, on {}", case.describe());
            assert_close(&actual, &expected, tolerance, &what);
        }
    }
}

/// Windows on either side of the size up to which a wide one takes one pass.
#[test]
fn wide_and_low_windows_equal_opencv() {
    let mut random = seeded(32);
    for (typ, width, height) in [
        (CV_8UC3, 9, 3),
        (CV_8UC1, 15, 5),
        (CV_16SC4, 21, 3),
        (CV_32FC3, 11, 13),
        (CV_16UC1, 13, 12),
    ] {
        let cases = [Case::new(&mut random, Size::new(2100, 1400), typ, Setting::Regions)];
        let (window, border) = ((Size::new(width, height), CENTRE), any_border(&mut random));
        check_box(&cases, -1, window, true, border);
        check_morphology(&cases, MORPH_ERODE, window, 1, border, Scalar::all(90.0));
    }
}

/// Oclgrind sees a race if taps past the edge load from the destination's half.
#[test]
fn small_halves_of_one_image_can_be_source_and_destination() {
    let host = noise(&mut seeded(35), Size::new(40, 12), CV_8UC1);
    let (image, halves) = (upload(&host), [6, 0].map(|top| Rect::new(0, top, 40, 6)));
    let [src, mut dst] = halves.map(|half| UMat::copy(&image.roi(half).unwrap()).unwrap());
    let (size, border, mut expected) =
        (Size::new(15, 15), BORDER_CONSTANT | BORDER_ISOLATED, Mat::default());
    ops::blur(&src, &mut dst, size, CENTRE, border, &context()).unwrap();
    imgproc::blur(&host.roi(halves[0]).unwrap(), &mut expected, size, CENTRE, border).unwrap();
    assert_same(&download(&dst), &expected, "the upper half");
}
