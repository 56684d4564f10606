//! Box sums and means.

use super::prelude::*;

cases![BLUR, BOX_FILTER];

const BLUR: Case = Case {
    draw: |draw| {
        blur(draw.typ(&[CV_8U, CV_16U, CV_8U, CV_16S, CV_32F], ANY_CHANNELS), draw.window())
    },
    draws: 6,
    rows: || {
        let row = |(side, typ)| {
            blur(typ, Window::square(side, BORDER_DEFAULT)).row(&format!("box {side}x{side}"))
        };
        let gray = [5, 15, 31, 101].map(|side| (side, CV_8UC1));
        let others = [(5, CV_8UC3), (31, CV_8UC3), (5, CV_32FC1), (31, CV_32FC1)];
        gray.into_iter().chain(others).map(row).collect()
    },
};

const BOX_FILTER: Case = Case {
    draw: |draw| {
        let typ = draw.typ(FILTERED, ANY_CHANNELS);
        let other = if is_float(typ) { CV_16S } else { CV_32S };
        let (ddepth, normalize) = draw.each(&[
            (-1, false),
            (CV_32F, true),
            (other, false),
            (other, true),
            (CV_32F, false),
        ]);
        box_filter(typ, ddepth, draw.window(), normalize)
    },
    draws: 8,
    rows: Vec::new,
};

pub fn blur(typ: i32, window @ Window { size, anchor, border }: Window) -> Call {
    let oracle = box_filter(typ, -1, window, true).oracle;
    Call { oracle, ..port!(typ, imgproc::blur(size, anchor, border)) }
}

pub fn box_filter(typ: i32, ddepth: i32, window: Window, normalize: bool) -> Call {
    let Window { size, anchor, border } = window;
    let (area, is_byte_mean) = (size.area(), CV_MAT_DEPTH(typ) == CV_8U && ddepth < 0);
    let rounding = if size.width.max(size.height) > 101 { 2e-3 } else { 1e-4 };
    let tolerance = match (is_float(typ), is_float(if ddepth < 0 { typ } else { ddepth })) {
        (true, true) => rounding * if normalize { 1.0 } else { area.into() },
        (false, _) if !normalize || (is_byte_mean && (area <= 256 || area % 2 == 1)) => 0.0,
        (false, true) => 0.01,
        _ => 1.0,
    };
    port!(typ, imgproc::box_filter(ddepth, size, anchor, normalize, border))
        .by_rule(form!(|[src], [dst]| filter(src, dst, ddepth, window, normalize)))
        .saturating(form!(|[src], [dst]| filter(src, dst, CV_64F, window, normalize)))
        .within(tolerance)
}

/// OpenCV's filter, steered past its faults.
fn filter(
    src: &Mat,
    dst: &mut Mat,
    ddepth: i32,
    mut window: Window,
    normalize: bool,
) -> opencv::Result<()> {
    // OpenCV drops the window's side across an isolated line, but then rejects the anchor.
    if normalize && window.border & BORDER_ISOLATED != 0 {
        let Window { size, anchor, .. } = &mut window;
        if src.cols() == 1 {
            (size.width, anchor.x) = (1, anchor.x.min(0));
        }
        if src.rows() == 1 {
            (size.height, anchor.y) = (1, anchor.y.min(0));
        }
    }
    let ((src, border), Window { size, anchor, .. }) =
        (bordered(src, window, Scalar::all(0.0))?, window);
    if normalize && size.area() == 2 && src.depth() == CV_8U && ddepth < 0 {
        // OpenCV's mean of two bytes is (a + b + 2) / 2, which its scalar loop lets wrap.
        let mut sums = Mat::default();
        imgproc::box_filter(&src, &mut sums, CV_32S, size, anchor, false, border)?;
        return sums.convert_to(dst, CV_8U, 0.5, 0.75);
    }
    imgproc::box_filter(&src, dst, ddepth, size, anchor, normalize, border)
}
