//! Operations that move pixels.

use super::prelude::*;

cases![COPY, RESIZE];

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
