//! Integral images.

use opencv::core::{CV_32F, CV_32S, CV_64F};

use super::template::{Arguments, Template, alignment, kernel_file};
use super::tuning::Tuning;
use crate::context::Context;
use crate::device::Device;
use crate::error::{Error, Result};
use crate::kernel::Range;
use crate::memory::{DESTINATION, Input, Job, Output, SOURCE, Shape, View};
use crate::pixel::ScalarType;
use crate::program::ProgramBuilder;

const NAME: &str = "integral";
/// The values that one work-item scans at once; `integral_groups.cl` says why.
const RUN: usize = 12;

/// A depth for [`integral`] that asks for 32S sums which wrap modulo 2^32.
///
/// A box sum taken from four corners with wrapping arithmetic is still exact, if it fits itself.
pub const WRAPPING_32S: i32 = 0x100 | CV_32S;

/// `cv::integral`: `sum` gets, at each (x, y), the sum of the pixels above and to the left. It is
/// one row and one column larger than `src`, which has 1 to 4 channels.
///
/// | `sdepth` | Result |
/// |---|---|
/// | -1 | 32S for an 8-bit image of up to 8,421,504 pixels, otherwise 64F |
/// | `CV_32S` | for an integer image; an error if an image of this size could overflow it |
/// | [`WRAPPING_32S`] | for an integer image of any size |
/// | `CV_32F`, `CV_64F` | an integer image's exact sums, rounded once; floats are added in 64F |
///
/// ```
/// use opencv::core::Mat;
/// use opencv::prelude::*;
///
/// let ctx = cvcl::Context::from_opencv()?;
/// let (image, mut sum) = (Mat::from_slice_2d(&[[1u8, 2], [3, 4]])?, Mat::default());
/// cvcl::ops::integral(&image, &mut sum, -1, &ctx)?;
/// assert_eq!(sum.to_vec_2d::<i32>()?, [[0, 0, 0], [0, 1, 3], [0, 4, 10]]);
/// # Ok::<(), cvcl::Error>(())
/// ```
#[track_caller]
pub fn integral(src: &impl Input, sum: &mut impl Output, sdepth: i32, ctx: &Context) -> Result<()> {
    let (src, sum) = (src.image(), sum.image_mut());
    let sums = Sums::choose(src.flat_shape(SOURCE)?, sdepth, false)?;
    ctx.job(|job| {
        sums.check(job)?;
        let src = job.read(src, SOURCE)?;
        let sum = job.create(sum, sums.shape, DESTINATION)?;
        let src = job.apart_from(src, &sum)?;
        sums.run(job, &src, &sum)
    })
}

/// [`integral`], with the sums of the squares too. An `sqdepth` of -1 is 64F.
#[track_caller]
pub fn integral2(
    src: &impl Input,
    sum: &mut impl Output,
    sqsum: &mut impl Output,
    sdepth: i32,
    sqdepth: i32,
    ctx: &Context,
) -> Result<()> {
    let (src, sum, sqsum) = (src.image(), sum.image_mut(), sqsum.image_mut());
    let shape = src.flat_shape(SOURCE)?;
    let (sums, squares) =
        (Sums::choose(shape, sdepth, false)?, Sums::choose(shape, sqdepth, true)?);
    ctx.job(|job| {
        sums.check(job)?;
        squares.check(job)?;
        let src = job.read(src, SOURCE)?;
        let sum = job.create(sum, sums.shape, DESTINATION)?;
        let sqsum = job.create(sqsum, squares.shape, &"the destination for squares")?;
        if sum.overlaps(&sqsum) {
            return Err(Error::unsupported(NAME, "`sum` and `sqsum` share pixels; use two images"));
        }
        let src = job.apart_from(src, &sum).and_then(|src| job.apart_from(src, &sqsum))?;
        sums.run(job, &src, &sum)?;
        squares.run(job, &src, &sqsum)
    })
}

fn largest_sum(of: ScalarType, squared: bool, count: usize) -> f64 {
    let (low, high) = of.range();
    high.max(-low).powi(1 + i32::from(squared)) * count as f64
}

