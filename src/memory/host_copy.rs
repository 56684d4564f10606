//! Copies within host memory, on several cores.

use std::ffi::c_void;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use opencv::core::Mat;
use opencv::prelude::*;
use parking_lot::RwLock;
use rayon_core::{ThreadPool, ThreadPoolBuilder};

use super::direction::Direction;
use super::image::{DESTINATION, Input, SOURCE};
use super::layout::Shape;
use crate::error::Result;

const MOST_THREADS: usize = 12;
const BYTES_PER_THREAD: usize = 32 << 10;
const BANDS: usize = 16;
const CACHED_BYTES: usize = 1 << 20;

/// A helper waits this long for the next copy, and as long again as a slow bus needs for the last.
const STAY_AWAKE: Duration = Duration::from_micros(150);
const BUS_BYTES_PER_MICROSECOND: usize = 8000;
const LONGEST_PIECE: Duration = Duration::from_millis(1);

static HELPERS: LazyLock<Option<ThreadPool>> = LazyLock::new(|| {
    let threads =
        std::thread::available_parallelism().map_or(1, |cores| cores.get().min(MOST_THREADS)) - 1;
    let pool =
        ThreadPoolBuilder::new().num_threads(threads).thread_name(|n| format!("cvcl-copy-{n}"));
    (threads > 0).then(|| pool.build().ok()).flatten()
});

/// The copy that helpers join, how many there have been, and the helpers that are looking for one.
static LATEST: RwLock<Option<Arc<Task>>> = RwLock::new(None);
static POSTED: AtomicUsize = AtomicUsize::new(0);
static AWAKE: AtomicUsize = AtomicUsize::new(0);

/// Copies a 2-D image into one that holds its shape. They may overlap.
pub(crate) fn copy_in_parallel(from: &Mat, to: &mut Mat) -> Result<()> {
    let source = from.image().flat_layout(SOURCE)?;
    let destination = to.image().expect_layout(source.shape, DESTINATION)?;
    let (first, other) = (from.data() as usize, to.data() as usize);
    if first < other + destination.end() && other < first + source.end() {
        return copy_in_parallel(&from.try_clone()?, to);
    }
    let (from, to) = ((from.data().cast_mut(), source.step), (to.data_mut(), destination.step));
    // SAFETY: each image holds its layout, apart from the other.
    unsafe { copy_rows(from, to, source.shape, Direction::ToHost) };
    Ok(())
}

/// Each side is its first row and its step. One core cannot keep up with the bus.
///
/// Another thread may be writing part of `from`, as [around a region](super::surroundings). So
/// Rust code never loads those bytes, and each arrives with its old value or its new one.
///
/// # Safety
/// Both hold the rows of `shape`, they share no byte, and nothing else is using those of `to`.
pub(super) unsafe fn copy_rows(
    from: (*mut u8, usize),
    to: (*mut u8, usize),
    shape: Shape,
    direction: Direction,
) {
    let (bytes, mut row_bytes) = (shape.bytes(), shape.row_bytes());
    let [mut from, mut to] = [from, to].map(|(data, step)| (data as usize, step));
    let band_bytes = (bytes / BANDS).next_power_of_two().clamp(8 << 10, 128 << 10);
    if shape.rows == 1 || [from.1, to.1] == [row_bytes; 2] {
        (row_bytes, from.1, to.1) = (band_bytes, band_bytes, band_bytes);
    }
    let (band, [joined, taken, copied]) = (band_bytes.div_ceil(row_bytes), Default::default());
    // The caller may well read a small result next, and short rows fill few whole lines.
    let skips_caches =
        row_bytes >= 256 && (direction == Direction::ToDevice || bytes >= CACHED_BYTES);
    let helpers = (bytes / BYTES_PER_THREAD).saturating_sub(1);
    let task =
        Task { from, to, bytes, row_bytes, band, skips_caches, helpers, joined, taken, copied };
    match (helpers > 0).then(|| HELPERS.as_ref()).flatten() {
        Some(pool) => share(Arc::new(task), pool),
        None => task.work(),
    }
}

/// One copy, which threads take a band of rows at a time. Its last row may be short.
struct Task {
    from: (usize, usize),
    to: (usize, usize),
    bytes: usize,
    row_bytes: usize,
    band: usize,
    skips_caches: bool,
    helpers: usize,
    joined: AtomicUsize,
    taken: AtomicUsize,
    copied: AtomicUsize,
}

impl Task {
    fn rows(&self) -> usize {
        self.bytes.div_ceil(self.row_bytes)
    }

    fn work(&self) {
        let Self { from, to, bytes, row_bytes, band, .. } = *self;
        let copy = if self.skips_caches { copy_past_caches } else { copy_unseen };
        while let top = self.taken.fetch_add(band, Ordering::Relaxed)
            && top < self.rows()
        {
            for y in top..self.rows().min(top + band) {
                let (from, to) = ((from.0 + y * from.1) as *const u8, (to.0 + y * to.1) as *mut u8);
                // SAFETY: the row lies inside both, one thread alone writes it, and `copy_rows`
                // waits for every band that was taken.
                unsafe { copy(from, to, row_bytes.min(bytes - y * row_bytes)) };
            }
            #[cfg(target_arch = "x86_64")]
            // SAFETY: every x86-64 processor has SSE.
            unsafe {
                std::arch::x86_64::_mm_sfence()
            };
            self.copied.fetch_add(band, Ordering::Release);
        }
    }
}

