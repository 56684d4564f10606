//! Runs a gather, with the point steps that follow it.

use std::ptr::null_mut;

use opencl3::types::cl_mem;
use opencv::core::{BORDER_CONSTANT, BORDER_TRANSPARENT, Rect, Size};
use smallvec::SmallVec;

use super::template::{Block, Edge, GatherCode, SamplerCode};
use super::{Border, Gather, Interpolation, Sampler};
use crate::error::Result;
use crate::kernel::{Range, Slot};
use crate::memory::{Job, SOURCE, Shape, View};
use crate::pixel::{PixelType, ScalarType};
use crate::primitives::access::{WIDEST_ACCESS, is_aligned};
use crate::primitives::numbers::encode;
use crate::primitives::point::Chain;
use crate::primitives::template::Arguments;
use crate::primitives::tuning::Tuning;

/// For a tile's description, and for arrays that cannot be empty.
const FIXED_LOCAL_BYTES: usize = 64;

/// One launch of a gather.
pub(crate) struct Gathering<'a> {
    pub gather: &'a Gather,
    /// Its one source is the gathered pixel.
    pub chain: &'a Chain,
    /// Rectangles inside the source, for a gather that takes them.
    pub crops: &'a [Rect],
    /// Each image's channels are stored one under another.
    pub is_planar: bool,
}

impl Gathering<'_> {
    /// The sources are the gather's, and `dst` has the result's shape.
    pub fn run(&self, job: &mut Job<'_>, sources: &[View], dst: View) -> Result<()> {
        let Gather { size, takes_crops, .. } = *self.gather;
        let (src, previous) = (job.apart_from(sources[0], &dst)?, sources.get(2));
        let code = self.code(job, &src, previous.is_some(), &dst);
        let kernels = job.kernels(&code)?;

        let (whole, warp);
        let (cols, rows) = (size.width as usize, size.height as usize);
        let mut arguments = Arguments::default();
        arguments.input(&src).output(&dst).int(cols).int(rows);
        self.chain.pass(&mut arguments);
        match &self.gather.sampler {
            Sampler::Scaled { factors } => {
                let Size { width, height } = src.shape().size();
                whole = crop_struct(Rect::new(0, 0, width, height), size, *factors);
                let crops = if takes_crops { self.send_crops(job)? } else { null_mut() };
                arguments.value(&whole).buffer(crops);
            }
            Sampler::Warped { border, numbers } => {
                warp = warp_struct(src.shape(), border, numbers);
                // A pixel that is kept is read by the work-item that replaces it.
                arguments
                    .slot(Slot::Bytes(&warp))
                    .buffer(sources[1].mem.get())
                    .optional_input(previous);
            }
        }

        let ([across, down], images) =
            (code.block.size(), if takes_crops { self.crops.len() } else { 1 });
        let groups = [cols.div_ceil(across), rows.div_ceil(down) * images];
        // SAFETY: the crops lie inside the source, the samplers keep every place inside those, and
        // the tables have the sizes that their functions index.
        unsafe { job.launch(&kernels[0], Range::of_groups(groups, code.block.group), &arguments) }
    }

    fn code(&self, job: &Job<'_>, src: &View, keeps_pixels: bool, dst: &View) -> GatherCode {
        let (tuning, to) = (Tuning::of(job), dst.shape().pixel);
        let sampler = self.sampler_code(tuning, src, keeps_pixels);
        let [group, span] = match sampler {
            SamplerCode::Scaled => tuning.scaling_block,
            SamplerCode::Warped { is_tiled: true, .. } => tuning.tiled_warp_block,
            SamplerCode::Warped { .. } => tuning.warp_block,
        };
        let is_staged = tuning.cooperative
            && to.channels > 1
            && is_aligned(dst, WIDEST_ACCESS)
            && dst.shape().row_bytes().is_multiple_of(WIDEST_ACCESS);
        let block =
            |items: usize| Block { group: [group[0].min(items), items.div_ceil(group[0])], span };
        let block = block(job.group_size(group[0] * group[1], |items| {
            let [cols, rows] = block(items).size();
            let stage = usize::from(is_staged) * cols * rows * to.size();
            stage + sampler.local_entries(block(items)) * 16 + FIXED_LOCAL_BYTES
        }));
        GatherCode {
            function: self.gather.function.clone(),
            interpolation: self.gather.interpolation,
            sampler,
            steps: self.chain.code.clone(),
            takes_crops: self.gather.takes_crops,
            is_planar: self.is_planar,
            block,
            is_staged: is_staged && block.size()[0].is_multiple_of(WIDEST_ACCESS),
        }
    }

    fn sampler_code(&self, tuning: &Tuning, src: &View, keeps_pixels: bool) -> SamplerCode {
        let Sampler::Warped { border, .. } = self.gather.sampler else {
            return SamplerCode::Scaled;
        };
        let edge = match border.mode {
            BORDER_CONSTANT => Edge::Constant,
            BORDER_TRANSPARENT => Edge::Transparent { keeps_pixels },
            _ => Edge::StandIn,
        };
        let is_tiled = tuning.cooperative
            && self.gather.interpolation == Interpolation::Linear
            && src.shape().pixel.scalar == ScalarType::UChar;
        let alignment = if is_tiled && is_aligned(src, 4) { 4 } else { 1 };
        SamplerCode::Warped { edge, is_tiled, alignment }
    }

    fn send_crops(&self, job: &mut Job<'_>) -> Result<cl_mem> {
        let entries: SmallVec<[_; 64]> =
            self.crops.iter().map(|&crop| crop_struct(crop, self.gather.size, None)).collect();
        let table =
            job.scratch.image(Shape::new(1, size_of_val(&*entries), PixelType::BYTE), SOURCE)?;
        job.transfers().send(bytemuck::cast_slice(&entries), &table)?;
        Ok(table.mem.get())
    }
}

/// The `Crop` of `scaled.cl`. OpenCV's scale is the reciprocal of a rounded factor.
fn crop_struct(
    Rect { x, y, width, height }: Rect,
    to: Size,
    factors: Option<[f64; 2]>,
) -> [u64; 4] {
    let ratio = |to: i32, from: i32| f64::from(to) / f64::from(from);
    let factors = factors.unwrap_or([ratio(to.width, width), ratio(to.height, height)]);
    let scales = factors.map(|factor| factor.recip().to_bits());
    bytemuck::cast([bytemuck::cast([x, y, width, height]), scales])
}

/// The `Warp` of `warped.cl`.
fn warp_struct(source: Shape, border: &Border, numbers: &[u8]) -> SmallVec<[u8; 128]> {
    let fill = if border.mode == BORDER_CONSTANT { border.fill } else { [0.0; 4] };
    let mut bytes = SmallVec::from_slice(numbers);
    bytes.extend_from_slice(&encode(&fill, source.pixel.scalar));
    bytes.resize(numbers.len() + 32, 0);
    let Size { width, height } = source.size();
    bytes.extend_from_slice(bytemuck::bytes_of(&[width, height, border.mode, 0]));
    bytes
}
