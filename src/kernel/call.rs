//! A launch whose images are on the device: checks it as a whole, then queues it.

use std::ptr::null_mut;
use std::time::Duration;

use cl3::event as stamp;
use opencl3::types::{cl_command_queue, cl_event};
use smallvec::SmallVec;

use super::argument::{Access, Argument, Form, ImageUse};
use super::coverage::Coverage;
use super::grouping::{Grouping, Room, padded};
use super::range::{Range, Sizes};
use super::shared::{SharedKernel, Slot};
use super::{check, guard};
use crate::context::Event;
use crate::device::DRIVER_LOCAL_BYTES;
use crate::error::{Error, Result};
use crate::memory::{Job, Shape, View};
use crate::pixel::PixelType;
use crate::program::{AddressSpace, DataType, ParameterKind};

/// How long a launch took, by the device's clock.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Timings {
    /// From being queued to starting.
    pub waiting: Duration,
    /// From starting to ending.
    pub running: Duration,
}

pub(crate) struct KernelCall<'a> {
    pub kernel: &'a SharedKernel,
    pub pixel_types: &'a [(usize, PixelType)],
    pub arguments: SmallVec<[Argument<'a>; 6]>,
    pub global: Option<Sizes>,
    pub local: Option<Sizes>,
    pub round_up: bool,
    pub allow_overlap: bool,
}

/// An argument with the index of its first parameter and, for an image, its view.
struct Placed<'a> {
    index: usize,
    argument: &'a Argument<'a>,
    image: Option<(&'a ImageUse, &'a View<'a>)>,
}

/// What is queued for a call.
struct Dispatch<'a> {
    kernel: &'a SharedKernel,
    range: Range,
    /// The size that was asked for, if `kernel` is the kernel's bounded form and `range` is padded.
    bounds: Option<[usize; 3]>,
}

impl<'a> KernelCall<'a> {
    pub fn new(kernel: &'a SharedKernel, pixel_types: &'a [(usize, PixelType)]) -> Self {
        Self {
            kernel,
            pixel_types,
            arguments: SmallVec::new(),
            global: None,
            local: None,
            round_up: false,
            allow_overlap: false,
        }
    }

    /// Queues the kernel. `views` has one entry for each image argument.
    ///
    /// # Safety
    /// The kernel stays inside its arguments.
    pub unsafe fn run(&self, job: &mut Job<'_>, views: &[View]) -> Result<()> {
        // SAFETY: `checked` has matched the arguments, this is the job's queue, and the kernel
        // stays inside its arguments, as this function requires.
        self.checked(job, views, |job, views, dispatch| unsafe {
            self.enqueue(job, job.queue().raw(), views, dispatch, null_mut())
        })
    }

    /// Runs the kernel alone on the device, and waits for it.
    ///
    /// # Safety
    /// As for [`run`](Self::run).
    pub unsafe fn run_timed(&self, job: &mut Job<'_>, views: &[View]) -> Result<Timings> {
        self.checked(job, views, |job, views, dispatch| {
            let queue = job.queue().profiling_queue()?;
            job.queue().finish()?;
            // SAFETY: `checked` has matched the arguments, the kernel stays inside them, and the
            // profiling queue is the job's. A launch that succeeds hands its event over.
            let event = unsafe {
                Event::from_call(|event| self.enqueue(job, queue, views, dispatch, event))
            }?;
            event.wait()?;
            let queued = event.time(stamp::CL_PROFILING_COMMAND_QUEUED)?;
            let start = event.time(stamp::CL_PROFILING_COMMAND_START)?;
            let end = event.time(stamp::CL_PROFILING_COMMAND_END)?;
            Ok(Timings {
                waiting: start.saturating_sub(queued),
                running: end.saturating_sub(start),
            })
        })
    }

