//! Runs a separable window: in one pass if it is narrow, otherwise down and then across.

use std::ptr::null_mut;
use std::sync::Arc;

use cl3::memory::{CL_MEM_COPY_HOST_PTR, CL_MEM_READ_ONLY};
use opencv::core::BORDER_CONSTANT;

use super::frame::Frame;
use super::steps::{Finish, Numbers, Steps};
use super::tile::Tile;
use crate::context::{Context, Mem};
use crate::error::{Error, Result};
use crate::kernel::{Range, Slot};
use crate::memory::{DESTINATION, Image, ImageMut, Job, Shape, Surrounded, View};
use crate::ops::access::{NARROWEST_GROUP, Store, WIDEST_ACCESS, alignment};
use crate::ops::template::{Arguments, Template, kernel_file};
use crate::ops::tuning::Tuning;
use crate::ops::types::encode;
use crate::pixel::{PixelType, ScalarType};
use crate::program::{Memo, ProgramBuilder};

/// The pixels in one work-item's run in `row_window.cl`.
const RUN: usize = 8;

/// A window operation, ready to run.
pub(super) struct Window {
    pub operation: &'static str,
    pub frame: Frame,
    pub steps: Steps,
    pub numbers: Numbers,
    /// Across, and down. Both are empty for a window without weights.
    pub weights: [Vec<f64>; 2],
    pub result: PixelType,
}

impl Window {
    /// Applies the window to a caller's images. `src` has been checked.
    #[track_caller]
    pub fn apply(&self, src: Image<'_>, dst: ImageMut<'_>, ctx: &Context) -> Result<()> {
        ctx.job(|job| {
            let (src, dst) = self.acquire(job, src, dst)?;
            self.run(job, src, &dst)
        })
    }

