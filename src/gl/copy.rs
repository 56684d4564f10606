//! Copies to and from OpenGL. Each goes through a mapped buffer, which OpenCL reads or fills
//! itself. OpenGL is never given a host pointer, so it checks the bounds of every transfer.

use glow::{HasContext, NativeBuffer, PixelPackData, PixelUnpackData};
use opencv::core::{Mat, Size};

use super::current::{Current, Gl};
use super::objects::{BoundBuffer, BoundTexture, buffer_problem, texture_problem};
use super::state::{Direction, Setting};
use crate::context::{Context, log_failure};
use crate::error::{Error, ImageProblem, Result};
use crate::memory::{Input, Output, SOURCE, Shape};
use crate::ops;
use crate::pixel::PixelType;

impl Gl {
    /// Copies `src` into level 0 of a `GL_TEXTURE_2D` of the same size, depth and channel count.
    /// Three channels may also go into four, which makes alpha 1.
    ///
    /// BGR and BGRA become the texture's red, green and blue. The top row becomes row 0.
    #[track_caller]
    pub fn copy_to_texture(&self, src: &impl Input, texture: u32, ctx: &Context) -> Result<()> {
        let (current, shape) = (self.enter()?, src.image().flat_shape(SOURCE)?);
        let bound = BoundTexture::new(current, texture)?;
        let channels = shape.pixel.channels;
        let with_alpha = shape.with_pixel(PixelType { channels: 4, ..shape.pixel });
        if bound.shape != shape && (channels != 3 || bound.shape != with_alpha) {
            let problem = format!("is {}, but the source is {shape}", bound.shape);
            return Err(texture_problem(texture, problem));
        }
        let staging = Staging::new(current, shape)?;
        let buffer = staging.bind(Direction::Unpack)?;
        buffer.fill_from(src, shape, ctx)?;
        let _rows = current.use_packed_rows(Direction::Unpack);
        let (format, Size { width, height }) = (bound.transfer_format(channels), shape.size());
        // SAFETY: the context is current, and with a pixel buffer bound the pixels are an offset.
        unsafe {
            let (target, typ) = (glow::TEXTURE_2D, bound.transfer_type);
            let pixels = PixelUnpackData::BufferOffset(0);
            current.api.tex_sub_image_2d(target, 0, 0, 0, width, height, format, typ, pixels);
        }
        current.check("glTexSubImage2D")
    }

    /// Copies level 0 of a `GL_TEXTURE_2D` into `dst`, which gets the texture's size, depth and
    /// channel count, in the order BGR or BGRA.
    #[track_caller]
    pub fn copy_from_texture(
        &self,
        texture: u32,
        dst: &mut impl Output,
        ctx: &Context,
    ) -> Result<()> {
        let current = self.enter()?;
        let bound = BoundTexture::new(current, texture)?;
        let staging = Staging::new(current, bound.shape)?;
        let buffer = staging.bind(Direction::Pack)?;
        let _rows = current.use_packed_rows(Direction::Pack);
        let format = bound.transfer_format(bound.shape.pixel.channels);
        // SAFETY: the context is current, and with a pixel buffer bound the pixels are an offset.
        unsafe {
            let pixels = PixelPackData::BufferOffset(0);
            current.api.get_tex_image(glow::TEXTURE_2D, 0, format, bound.transfer_type, pixels);
        }
        current.check("glGetTexImage")?;
        buffer.copy_into(dst, bound.shape, ctx)
    }

    /// Copies `src` to the start of a buffer, with its channels in their own order and no gaps
    /// between rows. The rest of the buffer stays as it is.
    #[track_caller]
    pub fn copy_to_buffer(&self, src: &impl Input, buffer: u32, ctx: &Context) -> Result<()> {
        let (current, shape) = (self.enter()?, src.image().flat_shape(SOURCE)?);
        BoundBuffer::new(current, buffer, Direction::Unpack)?.fill_from(src, shape, ctx)
    }

    /// Copies an image of this size and OpenCV type from the start of a buffer, where its rows have
    /// no gaps, into `dst`, which is allocated if need be.
    #[track_caller]
    pub fn copy_from_buffer(
        &self,
        buffer: u32,
        size: Size,
        typ: i32,
        dst: &mut impl Output,
        ctx: &Context,
    ) -> Result<()> {
        let (current, shape) = (self.enter()?, Shape::from_opencv(size, typ, "the destination")?);
        BoundBuffer::new(current, buffer, Direction::Pack)?.copy_into(dst, shape, ctx)
    }
}

