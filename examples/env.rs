//! One kernel file on OpenCV's context, and then on every device at once, each with its own queue.

use anyhow::Result;
use cvcl::{Env, Kernel, QueueOptions, Source, mat_from_image};
use opencv::core::{self, Mat, UMat};
use opencv::prelude::*;

const FILE: &str = "examples/levels.cl";

fn main() -> Result<()> {
    let photo = mat_from_image(&image::open("assets/camera.png")?)?;
    let mut env = Env::new(&[FILE], "-D OFFSET=40")?;
    println!("darkened to {:.1}", mean_after(env.kernel("darken")?, &photo)?);

    let mut work = Vec::new();
    for platform in cvcl::platforms()?.iter().filter(|own| own.preferred_device().is_some()) {
        let ctx = env.add_platform(platform)?;
        let first = env.add_program(ctx.program(Source::read(FILE)?).define("OFFSET", 20), None)?;
        for device in ctx.devices() {
            let options = QueueOptions { independent: true, ..Default::default() };
            work.push((env.add_queue(&ctx, device, options)?, first.clone(), photo.clone()));
        }
    }
    let threads = work.into_iter().map(|(queue, kernel, photo)| {
        std::thread::spawn(move || {
            let mean = queue.scope(|| mean_after(&kernel, &photo))??;
            anyhow::Ok(format!("brightened to {mean:.1} on {}", queue.device()))
        })
    });
    for thread in threads.collect::<Vec<_>>() {
        println!("{}", thread.join().expect("the thread does not panic")?);
    }
    for report in env.programs().iter().flat_map(|program| program.reports()) {
        println!("built for {} with {}", report.device, report.options);
    }
    Ok(())
}

/// OpenCV's calls and the kernel share the thread's present queue.
fn mean_after(kernel: &Kernel, photo: &Mat) -> Result<f64> {
    let mut image = UMat::new_def();
    photo.copy_to(&mut image)?;
    // SAFETY: both kernels guard their edges.
    unsafe { kernel.launch().read_write(&mut image).run()? };
    Ok(core::mean_def(&image)?[0])
}
