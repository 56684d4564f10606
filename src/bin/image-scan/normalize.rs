//! `--normalize`: any result as 8 bits, for viewing.

use anyhow::{Result, ensure};
use cvcl::ScalarType;
use opencv::core::{self, CV_8U, CV_64F, Mat, Scalar, no_array};
use opencv::prelude::*;

use crate::alpha::{LastChannel, opaque};

/// The colours are stretched. Alpha keeps its opacity, and totals of it are shown opaque.
pub fn normalized(image: &Mat, last_channel: LastChannel) -> Result<Mat> {
    let scalar = ScalarType::from_depth(image.depth())?;
    ensure!(
        !scalar.is_float() || core::check_range_def(image)?,
        "--normalize needs finite values, and the result has NaN or infinity; write a .npy file"
    );
    let colours = image.channels() - i32::from(last_channel != LastChannel::Plain);
    let (least, greatest) = match last_channel {
        LastChannel::Plain => range(&image.reshape_def(1)?)?,
        // With a pixel in each row, the channels are columns.
        _ => range(&image.reshape(1, image.total() as i32)?.col_bounds(0, colours)?)?,
    };
    let scale = if greatest > least { 255.0 / (greatest - least) } else { 0.0 };
    let mut bytes = as_bytes(image, scale, -least * scale)?;
    let mut alpha = Mat::default();
    match last_channel {
        LastChannel::Plain => return Ok(bytes),
        LastChannel::Alpha => {
            core::extract_channel(image, &mut alpha, colours)?;
            alpha = as_bytes(&alpha, 255.0 / opaque(scalar), 0.0)?;
        }
        LastChannel::AlphaTotals => {
            alpha = Mat::new_size_with_default(image.size()?, CV_8U, Scalar::all(255.0))?;
        }
    }
    core::insert_channel(&alpha, &mut bytes, colours)?;
    Ok(bytes)
}

fn range(values: &impl core::ToInputArray) -> Result<(f64, f64)> {
    let (mut least, mut greatest) = (0.0, 0.0);
    core::min_max_loc(values, Some(&mut least), Some(&mut greatest), None, None, &no_array())?;
    Ok((least, greatest))
}

/// `core::normalize` computes in `float`, and takes a range below 2e-16 for none.
fn as_bytes(image: &Mat, scale: f64, shift: f64) -> Result<Mat> {
    let typ = core::CV_MAKETYPE(CV_8U, image.channels());
    let (mut bytes, mut wide) = (Mat::zeros_size(image.size()?, typ)?.to_mat()?, Mat::default());
    for y in 0..image.rows() {
        image.row(y)?.convert_to(&mut wide, CV_64F, scale, shift)?;
        wide.convert_to_def(&mut bytes.row_mut(y)?, CV_8U)?;
    }
    Ok(bytes)
}
