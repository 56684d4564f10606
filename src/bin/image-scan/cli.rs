//! The command line.

use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, Parser, Subcommand};
use opencv::core::Rect;

use crate::files::Format;
use crate::stages::{self, Chain};

const EXAMPLES: &str = "\
Examples:
  image-scan devices
  image-scan check edges.cl
  image-scan run gain.cl photo.jpg -o bright.png --arg gain=1.5
  image-scan apply 'gray | integral' scans/ -o sums/

It reads and writes PNG, JPEG, TIFF, WebP, BMP, PNM and .npy.
`image-scan apply --help` lists the stages.";

const RUN_EXAMPLES: &str = "\
Examples:
  image-scan run invert.cl photo.jpg -o negative.png
  image-scan run filters.cl scans/ -o out/ --kernel gain -D LIMIT=240 --arg gain=1.5";

/// Runs an OpenCL kernel, or a chain of built-in stages, over image files
#[derive(Parser)]
#[command(name = "image-scan", version, after_help = EXAMPLES)]
pub struct Cli {
    /// best, gpu, cpu, a key such as nvidia, part of a name, a number, or PLATFORM:DEVICE as
    /// `devices` prints; several, with commas, in order of preference
    #[arg(long, global = true, value_name = "SELECTOR")]
    pub device: Option<String>,
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// List the OpenCL platforms and their devices
    Devices {
        /// Print every fact, as an array of platforms
        #[arg(long)]
        json: bool,
        /// Print every fact, for reading
        #[arg(short, long, conflicts_with = "json")]
        verbose: bool,
    },
    /// Compile a kernel file, and print its signatures and the compiler's diagnostics
    Check {
        #[command(flatten)]
        source: SourceOptions,
    },
    /// Run a kernel over images
    #[command(after_help = RUN_EXAMPLES)]
    Run {
        #[command(flatten)]
        source: SourceOptions,
        #[command(flatten)]
        images: ImageOptions,
        /// The kernel to run, if the file has several
        #[arg(long, value_name = "NAME")]
        kernel: Option<String>,
        /// A value for the kernel's parameter of this name: 3, 0.5, or 1,2,3 for a vector
        #[arg(long = "arg", value_name = "NAME=VALUE", value_parser = argument)]
        args: Vec<Setting>,
    },
    /// Run built-in stages over images
    #[command(after_help = stages::help())]
    Apply {
        /// Stages joined by `|`, in quotes: 'gray | integral'
        stages: Chain,
        #[command(flatten)]
        images: ImageOptions,
        /// Print which stages share a pass, with the launches and bytes of each
        #[arg(long)]
        explain: bool,
    },
    /// Print a completion script, as in `source <(image-scan completions bash)`
    Completions { shell: clap_complete::Shell },
}

#[derive(Args)]
pub struct SourceOptions {
    /// A file of OpenCL C
    #[arg(value_name = "FILE.cl")]
    pub file: PathBuf,
    /// Define a macro; without a value it is 1
    #[arg(short = 'D', value_name = "NAME=VALUE", value_parser = definition)]
    pub defines: Vec<Setting>,
}

#[derive(Args)]
pub struct ImageOptions {
    /// Image files, or folders of them
    #[arg(required = true, value_name = "INPUT")]
    pub inputs: Vec<PathBuf>,
    /// A file, whose extension picks the format; with several inputs or a folder, a folder
    #[arg(short, long)]
    pub output: PathBuf,
    /// The format for an output folder [default: png, or npy where PNG cannot hold the result]
    #[arg(long, ignore_case = true)]
    pub format: Option<Format>,
    /// Stretch each result from its least value to its greatest into 8 bits, for viewing
    #[arg(long)]
    pub normalize: bool,
    /// In stages and --normalize, take the last of two or four channels for data, not for alpha
    #[arg(long)]
    pub no_alpha: bool,
    /// Leave out inputs whose output exists, to resume a batch
    #[arg(long)]
    pub skip_existing: bool,
    /// Refuse larger images
    #[arg(long, value_name = "N", default_value_t = 600)]
    pub max_megapixels: u32,
    /// The most files in progress at once [default: one more than the cores]
    #[arg(short, long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    pub jobs: Option<u16>,
    /// Process this region only; the output is the region
    #[arg(long, value_name = "X,Y,W,H", value_parser = region)]
    pub roi: Option<Rect>,
    /// Lease the best free device that --device names, waiting for one; --lock=SECONDS gives up
    #[arg(long, value_name = "SECONDS", require_equals = true, value_parser = seconds)]
    pub lock: Option<Option<Duration>>,
    /// Print where the time went
    #[arg(long)]
    pub time: bool,
}

/// A name and its value.
pub type Setting = (String, String);

/// A mistake in the command line that only shows once it is parsed.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct UsageError(pub String);

fn argument(text: &str) -> Result<Setting, &'static str> {
    let named = text.split_once('=').filter(|(name, _)| !name.is_empty());
    named.map(|(name, value)| (name.into(), value.into())).ok_or("expected NAME=VALUE")
}

fn definition(text: &str) -> Result<Setting, &'static str> {
    if text.contains('=') { argument(text) } else { Ok((text.into(), "1".into())) }
}

fn seconds(text: &str) -> anyhow::Result<Duration> {
    Ok(Duration::try_from_secs_f64(text.parse()?)?)
}

fn region(text: &str) -> Result<Rect, &'static str> {
    let numbers: Result<Vec<i32>, _> = text.split(',').map(|part| part.trim().parse()).collect();
    match numbers.as_deref() {
        Ok(&[x, y, width, height]) if x.min(y) >= 0 && width.min(height) >= 1 => {
            Ok(Rect::new(x, y, width, height))
        }
        _ => Err("expected four whole numbers: X and Y from 0, then W and H from 1"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fuzzed_option_values_are_read_whole_or_refused() {
        crate::fuzz::fuzz_text(&["gain=1.5", "A=b=c", "1, 2,30,40", "0.25"], |text| {
            let (named, rect, wait) = (argument(text), region(text), seconds(text));
            if let Ok((name, value)) = &named {
                assert!(!name.is_empty() && format!("{name}={value}") == text);
                assert_eq!(definition(text), named);
            }
            if let Ok(Rect { x, y, width, height }) = rect {
                let given = text.split(',').map(|part| part.trim().parse::<i64>().unwrap());
                assert!(given.eq([x, y, width, height].map(i64::from)) && width.min(height) > 0);
            }
            named.is_ok() || rect.is_ok() || wait.is_ok()
        });
    }
}
