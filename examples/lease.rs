//! Works on a device that no other process has leased. Start several at once:
//! `cargo run --example lease [SELECTOR]`.

use std::time::Duration;

use cvcl::{Error, Lease, mat_from_image, ops};

fn main() -> anyhow::Result<()> {
    let selector = std::env::args().nth(1).unwrap_or_else(|| "best".into());
    let lease = match Lease::take(&selector) {
        Err(busy @ Error::Busy { .. }) => {
            println!("Waiting, since {busy}");
            Lease::wait(&selector, Duration::from_secs(60))?
        }
        outcome => outcome?,
    };
    let ctx = lease.open()?;
    let photo = mat_from_image(&image::open("assets/camera.png")?)?;
    println!(
        "{} sums the photograph to {}",
        ctx.device(),
        ops::sum(&photo, ops::NO_MASK, &ctx)?[0]
    );
    Ok(())
}
