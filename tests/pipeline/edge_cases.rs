//! Unusual types, graphs and images, at the seams between the planner and the kernels.

use cvcl::{Pipeline, Result, Stage, ops};
use fastrand::Rng;
use opencv::core::*;
use opencv::imgproc::*;

use crate::running::{by_opencv, several_passes};
use crate::support::fixtures::{INVERT, REGION, SIZE, gray, on_new_thread, pasted};
use crate::support::{assert_close, assert_error, assert_same, context, download, noise, upload};
use crate::{made, pipeline};

const CENTRE: Point = Point::new(-1, -1);
const SQUARE: Size = Size::new(3, 3);
const ODD: Size = Size::new(77, 19);

type Link<'a> = &'a dyn Fn(&Stage) -> Result<Stage>;

fn image(size: Size, typ: i32) -> Mat {
    noise(&mut Rng::with_seed(50), size, typ)
}

/// The links as one pipeline give what they give as a pipeline each.
#[track_caller]
fn assert_fusing_changes_nothing(src: &Mat, links: &[Link<'_>]) {
    let fused =
        pipeline(src.typ(), |input| links.iter().try_fold(input.clone(), |last, link| link(&last)));
    let apart =
        |last: Mat, link: &Link<'_>| made!(|dst| pipeline(last.typ(), link).run(&last, dst));
    let (expected, case) = (links.iter().fold(src.clone(), apart), format!("{fused:?}"));
    assert_same(
        &made!(|dst| fused.run(src, dst)),
        &expected,
        &format!("type {}: {case}", src.typ()),
    );
}

fn mean(side: i32) -> impl Fn(&Stage) -> Result<Stage> {
    move |stage| stage.blur(Size::new(side, 3), CENTRE, BORDER_DEFAULT)
}

fn to(depth: i32) -> impl Fn(&Stage) -> Result<Stage> {
    move |stage| stage.convert_to(depth, 0.75, 3.0)
}

#[test]
fn depths_that_no_window_takes_can_lie_on_either_side_of_one() {
    for (typ, inner, outer, side) in [
        (CV_64FC3, CV_8U, CV_64F, 3),
        (CV_8SC1, CV_32F, CV_8S, 5),
        (CV_32SC2, CV_16S, CV_32S, 3),
        (CV_64FC1, CV_16U, CV_64F, 41),
        (CV_8SC3, CV_32F, CV_8S, 41),
    ] {
        assert_fusing_changes_nothing(&image(ODD, typ), &[&to(inner), &mean(side), &to(outer)]);
    }
}

#[test]
fn expressions_change_the_channel_count_around_a_window() {
    let narrow: Link<'_> = &|stage| unsafe { stage.expression(&[], CV_8UC1, "a.x + a.w", &[]) };
    let widen: Link<'_> =
        &|stage| unsafe { stage.expression(&[], CV_32SC3, "(int3)(a, -a, 7)", &[]) };
    let fold: Link<'_> = &|stage| unsafe { stage.expression(&[], CV_16SC1, "a.y * a.z", &[]) };
    assert_fusing_changes_nothing(&image(ODD, CV_64FC4), &[narrow, &mean(3), widen, fold]);
    assert_fusing_changes_nothing(&image(ODD, CV_8UC1), &[widen, &to(CV_16S), &mean(3)]);
}

#[test]
fn tables_lie_on_both_sides_of_a_window() {
    let [first, second] = [CV_16SC1, CV_32FC1].map(|typ| image(Size::new(256, 1), typ));
    let links: [Link<'_>; 4] = [&|s| s.lut(&first), &mean(3), &to(CV_8S), &|s| s.lut(&second)];
    assert_fusing_changes_nothing(&image(ODD, CV_8UC3), &links);
}

#[test]
fn the_longest_chains_fit_on_both_sides_of_a_window() {
    let (step, window) = (to(-1), mean(3));
    let links = [&[&step as Link<'_>; 12][..], &[&window], &[&step as Link<'_>; 13]].concat();
    assert_fusing_changes_nothing(&image(ODD, CV_32FC1), &links);
}

#[test]
fn many_channels_and_two_resizes_fuse() {
    let above: Link<'_> = &|stage| stage.compare_scalar(90.0, CMP_GT);
    assert_fusing_changes_nothing(&image(ODD, CV_8UC(37)), &[&to(CV_16S), above]);
    let links: [Link<'_>; 5] = [
        &|stage| stage.resize(Size::new(131, 7), INTER_LINEAR),
        &to(CV_64F),
        &|stage| stage.resize(Size::new(9, 30), INTER_NEAREST),
        &to(CV_8S),
        &Stage::planar,
    ];
    assert_fusing_changes_nothing(&image(ODD, CV_16SC3), &links);
}

#[test]
fn an_expression_takes_four_images_and_eight_parameters() {
    let types = [CV_8UC3, CV_64FC1, CV_8SC2, CV_16UC4];
    let [a, b, c, d] = &types.map(|typ| Stage::input(typ).unwrap());
    let names = ["p", "v0", "out", "numbers", "table", "x", "y", "width"];
    let parameters: Vec<_> = names.into_iter().zip((1..9).map(|n| n as f32)).collect();
    let text = "(float4)(a.z, b, c.y, d.w) + (p + v0 + out + numbers + table + x + y) * width";
    let joined = unsafe { a.expression(&[b, c, d], CV_32FC4, text, &parameters) }.unwrap();
    let joined = Pipeline::new(&[a, b, c, d], &joined, &context()).unwrap();

    let images = types.map(|typ| image(ODD, typ));
    let call = images.iter().fold(joined.call(), |call, image| call.input(image));
    let lanes = images.iter().zip([2, 0, 1, 3]).map(|(image, lane)| {
        let lane = made!(|dst| extract_channel(image, dst, lane));
        made!(|dst| lane.convert_to(dst, CV_32F, 1.0, 56.0))
    });
    let expected = made!(|dst| merge(&lanes.collect::<Vector<Mat>>(), dst));
    assert_close(&made!(|dst| call.set("width", 2.0).run(dst)), &expected, 1e-4, "joined");
}

#[test]
fn a_join_takes_one_window_twice_or_two_unlike_ones() {
    let src = image(ODD, CV_8UC3);
    for (ksize, second) in [(3, None), (7, Some((0, 6, 1.0))), (5, Some((0, 1, 40.0)))] {
        let ours =
            |input: &Stage, (dx, dy, scale)| input.sobel(CV_32F, dx, dy, ksize, scale, 1.0, 1);
        let theirs =
            |(dx, dy, scale)| made!(|dst| sobel(&src, dst, CV_32F, dx, dy, ksize, scale, 1.0, 1));
        let first = (1, 0, 1.0);
        let joined = pipeline(CV_8UC3, |input| {
            let x = ours(input, first)?;
            x.compare(&second.map_or(Ok(x.clone()), |second| ours(input, second))?, CMP_GE)
        });
        let [x, y] = [first, second.unwrap_or(first)].map(theirs);
        let expected = made!(|dst| compare(&x, &y, dst, CMP_GE));
        assert_same(&made!(|dst| joined.run(&src, dst)), &expected, &format!("{joined:?}"));
    }
}

#[test]
fn windows_on_lines_and_regions_equal_their_calls() {
    let (ctx, parent) = (&context(), upload(&image(ODD, CV_8UC1)));
    let local = pipeline(CV_8UC1, |input| input.sauvola(255.0, THRESH_BINARY, 5, 0.05, 128.0));
    let smooth = pipeline(CV_8UC1, |input| input.gaussian_blur(SQUARE, 0.9, 0.0, BORDER_DEFAULT));
    for rect in [Rect::new(3, 4, 60, 1), Rect::new(9, 2, 1, 15), Rect::new(5, 5, 30, 9)] {
        let (src, case) = (parent.roi(rect).unwrap(), format!("{rect:?}"));
        let expected =
            made!(|dst| ops::sauvola(&src, dst, 255.0, THRESH_BINARY, 5, 0.05, 128.0, ctx));
        assert_same(&made!(|dst| local.run(&src, dst)), &expected, &case);
        let expected =
            made!(|dst| ops::gaussian_blur(&src, dst, SQUARE, 0.9, 0.0, BORDER_DEFAULT, ctx));
        assert_same(&made!(|dst| smooth.run(&src, dst)), &expected, &case);
    }
}

#[test]
fn a_result_goes_into_a_region_that_overlaps_the_input() {
    context();
    let (whole, from) = (image(Size::new(90, 70), CV_8UC1), Rect::new(3, 2, 77, 19));
    let (to_size, crops) = (Size::new(21, 9), [Rect::new(1, 1, 70, 5), Rect::new(60, 3, 17, 16)]);
    let cases: [(Link<'_>, &[Rect]); 4] = [
        (&|input| to(-1)(&mean(3)(&to(-1)(input)?)?), &[]),
        (&|input| input.crop(Rect::new(2, 1, 40, 15))?.cvt_color(COLOR_GRAY2BGR)?.planar(), &[]),
        (&|input| input.resize_crops(to_size, INTER_LINEAR), &crops),
        (&|input| input.crop(Rect::new(2, 1, 40, 15)), &[]),
    ];
    for (build, crops) in cases {
        let (chain, packed) = (pipeline(CV_8UC1, build), whole.roi(from).unwrap().clone_pointee());
        let expected = made!(|dst| chain.call().input(&packed).crops(crops).run(dst));
        let (shared, place) = (upload(&whole), Rect::new(6, 5, expected.cols(), expected.rows()));
        let (src, mut dst) = (shared.roi(from).unwrap(), UMat::copy(&shared).unwrap());
        chain.call().input(&src).crops(crops).run(&mut dst.roi_mut(place).unwrap()).unwrap();
        assert_same(&download(&shared), &pasted(&whole, &expected, place), &format!("{chain:?}"));
    }
}

#[test]
fn a_stream_moves_between_threads_with_frames_in_flight() {
    let mut stream = several_passes().stream(3).unwrap();
    stream.push(&gray(1)).unwrap();
    let mut stream = on_new_thread(move || {
        stream.push(&image(ODD, CV_8UC1)).unwrap();
        assert_same(stream.pop().unwrap().unwrap(), &by_opencv(&gray(1)), "from the first thread");
        stream
    });
    assert_same(stream.pop().unwrap().unwrap(), &by_opencv(&image(ODD, CV_8UC1)), "and back");
    stream.push(&gray(2)).unwrap();
    on_new_thread(move || drop(stream));
}

#[test]
fn halving_equals_opencv() {
    for typ in [CV_8UC4, CV_16UC1, CV_16SC1, CV_8UC2, CV_16UC2] {
        let (src, half) = (image(Size::new(80, 20), typ), Size::new(40, 10));
        let actual =
            made!(|dst| pipeline(typ, |input| input.resize(half, INTER_LINEAR)).run(&src, dst));
        assert_same(&actual, &made!(|dst| resize_def(&src, dst, half)), &format!("type {typ}"));
    }
}

#[test]
fn halving_an_odd_size_equals_opencv() {
    for typ in [CV_8UC3, CV_16UC1] {
        let (src, any) = (image(Size::new(83, 23), typ), Size::default());
        let actual = made!(|dst| ops::resize(&src, dst, any, 0.5, 0.5, INTER_LINEAR, &context()));
        let expected = made!(|dst| resize(&src, dst, any, 0.5, 0.5, INTER_LINEAR));
        assert_same(&actual, &expected, &format!("type {typ}"));
    }
}

#[test]
fn resizing_to_the_same_size_keeps_infinities() {
    let src = Mat::from_slice_2d(&[[1.0, f32::INFINITY], [3.0, 4.0]]).unwrap();
    let same = pipeline(CV_32FC1, |input| input.resize(Size::new(2, 2), INTER_LINEAR));
    let actual = made!(|dst| same.run(&src, dst));
    assert_eq!(actual.data_typed::<f32>().unwrap(), src.data_typed::<f32>().unwrap());
}

#[test]
fn a_result_too_large_for_any_device_is_refused() {
    let input = Stage::input(CV_8UC4).unwrap();
    for size in
        [Size::new(i32::MAX, i32::MAX), Size::new(1 << 30, 1 << 30), Size::new(1 << 20, 1 << 20)]
    {
        let outcome = input.resize(size, INTER_NEAREST).and_then(|large| {
            let large = Pipeline::new(&[&input], &to(CV_64F)(&large)?, &context())?;
            large.run(&image(SIZE, CV_8UC4), &mut Mat::default())
        });
        assert_error(outcome, &["32-bit offsets"]);
    }
}

#[test]
fn explaining_an_impossible_size_is_an_error() {
    let sums = pipeline(CV_8UC1, |input| input.integral(CV_64F));
    for size in [Size::new(i32::MAX, 1), Size::new(i32::MAX, i32::MAX), Size::new(20_000, 20_000)] {
        assert_error(sums.explain(size), &["32-bit offsets"]);
    }
}

#[test]
fn a_pinned_destination_keeps_its_pixels_when_a_result_is_empty() {
    let ctx = &context();
    let mut points = ctx.pinned(Size::new(1, 4), CV_32SC2).unwrap();
    let outcome = ops::find_non_zero(&ctx.zeros(SIZE, CV_8UC1).unwrap(), &mut points, ctx);
    assert_error(outcome, &["the result is empty"]);
    assert_eq!(points.mat().unwrap().size().unwrap(), Size::new(1, 4));
}

#[test]
fn resizing_between_random_sizes_equals_opencv() {
    let random = &mut Rng::with_seed(51);
    for how in [INTER_NEAREST, INTER_LINEAR] {
        for _ in 0..100 {
            let from = Size::new(random.i32(1..3000), random.i32(1..90));
            let (src, size) = (
                noise(random, from, CV_8UC3),
                Size::new(random.i32(1..40) * 16, random.i32(1..90)),
            );
            let actual =
                made!(|dst| pipeline(CV_8UC3, |input| input.resize(size, how)).run(&src, dst));
            let expected = made!(|dst| resize(&src, dst, size, 0.0, 0.0, how));
            assert_same(&actual, &expected, &format!("{from:?} to {size:?} by {how}"));
        }
    }
}

#[test]
fn a_stream_carries_copies_crops_and_kernels() {
    let kernel: Link<'_> = &|input| unsafe { input.kernel(INVERT, "invert", CV_8UC1) };
    let crop: Link<'_> = &|input| input.crop(REGION);
    for build in [&|input: &Stage| Ok(input.clone()), crop, kernel, &Stage::histogram] {
        let (chain, mut result) = (pipeline(CV_8UC1, build), Mat::default());
        let mut stream = chain.stream(1).unwrap();
        for frame in [gray(1), image(ODD, CV_8UC1), gray(2)] {
            stream.push(&frame).unwrap();
            stream.pop_into(&mut result).unwrap().unwrap();
            assert_same(&result, &made!(|dst| chain.run(&frame, dst)), &format!("{chain:?}"));
        }
    }
}
