use cvcl::{Pipeline, Stage};
use fastrand::Rng;
use opencv::core::*;
use opencv::imgproc::*;

use crate::support::fixtures::{INVERT, gray, inverted};
use crate::support::{assert_error, assert_same, context, noise};
use crate::{made, pipeline};

#[test]
fn small_expressions_join_inputs_and_take_parameters() {
    let random = &mut Rng::with_seed(20);
    let [first, second] = [(); 2].map(|()| noise(random, Size::new(37, 9), CV_8UC3));
    let [a, b] = [(); 2].map(|()| Stage::input(CV_8UC3).unwrap());
    let text = "convert_float3(a) * gain + // the overlay\n convert_float3(b) * 0.5f";
    let blend = unsafe { a.expression(&[&b], CV_8UC3, text, &[("gain", 0.25)]) }.unwrap();
    let blend = Pipeline::new(&[&a, &b], &blend, &context()).unwrap();
    let call = || blend.call().input(&first).input(&second);
    let expected = |gain| made!(|dst| add_weighted_def(&first, gain, &second, 0.5, 0.0, dst));
    assert_same(&made!(|dst| call().set("gain", 2.0).run(dst)), &expected(2.0), "set");
    assert_same(&made!(|dst| call().run(dst)), &expected(0.25), "by default");
    assert_error(call().set("gian", 1.0).run(&mut Mat::default()), &["gian", "gain"]);
}

#[test]
fn small_expressions_fuse_on_both_sides_of_a_window() {
    let src = noise(&mut Rng::with_seed(21), Size::new(70, 20), CV_8UC3);
    let chain = pipeline(CV_8UC3, |input| unsafe {
        let green = input.expression(&[], CV_8UC1, "a.y", &[])?;
        green.dilate_def(Size::new(3, 3))?.expression(&[], CV_16SC1, "p - a", &[("p", 7.0)])
    });
    assert_eq!(chain.explain(Size::new(70, 20)).unwrap().launches(), 1);
    let green = made!(|dst| extract_channel(&src, dst, 1));
    let greatest = made!(|dst| dilate_def(&green, dst, &Mat::default()));
    let expected = made!(|dst| greatest.convert_to(dst, CV_16S, -1.0, 7.0));
    assert_same(&made!(|dst| chain.run(&src, dst)), &expected, "fused");
}

#[test]
fn compiler_errors_give_the_callers_line() {
    let broken = pipeline(CV_8UC1, |input| unsafe {
        input.add_scalar(Scalar::all(1.0))?.expression(&[], CV_8UC1, "a +\n missing", &[])
    });
    assert_error(broken.run(&gray(1), &mut Mat::default()), &["<stage 2>:2", "missing"]);
}

#[test]
fn parameter_names_stay_names() {
    let input = Stage::input(CV_8UC1).unwrap();
    for name in ["", "a", "2x", "ROWS", "x = 1; float y", "cvcl_result"] {
        let stage = unsafe { input.expression(&[], CV_8UC1, "a", &[(name, 0.0)]) };
        assert_error(stage, &["stage 1", "cannot name a parameter"]);
    }
}

#[test]
fn a_whole_kernel_is_a_stage() {
    let chain = pipeline(CV_8UC1, |input| {
        let inverted =
            unsafe { input.erode_def(Size::new(3, 3))?.kernel(INVERT, "invert", CV_8UC1) }?;
        inverted.threshold(200.0, 0.0, THRESH_TRUNC)
    });
    let least = inverted(&made!(|dst| erode_def(&gray(2), dst, &Mat::default())));
    let expected = made!(|dst| threshold(&least, dst, 200.0, 0.0, THRESH_TRUNC));
    assert_same(&made!(|dst| chain.run(&gray(2), dst)), &expected, "between passes");
}

#[test]
fn a_gray_kernel_is_refused_for_a_colour_stage() {
    let colour = noise(&mut Rng::with_seed(22), Size::new(9, 5), CV_8UC3);
    for (typ, image) in [(CV_8UC3, "destination is 8UC3"), (CV_8UC1, "source is 8UC3")] {
        let chain = pipeline(CV_8UC3, |input| unsafe { input.kernel(INVERT, "invert", typ) });
        assert_error(chain.run(&colour, &mut Mat::default()), &["stage 1", "1-byte", image]);
    }
}

#[test]
fn pixels_that_a_kernel_leaves_are_zero() {
    let idle = "__kernel void idle(__global const uchar* src, __global uchar* dst, int width, int height) {}";
    let chain = pipeline(CV_8UC1, |input| unsafe {
        input
            .dilate_def(Size::new(3, 3))?
            .dilate_def(Size::new(3, 3))?
            .kernel(idle, "idle", CV_8UC1)
    });
    let mut dst = gray(3);
    chain.run(&gray(2), &mut dst).unwrap();
    assert_eq!(count_non_zero(&dst).unwrap(), 0);
}
