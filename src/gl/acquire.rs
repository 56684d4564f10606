//! OpenGL objects as OpenCL memory, and the guard through which kernels take them.

use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::ptr::{null, null_mut};

use cl3::memory::CL_MEM_READ_WRITE;
use opencv::core::Size;

use super::objects::{BoundBuffer, BoundTexture};
use super::sharing::Sharing;
use super::state::Direction;
use crate::context::{Mem, cl, log_failure};
use crate::error::{During, Result};
use crate::kernel::{KernelData, Launch};
use crate::memory::Shape;

const ROLE: &str = "the shared OpenGL object";

/// An OpenGL buffer of `T` that kernels can use while it is [acquired](Self::acquire).
#[derive(Debug)]
pub struct SharedBuffer<T> {
    object: Object,
    element: PhantomData<T>,
}

/// An OpenGL texture that kernels can use as an `image2d_t` while it is [acquired](Self::acquire).
/// They see its channels as red, green, blue and alpha.
#[derive(Debug)]
pub struct SharedTexture {
    object: Object,
    shape: Shape,
}

#[derive(Debug)]
struct Object {
    mem: Mem,
    sharing: Sharing,
}

/// OpenCL's hold on a [`SharedBuffer`] or [`SharedTexture`]. Dropping it hands the object back to
/// OpenGL, also in a panic.
///
/// A launch takes this guard and never the object, and borrows it until it has been queued:
///
/// ```compile_fail,E0505
/// fn late(kernel: &cvcl::Kernel, texture: &mut cvcl::gl::SharedTexture) -> cvcl::Result<()> {
///     let held = texture.acquire()?;
///     let launch = kernel.launch().gl_texture(&held);
///     held.release()?;
///     unsafe { launch.run() }
/// }
/// ```
#[derive(Debug)]
#[must_use = "the object is released when this is dropped"]
pub struct Acquired<'a, T> {
    shared: &'a T,
    object: &'a Object,
}

impl Sharing {
    /// Wraps a buffer that has storage, without a copy.
    #[track_caller]
    pub fn buffer<T: KernelData>(&self, name: u32) -> Result<SharedBuffer<T>> {
        let current = self.gl.enter()?;
        BoundBuffer::new(current, name, Direction::Pack)?;
        current.finish();
        // SAFETY: the context is live and shares with the one that has this buffer, and the new
        // object is ours.
        let mem = unsafe {
            let context = self.context().as_raw();
            let mem = cl3::gl::create_from_gl_buffer(context, CL_MEM_READ_WRITE, name);
            Mem::adopt(mem.during("clCreateFromGLBuffer")?)
        };
        Ok(SharedBuffer { object: Object { mem, sharing: self.clone() }, element: PhantomData })
    }

    /// Wraps level 0 of a `GL_TEXTURE_2D`, without a copy. The texture must be complete: without
    /// mipmaps, set `GL_TEXTURE_MIN_FILTER` to `GL_NEAREST`. Drivers share four channels, most
    /// also one or two, and none three.
    #[track_caller]
    pub fn texture(&self, name: u32) -> Result<SharedTexture> {
        let current = self.gl.enter()?;
        let shape = BoundTexture::new(current, name)?.shape;
        current.finish();
        // SAFETY: the context is live and shares with the one that has this texture, and the new
        // object is ours.
        let mem = unsafe {
            let (context, flags) = (self.context().as_raw(), CL_MEM_READ_WRITE);
            let mem = cl3::gl::create_from_gl_texture(context, flags, glow::TEXTURE_2D, 0, name);
            Mem::adopt(mem.during("clCreateFromGLTexture")?)
        };
        Ok(SharedTexture { object: Object { mem, sharing: self.clone() }, shape })
    }
}

impl<T> SharedBuffer<T> {
    /// Takes the buffer from OpenGL, after the commands that OpenGL has been given so far.
    #[track_caller]
    pub fn acquire(&mut self) -> Result<Acquired<'_, Self>> {
        Acquired::new(self, &self.object)
    }
}

impl SharedTexture {
    /// Takes the texture from OpenGL, after the commands that OpenGL has been given so far.
    #[track_caller]
    pub fn acquire(&mut self) -> Result<Acquired<'_, Self>> {
        Acquired::new(self, &self.object)
    }

    /// Its width and height.
    pub fn size(&self) -> Size {
        self.shape.size()
    }

    /// The OpenCV type with its depth and channel count.
    pub fn typ(&self) -> i32 {
        self.shape.pixel.typ()
    }
}

impl<'a, T> Acquired<'a, T> {
    #[track_caller]
    fn new(shared: &'a T, object: &'a Object) -> Result<Self> {
        let (sharing, mem) = (&object.sharing, object.mem.get());
        let current = sharing.gl.require_current()?;
        if !sharing.synchronizes_itself() {
            current.finish();
        }
        sharing.context().job(|job| {
            // Counted as a write, so that launches on other queues wait for it.
            job.touch((&object.mem).into(), true, &ROLE)?;
            // SAFETY: the queue and the object are live.
            unsafe {
                cl!(clEnqueueAcquireGLObjects(job.queue().raw(), 1, &mem, 0, null(), null_mut()))
            }?;
            Ok(Self { shared, object })
        })
    }

    /// Hands the object back, so that later OpenGL commands see what kernels wrote. Dropping does
    /// the same, but can only log a failure.
    #[track_caller]
    pub fn release(self) -> Result<()> {
        ManuallyDrop::new(self).object.release()
    }
}

impl<T> Drop for Acquired<'_, T> {
    fn drop(&mut self) {
        log_failure(self.object.release());
    }
}

impl Object {
    #[track_caller]
    fn release(&self) -> Result<()> {
        let mem = self.mem.get();
        self.sharing.context().job(|job| {
            // Counted as a write, so that it waits for launches on other queues.
            job.touch((&self.mem).into(), true, &ROLE)?;
            // SAFETY: the queue and the object are live.
            unsafe {
                cl!(clEnqueueReleaseGLObjects(job.queue().raw(), 1, &mem, 0, null(), null_mut()))
            }?;
            match self.sharing.synchronizes_itself() {
                // SAFETY: the queue is live.
                true => unsafe { cl!(clFlush(job.queue().raw())) },
                false => job.queue().finish(),
            }
        })
    }
}

impl<'a> Launch<'a> {
    /// An OpenGL buffer to read, as a bare pointer.
    pub fn gl_buffer<T: KernelData>(self, buffer: &'a Acquired<'_, SharedBuffer<T>>) -> Self {
        self.bind_buffer::<T>((&buffer.object.mem).into(), false)
    }

    /// An OpenGL buffer to read and write, as a bare pointer.
    pub fn gl_buffer_mut<T: KernelData>(
        self,
        buffer: &'a mut Acquired<'_, SharedBuffer<T>>,
    ) -> Self {
        self.bind_buffer::<T>((&buffer.object.mem).into(), true)
    }

    /// An OpenGL texture, as a `__read_only image2d_t`.
    pub fn gl_texture(self, texture: &'a Acquired<'_, SharedTexture>) -> Self {
        self.bind_image2d((&texture.object.mem).into(), texture.shared.shape, false)
    }

    /// An OpenGL texture, as a `__write_only image2d_t`.
    pub fn gl_texture_mut(self, texture: &'a mut Acquired<'_, SharedTexture>) -> Self {
        self.bind_image2d((&texture.object.mem).into(), texture.shared.shape, true)
    }
}