impl BoundBuffer<'_> {
    #[track_caller]
    fn fill_from(&self, src: &impl Input, shape: Shape, ctx: &Context) -> Result<()> {
        let (mapping, mut pixels) = self.map(shape)?;
        ops::copy(src, &mut pixels, ctx)?;
        mapping.end()
    }

    #[track_caller]
    fn copy_into(&self, dst: &mut impl Output, shape: Shape, ctx: &Context) -> Result<()> {
        let (mapping, pixels) = self.map(shape)?;
        ops::copy(&pixels, dst, ctx)?;
        mapping.end()
    }

    /// The buffer's start as an image, which must not be used after the mapping. It is only to be
    /// written if the buffer is bound to unpack, and otherwise only to be read.
    fn map(&self, shape: Shape) -> Result<(Mapping<'_>, Mat)> {
        let (bytes, target) = (shape.bytes(), self.direction.buffer_target());
        if bytes > self.bytes {
            let problem = format!("holds {} bytes, but {shape} needs {bytes}", self.bytes);
            return Err(buffer_problem(self.name, problem));
        }
        let (access, flag) = match self.direction {
            Direction::Unpack => (glow::MAP_WRITE_BIT | glow::MAP_INVALIDATE_RANGE_BIT, "WRITE"),
            Direction::Pack => (glow::MAP_READ_BIT, "READ"),
        };
        // SAFETY: the context is current, and the call takes no pointer.
        let data = unsafe { self.current.api.map_buffer_range(target, 0, bytes as i32, access) };
        if data.is_null() {
            let cause = self.current.check("glMapBufferRange").err();
            let cause = cause.map_or("glMapBufferRange failed".into(), |error| error.to_string());
            let problem =
                format!("cannot be mapped: {cause}; glBufferStorage needs GL_MAP_{flag}_BIT");
            return Err(buffer_problem(self.name, problem));
        }
        let mapping = Mapping(self);
        // SAFETY: the mapping holds the whole image, and our callers' copies end before it does.
        let pixels = unsafe {
            Mat::new_size_with_data_unsafe_def(shape.size(), shape.pixel.typ(), data.cast())
        }?;
        Ok((mapping, pixels))
    }
}

struct Mapping<'a>(&'a BoundBuffer<'a>);

impl Mapping<'_> {
    fn end(self) -> Result<()> {
        std::mem::ManuallyDrop::new(self).unmap()
    }

    fn unmap(&self) -> Result<()> {
        let BoundBuffer { current, direction, name, .. } = *self.0;
        // SAFETY: the context is current, the buffer is still bound, and its pixels are not in use.
        let is_intact = unsafe { (current.gl.unmap_buffer)(direction.buffer_target()) } != 0;
        current.check("glUnmapBuffer")?;
        if is_intact { Ok(()) } else { Err(buffer_problem(name, "lost its contents; copy again")) }
    }
}

impl Drop for Mapping<'_> {
    fn drop(&mut self) {
        log_failure(self.unmap());
    }
}

/// A pixel buffer of our own. OpenGL frees it once the commands that use it have ended.
struct Staging<'a> {
    current: Current<'a>,
    buffer: NativeBuffer,
    bytes: i32,
}

impl<'a> Staging<'a> {
    fn new(current: Current<'a>, shape: Shape) -> Result<Self> {
        let too_large = |_| ImageProblem::PastOffsetLimit(shape.bytes() as u64).of("the texture");
        let bytes = i32::try_from(shape.bytes()).map_err(too_large)?;
        // SAFETY: the context is current.
        let buffer = unsafe { current.api.create_buffer() };
        let buffer = buffer.map_err(|reason| Error::OpenGl { call: "glGenBuffers", reason })?;
        Ok(Self { current, buffer, bytes })
    }

    /// Allocates it, in the memory that suits `direction`, and binds it.
    fn bind(&self, direction: Direction) -> Result<BoundBuffer<'_>> {
        let (current, name) = (self.current, self.buffer.0.get());
        let usage = match direction {
            Direction::Unpack => glow::STREAM_DRAW,
            Direction::Pack => glow::STREAM_READ,
        };
        let binding = current.change(Setting::PixelBuffer(direction), name);
        // SAFETY: the context is current, and the call is given no data.
        unsafe { current.api.buffer_data_size(direction.buffer_target(), self.bytes, usage) };
        drop(binding);
        current.check("glBufferData")?;
        BoundBuffer::new(current, name, direction)
    }
}

impl Drop for Staging<'_> {
    fn drop(&mut self) {
        // SAFETY: the context is current, and the buffer is ours.
        unsafe { self.current.api.delete_buffer(self.buffer) };
    }
}
