//! OpenCV's context, queue and memory, shared without copies.

mod support;

use anyhow::Result;
use cvcl::{Context, scan_kernel};
use opencl3::memory::ClMem;
use opencl3::types::CL_BLOCKING;
use opencv::core::{
    self, AccessFlag, CV_8UC1, CV_8UC3, CV_16UC3, CV_32FC1, Mat, OpenCLExecutionContext, Scalar,
    Size, UMat,
};
use opencv::imgproc;
use opencv::prelude::*;
use support::fixtures::*;
use support::process::in_new_process;
use support::*;

#[test]
fn small_context_queue_and_devices_are_opencvs() -> Result<()> {
    let ctx = context();
    let execution = OpenCLExecutionContext::get_current()?;
    assert!(core::use_opencl()?);
    assert_eq!(ctx.as_raw(), execution.get_context()?.ptr()?);
    assert_eq!(ctx.queue()?.get(), execution.get_queue()?.ptr()?);
    assert_eq!(ctx.devices().len(), execution.get_context()?.ndevices()?);
    assert_eq!(ctx.device().id(), execution.get_device()?.ptr()?);
    assert_eq!(ctx.device().name, execution.get_device()?.name()?.trim());
    Ok(())
}

#[test]
fn small_opencvs_own_context_is_accepted() -> Result<()> {
    let ctx = context();
    let opencv = OpenCLExecutionContext::get_current()?.get_context()?;
    assert_eq!(Context::try_from(&opencv)?.as_raw(), ctx.as_raw());
    let result = unsafe { scan_kernel(&upload(&gray(1)), INVERT, "invert", &opencv)? };
    assert_same(&result, &inverted(&gray(1)), "through core::Context");
    Ok(())
}

#[test]
fn ten_thousand_contexts_leave_the_reference_count_as_it_was() {
    in_new_process(&[], || {
        let observer = context().to_opencl3().unwrap();
        let opencv = OpenCLExecutionContext::get_current().unwrap().get_context().unwrap();
        let before = observer.reference_count().unwrap();
        for _ in 0..10_000 {
            Context::from_opencv().unwrap().to_opencl3().unwrap();
            Context::try_from(&opencv).unwrap();
        }
        assert_eq!(observer.reference_count().unwrap(), before);
        assert_usable(&context());
    });
}

#[test]
fn contexts_that_nobody_holds_are_let_go() {
    in_new_process(&[], || {
        let first = other_context();
        let observer = first.to_opencl3().unwrap();
        drop(first);
        (0..6).for_each(|_| drop(other_context()));
        assert_eq!(observer.reference_count().unwrap(), 1);
        assert_usable(&context());
    });
}

#[test]
fn opencl3_values_hold_one_reference_each() {
    in_new_process(&[], || {
        let ctx = context();
        let (mut image, invert) = (upload(&gray(1)), kernel(INVERT, "invert"));
        let (source, queue) = (gray(2), ctx.queue().unwrap());
        let launch = invert.launch().read_no_size(&source).write(&mut image);
        let event = unsafe { launch.run_with_event() }.unwrap();
        ctx.finish().unwrap();
        let (raw_event, buffer) = (event.to_opencl3().unwrap(), ctx.buffer::<u8>(&image).unwrap());
        let counts = || {
            ctx.finish().unwrap();
            [queue.reference_count(), raw_event.reference_count(), buffer.reference_count()]
                .map(Result::unwrap)
        };
        let before = counts();
        // A driver lets go of its own few references when it likes.
        let assert_raised_by = |added: u32| {
            let now = counts();
            let is_near = |(now, before): (&u32, u32)| now.abs_diff(before + added) < 10;
            assert!(now.iter().zip(before).all(is_near), "{before:?} became {now:?}");
        };
        let wrap = |size, step| ctx.wrap_buffer(&buffer, size, CV_8UC1, step);
        let more = [(); 100].map(|()| (ctx.queue(), event.to_opencl3(), wrap(SIZE, 13)));
        assert_raised_by(100);
        drop(more);
        for _ in 0..100 {
            ctx.buffer::<u8>(&image).unwrap();
            assert!(wrap(Size::new(4000, 4000), 4000).is_err());
        }
        assert_raised_by(0);
        assert_eq!(invert.to_opencl3().unwrap().reference_count().unwrap(), 1);
        assert_same(&image, &inverted(&source), "after the wrappers are gone");
    });
}

