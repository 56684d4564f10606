//! The one-call entry point: its forms, its refusals and its macros.

mod support;

use anyhow::Result;
use cvcl::{scan_kernel, scan_kernel_into};
use fastrand::Rng;
use opencv::core::{self, CV_8UC1, CV_8UC3, CV_8UC4, CV_32FC1, Mat, Rect, Scalar, Size, UMat};
use opencv::prelude::*;
use support::fixtures::*;
use support::*;

/// Each form adds `x + 3y`, so that a shifted or transposed image shows.
const FORMS: &str = "
    #define AT(image, step, offset) image[offset + y * step + x]
    #define GUARD(rows, cols) \
        int x = get_global_id(0), y = get_global_id(1); if (x >= cols || y >= rows) return
    #define IN __global const uchar*
    #define OUT __global uchar*

    __kernel void size_last(IN src, int src_step, int src_offset,
                            OUT dst, int dst_step, int dst_offset, int rows, int cols) {
        GUARD(rows, cols);
        AT(dst, dst_step, dst_offset) = AT(src, src_step, src_offset) + x + 3 * y;
    }
    __kernel void size_first(IN srcptr, int srcStep, int srcOffset, int height, int width,
                             OUT dstptr, int dstStep, int dstOffset) {
        GUARD(height, width);
        AT(dstptr, dstStep, dstOffset) = AT(srcptr, srcStep, srcOffset) + x + 3 * y;
    }
    __kernel void both_sizes(IN src, int src_step, int src_offset, int src_rows, int src_cols,
                             OUT dst, int dst_step, int dst_offset, int dst_rows, int dst_cols) {
        GUARD(min(src_rows, dst_rows), min(src_cols, dst_cols));
        AT(dst, dst_step, dst_offset) = AT(src, src_step, src_offset) + x + 3 * y;
    }
    __kernel void in_place(OUT img, int step, int offset, int rows, int cols) {
        GUARD(rows, cols);
        AT(img, step, offset) += x + 3 * y;
    }
    __kernel void width_height(IN src, OUT dst, uint width, uint height) {
        GUARD(height, width);
        AT(dst, width, 0) = AT(src, width, 0) + x + 3 * y;
    }
    __kernel void rows_cols(IN src, OUT dst, int rows, int cols) {
        GUARD(rows, cols);
        AT(dst, cols, 0) = AT(src, cols, 0) + x + 3 * y;
    }";

const FORM_NAMES: [&str; 6] =
    ["size_last", "size_first", "both_sizes", "in_place", "width_height", "rows_cols"];

fn ramped(source: &Mat) -> Mat {
    let (mut result, cols) = (source.clone(), source.cols() as usize);
    for (index, value) in result.data_bytes_mut().unwrap().iter_mut().enumerate() {
        *value = value.wrapping_add((index % cols + 3 * (index / cols)) as u8);
    }
    result
}

/// Every form, from and to regions of both kinds of image.
fn check_forms(random: &mut Rng, size: Size) -> Result<()> {
    let ctx = context();
    let margin = random.choice([0, 5]).unwrap();
    let [(parent, from), (background, to)] = [(); 2].map(|()| {
        let (parent, region) = placement(random, size, margin);
        (noise(random, parent, CV_8UC1), region)
    });
    let (device_parent, expected) = (upload(&parent), ramped(&crop(&parent, from)));
    let (host, device) = (parent.roi(from)?, device_parent.roi(from)?);
    let expected_whole = pasted(&background, &expected, to);
    for name in FORM_NAMES {
        let case = format!("{name} from {from:?} to {to:?}");
        let (mut on_host, mut on_device) = (background.clone(), upload(&background));
        unsafe {
            assert_same(&scan_kernel(&host, FORMS, name, &ctx)?, &expected, &case);
            assert_same(&scan_kernel(&device, FORMS, name, &ctx)?, &expected, &case);
            scan_kernel_into(&device, &mut on_host.roi_mut(to)?, FORMS, name, &ctx)?;
            scan_kernel_into(&host, &mut on_device.roi_mut(to)?, FORMS, name, &ctx)?;
        }
        assert_same(&on_host, &expected_whole, &case);
        assert_same(&on_device, &expected_whole, &case);
        assert_same(&device_parent, &parent, &case);
    }
    Ok(())
}

#[test]
fn small_images_go_through_every_form() -> Result<()> {
    let mut random = Rng::with_seed(1);
    let sizes = [(1, 1), (1, 5), (5, 1), (13, 7), (8, 4)];
    sizes.into_iter().try_for_each(|size| check_forms(&mut random, size.into()))
}

#[test]
fn random_sizes_and_regions_go_through_every_form() -> Result<()> {
    let mut random = Rng::with_seed(2);
    (0..40).try_for_each(|_| {
        let size = Size::new(random.i32(1..500), random.i32(1..400));
        check_forms(&mut random, size)
    })
}

