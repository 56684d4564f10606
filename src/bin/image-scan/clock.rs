//! Adds up where the time goes, for `--time`.

use std::fmt;
use std::time::{Duration, Instant};

/// Each phase's total, in the order of first use.
#[derive(Default)]
pub struct Clock(Vec<(&'static str, Duration)>);

impl Clock {
    pub fn time<T>(&mut self, phase: &'static str, work: impl FnOnce() -> T) -> T {
        let start = Instant::now();
        let result = work();
        match self.0.iter_mut().find(|(name, _)| *name == phase) {
            Some((_, total)) => *total += start.elapsed(),
            None => self.0.push((phase, start.elapsed())),
        }
        result
    }
}

impl fmt::Display for Clock {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let row =
            |phase, time: Duration| format!("{phase:<9}{:>10.2} ms", time.as_secs_f64() * 1e3);
        self.0.iter().try_for_each(|&(phase, time)| writeln!(f, "{}", row(phase, time)))?;
        f.write_str(&row("total", self.0.iter().map(|(_, time)| time).sum()))
    }
}
