//! Windows at the ends of their range, and the small ones that Oclgrind checks.

use cvcl::ops;
use opencv::core::*;
use opencv::imgproc::{self, *};

use crate::catalogue::binarize::{adaptive_threshold, sauvola};
use crate::catalogue::boxes::{blur, box_filter};
use crate::catalogue::draw::{CENTRE, Window};
use crate::catalogue::linear::gaussian_blur;
use crate::catalogue::morphology::{NEVER_WINS, morphology_ex};
use crate::catalogue::plain::values;
use crate::content::Content;
use crate::placed::{Placed, Setting, check_all};
use crate::support::*;

fn bright(size: (i32, i32), typ: i32) -> Placed {
    let random = &mut seeded(3);
    Placed::new(random, size.into(), typ, Setting::Whole).holding(Content::Bright, random)
}

#[test]
fn the_largest_windows_do_not_overflow() {
    let window = |side| Window::square(side, BORDER_REPLICATE);
    bright((300, 40), CV_16UC1).check(&blur(CV_16UC1, window(255)));
    bright((300, 40), CV_8UC3).check(&blur(CV_8UC3, window(1023)));
    bright((60, 40), CV_8UC1).check(&sauvola(1023, 0.3));
    let floats = Placed::new(&mut seeded(3), Size::new(300, 40), CV_32FC4, Setting::Whole);
    floats.check(&box_filter(CV_32FC4, -1, window(1023), false));
}

/// OpenCV divides one way up to an area of 256, and another way past it.
#[test]
fn means_of_bytes_are_exact_on_both_sides_of_an_area_of_256() {
    for side in [16, 17] {
        let call = blur(CV_8UC1, Window::square(side, BORDER_DEFAULT));
        check_all(&call, &[bright((640, 100), CV_8UC1)]);
    }
}

#[test]
fn fixed_point_gaussians_are_exact_at_the_top_of_the_range() {
    for typ in [CV_8UC1, CV_16UC1] {
        for (side, sigma) in [(7, 0.0), (7, 1.3), (5, 0.05), (35, 6.0)] {
            let call = gaussian_blur(typ, Size::new(side, side), [sigma; 2], BORDER_WRAP);
            bright((300, 70), typ).check(&call);
        }
    }
}

#[test]
fn a_narrow_window_may_be_as_tall_as_a_wide_one() {
    let source = Placed::new(&mut seeded(81), Size::new(5, 4), CV_32FC4, Setting::Whole);
    for width in [7, 9] {
        source.check(&blur(CV_32FC4, Window::centred(Size::new(width, 401), BORDER_REFLECT)));
    }
}

#[test]
fn an_empty_kernel_is_three_by_three_and_no_iterations_copy() {
    let (sources, border) = (Placed::some(&mut seeded(5), CV_8UC1), BORDER_CONSTANT);
    for times in [0, 1, 7] {
        let call = call!(
            erode(times),
            [CV_8UC1],
            |[src], [dst], ctx| {
                ops::erode(src, dst, &Mat::default(), CENTRE, times, border, NEVER_WINS, ctx)
            },
            imgproc::erode(src, dst, &Mat::default(), CENTRE, times, border, NEVER_WINS)
        );
        check_all(&call, &sources);
    }
}

#[test]
fn an_empty_kernel_has_an_anchor_only_in_morphology_ex() {
    let (empty, at) = (crate::catalogue::call::kept(Mat::default()), Point::new(0, 2));
    let (border, fill) = (BORDER_REPLICATE, Scalar::default());
    let erode = call!(
        erode(at),
        [CV_8UC1],
        |[src], [dst], ctx| ops::erode(src, dst, empty, at, 1, border, fill, ctx),
        imgproc::erode(src, dst, empty, at, 1, border, fill)
    );
    for call in
        [erode, port!(CV_8UC1, imgproc::morphology_ex(MORPH_ERODE, empty, at, 1, border, fill))]
    {
        check_all(&call, &Placed::small(&mut seeded(82), CV_8UC1));
    }
}

#[test]
fn a_wrapped_border_takes_the_parents_far_side() {
    let call = blur(CV_8UC3, Window::centred(Size::new(11, 5), BORDER_WRAP));
    check_all(&call, &Placed::some(&mut seeded(6), CV_8UC3));
}

#[test]
fn an_anchored_window_taller_than_the_parent_is_reflected() {
    let parent = noise(&mut seeded(86), Size::new(28, 14), CV_8UC1);
    let (rect, setting) = (Rect::new(3, 3, 16, 4), Setting::HostRegions);
    let window =
        Window { size: Size::new(3, 17), anchor: Point::new(1, 16), border: BORDER_DEFAULT };
    Placed { rect, setting, ..Placed::whole(parent) }.check(&blur(CV_8UC1, window));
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
    let (rect, setting) = (Rect::new(11, 1, 16, 1), Setting::Regions);
    let call = blur(CV_8UC1, Window::square(3, BORDER_DEFAULT));
    Placed { rect, setting, ..Placed::whole(parent) }.check(&call);
}

#[test]
fn small_openings_and_adaptive_thresholds_equal_opencv() {
    let open = |typ, side| {
        morphology_ex(typ, MORPH_OPEN, Window::square(side, BORDER_CONSTANT), 1, NEVER_WINS)
    };
    let adaptive = adaptive_threshold(200.0, ADAPTIVE_THRESH_MEAN_C, THRESH_BINARY, 3, 2.0);
    for call in [open(CV_8UC1, 3), open(CV_8UC3, 11), adaptive] {
        check_all(&call, &Placed::small(&mut seeded(7), call.sources[0].typ));
    }
}

#[test]
fn small_windows_span_several_work_groups_aligned_and_not() {
    for (width, typ) in [(68, CV_8UC4), (89, CV_8UC3)] {
        let source = Placed::new(&mut seeded(7), Size::new(width, 34), typ, Setting::Whole);
        source.check(&blur(typ, Window::square(3, BORDER_REPLICATE)));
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
