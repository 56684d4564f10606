//! Guarded runs: the kernel is rehearsed on copies that lie in poisoned memory.
//!
//! There are two rehearsals with opposite poisons, since a kernel may write the poison's value.

use std::ptr::from_ref;

use cl3::memory::{CL_BUFFER_CREATE_TYPE_REGION, CL_MEM_SIZE};
use opencl3::types::cl_buffer_region;

use super::argument::{Access, ImageUse};
use super::coverage::Coverage;
use crate::context::{Mem, mem_info};
use crate::error::{During, Error, Result};
use crate::memory::{Job, Layout, Shape, View};
use crate::pixel::PixelType;
use crate::program::Signature;

const BAND_ROWS: usize = 32;
const BAND_COLUMNS: usize = 64;
/// Bands are whole multiples of this, which also meets every device's sub-buffer alignment.
const BAND_GRAIN: usize = 1 << 16;

/// One image's stand-in.
struct Shadow {
    image: ImageUse,
    /// The bytes before the pointer that the kernel is given.
    front: usize,
    bytes: usize,
    /// Relative to that pointer.
    layout: Layout,
    /// The packed pixels, unless they are only to be written.
    contents: Option<Vec<u8>>,
    /// For each packed byte, whether a rehearsal changed it.
    changed: Vec<bool>,
}

/// `images` holds each image's parameter index, use and view; `launch` queues the kernel.
pub(super) fn rehearse(
    job: &Job<'_>,
    signature: &Signature,
    images: &[(usize, ImageUse, View)],
    launch: impl Fn(&[View]) -> Result<()>,
) -> Result<Vec<Coverage>> {
    let shadows = images.iter().map(|(_, image, view)| Shadow::new(job, *image, view));
    let mut shadows = shadows.collect::<Result<Vec<_>>>()?;
    for flip in [0, 0xff] {
        // Each image has its own poison, or a copy from band to band would go unseen.
        let poison = |number: usize| 0xa5 ^ (number as u8).wrapping_mul(0x1d) ^ flip;
        let before: Vec<_> = shadows.iter().zip(0..).map(|(s, n)| s.initial(poison(n))).collect();
        let buffers = shadows.iter().zip(&before).map(|(shadow, bytes)| shadow.send(job, bytes));
        let buffers = buffers.collect::<Result<Vec<_>>>()?;
        let views = shadows.iter().zip(&buffers);
        launch(&views.map(|(s, (_, inner))| View::new(inner.get(), s.layout)).collect::<Vec<_>>())?;

        for (number, shadow) in shadows.iter_mut().enumerate() {
            let after = job.fetch(&shadow.whole(&buffers[number].0))?;
            if let Some(at) = shadow.compare(&before[number], after) {
                return Err(shadow.stray_write(signature.place(images[number].0).to_string(), at));
            }
        }
    }
    let outputs =
        shadows.iter().zip(images).filter(|(s, _)| s.image.writes() && s.image.element.is_none());
    Ok(outputs
        .map(|(shadow, (index, ..))| {
            let name = signature.parameters[*index].name.clone();
            Coverage::new(name, shadow.layout.shape, &shadow.image, &shadow.changed)
        })
        .collect())
}

impl Shadow {
    fn new(job: &Job<'_>, image: ImageUse, view: &View) -> Result<Self> {
        let Layout { shape, offset, step, .. } = view.layout;
        let mut layout = view.layout;
        // Wider rows catch a write past the end of any row. The place in the parent is kept, so
        // that a forgotten offset shows exactly when it would matter.
        if image.form.is_strided() && shape.slices.is_none() {
            layout.step = step + BAND_COLUMNS * shape.pixel.size();
            layout.offset = offset / step * layout.step + offset % step;
            layout.slice_step = layout.step * shape.rows;
        }
        let mut reach = layout.end();
        if !view.layout.is_packed() {
            let parent = mem_info(view.mem, CL_MEM_SIZE)?.to_size();
            reach = reach.max(parent / step * layout.step);
        }
        layout.check_reach().map_err(|problem| problem.of("an image with its guard bands"))?;

        let row = if image.element.is_some() { 0 } else { layout.step };
        let front = (BAND_ROWS * row + 1).next_multiple_of(BAND_GRAIN);
        // A packed four-channel kernel on a gray image writes four times its size.
        let back = front + shape.bytes() * if image.form.is_strided() { 1 } else { 3 };
        let contents = (image.access != Access::Write).then(|| job.fetch(view)).transpose()?;
        let changed = vec![false; if image.writes() { shape.bytes() } else { 0 }];
        Ok(Self { image, front, bytes: front + reach + back, layout, contents, changed })
    }

