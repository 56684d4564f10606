//! Thresholds and comparisons.

use super::prelude::*;

cases![THRESHOLD, COMPARE, COMPARE_SCALAR];

const COMPARISONS: &[i32] = &[CMP_GT, CMP_EQ, CMP_GE, CMP_LT, CMP_LE, CMP_NE];

const THRESHOLD: Case = Case {
    draw: |draw| {
        let typ = draw.typ(&[CV_8U, CV_16U, CV_16S, CV_32F, CV_64F, CV_8U], ANY_CHANNELS);
        let kinds =
            [THRESH_BINARY, THRESH_BINARY_INV, THRESH_TRUNC, THRESH_TOZERO, THRESH_TOZERO_INV];
        let (thresh, maxval) =
            (draw.pick(&[0.0, 57.6, 99.0]), draw.pick(&[255.0, 99.5, 1e6, -3.0]));
        threshold(typ, thresh, maxval, draw.each(&kinds))
    },
    draws: 10,
    rows: || vec![threshold(CV_8UC1, 100.0, 255.0, THRESH_BINARY).row("threshold")],
};

const COMPARE: Case = Case {
    draw: |draw| compare(draw.typ(NUMERIC, ANY_CHANNELS), draw.each(COMPARISONS)),
    draws: 7,
    rows: Vec::new,
};

const COMPARE_SCALAR: Case = Case {
    draw: |draw| {
        let typ = draw.typ(NUMERIC, ANY_CHANNELS);
        compare_scalar(typ, draw.pick(&[-0.5, 0.0, 17.0, 17.5]), draw.each(COMPARISONS))
    },
    draws: 7,
    rows: || vec![compare_scalar(CV_32FC1, 99.5, CMP_GT).row("compare")],
};

pub fn threshold(typ: i32, thresh: f64, maxval: f64, kind: i32) -> Call {
    port!(typ, imgproc::threshold(thresh, maxval, kind))
}

fn compare(typ: i32, op: i32) -> Call {
    call!(
        compare(op),
        [typ, typ],
        |[a, b], [dst], ctx| ops::compare(a, b, dst, op, ctx),
        core::compare(a, b, dst, op)
    )
    .staged(move |[a, b]| a.compare(b, op))
}

pub fn compare_scalar(typ: i32, value: f64, op: i32) -> Call {
    call!(
        compare_scalar(value, op),
        [typ],
        |[src], [dst], ctx| ops::compare_scalar(src, value, dst, op, ctx),
        core::compare(src, &value, dst, op)
    )
    .staged(move |[src]| src.compare_scalar(value, op))
}
