//! Thresholds that follow each pixel's surroundings.

use super::prelude::*;

cases![ADAPTIVE_THRESHOLD, SAUVOLA];

const TYPES: &[i32] = &[THRESH_BINARY, THRESH_BINARY_INV];

const ADAPTIVE_THRESHOLD: Case = Case {
    draw: |draw| {
        let (mean, gaussian) = (ADAPTIVE_THRESH_MEAN_C, ADAPTIVE_THRESH_GAUSSIAN_C);
        let (method, block, c) = draw.each(&[
            (mean, 3, 0.0),
            (gaussian, 3, 1.0),
            (mean, 7, -2.5),
            (gaussian, 11, 3.0),
            (mean, 15, 2.5),
            (gaussian, 51, 3.0),
            (mean, 101, 1e9),
        ]);
        adaptive_threshold(200.0, method, draw.pick(TYPES), block, c)
    },
    draws: 7,
    rows: || {
        let row = |method, block| adaptive_threshold(255.0, method, THRESH_BINARY, block, 5.0);
        vec![
            row(ADAPTIVE_THRESH_MEAN_C, 31).row("adaptive mean 31"),
            row(ADAPTIVE_THRESH_GAUSSIAN_C, 9).row("adaptive Gaussian 9"),
        ]
    },
};

const SAUVOLA: Case = Case {
    draw: |draw| sauvola(draw.each(&[3, 25]), 0.3),
    draws: 2,
    rows: || vec![sauvola(31, 0.25).row("Sauvola 31")],
};

pub fn adaptive_threshold(level: f64, method: i32, typ: i32, block: i32, c: f64) -> Call {
    let call = port!(CV_8UC1, imgproc::adaptive_threshold(level, method, typ, block, c));
    if method == ADAPTIVE_THRESH_MEAN_C || block <= 5 {
        return call;
    }
    call.but_for_ties(move |src| {
        let (kernel, mut means) = (get_gaussian_kernel(block, 0.0, CV_64F)?, Mat::default());
        let (wide, border) = (widened(src)?, BORDER_REPLICATE | BORDER_ISOLATED);
        sep_filter_2d(&wide, &mut means, -1, &kernel, &kernel, CENTRE, 0.0, border)?;
        // The mean is rounded before it is compared.
        let pairs = values(src).into_iter().zip(values(&means));
        Ok(pairs.map(|(value, mean)| value + c - 0.5 - mean).collect())
    })
}

pub fn sauvola(block: i32, k: f64) -> Call {
    call!(
        sauvola(block, k),
        [CV_8UC1],
        |[src], [dst], ctx| ops::sauvola(src, dst, 255.0, THRESH_BINARY, block, k, 128.0, ctx),
        on_host({
            let mut result = src.try_clone()?;
            each_margin(&mut result, block, k, |pixel, margin| {
                *pixel = if margin > 0.0 { 255 } else { 0 };
            })?;
            result.copy_to(dst)
        })
    )
    .staged(move |[src]| src.sauvola(255.0, THRESH_BINARY, block, k, 128.0))
    .but_for_ties(move |src| {
        let mut margins = Vec::new();
        each_margin(&mut src.try_clone()?, block, k, |_, margin| margins.push(margin))?;
        Ok(margins)
    })
}

/// Gives `visit` each pixel, and how far it lies above Sauvola's threshold with R = 128.
fn each_margin(
    image: &mut Mat,
    block: i32,
    k: f64,
    mut visit: impl FnMut(&mut u8, f64),
) -> opencv::Result<()> {
    let (size, mut means, mut squares) = (Size::new(block, block), Mat::default(), Mat::default());
    box_filter(image, &mut means, CV_64F, size, CENTRE, true, BORDER_REPLICATE)?;
    // OpenCV adds the squares of bytes in 32S.
    let source = if block > 181 { widened(image)? } else { image.shared()? };
    sqr_box_filter(&source, &mut squares, CV_64F, size, CENTRE, true, BORDER_REPLICATE)?;
    let moments = means.data_typed::<f64>()?.iter().zip(squares.data_typed::<f64>()?);
    for (pixel, (mean, square)) in image.data_bytes_mut()?.iter_mut().zip(moments) {
        let deviation = (square - mean * mean).max(0.0).sqrt();
        let margin = f64::from(*pixel) - mean * (1.0 + k * (deviation / 128.0 - 1.0));
        visit(pixel, margin);
    }
    Ok(())
}
