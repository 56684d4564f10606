//! Conversions, arithmetic with a scalar, and magnitudes.

use super::prelude::*;

cases![CONVERT_TO, ADD_SCALAR, SUBTRACT_SCALAR, MULTIPLY_SCALAR, DIVIDE_SCALAR, MAGNITUDE];

const MEANS: Scalar = Scalar::new(104.0, 117.0, 123.0, 2.0);

const CONVERT_TO: Case = Case {
    draw: |draw| {
        let (typ, depth) = (draw.typ(NUMERIC, ANY_CHANNELS), draw.pick(NUMERIC));
        let (alpha, beta) = draw.each(&[(1.0, 0.0), (0.5, 3.0), (1.0 / 255.0, -0.4)]);
        // Single precision cannot hold a 32S value.
        let is_coarse = CV_MAT_DEPTH(typ) == CV_32S && alpha < 1.0;
        convert_to(typ, depth, if is_coarse { 1e-6 } else { alpha }, beta)
    },
    draws: 14,
    rows: || {
        vec![
            convert_to(CV_8UC3, CV_32F, 1.0 / 255.0, 0.0).row("convert_to").with_suffix(" to 32F"),
            convert_to(CV_32FC1, CV_8U, 0.5, 0.0).row("convert_to").with_suffix(" to 8U"),
        ]
    },
};

const ADD_SCALAR: Case = Case {
    draw: |draw| add_scalar(draw.typ(NUMERIC, ANY_CHANNELS), any_term(draw)),
    draws: 7,
    rows: || vec![add_scalar(CV_8UC3, MEANS).row("add_scalar")],
};

const SUBTRACT_SCALAR: Case = Case {
    draw: |draw| subtract_scalar(draw.typ(NUMERIC, ANY_CHANNELS), any_term(draw)),
    draws: 4,
    rows: || vec![subtract_scalar(CV_32FC3, MEANS).row("subtract_scalar")],
};

const MULTIPLY_SCALAR: Case = Case {
    draw: |draw| multiply_scalar(draw.typ(NUMERIC, ANY_CHANNELS), any_factor(draw)),
    draws: 7,
    rows: || vec![multiply_scalar(CV_8UC1, Scalar::all(1.3)).row("multiply_scalar")],
};

const DIVIDE_SCALAR: Case = Case {
    draw: |draw| divide_scalar(draw.typ(NUMERIC, ANY_CHANNELS), any_factor(draw)),
    draws: 7,
    rows: || vec![divide_scalar(CV_32FC3, MEANS).row("divide_scalar")],
};

const MAGNITUDE: Case = Case {
    draw: |draw| magnitude(draw.typ(&[CV_32F, CV_64F], ANY_CHANNELS)),
    draws: 2,
    rows: || {
        vec![magnitude(CV_32FC1).with_itself().row("magnitude").with_suffix(", x with itself")]
    },
};

fn any_factor(draw: &mut Draw) -> Scalar {
    draw.pick(&[Scalar::all(2.5), Scalar::new(1.7, -3.0, 0.1, 0.5)])
}

/// Some take every integer of 16 bits out of its range.
fn any_term(draw: &mut Draw) -> Scalar {
    any_factor(draw) * draw.pick(&[1.0, 1.0, 1e5])
}

pub fn convert_to(typ: i32, depth: i32, alpha: f64, beta: f64) -> Call {
    // OpenCV fuses the multiplication and the addition on some processors and not on others.
    let is_exact = (alpha, beta) == (1.0, 0.0) || (alpha == 0.5 && !is_float(typ));
    let rounding = if is_float(depth) { 1e-3 } else { 1.0 };
    call!(
        convert_to(depth, alpha, beta),
        [typ],
        |[src], [dst], ctx| ops::convert_to(src, dst, depth, alpha, beta, ctx),
        src.convert_to(dst, depth, alpha, beta)
    )
    .staged(move |[src]| src.convert_to(depth, alpha, beta))
    .saturating(form!(|[src], [dst]| src.convert_to(dst, CV_64F, alpha, beta)))
    .within(if is_exact { 0.0 } else { rounding })
}

macro_rules! with_scalar {
    ($($name:ident: $opencv:ident, $tolerance:expr, rounds: $rounds:expr;)*) => {$(
        pub fn $name(typ: i32, value: Scalar) -> Call {
            let rounded = value.0.map(f64::round_ties_even).into();
            let exact: Scalar = if $rounds && !is_float(typ) { rounded } else { value };
            // A term far above the image's values sets the size of the rounding.
            let size = value.iter().fold(1.0, |most, term| (term.abs() / 1e3).max(most));
            call!(
                $name(value),
                [typ],
                |[src], [dst], ctx| ops::$name(src, value, dst, ctx),
                $opencv(src, &value, dst)
            )
            .staged(move |[src]| src.$name(value))
            .saturating(form!(|[src], [dst]| $opencv(src, &exact, dst)))
            .within(if is_float(typ) { $tolerance * size } else { 0.0 })
        }
    )*};
}

with_scalar! {
    add_scalar: add_def, 1e-4, rounds: true;
    subtract_scalar: subtract_def, 1e-4, rounds: true;
    multiply_scalar: multiply_def, 1e-4, rounds: false;
    divide_scalar: divide2_def, 2e-4, rounds: false;
}

fn magnitude(typ: i32) -> Call {
    call!(
        magnitude(),
        [typ, typ],
        |[x, y], [dst], ctx| ops::magnitude(x, y, dst, ctx),
        core::magnitude(x, y, dst)
    )
    .staged(|[x, y]| x.magnitude(y))
    .within(3e-5)
}
