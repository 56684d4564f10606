//! Costs that the rows leave out: transfers, allocation, builds and memory.

use std::process::Command;
use std::time::Instant;

use anyhow::{Context as _, Result, ensure};
use cvcl::{Context, ops};
use opencv::core::{CV_8UC3, Mat, Size, UMat};
use opencv::prelude::*;

use crate::launches::{INVERT, images};
use crate::measure::{median, micros, per_call};
use crate::report::Report;
use crate::workload::{Content, Workload};

pub fn time(ctx: &Context, device: Option<&str>, report: &mut Report) -> Result<()> {
    builds(device, report)?;
    if cfg!(target_os = "linux") { memory(ctx, report) } else { Ok(()) }
}

pub fn transfers(ctx: &Context, size: Size, report: &mut Report) -> Result<()> {
    let host = Workload { size, region: false, content: Content::Noise, on_host: false }
        .image(size, CV_8UC3)?;
    let (mut device, mut back) = (UMat::new_def(), Mat::default());
    let mut time = |name: &str, call: &mut dyn FnMut() -> Result<()>| -> Result<()> {
        report.figure(
            &format!("{}x{} 8UC3: {name}", size.width, size.height),
            per_call(ctx, 1, |_| call())?,
            "us",
        );
        Ok(())
    };
    time("upload, OpenCV", &mut || Ok(host.copy_to(&mut device)?))?;
    time("upload, cvcl", &mut || Ok(ops::copy(&host, &mut device, ctx)?))?;
    time("download, OpenCV", &mut || Ok(device.copy_to(&mut back)?))?;
    time("download, cvcl", &mut || Ok(ops::copy(&device, &mut back, ctx)?))?;
    let mut pinned = ctx.pinned(size, CV_8UC3)?;
    time("download, cvcl, pinned", &mut || Ok(ops::copy(&device, &mut pinned, ctx)?))?;
    time("upload, cvcl, pinned", &mut || Ok(ops::copy(&pinned, &mut device, ctx)?))?;
    time("a fresh image of zeros", &mut || Ok(ctx.zeros(size, CV_8UC3).map(drop)?))?;
    ensure!(cvcl::first_difference(&back, &host, 0.0)?.is_none(), "a transfer is wrong");
    Ok(())
}

/// The child's side of [`builds`]: prints the microseconds from source to kernel.
pub fn build_once(ctx: &Context, constant: u32) -> Result<()> {
    let source = INVERT.replace("= ~src", &format!("= {constant}u % (uint)rows + src"));
    let start = Instant::now();
    ctx.program(&source).build()?.kernel("invert")?;
    println!("{}", micros(start));
    Ok(())
}

fn builds(device: Option<&str>, report: &mut Report) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let (ours, none) = (folder.path().as_os_str(), "off".as_ref());
    let cases = [
        ("first process", ours, 0),
        ("second process", ours, 0),
        ("first process, our cache off", none, 1),
        ("second process, our cache off", none, 1),
    ];
    let mut times = cases.map(|_| Vec::new());
    for _ in 0..3 {
        // New constants, so that the driver's own cache has not seen the sources.
        let constants = [fastrand::u32(..), fastrand::u32(..)];
        for ((_, cache, source), times) in cases.iter().zip(&mut times) {
            let mut child = Command::new(std::env::current_exe()?);
            child.arg(format!("--build-once={}", constants[*source])).env("CVCL_CACHE_DIR", cache);
            let output = child.args(device.map(|device| format!("--device={device}"))).output()?;
            ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
            times.push(String::from_utf8(output.stdout)?.trim().parse::<f64>()? / 1000.0);
        }
    }
    for ((name, ..), times) in cases.iter().zip(times) {
        report.figure(&format!("build: {name}"), median(times), "ms");
    }
    Ok(())
}

fn memory(ctx: &Context, report: &mut Report) -> Result<()> {
    let size = Size::new(8, 8);
    let kernel = ctx.program(INVERT).build()?.kernel("invert")?;
    let launches = |count: usize| -> Result<()> {
        let (source, mut destination, _) = images(ctx, size)?;
        for _ in 0..count {
            // SAFETY: `invert` guards its edges, and the images have one size.
            unsafe { kernel.launch().read_no_size(&source).write(&mut destination).run() }?;
        }
        Ok(ctx.finish()?)
    };
    // Every other thread has a queue of its own.
    let threads = |count: usize| {
        (0..count).try_for_each(|number| {
            let work = || {
                let _worker = (number % 2 == 0).then(|| ctx.worker()).transpose()?;
                launches(1)
            };
            std::thread::scope(|scope| {
                scope.spawn(work).join().ok().context("a thread panicked")?
            })
        })
    };
    let mut growth = |name: &str, work: &dyn Fn(usize) -> Result<()>, count: usize| -> Result<()> {
        work(count / 20)?;
        let before = resident_megabytes()?;
        work(count)?;
        report.figure(
            &format!("memory growth: {count} {name}"),
            resident_megabytes()? - before,
            "MB",
        );
        Ok(())
    };
    growth("launches", &launches, 1_000_000)?;
    growth("short-lived threads", &threads, 1000)
}

fn resident_megabytes() -> Result<f64> {
    let status = std::fs::read_to_string("/proc/self/status")?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmRSS:")).context("no VmRSS")?;
    Ok(line.trim_end_matches("kB").trim().parse::<f64>()? / 1000.0)
}
