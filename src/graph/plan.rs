//! Cuts a graph into passes, each of which writes one value. No device is involved.
//!
//! From the results backward, a pass takes every point step that only it uses, and then the gather
//! or the windows that feed them. Values that two passes need are stored, never computed twice.

use std::collections::BTreeSet;
use std::ops::Index;

use super::node::{Node, Primitive, Value};
use crate::primitives::point::{MOST_NUMBER_BYTES, MOST_SOURCES, MOST_STEPS};
use crate::primitives::separable::{MOST_WINDOWS, Window};
use crate::primitives::tuning::Tuning;

/// A taller window loads each row so often that steps on the way in are better done once.
const TALLEST_WITH_STEPS_BEFORE: usize = 9;
/// Stands among the users of a result, so that no pass keeps it to itself.
const CALLER: Value = Value::MAX;

/// Point steps, in order, and the other values that they read. With no steps, it reads one.
#[derive(Debug, Clone, PartialEq)]
pub(super) struct Group {
    pub steps: Vec<Value>,
    pub leaves: Vec<Value>,
    pub table: Option<Value>,
}

#[derive(Debug, PartialEq)]
pub(super) enum Work {
    /// A result that no primitive computes.
    Copy,
    Map {
        gather: Option<Value>,
        steps: Group,
    },
    /// The leaves of `after` are the windows, or one stencil. Those of `between` are earlier
    /// windows that feed them.
    Windows {
        before: Group,
        between: Option<Group>,
        after: Group,
    },
    Reduce {
        terms: Group,
    },
    Custom,
}

#[derive(Debug, PartialEq)]
pub(super) struct Pass {
    pub work: Work,
    /// Inputs, earlier passes' results, or crops of either. The groups' tables are not among them.
    pub reads: Vec<Value>,
    pub writes: Value,
}

pub(super) struct Planner<'a> {
    nodes: &'a [Node],
    /// Of each value that leads to a result.
    users: Vec<Vec<Value>>,
    tuning: &'a Tuning,
}

impl Index<Value> for Planner<'_> {
    type Output = Node;

    fn index(&self, value: Value) -> &Node {
        &self.nodes[value]
    }
}

pub(super) fn plan(nodes: &[Node], results: &[Value], tuning: &Tuning) -> Vec<Pass> {
    let mut users = vec![Vec::new(); nodes.len()];
    results.iter().for_each(|&result| users[result].push(CALLER));
    for (value, node) in nodes.iter().enumerate().rev() {
        if !users[value].is_empty() {
            node.sources.iter().for_each(|&source| users[source].push(value));
        }
    }
    let planner = Planner { nodes, users, tuning };
    let (mut needed, mut passes) = (BTreeSet::from_iter(results.iter().copied()), Vec::new());
    while let Some(value) = needed.pop_last() {
        let sources = &nodes[value].sources;
        let (work, reads) = match nodes[value].primitive {
            Primitive::Input(_)
            | Primitive::Previous
            | Primitive::Constant(_)
            | Primitive::Crop(_) => {
                needed.extend(sources);
                passes.extend(results.contains(&value).then(|| Pass {
                    work: Work::Copy,
                    reads: vec![value],
                    writes: value,
                }));
                continue;
            }
            Primitive::Custom(_) => (Work::Custom, sources.clone()),
            Primitive::Reduce(_) => {
                let terms = planner.group_for(sources[0], value);
                let reads = [&terms.leaves, &sources[1..]].concat();
                (Work::Reduce { terms }, reads)
            }
            Primitive::Planar(_) if planner.is_only_for(sources[0], &[value]) => {
                planner.map(planner.group(sources[0]))
            }
            Primitive::Planar(_) => {
                (Work::Map { gather: None, steps: Group::empty(sources[0]) }, sources.clone())
            }
            Primitive::Point { .. }
            | Primitive::Gather(_)
            | Primitive::Separable(_)
            | Primitive::Stencil(_) => planner.fuse(value),
        };
        let pass = Pass { work, reads, writes: value };
        needed.extend(
            pass.reads.iter().copied().chain(pass.groups().filter_map(|group| group.table)),
        );
        passes.push(pass);
    }
    passes.reverse();
    passes
}

impl Group {
    fn empty(leaf: Value) -> Self {
        Self { steps: Vec::new(), leaves: vec![leaf], table: None }
    }
}