#[test]
fn small_sources_that_overlap_their_destination_are_read_as_they_were() -> Result<()> {
    let ctx = context();
    let shifted = Rect { x: REGION.x + 1, y: REGION.y + 1, ..REGION };
    for name in FORM_NAMES {
        let mut image = upload(&gray(1));
        let alias = UMat::copy(&image)?;
        let (source, mut destination) = (alias.roi(REGION)?, image.roi_mut(shifted)?);
        unsafe { scan_kernel_into(&source, &mut destination, FORMS, name, &ctx)? };
        assert_same(&alias, &pasted(&gray(1), &ramped(&crop(&gray(1), REGION)), shifted), name);
    }
    Ok(())
}

const FIRST_ROW: &str = "
    __kernel void first_row(__global const uchar* src, __global uchar* dst, int rows, int cols) {
        if (get_global_id(1) == 0) dst[get_global_id(0)] = src[get_global_id(0)];
    }";

#[test]
fn small_unwritten_pixels_are_zero_in_a_new_image_and_kept_in_the_callers() -> Result<()> {
    let (ctx, source) = (context(), gray(1));
    let row = Rect::new(0, 0, SIZE.width, 1);
    let over = |background: &Mat| pasted(background, &crop(&source, row), row);
    let zeros = mapped(&source, |_: u8| 0);
    for _ in 0..10 {
        // Leaves freed and scratch memory dirty, for the next image to be given.
        let (mut on_host, mut on_device) = (gray(2), upload(&gray(2)));
        unsafe { scan_kernel_into(&source, &mut on_host, FIRST_ROW, "first_row", &ctx)? };
        unsafe { scan_kernel_into(&source, &mut on_device, FIRST_ROW, "first_row", &ctx)? };
        assert_same(&on_host, &over(&gray(2)), "the caller's Mat");
        assert_same(&on_device, &over(&gray(2)), "the caller's UMat");
        drop((on_host, on_device));

        let on_device = unsafe { scan_kernel(&upload(&source), FIRST_ROW, "first_row", &ctx)? };
        let on_host = unsafe { scan_kernel(&source, FIRST_ROW, "first_row", &ctx)? };
        assert_same(&on_device, &over(&zeros), "a new UMat");
        assert_same(&on_host, &over(&zeros), "a new Mat");
    }
    Ok(())
}

#[test]
fn small_failed_calls_leave_no_uninitialised_destination() -> Result<()> {
    let colour_only = kernel(INVERT, "invert").with_pixel_type("src", CV_8UC3)?;
    let mut destination = Mat::default();
    assert_error(unsafe { colour_only.scan().run(&gray(1), &mut destination) }, &["8UC3"]);
    assert!(destination.empty());
    Ok(())
}

#[test]
fn small_destinations_may_differ_in_size_and_type() -> Result<()> {
    const HALVE: &str = "
        __kernel void halve(__global const uchar* src, int src_step, int src_offset,
                            __global uchar* dst, int dst_step, int dst_offset, int rows, int cols) {
            int x = get_global_id(0), y = get_global_id(1);
            float3 colour = CVCL_TO_FLOAT(CVCL_LOAD(src, src_step, src_offset, 2 * x, 2 * y));
            CVCL_STORE(colour.x - colour.z, dst, dst_step, dst_offset, x, y);
        }";
    let (ctx, source) = (context(), sample(1, CV_8UC3));
    let mut halved = ctx.zeros(Size::new(7, 4), CV_32FC1)?;
    unsafe { scan_kernel_into(&source, &mut halved, HALVE, "halve", &ctx)? };
    let halved = download(&halved);
    for (x, y) in (0..7).flat_map(|x| (0..4).map(move |y| (x, y))) {
        let [blue, _, red] = source.at_2d::<core::Vec3b>(2 * y, 2 * x)?.0.map(f32::from);
        assert_eq!(*halved.at_2d::<f32>(y, x)?, blue - red);
    }
    Ok(())
}

