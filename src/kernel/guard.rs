//! Guarded runs: the kernel is rehearsed on copies that lie in poisoned memory.
//!
//! There are two rehearsals with opposite poisons, since a kernel may write the poison's value.
//! Whatever it may read keeps its real contents, because those may be indices or counters.

use std::ptr::from_ref;

use cl3::memory::CL_BUFFER_CREATE_TYPE_REGION;
use opencl3::types::cl_buffer_region;

use super::argument::{Access, ImageUse};
use super::check;
use super::coverage::Coverage;
use super::shared::SharedKernel;
use crate::context::Mem;
use crate::error::{During, Error, Result};
use crate::memory::{Image, Job, Layout, Shape, View};
use crate::pixel::PixelType;

const BAND_ROWS: usize = 32;
const BAND_COLUMNS: usize = 64;
/// Bands are whole multiples of this, which also meets every device's sub-buffer alignment.
const BAND_GRAIN: usize = 1 << 16;

/// An image or buffer of the call.
#[derive(Clone, Copy)]
pub(super) struct Bound<'a> {
    /// Its parameter's.
    pub index: usize,
    pub image: ImageUse,
    pub view: View<'a>,
    pub has_parent: bool,
}

/// Whether the image's buffer has pixels around its own. A `Mat`'s region is sent alone.
pub(crate) fn has_parent(image: Image<'_>) -> bool {
    matches!(image, Image::Device(_)) && image.is_region()
}

/// The stand-in for one image, or for several that see each other's writes.
struct Shadow<'a> {
    members: Vec<Member<'a>>,
    /// The bytes before the pointer that the kernel is given.
    front: usize,
    bytes: usize,
    /// The real pixels, and where they lie. There are none if the kernel only writes.
    contents: Vec<(Layout, Vec<u8>)>,
    /// Only what may be written needs poison, and zeros do least harm to a kernel that reads them.
    is_written: bool,
}

struct Member<'a> {
    bound: Bound<'a>,
    /// Relative to the shadow's pointer.
    layout: Layout,
    /// For each packed byte of an output, whether a rehearsal changed it.
    changed: Vec<bool>,
}

/// `launch` queues the kernel, given a view for each of `images`.
pub(super) fn rehearse<'a>(
    job: &Job<'_>,
    kernel: &SharedKernel,
    images: impl Iterator<Item = Bound<'a>>,
    launch: impl Fn(&[View]) -> Result<()>,
) -> Result<Vec<Coverage>> {
    let shadows = grouped(images).into_iter().map(|group| Shadow::new(job, kernel, &group));
    let mut shadows = shadows.collect::<Result<Vec<_>>>()?;
    for flip in [0, 0xff] {
        // Each image has its own poison, or a copy from band to band would go unseen.
        let poison = |number: usize| 0xa5 ^ (number as u8).wrapping_mul(0x1d) ^ flip;
        let before: Vec<_> = shadows.iter().zip(0..).map(|(s, n)| s.initial(poison(n))).collect();
        let buffers = shadows.iter().zip(&before).map(|(shadow, bytes)| shadow.send(job, bytes));
        let buffers = buffers.collect::<Result<Vec<_>>>()?;
        let views = members(&shadows).into_iter();
        launch(&Vec::from_iter(views.map(|(n, own)| View::new(&buffers[n].1, own.layout))))?;

        for (number, shadow) in shadows.iter_mut().enumerate() {
            let after = job.transfers().fetch(&shadow.whole(&buffers[number].0))?;
            if let Some(at) = shadow.compare(&before[number], after) {
                return Err(shadow.stray_write(kernel, at));
            }
        }
    }
    let coverage = |(number, member): (usize, &Member)| {
        let Bound { index, mut image, .. } = member.bound;
        (image.writes() && image.element.is_none()).then(|| {
            if !shadows[number].contents.is_empty() {
                image.access = Access::ReadWrite;
            }
            let name = kernel.signature().parameters[index].name.clone();
            Coverage::new(name, member.layout.shape, &image, &member.changed)
        })
    };
    Ok(members(&shadows).into_iter().filter_map(coverage).collect())
}

