//! Gaussian, Sobel and general separable filters.

use super::prelude::*;
use crate::support::portable::opencv_gaussian;

cases![GAUSSIAN_BLUR, SOBEL, SEP_FILTER_2D];

const GAUSSIAN_BLUR: Case = Case {
    draw: |draw| {
        let typ = draw.typ(&[CV_8U, CV_16U, CV_8U, CV_16S, CV_32F], ANY_CHANNELS);
        let (mut size, sigma) = (draw.odd_size(), 0.3 + 4.0 * draw.random.f64());
        let sigmas = draw.each(&[[0.0; 2], [sigma, 1.7], [sigma, 0.0]]);
        // The sigma then gives the width.
        if draw.round % 6 == 2 && draw.wanted_windows.is_none() {
            size.width = 0;
        }
        gaussian_blur(typ, size, sigmas, draw.border())
    },
    draws: 8,
    rows: || {
        let row = |(side, typ)| {
            gaussian_blur(typ, Size::new(side, side), [0.0; 2], BORDER_DEFAULT)
                .row(&format!("Gaussian {side}x{side}"))
        };
        let gray = [5, 9, 15, 51].map(|side| (side, CV_8UC1));
        let others = [(5, CV_8UC3), (15, CV_8UC3), (5, CV_16UC1), (5, CV_32FC1), (15, CV_32FC3)];
        gray.into_iter().chain(others).map(row).collect()
    },
};

const SOBEL: Case = Case {
    draw: |draw| {
        let typ = draw.typ(&[CV_8U, CV_16U, CV_16S, CV_32F, CV_8U], ANY_CHANNELS);
        let ddepth = match CV_MAT_DEPTH(typ) {
            CV_8U => draw.each(&[CV_16S, CV_8U, CV_32F]),
            CV_16U => draw.each(&[CV_16U, CV_32F]),
            depth => depth,
        };
        let order = draw.each(&[
            (1, 0, 3),
            (0, 1, 3),
            (1, 0, 1),
            (0, 1, -1),
            (1, 1, 5),
            (0, 3, 11),
            (2, 0, 7),
        ]);
        let (scale, delta) =
            draw.pick(&[(1.0, 0.0), (1.0, 0.0), (1.0, 128.0), (0.25, 3.5), (0.3, 0.0)]);
        sobel(typ, ddepth, order, [scale, delta], draw.border())
    },
    draws: 10,
    rows: || {
        let row = |depth| {
            let call = sobel(CV_8UC1, depth, (1, 0, 3), [1.0, 0.0], BORDER_DEFAULT);
            call.row("Sobel 3x3").with_suffix(&format!(" to {}", depth_name(depth)))
        };
        vec![row(CV_16S), row(CV_32F)]
    },
};

const SEP_FILTER_2D: Case = Case {
    draw: |draw| {
        let (typ, window) = (draw.typ(FILTERED, ANY_CHANNELS), draw.window());
        // Short binary fractions are filtered in integers.
        let (is_short, random) = (draw.each(&[true, false, false]), &mut draw.random);
        let mut weight =
            |_| if is_short { random.i32(-3..5) as f32 / 4.0 } else { random.f32() - 0.4 };
        let weights = [window.size.width, window.size.height]
            .map(|length| (0..length).map(&mut weight).collect());
        let (ddepth, delta) = (draw.pick(&[-1, CV_32F]), draw.pick(&[0.0, 10.0, -0.3]));
        sep_filter_2d(typ, ddepth, weights, window, delta)
    },
    draws: 8,
    rows: || {
        let taps = [0.35f32, -0.7, 2.1, 3.15, 1.4, 1.05, -0.35].map(|tap| tap / 7.0);
        let window = Window::square(7, BORDER_DEFAULT);
        let call = sep_filter_2d(CV_8UC1, -1, [taps.into(), taps.into()], window, 0.0);
        vec![call.row("sep_filter_2d 7x7")]
    },
};

pub fn gaussian_blur(typ: i32, size: Size, sigmas @ [x, y]: [f64; 2], border: i32) -> Call {
    let call = call!(
        gaussian_blur(size, x, y, border),
        [typ],
        |[src], [dst], ctx| ops::gaussian_blur(src, dst, size, x, y, border, ctx),
        opencv_gaussian(src, dst, size, sigmas, border)
    );
    let in_64f = call.mat.clone();
    call.staged(move |[src]| src.gaussian_blur(size, x, y, border)).saturating(in_64f).within_by(
        move |judged| match CV_MAT_DEPTH(typ) {
            CV_8U | CV_16U if border & BORDER_ISOLATED != 0 || !judged.source.is_submatrix() => 0.0,
            CV_32F => 1e-4,
            _ => 1.0,
        },
    )
}

pub fn sobel(
    typ: i32,
    ddepth: i32,
    (dx, dy, size): (i32, i32, i32),
    [scale, delta]: [f64; 2],
    border: i32,
) -> Call {
    let largest = usual_size(typ) * 4f64.powi(size.max(4) - 1) * scale;
    let is_exact = !is_float(typ) && scale == 1.0 && delta.fract() == 0.0 && largest < 16e6;
    let rounding = if ddepth == CV_32F { 0.0 } else { 1.0 };
    port!(typ, imgproc::sobel(ddepth, dx, dy, size, scale, delta, border))
        .saturating(form!(|[src], [dst]| {
            imgproc::sobel(src, dst, CV_64F, dx, dy, size, scale, delta, border)
        }))
        .within(if is_exact { 0.0 } else { rounding + 1e-6 * largest })
}

fn sep_filter_2d(
    typ: i32,
    ddepth: i32,
    weights: [Vec<f32>; 2],
    window: Window,
    delta: f64,
) -> Call {
    let gain: f32 =
        weights.iter().map(|all| all.iter().map(|one| one.abs()).sum::<f32>()).product();
    let error = 1e-6 * (1.0 + f64::from(gain)) * usual_size(typ);
    let [across, down] = weights.map(|all| kept(Mat::from_exact_iter(all.into_iter()).unwrap()));
    let Window { anchor, border, .. } = window;
    let filter = move |src: &Mat, dst: &mut Mat, ddepth| {
        let (src, border) = bordered(src, window, Scalar::all(0.0))?;
        imgproc::sep_filter_2d(&src, dst, ddepth, across, down, anchor, delta, border)
    };
    port!(typ, imgproc::sep_filter_2d(ddepth, across, down, anchor, delta, border))
        .by_rule(form!(|[src], [dst]| filter(src, dst, ddepth)))
        .saturating(form!(|[src], [dst]| filter(src, dst, CV_64F)))
        .within(if is_float(typ) || ddepth == CV_32F { error } else { error.ceil() })
}
