//! The usual rows.

use cvcl::ops::ScanAxis;
use opencv::core::*;
use opencv::imgproc::*;

use crate::operation::Operation;
use crate::rows::{self, Window};

pub fn all() -> Vec<Operation> {
    let window = |(side, typ), border| Window { size: Size::new(side, side), typ, border };
    let usual = |case| window(case, BORDER_DEFAULT);
    let morphology = |op, case| rows::morphology(op, window(case, BORDER_CONSTANT));
    let mut all = vec![
        rows::integral(CV_8UC1),
        rows::integral_and_squares(CV_8UC1),
        rows::integral(CV_8UC3),
        rows::integral(CV_16UC1),
        rows::integral(CV_32FC1),
        rows::prefix_sum(ScanAxis::Image),
        rows::prefix_sum(ScanAxis::Rows),
        rows::prefix_sum(ScanAxis::Columns),
        rows::points(CV_8UC1),
    ];
    let boxes = [
        (5, CV_8UC1),
        (15, CV_8UC1),
        (31, CV_8UC1),
        (101, CV_8UC1),
        (5, CV_8UC3),
        (31, CV_8UC3),
        (5, CV_32FC1),
        (31, CV_32FC1),
    ];
    all.extend(boxes.map(usual).map(rows::mean));
    let erosions =
        [(3, CV_8UC1), (7, CV_8UC1), (15, CV_8UC1), (101, CV_8UC1), (3, CV_8UC3), (15, CV_16UC1)];
    all.extend(erosions.map(|case| morphology(MORPH_ERODE, case)));
    all.push(morphology(MORPH_DILATE, (5, CV_8UC4)));
    all.extend(
        [(3, CV_8UC1), (5, CV_8UC3), (15, CV_8UC1)].map(|case| morphology(MORPH_OPEN, case)),
    );
    all.extend([
        rows::adaptive(ADAPTIVE_THRESH_MEAN_C, 31),
        rows::adaptive(ADAPTIVE_THRESH_GAUSSIAN_C, 9),
        rows::sauvola(31),
    ]);
    let gaussians = [
        (5, CV_8UC1),
        (9, CV_8UC1),
        (15, CV_8UC1),
        (51, CV_8UC1),
        (5, CV_8UC3),
        (15, CV_8UC3),
        (5, CV_16UC1),
        (5, CV_32FC1),
        (15, CV_32FC3),
    ];
    all.extend(gaussians.map(usual).map(rows::gaussian));
    all.extend([
        rows::derivative(usual((3, CV_8UC1)), CV_16S),
        rows::derivative(usual((3, CV_8UC1)), CV_32F),
        rows::separable(usual((7, CV_8UC1))),
        rows::histogram(),
        rows::equalize(),
        rows::otsu(CV_8UC1),
        rows::otsu(CV_16UC1),
        rows::total(CV_8UC1),
        rows::total(CV_8UC3),
        rows::total(CV_32FC1),
        rows::extremes(CV_8UC1),
        rows::extremes(CV_32FC1),
        rows::moments(CV_8UC1),
        rows::count(CV_8UC1),
        rows::colour("BGR to gray", COLOR_BGR2GRAY, CV_8UC3),
        rows::colour("BGR to RGB", COLOR_BGR2RGB, CV_8UC3),
        rows::binary(CV_8UC1),
        rows::convert(CV_8UC3, CV_32F, 1.0 / 255.0),
        rows::convert(CV_32FC1, CV_8U, 0.5),
        rows::plus(CV_8UC3),
        rows::minus(CV_32FC3),
        rows::times(CV_8UC1),
        rows::over(CV_32FC3),
        rows::length(CV_32FC1),
        rows::greater(CV_32FC1),
        rows::table(CV_8UC1),
    ]);
    all
}
