//! The stages of `image-scan apply`. A new stage is one row of [`STAGES`].

use std::str::FromStr;
use std::sync::Arc;

use anyhow::{Context as _, Result, anyhow, bail, ensure};
use cvcl::ops::{self, ScanAxis, ScanMode, ScanOperator};
use cvcl::{Context, ScalarType, Stage};
use opencv::core::*;
use opencv::imgproc::*;

use crate::alpha::Effect::{self, Carries, Drops, Tone, Totals};
use crate::alpha::LastChannel;

type Extend = dyn Fn(&Stage, LastChannel) -> Result<Stage> + Send + Sync;
type Run = dyn Fn(&UMat, &mut UMat, &Context) -> Result<()> + Send + Sync;

#[derive(Clone)]
pub struct Operation {
    pub work: Work,
    pub on_alpha: Effect,
}

#[derive(Clone)]
pub enum Work {
    /// Adds itself to a pipeline.
    Planned(Arc<Extend>),
    /// Its result's type or size depends on the image, so it runs between pipelines.
    Alone(Arc<Run>),
}

/// Name, parameters (such as `K,C`, `K[,C]`, or `W,...` for any number), help line, and a
/// constructor that gets one text a parameter.
pub struct Row(
    pub &'static str,
    pub &'static str,
    pub &'static str,
    pub fn(&[&str]) -> Result<Operation>,
);

const CENTRE: Point = Point::new(-1, -1);

#[rustfmt::skip]
pub const STAGES: &[Row] = &[
    Row("copy", "", "the image as it is", |_| planned(Carries, |src| anyhow::Ok(src.clone()))),
    Row("gray", "", "colour to gray, without alpha; a gray image stays as it is", |_| planned(Drops, gray)),
    Row("swap", "", "red and blue exchanged", |_| planned(Carries, swap)),
    Row("convert", "DEPTH,A,B", "each value times A plus B, as 8u, 8s, 16u, 16s, 32s, 32f or 64f", convert),
    Row("add", "V,...", "plus one value, or one for each channel", |v| arithmetic(v, 0.0, Stage::add_scalar)),
    Row("subtract", "V,...", "minus one value, or one for each channel", |v| arithmetic(v, 0.0, Stage::subtract_scalar)),
    Row("multiply", "V,...", "times one value, or one for each channel", |v| arithmetic(v, 1.0, Stage::multiply_scalar)),
    Row("divide", "V,...", "divided by one value, or one for each channel", |v| arithmetic(v, 1.0, Stage::divide_scalar)),
    Row("compare", "OP,V", "255 where a value is eq, ne, lt, le, gt or ge V", compare),
    Row("lut", "V,...", "8-bit values along a curve through evenly spaced points; 255,0 inverts", lut),
    Row("threshold", "T", "white above T", threshold),
    Row("otsu", "", "white above Otsu's threshold", |_| planned(Tone, otsu)),
    Row("adaptive", "K,C", "white above the KxK mean less C", |v| adaptive(v, ADAPTIVE_THRESH_MEAN_C)),
    Row("adaptive-gaussian", "K,C", "white above the Gaussian mean less C", |v| adaptive(v, ADAPTIVE_THRESH_GAUSSIAN_C)),
    Row("sauvola", "K,WEIGHT", "Sauvola's binarisation, with R = 128", sauvola),
    Row("equalize", "", "the histogram made flat", |_| planned(Tone, Stage::equalize_hist)),
    Row("box", "K", "the KxK mean", blur),
    Row("gaussian", "K", "a KxK Gaussian blur", gaussian),
    Row("median", "K", "the KxK median; K is 1 or 3", median),
    Row("separable", "W,...", "the same weights along rows and down columns", separable),
    Row("sobel", "DX,DY", "a 3x3 derivative: 16S of an 8-bit image, otherwise 32F", sobel),
    Row("magnitude", "", "the length of the 3x3 Sobel gradient, as 32F", |_| planned(Tone, magnitude)),
    Row("erode", "K", "the least of KxK", |v| morphology(v, MORPH_ERODE)),
    Row("dilate", "K", "the greatest of KxK", |v| morphology(v, MORPH_DILATE)),
    Row("open", "K", "erode, then dilate", |v| morphology(v, MORPH_OPEN)),
    Row("close", "K", "dilate, then erode", |v| morphology(v, MORPH_CLOSE)),
    Row("resize", "WxH[,HOW]", "a new size, by nearest or (the default) linear", resize),
    Row("affine", "A,B,X,C,D,Y", "each (x, y) moved to (Ax + By + X, Cx + Dy + Y), at the same size", affine),
    Row("integral", "", "the sums above and to the left; one row and column larger",
        |_| alone(Totals, |src, dst, ctx| ops::integral(src, dst, -1, ctx))),
    Row("integral-squares", "", "the same for the squares, as 64F",
        |_| alone(Totals, |src, dst, ctx| ops::integral2(src, &mut UMat::new_def(), dst, -1, -1, ctx))),
    Row("scan", "AXIS,OP", "the running sum, min or max along rows, columns or the image", scan),
    Row("histogram", "", "the 256 counts of each channel, as a column", |_| planned(Totals, Stage::histogram)),
    Row("points", "", "the x and y of each pixel that is not zero, as a column", |_| alone(Drops, points)),
];

