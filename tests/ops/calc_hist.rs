//! `calc_hist`, with OpenCV's lists of images, channels and ranges.

use cvcl::ops;
use fastrand::Rng;
use opencv::core::*;
use opencv::imgproc;

use crate::support::*;

fn check(images: &[Mat], mask: &Mat, channels: &[i32], sizes: &[i32], ranges: &[f32]) {
    let (ctx, case) = (&context(), format!("{channels:?} in {sizes:?} over {ranges:?}"));
    let (channels, sizes) = (&Vector::from_slice(channels), &Vector::from_slice(sizes));
    let (ranges, hosts) = (&Vector::from_slice(ranges), Vector::<Mat>::from_iter(images.to_vec()));
    let devices: Vector<UMat> = images.iter().map(upload).collect();
    let (mut expected, mut host, mut device) = (Mat::default(), Mat::default(), UMat::new_def());
    for adds in [false, true] {
        imgproc::calc_hist(&hosts, channels, mask, &mut expected, sizes, ranges, adds).unwrap();
        ops::calc_hist(&hosts, channels, mask, &mut host, sizes, ranges, adds, ctx).unwrap();
        ops::calc_hist(&devices, channels, mask, &mut device, sizes, ranges, adds, ctx).unwrap();
        for actual in [&host, &download(&device)] {
            assert_eq!(*actual.mat_size(), *expected.mat_size(), "{case}");
            assert!(
                actual.data_typed::<f32>().unwrap() == expected.data_typed::<f32>().unwrap(),
                "{case}"
            );
        }
    }
}

#[test]
fn small_histograms_of_one_to_three_axes_equal_opencv() {
    let (random, size) = (&mut Rng::with_seed(91), Size::new(37, 6));
    let [colour, gray, mask] = [CV_8UC3, CV_8UC1, CV_8UC1].map(|typ| noise(random, size, typ));
    let mut marked = Mat::default();
    compare(&mask, &99.0, &mut marked, CMP_GT).unwrap();
    let both = [colour, gray];
    check(&both[1..], &Mat::default(), &[], &[256], &[]);
    check(&both, &marked, &[0, 1], &[180, 256], &[0.0, 180.0, 0.0, 256.0]);
    check(&both, &Mat::default(), &[3, 0, 2], &[8, 5, 3], &[0.0, 256.0, 9.5, 200.0, -3.0, 700.0]);
}

#[test]
fn bins_begin_where_opencvs_do() {
    let (random, none) = (&mut Rng::with_seed(92), &Mat::default());
    let words = [Mat::from_exact_iter((0..=u16::MAX).rev()).unwrap()];
    let ends = [f32::NAN, f32::INFINITY, f32::NEG_INFINITY, f32::MAX, f32::MIN, -0.0];
    for _ in 0..20 {
        let (bins, low) = (random.i32(1..300), random.f32() * 200.0 - 100.0);
        check(&words, none, &[0], &[bins], &[low, low + random.f32() * 7e4]);
        let high = low + random.f32() * 100.0;
        let edges = (0..=bins).map(|n| low + (high - low) * n as f32 / bins as f32);
        let near = edges.flat_map(|edge| [edge.next_down(), edge, edge.next_up()]).chain(ends);
        let floats = Mat::from_exact_iter(Vec::from_iter(near).into_iter()).unwrap();
        check(&[floats], none, &[0], &[bins], &[low, high]);
    }
}

#[test]
fn a_photograph_and_a_flat_image_fill_many_bins_and_one() {
    let flat = Mat::new_rows_cols_with_default(400, 600, CV_8UC3, Scalar::all(255.0)).unwrap();
    for image in [photograph(), flat] {
        check(&[image], &Mat::default(), &[0, 1, 2], &[64; 3], &[]);
    }
}

#[test]
fn the_result_can_be_projected_back() {
    let (image, mut hist) = (Mat::from_slice_2d(&[[7u8, 7, 9]]).unwrap(), Mat::default());
    let (channel, bins, range) = (&vec![0].into(), &vec![256].into(), &vec![0.0, 256.0].into());
    ops::calc_hist_def(&image, channel, ops::NO_MASK, &mut hist, bins, range, &context()).unwrap();
    let (images, mut projected) = (Vector::<Mat>::from_iter([image]), Mat::default());
    imgproc::calc_back_project(&images, channel, &hist, &mut projected, range, 1.0).unwrap();
    assert_eq!(projected.data_bytes().unwrap(), [2, 2, 1]);
}

#[test]
fn wrong_lists_are_refused() {
    let image = Mat::from_slice_2d(&[[1f32]]).unwrap();
    for (channels, sizes, ranges, cause) in [
        (vec![1], vec![4], vec![0.0, 1.0], "no channel 1"),
        (vec![0], vec![], vec![], "0 sizes"),
        (vec![0], vec![4], vec![], "a low and a high value"),
        (vec![0], vec![-4], vec![0.0, 1.0], "1 to 65536"),
        (vec![0], vec![4], vec![1.0, 1.0], "finite, and rise"),
    ] {
        let (channels, sizes, ranges) = (&channels.into(), &sizes.into(), &ranges.into());
        let (mask, hist) = (&no_array(), &mut Mat::default());
        let outcome = ops::calc_hist_def(&image, channels, mask, hist, sizes, ranges, &context());
        assert_error(outcome, &[cause]);
    }
}
