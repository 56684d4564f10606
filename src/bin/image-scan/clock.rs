//! Adds up where the time goes, for `--time`.

use std::fmt;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

#[derive(Debug, Clone, Copy)]
pub enum Phase {
    Open,
    Build,
    Guard,
    Decode,
    Upload,
    Kernels,
    Download,
    Encode,
}

const PHASES: [Phase; 8] = {
    use Phase::*;
    [Open, Build, Guard, Decode, Upload, Kernels, Download, Encode]
};

/// Each phase's total over all threads.
pub struct Clock {
    pub is_shown: bool,
    start: Instant,
    totals: Mutex<[Duration; PHASES.len()]>,
}

impl Clock {
    pub fn new(is_shown: bool) -> Self {
        Self { is_shown, start: Instant::now(), totals: Mutex::default() }
    }

    pub fn time<T>(&self, phase: Phase, work: impl FnOnce() -> T) -> T {
        let start = Instant::now();
        let result = work();
        self.add(phase, start.elapsed());
        result
    }

    pub fn add(&self, phase: Phase, time: Duration) {
        self.totals.lock()[phase as usize] += time;
    }
}

impl fmt::Display for Clock {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let row = |name: &str, time: Duration| {
            format!("{:<9}{:>10.2} ms", name.to_lowercase(), time.as_secs_f64() * 1e3)
        };
        for (phase, time) in PHASES.iter().zip(*self.totals.lock()) {
            writeln!(f, "{}", row(&format!("{phase:?}"), time))?;
        }
        f.write_str(&row("total", self.start.elapsed()))
    }
}
