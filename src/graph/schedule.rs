//! A plan made ready to run: each pass's kernel inputs, and where every image is kept meanwhile.

use std::collections::HashMap;
use std::sync::Arc;

use opencv::core::Rect;

use super::builder::Builder;
use super::node::{Node, Origin, Primitive, Value};
use super::plan::{self, Group, Pass, Work};
use crate::context::{Context, Mem};
use crate::error::Result;
use crate::memory::Shape;
use crate::pixel::ScalarType::Double;
use crate::primitives::Custom;
use crate::primitives::gather::Gather;
use crate::primitives::point::Chain;
use crate::primitives::reduce::Reduce;
use crate::primitives::separable::Window;
use crate::primitives::stencil::Stencil;
use crate::primitives::tuning::Tuning;

/// It holds for any images of the shapes that it was made for.
pub(crate) struct Schedule {
    /// What fills the first slots before any pass runs.
    pub(super) bindings: Vec<Binding>,
    pub(super) tasks: Vec<Task>,
    pub(super) slots: usize,
    /// The first operation that a device without 64F cannot run.
    pub(super) needs_doubles: Option<Origin>,
    pub(super) runs_foreign_kernels: bool,
}

pub(super) enum Binding {
    /// An input or a crop of it, with as much of its parent as its windows reach.
    Input {
        number: usize,
        crop: Option<Rect>,
        margin: [usize; 2],
    },
    Previous,
    Constant(Mem, Shape),
}

/// An image as a pass reads it.
#[derive(Clone, Copy)]
pub(super) struct Place {
    pub slot: usize,
    pub crop: Option<Rect>,
    pub margin: [usize; 2],
    pub shape: Shape,
}

/// A chain, and the table that it reads.
pub(super) struct Steps {
    pub chain: Chain,
    pub table: Option<Place>,
}

/// Windows over one source, and the steps that join them.
pub(super) struct Windows {
    pub windows: Vec<Window>,
    pub after: Option<Steps>,
}

#[expect(clippy::large_enum_variant, reason = "a schedule has few, and never moves them")]
pub(super) enum Kernel {
    Copy,
    Map { gather: Option<Gather>, steps: Steps, plane_rows: Option<usize> },
    Windows { before: Option<Steps>, first: Windows, second: Option<Windows> },
    Stencil { before: Option<Steps>, stencil: Stencil, after: Steps },
    Reduce { reduce: Reduce, terms: Steps },
    Custom(Arc<dyn Custom>),
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Target {
    Scratch,
    /// The destination with this number.
    Output(usize),
    /// Scratch memory that the host reads at the end, as the result with this number.
    Numbers(usize),
    /// The same for numbers that no pass reads, which need not be on the device.
    Host(usize),
}

/// One pass.
pub(super) struct Task {
    pub kernel: Kernel,
    pub reads: Vec<Place>,
    pub shape: Shape,
    pub target: Target,
    pub slot: usize,
    /// The slots of scratch images that no later pass reads.
    pub frees: Vec<usize>,
    /// The operations that it does the work of, in order.
    pub origins: Vec<Origin>,
}

impl Schedule {
    /// The first `outputs` results go to images, and the others to the host as numbers.
    pub fn new(graph: Builder, results: &[Value], outputs: usize, ctx: &Context) -> Result<Self> {
        let nodes = &graph.nodes[..];
        let passes = plan::plan(nodes, results, Tuning::for_device(ctx.device()));
        let mut places = Places { nodes, bindings: Vec::new(), slot_of: HashMap::new() };
        let mut last_reader = HashMap::new();
        for (index, pass) in passes.iter().enumerate() {
            let tables = pass.groups().filter_map(|group| group.table);
            for value in pass.reads.iter().copied().chain(tables) {
                places.bind(value, margin(nodes, pass), ctx)?;
                last_reader.insert(uncropped(nodes, value).0, index);
            }
        }

        let (mut slots, mut idle, mut tasks) = (places.bindings.len(), Vec::new(), Vec::new());
        let mut ending: HashMap<usize, Vec<usize>> = HashMap::new();
        for (index, pass) in passes.iter().enumerate() {
            let reader = last_reader.get(&pass.writes);
            let target = match results.iter().position(|&result| result == pass.writes) {
                None => Target::Scratch,
                Some(n) if n < outputs => Target::Output(n),
                Some(n) if reader.is_none() => Target::Host(n),
                Some(n) => Target::Numbers(n),
            };
            let slot = idle.pop().unwrap_or_else(|| (slots, slots += 1).0);
            ending
                .entry(*reader.unwrap_or(&index))
                .or_default()
                .extend((target == Target::Scratch).then_some(slot));
            let frees = ending.remove(&index).unwrap_or_default();
            idle.extend(&frees);
            let margin = margin(nodes, pass);
            tasks.push(Task {
                kernel: places.kernel(pass),
                reads: pass
                    .reads
                    .iter()
                    .map(|&value| Place { margin, ..places.of(value) })
                    .collect(),
                shape: nodes[pass.writes].desc.shape,
                origins: pass.computes().into_iter().map(|value| nodes[value].origin).collect(),
                target,
                slot,
                frees,
            });
            places.slot_of.entry((pass.writes, None)).or_insert(slot);
        }

        let mut computed = passes
            .iter()
            .zip(&tasks)
            .filter(|(pass, _)| pass.work != Work::Copy)
            .flat_map(|(pass, task)| {
                pass.computes().into_iter().map(move |value| {
                    (&nodes[value], value == pass.writes && matches!(task.target, Target::Host(_)))
                })
            });
        let needs_doubles =
            computed.find(|&(node, is_on_host)| needs_doubles(nodes, node, is_on_host));
        let is_foreign =
            |task: &Task| matches!(&task.kernel, Kernel::Custom(work) if work.is_foreign());
        Ok(Self {
            needs_doubles: needs_doubles.map(|(node, _)| node.origin),
            runs_foreign_kernels: tasks.iter().any(is_foreign),
            bindings: places.bindings,
            slots,
            tasks,
        })
    }