const UNCERTAIN: &str = "
    #define IN __global const uchar*
    #define OUT __global uchar*
    __kernel void five_ints(OUT img, int gain, int bias, int w, int h) {}
    __kernel void nameless(IN src, OUT dst, int a, int b) {}
    __kernel void extra(IN src, OUT dst, int rows, int cols, float gain) {}
    __kernel void output_first(OUT dst, IN src, int rows, int cols) {}
    __kernel void swapped(OUT out, OUT in, int rows, int cols) {}
    __kernel void cols_first(OUT img, int step, int offset, int cols, int rows) {}
    __kernel void no_offset(IN src, int src_step, OUT dst, int dst_step, int rows, int cols) {}
    __kernel void crossed(IN src, int dst_step, int dst_offset,
                          OUT dst, int src_step, int src_offset, int rows, int cols) {}
    __kernel void constant_image(IN img, int step, int offset, int rows, int cols) {}
    __kernel void no_image(int rows, int cols) {}

    __kernel void floats(__global const float* src, __global float* dst, int rows, int cols) {}
    __kernel void quads(__global const uchar4* src, __global uchar4* dst, int rows, int cols) {}
    __kernel void triples(__global const uchar3* src, __global uchar3* dst, int rows, int cols) {}
    __kernel void sources_size(IN src, int src_step, int src_offset,
                               OUT dst, int dst_step, int dst_offset, int src_rows, int src_cols) {}
    __kernel void destinations_size(IN src, int src_step, int src_offset, int dst_rows,
                                    int dst_cols, OUT dst, int dst_step, int dst_offset) {}";

#[test]
fn small_uncertain_signatures_are_refused_with_the_accepted_forms() {
    let ctx = context();
    for (name, reason) in [
        ("five_ints", "`int gain`"),
        ("nameless", "`int a`"),
        ("extra", "`float gain`"),
        ("output_first", "`dst` stands in the source's place"),
        ("swapped", "`out` stands in the source's place"),
        ("cols_first", "offset, cols, rows"),
        ("no_offset", "pointer, step, pointer"),
        ("crossed", "`dst_step` stands in the source's place"),
        ("constant_image", "is const"),
        ("no_image", "[rows, cols]"),
    ] {
        let result = unsafe { scan_kernel(&gray(1), UNCERTAIN, name, &ctx) };
        assert_error(result, &[name, reason, "(src, dst, width, height)"]);
    }
}

#[test]
fn small_images_that_do_not_suit_the_form_are_refused() {
    let ctx = context();
    let scan = |typ, source, name| unsafe { scan_kernel(&sample(1, typ), source, name, &ctx) };
    assert_error(scan(CV_8UC1, UNCERTAIN, "floats"), &["float", "8UC1"]);
    assert_error(scan(CV_8UC3, UNCERTAIN, "quads"), &["uchar4", "8UC3"]);
    assert_error(scan(CV_8UC3, UNCERTAIN, "triples"), &["uchar3", "vload3"]);
    assert_error(scan(CV_32FC1, FORMS, "rows_cols"), &["uchar", "32FC1"]);
    assert!(scan(CV_8UC4, UNCERTAIN, "quads").is_ok());

    for (source, name, reason) in [
        (FORMS, "in_place", "works in place"),
        (FORMS, "rows_cols", "one size for both"),
        (UNCERTAIN, "sources_size", "one size for both"),
        (UNCERTAIN, "destinations_size", "one size for both"),
    ] {
        assert!(scan(CV_8UC1, source, name).is_ok(), "{name}");
        let mut smaller = crop(&gray(2), REGION);
        let result = unsafe { scan_kernel_into(&gray(1), &mut smaller, source, name, &ctx) };
        assert_error(result, &[reason, "13x7", "7x4"]);
    }
}

#[test]
fn small_tiled_kernels_must_state_their_work_group() -> Result<()> {
    const SOURCE: &str = "
        #define TILED(name) \
        void name(__global uchar* img, int step, int offset, int rows, int cols) { \
            __local int tile[8][8]; \
            int x = get_global_id(0), y = get_global_id(1); \
            int i = get_local_id(0), j = get_local_id(1); \
            bool is_inside = x < cols && y < rows; \
            tile[i][j] = is_inside ? img[offset + y * step + x] : 0; \
            barrier(CLK_LOCAL_MEM_FENCE); \
            if (is_inside) img[offset + y * step + x] = tile[0][j]; }
        __kernel TILED(unstated)
        __kernel __attribute__((reqd_work_group_size(8, 8, 1))) TILED(stated)";
    let (ctx, source) = (context(), gray(1));
    let unstated = unsafe { scan_kernel(&source, SOURCE, "unstated", &ctx) };
    assert_error(unstated, &["`unstated`", "reqd_work_group_size"]);
    let result = unsafe { scan_kernel(&source, SOURCE, "stated", &ctx)? };
    for (row, before) in result.data_bytes()?.chunks(13).zip(source.data_bytes()?.chunks(13)) {
        assert_eq!(row, Vec::from_iter((0..13).map(|x| before[x / 8 * 8])));
    }
    Ok(())
}