fn grouped<'a>(images: impl Iterator<Item = Bound<'a>>) -> Vec<Vec<Bound<'a>>> {
    let mut groups = Vec::<Vec<Bound>>::new();
    for new in images {
        let meets = |old: &Bound| check::may_race((&old.image, &old.view), (&new.image, &new.view));
        let met = groups.extract_if(.., |group| group.iter().any(meets)).flatten();
        let group = met.chain([new]).collect();
        groups.push(group);
    }
    groups
}

/// In the kernel's order, each with its shadow's number.
fn members<'a>(shadows: &'a [Shadow]) -> Vec<(usize, &'a Member<'a>)> {
    let all = shadows.iter().enumerate();
    let mut all: Vec<_> = all.flat_map(|(n, s)| s.members.iter().map(move |m| (n, m))).collect();
    all.sort_by_key(|(_, member)| member.bound.index);
    all
}

/// Where each row lies in a buffer that has `front` bytes before the kernel's pointer.
fn rows(layout: Layout, front: usize) -> impl Iterator<Item = std::ops::Range<usize>> {
    let [row_bytes, rows, slices] = layout.shape.extent();
    (0..slices * rows).map(move |n| {
        let start = front + layout.offset + n / rows * layout.slice_step + n % rows * layout.step;
        start..start + row_bytes
    })
}

