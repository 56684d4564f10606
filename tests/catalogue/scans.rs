//! Integral images, prefix scans and compaction.

use cvcl::ops::ScanAxis::{self, Columns, Rows};
use cvcl::ops::ScanMode::{self, Exclusive, Inclusive};
use cvcl::ops::{ScanOperator, WRAPPING_32S};

use super::prelude::*;

cases![INTEGRAL, INTEGRAL2, PREFIX_SCAN, FIND_NON_ZERO];

const SUMMED: &[i32] = &[CV_8U, CV_16U, CV_16S, CV_32F, CV_64F];
pub const AXES: [ScanAxis; 3] = [ScanAxis::Image, Rows, Columns];

const INTEGRAL: Case = Case {
    draw: |draw| integral(draw.typ(SUMMED, ANY_CHANNELS)),
    draws: 5,
    rows: || {
        let row = |typ| {
            integral(typ)
                .row("integral")
                .with_suffix(&format!(" to {}", depth_name(sums_of(typ).1)))
        };
        [CV_8UC1, CV_8UC3, CV_16UC1, CV_32FC1].map(row).into()
    },
};

const INTEGRAL2: Case = Case {
    draw: |draw| integral2(draw.typ(SUMMED, &[1, 3])),
    draws: 5,
    rows: || vec![integral2(CV_8UC1).row("integral and squares")],
};

const PREFIX_SCAN: Case = Case {
    draw: |draw| {
        let extreme = |operator, depth, identity, combine| Scan {
            operator: kept(operator),
            ddepth: -1,
            result: depth,
            identity,
            combine,
        };
        let (depth, scan) = draw.each(&[
            (CV_8U, Scan::wrapping_sum()),
            (CV_16S, Scan::sum(-1, CV_64F)),
            (CV_32F, Scan::sum(-1, CV_64F)),
            (CV_32S, Scan::wrapping_sum()),
            (CV_8U, extreme(ScanOperator::MIN, CV_8U, 255.0, f64::min)),
            (CV_16S, extreme(ScanOperator::MAX, CV_16S, -32768.0, f64::max)),
            (CV_32F, extreme(ScanOperator::MIN, CV_32F, f64::INFINITY, f64::min)),
            (CV_16U, Scan::latest()),
        ]);
        let (typ, mode) = (draw.typ(&[depth], ANY_CHANNELS), draw.pick(&[Inclusive, Exclusive]));
        prefix_scan(typ, scan, draw.each(&AXES), mode)
    },
    draws: 16,
    rows: || {
        let row = |(axis, name)| {
            let call = prefix_scan(CV_32SC1, Scan::wrapping_sum(), axis, Inclusive);
            Call { mat: form!(|[src], [dst]| fast_prefix_sum(src, dst, axis)), ..call }
                .row("prefix sum")
                .with_suffix(name)
        };
        AXES.into_iter().zip([", whole image", ", rows", ", columns"]).map(row).collect()
    },
};

const FIND_NON_ZERO: Case = Case {
    draw: |draw| find_non_zero(draw.typ(NUMERIC, &[1])),
    draws: 7,
    rows: || vec![find_non_zero(CV_8UC1).row("find_non_zero")],
};

/// Our depth and OpenCV's. Bytes wrap, as OpenCV's do, so that sizes that could overflow run too.
fn sums_of(typ: i32) -> (i32, i32) {
    if CV_MAT_DEPTH(typ) == CV_8U { (WRAPPING_32S, CV_32S) } else { (CV_64F, CV_64F) }
}

fn within_rounding(call: Call) -> Call {
    call.within_by(|judged| {
        // The roundings of large values of one sign do not cancel, in OpenCV's sums or in ours.
        let drift = if judged.scale > 1.0 { 100.0 } else { 1.0 };
        let per_pixel = drift * [1e-12, 1e-10 * judged.scale][judged.index];
        if is_float(judged.source.typ()) { per_pixel * judged.source.total() as f64 } else { 0.0 }
    })
}

fn integral(typ: i32) -> Call {
    let (ours, theirs) = sums_of(typ);
    let call = call!(
        integral(theirs),
        [typ],
        |[src], [dst], ctx| ops::integral(src, dst, ours, ctx),
        imgproc::integral(src, dst, theirs)
    );
    within_rounding(call.staged(move |[src]| src.integral(ours)))
}

