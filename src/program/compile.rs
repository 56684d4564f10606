//! Turns an assembled unit into a program, through the caches.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use opencl3::program::Program;
use serde::{Deserialize, Serialize};

use super::driver::{BuildTarget, from_source};
use super::memo::Memo;
use super::signature::Signature;
use super::{disk, source, tokens, typedefs};
use crate::context::Context;
use crate::device::fork::{self, ParentOnly};
use crate::error::Result;
use crate::workarounds::{pocl, pocl_queues};

/// Where a program came from.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    /// This process compiled it.
    Compiler,
    /// It was in the cache folder. On PoCL that holds its signatures and log, and the code comes
    /// from PoCL's own cache.
    DiskCache,
}

pub(crate) struct Compiled {
    pub program: ParentOnly<Program>,
    pub facts: Facts,
    pub origin: Origin,
    pub target: BuildTarget,
    /// The same for the same source and flags on the same kind of device.
    pub key: blake3::Hash,
    /// Kept for a caller's program, whose kernels may need a second build.
    pub(super) recipe: Option<Recipe>,
}

impl Compiled {
    /// The source of a caller's program, with its macros and includes.
    pub fn unit(&self) -> &str {
        self.recipe.as_ref().map_or("", |recipe| &recipe.unit)
    }
}

/// All that the compiler was given.
pub(super) struct Recipe {
    pub unit: String,
    pub flags: String,
}

/// Raised whenever [`Facts`] change in form or content, so that older entries are not read.
const FACTS_EDITION: &str = "6";

/// What only a first build can tell, and the cache therefore keeps beside any binary.
#[derive(Serialize, Deserialize)]
pub(crate) struct Facts {
    pub signatures: Vec<Signature>,
    /// One for each device.
    pub logs: Vec<String>,
    /// Whether the source can tell how work-items are grouped or how many there are.
    pub sees_groups: bool,
    /// Whether the source uses local ids without ever asking how large the group is.
    pub assumes_group_size: bool,
}

#[derive(Default)]
struct Programs {
    by_key: Memo<(blake3::Hash, BuildTarget), Compiled>,
    built: AtomicUsize,
}

impl Context {
    /// How many programs have been compiled or loaded from disk for this context. A count that
    /// keeps rising means that something which varies has gone into a macro.
    pub fn programs_built(&self) -> usize {
        self.state::<Programs>().built.load(Ordering::Relaxed)
    }
}

pub(super) fn cached(
    ctx: &Context,
    target: BuildTarget,
    unit: &str,
    flags: &str,
) -> Result<Arc<Compiled>> {
    fork::refuse_child()?;
    let key = key(ctx, target, unit, flags);
    let programs = ctx.state::<Programs>();
    programs.by_key.get(&(key, target), || {
        let (origin, (program, facts)) = match load(ctx, target, &key, unit, flags) {
            Some(loaded) => (Origin::DiskCache, loaded),
            None => (Origin::Compiler, compile(ctx, target, &key, unit, flags)?),
        };
        pocl_queues::drain_at_exit(ctx.device());
        programs.built.fetch_add(1, Ordering::Relaxed);
        let recipe = (target == BuildTarget::Context)
            .then(|| Recipe { unit: unit.into(), flags: flags.into() });
        Ok(Compiled { program: program.into(), facts, origin, target, key, recipe })
    })
}

fn key(ctx: &Context, target: BuildTarget, unit: &str, flags: &str) -> blake3::Hash {
    let devices = ctx.devices().iter();
    let devices = devices.flat_map(|d| [&*d.name, &d.vendor, &d.version, &d.driver_version]);
    let mut hasher = blake3::Hasher::new();
    hasher.update(&[u8::from(target == BuildTarget::Context)]);
    for part in [env!("CARGO_PKG_VERSION"), FACTS_EDITION, unit, flags].into_iter().chain(devices) {
        hasher.update(part.as_bytes()).update(&[0]);
    }
    hasher.finalize()
}

