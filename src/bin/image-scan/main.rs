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
use cvcl::Context;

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
    let open = || device.as_deref().map_or_else(Context::from_opencv, Context::open);
    match command {
        Command::Devices { json } => {
            let selected = device.is_some().then(open).transpose()?;
            devices::print(selected.as_ref().map(Context::device), json)
        }
        Command::Check { source } => KernelFile::read(source)?.check(&open()?),
        Command::Run { source, images, kernel, args } => {
            batch::run(&images, open, Runner::new(KernelFile::read(source)?, kernel, args))
        }
        Command::Apply { stages, images, explain } => {
            batch::run(&images, open, Applier::new(stages, explain))
        }
    }
}

/// Unlike `eprintln!`, this does not panic when nobody reads standard error.
fn report(message: impl Display) {
    writeln!(io::stderr(), "{message}").ok();
}
