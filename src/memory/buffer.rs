//! A `UMat` as an `opencl3` buffer, and a buffer as a `UMat`.

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

use cl3::memory::{CL_MEM_OBJECT_BUFFER, CL_MEM_SIZE, CL_MEM_TYPE};
use opencl3::memory::{Buffer, ClMem};
use opencl3::types::cl_mem;
use opencv::core::{self, Rect, Size, UMat};
use opencv::prelude::*;

use super::image::{Image, Input, Output};
use super::layout::{Layout, Shape};
use super::surroundings::HAS_SPARE_BYTES;
use super::view::{MemRef, View};
use crate::context::{Context, mem_info};
use crate::error::{During, ImageProblem, Result};

/// The `opencl3` buffer behind a borrowed `UMat`, and where the pixels lie in it.
///
/// A region has its parent's buffer, and a buffer may be larger than its image. Queue work on
/// [`Context::queue`] to keep it in order with OpenCV's.
///
/// ```
/// use opencv::core::{CV_8UC3, Rect, Size, UMat};
///
/// let ctx = cvcl::Context::from_opencv()?;
/// let image = ctx.zeros(Size::new(100, 50), CV_8UC3)?;
/// let region = UMat::roi(&image, Rect::new(10, 2, 20, 20))?;
/// let buffer = ctx.buffer::<u8>(&region)?;
/// assert_eq!((buffer.offset, buffer.step), (2 * 300 + 10 * 3, 300));
/// # Ok::<(), cvcl::Error>(())
/// ```
#[derive(Debug)]
pub struct UMatBuffer<'a, T = u8> {
    buffer: Buffer<T>,
    /// The bytes before the first pixel.
    pub offset: usize,
    /// The bytes from one row to the next.
    pub step: usize,
    image: PhantomData<&'a UMat>,
}

impl<T> UMatBuffer<'_, T> {
    fn retain(view: View) -> Result<Self> {
        // SAFETY: the buffer is live, and the wrapper releases the reference taken here.
        unsafe { cl3::memory::retain_mem_object(view.mem.get()) }.during("clRetainMemObject")?;
        let Layout { offset, step, .. } = view.layout;
        Ok(Self { buffer: Buffer::new(view.mem.get()), offset, step, image: PhantomData })
    }
}

impl<T> Deref for UMatBuffer<'_, T> {
    type Target = Buffer<T>;

    fn deref(&self) -> &Buffer<T> {
        &self.buffer
    }
}

impl<T> DerefMut for UMatBuffer<'_, T> {
    fn deref_mut(&mut self) -> &mut Buffer<T> {
        &mut self.buffer
    }
}

