//! Where results go: tensors, lent memory and work in place.

mod support;

use anyhow::Result;
use cvcl::{Context, Image2D, Input, Output, Pipeline, Stage, in_place, ops};
use fastrand::Rng;
use opencv::core::AccessFlag::{ACCESS_READ, ACCESS_RW};
use opencv::core::*;
use opencv::imgproc::{self, COLOR_BGR2GRAY};
use support::fixtures::{invert, *};
use support::*;

const SIDE: Size = Size::new(8, 8);
const THREE: Size = Size::new(3, 3);
const CENTRE: Point = Point::new(-1, -1);

/// A pipeline that ends in `planar`, an image for it, and the tensor that it must give.
fn planar(ctx: &Context) -> Result<(Pipeline, Mat, Vec<f32>)> {
    let (input, image) = (Stage::input(CV_8UC3)?, noise(&mut Rng::with_seed(1), SIDE, CV_8UC3));
    let pipeline = Pipeline::new(&[&input], &input.convert_to(CV_32F, 1.0, 0.0)?.planar()?, ctx)?;
    let bytes = image.data_bytes()?;
    let tensor = (0..192).map(|n| bytes[n % 64 * 3 + n / 64].into()).collect();
    Ok((pipeline, image, tensor))
}

fn array(sizes: &[i32], typ: i32) -> Mat {
    Mat::new_nd_with_default(sizes, typ, Scalar::all(9.0)).unwrap()
}

fn blur(src: &impl Input, dst: &mut impl Output, ctx: &Context) -> cvcl::Result<()> {
    ops::blur(src, dst, THREE, CENTRE, BORDER_DEFAULT, ctx)
}

fn blurred(src: &impl ToInputArray) -> Mat {
    let mut result = Mat::default();
    imgproc::blur_def(src, &mut result, THREE).unwrap();
    result
}

fn to_gray(src: &impl Input, dst: &mut impl Output) -> cvcl::Result<()> {
    ops::cvt_color(src, dst, COLOR_BGR2GRAY, &context())
}

#[test]
fn small_tensors_of_any_shape_are_filled() -> Result<()> {
    let (pipeline, image, expected) = planar(&context())?;
    for sizes in [&[1, 3, 8, 8][..], &[3, 8, 8], &[1, 1, 3, 8, 8], &[3, 64], &[192], &[24, 8]] {
        let mut tensor = vec![0f32; 192];
        pipeline.run(&image, &mut Mat::new_nd_with_data_mut(sizes, &mut tensor)?)?;
        assert_eq!(tensor, expected, "lent as {sizes:?}");
        if sizes.len() <= 2 {
            continue;
        }
        let mut own = array(sizes, CV_32F);
        let (data, mut on_device) = (own.data(), upload(&own));
        let buffer = on_device.handle(ACCESS_READ)?;
        pipeline.run(&upload(&image), &mut own)?;
        pipeline.run(&image, &mut on_device)?;
        assert_eq!((own.data(), on_device.handle(ACCESS_READ)?), (data, buffer));
        for result in [own, download(&on_device)] {
            assert_eq!((&*result.mat_size(), result.data_typed()?), (sizes, &*expected));
        }
    }
    Ok(())
}

#[test]
fn small_slices_of_a_batch_are_written_alone() -> Result<()> {
    let (pipeline, image, tensor) = planar(&context())?;
    let part = |axis: usize, range: [i32; 2]| -> Result<Vector<Range>> {
        let span = |n| if n == axis { Range::new(range[0], range[1]) } else { Range::all() };
        Ok((0..4).map(span).collect::<opencv::Result<_>>()?)
    };
    let mut batch = array(&[3, 3, 8, 8], CV_32F);
    let mut on_device = upload(&batch);
    pipeline.run(&image, &mut batch.ranges_mut(&part(0, [1, 2])?)?)?;
    pipeline.run(&image, &mut on_device.ranges_mut(&part(0, [1, 2])?)?)?;
    // As many elements, but with gaps.
    let gaps = part(1, [0, 1])?;
    assert_error(pipeline.run(&image, &mut batch.ranges_mut(&gaps)?), &["[3, 1, 8, 8] 32FC1"]);
    assert_error(pipeline.run(&image, &mut on_device.ranges_mut(&gaps)?), &["continuous"]);
    let expected = [&[9.0; 192][..], &tensor, &[9.0; 192]].concat();
    assert_eq!(batch.data_typed::<f32>()?, expected);
    assert_eq!(download(&on_device).data_typed::<f32>()?, expected);
    Ok(())
}

