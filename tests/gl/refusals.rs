//! Calls that cannot work, on the real drivers.

use anyhow::Result;
use cvcl::gl::glow::{self, HasContext};
use cvcl::gl::{Gl, Sharing};
use khronos_egl as egl;
use opencv::core::{CV_8UC1, CV_8UC3, CV_8UC4, CV_32FC4, Mat, Size};

use crate::headless::Headless;
use crate::objects::*;
use crate::support::fixtures::{SIZE, gray, other_context, sample};
use crate::support::{assert_error, context};

#[test]
fn a_device_without_the_extension_is_named() {
    let (ctx, gl) = (context(), headless());
    // SAFETY: the OpenGL context is never destroyed.
    let opened = unsafe { Sharing::open::<(), _>(&gl, |_| panic!("the hook needs a context")) };
    let lack = format!("{} lacks cl_khr_gl_sharing", ctx.device());
    assert_error(opened, &[&lack, "copy_to_texture"]);
}

#[test]
fn a_context_must_be_current() -> Result<()> {
    assert_error(Gl::current(), &["no usable OpenGL context", "EGL or GLX"]);
    let (ctx, first) = (context(), Headless::new()?);
    let gl = Gl::current()?;
    let texture = new_texture(&gl, SIZE, glow::R8);
    Headless::new()?;
    assert_error(gl.copy_to_texture(&gray(1), texture, &ctx), &["current again"]);
    // SAFETY: the OpenGL context is never destroyed.
    assert_error(unsafe { Sharing::open(&gl, |_| Ok(())) }, &["current again"]);
    first.make_current()?;
    Ok(gl.copy_to_texture(&gray(1), texture, &ctx)?)
}

#[test]
fn opengl_es_is_refused() -> Result<()> {
    Headless::with(egl::OPENGL_ES_API, &[egl::CONTEXT_MAJOR_VERSION, 3, egl::NONE])?;
    assert_error(Gl::current(), &["OpenGL ES", "desktop OpenGL 3.0"]);
    Ok(())
}

#[test]
fn a_texture_must_exist_and_match() {
    let (ctx, gl) = (context(), headless());
    let (api, image) = (gl.glow(), sample(1, CV_8UC4));
    // SAFETY: the context is current, and no call takes a pointer.
    let [volume, empty] = [glow::TEXTURE_3D, glow::TEXTURE_2D].map(|target| unsafe {
        let texture = api.create_texture().unwrap();
        api.bind_texture(target, Some(texture));
        texture.0.get()
    });
    let of = |format| new_texture(&gl, SIZE, format);
    for (texture, problem) in [
        (0, "does not exist"),
        (999, "does not exist"),
        (volume, "is no GL_TEXTURE_2D"),
        (empty, "has no storage"),
        (of(glow::RGB10_A2), "0x8059, which matches no OpenCV type"),
        (of(glow::DEPTH_COMPONENT16), "matches no OpenCV type"),
        (of(glow::COMPRESSED_RED_RGTC1), "matches no OpenCV type"),
    ] {
        let parts = [&format!("OpenGL texture {texture} "), problem];
        assert_error(gl.copy_to_texture(&image, texture, &ctx), &parts);
        assert_error(gl.copy_from_texture(texture, &mut Mat::default(), &ctx), &parts);
    }
    let copy = |image: &Mat, texture| gl.copy_to_texture(image, texture, &ctx);
    let wider = new_texture(&gl, Size::new(14, 7), glow::RGBA8);
    assert_error(copy(&image, wider), &["is 14x7 8UC4, but the source is 13x7 8UC4"]);
    assert_error(copy(&sample(1, CV_8UC3), wider), &["14x7", "13x7"]);
    assert_error(copy(&image, of(glow::RGB8)), &["8UC3", "8UC4"]);
    assert_error(copy(&gray(1), of(glow::RGBA8)), &["8UC4", "8UC1"]);
    assert_error(copy(&sample(1, CV_32FC4), of(glow::RGBA8)), &["8UC4", "32FC4"]);
    assert_error(copy(&Mat::default(), wider), &["the source is empty"]);
}

#[test]
fn a_buffer_must_exist_be_large_enough_and_be_mappable() {
    let (ctx, gl) = (context(), headless());
    let (api, target) = (gl.glow(), glow::ARRAY_BUFFER);
    // SAFETY: the context is current, and no call takes a pointer.
    let (mapped, sealed) = unsafe {
        let mapped = new_buffer(&gl, &[0; 91]);
        api.map_buffer_range(target, 0, 91, glow::MAP_READ_BIT);
        let sealed = new_buffer(&gl, &[]);
        api.buffer_storage(target, 91, None, 0);
        (mapped, sealed)
    };
    for (buffer, problem) in [
        (0, "does not exist"),
        (999, "does not exist"),
        (new_buffer(&gl, &[]), "has no storage"),
        (new_buffer(&gl, &[0; 90]), "holds 90 bytes, but 13x7 8UC1 needs 91"),
        (mapped, "is mapped"),
        (sealed, "glMapBufferRange failed with GL_INVALID_OPERATION"),
    ] {
        let parts = [&format!("OpenGL buffer {buffer} "), problem];
        assert_error(gl.copy_to_buffer(&gray(1), buffer, &ctx), &parts);
        assert_error(gl.copy_from_buffer(buffer, SIZE, CV_8UC1, &mut Mat::default(), &ctx), &parts);
    }
}

#[test]
fn a_failed_copy_leaves_the_buffer_unmapped() -> Result<()> {
    let (ctx, gl) = (context(), headless());
    let (buffer, foreign) = (new_buffer(&gl, &[0; 91]), other_context().zeros(SIZE, CV_8UC1)?);
    assert_error(gl.copy_to_buffer(&foreign, buffer, &ctx), &["another OpenCL context"]);
    Ok(gl.copy_to_buffer(&gray(1), buffer, &ctx)?)
}

#[test]
fn an_earlier_opengl_error_is_reported_once() -> Result<()> {
    let (ctx, gl) = (context(), headless());
    let buffer = new_buffer(&gl, &[0; 91]);
    // SAFETY: the context is current, and the call only sets an error.
    unsafe { gl.glow().enable(0) };
    assert_error(gl.copy_to_buffer(&gray(1), buffer, &ctx), &["before this", "GL_INVALID_ENUM"]);
    Ok(gl.copy_to_buffer(&gray(1), buffer, &ctx)?)
}