impl Planner<'_> {
    fn is_only_for(&self, value: Value, users: &[Value]) -> bool {
        self.users[value].iter().all(|user| users.contains(user))
    }

    /// The pass that computes `last`, and what it reads.
    fn fuse(&self, last: Value) -> (Work, Vec<Value>) {
        let after = self.group(last);
        if !self.ends_windows(&after) {
            return self.map(after);
        }
        let between = self.windows_before(&after);
        let before = self.steps_before(&between.as_ref().unwrap_or(&after).leaves);
        let reads = before.leaves.clone();
        (Work::Windows { before, between, after }, reads)
    }

    fn map(&self, steps: Group) -> (Work, Vec<Value>) {
        let gather = self.ends_a_gather(&steps).then(|| steps.leaves[0]);
        let reads = gather.map_or(&steps.leaves, |gather| &self[gather].sources).clone();
        (Work::Map { gather, steps }, reads)
    }

    /// The steps up to `last`, if no value but `user` needs that stored.
    fn group_for(&self, last: Value, user: Value) -> Group {
        let is_read_once = self.users[last] == [user];
        if is_read_once { self.group(last) } else { Group::empty(last) }
    }

    /// The steps up to `last` that one chain can hold and nothing else reads.
    fn group(&self, last: Value) -> Group {
        let (mut group, mut unseen, mut bytes) = (Group::empty(last), last + 1, 0);
        // Latest first, so that all of a step's users have been seen.
        while let Some(&value) = group.leaves.iter().rfind(|&&leaf| leaf < unseen) {
            unseen = value;
            let is_own = value == last
                || (self.is_only_for(value, &group.steps) && group.table != Some(value));
            let Some(step) = self[value].step().filter(|_| is_own) else { continue };
            let (sources, table) = self[value].pixels_and_table();
            let others = group.leaves.iter().filter(|&&leaf| leaf != value);
            let leaves: BTreeSet<Value> = others.chain(sources).copied().collect();
            if leaves.len() <= MOST_SOURCES
                && group.steps.len() < MOST_STEPS
                && bytes + step.function.code.bytes() <= MOST_NUMBER_BYTES
                && table.and(group.table).is_none()
            {
                bytes += step.function.code.bytes();
                group.steps.insert(0, value);
                (group.leaves, group.table) = (leaves.into_iter().collect(), table.or(group.table));
            }
        }
        group
    }

    fn owns_its_leaves(&self, group: &Group) -> bool {
        let is_own =
            |&leaf: &Value| self.is_only_for(leaf, &group.steps) && group.table != Some(leaf);
        group.steps.is_empty() || group.leaves.iter().all(is_own)
    }

    fn ends_a_gather(&self, group: &Group) -> bool {
        matches!(group.leaves[..], [leaf] if matches!(self[leaf].primitive, Primitive::Gather(_)))
            && self.owns_its_leaves(group)
    }

    /// A window's work-item holds values, not whole pixels.
    fn treats_channels_alike(&self, group: &Group) -> bool {
        group.steps.iter().all(|&value| self[value].step().is_some_and(|step| !step.by_pixel))
    }

    fn is_gray(&self, value: Value) -> bool {
        self[value].desc.shape.pixel.channels == 1
    }

    fn ends_windows(&self, group: &Group) -> bool {
        let first = group.leaves[0];
        let shares = |&other: &Value| {
            let windows = self[first].window().zip(self[other].window());
            self[other].sources == self[first].sources
                && windows.is_some_and(|(first, other)| first.shares_a_pass_with(other))
        };
        let last = *group.steps.last().unwrap_or(&first);
        self[first].frame().is_some()
            && group.leaves.len() <= MOST_WINDOWS
            && group.leaves[1..].iter().all(shares)
            && self.owns_its_leaves(group)
            && (self.is_gray(first) && self.is_gray(last) || self.treats_channels_alike(group))
    }

    /// The windows, with their steps, whose result the windows of `after` take from local memory.
    fn windows_before(&self, after: &Group) -> Option<Group> {
        let source = self[after.leaves[0]].sources[0];
        let between = self.group(source);
        let (first, second) = (self[between.leaves[0]].window()?, self[after.leaves[0]].window()?);
        // Three chains' numbers must fit where two would.
        let steps =
            between.steps.iter().chain(&after.steps).filter_map(|&value| self[value].step());
        let fits = first.nests_in(second, self.tuning)
            && self.is_only_for(source, &after.leaves)
            && self.ends_windows(&between)
            && steps.clone().count() <= MOST_STEPS / 2
            && steps.map(|step| step.function.code.bytes()).sum::<usize>() <= MOST_NUMBER_BYTES / 2;
        fits.then_some(between)
    }

    fn steps_before(&self, windows: &[Value]) -> Group {
        let source = self[windows[0]].sources[0];
        let group = self.group(source);
        let first = &self[windows[0]];
        // At the end of an earlier pass the steps run once a pixel, with no overlap between tiles.
        let fits = self.is_only_for(source, windows)
            && first.frame().is_some_and(|frame| frame.size[1] <= TALLEST_WITH_STEPS_BEFORE)
            && !first.window().is_some_and(Window::has_centre)
            && group.leaves.len() == 1
            && (self.is_gray(source) || self.treats_channels_alike(&group))
            && !self.ends_a_gather(&group)
            && !self.ends_windows(&group);
        if fits { group } else { Group::empty(source) }
    }
}

impl Pass {
    pub fn groups(&self) -> impl Iterator<Item = &Group> {
        let groups = match &self.work {
            Work::Map { steps, .. } | Work::Reduce { terms: steps } => [None, None, Some(steps)],
            Work::Windows { before, between, after } => {
                [Some(before), between.as_ref(), Some(after)]
            }
            Work::Copy | Work::Custom => [None; 3],
        };
        groups.into_iter().flatten()
    }

    /// The values that it computes, in order.
    pub fn computes(&self) -> Vec<Value> {
        let own = self.groups().flat_map(|group| group.leaves.iter().chain(&group.steps));
        let mut values: Vec<_> = own.filter(|value| !self.reads.contains(value)).copied().collect();
        values.extend((values.last() != Some(&self.writes)).then_some(self.writes));
        values
    }
}

#[cfg(test)]
impl super::Builder {
    /// The operations in each pass, between bars.
    pub fn planned(&self, result: Value, tuning: &Tuning) -> String {
        let names = |pass: &Pass| {
            let names = pass.computes().into_iter().map(|value| self.nodes[value].origin.name);
            names.collect::<Vec<_>>().join(" ")
        };
        plan(&self.nodes, &[result], tuning).iter().map(names).collect::<Vec<_>>().join(" | ")
    }
}
