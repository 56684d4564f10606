//! Copies to and from buffers and textures.

use anyhow::Result;
use cvcl::gl::WindowSystem;
use cvcl::gl::glow::{self, HasContext};
use fastrand::Rng;
use opencv::core::{self, CV_8UC1, CV_8UC3, CV_8UC4, CV_16UC3, Mat, Size, UMat};
use opencv::imgproc;
use opencv::prelude::*;

use crate::objects::*;
use crate::support::fixtures::{REGION, SIZE, crop, gray, invert, inverted, pasted, sample, stall};
use crate::support::{assert_same, context, download, noise, placement, process, upload};

/// A depth, whether shaders see integers, and the formats for one to four channels.
const FORMATS: [(i32, bool, [u32; 4]); 9] = {
    use glow::*;
    [
        (core::CV_8U, false, [R8, RG8, RGB8, RGBA8]),
        (core::CV_16U, false, [R16, RG16, RGB16, RGBA16]),
        (core::CV_16F, false, [R16F, RG16F, RGB16F, RGBA16F]),
        (core::CV_32F, false, [R32F, RG32F, RGB32F, RGBA32F]),
        (core::CV_8U, true, [R8UI, RG8UI, RGB8UI, RGBA8UI]),
        (core::CV_16U, true, [R16UI, RG16UI, RGB16UI, RGBA16UI]),
        (core::CV_8S, true, [R8I, RG8I, RGB8I, RGBA8I]),
        (core::CV_16S, true, [R16I, RG16I, RGB16I, RGBA16I]),
        (core::CV_32S, true, [R32I, RG32I, RGB32I, RGBA32I]),
    ]
};

const SIZES: [Size; 3] = [Size::new(1, 1), Size::new(13, 7), Size::new(1, 5)];

/// Random bits would make halves that are not numbers.
fn finite_noise(random: &mut Rng, size: Size, depth: i32, channels: i32) -> Result<Mat> {
    let made_as = if depth == core::CV_16F { core::CV_32F } else { depth };
    let mut image = Mat::default();
    noise(random, size, core::CV_MAKETYPE(made_as, channels)).convert_to_def(&mut image, depth)?;
    Ok(image)
}

#[track_caller]
fn assert_bytes(actual: &Mat, expected: &Mat, case: &str) {
    assert_eq!((actual.typ(), actual.size().unwrap()), (expected.typ(), expected.size().unwrap()));
    assert!(actual.data_bytes().unwrap() == expected.data_bytes().unwrap(), "{case}");
}

#[test]
fn regions_of_every_type_reach_a_texture_and_come_back() -> Result<()> {
    let (ctx, gl, mut random) = (context(), headless(), Rng::with_seed(1));
    assert_eq!(gl.window_system(), WindowSystem::Egl);
    for (depth, is_integer, formats) in FORMATS {
        for ((channels, format), size) in (1..).zip(formats).flat_map(|f| SIZES.map(|s| (f, s))) {
            let case = format!("{size:?} in {format:#x}");
            let (whole, region) = placement(&mut random, size, 3);
            let parent = finite_noise(&mut random, whole, depth, channels)?;
            let image = crop(&parent, region);
            let [from_device, from_host] = [(); 2].map(|()| new_texture(&gl, size, format));
            gl.copy_to_texture(&upload(&parent).roi(region)?, from_device, &ctx)?;
            gl.copy_to_texture(&parent.roi(region)?, from_host, &ctx)?;
            for texture in [from_device, from_host] {
                let seen = read_pixels(&gl, texture, size, image.typ(), is_integer);
                assert_bytes(&seen, &in_gl_order(&image), &case);
            }

            let mut host = finite_noise(&mut random, whole, depth, channels)?;
            let (mut device, expected) = (upload(&host), pasted(&host, &image, region));
            gl.copy_from_texture(from_host, &mut device.roi_mut(region)?, &ctx)?;
            gl.copy_from_texture(from_host, &mut host.roi_mut(region)?, &ctx)?;
            assert_bytes(&download(&device), &expected, &case);
            assert_bytes(&host, &expected, &case);
        }
    }
    Ok(())
}