pub fn planned<E: Into<anyhow::Error>>(
    on_alpha: Effect,
    extend: impl Fn(&Stage) -> Result<Stage, E> + Send + Sync + 'static,
) -> Result<Operation> {
    let work = Work::Planned(Arc::new(move |src, _| extend(src).map_err(Into::into)));
    Ok(Operation { work, on_alpha })
}

fn alone<E: Into<anyhow::Error>>(
    on_alpha: Effect,
    run: impl Fn(&UMat, &mut UMat, &Context) -> Result<(), E> + Send + Sync + 'static,
) -> Result<Operation> {
    let work = Work::Alone(Arc::new(move |src, dst, ctx| run(src, dst, ctx).map_err(Into::into)));
    Ok(Operation { work, on_alpha })
}

fn number(text: &str) -> Result<f64> {
    f64::from_str(text)
        .ok()
        .filter(|n| n.is_finite())
        .with_context(|| format!("`{text}` is not a number"))
}

fn numbers(texts: &[&str]) -> Result<Vec<f64>> {
    texts.iter().map(|text| number(text)).collect()
}

fn side(text: &str) -> Result<i32> {
    let side = text.parse().ok().filter(|side| (1..=1023).contains(side));
    side.with_context(|| format!("`{text}` is not a whole number from 1 to 1023"))
}

fn odd_side(text: &str, least: i32) -> Result<i32> {
    let side = side(text)?;
    ensure!(side % 2 == 1 && side >= least, "K must be odd and at least {least}");
    Ok(side)
}

fn choice<T: Clone>(text: &str, choices: &[(&str, T)]) -> Result<T> {
    let found = choices.iter().find(|choice| choice.0.eq_ignore_ascii_case(text));
    let names = || choices.iter().map(|choice| choice.0).collect::<Vec<_>>().join(", ");
    found.map(|choice| choice.1.clone()).ok_or_else(|| anyhow!("`{text}` is none of {}", names()))
}

/// The largest value of a 16-bit image, and OpenCV's usual 255 for any other.
fn white(src: &Stage) -> f64 {
    if src.pixel().scalar() == ScalarType::UShort { 65535.0 } else { 255.0 }
}

fn gray(src: &Stage) -> cvcl::Result<Stage> {
    match src.pixel().channels() {
        1 => Ok(src.clone()),
        // SAFETY: the expression only picks a channel.
        2 => unsafe { src.expression(&[], CV_MAT_DEPTH(src.pixel().typ()), "a.s0", &[]) },
        _ => src.cvt_color(COLOR_BGR2GRAY),
    }
}

fn swap(src: &Stage) -> cvcl::Result<Stage> {
    src.cvt_color(if src.pixel().channels() == 4 { COLOR_BGRA2RGBA } else { COLOR_BGR2RGB })
}

fn convert(values: &[&str]) -> Result<Operation> {
    let depths = [
        ("8u", CV_8U),
        ("8s", CV_8S),
        ("16u", CV_16U),
        ("16s", CV_16S),
        ("32s", CV_32S),
        ("32f", CV_32F),
        ("64f", CV_64F),
    ];
    let (depth, alpha, beta) =
        (choice(values[0], &depths)?, number(values[1])?, number(values[2])?);
    planned(Tone, move |src| src.convert_to(depth, alpha, beta))
}

/// Alpha meets the `neutral` value, unless it is given one of its own.
fn arithmetic(
    values: &[&str],
    neutral: f64,
    extend: fn(&Stage, Scalar) -> cvcl::Result<Stage>,
) -> Result<Operation> {
    let values = numbers(values)?;
    let work = Work::Planned(Arc::new(move |src, last_channel| {
        let (given, pixel) = (values.len(), src.pixel());
        let colours = pixel.channels() - usize::from(last_channel == LastChannel::Alpha);
        let fits = [1, colours, pixel.channels()].contains(&given);
        ensure!(fits, "{given} values do not fit {pixel} pixels");
        let value = |c| if c < colours.max(given) { values[c % given] } else { neutral };
        Ok(extend(src, Scalar::from([0, 1, 2, 3].map(value)))?)
    }));
    Ok(Operation { work, on_alpha: Carries })
}

fn compare(values: &[&str]) -> Result<Operation> {
    let relations = [
        ("eq", CMP_EQ),
        ("ne", CMP_NE),
        ("lt", CMP_LT),
        ("le", CMP_LE),
        ("gt", CMP_GT),
        ("ge", CMP_GE),
    ];
    let (relation, value) = (choice(values[0], &relations)?, number(values[1])?);
    planned(Tone, move |src| src.compare_scalar(value, relation))
}

fn lut(values: &[&str]) -> Result<Operation> {
    let points = numbers(values)?;
    ensure!((2..=256).contains(&points.len()), "a curve has 2 to 256 points");
    let entry = |value: usize| {
        let at = (value * (points.len() - 1)) as f64 / 255.0;
        let (low, high) = (points[at.floor() as usize], points[at.ceil() as usize]);
        (low + (high - low) * at.fract()).round() as u8
    };
    let table: [u8; 256] = std::array::from_fn(entry);
    planned(Tone, move |src| src.lut(&Mat::from_slice(&table)?))
}