impl<'a> Shadow<'a> {
    fn new(job: &Job<'_>, kernel: &SharedKernel, group: &[Bound<'a>]) -> Result<Self> {
        let Bound { image, view, .. } = group[0];
        let step = view.layout.step;
        // Wider rows catch a write past the end of any row. The place in the parent is kept, so
        // that a forgotten offset shows exactly when it would matter.
        let can_widen = group.iter().all(|Bound { image, view, .. }| {
            image.form.is_strided() && view.shape().slices.is_none() && view.layout.step == step
        });
        let wide_step = step + if can_widen { BAND_COLUMNS * view.shape().pixel.size() } else { 0 };
        let widened = |layout: Layout| match can_widen {
            true => Layout {
                offset: layout.offset / step * wide_step + layout.offset % step,
                step: wide_step,
                slice_step: wide_step * layout.shape.rows,
                ..layout
            },
            false => layout,
        };

        let mut parts: Vec<_> = group.iter().map(|bound| bound.view.layout).collect();
        if group.iter().any(|bound| bound.has_parent) {
            let size = view.mem.bytes()?;
            let blocks = [(0, size / step, step), (size - size % step, 1, size % step)];
            let blocks = blocks.into_iter().filter(|(_, rows, bytes)| rows * bytes > 0);
            parts = Vec::from_iter(blocks.map(|(offset, rows, bytes)| Layout {
                offset,
                ..Shape::new(rows, bytes, PixelType::BYTE).packed()
            }));
        }
        let mut members = Vec::new();
        for &bound in group {
            let layout = widened(bound.view.layout);
            layout.check_reach().map_err(|problem| problem.of("an image with its guard bands"))?;
            let changed = vec![false; if bound.image.writes() { layout.shape.bytes() } else { 0 }];
            members.push(Member { bound, layout, changed });
        }

        let reach = parts.iter().map(|&part| widened(part).end()).max().unwrap_or(0);
        let row = if image.element.is_some() { 0 } else { wide_step };
        let front = (BAND_ROWS * row + 1).next_multiple_of(BAND_GRAIN);
        // A packed four-channel kernel on a gray image writes four times its size.
        let largest = group.iter().map(|bound| bound.view.shape().bytes()).max().unwrap_or(0);
        let back = front + largest * if can_widen { 1 } else { 3 };

        let may_use = |bound: &Bound, writes| kernel.indexing().may_use(bound.index, writes);
        let is_read = group.iter().any(|b| b.image.access != Access::Write || may_use(b, false));
        let is_written = group.iter().any(|bound| bound.image.writes() || may_use(bound, true));
        let fetch = |layout: Layout| {
            Ok((widened(layout), job.transfers().fetch(&View { layout, ..view })?))
        };
        let contents = parts.into_iter().filter(|_| is_read).map(fetch).collect::<Result<_>>()?;
        Ok(Self { members, front, bytes: front + reach + back, contents, is_written })
    }

    fn initial(&self, poison: u8) -> Vec<u8> {
        let mut bytes = vec![if self.is_written { poison } else { 0 }; self.bytes];
        for (layout, pixels) in &self.contents {
            let pairs = rows(*layout, self.front).zip(pixels.chunks(layout.shape.row_bytes()));
            pairs.for_each(|(row, pixels)| bytes[row].copy_from_slice(pixels));
        }
        bytes
    }

    fn whole<'b>(&self, buffer: &'b Mem) -> View<'b> {
        View::new(buffer, Shape::new(1, self.bytes, PixelType::BYTE).packed())
    }

    /// The whole buffer, and its part after the front band.
    fn send(&self, job: &Job<'_>, bytes: &[u8]) -> Result<(Mem, Mem)> {
        let region = cl_buffer_region { origin: self.front, size: self.bytes - self.front };
        // A buffer that was only created from host memory would keep a stale host copy of the
        // front band on NVIDIA's driver, so it is filled on the device.
        let whole = job.scratch.allocate(self.bytes)?;
        job.transfers().send(bytes, &self.whole(&whole))?;
        // SAFETY: the region lies inside the buffer, and the new sub-buffer is ours.
        unsafe {
            let (kind, region) = (CL_BUFFER_CREATE_TYPE_REGION, from_ref(&region).cast());
            let inner = cl3::memory::create_sub_buffer(whole.get(), 0, kind, region);
            Ok((whole, Mem::adopt(inner.during("clCreateSubBuffer")?)))
        }
    }

    /// Notes which of an output's bytes changed, and gives the first change anywhere else.
    fn compare(&mut self, before: &[u8], mut after: Vec<u8>) -> Option<usize> {
        for Member { layout, changed, .. } in &mut self.members {
            let flags = changed.chunks_mut(layout.shape.row_bytes());
            for (row, changed) in rows(*layout, self.front).zip(flags) {
                let pairs = before[row.clone()].iter().zip(&after[row]);
                changed.iter_mut().zip(pairs).for_each(|(c, (a, b))| *c |= a != b);
            }
        }
        let outputs = self.members.iter().filter(|member| member.bound.image.writes());
        for row in outputs.flat_map(|output| rows(output.layout, self.front)) {
            after[row.clone()].copy_from_slice(&before[row]);
        }
        (before != after).then(|| before.iter().zip(&after).position(|(a, b)| a != b))?
    }

    fn stray_write(&self, kernel: &SharedKernel, at: usize) -> Error {
        let output = self.members.iter().find(|member| member.bound.image.writes());
        let Member { bound, layout, .. } = output.unwrap_or(&self.members[0]);
        let parameter = kernel.signature().place(bound.index).to_string();
        let Layout { shape, offset, step, .. } = *layout;
        let from_origin = at as i64 - (self.front + offset) as i64;
        if let Some(element) = bound.image.element {
            let x = from_origin.div_euclid(element.size.max(1) as i64);
            let image = format!("buffer of {}", shape.cols / element.size.max(1));
            return Error::StrayWrite {
                parameter,
                x,
                y: 0,
                image,
                is_input: !bound.image.writes(),
            };
        }
        // The gap between rows is shared out between the row before it and the row after.
        let shared = if bound.image.form.is_strided() { (step - shape.row_bytes()) / 2 } else { 0 };
        let left = (offset % step).max(shared) as i64;
        let y = (from_origin + left).div_euclid(step as i64);
        let x = (from_origin - y * step as i64).div_euclid(shape.pixel.size() as i64);
        let image = format!("{shape} image");
        Error::StrayWrite { parameter, x, y, image, is_input: !bound.image.writes() }
    }
}
