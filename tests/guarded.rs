//! Guarded runs, and the comparison of two images.

mod support;

use anyhow::Result;
use cvcl::{Coverage, Error, first_difference};
use opencv::core::{CV_8UC1, CV_8UC3, CV_32FC3, Mat, Point, Rect, UMat, Vec3f};
use opencv::prelude::*;
use support::fixtures::*;
use support::*;

const SOURCE: &str = "
    #define KERNEL(name) __kernel void name(__global uchar* src, int src_step, int src_offset, \
        __global uchar* dst, int dst_step, int dst_offset, int rows, int cols
    #define XY int x = get_global_id(0), y = get_global_id(1)
    #define AT(image, x, y) image[image##_offset + (y) * image##_step + (x)]

    KERNEL(poke), int2 at, uchar value) { XY; if (!(x | y)) AT(dst, at.x, at.y) = value; }
    KERNEL(no_offset)) { XY; dst[y * dst_step + x] = 1; }
    KERNEL(spoil_source)) { XY; if (x == 2 && y == 1) AT(src, x, y) += 1; }
    KERNEL(interior)) { XY; if (x && y && x < cols - 1 && y < rows - 1) AT(dst, x, y) = 1; }
    KERNEL(constant_value), uchar value) { XY; AT(dst, x, y) = value; }
    __kernel void increment(__global uchar* img, int step, int offset, int rows, int cols) {
        XY;
        img[offset + y * step + x] += 1;
    }
    __kernel void four_channels(__global const uchar* src, __global uchar* dst, int w, int h) {
        XY;
        vstore4((uchar4)1, y * w + x, dst);
    }
    __kernel void fill(__global int* values) { values[get_global_id(0)] = 1; }";

fn coverage(scan: cvcl::Scan<'_>, typ: i32) -> cvcl::Result<Coverage> {
    unsafe { scan.run_guarded(&sample(1, typ), &mut Mat::default()) }
}

#[test]
fn stray_writes_are_located_and_spare_the_real_image() -> Result<()> {
    let poke = kernel(SOURCE, "poke");
    let whole = Rect::from_point_size(Point::default(), SIZE);
    for region in [whole, REGION] {
        let (right, below) = (region.width, region.height);
        for at in [[right, 0], [right + 5, 2], [-1, 0], [-1, 3], [0, -1], [2, below], [1, -20]] {
            let (source, mut destination) = (upload(&gray(1)), upload(&gray(2)));
            let scan = poke.scan().arg("at", at).arg("value", 7u8);
            let outcome = unsafe { scan.run_guarded(&source, &mut destination.roi_mut(region)?) };
            let Err(Error::StrayWrite { x, y, is_input: false, .. }) = outcome else {
                panic!("{at:?} in {region:?}: {outcome:?}");
            };
            assert_eq!([x, y], at.map(i64::from), "{region:?}");
            assert_same(&destination, &gray(2), "the real destination");
        }
    }
    Ok(())
}

#[test]
fn no_value_hides_in_the_poison() -> Result<()> {
    let (poke, constant) = (kernel(SOURCE, "poke"), kernel(SOURCE, "constant_value"));
    for value in 0..=255u8 {
        let stray = poke.scan().arg("at", [13, 0]).arg("value", value);
        assert_error(coverage(stray, CV_8UC1), &["`dst`", "stray write at (13, 0)", "13x7 8UC1"]);
        assert_eq!(coverage(constant.scan().arg("value", value), CV_8UC1)?.unwritten, 0);
    }
    Ok(())
}

#[test]
fn a_forgotten_offset_shows_on_a_region() -> Result<()> {
    let (no_offset, source) = (kernel(SOURCE, "no_offset"), gray(1));
    let mut destination = upload(&gray(2));
    unsafe { no_offset.scan().run_guarded(&source, &mut destination)? };
    let outcome =
        unsafe { no_offset.scan().run_guarded(&source, &mut destination.roi_mut(REGION)?) };
    assert_error(outcome, &["stray write at (-3, -2)"]);
    Ok(())
}

#[test]
fn writes_to_an_input_are_reported() {
    let outcome = coverage(kernel(SOURCE, "spoil_source").scan(), CV_8UC1);
    assert_error(outcome, &["`src`", "(2, 1)", "read-only"]);
}

#[test]
fn overruns_of_bare_pointers_are_reported() {
    assert_error(coverage(kernel(SOURCE, "four_channels").scan(), CV_8UC1), &["(0, 7)"]);
    let (fill, mut values) = (kernel(SOURCE, "fill"), buffer_of(&[0; 10], &context()));
    let outcome =
        unsafe { fill.launch().buffer_mut(&mut values).global([10]).round_up().run_guarded() };
    assert_error(outcome, &["(10, 0)", "buffer of 10"]);
}

#[test]
fn small_sound_kernels_run_once_for_real() -> Result<()> {
    let (increment, mut image) = (kernel(SOURCE, "increment"), upload(&gray(1)));
    let report =
        unsafe { increment.launch().read_write(&mut image.roi_mut(REGION)?).run_guarded()? };
    assert_eq!(
        report.iter().map(Coverage::to_string).collect::<Vec<_>>(),
        ["`img`: 0 of 28 pixels unwritten"]
    );
    let expected = mapped(&crop(&gray(1), REGION), |value: u8| value.wrapping_add(1));
    assert_same(&image, &pasted(&gray(1), &expected, REGION), "incremented once");
    Ok(())
}

