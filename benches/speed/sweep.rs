//! Seeded random cases that the usual rows do not hold, ranked by their lead over the peers.

use std::time::Instant;

use anyhow::{Result, ensure};
use cvcl::Context;
use fastrand::Rng;
use opencv::core::*;

use crate::catalogue::call::Source;
use crate::catalogue::draw::pick;
use crate::catalogue::{self, Call, Draw};
use crate::measure::{median, micros};
use crate::report::{Report, Row};
use crate::workload::{Content, Workload};
use crate::{chains, launches};

const SHOWN: usize = 10;

pub struct Sweep {
    pub cases: u64,
    pub seed: u64,
    pub max_megapixels: i32,
}

/// Small and large numbers are equally likely in proportion.
fn between(random: &mut Rng, least: f64, most: f64) -> i32 {
    (least * (most / least).powf(random.f64())).round() as i32
}

fn fused_chains(ctx: &Context) -> Result<Vec<Call>> {
    Ok(chains::all(ctx)?.into_iter().filter(|chain| chain.t_api.is_some()).collect())
}

/// A draw from the catalogue, or now and then a caller's kernel or a pipeline.
fn any_call(random: &mut Rng, ctx: &Context) -> Result<Call> {
    match random.usize(..32) {
        0 => launches::own_kernel(),
        1 | 2 => {
            let mut fused = fused_chains(ctx)?;
            Ok(fused.swap_remove(random.usize(..fused.len())))
        }
        _ => Ok((pick(random, &catalogue::all()).draw)(&mut Draw::any(random))),
    }
}

/// The most pixels for which each result, and each image between passes, fits in one buffer.
fn most_pixels(call: &Call) -> Result<i32> {
    let sample =
        Workload { size: Size::new(8, 8), region: false, content: Content::Flat, on_host: false };
    let sources = sample.sources(call)?;
    let results = call.expected(&Vec::from_iter(sources.iter().map(|source| &source.0)))?.images;
    let channels = results.iter().chain([&sources[0].0]).map(Mat::channels).max().unwrap_or(1);
    Ok(2_000_000_000 / (channels * size_of::<f64>() as i32))
}

impl Sweep {
    fn any_workload(&self, random: &mut Rng, call: &Call) -> Result<Workload> {
        let side = between(random, 64.0, 16384.0);
        let other = (f64::from(side) * (0.5 + random.f64())) as i32;
        let mut size = match random.usize(..20) {
            0 => Size::new(20000, 3),
            1 => Size::new(3, 20000),
            2 => Size::new(16384, 16384),
            3..=8 => Size::new(side / 64 * 64, other.clamp(64, 16384)),
            _ => Size::new(side, other.clamp(64, 16384)),
        };
        let most = most_pixels(call)?.min(self.max_megapixels.saturating_mul(1_000_000));
        size.height = size.height.min(most / size.width).max(1);
        let content = pick(random, &[Content::Photograph, Content::Noise, Content::Flat]);
        Ok(Workload {
            size,
            region: random.usize(..3) == 0,
            content,
            on_host: random.usize(..5) == 0,
        })
    }

    /// A case that fails is reported, and the rest still run.
    pub fn run(
        &self,
        wanted: &dyn Fn(&str) -> bool,
        with_opencv: bool,
        ctx: &Context,
        report: &mut Report,
    ) -> Result<()> {
        report.heading(&format_args!("{} cases from seed {}", self.cases, self.seed));
        let mut failures = 0;
        for number in 0..self.cases {
            let random = &mut Rng::with_seed(self.seed << 32 | number);
            let mut call = any_call(random, ctx)?;
            let workload = self.any_workload(random, &call)?;
            call.name = format!("#{number:03} {}; {workload}", call.name);
            match wanted(&call.name).then(|| workload.time(&call, with_opencv, ctx)) {
                Some(Ok(row)) => report.row(row),
                Some(Err(error)) => {
                    println!("{} failed: {error:#}", call.name);
                    failures += 1;
                }
                None => {}
            }
        }
        summarise(report);
        ensure!(failures == 0, "{failures} cases failed");
        Ok(())
    }
}

fn summarise(report: &mut Report) {
    let best_peer = |row: &Row| row.t_api.into_iter().chain(row.mat).reduce(f64::min);
    type Time = fn(&Row) -> Option<f64>;
    let peers: [(&str, Time); 2] = [("T-API", |row| row.t_api), ("the best peer", best_peer)];
    for (peer, time) in peers {
        let lead = |row: &Row| Some((time(row)? / row.cvcl, row.name.clone()));
        let mut leads: Vec<_> = report.rows().iter().filter_map(lead).collect();
        if leads.is_empty() {
            return;
        }
        leads.sort_by(|a, b| a.0.total_cmp(&b.0));
        let mean = leads.iter().map(|lead| lead.0.ln()).sum::<f64>() / leads.len() as f64;
        report.figure(&format!("lead over {peer}, geometric mean"), mean.exp(), "times");
        let slower = leads.iter().filter(|lead| lead.0 < 1.0).count();
        report.figure(&format!("slower than {peer}, of {}", leads.len()), slower as f64, "cases");
        leads.iter().take(SHOWN).for_each(|(lead, name)| report.figure(name, *lead, "times"));
    }
    let first_calls: Vec<_> = report.rows().iter().map(|row| row.first_call / 1e3).collect();
    report.figure("first call, slowest", first_calls.iter().copied().fold(0.0, f64::max), "ms");
    report.figure("first call, median", median(first_calls), "ms");
}

/// The programs that each usual row builds when no two calls have the same size or offset.
pub fn changing_sizes(ctx: &Context, report: &mut Report) -> Result<()> {
    const CALLS: usize = 300;
    let (random, mut most, mut times) = (&mut Rng::with_seed(1), (0, String::new()), Vec::new());
    for call in catalogue::rows().chain(fused_chains(ctx)?).step_by(5) {
        let (before, mut outputs) = (ctx.programs_built(), vec![UMat::new_def(); call.outputs]);
        for _ in 0..CALLS {
            let (size, margin) =
                (Size::new(random.i32(32..1500), random.i32(32..300)), pick(random, &[0, 0, 4, 5]));
            let source = |source: &Source| -> Result<UMat> {
                let parent = ctx.zeros(size + Size::new(margin, 0), source.typ)?;
                Ok(UMat::copy(&parent.roi(Rect::from_point_size(Point::new(margin, 0), size))?)?)
            };
            let sources = call.sources.iter().map(source).collect::<Result<Vec<_>>>()?;
            let sources = Vec::from_iter(&sources);
            let start = Instant::now();
            (call.ours)(&sources, &mut outputs, ctx)?;
            ctx.finish()?;
            times.push(micros(start));
        }
        most = most.max((ctx.programs_built() - before, call.name));
    }
    report.figure(
        &format!("most programs for {CALLS} sizes ({})", most.1),
        most.0 as f64,
        "programs",
    );
    report.figure("a call at a new size, awaited, median", median(times), "us");
    Ok(())
}
