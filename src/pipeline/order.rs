//! The stages that lead to a result, each after its sources, and their schedules by size.

use std::collections::HashMap;
use std::sync::Arc;

use super::stage::{Stacking, Stage, sizeless};
use crate::context::Context;
use crate::error::{Error, ImageProblem, Result};
use crate::graph::{Builder, ImageDesc, Key, Schedule};
use crate::pixel::PixelType;
use crate::program::Memo;

pub(super) struct Ordered {
    pub ctx: Context,
    /// The inputs come first. Each has the places of its sources.
    stages: Vec<(Stage, Vec<usize>)>,
    pub inputs: usize,
    result: usize,
    pub takes_crops: bool,
    pub parameters: HashMap<String, f32>,
    schedules: Memo<Key, Schedule>,
}

pub(super) fn refusal(reason: impl Into<String>) -> Error {
    Error::unsupported("a pipeline", reason)
}

impl Ordered {
    pub fn new(inputs: &[&Stage], result: &Stage, ctx: &Context) -> Result<Self> {
        let key = |stage: &Stage| Arc::as_ptr(&stage.0);
        let mut stages: Vec<_> = inputs.iter().map(|&input| (input.clone(), Vec::new())).collect();
        let mut places: HashMap<_, _> = inputs.iter().map(|input| key(input)).zip(0..).collect();
        if places.len() < inputs.len() || inputs.iter().any(|input| input.0.lower.is_some()) {
            return Err(refusal("each input must come from its own call of Stage::input"));
        }
        let (mut pending, mut parameters) = (vec![result], HashMap::new());
        while let Some(&stage) = pending.last() {
            if let Some(source) = stage.0.sources.iter().find(|s| !places.contains_key(&key(s))) {
                pending.push(source);
                continue;
            }
            pending.pop();
            if *places.entry(key(stage)).or_insert(stages.len()) < stages.len() {
                continue;
            } else if stage.0.lower.is_none() {
                let pixel = stage.pixel();
                return Err(refusal(format!(
                    "the result needs a {pixel} input that is not listed"
                )));
            }
            add_parameters(&mut parameters, &stage.0.parameters)
                .map_err(|cause| stage.0.origin().blame(cause))?;
            stages.push((stage.clone(), stage.0.sources.iter().map(|s| places[&key(s)]).collect()));
        }
        Ok(Self {
            ctx: ctx.clone(),
            takes_crops: stages.iter().any(|(stage, _)| stage.0.stacking == Stacking::Crops),
            inputs: inputs.len(),
            result: places[&key(result)],
            schedules: Memo::default(),
            parameters,
            stages,
        })
    }

    pub fn input_type(&self, number: usize) -> PixelType {
        self.stages[number].0.pixel()
    }

    /// The schedule for these inputs and this many rectangles. All that depends on their sizes is
    /// checked here, before anything runs.
    pub fn schedule(&self, inputs: &[ImageDesc], crops: usize) -> Result<Arc<Schedule>> {
        self.schedules.get(Key::default().add(inputs).add(&crops), || {
            self.check(inputs, crops)?;
            let mut graph = Builder::for_context("input", &self.ctx);
            graph.crops = crops;
            self.lowered(graph, inputs)
        })
    }

    /// The schedule for large images, as far as it can be told without a size.
    pub fn usual_schedule(&self) -> Result<Schedule> {
        let input = |n| ImageDesc { shape: sizeless(self.input_type(n)), is_region: false };
        self.lowered(
            Builder::without_sizes("input"),
            &(0..self.inputs).map(input).collect::<Vec<_>>(),
        )
    }

    fn lowered(&self, mut graph: Builder, inputs: &[ImageDesc]) -> Result<Schedule> {
        let mut values: Vec<_> =
            inputs.iter().enumerate().map(|(n, desc)| graph.input(n, *desc)).collect();
        for (stage, sources) in &self.stages {
            let Some(lower) = &stage.0.lower else { continue };
            let sources: Vec<_> = sources.iter().map(|&source| values[source]).collect();
            graph.origin = stage.0.origin();
            values.push(
                lower(&mut graph, &sources).map_err(|cause| stage.0.origin().blame(cause))?[0],
            );
        }
        Schedule::new(graph, &[values[self.result]], 1, &self.ctx)
    }

    fn check(&self, inputs: &[ImageDesc], crops: usize) -> Result<()> {
        if inputs.len() != self.inputs {
            let (wanted, given) = (self.inputs, inputs.len());
            return Err(refusal(format!("it has {wanted} inputs, and was given {given}")));
        }
        for (n, ImageDesc { shape, .. }) in inputs.iter().enumerate() {
            let fit = match self.input_type(n) {
                pixel if pixel == shape.pixel => shape.packed().check_reach(),
                pixel => Err(ImageProblem::Shape(format!(
                    "is {shape}, but the pipeline was built for {pixel}"
                ))),
            };
            fit.map_err(|problem| problem.of(format_args!("input {}", n + 1)))?;
        }
        match crops > 0 && !self.takes_crops {
            true => Err(refusal("it was given crops, but has no `resize_crops` stage")),
            false => Ok(()),
        }
    }
}

fn add_parameters(all: &mut HashMap<String, f32>, own: &[(String, f32)]) -> Result<()> {
    for (name, value) in own {
        if let Some(other) = all.insert(name.clone(), *value)
            && other.to_bits() != value.to_bits()
        {
            let reason =
                format!("`{name}` is {value} here and {other} in an earlier stage; rename one");
            return Err(refusal(reason));
        }
    }
    Ok(())
}