#[test]
fn three_channels_fill_an_opaque_texture_of_four() -> Result<()> {
    let (ctx, gl, image) = (context(), headless(), sample(1, CV_8UC3));
    let (mut expected, mut back) = (Mat::default(), UMat::new_def());
    imgproc::cvt_color_def(&image, &mut expected, imgproc::COLOR_BGR2BGRA)?;
    for format in [glow::RGBA8, glow::SRGB8_ALPHA8] {
        let texture = new_texture(&gl, SIZE, format);
        gl.copy_to_texture(&upload(&image), texture, &ctx)?;
        let seen = read_pixels(&gl, texture, SIZE, CV_8UC4, false);
        assert_same(&seen, &in_gl_order(&expected), "the texture");
        gl.copy_from_texture(texture, &mut back, &ctx)?;
        assert_same(&back, &expected, "read back");
    }
    Ok(())
}

#[test]
fn what_opengl_drew_in_an_unsized_texture_is_read_as_bgr() -> Result<()> {
    let (ctx, gl, mut image) = (context(), headless(), Mat::default());
    let api = gl.glow();
    // SAFETY: the context is current, and no call takes a pointer.
    let texture = unsafe {
        let (texture, none) = (api.create_texture().unwrap(), glow::PixelUnpackData::Slice(None));
        let (target, rgb) = (glow::TEXTURE_2D, glow::RGB);
        api.bind_texture(target, Some(texture));
        api.tex_image_2d(target, 0, rgb as i32, 3, 2, 0, rgb, glow::UNSIGNED_BYTE, none);
        attach(&gl, texture.0.get());
        api.clear_color(1.0, 0.2, 0.0, 1.0);
        api.clear(glow::COLOR_BUFFER_BIT);
        texture.0.get()
    };
    gl.copy_from_texture(texture, &mut image, &ctx)?;
    assert_eq!((image.typ(), image.size()?), (CV_8UC3, Size::new(3, 2)));
    assert_eq!(image.data_bytes()?, [0, 51, 255].repeat(6));
    Ok(())
}

#[test]
fn a_buffer_holds_packed_rows_and_keeps_its_tail() -> Result<()> {
    let (ctx, gl) = (context(), headless());
    for typ in [CV_8UC1, CV_8UC3, CV_16UC3, core::CV_32FC4, core::CV_64FC2] {
        let (parent, size) = (sample(1, typ), REGION.size());
        let image = crop(&parent, REGION);
        let expected = [image.data_bytes()?, &[7; 5]].concat();
        let [from_device, from_host] = [(); 2].map(|()| new_buffer(&gl, &vec![7; expected.len()]));
        gl.copy_to_buffer(&upload(&parent).roi(REGION)?, from_device, &ctx)?;
        gl.copy_to_buffer(&parent.roi(REGION)?, from_host, &ctx)?;
        assert_eq!(buffer_bytes(&gl, from_device), expected);
        assert_eq!(buffer_bytes(&gl, from_host), expected);

        let (buffer, background) = (new_buffer(&gl, &expected), sample(2, typ));
        let (mut device, mut pinned) = (upload(&background), ctx.pinned(size, typ)?);
        gl.copy_from_buffer(buffer, size, typ, &mut device.roi_mut(REGION)?, &ctx)?;
        gl.copy_from_buffer(buffer, size, typ, &mut pinned, &ctx)?;
        assert_same(&device, &pasted(&background, &image, REGION), "a region");
        assert_same(&pinned, &image, "pinned memory");
    }
    Ok(())
}

#[test]
fn a_copy_comes_after_queued_work() {
    process::in_both_memory_modes(|ctx| {
        let (gl, source, mut result) = (headless(), upload(&gray(1)), upload(&gray(2)));
        let texture = new_texture(&gl, SIZE, glow::R8);
        stall(ctx);
        invert(&source, &mut result, ctx)?;
        gl.copy_to_texture(&result, texture, ctx)?;
        assert_same(&read_pixels(&gl, texture, SIZE, CV_8UC1, false), &inverted(&gray(1)), "late");
        Ok(())
    });
}

