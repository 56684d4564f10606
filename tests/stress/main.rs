//! The library under load: many threads, and too little memory.

#[cfg(target_os = "linux")]
mod memory;
mod mix;
#[path = "../support/mod.rs"]
mod support;

use std::sync::atomic::Ordering::Relaxed;

use opencv::core::Size;
use support::process::in_both_memory_modes;

#[test]
fn threads_mix_opencvs_calls_and_ours() {
    in_both_memory_modes(|ctx| {
        // OpenCV rounds these to grids of one width, which PoCL needs when queues share a kernel.
        let mix = &mix::Mix::new(vec![Size::new(131, 67), Size::new(64, 200)], ctx)?;
        std::thread::scope(|scope| {
            for seed in 0..8 {
                scope.spawn(move || mix.run(seed, || mix.rounds.load(Relaxed) < 600).unwrap());
            }
        });
        mix.empty_mailbox()?;
        assert!(mix.checked.load(Relaxed) > 1_000_000);
        assert_eq!(mix.wrong.load(Relaxed), 0);
        Ok(())
    });
}
