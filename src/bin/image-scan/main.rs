//! `image-scan`: runs an OpenCL kernel, or a chain of built-in stages, over image files.

mod apply;
mod batch;
mod catalogue;
mod cli;
mod clock;
mod devices;
mod files;
mod kernel_file;
mod plan;
mod stages;

use std::fmt::Display;
use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;

use apply::Applier;
use cli::{Cli, Command, UsageError};
use kernel_file::{KernelFile, Runner};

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
        Command::Check { source } => {
            KernelFile::read(source)?.check(&devices::open(device, None)?.0)
        }
        Command::Run { source, images, kernel, args } => {
            batch::run(&images, device, Runner::new(KernelFile::read(source)?, kernel, args))
        }
        Command::Apply { stages, images, explain } => {
            batch::run(&images, device, Applier::new(stages, explain))
        }
    }
}

/// Unlike `eprintln!`, this does not panic when nobody reads standard error.
fn report(message: impl Display) {
    writeln!(io::stderr(), "{message}").ok();
}