fn integral2(typ: i32) -> Call {
    let (ours, theirs) = sums_of(typ);
    within_rounding(call!(
        integral2(theirs),
        [typ],
        |[src], [sum, sqsum], ctx| ops::integral2(src, sum, sqsum, ours, CV_64F, ctx),
        imgproc::integral2(src, sum, sqsum, theirs, CV_64F)
    ))
}

fn find_non_zero(typ: i32) -> Call {
    call!(
        find_non_zero(),
        [typ],
        |[src], [dst], ctx| ops::find_non_zero(src, dst, ctx),
        core::find_non_zero(src, dst).map(|()| dst.total())
    )
}

/// An operator with the depth to ask for, the depth that it gives, and its plain form.
#[derive(Clone, Copy)]
pub struct Scan {
    operator: &'static ScanOperator,
    ddepth: i32,
    result: i32,
    identity: f64,
    combine: fn(f64, f64) -> f64,
}

impl Scan {
    pub fn sum(ddepth: i32, result: i32) -> Self {
        let operator = kept(ScanOperator::SUM);
        Self { operator, ddepth, result, identity: 0.0, combine: |a, b| a + b }
    }

    pub fn wrapping_sum() -> Self {
        let combine = |a, b| (a as i32).wrapping_add(b as i32).into();
        Self { combine, ..Self::sum(WRAPPING_32S, CV_32S) }
    }

    /// The last value that is one more than a multiple of 97. It does not commute.
    pub fn latest() -> Self {
        // SAFETY: the expression is plain arithmetic.
        let operator = kept(unsafe { ScanOperator::custom("b % 97 == 1 ? b : a // a comment", 0) });
        let combine = |a, b| if b % 97.0 == 1.0 { b } else { a };
        Self { operator, combine, ..Self::sum(CV_32S, CV_32S) }
    }

    fn on_host(
        self,
        src: &Mat,
        dst: &mut Mat,
        axis: ScanAxis,
        mode: ScanMode,
    ) -> opencv::Result<()> {
        let (channels, width) = (src.channels() as usize, (src.cols() * src.channels()) as usize);
        let mut totals = vec![self.identity; if axis == Columns { width } else { channels }];
        let mut all = values(src);
        for (at, value) in all.iter_mut().enumerate() {
            if axis == Rows && at % width == 0 {
                totals.fill(self.identity);
            }
            let slot = at % totals.len();
            let before = totals[slot];
            totals[slot] = (self.combine)(before, *value);
            *value = if mode == Exclusive { before } else { totals[slot] };
        }
        Mat::from_slice(&all)?.reshape(src.channels(), src.rows())?.convert_to_def(dst, self.result)
    }
}

pub fn prefix_scan(typ: i32, scan: Scan, axis: ScanAxis, mode: ScanMode) -> Call {
    let Scan { operator, ddepth, result, .. } = scan;
    // A stage's type cannot depend on the image's size.
    let stated = if ddepth < 0 && *operator == ScanOperator::SUM { result } else { ddepth };
    call!(
        prefix_scan(ddepth, axis, mode, operator),
        [typ],
        |[src], [dst], ctx| ops::prefix_scan(src, dst, ddepth, axis, mode, operator, ctx),
        on_host(scan.on_host(src, dst, axis, mode))
    )
    .staged(move |[src]| src.prefix_scan(stated, axis, mode, operator))
    .within(if is_float(typ) { 1e-7 } else { 0.0 })
}

/// A wrapping prefix sum of 32SC1, as the loop that one would write for speed.
fn fast_prefix_sum(src: &Mat, dst: &mut Mat, axis: ScanAxis) -> opencv::Result<()> {
    dst.output_array()?.create_size_def(src.size()?, CV_32SC1)?;
    let (mut total, mut columns) = (0i32, vec![0i32; src.cols() as usize]);
    for y in 0..src.rows() {
        let pairs = dst.at_row_mut::<i32>(y)?.iter_mut().zip(src.at_row::<i32>(y)?);
        let add = |total: &mut i32, (to, from): (&mut i32, &i32)| {
            *total = total.wrapping_add(*from);
            *to = *total;
        };
        match axis {
            Columns => columns.iter_mut().zip(pairs).for_each(|(total, pair)| add(total, pair)),
            ScanAxis::Image => pairs.for_each(|pair| add(&mut total, pair)),
            Rows => {
                total = 0;
                pairs.for_each(|pair| add(&mut total, pair));
            }
        }
    }
    Ok(())
}
