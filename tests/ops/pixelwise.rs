//! Per-pixel operations at the ends of their arguments' ranges, and in unusual places.

use cvcl::ops;
use opencv::core::*;
use opencv::imgproc::*;

use crate::catalogue::Draw;
use crate::catalogue::color::cvt_color;
use crate::catalogue::comparisons::{compare_scalar, threshold};
use crate::catalogue::draw::FILTERED;
use crate::content::Content;
use crate::placed::{Placed, Setting, check_all};
use crate::support::*;

/// Noise, and the ends of the depth's range.
fn one_channel(typ: i32) -> [Placed; 2] {
    let random = &mut seeded(32);
    let noise = Placed::new(random, Size::new(320, 20), typ, Setting::Whole);
    [noise.holding(Content::Extremes, random), noise]
}

#[test]
fn thresholds_equal_opencv_at_and_past_the_ends_of_the_range() {
    let random = &mut seeded(32);
    for (round, kind) in (THRESH_BINARY..=THRESH_TOZERO_INV).cycle().take(10).enumerate() {
        let mut draw = Draw::new(random, round);
        let typ = draw.each(FILTERED);
        for thresh in [-40000.0, -1.0, 0.0, 57.6, 254.5, 255.0, 30000.0, 70000.0] {
            let maxval = draw.pick(&[255.0, 99.5, 1e6, -3.0]);
            check_all(&threshold(typ, thresh, maxval, kind), &one_channel(typ));
        }
    }
}

#[test]
fn comparisons_equal_opencv_at_and_past_the_ends_of_the_range() {
    for (op, typ) in (CMP_EQ..=CMP_NE).zip([CV_8U, CV_16S, CV_32F, CV_16U, CV_8U, CV_32S]) {
        for value in [-1e10, -0.5, 0.0, 17.0, 17.5, 255.0, 255.5, 1e10] {
            check_all(&compare_scalar(typ, value, op), &one_channel(typ));
        }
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
    let source = Placed::new(&mut seeded(40), Size::new(2, 2_200_000), CV_8UC1, Setting::Regions);
    source.check(&threshold(CV_8UC1, 99.0, 255.0, THRESH_BINARY));
}

#[test]
fn small_images_swap_channels_and_change_in_place() {
    let random = &mut seeded(41);
    check_all(&cvt_color(CV_8UC3, COLOR_BGR2RGB), &Placed::small(random, CV_8UC3));
    let in_place = Placed::new(random, Size::new(21, 5), CV_8UC1, Setting::InPlace);
    in_place.check(&threshold(CV_8UC1, 99.0, 255.0, THRESH_TOZERO));
}

#[test]
fn a_number_added_into_another_depth_rounds_as_in_opencv() {
    let floats = Mat::from_slice_2d(&[[0.5f32, 1.5, 2.5, 3.25, 100.5]]).unwrap();
    let ints = Mat::from_slice_2d(&[[16_777_217, 33_554_434, 5, 7, 9]]).unwrap();
    for (src, number, dtype) in [(&floats, 1.0, CV_8U), (&floats, 0.5, CV_8U), (&ints, 0.5, CV_32F)]
    {
        let (mut actual, mut expected) = (Mat::default(), Mat::default());
        ops::add(src, &number, &mut actual, None, dtype, &context()).unwrap();
        add(src, &Scalar::all(number), &mut expected, &no_array(), dtype).unwrap();
        assert_same(&actual, &expected, &format!("{number} into depth {dtype}"));
    }
}

#[test]
fn the_distance_between_zeros_has_no_sign() {
    let [a, b] = [[0f32, -0.0], [-0.0, 0.0]].map(|row| Mat::from_slice_2d(&[row]).unwrap());
    let mut distance = Mat::default();
    ops::absdiff(&a, &b, &mut distance, &context()).unwrap();
    assert_eq!(distance.data_bytes().unwrap(), [0; 8]);
}
