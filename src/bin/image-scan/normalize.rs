//! `--normalize`: any result as 8 bits, for viewing.

use anyhow::{Result, ensure};
use cvcl::ScalarType;
use opencv::core::{self, CV_8U, CV_64F, Mat, no_array};
use opencv::prelude::*;

/// The least value of all channels becomes 0 and the greatest 255. A flat image becomes 0.
pub fn normalized(image: &Mat) -> Result<Mat> {
    let is_float = ScalarType::from_depth(image.depth())?.is_float();
    let is_finite = !is_float || core::check_range_def(image)?;
    ensure!(
        is_finite,
        "--normalize needs finite values, and the result has NaN or infinity; write a .npy file"
    );
    let (mut least, mut greatest) = (0.0, 0.0);
    let values = image.reshape_def(1)?;
    core::min_max_loc(&values, Some(&mut least), Some(&mut greatest), None, None, &no_array())?;
    let scale = if greatest > least { 255.0 / (greatest - least) } else { 0.0 };
    let typ = core::CV_MAKETYPE(CV_8U, image.channels());
    let (mut bytes, mut wide) = (Mat::zeros_size(image.size()?, typ)?.to_mat()?, Mat::default());
    // `core::normalize` computes in `float`, and takes a range below 2e-16 for none.
    for y in 0..image.rows() {
        image.row(y)?.convert_to(&mut wide, CV_64F, scale, -least * scale)?;
        wide.convert_to_def(&mut bytes.row_mut(y)?, CV_8U)?;
    }
    Ok(bytes)
}
