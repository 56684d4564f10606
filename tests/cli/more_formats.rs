//! TIFF, WebP, BMP and PNM, the kinds of JPEG, and files with several images.

use std::fs::File;
use std::process::Command;

use fastrand::Rng;
use opencv::core::{self, *};
use opencv::imgproc::{COLOR_BGR2GRAY, cvt_color_def};
use tiff::decoder::Decoder;
use tiff::encoder::{TiffEncoder, colortype};
use tiff::tags::Tag;

use crate::formats::npy;
use crate::sandbox::Sandbox;
use crate::support::{assert_close, noise, photograph};

/// Has ImageMagick, as an independent encoder, turn `in.png` into another file.
fn magick(sandbox: &Sandbox, options: &str) {
    let mut command = Command::new("mogrify");
    command.current_dir(sandbox.path("")).args(options.split(' ')).arg("in.png");
    assert!(command.status().expect("the tests need ImageMagick").success(), "{options}");
}

fn small_photograph() -> Mat {
    photograph().roi(Rect::new(200, 100, 101, 67)).unwrap().clone_pointee()
}

#[test]
fn each_format_keeps_the_types_that_it_holds() {
    let sandbox = Sandbox::new();
    for (extension, types) in [
        ("tif", &[CV_8UC1, CV_8UC3, CV_8UC4, CV_16UC1, CV_16UC3, CV_16UC4][..]),
        ("webp", &[CV_8UC3, CV_8UC4]),
        ("bmp", &[CV_8UC1, CV_8UC3, CV_8UC4]),
        ("pnm", &[CV_8UC1, CV_8UC3, CV_16UC1]),
    ] {
        let images = Vec::from_iter(
            types.iter().map(|&typ| sandbox.noise(&format!("{extension}/{typ}.png"), typ)),
        );
        sandbox.ok(&format!("apply copy {extension} -o {extension}-between --format {extension}"));
        sandbox.ok(&format!("apply copy {extension}-between -o back"));
        for (typ, image) in types.iter().zip(images) {
            sandbox.assert_picture(&format!("back/{typ}.png"), &image);
        }
    }
    for typ in [CV_32FC1, CV_32FC3] {
        let image = noise(&mut Rng::with_seed(1), Size::new(5, 4), typ);
        let shape = format!("(4, 5, {})", image.channels());
        sandbox.write("in.npy", npy("<f4", "False", &shape, image.data_bytes().unwrap()));
        sandbox.ok("apply copy in.npy -o between.TIFF");
        sandbox.ok("apply copy between.TIFF -o out.npy");
        sandbox.assert_npy("out.npy", "f4", &image);
    }
}

#[test]
fn files_from_another_encoder_are_read_right() {
    let (sandbox, photo, mut gray) = (Sandbox::new(), small_photograph(), Mat::default());
    cvt_color_def(&photo, &mut gray, COLOR_BGR2GRAY).unwrap();
    let mut mask = Mat::default();
    core::compare(&gray, &100.0, &mut mask, CMP_GT).unwrap();
    let jpeg = "jpg -quality 100";
    for (image, options, tolerance) in [
        (&photo, "tif -compress LZW -define tiff:endian=msb", 0.0),
        (&photo, "tif -interlace plane", 0.0),
        (&photo, "tif -compress Zip -define tiff:tile-geometry=32x32", 0.0),
        (&photo, "tif -colorspace CMYK", 2.0),
        (&mask, "tif -compress Group4", 0.0),
        (&mask, "tif -compress Group4 -define tiff:fill-order=lsb", 0.0),
        (&photo, "tif -compress None -define tiff:fill-order=lsb", 0.0),
        (&mask, "tif -compress None -depth 1", 0.0),
        (&gray, "tif -depth 4", 17.0),
        (&photo, "webp -define webp:lossless=true", 0.0),
        (&photo, "bmp", 0.0),
        (&photo, "ppm -compress none", 0.0),
        (&mask, "pbm", 0.0),
        (&photo, &format!("{jpeg} -interlace JPEG"), 5.0),
        (&photo, &format!("{jpeg} -colorspace CMYK"), 6.0),
        (&gray, &format!("{jpeg} -interlace JPEG"), 2.0),
    ] {
        sandbox.save("in.png", image);
        magick(&sandbox, &format!("-format {options}"));
        sandbox.ok(&format!("apply copy in.{} -o out.png", options.split(' ').next().unwrap()));
        assert_close(&sandbox.load("out.png"), image, tolerance, options);
    }
}

