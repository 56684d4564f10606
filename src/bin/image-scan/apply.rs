//! Runs the chain of `image-scan apply` through the planner.

use std::time::Instant;

use anyhow::{Context as _, Result};
use cvcl::{Context, Pipeline};
use opencv::core::{Size, UMat};
use opencv::prelude::*;

use crate::alpha::{LastChannel, Picture};
use crate::catalogue::{Operation, Work};
use crate::clock::{Clock, Phase};
use crate::round_trip::Processor;
use crate::stages::{Chain, Stage};
use crate::terminal::remark;

pub struct Applier {
    parts: Vec<(Part, UMat)>,
    no_alpha: bool,
    explains: bool,
    /// The size and type of the last image, whose plan has been printed.
    explained: Option<(Size, i32)>,
}

/// Neighbouring stages that are planned together, or one that runs alone.
struct Part {
    stages: Vec<Stage>,
    /// With the source that it was built for.
    pipeline: Option<((i32, LastChannel), Pipeline)>,
}

impl Applier {
    pub fn new(Chain(stages): Chain, no_alpha: bool, explains: bool) -> Self {
        let is_planned = |stage: &Stage| matches!(stage.operation.work, Work::Planned(_));
        let parts = stages.chunk_by(|a, b| is_planned(a) && is_planned(b));
        let part =
            |stages: &[Stage]| (Part { stages: stages.to_vec(), pipeline: None }, UMat::new_def());
        Self { parts: parts.map(part).collect(), no_alpha, explains, explained: None }
    }

    fn run(&mut self, image: &UMat, explains: bool, ctx: &Context) -> Result<()> {
        let (mut current, mut last) = (image, LastChannel::of(image.channels(), self.no_alpha));
        for (part, result) in &mut self.parts {
            part.run(current, last, result, explains, ctx)?;
            (current, last) = (result, part.last_channel(last));
        }
        Ok(ctx.finish()?)
    }
}

impl Part {
    fn last_channel(&self, source: LastChannel) -> LastChannel {
        self.stages.iter().fold(source, |last, stage| last.after(stage.operation.on_alpha))
    }

    fn run(
        &mut self,
        src: &UMat,
        last: LastChannel,
        dst: &mut UMat,
        explains: bool,
        ctx: &Context,
    ) -> Result<()> {
        if let Stage { name, operation: Operation { work: Work::Alone(run), .. } } = &self.stages[0]
        {
            if explains {
                remark(format_args!("{name}: runs alone"));
            }
            return run(src, dst, ctx).with_context(|| format!("stage `{name}`"));
        }
        let source = (src.typ(), last);
        let kept = self.pipeline.take().filter(|(built_for, _)| *built_for == source);
        let pipeline = kept.map_or_else(|| self.plan(source, ctx), |kept| Ok(kept.1))?;
        if explains {
            remark(pipeline.explain(src.size()?)?);
        }
        Ok(self.pipeline.insert((source, pipeline)).1.run(src, dst)?)
    }

    fn plan(&self, (typ, last): (i32, LastChannel), ctx: &Context) -> Result<Pipeline> {
        let input = cvcl::Stage::input(typ)?;
        let mut picture = Picture::new(input.clone(), last);
        for Stage { name, operation } in &self.stages {
            if let Work::Planned(extend) = &operation.work {
                let next = picture.then(operation.on_alpha, &**extend);
                picture = next.map_err(unnamed).with_context(|| format!("stage `{name}`"))?;
            }
        }
        Ok(Pipeline::new(&[&input], &picture.with_true_alpha().map_err(unnamed)?, ctx)?)
    }
}

/// The library's name for a stage is not the one on the command line.
fn unnamed(error: anyhow::Error) -> anyhow::Error {
    match error.downcast() {
        Ok(cvcl::Error::Stage { cause, .. }) => (*cause).into(),
        Ok(other) => other.into(),
        Err(other) => other,
    }
}

impl Processor for Applier {
    fn last_channel(&self, source: LastChannel) -> LastChannel {
        self.parts.iter().fold(source, |last, (part, _)| part.last_channel(last))
    }

    fn process<'a>(
        &'a mut self,
        image: &'a UMat,
        ctx: &Context,
        clock: &Clock,
    ) -> Result<&'a UMat> {
        let shape = (image.size()?, image.typ());
        let explains = self.explains && self.explained.replace(shape) != Some(shape);
        let (start, built) = (Instant::now(), ctx.programs_built());
        self.run(image, explains, ctx)?;
        if clock.is_shown && ctx.programs_built() > built {
            // Compiling is part of a first run, so only a second one shows the kernels' own time.
            clock.add(Phase::Build, start.elapsed());
            clock.time(Phase::Kernels, || self.run(image, false, ctx))?;
        } else {
            clock.add(Phase::Kernels, start.elapsed());
        }
        Ok(self.parts.last().map_or(image, |(_, result)| result))
    }
}
