//! Platforms, device facts, ranking, selection and leases.

pub(crate) mod fork;
mod lease;
mod lock_file;
mod platform;
mod rank;
mod select;

use std::fmt;

use opencl3::device::{CL_DEVICE_TYPE_ACCELERATOR, CL_DEVICE_TYPE_CPU, CL_DEVICE_TYPE_GPU};
use opencl3::types::cl_device_id;
use serde::Serialize;
use uuid::Uuid;

use crate::error::{During, Result};
pub use lease::Lease;
pub use lock_file::Holder;
pub use platform::{Platform, platforms};
pub(crate) use rank::{best, ranked};
pub(crate) use select::no_device;
pub use select::select;

/// Some drivers count up to this much local memory of their own on top of a kernel's.
pub(crate) const DRIVER_LOCAL_BYTES: u64 = 64;

/// What sort of hardware a device is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum DeviceKind {
    /// A graphics processor, discrete or integrated.
    Gpu,
    /// The host's processor.
    Cpu,
    /// A dedicated accelerator, such as an FPGA.
    Accelerator,
    /// None of those.
    Other,
}

impl fmt::Display for DeviceKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Gpu => "GPU",
            Self::Cpu => "CPU",
            Self::Accelerator => "accelerator",
            Self::Other => "other",
        })
    }
}

/// An OpenCL device's facts, as plain data. Sizes are in bytes. It prints as one line, or with
/// `{:#}` as one line a fact.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Device {
    #[serde(skip)]
    id: usize,
    /// The product name.
    pub name: String,
    /// Who makes it.
    pub vendor: String,
    /// GPU, CPU or other.
    #[serde(rename = "type")]
    pub kind: DeviceKind,
    /// The OpenCL version that it supports.
    pub version: String,
    /// The driver's own version.
    pub driver_version: String,
    /// The OpenCL C version of its compiler.
    pub opencl_c_version: String,
    /// Whether it can be used now.
    pub available: bool,
    /// Cores or multiprocessors.
    pub compute_units: u32,
    /// The highest clock, in MHz.
    pub clock_mhz: u32,
    /// All of its memory.
    pub global_memory: u64,
    /// The largest single buffer.
    pub max_allocation: u64,
    /// The `__local` memory of one work-group.
    pub local_memory: u64,
    /// The largest `__constant` buffer.
    pub max_constant_buffer: u64,
    /// The most work-items in one work-group.
    pub max_work_group_size: usize,
    /// The most work-items along each dimension of a work-group.
    pub max_work_item_sizes: Vec<usize>,
    /// Whether it shares the host's memory.
    pub unified_memory: bool,
    /// Whether it has `double`.
    pub fp64: bool,
    /// Whether it has `image2d_t`.
    pub images: bool,
    /// The physical device's UUID, where the driver tells.
    pub uuid: Option<String>,
    /// Its place on the bus, as in `0000:3b:00.0`, where the driver tells.
    pub pci_address: Option<String>,
    /// Its OpenCL extensions.
    pub extensions: Vec<String>,
}

impl Device {
    pub(crate) fn query(id: cl_device_id) -> Result<Self> {
        Self::read(opencl3::device::Device::new(id)).during("clGetDeviceInfo")
    }

    fn read(device: opencl3::device::Device) -> opencl3::Result<Self> {
        let kind = match device.dev_type()? {
            bits if bits & CL_DEVICE_TYPE_GPU != 0 => DeviceKind::Gpu,
            bits if bits & CL_DEVICE_TYPE_CPU != 0 => DeviceKind::Cpu,
            bits if bits & CL_DEVICE_TYPE_ACCELERATOR != 0 => DeviceKind::Accelerator,
            _ => DeviceKind::Other,
        };
        let extensions = words(&device.extensions()?);
        let has = |extension: &str| extensions.iter().any(|name| name == extension);
        let uuid = has("cl_khr_device_uuid").then(|| device.uuid_khr().ok()).flatten();
        Ok(Self {
            id: device.id() as usize,
            name: device.name()?.trim().into(),
            vendor: device.vendor()?,
            kind,
            version: device.version()?,
            driver_version: device.driver_version()?,
            opencl_c_version: device.opencl_c_version()?,
            available: device.available()?,
            compute_units: device.max_compute_units()?,
            clock_mhz: device.max_clock_frequency()?,
            global_memory: device.global_mem_size()?,
            max_allocation: device.max_mem_alloc_size()?,
            local_memory: device.local_mem_size()?,
            max_constant_buffer: device.max_constant_buffer_size()?,
            max_work_group_size: device.max_work_group_size()?,
            max_work_item_sizes: device.max_work_item_sizes()?,
            // Deprecated in OpenCL 2.0, so a driver may refuse the question.
            unified_memory: device.host_unified_memory().unwrap_or(false),
            fp64: has("cl_khr_fp64"),
            images: device.image_support()?,
            uuid: uuid.map(Uuid::from_bytes).filter(|id| !id.is_nil()).map(|id| id.to_string()),
            pci_address: pci_address(device, has),
            extensions,
        })
    }