fn threshold(values: &[&str]) -> Result<Operation> {
    let limit = number(values[0])?;
    planned(Tone, move |src| src.threshold(limit, white(src), THRESH_BINARY))
}

fn otsu(src: &Stage) -> cvcl::Result<Stage> {
    src.otsu(white(src), THRESH_BINARY)
}

fn adaptive(values: &[&str], method: i32) -> Result<Operation> {
    let (side, c) = (odd_side(values[0], 3)?, number(values[1])?);
    planned(Tone, move |src| src.adaptive_threshold(255.0, method, THRESH_BINARY, side, c))
}

fn sauvola(values: &[&str]) -> Result<Operation> {
    let (side, k) = (odd_side(values[0], 3)?, number(values[1])?);
    planned(Tone, move |src| src.sauvola(255.0, THRESH_BINARY, side, k, 128.0))
}

fn blur(values: &[&str]) -> Result<Operation> {
    let side = side(values[0])?;
    planned(Carries, move |src| src.blur(Size::new(side, side), CENTRE, BORDER_DEFAULT))
}

fn median(values: &[&str]) -> Result<Operation> {
    let side = choice(values[0], &[("1", 1), ("3", 3)])?;
    planned(Carries, move |src| src.median_blur(side))
}

fn gaussian(values: &[&str]) -> Result<Operation> {
    let side = odd_side(values[0], 1)?;
    planned(Carries, move |src| src.gaussian_blur(Size::new(side, side), 0.0, 0.0, BORDER_DEFAULT))
}

fn separable(values: &[&str]) -> Result<Operation> {
    let weights = numbers(values)?;
    planned(Tone, move |src| {
        let kernel = Mat::from_slice(&weights)?.clone_pointee();
        src.sep_filter_2d(-1, &kernel, &kernel, CENTRE, 0.0, BORDER_DEFAULT)
    })
}

fn sobel(values: &[&str]) -> Result<Operation> {
    let order = |text| choice(text, &[("0", 0), ("1", 1), ("2", 2)]);
    let (dx, dy) = (order(values[0])?, order(values[1])?);
    ensure!(dx + dy > 0, "DX and DY are both 0");
    planned(Tone, move |src| {
        let depth = if src.pixel().scalar() == ScalarType::UChar { CV_16S } else { CV_32F };
        src.sobel(depth, dx, dy, 3, 1.0, 0.0, BORDER_DEFAULT)
    })
}

fn magnitude(src: &Stage) -> cvcl::Result<Stage> {
    let derivative = |dx, dy| src.sobel(CV_32F, dx, dy, 3, 1.0, 0.0, BORDER_DEFAULT);
    derivative(1, 0)?.magnitude(&derivative(0, 1)?)
}

fn morphology(values: &[&str], op: i32) -> Result<Operation> {
    let side = side(values[0])?;
    planned(Carries, move |src| {
        let square = get_structuring_element_def(MORPH_RECT, Size::new(side, side))?;
        src.morphology_ex(
            op,
            &square,
            CENTRE,
            1,
            BORDER_CONSTANT,
            morphology_default_border_value()?,
        )
    })
}

fn resize(values: &[&str]) -> Result<Operation> {
    let length = |text: &str| text.parse().ok().filter(|&length| length > 0);
    let size = values[0].split_once('x').and_then(|(w, h)| Some(Size::new(length(w)?, length(h)?)));
    let size = size.with_context(|| format!("`{}` is not a size such as 640x480", values[0]))?;
    let choices = [("nearest", INTER_NEAREST), ("linear", INTER_LINEAR)];
    let how = values.get(1).map_or(Ok(INTER_LINEAR), |text| choice(text, &choices))?;
    planned(Carries, move |src| src.resize(size, how))
}

fn affine(values: &[&str]) -> Result<Operation> {
    let matrix = numbers(values)?;
    planned(Carries, move |src| {
        src.warp_affine_def(&Mat::new_rows_cols_with_data(2, 3, &matrix)?, Size::default())
    })
}

fn scan(values: &[&str]) -> Result<Operation> {
    let axis = choice(
        values[0],
        &[("rows", ScanAxis::Rows), ("columns", ScanAxis::Columns), ("image", ScanAxis::Image)],
    )?;
    let operator = choice(
        values[1],
        &[("sum", ScanOperator::SUM), ("min", ScanOperator::MIN), ("max", ScanOperator::MAX)],
    )?;
    let on_alpha = if operator == ScanOperator::SUM { Totals } else { Carries };
    alone(on_alpha, move |src, dst, ctx| {
        ops::prefix_scan(src, dst, -1, axis, ScanMode::Inclusive, &operator, ctx)
    })
}

fn points(src: &UMat, dst: &mut UMat, ctx: &Context) -> Result<()> {
    match ops::find_non_zero(src, dst, ctx)? {
        0 => bail!("every pixel is zero, so there are no points"),
        _ => Ok(()),
    }
}
