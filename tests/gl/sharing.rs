//! Shared contexts and objects, under the layer.

use std::panic::{AssertUnwindSafe, catch_unwind};

use anyhow::{Result, anyhow};
use cvcl::gl::glow::{self, HasContext};
use cvcl::gl::{Gl, SharedBuffer, Sharing};
use cvcl::{Context, Kernel, QueueOptions};
use opencv::core::{CV_8UC4, Size};
use opencv::prelude::*;

use crate::headless::Headless;
use crate::layered::{Layer, with_layer};
use crate::objects::*;
use crate::support::fixtures::{SIZE, assert_usable, sample, stall};
use crate::support::{assert_error, assert_same, context};

const KERNELS: &str = "
    __kernel void twice(__global int* values) { values[get_global_id(0)] *= 2; }
    __kernel void paint(__global const uchar* bytes, __write_only image2d_t texture) {
        int x = get_global_id(0), y = get_global_id(1);
        float4 pixel = convert_float4(vload4(y * get_image_width(texture) + x, bytes));
        write_imagef(texture, (int2)(x, y), pixel / 255.0f);
    }
    __kernel void grab(__read_only image2d_t texture, __global uchar* dst, int step, int offset) {
        int x = get_global_id(0), y = get_global_id(1);
        float4 pixel = read_imagef(texture, (int2)(x, y));
        vstore4(convert_uchar4_sat_rte(pixel * 255.0f), x, dst + offset + y * step);
    }";

const WITH_GL_EVENT: (&str, &str) = ("LAYER_EXTENSIONS", "cl_khr_gl_sharing cl_khr_gl_event");

fn open<T>(gl: &Gl, hook: impl FnOnce(&Sharing) -> cvcl::Result<T>) -> cvcl::Result<(Sharing, T)> {
    // SAFETY: the tests destroy no OpenGL context or object, and read only what is released.
    unsafe { Sharing::open(gl, hook) }
}

fn kernel(ctx: &Context, name: &str) -> Kernel {
    ctx.program(KERNELS).build().unwrap().kernel(name).unwrap()
}

/// A shared buffer of 1, 2 and 3, and a kernel that doubles it.
pub struct Numbers {
    gl: Gl,
    name: u32,
    sharing: Sharing,
    shared: SharedBuffer<i32>,
    twice: Kernel,
}

impl Numbers {
    pub fn new(gl: Gl) -> Result<Self> {
        let (sharing, (name, shared)) = open(&gl, |sharing| {
            let name = new_buffer(&gl, bytemuck::bytes_of(&[1, 2, 3]));
            Ok((name, sharing.buffer(name)?))
        })?;
        Ok(Self { twice: kernel(sharing.context(), "twice"), gl, name, sharing, shared })
    }

    /// With the layer's record emptied.
    fn ready(layer: &Layer) -> Result<Self> {
        let numbers = Self::new(headless())?;
        assert_eq!(layer.calls(), "EGL context, wrap buffer");
        Ok(numbers)
    }

    pub fn double(&mut self) -> cvcl::Result<()> {
        let mut held = self.shared.acquire()?;
        // SAFETY: there is one work-item for each value.
        unsafe { self.twice.launch().gl_buffer_mut(&mut held).global([3]).run() }?;
        held.release()
    }

    pub fn values(&self) -> Vec<i32> {
        bytemuck::pod_collect_to_vec(&buffer_bytes(&self.gl, self.name))
    }
}

#[test]
fn the_context_is_on_the_driving_device_and_precedes_the_hook() {
    with_layer(&[("POCL_DEVICES", "pthread pthread")], |layer| {
        let (before, gl) = (context(), headless());
        let (sharing, in_hook) = open(&gl, |_| Ok((layer.calls(), context())))?;
        let ctx = sharing.context();
        assert_eq!(in_hook, ("EGL context".into(), ctx.clone()));
        assert_eq!(context(), *ctx);
        assert_ne!(before.device(), ctx.device());
        assert_eq!(ctx.shared_queue().device(), &cvcl::platforms()?[0].devices[1]);
        assert_usable(ctx);
        Ok(())
    });
}