#[test]
fn a_tiff_says_what_its_alpha_is() {
    let sandbox = Sandbox::new();
    sandbox.save("in.png", &Mat::from_slice_2d(&[[Vec4b::from([50, 100, 250, 51])]]).unwrap());
    magick(&sandbox, "-format tif -define tiff:alpha=associated");
    sandbox.ok("apply copy in.tif -o out.tif");
    sandbox.assert_picture("out.tif", &sandbox.load("in.png"));
    let mut written = Decoder::new(File::open(sandbox.path("out.tif")).unwrap()).unwrap();
    assert_eq!(written.get_tag_u32(Tag::ExtraSamples).unwrap(), 2);
}

#[test]
fn tiles_in_separate_planes_are_refused_with_advice() {
    let sandbox = Sandbox::new();
    sandbox.save("in.png", &small_photograph());
    magick(&sandbox, "-format tif -interlace plane -define tiff:tile-geometry=32x32");
    sandbox.expect("apply copy in.tif -o no.png", 1, &["tiffcp -p contig"]);
}

#[test]
fn every_orientation_is_applied() {
    let (sandbox, photo) = (Sandbox::new(), small_photograph());
    sandbox.save("in.png", &photo);
    let names = "TopLeft TopRight BottomRight BottomLeft LeftTop RightTop RightBottom LeftBottom";
    for (name, number) in names.split(' ').zip(1..) {
        magick(&sandbox, &format!("-format tif -orient {name}"));
        sandbox.ok("apply copy in.tif -o out.png");
        let mut expected = cvcl::image_from_mat(&photo).unwrap();
        expected.apply_orientation(image::metadata::Orientation::from_exif(number).unwrap());
        sandbox.assert_picture("out.png", &cvcl::mat_from_image(&expected).unwrap());
    }
}

/// Puts a segment straight after a JPEG's start.
fn with_segment(jpeg: &[u8], marker: u8, payload: &[u8]) -> Vec<u8> {
    let length = (payload.len() as u16 + 2).to_be_bytes();
    [&jpeg[..2], &[0xff, marker], &length, payload, &jpeg[2..]].concat()
}

#[test]
fn a_jpeg_is_turned_and_tells_of_further_images() {
    let sandbox = Sandbox::new();
    sandbox.noise("in.jpg", CV_8UC3);
    let (plain, mut turned) = (sandbox.read("in.jpg"), Mat::default());
    core::rotate(&sandbox.load("in.jpg"), &mut turned, ROTATE_90_CLOCKWISE).unwrap();
    let exif = b"Exif\0\0MM\0*\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0\x06\0\0\0\0\0\0";
    sandbox.write("in.jpg", with_segment(&plain, 0xe1, exif));
    sandbox.ok("apply copy in.jpg -o out.png");
    sandbox.assert_picture("out.png", &turned);

    // One field, with two entries at byte 26: the main image, and one of this kind.
    let index = b"MPF\0MM\0*\0\0\0\x08\0\x01\xb0\x02\0\x07\0\0\0\x20\0\0\0\x1a\0\0\0\0";
    for (kind, is_told) in [(1, false), (2, true)] {
        let entries = [3, kind].map(|kind| [&[0, kind][..], &[0; 14]].concat()).concat();
        sandbox.write("in.jpg", with_segment(&plain, 0xe2, &[&index[..], &entries].concat()));
        let output = sandbox.command("apply copy in.jpg -o out.png").output().unwrap();
        let said = String::from_utf8(output.stderr).unwrap();
        assert_eq!(said.contains("in.jpg: only the first of its 2 images"), is_told, "{said}");
    }
}

#[test]
fn files_with_several_images_are_refused_but_previews_do_not_count() {
    let sandbox = Sandbox::new();
    for (name, second_kind) in [("pages.tif", 0u32), ("preview.tif", 1)] {
        let mut encoder = TiffEncoder::new(File::create(sandbox.path(name)).unwrap()).unwrap();
        encoder.write_image::<colortype::GrayI16>(2, 1, &[-5, 7]).unwrap();
        let mut second = encoder.new_image::<colortype::Gray8>(1, 1).unwrap();
        second.encoder().write_tag(Tag::NewSubfileType, second_kind).unwrap();
        second.write_data(&[1]).unwrap();
    }
    sandbox.ok("apply copy preview.tif -o out.npy");
    sandbox.assert_npy("out.npy", "i2", &Mat::from_slice_2d(&[[-5i16, 7]]).unwrap());

    sandbox.write("two.pgm", b"P5 1 1 255 aP5 1 1 255 b");
    sandbox.write("two.npy", npy("|u1", "False", "(1, 1)", &[7]).repeat(2));
    let frames = [1, 2].map(|level| format!("P5 1 1 255 {level}")).concat();
    sandbox.write("in.png", frames);
    magick(&sandbox, "-format webp -define webp:lossless=true");
    for name in ["pages.tif", "two.pgm", "two.npy", "in.webp"] {
        sandbox.expect(&format!("apply copy {name} -o no.png"), 1, &[name, "a file of its own"]);
    }
}

