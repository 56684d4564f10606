//! Integral images.

use super::access::alignment;
use super::sums::Sums;
use super::template::{Arguments, Template, kernel_file};
use super::tuning::Tuning;
use super::types::check_pixel;
use crate::context::Context;
use crate::device::Device;
use crate::error::{Error, Result};
use crate::kernel::Range;
use crate::memory::{DESTINATION, Input, Job, Output, SOURCE, Shape, View};
use crate::pixel::{PixelType, ScalarType};
use crate::program::ProgramBuilder;

const NAME: &str = "integral";
/// The values that one work-item scans at once; `integral_groups.cl` says why.
const RUN: usize = 12;

/// `cv::integral`: `sum` gets, at each (x, y), the sum of the pixels above and to the left. It is
/// one row and one column larger than `src`, which has 1 to 4 channels.
///
/// | `sdepth` | Result |
/// |---|---|
/// | -1 | 32S for an 8-bit image of up to 8,421,504 pixels, otherwise 64F |
/// | `CV_32S` | for an integer image; an error if an image of this size could overflow it |
/// | [`WRAPPING_32S`](super::WRAPPING_32S) | for an integer image of any size |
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
    let table = Table::new(src.flat_shape(SOURCE)?, sdepth, false)?;
    ctx.job(|job| {
        table.check(job)?;
        let src = job.read(src, SOURCE)?;
        let sum = job.create(sum, table.shape, DESTINATION)?;
        let src = job.apart_from(src, &sum)?;
        table.fill(job, src, &sum)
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
    let (sums, squares) = (Table::new(shape, sdepth, false)?, Table::new(shape, sqdepth, true)?);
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
        sums.fill(job, src, &sum)?;
        squares.fill(job, src, &sqsum)
    })
}

/// One output.
struct Table {
    sums: Sums,
    shape: Shape,
}

/// The result's type, unless the image's size forbids it.
pub(crate) fn integral_type(pixel: PixelType, sdepth: i32) -> Result<PixelType> {
    Ok(Table::new(Shape::new(1, 1, pixel), sdepth, false)?.shape.pixel)
}

impl Table {
    fn new(source: Shape, depth: i32, squared: bool) -> Result<Self> {
        use ScalarType::{Char, Double, Float, Short, UChar, UShort};
        check_pixel(NAME, source.pixel, &[UChar, Char, UShort, Short, Float, Double], 4)?;
        // As in OpenCV, 0 is automatic too.
        let depth = if depth == 0 { -1 } else { depth };
        let sums = Sums { source, count: source.rows * source.cols, squared };
        let pixel = source.pixel.with_scalar(sums.result(NAME, depth)?);
        Ok(Self { sums, shape: Shape::new(source.rows + 1, source.cols + 1, pixel) })
    }

    fn check(&self, job: &Job<'_>) -> Result<()> {
        job.require(NAME, self.sums.source.pixel.scalar)?;
        job.require(NAME, self.shape.pixel.scalar)?;
        job.check_limits(self.shape, DESTINATION)
    }

    fn fill(&self, job: &mut Job<'_>, src: View, dst: &View) -> Result<()> {
        let (src, tuning) = (job.loadable(src)?, Tuning::of(job));
        let Shape { rows, pixel, .. } = src.shape();
        let sum = self.sums.running(self.shape.pixel.scalar, job);
        let columns_fit_int = Sums { count: rows, ..self.sums }.fit_32s();
        let mut kernels = Kernels {
            src: pixel.scalar,
            column: if sum == ScalarType::Long && columns_fit_int { ScalarType::Int } else { sum },
            sum,
            dst: self.shape.pixel.scalar,
            channels: pixel.channels,
            squared: self.sums.squared,
            alignment: 1,
            rows: tuning.integral_rows,
            runs: tuning.integral_runs,
            column_group: tuning.column_group,
            is_alone: false,
        }
        .fitted_to(job.device());
        let width = src.shape().row_values();
        let loads = rows / kernels.rows * width.div_ceil(kernels.runs * RUN);
        kernels.is_alone = tuning.cooperative && loads <= tuning.integral_loads;
        let src = if kernels.is_alone { job.off_host(src)? } else { src };
        kernels.alignment = alignment(&src, 4, tuning);

        let plan = if tuning.cooperative {
            kernels.for_groups(&src)
        } else {
            kernels.for_threads(job, &src)
        };
        let (built, scratch) = (job.kernels(&kernels)?, job.scratch(plan.scratch_bytes)?);
        let mut arguments = Arguments::default();
        arguments.input(&src).int(width).buffer(scratch).int(plan.pitch).int(plan.extent);
        // SAFETY: the scratch memory has the rows that the plan counts, and `dst` is one row and
        // column larger than `src`; the kernels guard their edges.
        unsafe {
            if plan.bands > 1 && !kernels.is_alone {
                job.launch(&built[0], plan.summing, &arguments)?;
            }
            job.launch(&built[1], plan.scanning, arguments.output(dst).int(rows))?;
        }
        job.recycle(scratch);
        Ok(())
    }
}

