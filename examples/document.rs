//! Turns a photograph of a page into black and white, however unevenly it is lit.
//!
//! `cargo run --release --example document [IMAGE [RESULT.png]]`

use anyhow::Result;
use cvcl::{Context, Pipeline, Stage};
use opencv::core::{self, BORDER_DEFAULT, CV_8UC3, Mat, Size};
use opencv::imgproc::{COLOR_BGR2GRAY, THRESH_BINARY};
use opencv::prelude::*;

const PHOTOGRAPH: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/assets/camera.png");

/// In pixels; a few times the width of a stroke.
const WINDOW: i32 = 31;

fn main() -> Result<()> {
    let mut paths = std::env::args_os().skip(1);
    let photo = image::open(paths.next().unwrap_or(PHOTOGRAPH.into()))?;
    let page = cvcl::mat_from_image(&photo.into_rgb8().into())?;

    let input = Stage::input(CV_8UC3)?;
    let binary = input
        .cvt_color(COLOR_BGR2GRAY)?
        .gaussian_blur(Size::new(3, 3), 0.0, 0.0, BORDER_DEFAULT)?
        .sauvola(255.0, THRESH_BINARY, WINDOW, 0.2, 128.0)?;
    let pipeline = Pipeline::new(&[&input], &binary, &Context::from_opencv()?)?;
    println!("{}", pipeline.explain(page.size()?)?);

    let mut result = Mat::default();
    pipeline.run(&page, &mut result)?;
    let paper = f64::from(core::count_non_zero(&result)?) / result.total() as f64;
    println!("ink covers {:.1}% of the page", 100.0 * (1.0 - paper));
    if let Some(path) = paths.next() {
        cvcl::image_from_mat(&result)?.save(path)?;
    }
    Ok(())
}