    /// Tries the kernel on guarded copies and, if it stays inside them, queues it for real.
    /// `parents` tells of each view whether it [has a parent](guard::has_parent).
    ///
    /// # Safety
    /// The kernel stays inside its arguments and their guard bands.
    pub unsafe fn run_guarded(
        &self,
        job: &mut Job<'_>,
        views: &[View],
        parents: &[bool],
    ) -> Result<Vec<Coverage>> {
        self.checked(job, views, |job, views, dispatch| {
            // SAFETY: the arguments are checked, and stand-ins have their types and shapes. The
            // kernel stays inside the bands, and gets the real images only if it left those alone.
            let enqueue = |views: &[View]| unsafe {
                self.enqueue(job, job.queue().raw(), views, dispatch, null_mut())
            };
            // `__constant` memory cannot be written, and has no room for bands.
            let is_guarded = |index: usize| !self.is_constant(index);
            let images = self.images(views).zip(parents).filter(|(image, _)| is_guarded(image.0));
            let images = images.map(|((index, &image, &view), &has_parent)| guard::Bound {
                index,
                image,
                view,
                has_parent: has_parent && image.form != Form::Packed,
            });
            let coverage = guard::rehearse(job, self.kernel, images, |shadows| {
                let mut shadows = shadows.iter();
                let all = self.images(views).filter_map(|(index, _, view)| {
                    if is_guarded(index) { shadows.next() } else { Some(view) }
                });
                enqueue(&all.copied().collect::<Vec<_>>())
            })?;
            enqueue(views)?;
            Ok(coverage)
        })
    }

    /// # Safety
    /// The arguments are checked, the kernel stays inside them, and `queue` is one of the job's.
    unsafe fn enqueue(
        &self,
        job: &Job<'_>,
        queue: cl_command_queue,
        views: &[View],
        dispatch: &Dispatch<'_>,
        event: *mut cl_event,
    ) -> Result<()> {
        let mut slots = self.slots(views);
        if let Some(bounds) = dispatch.bounds {
            slots.extend(bounds.map(|size| Slot::Int(size as i32)));
        }
        // SAFETY: the slots are those of the checked arguments, and of the bounds for a bounded
        // form, which runs the kernel only within the size for which it stays inside them.
        unsafe { dispatch.kernel.enqueue(job, queue, &slots, &dispatch.range, event) }
    }

    /// Checks everything, packs the regions that ask for it, and runs `launch` on the result.
    fn checked<T>(
        &self,
        job: &mut Job<'_>,
        originals: &[View],
        launch: impl FnOnce(&Job<'_>, &[View], &Dispatch<'_>) -> Result<T>,
    ) -> Result<T> {
        self.check_count(originals)?;
        self.check_overlap(originals)?;
        let mut trimmed = Vec::new();
        let mut views = SmallVec::<[View; 4]>::new();
        for (_, image, view) in self.images(originals) {
            let needs_copy = image.form == Form::Packed && !view.layout.is_packed();
            views.push(if needs_copy { job.duplicate(view)? } else { *view });
        }
        self.check_arguments(job, &views)?;
        // Drivers hold a whole buffer against the `__constant` limit, however little is used.
        for (position, (index, image, view)) in self.images(&views).enumerate() {
            if self.is_constant(index)
                && image.form != Form::Parent
                && let Some(copy) = job.trimmed(view)?
            {
                trimmed.push((position, copy));
            }
        }
        for (position, copy) in &trimmed {
            views[*position].mem = copy.into();
        }
        let result = launch(job, &views, &self.dispatch(job, &views)?)?;
        for ((_, image, original), view) in self.images(originals).zip(&views) {
            if image.writes() && view.mem != original.mem {
                job.transfers().copy(view, original)?;
            }
        }
        Ok(result)
    }

    fn is_constant(&self, index: usize) -> bool {
        let declared = self.kernel.signature().parameters[index].kind;
        matches!(declared, ParameterKind::Pointer { space: AddressSpace::Constant, .. })
    }

    fn placed<'s>(&'s self, views: &'s [View]) -> impl Iterator<Item = Placed<'s>> {
        let (mut views, mut next) = (views.iter(), 0);
        self.arguments.iter().map(move |argument| {
            let image = match argument {
                Argument::Image(image) => views.next().map(|view| (image, view)),
                _ => None,
            };
            let placed = Placed { index: next, argument, image };
            next += placed.parameter_count();
            placed
        })
    }

