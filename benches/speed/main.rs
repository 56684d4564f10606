//! Times `cvcl` beside its peers. `docs/performance.md` gives the method.

#[path = "../../tests/support/mod.rs"]
mod support;

#[macro_use]
#[path = "../../tests/catalogue/mod.rs"]
mod catalogue;

mod chains;
mod launches;
mod measure;
mod overheads;
mod report;
mod streams;
mod sweep;
mod workload;

use std::path::PathBuf;

use anyhow::{Context as _, Result};
use clap::Parser;
use cvcl::Context;
use opencv::core::Size;

use report::Report;
use workload::{Content, Workload};

#[derive(Parser)]
struct Options {
    /// Run only the rows whose names contain one of these.
    filters: Vec<String>,
    /// Image sizes [default: 3840x2160 on a GPU, 1920x1080 on a CPU].
    #[arg(long, value_parser = parse_size, value_delimiter = ',')]
    size: Vec<Size>,
    /// Use regions at odd offsets in larger images.
    #[arg(long)]
    region: bool,
    /// What the images show.
    #[arg(long, default_value = "photograph")]
    content: Content,
    /// Time this many random cases instead of the usual rows, and rank them.
    #[arg(long, value_name = "CASES")]
    sweep: Option<u64>,
    /// The seed of those cases.
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// The most megapixels in one of them.
    #[arg(long, default_value_t = 270)]
    max_megapixels: i32,
    /// A device selector [default: OpenCV's choice].
    #[arg(long)]
    device: Option<String>,
    /// Leave out OpenCV's timings, which take most of the run.
    #[arg(long)]
    no_opencv: bool,
    /// The program built from benches/nvidia.cu, to time NPP and CUB in this run.
    #[arg(long)]
    nvidia: Option<PathBuf>,
    /// Where to write the results as JSON.
    #[arg(long, default_value = "target/speed.json")]
    json: PathBuf,
    /// Time one build of a kernel with this constant in it, and exit.
    #[arg(long, hide = true)]
    build_once: Option<u32>,
    /// Passed by `cargo bench`.
    #[arg(long, hide = true)]
    bench: bool,
}

fn parse_size(text: &str) -> Result<Size> {
    let (width, height) = text.split_once('x').context("expected WIDTHxHEIGHT")?;
    Ok(Size::new(width.parse()?, height.parse()?))
}

fn main() -> Result<()> {
    let mut options = Options::parse();
    let ctx = options.device.as_deref().map_or_else(Context::from_opencv, Context::open)?;
    if let Some(constant) = options.build_once {
        return overheads::build_once(&ctx, constant);
    }
    if options.size.is_empty() {
        let is_cpu = ctx.device().kind == cvcl::DeviceKind::Cpu;
        options.size.push(if is_cpu { Size::new(1920, 1080) } else { Size::new(3840, 2160) });
    }
    let wanted = |name: &str| {
        options.filters.is_empty() || options.filters.iter().any(|filter| name.contains(filter))
    };

    let mut report = Report::new(&ctx)?;
    if let Some(cases) = options.sweep {
        let sweep =
            sweep::Sweep { cases, seed: options.seed, max_megapixels: options.max_megapixels };
        let outcome = sweep.run(&wanted, !options.no_opencv, &ctx, &mut report);
        return report.save(&options.json).and(outcome);
    }
    for &size in &options.size {
        let workload =
            Workload { size, region: options.region, content: options.content, on_host: false };
        let nvidia = options.nvidia.as_deref().map(|program| measure::nvidia(program, size));
        let nvidia = nvidia.transpose()?.unwrap_or_default();
        report.heading(&workload);
        let rows = catalogue::rows().chain(chains::all(&ctx)?);
        for call in rows.filter(|call| wanted(&call.name)) {
            let timed = workload.time(&call, !options.no_opencv, &ctx);
            let mut row = timed.with_context(|| call.name.clone())?;
            row.nvidia = nvidia.get(&call.name).copied();
            report.row(row);
        }
    }
    if wanted("changing sizes") {
        sweep::changing_sizes(&ctx, &mut report)?;
    }
    if wanted("streams") {
        streams::time(&ctx, options.size[0], &mut report)?;
    }
    if wanted("transfers") {
        overheads::transfers(&ctx, options.size[0], &mut report)?;
    }
    if wanted("launches") {
        launches::time(&ctx, options.size[0], &mut report)?;
    }
    if wanted("overheads") {
        overheads::time(&ctx, options.device.as_deref(), &mut report)?;
    }
    report.save(&options.json)
}
