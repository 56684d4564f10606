//! What is refused before a launch, and in what words.

mod support;

use cvcl::{Image2D, Launch};
use opencv::core::{CV_8UC1, CV_8UC3, CV_8UC4, CV_32FC1, CV_32FC4, Rect, UMat};
use opencv::prelude::*;
use support::fixtures::*;
use support::process::in_new_processes;
use support::*;

/// The bodies are empty, so a launch that slips through fails its test and harms nothing.
const SOURCE: &str = "
    typedef float real;
    typedef __global const float* input;
    typedef struct { float a, b, c; } triple;
    __kernel void scalar(float k) {}
    __kernel void vector(int4 v) {}
    __kernel void alias(real k) {}
    __kernel void alias_pointer(input p) {}
    __kernel void record(triple t) {}
    __kernel void bytes(__global uchar* p) {}
    __kernel void floats(__global float* p) {}
    __kernel void quads(__global uchar4* p, int step, int offset) {}
    __kernel void triples(__global uchar3* p) {}
    __kernel void constant_image(__global const uchar* p) {}
    __kernel void table(__constant uchar* p) {}
    __kernel void tile(__local uchar* p) {}
    __kernel void texture(__read_only image2d_t t) {}
    __kernel void float_step(__global uchar* p, float step, int offset) {}
    __kernel void two(__global const uchar* src, int src_step, int src_offset,
                      __global uchar* dst, int dst_step, int dst_offset) {}
    __kernel __attribute__((reqd_work_group_size(4, 2, 1))) void fixed(float k) {}";

#[track_caller]
fn refused(launch: Launch<'_>, parts: &[&str]) {
    assert_error(unsafe { launch.run() }, parts);
}

#[track_caller]
fn accepted(launch: Launch<'_>) {
    unsafe { launch.run() }.unwrap();
}

/// A launch of one work-item, for the length of the statement.
macro_rules! launch {
    ($name:literal) => {
        kernel(SOURCE, $name).launch().global([1])
    };
}

#[test]
fn small_counts_are_checked() {
    refused(launch!("scalar"), &["kernel `scalar`", "1 parameters", "fill 0", "scalar(float k)"]);
    refused(launch!("scalar").arg(1f32).arg(1f32), &["fill 2"]);
    refused(launch!("quads").read(&sample(1, CV_8UC4)), &["3 parameters", "fill 5"]);
    refused(launch!("scalar").arg(1f32).read_ptr(&gray(1).roi(REGION).unwrap()), &["fill 2"]);
}

#[test]
fn small_values_are_checked() {
    let standard = "kernel `scalar`, parameter 1 `k`: declared `float`, given `f64`";
    refused(launch!("scalar").arg(1.5), &[standard]);
    refused(launch!("scalar").arg(1), &["declared `float`, given `i32`"]);
    refused(launch!("vector").arg([1f32; 4]), &["declared `int4`, given `[f32; 4]`"]);
    refused(launch!("vector").arg([1; 3]), &["declared `int4`, given `[i32; 3]`"]);
    refused(launch!("vector").arg([1u32; 4]), &["given `[u32; 4]`"]);
    refused(launch!("alias").arg(1), &["declared `real (float)`, given `i32`"]);
    refused(launch!("record").arg([1f32; 2]), &["`triple`", "8 bytes", "has 12"]);
    refused(launch!("float_step").read_no_size(&gray(1)), &["parameter 2", "the step of `p`"]);
    accepted(launch!("alias").arg(1f32));
}

#[test]
fn small_address_spaces_are_checked() {
    let mut texture = Image2D::new(SIZE, CV_8UC4, &context()).unwrap();
    refused(launch!("bytes").arg(0u64), &["declared `__global uchar*`, given `u64`"]);
    refused(launch!("bytes").local_memory::<u8>(4), &["given local memory for 4 of `u8`"]);
    refused(launch!("bytes").constant(&[1u8]), &["given a read-only slice"]);
    refused(launch!("bytes").image2d(&texture), &["given an Image2D"]);
    refused(launch!("tile").read_ptr(&gray(1)), &["`__local uchar*`", "a 13x7 8UC1 image"]);
    refused(launch!("tile").null(), &["null pointer"]);
    refused(launch!("tile").local_memory::<f32>(4), &["`f32`"]);
    refused(launch!("tile").local_memory::<u8>(0), &["for 0 of"]);
    refused(launch!("table").constant::<u8>(&[]), &["slice of 0"]);
    refused(launch!("scalar").read_ptr(&gray(1)), &["declared `float`, given a 13x7 8UC1 image"]);
    refused(launch!("texture").read_ptr(&gray(1)), &["`__read_only image2d_t`"]);
    refused(launch!("texture").image2d_mut(&mut texture), &["an Image2D to write"]);
}

#[test]
fn small_const_pointers_are_not_outputs() {
    let reason = "as an output, but the pointer is const";
    refused(
        launch!("constant_image").write_ptr(&mut gray(1)),
        &["`__global const uchar*`", reason],
    );
    refused(launch!("table").read_write_ptr(&mut gray(1)), &["`__constant uchar*`", reason]);
    refused(launch!("constant_image").buffer_mut(&mut buffer_of(&[0u8], &context())), &[reason]);
    refused(launch!("alias_pointer").write_ptr(&mut sample(1, CV_32FC1)), &[reason]);
}