#[test]
fn a_cut_file_of_any_format_is_an_error() {
    let sandbox = Sandbox::new();
    sandbox.save("in.png", &small_photograph());
    let mut count = 0;
    for options in ["tif", "webp", "bmp", "ppm", "jpg", "jpeg -interlace JPEG"] {
        magick(&sandbox, &format!("-format {options}"));
        let name = format!("in.{}", options.split(' ').next().unwrap());
        let whole = sandbox.read(&name);
        for length in [0, 5, 30, whole.len() / 2, whole.len() * 19 / 20] {
            count += 1;
            sandbox.write(&format!("cut/{count}-{name}"), &whole[..length]);
        }
    }
    sandbox.expect(
        "apply copy cut -o out",
        1,
        &["cut/1-in.tif: the file is empty", "30 of 30 inputs"],
    );
}

#[test]
fn a_jpeg_that_lacks_pixels_is_an_error_and_one_with_stray_bytes_is_not() {
    let sandbox = Sandbox::new();
    sandbox.save("whole.jpg", &photograph());
    let whole = sandbox.read("whole.jpg");
    let (half, end) = (whole.len() / 2, whole.len() - 2);
    sandbox.write("in/ended.jpg", [&whole[..half], &whole[end..]].concat());
    sandbox.write("in/gap.jpg", [&whole[..half / 2], &whole[half..]].concat());
    sandbox.write(
        "in/odd.jpg",
        [&whole[..20], &[0; 9], &whole[20..end], &[0; 9], &whole[end..]].concat(),
    );
    sandbox.save("in.png", &small_photograph());
    magick(&sandbox, "-format jpg -interlace JPEG");
    let mut grown = sandbox.read("in.jpg");
    let frame = grown.windows(2).position(|marker| marker == [0xff, 0xc2]).unwrap();
    grown[frame + 5..frame + 9].fill(0x20);
    sandbox.write("in/grown.jpg", grown);
    sandbox.expect("apply copy in -o out", 1, &["cut short or damaged", "3 of 4 inputs"]);
    sandbox.assert_picture("out/odd.png", &sandbox.load("whole.jpg"));
}

#[test]
fn a_huge_header_is_refused_and_the_limit_can_be_moved() {
    let sandbox = Sandbox::new();
    sandbox.write("huge.pgm", b"P5 30000 30000 255 a");
    sandbox.expect("apply copy huge.pgm -o no.png", 1, &["30000x30000", "--max-megapixels"]);
    sandbox.expect("apply copy huge.pgm -o no.png --max-megapixels 900", 1, &["cannot decode"]);
    sandbox.write("huge.ppm", b"P6 30000 30000 255 a");
    sandbox.expect("apply copy huge.ppm -o no.png --max-megapixels 900", 1, &["2032 MiB"]);
    sandbox.noise("in.png", CV_8UC3);
    for format in ["png", "jpg", "tif", "webp", "bmp", "ppm", "npy"] {
        sandbox.ok(&format!("apply copy in.png -o all.{format}"));
        sandbox.expect(
            &format!("apply copy all.{format} -o no.png --max-megapixels 0"),
            1,
            &["37x23"],
        );
    }
}

#[test]
fn normalize_stretches_finite_values_into_bytes() {
    let sandbox = Sandbox::new();
    let write = |values: [f32; 3]| {
        sandbox.write("in.npy", npy("<f4", "False", "(1, 3)", bytemuck::cast_slice(&values)));
    };
    write([-10.0, 0.0, 40.0]);
    sandbox.ok("apply copy in.npy -o out/ --normalize");
    sandbox.assert_picture("out/in.png", &Mat::from_slice_2d(&[[0u8, 51, 255]]).unwrap());
    write([0.0, 1e-20, 5e-20]);
    let large = [0, 1, 5].map(|value: i32| (value + 1_000_000_000).to_le_bytes()).concat();
    sandbox.write("large.npy", npy("<i4", "False", "(1, 3)", &large));
    sandbox.ok("apply copy in.npy large.npy -o out/ --normalize");
    for name in ["out/in.png", "out/large.png"] {
        sandbox.assert_picture(name, &Mat::from_slice_2d(&[[0u8, 51, 255]]).unwrap());
    }
    write([0.0, f32::NAN, 1.0]);
    sandbox.expect("apply copy in.npy -o out/ --normalize", 1, &["in.npy", "NaN"]);
}
