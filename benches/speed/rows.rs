//! Each operation as a row, for any type and window.

use cvcl::PixelType;
use cvcl::ops::{self, NO_MASK, ScanAxis, ScanMode, ScanOperator, WRAPPING_32S};
use opencv::core::{self, *};
use opencv::imgproc::{self, *};

use crate::launches::{INVERT, through_opencv};
use crate::loops;
use crate::operation::Operation;

const CENTRE: Point = Point::new(-1, -1);
const MEANS: Scalar = Scalar::new(104.0, 117.0, 123.0, 2.0);

#[derive(Clone, Copy)]
pub struct Window {
    pub size: Size,
    pub typ: i32,
    pub border: i32,
}

impl Window {
    fn name(self, operation: &str, usual_border: i32) -> String {
        let Self { size: Size { width, height }, typ, border } = self;
        let other =
            if border == usual_border { String::new() } else { format!(", border {border}") };
        format!("{}{other}", named(&format!("{operation} {width}x{height}"), typ))
    }

    /// OpenCV's own paths round in more than one way.
    fn rounding(self) -> f64 {
        if CV_MAT_DEPTH(self.typ) == CV_32F { 1e-3 } else { 1.0 }
    }
}

fn named(operation: &str, typ: i32) -> String {
    format!("{operation} {}", PixelType::new(typ).expect("the rows have OpenCV's types"))
}

fn depth_name(depth: i32) -> String {
    named("", depth).trim().replace("C1", "")
}

/// The rows' closures are copied, so what they share lives for good.
fn kept<T>(made: opencv::Result<T>) -> &'static T {
    Box::leak(Box::new(made.expect("a small OpenCV object can be made")))
}

/// Bytes wrap, as OpenCV's do, so that the row also runs at sizes that could overflow.
fn sums_of(typ: i32) -> (i32, i32) {
    if CV_MAT_DEPTH(typ) == CV_8U { (WRAPPING_32S, CV_32S) } else { (CV_64F, CV_64F) }
}

pub fn integral(typ: i32) -> Operation {
    let (ours, theirs) = sums_of(typ);
    row!(
        format!("{} to {}", named("integral", typ), depth_name(theirs)),
        typ,
        |src, [dst], ctx| ops::integral(src, dst, ours, ctx),
        imgproc::integral(src, dst, theirs)
    )
}

pub fn integral_and_squares(typ: i32) -> Operation {
    let (ours, theirs) = sums_of(typ);
    row!(
        named("integral and squares", typ),
        typ,
        |src, [sum, sqsum], ctx| ops::integral2(src, sum, sqsum, ours, CV_64F, ctx),
        integral2(src, sum, sqsum, theirs, CV_64F)
    )
}

pub fn prefix_sum(axis: ScanAxis) -> Operation {
    let name = if axis == ScanAxis::Image { "whole image".into() } else { format!("{axis:?}") };
    let mode = ScanMode::Inclusive;
    row!(
        format!("prefix sum 32SC1, {}", name.to_lowercase()),
        CV_32SC1,
        |src, [dst], ctx| ops::prefix_scan(
            src,
            dst,
            WRAPPING_32S,
            axis,
            mode,
            &ScanOperator::SUM,
            ctx
        ),
        loops::prefix_sum(src, dst, axis)
    )
    .without_t_api()
}

pub fn points(typ: i32) -> Operation {
    let name = named("find_non_zero", typ);
    row!(name, typ, |src, [dst], ctx| ops::find_non_zero(src, dst, ctx), find_non_zero(src, dst))
}

pub fn mean(window @ Window { size, typ, border }: Window) -> Operation {
    let is_exact = CV_MAT_DEPTH(typ) == CV_8U && size.area() % 2 == 1;
    row!(
        window.name("box", BORDER_DEFAULT),
        typ,
        |src, [dst], ctx| ops::blur(src, dst, size, CENTRE, border, ctx),
        blur(src, dst, size, CENTRE, border)
    )
    .within(if is_exact { 0.0 } else { window.rounding() })
}

pub fn morphology(op: i32, window @ Window { size, typ, border }: Window) -> Operation {
    let (kernel, fill) =
        (kept(get_structuring_element_def(MORPH_RECT, size)), Scalar::all(f64::MAX));
    // In OpenCV the second step of an opening would read around a destination region.
    let border = if op >= MORPH_OPEN { border | BORDER_ISOLATED } else { border };
    row!(
        window.name(["erode", "dilate", "open", "close"][op as usize], BORDER_CONSTANT),
        typ,
        |src, [dst], ctx| ops::morphology_ex(src, dst, op, kernel, CENTRE, 1, border, fill, ctx),
        morphology_ex(src, dst, op, kernel, CENTRE, 1, border, fill)
    )
}

