//! Finds the devices that a selector names. Pure functions.

use super::platform::is_known_key;
use super::{Device, Platform, ranked};
use crate::error::{Error, Result};

/// The devices that `selector` names, best first; there is at least one.
///
/// Discrete GPUs come first, then integrated ones, accelerators and CPUs; within a class, the
/// most compute units times clock, then the most memory. Case does not matter.
///
/// | Selector | Devices |
/// |---|---|
/// | `best` | all |
/// | `gpu`, `cpu`, `accelerator` | those of that type |
/// | `2` | one, by its number across all platforms, from 0 |
/// | `nvidia`, `pocl` | those of the platforms with that [key](Platform::key) |
/// | `H100` | those with that text in their name or, failing that, their platform's name or vendor |
/// | `1:0`, `nvidia:1`, `intel:gpu` | a platform by number, key or name, then any of the above within it |
/// | `amd,best`, `0,2` | those of each in turn, so `amd,best` prefers a platform |
///
/// ```
/// let platforms = cvcl::platforms()?;
/// for device in cvcl::select(&platforms, "nvidia,best")? {
///     println!("{device}");
/// }
/// # Ok::<(), cvcl::Error>(())
/// ```
pub fn select<'a>(platforms: &'a [Platform], selector: &str) -> Result<Vec<&'a Device>> {
    if platforms.is_empty() {
        return Err(Error::NoPlatform);
    }
    let (mut found, mut first_miss) = (Vec::<&Device>::new(), None);
    for choice in selector.to_lowercase().split(',') {
        match one_choice(platforms, choice.trim()) {
            Ok(devices) => {
                let is_new = |new: &&Device| !found.iter().any(|old| std::ptr::eq(*old, *new));
                let devices: Vec<_> = devices.into_iter().filter(is_new).collect();
                found.extend(devices);
            }
            Err(miss) => first_miss = first_miss.or(Some(miss)),
        }
    }
    match first_miss {
        Some(miss) if found.is_empty() => Err(miss),
        _ => Ok(found),
    }
}

fn one_choice<'a>(platforms: &'a [Platform], choice: &str) -> Result<Vec<&'a Device>> {
    let request = format!("`{choice}`");
    let everywhere: Vec<_> = platforms.iter().collect();
    // AMD's device names hold colons.
    let is_a_name = || {
        !choice.starts_with(|c: char| !c.is_alphabetic())
            && devices_of(&everywhere).any(|device| has_text(&device.name, choice))
    };
    let (among, wanted) = match choice.split_once(':').filter(|_| !is_a_name()) {
        // PoCL names its device after the processor, and `amd,best` must not prefer that to a GPU.
        None if is_known_key(choice) => {
            (platforms.iter().filter(|platform| platform.key == choice).collect(), "best")
        }
        None => (everywhere, choice),
        Some((platform, device)) => {
            let among = match number(platform.trim()) {
                Some(index) => platforms.get(index).into_iter().collect(),
                None => with_key_or_name(&everywhere, platform.trim()),
            };
            if among.is_empty() {
                let present = platforms.iter().enumerate().map(|(p, own)| format!("{p} {own}"));
                return Err(Error::UnknownPlatform { request, present: present.collect() });
            }
            (among, device.trim())
        }
    };
    let devices = match number(wanted) {
        Some(index) if devices_of(&among).next().is_some() => {
            let Some(device) = devices_of(&among).nth(index) else {
                return Err(Error::DeviceNumber { request, present: listing(platforms) });
            };
            vec![device]
        }
        _ => by_word(&among, wanted),
    };
    Some(ranked(devices)).filter(|all| !all.is_empty()).ok_or_else(|| no_device(platforms, request))
}

fn by_word<'a>(among: &[&'a Platform], word: &str) -> Vec<&'a Device> {
    let with = |fits: &dyn Fn(&Device) -> bool| devices_of(among).filter(|d| fits(d)).collect();
    let named: Vec<_> = with(&|device| has_text(&device.name, word));
    match word {
        "best" => with(&|_| true),
        "gpu" | "cpu" | "accelerator" => with(&|d| d.kind.to_string().eq_ignore_ascii_case(word)),
        _ if !named.is_empty() && among.iter().all(|platform| platform.key != word) => named,
        _ => devices_of(&with_key_or_name(among, word)).collect(),
    }
}

fn with_key_or_name<'a>(among: &[&'a Platform], word: &str) -> Vec<&'a Platform> {
    let is_key = among.iter().any(|platform| platform.key == word);
    let fits = |platform: &&Platform| match is_key {
        true => platform.key == word,
        false => has_text(&platform.name, word) || has_text(&platform.vendor, word),
    };
    among.iter().copied().filter(fits).collect()
}

fn devices_of<'a>(platforms: &[&'a Platform]) -> impl Iterator<Item = &'a Device> {
    platforms.iter().flat_map(|platform| &platform.devices)
}

fn has_text(name: &str, text: &str) -> bool {
    !text.is_empty() && name.to_lowercase().contains(text)
}

fn number(text: &str) -> Option<usize> {
    let is_digits = !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    is_digits.then(|| text.parse().unwrap_or(usize::MAX))
}

pub(crate) fn no_device(platforms: &[Platform], request: String) -> Error {
    // Where other devices exist, the request may be at fault, and the list gives the problem.
    if platforms.iter().all(|platform| platform.devices.is_empty())
        && let Err(cause) = platforms.iter().try_for_each(Platform::explain_no_devices)
    {
        return cause;
    }
    Error::NoDevice { request, present: listing(platforms) }
}