    pub fn acquire<'a>(
        &self,
        job: &mut Job<'a>,
        src: Image<'a>,
        dst: ImageMut<'a>,
    ) -> Result<(Surrounded, View)> {
        if self.steps.finish == Finish::LargeMean {
            job.require(self.operation, ScalarType::Double)?;
        }
        let src = job.read_surrounded(src, self.frame.margin())?;
        Ok((src, job.create(dst, src.region.with_pixel(self.result), DESTINATION)?))
    }

    fn is_weighted(&self) -> bool {
        !self.weights[0].is_empty()
    }

    /// With two passes, all of the source is read before any result is written.
    pub fn has_two_passes(&self, job: &Job<'_>) -> bool {
        self.frame.size[0] > Tuning::of(job).longest_short_window(self.is_weighted())
    }

    pub fn run(&self, job: &mut Job<'_>, mut src: Surrounded, dst: &View) -> Result<()> {
        let has_two_passes = self.has_two_passes(job);
        if !has_two_passes || self.steps.has_centre() {
            src.whole = job.apart_from(src.whole, dst)?;
        }
        src.whole = job.loadable(src.whole)?;
        let centre = self.steps.has_centre().then(|| src.view());
        let [across, down] = &self.weights;
        let last = Pass { steps: self.steps, numbers: &self.numbers, dst, centre };
        if !has_two_passes {
            return self.narrow(job, &src, self.frame, 0, [across, down], &last);
        }

        // The first pass writes the border too. Whole vectors of it keep the loads aligned.
        let Frame { size: [width, height], anchor: [left, above], .. } = self.frame;
        let margin = left.next_multiple_of(WIDEST_ACCESS);
        let cols = (margin + src.region.cols + width - 1 - left).next_multiple_of(WIDEST_ACCESS);
        let shape = Shape::new(src.region.rows, cols, self.result.with_scalar(self.steps.column));
        job.check_limits(shape, &"the intermediate image")?;
        let slack = Tuning::of(job).lanes * shape.pixel.scalar.size();
        let columns = View { mem: job.scratch(shape.bytes() + slack)?, layout: shape.packed() };
        let column = self.steps.column;
        let steps = Steps::all_in(column, self.steps.lift, self.steps.combine, Finish::Kept);
        let first = Pass { steps, numbers: &self.numbers, dst: &columns, centre: None };
        let frame = Frame { size: [1, height], anchor: [0, above], ..self.frame };
        self.narrow(job, &src, frame, margin, [&[], down], &first)?;
        self.wide(job, &columns, margin - left, &last)?;
        job.recycle(columns.mem);
        Ok(())
    }

    /// `window.cl`, with the destination starting `margin` pixels to the left of the source.
    fn narrow(
        &self,
        job: &Job<'_>,
        src: &Surrounded,
        frame: Frame,
        margin: usize,
        weights: [&[f64]; 2],
        pass: &Pass<'_>,
    ) -> Result<()> {
        let (tuning, region, pixel) = (Tuning::of(job), src.view(), src.region.pixel);
        let shape = pass.dst.shape();
        let tile = Tile::choose(
            job,
            frame.size,
            frame.anchor[0],
            self.is_weighted(),
            pixel,
            pass.steps.sum,
            pass.dst,
        )
        .ok_or_else(|| self.too_large(job))?;
        let Tile { group, store: Store { span, rows, .. }, .. } = tile;
        let kernels = job.kernels(&Narrow {
            src: pixel,
            alignment: alignment(&region, tile.chunk, tuning),
            size: frame.size,
            anchor: frame.anchor,
            is_constant: frame.border == BORDER_CONSTANT,
            folds: weights.map(fold),
            tile,
            output: pass.output(tile.store, tuning),
        })?;

        let (whole, [left, top]) = (src.whole.shape(), src.corner.map(|at| at as i32));
        let first = margin as i32 - left;
        let bounds = [first, -top, first + whole.cols as i32, whole.rows as i32 - top];
        let origin = region.layout.offset as i32 - (margin * pixel.size()) as i32;
        let fill = encode(&frame.fill, pixel.scalar);
        let table = weight_table(job.ctx(), &weights.concat(), pass.steps.weight())?;
        let arguments = Arguments::default()
            .buffer(region.mem)
            .int(region.layout.step)
            .slot(Slot::Int(origin))
            .int(src.whole.layout.end() - 1)
            .value(&bounds)
            .slot(Slot::Int(frame.border))
            .slot(Slot::Bytes(&fill));
        let groups =
            [shape.row_values().div_ceil(span * group[0]), shape.rows.div_ceil(rows * group[1])];
        // SAFETY: every read is brought within `bounds`, which is the whole source; stores are
        // guarded; and the table has a weight for each tap.
        unsafe {
            job.launch(
                &kernels[0],
                Range::of_groups(groups, group),
                &pass.arguments(arguments, table.as_deref()),
            )
        }
    }

    /// `row_window.cl`, on columns whose first `skip` pixels no window needs.
    fn wide(&self, job: &Job<'_>, columns: &View, skip: usize, pass: &Pass<'_>) -> Result<()> {
        let (tuning, shape, width) = (Tuning::of(job), pass.dst.shape(), self.frame.size[0]);
        let (store, range) = if tuning.cooperative {
            self.wide_groups(job, pass)?
        } else {
            let [span, rows] = [tuning.long_span[0] / 2, tuning.long_span[1]];
            let groups = [shape.row_values().div_ceil(span), shape.rows.div_ceil(rows)];
            (Store::new(pass.dst, span, 1, 1, tuning), Range::of_groups(groups, [1, 1]))
        };
        let (src, is_weighted) = (columns.shape().pixel, self.is_weighted());
        let kernels = job.kernels(&Wide {
            src,
            width,
            skip,
            is_weighted,
            output: pass.output(store, tuning),
        })?;
        let table = weight_table(job.ctx(), &self.weights[0], pass.steps.weight())?;
        let arguments = pass.arguments(Arguments::default().input(columns), table.as_deref());
        // SAFETY: the columns hold every window, with slack for whole vectors; stores are guarded;
        // and the table has a weight for each tap.
        unsafe { job.launch(&kernels[0], range, &arguments) }
    }

    fn too_large(&self, job: &Job<'_>) -> Error {
        let reason =
            format!("{} has too little local memory for a window this large", job.device());
        Error::unsupported(self.operation, reason)
    }

    /// Cuts rows into equal pieces, each with the runs that its last window reaches into.
    fn wide_groups(&self, job: &Job<'_>, pass: &Pass<'_>) -> Result<(Store, Range)> {
        let (tuning, shape) = (Tuning::of(job), pass.dst.shape());
        let (span, halo) = (RUN * shape.pixel.channels, (self.frame.size[0] - 1).div_ceil(RUN));
        let store = |items| Store::new(pass.dst, span, 1, items, tuning);
        let shared = (((span / 4) | 1) * 4 + shape.pixel.channels) * pass.steps.sum.size().max(4);
        let per_item = store(1).local_bytes() + shared;
        let most = job
            .group_size(tuning.items, |_| 0)
            .min(job.device().local_memory as usize / per_item / 8 * 8);
        if most < halo + NARROWEST_GROUP {
            return Err(self.too_large(job));
        }
        let runs = shape.cols.div_ceil(RUN);
        let pieces = runs.div_ceil(most - halo);
        let across = (runs.div_ceil(pieces) + halo).next_multiple_of(NARROWEST_GROUP);
        let group = [across, most / across];
        let groups = [runs.div_ceil(across - halo), shape.rows.div_ceil(group[1])];
        Ok((store(most), Range::of_groups(groups, group)))
    }
}