    /// The size of each image that a run's rectangles are taken from.
    pub fn cropped_sources(&self) -> impl Iterator<Item = (Shape, Origin)> {
        self.tasks.iter().filter_map(|task| match task.kernel {
            Kernel::Map { gather: Some(Gather { takes_crops: true, .. }), .. } => {
                Some((task.reads[0].shape, task.origins[0]))
            }
            _ => None,
        })
    }
}

fn needs_doubles(nodes: &[Node], node: &Node, is_on_host: bool) -> bool {
    let sources = node.sources.iter().map(|&source| &nodes[source]);
    let mut images = sources.chain((!is_on_host).then_some(node));
    images.any(|image| image.desc.shape.pixel.scalar == Double)
        || node.step().is_some_and(|step| step.function.code.work == Double)
        || matches!(&node.primitive, Primitive::Custom(work) if work.needs_doubles())
        || node.stencil().is_some_and(|stencil| stencil.work() == Double)
        || node.window().is_some_and(Window::needs_doubles)
}

/// How much of its source's parent a pass can see.
fn margin(nodes: &[Node], pass: &Pass) -> [usize; 2] {
    match &pass.work {
        // The result of earlier steps is an image of its own, with nothing around it.
        Work::Windows { before, between, after } if before.steps.is_empty() => {
            let first = between.as_ref().unwrap_or(after).leaves[0];
            nodes[first].frame().map_or([0, 0], |frame| frame.margin())
        }
        _ => [0, 0],
    }
}

/// The value that holds this one's pixels, and the rectangle there if it is a crop.
fn uncropped(nodes: &[Node], mut value: Value) -> (Value, Option<Rect>) {
    let mut region: Option<Rect> = None;
    while let Primitive::Crop(outer) = nodes[value].primitive {
        // Without sizes, nothing has checked that one crop lies inside the other.
        let moved = |inner: Rect| Rect {
            x: inner.x.saturating_add(outer.x),
            y: inner.y.saturating_add(outer.y),
            ..inner
        };
        region = Some(region.map_or(outer, moved));
        value = nodes[value].sources[0];
    }
    (value, region)
}

struct Places<'a> {
    nodes: &'a [Node],
    bindings: Vec<Binding>,
    /// By value, and for a crop of an input by its rectangle too.
    slot_of: HashMap<(Value, Option<[i32; 4]>), usize>,
}

