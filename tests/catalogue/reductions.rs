//! Sums, means, extremes and counts.

use cvcl::ops::Extremes;

use super::prelude::*;

cases![SUM, MIN_MAX_LOC, MEAN_STD_DEV, COUNT_NON_ZERO];

const MASKED: &[bool] = &[false, true];

const SUM: Case = Case {
    draw: |draw| sum(draw.typ(NUMERIC, ANY_CHANNELS), draw.each(MASKED)),
    draws: 8,
    rows: || [CV_8UC1, CV_8UC3, CV_32FC1].map(|typ| sum(typ, false).row("sum")).into(),
};

const MIN_MAX_LOC: Case = Case {
    draw: |draw| min_max_loc(draw.typ(&NUMERIC[..6], &[1]), draw.each(&[true, false, true])),
    draws: 6,
    rows: || [CV_8UC1, CV_32FC1].map(|typ| min_max_loc(typ, false).row("min_max_loc")).into(),
};

const MEAN_STD_DEV: Case = Case {
    draw: |draw| mean_std_dev(draw.typ(NUMERIC, ANY_CHANNELS), !draw.each(MASKED)),
    draws: 8,
    rows: || vec![mean_std_dev(CV_8UC1, false).row("mean_std_dev")],
};

const COUNT_NON_ZERO: Case = Case {
    draw: |draw| count_non_zero(draw.typ(NUMERIC, &[1]), !draw.each(MASKED)),
    draws: 7,
    rows: || vec![count_non_zero(CV_8UC1, false).row("count_non_zero")],
};

/// OpenCV adds some of a 32F image's values in single precision, so 64F is the reference.
pub fn sum(typ: i32, is_masked: bool) -> Call {
    let rounding = if is_float(typ) { 1e-9 } else { 0.0 };
    call!(
        sum(),
        optional_mask(typ, is_masked),
        |[src, mask @ ..], [], ctx| ops::sum(src, given(mask), ctx),
        sum_elems(&marked(*src, mask)?)
    )
    .by_64f_copy()
    .within_by(move |judged| rounding * judged.numbers[judged.index].abs().max(1.0))
}

/// OpenCV passes over the greatest value of a depth when it has a mask, so 64F is the reference.
pub fn min_max_loc(typ: i32, is_masked: bool) -> Call {
    call!(
        min_max_loc(),
        optional_mask(typ, is_masked),
        |[src, mask @ ..], [], ctx| ops::min_max_loc(src, given(mask), ctx),
        {
            let ([mut min, mut max], [mut min_loc, mut max_loc]) =
                ([0.0; 2], [Point::default(); 2]);
            let (low, high, mask) = (Some(&mut min_loc), Some(&mut max_loc), mask_or_none(mask)?);
            core::min_max_loc(src, Some(&mut min), Some(&mut max), low, high, &mask)
                .map(|()| (min_loc.x >= 0).then_some(Extremes { min, max, min_loc, max_loc }))
        }
    )
    .by_64f_copy()
}

pub fn mean_std_dev(typ: i32, is_masked: bool) -> Call {
    call!(
        mean_std_dev(),
        optional_mask(typ, is_masked),
        |[src, mask @ ..], [], ctx| ops::mean_std_dev(src, given(mask), ctx),
        {
            let (mut mean, mut deviation) = (Scalar::default(), Scalar::default());
            core::mean_std_dev(src, &mut mean, &mut deviation, &mask_or_none(mask)?)
                .map(|()| (mean, deviation))
        }
    )
    .by_64f_copy()
    .within_by(|judged| {
        let channel = judged.index % 4;
        let (mean, deviation) = (judged.numbers[channel].abs(), judged.numbers[4 + channel]);
        // A variance is a difference of squares, so OpenCV's is not quite zero for a flat image.
        let cancellation = (1e-12 * mean * mean / deviation).min(1e-5 * mean);
        match judged.index {
            ..4 => 1e-10 * mean.max(1.0),
            _ if deviation < 1e-5 * mean => 1e-5 * mean,
            _ => (1e-9 * deviation.max(1.0)).max(cancellation),
        }
    })
}

pub fn count_non_zero(typ: i32, is_masked: bool) -> Call {
    call!(
        count_non_zero(),
        optional_mask(typ, is_masked),
        |[src, mask @ ..], [], ctx| ops::count_non_zero(src, given(mask), ctx),
        core::count_non_zero(&marked(*src, mask)?)
    )
}
