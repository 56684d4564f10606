//! Finds the edges in a video. One thread makes frames by panning over a photograph, the main one
//! streams them through the device, and a third takes the results. The last can be saved.
//!
//! `cargo run --release --example video [IMAGE [LAST_FRAME.png]]`

use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::thread;
use std::time::Instant;

use anyhow::{Context as _, Result};
use cvcl::{Context, FrameStream, Pipeline, Stage};
use opencv::core::{self, BORDER_DEFAULT, CMP_GT, CV_8UC3, CV_32F, Mat, Rect, Size};
use opencv::imgproc::{self, COLOR_BGR2GRAY};
use opencv::prelude::*;

const PHOTOGRAPH: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/assets/coffee.png");
const FRAME: Size = Size::new(1280, 720);
const FRAMES: i32 = 300;

/// The frames that each channel, and the stream, can hold.
const DEPTH: usize = 3;

fn main() -> Result<()> {
    let mut paths = std::env::args_os().skip(1);
    let photo = image::open(paths.next().unwrap_or(PHOTOGRAPH.into()))?;
    let (photo, mut scene) = (cvcl::mat_from_image(&photo.into_rgb8().into())?, Mat::default());
    imgproc::resize_def(&photo, &mut scene, FRAME + Size::new(FRAMES, FRAMES))?;

    let ctx = Context::from_opencv()?;
    let pipeline = edges(&ctx)?;
    // The first run builds the kernels, which should not be timed.
    pipeline.run(&ctx.zeros(FRAME, CV_8UC3)?, &mut Mat::default())?;

    let (stream, start) = (pipeline.stream(DEPTH)?, Instant::now());
    let ((to_device, frames), (to_consumer, results)) = (sync_channel(DEPTH), sync_channel(DEPTH));
    let producer = thread::spawn(move || produce(&scene, &to_device));
    let consumer = thread::spawn(move || consume(results));
    process(stream, frames, to_consumer)?;
    producer.join().expect("the producer panicked")?;
    let (edge_pixels, last) = consumer.join().expect("the consumer panicked")?;

    let rate = f64::from(FRAMES) / start.elapsed().as_secs_f64();
    println!("device: {}", ctx.device());
    println!("{FRAMES} frames of {}x{}, {rate:.0} frames a second", FRAME.width, FRAME.height);
    println!("{} edge pixels a frame", edge_pixels / i64::from(FRAMES));
    if let Some(path) = paths.next() {
        cvcl::image_from_mat(&last)?.save(path)?;
    }
    Ok(())
}

fn edges(ctx: &Context) -> cvcl::Result<Pipeline> {
    let frame = Stage::input(CV_8UC3)?;
    let gray = frame.cvt_color(COLOR_BGR2GRAY)?;
    let smooth = gray.gaussian_blur(Size::new(5, 5), 0.0, 0.0, BORDER_DEFAULT)?;
    let sobel = |dx, dy| smooth.sobel(CV_32F, dx, dy, 3, 1.0, 0.0, BORDER_DEFAULT);
    let mask = sobel(1, 0)?.magnitude(&sobel(0, 1)?)?.compare_scalar(50.0, CMP_GT)?;
    Pipeline::new(&[&frame], &mask, ctx)
}

/// Stands in for a camera or a decoder.
fn produce(scene: &Mat, frames: &SyncSender<Mat>) -> Result<()> {
    for n in 0..FRAMES {
        let frame = scene.roi(Rect::new(n, n, FRAME.width, FRAME.height))?.try_clone()?;
        frames.send(frame).ok().context("the stream has stopped")?;
    }
    Ok(())
}

fn process(mut stream: FrameStream, frames: Receiver<Mat>, results: SyncSender<Mat>) -> Result<()> {
    let pass_on = |stream: &mut FrameStream| -> Result<bool> {
        let mut result = Mat::default();
        let Some(outcome) = stream.pop_into(&mut result) else { return Ok(false) };
        outcome?;
        results.send(result).ok().context("the consumer has stopped")?;
        Ok(true)
    };
    for frame in frames {
        if stream.is_full() {
            pass_on(&mut stream)?;
        }
        stream.push(&frame)?;
    }
    while pass_on(&mut stream)? {}
    Ok(())
}

/// The count of all edge pixels, and the last mask.
fn consume(results: Receiver<Mat>) -> Result<(i64, Mat)> {
    results.into_iter().try_fold((0, Mat::default()), |(count, _), mask| {
        Ok((count + i64::from(core::count_non_zero(&mask)?), mask))
    })
}
