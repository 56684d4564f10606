//! Runs a schedule on a caller's images, as one job.

use std::fmt;
use std::ptr::null_mut;

use opencv::boxed_ref::BoxedRef;
use opencv::core::{Mat, Rect, UMat};
use opencv::prelude::*;
use smallvec::SmallVec;

use super::schedule::{Binding, Kernel, Place, Schedule, Steps, Target, Task, Windows};
use crate::context::Context;
use crate::error::{Error, ImageProblem, Result};
use crate::memory::{DESTINATION, Image, ImageMut, Input, Job, Surrounded, View};
use crate::pixel::ScalarType;
use crate::primitives::gather::Gathering;
use crate::primitives::numbers::decode_all;
use crate::primitives::point::{Chain, MOST_SOURCES, Mapping};
use crate::primitives::reduce::Numbers;
use crate::primitives::separable::{Fused, Nested};

pub(crate) type Outputs<'a> = SmallVec<[ImageMut<'a>; 2]>;

/// An input, and what messages call it.
#[derive(Clone, Copy)]
pub(crate) struct Given<'a> {
    pub image: Image<'a>,
    pub role: Role,
}

#[derive(Clone, Copy)]
pub(crate) enum Role {
    Named(&'static str),
    /// A pipeline's input, from 1.
    Numbered(usize),
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Named(name) => f.write_str(name),
            Self::Numbered(number) => write!(f, "input {number}"),
        }
    }
}

/// What may differ between runs of one schedule.
pub(crate) struct Run<'a> {
    pub inputs: &'a [Given<'a>],
    /// They lie inside every one of [`Schedule::cropped_sources`].
    pub crops: &'a [Rect],
    pub parameters: &'a [(&'a str, f32)],
}

