//! OpenGL objects, made and read without the crate's help.
//!
//! Every block here is sound for one reason: the context is current, and each slice holds all that
//! its call transfers.

use std::num::NonZeroU32;

use cvcl::gl::Gl;
use cvcl::gl::glow::{self, HasContext, NativeBuffer, NativeFramebuffer, NativeTexture};
use opencv::core::{self, Mat, Scalar, Size};
use opencv::prelude::*;

use crate::headless::Headless;

/// A new context, current on this thread.
pub fn headless() -> Gl {
    Headless::new().expect("the tests need Mesa's EGL");
    Gl::current().unwrap()
}

pub fn new_texture(gl: &Gl, size: Size, format: u32) -> u32 {
    let api = gl.glow();
    // SAFETY: see above.
    unsafe {
        let texture = api.create_texture().unwrap();
        api.bind_texture(glow::TEXTURE_2D, Some(texture));
        api.tex_storage_2d(glow::TEXTURE_2D, 1, format, size.width, size.height);
        assert_eq!(api.get_error(), glow::NO_ERROR);
        texture.0.get()
    }
}

pub fn new_buffer(gl: &Gl, bytes: &[u8]) -> u32 {
    let api = gl.glow();
    // SAFETY: see above.
    unsafe {
        let buffer = api.create_buffer().unwrap();
        api.bind_buffer(glow::ARRAY_BUFFER, Some(buffer));
        api.buffer_data_u8_slice(glow::ARRAY_BUFFER, bytes, glow::DYNAMIC_DRAW);
        buffer.0.get()
    }
}

pub fn native_buffer(name: u32) -> Option<NativeBuffer> {
    NonZeroU32::new(name).map(NativeBuffer)
}

pub fn native_texture(name: u32) -> Option<NativeTexture> {
    NonZeroU32::new(name).map(NativeTexture)
}

pub fn buffer_bytes(gl: &Gl, name: u32) -> Vec<u8> {
    let (api, target) = (gl.glow(), glow::ARRAY_BUFFER);
    // SAFETY: see above.
    unsafe {
        api.bind_buffer(target, native_buffer(name));
        let mut bytes = vec![0; api.get_buffer_parameter_i32(target, glow::BUFFER_SIZE) as usize];
        api.get_buffer_sub_data(target, 0, &mut bytes);
        bytes
    }
}

/// Binds a new framebuffer that draws to and reads from the texture.
pub fn attach(gl: &Gl, texture: u32) -> NativeFramebuffer {
    let (api, target, texture) = (gl.glow(), glow::FRAMEBUFFER, native_texture(texture));
    // SAFETY: see above.
    unsafe {
        let framebuffer = api.create_framebuffer().unwrap();
        api.bind_framebuffer(target, Some(framebuffer));
        api.framebuffer_texture_2d(target, glow::COLOR_ATTACHMENT0, glow::TEXTURE_2D, texture, 0);
        framebuffer
    }
}

/// The texture as a framebuffer sees it, in the order red, green, blue, alpha.
pub fn read_pixels(gl: &Gl, texture: u32, size: Size, typ: i32, is_integer: bool) -> Mat {
    let mut pixels = Mat::new_size_with_default(size, typ, Scalar::all(0.0)).unwrap();
    let formats = match is_integer {
        true => [glow::RED_INTEGER, glow::RG_INTEGER, glow::RGB_INTEGER, glow::RGBA_INTEGER],
        false => [glow::RED, glow::RG, glow::RGB, glow::RGBA],
    };
    let format = formats[pixels.channels() as usize - 1];
    let channel = match pixels.depth() {
        core::CV_8U => glow::UNSIGNED_BYTE,
        core::CV_8S => glow::BYTE,
        core::CV_16U => glow::UNSIGNED_SHORT,
        core::CV_16S => glow::SHORT,
        core::CV_32S => glow::INT,
        core::CV_16F => glow::HALF_FLOAT,
        _ => glow::FLOAT,
    };
    let (api, framebuffer) = (gl.glow(), attach(gl, texture));
    // SAFETY: see above.
    unsafe {
        api.pixel_store_i32(glow::PACK_ALIGNMENT, 1);
        let data = glow::PixelPackData::Slice(Some(pixels.data_bytes_mut().unwrap()));
        api.read_pixels(0, 0, size.width, size.height, format, channel, data);
        api.pixel_store_i32(glow::PACK_ALIGNMENT, 4);
        api.delete_framebuffer(framebuffer);
        assert_eq!(api.get_error(), glow::NO_ERROR);
    }
    pixels
}

/// BGR as RGB, and BGRA as RGBA.
pub fn in_gl_order(image: &Mat) -> Mat {
    let mut copy = image.clone();
    let (pixel, channel) = (copy.elem_size().unwrap(), copy.elem_size1());
    if copy.channels() >= 3 {
        for pixel in copy.data_bytes_mut().unwrap().chunks_mut(pixel) {
            (0..channel).for_each(|byte| pixel.swap(byte, 2 * channel + byte));
        }
    }
    copy
}
