//! Erosion, dilation and what is made of them.

use super::prelude::*;

cases![ERODE, DILATE, MORPHOLOGY_EX];

/// OpenCV's default border value.
pub const NEVER_WINS: Scalar = Scalar::new(f64::MAX, f64::MAX, f64::MAX, f64::MAX);

const ERODE: Case = Case { draw: |draw| any(draw, MORPH_ERODE), draws: 4, rows: Vec::new };

const DILATE: Case = Case { draw: |draw| any(draw, MORPH_DILATE), draws: 4, rows: Vec::new };

const MORPHOLOGY_EX: Case = Case {
    draw: |draw| {
        let op = draw.each(&[MORPH_OPEN, MORPH_CLOSE]);
        any(draw, op)
    },
    draws: 4,
    rows: || {
        let row = |(name, op, side, typ)| {
            // In OpenCV the second step of an opening would read around a destination region.
            let border = BORDER_CONSTANT | if op == MORPH_OPEN { BORDER_ISOLATED } else { 0 };
            morphology_ex(typ, op, Window::square(side, border), 1, NEVER_WINS)
                .row(&format!("{name} {side}x{side}"))
        };
        let erode = |(side, typ)| ("erode", MORPH_ERODE, side, typ);
        let open = |(side, typ)| ("open", MORPH_OPEN, side, typ);
        let gray = [3, 7, 15, 101].map(|side| (side, CV_8UC1));
        let erosions = gray.into_iter().chain([(3, CV_8UC3), (15, CV_16UC1)]).map(erode);
        let openings = [(3, CV_8UC1), (5, CV_8UC3), (15, CV_8UC1)].map(open);
        erosions.chain([("dilate", MORPH_DILATE, 5, CV_8UC4)]).chain(openings).map(row).collect()
    },
};

fn any(draw: &mut Draw, op: i32) -> Call {
    let (typ, mut window) = (draw.typ(FILTERED, ANY_CHANNELS), draw.window());
    window.border = draw.pick(&[window.border, BORDER_CONSTANT]);
    let times = if draw.wanted_windows.is_some() { 1 } else { draw.pick(&[1, 1, 2]) };
    let fill = draw.pick(&[NEVER_WINS, Scalar::new(90.0, -7.5, 300.0, 128.0)]);
    let general = morphology_ex(typ, op, window, times, fill);
    let (kernel, Window { anchor, border, .. }) = (rectangle(window.size), window);
    macro_rules! by_name {
        ($name:ident) => {
            call!(
                $name(kernel, anchor, times, border, fill),
                [typ],
                |[src], [dst], ctx| ops::$name(src, dst, kernel, anchor, times, border, fill, ctx),
                imgproc::$name(src, dst, kernel, anchor, times, border, fill)
            )
        };
    }
    let named = match op {
        MORPH_ERODE => by_name!(erode),
        MORPH_DILATE => by_name!(dilate),
        _ => return general,
    };
    // `Stage::erode` and `Stage::dilate` take only a size.
    let is_plain = (anchor, times, border, fill) == (CENTRE, 1, BORDER_CONSTANT, NEVER_WINS);
    let named = Call { stage: general.stage, oracle: general.oracle, ..named };
    match op {
        MORPH_ERODE if is_plain => named.staged(move |[src]| src.erode_def(window.size)),
        _ if is_plain => named.staged(move |[src]| src.dilate_def(window.size)),
        _ => named,
    }
}

fn rectangle(size: Size) -> &'static Mat {
    kept(get_structuring_element_def(MORPH_RECT, size).unwrap())
}

pub fn morphology_ex(typ: i32, op: i32, window: Window, times: i32, fill: Scalar) -> Call {
    let (kernel, Window { size, anchor, border }) = (rectangle(window.size), window);
    let call = port!(typ, imgproc::morphology_ex(op, kernel, anchor, times, border, fill));
    if anchor == CENTRE {
        return call;
    }
    let step = move |src: &Mat, op| {
        let never_wins = range(src.depth())[usize::from(op == MORPH_ERODE)];
        let fill = if fill == NEVER_WINS { Scalar::all(never_wins) } else { fill };
        let (src, border) = bordered(src, Window { size: size * times, ..window }, fill)?;
        let mut dst = Mat::default();
        imgproc::morphology_ex(&src, &mut dst, op, kernel, anchor, times, border, fill)
            .map(|()| dst)
    };
    call.by_rule(form!(|[src], [dst]| match op {
        MORPH_OPEN => step(&step(src, MORPH_ERODE)?, MORPH_DILATE),
        MORPH_CLOSE => step(&step(src, MORPH_DILATE)?, MORPH_ERODE),
        _ => step(src, op),
    }
    .map(|result| *dst = result)))
}
