//! Threads that mix OpenCV's calls and ours for minutes: `cargo bench --bench stress -- --help`.

#[path = "../tests/stress/mix.rs"]
mod mix;
#[path = "../tests/support/mod.rs"]
mod support;

use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use clap::Parser;
use cvcl::Context;
use opencv::core::Size;

use mix::Mix;
use support::process::status_bytes;

#[derive(Parser)]
struct Options {
    /// How long to run.
    #[arg(long, default_value_t = 60)]
    seconds: u64,
    /// How many threads work at once.
    #[arg(long, default_value_t = 8)]
    threads: u64,
    /// A device selector [default: OpenCV's choice].
    #[arg(long)]
    device: Option<String>,
    /// How many random image sizes there are.
    #[arg(long, default_value_t = 40, value_parser = clap::value_parser!(u32).range(1..))]
    sizes: u32,
    /// Their longest side. From about 2500, some `Mat`s go to a GPU through pinned memory.
    #[arg(long, default_value_t = 700, value_parser = clap::value_parser!(i32).range(1..=2900))]
    side: i32,
    /// The seed of the sizes and of each thread's choices.
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// Passed by `cargo bench`.
    #[arg(long, hide = true)]
    bench: bool,
}

fn main() -> Result<()> {
    let options = Options::parse();
    let ctx = options.device.as_deref().map_or_else(Context::from_opencv, Context::open)?;
    let mut random = fastrand::Rng::with_seed(options.seed);
    let mut side = || random.i32(1..=options.side);
    let mix = Mix::new((0..options.sizes).map(|_| Size::new(side(), side())).collect(), &ctx)?;

    println!("{}\nseconds     rounds  checked pixels  wrong pixels  resident MiB", ctx.device());
    let (start, length) = (Instant::now(), Duration::from_secs(options.seconds));
    let report = || {
        let [rounds, checked, wrong] =
            [&mix.rounds, &mix.checked, &mix.wrong].map(|n| n.load(Relaxed));
        let (seconds, resident) = (start.elapsed().as_secs(), status_bytes("VmRSS"));
        let resident = resident.map_or("unknown".into(), |bytes| (bytes >> 20).to_string());
        println!("{seconds:7} {rounds:10} {checked:15} {wrong:13} {resident:>13}");
    };
    thread::scope(|scope| {
        let spawn = |_| {
            let (mix, seed) = (&mix, random.u64(..));
            scope.spawn(move || mix.run(seed, || start.elapsed() < length))
        };
        let threads: Vec<_> = (0..options.threads).map(spawn).collect();
        for _ in 1..20 {
            thread::sleep(length / 20);
            report();
        }
        threads.into_iter().try_for_each(|thread| thread.join().expect("a thread panicked"))
    })?;
    mix.empty_mailbox()?;
    report();
    ensure!(mix.wrong.load(Relaxed) == 0, "some pixels were wrong");
    Ok(())
}
