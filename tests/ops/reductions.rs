//! Reductions of very large images, of NaN, and of nothing.

use cvcl::ops::{self, Extremes, NO_MASK};
use opencv::core::*;

use crate::catalogue::reductions::{count_non_zero, mean_std_dev, min_max_loc, sum};
use crate::placed::Placed;
use crate::support::*;

#[test]
fn the_largest_sums_are_exact() {
    let (ctx, pixels) = (context(), 3000.0 * 3001.0);
    for (typ, top) in [(CV_8UC1, 255.0), (CV_16UC1, 65535.0), (CV_16SC1, -32768.0)] {
        let flat = Mat::new_rows_cols_with_default(3000, 3001, typ, Scalar::all(top)).unwrap();
        assert_eq!(ops::sum(&flat, NO_MASK, &ctx).unwrap()[0], top * pixels);
        let (mean, deviation) = ops::mean_std_dev(&flat, NO_MASK, &ctx).unwrap();
        assert!((mean[0] - top).abs() < 1e-9 && deviation[0] < 0.01, "{mean:?} {deviation:?}");
        let origin = Point::new(0, 0);
        let extremes = Extremes { min: top, max: top, min_loc: origin, max_loc: origin };
        assert_eq!(ops::min_max_loc(&flat, NO_MASK, &ctx).unwrap(), Some(extremes));
    }
}

#[test]
fn extremes_pass_over_nan_and_may_be_absent() {
    let ctx = context();
    let image =
        Mat::from_slice_2d(&[[f32::NAN, -0.0, 0.0], [f32::INFINITY, -f32::NAN, 1.0]]).unwrap();
    let found = ops::min_max_loc(&image, NO_MASK, &ctx).unwrap().unwrap();
    assert_eq!(
        found,
        Extremes {
            min: 0.0,
            max: f64::INFINITY,
            min_loc: Point::new(1, 0),
            max_loc: Point::new(0, 1)
        }
    );

    let only_nan = Mat::from_slice_2d(&[[1u8, 0, 0], [0, 1, 0]]).unwrap();
    assert_eq!(ops::min_max_loc(&image, Some(&only_nan), &ctx).unwrap(), None);
    assert!(ops::mean_std_dev(&image, Some(&only_nan), &ctx).unwrap().1[0].is_nan());

    let colour = Mat::from_slice_2d(&[[Vec3b::from([5, 6, 7]), Vec3b::from([4, 9, 3])]]).unwrap();
    let found = ops::min_max_loc(&colour, NO_MASK, &ctx).unwrap().unwrap();
    assert_eq!((found.min, found.max, found.min_loc), (3.0, 9.0, Point::new(1, 0)));
}

#[test]
fn small_masked_reductions_equal_opencv() {
    let [_, region] = Placed::small(&mut seeded(62), CV_8UC1);
    for reduction in [sum, mean_std_dev, count_non_zero, min_max_loc] {
        region.check(&reduction(CV_8UC1, true));
    }
}
