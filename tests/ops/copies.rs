//! Copies, and the routes by which a `Mat` reaches the device.

use cvcl::ops;
use opencl3::memory::CL_MEM_READ_WRITE;
use opencv::core::*;

use crate::catalogue::Draw;
use crate::catalogue::arithmetic::add_scalar;
use crate::catalogue::draw::ANY_CHANNELS;
use crate::catalogue::geometry::copy;
use crate::placed::{Placed, SETTINGS, Setting};
use crate::support::fixtures::{buffer_of, crop, pasted, read_buffer, stall};
use crate::support::*;

/// On both sides of each change of route: 64 KiB, 1 MiB and 4 MiB of 16UC2.
const SIZES: [(i32, i32); 8] = [
    (1, 1),
    (1, 20000),
    (127, 129),
    (128, 129),
    (512, 512),
    (513, 512),
    (1024, 1024),
    (1025, 1024),
];

#[test]
fn a_copy_keeps_every_byte_in_every_setting() {
    let mut random = seeded(41);
    for (width, height) in SIZES {
        for setting in SETTINGS {
            let typ = Draw::any(&mut random).typ(&[CV_8U, CV_16S, CV_32F, CV_64F], ANY_CHANNELS);
            Placed::new(&mut random, Size::new(width, height), typ, setting).check(&copy(typ));
        }
    }
}

#[test]
fn a_copy_between_overlapping_regions_reads_before_it_writes() {
    let image = noise(&mut seeded(42), Size::new(1100, 1010), CV_8UC1);
    let (from, to) = (Rect::new(0, 0, 1090, 1000), Rect::new(3, 7, 1090, 1000));
    let expected = pasted(&image, &crop(&image, from), to);

    let mut host = image.clone();
    // SAFETY: `host` holds these pixels, and outlives the header.
    let source = unsafe {
        Mat::new_size_with_data_unsafe(from.size(), CV_8UC1, host.data_mut().cast(), 1100)
    };
    ops::copy(&source.unwrap(), &mut host.roi_mut(to).unwrap(), &context()).unwrap();
    assert_same(&host, &expected, "Mat");

    let device = upload(&image);
    let [source, mut dst] = [from, to].map(|rect| UMat::copy(&device.roi(rect).unwrap()).unwrap());
    ops::copy(&source, &mut dst, &context()).unwrap();
    assert_same(&download(&device), &expected, "UMat");
}

#[test]
fn mats_of_each_size_reach_a_kernel_and_come_back() {
    let mut random = seeded(43);
    for (width, height) in SIZES {
        let source =
            Placed::new(&mut random, Size::new(width, height), CV_16UC2, Setting::HostRegions);
        source.check(&add_scalar(CV_16UC2, Scalar::all(1.0)));
        let total = ops::sum(&source.host(), ops::NO_MASK, &context()).unwrap();
        assert_eq!(total, sum_elems(&source.host()).unwrap(), "{}", source.describe());
    }
}

#[test]
fn a_mat_may_change_as_soon_as_a_call_returns() {
    let (ctx, mut random) = (context(), seeded(44));
    for (width, height) in SIZES {
        let mut parent = noise(&mut random, Size::new(width + 1, height), CV_16UC2);
        let (rect, mut results) = (Rect::new(1, 0, width, height), Vec::new());
        for _ in 0..2 {
            let (mut copied, mut converted) = (UMat::new_def(), UMat::new_def());
            let (expected, source) = (crop(&parent, rect), parent.roi(rect).unwrap());
            stall(&ctx);
            ops::convert_to(&source, &mut converted, -1, 1.0, 0.0, &ctx).unwrap();
            ops::copy(&source, &mut copied, &ctx).unwrap();
            parent.set_to_def(&Scalar::all(7.0)).unwrap();
            results.extend([(copied, expected.clone()), (converted, expected)]);
        }
        for (actual, expected) in results {
            assert_same(&download(&actual), &expected, &format!("{width}x{height}"));
        }
    }
}

#[test]
fn overlapping_sub_buffers_are_refused_and_others_are_copied() {
    const SIDE: usize = 1024;
    let (ctx, bytes) = (context(), SIDE * SIDE);
    let values: Vec<u8> = (0..2 * bytes).map(|at| (at % 251) as u8).collect();
    let parent = buffer_of(&values, &ctx);
    let wrap = |buffer: &_| ctx.wrap_buffer(buffer, Size::new(1024, 1024), CV_8UC1, SIDE).unwrap();
    // SAFETY: each part lies inside the parent.
    let part =
        |at| wrap(&unsafe { parent.create_sub_buffer(CL_MEM_READ_WRITE, at, bytes) }.unwrap());
    for (source, mut dst) in
        [(part(0), part(4096)), (wrap(&parent), part(0)), (part(0), wrap(&parent))]
    {
        let copied = ops::copy(&source, &mut dst, &ctx);
        let added = ops::add_scalar(&source, Scalar::all(1.0), &mut dst, &ctx);
        for outcome in [copied, added] {
            assert!(outcome.unwrap_err().to_string().contains("sub-buffer"));
        }
    }
    ops::copy(&part(0), &mut part(bytes), &ctx).unwrap();
    assert!(read_buffer(&parent, 2 * bytes, &ctx) == values[..bytes].repeat(2));
}