#[test]
fn small_calls_of_every_kind_fill_a_tensor() -> Result<()> {
    let (ctx, parent) = (&context(), gray(1));
    let (host, device) = (parent.roi(REGION)?, upload(&parent));
    let device = device.roi(REGION)?;
    macro_rules! check {
        (|$dst:ident| $call:expr) => {{
            let mut plain = Mat::default();
            let $dst = &mut plain;
            $call?;
            let sizes = [1, 1, plain.cols(), plain.rows()];
            let mut tensor = array(&sizes, plain.typ());
            let mut on_device = upload(&tensor);
            let $dst = &mut tensor;
            $call?;
            let $dst = &mut on_device;
            $call?;
            for result in [tensor, download(&on_device)] {
                let found = (&*result.mat_size(), result.data_bytes()?);
                assert_eq!(found, (&sizes[..], plain.data_bytes()?), "{}", stringify!($call));
            }
        }};
    }
    check!(|dst| ops::copy(&host, dst, ctx));
    check!(|dst| ops::copy(&device, dst, ctx));
    check!(|dst| blur(&device, dst, ctx));
    check!(|dst| ops::integral(&device, dst, CV_32S, ctx));
    check!(|dst| ops::equalize_hist(&host, dst, ctx));
    check!(|dst| ops::find_non_zero(&device, dst, ctx));
    let mut picture = Image2D::new(SIZE, CV_8UC4, ctx)?;
    picture.upload(&sample(1, CV_8UC4))?;
    check!(|dst| picture.download(dst));
    Ok(())
}

#[test]
fn a_stream_pops_into_a_tensor() -> Result<()> {
    let (pipeline, image, expected) = planar(&context())?;
    let (mut stream, mut tensor) = (pipeline.stream(1)?, vec![0f32; 192]);
    stream.push(&image)?;
    stream.pop_into(&mut Mat::new_nd_with_data_mut(&[1, 3, 8, 8], &mut tensor)?).unwrap()?;
    assert_eq!(tensor, expected);
    Ok(())
}

#[test]
fn small_images_of_ones_own_take_the_results_shape() -> Result<()> {
    let ctx = &context();
    for (sizes, typ) in [
        (&[13, 7][..], CV_8UC1),
        (&[1, 91], CV_8UC1),
        (&[7, 13], CV_16UC1),
        (&[1, 7, 13], CV_16UC1),
        (&[2, 2, 2, 2], CV_8UC1),
    ] {
        let mut own = array(sizes, typ);
        let (mut on_device, mut other_header) = (upload(&own), Mat::default());
        own.assign_to_def(&mut other_header)?;
        let _view = own.get_umat_def(ACCESS_READ)?;
        ops::copy(&gray(1), &mut own, ctx)?;
        ops::copy(&gray(1), &mut on_device, ctx)?;
        assert_same(&own, &gray(1), &format!("{sizes:?}"));
        assert_same(&on_device, &gray(1), &format!("{sizes:?}"));
    }
    Ok(())
}

/// `lent` is 8UC1 of [`SIZE`]. It must end up holding `gray(1)`.
#[track_caller]
fn write_and_refuse(lent: &mut impl Output, ctx: &Context) -> Result<()> {
    ops::copy(&gray(1).reshape(1, 1)?, lent, ctx)?;
    for misfit in [crop(&gray(2), REGION), sample(2, CV_8SC1)] {
        assert_error(ops::copy(&misfit, lent, ctx), &["the destination", "fixed", "13x7 8UC1"]);
        let replace = in_place(lent, |_, dst| ops::copy(&misfit, dst, ctx));
        assert_error(replace, &["the image", "fixed"]);
    }
    assert_error(ops::find_non_zero(&ctx.zeros(SIZE, CV_8UC1)?, lent, ctx), &["result is empty"]);
    for _ in 0..2 {
        in_place(lent, |src, dst| invert(src, dst, ctx))?;
    }
    Ok(())
}