    pub(crate) fn is_pocl(&self) -> bool {
        self.version.as_bytes().windows(4).any(|word| word.eq_ignore_ascii_case(b"pocl"))
    }

    /// The most work-items in a group of two dimensions, whatever its shape.
    pub(crate) fn most_items(&self) -> usize {
        self.max_work_item_sizes.iter().take(2).fold(self.max_work_group_size, |a, &b| a.min(b))
    }

    /// The local memory that a kernel of ours may declare.
    pub(crate) fn local_room(&self) -> usize {
        self.local_memory.saturating_sub(DRIVER_LOCAL_BYTES) as usize
    }

    /// The raw handle, borrowed.
    pub fn id(&self) -> cl_device_id {
        self.id as cl_device_id
    }

    /// The same device as an `opencl3` type.
    pub fn to_opencl3(&self) -> opencl3::device::Device {
        opencl3::device::Device::new(self.id())
    }
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({})", self.name, self.kind)?;
        let yes = |fact: bool| if fact { "yes" } else { "no" }.to_string();
        let (group, along) = (self.max_work_group_size, &self.max_work_item_sizes);
        write_facts(f, || {
            [
                ("vendor", self.vendor.clone()),
                ("version", self.version.clone()),
                ("driver", self.driver_version.clone()),
                ("compiler", self.opencl_c_version.clone()),
                ("available", yes(self.available)),
                ("compute units", format!("{} at {} MHz", self.compute_units, self.clock_mhz)),
                ("memory", format!("{} MiB", self.global_memory >> 20)),
                ("largest buffer", format!("{} MiB", self.max_allocation >> 20)),
                ("local memory", format!("{} KiB", self.local_memory >> 10)),
                ("constant buffer", format!("{} KiB", self.max_constant_buffer >> 10)),
                ("work-group", format!("{group} in all, {along:?} along each dimension")),
                ("host's memory", yes(self.unified_memory)),
                ("fp64", yes(self.fp64)),
                ("images", yes(self.images)),
                ("UUID", self.uuid.clone().unwrap_or_default()),
                ("PCI address", self.pci_address.clone().unwrap_or_default()),
                ("extensions", self.extensions.join(" ")),
            ]
        })
    }
}

/// For `{:#}`: one indented line for each fact that is known.
fn write_facts<const N: usize>(
    f: &mut fmt::Formatter<'_>,
    facts: impl FnOnce() -> [(&'static str, String); N],
) -> fmt::Result {
    let facts = f.alternate().then(facts).into_iter().flatten();
    let mut known = facts.filter(|(_, value)| !value.is_empty());
    known.try_for_each(|(name, value)| write!(f, "\n    {name:<16} {value}"))
}

fn pci_address(device: opencl3::device::Device, has: impl Fn(&str) -> bool) -> Option<String> {
    let [domain, bus, slot, function] = if has("cl_khr_pci_bus_info") {
        let at = device.pcibusinfokhr_intel().ok()?;
        [at.pci_domain, at.pci_bus, at.pci_device, at.pci_function]
    } else if has("cl_amd_device_attribute_query") {
        let at = device.topology_amd().ok()?;
        [0, at.bus, at.device, at.function].map(u32::from)
    } else {
        return None;
    };
    Some(format!("{domain:04x}:{bus:02x}:{slot:02x}.{function:x}"))
}

fn words(text: &str) -> Vec<String> {
    text.split_whitespace().map(String::from).collect()
}
