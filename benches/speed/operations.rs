//! The rows, by family.

use cvcl::ops::{self, NO_MASK, ScanAxis, ScanMode, ScanOperator, WRAPPING_32S};
use opencv::core::{self, *};
use opencv::imgproc::{self, *};

use crate::loops;
use crate::operation::Operation;

const CENTRE: Point = Point::new(-1, -1);

fn type_name(typ: i32) -> String {
    cvcl::PixelType::new(typ).map_or_else(|error| error.to_string(), |pixel| pixel.to_string())
}

pub fn all() -> opencv::Result<Vec<Operation>> {
    Ok([scans(), windows(), separable(), histograms(), reductions(), per_pixel()?]
        .into_iter()
        .flatten()
        .collect())
}

fn scans() -> Vec<Operation> {
    let integral = |typ, depth, to| {
        row!(
            format!("integral {} to {to}", type_name(typ)),
            typ,
            |src, [dst], ctx| ops::integral(src, dst, depth, ctx),
            imgproc::integral(src, dst, depth & CV_MAT_DEPTH_MASK)
        )
    };
    let prefix_sum = |name: &str, axis| {
        row!(
            format!("prefix sum 32SC1, {name}"),
            CV_32SC1,
            |src, [dst], ctx| {
                ops::prefix_scan(
                    src,
                    dst,
                    WRAPPING_32S,
                    axis,
                    ScanMode::Inclusive,
                    &ScanOperator::SUM,
                    ctx,
                )
            },
            loops::prefix_sum(src, dst, axis)
        )
        .without_t_api()
    };
    vec![
        // Wrapping, as OpenCV's are, so that the row also runs at sizes that could overflow.
        integral(CV_8UC1, WRAPPING_32S, "32S"),
        row!(
            "integral and squares 8UC1",
            CV_8UC1,
            |src, [sum, sqsum], ctx| ops::integral2(src, sum, sqsum, WRAPPING_32S, CV_64F, ctx),
            imgproc::integral2(src, sum, sqsum, CV_32S, CV_64F)
        ),
        integral(CV_8UC3, WRAPPING_32S, "32S"),
        integral(CV_16UC1, CV_64F, "64F"),
        integral(CV_32FC1, CV_64F, "64F"),
        prefix_sum("whole image", ScanAxis::Image),
        prefix_sum("rows", ScanAxis::Rows),
        prefix_sum("columns", ScanAxis::Columns),
        row!(
            "find_non_zero 8UC1",
            CV_8UC1,
            |src, [dst], ctx| ops::find_non_zero(src, dst, ctx),
            find_non_zero(src, dst)
        ),
    ]
}

fn windows() -> Vec<Operation> {
    let blur = |side, typ| {
        let size = Size::new(side, side);
        row!(
            format!("box {side}x{side} {}", type_name(typ)),
            typ,
            |src, [dst], ctx| ops::blur(src, dst, size, CENTRE, BORDER_DEFAULT, ctx),
            blur_def(src, dst, size)
        )
        .within(if CV_MAT_DEPTH(typ) == CV_32F { 1e-3 } else { 0.0 })
    };
    let morphology = |name, op, side, typ| {
        let square = || Mat::new_rows_cols_with_default(side, side, CV_8UC1, Scalar::all(1.0));
        let kernel: &Mat = Box::leak(Box::new(square().unwrap_or_default()));
        let fill = Scalar::all(f64::MAX);
        row!(
            format!("{name} {side}x{side} {}", type_name(typ)),
            typ,
            |src, [dst], ctx| ops::morphology_ex(
                src,
                dst,
                op,
                kernel,
                CENTRE,
                1,
                BORDER_CONSTANT | isolated(op),
                fill,
                ctx
            ),
            morphology_ex(src, dst, op, kernel, CENTRE, 1, BORDER_CONSTANT | isolated(op), fill)
        )
    };
    let adaptive = |name, method, side| {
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
    };
    let boxes = [
        (5, CV_8UC1),
        (15, CV_8UC1),
        (31, CV_8UC1),
        (101, CV_8UC1),
        (5, CV_8UC3),
        (31, CV_8UC3),
        (5, CV_32FC1),
        (31, CV_32FC1),
    ];
    let erosions =
        [(3, CV_8UC1), (7, CV_8UC1), (15, CV_8UC1), (101, CV_8UC1), (3, CV_8UC3), (15, CV_16UC1)];
    let others = [
        morphology("dilate", MORPH_DILATE, 5, CV_8UC4),
        morphology("open", MORPH_OPEN, 3, CV_8UC1),
        morphology("open", MORPH_OPEN, 5, CV_8UC3),
        morphology("open", MORPH_OPEN, 15, CV_8UC1),
        adaptive("mean", ADAPTIVE_THRESH_MEAN_C, 31),
        adaptive("Gaussian", ADAPTIVE_THRESH_GAUSSIAN_C, 9),
        row!(
            "Sauvola 31 8UC1",
            CV_8UC1,
            |src, [dst], ctx| ops::sauvola(src, dst, 255.0, THRESH_BINARY, 31, 0.25, 128.0, ctx),
            loops::sauvola(src, dst, 31, 0.25)
        )
        .without_t_api()
        .with_ties(),
    ];
    let erosions = erosions.map(|(side, typ)| morphology("erode", MORPH_ERODE, side, typ));
    boxes.map(|(side, typ)| blur(side, typ)).into_iter().chain(erosions).chain(others).collect()
}

