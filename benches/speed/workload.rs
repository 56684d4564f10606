//! The images that a call is timed on, and the timing of one call.

use std::fmt;
use std::time::Instant;

use anyhow::{Context as _, Result};
use cvcl::Context;
use opencl3::memory::ClMem;
use opencv::core::{self, Mat, Rect, Scalar, Size, UMat};
use opencv::imgproc;
use opencv::prelude::*;
use smallvec::SmallVec;

use crate::catalogue::call::{Call, Ours, Source};
use crate::catalogue::oracle::Results;
use crate::measure::{micros, per_call};
use crate::report::Row;
use crate::support::host_region;

/// The buffers in rotation hold this much, several times any cache.
const ROTATION_BYTES: usize = 192 << 20;
const MOST_SETS: usize = 24;

#[derive(Debug, Clone, Copy, clap::ValueEnum)]
pub enum Content {
    Photograph,
    Noise,
    Flat,
}

pub struct Workload {
    pub size: Size,
    pub region: bool,
    pub content: Content,
    /// Sources and results are `Mat`s, so the device routes include their transfers.
    pub on_host: bool,
}

impl fmt::Display for Workload {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Size { width, height } = self.size;
        let region = if self.region { " region" } else { "" };
        let host = if self.on_host { " Mat" } else { "" };
        write!(
            f,
            "{width}x{height}{host}{region}, {}",
            format!("{:?}", self.content).to_lowercase()
        )
    }
}

/// A parent, and an image's place in it.
type Placed = (Mat, Rect);

/// The images of one call.
struct Set<T> {
    sources: Vec<T>,
    outputs: Vec<T>,
}

impl<T> Set<T> {
    /// As a call takes them, and without allocating while the clock runs.
    fn split(&mut self) -> (SmallVec<[&T; 4]>, &mut [T]) {
        (self.sources.iter().collect(), &mut self.outputs)
    }
}

impl Workload {
    /// Values span 0 to 255 whatever the depth.
    pub fn image(&self, size: Size, typ: i32) -> Result<Mat> {
        let channels = cvcl::PixelType::new(typ)?.channels() as i32;
        let bytes_type = core::CV_MAKETYPE(core::CV_8U, channels);
        let mut bytes = Mat::new_size_with_default(size, bytes_type, Scalar::all(117.0))?;
        match self.content {
            Content::Flat => {}
            Content::Noise => fastrand::Rng::with_seed(1).fill(bytes.data_bytes_mut()?),
            Content::Photograph => {
                let mut photo = cvcl::mat_from_image(&image::open("assets/coffee.png")?)?;
                let mut planes = core::Vector::<Mat>::new();
                core::split(&photo, &mut planes)?;
                match channels {
                    1 => {
                        imgproc::cvt_color_def(&photo.clone(), &mut photo, imgproc::COLOR_BGR2GRAY)?
                    }
                    _ => {
                        let wanted = (0..channels as usize).map(|c| planes.get(c % 3));
                        core::merge(
                            &wanted.collect::<Result<core::Vector<Mat>, _>>()?,
                            &mut photo,
                        )?;
                    }
                }
                imgproc::resize_def(&photo, &mut bytes, size)?;
            }
        }
        let mut image = Mat::default();
        bytes.convert_to_def(&mut image, core::CV_MAT_DEPTH(typ))?;
        Ok(image)
    }

    /// The size of a parent for an image of `size`, and the image's place in it.
    fn place(&self, size: Size) -> (Size, Rect) {
        let (corner, margin) = if self.region { (3, 8) } else { (0, 0) };
        (
            size + Size::new(margin + corner, margin),
            Rect::new(corner, corner, size.width, size.height),
        )
    }

    pub fn sources(&self, call: &Call) -> Result<Vec<Placed>> {
        let source = |source: &Source| {
            let made = source.make.map(|make| make(&mut fastrand::Rng::with_seed(2), self.size));
            let (size, rect) = self.place(made.as_ref().map_or(Ok(self.size), Mat::size)?);
            let mut parent = self.image(size, source.typ)?;
            if let Some(made) = made {
                made.copy_to(&mut parent.roi_mut(rect)?)?;
            }
            Ok((parent, rect))
        };
        call.sources.iter().map(source).collect()
    }

    /// Sets of images shaped like `sources` and `outputs`, each made by `make` from a parent.
    fn sets<T>(
        &self,
        count: usize,
        sources: &[Placed],
        outputs: &[Mat],
        make: impl Fn(&Mat, Rect) -> Result<T>,
    ) -> Result<Vec<Set<T>>> {
        let output = |like: &Mat| {
            let (size, rect) = self.place(like.size()?);
            make(&Mat::new_size_with_default(size, like.typ(), Scalar::all(1.0))?, rect)
        };
        let set = |_| {
            let outputs = outputs.iter().map(output).collect::<Result<_>>()?;
            let sources = sources.iter().map(|(parent, rect)| make(parent, *rect));
            Ok(Set { sources: sources.collect::<Result<_>>()?, outputs })
        };
        (0..count).map(set).collect()
    }