pub fn adaptive(method: i32, side: i32) -> Operation {
    let (name, ties) =
        if method == ADAPTIVE_THRESH_MEAN_C { ("mean", 0.0) } else { ("Gaussian", 1e-4) };
    row!(
        format!("adaptive {name} {side} 8UC1"),
        CV_8UC1,
        |src, [dst], ctx| ops::adaptive_threshold(
            src,
            dst,
            255.0,
            method,
            THRESH_BINARY,
            side,
            5.0,
            ctx
        ),
        adaptive_threshold(src, dst, 255.0, method, THRESH_BINARY, side, 5.0)
    )
    .with_ties(ties)
}

pub fn sauvola(side: i32) -> Operation {
    row!(
        format!("Sauvola {side} 8UC1"),
        CV_8UC1,
        |src, [dst], ctx| ops::sauvola(src, dst, 255.0, THRESH_BINARY, side, 0.25, 128.0, ctx),
        loops::sauvola(src, dst, side, 0.25)
    )
    .without_t_api()
    .with_ties(1e-5)
}

pub fn gaussian(window @ Window { size, typ, border }: Window) -> Operation {
    row!(
        window.name("Gaussian", BORDER_DEFAULT),
        typ,
        |src, [dst], ctx| ops::gaussian_blur(src, dst, size, 0.0, 0.0, border, ctx),
        crate::portable::opencv_gaussian(src, dst, size, [0.0; 2], border)
    )
    .within(window.rounding())
}

pub fn derivative(window @ Window { size, typ, border }: Window, depth: i32) -> Operation {
    row!(
        format!("{} to {}", window.name("Sobel", BORDER_DEFAULT), depth_name(depth)),
        typ,
        |src, [dst], ctx| ops::sobel(src, dst, depth, 1, 0, size.width, 1.0, 0.0, border, ctx),
        sobel(src, dst, depth, 1, 0, size.width, 1.0, 0.0, border)
    )
}

pub fn separable(window @ Window { size, typ, border }: Window) -> Operation {
    let taps = |count: i32| {
        let pattern = [0.35f32, -0.7, 2.1, 3.15, 1.4, 1.05, -0.35];
        kept(Mat::from_exact_iter((0..count).map(|n| pattern[n as usize % 7] / count as f32)))
    };
    let (across, down) = (taps(size.width), taps(size.height));
    row!(
        window.name("sep_filter_2d", BORDER_DEFAULT),
        typ,
        |src, [dst], ctx| ops::sep_filter_2d(src, dst, -1, across, down, CENTRE, 0.0, border, ctx),
        sep_filter_2d(src, dst, -1, across, down, CENTRE, 0.0, border)
    )
    .within(window.rounding())
}

pub fn histogram() -> Operation {
    row!(
        "histogram 8UC1",
        CV_8UC1,
        |src, [dst], ctx| ops::histogram(src, NO_MASK, dst, ctx),
        loops::calc_hist(src, dst)
    )
}

pub fn equalize() -> Operation {
    let name = "equalize_hist 8UC1";
    row!(
        name,
        CV_8UC1,
        |src, [dst], ctx| ops::equalize_hist(src, dst, ctx),
        equalize_hist(src, dst)
    )
}

pub fn otsu(typ: i32) -> Operation {
    row!(
        named("Otsu threshold", typ),
        typ,
        |src, [dst], ctx| ops::otsu(src, dst, 255.0, THRESH_BINARY, ctx),
        threshold(src, dst, 0.0, 255.0, THRESH_OTSU)
    )
}

pub fn total(typ: i32) -> Operation {
    numbers!(
        named("sum", typ),
        typ,
        |src, ctx| ops::sum(src, NO_MASK, ctx).map(|sums| sums.to_vec()),
        sum_elems(src).map(|sums| sums.to_vec())
    )
}

pub fn extremes(typ: i32) -> Operation {
    numbers!(
        named("min_max_loc", typ),
        typ,
        |src, ctx| {
            let found = ops::min_max_loc(src, NO_MASK, ctx)?.into_iter();
            Ok(found.flat_map(|e| [e.min, e.max, e.min_loc.x.into(), e.max_loc.y.into()]).collect())
        },
        {
            let (mut min, mut max, mut at) = (0.0, 0.0, [Point::default(); 2]);
            let [low, high] = &mut at;
            min_max_loc(src, Some(&mut min), Some(&mut max), Some(low), Some(high), &no_array())?;
            Ok(vec![min, max, at[0].x.into(), at[1].y.into()])
        }
    )
}