impl Context {
    /// The buffer of a `UMat`, to read.
    #[track_caller]
    pub fn buffer<'a, T>(&self, image: &'a impl Input<Owned = UMat>) -> Result<UMatBuffer<'a, T>> {
        let (image, role) = (image.image(), &"the image");
        let Image::Device(umat) = image else { unreachable!("the type says UMat") };
        self.job(|job| {
            UMatBuffer::retain(job.own_buffer(umat, image.layout(role)?, false, role)?)
        })
    }

    /// The buffer of a `UMat`, to read and write. OpenCV is told that its host copy is stale.
    #[track_caller]
    pub fn buffer_mut<'a, T>(
        &self,
        image: &'a mut impl Output<Owned = UMat>,
    ) -> Result<UMatBuffer<'a, T>> {
        self.job(|job| UMatBuffer::retain(job.update(image.image_mut(), &"the image")?))
    }

    /// A `UMat` over `buffer`, without a copy, with rows of `step` bytes each. It holds its own
    /// reference to the buffer.
    ///
    /// To OpenCV, padded rows make a region of a wider image, so give filters `BORDER_ISOLATED`.
    ///
    /// ```
    /// use opencl3::memory::{Buffer, CL_MEM_READ_WRITE};
    /// use opencv::core::{CV_8UC3, Size};
    /// use opencv::prelude::*;
    ///
    /// let ctx = cvcl::Context::from_opencv()?;
    /// let (context, host) = (ctx.to_opencl3()?, std::ptr::null_mut());
    /// let buffer = unsafe { Buffer::<u8>::create(&context, CL_MEM_READ_WRITE, 256 * 10, host)? };
    /// let image = ctx.wrap_buffer(&buffer, Size::new(80, 10), CV_8UC3, 256)?;
    /// assert_eq!(image.step1(0)?, 256);
    /// # Ok::<(), anyhow::Error>(())
    /// ```
    #[track_caller]
    pub fn wrap_buffer<T>(
        &self,
        buffer: &Buffer<T>,
        size: Size,
        typ: i32,
        step: usize,
    ) -> Result<UMat> {
        // SAFETY: the wrapper holds a live buffer.
        unsafe { self.wrap_cl_mem(buffer.get(), size, typ, step) }
    }

    /// [`wrap_buffer`](Self::wrap_buffer) for a raw handle. The caller keeps its own reference.
    ///
    /// # Safety
    /// `mem` is a live memory object.
    #[track_caller]
    pub unsafe fn wrap_cl_mem(
        &self,
        mem: cl_mem,
        size: Size,
        typ: i32,
        step: usize,
    ) -> Result<UMat> {
        const ROLE: &str = "the buffer";
        let shape = Shape::from_opencv(size, typ, ROLE)?;
        self.job(|job| {
            // SAFETY: the caller holds a reference for the length of this call.
            let object = unsafe { MemRef::from_raw(mem) };
            job.touch(object, false, &ROLE)?;
            if mem_info(mem, CL_MEM_TYPE)?.to_uint() != CL_MEM_OBJECT_BUFFER {
                return Err(ImageProblem::Shape("is an image object, not a buffer".into()).of(ROLE));
            }
            let capacity = object.bytes()?;
            check_fit(job.view(object, Layout { step, ..shape.packed() }), capacity)
                .map_err(|p| p.of(ROLE))?;
            // SAFETY: the buffer is live, and holds the layout.
            unsafe { wrap(mem, shape, step) }
        })
    }
}

fn check_fit(View { layout, skew, .. }: View, capacity: usize) -> Result<(), ImageProblem> {
    let Layout { shape, step, .. } = layout;
    let (row, channel) = (shape.row_bytes(), shape.pixel.scalar.size());
    if step < row || !step.is_multiple_of(channel) {
        return Err(ImageProblem::Shape(format!(
            "is given a step of {step} bytes; {shape} needs at least {row}, in multiples of {channel}"
        )));
    }
    // Our kernels read whole words.
    let alignment = channel.max(4);
    if !skew.is_multiple_of(alignment) {
        let problem = format!("uses host memory that is not aligned to {alignment} bytes");
        return Err(ImageProblem::Shape(problem));
    }
    // NVIDIA's driver will not copy from a buffer whose last row lacks its padding.
    let needed = if shape.rows == 1 { row } else { step.saturating_mul(shape.rows) };
    if capacity < needed {
        return Err(ImageProblem::Shape(format!(
            "holds {capacity} bytes, but {shape} with a step of {step} needs {needed}"
        )));
    }
    layout.check_reach()
}

/// OpenCV ignores the step that it is given, so this wraps whole rows of single channels, cuts
/// off the padding and regroups the channels.
///
/// # Safety
/// `mem` is a live buffer that holds the rows.
unsafe fn wrap(mem: cl_mem, shape: Shape, step: usize) -> Result<UMat> {
    let step = if shape.rows == 1 { shape.row_bytes() } else { step };
    let channel = shape.pixel.scalar.size();
    let (rows, depth) = (shape.rows as i32, core::CV_MAT_DEPTH(shape.pixel.typ()));
    let mut padded = UMat::new_def();
    // SAFETY: the buffer is live, and OpenCV retains it.
    unsafe {
        crate::ocl::convert_from_buffer(
            mem,
            step,
            rows,
            (step / channel) as i32,
            depth,
            &mut padded,
        )
    }?;
    let pixels = UMat::roi(&padded, Rect::new(0, 0, (shape.row_bytes() / channel) as i32, rows))?;
    let mut image = UMat::copy(&pixels.reshape(shape.pixel.channels as i32, 0)?)?;
    let has_spare_bytes = mem_info(mem, CL_MEM_SIZE)?.to_size() > shape.bytes();
    let mark = if has_spare_bytes { HAS_SPARE_BYTES } else { 0 };
    image.set_flags(image.flags() & !core::UMat_SUBMATRIX_FLAG | mark);
    Ok(image)
}
