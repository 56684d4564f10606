//! Peers for operations that OpenCV lacks or spells differently.

use cvcl::ops::ScanAxis;
use opencv::core::*;
use opencv::{Result, imgproc};

/// A wrapping prefix sum of 32SC1, as a plain loop.
pub fn prefix_sum(
    src: &impl ToInputArray,
    dst: &mut impl ToOutputArray,
    axis: ScanAxis,
) -> Result<()> {
    let (src, dst) = (src.input_array()?.get_mat_def()?, dst.output_array()?);
    dst.create_size_def(src.size()?, CV_32SC1)?;
    let mut dst = dst.get_mat_def()?;
    let (mut total, mut columns) = (0i32, vec![0i32; src.cols() as usize]);
    for y in 0..src.rows() {
        let pairs = dst.at_row_mut::<i32>(y)?.iter_mut().zip(src.at_row::<i32>(y)?);
        let add = |total: &mut i32, (to, from): (&mut i32, &i32)| {
            *total = total.wrapping_add(*from);
            *to = *total;
        };
        match axis {
            ScanAxis::Columns => {
                columns.iter_mut().zip(pairs).for_each(|(total, pair)| add(total, pair))
            }
            ScanAxis::Image => pairs.for_each(|pair| add(&mut total, pair)),
            ScanAxis::Rows => {
                total = 0;
                pairs.for_each(|pair| add(&mut total, pair));
            }
        }
    }
    Ok(())
}

/// Sauvola's threshold with R = 128, from OpenCV's two box filters and a plain loop.
pub fn sauvola(
    src: &impl ToInputArray,
    dst: &mut impl ToOutputArray,
    side: i32,
    k: f64,
) -> Result<()> {
    let (size, centre, border) = (Size::new(side, side), Point::new(-1, -1), BORDER_REPLICATE);
    let (mut means, mut squares) = (Mat::default(), Mat::default());
    let mut result = src.input_array()?.get_mat_def()?.clone();
    imgproc::box_filter(&result, &mut means, CV_64F, size, centre, true, border)?;
    imgproc::sqr_box_filter(&result, &mut squares, CV_64F, size, centre, true, border)?;
    let moments = means.data_typed::<f64>()?.iter().zip(squares.data_typed::<f64>()?);
    for (pixel, (mean, square)) in result.data_bytes_mut()?.iter_mut().zip(moments) {
        let deviation = (square - mean * mean).max(0.0).sqrt();
        *pixel =
            if f64::from(*pixel) > mean * (1.0 + k * (deviation / 128.0 - 1.0)) { 255 } else { 0 };
    }
    result.copy_to(dst)
}

/// An image that `calcHist` can be given a list of.
pub trait Listed: ToOutputArray + Sized {
    fn histogram(&self, counts: &mut Self) -> Result<()>;
}

macro_rules! listed {
    ($($image:ty => $share:expr, $empty:expr;)*) => {$(
        impl Listed for $image {
            fn histogram(&self, counts: &mut Self) -> Result<()> {
                let (images, mut floats) = (Vector::<$image>::from_iter([$share(self)?]), $empty);
                let (channels, bins, range) = (vec![0].into(), vec![256].into(), vec![0.0, 256.0].into());
                imgproc::calc_hist_def(&images, &channels, &no_array(), &mut floats, &bins, &range)?;
                floats.convert_to_def(counts, CV_32S)
            }
        }
    )*};
}

listed! {
    Mat => |mat: &Mat| mat.input_array()?.get_mat_def(), Mat::default();
    UMat => UMat::copy, UMat::new_def();
}

/// `calcHist` with 256 bins, as 32S.
pub fn calc_hist<T: Listed>(src: &T, counts: &mut T) -> Result<()> {
    src.histogram(counts)
}
