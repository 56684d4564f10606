//! `--normalize`: any result as 8 bits, for viewing.

use anyhow::{Result, ensure};
use cvcl::ScalarType;
use opencv::core::{self, CV_8U, Mat};
use opencv::prelude::*;

/// The least value of all channels becomes 0 and the greatest 255. A flat image becomes 0.
pub fn normalized(image: &Mat) -> Result<Mat> {
    let is_float = ScalarType::from_depth(image.depth())?.is_float();
    let is_finite = !is_float || core::check_range_def(image)?;
    ensure!(
        is_finite,
        "--normalize needs finite values, and the result has NaN or infinity; write a .npy file"
    );
    let mut bytes = Mat::default();
    core::normalize(image, &mut bytes, 0.0, 255.0, core::NORM_MINMAX, CV_8U, &core::no_array())?;
    Ok(bytes)
}
