//! The kernels in `kernels/samples/`, against OpenCV on the CPU.

mod support;

use cvcl::{PixelType, Source};
use fastrand::Rng;
use opencv::core::{self, Mat, Point, Scalar, Size, UMat};
use opencv::imgproc;
use opencv::prelude::*;
use support::{assert_close, context, noise, placement, upload};

/// Every depth, and every channel count at several depths. Each type costs a build.
const TYPES: [i32; 12] = [
    core::CV_8UC1,
    core::CV_8UC3,
    core::CV_8UC4,
    core::CV_8SC2,
    core::CV_16UC3,
    core::CV_16UC4,
    core::CV_16SC1,
    core::CV_32SC4,
    core::CV_32FC1,
    core::CV_32FC3,
    core::CV_32FC4,
    core::CV_64FC2,
];

/// Runs a sample on regions of each type. `reference` works in 64F; its result is then saturated,
/// and alpha must stay as it was.
fn compare(name: &str, args: &[(&str, f32)], reference: impl Fn(&Mat, PixelType) -> Mat) {
    let (ctx, mut random) = (context(), Rng::with_seed(1));
    let source = Source::read(format!("kernels/samples/{name}.cl")).unwrap();
    for typ in TYPES {
        let pixel = PixelType::new(typ).unwrap();
        let program = ctx.program(&source).pixel_macros(typ, typ).build().unwrap();
        let kernel = program.kernel(name).unwrap();
        let scan = args.iter().fold(kernel.scan(), |scan, &(name, value)| scan.arg(name, value));
        for size in [Size::new(1, 1), Size::new(13, 7)] {
            let (parent, region) = placement(&mut random, size, 3);
            let mut image = noise(&mut random, parent, typ);
            if image.depth() == core::CV_32S {
                // The samples compute in `float`, which holds 24 bits.
                image = converted(&image, core::CV_32S, 1.0 / 8192.0);
            }
            let mut result = UMat::new_def();
            // SAFETY: every sample guards x and y and stays inside both images.
            let coverage =
                unsafe { scan.run_guarded(&upload(&image).roi(region).unwrap(), &mut result) };
            assert_eq!(coverage.unwrap().unwritten, 0);

            let wide = converted(&image.roi(region).unwrap(), core::CV_64F, 1.0);
            let mut expected = converted(&reference(&wide, pixel), image.depth(), 1.0);
            if let last @ (1 | 3) = image.channels() - 1 {
                let alpha = made_by(|out| core::extract_channel(&image.roi(region)?, out, last));
                core::insert_channel(&alpha, &mut expected, last).unwrap();
            }
            let tolerance = if pixel.scalar().is_float() { 1e-3 } else { 0.0 };
            assert_close(&result, &expected, tolerance, &format!("{name}, {pixel}, {region:?}"));
        }
    }
}

fn made_by(operation: impl FnOnce(&mut Mat) -> opencv::Result<()>) -> Mat {
    let mut result = Mat::default();
    operation(&mut result).unwrap();
    result
}

fn converted(image: &impl MatTraitConst, depth: i32, scale: f64) -> Mat {
    made_by(|result| image.convert_to(result, depth, scale, 0.0))
}

fn filtered(image: &Mat, weights: [[f64; 3]; 3]) -> Mat {
    let (weights, centre) = (Mat::from_slice_2d(&weights).unwrap(), Point::new(1, 1));
    made_by(|out| imgproc::filter_2d(image, out, -1, &weights, centre, 0., core::BORDER_REPLICATE))
}

#[test]
fn small_invert_mirrors_the_range() {
    compare("invert", &[], |image, pixel| {
        let lowest_plus_highest = match core::CV_MAT_DEPTH(pixel.typ()) {
            core::CV_8U => 255.0,
            core::CV_16U => 65535.0,
            core::CV_32F | core::CV_64F => 1.0,
            _ => -1.0,
        };
        made_by(|result| image.convert_to(result, -1, -1.0, lowest_plus_highest))
    });
}

#[test]
fn small_gain_rounds_and_saturates() {
    compare("gain", &[("gain", 1.5)], |image, _| converted(image, -1, 1.5));
}

#[test]
fn small_alpha_keeps_its_opacity_at_another_depth() {
    let (ctx, source) = (context(), Source::read("kernels/samples/gain.cl").unwrap());
    let program = ctx.program(&source).pixel_macros(core::CV_8UC2, core::CV_16UC2).build().unwrap();
    let image = Mat::from_slice_2d(&[[[10u8, 255], [20, 2]].map(core::Vec2b::from)]).unwrap();
    let mut result = ctx.zeros(Size::new(2, 1), core::CV_16UC2).unwrap();
    let gain = program.kernel("gain").unwrap();
    // SAFETY: the sample guards x and y and stays inside both images.
    unsafe { gain.scan().arg("gain", 3f32).run(&image, &mut result) }.unwrap();
    let expected = Mat::from_slice_2d(&[[[30u16, 65535], [60, 514]].map(core::Vec2w::from)]);
    assert_close(&result, &expected.unwrap(), 0.0, "8U to 16U");
}

#[test]
fn small_sharpen_is_filter_2d() {
    compare("sharpen", &[], |image, _| {
        filtered(image, [[0., -1., 0.], [-1., 5., -1.], [0., -1., 0.]])
    });
}

#[test]
fn small_edges_is_the_sum_of_both_sobel_magnitudes() {
    compare("edges", &[], |image, _| {
        let across = [[-1., 0., 1.], [-2., 0., 2.], [-1., 0., 1.]];
        let down = [[-1., -2., -1.], [0., 0., 0.], [1., 2., 1.]];
        let [across, down] = [across, down].map(|weights| {
            made_by(|result| core::absdiff(&filtered(image, weights), &Scalar::all(0.0), result))
        });
        made_by(|result| core::add_def(&across, &down, result))
    });
}