#[test]
fn small_typed_pointers_are_checked_against_the_pixels() {
    refused(launch!("floats").read_ptr(&gray(1)), &["`__global float*`", "8UC1", "depth differs"]);
    refused(launch!("alias_pointer").read_ptr(&gray(1)), &["float", "depth differs"]);
    refused(launch!("floats").buffer(&buffer_of(&[0], &context())), &["a buffer of `i32`"]);
    refused(launch!("triples").read_ptr(&sample(1, CV_8UC3)), &["uchar3*", "four slots", "vload3"]);
    refused(launch!("quads").read_no_size(&sample(1, CV_8UC3)), &["channel count differs"]);
    refused(launch!("quads").read_no_size(&gray(1)), &["step 13", "multiples of the 4 bytes"]);
    accepted(launch!("floats").read_ptr(&sample(1, CV_32FC4)));
    accepted(launch!("bytes").read_ptr(&sample(1, CV_32FC4)));
}

#[test]
fn small_stated_pixel_types_hold_for_every_launch() {
    let bytes = kernel(SOURCE, "bytes").with_pixel_type("p", CV_8UC1).unwrap();
    accepted(bytes.launch().write_ptr(&mut gray(1)));
    let message = "kernel `bytes`, parameter 1 `p`: declared `8UC1`, given a 13x7 8UC3 image";
    refused(bytes.clone().launch().write_ptr(&mut sample(1, CV_8UC3)), &[message]);
    assert_error(bytes.with_pixel_type("q", CV_8UC1), &["`q` is not an image parameter"]);
    assert_error(kernel(SOURCE, "scalar").with_pixel_type("k", CV_8UC1), &["not an image"]);
}

#[test]
fn small_images_are_not_both_source_and_destination() {
    context();
    let mut image = upload(&gray(1));
    let alias = UMat::copy(&image).unwrap();
    let race = ["`src` and `dst` share pixels", "allow_overlap()"];
    refused(launch!("two").read_no_size(&alias).write_no_size(&mut image), &race);
    accepted(launch!("two").read_no_size(&alias).write_no_size(&mut image).allow_overlap());

    let left = alias.roi(Rect::new(0, 0, 6, 7)).unwrap();
    let mut touching = image.roi_mut(Rect::new(5, 6, 6, 1)).unwrap();
    refused(launch!("two").read_no_size(&left).write_no_size(&mut touching), &race);
    let mut beside = image.roi_mut(Rect::new(6, 0, 6, 7)).unwrap();
    accepted(launch!("two").read_no_size(&left).write_no_size(&mut beside));
}

#[test]
fn small_sizes_are_checked() {
    let (any, fixed) = (kernel(SOURCE, "scalar"), kernel(SOURCE, "fixed"));
    let (any, fixed) = (|| any.launch().arg(1f32), || fixed.launch().arg(1f32));
    let most = context().device().max_work_group_size;
    refused(any(), &["call global()"]);
    for global in [&[][..], &[0], &[4, 0], &[1; 4]] {
        refused(any().global(global), &["1 to 3 positive numbers"]);
    }
    refused(any().global([usize::MAX]).round_up(), &["past the limit"]);
    refused(any().global([8, 8]).local([8]), &["as long as the global size"]);
    refused(any().global([8]).local([0]), &["must be positive"]);
    refused(any().global([9]).local([4]), &["not a multiple", "round_up()"]);
    refused(any().global([most, 2]).local([most, 2]), &["device's limits", &most.to_string()]);
    refused(fixed().global([8, 8]).local([2, 4]), &["requires a work-group of [4, 2, 1]"]);
    refused(fixed().global([8]).round_up(), &["requires a work-group of [4, 2, 1]"]);
}

#[test]
fn small_launches_past_the_memory_limits_are_refused() {
    let ctx = context();
    let local = ctx.device().local_memory as usize;
    for bytes in [local + 1, usize::MAX] {
        refused(launch!("tile").local_memory::<u8>(bytes), &["local memory", &local.to_string()]);
    }
    accepted(launch!("tile").local_memory::<u8>(local / 2));
    let constant = ctx.device().max_constant_buffer as usize;
    refused(
        launch!("table").constant(&vec![0u8; constant + 1]),
        &[&format!("limit of {constant}")],
    );
}

#[test]
fn small_modifiers_follow_what_they_modify() {
    refused(launch!("scalar").arg(1f32).scale(2, 1), &["scale()"]);
    refused(launch!("bytes").read_ptr(&gray(1)).scale(1, 0), &["positive"]);
    refused(launch!("quads").read_no_size(&gray(1)).packed(), &["packed() follows"]);
    refused(launch!("scalar").reinterpret().arg(1f32), &["reinterpret() follows"]);
    refused(launch!("bytes").write_ptr(&mut UMat::new_def()), &["parameter 1 `p` is empty"]);
}

#[test]
fn checks_hold_for_a_program_from_the_disk_cache() {
    let folder = tempfile::tempdir().unwrap();
    let cache = ("CVCL_CACHE_DIR", folder.path().to_str().unwrap());
    in_new_processes(
        &[&[cache, ("ORIGIN", "Compiler")], &[cache, ("ORIGIN", "DiskCache")]],
        || {
            let origin = context().program(SOURCE).build().unwrap().origin();
            assert_eq!(format!("{origin:?}"), std::env::var("ORIGIN").unwrap());
            small_counts_are_checked();
            small_values_are_checked();
            small_address_spaces_are_checked();
            small_const_pointers_are_not_outputs();
            small_typed_pointers_are_checked_against_the_pixels();
            small_sizes_are_checked();
            small_launches_past_the_memory_limits_are_refused();
        },
    );
}
