//! Each way in which a window is launched. The sizes follow from the device's compute units.

use fastrand::Rng;
use opencv::core::*;
use opencv::imgproc::*;

use crate::catalogue::binarize::adaptive_threshold;
use crate::catalogue::boxes::{blur, box_filter};
use crate::catalogue::draw::{ANY_CHANNELS, FILTERED, Window, pick};
use crate::catalogue::linear::gaussian_blur;
use crate::catalogue::morphology::morphology_ex;
use crate::catalogue::{Call, Draw};
use crate::placed::{Placed, SETTINGS, Setting};
use crate::support::launches::Route;
use crate::support::*;

const ONE_PASS: &[&str] = &["window"];
const TWO_PASSES: &[&str] = &["window", "row_window"];
const IN_STRIPS: Route = Route { gpu: &["small_window"], cpu: None };

#[track_caller]
fn check_route(route: Route, call: &Call, sources: &[Placed]) {
    for source in sources {
        let what = format!("{} on {}", call.name, source.describe());
        route.assert_taken(&what, || source.check(call));
    }
}

/// The work-items with which a GPU still gives this window one launch.
fn items_in_one_launch(window: Size) -> i32 {
    300_000 * context().device().compute_units as i32 / (window.width + window.height)
}

/// One image in each setting, small enough for one launch even where each tap counts three times.
fn few_pixels(random: &mut Rng, typ: i32, window: Size) -> [Placed; 4] {
    // 256 values of a row take at most 512 work-items.
    let strips = (items_in_one_launch(window) / (3 * 512)).max(1);
    SETTINGS.map(|setting| {
        let rows = random.i32(1..=strips.min(6));
        let widest = strips / rows * 256 / ((typ >> CV_CN_SHIFT) + 1);
        let size = Size::new(pick(random, &[2, 5, 16, 63, 130, 257]).min(widest), rows);
        Placed::new(random, size, typ, setting)
    })
}

/// The height from which an image of this width is too large for one launch.
fn too_many_rows(width: i32, window: Size) -> i32 {
    // Up to 256 values of a row take at least 256 work-items.
    items_in_one_launch(window) / (256 * (width / 256).max(1)) + 1
}

#[test]
fn wide_windows_on_few_pixels_take_one_launch() {
    let random = &mut seeded(31);
    for round in 0..9 {
        let mut draw = Draw::new(random, round);
        let (typ, border) = (draw.typ(FILTERED, ANY_CHANNELS), draw.border());
        let size = Size::new(random.i32(11..=127), pick(random, &[1, 2, 7, 30, 127]));
        let anchor = Point::new(random.i32(0..size.width), random.i32(0..size.height));
        let (window, odd) =
            (Window { size, anchor, border }, Size::new(size.width | 1, size.height | 1));
        let call = match round % 3 {
            0 => box_filter(typ, -1, window, false),
            1 => morphology_ex(typ, MORPH_DILATE, window, 1, Scalar::all(90.0)),
            _ => gaussian_blur(typ, odd, [0.0; 2], border),
        };
        check_route(IN_STRIPS, &call, &few_pixels(random, typ, odd));
    }
}

#[test]
fn small_images_give_wide_windows_one_launch() {
    let random = &mut seeded(7);
    let window = Window::square(11, BORDER_DEFAULT);
    for call in [
        blur(CV_8UC3, window),
        adaptive_threshold(200.0, ADAPTIVE_THRESH_MEAN_C, THRESH_BINARY, 11, 2.0),
        gaussian_blur(CV_32FC3, Size::new(33, 33), [0.0; 2], BORDER_DEFAULT),
    ] {
        check_route(IN_STRIPS, &call, &Placed::small(random, call.sources[0].typ));
    }
}

#[test]
fn small_but_taller_images_give_wide_windows_two_passes() {
    let (random, window) = (&mut seeded(16), Window::square(31, BORDER_DEFAULT));
    let (route, rows) =
        (Route { gpu: TWO_PASSES, cpu: Some(TWO_PASSES) }, too_many_rows(16, window.size));
    for call in [
        blur(CV_8UC3, window),
        adaptive_threshold(200.0, ADAPTIVE_THRESH_MEAN_C, THRESH_BINARY, 31, 2.0),
        gaussian_blur(CV_32FC3, Size::new(33, 33), [0.0; 2], BORDER_DEFAULT),
    ] {
        check_route(route, &call, &Placed::narrow(random, call.sources[0].typ, rows));
    }
}

/// Windows on either side of the size up to which a GPU gives a wide one one pass.
#[test]
fn wide_and_low_windows_take_one_pass_while_they_are_light() {
    let random = &mut seeded(32);
    for (typ, size, mean, least) in [
        (CV_8UC3, (9, 3), ONE_PASS, ONE_PASS),
        (CV_8UC1, (15, 5), ONE_PASS, TWO_PASSES),
        (CV_16SC4, (21, 3), ONE_PASS, TWO_PASSES),
        (CV_32FC3, (11, 13), ONE_PASS, ONE_PASS),
        (CV_16UC1, (13, 12), TWO_PASSES, TWO_PASSES),
    ] {
        let window = Window::centred(size.into(), Draw::any(random).border());
        let size = Size::new(2100, too_many_rows(2100, window.size).max(150));
        let source = [Placed::new(random, size, typ, Setting::Regions)];
        let erode = morphology_ex(typ, MORPH_ERODE, window, 1, Scalar::all(90.0));
        for (gpu, call) in [(mean, blur(typ, window)), (least, erode)] {
            check_route(Route { gpu, cpu: Some(ONE_PASS) }, &call, &source);
        }
    }
}

#[test]
fn narrow_and_very_tall_windows_take_two_passes_on_a_gpu() {
    let (random, route) = (&mut seeded(86), Route { gpu: &["window"; 2], cpu: Some(ONE_PASS) });
    for (typ, width, border) in [
        (CV_8UC1, 3, BORDER_DEFAULT),
        (CV_8UC3, 7, BORDER_CONSTANT),
        (CV_16UC4, 5, BORDER_REPLICATE),
    ] {
        let sources = [Setting::Whole, Setting::Regions]
            .map(|setting| Placed::new(random, Size::new(301, 170), typ, setting));
        let window = Window::centred(Size::new(width, 141), border);
        for call in [
            box_filter(typ, CV_32S, window, false),
            morphology_ex(typ, MORPH_ERODE, window, 1, Scalar::all(7.0)),
            gaussian_blur(typ, window.size, [0.0; 2], border),
        ] {
            check_route(route, &call, &sources);
        }
    }
}

#[test]
fn floats_get_the_same_bits_wherever_they_lie() {
    let (random, window) = (&mut seeded(34), Size::new(13, 15));
    let call = gaussian_blur(CV_32FC1, window, [0.0; 2], BORDER_DEFAULT);
    let large = Size::new(2100, too_many_rows(2100, window).max(150));
    for (size, gpu) in [(Size::new(40, 20), IN_STRIPS.gpu), (large, TWO_PASSES)] {
        let mut source = Placed::new(random, size, CV_32FC1, Setting::Regions);
        let (like, mut results) = ([source.host()], Vec::new());
        for setting in [Setting::Regions, Setting::HostRegions, Setting::InPlace] {
            source.setting = setting;
            let run = || results.extend(source.run(&call, &like).images);
            Route { gpu, cpu: Some(ONE_PASS) }.assert_taken(&format!("{setting:?}"), run);
        }
        assert_same(&results[1], &results[0], "as a Mat");
        assert_same(&results[2], &results[0], "in place");
    }
}
