//! Seeded random cases that the usual rows do not hold, ranked by their lead over the peers.

use std::time::Instant;

use anyhow::{Result, ensure};
use cvcl::Context;
use cvcl::ops::ScanAxis;
use fastrand::Rng;
use opencv::core::*;
use opencv::imgproc::*;

use crate::measure::{median, micros};
use crate::operation::Operation;
use crate::report::{Report, Row};
use crate::rows::{self, Window};
use crate::workload::{Content, Workload};
use crate::{chains, operations};

const FILTERED: [i32; 5] = [CV_8U, CV_8U, CV_16U, CV_16S, CV_32F];
const NUMERIC: [i32; 8] = [CV_8U, CV_8U, CV_8S, CV_16U, CV_16S, CV_32S, CV_32F, CV_64F];
const BORDERS: [i32; 4] = [BORDER_CONSTANT, BORDER_REPLICATE, BORDER_REFLECT, BORDER_REFLECT_101];
const SHOWN: usize = 10;

pub struct Sweep {
    pub cases: u64,
    pub seed: u64,
    pub max_megapixels: i32,
}

fn pick<T: Copy>(random: &mut Rng, all: &[T]) -> T {
    all[random.usize(..all.len())]
}

/// Small and large numbers are equally likely in proportion.
fn between(random: &mut Rng, least: f64, most: f64) -> i32 {
    (least * (most / least).powf(random.f64())).round() as i32
}

fn any_operation(random: &mut Rng, ctx: &Context) -> Result<Operation> {
    let channels = pick(random, &[1, 1, 1, 2, 3, 3, 4]);
    let (filtered, numeric) = (pick(random, &FILTERED), pick(random, &NUMERIC));
    let (typ, any) = (CV_MAKETYPE(filtered, channels), CV_MAKETYPE(numeric, channels));
    let side = between(random, 2.0, 101.0) | 1;
    let size = Size::new(side, if random.bool() { side } else { between(random, 1.0, 101.0) | 1 });
    let border = pick(random, &BORDERS) | pick(random, &[0, 0, 0, BORDER_ISOLATED]);
    let window = Window { size, typ, border };
    let colour = pick(random, &[CV_8U, CV_8U, CV_16U, CV_32F]);
    Ok(match random.usize(..32) {
        0 => rows::integral(typ),
        1 => rows::integral_and_squares(typ),
        2 => rows::prefix_sum(pick(random, &[ScanAxis::Image, ScanAxis::Rows, ScanAxis::Columns])),
        3 => rows::points(numeric),
        4 | 5 => rows::mean(window),
        6..=8 => rows::morphology(random.i32(MORPH_ERODE..=MORPH_CLOSE), window),
        9 => rows::adaptive(
            pick(random, &[ADAPTIVE_THRESH_MEAN_C, ADAPTIVE_THRESH_GAUSSIAN_C]),
            side,
        ),
        10 => rows::sauvola(side),
        11 | 12 => rows::gaussian(window),
        13 => {
            let side = pick(random, &[3, 5, 7]);
            let depth = if filtered == CV_8U && random.bool() { CV_16S } else { CV_32F };
            rows::derivative(Window { size: Size::new(side, side), ..window }, depth)
        }
        14 => rows::separable(window),
        15 => pick::<fn() -> Operation>(random, &[rows::histogram, rows::equalize])(),
        16 => rows::otsu(pick(random, &[CV_8UC1, CV_16UC1])),
        17 => rows::total(any),
        18 => rows::extremes(if numeric == CV_64F { CV_32F } else { numeric }),
        19 => rows::moments(any),
        20 => rows::count(numeric),
        21 => {
            let (name, code, channels) = pick(
                random,
                &[
                    ("BGR to gray", COLOR_BGR2GRAY, 3),
                    ("BGRA to gray", COLOR_BGRA2GRAY, 4),
                    ("BGR to RGBA", COLOR_BGR2RGBA, 3),
                    ("BGRA to RGB", COLOR_BGRA2RGB, 4),
                    ("gray to BGR", COLOR_GRAY2BGR, 1),
                ],
            );
            rows::colour(name, code, CV_MAKETYPE(colour, channels))
        }
        22 => rows::binary(typ),
        23 => rows::convert(any, pick(random, &NUMERIC), 0.5),
        24 => pick::<fn(i32) -> Operation>(
            random,
            &[rows::plus, rows::minus, rows::times, rows::over],
        )(any),
        25 => rows::length(CV_MAKETYPE(pick(random, &[CV_32F, CV_64F]), channels)),
        26 => pick::<fn(i32) -> Operation>(random, &[rows::greater, rows::equal])(any),
        27 => rows::table(CV_MAKETYPE(CV_8U, channels)),
        28 => rows::copy(any),
        29 => rows::own_kernel(),
        _ => {
            let mut fused = chains::all(ctx)?;
            fused.retain(|chain| chain.t_api.is_some());
            fused.swap_remove(random.usize(..fused.len()))
        }
    })
}