impl Places<'_> {
    /// A crop of an input is bound by itself, so that no more of a `Mat` is sent than is read.
    fn key(&self, value: Value) -> ((Value, Option<[i32; 4]>), Option<Rect>) {
        match uncropped(self.nodes, value) {
            (whole, Some(Rect { x, y, width, height }))
                if matches!(self.nodes[whole].primitive, Primitive::Input(_)) =>
            {
                ((whole, Some([x, y, width, height])), None)
            }
            (whole, crop) => ((whole, None), crop),
        }
    }

    fn bind(&mut self, value: Value, margin: [usize; 2], ctx: &Context) -> Result<()> {
        let ((whole, crop), key) = (uncropped(self.nodes, value), self.key(value).0);
        if let Some(&slot) = self.slot_of.get(&key) {
            if let Binding::Input { margin: most, .. } = &mut self.bindings[slot] {
                *most = [0, 1].map(|axis| most[axis].max(margin[axis]));
            }
            return Ok(());
        }
        self.bindings.push(match &self.nodes[whole].primitive {
            &Primitive::Input(number) => Binding::Input { number, crop, margin },
            Primitive::Previous => Binding::Previous,
            Primitive::Constant(bytes) => {
                Binding::Constant(Mem::holding(ctx, bytes)?, self.nodes[whole].desc.shape)
            }
            _ => return Ok(()),
        });
        self.slot_of.insert(key, self.bindings.len() - 1);
        Ok(())
    }

    fn of(&self, value: Value) -> Place {
        let (key, crop) = self.key(value);
        Place {
            slot: self.slot_of[&key],
            crop,
            margin: [0, 0],
            shape: self.nodes[value].desc.shape,
        }
    }

    fn steps(&self, group: &Group, needs_pixels: bool) -> Steps {
        let values: Vec<_> = group.leaves.iter().chain(&group.steps).collect();
        let number = |source: &Value| values.iter().take_while(|&&own| own != source).count();
        let steps = group.steps.iter().map(|&value| &self.nodes[value]).filter_map(|node| {
            Some((node.step()?, node.pixels_and_table().0.iter().map(number).collect()))
        });
        let inputs: Vec<_> =
            group.leaves.iter().map(|&leaf| self.nodes[leaf].desc.shape.pixel).collect();
        let chain = Chain::new(&inputs, &steps.collect::<Vec<_>>(), needs_pixels);
        Steps { chain, table: group.table.map(|table| self.of(table)) }
    }

    fn windows(&self, group: &Group, needs_chain: bool) -> Windows {
        let windows = group.leaves.iter().filter_map(|&leaf| self.nodes[leaf].window().cloned());
        let after = (needs_chain || !group.steps.is_empty()).then(|| self.steps(group, false));
        Windows { windows: windows.collect(), after }
    }

    fn kernel(&self, pass: &Pass) -> Kernel {
        match (&pass.work, &self.nodes[pass.writes].primitive) {
            (Work::Map { gather, steps }, last) => {
                let gather = gather.and_then(|value| match &self.nodes[value].primitive {
                    Primitive::Gather(gather) => Some(gather.clone()),
                    _ => None,
                });
                let plane_rows =
                    if let Primitive::Planar(rows) = last { Some(*rows) } else { None };
                let steps = self.steps(steps, gather.is_some() || plane_rows.is_some());
                Kernel::Map { gather, steps, plane_rows }
            }
            (Work::Windows { before, between, after }, _) => {
                let before = (!before.steps.is_empty()).then(|| self.steps(before, false));
                match self.nodes[after.leaves[0]].stencil().cloned() {
                    Some(stencil) => {
                        Kernel::Stencil { before, stencil, after: self.steps(after, false) }
                    }
                    None => Kernel::Windows {
                        before,
                        first: self.windows(between.as_ref().unwrap_or(after), between.is_some()),
                        second: between.as_ref().map(|_| self.windows(after, false)),
                    },
                }
            }
            (Work::Reduce { terms }, &Primitive::Reduce(reduce)) => {
                let has_mask = pass.reads.len() > terms.leaves.len();
                Kernel::Reduce {
                    reduce,
                    terms: self.steps(terms, has_mask || reduce.counts || !reduce.joins_channels),
                }
            }
            (Work::Custom, Primitive::Custom(work)) => Kernel::Custom(work.clone()),
            _ => Kernel::Copy,
        }
    }
}