#[test]
fn a_failed_hook_leaves_opencv_as_it_was() {
    with_layer(&[], |_| {
        let (before, gl) = (context(), headless());
        assert_error(open(&gl, |sharing| sharing.texture(9)), &["texture 9 does not exist"]);
        assert_error(open(&gl, |sharing| sharing.buffer::<u8>(9)), &["buffer 9 does not exist"]);
        assert_eq!(context(), before);
        Ok(())
    });
}

#[test]
fn a_device_that_does_not_drive_the_context_is_named() {
    with_layer(&[("LAYER_OTHER_GPU", "1")], |layer| {
        let parts = ["does not drive it", "CL_INVALID_GL_SHAREGROUP_REFERENCE_KHR"];
        assert_error(open(&headless(), |_| Ok(())), &parts);
        assert_eq!(layer.calls(), "");
        Ok(())
    });
}

#[test]
fn each_launch_lies_between_an_acquire_and_an_awaited_release() {
    with_layer(&[], |layer| {
        let mut numbers = Numbers::ready(layer)?;
        for expected in [[2, 4, 6], [4, 8, 12]] {
            numbers.double()?;
            assert_eq!(layer.calls(), "acquire buffer, launch, release buffer, finish");
            assert_eq!(numbers.values(), expected);
        }
        drop(numbers);
        assert_eq!(layer.calls(), "free buffer");
        Ok(())
    });
}

#[test]
fn kernels_write_and_read_a_texture() {
    with_layer(&[], |layer| {
        let (gl, image) = (headless(), sample(1, CV_8UC4));
        let (sharing, (name, mut buffer, mut texture)) = open(&gl, |sharing| {
            let buffer = sharing.buffer::<u8>(new_buffer(&gl, image.data_bytes()?))?;
            let name = new_texture(&gl, SIZE, glow::RGBA8);
            Ok((name, buffer, sharing.texture(name)?))
        })?;
        let ctx = sharing.context();
        assert_eq!((texture.size(), texture.typ()), (SIZE, CV_8UC4));
        assert_eq!(layer.calls(), "EGL context, wrap buffer, wrap texture");
        {
            let (from, mut to) = (buffer.acquire()?, texture.acquire()?);
            // SAFETY: there is one work-item for each pixel, and the buffer holds them all.
            unsafe {
                kernel(ctx, "paint").launch().gl_buffer(&from).gl_texture_mut(&mut to).run()
            }?;
        }
        assert_eq!(
            layer.calls(),
            "acquire buffer, acquire texture, launch, release texture, finish, release buffer, finish"
        );
        assert_same(&read_pixels(&gl, name, SIZE, CV_8UC4, false), &image, "painted");

        let (held, mut copy) = (texture.acquire()?, ctx.zeros(SIZE, CV_8UC4)?);
        // SAFETY: there is one work-item for each pixel, and the two images have one size.
        unsafe { kernel(ctx, "grab").launch().gl_texture(&held).write_no_size(&mut copy).run() }?;
        assert_same(&copy, &image, "grabbed");
        Ok(())
    });
}

#[test]
fn a_panic_releases() {
    with_layer(&[], |layer| {
        let mut numbers = Numbers::ready(layer)?;
        let outcome = catch_unwind(AssertUnwindSafe(|| {
            let _held = numbers.shared.acquire().unwrap();
            panic!("while acquired");
        }));
        assert!(outcome.is_err());
        assert_eq!(layer.calls(), "acquire buffer, release buffer, finish");
        Ok(numbers.double()?)
    });
}