/// 1 if the weights mirror, -1 if they mirror with the sign changed, 0 if neither; none if empty.
fn fold(weights: &[f64]) -> Option<i32> {
    let mirrors = |sign: i32| {
        weights.iter().zip(weights.iter().rev()).all(|(a, b)| *a == f64::from(sign) * b)
    };
    (!weights.is_empty()).then(|| [1, -1].into_iter().find(|&sign| mirrors(sign)).unwrap_or(0))
}

/// The weights on the device. Recent tables are kept, so that a repeated call sends nothing.
fn weight_table(ctx: &Context, weights: &[f64], scalar: ScalarType) -> Result<Option<Arc<Mem>>> {
    let bytes = encode(weights, scalar);
    let (flags, data) = (CL_MEM_READ_ONLY | CL_MEM_COPY_HOST_PTR, bytes.as_ptr().cast_mut());
    // SAFETY: the bytes are only read, and before the call returns.
    let send = || unsafe { Mem::create(ctx.as_raw(), flags, bytes.len(), data.cast()) };
    (!weights.is_empty())
        .then(|| ctx.state::<Memo<Vec<u8>, Mem>>().get(&bytes[..], send))
        .transpose()
}

/// What one launch computes, and where that goes.
struct Pass<'a> {
    steps: Steps,
    numbers: &'a Numbers,
    dst: &'a View,
    centre: Option<View>,
}

impl Pass<'_> {
    fn output(&self, store: Store, tuning: &Tuning) -> PassOutput {
        let centre_alignment =
            self.centre.map_or(1, |centre| alignment(&centre, store.span, tuning));
        PassOutput { steps: self.steps, store, centre_alignment }
    }

    /// Adds `WINDOW_OUTPUT`.
    fn arguments<'a>(&'a self, arguments: Arguments<'a>, table: Option<&Mem>) -> Arguments<'a> {
        arguments
            .output(self.dst)
            .int(self.dst.shape().row_values())
            .int(self.dst.shape().rows)
            .optional_input(self.centre.as_ref())
            .buffer(table.map_or(null_mut(), Mem::get))
            .value(self.numbers)
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct PassOutput {
    steps: Steps,
    store: Store,
    centre_alignment: usize,
}

impl PassOutput {
    fn write<'a>(
        &self,
        program: ProgramBuilder<'a>,
        src: PixelType,
        tuning: &Tuning,
    ) -> ProgramBuilder<'a> {
        self.steps
            .write(self.store.write(program), tuning.cooperative)
            .define("SRC", src.scalar)
            .define("CN", src.channels)
            .define("CENTRE_ALIGNMENT", self.centre_alignment)
    }
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Narrow {
    src: PixelType,
    alignment: usize,
    size: [usize; 2],
    anchor: [usize; 2],
    is_constant: bool,
    folds: [Option<i32>; 2],
    tile: Tile,
    output: PassOutput,
}

impl Template for Narrow {
    fn kernels(&self, _: &Tuning) -> &'static [&'static str] {
        &["window"]
    }

    fn write<'a>(&self, program: ProgramBuilder<'a>, tuning: &Tuning) -> ProgramBuilder<'a> {
        let program = ["X", "Y"].into_iter().enumerate().fold(program, |program, (axis, name)| {
            program
                .define(&format!("K{name}"), self.size[axis])
                .define(&format!("A{name}"), self.anchor[axis])
                .define(&format!("GROUP_{name}"), self.tile.group[axis])
                .define(&format!("WEIGHTED_{name}"), self.folds[axis].is_some())
                .define(&format!("FOLD_{name}"), self.folds[axis].unwrap_or(0))
        });
        self.output
            .write(program, self.src, tuning)
            .define("SRC4", format!("{}4", self.src.scalar))
            .define("SRC_ALIGNMENT", self.alignment)
            .define("IS_CONSTANT", self.is_constant)
            .define("DOWNWARD", self.tile.downward as usize)
            .define("SHARED_BLOCKS", self.tile.shared_blocks)
            .define(
                "CHUNK_WORDS",
                ["uint", "uint2", "uint4"][(self.tile.chunk * self.src.scalar.size() / 8).min(2)],
            )
            .define("SPAN", self.output.store.span)
            .define("ROWS", self.output.store.rows)
            .source(kernel_file!("window_source.cl"))
            .source(kernel_file!("window.cl"))
    }
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Wide {
    src: PixelType,
    width: usize,
    skip: usize,
    is_weighted: bool,
    output: PassOutput,
}

impl Template for Wide {
    fn kernels(&self, _: &Tuning) -> &'static [&'static str] {
        &["row_window"]
    }

    fn write<'a>(&self, program: ProgramBuilder<'a>, tuning: &Tuning) -> ProgramBuilder<'a> {
        self.output
            .write(program, self.src, tuning)
            .define("KX", self.width)
            .define("SKIP", self.skip)
            .define("WEIGHTED_X", self.is_weighted)
            .define("ITEM_ROWS", tuning.long_span[1])
            .source(kernel_file!("row_window.cl"))
    }
}