impl Sweep {
    fn any_workload(&self, random: &mut Rng, operation: &Operation) -> Result<Workload> {
        let side = between(random, 64.0, 16384.0);
        let other = (f64::from(side) * (0.5 + random.f64())) as i32;
        let mut size = match random.usize(..20) {
            0 => Size::new(20000, 3),
            1 => Size::new(3, 20000),
            2 => Size::new(16384, 16384),
            3..=8 => Size::new(side / 64 * 64, other.clamp(64, 16384)),
            _ => Size::new(side, other.clamp(64, 16384)),
        };
        // The largest result, or image between passes, must fit in one buffer.
        let pixel = cvcl::PixelType::new(operation.source_type)?;
        let is_widened = ["integral", "find", "Sauvola", "convert", "gray to"]
            .iter()
            .any(|word| operation.name.contains(word));
        let bytes = pixel.size().max(pixel.channels() * if is_widened { 12 } else { 4 });
        while size.area() > (self.max_megapixels * 1_000_000).min(2_000_000_000 / bytes as i32) {
            size.height /= 2;
        }
        let content = pick(random, &[Content::Photograph, Content::Noise, Content::Flat]);
        Ok(Workload {
            size,
            region: random.usize(..3) == 0 && !operation.name.starts_with("find"),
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
            let mut operation = any_operation(random, ctx)?;
            let workload = self.any_workload(random, &operation)?;
            operation.name = format!("#{number:03} {}; {workload}", operation.name);
            match wanted(&operation.name).then(|| workload.time(&operation, with_opencv, ctx)) {
                Some(Ok(row)) => report.row(row),
                Some(Err(error)) => {
                    println!("{} failed: {error:#}", operation.name);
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
    let fused = chains::all(ctx)?.into_iter().filter(|chain| chain.t_api.is_some());
    for operation in operations::all().into_iter().chain(fused).step_by(5) {
        let (before, mut outputs) =
            (ctx.programs_built(), vec![UMat::new_def(); operation.outputs]);
        for _ in 0..CALLS {
            let (size, margin) =
                (Size::new(random.i32(32..1500), random.i32(32..300)), pick(random, &[0, 0, 4, 5]));
            let parent = ctx.zeros(size + Size::new(margin, 0), operation.source_type)?;
            let source =
                UMat::copy(&parent.roi(Rect::from_point_size(Point::new(margin, 0), size))?)?;
            let start = Instant::now();
            (operation.ours)(&source, &mut outputs, ctx)?;
            ctx.finish()?;
            times.push(micros(start));
        }
        most = most.max((ctx.programs_built() - before, operation.name));
    }
    report.figure(
        &format!("most programs for {CALLS} sizes ({})", most.1),
        most.0 as f64,
        "programs",
    );
    report.figure("a call at a new size, awaited, median", median(times), "us");
    Ok(())
}
