//! Copies within host memory, on several cores.

use std::cell::Cell;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use opencv::core::Mat;
use opencv::prelude::*;
use rayon_core::{ThreadPool, ThreadPoolBuilder, Yield};

use super::image::Input;
use super::job::{DESTINATION, SOURCE};
use super::layout::Shape;
use crate::error::Result;

const BAND_BYTES: usize = 128 << 10;
/// Less than this is copied sooner than another thread wakes.
const BYTES_PER_HELPER: usize = 1 << 20;
/// About as long as the bus takes over a piece.
const STAY_AWAKE: Duration = Duration::from_micros(500);

static HELPERS: LazyLock<Option<ThreadPool>> = LazyLock::new(|| {
    let threads = std::thread::available_parallelism().map_or(1, |cores| cores.get().min(8)) - 1;
    let pool =
        ThreadPoolBuilder::new().num_threads(threads).thread_name(|n| format!("cvcl-copy-{n}"));
    (threads > 0).then(|| pool.build().ok()).flatten()
});

/// Copies between 2-D images of one shape.
pub(crate) fn copy_in_parallel(from: &Mat, to: &mut Mat) -> Result<()> {
    let (source, destination) = (from.image().layout(SOURCE)?, to.image().layout(DESTINATION)?);
    assert_eq!(source.shape, destination.shape);
    let (from, to) = ((from.data().cast_mut(), source.step), (to.data_mut(), destination.step));
    // SAFETY: each image holds its layout.
    unsafe { copy_rows(from, to, source.shape) };
    Ok(())
}

/// Each side is its first row and its step. One core cannot keep up with the bus.
///
/// # Safety
/// Both hold the rows of `shape`, and nothing else is using those of `to`.
pub(super) unsafe fn copy_rows(from: (*mut u8, usize), to: (*mut u8, usize), shape: Shape) {
    let ([from, to], bytes) =
        ([from, to].map(|(data, step)| (data as usize, step)), shape.row_bytes());
    let (band, counts) = (BAND_BYTES.div_ceil(bytes), Arc::new([0, 0].map(AtomicUsize::new)));
    let work = move |[taken, copied]: &[AtomicUsize; 2]| {
        while let top = taken.fetch_add(band, Ordering::Relaxed)
            && top < shape.rows
        {
            for y in top..shape.rows.min(top + band) {
                let (from, to) = ((from.0 + y * from.1) as *const u8, (to.0 + y * to.1) as *mut u8);
                // SAFETY: the row lies inside both, one thread alone writes it, and the caller
                // waits for every band that was taken.
                unsafe { std::ptr::copy(from, to, bytes) };
            }
            copied.fetch_add(band, Ordering::Release);
        }
    };
    // The caller starts at once, and never waits for a helper to wake: a late one finds no work.
    let wanted = shape.bytes() / BYTES_PER_HELPER;
    if wanted > 0
        && let Some(pool) = &*HELPERS
    {
        let shared = counts.clone();
        pool.spawn(move || {
            for _ in 1..wanted.min(pool.current_num_threads()) {
                let shared = shared.clone();
                pool.spawn(move || help(|| work(&shared)));
            }
            help(|| work(&shared));
        });
    }
    work(&counts);
    while counts[1].load(Ordering::Acquire) < shape.rows {
        std::thread::yield_now();
    }
}

/// A helper that slept between the pieces of one transfer would wake too late for each.
fn help(work: impl FnOnce()) {
    thread_local!(static IS_WAITING: Cell<bool> = const { Cell::new(false) });
    work();
    if IS_WAITING.replace(true) {
        return;
    }
    let mut last_work = Instant::now();
    while last_work.elapsed() < STAY_AWAKE {
        match rayon_core::yield_now() {
            Some(Yield::Executed) => last_work = Instant::now(),
            _ => std::hint::spin_loop(),
        }
    }
    IS_WAITING.set(false);
}