#[test]
fn small_lent_memory_is_written_or_refused() -> Result<()> {
    let (ctx, expected) = (&context(), gray(1));
    let blank = || array(&[SIZE.height, SIZE.width], CV_8UC1);

    let (mut borrowed, mut foreign) = ([0u8; 91], [0u8; 91]);
    write_and_refuse(&mut Mat::new_size_with_data_mut(SIZE, &mut borrowed)?, ctx)?;
    let data = foreign.as_mut_ptr().cast();
    write_and_refuse(
        &mut unsafe { Mat::new_size_with_data_unsafe_def(SIZE, CV_8UC1, data) }?,
        ctx,
    )?;
    assert_eq!([&borrowed[..], &foreign], [expected.data_bytes()?; 2]);

    let host = blank();
    write_and_refuse(&mut host.get_umat_def(ACCESS_RW)?, ctx)?;
    assert_same(&host, &expected, "through get_umat");

    let device = upload(&blank());
    write_and_refuse(&mut device.get_mat(ACCESS_RW)?, ctx)?;
    assert_same(&device, &expected, "through get_mat");

    let buffer = buffer_of(&[0u8; 91], ctx);
    write_and_refuse(&mut ctx.wrap_buffer(&buffer, SIZE, CV_8UC1, 13)?, ctx)?;
    assert_eq!(read_buffer(&buffer, 91, ctx), expected.data_bytes()?);

    let [mut pinned, aliased] = [(); 2].map(|()| ctx.pinned(SIZE, CV_8UC1).unwrap());
    let mut header = Mat::default();
    aliased.mat()?.assign_to_def(&mut header)?;
    write_and_refuse(&mut pinned, ctx)?;
    write_and_refuse(&mut header, ctx)?;
    assert_same(&pinned, &expected, "pinned");
    assert_same(&aliased, &expected, "through a header over pinned memory");

    let (tall, rows) = (upload(&array(&[9, 13], CV_8UC1)), Rect::new(0, 1, 13, 7));
    write_and_refuse(&mut UMat::copy(&tall.roi(rows)?)?, ctx)?;
    assert_same(&tall, &pasted(&array(&[9, 13], CV_8UC1), &expected, rows), "whole rows");

    let nothing = ops::copy(&expected, &mut blank().roi_mut(Rect::default())?, ctx);
    assert_error(nothing, &["the destination", "0x0"]);
    Ok(())
}

#[test]
fn small_work_in_place_may_change_the_type_and_size() -> Result<()> {
    let (ctx, mut host) = (&context(), sample(1, CV_8UC3));
    let (mut device, mut gray, mut sums) = (upload(&host), Mat::default(), Mat::default());
    imgproc::cvt_color_def(&host, &mut gray, COLOR_BGR2GRAY)?;
    imgproc::integral_def(&blurred(&gray), &mut sums)?;
    fn steps(image: &mut impl Output, ctx: &Context) -> cvcl::Result<()> {
        in_place(image, to_gray)?;
        in_place(image, |src, dst| blur(src, dst, ctx))?;
        in_place(image, |src, dst| ops::integral(src, dst, CV_32S, ctx))
    }
    steps(&mut host, ctx)?;
    steps(&mut device, ctx)?;
    assert_same(&host, &sums, "a Mat");
    assert_same(&device, &sums, "a UMat");
    Ok(())
}

#[test]
fn small_work_in_place_reaches_parents_and_other_headers() -> Result<()> {
    let (ctx, mut host) = (&context(), gray(1));
    let (mut device, mut host_header) = (upload(&host), Mat::default());
    let expected = pasted(&host, &blurred(&host.roi(REGION)?), REGION);
    in_place(&mut host.roi_mut(REGION)?, |src, dst| blur(src, dst, ctx))?;
    in_place(&mut device.roi_mut(REGION)?, |src, dst| blur(src, dst, ctx))?;
    assert_same(&host, &expected, "a Mat's region");
    assert_same(&device, &expected, "a UMat's region");

    host.assign_to_def(&mut host_header)?;
    in_place(&mut host_header, |src, dst| Ok(bitwise_not_def(src, dst)?))?;
    in_place(&mut UMat::copy(&device)?, |src, dst| invert(src, dst, ctx))?;
    assert_same(&host, &inverted(&expected), "through a second Mat");
    assert_same(&device, &inverted(&expected), "through a second UMat");
    Ok(())
}

