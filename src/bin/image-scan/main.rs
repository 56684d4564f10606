//! `image-scan`: runs an OpenCL kernel, or a chain of built-in stages, over image files.

mod alpha;
mod apply;
mod batch;
mod budget;
mod catalogue;
mod cli;
mod clock;
mod devices;
mod files;
#[cfg(test)]
#[path = "../../../tests/support/fuzz.rs"]
mod fuzz;
mod kernel_file;
mod normalize;
mod plan;
mod round_trip;
mod stages;
mod terminal;

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, Parser};

use apply::Applier;
use cli::{Cli, Command, UsageError};
use kernel_file::{KernelFile, Runner};
use terminal::report;

fn main() -> ExitCode {
    let Err(error) = execute(Cli::parse()) else { return ExitCode::SUCCESS };
    // The reader, such as `head`, has all that it wants.
    if error.downcast_ref::<io::Error>().is_some_and(|e| e.kind() == io::ErrorKind::BrokenPipe) {
        return ExitCode::SUCCESS;
    }
    report(format_args!("error: {error:#}"));
    ExitCode::from(if error.is::<UsageError>() { 2 } else { 1 })
}

fn execute(Cli { device, command }: Cli) -> Result<()> {
    let device = device.as_deref();
    match command {
        Command::Devices { json, verbose } => devices::print(device, json, verbose),
        Command::Completions { shell } => {
            // The generator panics if it cannot write.
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "image-scan", &mut script);
            Ok(io::stdout().write_all(&script)?)
        }
        Command::Check { source } => KernelFile::read(source)?.check(&devices::open(device, None)?),
        Command::Run { source, images, kernel, args } => {
            batch::run(&images, device, Runner::new(KernelFile::read(source)?, kernel, args))
        }
        Command::Apply { stages, images, explain } => {
            batch::run(&images, device, Applier::new(stages, images.no_alpha, explain))
        }
    }
}
