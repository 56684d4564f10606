//! The builder for one launch.

use std::fmt::Display;

use opencl3::memory::{Buffer, Sampler};
use smallvec::SmallVec;

use super::Kernel;
use super::argument::{Access, Argument, Form, Given, ImageUse, KernelData};
use super::call::{KernelCall, Timings};
use super::coverage::Coverage;
use super::{check, guard};
use crate::context::{Context, Event};
use crate::error::Result;
use crate::memory::{Image, Image2D, ImageMut, Input, Job, MemRef, Output, Shape, View};
use crate::pixel::PixelType;

/// One launch of a [`Kernel`]. Bind arguments in the order of its parameters, then run it.
///
/// | Binding | `cv::ocl::KernelArg` | Parameters |
/// |---|---|---|
/// | `read`, `write`, `read_write` | `ReadOnly`, ... | pointer, step, offset, rows, cols |
/// | `read_no_size`, ... | `ReadOnlyNoSize`, ... | pointer, step, offset |
/// | `read_ptr`, ... | `PtrReadOnly`, ... | pointer |
///
/// A 3-D array adds its slice step before `step`, and its slices before `rows`. Steps and offsets
/// are in bytes. An output must be allocated, and keeps whatever the kernel does not write.
///
/// Every argument is checked against the kernel's signature before anything runs.
///
/// ```
/// use opencv::core::{CV_8UC1, Mat};
/// use opencv::prelude::*;
///
/// const SOURCE: &str = "
///     __kernel void gain(__global const uchar* src, int src_step, int src_offset,
///                        __global uchar* dst, int dst_step, int dst_offset, int rows, int cols,
///                        float k) {
///         int x = get_global_id(0), y = get_global_id(1);
///         if (x >= cols || y >= rows) return;
///         float value = k * src[src_offset + y * src_step + x];
///         dst[dst_offset + y * dst_step + x] = convert_uchar_sat_rte(value);
///     }";
/// let ctx = cvcl::Context::from_opencv()?;
/// let gain = ctx.program(SOURCE).build()?.kernel("gain")?;
/// let src = Mat::from_slice_2d(&[[10u8, 200]])?;
/// let mut dst = ctx.zeros(src.size()?, CV_8UC1)?;
///
/// // SAFETY: `gain` guards x and y, and both images have one size and type.
/// unsafe { gain.launch().read_no_size(&src).write(&mut dst).arg(1.5f32).run()? };
/// assert_eq!(opencv::core::sum_elems(&dst)?[0], 15.0 + 255.0);
/// # Ok::<(), cvcl::Error>(())
/// ```
#[must_use = "nothing is queued until `run`"]
pub struct Launch<'a> {
    ctx: &'a Context,
    call: KernelCall<'a>,
    memory: SmallVec<[Memory<'a>; 4]>,
    misuse: Option<&'static str>,
}

enum Memory<'a> {
    Read(Image<'a>),
    Write(ImageMut<'a>),
    Buffer(MemRef<'a>),
}

impl Memory<'_> {
    fn image(&self) -> Option<Image<'_>> {
        match self {
            Self::Read(input) => Some(*input),
            Self::Write(output) => Some(output.image()),
            Self::Buffer(_) => None,
        }
    }
}