    /// Times ours and holds its results to the call's oracle, then times the peers.
    pub fn time(&self, call: &Call, with_opencv: bool, ctx: &Context) -> Result<Row> {
        let sources = self.sources(call)?;
        let regions: Vec<_> =
            sources.iter().map(|(parent, rect)| host_region(parent, *rect)).collect();
        let expected = call.expected(&Vec::from_iter(&regions))?;

        let bytes = |mat: &Mat| mat.total() * mat.elem_size().unwrap_or(0);
        let traffic: usize = regions.iter().chain(&expected.images).map(bytes).sum();
        let count = ROTATION_BYTES.div_ceil(traffic).clamp(2, MOST_SETS);
        let mut sets = self.sets(count, &sources, &expected.images, |parent, rect| {
            let mut whole = UMat::new_def();
            cvcl::ops::copy(parent, &mut whole, ctx)?;
            Ok(UMat::copy(&whole.roi(rect)?)?)
        })?;
        let host_count = if with_opencv || self.on_host { count } else { 0 };
        let mut host_sets = self.sets(host_count, &sources, &expected.images, |parent, rect| {
            Ok(host_region(parent, rect))
        })?;

        ctx.release_scratch();
        let ([first_call, cvcl], actual) = match self.on_host {
            true => time_ours(&mut host_sets, &call.ours_on_host, ctx)?,
            false => time_ours(&mut sets, &call.ours, ctx)?,
        };
        let scratch_bytes = ctx.scratch_bytes();
        call.judge(&regions[0], &actual, &expected).context("wrong result")?;

        let t_api = call.t_api.as_ref().filter(|_| with_opencv).map(|form| {
            per_call(ctx, count, |n| {
                let host = host_sets.get_mut(n).filter(|_| self.on_host);
                let mut uploads =
                    host.iter().flat_map(|host| &host.sources).zip(&mut sets[n].sources);
                uploads.try_for_each(|(from, to)| from.copy_to(to))?;
                let (sources, outputs) = sets[n].split();
                form(&sources, outputs)?;
                let mut results =
                    outputs.iter().zip(host.into_iter().flat_map(|host| &mut host.outputs));
                Ok(results.try_for_each(|(from, to)| from.copy_to(to))?)
            })
        });
        let mat = with_opencv.then(|| {
            per_call(ctx, count, |n| {
                let (sources, outputs) = host_sets[n].split();
                Ok((call.mat)(&sources, outputs).map(drop)?)
            })
        });
        let (t_api, mat) = (t_api.transpose()?, mat.transpose()?);
        let (name, workload) = (call.name.clone(), self.to_string());
        drop(sets);
        let copy = time_copy(ctx, traffic.div_ceil(2), count)?;
        Ok(Row { name, workload, cvcl, t_api, mat, nvidia: None, copy, first_call, scratch_bytes })
    }
}

/// The times of the first call and of a usual one, and what the calls gave.
fn time_ours<T: core::ToInputArray>(
    sets: &mut [Set<T>],
    form: &Ours<T>,
    ctx: &Context,
) -> Result<([f64; 2], Results)> {
    let count = sets.len();
    let mut run = |n: usize| {
        let (sources, outputs) = sets[n].split();
        form(&sources, outputs, ctx)
    };
    ctx.finish()?;
    let start = Instant::now();
    let numbers = run(0)?;
    ctx.finish()?;
    let first_call = micros(start);
    let usual = per_call(ctx, count, |n| Ok(run(n).map(drop)?))?;

    let mut images = vec![Mat::default(); sets[0].outputs.len()];
    for (output, image) in sets[count - 1].outputs.iter().zip(&mut images) {
        output.input_array()?.copy_to(image)?;
    }
    Ok(([first_call, usual], Results { images, numbers }))
}

/// `clEnqueueCopyBuffer`, which reads and writes `bytes`.
fn time_copy(ctx: &Context, bytes: usize, count: usize) -> Result<f64> {
    let rows = bytes.div_ceil(4096) as i32;
    let images = (0..2 * count).map(|_| ctx.zeros(Size::new(4096, rows), core::CV_8UC1));
    let images = images.collect::<Result<Vec<_>, _>>()?;
    let buffers = images.iter().map(|image| ctx.buffer::<u8>(image));
    let mut buffers = buffers.collect::<Result<Vec<_>, _>>()?;
    let (queue, (from, to)) = (ctx.queue()?, buffers.split_at_mut(count));
    let runtime = cl3::load_library().as_ref().map_err(|error| anyhow::anyhow!("{error}"))?;
    per_call(ctx, count, |n| {
        // Without an event, which would slow the copy down.
        let (waits, event) = (std::ptr::null(), std::ptr::null_mut());
        let status = runtime.clEnqueueCopyBuffer(
            queue.get(),
            from[n].get(),
            to[n].get(),
            0,
            0,
            bytes,
            0,
            waits,
            event,
        );
        Ok(cvcl::check_status("clEnqueueCopyBuffer", status.unwrap_or(-1))?)
    })
}
