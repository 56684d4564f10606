//! Operations that move pixels.

use super::prelude::*;

cases![COPY, RESIZE, WARP_AFFINE];

const COPY: Case =
    Case { draw: |draw| copy(draw.typ(NUMERIC, ANY_CHANNELS)), draws: 7, rows: Vec::new };

const RESIZE: Case = Case {
    draw: |draw| {
        let size = Size::new(draw.random.i32(30..90), draw.random.i32(20..50));
        let how = draw.each(&[INTER_LINEAR, INTER_LINEAR, INTER_NEAREST]);
        let typ = draw.typ(depths_for(how), ANY_CHANNELS);
        match draw.each(&[None, None, None, Some([1.7, 0.6]), Some([0.75, 1.001])]) {
            None => resize(typ, size, [0.0; 2], how).staged(move |[src]| src.resize(size, how)),
            Some(factors) => resize(typ, Size::default(), factors, how),
        }
    },
    draws: 6,
    rows: || {
        let call = resize(CV_8UC3, Size::default(), [2.0 / 3.0; 2], INTER_LINEAR);
        vec![call.row("resize linear 2/3")]
    },
};

const WARP_AFFINE: Case = Case {
    draw: |draw| {
        // The smallest scale sends places past the range of a short.
        let (angle, scale) = (draw.random.f64() * 360.0, draw.pick(&[1.0, 1.05, 0.4, 3.0, 0.001]));
        let angle = draw.pick(&[angle, angle, 0.0, 90.0]);
        let m = kept(get_rotation_matrix_2d(Point2f::new(40.5, 7.0), angle, scale).unwrap());
        let size = Size::new(draw.random.i32(30..150), draw.random.i32(20..80));
        let how = if draw.round % 5 == 4 { INTER_NEAREST } else { INTER_LINEAR };
        let typ = draw.typ(depths_for(how), ANY_CHANNELS);
        let flags = how | draw.pick(&[0, WARP_INVERSE_MAP]);
        match draw.each(&[
            BORDER_CONSTANT,
            BORDER_REFLECT_101,
            BORDER_TRANSPARENT,
            BORDER_REPLICATE,
            BORDER_REFLECT,
            BORDER_WRAP,
        ]) {
            BORDER_TRANSPARENT => warp_over_a_picture(typ, m, size, flags),
            border => {
                let size = draw.pick(&[size, Size::default()]);
                let value = Scalar::new(2.5, 300.0, -7.0, 99.0);
                port!(typ, imgproc::warp_affine(m, size, flags, border, value))
            }
        }
    },
    draws: 9,
    rows: || vec![turn(CV_8UC3).row("warp_affine")],
};

fn depths_for(interpolation: i32) -> &'static [i32] {
    if interpolation == INTER_NEAREST { NUMERIC } else { FILTERED }
}

pub fn copy(typ: i32) -> Call {
    call!(copy(), [typ], |[src], [dst], ctx| ops::copy(src, dst, ctx), src.copy_to(dst))
}

fn resize(typ: i32, size: Size, [fx, fy]: [f64; 2], how: i32) -> Call {
    call!(
        resize(size, fx, fy, how),
        [typ],
        |[src], [dst], ctx| ops::resize(src, dst, size, fx, fy, how, ctx),
        imgproc::resize(src, dst, size, fx, fy, how)
    )
    .within(match (how, CV_MAT_DEPTH(typ)) {
        (INTER_NEAREST, _) | (_, CV_8U) => 0.0,
        (_, CV_32F) => 1e-4,
        _ => 1.0,
    })
}

/// The destination starts as the source, resized.
fn warp_over_a_picture(typ: i32, m: &'static Mat, size: Size, flags: i32) -> Call {
    let (border, value) = (BORDER_TRANSPARENT, Scalar::all(9.0));
    call!(
        warp_affine(m, size, flags, border),
        [typ],
        |[src], [dst], ctx| ops::resize(src, dst, size, 0.0, 0.0, INTER_NEAREST, ctx)
            .and_then(|()| ops::warp_affine(src, dst, m, size, flags, border, value, ctx)),
        imgproc::resize(src, dst, size, 0.0, 0.0, INTER_NEAREST)
            .and_then(|()| imgproc::warp_affine(src, dst, m, size, flags, border, value))
    )
}

/// By 7 degrees about the centre, and a little enlarged.
fn turn(typ: i32) -> Call {
    let matrix = |Size { width, height }| {
        get_rotation_matrix_2d(Point2f::new(width as f32, height as f32) / 2.0, 7.0, 1.05)
    };
    call!(
        warp_affine(),
        [typ],
        |[src], [dst], ctx| ops::warp_affine_def(src, dst, &matrix(src.size()?)?, src.size()?, ctx),
        warp_affine_def(src, dst, &matrix(src.size()?)?, src.size()?)
    )
}

#[test]
fn impossible_warps_are_refused() {
    use crate::support::assert_error;
    let input = cvcl::Stage::input(CV_8UC3).unwrap();
    let warp = |m: &[[f64; 3]], width, flags, border| {
        input.warp_affine(&Mat::from_slice_2d(m).unwrap(), Size::new(width, 5), flags, border, 0)
    };
    let (ones, linear) = ([[1.0; 3]; 2], INTER_LINEAR);
    assert_error(warp(&[[1.0; 3]; 3], 5, linear, BORDER_WRAP), &["2 rows of 3, not 3 of 3"]);
    assert_error(warp(&[[f64::NAN; 3]; 2], 5, linear, BORDER_WRAP), &["NaN"]);
    assert_error(warp(&ones, i32::MAX, linear, BORDER_WRAP), &["the result", "at most 32766"]);
    assert_error(warp(&ones, 5, INTER_CUBIC | WARP_INVERSE_MAP, BORDER_WRAP), &["INTER_CUBIC"]);
    assert_error(warp(&ones, 5, linear, 7), &["the border is 7", "_TRANSPARENT"]);
}