macro_rules! outputs {
    ($($(#[$doc:meta])* $name:ident: $access:ident, $form:ident;)*) => {$(
        $(#[$doc])*
        pub fn $name(self, image: &'a mut impl Output) -> Self {
            let image_use = ImageUse::new(Access::$access, Form::$form);
            self.bind(image_use, Memory::Write(image.image_mut()))
        }
    )*};
}

impl Kernel {
    /// Starts a launch. Bind the arguments in the kernel's order, then run it.
    pub fn launch(&self) -> Launch<'_> {
        let call = KernelCall::new(&self.shared, &self.pixel_types);
        Launch { ctx: &self.ctx, call, memory: SmallVec::new(), misuse: None }
    }
}

impl<'a> Launch<'a> {
    /// An input, as pointer, step, offset, rows and cols.
    pub fn read(self, image: &'a impl Input) -> Self {
        self.bind(ImageUse::new(Access::Read, Form::Sized), Memory::Read(image.image()))
    }

    /// An input, as pointer, step and offset.
    pub fn read_no_size(self, image: &'a impl Input) -> Self {
        self.bind(ImageUse::new(Access::Read, Form::NoSize), Memory::Read(image.image()))
    }

    /// An input, as a bare pointer; null if it is empty. A region needs
    /// [`parent`](Self::parent) or [`packed`](Self::packed).
    pub fn read_ptr(self, image: &'a impl Input) -> Self {
        if image.image().is_empty() {
            return self.null();
        }
        self.bind(ImageUse::new(Access::Read, Form::Pointer), Memory::Read(image.image()))
    }

    outputs! {
        /// An output, as pointer, step, offset, rows and cols.
        write: Write, Sized;
        /// An output, as pointer, step and offset.
        write_no_size: Write, NoSize;
        /// An output, as a bare pointer. A region needs
        /// [`parent`](Self::parent) or [`packed`](Self::packed).
        write_ptr: Write, Pointer;
        /// An image changed in place, as pointer, step, offset, rows and cols.
        read_write: ReadWrite, Sized;
        /// An image changed in place, as pointer, step and offset.
        read_write_no_size: ReadWrite, NoSize;
        /// An image changed in place, as a bare pointer. A region needs
        /// [`parent`](Self::parent) or [`packed`](Self::packed).
        read_write_ptr: ReadWrite, Pointer;
    }

    /// Passes the last image's `cols` as `cols * wscale / iwscale`, for kernels that count
    /// channels or vectors. The default global size follows.
    pub fn scale(self, wscale: u32, iwscale: u32) -> Self {
        self.adjust("scale() takes positive numbers and follows an image", |image| {
            image.scale = (wscale, iwscale.max(1));
            wscale > 0 && iwscale > 0
        })
    }

    /// Lets the last bare pointer be a region of a `UMat`, as OpenCV's `PtrReadOnly` and its like
    /// do: the kernel gets the start of the parent's buffer, and other arguments must tell it the
    /// step and the corner. It may read all of the parent, and write the region.
    pub fn parent(self) -> Self {
        self.adjust("parent() follows read_ptr, write_ptr or read_write_ptr", |image| {
            std::mem::replace(&mut image.form, Form::Parent) == Form::Pointer
        })
    }

    /// Lets the last bare pointer be a region, for a kernel that knows nothing of its parent: it
    /// sees a copy without gaps between rows, which is copied back if it is an output.
    pub fn packed(self) -> Self {
        self.adjust("packed() follows read_ptr, write_ptr or read_write_ptr", |image| {
            std::mem::replace(&mut image.form, Form::Packed) == Form::Pointer
        })
    }

    /// Lets the last image or buffer meet a pointer of another type, such as `uint*` for 8UC4.
    pub fn reinterpret(self) -> Self {
        self.adjust("reinterpret() follows an image or a buffer", |image| {
            image.reinterpret = true;
            true
        })
    }

    /// A scalar, a vector (`[f32; 4]` for `float4`) or a struct, by value.
    pub fn arg(self, value: impl KernelData) -> Self {
        self.push(Argument::value(value))
    }

    /// Room for `count` values behind a `__local` pointer.
    pub fn local_memory<T: KernelData>(self, count: usize) -> Self {
        self.push(Argument::Local(Given::of::<T>(), count))
    }

    /// Host values behind a `__constant` or `__global const` pointer. They are sent again only
    /// when they differ from the last launch's.
    pub fn constant<T: KernelData>(self, values: &'a [T]) -> Self {
        let bytes = bytemuck::try_cast_slice(values).unwrap_or_default();
        self.push(Argument::Constant(Given::of::<T>(), bytes))
    }

    /// A plain buffer to read.
    pub fn buffer<T: KernelData>(self, buffer: &'a Buffer<T>) -> Self {
        self.bind_buffer::<T>(buffer.into(), false)
    }

    /// A plain buffer to read and write.
    pub fn buffer_mut<T: KernelData>(self, buffer: &'a mut Buffer<T>) -> Self {
        self.bind_buffer::<T>((&*buffer).into(), true)
    }

    /// A `__read_only image2d_t`.
    pub fn image2d(self, image: &'a Image2D) -> Self {
        self.bind_image2d(image.mem_ref(), image.shape(), false)
    }

    /// A `__write_only image2d_t`.
    pub fn image2d_mut(self, image: &'a mut Image2D) -> Self {
        self.bind_image2d(image.mem_ref(), image.shape(), true)
    }

    /// A `sampler_t`.
    pub fn sampler(mut self, sampler: &'a Sampler) -> Self {
        let context =
            cl3::sampler::get_sampler_info(sampler.get(), cl3::sampler::CL_SAMPLER_CONTEXT);
        if !context.is_ok_and(|context| context.to_ptr() == self.ctx.as_raw() as isize) {
            self.misuse.get_or_insert("the sampler belongs to another OpenCL context");
        }
        self.push(Argument::Sampler(sampler.get()))
    }

    /// A null pointer, for an optional buffer.
    pub fn null(self) -> Self {
        self.push(Argument::Null)
    }

    /// The global size, in one to three dimensions. Without it, the size is exactly the
    /// destination's: cols, rows and, for a 3-D array, slices.
    pub fn global(mut self, size: impl AsRef<[usize]>) -> Self {
        self.call.global = Some(size.as_ref().into());
        self
    }

    /// The work-group size. Without it, the kernel's `reqd_work_group_size` or a good one is used.
    pub fn local(mut self, size: impl AsRef<[usize]>) -> Self {
        self.call.local = Some(size.as_ref().into());
        self
    }

    /// Rounds the global size up as `cv::ocl::Kernel::run` does: to the local size or, without
    /// one, to 64, 256x8 or 8x4x4. The kernel must then guard its edges.
    pub fn round_up(mut self) -> Self {
        self.call.round_up = true;
        self
    }

    /// Lets an output share pixels with another argument.
    pub fn allow_overlap(mut self) -> Self {
        self.call.allow_overlap = true;
        self
    }

    /// Queues the kernel on this thread's OpenCV queue, in order with the `UMat` calls around it.
    /// It waits only where host memory is involved.
    ///
    /// # Safety
    /// With these arguments and sizes, the kernel stays inside its images and buffers, and writes
    /// only those bound as outputs.
    #[track_caller]
    pub unsafe fn run(self) -> Result<()> {
        // SAFETY: this function requires that the kernel stays inside these arguments.
        self.in_job(|call, job, views| unsafe { call.run(job, views) })
    }

    /// Like [`run`](Self::run), with an event that completes when the kernel has.
    ///
    /// # Safety
    /// As for [`run`](Self::run).
    #[track_caller]
    pub unsafe fn run_with_event(self) -> Result<Event> {
        self.in_job(|call, job, views| {
            // SAFETY: the event changes nothing about the launch, which stays inside its arguments.
            unsafe { call.run(job, views) }.and_then(|()| job.queue().mark())
        })
    }

    /// Waits for earlier work, runs the kernel, waits for it and gives the device's timings.
    ///
    /// # Safety
    /// As for [`run`](Self::run).
    #[track_caller]
    pub unsafe fn run_timed(self) -> Result<Timings> {
        // SAFETY: timing changes only the queue, and the kernel stays inside its arguments.
        self.in_job(|call, job, views| unsafe { call.run_timed(job, views) })
    }

    /// Rehearses the kernel twice on copies inside guard bands, then runs it.
    ///
    /// A write outside an image or region, or into an input, is an [`Error::StrayWrite`], and the
    /// real images are then untouched. Otherwise the result says how much of each output the
    /// kernel wrote. It is slow: use it in tests, or on a first frame.
    ///
    /// [`Error::StrayWrite`]: crate::Error::StrayWrite
    ///
    /// # Safety
    /// The kernel strays no further than the guard bands: 32 rows before an image, and at least
    /// the image's own size after it.
    #[track_caller]
    pub unsafe fn run_guarded(self) -> Result<Vec<Coverage>> {
        let has_parent = |memory: &Memory<'_>| memory.image().is_some_and(guard::has_parent);
        let parents: Vec<_> = self.memory.iter().map(has_parent).collect();
        // SAFETY: this function requires that the kernel stays inside the guard bands.
        self.in_job(|call, job, views| unsafe { call.run_guarded(job, views, &parents) })
    }

    fn push(mut self, argument: Argument<'a>) -> Self {
        self.call.arguments.push(argument);
        self
    }

    fn bind(mut self, image: ImageUse, memory: Memory<'a>) -> Self {
        self.memory.push(memory);
        self.push(Argument::Image(image))
    }

    pub(crate) fn bind_image2d(self, mem: MemRef<'a>, shape: Shape, writes: bool) -> Self {
        self.push(Argument::Image2D { mem, shape, writes })
    }

    pub(crate) fn bind_buffer<T: KernelData>(self, mem: MemRef<'a>, writes: bool) -> Self {
        let access = if writes { Access::ReadWrite } else { Access::Read };
        let image =
            ImageUse { element: Some(Given::of::<T>()), ..ImageUse::new(access, Form::Pointer) };
        self.bind(image, Memory::Buffer(mem))
    }

    fn adjust(mut self, rule: &'static str, change: impl FnOnce(&mut ImageUse) -> bool) -> Self {
        let is_valid = match self.call.arguments.last_mut() {
            Some(Argument::Image(image)) => change(image),
            Some(Argument::Null) => true,
            _ => false,
        };
        if !is_valid {
            self.misuse.get_or_insert(rule);
        }
        self
    }

    /// Brings each argument's memory to the device, then calls `work`.
    #[track_caller]
    fn in_job<T>(
        self,
        work: impl FnOnce(&KernelCall<'a>, &mut Job<'_>, &[View]) -> Result<T>,
    ) -> Result<T> {
        let Self { ctx, call, memory, misuse } = self;
        if let Some(rule) = misuse {
            return Err(call.kernel.refuse(rule.into()));
        }
        ctx.job(|job| {
            job.expect_callers_kernel();
            let (mut memory, mut views) = (memory.into_iter(), SmallVec::<[View; 4]>::new());
            let mut index = 0;
            for argument in &call.arguments {
                let role = call.kernel.signature().place(index);
                match argument {
                    Argument::Image(image) => {
                        let Some(memory) = memory.next() else { continue };
                        let view = acquire(&call, index, image, memory, job, &role)?;
                        index += image.numbers(&view).count();
                        views.push(view);
                    }
                    Argument::Image2D { mem, writes, .. } => drop(job.touch(*mem, *writes, &role)?),
                    _ => {}
                }
                index += 1;
            }
            work(&call, job, &views)
        })
    }
}

fn acquire<'a>(
    call: &KernelCall<'_>,
    index: usize,
    image: &ImageUse,
    memory: Memory<'a>,
    job: &mut Job<'a>,
    role: &dyn Display,
) -> Result<View<'a>> {
    if let Some(host @ Image::Host(_)) = memory.image()
        && matches!(image.form, Form::Pointer | Form::Parent)
        && index < call.kernel.signature().parameters.len()
    {
        let fit = check::host_image(image.form, &host.layout(role)?, host.is_region());
        fit.map_err(|given| call.mismatch(index, given))?;
    }
    match memory {
        Memory::Read(input) => job.read(input, role),
        Memory::Write(output) => job.update(output, role),
        Memory::Buffer(mem) => {
            job.touch(mem, image.writes(), role)?;
            let bytes = mem.bytes()?;
            Ok(job.view(mem, Shape::new(1, bytes, PixelType::BYTE).packed()))
        }
    }
}
