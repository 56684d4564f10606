//! One image's way over the device.

use anyhow::{Result, ensure};
use cvcl::{Context, ops};
use opencv::core::{Mat, Rect, UMat};
use opencv::prelude::*;

use crate::alpha::LastChannel;
use crate::clock::{Clock, Phase};

/// The work on the device, between upload and download.
pub trait Processor: Send {
    /// Returns once the device has finished, so that `clock` has the true time.
    fn process<'a>(&'a mut self, image: &'a UMat, ctx: &Context, clock: &Clock)
    -> Result<&'a UMat>;

    /// What the result's last channel holds, given the source's.
    fn last_channel(&self, source: LastChannel) -> LastChannel {
        source
    }
}

/// A processor with its device image. It takes one image at a time.
pub struct RoundTrip<P> {
    processor: P,
    source: UMat,
}

impl<P: Processor> RoundTrip<P> {
    pub fn new(processor: P) -> Self {
        Self { processor, source: UMat::new_def() }
    }

    pub fn processor(&self) -> &P {
        &self.processor
    }

    pub fn run(
        &mut self,
        image: &Mat,
        result: &mut Mat,
        roi: Option<Rect>,
        ctx: &Context,
        clock: &Clock,
    ) -> Result<()> {
        let region = clock.time(Phase::Upload, || self.upload(image, roi, ctx))?;
        let done = self.processor.process(&region, ctx, clock)?;
        Ok(clock.time(Phase::Download, || ops::copy(done, result, ctx))?)
    }

    /// The whole image goes to the device even for a region, so that its surroundings can be read.
    fn upload(&mut self, host: &Mat, roi: Option<Rect>, ctx: &Context) -> Result<UMat> {
        let (cols, rows) = (host.cols(), host.rows());
        let roi @ Rect { x, y, width, height } = roi.unwrap_or(Rect::new(0, 0, cols, rows));
        ensure!(
            width <= cols - x && height <= rows - y,
            "the region {x},{y},{width},{height} reaches outside the {cols}x{rows} image"
        );
        ops::copy(host, &mut self.source, ctx)?;
        ctx.finish()?;
        // This shares the buffer; it copies no pixels.
        let mut region = UMat::new_def();
        self.source.roi(roi)?.assign_to_def(&mut region)?;
        Ok(region)
    }
}
