//! Image files, to and from `Mat`s in OpenCV's channel order.

mod format;
mod header;
mod jpeg;
mod npy;
mod picture;
mod png;
mod tiff;

use std::fs::{self, File};
use std::io::{BufRead, BufReader, BufWriter, Write};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use atomic_write_file::AtomicWriteFile;
use cvcl::PixelType;
use image::ImageFormat;
use image::metadata::Orientation;
use opencv::core::{self, Mat};
use opencv::prelude::*;

pub use format::Format;
pub use header::{Admit, Header};

/// The content decides the format, whatever the name says. `image`'s memory is used again if it fits.
pub fn read(path: &Path, image: &mut Mat, admit: Admit<'_>) -> Result<()> {
    // Opening a named pipe would wait for ever.
    ensure!(fs::metadata(path)?.is_file(), "not a regular file; pipes and devices are not read");
    let mut file = BufReader::new(File::open(path)?);
    let start = file.fill_buf()?;
    ensure!(!start.is_empty(), "the file is empty");
    let orientation = match image::guess_format(start) {
        _ if start.starts_with(npy::MAGIC) => npy::read(file, image, admit),
        _ if tiff::MAGICS.iter().any(|magic| start.starts_with(*magic)) => {
            tiff::read(file, image, admit)
        }
        Ok(ImageFormat::Jpeg) => jpeg::read(file, path, image, admit),
        Ok(format) if format.reading_enabled() => picture::read(file, format, image, admit),
        Ok(other) => {
            bail!("{} files are not read; convert it to PNG", format!("{other:?}").to_uppercase())
        }
        Err(_) => bail!("not a PNG, JPEG, TIFF, WebP, BMP, PNM or .npy file"),
    };
    turn_upright(image, orientation?)
}

fn turn_upright(image: &mut Mat, orientation: Orientation) -> Result<()> {
    let (swaps_axes, flip) = match orientation {
        Orientation::NoTransforms => (false, None),
        Orientation::FlipHorizontal => (false, Some(1)),
        Orientation::Rotate180 => (false, Some(-1)),
        Orientation::FlipVertical => (false, Some(0)),
        Orientation::Rotate90FlipH => (true, None),
        Orientation::Rotate90 => (true, Some(1)),
        Orientation::Rotate270FlipH => (true, Some(-1)),
        Orientation::Rotate270 => (true, Some(0)),
    };
    if swaps_axes {
        core::transpose(&std::mem::take(image), image)?;
    }
    Ok(flip.map_or(Ok(()), |axis| core::flip(&std::mem::take(image), image, axis))?)
}

pub fn write(image: &Mat, path: &Path, format: Format) -> Result<()> {
    let pixel = PixelType::new(image.typ())?;
    let for_viewing = core::CV_MAKETYPE(core::CV_8U, image.channels());
    ensure!(
        format.holds(image.typ()),
        "the result is {pixel}, which the format of {} cannot hold; write a .npy file for the exact \
         values{}",
        path.display(),
        if format.holds(for_viewing) { ", or add --normalize to view it in 8 bits" } else { "" }
    );
    let attempt = replace(path, |file| {
        let mut out = BufWriter::with_capacity(1 << 16, file);
        match format {
            Format::Npy => npy::write(image, &mut out),
            Format::Png => png::write(image, &mut out),
            Format::Tif => tiff::write(image, &mut out),
            _ => picture::write(image, format, &mut out),
        }?;
        Ok(out.flush()?)
    });
    attempt.with_context(|| format!("cannot write {}", path.display()))
}

/// The file has its name only once it is whole and on the disk.
fn replace(path: &Path, fill: impl FnOnce(&mut AtomicWriteFile) -> Result<()>) -> Result<()> {
    // A rename asks only the folder's permission.
    if let Ok(old) = fs::metadata(path) {
        ensure!(old.is_file(), "it is not a regular file");
        ensure!(!old.permissions().readonly(), "it is read-only");
    }
    // `AtomicWriteFile` needs room for 8 more bytes in the name, and would copy a link's mode, 777.
    let is_long = path.file_name().is_some_and(|name| name.len() > 255 - 8);
    let folder = path.parent().unwrap_or(path);
    let detour =
        (is_long || path.is_symlink()).then(|| tempfile::tempdir_in(folder)).transpose()?;
    let first = detour.as_ref().map_or(path.into(), |folder| folder.path().join("output"));
    let mut file = AtomicWriteFile::open(&first)?;
    fill(&mut file)?;
    file.commit()?;
    Ok(detour.map_or(Ok(()), |_folder| fs::rename(first, path))?)
}
