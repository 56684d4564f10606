//! Cuts a graph into passes, each of which writes one image. No device is involved.
//!
//! From the result backward, a pass takes every per-pixel stage that only it uses, and then the
//! resize or the windows that feed them. Stages that two passes need are stored, never repeated.

use std::collections::BTreeSet;

use super::graph::{Graph, Id};
use super::stage::Kind;
use crate::ops::{MOST_LINKS, MOST_SOURCES, MOST_WINDOWS, Step, Tuning, Window};

/// A taller window loads each row so often that steps on the way in are better done once.
const TALLEST_WITH_STEPS_BEFORE: usize = 9;

/// Per-pixel stages, in order, and the other stages that they read. With none, it reads one.
#[derive(Debug, Clone, PartialEq)]
pub(super) struct Group {
    pub stages: Vec<Id>,
    pub leaves: Vec<Id>,
}

#[derive(Debug, PartialEq)]
pub(super) enum Work {
    Map {
        resize: Option<Id>,
        steps: Group,
        is_planar: bool,
    },
    /// The leaves of `after` are the windows. Those of `between` are earlier ones that feed them.
    Windows {
        before: Group,
        between: Option<Group>,
        after: Group,
    },
    Whole,
}

#[derive(Debug, PartialEq)]
pub(super) struct Pass {
    pub work: Work,
    /// Inputs, earlier passes' results, or crops of either.
    pub reads: Vec<Id>,
    pub writes: Id,
}

/// The last pass writes the result. There is none if that is an input or a crop of one.
pub(super) fn plan(graph: &Graph, tuning: &Tuning) -> Vec<Pass> {
    let (mut needed, mut passes) = (BTreeSet::from([graph.result]), Vec::new());
    while let Some(id) = needed.pop_last() {
        let (work, reads) = match graph[id].kind {
            Kind::Input | Kind::Crop(_) => {
                needed.extend(&graph.sources[id]);
                continue;
            }
            Kind::Whole(_) => (Work::Whole, graph.sources[id].clone()),
            Kind::Planar => graph.fuse(graph.sources[id][0], true, tuning),
            _ => graph.fuse(id, false, tuning),
        };
        needed.extend(&reads);
        passes.push(Pass { work, reads, writes: id });
    }
    passes.reverse();
    passes
}

impl Group {
    fn empty(leaf: Id) -> Self {
        Self { stages: Vec::new(), leaves: vec![leaf] }
    }
}

impl Graph {
    pub(super) fn step(&self, id: Id) -> Option<&Step> {
        if let Kind::Pixel { step, .. } = &self[id].kind { Some(step) } else { None }
    }

    pub(super) fn window(&self, id: Id) -> Option<&Window> {
        if let Kind::Window { usual, .. } = &self[id].kind { Some(usual) } else { None }
    }

    fn is_only_for(&self, id: Id, users: &[Id]) -> bool {
        self.users[id].iter().all(|user| users.contains(user))
    }

    /// The pass that computes `last`, and what it reads.
    fn fuse(&self, last: Id, is_planar: bool, tuning: &Tuning) -> (Work, Vec<Id>) {
        let steps = self.group(last);
        if self.ends_a_resize(&steps) {
            let resize = steps.leaves[0];
            return (
                Work::Map { resize: Some(resize), steps, is_planar },
                self.sources[resize].clone(),
            );
        }
        if !is_planar && self.ends_windows(&steps) {
            let between = self.windows_before(&steps, tuning);
            let before = self.steps_before(&between.as_ref().unwrap_or(&steps).leaves);
            let reads = before.leaves.clone();
            return (Work::Windows { before, between, after: steps }, reads);
        }
        let reads = steps.leaves.clone();
        (Work::Map { resize: None, steps, is_planar }, reads)
    }

