//! Every image that the crate hands out, put to OpenCV's own uses. A plain `Mat` is the oracle.

mod support;

use anyhow::Result;
use cvcl::{FrameStream, PinnedMat, Pipeline, Stage, ops, scan_kernel};
use opencv::core::AccessFlag::{ACCESS_READ, ACCESS_RW, ACCESS_WRITE};
use opencv::core::*;
use opencv::imgproc::{self, COLOR_GRAY2BGR, INTER_NEAREST, THRESH_BINARY};
use support::fixtures::{invert, *};
use support::process::in_both_memory_modes;
use support::*;

/// The results of calls that read `src`, each into a `Mat` and into a `UMat`.
fn read_by_calls(src: &impl ToInputArray) -> Result<Vec<Mat>> {
    let mut results = Vec::new();
    macro_rules! calls {
        (|$dst:ident| $($call:expr;)*) => {$(
            let (mut host, mut device) = (Mat::default(), UMat::new_def());
            let $dst = &mut host;
            $call?;
            let $dst = &mut device;
            $call?;
            results.extend([host, download(&device)]);
        )*};
    }
    let border = BORDER_REPLICATE | BORDER_ISOLATED;
    calls! { |dst|
        copy_to(src, dst, &no_array());
        add_def(src, src, dst);
        bitwise_not_def(src, dst);
        flip(src, dst, 1);
        transpose(src, dst);
        hconcat2(src, src, dst);
        copy_make_border_def(src, dst, 1, 2, 3, 4, border);
        imgproc::cvt_color_def(src, dst, COLOR_GRAY2BGR);
        imgproc::threshold(src, dst, 99.0, 255.0, THRESH_BINARY);
        imgproc::resize(src, dst, Size::default(), 2.0, 2.0, INTER_NEAREST);
    }
    results.push(Mat::from_slice_2d(&[[sum_elems(src)?[0], count_non_zero(src)?.into()]])?);
    Ok(results)
}

/// The results of the methods that `Mat` and `UMat` share, and of calls on a region.
macro_rules! read_by_methods {
    ($image:expr) => {{
        let (image, mut results) = ($image, Vec::new());
        let (mut copied, mut wide) = (UMat::new_def(), UMat::new_def());
        image.copy_to(&mut copied)?;
        image.convert_to_def(&mut wide, CV_32F)?;
        results.extend([download(&copied), download(&wide)]);
        results.extend(read_by_calls(image)?);
        results.extend(read_by_calls(&image.roi(REGION)?)?);
        results.extend(read_by_calls(&image.try_clone()?)?);
        results.extend(read_by_calls(&image.row(2)?.reshape(1, SIZE.width)?)?);
        results
    }};
}

fn assert_like_a_plain_mat(results: Vec<Mat>, case: &str) -> Result<()> {
    let expected = read_by_methods!(&gray(1));
    assert_eq!(results.len(), expected.len());
    for (n, (result, expected)) in results.iter().zip(&expected).enumerate() {
        assert_same(result, expected, &format!("{case}, use {n}"));
    }
    Ok(())
}

/// `image` holds `gray(1)`.
fn read_mat(image: &(impl MatTraitConst + ToInputArray), case: &str) -> Result<()> {
    for access in [ACCESS_READ, ACCESS_WRITE, ACCESS_RW] {
        drop(image.get_umat_def(access)?);
        let region = image.roi(REGION)?.get_umat_def(access)?;
        assert_same(&region.get_mat(ACCESS_READ)?, &crop(&gray(1), REGION), case);
    }
    assert_same(&image.t()?.to_mat()?, &gray(1).t()?.to_mat()?, case);
    assert_like_a_plain_mat(read_by_methods!(image), case)?;
    assert_like_a_plain_mat(read_by_methods!(&image.get_umat_def(ACCESS_READ)?), case)
}

/// `image` holds `gray(1)`.
fn read_umat(image: &UMat, case: &str) -> Result<()> {
    for access in [ACCESS_READ, ACCESS_WRITE, ACCESS_RW] {
        let mapping = image.get_mat(access)?;
        assert_same(&mapping, &gray(1), case);
        assert_same(&download(&mapping.get_umat_def(access)?), &gray(1), case);
    }
    assert_same(&image.t()?, &gray(1).t()?.to_mat()?, case);
    assert_like_a_plain_mat(read_by_methods!(image), case)
}

/// Writes a `Mat` or a `UMat` from both kinds of source, then gives it another size.
macro_rules! write_by_opencv {
    ($image:expr, $case:expr) => {{
        let image = $image;
        image.set_to_def(&Scalar::all(5.0))?;
        assert_eq!(sum_elems(image)?[0], 5.0 * 91.0, "{}", $case);
        bitwise_not_def(&upload(&gray(2)), image)?;
        assert_same(image, &inverted(&gray(2)), $case);
        upload(&gray(3)).copy_to(image)?;
        bitwise_not_def(&crop(&gray(4), REGION), &mut image.roi_mut(REGION)?)?;
        assert_same(image, &pasted(&gray(3), &inverted(&crop(&gray(4), REGION)), REGION), $case);
        transpose(&gray(5), image)?;
        assert_same(image, &gray(5).t()?.to_mat()?, $case);
    }};
}

