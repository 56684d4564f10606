//! The images that an operation is timed on, and the timing of one operation.

use std::fmt;

use anyhow::{Result, bail};
use cvcl::Context;
use opencl3::memory::ClMem;
use opencv::core::{self, Mat, Rect, Scalar, Size, UMat};
use opencv::imgproc;
use opencv::prelude::*;

use crate::measure::per_call;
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
}

impl fmt::Display for Workload {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Size { width, height } = self.size;
        let region = if self.region { " region" } else { "" };
        write!(f, "{width}x{height}{region}, {}", format!("{:?}", self.content).to_lowercase())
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
                if channels != 3 {
                    let code = if channels == 1 {
                        imgproc::COLOR_BGR2GRAY
                    } else {
                        imgproc::COLOR_BGR2BGRA
                    };
                    imgproc::cvt_color_def(&photo.clone(), &mut photo, code)?;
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

        ctx.release_scratch();
        let mut our_numbers = Vec::new();
        let cvcl = per_call(ctx, count, |n| {
            let (source, outputs) = &mut sets[n];
            our_numbers = (operation.ours)(source, outputs, ctx)?;
            Ok(())
        })?;
        let scratch_bytes = ctx.scratch_bytes();
        for (actual, expected) in sets[count - 1].1.iter().zip(&expected) {
            if let Some(difference) = cvcl::first_difference(actual, expected, operation.tolerance)?
                && difference.count as f64 > operation.ties * expected.total() as f64
            {
                bail!("wrong result: {difference}");
            }
        }
        let is_close = |(a, b): (&f64, &f64)| (a - b).abs() <= 1e-9 * b.abs();
        if our_numbers.len() != numbers.len() || !our_numbers.iter().zip(&numbers).all(is_close) {
            bail!("wrong result: {our_numbers:?}, expected {numbers:?}");
        }

        let (mut t_api, mut mat) = (None, None);
        if with_opencv {
            if let Some(call) = &operation.t_api {
                t_api = Some(per_call(ctx, count, |n| {
                    let (source, outputs) = &mut sets[n];
                    Ok(call(source, outputs).map(drop)?)
                })?);
            }
            let mut sets = self.sets(count, &source, &expected, host_region)?;
            mat = Some(per_call(ctx, count, |n| {
                let (source, outputs) = &mut sets[n];
                Ok((operation.mat)(source, outputs).map(drop)?)
            })?);
        }
        let (name, workload) = (operation.name.clone(), self.to_string());
        let copy = time_copy(ctx, traffic / 2, count)?;
        Ok(Row { name, workload, cvcl, t_api, mat, nvidia: None, copy, scratch_bytes })
    }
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