#[test]
fn small_skipped_borders_are_told_from_missing_channels() -> Result<()> {
    let border = coverage(kernel(SOURCE, "interior").scan(), CV_8UC1)?;
    assert_eq!((border.pixels, border.unwritten), (13 * 7, 13 * 7 - 11 * 5));
    assert_eq!((border.first_unwritten, border.assumed_pixel_size), (Some(Point::new(0, 0)), None));
    let source = sample(1, CV_8UC3);
    let mut result = source.clone();
    let kernels = [(INVERT, "invert"), (SOURCE, "interior"), (SOURCE, "increment")];
    for kernel in kernels.map(|(source, name)| kernel(source, name)) {
        let launch = match kernel.signature().parameters.len() {
            5 => kernel.launch().read_write(&mut result),
            _ => kernel.launch().read_no_size(&source).write(&mut result),
        };
        assert_eq!(unsafe { launch.run_guarded()? }[0].assumed_pixel_size, Some(1), "{kernel:?}");
    }
    Ok(())
}

/// Each would write far outside if it read poison for an index.
const INDEXED: &str = "
    __kernel void append(__global int* list, __global int* n) { list[atomic_inc(n)] = 1; }
    __kernel void chase(__global int* next, int step, int offset, __global int* out) {
        out[next[offset / 4 - 1]] = 1;
        next[offset / 4] += 10;
    }
    __kernel void look(__global const int* next, int step, int offset, __global int* out) {
        out[next[(offset + step) / 4]] = 1;
    }
    __kernel void relay(__global int* first, __global const int* second, __global int* out) {
        first[0] = 2;
        out[second[0]] = 1;
    }";

fn ints(rows: &[[i32; 3]]) -> UMat {
    context();
    upload(&Mat::from_slice_2d(rows).unwrap())
}

#[test]
fn small_counters_keep_their_values_however_they_are_bound() -> Result<()> {
    let (ctx, append) = (context(), kernel(INDEXED, "append"));
    let (mut list, mut count) = (ints(&[[0; 3]; 2]), ints(&[[1, 0, 0]]));
    let launch = append.launch().write_ptr(&mut list).write_ptr(&mut count).global([4]);
    let coverage = unsafe { launch.run_guarded()? };
    assert_eq!([coverage[0].unwritten, coverage[1].unwritten], [2, 2]);
    assert_same(&list, &ints(&[[0, 1, 1], [1, 1, 0]]), "the list");
    assert_same(&count, &ints(&[[5, 0, 0]]), "counted once");

    let launch = append.launch().write_ptr(&mut list).write_ptr(&mut count).global([4]);
    assert_error(unsafe { launch.run_guarded() }, &["`list`", "stray write at (0, 2)"]);

    let (mut list, mut count) = (buffer_of(&[0; 3], &ctx), buffer_of(&[0], &ctx));
    let launch = append.launch().buffer_mut(&mut list).buffer_mut(&mut count).global([2]);
    unsafe { launch.run_guarded()? };
    assert_eq!(read_buffer(&list, 3, &ctx), [1, 1, 0]);
    Ok(())
}

#[test]
fn small_regions_keep_the_indices_around_them() -> Result<()> {
    let (mut next, mut out) = (ints(&[[0, 2, 0], [1, 0, 0]]), ints(&[[0; 3]]));
    let (chase, look) = (kernel(INDEXED, "chase"), kernel(INDEXED, "look"));
    let mut corner = next.roi_mut(Rect::new(2, 0, 1, 1))?;
    let launch = chase.launch().write_no_size(&mut corner).write_ptr(&mut out);
    unsafe { launch.global([1]).run_guarded()? };
    let top = next.row(0)?;
    unsafe { look.launch().read_no_size(&top).write_ptr(&mut out).global([1]).run_guarded()? };
    assert_same(&out, &ints(&[[0, 1, 1]]), "written by index");
    assert_same(&next, &ints(&[[0, 2, 10], [1, 0, 0]]), "added once");
    Ok(())
}

#[test]
fn small_aliased_arguments_see_each_others_writes() -> Result<()> {
    let relay = kernel(INDEXED, "relay");
    let (mut first, mut out) = (ints(&[[i32::MAX; 3]]), ints(&[[0; 3]]));
    let second = UMat::copy(&first)?;
    let launch = relay.launch().write_ptr(&mut first).read_ptr(&second).write_ptr(&mut out);
    unsafe { launch.allow_overlap().global([1]).run_guarded()? };
    assert_same(&out, &ints(&[[0, 0, 1]]), "written by the new index");
    Ok(())
}

#[test]
fn small_comparisons_find_the_first_difference() -> Result<()> {
    context();
    let mut expected = sample(1, CV_32FC3);
    expected.at_2d_mut::<Vec3f>(2, 3)?.0 = [f32::NAN, f32::INFINITY, 0.0];
    let mut actual = expected.clone();
    assert_eq!(first_difference(&upload(&actual), &expected, 0.0)?, None);
    actual.at_2d_mut::<Vec3f>(3, 5)?[2] += 0.5;
    actual.at_2d_mut::<Vec3f>(4, 4)?[0] = f32::NAN;
    let actual = upload(&actual);
    for (tolerance, first) in [(0.1, (2, 1, 2, 2)), (1.0, (1, 2, 0, 1))] {
        let found = first_difference(&actual.roi(REGION)?, &expected.roi(REGION)?, tolerance)?;
        assert_eq!(found.map(|at| (at.x, at.y, at.channel, at.count)), Some(first));
    }
    assert_error(first_difference(&gray(1), &expected, 0.0), &["8UC1", "32FC3"]);
    Ok(())
}
