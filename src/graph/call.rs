//! One operation, run on a caller's images.

use std::panic::Location;

use smallvec::SmallVec;

use super::builder::{Builder, Op};
use super::execute::{Given, Outputs, Run};
use super::key::{Key, Keyed};
use super::node::ImageDesc;
use super::schedule::Schedule;
use crate::context::AsContext;
use crate::error::Result;
use crate::memory::{DESTINATION, Input};
use crate::primitives::reduce::Numbers;
use crate::program::Memo;

pub(crate) type Inputs<'a> = SmallVec<[Given<'a>; 4]>;

/// One operation's recent schedules.
struct Recent<O>(Memo<Key, Schedule>, std::marker::PhantomData<O>);

impl<O> Default for Recent<O> {
    fn default() -> Self {
        Self(Memo::default(), std::marker::PhantomData)
    }
}

/// Writes the operation's first results to `outputs`, and waits for any others as numbers.
#[track_caller]
pub(crate) fn call<O: Op + Keyed>(
    name: &'static str,
    op: &O,
    inputs: &[Given<'_>],
    outputs: Outputs<'_>,
    ctx: &impl AsContext,
) -> Result<Numbers> {
    let (caller, ctx, mut key) = (Location::caller(), ctx.as_context()?, Key::default());
    let mut descs = SmallVec::<[_; 4]>::new();
    for given in inputs {
        descs.push(ImageDesc::of(given.image, &given.role)?);
    }
    let kept = outputs.first().filter(|_| O::KEEPS_PIXELS);
    let previous = kept.and_then(|dst| Some(dst.image().layout(DESTINATION).ok()?.shape));
    key.add(op).add(&descs[..]).add(&previous);
    let schedule = ctx.state::<Recent<O>>().0.get(&key, || {
        let mut graph = Builder::for_context(name, &ctx);
        graph.previous = previous;
        let inputs: Vec<_> =
            descs.iter().enumerate().map(|(n, desc)| graph.input(n, *desc)).collect();
        let results = op.lower(&mut graph, &inputs)?;
        Schedule::new(graph, &results, outputs.len(), &ctx)
    });
    let run = Run { inputs, crops: &[], parameters: &[] };
    schedule
        .and_then(|schedule| schedule.run(&run, outputs, &ctx))
        .map_err(|error| error.at(caller))
}