    fn images<'s>(
        &'s self,
        views: &'s [View],
    ) -> impl Iterator<Item = (usize, &'s ImageUse, &'s View<'s>)> {
        self.placed(views)
            .filter_map(|placed| placed.image.map(|(i, view)| (placed.index, i, view)))
    }

    fn slots<'s>(&'s self, views: &'s [View]) -> SmallVec<[Slot<'s>; 20]> {
        let mut slots = SmallVec::new();
        for Placed { argument, image, .. } in self.placed(views) {
            slots.push(argument.slot(image.map(|image| image.1)));
            if let Some((image, view)) = image {
                image.numbers(view).for_each(|(_, value)| slots.push(Slot::Int(value as i32)));
            }
        }
        slots
    }

    fn check_count(&self, views: &[View]) -> Result<()> {
        let signature = self.kernel.signature();
        let given: usize = self.placed(views).map(|placed| placed.parameter_count()).sum();
        match signature.parameters.len() {
            declared if declared == given => Ok(()),
            declared => Err(self.kernel.refuse(format!(
                "it has {declared} parameters, but the arguments fill {given} (a 2-D image fills \
                 5, or 3 without its size): `{signature}`"
            ))),
        }
    }

    fn check_overlap(&self, views: &[View]) -> Result<()> {
        if self.allow_overlap {
            return Ok(());
        }
        for (position, view) in views.iter().enumerate() {
            for earlier in (0..position).filter(|&earlier| views[earlier].mem == view.mem) {
                let images: SmallVec<[_; 8]> = self.images(views).collect();
                let [(a, first, other), (b, second, _)] = [images[earlier], images[position]];
                if !check::may_race((first, other), (second, view)) {
                    continue;
                }
                let [a, b] = [a, b].map(|index| &self.kernel.signature().parameters[index].name);
                let (shared, unless) = match other.overlaps(view) {
                    true => ("pixels", "each work-item reads only what it writes"),
                    false => ("a parent that the kernel can read", "it keeps to its regions"),
                };
                return Err(self.kernel.refuse(format!(
                    "`{a}` and `{b}` share {shared} and one is written, so work-items would race; \
                     use two images, or call allow_overlap() if {unless}"
                )));
            }
        }
        Ok(())
    }

    fn check_arguments(&self, job: &Job<'_>, views: &[View]) -> Result<()> {
        let (device, parameters) = (job.device(), &self.kernel.signature().parameters);
        let mut local_arguments = 0u64;
        for Placed { index, argument, image } in self.placed(views) {
            let declared = parameters[index].kind;
            let fit = match image {
                Some((image, view)) => check::image(image, view, declared),
                None => check::plain(argument, declared),
            };
            fit.map_err(|given| self.mismatch(index, given))?;

            let (shape, bytes) = match (argument, image) {
                (_, Some((image, view))) => {
                    self.check_numbers(index, image, view)?;
                    self.check_macro_types(index, image, view)?;
                    let bytes = match image.form == Form::Parent && self.is_constant(index) {
                        true => view.mem.bytes()?,
                        false => view.layout.end(),
                    };
                    (image.element.is_none().then_some(view.shape()), bytes)
                }
                (Argument::Image2D { shape, .. }, _) => (Some(*shape), 0),
                (Argument::Constant(_, bytes), _) => (None, bytes.len()),
                (Argument::Local(given, count), _) => {
                    local_arguments =
                        local_arguments.saturating_add(given.size.saturating_mul(*count) as u64);
                    continue;
                }
                _ => continue,
            };
            self.check_stated_type(index, shape)?;
            let limit = device.max_constant_buffer;
            if self.is_constant(index) && bytes as u64 > limit {
                let given = format!("{bytes} bytes, past the device's limit of {limit}");
                return Err(self.mismatch(index, given));
            }
        }
        let slack = if local_arguments > 0 { 1 } else { DRIVER_LOCAL_BYTES };
        let local_memory = local_arguments.saturating_add(self.kernel.limits(job).local_memory);
        if local_arguments.max(local_memory.saturating_sub(slack)) > device.local_memory {
            return Err(self.kernel.refuse(format!(
                "it needs {local_memory} bytes of local memory, past the device's limit of {}",
                device.local_memory
            )));
        }
        Ok(())
    }

    fn check_numbers(&self, pointer: usize, image: &ImageUse, view: &View) -> Result<()> {
        let parameters = &self.kernel.signature().parameters;
        for ((name, value), index) in image.numbers(view).zip(pointer + 1..) {
            if !check::takes_image_number(parameters[index].kind) || value > i32::MAX as usize {
                let given =
                    format!("the {name} of `{}` ({value}), an `int`", parameters[pointer].name);
                return Err(self.mismatch(index, given));
            }
        }
        Ok(())
    }

    fn check_macro_types(&self, index: usize, image: &ImageUse, view: &View) -> Result<()> {
        let is_scaled = |own: &Argument<'_>| matches!(own, Argument::Image(i) if i.scale != (1, 1));
        for &(_, typed) in self.kernel.macro_types().iter().filter(|own| own.0 == index) {
            let has_own_sizes = self.global.is_some() || self.arguments.iter().any(is_scaled);
            let fit = check::macro_type(image, view, typed, has_own_sizes);
            fit.map_err(|given| self.mismatch(index, given))?;
        }
        Ok(())
    }

    fn check_stated_type(&self, index: usize, shape: Option<Shape>) -> Result<()> {
        match (self.pixel_types.iter().find(|stated| stated.0 == index), shape) {
            (Some((_, stated)), Some(shape)) if *stated != shape.pixel => Err(Error::Argument {
                parameter: self.kernel.signature().place(index).to_string(),
                declared: stated.to_string(),
                given: format!("a {shape} image"),
            }),
            _ => Ok(()),
        }
    }

    pub fn mismatch(&self, index: usize, given: String) -> Error {
        let signature = self.kernel.signature();
        let parameter = &signature.parameters[index];
        let mut declared = parameter.declared();
        if let ParameterKind::Value(DataType::Numeric(ty))
        | ParameterKind::Pointer { to: DataType::Numeric(ty), .. } = parameter.kind
            && parameter.type_name.trim_end_matches('*') != ty.to_string()
        {
            declared += &format!(" ({ty})");
        }
        Error::Argument { parameter: signature.place(index).to_string(), declared, given }
    }

    fn dispatch(&self, job: &Job<'_>, views: &[View]) -> Result<Dispatch<'a>> {
        let (limits, device) = (self.kernel.limits(job), job.device());
        let global =
            self.global.clone().or_else(|| self.default_global(views)).ok_or_else(|| {
                let reason = "no single destination image gives it a size; call global() with one";
                self.kernel.refuse(reason.into())
            })?;
        let range = Range::new(&global, self.local.as_deref(), self.round_up, limits, device)
            .map_err(|reason| self.kernel.refuse(reason))?;
        let facts = &self.kernel.compiled.facts;
        if range.local.is_none()
            && facts.assumes_group_size
            && limits.local_memory > DRIVER_LOCAL_BYTES
        {
            return Err(self.kernel.refuse(
                "its __local array is laid out for a work-group size that it does not state; add \
                 __attribute__((reqd_work_group_size(X, Y, 1))), or launch it with local()"
                    .into(),
            ));
        }
        let as_asked = Dispatch { kernel: self.kernel, range, bounds: None };
        if range.local.is_some() || facts.sees_groups {
            return Ok(as_asked);
        }
        let bounded = |group| {
            let holds = |kernel: &&SharedKernel| {
                Room::new(device, kernel.limits(job).work_group_size).holds(&group)
            };
            let kernel = self.kernel.bounded(job).filter(holds)?;
            let whole = Range { global: padded(range.global, group), local: Some(group), ..range };
            Some(Dispatch { kernel, range: whole, bounds: Some(range.global) })
        };
        Ok(match Room::new(device, limits.work_group_size).grouping(range.global) {
            Grouping::Exact(group) => {
                Dispatch { range: Range { local: Some(group), ..range }, ..as_asked }
            }
            Grouping::Padded(group) => bounded(group).unwrap_or(as_asked),
            Grouping::Driver => as_asked,
        })
    }

    /// The size of the outputs that are passed with their steps, if they agree. A bare pointer
    /// may be a histogram, so it counts only when every image has its size.
    fn default_global(&self, views: &[View]) -> Option<Sizes> {
        let sized = self.placed(views).filter_map(|placed| match (placed.argument, placed.image) {
            (_, Some((image, view))) if image.element.is_none() => {
                let Shape { slices, rows, .. } = view.shape();
                let size = (image.scaled_cols(view.shape()), rows, slices);
                Some((size, image.access != Access::Read, image.form.is_strided()))
            }
            (Argument::Image2D { shape, writes, .. }, _) => {
                Some(((shape.cols, shape.rows, None), *writes, true))
            }
            _ => None,
        });
        let sized: SmallVec<[_; 4]> = sized.collect();
        let has_strided_output = sized.iter().any(|&(_, writes, strided)| writes && strided);
        let mut deciding = sized.iter().filter(|&&(_, w, s)| !has_strided_output || (w && s));
        let size @ (cols, rows, slices) = deciding.next()?.0;
        let agree = deciding.all(|other| other.0 == size) && sized.iter().any(|own| own.1);
        agree.then(|| [cols, rows].into_iter().chain(slices).collect())
    }
}

impl Placed<'_> {
    fn parameter_count(&self) -> usize {
        1 + self.image.map_or(0, |(image, view)| image.numbers(view).count())
    }
}