/// The caller starts at once, and never waits for a helper to wake: a late one finds no work.
fn share(task: Arc<Task>, pool: &'static ThreadPool) {
    *LATEST.write() = Some(task.clone());
    POSTED.fetch_add(1, Ordering::Release);
    let wanted = task.helpers.min(pool.current_num_threads());
    let asleep = wanted.saturating_sub(AWAKE.fetch_max(wanted, Ordering::Relaxed));
    if asleep > 0 {
        pool.spawn(move || {
            (1..asleep).for_each(|_| pool.spawn(help));
            help();
        });
    }
    task.work();
    while task.copied.load(Ordering::Acquire) < task.rows() {
        std::thread::yield_now();
    }
}

/// A helper that slept between the copies of one call would wake too late for each.
fn help() {
    let (mut seen, mut bedtime) = (0, Instant::now() + STAY_AWAKE);
    while Instant::now() < bedtime {
        let posted = POSTED.load(Ordering::Acquire);
        if std::mem::replace(&mut seen, posted) == posted {
            std::thread::yield_now();
            continue;
        }
        let task = LATEST.read().clone();
        // Those that are not needed go to sleep.
        if let Some(task) = task
            && task.joined.fetch_add(1, Ordering::Relaxed) < task.helpers
        {
            task.work();
            let on_the_bus = Duration::from_micros((task.bytes / BUS_BYTES_PER_MICROSECOND) as u64);
            bedtime = bedtime.max(Instant::now() + STAY_AWAKE + on_the_bus.min(LONGEST_PIECE));
        }
    }
    AWAKE.fetch_sub(1, Ordering::Relaxed);
}

/// C's `memcpy`, through a pointer that hides it from the compiler, which would otherwise take the
/// call for Rust's own loads and assume that no write races with them.
///
/// # Safety
/// Both hold `bytes` and share none, and nothing else is using those of `to`.
unsafe fn copy_unseen(from: *const u8, to: *mut u8, bytes: usize) {
    type Copy = unsafe extern "C" fn(*mut c_void, *const c_void, usize) -> *mut c_void;
    unsafe extern "C" {
        fn memcpy(to: *mut c_void, from: *const c_void, bytes: usize) -> *mut c_void;
    }
    static MEMCPY: Copy = memcpy;
    // SAFETY: the static is never written, and the caller vouches for the ranges.
    unsafe { (&raw const MEMCPY).read_volatile()(to.cast(), from.cast(), bytes) };
}

/// A device reads from memory faster than from the cores' caches, and a store that goes straight
/// there need not load its line first.
///
/// # Safety
/// As for `copy_unseen`, and a store fence comes before any other use of those bytes.
unsafe fn copy_past_caches(from: *const u8, to: *mut u8, bytes: usize) {
    const LINE: usize = 64;
    let head = to.align_offset(LINE).min(bytes);
    let end = if cfg!(target_arch = "x86_64") { bytes - (bytes - head) % LINE } else { head };
    // SAFETY: the three parts make up the caller's range, and the middle one is aligned in `to`.
    unsafe {
        copy_unseen(from, to, head);
        #[cfg(target_arch = "x86_64")]
        for at in (head..end).step_by(LINE) {
            std::arch::asm!(
                "movdqu {a}, [{from}]",
                "movdqu {b}, [{from} + 16]",
                "movdqu {c}, [{from} + 32]",
                "movdqu {d}, [{from} + 48]",
                "movntdq [{to}], {a}",
                "movntdq [{to} + 16], {b}",
                "movntdq [{to} + 32], {c}",
                "movntdq [{to} + 48], {d}",
                from = in(reg) from.add(at),
                to = in(reg) to.add(at),
                a = out(xmm_reg) _,
                b = out(xmm_reg) _,
                c = out(xmm_reg) _,
                d = out(xmm_reg) _,
                options(nostack, preserves_flags),
            );
        }
        copy_unseen(from.add(end), to.add(end), bytes - end);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::pixel::PixelType;

    #[test]
    fn threads_that_copy_at_once_each_get_their_rows_and_keep_the_gaps() {
        let copy_some = |seed| {
            let mut random = fastrand::Rng::with_seed(seed);
            for _ in 0..60 {
                let longest = random.choice([4, 300, 5000, 200_000]).unwrap();
                let cols = random.usize(1..longest);
                let most_rows = random.choice([200_000, 1_500_000]).unwrap() / cols;
                let rows = random.usize(1..=most_rows);
                let steps = [0; 2].map(|_| cols + random.choice([0, 0, 1, 64]).unwrap());
                let direction = random.choice([Direction::ToDevice, Direction::ToHost]).unwrap();
                let (mut from, mut to) = (vec![0; rows * steps[0]], vec![7; rows * steps[1] + 1]);
                random.fill(&mut from);
                let ends = [(from.as_mut_ptr(), steps[0]), (to[1..].as_mut_ptr(), steps[1])];
                let shape = Shape::new(rows, cols, PixelType::BYTE);
                // SAFETY: both vectors hold every row.
                unsafe { copy_rows(ends[0], ends[1], shape, direction) };
                for (from, to) in from.chunks(steps[0]).zip(to[1..].chunks(steps[1])) {
                    assert!(from[..cols] == to[..cols], "{shape} with steps {steps:?}");
                    assert!(to[cols..].iter().all(|&byte| byte == 7));
                }
                assert_eq!(to[0], 7);
            }
        };
        std::thread::scope(|scope| {
            (0..3).for_each(|seed| drop(scope.spawn(move || copy_some(seed))))
        });
    }
}
