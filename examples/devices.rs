//! Lists every platform and device, then opens the one that a selector names:
//! `cargo run --example devices [SELECTOR]`.

use cvcl::Context;

fn main() -> anyhow::Result<()> {
    let selector = std::env::args().nth(1).unwrap_or_else(|| "best".into());
    let platforms = cvcl::platforms()?;
    for platform in &platforms {
        println!("{platform:#}");
        for (number, device) in (platform.device_offset..).zip(&platform.devices) {
            println!("Device {number}: {device:#}");
        }
    }
    for (rank, device) in (1..).zip(cvcl::select(&platforms, &selector)?) {
        println!("Choice {rank} for `{selector}`: {device}");
    }
    println!("OpenCV now uses {}", Context::open(&selector)?.device());
    Ok(())
}