enum Region<'a> {
    Host(BoxedRef<'a, Mat>),
    Device(BoxedRef<'a, UMat>),
}

impl Schedule {
    /// The inputs have the shapes that the schedule was made for. Gives the results that are numbers.
    #[track_caller]
    pub fn run(&self, run: &Run<'_>, mut outputs: Outputs<'_>, ctx: &Context) -> Result<Numbers> {
        let mut regions = SmallVec::<[Region<'_>; 2]>::new();
        for binding in &self.bindings {
            if let &Binding::Input { number, crop: Some(rect), .. } = binding {
                regions.push(match run.inputs[number].image {
                    Image::Host(mat) => Region::Host(mat.roi(rect)?),
                    Image::Device(umat) => Region::Device(umat.roi(rect)?),
                });
            }
        }
        let outputs = outputs.iter_mut();
        ctx.job(|job| {
            // These lists are large, so they are filled in place and never moved.
            let (mut destinations, mut slots) =
                (SmallVec::<[_; 2]>::new(), SmallVec::<[_; 12]>::new());
            outputs.for_each(|image| destinations.push(Destination::Unbound(image.reborrow())));
            (0..self.slots).for_each(|_| slots.push(None));
            if let Some(origin) = self.needs_doubles {
                job.require(origin.name, ScalarType::Double)
                    .map_err(|cause| origin.blame(cause))?;
            }
            if self.runs_foreign_kernels {
                job.expect_callers_kernel();
            }
            let (outputs, slots) = (&mut destinations[..], &mut slots[..]);
            let mut running = Running { job, run, outputs, slots, numbers: Vec::new() };
            running.bind(&self.bindings, &regions)?;
            for (index, task) in self.tasks.iter().enumerate() {
                running.pass(task, &self.tasks[index + 1..]).map_err(|cause| blame(task, cause))?;
            }
            running.numbers(&self.tasks)
        })
    }
}

fn blame(task: &Task, cause: Error) -> Error {
    match (&cause, task.origins.last(), &task.kernel) {
        (_, None, _) | (_, _, Kernel::Copy) => cause,
        // The log names the expression, which need not be the pass's last stage.
        (Error::Build { .. }, _, kernel) if !matches!(kernel, Kernel::Custom(_)) => cause,
        (_, Some(origin), _) => origin.blame(cause),
    }
}

enum Destination<'a> {
    Unbound(ImageMut<'a>),
    Bound(View<'a>),
    /// While it is being bound.
    Taken,
}

struct Running<'r, 'a> {
    job: &'r mut Job<'a>,
    run: &'a Run<'a>,
    outputs: &'r mut [Destination<'a>],
    slots: &'r mut [Option<Surrounded<'a>>],
    /// What reductions have brought to the host, by their result's number.
    numbers: Vec<(usize, Numbers)>,
}

impl<'a> Running<'_, 'a> {
    fn bind(&mut self, bindings: &'a [Binding], regions: &'a [Region<'a>]) -> Result<()> {
        let (mut regions, inputs) = (regions.iter(), self.run.inputs);
        for (slot, binding) in bindings.iter().enumerate() {
            self.slots[slot] = match *binding {
                Binding::Input { number, crop, margin } => {
                    let image = match crop.and_then(|_| regions.next()) {
                        Some(Region::Host(region)) => region.image(),
                        Some(Region::Device(region)) => region.image(),
                        None => inputs[number].image,
                    };
                    let is_the_same = |earlier: &Binding| matches!(*earlier, Binding::Input { number, crop: None, margin: own } if own == margin && inputs[number].image.is(image));
                    match bindings[..slot].iter().position(is_the_same) {
                        Some(earlier) => self.slots[earlier],
                        None => {
                            Some(self.job.read_surrounded(image, margin, &inputs[number].role)?)
                        }
                    }
                }
                Binding::Previous => Some(Surrounded::isolated(
                    self.output(0, |job, dst| job.update(dst, DESTINATION))?,
                )),
                Binding::Constant(ref mem, shape) => {
                    Some(Surrounded::isolated(View::new(mem, shape.packed())))
                }
            };
        }
        Ok(())
    }

    fn output(
        &mut self,
        number: usize,
        bind: impl FnOnce(&mut Job<'a>, ImageMut<'a>) -> Result<View<'a>>,
    ) -> Result<View<'a>> {
        let view = match std::mem::replace(&mut self.outputs[number], Destination::Taken) {
            Destination::Unbound(image) => bind(self.job, image)?,
            Destination::Bound(view) => view,
            Destination::Taken => unreachable!("a failure to bind ends the run"),
        };
        if self
            .outputs
            .iter()
            .any(|other| matches!(other, Destination::Bound(other) if other.overlaps(&view)))
        {
            let problem = "shares pixels with another destination; use two images";
            return Err(ImageProblem::Shape(problem.into()).of(DESTINATION));
        }
        self.outputs[number] = Destination::Bound(view);
        Ok(view)
    }

    fn image(&self, place: &Place) -> Surrounded<'a> {
        let stored = self.slots[place.slot].expect("a slot is filled before it is read");
        stored.narrowed(place.crop, place.margin)
    }

    fn pass(&mut self, task: &Task, later: &[Task]) -> Result<()> {
        let mut sources = SmallVec::<[View; MOST_SOURCES + 1]>::new();
        task.reads.iter().for_each(|place| sources.push(self.image(place).view()));
        let dst = match (task.target, &task.kernel) {
            (Target::Host(number), Kernel::Reduce { reduce, terms }) => {
                let room = &mut None;
                let terms = self.chain(terms, None, room)?;
                let numbers = reduce.fetch(self.job, terms, &sources)?;
                self.numbers.push((number, numbers));
                self.free(task);
                return Ok(());
            }
            (Target::Output(number), _) => {
                self.output(number, |job, dst| job.create(dst, task.shape, DESTINATION))?
            }
            (Target::Host(_), _) => {
                View { layout: task.shape.packed(), ..self.job.scratch.report(task.shape.bytes())? }
            }
            _ => self.job.scratch.image(task.shape, &"an intermediate image")?,
        };
        // A pass copes with its own sources being its destination, but later ones need theirs whole.
        for place in
            later.iter().flat_map(Task::places).filter(|_| matches!(task.target, Target::Output(_)))
        {
            if let Some(source) = &mut self.slots[place.slot] {
                source.whole = self.job.apart_from(source.whole, &dst)?;
            }
        }
        self.launch(task, &sources, &dst)?;
        self.slots[task.slot] = Some(Surrounded::isolated(dst));
        self.free(task);
        Ok(())
    }

    fn free(&mut self, task: &Task) {
        let freed = task.frees.iter().filter_map(|&slot| self.slots[slot].take());
        // SAFETY: no later pass reads these slots, and they are now empty.
        freed.for_each(|image| unsafe { self.job.scratch.recycle(image.whole.mem) });
    }

    fn launch(&mut self, task: &Task, sources: &[View], dst: &View) -> Result<()> {
        let (room, room_before, room_between) = (&mut None, &mut None, &mut None);
        match &task.kernel {
            Kernel::Copy => self
                .job
                .apart_from(sources[0], dst)
                .and_then(|src| self.job.transfers().copy(&src, dst)),
            Kernel::Map { gather, steps, plane_rows } => {
                let (chain, crops) = (self.chain(steps, Some(dst), room)?, self.run.crops);
                match gather {
                    Some(gather) => {
                        Gathering { gather, chain, crops, is_planar: plane_rows.is_some() }
                            .run(self.job, sources, *dst)
                    }
                    None => Mapping { chain, plane_rows: *plane_rows }.run(self.job, sources, *dst),
                }
            }
            Kernel::Windows { before, first, second } => {
                let src = self.image(&task.reads[0]);
                let before = self.any_chain(before, dst, room_before)?;
                let between = self.any_chain(&first.after, dst, room_between)?;
                let first = Fused { before, windows: &first.windows, after: between };
                let Some(Windows { windows, after }) = second else {
                    return first.run(self.job, src, dst);
                };
                let after = self.any_chain(after, dst, room)?;
                Nested { first, second: Fused { before: None, windows, after } }
                    .run(self.job, src, dst)
            }
            Kernel::Stencil { before, stencil, after } => {
                let before = self.any_chain(before, dst, room_before)?;
                let after = self.chain(after, Some(dst), room)?;
                let src = self.image(&task.reads[0]);
                stencil.run(self.job, before, after, src, dst)
            }
            Kernel::Reduce { reduce, terms } => {
                let terms = self.chain(terms, None, room)?;
                reduce.store(self.job, terms, sources, dst)
            }
            // SAFETY: the images have the shapes of the graph, for which the work was made.
            Kernel::Custom(work) => unsafe { work.run(self.job, sources, dst) },
        }
    }

    fn any_chain<'s>(
        &mut self,
        steps: &'s Option<Steps>,
        written: &View,
        room: &'s mut Option<Chain>,
    ) -> Result<Option<&'s Chain>> {
        steps.as_ref().map(|steps| self.chain(steps, Some(written), room)).transpose()
    }

    /// With this run's table and parameters. A chain is slow to move, so any copy is made in `room`.
    fn chain<'s>(
        &mut self,
        steps: &'s Steps,
        written: Option<&View>,
        room: &'s mut Option<Chain>,
    ) -> Result<&'s Chain> {
        let table = match steps.table.map(|place| self.image(&place).view()) {
            None if self.run.parameters.is_empty() => return Ok(&steps.chain),
            None => null_mut(),
            Some(table)
                if table.layout.is_packed() && written.is_none_or(|dst| !table.overlaps(dst)) =>
            {
                table.mem.get()
            }
            Some(table) => self.job.duplicate(&table)?.mem.get(),
        };
        Ok(room.insert(steps.chain.with(table, self.run.parameters)))
    }

    fn numbers(&mut self, tasks: &[Task]) -> Result<Numbers> {
        for task in tasks {
            if let (Target::Numbers(number) | Target::Host(number), Some(image)) =
                (task.target, self.slots[task.slot])
            {
                let bytes = self.job.transfers().fetch(&image.whole)?;
                self.numbers.push((number, decode_all(&bytes, task.shape.pixel.scalar).into()));
            }
        }
        self.numbers.sort_unstable_by_key(|found| found.0);
        let found = self.numbers.drain(..).map(|found| found.1);
        Ok(found.reduce(|all, more| all.into_iter().chain(more).collect()).unwrap_or_default())
    }
}

impl Task {
    /// Every image that it reads, tables too.
    fn places(&self) -> impl Iterator<Item = &Place> {
        let chains = match &self.kernel {
            Kernel::Map { steps, .. } | Kernel::Reduce { terms: steps, .. } => {
                [Some(steps), None, None]
            }
            Kernel::Windows { before, first, second } => [
                before.as_ref(),
                first.after.as_ref(),
                second.as_ref().and_then(|own| own.after.as_ref()),
            ],
            Kernel::Stencil { before, after, .. } => [before.as_ref(), Some(after), None],
            Kernel::Copy | Kernel::Custom(_) => [None; 3],
        };
        self.reads
            .iter()
            .chain(chains.into_iter().flatten().filter_map(|steps| steps.table.as_ref()))
    }
}