    /// The per-pixel stages up to `last` that one chain can hold and no other stage reads.
    fn group(&self, last: Id) -> Group {
        let has_table = |&id: &Id| matches!(self[id].kind, Kind::Pixel { table: Some(_), .. });
        let (mut group, mut unseen) = (Group::empty(last), last + 1);
        // Latest first, so that all of a stage's users have been seen.
        while let Some(&id) = group.leaves.iter().rfind(|&&leaf| leaf < unseen) {
            unseen = id;
            if self.step(id).is_none() || (id != last && !self.is_only_for(id, &group.stages)) {
                continue;
            }
            let others = group.leaves.iter().filter(|&&leaf| leaf != id);
            let leaves: BTreeSet<Id> = others.chain(&self.sources[id]).copied().collect();
            let stages = [&[id], &group.stages[..]].concat();
            if leaves.len() <= MOST_SOURCES
                && stages.len() <= MOST_LINKS
                && stages.iter().filter(|id| has_table(id)).count() <= 1
            {
                group = Group { stages, leaves: leaves.into_iter().collect() };
            }
        }
        group
    }

    fn owns_its_leaves(&self, group: &Group) -> bool {
        group.stages.is_empty()
            || group.leaves.iter().all(|&leaf| self.is_only_for(leaf, &group.stages))
    }

    fn ends_a_resize(&self, group: &Group) -> bool {
        matches!(group.leaves[..], [leaf] if matches!(self[leaf].kind, Kind::Resize { .. }))
            && self.owns_its_leaves(group)
    }

    /// A window's work-item holds values, not whole pixels.
    fn treats_channels_alike(&self, group: &Group) -> bool {
        group.stages.iter().all(|&id| self.step(id).is_some_and(|step| !step.by_pixel))
    }

    fn ends_windows(&self, group: &Group) -> bool {
        let first = group.leaves[0];
        let Some(window) = self.window(first) else { return false };
        let is_fixed = |id: Id| matches!(self[id].kind, Kind::Window { describe: None, .. });
        let shares = |&other: &Id| {
            is_fixed(first)
                && is_fixed(other)
                && self.sources[other] == self.sources[first]
                && self.window(other).is_some_and(|other| window.shares_a_pass_with(other))
        };
        let last = *group.stages.last().unwrap_or(&first);
        let is_gray = [first, last].iter().all(|&id| self[id].pixel.channels == 1);
        group.leaves.len() <= MOST_WINDOWS
            && group.leaves[1..].iter().all(shares)
            && self.owns_its_leaves(group)
            && (is_gray || self.treats_channels_alike(group))
    }

    /// The windows, with their steps, whose result the windows of `after` take from local memory.
    fn windows_before(&self, after: &Group, tuning: &Tuning) -> Option<Group> {
        let source = self.sources[after.leaves[0]][0];
        let between = self.group(source);
        let (first, second) = (self.window(between.leaves[0])?, self.window(after.leaves[0])?);
        let fits = first.nests_in(second, tuning)
            && self.is_only_for(source, &after.leaves)
            && self.ends_windows(&between)
            && between.stages.len() + after.stages.len() <= MOST_LINKS / 2;
        fits.then_some(between)
    }

    fn steps_before(&self, windows: &[Id]) -> Group {
        let source = self.sources[windows[0]][0];
        let group = self.group(source);
        let takes_steps =
            |window: &Window| !window.has_centre() && window.height() <= TALLEST_WITH_STEPS_BEFORE;
        // At the end of an earlier pass the steps run once a pixel, with no overlap between tiles.
        let fits = self.is_only_for(source, windows)
            && self.window(windows[0]).is_some_and(takes_steps)
            && group.leaves.len() == 1
            && (self[source].pixel.channels == 1 || self.treats_channels_alike(&group))
            && !self.ends_a_resize(&group)
            && !self.ends_windows(&group);
        if fits { group } else { Group::empty(source) }
    }
}

impl Pass {
    /// The stages that it computes, in order.
    pub fn stages(&self) -> Vec<Id> {
        match &self.work {
            Work::Map { resize, steps, is_planar } => {
                let planar = is_planar.then_some(&self.writes);
                resize.iter().chain(&steps.stages).chain(planar).copied().collect()
            }
            Work::Windows { before, between, after } => {
                let rest = between.iter().chain([after]).flat_map(|of| [&of.leaves, &of.stages]);
                before.stages.iter().chain(rest.flatten()).copied().collect()
            }
            Work::Whole => vec![self.writes],
        }
    }
}

#[cfg(test)]
mod tests {
    use opencv::core::*;
    use opencv::imgproc::*;