fn pinned(seed: u64) -> Result<PinnedMat> {
    let mut image = context().pinned(SIZE, CV_8UC1)?;
    gray(seed).copy_to(&mut image.mat_mut()?)?;
    Ok(image)
}

fn inverting_stream() -> Result<FrameStream> {
    let input = Stage::input(CV_8UC1)?;
    Ok(Pipeline::new(&[&input], &input.convert_to(-1, -1.0, 255.0)?, &context())?.stream(1)?)
}

#[test]
fn pinned_images_serve_opencv() {
    in_both_memory_modes(|ctx| {
        read_mat(&pinned(1)?.mat()?, "pinned")?;
        let mut written = pinned(1)?;
        write_by_opencv!(&mut written.mat_mut()?, "pinned");

        let mut image = pinned(1)?;
        invert(&gray(2), &mut image.mat_mut()?.get_umat_def(ACCESS_WRITE)?, ctx)?;
        assert_same(&image, &inverted(&gray(2)), "written through get_umat");
        image.mat_mut()?.push_back(&gray(3))?;
        image.mat_mut()?.resize_with_default(99, Scalar::all(0.0))?;
        assert_same(&image, &inverted(&gray(2)), "after headers over it have grown");

        let survivor = pinned(1)?.mat()?.get_umat_def(ACCESS_READ)?;
        drop(pinned(2)?);
        assert_like_a_plain_mat(read_by_methods!(&survivor), "a UMat that outlives the image")
    });
}

#[test]
fn stream_frames_serve_opencv() {
    in_both_memory_modes(|_| {
        let mut stream = inverting_stream()?;
        stream.push(&inverted(&gray(1)))?;
        read_mat(&stream.pop().unwrap()?.mat()?, "popped")?;
        for seed in 2..20 {
            let mut inverse = UMat::new_def();
            stream.push_with(SIZE, |frame| {
                bitwise_not_def(&upload(&gray(seed)), frame)?;
                Ok(bitwise_not_def(frame, &mut inverse)?)
            })?;
            assert_same(&inverse, &gray(seed), "from a frame being filled");
            bitwise_not_def(&stream.pop().unwrap()?.mat()?, &mut inverse)?;
            assert_same(&inverse, &inverted(&gray(seed)), "from a popped frame");
        }
        Ok(())
    });
}

#[test]
fn small_frames_that_are_still_held_are_not_overwritten() -> Result<()> {
    let (mut stream, mut held, mut places) = (inverting_stream()?, Vec::new(), Vec::new());
    for seed in 0..8 {
        stream.push(&gray(seed))?;
        held.push(stream.pop().unwrap()?.mat()?.get_umat_def(ACCESS_READ)?);
    }
    for (frame, seed) in held.into_iter().zip(0..) {
        assert_same(&frame, &inverted(&gray(seed)), "a held frame");
        stream.push(&gray(9))?;
        places.push(stream.pop().unwrap()?.mat()?.data());
    }
    assert!(places.iter().all(|&place| place == places[0]), "free memory is used again");
    Ok(())
}

#[test]
fn device_images_serve_opencv() {
    in_both_memory_modes(|ctx| {
        let wrapped = |step| ctx.wrap_buffer(&buffer_of(&[0u8; 16 * 7], ctx), SIZE, CV_8UC1, step);
        let mut blanks = [
            ("zeros", ctx.zeros(SIZE, CV_8UC1)?),
            ("a destination", UMat::new_def()),
            ("a wrapped buffer", wrapped(13)?),
            ("a padded buffer", wrapped(16)?),
        ];
        blanks.iter_mut().try_for_each(|(_, image)| ops::copy(&gray(1), image, ctx))?;
        let scanned = unsafe { scan_kernel(&upload(&inverted(&gray(1))), INVERT, "invert", ctx) }?;
        for (case, mut image) in blanks.into_iter().chain([("scan_kernel", scanned)]) {
            read_umat(&image, case)?;
            write_by_opencv!(&mut image, case);
        }
        Ok(())
    });
}

#[test]
fn host_results_serve_opencv() {
    in_both_memory_modes(|ctx| {
        let scanned = || unsafe { scan_kernel(&inverted(&gray(1)), INVERT, "invert", ctx) };
        let converted = || cvcl::mat_from_image(&cvcl::image_from_mat(&gray(1))?);
        read_mat(&scanned()?, "scan_kernel")?;
        read_mat(&converted()?, "mat_from_image")?;
        write_by_opencv!(&mut scanned()?, "scan_kernel");
        write_by_opencv!(&mut converted()?, "mat_from_image");
        Ok(())
    });
}
