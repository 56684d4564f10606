//! The stages, against OpenCV on the CPU.

use opencv::core::{CV_8UC1, CV_8UC3, CV_16UC1, CV_16UC4, Mat, Rect};
use opencv::imgproc;
use opencv::prelude::*;

use crate::sandbox::Sandbox;
use crate::support::photograph;

fn gray(image: &Mat) -> Mat {
    let mut gray = Mat::default();
    imgproc::cvt_color_def(image, &mut gray, imgproc::COLOR_BGR2GRAY).unwrap();
    gray
}

fn integral(image: &Mat) -> Mat {
    let mut sums = Mat::default();
    imgproc::integral_def(image, &mut sums).unwrap();
    sums
}

#[test]
fn a_photograph_goes_through_a_chain() {
    let sandbox = Sandbox::new();
    sandbox.save("in.png", &photograph());
    sandbox.ok("apply 'copy|gray | integral ' in.png -o out.npy");
    sandbox.assert_npy("out.npy", "i4", &integral(&gray(&photograph())));
}

#[test]
fn gray_drops_alpha_and_leaves_gray_alone() {
    let sandbox = Sandbox::new();
    let (plain, deep) = (sandbox.noise("a.png", CV_8UC1), sandbox.noise("b.png", CV_16UC4));
    sandbox.ok("apply gray a.png b.png -o out");
    sandbox.assert_picture("out/a.png", &plain);
    sandbox.assert_picture("out/b.png", &gray(&deep));
}

#[test]
fn sums_of_16_bit_pixels_are_64f() {
    let sandbox = Sandbox::new();
    let image = sandbox.noise("in.png", CV_16UC1);
    sandbox.ok("apply integral in.png -o out.npy");
    sandbox.assert_npy("out.npy", "f8", &integral(&image));
}

#[test]
fn the_output_is_the_region() {
    let sandbox = Sandbox::new();
    let image = sandbox.noise("in.png", CV_8UC3);
    let region = image.roi(Rect::new(5, 3, 32, 11)).unwrap().clone_pointee();
    sandbox.ok("apply integral in.png -o out.npy --roi 5,3,32,11");
    sandbox.assert_npy("out.npy", "i4", &integral(&region));
    sandbox.ok("apply gray in.png -o out.png --roi 5,3,32,11");
    sandbox.assert_picture("out.png", &gray(&region));
    for outside in ["5,3,33,11", "0,23,1,1", "2147483647,0,2147483647,1"] {
        let line = format!("apply copy in.png -o no.png --roi {outside}");
        sandbox.expect(&line, 1, &["in.png", outside, "37x23"]);
    }
}

#[test]
fn a_stage_that_fails_is_named() {
    let sandbox = Sandbox::new();
    sandbox.noise("in.png", CV_8UC1);
    let parts = ["in.png", "stage `integral`", "32SC1"];
    sandbox.expect("apply 'integral | integral' in.png -o out.npy", 1, &parts);
}

#[test]
fn explain_prints_the_plan_and_each_type_gets_its_own() {
    let sandbox = Sandbox::new();
    sandbox.save("a.png", &photograph());
    sandbox.save("b.png", &gray(&photograph()));
    let plans =
        sandbox.ok("apply 'gray | box:3 | threshold:99' a.png b.png -o out/ --explain --jobs 1");
    let passes: Vec<_> = plans.lines().filter_map(|line| Some(line.split_once(" ->")?.0)).collect();
    assert_eq!(passes, ["1. cvt_color + blur + threshold", "1. blur + threshold"], "{plans}");
    assert!(plans.contains("in all: 1 launch, "), "{plans}");
}
