//! The clock.

use std::collections::HashMap;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use cvcl::Context;
use opencv::core::Size;

const BATCHES: usize = 9;
/// A call slower than a whole batch should be is timed only this often.
const SLOW_BATCHES: usize = 3;
const CALLS_PER_BATCH: usize = 64;
/// Slow calls get shorter batches.
const BATCH_TIME: Duration = Duration::from_millis(25);

/// Microseconds a call: the median of batches that are queued whole and awaited once. `call` is
/// given the number of a set of buffers, and each set is used once before the clock starts.
pub fn per_call(
    ctx: &Context,
    sets: usize,
    mut call: impl FnMut(usize) -> Result<()>,
) -> Result<f64> {
    let mut order = (0..sets).cycle();
    let mut batch = |calls: usize| -> Result<f64> {
        let start = Instant::now();
        order.by_ref().take(calls).try_for_each(&mut call)?;
        ctx.finish()?;
        Ok(micros(start) / calls as f64)
    };
    batch(sets)?;
    let calls = (BATCH_TIME.as_micros() as f64 / batch(1)?) as usize;
    let batches = if calls == 0 { SLOW_BATCHES } else { BATCHES };
    Ok(median((0..batches).map(|_| batch(calls.clamp(1, CALLS_PER_BATCH))).collect::<Result<_>>()?))
}

pub fn micros(since: Instant) -> f64 {
    since.elapsed().as_secs_f64() * 1e6
}

pub fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// NPP's and CUB's microseconds a call, by row name.
pub fn nvidia(program: &Path, size: Size) -> Result<HashMap<String, f64>> {
    let output =
        Command::new(program).args([size.width, size.height].map(|n| n.to_string())).output()?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let text = String::from_utf8(output.stdout)?;
    let mut fastest = HashMap::new();
    for (name, time) in text.lines().filter_map(|line| line.split_once('\t')) {
        let best = fastest.entry(name.to_string()).or_insert(f64::INFINITY);
        *best = time.parse::<f64>()?.min(*best);
    }
    Ok(fastest)
}
