//! One run of a pipeline.

use std::panic::Location;

use opencv::core::Rect;
use smallvec::{SmallVec, smallvec};

use super::order::{Ordered, refusal};
use crate::error::Result;
use crate::graph::{Given, ImageDesc, Inputs, Role, Run, expect_inside};
use crate::memory::{ImageMut, Input, Output};

/// The inputs, crops and parameters of one run of a [`Pipeline`](super::Pipeline).
#[must_use = "nothing happens until `run`"]
pub struct Call<'a> {
    pipeline: &'a Ordered,
    inputs: Inputs<'a>,
    crops: &'a [Rect],
    parameters: SmallVec<[(&'a str, f32); 4]>,
}

impl<'a> Call<'a> {
    pub(super) fn new(pipeline: &'a Ordered) -> Self {
        Self { pipeline, inputs: SmallVec::new(), crops: &[], parameters: SmallVec::new() }
    }

    /// The next input, in the order given to [`Pipeline::new`](super::Pipeline::new).
    pub fn input(mut self, image: &'a impl Input) -> Self {
        self.inputs
            .push(Given { image: image.image(), role: Role::Numbered(self.inputs.len() + 1) });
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
        let Self { pipeline, inputs, crops, parameters } = self;
        if let Some((name, _)) =
            parameters.iter().find(|set| !pipeline.parameters.contains_key(set.0))
        {
            let mut known: Vec<_> = pipeline.parameters.keys().collect();
            known.sort();
            return Err(refusal(format!("it has no parameter {name:?}; it has {known:?}")));
        }
        let descs = inputs.iter().map(|given| ImageDesc::of(given.image, &given.role));
        let schedule =
            pipeline.schedule(&descs.collect::<Result<SmallVec<[_; 4]>>>()?, crops.len())?;
        for (source, origin) in schedule.cropped_sources() {
            let inside = crops.iter().try_for_each(|crop| expect_inside(*crop, source.size()));
            inside.map_err(|cause| origin.blame(cause))?;
        }
        schedule.run(&Run { inputs, crops, parameters }, smallvec![dst], &pipeline.ctx).map(drop)
    }
}