    use super::*;
    use crate::pipeline::Stage;

    /// Each pass's stages, between bars.
    fn passes(typ: i32, build: impl FnOnce(&Stage) -> crate::Result<Stage>) -> String {
        passes_for(&Tuning::CPU, typ, build)
    }

    fn passes_for(
        tuning: &Tuning,
        typ: i32,
        build: impl FnOnce(&Stage) -> crate::Result<Stage>,
    ) -> String {
        let input = Stage::input(typ).unwrap();
        let graph = Graph::new(&[&input], &build(&input).unwrap()).unwrap();
        let names = |pass: &Pass| {
            pass.stages().iter().map(|&id| graph[id].name).collect::<Vec<_>>().join(" ")
        };
        plan(&graph, tuning).iter().map(names).collect::<Vec<_>>().join(" | ")
    }

    fn blur(stage: &Stage, side: i32) -> crate::Result<Stage> {
        stage.blur(Size::new(side, side), Point::new(-1, -1), BORDER_DEFAULT)
    }

    #[test]
    fn two_derivatives_share_a_pass_with_all_that_follows() {
        let plan = passes(CV_8UC3, |input| {
            let smooth = blur(&input.cvt_color(COLOR_BGR2GRAY)?, 5)?;
            let sobel = |dx| smooth.sobel(CV_32F, dx, 1 - dx, 3, 1.0, 0.0, BORDER_DEFAULT);
            sobel(1)?.magnitude(&sobel(0)?)?.compare_scalar(9.0, CMP_GT)
        });
        assert_eq!(plan, "cvt_color blur | sobel sobel magnitude compare_scalar");
    }

    #[test]
    fn small_windows_share_a_pass_in_pairs_on_a_gpu() {
        let plan = |sides: &[i32]| {
            passes_for(&Tuning::GPU, CV_8UC3, |input| {
                let step = |stage, &side| blur(&stage, side)?.add_scalar(Scalar::all(1.0));
                sides.iter().try_fold(input.cvt_color(COLOR_BGR2GRAY)?, step)
            })
            .replace(" add_scalar", "+")
        };
        assert_eq!(plan(&[5, 3]), "cvt_color blur+ blur+");
        assert_eq!(plan(&[3, 3, 3]), "cvt_color blur+ | blur+ blur+");
        assert_eq!(plan(&[9, 3, 9]), "cvt_color blur+ | blur+ | blur+");
    }

    #[test]
    fn a_tensor_takes_one_pass() {
        let plan = passes(CV_8UC3, |input| {
            let resized =
                input.crop(Rect::new(1, 1, 9, 9))?.resize(Size::new(4, 4), INTER_LINEAR)?;
            resized.cvt_color(COLOR_BGR2RGB)?.convert_to(CV_32F, 0.5, 0.0)?.planar()
        });
        assert_eq!(plan, "resize cvt_color convert_to planar");
    }

    #[test]
    fn global_results_and_tall_windows_split_the_plan() {
        let one = Scalar::all(1.0);
        let plan = passes(CV_8UC1, |input| {
            let even = input.add_scalar(one)?.equalize_hist()?;
            blur(&blur(&even.add_scalar(one)?, 31)?.subtract_scalar(one)?, 3)
        });
        assert_eq!(plan, "add_scalar | equalize_hist | add_scalar | blur subtract_scalar | blur");
    }

    #[test]
    fn a_stage_that_two_passes_read_is_stored() {
        let plan = passes(CV_8UC3, |input| {
            let gray = input.cvt_color(COLOR_BGR2GRAY)?;
            blur(&gray, 3)?.compare(&gray, CMP_GT)
        });
        assert_eq!(plan, "cvt_color | blur | compare");
    }

    #[test]
    fn a_chain_is_cut_at_its_limits() {
        let plan = passes(CV_8UC1, |input| {
            let table = Mat::from_slice(&[0u8; 256])?;
            let start = input.lut(&table)?.lut(&table)?;
            (0..MOST_LINKS).try_fold(start, |stage, _| stage.convert_to(-1, 2.0, 0.0))
        });
        assert_eq!(plan, format!("lut | lut |{}", " convert_to".repeat(MOST_LINKS)));
    }
}
