//! Pairs each input with its output, and refuses any pairing that would lose a file.

use std::collections::HashMap;
use std::fs;
use std::path::{self, Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use crate::cli::UsageError;
use crate::files::Format;

pub struct Task {
    pub input: PathBuf,
    pub output: Output,
}

/// Where a result goes. In a folder the format follows the result's type, which is not known yet.
pub enum Output {
    Named(PathBuf, Format),
    PngOrNpy { png: PathBuf, npy: PathBuf },
}

impl Output {
    pub fn for_type(&self, typ: i32) -> (&Path, Format) {
        match self {
            Self::Named(path, format) => (path, *format),
            Self::PngOrNpy { png, .. } if Format::Png.holds(typ) => (png, Format::Png),
            Self::PngOrNpy { npy, .. } => (npy, Format::Npy),
        }
    }

    /// Outputs appear whole or not at all, so one that exists is done.
    pub fn exists(&self) -> bool {
        self.possible_paths().iter().any(|path| path.is_file())
    }

    fn possible_paths(&self) -> Vec<&Path> {
        match self {
            Self::Named(path, _) => vec![path],
            Self::PngOrNpy { png, npy } => vec![png, npy],
        }
    }
}

/// Also creates the output's folder.
pub fn tasks(inputs: &[PathBuf], output: &Path, asked: Option<Format>) -> Result<Vec<Task>> {
    let is_folder = output.is_dir() || output.to_string_lossy().ends_with(path::is_separator);
    let name = output.display();
    let (tasks, folder) = match (inputs, Format::of_name(output).filter(|_| !is_folder)) {
        ([input], format) if !input.is_dir() && !is_folder => {
            let advice =
                "end it in .png, .jpg, .tif, .webp, .bmp, .pnm or .npy, or in / for a folder";
            let format =
                format.ok_or_else(|| UsageError(format!("{name} names no format; {advice}")))?;
            let mismatch = || UsageError(format!("--format differs from the extension of {name}"));
            ensure!(asked.is_none_or(|asked| asked == format), mismatch());
            let task = Task { input: input.clone(), output: Output::Named(output.into(), format) };
            (vec![task], output.parent().unwrap_or(output))
        }
        (_, Some(_)) => bail!(UsageError(format!(
            "with several inputs or a folder the output is a folder, but {name} names an image"
        ))),
        (_, None) => (into_folder(inputs, output, asked)?, output),
    };
    refuse_collisions(&tasks, Path::to_path_buf)?;
    // Before the next check, because `new/../a.png` only resolves once `new` exists.
    fs::create_dir_all(folder)
        .with_context(|| format!("cannot create the folder {}", folder.display()))?;
    refuse_replacing_inputs(&tasks)?;
    let in_any_case =
        refuse_collisions(&tasks, |path| path.to_string_lossy().to_lowercase().into());
    if in_any_case.is_err() && ignores_case(folder)? {
        in_any_case?;
    }
    Ok(tasks)
}

fn into_folder(inputs: &[PathBuf], folder: &Path, format: Option<Format>) -> Result<Vec<Task>> {
    let mut files = Vec::new();
    for input in inputs {
        match input.is_dir() {
            true => files.extend(files_in(input).with_context(|| input.display().to_string())?),
            false => files.push(input.clone()),
        }
    }
    let task = |input: PathBuf| {
        let path = folder.join(input.file_name().unwrap_or(input.as_os_str()));
        let (png, npy) = (path.with_extension("png"), path.with_extension("npy"));
        let named = |format: Format| Output::Named(path.with_extension(format.extension()), format);
        Task { input, output: format.map_or(Output::PngOrNpy { png, npy }, named) }
    };
    Ok(files.into_iter().map(task).collect())
}

/// All but hidden files and subfolders, by name.
fn files_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        if !entry.file_name().as_encoded_bytes().starts_with(b".") && !entry.path().is_dir() {
            files.push(entry.path());
        }
    }
    ensure!(!files.is_empty(), "the folder has no files (subfolders are not searched)");
    files.sort();
    Ok(files)
}

/// Each path that may be written, with the input that it would come from.
fn writes(tasks: &[Task]) -> impl Iterator<Item = (&Path, &Path)> {
    tasks.iter().flat_map(|task| {
        task.output.possible_paths().into_iter().map(|output| (output, &*task.input))
    })
}

/// As on a camera's card, or on most Macs.
fn ignores_case(folder: &Path) -> Result<bool> {
    let probe = tempfile::Builder::new().prefix(".image-scan-").tempfile_in(folder)?;
    Ok(folder.join(probe.path().file_name().unwrap_or_default().to_ascii_uppercase()).exists())
}

fn refuse_collisions(tasks: &[Task], identity: fn(&Path) -> PathBuf) -> Result<(), UsageError> {
    let mut taken = HashMap::new();
    for (output, input) in writes(tasks) {
        if let Some(earlier) = taken.insert(identity(output), input) {
            let [earlier, input, output] = [earlier, input, output].map(Path::display);
            return Err(UsageError(format!(
                "{earlier} and {input} would both be written to {output}; rename one, or give \
                 them separate runs and output folders"
            )));
        }
    }
    Ok(())
}

fn refuse_replacing_inputs(tasks: &[Task]) -> Result<(), UsageError> {
    let inputs: HashMap<_, _> =
        tasks.iter().filter_map(|t| Some((t.input.canonicalize().ok()?, &t.input))).collect();
    for (output, _) in writes(tasks) {
        if let Some(input) = output.canonicalize().ok().and_then(|real| inputs.get(&real)) {
            let (output, input) = (output.display(), input.display());
            return Err(UsageError(format!(
                "the output {output} would replace the input {input}; choose another output"
            )));
        }
    }
    Ok(())
}
