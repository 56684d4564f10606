//! The stages that `ops` has as calls.

#![allow(clippy::too_many_arguments)]

use opencv::core::{Mat, Point, Scalar, Size};
use opencv::imgproc::{MORPH_DILATE, MORPH_ERODE, THRESH_OTSU};
use opencv::prelude::*;

use super::stage::{Kind, Run, Stage, Whole};
use crate::error::{Error, Result};
use crate::memory::Input;
use crate::ops::{self, Morphology, NO_MASK, ScanAxis, ScanMode, ScanOperator, Step, Window};
use crate::pixel::PixelType;

/// Per-pixel stages, which fuse into their neighbours.
impl Stage {
    /// [`ops::cvt_color`].
    pub fn cvt_color(&self, code: i32) -> Result<Self> {
        self.step("cvt_color", &[], |pixel| Step::cvt_color(pixel, code))
    }

    /// [`ops::threshold`].
    pub fn threshold(&self, thresh: f64, maxval: f64, typ: i32) -> Result<Self> {
        if typ & THRESH_OTSU != 0 {
            return self.otsu(maxval, typ);
        }
        self.step("threshold", &[], |pixel| Step::threshold(pixel, thresh, maxval, typ))
    }

    /// [`ops::convert_to`].
    pub fn convert_to(&self, rtype: i32, alpha: f64, beta: f64) -> Result<Self> {
        self.step("convert_to", &[], |pixel| Step::convert_to(pixel, rtype, alpha, beta))
    }

    /// [`ops::add_scalar`].
    pub fn add_scalar(&self, value: Scalar) -> Result<Self> {
        self.step("add_scalar", &[], |pixel| Step::add_scalar(pixel, value))
    }

    /// [`ops::subtract_scalar`].
    pub fn subtract_scalar(&self, value: Scalar) -> Result<Self> {
        self.step("subtract_scalar", &[], |pixel| Step::subtract_scalar(pixel, value))
    }

    /// [`ops::multiply_scalar`].
    pub fn multiply_scalar(&self, value: Scalar) -> Result<Self> {
        self.step("multiply_scalar", &[], |pixel| Step::multiply_scalar(pixel, value))
    }

    /// [`ops::divide_scalar`].
    pub fn divide_scalar(&self, value: Scalar) -> Result<Self> {
        self.step("divide_scalar", &[], |pixel| Step::divide_scalar(pixel, value))
    }

    /// [`ops::magnitude`] of this stage and `y`.
    pub fn magnitude(&self, y: &Self) -> Result<Self> {
        self.step("magnitude", &[y], Step::magnitude)
    }

    /// [`ops::compare`] of this stage with `other`.
    pub fn compare(&self, other: &Self, cmpop: i32) -> Result<Self> {
        self.step("compare", &[other], |pixel| Step::compare(pixel, cmpop))
    }

    /// [`ops::compare_scalar`].
    pub fn compare_scalar(&self, value: f64, cmpop: i32) -> Result<Self> {
        self.step("compare_scalar", &[], |pixel| Step::compare_scalar(pixel, value, cmpop))
    }

    /// [`ops::lut`], with the entries that `table` has now.
    pub fn lut(&self, table: &(impl Input<Owned = Mat> + MatTraitConst)) -> Result<Self> {
        self.then("lut", &[], |pixel| {
            let step = Step::lut(pixel, table.image().flat_shape(&"the table")?)?;
            let table = Some(table.try_clone()?.data_bytes()?.to_vec());
            Ok((step.result, Kind::Pixel { step, table, defaults: Vec::new() }))
        })
    }
}

/// Windows. As in OpenCV, one that reads an input region or a [crop](Self::crop) sees its parent.
impl Stage {
    /// [`ops::blur`].
    pub fn blur(&self, ksize: Size, anchor: Point, border_type: i32) -> Result<Self> {
        self.varying_window("blur", move |src| {
            Window::box_filter(src, -1, ksize, anchor, true, border_type)
        })
    }

    /// [`ops::box_filter`].
    pub fn box_filter(
        &self,
        ddepth: i32,
        ksize: Size,
        anchor: Point,
        normalize: bool,
        border_type: i32,
    ) -> Result<Self> {
        self.varying_window("box_filter", move |src| {
            Window::box_filter(src, ddepth, ksize, anchor, normalize, border_type)
        })
    }

    /// [`ops::gaussian_blur`].
    pub fn gaussian_blur(
        &self,
        ksize: Size,
        sigma_x: f64,
        sigma_y: f64,
        border_type: i32,
    ) -> Result<Self> {
        self.varying_window("gaussian_blur", move |src| {
            Window::gaussian_blur(src, ksize, sigma_x, sigma_y, border_type)
        })
    }

    /// [`ops::sobel`].
    pub fn sobel(
        &self,
        ddepth: i32,
        dx: i32,
        dy: i32,
        ksize: i32,
        scale: f64,
        delta: f64,
        border_type: i32,
    ) -> Result<Self> {
        self.window("sobel", |src| {
            Window::sobel(src, ddepth, dx, dy, ksize, scale, delta, border_type)
        })
    }

    /// [`ops::sep_filter_2d`].
    pub fn sep_filter_2d(
        &self,
        ddepth: i32,
        kernel_x: &Mat,
        kernel_y: &Mat,
        anchor: Point,
        delta: f64,
        border_type: i32,
    ) -> Result<Self> {
        const NAME: &str = "sep_filter_2d";
        self.window(NAME, |src| {
            let weights = [ops::kernel_weights(kernel_x)?, ops::kernel_weights(kernel_y)?];
            Window::separable(NAME, src, ddepth, weights, anchor, delta, border_type)
        })
    }

