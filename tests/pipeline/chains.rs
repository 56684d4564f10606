//! Chains that the random ones, in `tests/ops`, seldom draw.

use cvcl::ops::{ScanAxis, ScanMode, ScanOperator};
use fastrand::Rng;
use opencv::core::{self, *};
use opencv::imgproc::*;

use crate::made;
use crate::support::launches::Route;
use crate::support::portable::opencv_gaussian;
use crate::support::{assert_same, host_region, noise, placement, upload};

#[test]
fn steps_before_a_window_keep_its_border() {
    let random = &mut Rng::with_seed(4);
    for (width, typ, border) in [
        (64, CV_8UC3, BORDER_DEFAULT),
        (333, CV_8UC3, BORDER_CONSTANT),
        (5, CV_8UC4, BORDER_REFLECT),
        (1100, CV_16UC3, BORDER_REPLICATE),
    ] {
        for size in [Size::new(5, 5), Size::new(41, 3)] {
            let (outer, rect) =
                placement(random, Size::new(width, 37), if width == 333 { 5 } else { 0 });
            let (parent, mut actual) = (noise(random, outer, typ), UMat::new_def());
            let pipeline = crate::pipeline(typ, |input| {
                let gray = input.cvt_color(COLOR_BGR2GRAY)?.add_scalar(Scalar::all(9.0))?;
                gray.gaussian_blur(size, 0.0, 0.0, border)?.compare_scalar(130.0, CMP_GT)
            });
            assert_eq!(format!("{pipeline:?}").matches('[').count(), 2, "{pipeline:?}");
            pipeline.run(&upload(&parent).roi(rect).unwrap(), &mut actual).unwrap();

            let gray = made!(|dst| cvt_color_def(&host_region(&parent, rect), dst, COLOR_BGR2GRAY));
            let gray = made!(|dst| add_def(&gray, &Scalar::all(9.0), dst));
            let smooth = made!(|dst| opencv_gaussian(&gray, dst, size, [0.0; 2], border));
            let expected = made!(|dst| core::compare(&smooth, &Scalar::all(130.0), dst, CMP_GT));
            assert_same(&actual, &expected, &format!("{width} wide, {size:?}"));
        }
    }
}

#[test]
fn two_derivatives_and_their_magnitude_share_a_launch() {
    let random = &mut Rng::with_seed(6);
    for (typ, width, border) in [(CV_8UC1, 64, BORDER_CONSTANT), (CV_8UC3, 281, BORDER_DEFAULT)] {
        let src = noise(random, Size::new(width, 41), typ);
        let edges = crate::pipeline(typ, |input| {
            let slope = |dx| input.sobel(CV_32F, dx, 1 - dx, 3, 1.0, 0.0, border);
            slope(1)?.magnitude(&slope(0)?)?.convert_to(CV_8U, 0.25, 0.0)
        });
        let (route, mut actual) =
            (Route { gpu: &["window"], cpu: Some(&["window"]) }, UMat::new_def());
        route.assert_taken("edges", || edges.run(&upload(&src), &mut actual).unwrap());

        let slope = |dx| made!(|dst| sobel(&src, dst, CV_32F, dx, 1 - dx, 3, 1.0, 0.0, border));
        let length = made!(|dst| magnitude(&slope(1), &slope(0), dst));
        assert_same(&actual, &made!(|dst| length.convert_to(dst, CV_8U, 0.25, 0.0)), "edges");
    }
}

#[test]
fn the_last_column_of_a_scan_holds_the_row_totals() {
    let src = noise(&mut Rng::with_seed(5), Size::new(45, 17), CV_8UC1);
    let totals = crate::pipeline(CV_8UC1, |input| {
        let scan =
            input.prefix_scan(CV_32S, ScanAxis::Rows, ScanMode::Inclusive, &ScanOperator::SUM);
        scan?.crop(Rect::new(44, 0, 1, 17))
    });
    let expected = made!(|dst| reduce(&src, dst, 1, REDUCE_SUM, CV_32S));
    assert_same(&made!(|dst| totals.run(&src, dst)), &expected, "row totals");
}

#[test]
fn small_totals_stay_on_the_device_as_one_pixel() -> cvcl::Result<()> {
    let mut rng = fastrand::Rng::with_seed(61);
    for size in [Size::new(1, 1), Size::new(131, 37)] {
        let (src, mut dst) = (crate::support::noise(&mut rng, size, CV_8UC3), Mat::default());
        let doubled = crate::made!(|dst| src.convert_to(dst, CV_16S, -2.0, 0.0));
        let sum = |input: &cvcl::Stage| input.convert_to(CV_16S, -2.0, 0.0)?.sum();
        crate::pipeline(CV_8UC3, sum).run(&src, &mut dst)?;
        assert_eq!(dst.data_typed::<Vec3d>()?[0].0, sum_elems(&doubled)?.0[..3]);

        let gray = crate::made!(|dst| cvt_color_def(&src, dst, COLOR_BGR2GRAY));
        let bright = gray.data_bytes()?.iter().filter(|&&value| value > 99).count();
        let count = |input: &cvcl::Stage| {
            let is_bright = input.cvt_color(COLOR_BGR2GRAY)?.compare_scalar(99.0, CMP_GT)?;
            is_bright.count_non_zero()?.add_scalar(0.5)
        };
        crate::pipeline(CV_8UC3, count).run(&src, &mut dst)?;
        assert_eq!(dst.data_typed::<f64>()?, [bright as f64 + 0.5]);
    }
    Ok(())
}