/// In OpenCV the second step of an opening would read around a destination region.
fn isolated(op: i32) -> i32 {
    if op == MORPH_OPEN { BORDER_ISOLATED } else { 0 }
}

fn separable() -> Vec<Operation> {
    let gaussian = |(side, typ)| {
        let size = Size::new(side, side);
        row!(
            format!("Gaussian {side}x{side} {}", type_name(typ)),
            typ,
            |src, [dst], ctx| ops::gaussian_blur(src, dst, size, 0.0, 0.0, BORDER_DEFAULT, ctx),
            gaussian_blur_def(src, dst, size, 0.0)
        )
        // OpenCV's own paths for regions round in more than one way.
        .within(if CV_MAT_DEPTH(typ) == CV_32F { 1e-3 } else { 1.0 })
    };
    let sobel = |typ, depth, to| {
        row!(
            format!("Sobel 3x3 {} to {to}", type_name(typ)),
            typ,
            |src, [dst], ctx| ops::sobel(src, dst, depth, 1, 0, 3, 1.0, 0.0, BORDER_DEFAULT, ctx),
            sobel_def(src, dst, depth, 1, 0)
        )
    };
    let taps =
        Mat::from_slice_2d(&[[0.05f32, -0.1, 0.3, 0.45, 0.2, 0.15, -0.05]]).unwrap_or_default();
    let taps: &Mat = Box::leak(Box::new(taps));
    let general = row!(
        "sep_filter_2d 7x7 8UC1",
        CV_8UC1,
        |src, [dst], ctx| ops::sep_filter_2d(
            src,
            dst,
            -1,
            taps,
            taps,
            CENTRE,
            0.0,
            BORDER_DEFAULT,
            ctx
        ),
        sep_filter_2d_def(src, dst, -1, taps, taps)
    );
    let gaussians = [
        (5, CV_8UC1),
        (9, CV_8UC1),
        (15, CV_8UC1),
        (51, CV_8UC1),
        (5, CV_8UC3),
        (15, CV_8UC3),
        (5, CV_16UC1),
        (5, CV_32FC1),
        (15, CV_32FC3),
    ];
    let others =
        [sobel(CV_8UC1, CV_16S, "16S"), sobel(CV_8UC1, CV_32F, "32F"), general.within(1.0)];
    gaussians.map(gaussian).into_iter().chain(others).collect()
}

fn histograms() -> Vec<Operation> {
    let otsu = |typ| {
        row!(
            format!("Otsu threshold {}", type_name(typ)),
            typ,
            |src, [dst], ctx| ops::otsu(src, dst, 255.0, THRESH_BINARY, ctx),
            threshold(src, dst, 0.0, 255.0, THRESH_OTSU)
        )
    };
    vec![
        row!(
            "histogram 8UC1",
            CV_8UC1,
            |src, [dst], ctx| ops::histogram(src, NO_MASK, dst, ctx),
            loops::calc_hist(src, dst)
        ),
        row!(
            "equalize_hist 8UC1",
            CV_8UC1,
            |src, [dst], ctx| ops::equalize_hist(src, dst, ctx),
            equalize_hist(src, dst)
        ),
        otsu(CV_8UC1),
        otsu(CV_16UC1),
    ]
}