#[test]
fn small_further_parameters_take_values_by_name() -> Result<()> {
    const SOURCE: &str = "
        __kernel void mix2(uchar2 keys, __global const uchar* src, __global uchar* dst,
                           int rows, int cols, float gain) {
            int i = get_global_id(1) * cols + get_global_id(0);
            dst[i] = (src[i] ^ keys.x) + keys.y * (int)gain;
        }";
    let (mix, source) = (kernel(SOURCE, "mix2"), gray(1));
    let expected = mapped(&source, |value: u8| (value ^ 5).wrapping_add(14));
    for scan in [
        mix.scan().arg("gain", 2f32).arg("keys", [5u8, 7]),
        mix.scan().parse_arg("keys", "5, 7")?.parse_arg("gain", "2")?,
    ] {
        let mut result = UMat::new_def();
        unsafe { scan.run(&source, &mut result)? };
        assert_same(&result, &expected, "named values");
    }
    let run = |scan: cvcl::Scan| unsafe { scan.run(&source, &mut Mat::default()) };
    let with_keys = mix.scan().arg("keys", [5u8, 7]);
    assert_error(run(with_keys.clone().arg("gain", 2)), &["declared `float`, given `i32`"]);
    assert_error(run(with_keys.clone().arg("bias", 2)), &["no parameter `bias`"]);
    assert_error(run(with_keys.arg("keys", [1u8, 1])), &["two values"]);
    for (name, text) in [("keys", "5"), ("keys", "5,256"), ("gain", "1e99"), ("src", "0")] {
        assert_error(mix.scan().parse_arg(name, text), &[name, "not a value of that type"]);
    }
    Ok(())
}

#[test]
fn a_source_is_compiled_once() -> Result<()> {
    let ctx = other_context();
    let source = format!("// No CVCL_T, and no #include.{FORMS}");
    for (name, typ) in FORM_NAMES[..4].iter().cycle().zip([CV_8UC1, core::CV_8SC1].repeat(12)) {
        unsafe { scan_kernel(&sample(1, typ), &source.clone(), name, &ctx)? };
    }
    assert_eq!(ctx.programs_built(), 1);
    Ok(())
}

/// It first defines the names that cv::ocl kernels often do.
const AFFINE: &str = "
    #define T nonsense
    #define T1 nonsense
    #define cn nonsense
    #define CN nonsense
    #define TSIZE nonsense
    #define loadpix(addr) nonsense
    #define storepix(value, addr) nonsense
    #define noconvert
    #define convert_ nonsense
    #undef vload
    #define vload nonsense
    #undef vstore
    #define vstore nonsense
    #define pixel nonsense
    #define size nonsense
    __kernel void affine(__global const uchar* src, int src_step, int src_offset,
                         __global uchar* dst, int dst_step, int dst_offset, int rows, int cols) {
        int x = get_global_id(0), y = get_global_id(1);
        CVCL_T before = CVCL_LOAD(src, src_step, src_offset, x, y);
        CVCL_FLOAT after = CVCL_TO_FLOAT(before) * 1.5f - CVCL_CN;
        CVCL_STORE(CVCL_SATURATE(after), dst, dst_step, dst_offset, x, y);
    }";

/// The values are multiples of 1/2 below 2^11, so that every type computes them exactly.
fn check_macros(from: i32, to: i32, channels: i32) -> Result<()> {
    let (mut source, mut expected) = (Mat::default(), Mat::default());
    sample(1, core::CV_MAKETYPE(core::CV_8U, channels)).convert_to(
        &mut source,
        from,
        1.0,
        -60.0,
    )?;
    source.roi(REGION)?.convert_to(&mut expected, to, 1.5, -f64::from(channels))?;
    let mut result =
        upload(&Mat::new_size_with_default(REGION.size(), expected.typ(), Scalar::all(0.0))?);
    let source = upload(&source);
    unsafe { scan_kernel_into(&source.roi(REGION)?, &mut result, AFFINE, "affine", &context())? };
    assert_same(&result, &expected, &format!("depth {from} to {to}, {channels} channels"));
    Ok(())
}

#[test]
fn small_images_of_every_depth_share_one_source() -> Result<()> {
    let channels = [3, 1, 4, 2].into_iter().cycle();
    (core::CV_8U..=core::CV_16F)
        .zip(channels)
        .try_for_each(|(depth, n)| check_macros(depth, depth, n))
}

#[test]
fn small_images_change_depth_through_the_macros() -> Result<()> {
    check_macros(core::CV_16F, core::CV_8U, 1)?;
    check_macros(core::CV_16S, core::CV_16F, 3)?;
    check_macros(core::CV_8U, core::CV_64F, 8)
}

#[test]
fn small_sources_without_macros_take_any_channel_count() -> Result<()> {
    let source = format!("// Rows include every channel.{}", INVERT.replace("+ x]", "+ 5 * x]"));
    let five = Mat::new_rows_cols_with_default(2, 1, core::CV_MAKETYPE(core::CV_8U, 5), 0.into())?;
    let result = unsafe { scan_kernel(&five, &source, "invert", &context())? };
    assert_eq!(result.data_bytes()?, [255, 0, 0, 0, 0].repeat(2));
    Ok(())
}
