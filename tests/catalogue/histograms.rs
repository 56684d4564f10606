//! Histograms, equalisation and Otsu's threshold.

use super::prelude::*;

cases![CALC_HIST, HISTOGRAM, EQUALIZE_HIST, OTSU];

const CALC_HIST: Case = Case {
    draw: |draw| {
        let typ = draw.typ(&[CV_8U, CV_16U, CV_32F], ANY_CHANNELS);
        let (channel, bins) = (draw.random.i32(0..=typ >> CV_CN_SHIFT), draw.random.i32(1..300));
        let range = draw.pick(&[[0.0, 256.0], [-50.5, 99.0], [1.0, 65536.0]]);
        calc_hist(typ, draw.each(&[false, true]), channel, bins, range)
    },
    draws: 4,
    rows: Vec::new,
};

const HISTOGRAM: Case = Case {
    draw: |draw| {
        let channels = draw.each(&[1, 3, 4]);
        histogram(draw.typ(&[CV_8U], &[channels]), draw.each(&[true, false]))
    },
    draws: 6,
    rows: || vec![histogram(CV_8UC1, false).row("histogram")],
};

const EQUALIZE_HIST: Case = Case {
    draw: |_| equalize_hist(),
    draws: 2,
    rows: || vec![equalize_hist().row("equalize_hist")],
};

const OTSU: Case = Case {
    draw: |draw| {
        let typ = draw.typ(&[CV_8U, CV_16U], &[1]);
        otsu(typ, draw.each(&[THRESH_TRUNC, THRESH_BINARY_INV, THRESH_TOZERO, THRESH_BINARY]))
    },
    draws: 3,
    rows: || [CV_8UC1, CV_16UC1].map(|typ| otsu(typ, THRESH_BINARY).row("Otsu threshold")).into(),
};

fn calc_hist(typ: i32, is_masked: bool, channel: i32, bins: i32, [low, high]: [f64; 2]) -> Call {
    let [channels, sizes] = [channel, bins].map(|one| kept(Vector::from_slice(&[one])));
    let ranges = kept(Vector::from_slice(&[low as f32, high as f32]));
    call!(
        calc_hist(channel, bins, low, high),
        optional_mask(typ, is_masked),
        |[src, mask @ ..], [dst], ctx| {
            ops::calc_hist_def(*src, channels, given(mask), dst, sizes, ranges, ctx)
        },
        calc_hist_def(&src.list()?, channels, &mask_or_none(mask)?, dst, sizes, ranges)
    )
}

pub fn histogram(typ: i32, is_masked: bool) -> Call {
    let call = call!(
        histogram(),
        optional_mask(typ, is_masked),
        |[src, mask @ ..], [dst], ctx| ops::histogram(src, given(mask), dst, ctx),
        count_channels(*src, mask, dst)
    );
    call.staged(|[src]| src.histogram())
}

/// `calcHist` with 256 bins on each channel, as 32S.
fn count_channels<T: Image>(src: &T, mask: &[&T], dst: &mut T) -> opencv::Result<()> {
    let (bins, range) = (vec![256].into(), vec![0.0, 256.0].into());
    let count = |channel, dst: &mut T| {
        let (channels, mut floats) = (vec![channel].into(), T::unallocated());
        calc_hist_def(&src.list()?, &channels, &mask_or_none(mask)?, &mut floats, &bins, &range)?;
        floats.convert_into(dst, CV_32S)
    };
    let channels = src.input_array()?.channels_def()?;
    if channels == 1 {
        return count(0, dst);
    }
    dst.output_array()?.create_size_def(Size::new(1, 256), CV_MAKETYPE(CV_32S, channels))?;
    (0..channels).try_for_each(|channel| {
        let mut counts = T::unallocated();
        count(channel, &mut counts)?;
        insert_channel(&counts, dst, channel)
    })
}

pub fn equalize_hist() -> Call {
    port!(CV_8UC1, imgproc::equalize_hist())
}

pub fn otsu(typ: i32, kind: i32) -> Call {
    call!(
        otsu(kind),
        [typ],
        |[src], [dst], ctx| ops::otsu(src, dst, 255.0, kind, ctx),
        threshold(src, dst, 0.0, 255.0, kind | THRESH_OTSU).map(drop)
    )
    .staged(move |[src]| src.threshold(0.0, 255.0, kind | THRESH_OTSU))
}
