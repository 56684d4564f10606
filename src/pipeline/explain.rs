//! What a plan costs, in launches and in bytes.

use std::fmt;

use super::graph::Graph;
use super::plan::{Pass, Work};
use super::stage::Kind;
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

impl Plan {
    pub(super) fn new(graph: &Graph, passes: &[Pass], shapes: &[Shape], device: &Device) -> Self {
        let cost = |pass: &Pass| {
            let result = shapes[pass.writes];
            let read: usize = pass.reads.iter().map(|&id| shapes[id].bytes()).sum();
            let (launches, bytes) = match (&pass.work, &graph[pass.writes].kind) {
                (Work::Windows { after, .. }, _) => {
                    let window = graph.window(after.leaves[0]);
                    let between = window.and_then(|window| window.between_passes(result, device));
                    let stored = between.map_or(0, |pixel| 2 * result.with_pixel(pixel).bytes());
                    let centre = between.and(window).is_some_and(|window| window.has_centre());
                    (1 + usize::from(between.is_some()), read * (1 + usize::from(centre)) + stored)
                }
                (_, Kind::Whole(whole)) => (whole.launches, whole.reads * read),
                _ => (1, read),
            };
            let stages = pass.stages().into_iter().map(|id| graph[id].name).collect();
            Cost { stages, result, launches, bytes: bytes + result.bytes() }
        };
        let mut costs: Vec<_> = passes.iter().map(cost).collect();
        if graph.ends_in_a_copy() {
            let result = shapes[graph.result];
            costs.push(Cost {
                stages: vec!["copy"],
                result,
                launches: 1,
                bytes: 2 * result.bytes(),
            });
        }
        Self(costs)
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
