//! A user's kernel file: `image-scan check` and `image-scan run`.

use std::collections::{HashMap, HashSet};
use std::io::{self, Write};

use anyhow::{Context as _, Result, bail};
use cvcl::{Context, Kernel, PixelType, Program, Source};
use opencv::core::{CV_8UC1, CV_8UC3, UMat};
use opencv::prelude::*;

use crate::cli::{Setting, SourceOptions};
use crate::clock::{Clock, Phase};
use crate::round_trip::Processor;
use crate::terminal::report;

const LARGEST_REHEARSED: usize = 128 << 20;

pub struct KernelFile {
    source: Source<'static>,
    defines: Vec<Setting>,
}

impl KernelFile {
    pub fn read(SourceOptions { file, defines }: SourceOptions) -> Result<Self> {
        Ok(Self { source: Source::read(file)?, defines })
    }

    /// Prints the compiler's warnings and the kernels' signatures.
    pub fn check(&self, ctx: &Context) -> Result<()> {
        // With no image at hand, a file passes if it suits either of the two usual types.
        let program = self.build(CV_8UC3, ctx);
        let program = program.or_else(|error| self.build(CV_8UC1, ctx).map_err(|_| error))?;
        if !program.log().trim().is_empty() {
            report(program.log().trim_end());
        }
        kernel_names(&program)?;
        Ok(program.signatures().iter().try_for_each(|line| writeln!(io::stdout(), "{line}"))?)
    }

    fn build(&self, typ: i32, ctx: &Context) -> cvcl::Result<Program> {
        let builder = ctx.program(&self.source).pixel_macros(typ, typ);
        self.defines.iter().fold(builder, |b, (name, value)| b.define(name, &**value)).build()
    }

    fn kernel(&self, name: Option<&str>, typ: i32, ctx: &Context) -> Result<Kernel> {
        let program = self.build(typ, ctx)?;
        match (name, &*kernel_names(&program)?) {
            (Some(name), _) | (None, &[name]) => Ok(program.kernel(name)?),
            (None, names) => {
                bail!("choose a kernel with --kernel; the file has: {}", names.join(", "))
            }
        }
    }
}

fn kernel_names(program: &Program) -> Result<Vec<&str>> {
    match program.signatures() {
        [] => bail!("the kernel file has no __kernel function"),
        signatures => Ok(signatures.iter().map(|signature| &*signature.name).collect()),
    }
}

/// Runs one kernel of a file, built for each pixel type that comes along.
pub struct Runner {
    file: KernelFile,
    name: Option<String>,
    args: Vec<Setting>,
    /// `None` where the build failed, so that a batch prints the compiler's log once.
    kernels: HashMap<PixelType, Option<Kernel>>,
    passed_guard: HashSet<PixelType>,
    result: UMat,
}

impl Runner {
    pub fn new(file: KernelFile, name: Option<String>, args: Vec<Setting>) -> Self {
        let (kernels, passed_guard) = Default::default();
        Self { file, name, args, kernels, passed_guard, result: UMat::new_def() }
    }

    fn kernel(&mut self, pixel: PixelType, ctx: &Context) -> Result<Kernel> {
        if let Some(known) = self.kernels.get(&pixel) {
            return known.clone().with_context(|| format!("no kernel for {pixel}, as said above"));
        }
        let built = self.file.kernel(self.name.as_deref(), pixel.typ(), ctx);
        self.kernels.insert(pixel, built.as_ref().ok().cloned());
        built
    }
}

impl Processor for Runner {
    fn process(&mut self, image: &UMat, ctx: &Context, clock: &Clock) -> Result<&UMat> {
        let pixel = PixelType::new(image.typ())?;
        let kernel = clock.time(Phase::Build, || self.kernel(pixel, ctx))?;
        let mut args = self.args.iter();
        let scan = args.try_fold(kernel.scan(), |scan, (name, text)| scan.parse_arg(name, text))?;
        let mut guarded = None;
        if !self.passed_guard.contains(&pixel) {
            let mut result = UMat::new_def();
            let top = top_of_large(image, pixel, ctx)?;
            let sample = top.as_ref().unwrap_or(image);
            // SAFETY: the user who names a kernel vouches for it, as for any program they start.
            let coverage =
                clock.time(Phase::Guard, || unsafe { scan.run_guarded(sample, &mut result) });
            let coverage = coverage.map_err(with_advice)?;
            if coverage.unwritten > 0 {
                report(format_args!("note: kernel `{}`, {coverage}", kernel.signature().name));
            }
            self.passed_guard.insert(pixel);
            guarded = top.is_none().then_some(result);
        }
        let is_done = guarded.is_some();
        // A new one each time, or unwritten pixels would show the image before.
        self.result = guarded.unwrap_or_else(UMat::new_def);
        if !is_done {
            // SAFETY: the user chose to run this kernel, and in a guarded run it has kept inside
            // an image of this type.
            clock.time(Phase::Kernels, || unsafe { scan.run(image, &mut self.result) })?;
        }
        clock.time(Phase::Kernels, || ctx.finish())?;
        Ok(&self.result)
    }
}

/// A rehearsal takes about ten times its image's memory, so a large one is stood in for.
fn top_of_large(image: &UMat, pixel: PixelType, ctx: &Context) -> Result<Option<UMat>> {
    // Odd, so that work-groups overhang it.
    let rows = (LARGEST_REHEARSED / (image.cols() as usize * pixel.size())) as i32 | 1;
    // A copy of a region would lose its offset and surroundings.
    if rows >= image.rows() || image.is_submatrix() {
        return Ok(None);
    }
    report(format_args!("note: only the first {rows} of {} rows get a guarded run", image.rows()));
    let mut top = UMat::new_def();
    cvcl::ops::copy(&image.row_bounds(0, rows)?, &mut top, ctx)?;
    Ok(Some(top))
}

/// The library's advice is for Rust callers.
fn with_advice(error: cvcl::Error) -> anyhow::Error {
    match error {
        cvcl::Error::Signature { .. } => {
            anyhow::anyhow!("{error}\nGive each further parameter a value with --arg NAME=VALUE.")
        }
        _ => error.into(),
    }
}