/// One output.
struct Sums {
    shape: Shape,
    squared: bool,
}

impl Sums {
    fn choose(source: Shape, depth: i32, squared: bool) -> Result<Self> {
        let Shape { rows, cols, pixel, .. } = source;
        let from = pixel.scalar;
        if pixel.channels > 4 || matches!(from, ScalarType::Int | ScalarType::Half) {
            let reason =
                format!("it takes 8U, 8S, 16U, 16S, 32F or 64F with 1 to 4 channels, not {pixel}");
            return Err(Error::unsupported(NAME, reason));
        }
        let largest = largest_sum(from, squared, rows * cols);
        let fits_32s = largest <= f64::from(i32::MAX);
        let scalar = match depth {
            ..=0 if from.size() == 1 && fits_32s && !squared => ScalarType::Int,
            ..=0 | CV_64F => ScalarType::Double,
            CV_32F => ScalarType::Float,
            CV_32S if !from.is_float() && !fits_32s => {
                let reason = format!(
                    "the {} of a {source} image can reach {largest}, which overflows 32S; ask for \
                     depth -1 or CV_64F, or for WRAPPING_32S if sums may wrap",
                    if squared { "squares" } else { "sums" }
                );
                return Err(Error::Overflow { operation: NAME, reason });
            }
            CV_32S | WRAPPING_32S if !from.is_float() => ScalarType::Int,
            _ => {
                let reason = format!(
                    "depth {depth} cannot hold sums of {pixel}; use -1, CV_32F, CV_64F or, for an \
                     integer image, CV_32S"
                );
                return Err(Error::unsupported(NAME, reason));
            }
        };
        Ok(Self { shape: Shape::new(rows + 1, cols + 1, pixel.with_scalar(scalar)), squared })
    }

    fn check(&self, job: &Job<'_>) -> Result<()> {
        job.require(NAME, self.shape.pixel.scalar)?;
        job.check_limits(self.shape, DESTINATION)
    }

    fn run(&self, job: &mut Job<'_>, src: &View, dst: &View) -> Result<()> {
        let Shape { rows, cols, pixel, .. } = src.shape();
        job.require(NAME, pixel.scalar)?;
        let sum = match self.shape.pixel.scalar {
            ScalarType::Int => ScalarType::UInt,
            _ if !pixel.scalar.is_float() => ScalarType::Long,
            _ if job.device().fp64 => ScalarType::Double,
            _ => ScalarType::Float,
        };
        let fits_int = largest_sum(pixel.scalar, self.squared, rows) <= f64::from(i32::MAX);
        let column = if sum == ScalarType::Long && fits_int { ScalarType::Int } else { sum };
        let (src, tuning) = (&job.loadable(*src)?, Tuning::of(job));
        let kernels = Kernels {
            src: pixel.scalar,
            column,
            sum,
            dst: self.shape.pixel.scalar,
            channels: pixel.channels,
            squared: self.squared,
            alignment: if tuning.cooperative { alignment(src, 4 * pixel.scalar.size()) } else { 1 },
            tuning,
        }
        .fitted_to(job.device());
        let width = cols * pixel.channels;
        match kernels.tuning.cooperative {
            true => kernels.run_groups(job, src, dst, width, rows),
            false => kernels.run_threads(job, src, dst, width, rows),
        }
    }
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Kernels {
    src: ScalarType,
    column: ScalarType,
    sum: ScalarType,
    dst: ScalarType,
    channels: usize,
    squared: bool,
    alignment: usize,
    tuning: Tuning,
}

impl Kernels {
    /// Shrinks the tuning until it is within the device's limits.
    fn fitted_to(mut self, device: &Device) -> Self {
        let Tuning { integral_rows: rows, integral_runs: runs, column_group, .. } =
            &mut self.tuning;
        let (items, cells) =
            (device.max_work_group_size, device.local_memory as usize / self.sum.size());
        // Taller bands keep wide sums' scratch memory under a quarter of a narrow output.
        *rows *= self.column.size().div_ceil(self.dst.size());
        while *runs > 4
            && (*rows * *runs > items || *rows * (*runs * (RUN + self.channels) + 8) > cells)
        {
            *runs -= 4;
        }
        let [across, down] = column_group;
        while *down >= 8 && *across * *down > items.min(cells / 4) {
            *down /= 2;
        }
        self
    }

