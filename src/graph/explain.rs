//! What a plan costs, in launches and in bytes.

use std::fmt;

use super::schedule::{Kernel, Schedule, Task};
use crate::device::Device;
use crate::memory::Shape;

/// A pipeline's passes for one image size. It prints as one line a pass, and their total.
///
/// Bytes are those of whole images read and written: caches may spare some of them, and the
/// overlap between tiles adds a few.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Plan(Vec<Cost>);

#[derive(Debug, Clone, PartialEq, Eq)]
struct Cost {
    stages: Vec<&'static str>,
    result: Shape,
    launches: usize,
    bytes: usize,
}

impl Schedule {
    /// The operations in each pass.
    pub fn names(&self) -> Vec<Vec<&'static str>> {
        self.tasks.iter().map(Task::names).collect()
    }
}

impl Task {
    fn names(&self) -> Vec<&'static str> {
        match self.kernel {
            Kernel::Copy => vec!["copy"],
            _ => self.origins.iter().map(|origin| origin.name).collect(),
        }
    }

    fn cost(&self, device: &Device) -> Cost {
        let (result, read) =
            (self.shape, self.reads.iter().map(|own| own.shape.bytes()).sum::<usize>());
        let (launches, bytes) = match &self.kernel {
            Kernel::Windows { first, second: None, .. } => {
                match first.windows[0].between_passes(result, device) {
                    Some(between) => {
                        let reads = 1 + usize::from(first.windows[0].has_centre());
                        (2, reads * read + 2 * result.with_pixel(between).bytes())
                    }
                    None => (1, read),
                }
            }
            Kernel::Reduce { .. } => (2, read),
            Kernel::Custom(work) => {
                let [launches, reads] = work.launches_and_reads();
                (launches, reads * read)
            }
            Kernel::Copy | Kernel::Map { .. } | Kernel::Windows { .. } | Kernel::Stencil { .. } => {
                (1, read)
            }
        };
        Cost { stages: self.names(), result, launches, bytes: bytes + result.bytes() }
    }
}

impl Plan {
    pub(crate) fn new(schedule: &Schedule, device: &Device) -> Self {
        Self(schedule.tasks.iter().map(|task| task.cost(device)).collect())
    }

    /// The most kernels that one run launches.
    pub fn launches(&self) -> usize {
        self.0.iter().map(|cost| cost.launches).sum()
    }

    /// The bytes that one run reads and writes in device memory.
    pub fn bytes(&self) -> usize {
        self.0.iter().map(|cost| cost.bytes).sum()
    }
}

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let total = |launches: usize, bytes: usize| {
            format!("{launches} launch{}, {bytes} bytes", if launches == 1 { "" } else { "es" })
        };
        for (Cost { stages, result, launches, bytes }, number) in self.0.iter().zip(1..) {
            writeln!(
                f,
                "{number}. {} -> {result}: {}",
                stages.join(" + "),
                total(*launches, *bytes)
            )?;
        }
        write!(f, "in all: {}", total(self.launches(), self.bytes()))
    }
}
