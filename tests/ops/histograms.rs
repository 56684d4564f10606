//! Equalisation and Otsu's threshold on images that random ones do not resemble.

use cvcl::ops;
use opencv::core::*;
use opencv::imgproc::{self, *};

use crate::catalogue::draw::pick;
use crate::catalogue::histograms::{equalize_hist, histogram, otsu};
use crate::placed::{Placed, SETTINGS, check_all};
use crate::support::*;

#[test]
fn a_photograph_is_equalised_and_thresholded_as_in_opencv() {
    let (mut gray, mut words) = (Mat::default(), Mat::default());
    cvt_color_def(&photograph(), &mut gray, COLOR_BGR2GRAY).unwrap();
    gray.convert_to_def(&mut words, CV_16U).unwrap();
    let gray = Placed::whole(gray);
    gray.check(&equalize_hist());
    gray.check(&otsu(CV_8UC1, THRESH_TRUNC));
    Placed::whole(words).check(&otsu(CV_16UC1, THRESH_BINARY_INV));
}

#[test]
fn otsu_breaks_ties_as_opencv_does() {
    let (ctx, mut random) = (context(), seeded(54));
    for _ in 0..200 {
        let levels = [(); 3].map(|()| 40 * random.u8(0..7));
        let pixels: Vec<u8> =
            (0..random.usize(1..12)).map(|_| pick(&mut random, &levels)).collect();
        let (src, typ) = (Mat::from_slice(&pixels).unwrap(), THRESH_BINARY | THRESH_OTSU);
        let ours = ops::threshold(&src, &mut Mat::default(), 0.0, 255.0, typ, &ctx).unwrap();
        assert_eq!(
            ours,
            imgproc::threshold(&src, &mut Mat::default(), 0.0, 255.0, typ).unwrap(),
            "{pixels:?}"
        );
    }
}

#[test]
fn small_masked_histograms_equal_opencv() {
    check_all(&histogram(CV_8UC1, true), &Placed::small(&mut seeded(55), CV_8UC1));
}

#[test]
fn otsu_counts_each_pixel_of_a_run_of_equal_values() {
    let mut random = seeded(56);
    for setting in SETTINGS {
        let mut source = Placed::new(&mut random, Size::new(333, 90), CV_16UC1, setting);
        let values = source.parent.data_typed_mut::<u16>().unwrap();
        for at in 1..values.len() {
            // Dark runs are longer, so that miscounting them moves the threshold.
            if random.usize(..if values[at - 1] < 20_000 { 30 } else { 2 }) > 0 {
                values[at] = values[at - 1];
            }
        }
        source.check(&otsu(CV_16UC1, THRESH_BINARY));
    }
}
