//! Frames from the host, through a pipeline and back, with all three steps overlapped.

use std::collections::VecDeque;
use std::ptr::null;

use opencl3::command_queue::CommandQueue;
use opencl3::types::cl_mem;
use opencv::boxed_ref::BoxedRefMut;
use opencv::core::{AccessFlag, Mat, Size, UMat};
use opencv::prelude::*;

use super::Pipeline;
use super::order::refusal;
use crate::context::{Context, Event, cl, log_failure};
use crate::device::fork::{self, ParentOnly};
use crate::error::{During, Error, ImageProblem, Result};
use crate::memory::{DESTINATION, Input, Output, PinnedMat, SOURCE, Shape, copy_in_parallel};

const MOST_FRAMES: usize = 64;
/// The images that a [`HostFrame`] keeps besides its present one.
const MOST_SPARES: usize = 3;
const FRAME: &str = "the frame";

/// Runs host frames through a [`Pipeline`] of one input. One frame is uploaded while another is
/// computed and a third is downloaded. Results come in the order of their frames.
///
/// ```
/// use cvcl::{Pipeline, Stage};
/// use opencv::core::{CV_8UC1, Mat, Scalar};
/// use opencv::prelude::*;
///
/// let ctx = cvcl::Context::from_opencv()?;
/// let input = Stage::input(CV_8UC1)?;
/// let mut stream = Pipeline::new(&[&input], &input.add_scalar(Scalar::all(1.0))?, &ctx)?.stream(3)?;
/// let mut results = Vec::new();
/// for value in 0..5u8 {
///     if stream.is_full() && let Some(result) = stream.pop() {
///         results.push(result?.mat()?.data_bytes()?[0]);
///     }
///     stream.push(&Mat::from_slice(&[value])?)?;
/// }
/// while let Some(result) = stream.pop() {
///     results.push(result?.mat()?.data_bytes()?[0]);
/// }
/// assert_eq!(results, [1, 2, 3, 4, 5]);
/// # Ok::<(), cvcl::Error>(())
/// ```
#[derive(Debug)]
pub struct FrameStream {
    transport: Transport,
    /// A ring, whose oldest frame is in `first`.
    slots: Vec<FrameSlot>,
    first: usize,
    /// For each frame held, its download or why it has none.
    pending: VecDeque<Result<Event>>,
}

#[derive(Debug)]
struct Transport {
    pipeline: Pipeline,
    uploads: ParentOnly<CommandQueue>,
    downloads: ParentOnly<CommandQueue>,
}

/// One frame's memory. It is reused only after that frame's download has ended.
#[derive(Debug)]
struct FrameSlot {
    host_source: HostFrame,
    source: UMat,
    result: UMat,
    host_result: HostFrame,
}

/// Pinned memory that is lent to the caller. A header over it can outlive the loan, as in a `UMat`
/// that OpenCV frees some time after its kernel, and it is not written again until that is gone.
#[derive(Debug, Default)]
struct HostFrame {
    /// The present image is the last.
    images: Vec<PinnedMat>,
}

impl HostFrame {
    /// Makes an image of this shape that nothing else uses the present one.
    fn renew(&mut self, shape: Shape, ctx: &Context) -> Result<&mut PinnedMat> {
        self.images.retain(|old| old.image().flat_shape(SOURCE).ok() == Some(shape));
        let image = match self.images.iter().rposition(|old| !old.is_in_use()) {
            Some(free) => self.images.remove(free),
            None => ctx.pinned(shape.size(), shape.pixel.typ())?,
        };
        if self.images.len() > MOST_SPARES {
            self.images.remove(0);
        }
        let last = self.images.len();
        self.images.push(image);
        Ok(&mut self.images[last])
    }
}

impl Pipeline {
    /// A stream that holds up to `frames` frames, from 1 to 64. Three keep every step busy.
    #[track_caller]
    pub fn stream(&self, frames: usize) -> Result<FrameStream> {
        if !(1..=MOST_FRAMES).contains(&frames) {
            return Err(refusal(format!("a stream holds 1 to {MOST_FRAMES} frames, not {frames}")));
        }
        let ctx = &self.0.ctx;
        if self.0.inputs != 1 || self.0.takes_crops {
            return Err(refusal("a stream gives each run one input, and no crops"));
        }
        let queue = || {
            // SAFETY: the device is one of the context's.
            unsafe { CommandQueue::create(&ctx.to_opencl3()?, ctx.device().id(), 0) }
                .during("clCreateCommandQueue")
                .map(ParentOnly::from)
        };
        let slot = |_| FrameSlot {
            host_source: HostFrame::default(),
            source: UMat::new_def(),
            result: UMat::new_def(),
            host_result: HostFrame::default(),
        };
        Ok(FrameStream {
            transport: Transport { pipeline: self.clone(), uploads: queue()?, downloads: queue()? },
            slots: (0..frames).map(slot).collect(),
            first: 0,
            pending: VecDeque::with_capacity(frames),
        })
    }
}

impl FrameStream {
    /// Whether a frame must be popped before another is pushed.
    pub fn is_full(&self) -> bool {
        self.pending.len() == self.slots.len()
    }

    /// Copies a frame, of any size, and starts it on its way.
    ///
    /// It fails only if the stream [is full](Self::is_full). Whatever is wrong with the frame
    /// itself comes from [`pop`](Self::pop), in its turn.
    pub fn push(&mut self, frame: &impl Input<Owned = Mat>) -> Result<()> {
        let frame = frame.image();
        self.start(frame.flat_shape(&FRAME), |pinned| {
            copy_in_parallel(frame.host(), pinned.header_mut())
        })
    }