fn reductions() -> Vec<Operation> {
    let sum = |typ| {
        numbers!(
            format!("sum {}", type_name(typ)),
            typ,
            |src, ctx| ops::sum(src, NO_MASK, ctx).map(|sums| sums.to_vec()),
            sum_elems(src).map(|sums| sums.to_vec())
        )
    };
    let extremes = |typ| {
        numbers!(
            format!("min_max_loc {}", type_name(typ)),
            typ,
            |src, ctx| {
                let found = ops::min_max_loc(src, NO_MASK, ctx)?.into_iter();
                Ok(found
                    .flat_map(|e| [e.min, e.max, e.min_loc.x.into(), e.max_loc.y.into()])
                    .collect())
            },
            {
                let (mut min, mut max, mut at) = (0.0, 0.0, [Point::default(); 2]);
                let [min_loc, max_loc] = &mut at;
                min_max_loc(
                    src,
                    Some(&mut min),
                    Some(&mut max),
                    Some(min_loc),
                    Some(max_loc),
                    &no_array(),
                )?;
                Ok(vec![min, max, at[0].x.into(), at[1].y.into()])
            }
        )
    };
    vec![
        sum(CV_8UC1),
        sum(CV_8UC3),
        sum(CV_32FC1),
        extremes(CV_8UC1),
        extremes(CV_32FC1),
        numbers!(
            "mean_std_dev 8UC1",
            CV_8UC1,
            |src, ctx| ops::mean_std_dev(src, NO_MASK, ctx)
                .map(|(mean, deviation)| vec![mean[0], deviation[0]]),
            {
                let (mut mean, mut deviation) = (Scalar::default(), Scalar::default());
                mean_std_dev_def(src, &mut mean, &mut deviation)
                    .map(|()| vec![mean[0], deviation[0]])
            }
        ),
        numbers!(
            "count_non_zero 8UC1",
            CV_8UC1,
            |src, ctx| ops::count_non_zero(src, NO_MASK, ctx).map(|count| vec![count as f64]),
            count_non_zero(src).map(|count| vec![count.into()])
        ),
    ]
}

fn per_pixel() -> opencv::Result<Vec<Operation>> {
    let colour = |name: &str, code| {
        row!(
            name,
            CV_8UC3,
            |src, [dst], ctx| ops::cvt_color(src, dst, code, ctx),
            cvt_color_def(src, dst, code)
        )
    };
    let convert = |typ, depth, to, alpha| {
        row!(
            format!("convert_to {} to {to}", type_name(typ)),
            typ,
            |src, [dst], ctx| ops::convert_to(src, dst, depth, alpha, 0.0, ctx),
            src.convert_to(dst, depth, alpha, 0.0)
        )
    };
    let table = Mat::from_exact_iter((0..=255u8).map(|value| value.wrapping_mul(7)))?;
    let table: &Mat = Box::leak(Box::new(table));
    let on_device = Box::leak(Box::new(UMat::new_def()));
    table.copy_to(on_device)?;
    let on_device = &*on_device;
    let (means, gain) = (Scalar::new(104.0, 117.0, 123.0, 0.0), Scalar::all(1.3));
    Ok(vec![
        colour("BGR to gray 8UC3", COLOR_BGR2GRAY),
        colour("BGR to RGB 8UC3", COLOR_BGR2RGB),
        row!(
            "threshold 8UC1",
            CV_8UC1,
            |src, [dst], ctx| ops::threshold(src, dst, 100.0, 255.0, THRESH_BINARY, ctx),
            threshold(src, dst, 100.0, 255.0, THRESH_BINARY)
        ),
        convert(CV_8UC3, CV_32F, "32F", 1.0 / 255.0),
        convert(CV_32FC1, CV_8U, "8U", 0.5),
        row!(
            "add_scalar 8UC3",
            CV_8UC3,
            |src, [dst], ctx| ops::add_scalar(src, means, dst, ctx),
            add_def(src, &means, dst)
        ),
        row!(
            "subtract_scalar 32FC3",
            CV_32FC3,
            |src, [dst], ctx| ops::subtract_scalar(src, means, dst, ctx),
            subtract_def(src, &means, dst)
        ),
        row!(
            "multiply_scalar 8UC1",
            CV_8UC1,
            |src, [dst], ctx| ops::multiply_scalar(src, gain, dst, ctx),
            multiply_def(src, &gain, dst)
        ),
        row!(
            "divide_scalar 32FC3",
            CV_32FC3,
            |src, [dst], ctx| ops::divide_scalar(src, means, dst, ctx),
            divide2_def(src, &means, dst)
        )
        .within(1e-6),
        row!(
            "magnitude 32FC1, x with itself",
            CV_32FC1,
            |src, [dst], ctx| ops::magnitude(src, src, dst, ctx),
            magnitude(src, src, dst)
        )
        .within(1e-4),
        row!(
            "compare 32FC1",
            CV_32FC1,
            |src, [dst], ctx| ops::compare_scalar(src, 99.5, dst, CMP_GT, ctx),
            compare(src, &99.5, dst, CMP_GT)
        ),
        Operation {
            t_api: Some(Box::new(move |src, dst| {
                core::lut(src, on_device, &mut dst[0]).map(|()| Vec::new())
            })),
            ..row!(
                "lut 8UC1",
                CV_8UC1,
                |src, [dst], ctx| ops::lut(src, on_device, dst, ctx),
                core::lut(src, table, dst)
            )
        },
    ])
}