#[test]
fn small_work_in_place_keeps_the_pixels_outside_a_mask() -> Result<()> {
    fn check(image: &mut impl Output, ctx: &Context) -> Result<()> {
        let mask = Mat::from_slice_2d(&[[0u8, 1, 0]])?;
        in_place(image, |src, dst| ops::add(src, &1.0, dst, &mask, -1, ctx))?;
        assert_same(image, &Mat::from_slice_2d(&[[10u8, 21, 30]])?, "under a mask");
        Ok(())
    }
    let mut host = Mat::from_slice_2d(&[[10u8, 20, 30]])?;
    check(&mut upload(&host), &context())?;
    check(&mut host, &context())
}

#[test]
fn small_work_in_place_that_fails_leaves_the_image_whole() -> Result<()> {
    fn fail(image: &mut impl Output, ctx: &Context) {
        let halfway =
            in_place(image, |src, dst| blur(src, dst, ctx).and_then(|()| to_gray(src, dst)));
        assert_error(halfway, &["8UC1"]);
        assert_same(image, &gray(1), "after the errors");
    }
    let (ctx, mut device) = (&context(), upload(&gray(1)));
    fail(&mut gray(1), ctx);
    fail(&mut device, ctx);
    let emptied = in_place(&mut gray(1), |_, dst| Ok(std::mem::take(dst)));
    assert_error(emptied.map(drop), &["is empty", "left as it was"]);
    // Freeing the pixels under the mapping would abort.
    let mapping = device.get_mat(ACCESS_READ)?;
    assert_error(in_place(&mut device, |src, dst| ops::integral(src, dst, -1, ctx)), &["mapped"]);
    assert_same(&mapping, &gray(1), "under a mapping");
    Ok(())
}

#[test]
fn small_mapped_umats_are_sources() -> Result<()> {
    let (ctx, mut result) = (&context(), UMat::new_def());
    let image = upload(&gray(1));
    let mut mapping = image.get_mat(ACCESS_READ)?;
    invert(&image, &mut result, ctx)?;
    assert_same(&result, &inverted(&gray(1)), "mapped to be read");
    // OpenCV lets any mapping be written, and takes the host's pixels for the true ones.
    gray(2).copy_to(&mut mapping)?;
    blur(&image.roi(REGION)?, &mut result, ctx)?;
    assert_same(&result, &blurred(&gray(2).roi(REGION)?), "a region, written on the host");
    blur(&image, &mut mapping, ctx)?;
    drop(mapping);
    assert_same(&image, &blurred(&gray(2)), "into its own mapping");
    Ok(())
}

#[test]
fn small_mappings_of_padded_buffers_have_no_known_surroundings() -> Result<()> {
    let ctx = &context();
    let image = ctx.wrap_buffer(&buffer_of(&[0u8; 16 * 7], ctx), SIZE, CV_8UC1, 16)?;
    let mapping = image.get_mat(ACCESS_READ)?;
    assert_error(blur(&mapping.roi(REGION)?, &mut Mat::default(), ctx), &["BORDER_ISOLATED"]);
    Ok(())
}

/// The neighbour's column is read as it was at some moment, and is never written.
#[test]
fn a_window_runs_beside_a_region_that_another_thread_writes() -> Result<()> {
    let (ctx, half) = (&context(), |x| Rect::new(x, 0, 300, 200));
    let mut parent = array(&[200, 600], CV_8UC1);
    let (left, mut right) = Mat::roi_2_mut(&mut parent, half(0), half(300))?;
    std::thread::scope(|scope| {
        let reader = scope.spawn(move || {
            let mut result = Mat::default();
            for _ in 0..50 {
                let none = Scalar::default();
                ops::dilate(
                    &left,
                    &mut result,
                    &Mat::default(),
                    CENTRE,
                    1,
                    BORDER_DEFAULT,
                    none,
                    ctx,
                )
                .unwrap();
                for row in result.data_bytes().unwrap().chunks(300) {
                    assert!(row[..299] == [9; 299] && [9, 100, 200].contains(&row[299]), "{row:?}");
                }
            }
        });
        for value in [100, 200].into_iter().cycle().take_while(|_| !reader.is_finished()) {
            right.set_scalar(Scalar::all(value.into())).unwrap();
            assert_eq!(sum_elems(&right).unwrap()[0], f64::from(value * 300 * 200));
        }
    });
    let expected = blurred(&parent.roi(half(0))?);
    let (left, mut right) = Mat::roi_2_mut(&mut parent, half(0), half(300))?;
    blur(&left, &mut right, ctx)?;
    assert_same(&right, &expected, "from one half into the other");
    Ok(())
}
