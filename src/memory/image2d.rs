//! OpenCL's `image2d_t`.

use std::ptr::{null, null_mut};

use cl3::memory::{self as memory, CL_MEM_OBJECT_IMAGE2D, CL_MEM_READ_WRITE};
use opencl3::types::{cl_image_desc, cl_image_format, cl_mem};
use opencv::core::Size;

use super::allocate;
use super::image::{DESTINATION, Input, Output, SOURCE};
use super::job::Job;
use super::layout::Shape;
use super::view::MemRef;
use crate::context::{Context, Mem, cl};
use crate::error::{During, Error, ImageProblem, Result};
use crate::pixel::{PixelType, ScalarType};

/// An `image2d_t` for kernels that read through samplers. Make it once and refill it each frame.
///
/// It has 1, 2 or 4 channels, in the order of the `Mat` that fills it, and starts as zeros.
///
/// ```
/// use opencv::core::{CV_8UC1, Mat, Size};
/// use opencv::prelude::*;
///
/// const SOURCE: &str = "
///     __kernel void mirror(__read_only image2d_t src, __global uchar* dst) {
///         int x = get_global_id(0);
///         dst[x] = read_imageui(src, (int2)(get_image_width(src) - 1 - x, 0)).x;
///     }";
/// let ctx = cvcl::Context::from_opencv()?;
/// let mirror = ctx.program(SOURCE).build()?.kernel("mirror")?;
/// let mut image = cvcl::Image2D::new(Size::new(3, 1), CV_8UC1, &ctx)?;
/// image.upload(&Mat::from_slice_2d(&[[1u8, 2, 3]])?)?;
///
/// let mut row = Mat::from_slice_2d(&[[0u8; 3]])?;
/// // SAFETY: there are three work-items, and three pixels in each image.
/// unsafe { mirror.launch().image2d(&image).write_ptr(&mut row).global([3]).run()? };
/// assert_eq!(row.data_bytes()?, [3, 2, 1]);
/// # Ok::<(), cvcl::Error>(())
/// ```
#[derive(Debug)]
pub struct Image2D {
    ctx: Context,
    mem: Mem,
    shape: Shape,
}

const NAME: &str = "Image2D";

impl Image2D {
    /// An image whose integers are read with `read_imageui` or `read_imagei`, and whose floats
    /// with `read_imagef`.
    #[track_caller]
    pub fn new(size: Size, typ: i32, ctx: &Context) -> Result<Self> {
        Self::create(size, typ, false, ctx)
    }

    /// An 8- or 16-bit image read with `read_imagef` as 0 to 1 (or -1 to 1), which allows linear
    /// filtering.
    #[track_caller]
    pub fn normalized(size: Size, typ: i32, ctx: &Context) -> Result<Self> {
        Self::create(size, typ, true, ctx)
    }

    #[track_caller]
    fn create(size: Size, typ: i32, normalized: bool, ctx: &Context) -> Result<Self> {
        let shape = Shape::from_opencv(size, typ, "the Image2D")?;
        ctx.job(|job| {
            let device = job.device();
            if !device.images {
                return Err(Error::unsupported(NAME, format!("{device} has no image support")));
            }
            let raw = device.to_opencl3();
            let width = raw.image2d_max_width().during("clGetDeviceInfo")?;
            let height = raw.image2d_max_height().during("clGetDeviceInfo")?;
            if shape.cols > width || shape.rows > height {
                let reason = format!("{shape} is past the device's limit of {width}x{height}");
                return Err(Error::unsupported(NAME, reason));
            }
            let format = supported_format(ctx, shape.pixel, normalized)?;
            let zeros = job.scratch.image(shape, &"the Image2D")?;
            // SAFETY: the description is plain data for which zero means "unused".
            let mut description: cl_image_desc = unsafe { std::mem::zeroed() };
            description.image_type = CL_MEM_OBJECT_IMAGE2D;
            (description.image_width, description.image_height) = (shape.cols, shape.rows);
            // SAFETY: the context is live, there is no host pointer, and the new object is ours.
            let create = || unsafe {
                let (context, flags) = (ctx.as_raw(), allocate::flags(device));
                let image = memory::create_image(context, flags, &format, &description, null_mut());
                Ok(Mem::adopt(image.during("clCreateImage")?))
            };
            let mem = allocate::making_room(job.queue(), shape.bytes(), &"the Image2D", create)?;
            let image = Self { ctx: ctx.clone(), mem, shape };
            job.transfers().fill(zeros.mem, shape.bytes(), 0)?;
            image.fill_from(job, zeros.mem)?;
            Ok(image)
        })
    }

