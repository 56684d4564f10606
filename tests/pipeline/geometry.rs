use fastrand::Rng;
use opencv::core::*;
use opencv::imgproc::*;

use crate::support::{assert_close, assert_same, noise, upload};
use crate::{made, pipeline};

#[test]
fn resizing_equals_opencv() {
    let random = &mut Rng::with_seed(10);
    for (typ, tolerance) in [(CV_8UC1, 0.0), (CV_8UC3, 0.0), (CV_16UC4, 1.0), (CV_32FC1, 1e-4)] {
        for (how, tolerance) in [(INTER_NEAREST, 0.0), (INTER_LINEAR, tolerance)] {
            let to = Size::new(52, 21);
            let resizing = pipeline(typ, |input| input.resize(to, how));
            for (width, height) in [(1, 1), (3, 40), (52, 21), (104, 42), (156, 63), (701, 97)] {
                let src = noise(random, Size::new(width, height), typ);
                let expected = made!(|dst| resize(&src, dst, to, 0.0, 0.0, how));
                let case = format!("{width}x{height}, type {typ}, interpolation {how}");
                assert_close(&made!(|dst| resizing.run(&src, dst)), &expected, tolerance, &case);
            }
        }
    }
}

fn planes(image: &Mat) -> Vector<Mat> {
    let mut planes = Vector::new();
    split(image, &mut planes).unwrap();
    planes
}

#[test]
fn small_planes_lie_one_under_another() {
    let random = &mut Rng::with_seed(11);
    for (typ, width) in [(CV_8UC3, 64), (CV_8UC3, 37), (CV_16SC2, 1), (CV_32FC4, 130)] {
        let src = noise(random, Size::new(width, 11), typ);
        let actual = made!(|dst| pipeline(typ, |input| input.planar()).run(&src, dst));
        assert_same(&actual, &made!(|dst| vconcat(&planes(&src), dst)), &format!("type {typ}"));
    }
}

#[test]
fn small_crops_become_one_tensor_in_one_launch() {
    let src = noise(&mut Rng::with_seed(12), Size::new(201, 97), CV_8UC3);
    let crops = [Rect::new(0, 0, 201, 97), Rect::new(200, 96, 1, 1), Rect::new(33, 7, 17, 60)];
    for size in [Size::new(32, 16), Size::new(23, 5)] {
        let tensor = pipeline(CV_8UC3, |input| {
            let rgb = input.resize_crops(size, INTER_LINEAR)?.cvt_color(COLOR_BGR2RGB)?;
            rgb.convert_to(CV_32F, 0.25, -8.0)?.planar()
        });
        assert_eq!(tensor.explain(src.size().unwrap()).unwrap().launches(), 1);
        let expected = crops.iter().flat_map(|&crop| {
            let small = made!(|dst| resize_def(&src.roi(crop).unwrap(), dst, size));
            let rgb = made!(|dst| cvt_color_def(&small, dst, COLOR_BGR2RGB));
            planes(&made!(|dst| rgb.convert_to(dst, CV_32F, 0.25, -8.0)))
        });
        let expected = made!(|dst| vconcat(&expected.collect::<Vector<Mat>>(), dst));
        let actual = made!(|dst| tensor.call().input(&upload(&src)).crops(&crops).run(dst));
        assert_same(&actual, &expected, &format!("{size:?}"));
    }
}

#[test]
fn a_crop_of_a_crop_is_copied() {
    let src = noise(&mut Rng::with_seed(13), Size::new(20, 10), CV_8UC3);
    let cropping =
        pipeline(CV_8UC3, |input| input.crop(Rect::new(2, 1, 15, 8))?.crop(Rect::new(3, 2, 4, 5)));
    let expected = src.roi(Rect::new(5, 3, 4, 5)).unwrap();
    assert_same(&made!(|dst| cropping.run(&src, dst)), &expected, "nested");
}
