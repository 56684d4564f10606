//! Arithmetic on two operands, and the distance between two images.

use super::call::{MASK, Source};
use super::prelude::*;

cases![ADD, ABSDIFF, NORM2];

const NUMBER: Scalar = Scalar::new(104.5, -7.0, 300.0, 2.0);

const ADD: Case = Case {
    draw: |draw| {
        let first = draw.typ(NUMERIC, ANY_CHANNELS);
        match draw.each(&[0, 1, 2]) {
            0 => add([first; 2], -1, false),
            1 => add([first; 2], -1, true),
            _ => {
                let second =
                    CV_MAKETYPE(draw.pick(&[CV_8U, CV_16S, CV_32F]), (first >> CV_CN_SHIFT) + 1);
                add([first, second], draw.pick(&[CV_32F, CV_64F]), draw.pick(&[false, true]))
            }
        }
    },
    draws: 10,
    rows: || vec![add([CV_8UC3; 2], -1, false).row("add")],
};

const ABSDIFF: Case = Case {
    draw: |draw| match (draw.typ(NUMERIC, ANY_CHANNELS), draw.each(&[true, true, false])) {
        (typ, true) => absdiff(typ),
        (typ, false) => absdiff_from_number(typ),
    },
    draws: 9,
    rows: || vec![absdiff(CV_8UC3).row("absdiff")],
};

const NORM2: Case = Case {
    draw: |draw| {
        let kind = draw.each(&[NORM_L2, NORM_INF, NORM_L1, NORM_L2SQR, NORM_L2 | NORM_RELATIVE]);
        norm2(draw.typ(NUMERIC, ANY_CHANNELS), kind, draw.pick(&[false, true]))
    },
    draws: 14,
    rows: || vec![norm2(CV_8UC3, NORM_L2, false).row("norm L2 of two")],
};

fn with_mask(types: [i32; 2], is_masked: bool) -> Vec<Source> {
    types.map(Source::from).into_iter().chain(is_masked.then_some(MASK)).collect()
}

/// OpenCV wraps 32S, so for that depth the right result is the 64F one, saturated.
fn widely(
    depth: i32,
    dst: &mut Mat,
    in_64f: impl FnOnce(&mut Mat) -> opencv::Result<()>,
) -> opencv::Result<()> {
    let mut exact = Mat::default();
    in_64f(&mut exact).and_then(|()| saturate_into(&exact, depth, dst))
}

fn add(types: [i32; 2], dtype: i32, is_masked: bool) -> Call {
    let call = call!(
        add(dtype),
        with_mask(types, is_masked),
        |[a, b, mask @ ..], [dst], ctx| ops::add(a, b, dst, given(mask), dtype, ctx),
        core::add(a, b, dst, &mask_or_none(mask)?, dtype)
    );
    let call = match is_masked {
        true => Call {
            keeps_unmarked: true,
            ..call.staged(move |[a, b, mask]| a.add(b, Some(mask), dtype))
        },
        false => call.staged(move |[a, b]| a.add(b, None, dtype)),
    };
    if CV_MAT_DEPTH(types[0]) != CV_32S || dtype >= 0 {
        return call;
    }
    call.by_rule(form!(|[a, b, mask @ ..], [dst]| {
        widely(CV_32S, dst, |sum| core::add(a, b, sum, &mask_or_none(mask)?, CV_64F))
    }))
}

fn absdiff(typ: i32) -> Call {
    let call = call!(
        absdiff(),
        [typ, typ],
        |[a, b], [dst], ctx| ops::absdiff(a, b, dst, ctx),
        core::absdiff(a, b, dst)
    );
    call.staged(|[a, b]| a.absdiff(b)).by_rule(form!(|[a, b], [dst]| match a.depth() {
        CV_32S => widely(CV_32S, dst, |gap| core::absdiff(&widened(a)?, &widened(b)?, gap)),
        _ => core::absdiff(a, b, dst),
    }))
}

fn absdiff_from_number(typ: i32) -> Call {
    let whole: Scalar = NUMBER.0.map(f64::round_ties_even).into();
    call!(
        absdiff(NUMBER),
        [typ],
        |[src], [dst], ctx| ops::absdiff(&NUMBER, src, dst, ctx),
        core::absdiff(&NUMBER, src, dst)
    )
    .staged(|[src]| src.absdiff(&NUMBER))
    .saturating(form!(|[src], [dst]| core::absdiff(
        src,
        if is_float(typ) { &NUMBER } else { &whole },
        dst
    )))
}

/// OpenCV's differences of 32S wrap, and it adds some of 32F in single precision.
fn norm2(typ: i32, kind: i32, is_masked: bool) -> Call {
    let rounding = if CV_MAT_DEPTH(typ) == CV_32F { 1e-6 } else { 1e-10 };
    call!(
        norm2(kind),
        with_mask([typ; 2], is_masked),
        |[a, b, mask @ ..], [], ctx| ops::norm2(a, b, kind, given(mask), ctx),
        core::norm2(a, b, kind, &mask_or_none(mask)?)
    )
    .by_rule(form!(|[a, b, mask @ ..], []| core::norm2(
        &widened(a)?,
        &widened(b)?,
        kind,
        &mask_or_none(mask)?
    )))
    .within_by(move |judged| rounding * judged.numbers[0] / judged.scale)
}
