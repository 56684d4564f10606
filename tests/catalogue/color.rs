//! Colour conversions and table look-ups.

use super::prelude::*;
use crate::support::{noise, upload};

cases![CVT_COLOR, LUT];

const CVT_COLOR: Case = Case {
    draw: |draw| {
        let (code, channels) = draw.each(&[
            (COLOR_BGR2GRAY, 3),
            (COLOR_RGB2GRAY, 3),
            (COLOR_BGRA2GRAY, 4),
            (COLOR_RGBA2GRAY, 4),
            (COLOR_BGR2RGB, 3),
            (COLOR_BGRA2BGR, 4),
            (COLOR_BGRA2RGB, 4),
            (COLOR_BGR2BGRA, 3),
            (COLOR_BGR2RGBA, 3),
            (COLOR_BGRA2RGBA, 4),
            (COLOR_GRAY2BGR, 1),
            (COLOR_GRAY2BGRA, 1),
        ]);
        cvt_color(draw.typ(&[CV_8U, CV_16U, CV_32F, CV_8U], &[channels]), code)
    },
    draws: 12,
    rows: || {
        vec![
            cvt_color(CV_8UC3, COLOR_BGR2GRAY).row("BGR to gray"),
            cvt_color(CV_8UC3, COLOR_BGR2RGB).row("BGR to RGB"),
        ]
    },
};

const LUT: Case = Case {
    draw: |draw| {
        let typ = draw.typ(&[CV_8U, CV_8U, CV_8S, CV_8U], ANY_CHANNELS);
        let channels = draw.each(&[1, (typ >> CV_CN_SHIFT) + 1]);
        let entry = CV_MAKETYPE(draw.each(&[CV_8U, CV_8U, CV_16U, CV_32F]), channels);
        let size = draw.pick(&[Size::new(256, 1), Size::new(1, 256)]);
        lut(typ, noise(&mut draw.random, size, entry))
    },
    draws: 4,
    rows: || {
        let table = Mat::from_exact_iter((0..=255u8).map(|value| value.wrapping_mul(7)));
        vec![lut(CV_8UC1, table.unwrap()).row("lut")]
    },
};

pub fn cvt_color(typ: i32, code: i32) -> Call {
    call!(
        cvt_color(code),
        [typ],
        |[src], [dst], ctx| ops::cvt_color(src, dst, code, ctx),
        cvt_color_def(src, dst, code)
    )
    .staged(move |[src]| src.cvt_color(code))
    .within(if is_float(typ) { 2e-5 } else { 0.0 })
}

pub fn lut(typ: i32, table: Mat) -> Call {
    let (sent, table) = (kept(upload(&table)), kept(table));
    call!(
        lut(table),
        [typ],
        |[src], [dst], ctx| ops::lut(src, src.same_kind(table, sent), dst, ctx),
        core::lut(src, src.same_kind(table, sent), dst)
    )
    .staged(move |[src]| src.lut(table))
}