    /// Where each row lies in the whole buffer.
    fn rows(&self) -> impl Iterator<Item = std::ops::Range<usize>> + use<> {
        let (layout, first) = (self.layout, self.front + self.layout.offset);
        let [row_bytes, rows, slices] = layout.shape.extent();
        (0..slices * rows).map(move |n| {
            let start = first + n / rows * layout.slice_step + n % rows * layout.step;
            start..start + row_bytes
        })
    }

    fn initial(&self, poison: u8) -> Vec<u8> {
        let mut bytes = vec![poison; self.bytes];
        let contents = self.contents.iter().flat_map(|c| c.chunks(self.layout.shape.row_bytes()));
        self.rows().zip(contents).for_each(|(row, pixels)| bytes[row].copy_from_slice(pixels));
        bytes
    }

    fn whole(&self, buffer: &Mem) -> View {
        View::new(buffer.get(), Shape::new(1, self.bytes, PixelType::BYTE).packed())
    }

    /// The whole buffer, and its part after the front band.
    fn send(&self, job: &Job<'_>, bytes: &[u8]) -> Result<(Mem, Mem)> {
        let region = cl_buffer_region { origin: self.front, size: self.bytes - self.front };
        // A buffer that was only created from host memory would keep a stale host copy of the
        // front band on NVIDIA's driver, so it is filled on the device.
        let whole = job.allocate(self.bytes)?;
        job.send(bytes, &self.whole(&whole))?;
        // SAFETY: the region lies inside the buffer, and the new sub-buffer is ours.
        unsafe {
            let (kind, region) = (CL_BUFFER_CREATE_TYPE_REGION, from_ref(&region).cast());
            let inner = cl3::memory::create_sub_buffer(whole.get(), 0, kind, region);
            Ok((whole, Mem::adopt(inner.during("clCreateSubBuffer")?)))
        }
    }

    /// Notes which of an output's bytes changed, and gives the first change anywhere else.
    fn compare(&mut self, before: &[u8], mut after: Vec<u8>) -> Option<usize> {
        let (rows, row_bytes) = (self.rows(), self.layout.shape.row_bytes());
        for (row, changed) in rows.zip(self.changed.chunks_mut(row_bytes)) {
            let (old, new) = (&before[row.clone()], &mut after[row]);
            changed.iter_mut().zip(old.iter().zip(&*new)).for_each(|(c, (a, b))| *c |= a != b);
            new.copy_from_slice(old);
        }
        (before != after).then(|| before.iter().zip(&after).position(|(a, b)| a != b))?
    }

    fn stray_write(&self, parameter: String, at: usize) -> Error {
        let Layout { shape, offset, step, .. } = self.layout;
        let from_origin = at as i64 - (self.front + offset) as i64;
        if let Some(element) = self.image.element {
            let x = from_origin.div_euclid(element.size.max(1) as i64);
            let image = format!("buffer of {}", shape.cols / element.size.max(1));
            return Error::StrayWrite { parameter, x, y: 0, image, is_input: !self.image.writes() };
        }
        // The gap between rows is shared out between the row before it and the row after.
        let left = ((offset % step) as i64).max((step - shape.row_bytes()) as i64 / 2);
        let y = (from_origin + left).div_euclid(step as i64);
        let x = (from_origin - y * step as i64).div_euclid(shape.pixel.size() as i64);
        let image = format!("{shape} image");
        Error::StrayWrite { parameter, x, y, image, is_input: !self.image.writes() }
    }
}
