//! A plan made ready for one context: its chains, tables and the images between its passes.

use std::collections::HashMap;
use std::sync::Arc;

use opencv::core::UMat;
use parking_lot::Mutex;

use super::graph::{Graph, Id, refusal};
use super::plan::{Group, Pass, Work, plan};
use super::stage::Kind;
use crate::context::{Context, Mem, Shared};
use crate::error::Result;
use crate::ops::{Chain, Described, Step, Tuning, Window};

type Windows = (Described, Arc<[Window]>);

pub(super) struct Prepared {
    pub ctx: Context,
    pub graph: Graph,
    pub passes: Vec<Pass>,
    /// For each pass, the steps before its windows, those between them, and those that end it.
    pub chains: Vec<[Option<Chain>; 3]>,
    pub defaults: HashMap<String, f32>,
    /// Which image of a workspace holds each stored stage.
    pub slots: HashMap<Id, usize>,
    /// One for each run that was ever queueing at the same time as the others.
    pub idle_workspaces: Mutex<Vec<Vec<UMat>>>,
    /// By its first window, each pass's windows for the last image that it saw.
    windows: Mutex<HashMap<Id, Windows>>,
    _tables: HashMap<Id, Arc<Mem>>,
}

impl Prepared {
    #[track_caller]
    pub fn new(graph: Graph, ctx: &Context) -> Result<Self> {
        let (mut tables, mut defaults) = (HashMap::new(), HashMap::new());
        ctx.job(|job| {
            for id in graph.inputs..graph.len() {
                let node = &graph[id];
                let source = graph[graph.sources[id][0]].pixel.scalar;
                let work = graph.step(id).map_or(source, Step::computes_in);
                let mut prepare = || {
                    let scalars = [source, work, node.pixel.scalar];
                    scalars.into_iter().try_for_each(|scalar| job.require(node.name, scalar))?;
                    if let Kind::Pixel { step, table, defaults: own } = &node.kind {
                        if let Some(bytes) = table {
                            tables.insert(id, ctx.table(bytes)?);
                        }
                        add_defaults(&mut defaults, step, own)?;
                    }
                    Ok(())
                };
                prepare().map_err(|cause| node.blame(cause))?;
            }
            Ok(())
        })?;

        let passes = plan(&graph, Tuning::for_device(ctx.device()));
        let chain = |group: &Group| {
            let mut chain = chain(&graph, group, &tables);
            chain.set_parameters(|name| defaults[name]);
            chain
        };
        let unless_empty = |group: &Group| (!group.stages.is_empty()).then(|| chain(group));
        let chains = passes.iter().map(|pass| match &pass.work {
            Work::Map { steps, .. } => [None, None, Some(chain(steps))],
            Work::Windows { before, between, after } => {
                [Some(before), between.as_ref(), Some(after)].map(|group| unless_empty(group?))
            }
            Work::Whole => [None, None, None],
        });
        Ok(Self {
            ctx: ctx.clone(),
            chains: chains.collect(),
            slots: slots(&graph, &passes),
            idle_workspaces: Mutex::default(),
            windows: Mutex::default(),
            _tables: tables,
            defaults,
            passes,
            graph,
        })
    }

    pub fn windows(&self, ids: &[Id], source: Described) -> Result<Arc<[Window]>> {
        let mut known = self.windows.lock();
        if let Some((_, windows)) = known.get(&ids[0]).filter(|known| known.0 == source) {
            return Ok(windows.clone());
        }
        let windows = ids.iter().filter_map(|&id| match &self.graph[id].kind {
            Kind::Window { describe: Some(describe), .. } => Some(describe(source)),
            _ => self.graph.window(id).cloned().map(Ok),
        });
        let windows: Arc<[Window]> = windows.collect::<Result<_>>()?;
        known.insert(ids[0], (source, windows.clone()));
        Ok(windows)
    }
}

fn add_defaults(defaults: &mut HashMap<String, f32>, step: &Step, values: &[f32]) -> Result<()> {
    let names = step.expression.iter().flat_map(|expression| &expression.parameters);
    for (name, &value) in names.zip(values) {
        if let Some(other) = defaults.insert(name.clone(), value)
            && other.to_bits() != value.to_bits()
        {
            let reason =
                format!("`{name}` is {value} here and {other} in an earlier stage; rename one");
            return Err(refusal(reason));
        }
    }
    Ok(())
}

fn chain(graph: &Graph, group: &Group, tables: &HashMap<Id, Arc<Mem>>) -> Chain {
    let mut chain = Chain::new(group.leaves.iter().map(|&leaf| graph[leaf].pixel));
    let values: HashMap<&Id, usize> = group.leaves.iter().chain(&group.stages).zip(0..).collect();
    for (id, step) in group.stages.iter().filter_map(|&id| Some((id, graph.step(id)?))) {
        let table = tables.get(&id).map_or(step.table, |table| Shared(table.get()));
        let sources: Vec<_> = graph.sources[id].iter().map(|source| values[source]).collect();
        chain.push(&Step { table, ..step.clone() }, &sources);
    }
    chain
}

/// A slot is used again once its last reader has run, by a stage that always has the same shape.
fn slots(graph: &Graph, passes: &[Pass]) -> HashMap<Id, usize> {
    let stored = |mut id: Id| {
        while matches!(graph[id].kind, Kind::Crop(_)) {
            id = graph.sources[id][0];
        }
        id
    };
    let mut last_reader = HashMap::new();
    for (index, pass) in passes.iter().enumerate() {
        last_reader.extend(pass.reads.iter().map(|&id| (stored(id), index)));
    }
    last_reader.insert(stored(graph.result), passes.len());

    let shape = |id: Id| (graph.sized_by(id), graph[id].pixel);
    let (mut occupants, mut slots) = (Vec::new(), HashMap::new());
    for (index, &Pass { writes, .. }) in passes.iter().enumerate() {
        let is_free = |&old: &Id| last_reader[&old] < index && shape(old) == shape(writes);
        let slot = occupants.iter().position(is_free).unwrap_or_else(|| {
            occupants.push(writes);
            occupants.len() - 1
        });
        occupants[slot] = writes;
        slots.insert(writes, slot);
    }
    slots
}
