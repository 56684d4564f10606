//! The forms in which a program that is ported from OpenCV has its arguments.

mod support;

use cvcl::{Input, Pipeline, Stage, in_place, ops};
use fastrand::Rng;
use opencv::core::{
    self, CV_8UC1, CV_8UC3, CV_32F, CV_32FC1, Mat, Mat_, OpenCLExecutionContext, Point, Rect,
    Scalar, Size, UMat, Vector, no_array,
};
use opencv::imgproc;
use opencv::prelude::*;
use support::{assert_same, context, noise, upload};

const SIZE: Size = Size::new(13, 7);

fn image(seed: u64, typ: i32) -> Mat {
    noise(&mut Rng::with_seed(seed), SIZE, typ)
}

#[test]
fn a_typed_mat_takes_a_result_of_its_type_and_any_size() -> anyhow::Result<()> {
    let (ctx, src) = (context(), image(1, CV_8UC1));
    let mut expected = Mat::default();
    src.convert_to(&mut expected, CV_32F, 0.5, 0.0)?;
    let mut floats = Mat_::<f32>::try_from(Mat::from_slice_2d(&[[1f32, 2.0]])?)?;
    ops::convert_to(&src, &mut floats, CV_32F, 0.5, 0.0, &ctx)?;
    assert_same(&floats, &expected, "floats");

    let mut bytes = Mat_::<u8>::try_from(Mat::default())?;
    ops::copy(&upload(&src), &mut bytes, &ctx)?;
    assert_same(&bytes, &src, "bytes");
    Ok(())
}

#[test]
fn a_typed_mat_refuses_another_type_and_stays_whole() -> anyhow::Result<()> {
    let (ctx, before) = (context(), image(2, CV_32FC1));
    let mut floats = Mat_::<f32>::try_from(before.try_clone()?)?;
    // The second has as many bytes in a pixel as the destination.
    for other in [image(3, CV_8UC1), image(3, core::CV_32SC1), image(3, core::CV_32FC2)] {
        for outcome in [
            ops::copy(&other, &mut floats, &ctx),
            ops::copy(&upload(&other), &mut floats, &ctx),
            ops::add_def(&other, &other, &mut floats, &ctx),
            in_place(&mut floats, |_, dst| ops::copy(&other, dst, &ctx)),
        ] {
            let message = outcome.unwrap_err().to_string();
            assert!(message.contains("Mat_ of 32FC1, whose type is fixed"), "{message}");
        }
        assert_same(&floats, &before, "floats");
    }
    Ok(())
}

#[test]
fn points_go_to_a_vector_or_a_typed_mat() -> anyhow::Result<()> {
    let (ctx, mut src, mut expected) = (context(), Mat::default(), Vector::<Point>::new());
    imgproc::threshold(&image(4, CV_8UC1), &mut src, 200.0, 1.0, imgproc::THRESH_BINARY)?;
    core::find_non_zero(&src, &mut expected)?;
    let mut vector = Vector::from_slice(&[Point::new(-1, -1); 100]);
    let mut typed = Mat_::<Point>::try_from(Mat::from_slice_2d(&[[Point::default()]])?)?;
    assert_eq!(ops::find_non_zero(&upload(&src), &mut vector, &ctx)?, expected.len());
    assert_eq!(ops::find_non_zero(&src, &mut typed, &ctx)?, expected.len());
    assert_eq!([vector.as_slice(), typed.data_typed()?], [expected.as_slice(); 2]);

    assert!(ops::find_non_zero(&image(4, CV_8UC3), &mut vector, &ctx).is_err());
    assert_eq!(vector.as_slice(), expected.as_slice());

    let zeros = ctx.zeros(SIZE, CV_8UC1)?;
    assert_eq!(ops::find_non_zero(&zeros, &mut vector, &ctx)?, 0);
    assert_eq!(ops::find_non_zero(&zeros, &mut typed, &ctx)?, 0);
    assert!(vector.is_empty() && typed.empty());
    assert_eq!(typed.typ(), core::CV_32SC2);
    Ok(())
}

#[test]
fn any_input_tells_its_size_and_type() -> anyhow::Result<()> {
    fn facts(image: &impl Input) -> (Size, i32) {
        (image.image_size().unwrap(), image.pixel_type())
    }
    let (ctx, host, part) = (context(), image(5, CV_8UC3), Rect::new(1, 2, 4, 3));
    let device = upload(&host);
    assert_eq!(facts(&host), (host.size()?, host.typ()));
    assert_eq!(facts(&device), (device.size()?, device.typ()));
    assert_eq!([facts(&host.roi(part)?), facts(&device.roi(part)?)], [(part.size(), CV_8UC3); 2]);
    assert_eq!(facts(&ctx.pinned(SIZE, CV_32FC1)?), (SIZE, CV_32FC1));
    assert_eq!(facts(&UMat::new_def()).0, Size::default());
    let volume = Mat::new_nd_with_default(&[2, 3, 4], CV_8UC1, Scalar::default())?;
    assert!(volume.image_size().unwrap_err().to_string().contains("3 dimensions"));
    Ok(())
}

