//! `image-scan devices`.

use std::io::{self, Write};

use anyhow::Result;
use cvcl::Device;

/// Prints every device, or only the selected one.
pub fn print(selected: Option<&Device>, as_json: bool) -> Result<()> {
    let is_shown = |device: &Device| selected.is_none_or(|selected| selected == device);
    let platforms = cvcl::platforms()?.into_iter().enumerate();
    let platforms = platforms.filter(|(_, p)| selected.is_none_or(|d| p.devices.contains(d)));
    let mut out = io::stdout();
    if as_json {
        let mut platforms: Vec<_> = platforms.map(|(_, platform)| platform).collect();
        platforms.iter_mut().for_each(|platform| platform.devices.retain(is_shown));
        return Ok(writeln!(out, "{}", serde_json::to_string_pretty(&platforms)?)?);
    }
    for (p, platform) in platforms {
        writeln!(out, "{} ({})", platform.name, platform.version)?;
        for (d, device) in platform.devices.iter().enumerate().filter(|(_, d)| is_shown(d)) {
            let (units, memory) = (device.compute_units, device.global_memory >> 20);
            writeln!(out, "  {p}:{d}  {device}, {units} compute units, {memory} MiB")?;
        }
    }
    Ok(())
}