    /// As [`push`](Self::push), without the copy: `fill` writes the frame straight into pinned
    /// memory of this size and the input's type, which holds zeros or an earlier frame.
    pub fn push_with(
        &mut self,
        size: Size,
        fill: impl FnOnce(&mut BoxedRefMut<'_, Mat>) -> Result<()>,
    ) -> Result<()> {
        let typ = self.transport.pipeline.0.input_type(0).typ();
        self.start(Shape::from_opencv(size, typ, FRAME), |pinned| {
            let (pixels, mut mat) = (pinned.header().data(), pinned.mat_mut()?);
            fill(&mut mat)?;
            if mat.data() == pixels {
                return Ok(());
            }
            let problem = "was replaced, not filled; write an image of its size and type".into();
            Err(ImageProblem::Shape(problem).of(FRAME))
        })
    }

    fn start(
        &mut self,
        shape: Result<Shape>,
        fill: impl FnOnce(&mut PinnedMat) -> Result<()>,
    ) -> Result<()> {
        fork::refuse_child()?;
        if self.is_full() {
            return Err(Error::unsupported("a frame stream", "it is full; pop a frame first"));
        }
        let index = (self.first + self.pending.len()) % self.slots.len();
        let (transport, slot) = (&self.transport, &mut self.slots[index]);
        let outcome = shape.and_then(|shape| {
            fill(slot.host_source.renew(shape, transport.ctx())?)?;
            transport.send(slot, shape)
        });
        if outcome.is_err() {
            // Part of the frame may be queued, with no download to tell when it has ended.
            transport.drain();
        }
        self.pending.push_back(outcome);
        Ok(())
    }

    /// Waits for the oldest frame and lends its result, or gives `None` if there is no frame.
    #[track_caller]
    pub fn pop(&mut self) -> Option<Result<&PinnedMat>> {
        let (outcome, index) = (self.pending.pop_front()?, self.first);
        self.first = (index + 1) % self.slots.len();
        let result = self.slots[index].host_result.images.last();
        outcome.and_then(|download| download.wait()).map(|()| result).transpose()
    }

    /// As [`pop`](Self::pop), with the result copied into `dst`, which is allocated if need be.
    #[track_caller]
    pub fn pop_into(&mut self, dst: &mut impl Output<Owned = Mat>) -> Option<Result<()>> {
        let ctx = self.transport.ctx().clone();
        Some(self.pop()?.and_then(|result| {
            let (shape, mut dst) = (result.image().flat_shape(SOURCE)?, dst.image_mut());
            ctx.job(|job| job.reshape(&mut dst, shape, DESTINATION))?;
            copy_in_parallel(result.header(), dst.host())
        }))
    }
}

impl Transport {
    fn ctx(&self) -> &Context {
        &self.pipeline.0.ctx
    }

    /// Queues the upload, the pipeline and the download, and gives the last one's event.
    fn send(&self, slot: &mut FrameSlot, shape: Shape) -> Result<Event> {
        let ctx = self.ctx();
        if slot.source.image().flat_shape(SOURCE).ok() != Some(shape) {
            slot.source = ctx.zeros(shape.size(), shape.pixel.typ())?;
            ctx.finish()?;
        }
        let from = slot.host_source.images.last().expect("it was just filled").header().data();
        let (queue, mem) = (self.uploads.get(), buffer(&slot.source)?);
        // SAFETY: both images are packed and of this shape, and stay unused until the frame ends.
        let uploaded = unsafe {
            Event::from_call(|event| {
                cl!(clEnqueueWriteBuffer(
                    queue,
                    mem,
                    0,
                    0,
                    shape.bytes(),
                    from.cast(),
                    0,
                    null(),
                    event
                ))
            })
        }?;
        self.uploads.flush().during("clFlush")?;

        ctx.job(|job| job.queue().wait_for(&uploaded))?;
        self.pipeline.run(&slot.source, &mut slot.result)?;
        let computed = ctx.job(|job| job.queue().mark())?;

        let shape = slot.result.image().flat_shape(DESTINATION)?;
        let to = slot.host_result.renew(shape, ctx)?.data_mut();
        let (queue, mem, after) = (self.downloads.get(), buffer(&slot.result)?, &computed.get());
        // SAFETY: the result and the pinned image are packed and of this shape, and the slot keeps
        // both untouched until this event, which the call hands over.
        let downloaded = unsafe {
            Event::from_call(|event| {
                cl!(clEnqueueReadBuffer(
                    queue,
                    mem,
                    0,
                    0,
                    shape.bytes(),
                    to.cast(),
                    1,
                    after,
                    event
                ))
            })
        }?;
        self.downloads.flush().during("clFlush")?;
        Ok(downloaded)
    }

    fn drain(&self) {
        log_failure(self.uploads.finish().during("clFinish"));
        log_failure(self.ctx().finish());
        log_failure(self.downloads.finish().during("clFinish"));
    }
}

impl Drop for FrameStream {
    fn drop(&mut self) {
        if !fork::is_child() {
            self.transport.drain();
        }
    }
}

fn buffer(image: &UMat) -> Result<cl_mem> {
    Ok(image.handle(AccessFlag::ACCESS_RW)?)
}
