//! PNG, JPEG and `.npy`, in and out, and results that a format cannot hold.

use image::codecs::png::PngEncoder;
use image::{GrayAlphaImage, ImageEncoder, LumaA, Rgb, RgbImage};
use opencv::core::{self, CV_8UC1, CV_8UC3, CV_8UC4, CV_16UC1, CV_16UC3, CV_16UC4};
use opencv::core::{Mat, Vec3b, Vec4b};

use crate::sandbox::Sandbox;
use crate::support::photograph;

/// A file as NumPy writes it, but for the padding.
pub fn npy(dtype: &str, fortran_order: &str, shape: &str, data: &[u8]) -> Vec<u8> {
    let header =
        format!("{{'descr': '{dtype}', 'fortran_order': {fortran_order}, 'shape': {shape}, }}\n");
    [b"\x93NUMPY\x01\x00", &(header.len() as u16).to_le_bytes()[..], header.as_bytes(), data]
        .concat()
}

#[test]
fn png_keeps_every_type_through_npy() {
    let sandbox = Sandbox::new();
    for typ in [CV_8UC1, CV_8UC3, CV_8UC4, CV_16UC1, CV_16UC3, CV_16UC4] {
        let image = sandbox.noise("in.png", typ);
        sandbox.ok("apply copy in.png -o between.npy");
        let dtype = if core::CV_MAT_DEPTH(typ) == core::CV_8U { "u1" } else { "u2" };
        sandbox.assert_npy("between.npy", dtype, &image);
        sandbox.ok("apply copy between.npy -o out.png");
        sandbox.assert_picture("out.png", &image);
    }
}

#[test]
fn channels_are_in_opencv_order_and_gray_with_alpha_is_bgra() {
    let sandbox = Sandbox::new();
    RgbImage::from_pixel(1, 1, Rgb([1, 2, 3])).save(sandbox.path("rgb.png")).unwrap();
    sandbox.ok("apply copy rgb.png -o rgb.npy");
    sandbox.assert_npy("rgb.npy", "u1", &Mat::from_slice_2d(&[[Vec3b::from([3, 2, 1])]]).unwrap());
    GrayAlphaImage::from_pixel(1, 1, LumaA([7, 9])).save(sandbox.path("ga.png")).unwrap();
    sandbox.ok("apply copy ga.png -o ga.npy");
    sandbox.assert_npy(
        "ga.npy",
        "u1",
        &Mat::from_slice_2d(&[[Vec4b::from([7, 7, 7, 9])]]).unwrap(),
    );
}

#[test]
fn jpeg_is_read_and_written() {
    let sandbox = Sandbox::new();
    for typ in [CV_8UC1, CV_8UC3] {
        sandbox.noise("in.jpg", typ);
        sandbox.ok("apply copy in.jpg -o out.png");
        sandbox.assert_picture("out.png", &sandbox.load("in.jpg"));
    }
    sandbox.save("photo.png", &photograph());
    sandbox.ok("apply copy photo.png -o PHOTO.JPG");
    assert!(core::psnr_def(&sandbox.load("PHOTO.JPG"), &photograph()).unwrap() > 35.0);
}

#[test]
fn the_content_decides_the_format_and_exif_turns_the_image() {
    // One entry: orientation 6, a quarter turn clockwise.
    const EXIF: &[u8] = b"MM\0*\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0\x06\0\0\0\0\0\0";
    let (sandbox, mut bytes) = (Sandbox::new(), Vec::new());
    let mut encoder = PngEncoder::new(&mut bytes);
    encoder.set_exif_metadata(EXIF.into()).unwrap();
    encoder.write_image(&[1, 2, 3, 4, 5, 6], 3, 2, image::ExtendedColorType::L8).unwrap();
    sandbox.write("misnamed.jpg", bytes);
    sandbox.ok("apply copy misnamed.jpg -o out.png");
    sandbox.assert_picture("out.png", &Mat::from_slice_2d(&[[4u8, 1], [5, 2], [6, 3]]).unwrap());
}

