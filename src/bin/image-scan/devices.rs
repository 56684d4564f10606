//! Opens the chosen device, and lists all of them.

use std::io::{self, Write};
use std::time::Duration;

use anyhow::Result;
use cvcl::{Context, Device, Error, Holder, Lease, Platform};
use serde::Serialize;

use crate::terminal::report;

pub fn open(selector: Option<&str>, lease: Option<&Lease>) -> cvcl::Result<Context> {
    lease.map_or_else(|| selector.map_or_else(Context::from_opencv, Context::open), Lease::open)
}

/// `lock` is the option of that name, with its time-out.
pub fn lease(selector: Option<&str>, lock: Option<Option<Duration>>) -> Result<Option<Lease>> {
    let Some(timeout) = lock.map(|timeout| timeout.unwrap_or(Duration::MAX)) else {
        return Ok(None);
    };
    let selector = selector.map_or_else(default_selector, |given| Ok(given.into()))?;
    Ok(Some(match Lease::take(&selector) {
        Err(busy @ Error::Busy { .. }) if !timeout.is_zero() => {
            report(format_args!("waiting: {busy}"));
            Lease::wait(&selector, timeout)?
        }
        outcome => outcome?,
    }))
}

/// Any device, unless the environment has told OpenCV which.
fn default_selector() -> Result<String> {
    if std::env::var_os("OPENCV_OPENCL_DEVICE").is_none_or(|setting| setting.is_empty()) {
        return Ok("best".into());
    }
    let ctx = Context::from_opencv()?;
    let mut all = cvcl::platforms()?.into_iter().flat_map(|platform| platform.devices);
    Ok(all
        .position(|own| own == *ctx.device())
        .map_or_else(|| ctx.device().name.clone(), |n| n.to_string()))
}

#[derive(Serialize)]
struct Listed<'a> {
    #[serde(flatten)]
    device: &'a Device,
    /// Across all platforms.
    number: usize,
    selector: String,
    preferred: bool,
    used_by_opencv: bool,
    leased_by: Option<Holder>,
}

/// Prints every device, or those that the selector names.
pub fn print(selector: Option<&str>, as_json: bool, is_verbose: bool) -> Result<()> {
    let platforms = cvcl::platforms()?;
    let shown = selector.map(|selector| cvcl::select(&platforms, selector)).transpose()?;
    let preferred = cvcl::select(&platforms, "best").ok().map(|ranked| ranked[0]);
    // The list is most needed where OpenCV cannot start.
    let opencv = Context::from_opencv().inspect_err(warn).ok();
    let mut groups = Vec::new();
    for (p, platform) in platforms.iter().enumerate() {
        let is_shown = |device| shown.as_ref().is_none_or(|shown| shown.contains(&device));
        let devices = platform.devices.iter().enumerate().filter(|(_, device)| is_shown(device));
        let listed = Vec::from_iter(devices.map(|(d, device)| Listed {
            device,
            number: platform.device_offset + d,
            selector: format!("{p}:{d}"),
            preferred: preferred == Some(device),
            used_by_opencv: opencv.as_ref().is_some_and(|ctx| ctx.device() == device),
            leased_by: Lease::holder(device).inspect_err(warn).ok().flatten(),
        }));
        if shown.is_none() || !listed.is_empty() {
            groups.push((platform, listed));
        }
    }
    if as_json { print_json(&groups) } else { print_text(&groups, is_verbose) }
}

fn warn(error: &Error) {
    report(format_args!("warning: {error}"));
}

fn print_json(groups: &[(&Platform, Vec<Listed<'_>>)]) -> Result<()> {
    let mut platforms = Vec::new();
    for (platform, devices) in groups {
        let mut facts = serde_json::to_value(platform)?;
        facts["devices"] = serde_json::to_value(devices)?;
        platforms.push(facts);
    }
    Ok(writeln!(io::stdout(), "{}", serde_json::to_string_pretty(&platforms)?)?)
}

fn print_text(groups: &[(&Platform, Vec<Listed<'_>>)], is_verbose: bool) -> Result<()> {
    let mut out = io::stdout();
    for (platform, devices) in groups {
        match is_verbose {
            true => writeln!(out, "{platform:#}")?,
            false => writeln!(out, "{platform}  {}", platform.version)?,
        }
        if devices.is_empty() {
            writeln!(out, "  no devices")?;
        }
        for listed @ Listed { device, selector, .. } in devices {
            let (units, memory) = (device.compute_units, device.global_memory >> 20);
            write!(out, "  {selector}  {device}, {units} compute units, {memory} MiB")?;
            let marks = [
                listed.preferred.then(|| "preferred".into()),
                listed.used_by_opencv.then(|| "used by OpenCV".into()),
                listed.leased_by.as_ref().map(|holder| format!("leased by {holder}")),
                (!device.available).then(|| "not available".into()),
            ];
            marks.iter().flatten().try_for_each(|mark: &String| write!(out, " [{mark}]"))?;
            let facts = if is_verbose { format!("{device:#}") } else { String::new() };
            writeln!(out, "{}", facts.find('\n').map_or("", |first_line| &facts[first_line..]))?;
        }
    }
    Ok(())
}
