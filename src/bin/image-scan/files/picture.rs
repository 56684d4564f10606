//! PNG and JPEG.

use std::io::{BufRead, Cursor, Write};

use anyhow::{Context, Result, ensure};
use image::codecs::jpeg::JpegEncoder;
use image::codecs::png::{PngDecoder, PngEncoder};
use image::{DynamicImage, GrayImage, ImageDecoder, ImageFormat, ImageReader, RgbImage};
use opencv::core::Mat;
use zune_jpeg::JpegDecoder;
use zune_jpeg::zune_core::{bytestream::ZCursor, colorspace::ColorSpace, options::DecoderOptions};

/// That of OpenCV's `imwrite`.
const JPEG_QUALITY: u8 = 95;

pub fn read(mut file: impl BufRead) -> Result<Mat> {
    let format = image::guess_format(file.fill_buf()?).ok().filter(ImageFormat::reading_enabled);
    let format = format.context("not a PNG, JPEG or .npy file")?;
    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes)?;
    let is_animated =
        format == ImageFormat::Png && PngDecoder::new(Cursor::new(&bytes))?.is_apng()?;
    ensure!(!is_animated, "the PNG is animated; save its frames as files of their own");
    // Unlike `ImageReader::decode`, a decoder does not hold the pixels to a limit of 512 MiB.
    let mut decoder = ImageReader::with_format(Cursor::new(&bytes), format).into_decoder()?;
    let (cols, rows) = decoder.dimensions();
    super::check_size(cols.into(), rows.into(), decoder.color_type().bytes_per_pixel().into())?;
    let orientation = decoder.orientation()?;
    let decoded = match format {
        ImageFormat::Jpeg => decode_jpeg(&bytes, &decoder)?,
        _ => DynamicImage::from_decoder(decoder)?,
    };
    let mut image = match decoded {
        // As OpenCV's `imread` does with IMREAD_UNCHANGED.
        image @ DynamicImage::ImageLumaA8(_) => image.into_rgba8().into(),
        image @ DynamicImage::ImageLumaA16(_) => image.into_rgba16().into(),
        image => image,
    };
    image.apply_orientation(orientation);
    Ok(cvcl::mat_from_image(&image)?)
}

/// `image` would fill the missing part of a truncated JPEG with gray and report nothing.
fn decode_jpeg(bytes: &[u8], header: &impl ImageDecoder) -> Result<DynamicImage> {
    let (cols, rows) = header.dimensions();
    let decode = |space, pixels: &mut [u8]| {
        let options =
            DecoderOptions::default().jpeg_set_out_colorspace(space).set_strict_mode(false);
        let options = options.set_max_width(usize::MAX).set_max_height(usize::MAX);
        let mut decoder = JpegDecoder::new_with_options(ZCursor::new(bytes), options);
        // This makes an early end an error, without strict mode's refusal of harmless oddities.
        decoder.set_incremental_mode(true);
        decoder.decode_into(pixels).context("the JPEG is cut short or damaged")
    };
    if header.color_type().has_color() {
        let mut image = RgbImage::new(cols, rows);
        decode(ColorSpace::RGB, &mut image).map(|()| image.into())
    } else {
        let mut image = GrayImage::new(cols, rows);
        decode(ColorSpace::Luma, &mut image).map(|()| image.into())
    }
}

pub fn write_png(image: &Mat, out: impl Write) -> Result<()> {
    Ok(cvcl::image_from_mat(image)?.write_with_encoder(PngEncoder::new(out))?)
}

pub fn write_jpeg(image: &Mat, out: impl Write) -> Result<()> {
    let encoder = JpegEncoder::new_with_quality(out, JPEG_QUALITY);
    Ok(cvcl::image_from_mat(image)?.write_with_encoder(encoder)?)
}
