//! Image files, to and from `Mat`s in OpenCV's channel order.

mod npy;
mod picture;

use std::fs::File;
use std::io::{BufRead, BufReader, BufWriter, Write};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use cvcl::{PixelType, ScalarType};
use opencv::core::Mat;
use opencv::prelude::*;

#[derive(Debug, Clone, Copy)]
pub enum Format {
    Png,
    Jpeg,
    Npy,
}

impl Format {
    /// The format that a file name asks for.
    pub fn of_name(path: &Path) -> Option<Self> {
        match path.extension()?.to_ascii_lowercase().to_str()? {
            "png" => Some(Self::Png),
            "jpg" | "jpeg" => Some(Self::Jpeg),
            "npy" => Some(Self::Npy),
            _ => None,
        }
    }

    /// Whether an image of this OpenCV type would be read back with the same type.
    pub fn holds(self, typ: i32) -> bool {
        use ScalarType::{UChar, UShort};
        PixelType::new(typ).is_ok_and(|pixel| {
            matches!(
                (self, pixel.scalar(), pixel.channels()),
                (Self::Png, UChar | UShort, 1 | 3 | 4)
                    | (Self::Jpeg, UChar, 1 | 3)
                    | (Self::Npy, ..)
            )
        })
    }
}

/// The content decides the format, whatever the name says.
pub fn read(path: &Path) -> Result<Mat> {
    let mut file = BufReader::new(File::open(path)?);
    if file.fill_buf()?.starts_with(npy::MAGIC) { npy::read(file) } else { picture::read(file) }
}

/// Writes under a temporary name first, so that `path` never holds half a file.
pub fn write(image: &Mat, path: &Path, format: Format) -> Result<()> {
    let pixel = PixelType::new(image.typ())?;
    ensure!(
        format.holds(image.typ()),
        "the result is {pixel}, which the format of {} cannot hold; write a .npy file",
        path.display()
    );
    let attempt = || -> Result<()> {
        // `make_in` leaves the permissions to the umask; `tempfile_in` would make the file private.
        let temporary = tempfile::Builder::new()
            .prefix(".image-scan-")
            .make_in(path.parent().unwrap_or(path), |name| File::create_new(name))?;
        let mut out = BufWriter::new(temporary.as_file());
        match format {
            Format::Png => picture::write_png(image, &mut out),
            Format::Jpeg => picture::write_jpeg(image, &mut out),
            Format::Npy => npy::write(image, &mut out),
        }?;
        out.flush()?;
        drop(out);
        temporary.persist(path).map_err(|failure| failure.error)?;
        Ok(())
    };
    attempt().with_context(|| format!("cannot write {}", path.display()))
}

/// Judges a header, before any memory is spent on an image that no kernel could address.
fn check_size(cols: u64, rows: u64, pixel_bytes: u64) -> Result<()> {
    let bytes = cols.saturating_mul(rows).saturating_mul(pixel_bytes);
    ensure!(bytes > 0, "the image is empty ({cols}x{rows})");
    ensure!(bytes < 1 << 31, "the image is {cols}x{rows}, past the limit of 2 GiB of pixels");
    Ok(())
}
