//! Writes PNG, quickly and about as small as OpenCV does.

use std::io::Write;

use anyhow::{Result, ensure};
use image::codecs::png::{CompressionType, FilterType, PngEncoder};
use opencv::core::{CV_8UC1, Mat};
use opencv::prelude::*;
use zlib_rs::{DeflateConfig, ReturnCode, Strategy};

pub fn write(image: &Mat, out: impl Write) -> Result<()> {
    if image.typ() == CV_8UC1 && is_mask(image.data_bytes()?) {
        return write_mask(image, out);
    }
    let encoder = PngEncoder::new_with_quality(out, CompressionType::Fast, FilterType::Paeth);
    Ok(cvcl::image_from_mat(image)?.write_with_encoder(encoder)?)
}

fn is_mask(values: &[u8]) -> bool {
    // Without an early exit inside a piece, so that it vectorises.
    let grays = |piece: &[u8]| piece.iter().fold(0, |any, value| any | value.wrapping_add(1) >> 1);
    values.chunks(4096).all(|piece| grays(piece) == 0)
}

/// Run lengths of unfiltered rows: for masks, faster and smaller than all that `png` offers.
fn write_mask(image: &Mat, out: impl Write) -> Result<()> {
    const NO_FILTER: &[u8] = &[0];
    let rows = image.data_bytes()?.chunks(image.cols() as usize);
    let lines = rows.flat_map(|row| [NO_FILTER, row]).collect::<Vec<_>>().concat();
    let mut room = vec![0; zlib_rs::compress_bound(lines.len())];
    let config = DeflateConfig { strategy: Strategy::Rle, ..DeflateConfig::best_speed() };
    let (packed, status) = zlib_rs::compress_slice(&mut room, &lines, config);
    ensure!(status == ReturnCode::Ok, "compression failed: {status:?}");

    let encoder = png::Encoder::new(out, image.cols() as u32, image.rows() as u32);
    let mut writer = encoder.write_header()?;
    packed.chunks(1 << 20).try_for_each(|piece| writer.write_chunk(png::chunk::IDAT, piece))?;
    Ok(writer.finish()?)
}