#[test]
fn launches_check_shared_arguments() {
    with_layer(&[], |layer| {
        let other = context();
        let mut numbers = Numbers::ready(layer)?;
        let texture = new_texture(&numbers.gl, SIZE, glow::RGBA8);
        let mut texture = numbers.sharing.texture(texture)?;
        let (mut ints, texture) = (numbers.shared.acquire()?, texture.acquire()?);
        let (paint, foreign) =
            (kernel(numbers.sharing.context(), "paint"), kernel(&other, "twice"));
        // SAFETY: none of these runs.
        unsafe {
            let launch = paint.launch().gl_buffer(&ints).gl_texture(&texture);
            assert_error(launch.run(), &["`bytes`", "a buffer of `i32`"]);
            let launch = paint.launch().gl_buffer(&ints).reinterpret().gl_texture(&texture);
            assert_error(launch.run(), &["`texture`", "to read"]);
            let launch = foreign.launch().gl_buffer_mut(&mut ints).global([3]);
            assert_error(launch.run(), &["another OpenCL context"]);
        }
        assert_eq!(layer.calls(), "wrap texture, acquire buffer, acquire texture");
        Ok(())
    });
}

#[test]
fn a_release_waits_for_a_launch_on_another_queue() {
    with_layer(&[], |layer| {
        let mut numbers = Numbers::ready(layer)?;
        let ctx = numbers.sharing.context().clone();
        let options = QueueOptions { independent: true, ..Default::default() };
        let queue = ctx.new_queue(ctx.device(), options)?;
        let mut held = numbers.shared.acquire()?;
        queue.scope(|| {
            stall(&ctx);
            // SAFETY: there is one work-item for each value.
            unsafe { numbers.twice.launch().gl_buffer_mut(&mut held).global([3]).run() }
        })??;
        held.release()?;
        assert_eq!(numbers.values(), [2, 4, 6]);
        Ok(())
    });
}

/// Queues drawing that takes Mesa's threads tens of milliseconds, and has the layer watch for its end.
fn keep_opengl_busy(gl: &Gl, layer: &Layer) -> Result<()> {
    let vertex = "void main() {
        gl_Position = vec4(gl_VertexID == 1 ? 3 : -1, gl_VertexID == 2 ? 3 : -1, 0, 1);
    }";
    let fragment = "out vec4 color; void main() {
        color = gl_FragCoord;
        for (int i = 0; i < 5000; i++) color = sin(color.yzwx) + 1;
    }";
    let api = gl.glow();
    attach(gl, new_texture(gl, Size::new(128, 128), glow::RGBA8));
    // SAFETY: the context is current, and the drawing reads no arrays.
    unsafe {
        let program = api.create_program().map_err(|cause| anyhow!(cause))?;
        for (stage, source) in [(glow::VERTEX_SHADER, vertex), (glow::FRAGMENT_SHADER, fragment)] {
            let shader = api.create_shader(stage).map_err(|cause| anyhow!(cause))?;
            api.shader_source(shader, &format!("#version 330\n{source}"));
            api.compile_shader(shader);
            api.attach_shader(program, shader);
        }
        api.link_program(program);
        api.use_program(Some(program));
        api.bind_vertex_array(api.create_vertex_array().ok());
        api.viewport(0, 0, 128, 128);
        api.draw_arrays(glow::TRIANGLES, 0, 3);
        assert_eq!(api.get_error(), glow::NO_ERROR);
        layer.watch(api.fence_sync(glow::SYNC_GPU_COMMANDS_COMPLETE, 0).unwrap());
    }
    Ok(())
}

#[test]
fn an_acquire_waits_for_opengl() {
    with_layer(&[("LP_NUM_THREADS", "1")], |layer| {
        let mut numbers = Numbers::ready(layer)?;
        keep_opengl_busy(&numbers.gl, layer)?;
        let _held = numbers.shared.acquire()?;
        assert_eq!(layer.calls(), "OpenGL done, acquire buffer");
        Ok(())
    });
}

#[test]
fn with_gl_event_the_host_waits_only_if_the_context_is_not_current() {
    with_layer(&[WITH_GL_EVENT], |layer| {
        let mut numbers = Numbers::ready(layer)?;
        numbers.double()?;
        assert_eq!(layer.calls(), "acquire buffer, launch, release buffer");

        let held = numbers.shared.acquire()?;
        Headless::new()?;
        held.release()?;
        assert_eq!(layer.calls(), "acquire buffer, release buffer, finish");
        assert_error(numbers.shared.acquire(), &["current again"]);
        Ok(())
    });
}
