//! The images that an operation is timed on, and the timing of one operation.

use std::fmt;
use std::time::Instant;

use anyhow::{Result, bail};
use cvcl::Context;
use opencl3::memory::ClMem;
use opencv::core::{self, Mat, Rect, Scalar, Size, UMat};
use opencv::imgproc;
use opencv::prelude::*;

use crate::measure::{micros, per_call};
use crate::operation::Operation;
use crate::report::Row;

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

/// A source, then an operation's outputs.
type Set<T> = (T, Vec<T>);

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

    /// Sets of images shaped like `source` and `outputs`, each made by `make` from a parent.
    fn sets<T>(
        &self,
        count: usize,
        source: &Mat,
        outputs: &[Mat],
        make: impl Fn(&Mat, Rect) -> Result<T>,
    ) -> Result<Vec<Set<T>>> {
        let output = |like: &Mat| {
            let (size, rect) = self.place(like.size()?);
            make(&Mat::new_size_with_default(size, like.typ(), Scalar::all(1.0))?, rect)
        };
        let set = |_| {
            let outputs = outputs.iter().map(output).collect::<Result<_>>()?;
            Ok((make(source, self.place(self.size).1)?, outputs))
        };
        (0..count).map(set).collect()
    }

    /// Times ours and checks its results against OpenCV's on the CPU, then times the peers.
    pub fn time(&self, operation: &Operation, with_opencv: bool, ctx: &Context) -> Result<Row> {
        let source = self.image(self.place(self.size).0, operation.source_type)?;
        let mut expected = vec![Mat::default(); operation.outputs];
        let numbers =
            (operation.mat)(&host_region(&source, self.place(self.size).1)?, &mut expected)?;

        let written: usize =
            expected.iter().map(|mat| mat.total() * mat.elem_size().unwrap_or(0)).sum();
        let traffic = self.size.area() as usize * source.elem_size()? + written;
        let count = ROTATION_BYTES.div_ceil(traffic).clamp(2, MOST_SETS);
        let mut sets = self.sets(count, &source, &expected, |parent, rect| {
            let mut whole = UMat::new_def();
            cvcl::ops::copy(parent, &mut whole, ctx)?;
            Ok(UMat::copy(&whole.roi(rect)?)?)
        })?;
        let host_count = if with_opencv || self.on_host { count } else { 0 };
        let mut host_sets = self.sets(host_count, &source, &expected, host_region)?;

        ctx.release_scratch();
        let reference = (operation, &*expected, &*numbers);
        let [first_call, cvcl] = match self.on_host {
            true => time_ours(&mut host_sets, &operation.ours_on_host, reference, ctx)?,
            false => time_ours(&mut sets, &operation.ours, reference, ctx)?,
        };
        let scratch_bytes = ctx.scratch_bytes();

        let t_api = operation.t_api.as_ref().filter(|_| with_opencv).map(|call| {
            per_call(ctx, count, |n| {
                let (source, outputs) = &mut sets[n];
                let host = host_sets.get_mut(n).filter(|_| self.on_host);
                host.iter().try_for_each(|host| host.0.copy_to(source))?;
                call(source, outputs)?;
                let mut results = outputs.iter().zip(host.into_iter().flat_map(|host| &mut host.1));
                Ok(results.try_for_each(|(from, to)| from.copy_to(to))?)
            })
        });
        let mat = with_opencv.then(|| {
            per_call(ctx, count, |n| {
                let (source, outputs) = &mut host_sets[n];
                Ok((operation.mat)(source, outputs).map(drop)?)
            })
        });
        let (t_api, mat) = (t_api.transpose()?, mat.transpose()?);
        let (name, workload) = (operation.name.clone(), self.to_string());
        drop(sets);
        let copy = time_copy(ctx, traffic.div_ceil(2), count)?;
        Ok(Row { name, workload, cvcl, t_api, mat, nvidia: None, copy, first_call, scratch_bytes })
    }
}

/// The first call and a usual one, once the results have been checked.
fn time_ours<T: cvcl::Input>(
    sets: &mut [Set<T>],
    call: impl Fn(&T, &mut [T], &Context) -> cvcl::Result<Vec<f64>>,
    (operation, images, numbers): (&Operation, &[Mat], &[f64]),
    ctx: &Context,
) -> Result<[f64; 2]> {
    ctx.finish()?;
    let start = Instant::now();
    let ours = call(&sets[0].0, &mut sets[0].1, ctx)?;
    ctx.finish()?;
    let first_call = micros(start);
    let usual =
        per_call(ctx, sets.len(), |n| Ok(call(&sets[n].0, &mut sets[n].1, ctx).map(drop)?))?;

    for (actual, expected) in
        sets[sets.len() - 1].1.iter().zip(images).filter(|pair| !pair.1.empty())
    {
        if let Some(difference) = cvcl::first_difference(actual, expected, operation.tolerance)?
            && difference.count as f64 > (operation.ties * expected.total() as f64).ceil()
        {
            bail!("wrong result: {difference}");
        }
    }
    let is_close = |(a, b): (&f64, &f64)| (a - b).abs() <= 1e-9 * b.abs() + operation.tolerance;
    if ours.len() != numbers.len() || !ours.iter().zip(numbers).all(is_close) {
        bail!("wrong result: {ours:?}, expected {numbers:?}");
    }
    Ok([first_call, usual])
}

/// A region of a copy of `parent`, which it keeps alive.
fn host_region(parent: &Mat, rect: Rect) -> Result<Mat> {
    let mut whole = parent.clone();
    let (bottom, right) = (rect.br().y - whole.rows(), rect.br().x - whole.cols());
    let mut region = whole.adjust_roi(-rect.y, bottom, -rect.x, right)?;
    // `GaussianBlur` goes by this flag, which `adjustROI` does not set.
    region.set_flags(parent.roi(rect)?.flags());
    Ok(region)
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
