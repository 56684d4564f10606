//! Operations that move pixels.

use cvcl::{Pipeline, Stage};

use super::prelude::*;
use crate::support::context;

cases![COPY, RESIZE];

const COPY: Case =
    Case { draw: |draw| copy(draw.typ(NUMERIC, ANY_CHANNELS)), draws: 7, rows: Vec::new };

const RESIZE: Case = Case {
    draw: |draw| {
        let size = Size::new(draw.random.i32(30..90), draw.random.i32(20..50));
        let how = draw.each(&[INTER_LINEAR, INTER_LINEAR, INTER_NEAREST]);
        resize(draw.typ(FILTERED, ANY_CHANNELS), size, how)
    },
    draws: 4,
    rows: Vec::new,
};

pub fn copy(typ: i32) -> Call {
    call!(copy(), [typ], |[src], [dst], ctx| ops::copy(src, dst, ctx), src.copy_to(dst))
}

/// It is only a stage, so a pipeline stands in for an `ops` call.
fn resize(typ: i32, size: Size, how: i32) -> Call {
    let input = Stage::input(typ).unwrap();
    let alone =
        kept(Pipeline::new(&[&input], &input.resize(size, how).unwrap(), &context()).unwrap());
    call!(
        resize(size, how),
        [typ],
        |[src], [dst], _| alone.run(src, dst),
        imgproc::resize(src, dst, size, 0.0, 0.0, how)
    )
    .staged(move |[src]| src.resize(size, how))
    .within(match (how, CV_MAT_DEPTH(typ)) {
        (INTER_NEAREST, _) | (_, CV_8U) => 0.0,
        (_, CV_32F) => 1e-4,
        _ => 1.0,
    })
}
