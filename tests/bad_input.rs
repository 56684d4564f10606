//! Each mistake is an error that names its cause, and the context works afterwards.

mod support;

use anyhow::Result;
use cvcl::{Context, Error, ImageProblem, scan_kernel};
use opencv::core::{self, AccessFlag, CV_8UC1, CV_8UC4, Mat, Rect, Size, UMat};
use opencv::prelude::*;
use support::fixtures::*;
use support::*;

#[track_caller]
fn assert_refused<T>(result: cvcl::Result<T>, parts: &[&str]) {
    assert_error(result, parts);
    assert_usable(&context());
}

fn scan(source: &str, name: &str) -> cvcl::Result<Mat> {
    unsafe { scan_kernel(&gray(1), source, name, &context()) }
}

#[test]
fn small_syntax_errors_come_with_the_log_at_the_callers_line() {
    let source = "// CVCL_T brings in the macros\n__kernel void k() {\n    int a = nonsense;\n}";
    for _ in 0..2 {
        assert_refused(scan(source, "k"), &["does not compile", "<source>:3:", "nonsense"]);
    }
}

#[test]
fn small_unknown_kernels_list_those_present() {
    assert_refused(scan(INVERT, "revert"), &["no kernel `revert`", "its kernels are: invert"]);
    for source in ["", "int helper(int a) { return a; }"] {
        assert_refused(scan(source, "helper"), &["no kernel `helper`", "(none)"]);
    }
}

#[test]
fn small_nul_characters_are_refused() {
    assert_refused(scan(INVERT, "inv\0ert"), &["name", "NUL"]);
    assert_refused(scan(&format!("\n\0{INVERT}"), "invert"), &["line 2", "NUL"]);
    let ctx = context();
    assert_refused(ctx.program(INVERT).define("A", "\0").build(), &["NUL"]);
    assert_refused(ctx.program(INVERT).options("-w\0").build(), &["refused"]);
    assert_refused(cvcl::Source::read("a\0.cl"), &["cannot read"]);
    assert_refused(Context::open("c\0pu"), &["no OpenCL device matches"]);
}

#[test]
fn small_empty_images_are_refused() -> Result<()> {
    let (ctx, image) = (context(), upload(&gray(1)));
    let mut result = UMat::new_def();
    assert_refused(invert(&Mat::default(), &mut result, &ctx), &["the source is empty"]);
    assert_refused(invert(&UMat::new_def(), &mut result, &ctx), &["the source is empty"]);
    assert_refused(invert(&image.roi(Rect::new(1, 1, 0, 3))?, &mut result, &ctx), &["is empty"]);
    assert_refused(ctx.buffer::<u8>(&result), &["is empty"]);
    assert_refused(ctx.zeros(Size::new(-1, 4), CV_8UC1), &["-1x4", "positive"]);
    Ok(())
}

#[test]
fn small_arrays_of_more_dimensions_are_refused() -> Result<()> {
    let (ctx, mut result) = (context(), Mat::default());
    let array = |sizes: &[i32]| Mat::new_nd_with_default(sizes, CV_8UC1, 0.into());
    assert_refused(invert(&array(&[2; 3])?, &mut result, &ctx), &["3-D array"]);
    assert_refused(invert(&array(&[2; 4])?, &mut result, &ctx), &["4 dimensions"]);
    Ok(())
}

#[test]
fn small_mapped_umats_are_refused_until_unmapped() -> Result<()> {
    let (ctx, mut image, mut result) = (context(), upload(&gray(1)), UMat::new_def());
    let mapping = image.get_mat(AccessFlag::ACCESS_READ)?;
    assert_refused(ctx.buffer::<u8>(&image).map(drop), &["the image is mapped", "get_mat"]);
    assert_refused(invert(&gray(2), &mut image, &ctx), &["the destination is mapped"]);
    // A new size would free the mapped pixels, which OpenCV answers by aborting.
    let smaller = crop(&gray(2), REGION);
    assert_refused(cvcl::ops::copy(&smaller, &mut image, &ctx), &["the destination is mapped"]);
    drop(mapping);
    invert(&image, &mut result, &ctx)?;
    assert_same(&result, &inverted(&gray(1)), "once unmapped");
    Ok(())
}

#[test]
fn umats_without_a_device_buffer_are_refused() {
    process::in_new_process(&[], || {
        let ctx = context();
        core::set_use_opencl(false).unwrap();
        let mut image = upload(&gray(1));
        core::set_use_opencl(true).unwrap();
        let advice = ["no device buffer", "try_clone"];
        assert_refused(invert(&image, &mut UMat::new_def(), &ctx), &advice);
        assert_refused(invert(&gray(2), &mut image, &ctx), &advice);
        assert_same(&image, &gray(1), "the refused image");
    });
}

#[test]
fn memory_of_another_context_is_refused() -> Result<()> {
    let (ctx, other) = (context(), other_context());
    let mut foreign = other.zeros(SIZE, CV_8UC1)?;
    let cause = ["belongs to another OpenCL context"];
    assert_refused(invert(&foreign, &mut UMat::new_def(), &ctx), &cause);
    assert_refused(invert(&gray(1), &mut foreign, &ctx), &cause);
    assert_refused(ctx.wrap_buffer(&buffer_of(&[0u8; 91], &other), SIZE, CV_8UC1, 13), &cause);
    assert_same(&foreign, &mapped(&gray(1), |_: u8| 0), "the refused image");
    Ok(())
}

#[test]
fn small_empty_opencv_contexts_are_refused() {
    context();
    assert_refused(Context::try_from(core::Context::default()), &["is empty", "from_opencv"]);
}

#[test]
fn images_past_the_allocation_limit_are_refused() {
    let ctx = context();
    let limit = ctx.device().max_allocation.to_string();
    for side in [1 << 20, i32::MAX] {
        assert_refused(ctx.zeros(Size::new(side, side), CV_8UC4), &["allocation limit", &limit]);
    }
}

#[test]
fn images_past_32_bit_offsets_are_refused() -> Result<()> {
    let ctx = context();
    // Its pixels are never touched, so it takes only address space.
    let large = UMat::new_rows_cols_def(32_769, 65_536, CV_8UC1)?;
    let corner = large.roi(Rect::new(0, 32_768, 4, 1))?;
    let error = invert(&corner, &mut UMat::new_def(), &ctx).unwrap_err();
    let expected = ImageProblem::PastOffsetLimit((1 << 31) + 4);
    assert!(matches!(&error, Error::Image { problem, .. } if *problem == expected), "{error}");
    assert_refused(invert(&large, &mut UMat::new_def(), &ctx), &["32-bit offsets", "tiles"]);
    Ok(())
}

#[test]
fn small_opencl_failures_carry_the_callers_line() {
    let (error, line) = (cvcl::check_status("clFlush", -5).unwrap_err(), line!());
    let expected = format!("clFlush failed with CL_OUT_OF_RESOURCES (-5) at {}:{line}:", file!());
    assert!(error.to_string().starts_with(&expected), "{error}");
}
