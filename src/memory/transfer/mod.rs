//! Copies and fills, between views and to and from the host.

mod commands;
mod mapped;
mod pieces;

use cl3::memory::CL_MAP_READ;
use commands::read_or_write;
use opencv::core::Mat;
use opencv::prelude::*;

use super::direction::Direction;
use super::image::{DESTINATION, Image, SOURCE};
use super::layout::{Layout, Shape, unequal_ends};
use super::pinned_ranges::is_pinned;
use super::queue_ref::QueueRef;
use super::scratch::Scratch;
use super::view::{MemRef, View};
use crate::error::Result;

/// How pixels cross between the host and a device.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Route {
    Driver,
    Mapped,
    InPieces,
}

/// Moves bytes on a job's queue, through its scratch memory where that is faster.
pub(crate) struct Transfers<'a>(pub(super) &'a Scratch<'a>);

impl Transfers<'_> {
    fn queue(&self) -> QueueRef<'_> {
        self.0.queue
    }

    /// Sets the first `bytes` of a buffer.
    pub fn fill(&self, mem: MemRef<'_>, bytes: usize, value: u8) -> Result<()> {
        commands::fill(self.queue(), mem, bytes, value)
    }

    /// Copies between views of one shape that do not overlap.
    pub fn copy(&self, from: &View, to: &View) -> Result<()> {
        commands::copy(self.queue(), from, to)
    }

    /// Like [`upload`](Self::upload) by [`Route::Driver`], without waiting.
    ///
    /// # Safety
    /// The pixels of `mat` last until the queue has got past this command.
    pub(super) unsafe fn start_upload(&self, mat: &Mat, to: &View) -> Result<()> {
        let layout = Image::Host(mat).expect_layout(to.shape(), SOURCE)?;
        let data = mat.data().cast_mut();
        // SAFETY: the image holds that layout, is only read, and outlasts the command.
        unsafe { read_or_write(self.queue(), to, data, &layout, Direction::ToDevice, false) }
    }

    /// Sends `mat` to a view of its shape.
    pub fn upload(&self, mat: &Mat, to: &View) -> Result<()> {
        let layout = Image::Host(mat).expect_layout(to.shape(), SOURCE)?;
        // SAFETY: the image holds that layout, which has the view's shape.
        unsafe { self.transfer(to, mat.data().cast_mut(), &layout, Direction::ToDevice) }
    }

    /// Fetches a view into a `mat` that holds its shape.
    pub fn download(&self, from: &View, mat: &mut Mat) -> Result<()> {
        let layout = Image::Host(mat).expect_layout(from.shape(), DESTINATION)?;
        // SAFETY: the image is ours to write and holds that layout, which has the view's shape.
        unsafe { self.transfer(from, mat.data_mut(), &layout, Direction::ToHost) }
    }

    /// Fills a view with packed bytes.
    pub fn send(&self, bytes: &[u8], to: &View) -> Result<()> {
        let layout = to.shape().packed();
        if bytes.len() != layout.end() {
            return Err(unequal_ends(&format_args!("{} bytes", bytes.len()), to.shape(), SOURCE));
        }
        // SAFETY: the bytes are as many as the view's, and are only read.
        unsafe { self.transfer(to, bytes.as_ptr().cast_mut(), &layout, Direction::ToDevice) }
    }

    /// The bytes of a view, packed.
    pub fn fetch(&self, from: &View) -> Result<Vec<u8>> {
        let mut bytes = vec![0; from.shape().bytes()];
        let layout = from.shape().packed();
        // SAFETY: the vector is ours, and holds the view's packed shape.
        unsafe { self.transfer(from, bytes.as_mut_ptr(), &layout, Direction::ToHost) }?;
        Ok(bytes)
    }

    /// A driver may work on a private copy of lent memory; mapping it brings the result back.
    pub(super) fn publish_to_host(&self, mem: MemRef<'_>, bytes: usize) -> Result<()> {
        let mapped = self.queue().map(mem, bytes, CL_MAP_READ, false)?;
        // SAFETY: the mapping has just been made, and is never used.
        unsafe { self.queue().unmap(mem, mapped) }
    }

    /// A driver stages ordinary memory on one core, and sends a region a row at a time.
    pub(super) fn route(&self, data: *const u8, shape: Shape) -> Route {
        if !self.queue().is_across_a_bus()
            || shape.slices.is_some()
            || shape.row_bytes() > pieces::PIECE_BYTES
            || is_pinned(data)
        {
            Route::Driver
        } else if shape.bytes() <= mapped::MOST_BYTES {
            Route::Mapped
        } else {
            Route::InPieces
        }
    }

    /// # Safety
    /// `data` holds `layout`, whose shape is the view's, and is writable for `ToHost`.
    pub(super) unsafe fn transfer(
        &self,
        view: &View,
        data: *mut u8,
        layout: &Layout,
        direction: Direction,
    ) -> Result<()> {
        let (queue, step) = (self.queue(), layout.step);
        // SAFETY: `data` holds `layout`, and every route is done with it when it returns. Those
        // that take only its step are chosen only for flat images.
        unsafe {
            match self.route(data, layout.shape) {
                Route::Driver => read_or_write(queue, view, data, layout, direction, true),
                Route::Mapped => mapped::transfer(self.0, view, data, step, direction),
                Route::InPieces => pieces::transfer(queue, view, data, step, direction),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use opencv::core::{CV_8UC1, CV_16UC1, Scalar};

    use super::*;
    use crate::Context;
    use crate::memory::copy_in_parallel;
    use crate::pixel::PixelType;

    #[test]
    fn copies_between_unequal_shapes_are_refused() {
        let filled = |rows, typ| Mat::new_rows_cols_with_default(rows, 8, typ, Scalar::all(7.0));
        let ctx = Context::from_opencv().unwrap();
        ctx.job(|job| {
            let view = job.scratch.image(Shape::new(6, 8, PixelType::BYTE), SOURCE)?;
            let others = [filled(5, CV_8UC1)?, filled(7, CV_8UC1)?, filled(6, CV_16UC1)?];
            for mut other in others {
                let before = other.data_bytes()?.to_vec();
                let shape = Image::Host(&other).flat_shape(SOURCE)?;
                let other_view = job.scratch.image(shape, SOURCE)?;
                for outcome in [
                    job.transfers().download(&view, &mut other),
                    job.transfers().upload(&other, &view),
                    job.transfers().send(&before, &view),
                    job.transfers().copy(&view, &other_view),
                    job.transfers().copy(&other_view, &view),
                    copy_in_parallel(&filled(6, CV_8UC1)?, &mut other),
                ] {
                    assert!(outcome.unwrap_err().to_string().contains("8x6 8UC1"), "{shape}");
                }
                assert_eq!(other.data_bytes()?, before);
            }
            Ok(())
        })
        .unwrap();
    }
}
