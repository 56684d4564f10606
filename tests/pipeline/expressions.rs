//! What the text of an expression means.

use cvcl::{Pipeline, Stage};
use opencv::core::*;

use crate::made;
use crate::support::{assert_error, context};

/// The channels of `text`, as `typ`, for two images of one pixel each.
fn value(text: &str, pixels: [&[u8]; 2], typ: i32) -> cvcl::Result<Vec<f64>> {
    let images = pixels.map(|own| Mat::from_slice(own)?.reshape(own.len() as i32, 1)?.try_clone());
    let images = images.map(Result::unwrap);
    let [a, b] = &images.each_ref().map(|image| Stage::input(image.typ()).unwrap());
    let result = unsafe { a.expression(&[b], typ, text, &[("share", 0.5)]) }?;
    let (pipeline, mut pixel) = (Pipeline::new(&[a, b], &result, &context())?, Mat::default());
    pipeline.call().input(&images[0]).input(&images[1]).run(&mut pixel)?;
    Ok(bytemuck::cast_slice(made!(|dst| pixel.convert_to_def(dst, CV_64F)).data_bytes()?).to_vec())
}

#[test]
fn one_text_means_one_thing_for_every_channel_count() {
    for (text, depth, expected) in [
        ("a + b", CV_8U, 255.0),
        ("abs(a - b) + (a < b) - -(a <= b)", CV_16S, 102.0),
        ("select(a, b, a < b) * share + any(a < b) * 1e+1f + ~a", CV_16S, 265.0),
        ("clamp(a, 10, 20) + min(a + b, (uchar)250) + max(a, 100.5f) * 2", CV_16S, 471.0),
        ("add_sat(max(a, b), min(sub_sat(b, a), b))", CV_16S, 255.0),
    ] {
        for channels in [1, 3, 4] {
            let pixels = [&[100; 4][..channels], &[200; 4][..channels]];
            let actual = value(text, pixels, CV_MAKETYPE(depth, channels as i32)).unwrap();
            assert_eq!(actual, vec![expected; channels], "{text}");
        }
    }
}

#[test]
fn vectors_mix_channels_and_do_not_wrap() {
    let pixels: [&[u8]; 2] = [&[100, 150, 250], &[200, 1, 2, 3]];
    for (text, typ, expected) in [
        ("(int4)(a.zyx + b.s012, a.x < b.x)", CV_16SC4, &[450.0, 151.0, 102.0, 1.0][..]),
        ("convert_float3((uchar3)255 - a) * (float3)-.5e+1f", CV_32FC3, &[-775.0, -525.0, -25.0]),
        ("dot(a - b.xyz, (float3)(1, 0,\n 2)) + length(b.hi.yy - 3)", CV_32FC2, &[396.0; 2]),
        ("as_ushort2(b) + shuffle(b, (uchar2)(3, 0))", CV_16UC2, &[459.0, 970.0]),
    ] {
        assert_eq!(value(text, pixels, typ).unwrap(), expected, "{text}");
    }
}

#[test]
fn mistakes_name_their_line() {
    let colour = |text| value(text, [&[1, 2, 3], &[1, 2]], CV_8UC3);
    assert_error(colour("a +\n b"), &["<stage 1>:2", "2 components stand where there are 3"]);
    assert_error(colour("a.w"), &["3 components has no `.w`"]);
    assert_error(colour("b"), &["2 components, and the result 3"]);
    assert_error(colour("a); return; (a"), &["`)` has no `(`"]);
    assert_error(colour("(int3)(1,\n2,\n3) + missing"), &["<stage 1>:3", "missing"]);
}