#[test]
fn our_errors_become_opencvs_and_name_the_constant() {
    fn to_luv(src: &Mat) -> opencv::Result<Mat> {
        let mut dst = Mat::default();
        ops::cvt_color(src, &mut dst, imgproc::COLOR_BGR2Luv, &context())?;
        Ok(dst)
    }
    let of_stage = Stage::input(CV_8UC3).unwrap().cvt_color(imgproc::COLOR_BGR2Luv).unwrap_err();
    for message in [to_luv(&image(6, CV_8UC3)).unwrap_err().message, of_stage.to_string()] {
        assert!(message.contains("COLOR_BGR2Luv"), "{message}");
    }
}

#[test]
fn opencvs_own_context_serves_operations_and_pipelines() -> anyhow::Result<()> {
    context();
    let opencv: core::Context = OpenCLExecutionContext::get_current()?.get_context()?;
    let (src, mut expected) = (image(7, CV_8UC1), Mat::default());
    core::add_def(&src, &src, &mut expected)?;
    let (mut by_call, mut by_pipeline) = (UMat::new_def(), UMat::new_def());
    ops::add_def(&src, &src, &mut by_call, &opencv)?;
    let input = Stage::input(CV_8UC1)?;
    Pipeline::new(&[&input], &input.add_def(&input)?, &opencv)?.run(&src, &mut by_pipeline)?;
    assert_same(&by_call, &expected, "by_call");
    assert_same(&by_pipeline, &expected, "by_pipeline");
    Ok(())
}

#[test]
fn every_way_to_give_no_mask_counts_every_pixel() -> anyhow::Result<()> {
    let (ctx, a, b) = (context(), image(8, CV_8UC1), image(9, CV_8UC1));
    let (mut expected, mut sums) = (Mat::default(), <[Mat; 3]>::default());
    core::add_def(&a, &b, &mut expected)?;
    ops::add(&a, &b, &mut sums[0], None, -1, &ctx)?;
    ops::add(&a, &b, &mut sums[1], &no_array(), -1, &ctx)?;
    ops::add(&a, &b, &mut sums[2], &Mat::default(), -1, &ctx)?;
    sums.iter().for_each(|sum| assert_same(sum, &expected, "sum"));

    let norms = [
        ops::norm2(&a, &b, core::NORM_L1, None, &ctx)?,
        ops::norm2(&a, &b, core::NORM_L1, &no_array(), &ctx)?,
        ops::norm2(&a, &b, core::NORM_L1, &Mat::default(), &ctx)?,
    ];
    assert_eq!(norms, [core::norm2(&a, &b, core::NORM_L1, &no_array())?; 3]);
    assert_eq!(ops::sum(&a, None, &ctx)?, core::sum_elems(&a)?);
    Ok(())
}

#[test]
fn a_number_applies_to_every_channel() -> anyhow::Result<()> {
    let (src, mut ours, mut expected) = (image(10, CV_8UC3), Mat::default(), Mat::default());
    ops::multiply_scalar(&src, 0.5, &mut ours, &context())?;
    core::multiply_def(&src, &Scalar::all(0.5), &mut expected)?;
    assert_same(&ours, &expected, "ours");
    Ok(())
}

#[test]
fn filter_weights_may_be_borrowed() -> anyhow::Result<()> {
    let (src, mut ours, mut expected) = (image(11, CV_8UC1), Mat::default(), Mat::default());
    let (across, down) =
        (Mat::from_slice(&[1f32, 2.0, 4.0])?, Mat::from_slice(&[-1f32, 0.0, 3.0])?);
    ops::sep_filter_2d_def(&src, &mut ours, CV_32F, &across, &down, &context())?;
    imgproc::sep_filter_2d_def(&src, &mut expected, CV_32F, &across, &down)?;
    assert_same(&ours, &expected, "ours");
    Ok(())
}

#[test]
fn erosion_takes_a_size_or_a_mat_and_spares_the_border() -> anyhow::Result<()> {
    let (ctx, src, size) = (context(), image(12, CV_8UC1), Size::new(5, 3));
    let kernel = imgproc::get_structuring_element_def(imgproc::MORPH_RECT, size)?;
    let (mut expected, mut results) = (Mat::default(), <[Mat; 4]>::default());
    imgproc::erode_def(&src, &mut expected, &kernel)?;
    ops::erode_def(&src, &mut results[0], size, &ctx)?;
    ops::erode_def(&src, &mut results[1], &kernel, &ctx)?;
    let input = Stage::input(CV_8UC1)?;
    Pipeline::new(&[&input], &input.erode_def(size)?, &ctx)?.run(&src, &mut results[2])?;
    Pipeline::new(&[&input], &input.erode_def(&kernel)?, &ctx)?.run(&src, &mut results[3])?;
    results.iter().for_each(|result| assert_same(result, &expected, "result"));
    Ok(())
}