/// Up to two launches: one finds the column sums above each band, and one scans the bands.
struct Plan {
    bands: usize,
    scratch_bytes: usize,
    /// The length of a row of column sums.
    pitch: usize,
    /// For groups, the bands that have another below; for threads, the rows of a band.
    extent: usize,
    summing: Range,
    scanning: Range,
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
    rows: usize,
    runs: usize,
    column_group: [usize; 2],
    /// Each band sums the rows above it, so the first launch is not needed.
    is_alone: bool,
}

impl Kernels {
    /// Shrinks the work-groups until they are within the device's limits.
    fn fitted_to(mut self, device: &Device) -> Self {
        let (items, cells) = (device.most_items(), device.local_room() / self.sum.size());
        // Taller bands keep wide sums' scratch memory under a quarter of a narrow output.
        self.rows *= self.column.size().div_ceil(self.dst.size());
        while self.runs > 4
            && (self.rows * self.runs > items
                || self.rows * (self.runs * (RUN + self.channels) + 8) > cells)
        {
            self.runs -= 4;
        }
        self.rows = self.rows.min(items / self.runs).max(1);
        let [across, down] = &mut self.column_group;
        while *down >= 8 && *across * *down > items.min(cells / 4) {
            *down /= 2;
        }
        self
    }

    fn for_groups(&self, src: &View) -> Plan {
        let bands = src.shape().rows.div_ceil(self.rows);
        let quads = src.shape().row_values().next_multiple_of(RUN) / 4;
        Plan {
            bands,
            scratch_bytes: (bands - 1) * quads * 4 * self.column.size(),
            pitch: quads,
            extent: bands - 1,
            summing: Range::of_groups([quads.div_ceil(self.column_group[0]), 1], self.column_group),
            scanning: Range::of_groups([bands, 1], [self.rows * self.runs, 1]),
        }
    }

    fn for_threads(&self, job: &Job<'_>, src: &View) -> Plan {
        /// With less than this, a band costs more to start than to scan.
        const VALUES_PER_BAND: usize = 1 << 17;
        let (width, rows) = (src.shape().row_values(), src.shape().rows);
        let threads = job.device().compute_units as usize;
        let wanted = (2 * threads).min(width * rows / VALUES_PER_BAND).min(rows / 32).max(1);
        let band_rows = rows.div_ceil(wanted).next_multiple_of(self.rows);
        let (bands, pitch) = (rows.div_ceil(band_rows), width.next_multiple_of(16));
        Plan {
            bands,
            scratch_bytes: (2 * bands - 1) * pitch * self.sum.size(),
            pitch,
            extent: band_rows,
            summing: Range::of_groups([bands - 1, 1], [1, 1]),
            scanning: Range::of_groups([bands, 1], [1, 1]),
        }
    }
}

impl Template for Kernels {
    fn kernels(&self, _: &Tuning) -> &'static [&'static str] {
        &["sum_bands", "scan_bands"]
    }

    fn write<'a>(&self, program: ProgramBuilder<'a>, tuning: &Tuning) -> ProgramBuilder<'a> {
        let program = program
            .define("SRC", self.src)
            .define("SUM", self.sum)
            .define("DST", self.dst)
            .define("CN", self.channels)
            .define("TERM(v)", if self.squared { "((v) * (v))" } else { "(v)" })
            .define("ROWS", self.rows);
        if !tuning.cooperative {
            let mask = if self.sum.size() == 8 { "long" } else { "int" };
            return program.define("MASK", mask).source(kernel_file!("integral_threads.cl"));
        }
        program
            .define("SRC_ALIGNMENT", self.alignment)
            .define("COLUMN", self.column)
            .define("ALONE", self.is_alone)
            .define("RUNS", self.runs)
            .define("SHARE", tuning.integral_share)
            .define("ACROSS", self.column_group[0])
            .define("DOWN", self.column_group[1])
            .source(kernel_file!("integral_groups.cl"))
    }
}
