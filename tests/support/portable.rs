//! OpenCV calls whose signatures differ between versions.

use opencv::core::{self, Size};

/// OpenCV's `gaussian_blur`, which has one more argument from 4.11 on.
pub fn opencv_gaussian(
    src: &impl core::ToInputArray,
    dst: &mut impl core::ToOutputArray,
    size: Size,
    [x, y]: [f64; 2],
    border: i32,
) -> opencv::Result<()> {
    use opencv::imgproc::gaussian_blur;
    opencv::opencv_has_inherent_feature_algorithm_hint! {
        { gaussian_blur(src, dst, size, x, y, border, core::AlgorithmHint::ALGO_HINT_ACCURATE) }
        else { gaussian_blur(src, dst, size, x, y, border) }
    }
}