pub fn moments(typ: i32) -> Operation {
    numbers!(
        named("mean_std_dev", typ),
        typ,
        |src, ctx| ops::mean_std_dev(src, NO_MASK, ctx)
            .map(|(mean, deviation)| vec![mean[0], deviation[0]]),
        {
            let (mut mean, mut deviation) = (Scalar::default(), Scalar::default());
            mean_std_dev_def(src, &mut mean, &mut deviation).map(|()| vec![mean[0], deviation[0]])
        }
    )
    // OpenCV's deviation of a flat image is not quite zero.
    .within(1e-5)
}

pub fn count(typ: i32) -> Operation {
    numbers!(
        named("count_non_zero", typ),
        typ,
        |src, ctx| ops::count_non_zero(src, NO_MASK, ctx).map(|count| vec![count as f64]),
        count_non_zero(src).map(|count| vec![count.into()])
    )
}

pub fn copy(typ: i32) -> Operation {
    row!(named("copy", typ), typ, |src, [dst], ctx| ops::copy(src, dst, ctx), src.copy_to(dst))
}

pub fn colour(name: &str, code: i32, typ: i32) -> Operation {
    row!(
        named(name, typ),
        typ,
        |src, [dst], ctx| ops::cvt_color(src, dst, code, ctx),
        cvt_color_def(src, dst, code)
    )
    .within(1e-4)
}

pub fn binary(typ: i32) -> Operation {
    row!(
        named("threshold", typ),
        typ,
        |src, [dst], ctx| ops::threshold(src, dst, 100.0, 255.0, THRESH_BINARY, ctx),
        threshold(src, dst, 100.0, 255.0, THRESH_BINARY)
    )
}

pub fn convert(typ: i32, depth: i32, alpha: f64) -> Operation {
    row!(
        format!("{} to {}", named("convert_to", typ), depth_name(depth)),
        typ,
        |src, [dst], ctx| ops::convert_to(src, dst, depth, alpha, 0.0, ctx),
        src.convert_to(dst, depth, alpha, 0.0)
    )
}

macro_rules! with_scalar {
    ($($row:ident: $ours:ident, $theirs:ident, $scalar:expr;)*) => {$(
        pub fn $row(typ: i32) -> Operation {
            let name = named(stringify!($ours), typ);
            row!(name, typ, |src, [dst], ctx| ops::$ours(src, $scalar, dst, ctx), $theirs(src, &$scalar, dst))
                .within(1e-4)
        }
    )*};
}

with_scalar! {
    plus: add_scalar, add_def, MEANS;
    minus: subtract_scalar, subtract_def, MEANS;
    times: multiply_scalar, multiply_def, Scalar::all(1.3);
    over: divide_scalar, divide2_def, MEANS;
}

pub fn length(typ: i32) -> Operation {
    let name = format!("{}, x with itself", named("magnitude", typ));
    row!(name, typ, |src, [dst], ctx| ops::magnitude(src, src, dst, ctx), magnitude(src, src, dst))
        .within(1e-4)
}

pub fn greater(typ: i32) -> Operation {
    row!(
        named("compare", typ),
        typ,
        |src, [dst], ctx| ops::compare_scalar(src, 99.5, dst, CMP_GT, ctx),
        compare(src, &99.5, dst, CMP_GT)
    )
}

pub fn equal(typ: i32) -> Operation {
    row!(
        format!("{} with itself", named("compare", typ)),
        typ,
        |src, [dst], ctx| ops::compare(src, src, dst, CMP_EQ, ctx),
        compare(src, src, dst, CMP_EQ)
    )
}

pub fn table(typ: i32) -> Operation {
    let table = kept(Mat::from_exact_iter((0..=255u8).map(|value| value.wrapping_mul(7))));
    let mut sent = UMat::new_def();
    let sent = kept(table.copy_to(&mut sent).map(|()| sent));
    Operation {
        t_api: Some(Box::new(move |src, dst| lut(src, sent, &mut dst[0]).map(|()| Vec::new()))),
        ..row!(
            named("lut", typ),
            typ,
            |src, [dst], ctx| ops::lut(src, sent, dst, ctx),
            lut(src, table, dst)
        )
    }
}

/// A caller's kernel, beside the same one through `cv::ocl::Kernel`.
pub fn own_kernel() -> Operation {
    let source = kept(ProgramSource::from_str(INVERT));
    Operation {
        t_api: Some(Box::new(move |src, dst| {
            through_opencv(source, src, &mut dst[0]).map(|()| Vec::new())
        })),
        ..row!(
            "scan_kernel_into 8UC1",
            CV_8UC1,
            // SAFETY: `invert` guards its edges.
            |src, [dst], ctx| unsafe { cvcl::scan_kernel_into(src, dst, INVERT, "invert", ctx) },
            core::bitwise_not_def(src, dst)
        )
    }
}
