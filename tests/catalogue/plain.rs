//! The parts from which cases state a right value plainly.

use opencv::Result;
use opencv::boxed_ref::BoxedRef;
use opencv::core::*;

use super::call::Image;
use super::draw::{CENTRE, Window};
use crate::support::host_region;

/// Each value as `f64`, in reading order.
pub fn values(mat: &Mat) -> Vec<f64> {
    let mut wide = Mat::default();
    mat.convert_to_def(&mut wide, CV_64F).unwrap();
    bytemuck::cast_slice(wide.data_bytes().unwrap()).to_vec()
}

/// The least and the greatest finite value of a depth.
pub fn range(depth: i32) -> [f64; 2] {
    match depth {
        CV_8U => [0.0, 255.0],
        CV_8S => [-128.0, 127.0],
        CV_16U => [0.0, 65535.0],
        CV_16S => [-32768.0, 32767.0],
        CV_32S => [i32::MIN.into(), i32::MAX.into()],
        CV_32F => [f32::MIN.into(), f32::MAX.into()],
        _ => [f64::MIN, f64::MAX],
    }
}

/// The size of the values for which a depth's tolerances are stated.
pub fn usual_size(typ: i32) -> f64 {
    match CV_MAT_DEPTH(typ) {
        CV_32F | CV_64F => 100.0,
        depth => range(depth)[1] - range(depth)[0],
    }
}

/// The largest absolute value.
pub fn largest(mat: &Mat) -> Result<f64> {
    let (mut least, mut most) = (0.0, 0.0);
    min_max_idx(&mat.reshape_def(1)?, Some(&mut least), Some(&mut most), None, None, &no_array())?;
    Ok(most.max(-least))
}

/// A 64F image in another depth: integers round to even and saturate, and floats may be infinite.
pub fn saturate_into(exact: &Mat, depth: i32, dst: &mut Mat) -> Result<()> {
    let ([least, most], mut exact) = (range(depth), exact.try_clone()?);
    if depth < CV_32F {
        let all: &mut [f64] = bytemuck::cast_slice_mut(exact.data_bytes_mut()?);
        all.iter_mut().for_each(|value| *value = value.clamp(least, most));
    }
    exact.convert_to_def(dst, depth)
}

/// The whole of which `region` is a part, and its place there.
fn parent_of(region: &Mat) -> Result<(Mat, Rect)> {
    let (mut whole, mut at) = (Size::default(), Point::default());
    region.locate_roi(&mut whole, &mut at)?;
    let rect = Rect::from_point_size(at, region.size()?);
    let (below, right) = (whole.height - rect.br().y, whole.width - rect.br().x);
    Ok((region.shared()?.adjust_roi(at.y, below, at.x, right)?.try_clone()?, rect))
}

/// A 64F copy, in a copy of its parent.
pub fn widened(region: &Mat) -> Result<Mat> {
    let ((parent, rect), mut wide) = (parent_of(region)?, Mat::default());
    parent.convert_to_def(&mut wide, CV_64F)?;
    Ok(host_region(&wide, rect))
}

/// The source and the border with which OpenCV gets a window right. It refuses `BORDER_WRAP`, and
/// goes wrong where an off-centre window is taller than the parent, so there the border is made
/// first, of `fill` if it is constant.
pub fn bordered(src: &Mat, window: Window, fill: Scalar) -> Result<(Mat, i32)> {
    let Window { size, anchor, border } = window;
    let kind = border & !BORDER_ISOLATED;
    if anchor == CENTRE && kind != BORDER_WRAP {
        return Ok((src.shared()?, border));
    }
    let (seen, rect) = parent_of(&if kind == border { src.shared()? } else { src.try_clone()? })?;
    let (Size { width, height }, mut padded) = (size, Mat::default());
    copy_make_border(&seen, &mut padded, height, height, width, width, kind, fill)?;
    Ok((host_region(&padded, rect + Point::new(width, height)), BORDER_REPLICATE))
}

/// The mask among a call's last sources, or no array. An empty `UMat` would not do: OpenCV's kernels
/// fail on one.
pub fn mask_or_none<'a>(mask: &[&'a impl Image]) -> Result<BoxedRef<'a, _InputArray>> {
    mask.first().map_or_else(|| Ok(_InputArray::default()?.into()), |&mask| mask.input_array())
}

/// `src` with zeros wherever the mask, if there is one, has them.
pub fn marked<T: Image>(src: &T, mask: &[&T]) -> Result<T> {
    let [mask] = mask else { return src.shared() };
    let mut kept = T::unallocated();
    copy_to(src, &mut kept, *mask)?;
    Ok(kept)
}
