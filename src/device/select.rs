//! Ranks devices, and finds the one that a selector names. Pure functions.

use super::{Device, DeviceKind, Platform};
use crate::error::{Error, Result};

/// The best available device: discrete GPUs, then integrated ones, accelerators and CPUs; within
/// a class, the one with the most compute capacity. The first wins a tie.
pub(crate) fn best<'a>(devices: impl IntoIterator<Item = &'a Device>) -> Option<&'a Device> {
    devices.into_iter().filter(|device| device.available).min_by_key(|device| {
        let class = match device.kind {
            DeviceKind::Gpu if !device.unified_memory => 0,
            DeviceKind::Gpu => 1,
            DeviceKind::Accelerator => 2,
            DeviceKind::Cpu => 3,
            DeviceKind::Other => 4,
        };
        let capacity = u64::from(device.compute_units) * u64::from(device.clock_mhz);
        (class, std::cmp::Reverse((capacity, device.global_memory)))
    })
}

/// The device that `selector` names; `Context::open` documents the syntax.
pub(crate) fn select<'a>(platforms: &'a [Platform], selector: &str) -> Result<&'a Device> {
    let wanted = selector.trim().to_lowercase();
    let all = || platforms.iter().flat_map(|p| p.devices.iter().map(move |device| (p, device)));
    let best_where = |fits: &dyn Fn(&Platform, &Device) -> bool| {
        best(all().filter(|(platform, device)| fits(platform, device)).map(|pair| pair.1))
    };
    let pair = wanted.split_once(':').and_then(|(p, d)| p.parse().ok().zip(d.parse().ok()));

    let found = if let Some((platform, device)) = pair {
        platforms.get::<usize>(platform).and_then(|p| p.devices.get::<usize>(device))
    } else if let Ok(number) = wanted.parse() {
        all().nth(number).map(|pair| pair.1)
    } else {
        match wanted.as_str() {
            "" => None,
            "best" => best_where(&|_, _| true),
            "gpu" | "cpu" | "accelerator" => {
                best_where(&|_, device| device.kind.to_string().eq_ignore_ascii_case(&wanted))
            }
            _ => best_where(&|platform, device| {
                let names = [&device.name, &platform.name, &platform.vendor];
                names.iter().any(|name| name.to_lowercase().contains(&wanted))
            }),
        }
    };
    found.ok_or_else(|| no_device(platforms, format!("`{selector}`")))
}

pub(crate) fn no_device(platforms: &[Platform], request: String) -> Error {
    let numbered = platforms.iter().enumerate().flat_map(|(p, platform)| {
        platform.devices.iter().enumerate().map(move |(d, device)| format!("{p}:{d} {device}"))
    });
    Error::NoDevice { request, present: numbered.collect() }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn device(name: &str, kind: DeviceKind, unified_memory: bool, compute_units: u32) -> Device {
        Device {
            id: 0,
            name: name.into(),
            vendor: String::new(),
            kind,
            version: String::new(),
            driver_version: String::new(),
            opencl_c_version: String::new(),
            available: true,
            compute_units,
            clock_mhz: 1000,
            global_memory: 0,
            max_allocation: 0,
            local_memory: 0,
            max_constant_buffer: 0,
            max_work_group_size: 0,
            max_work_item_sizes: Vec::new(),
            unified_memory,
            fp64: true,
            images: true,
            extensions: Vec::new(),
        }
    }

    fn machine() -> Vec<Platform> {
        let platform = |name: &str, devices| Platform {
            name: name.into(),
            vendor: String::new(),
            version: String::new(),
            profile: String::new(),
            extensions: Vec::new(),
            devices,
        };
        let cards = vec![
            device("Small card", DeviceKind::Gpu, false, 8),
            device("Big card", DeviceKind::Gpu, false, 20),
        ];
        vec![
            platform("PoCL", vec![device("Many cores", DeviceKind::Cpu, true, 128)]),
            platform("Empty", vec![]),
            platform("Intel", vec![device("Iris", DeviceKind::Gpu, true, 96)]),
            platform("NVIDIA CUDA", cards),
        ]
    }

    #[test]
    fn selectors_find_their_device() {
        for (selector, name) in [
            ("best", "Big card"),
            ("GPU", "Big card"),
            ("cpu", "Many cores"),
            ("1", "Iris"),
            ("3:0", "Small card"),
            ("nvidia", "Big card"),
            ("small", "Small card"),
        ] {
            assert_eq!(select(&machine(), selector).unwrap().name, name, "{selector}");
        }
    }

    #[test]
    fn a_miss_lists_what_exists() {
        for selector in ["", "4", "1:0", "9:0", "radeon", "accelerator"] {
            let message = select(&machine(), selector).unwrap_err().to_string();
            assert!(message.contains("3:1 Big card (GPU)"), "{message}");
        }
    }
}