fn compile(
    ctx: &Context,
    target: BuildTarget,
    key: &blake3::Hash,
    unit: &str,
    flags: &str,
) -> Result<(Program, Facts)> {
    let (program, logs) = from_source(ctx, target, unit, flags)?;
    let mut signatures = Signature::query_all(&program, unit)?;
    // Drivers list kernels in any order.
    source::sort_as_declared(&mut signatures, unit, |signature| &signature.name);
    // This costs a second compile, and only a caller's arguments are checked.
    if target == BuildTarget::Context {
        typedefs::resolve(ctx, unit, flags, &mut signatures);
    }
    let (sees_groups, assumes_group_size) = (sees_groups(unit), assumes_group_size(unit));
    let facts = Facts { signatures, logs, sees_groups, assumes_group_size };
    // `opencl3` can load a binary for one device only.
    if ctx.devices().len() == 1 && !facts.signatures.is_empty() {
        disk::store(key, || {
            let binary = match pocl::is_slow_to_give_binaries(ctx.device()) {
                true => None,
                false => Some(program.get_binaries().ok()?.pop().filter(|own| !own.is_empty())?),
            };
            postcard::to_stdvec(&(&facts, binary)).ok()
        });
    }
    Ok((program, facts))
}

/// Any failure here just means a build from source.
fn load(
    ctx: &Context,
    target: BuildTarget,
    key: &blake3::Hash,
    unit: &str,
    flags: &str,
) -> Option<(Program, Facts)> {
    let entry = disk::load(key)?;
    let (facts, binary): (Facts, Option<&[u8]>) = postcard::from_bytes(&entry).ok()?;
    let Some(binary) = binary else {
        return Some((from_source(ctx, target, unit, flags).ok()?.0, facts));
    };
    let (context, devices) = (ctx.to_opencl3().ok()?, ctx.device_ids());
    // SAFETY: the checksum shows that this driver made this binary, and that it is whole.
    let mut program = unsafe { Program::create_from_binary(&context, &devices, &[binary]) }.ok()?;
    program.build(&devices, flags).ok()?;
    Some((program, facts))
}

/// False only if every `get_` in the unit is harmless, and nothing works across a group.
fn sees_groups(unit: &str) -> bool {
    tokens::words(unit).any(|word| match word.strip_prefix("get_") {
        Some(query) => query != "global_id" && !query.starts_with("image_"),
        None => {
            matches!(word.trim_matches('_'), "barrier" | "asm")
                || ["work_group", "sub_group"].iter().any(|family| word.contains(family))
        }
    })
}

fn assumes_group_size(unit: &str) -> bool {
    let uses = |names: &[&str]| tokens::words(unit).any(|word| names.contains(&&*word));
    uses(&["get_local_id"]) && !uses(&["get_local_size", "get_enqueued_local_size"])
}

#[cfg(test)]
mod tests {
    use super::{assumes_group_size, sees_groups};

    #[test]
    fn only_plain_global_ids_are_blind_to_groups() {
        assert!(!sees_groups("int x = get_global_id(0), target_x = 1, plasma, age_group;"));
        assert!(!sees_groups("#line 1 \"asm/barrier.cl\"\n// no barrier, no get_local_id"));
        for call in [
            "get_global_size(0)",
            "get_local_id(0)",
            "bar\\\nrier(0)",
            "get_##a(0)",
            "__asm__(\"\")",
            "async_work_group_copy(a, b, 1, 0)",
            "intel_sub_group_shuffle(a, 0)",
        ] {
            assert!(sees_groups(call), "{call}");
        }
    }

    #[test]
    fn a_comment_neither_asks_for_the_group_size_nor_assumes_it() {
        assert!(assumes_group_size("tile[get_local_id(0)] = 0; // get_local_size"));
        assert!(!assumes_group_size("tile[get_local_id(0) % get_local_size(0)] = 0;"));
        assert!(!assumes_group_size("/* get_local_id */"));
    }
}