#[test]
fn the_callers_state_neither_changes_nor_matters() -> Result<()> {
    const PACK_INVERT_MESA: u32 = 0x8758;
    let (ctx, gl, image) = (context(), headless(), sample(1, CV_16UC3));
    let [texture, other_texture] = [(); 2].map(|()| new_texture(&gl, SIZE, glow::RGB16));
    let [buffer, pack, unpack] = [(); 3].map(|()| new_buffer(&gl, &[9; 1024]));
    let store = [
        ([glow::PACK_ALIGNMENT, glow::UNPACK_ALIGNMENT], 8),
        ([glow::PACK_ROW_LENGTH, glow::UNPACK_ROW_LENGTH], 50),
        ([glow::PACK_IMAGE_HEIGHT, glow::UNPACK_IMAGE_HEIGHT], 40),
        ([glow::PACK_SKIP_PIXELS, glow::UNPACK_SKIP_PIXELS], 3),
        ([glow::PACK_SKIP_ROWS, glow::UNPACK_SKIP_ROWS], 2),
        ([glow::PACK_SKIP_IMAGES, glow::UNPACK_SKIP_IMAGES], 1),
        ([glow::PACK_SWAP_BYTES, glow::UNPACK_SWAP_BYTES], 1),
        ([PACK_INVERT_MESA; 2], 1),
    ];
    let store = store.into_iter().flat_map(|(names, value)| names.map(|name| (name, value)));
    let bindings = [
        (glow::ACTIVE_TEXTURE, glow::TEXTURE3),
        (glow::TEXTURE_BINDING_2D, other_texture),
        (glow::PIXEL_PACK_BUFFER_BINDING, pack),
        (glow::PIXEL_UNPACK_BUFFER_BINDING, unpack),
    ];
    let api = gl.glow();
    // SAFETY: the context is current, and no call takes a pointer.
    unsafe {
        api.active_texture(glow::TEXTURE3);
        api.bind_texture(glow::TEXTURE_2D, native_texture(other_texture));
        api.bind_buffer(glow::PIXEL_PACK_BUFFER, native_buffer(pack));
        api.bind_buffer(glow::PIXEL_UNPACK_BUFFER, native_buffer(unpack));
        store.clone().for_each(|(name, value)| api.pixel_store_i32(name, value as i32));
    }

    let (mut from_texture, mut from_buffer) = (UMat::new_def(), Mat::default());
    gl.copy_to_texture(&upload(&image), texture, &ctx)?;
    gl.copy_from_texture(texture, &mut from_texture, &ctx)?;
    gl.copy_to_buffer(&from_texture, buffer, &ctx)?;
    gl.copy_from_buffer(buffer, SIZE, CV_16UC3, &mut from_buffer, &ctx)?;
    // This one fails with everything changed and the staging buffer mapped.
    assert!(gl.copy_from_texture(texture, &mut from_texture.roi_mut(REGION)?, &ctx).is_err());
    assert_same(&from_buffer, &image, "there and back");

    // SAFETY: as above, and each setting is one integer.
    unsafe {
        for (name, value) in store.clone().chain(bindings) {
            assert_eq!(api.get_parameter_i32(name) as u32, value, "setting {name:#x}");
        }
        store.for_each(|(name, value)| api.pixel_store_i32(name, (value == 8).into()));
        api.bind_buffer(glow::PIXEL_PACK_BUFFER, None);
    }
    assert_same(&read_pixels(&gl, texture, SIZE, CV_16UC3, false), &in_gl_order(&image), "seen");
    assert_eq!([pack, unpack].map(|name| buffer_bytes(&gl, name)), [[9; 1024]; 2]);
    Ok(())
}

/// Large enough for several cores to share the copy.
#[test]
fn a_full_frame_arrives_whole() -> Result<()> {
    let (ctx, gl, size) = (context(), headless(), Size::new(1921, 1081));
    let image = noise(&mut Rng::with_seed(1), size, CV_8UC3);
    let (mut device, mut host) = (UMat::new_def(), Mat::default());
    let [first, second] = [(); 2].map(|()| new_texture(&gl, size, glow::RGB8));
    gl.copy_to_texture(&image, first, &ctx)?;
    gl.copy_from_texture(first, &mut device, &ctx)?;
    gl.copy_to_texture(&device, second, &ctx)?;
    gl.copy_from_texture(second, &mut host, &ctx)?;
    assert_bytes(&read_pixels(&gl, second, size, CV_8UC3, false), &in_gl_order(&image), "seen");
    assert_bytes(&host, &image, "read back");
    Ok(())
}
