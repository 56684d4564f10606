//! Prepares a classifier's input: five crops of a photograph become one normalised NCHW tensor, in
//! one launch. The tensor is written as raw `f32`s.
//!
//! `cargo run --release --example tensor [IMAGE [TENSOR.bin]]`

use anyhow::Result;
use cvcl::{Context, Pipeline, Stage};
use opencv::core::{CV_8UC3, CV_32F, Mat, Rect, Scalar, Size};
use opencv::imgproc::{COLOR_BGR2RGB, INTER_LINEAR};
use opencv::prelude::*;

const PHOTOGRAPH: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/assets/coffee.png");
const SIDE: i32 = 224;

/// ImageNet's, for red, green and blue.
const MEAN: Scalar = Scalar::new(0.485, 0.456, 0.406, 0.0);
const DEVIATION: Scalar = Scalar::new(0.229, 0.224, 0.225, 1.0);

fn main() -> Result<()> {
    let mut paths = std::env::args_os().skip(1);
    let photo = image::open(paths.next().unwrap_or(PHOTOGRAPH.into()))?;
    let photo = cvcl::mat_from_image(&photo.into_rgb8().into())?;

    let input = Stage::input(CV_8UC3)?;
    let planes = input
        .resize_crops(Size::new(SIDE, SIDE), INTER_LINEAR)?
        .cvt_color(COLOR_BGR2RGB)?
        .convert_to(CV_32F, 1.0 / 255.0, 0.0)?
        .subtract_scalar(MEAN)?
        .divide_scalar(DEVIATION)?
        .planar()?;
    let pipeline = Pipeline::new(&[&input], &planes, &Context::from_opencv()?)?;

    let (crops, mut tensor) = (corners_and_centre(photo.size()?), Mat::default());
    pipeline.call().input(&photo).crops(&crops).run(&mut tensor)?;

    println!("{}x3x{SIDE}x{SIDE} floats; the mean of each plane:", crops.len());
    let planes = tensor.data_typed::<f32>()?.chunks((SIDE * SIDE) as usize);
    let means: Vec<_> =
        planes.map(|plane| plane.iter().sum::<f32>() / plane.len() as f32).collect();
    for (Rect { x, y, width, height }, rgb) in crops.iter().zip(means.chunks(3)) {
        println!("{width}x{height} at ({x:4}, {y:4})  {rgb:5.2?}");
    }
    if let Some(path) = paths.next() {
        std::fs::write(path, tensor.data_bytes()?)?;
    }
    Ok(())
}

fn corners_and_centre(image: Size) -> [Rect; 5] {
    let side = (image.width.min(image.height) * 3 / 4).max(1);
    let (right, bottom) = (image.width - side, image.height - side);
    [(0, 0), (right, 0), (0, bottom), (right, bottom), (right / 2, bottom / 2)]
        .map(|(x, y)| Rect::new(x, y, side, side))
}
