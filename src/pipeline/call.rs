//! One run of a pipeline.

use std::borrow::Cow;
use std::panic::Location;

use opencv::core::{Mat, Rect, UMat};
use opencv::prelude::*;
use smallvec::SmallVec;

use super::graph::{Id, Shapes, refusal};
use super::plan::{Group, Pass, Work};
use super::prepared::Prepared;
use super::stage::Kind;
use crate::error::{Error, Result};
use crate::memory::{DESTINATION, Image, ImageMut, Input, Output, SOURCE, Shape, View};
use crate::ops::{self, Chain, Described, Fused, MOST_SOURCES, Mapping, Nested, Resize};

/// The inputs, crops and parameters of one run of a [`Pipeline`](super::Pipeline).
#[must_use = "nothing happens until `run`"]
pub struct Call<'a> {
    pipeline: &'a Prepared,
    inputs: SmallVec<[Image<'a>; 4]>,
    crops: &'a [Rect],
    parameters: SmallVec<[(&'a str, f32); 4]>,
}

impl<'a> Call<'a> {
    pub(super) fn new(pipeline: &'a Prepared) -> Self {
        Self { pipeline, inputs: SmallVec::new(), crops: &[], parameters: SmallVec::new() }
    }

    /// The next input, in the order given to [`Pipeline::new`](super::Pipeline::new).
    pub fn input(mut self, image: &'a impl Input) -> Self {
        self.inputs.push(image.image());
        self
    }

    /// The rectangles for [`Stage::resize_crops`](super::Stage::resize_crops).
    pub fn crops(self, crops: &'a [Rect]) -> Self {
        Self { crops, ..self }
    }

    /// An [expression](super::Stage::expression)'s parameter, for this run alone.
    pub fn set(mut self, name: &'a str, value: f32) -> Self {
        self.parameters.push((name, value));
        self
    }

    /// Runs the pipeline. Only its last pass writes `dst`, which may share an input's pixels.
    #[track_caller]
    pub fn run(self, dst: &mut impl Output) -> Result<()> {
        let caller = Location::caller();
        self.checked(dst.image_mut()).map_err(|error| error.at(caller))
    }

    fn checked(&self, dst: ImageMut<'_>) -> Result<()> {
        let Prepared { graph, defaults, slots, idle_workspaces, .. } = self.pipeline;
        if let Some((name, _)) = self.parameters.iter().find(|set| !defaults.contains_key(set.0)) {
            let mut known: Vec<_> = defaults.keys().collect();
            known.sort();
            return Err(refusal(format!("it has no parameter {name:?}; it has {known:?}")));
        }
        let shape = |(image, n): (&Image<'_>, usize)| image.flat_shape(&format_args!("input {n}"));
        let inputs = self.inputs.iter().zip(1..).map(shape).collect::<Result<Shapes>>()?;
        let shapes = graph.shapes(&inputs, self.crops)?;

        let idle = idle_workspaces.lock().pop();
        let mut workspace = idle.unwrap_or_else(|| {
            (0..=slots.values().copied().max().unwrap_or(0)).map(|_| UMat::new_def()).collect()
        });
        // A run that fails keeps nothing, since it may have failed for lack of memory.
        self.all_passes(&shapes, &mut workspace, dst)?;
        idle_workspaces.lock().push(workspace);
        Ok(())
    }

    fn all_passes(
        &self,
        shapes: &[Shape],
        workspace: &mut [UMat],
        mut dst: ImageMut<'_>,
    ) -> Result<()> {
        let Prepared { graph, passes, chains, slots, ctx, .. } = self.pipeline;
        for (pass, chains) in passes.iter().zip(chains) {
            let (earlier, rest) = workspace.split_at_mut(slots[&pass.writes]);
            let (own, later) = rest.split_at_mut(1);
            let stored =
                |slot: usize| earlier.get(slot).unwrap_or_else(|| &later[slot - earlier.len() - 1]);
            let sources = pass.reads.iter().map(|&id| self.source(id, &stored));
            let sources = sources.collect::<Result<SmallVec<[_; MOST_SOURCES]>>>()?;
            if pass.writes == graph.result && !graph.ends_in_a_copy() {
                return self.one_pass(pass, chains, shapes, &sources, dst);
            }
            self.one_pass(pass, chains, shapes, &sources, own[0].image_mut())?;
        }
        ops::copy(&self.source(graph.result, &|slot| &workspace[slot])?.image(), &mut dst, ctx)
    }

    /// An input, a stored stage, or a crop of either.
    fn source<'s>(&'s self, mut id: Id, stored: &dyn Fn(usize) -> &'s UMat) -> Result<Source<'s>> {
        let Prepared { graph, slots, .. } = self.pipeline;
        let mut region: Option<Rect> = None;
        while let Kind::Crop(outer) = graph[id].kind {
            region = Some(region.map_or(outer, |inner| inner + outer.tl()));
            id = graph.sources[id][0];
        }
        let whole = self.inputs.get(id).copied().unwrap_or_else(|| stored(slots[&id]).image());
        Ok(match (whole, region) {
            (_, None) => Source::Whole(whole),
            (Image::Host(mat), Some(rect)) => Source::Host(mat.roi(rect)?),
            (Image::Device(umat), Some(rect)) => Source::Device(umat.roi(rect)?),
        })
    }

    fn one_pass(
        &self,
        pass: &Pass,
        chains: &[Option<Chain>; 3],
        shapes: &[Shape],
        sources: &[Source<'_>],
        dst: ImageMut<'_>,
    ) -> Result<()> {
        let Prepared { graph, ctx, .. } = self.pipeline;
        let chains = chains.each_ref().map(|chain| chain.as_ref().map(|c| self.tuned(c)));
        let ([before, between, after], src) =
            (chains.each_ref().map(Option::as_deref), sources[0].image());
        let run = || match (&pass.work, after, &graph[pass.writes].kind) {
            (&Work::Map { resize, is_planar, .. }, Some(chain), _) => {
                let resize = resize.and_then(|id| self.resize(id));
                let plane_rows = is_planar.then(|| self.plane_rows(pass.writes, shapes));
                ctx.job(|job| {
                    let views = sources.iter().map(|source| job.read(source.image(), SOURCE));
                    let views = views.collect::<Result<SmallVec<[View; MOST_SOURCES]>>>()?;
                    let dst = job.create(dst, shapes[pass.writes], DESTINATION)?;
                    Mapping { chain, resize, plane_rows }.run(job, &views, dst)
                })
            }
            (Work::Windows { between: first, after: last, .. }, ..) => {
                let windows = |group: &Group, is_region| {
                    let shape = shapes[graph.sources[group.leaves[0]][0]];
                    self.pipeline.windows(&group.leaves, Described { shape, is_region })
                };
                let is_region = before.is_none() && src.is_region();
                let Some(first) = first else {
                    let windows = &windows(last, is_region)?;
                    return Fused { before, windows, after }.apply(src, dst, ctx);
                };
                let first = Fused { before, windows: &windows(first, is_region)?, after: between };
                let second = Fused { before: None, windows: &windows(last, false)?, after };
                Nested { first, second }.apply(src, dst, ctx)
            }
            (_, _, Kind::Whole(whole)) => (whole.run)(src, dst, ctx),
            _ => unreachable!("a map has a chain, and a whole pass a whole stage"),
        };
        run().map_err(|cause| match cause {
            // The log names the expression, which need not be the pass's last stage.
            Error::Build { .. } if pass.work != Work::Whole => cause,
            _ => graph[pass.writes].blame(cause),
        })
    }

    /// With this run's parameters.
    fn tuned<'c>(&self, chain: &'c Chain) -> Cow<'c, Chain> {
        let mut chain = Cow::Borrowed(chain);
        if !self.parameters.is_empty() {
            chain.to_mut().set_parameters(|name| {
                let set = self.parameters.iter().rfind(|set| set.0 == name);
                set.map_or_else(|| self.pipeline.defaults[name], |set| set.1)
            });
        }
        chain
    }

    fn resize(&self, id: Id) -> Option<Resize<'_>> {
        let node = &self.pipeline.graph[id];
        let Kind::Resize { size, is_linear } = node.kind else { return None };
        Some(Resize { size, is_linear, crops: if node.is_batch { self.crops } else { &[] } })
    }

    fn plane_rows(&self, planar: Id, shapes: &[Shape]) -> usize {
        shapes[self.pipeline.graph.sources[planar][0]].rows / self.crops.len().max(1)
    }
}

enum Source<'a> {
    Whole(Image<'a>),
    Host(opencv::boxed_ref::BoxedRef<'a, Mat>),
    Device(opencv::boxed_ref::BoxedRef<'a, UMat>),
}

impl Source<'_> {
    fn image(&self) -> Image<'_> {
        match self {
            Self::Whole(image) => *image,
            Self::Host(region) => region.image(),
            Self::Device(region) => region.image(),
        }
    }
}