#[test]
fn programs_are_built_for_every_device_of_a_context() {
    in_new_process(&[("POCL_DEVICES", "pthread pthread")], || {
        let platforms = cvcl::platforms().unwrap();
        let pocl = platforms.iter().find(|p| p.name.contains("Portable")).expect("needs PoCL");
        let ids: Vec<_> = pocl.devices.iter().map(cvcl::Device::id).collect();
        assert_eq!(ids.len(), 2);
        let opencv = new_opencv_context(&ids);
        let ctx = Context::try_from(&opencv).unwrap();
        assert_eq!(ctx.devices(), pocl.devices);
        for (index, id) in ids.into_iter().enumerate() {
            let device = opencv.device(index).unwrap();
            OpenCLExecutionContext::create_2(&opencv, &device).unwrap().bind().unwrap();
            assert_usable(&ctx);
            assert_eq!(ctx.queue().unwrap().device().unwrap(), id);
        }
        assert_eq!(ctx.programs_built(), 1);
    });
}

#[test]
fn a_thread_bound_to_one_context_can_use_another() -> Result<()> {
    let (ctx, other) = (context(), other_context());
    let mut result = Mat::default();
    invert(&gray(1), &mut result, &other)?;
    assert_same(&result, &inverted(&gray(1)), "on the other context");
    assert_eq!(OpenCLExecutionContext::get_current()?.get_context()?.ptr()?, ctx.as_raw());
    Ok(())
}

#[test]
fn small_umats_keep_their_cl_mem() -> Result<()> {
    let ctx = context();
    let (source, mut destination) = (upload(&gray(1)), upload(&gray(2)));
    let handle = |image: &UMat| image.handle(AccessFlag::ACCESS_READ).unwrap();
    let before = [handle(&source), handle(&destination)];
    let buffer = ctx.buffer::<u8>(&destination)?.get();
    invert(&source, &mut destination, &ctx)?;
    assert_eq!([handle(&source), handle(&destination)], before);
    assert_eq!(buffer, before[1]);
    let in_buffer = read_buffer(&*ctx.buffer::<u8>(&destination)?, source.total(), &ctx);
    assert_eq!(in_buffer, inverted(&gray(1)).data_bytes()?);
    Ok(())
}

#[test]
fn opencvs_calls_and_ours_interleave_without_finish() -> Result<()> {
    let ctx = context();
    let mut expected = Mat::default();
    imgproc::cvt_color_def(&photograph(), &mut expected, imgproc::COLOR_BGR2GRAY)?;
    let (mut ours, mut theirs) = (UMat::new_def(), upload(&expected));
    for round in 0..20 {
        if round % 10 == 1 {
            stall(&ctx);
        }
        invert(&theirs, &mut ours, &ctx)?;
        core::add_def(&ours, &Scalar::all(round.into()), &mut theirs)?;
        expected = mapped(&expected, |value: u8| (!value).saturating_add(round));
    }
    assert_same(&download(&theirs), &expected, "twenty rounds");
    Ok(())
}

#[test]
fn small_buffers_become_umats_with_their_padding() -> Result<()> {
    let ctx = context();
    for (typ, rows, step) in [
        (CV_8UC1, 7, 13),
        (CV_8UC1, 7, 16),
        (CV_8UC3, 7, 40),
        (CV_8UC3, 2, 64),
        (CV_8UC3, 1, 64),
        (CV_16UC3, 7, 80),
        (CV_32FC1, 7, 64),
    ] {
        let case = format!("type {typ}, {rows} rows of {step}");
        let pixels = crop(&sample(1, typ), core::Rect::new(0, 0, SIZE.width, rows));
        let row_bytes = pixels.data_bytes()?.len() / rows as usize;
        let lay_out = |pixels: &Mat| {
            let rows = pixels.data_bytes().unwrap().chunks(row_bytes);
            let padding = vec![0xee; step - row_bytes];
            rows.flat_map(|row| [row, &padding].concat()).collect::<Vec<u8>>()
        };
        let buffer = buffer_of(&lay_out(&pixels), &ctx);
        let mut image = ctx.wrap_buffer(&buffer, pixels.size()?, typ, step)?;
        assert_eq!(image.handle(AccessFlag::ACCESS_READ)?, buffer.get());
        assert_same(&download(&image), &pixels, &case);
        assert_same(&image.get_mat(AccessFlag::ACCESS_READ)?, &pixels, &case);

        let next = crop(&sample(2, typ), core::Rect::new(0, 0, SIZE.width, rows));
        cvcl::ops::copy(&upload(&next), &mut image, &ctx)?;
        let expected = lay_out(&next);
        assert_eq!(read_buffer(&buffer, expected.len(), &ctx), expected, "{case}");
        drop(buffer);
        assert_same(&download(&image), &next, &case);
    }
    Ok(())
}

