//! Affine warps.

use opencv::core::{BORDER_CONSTANT, BORDER_ISOLATED, BORDER_TRANSPARENT, BorderTypes};
use opencv::imgproc::{INTER_AREA, INTER_LINEAR, WARP_FILL_OUTLIERS, WARP_INVERSE_MAP};

use super::sampling::interpolation_for;
use crate::ops::prelude::*;
use crate::primitives::gather::{Border, Gather, Interpolation, LONGEST_WARPED_SIDE};

/// Those of the terms that `warp_affine.cl` adds.
const FRACTION_BITS: u32 = 10;

operation! {
    /// `cv::warpAffine` by the 2x3 matrix `m`, for 1 to 4 channels and sides up to 32766. An empty
    /// `dsize` is the source's size. Results equal those of OpenCV 4 on the CPU, which rounds
    /// places to 1/32 of a pixel.
    ///
    /// `flags` is `INTER_LINEAR` for 8U, 16U, 16S or 32F, or `INTER_NEAREST` for any depth but 16F.
    /// With `WARP_INVERSE_MAP` added, `m` leads from the result to the source.
    ///
    /// With `BORDER_TRANSPARENT`, a destination of the right size and type keeps each pixel that
    /// would need the border. In any other destination, and in a stage, such pixels are zero.
    ///
    /// ```
    /// use opencv::core::{Mat, Size};
    /// use opencv::prelude::*;
    ///
    /// let ctx = cvcl::Context::from_opencv()?;
    /// let (image, mut moved) = (Mat::from_slice_2d(&[[40u8, 80]])?, Mat::default());
    /// let half_right = Mat::from_slice_2d(&[[1.0, 0.0, 0.5], [0.0, 1.0, 0.0]])?;
    /// cvcl::ops::warp_affine_def(&image, &mut moved, &half_right, Size::new(3, 1), &ctx)?;
    /// assert_eq!(moved.data_bytes()?, [20, 60, 40]);
    /// # Ok::<(), cvcl::Error>(())
    /// ```
    WarpAffine: fn warp_affine / warp_affine_def(
        src: Source, dst: Output, m: Matrix, dsize: Size, flags: i32 = INTER_LINEAR,
        border_mode: i32 = BORDER_CONSTANT, border_value: PerChannel = 0.0
    )
}

impl Op for WarpAffine {
    const KEEPS_PIXELS: bool = true;

    fn lower(&self, graph: &mut Builder, inputs: &[Value]) -> Result<Values> {
        let (src, source) = (inputs[0], graph.shape(inputs[0]));
        // OpenCV ignores the one flag in warps, and takes the other as linear.
        let interpolation = match self.flags & !(WARP_INVERSE_MAP | WARP_FILL_OUTLIERS) {
            INTER_AREA => interpolation_for(graph, src, INTER_LINEAR),
            flag => interpolation_for(graph, src, flag),
        }?;
        let (matrix, border) = (self.to_source(graph)?, self.border(graph, source.pixel)?);
        let size = if self.dsize.empty() { source.size() } else { self.dsize };
        for (role, Size { width, height }) in [("source", source.size()), ("result", size)] {
            if width.max(height) > LONGEST_WARPED_SIDE {
                return graph.refuse(format!(
                    "the {role} is {width}x{height}; each side must be at most {LONGEST_WARPED_SIDE}"
                ));
            }
        }

        let terms = terms(matrix, size, interpolation);
        let table = Shape::new(1, size_of_val(&*terms), PixelType::BYTE);
        let mut sources = vec![src, graph.constant(bytemuck::cast_slice(&terms).into(), table)?];
        if border.mode == BORDER_TRANSPARENT {
            let result = Shape::new(size.height as usize, size.width as usize, source.pixel);
            sources.extend(graph.previous(result));
        }
        let function = Function::new(kernel_file!("ops/warp_affine.cl"), Int)
            .number("first_row", size.width.into());
        let gather = Gather::warped(function, size, interpolation, border);
        // SAFETY: the table has an entry for each column, and then for each row.
        Ok(smallvec![unsafe { graph.gather(gather, &sources) }?])
    }
}

impl WarpAffine {
    /// The matrix from the result to the source. It is inverted in OpenCV's order of operations, and
    /// as there a singular one gives zeros.
    fn to_source(&self, graph: &Builder) -> Result<[[f64; 3]; 2]> {
        let (Size { width: 3, height: 2 }, &[a, b, x, c, d, y]) = (self.m.size, &*self.m.values)
        else {
            let Size { width, height } = self.m.size;
            return graph.refuse(format!("the matrix needs 2 rows of 3, not {height} of {width}"));
        };
        if !self.m.values.iter().all(|value| value.is_finite()) {
            return graph.refuse("the matrix has a value that is NaN or infinite");
        }
        if self.flags & WARP_INVERSE_MAP != 0 {
            return Ok([[a, b, x], [c, d, y]]);
        }
        let determinant = a * d - b * c;
        let scale = if determinant == 0.0 { 0.0 } else { determinant.recip() };
        let rows = [[d * scale, b * -scale], [c * -scale, a * scale]];
        Ok(rows.map(|[across, down]| [across, down, -across * x - down * y]))
    }

    fn border(&self, graph: &Builder, pixel: PixelType) -> Result<Border> {
        let mode = self.border_mode & !BORDER_ISOLATED;
        if !(BORDER_CONSTANT..=BORDER_TRANSPARENT).contains(&mode) {
            return graph.refuse(format!(
                "the border is {}; use BORDER_CONSTANT, _REPLICATE, _REFLECT, _WRAP, _REFLECT_101 \
                 or _TRANSPARENT",
                named::<BorderTypes>(mode)
            ));
        }
        if mode == BORDER_CONSTANT && !pixel.scalar.is_float() {
            graph.expect_numbers(&self.border_value.0[..pixel.channels])?;
        }
        Ok(Border { mode, fill: self.border_value.0.map(|value| saturate(value, pixel.scalar)) })
    }
}

/// What each column, and then each row, adds to a place. OpenCV rounds these from doubles, which
/// many devices lack.
fn terms(matrix: [[f64; 3]; 2], size: Size, interpolation: Interpolation) -> Vec<[i32; 2]> {
    // Like OpenCV on x86, it gives the least `int` for any number that is out of range.
    let fixed = |term: f64| {
        /// Adding it leaves the rounded number in the low bits, without a call for each term.
        const SHIFT: f64 = (3u64 << 51) as f64;
        let scaled = term * f64::from(1 << FRACTION_BITS);
        let fits = scaled.abs() < f64::from(i32::MAX) + 0.5;
        if fits { (scaled + SHIFT).to_bits() as i32 } else { i32::MIN }
    };
    let half_step = 1 << (FRACTION_BITS - interpolation.fraction_bits() - 1);
    let columns = (0..size.width).map(|x| matrix.map(|[across, ..]| fixed(across * f64::from(x))));
    let rows = (0..size.height).map(|y| {
        matrix.map(|[_, down, shift]| fixed(down * f64::from(y) + shift).wrapping_add(half_step))
    });
    columns.chain(rows).collect()
}
