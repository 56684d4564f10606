//! The document chain from host frames to host results.

use std::time::Instant;

use anyhow::{Result, ensure};
use cvcl::{Context, FrameStream};
use opencv::core::{CV_8UC3, Mat, Size};
use opencv::prelude::*;

use crate::chains::document_pipeline;
use crate::measure::{median, micros, per_call};
use crate::report::Report;
use crate::workload::{Content, Workload};

const DEPTH: usize = 3;
/// Enough frames, in rotation, that no cache holds them.
const FRAMES: usize = 8;
const FRAMES_PER_BATCH: usize = 48;

/// Microseconds a frame, from an empty stream to an empty one.
fn per_frame(
    stream: &mut FrameStream,
    mut push: impl FnMut(&mut FrameStream, usize) -> cvcl::Result<()>,
    mut pop: impl FnMut(&mut FrameStream) -> Option<cvcl::Result<()>>,
) -> Result<f64> {
    let mut batch = || {
        let start = Instant::now();
        for n in 0..FRAMES_PER_BATCH {
            if stream.is_full() {
                pop(stream).transpose()?;
            }
            push(stream, n % FRAMES)?;
        }
        while pop(stream).transpose()?.is_some() {}
        Ok(micros(start) / FRAMES_PER_BATCH as f64)
    };
    batch()?;
    Ok(median((0..5).map(|_| batch()).collect::<Result<_>>()?))
}

pub fn time(ctx: &Context, size: Size, report: &mut Report) -> Result<()> {
    let frame = Workload { size, region: false, content: Content::Photograph, on_host: false }
        .image(size, CV_8UC3)?;
    let (frames, pipeline) = (vec![frame; FRAMES], document_pipeline(ctx)?);
    let (mut expected, mut result) = (Mat::default(), Mat::default());
    let mut figure = |name: &str, time| {
        report.figure(&format!("{}x{} document, {name}", size.width, size.height), time, "us");
    };
    figure(
        "Mat to Mat, one at a time",
        per_call(ctx, FRAMES, |n| Ok(pipeline.run(&frames[n], &mut expected)?))?,
    );

    let stream = &mut pipeline.stream(DEPTH)?;
    let copied = per_frame(stream, |to, n| to.push(&frames[n]), |from| from.pop_into(&mut result))?;
    figure("Mat to Mat, streamed", copied);
    ensure!(result.data_bytes()? == expected.data_bytes()?, "a streamed result is wrong");

    // Every slot now holds the frame, as if a decoder had written it there.
    let in_place = |to: &mut FrameStream, _| to.push_with(size, |_| Ok(()));
    figure(
        "pinned to pinned, streamed",
        per_frame(stream, in_place, |from| Some(from.pop()?.map(drop)))?,
    );
    Ok(())
}