    fn run_groups(
        &self,
        job: &mut Job<'_>,
        src: &View,
        dst: &View,
        width: usize,
        rows: usize,
    ) -> Result<()> {
        let Tuning { integral_rows, integral_runs, column_group, .. } = self.tuning;
        let kernels = job.kernels(self)?;
        let (bands, quads) = (rows.div_ceil(integral_rows), width.next_multiple_of(RUN) / 4);
        let above = job.scratch((bands - 1) * quads * 4 * self.column.size())?;
        let common = || Arguments::default().input(src).buffer(above).int(quads).int(width);
        let strips = Range::of_groups([quads.div_ceil(column_group[0]), 1], column_group);
        let band_groups = Range::of_groups([bands, 1], [integral_rows * integral_runs, 1]);
        // SAFETY: `above` has a row of whole runs for each band but the last, and `dst` is one row
        // and column larger than `src`; both kernels guard their edges.
        unsafe {
            if bands > 1 {
                job.launch(&kernels[0], strips, &common().int(bands - 1))?;
            }
            job.launch(&kernels[1], band_groups, &common().output(dst).int(rows))
        }
    }

    fn run_threads(
        &self,
        job: &mut Job<'_>,
        src: &View,
        dst: &View,
        width: usize,
        rows: usize,
    ) -> Result<()> {
        /// With less than this, a band costs more to start than to scan.
        const VALUES_PER_BAND: usize = 1 << 17;
        let kernels = job.kernels(self)?;
        let threads = job.device().compute_units as usize;
        let wanted = (2 * threads).min(width * rows / VALUES_PER_BAND).min(rows / 32).max(1);
        let band_rows = rows.div_ceil(wanted).next_multiple_of(self.tuning.integral_rows);
        let (bands, pitch) = (rows.div_ceil(band_rows), width.next_multiple_of(16));
        let sums = job.scratch((2 * bands - 1) * pitch * self.sum.size())?;
        let common =
            || Arguments::default().input(src).int(width).buffer(sums).int(pitch).int(band_rows);
        let threads = |count| Range::of_groups([count, 1], [1, 1]);
        // SAFETY: `sums` has two rows for each band but the last, which has one, and `dst` is one
        // row and column larger than `src`. Every band but the last is whole.
        unsafe {
            if bands > 1 {
                job.launch(&kernels[0], threads(bands - 1), &common())?;
            }
            job.launch(&kernels[1], threads(bands), &common().output(dst).int(rows))
        }
    }
}

impl Template for Kernels {
    fn kernels(&self) -> &'static [&'static str] {
        if self.tuning.cooperative {
            &["sum_above", "scan_bands"]
        } else {
            &["sum_bands", "scan_bands"]
        }
    }

    fn write<'a>(&self, program: ProgramBuilder<'a>) -> ProgramBuilder<'a> {
        let program = program
            .define("SRC", self.src)
            .define("SUM", self.sum)
            .define("DST", self.dst)
            .define("CN", self.channels)
            .define("TERM(v)", if self.squared { "((v) * (v))" } else { "(v)" })
            .define("ROWS", self.tuning.integral_rows);
        if !self.tuning.cooperative {
            let mask = if self.sum.size() == 8 { "long" } else { "int" };
            return program.define("MASK", mask).source(kernel_file!("integral_threads.cl"));
        }
        program
            .define("SRC_ALIGNMENT", self.alignment)
            .define("COLUMN", self.column)
            .define("RUNS", self.tuning.integral_runs)
            .define("SHARE", self.tuning.integral_share)
            .define("ACROSS", self.tuning.column_group[0])
            .define("DOWN", self.tuning.column_group[1])
            .source(kernel_file!("integral_groups.cl"))
    }
}
