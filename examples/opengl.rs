//! Puts a result into an OpenGL texture: in place where the driver shares memory with OpenGL, and
//! by a copy anywhere else. It needs no display.

#[path = "support/headless.rs"]
mod headless;

use anyhow::{Result, anyhow, bail};
use cvcl::gl::glow::{self, HasContext};
use cvcl::gl::{Gl, SharedTexture, Sharing};
use cvcl::{Context, Error, ops};
use opencv::core::{Mat, Size, UMat};
use opencv::imgproc::{self, COLOR_BGR2BGRA};
use opencv::prelude::*;

const SHOW: &str = "
    __kernel void show(__global const uchar* src, int step, int offset,
                       __write_only image2d_t texture) {
        int x = get_global_id(0), y = get_global_id(1);
        float3 bgr = convert_float3(vload3(x, src + offset + y * step)) / 255.0f;
        write_imagef(texture, (int2)(x, y), (float4)(bgr.zyx, 1.0f));
    }";

fn main() -> Result<()> {
    let photo =
        cvcl::mat_from_image(&image::load_from_memory(include_bytes!("../assets/coffee.png"))?)?;
    let size = photo.size()?;
    let _window = headless::Headless::new()?;
    let gl = Gl::current()?;

    // SAFETY: the OpenGL context and the texture last until the process ends, and OpenGL uses the
    // texture only after its release.
    let opened = unsafe {
        Sharing::open(&gl, |sharing| {
            let texture = new_texture(&gl, size)?;
            anyhow::Ok((texture, sharing.texture(texture)?))
        })
    };
    let (ctx, texture, shared) = match opened {
        Ok((sharing, (texture, shared))) => (sharing.context().clone(), texture, Some(shared)),
        Err(error) if matches!(error.downcast_ref(), Some(Error::NoGlSharing { .. })) => {
            println!("{error}");
            (Context::from_opencv()?, new_texture(&gl, size)?, None)
        }
        Err(error) => return Err(error),
    };

    let mut frame = UMat::new_def();
    ops::copy(&photo, &mut frame, &ctx)?;
    match shared {
        Some(mut shared) => show_in_place(&frame, &mut shared, &ctx)?,
        None => gl.copy_to_texture(&frame, texture, &ctx)?,
    }

    let (mut shown, mut expected) = (Mat::default(), Mat::default());
    gl.copy_from_texture(texture, &mut shown, &ctx)?;
    imgproc::cvt_color_def(&photo, &mut expected, COLOR_BGR2BGRA)?;
    if let Some(difference) = cvcl::first_difference(&shown, &expected, 0.0)? {
        bail!("the texture is not the photograph: {difference}");
    }
    println!("texture {texture} holds the {}x{} photograph", size.width, size.height);
    Ok(())
}

fn show_in_place(frame: &UMat, texture: &mut SharedTexture, ctx: &Context) -> Result<()> {
    let show = ctx.program(SHOW).build()?.kernel("show")?;
    let mut held = texture.acquire()?;
    // SAFETY: there is one work-item for each pixel, and the two images have one size.
    unsafe { show.launch().read_no_size(frame).gl_texture_mut(&mut held).run() }?;
    Ok(held.release()?)
}

fn new_texture(gl: &Gl, size: Size) -> Result<u32> {
    let api = gl.glow();
    // SAFETY: the context is current, and no call takes a pointer.
    unsafe {
        let texture = api.create_texture().map_err(|cause| anyhow!(cause))?;
        api.bind_texture(glow::TEXTURE_2D, Some(texture));
        api.tex_storage_2d(glow::TEXTURE_2D, 1, glow::RGBA8, size.width, size.height);
        api.tex_parameter_i32(glow::TEXTURE_2D, glow::TEXTURE_MIN_FILTER, glow::NEAREST as i32);
        Ok(texture.0.get())
    }
}
