//! What a plan costs, in launches and in bytes.

use std::collections::HashSet;
use std::fmt;

use super::node::Origin;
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
        self.passes().map(names).collect()
    }

    /// To a user, the tasks that one operation spreads over are one pass.
    fn passes(&self) -> impl Iterator<Item = &[Task]> {
        let id = |origin: Option<&Origin>| origin.map(|origin| origin.id);
        self.tasks.chunk_by(move |a, b| {
            id(a.origins.last()).is_some_and(|last| Some(last) == id(b.origins.first()))
        })
    }
}

fn names(pass: &[Task]) -> Vec<&'static str> {
    let mut seen = HashSet::new();
    let origins = pass.iter().flat_map(|task| &task.origins);
    match pass {
        [Task { kernel: Kernel::Copy, .. }] => vec!["copy"],
        _ => origins.filter(|origin| seen.insert(origin.id)).map(|origin| origin.name).collect(),
    }
}

impl Task {
    /// Its launches, and its bytes.
    fn cost(&self, device: &Device) -> (usize, usize) {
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
        (launches, bytes + result.bytes())
    }
}

impl Plan {
    pub(crate) fn new(schedule: &Schedule, device: &Device) -> Self {
        let cost = |pass: &[Task]| {
            let costs = pass.iter().map(|task| task.cost(device));
            let (launches, bytes) = costs.fold((0, 0), |a, b| (a.0 + b.0, a.1 + b.1));
            Cost { stages: names(pass), result: pass[pass.len() - 1].shape, launches, bytes }
        };
        Self(schedule.passes().map(cost).collect())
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