fn listing(platforms: &[Platform]) -> Vec<String> {
    let mut lines = Vec::new();
    for (p, platform) in platforms.iter().enumerate() {
        for (d, device) in platform.devices.iter().enumerate() {
            let state = if device.available { "" } else { ", not available" };
            lines.push(format!("{p}:{d} {device}{state}"));
        }
        if platform.devices.is_empty() {
            lines.push(format!("none on {platform}"));
        }
    }
    lines
}

#[cfg(test)]
pub(super) mod tests {
    use super::*;
    use crate::device::DeviceKind;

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
            uuid: None,
            pci_address: None,
            extensions: Vec::new(),
        }
    }

    pub fn machine() -> Vec<Platform> {
        let platform = |name: &str, devices| {
            let mut platform = Platform::default();
            (platform.name, platform.key) = (name.into(), name[..3].to_lowercase());
            platform.devices = devices;
            platform
        };
        let cards = vec![
            device("Small card", DeviceKind::Gpu, false, 8),
            device("Big card", DeviceKind::Gpu, false, 20),
        ];
        vec![
            platform("PoCL", vec![device("Many cores", DeviceKind::Cpu, true, 128)]),
            platform("Empty", vec![]),
            platform("Intel", vec![device("gfx9:xnack-", DeviceKind::Gpu, true, 96)]),
            platform("NVIDIA CUDA", cards),
        ]
    }

    #[test]
    fn selectors_rank_their_devices() {
        for (selector, names) in [
            ("best", "Big card, Small card, gfx9:xnack-, Many cores"),
            ("GPU", "Big card, Small card, gfx9:xnack-"),
            ("cpu", "Many cores"),
            ("1", "gfx9:xnack-"),
            ("3:0", "Small card"),
            ("nvi", "Big card, Small card"),
            ("nvi:0", "Small card"),
            ("3:best", "Big card, Small card"),
            ("intel : gpu", "gfx9:xnack-"),
            ("cuda", "Big card, Small card"),
            ("small", "Small card"),
            ("gfx9:xnack-", "gfx9:xnack-"),
            ("poc,best", "Many cores, Big card, Small card, gfx9:xnack-"),
            ("amd, 0, 2", "Many cores, Small card"),
        ] {
            let machine = machine();
            let found = select(&machine, selector).unwrap();
            assert_eq!(Vec::from_iter(found.iter().map(|d| &*d.name)).join(", "), names);
        }
    }

    #[test]
    fn a_key_names_a_platform_and_not_a_processor_of_that_make() {
        let mut machine = machine();
        machine[0].devices[0].name = "pthread-AMD EPYC".into();
        assert_eq!(select(&machine, "amd,best").unwrap()[0].name, "Big card");
        assert!(matches!(select(&machine, "amd"), Err(Error::NoDevice { .. })));
        for selector in ["0:amd", "amd epyc"] {
            assert_eq!(select(&machine, selector).unwrap()[0].name, "pthread-AMD EPYC");
        }
    }

    #[test]
    fn each_kind_of_miss_has_its_error_and_lists_what_exists() {
        let miss = |selector| select(&machine(), selector).unwrap_err();
        for selector in ["", ",", "radeon", "accelerator", "1:0", "empty", "3:cpu", "3:"] {
            assert!(matches!(miss(selector), Error::NoDevice { .. }), "{selector}");
            assert!(miss(selector).to_string().contains("3:1 Big card (GPU)"));
        }
        for selector in ["4", "3:2", "nvi:2", "99999999999999999999999"] {
            assert!(matches!(miss(selector), Error::DeviceNumber { .. }), "{selector}");
            assert!(miss(selector).to_string().contains("3:1 Big card (GPU)"));
        }
        for selector in ["4:0", "amd:gpu", ":0"] {
            assert!(matches!(miss(selector), Error::UnknownPlatform { .. }), "{selector}");
            assert!(miss(selector).to_string().contains("1 Empty [emp]"));
        }
        assert!(matches!(select(&[], "best"), Err(Error::NoPlatform)));
    }

    #[test]
    fn a_device_that_is_not_available_is_never_chosen() {
        let mut machine = machine();
        machine[3].devices[1].available = false;
        assert_eq!(select(&machine, "best").unwrap()[0].name, "Small card");
        let message = select(&machine, "3:1").unwrap_err().to_string();
        assert!(message.contains("Big card (GPU), not available"), "{message}");
    }

    #[test]
    fn fuzzed_selectors_give_available_devices_once_each_whatever_their_case() {
        let mut machine = machine();
        machine[3].devices[0].available = false;
        let names = |selector: &str| {
            Some(Vec::from_iter(select(&machine, selector).ok()?.iter().map(|d| &*d.name)))
        };
        let samples = ["best", "amd, 0, 2", "nvi:1", "intel : gpu", "gfx9:xnack-", "3:card,cpu"];
        crate::fuzz::fuzz_text(&samples, |selector| {
            assert_eq!(names(selector), names(&selector.to_ascii_uppercase()));
            let Some(found) = names(selector) else { return false };
            assert!(!found.is_empty() && !found.contains(&"Small card"));
            assert_eq!(std::collections::HashSet::<_>::from_iter(&found).len(), found.len());
            true
        });
    }
}
