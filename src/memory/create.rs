//! New images that a context makes for its caller.

use opencv::core::{Size, UMat};

use super::image::Output;
use super::layout::Shape;
use super::pinned::{self, PinnedMat};
use crate::context::Context;
use crate::error::Result;

impl Context {
    /// A new `UMat` of zeros. Unlike OpenCV's, it is on the device or it is an error.
    #[track_caller]
    pub fn zeros(&self, size: Size, typ: i32) -> Result<UMat> {
        let shape = Shape::from_opencv(size, typ, "the new image")?;
        let mut image = UMat::new_def();
        self.job(|job| {
            let view = job.create(image.image_mut(), shape, &"the new image")?;
            job.transfers().fill(view.mem, shape.bytes(), 0)
        })?;
        Ok(image)
    }

    /// A [`PinnedMat`] of zeros. Making one is slow, so keep it from frame to frame.
    #[track_caller]
    pub fn pinned(&self, size: Size, typ: i32) -> Result<PinnedMat> {
        let shape = Shape::from_opencv(size, typ, pinned::ROLE)?;
        self.job(|job| PinnedMat::new(job.queue(), shape))
    }
}
