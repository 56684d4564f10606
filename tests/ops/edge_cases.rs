//! Arguments at the ends of their ranges, and the places where OpenCV is not followed.

use cvcl::ops::{self, ScanAxis, ScanMode, ScanOperator};
use opencl3::memory::{Buffer, CL_MEM_COPY_HOST_PTR, CL_MEM_READ_WRITE};
use opencv::core::*;
use opencv::imgproc::*;

use crate::catalogue::draw::CENTRE;
use crate::catalogue::plain::values;
use crate::support::*;

fn flat(size: (i32, i32), typ: i32, value: f64) -> Mat {
    Mat::new_size_with_default(size.into(), typ, Scalar::all(value)).unwrap()
}

#[test]
fn a_scan_does_not_give_another_depth_than_the_one_asked_for() {
    let (src, dst) = (flat((3, 2), CV_8UC1, 1.0), &mut Mat::default());
    let (axis, mode, sum) = (ScanAxis::Rows, ScanMode::Inclusive, &ScanOperator::SUM);
    assert_error(
        ops::prefix_scan(&src, dst, CV_8U, axis, mode, sum, &context()),
        &["CV_8U cannot"],
    );
}

#[test]
fn results_past_an_int_saturate() {
    let (ctx, dst) = (&context(), &mut Mat::default());
    let (bytes, top) = (flat((3, 2), CV_8UC1, 7.0), f64::from(i32::MAX));
    for (delta, expected) in [(1e12, 32767.0), (f64::INFINITY, 32767.0), (-1e12, -32768.0)] {
        ops::sobel(&bytes, dst, CV_16S, 1, 0, 3, 1.0, delta, BORDER_DEFAULT, ctx).unwrap();
        assert_eq!(values(dst), [expected; 6], "delta {delta}");
    }
    ops::threshold(&bytes, dst, 1e12, 1e12, THRESH_BINARY_INV, ctx).unwrap();
    assert_eq!(values(dst), [255.0; 6]);
    ops::multiply_scalar(&bytes, Scalar::all(1e12), dst, ctx).unwrap();
    assert_eq!(values(dst), [255.0; 6]);
    ops::add_scalar(&flat((3, 2), CV_32SC1, top - 1.0), Scalar::all(5.0), dst, ctx).unwrap();
    assert_eq!(values(dst), [top; 6]);

    let (words, size) = (flat((3, 2), CV_16UC1, 65535.0), Size::new(201, 201));
    ops::box_filter(&words, dst, CV_32S, size, CENTRE, false, BORDER_DEFAULT, ctx).unwrap();
    assert_eq!(values(dst), [top; 6]);
}

#[test]
fn opening_into_a_region_does_not_read_around_it() {
    let (src, fill) = (flat((6, 5), CV_8UC1, 10.0), morphology_default_border_value().unwrap());
    let (ctx, empty) = (context(), Mat::default());
    let whole = upload(&flat((10, 9), CV_8UC1, 200.0));
    let dst = &mut UMat::copy(&whole.roi(Rect::new(2, 2, 6, 5)).unwrap()).unwrap();
    ops::morphology_ex(&src, dst, MORPH_OPEN, &empty, CENTRE, 1, BORDER_CONSTANT, fill, &ctx)
        .unwrap();
    assert_same(dst, &src, "opened");
}

#[test]
fn small_overlapping_regions_give_the_windows_of_separate_ones() {
    let host = noise(&mut seeded(83), Size::new(29, 11), CV_8UC3);
    let from = Rect::new(1, 1, 13, 6);
    // The last lies beside the source, where only the window reaches.
    for (side, x, y) in [(3, 2, 2), (11, 0, 0), (5, 14, 1)] {
        let (whole, size, mut expected) = (upload(&host), Size::new(side, side), Mat::default());
        let dst = &mut UMat::copy(&whole.roi(Rect { x, y, ..from }).unwrap()).unwrap();
        ops::blur(&whole.roi(from).unwrap(), dst, size, CENTRE, BORDER_DEFAULT, &context())
            .unwrap();
        blur_def(&host.roi(from).unwrap(), &mut expected, size).unwrap();
        assert_same(dst, &expected, &format!("{side} to ({x}, {y})"));
    }
}

/// `host` in a buffer that ends with its last row, and whose rows end in `padding` bytes of 255.
fn wrapped(host: &Mat, padding: usize) -> UMat {
    let (ctx, row) = (context(), host.cols() as usize * host.elem_size().unwrap());
    let rows = host.data_bytes().unwrap().chunks(row);
    let mut bytes: Vec<u8> = rows.flat_map(|row| [row, &vec![255; padding]].concat()).collect();
    let (cl, flags) = (ctx.to_opencl3().unwrap(), CL_MEM_READ_WRITE | CL_MEM_COPY_HOST_PTR);
    // SAFETY: the bytes are copied before the call returns.
    let buffer =
        unsafe { Buffer::<u8>::create(&cl, flags, bytes.len(), bytes.as_mut_ptr().cast()) };
    ctx.wrap_buffer(&buffer.unwrap(), host.size().unwrap(), host.typ(), row + padding).unwrap()
}

#[test]
fn small_wrapped_buffers_of_odd_size_are_whole_images() {
    let (ctx, host) = (&context(), noise(&mut seeded(84), Size::new(7, 5), CV_8UC3));
    let (dst, expected) = (&mut UMat::new_def(), &mut Mat::default());
    for padding in [0, 1, 10] {
        let (src, what) = (wrapped(&host, padding), format!("padding {padding}"));
        assert_eq!(ops::sum(&src, ops::NO_MASK, ctx).unwrap(), sum_elems(&host).unwrap(), "{what}");
        ops::integral(&src, dst, -1, ctx).unwrap();
        integral_def(&host, expected).unwrap();
        assert_same(dst, expected, &what);
        for size in [Size::new(3, 3), Size::new(11, 3)] {
            ops::blur(&src, dst, size, CENTRE, BORDER_DEFAULT, ctx).unwrap();
            blur_def(&host, expected, size).unwrap();
            assert_same(dst, expected, &what);
        }
    }
}

#[test]
fn small_regions_of_a_wrapped_buffer_do_not_see_its_padding() {
    let (ctx, host) = (&context(), noise(&mut seeded(85), Size::new(7, 5), CV_8UC1));
    let (rect, size) = (Rect::new(3, 1, 4, 3), Size::new(3, 3));
    let (src, dst, expected) = (wrapped(&host, 9), &mut UMat::new_def(), &mut Mat::default());
    let (region, isolated) = (src.roi(rect).unwrap(), BORDER_DEFAULT | BORDER_ISOLATED);
    let refused = ops::blur(&region, dst, size, CENTRE, BORDER_DEFAULT, ctx);
    crate::support::assert_error(refused, &["wrapped buffer", "BORDER_ISOLATED"]);
    ops::blur(&region, dst, size, CENTRE, isolated, ctx).unwrap();
    blur(&host.roi(rect).unwrap(), expected, size, CENTRE, isolated).unwrap();
    assert_same(dst, expected, "at the right edge");
}
