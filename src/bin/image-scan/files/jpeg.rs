//! Reads JPEG. `image` would fill the missing part of a truncated file with gray and report nothing.

use std::io::{Read, Seek};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use image::metadata::Orientation;
use opencv::core::{CV_8U, CV_MAKETYPE, Mat};
use opencv::imgproc::{COLOR_RGB2BGR, cvt_color_def};
use opencv::prelude::*;
use zune_jpeg::JpegDecoder;
use zune_jpeg::zune_core::{bytestream::ZCursor, colorspace::ColorSpace, options::DecoderOptions};

use super::header::{Admit, Header, Reader};
use crate::terminal::report;

const DAMAGED: &str = "the JPEG is cut short or damaged";

pub fn read(
    mut file: Reader,
    path: &Path,
    image: &mut Mat,
    admit: Admit<'_>,
) -> Result<Orientation> {
    let options = DecoderOptions::default().set_strict_mode(false);
    let options = options.set_max_width(usize::MAX).set_max_height(usize::MAX);
    let mut header = JpegDecoder::new_with_options(&mut file, options);
    header.decode_headers().context(DAMAGED)?;
    let info = header.info().context(DAMAGED)?;
    let (space, channels) = match header.input_colorspace() {
        Some(ColorSpace::Luma) => (ColorSpace::Luma, 1),
        Some(ColorSpace::YCbCr) => (ColorSpace::BGR, 3),
        // The decoder has no way from these to BGR.
        _ => (ColorSpace::RGB, 3),
    };
    let orientation = header.exif().and_then(|exif| Orientation::from_exif_chunk(exif));
    // Phones store gain and depth maps so, which must not cost the photograph.
    if let images @ 2.. = info.multi_picture_information.as_deref().map_or(0, count_images) {
        report(format_args!(
            "note: {}: only the first of its {images} images is read",
            path.display()
        ));
    }
    admit(Header { cols: info.width.into(), rows: info.height.into(), pixel_bytes: channels })?;

    let mut bytes = Vec::new();
    file.rewind()?;
    file.read_to_end(&mut bytes)?;
    // Each 8x8 block takes a bit at least. A progressive scan would run on without them.
    let blocks = usize::from(info.width) * usize::from(info.height) / 64;
    ensure!(bytes.len() * 8 >= blocks, DAMAGED);
    let options = options.jpeg_set_out_colorspace(space);
    let mut decoder = JpegDecoder::new_with_options(ZCursor::new(&bytes), options);
    // Headers often have harmless oddities, but a lenient scan makes up the pixels that it lacks.
    decoder.decode_headers().context(DAMAGED)?;
    decoder.set_options(options.set_strict_mode(true));
    let typ = CV_MAKETYPE(CV_8U, channels as i32);
    // SAFETY: the decoder writes every byte, or fails, and then nothing reads them.
    unsafe { image.create_rows_cols(info.height.into(), info.width.into(), typ) }?;
    decoder.decode_into(image.data_bytes_mut()?).context(DAMAGED)?;
    if space == ColorSpace::RGB {
        cvt_color_def(&std::mem::take(image), image, COLOR_RGB2BGR)?;
    }
    Ok(orientation.unwrap_or(Orientation::NoTransforms))
}

/// The images in an MPO file's index, less its previews.
fn count_images(index: &[u8]) -> usize {
    const ENTRIES: u16 = 0xb002;
    const PREVIEW: u8 = 1;
    let word = |at: usize| index.get(at..)?.first_chunk::<4>().copied();
    let is_little_endian = index.starts_with(b"II");
    let number =
        |at| word(at).map(if is_little_endian { u32::from_le_bytes } else { u32::from_be_bytes });
    let tag = if is_little_endian { ENTRIES.to_le_bytes() } else { ENTRIES.to_be_bytes() };
    let count = || {
        let mut fields = (number(4)? as usize + 2..index.len()).step_by(12).take(5);
        let field = fields.find(|&at| index[at..].starts_with(&tag))?;
        let entries =
            (number(field + 8)? as usize..).step_by(16).take(number(field + 4)? as usize / 16);
        Some(entries.map_while(number).filter(|kind| (kind >> 16) as u8 != PREVIEW).count())
    };
    count().unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fuzzed_indexes_count_no_more_images_than_they_have_room_for() {
        let heads = [
            b"MM\0*\0\0\0\x08\0\x01\xb0\x02\0\x07\0\0\0\x20\0\0\0\x1a\0\0\0\0",
            b"II*\0\x08\0\0\0\x01\0\x02\xb0\x07\0\x20\0\0\0\x1a\0\0\0\0\0\0\0",
        ];
        let samples = heads.map(|head| [&head[..], &[0; 32]].concat());
        assert_eq!(samples.each_ref().map(|sample| count_images(sample)), [2, 2]);
        crate::fuzz::fuzz_bytes(&samples, |index| {
            assert!(count_images(index) <= index.len().div_ceil(16));
            count_images(index) > 0
        });
    }
}
