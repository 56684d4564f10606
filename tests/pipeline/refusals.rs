use cvcl::{Pipeline, Stage};
use opencv::core::*;
use opencv::imgproc::*;

use crate::pipeline;
use crate::support::fixtures::{gray, sample};
use crate::support::{assert_error, assert_same, context};

#[test]
fn a_chain_that_does_not_type_check_is_refused_when_built() {
    let (colour, size) = (Stage::input(CV_8UC3).unwrap(), Size::new(4, 4));
    let floats = colour.convert_to(CV_32F, 1.0, 0.0).unwrap();
    assert_error(floats.equalize_hist(), &["stage 2 (`equalize_hist`)", "32F"]);
    assert_error(floats.magnitude(&colour), &["stage 2 (`magnitude`)", "8UC3, but must be 32FC3"]);
    assert_error(colour.gaussian_blur(size, 0.0, 0.0, 1), &["stage 1 (`gaussian_blur`)", "odd"]);
    assert_error(colour.integral(-1), &["`integral`", "CV_64F"]);
    assert_error(colour.resize(size, INTER_CUBIC), &["`resize`", "INTER_LINEAR"]);
    assert_error(colour.crop(Rect::new(i32::MIN, 0, 1, 1)), &["`crop`", "outside"]);
    assert_error(colour.planar().unwrap().erode_def(size), &["`erode`", "last stage"]);
    let batch = colour.resize_crops(size, INTER_LINEAR).unwrap();
    assert_error(batch.erode_def(size), &["`erode`", "only per-pixel stages"]);
    assert_error(Pipeline::new(&[], &floats, &context()), &["8UC3 input", "not listed"]);
    assert_error(Pipeline::new(&[&floats], &floats, &context()), &["Stage::input"]);
    let endless = (0..2000).try_fold(colour, |stage, _| stage.convert_to(-1, 1.0, 1.0));
    assert_error(endless, &["stage 1001", "at most 1000"]);
}

#[test]
fn a_run_that_does_not_fit_leaves_the_destination_alone() {
    let dst = &mut gray(1);
    let cropping = pipeline(CV_8UC1, |input| input.crop(Rect::new(5, 5, 100, 1)));
    assert_error(cropping.run(&sample(1, CV_8UC3), dst), &["input 1", "8UC3", "built for 8UC1"]);
    assert_error(cropping.run(&Mat::default(), dst), &["input 1", "empty"]);
    assert_error(cropping.run(&gray(2), dst), &["stage 1 (`crop`)", "not inside the 13x7"]);
    assert_error(cropping.call().run(dst), &["1 inputs", "given 0"]);

    let joining =
        pipeline(CV_8UC1, |input| input.crop(Rect::new(0, 0, 2, 2))?.compare(input, CMP_EQ));
    assert_error(joining.run(&gray(2), dst), &["stage 2 (`compare`)", "2x2", "13x7"]);

    let batch = pipeline(CV_8UC1, |input| input.resize_crops(Size::new(4, 4), INTER_LINEAR));
    let outside = [Rect::new(10, 0, 4, 4)];
    assert_error(batch.run(&gray(2), dst), &["at least one rectangle"]);
    assert_error(batch.call().input(&gray(2)).crops(&outside).run(dst), &["(10, 0)", "not inside"]);
    assert_error(joining.call().input(&gray(2)).crops(&outside).run(dst), &["no `resize_crops`"]);
    assert_same(dst, &gray(1), "after the errors");
}

#[test]
fn a_pipeline_prints_even_if_no_image_can_hold_its_crops() {
    let far = Rect::new(i32::MAX - 9, 0, 5, 5);
    let twice = pipeline(CV_8UC1, |input| input.crop(far)?.crop(far));
    assert!(format!("{twice:?}").contains("copy"));
    assert_error(twice.explain(Size::new(64, 48)), &["`crop`", "not inside"]);
}