#[test]
fn small_buffers_that_cannot_hold_the_image_are_refused() {
    let ctx = context();
    let buffer = buffer_of(&[0u8; 100], &ctx);
    let wrap =
        |width, height, typ, step| ctx.wrap_buffer(&buffer, Size::new(width, height), typ, step);
    assert_error(wrap(4, 7, CV_8UC1, 16), &["needs 112"]);
    assert_error(wrap(10, 11, CV_8UC1, 10), &["holds 100 bytes", "needs 110"]);
    assert_error(wrap(10, 2, CV_8UC3, 29), &["step of 29", "at least 30"]);
    assert_error(wrap(2, 2, CV_32FC1, 9), &["multiples of 4"]);
    assert_error(wrap(2, 2, CV_8UC1, usize::MAX), &["holds 100 bytes"]);
    assert_error(wrap(0, 2, CV_8UC1, 10), &["positive"]);
    assert_error(wrap(2, 2, -1, 10), &["not an OpenCV type"]);
}

#[test]
fn small_umats_lend_their_buffer_with_its_step_and_offset() -> Result<()> {
    let ctx = context();
    let original = sample(1, CV_8UC3);
    let mut image = upload(&original);
    // In copy mode this leaves a host copy, which the write below must make stale.
    drop(image.get_mat(AccessFlag::ACCESS_READ)?);
    {
        let mut region = image.roi_mut(REGION)?;
        let mut buffer = ctx.buffer_mut::<u8>(&mut region)?;
        assert_eq!((buffer.step, buffer.offset), (39, 2 * 39 + 3 * 3));
        let (offset, queue) = (buffer.offset, ctx.queue()?);
        unsafe { queue.enqueue_write_buffer(&mut buffer, CL_BLOCKING, offset, &[1, 2, 3], &[])? };
    }
    let mut expected = original;
    expected.at_2d_mut::<core::Vec3b>(REGION.y, REGION.x)?.0 = [1, 2, 3];
    assert_same(&download(&image), &expected, "one pixel written through opencl3");
    Ok(())
}

#[test]
fn small_images_convert_with_opencvs_channel_order() -> Result<()> {
    for depth in [core::CV_8U, core::CV_16U, core::CV_32F] {
        for channels in if depth == core::CV_32F { 3..=4 } else { 1..=4 } {
            let parent = sample(1, core::CV_MAKETYPE(depth, channels));
            let (region, mut expected) = (parent.roi(REGION)?, crop(&parent, REGION));
            match channels {
                3 => imgproc::cvt_color_def(&region, &mut expected, imgproc::COLOR_BGR2RGB)?,
                4 => imgproc::cvt_color_def(&region, &mut expected, imgproc::COLOR_BGRA2RGBA)?,
                _ => {}
            }
            let image = cvcl::image_from_mat(&region)?;
            assert_eq!((image.width(), image.height()), (7, 4));
            assert_eq!(image.as_bytes(), expected.data_bytes()?, "{depth} {channels}");
            assert_same(&cvcl::mat_from_image(&image)?, &region, "and back");
        }
    }
    assert_error(cvcl::image_from_mat(&sample(1, CV_32FC1)), &["32FC1"]);
    assert_error(cvcl::image_from_mat(&Mat::default()), &["is empty"]);
    assert_error(cvcl::mat_from_image(&image::DynamicImage::new_rgb8(0, 3)), &["is empty"]);
    Ok(())
}