#[test]
fn npy_keeps_every_depth() {
    let sandbox = Sandbox::new();
    for (dtype, size) in [("i1", 1), ("i2", 2), ("i4", 4), ("f4", 4), ("f8", 8)] {
        let data: Vec<u8> = (150..).take(12 * size).collect();
        sandbox.write("in.npy", npy(&format!("<{dtype}"), "False", "(2, 3, 2)", &data));
        sandbox.ok("apply copy in.npy -o out.npy");
        let written = sandbox.read("out.npy");
        assert!(written.ends_with(&data) && String::from_utf8_lossy(&written).contains(dtype));
    }
}

#[test]
fn npy_in_fortran_order_and_big_endian_is_read_right() {
    let sandbox = Sandbox::new();
    let data = [1u16, 7, 3, 9, 5, 11, 2, 8, 4, 10, 6, 12].map(u16::to_be_bytes).concat();
    sandbox.write("in.npy", npy(">u2", "True", "(2, 3, 2)", &data));
    sandbox.ok("apply copy in.npy -o out.npy");
    let rows = [[[1, 2], [3, 4], [5, 6]], [[7, 8], [9, 10], [11, 12]]];
    let expected = Mat::from_slice_2d(&rows.map(|row| row.map(core::Vec2w::from))).unwrap();
    sandbox.assert_npy("out.npy", "u2", &expected);
}

#[test]
fn arrays_that_are_no_image_are_refused() {
    let sandbox = Sandbox::new();
    for (dtype, shape, reason) in [
        ("<i8", "(2, 2)", "astype"),
        ("|u1", "(32,)", "shape is [32]"),
        ("|u1", "(1, 4, 8)", "1 to 4 channels"),
        ("|u1", "(0, 4)", "empty"),
        ("|u1", "(6, 6)", "cut short"),
        ("|u1", "(100000, 100000)", "600 megapixels"),
    ] {
        sandbox.write("in.npy", npy(dtype, "False", shape, &[0; 32]));
        sandbox.expect("apply copy in.npy -o out.npy", 1, &["in.npy", reason]);
    }
}

#[test]
fn truncated_pictures_are_errors() {
    let sandbox = Sandbox::new();
    for name in ["in.png", "in.jpg"] {
        sandbox.save(name, &photograph());
        let whole = sandbox.read(name);
        sandbox.write(name, &whole[..whole.len() * 9 / 10]);
        sandbox.expect(&format!("apply copy {name} -o out.png"), 1, &[name]);
    }
    assert!(!sandbox.path("out.png").exists());
}

#[test]
fn an_animated_png_is_not_cut_to_its_first_frame() {
    const TWO_FRAMES: &[u8] = b"\0\0\0\x08acTL\0\0\0\x02\0\0\0\0\xf3\x8d\x93\x70";
    let sandbox = Sandbox::new();
    sandbox.noise("in.png", CV_8UC1);
    let still = sandbox.read("in.png");
    let (header, pixels) = still.split_at(33);
    sandbox.write("in.png", [header, TWO_FRAMES, pixels].concat());
    sandbox.expect("apply copy in.png -o out.png", 1, &["in.png", "animated"]);
}

#[test]
fn a_format_that_cannot_hold_the_result_is_refused() {
    let sandbox = Sandbox::new();
    for (typ, stage, output, result) in [
        (CV_8UC1, "integral", "out.png", "32SC1"),
        (CV_16UC1, "copy", "out.jpg", "16UC1"),
        (CV_8UC4, "copy", "out.jpg", "8UC4"),
    ] {
        sandbox.noise("in.png", typ);
        sandbox.expect(
            &format!("apply {stage} in.png -o {output}"),
            1,
            &[result, ".npy", if typ == CV_8UC4 { "" } else { "--normalize" }],
        );
        assert!(!sandbox.path(output).exists());
    }
}