    /// [`ops::erode`] by a rectangle of this size, with OpenCV's default anchor and border.
    pub fn erode(&self, ksize: Size) -> Result<Self> {
        self.by_rectangle("erode", MORPH_ERODE, ksize)
    }

    /// [`ops::dilate`], as for [`erode`](Self::erode).
    pub fn dilate(&self, ksize: Size) -> Result<Self> {
        self.by_rectangle("dilate", MORPH_DILATE, ksize)
    }

    fn by_rectangle(&self, name: &'static str, op: i32, ksize: Size) -> Result<Self> {
        self.window(name, |src| Window::by_rectangle(src.shape.pixel, op, ksize))
    }

    /// [`ops::morphology_ex`]. An opening or closing counts as two stages.
    pub fn morphology_ex(
        &self,
        op: i32,
        kernel: &Mat,
        anchor: Point,
        iterations: i32,
        border_type: i32,
        border_value: Scalar,
    ) -> Result<Self> {
        const NAME: &str = "morphology_ex";
        let mut second = None;
        let first = self.window(NAME, |src| {
            let pixel = src.shape.pixel;
            let both =
                Morphology::new(pixel, op, kernel, anchor, iterations, border_type, border_value)?;
            second = both.second;
            Ok(both.first)
        })?;
        second.map_or_else(|| Ok(first.clone()), |second| first.window(NAME, |_| Ok(second)))
    }

    /// [`ops::adaptive_threshold`].
    pub fn adaptive_threshold(
        &self,
        max_value: f64,
        adaptive_method: i32,
        threshold_type: i32,
        block_size: i32,
        c: f64,
    ) -> Result<Self> {
        self.varying_window("adaptive_threshold", move |src| {
            let method = adaptive_method;
            Window::adaptive_threshold(src, max_value, method, threshold_type, block_size, c)
        })
    }

    /// [`ops::sauvola`].
    pub fn sauvola(
        &self,
        max_value: f64,
        threshold_type: i32,
        block_size: i32,
        k: f64,
        r: f64,
    ) -> Result<Self> {
        self.window("sauvola", |src| {
            Window::sauvola(src, max_value, threshold_type, block_size, k, r)
        })
    }
}

/// Stages that need a result of the whole image first, so that a plan is split around them.
impl Stage {
    /// [`ops::otsu`].
    pub fn otsu(&self, maxval: f64, typ: i32) -> Result<Self> {
        let run: Run =
            Box::new(move |src, mut dst, ctx| ops::otsu(&src, &mut dst, maxval, typ, ctx));
        let whole = Whole { run, size: |size| size, launches: 3, reads: 2 };
        self.whole("otsu", whole, |pixel| Ok(Step::otsu(pixel, maxval, typ)?.result))
    }

    /// [`ops::equalize_hist`].
    pub fn equalize_hist(&self) -> Result<Self> {
        let run: Run = Box::new(|src, mut dst, ctx| ops::equalize_hist(&src, &mut dst, ctx));
        let whole = Whole { run, size: |size| size, launches: 3, reads: 2 };
        self.whole("equalize_hist", whole, ops::equalize_hist_type)
    }

    /// [`ops::histogram`], without a mask.
    pub fn histogram(&self) -> Result<Self> {
        let run: Run = Box::new(|src, mut dst, ctx| ops::histogram(&src, NO_MASK, &mut dst, ctx));
        let whole = Whole { run, size: |_| Size::new(1, 256), launches: 2, reads: 1 };
        self.whole("histogram", whole, ops::histogram_type)
    }

    /// [`ops::integral`]. The depth cannot be -1, which depends on the image's size.
    pub fn integral(&self, sdepth: i32) -> Result<Self> {
        let run: Run =
            Box::new(move |src, mut dst, ctx| ops::integral(&src, &mut dst, sdepth, ctx));
        let whole = Whole { run, size: |size| size + Size::new(1, 1), launches: 2, reads: 2 };
        self.whole("integral", whole, |pixel| {
            ops::integral_type(pixel, stated("integral", sdepth)?)
        })
    }

    /// [`ops::prefix_scan`]. The depth of a sum cannot be -1, which depends on the image's size.
    pub fn prefix_scan(
        &self,
        ddepth: i32,
        axis: ScanAxis,
        mode: ScanMode,
        operator: &ScanOperator,
    ) -> Result<Self> {
        const NAME: &str = "prefix_scan";
        let own = operator.clone();
        let run: Run = Box::new(move |src, mut dst, ctx| {
            ops::prefix_scan(&src, &mut dst, ddepth, axis, mode, &own, ctx)
        });
        let whole = Whole { run, size: |size| size, launches: 2, reads: 2 };
        self.whole(NAME, whole, |pixel| {
            let depth = if *operator == ScanOperator::SUM { stated(NAME, ddepth)? } else { ddepth };
            ops::scan_type(pixel, depth, operator)
        })
    }

    pub(super) fn whole(
        &self,
        name: &'static str,
        whole: Whole,
        result: impl FnOnce(PixelType) -> Result<PixelType>,
    ) -> Result<Self> {
        self.then(name, &[], |pixel| Ok((result(pixel)?, Kind::Whole(whole))))
    }
}

fn stated(operation: &'static str, depth: i32) -> Result<i32> {
    let reason =
        "a stage's type cannot depend on the image's size; ask for CV_32S, CV_32F or CV_64F";
    if depth > 0 { Ok(depth) } else { Err(Error::unsupported(operation, reason)) }
}
