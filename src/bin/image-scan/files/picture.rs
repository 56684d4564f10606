//! What `image` reads and writes for us.

use std::io::{Read, Seek, Write};

use anyhow::{Context, Result, ensure};
use image::codecs::bmp::{BmpDecoder, BmpEncoder};
use image::codecs::jpeg::JpegEncoder;
use image::codecs::png::PngDecoder;
use image::codecs::pnm::{GraymapHeader, PixmapHeader, PnmEncoder, PnmHeader, SampleEncoding};
use image::codecs::webp::{WebPDecoder, WebPEncoder};
use image::metadata::Orientation;
use image::{DynamicImage, ImageDecoder, ImageFormat, ImageReader, Limits};
use opencv::core::{CV_8U, Mat};
use opencv::prelude::*;

use super::Format;
use super::header::{Admit, Header, Reader, several_images};

/// That of OpenCV's `imwrite`.
const JPEG_QUALITY: u8 = 95;

pub fn read(
    mut file: Reader,
    format: ImageFormat,
    image: &mut Mat,
    admit: Admit<'_>,
) -> Result<Orientation> {
    let damaged = || format!("cannot decode it as {}", format!("{format:?}").to_uppercase());
    let is_animated = match format {
        ImageFormat::Png => {
            PngDecoder::with_limits(&mut file, Limits::default()).and_then(|png| png.is_apng())
        }
        ImageFormat::WebP => WebPDecoder::new(&mut file).map(|webp| webp.has_animation()),
        _ => Ok(false),
    };
    ensure!(!is_animated.with_context(damaged)?, several_images("the file is animated"));
    file.rewind()?;
    let is_gray = |palette: &[[u8; 3]]| palette.iter().all(|&[r, g, b]| r == g && g == b);
    let is_gray_bmp = format == ImageFormat::Bmp
        && BmpDecoder::new(&mut file).with_context(damaged)?.get_palette().is_some_and(is_gray);
    file.rewind()?;
    let reader = ImageReader::with_format(&mut file, format);
    let mut decoder = reader.into_decoder().with_context(damaged)?;
    let (cols, rows) = decoder.dimensions();
    let color = decoder.color_type();
    let pixel_bytes = color.bytes_per_pixel() * if color.channel_count() == 2 { 2 } else { 1 };
    admit(Header { cols: cols.into(), rows: rows.into(), pixel_bytes: pixel_bytes.into() })?;
    decoder.set_limits(Limits::no_limits())?;
    let orientation = decoder.orientation().with_context(damaged)?;
    let decoded = match DynamicImage::from_decoder(decoder).with_context(damaged)? {
        // As OpenCV's `imread` does with IMREAD_UNCHANGED.
        image @ DynamicImage::ImageLumaA8(_) => image.into_rgba8().into(),
        image @ DynamicImage::ImageLumaA16(_) => image.into_rgba16().into(),
        image if is_gray_bmp => image.into_luma8().into(),
        image => image,
    };
    if format == ImageFormat::Pnm {
        let mut rest = Vec::new();
        file.take(16).read_to_end(&mut rest)?;
        let has_more =
            image::guess_format(rest.trim_ascii_start()).is_ok_and(|next| next == format);
        ensure!(!has_more, several_images("the PNM file holds several images"));
    }
    *image = cvcl::mat_from_image(&decoded)?;
    Ok(orientation)
}

pub fn write(image: &Mat, format: Format, mut out: impl Write) -> Result<()> {
    let picture = cvcl::image_from_mat(image)?;
    Ok(match format {
        Format::Jpg => picture.write_with_encoder(JpegEncoder::new_with_quality(out, JPEG_QUALITY)),
        Format::Webp => picture.write_with_encoder(WebPEncoder::new_lossless(out)),
        Format::Bmp => picture.write_with_encoder(BmpEncoder::new(&mut out)),
        _ => picture.write_with_encoder(PnmEncoder::new(out).with_header(pnm_header(image))),
    }?)
}

/// Left to itself, the encoder writes PAM, which few programs read.
fn pnm_header(image: &Mat) -> PnmHeader {
    let (width, height, encoding) =
        (image.cols() as u32, image.rows() as u32, SampleEncoding::Binary);
    let maxval = if image.depth() == CV_8U { 255 } else { 65535 };
    match image.channels() {
        1 => GraymapHeader { encoding, width, height, maxwhite: maxval }.into(),
        _ => PixmapHeader { encoding, width, height, maxval }.into(),
    }
}
