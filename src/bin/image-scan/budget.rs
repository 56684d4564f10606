//! Refuses images that are too large, and bounds the memory of those in progress.

use anyhow::{Result, ensure};
use parking_lot::{Condvar, Mutex};

use crate::files::Header;

/// Kernels address an image with `int`.
const LARGEST_IMAGE: u64 = 2032 << 20;

/// The decoded bytes of all images in progress, unless there is only one.
const BUDGET: u64 = 1 << 30;

pub struct MemoryBudget {
    max_megapixels: u32,
    in_progress: Mutex<u64>,
    freed: Condvar,
}

/// One image's share of the budget.
pub struct Share<'a> {
    of: &'a MemoryBudget,
    bytes: u64,
}

impl MemoryBudget {
    pub fn new(max_megapixels: u32) -> Self {
        Self { max_megapixels, in_progress: Mutex::new(0), freed: Condvar::new() }
    }

    /// Waits until the budget has room.
    pub fn admit(&self, Header { cols, rows, pixel_bytes }: Header) -> Result<Share<'_>> {
        let (pixels, most) = (cols.saturating_mul(rows), self.max_megapixels);
        let bytes = pixels.saturating_mul(pixel_bytes);
        ensure!(pixels > 0, "the image is empty ({cols}x{rows})");
        ensure!(
            pixels <= u64::from(most) * 1_000_000,
            "the image is {cols}x{rows}, past the limit of {most} megapixels; raise it with \
             --max-megapixels"
        );
        ensure!(
            bytes <= LARGEST_IMAGE,
            "the image is {cols}x{rows} and needs {} MiB, past the limit of 2032 MiB; cut it into tiles",
            bytes >> 20
        );
        let mut in_progress = self.in_progress.lock();
        self.freed.wait_while(&mut in_progress, |used| *used > 0 && *used + bytes > BUDGET);
        *in_progress += bytes;
        Ok(Share { of: self, bytes })
    }
}

impl Drop for Share<'_> {
    fn drop(&mut self) {
        *self.of.in_progress.lock() -= self.bytes;
        self.of.freed.notify_all();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn large_images_take_turns_and_small_ones_do_not() {
        let budget = MemoryBudget::new(600);
        let square = |side| Header { cols: side, rows: side, pixel_bytes: 3 };
        drop([(); 20].map(|()| budget.admit(square(4000)).unwrap()));
        std::thread::scope(|threads| {
            for _ in 0..4 {
                threads.spawn(|| {
                    for _ in 0..200 {
                        let share = budget.admit(square(20_000)).unwrap();
                        std::thread::yield_now();
                        assert_eq!(*budget.in_progress.lock(), share.bytes);
                    }
                });
            }
        });
    }
}