    /// Queues a copy of `source`, which has this image's size and type.
    #[track_caller]
    pub fn upload(&mut self, source: &impl Input) -> Result<()> {
        self.ctx.job(|job| {
            let mut view = job.read(source.image(), SOURCE)?;
            if view.shape() != self.shape {
                let problem = format!("is {}, but the Image2D is {}", view.shape(), self.shape);
                return Err(ImageProblem::Shape(problem).of(SOURCE));
            }
            if !view.layout.is_packed() {
                view = job.duplicate(&view)?;
            }
            self.fill_from(job, view.mem)
        })
    }

    /// Queues a copy into `destination`, which is allocated if need be.
    #[track_caller]
    pub fn download(&self, destination: &mut impl Output) -> Result<()> {
        self.ctx.job(|job| {
            let view = job.create(destination.image_mut(), self.shape, DESTINATION)?;
            job.touch(self.mem_ref(), false, SOURCE)?;
            let direct = view.layout.is_packed();
            let packed = if direct { view } else { job.scratch.image(self.shape, DESTINATION)? };
            let (origin, region) = ([0; 3], [self.shape.cols, self.shape.rows, 1]);
            let (origin, region) = (origin.as_ptr(), region.as_ptr());
            // SAFETY: both objects are live, and the buffer holds the whole image.
            unsafe {
                let (queue, image, buffer) = (job.queue().raw(), self.as_raw(), packed.mem.get());
                cl!(clEnqueueCopyImageToBuffer(
                    queue,
                    image,
                    buffer,
                    origin,
                    region,
                    0,
                    0,
                    null(),
                    null_mut()
                ))
            }?;
            if direct { Ok(()) } else { job.transfers().copy(&packed, &view) }
        })
    }

    fn fill_from(&self, job: &mut Job<'_>, buffer: MemRef<'_>) -> Result<()> {
        job.touch(self.mem_ref(), true, DESTINATION)?;
        let (origin, region) = ([0; 3], [self.shape.cols, self.shape.rows, 1]);
        let (origin, region) = (origin.as_ptr(), region.as_ptr());
        // SAFETY: both objects are live, and the buffer holds the whole image.
        unsafe {
            let (queue, image, buffer) = (job.queue().raw(), self.as_raw(), buffer.get());
            cl!(clEnqueueCopyBufferToImage(
                queue,
                buffer,
                image,
                0,
                origin,
                region,
                0,
                null(),
                null_mut()
            ))
        }
    }

    /// Its width and height.
    pub fn size(&self) -> Size {
        self.shape.size()
    }

    /// Its OpenCV type.
    pub fn typ(&self) -> i32 {
        self.shape.pixel.typ()
    }

    /// The raw handle, borrowed.
    pub fn as_raw(&self) -> cl_mem {
        self.mem.get()
    }

    pub(crate) fn mem_ref(&self) -> MemRef<'_> {
        (&self.mem).into()
    }

    pub(crate) fn shape(&self) -> Shape {
        self.shape
    }
}

fn supported_format(ctx: &Context, pixel: PixelType, normalized: bool) -> Result<cl_image_format> {
    let order = match pixel.channels {
        1 => Some(memory::CL_R),
        2 => Some(memory::CL_RG),
        4 => Some(memory::CL_RGBA),
        _ => None,
    };
    let channel = match (pixel.scalar, normalized) {
        (ScalarType::UChar, false) => Some(memory::CL_UNSIGNED_INT8),
        (ScalarType::UChar, true) => Some(memory::CL_UNORM_INT8),
        (ScalarType::Char, false) => Some(memory::CL_SIGNED_INT8),
        (ScalarType::Char, true) => Some(memory::CL_SNORM_INT8),
        (ScalarType::UShort, false) => Some(memory::CL_UNSIGNED_INT16),
        (ScalarType::UShort, true) => Some(memory::CL_UNORM_INT16),
        (ScalarType::Short, false) => Some(memory::CL_SIGNED_INT16),
        (ScalarType::Short, true) => Some(memory::CL_SNORM_INT16),
        (ScalarType::Int, false) => Some(memory::CL_SIGNED_INT32),
        (ScalarType::Half, false) => Some(memory::CL_HALF_FLOAT),
        (ScalarType::Float, false) => Some(memory::CL_FLOAT),
        _ => None,
    };
    let formats =
        memory::get_supported_image_formats(ctx.as_raw(), CL_MEM_READ_WRITE, CL_MEM_OBJECT_IMAGE2D);
    let found = formats.during("clGetSupportedImageFormats")?.into_iter().find(|format| {
        (Some(format.image_channel_order), Some(format.image_channel_data_type)) == (order, channel)
    });
    found.ok_or_else(|| {
        let kind = if normalized { "normalized " } else { "" };
        let reason = format!(
            "the device has no {kind}image format for {pixel}; every device has 8U, 16U, 32S \
             and 32F with four channels, and none has three"
        );
        Error::unsupported(NAME, reason)
    })
}
