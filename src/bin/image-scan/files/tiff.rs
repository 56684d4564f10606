//! TIFF. `image` takes neither gray floats nor signed samples, and does not tell of further pages.

use std::io::{Seek, Write};

use anyhow::{Result, anyhow, bail, ensure};
use image::ImageFormat;
use image::metadata::Orientation;
use opencv::core::{self, Mat, Vector};
use opencv::imgproc::{COLOR_YCrCb2BGR, cvt_color_def};
use opencv::prelude::*;
use tiff::decoder::{Decoder, DecodingResult, DecodingSampleType, Limits};
use tiff::encoder::{Compression, DeflateLevel, Predictor, TiffEncoder, colortype};
use tiff::tags::Tag;
use tiff::{ColorType, TiffError, TiffResult};

use super::{Admit, Header, Reader, picture, several_images};

/// Either byte order, and BigTIFF.
pub const MAGICS: [&[u8; 4]; 4] = [b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"];

/// Its message already holds its cause.
fn unreadable(error: TiffError) -> anyhow::Error {
    anyhow!("cannot decode it as TIFF: {error}")
}

pub fn read(mut file: Reader, image: &mut Mat, admit: Admit<'_>) -> Result<Orientation> {
    let mut limits = Limits::default();
    (limits.decoding_buffer_size, limits.intermediate_buffer_size) = (1 << 31, 1 << 31);
    let mut decoder = Decoder::new(&mut file).map_err(unreadable)?.with_limits(limits);
    let has_more = has_more_pages(&mut decoder).map_err(unreadable)?;
    ensure!(!has_more, several_images("the TIFF has several pages"));
    let color = decoder.colortype().map_err(unreadable)?;
    // Which stored channel each of OpenCV's comes from.
    let order: &[i32] = match color {
        ColorType::Gray(1) | ColorType::CMYK(_) => {
            file.rewind()?;
            return picture::read(file, ImageFormat::Tiff, image, admit);
        }
        ColorType::Gray(8..) => &[0],
        ColorType::Multiband { num_samples: 2, bit_depth: 8.. } if has_alpha(&mut decoder) => {
            &[0, 0, 0, 1]
        }
        ColorType::RGB(8..) => &[2, 1, 0],
        ColorType::RGBA(8..) => &[2, 1, 0, 3],
        ColorType::YCbCr(8) => &[0, 2, 1],
        other => bail!("TIFF pixels of type {other:?} are not read; save it as gray or RGB"),
    };
    let layout = decoder.image_buffer_layout().map_err(unreadable)?;
    let depth = match layout.sample_type.filter(|_| color.bit_depth().is_power_of_two()) {
        Some(DecodingSampleType::U8) => core::CV_8U,
        Some(DecodingSampleType::I8) => core::CV_8S,
        Some(DecodingSampleType::U16) => core::CV_16U,
        Some(DecodingSampleType::I16) => core::CV_16S,
        Some(DecodingSampleType::I32) => core::CV_32S,
        Some(DecodingSampleType::F32) => core::CV_32F,
        Some(DecodingSampleType::F64) => core::CV_64F,
        _ => bail!(
            "TIFF samples of this {}-bit type are not read; save them as 16-bit or float",
            color.bit_depth()
        ),
    };
    let (cols, rows) = decoder.dimensions()?;
    let pixel_bytes = u64::from(color.bit_depth() / 8) * order.len() as u64;
    admit(Header { cols: cols.into(), rows: rows.into(), pixel_bytes })?;

    let mut samples = DecodingResult::U8(Vec::new());
    decoder.read_image_to_buffer(&mut samples).map_err(unreadable)?;
    let samples = samples.as_buffer(0);
    ensure!(samples.as_bytes().len() >= layout.complete_len, "the TIFF's samples are past 2 GiB");
    let stored =
        core::CV_MAKETYPE(depth, if layout.planes > 1 { 1 } else { color.num_samples().into() });
    let mut planes = Vector::<Mat>::new();
    for plane in samples.as_bytes().chunks_exact(layout.len) {
        let mut copy = Mat::new_rows_cols_with_default(rows as i32, cols as i32, stored, 0.into())?;
        ensure!(copy.data_bytes()?.len() == plane.len(), "the TIFF has channels of no known use");
        copy.data_bytes_mut()?.copy_from_slice(plane);
        planes.push(copy);
    }
    *image = rearranged(&planes, order)?;
    if matches!(color, ColorType::YCbCr(_)) {
        cvt_color_def(&std::mem::take(image), image, COLOR_YCrCb2BGR)?;
    }
    let orientation = decoder.find_tag_unsigned(Tag::Orientation).ok().flatten();
    Ok(orientation.and_then(Orientation::from_exif).unwrap_or(Orientation::NoTransforms))
}

/// Previews and masks are not pages.
fn has_more_pages(decoder: &mut Decoder<&mut Reader>) -> TiffResult<bool> {
    const PREVIEW_OR_MASK: u32 = 0b101;
    let mut next = decoder.image_ifd().directory().next();
    // A file whose directories form a loop must end too.
    for _ in 0..1000 {
        let Some(pointer) = next else { return Ok(false) };
        let directory = decoder.read_directory(pointer)?;
        let kind =
            decoder.read_directory_tags(&directory).find_tag_unsigned(Tag::NewSubfileType)?;
        if kind.unwrap_or(0u32) & PREVIEW_OR_MASK == 0 {
            break;
        }
        next = directory.next();
    }
    Ok(true)
}

fn has_alpha(decoder: &mut Decoder<&mut Reader>) -> bool {
    matches!(decoder.find_tag_unsigned::<u16>(Tag::ExtraSamples), Ok(Some(1 | 2)))
}

/// Channel `n` of the result is channel `order[n]` of the planes.
fn rearranged(planes: &Vector<Mat>, order: &[i32]) -> Result<Mat> {
    let first = planes.get(0)?;
    let typ = core::CV_MAKETYPE(first.depth(), order.len() as i32);
    let mut result = Mat::new_size_with_default(first.size()?, typ, 0.into())?;
    let pairs: Vec<_> = order.iter().zip(0..).flat_map(|(&from, to)| [from, to]).collect();
    core::mix_channels(planes, &mut result, &pairs)?;
    Ok(result)
}

pub fn write(image: &Mat, out: impl Write + Seek) -> Result<()> {
    let order = &[2, 1, 0, 3][..image.channels() as usize];
    let planes = Vector::from_iter([image.try_clone()?]);
    let rgb = if order.len() == 1 { planes.get(0)? } else { rearranged(&planes, order)? };
    let (bytes, cols, rows) = (rgb.data_bytes()?, rgb.cols() as u32, rgb.rows() as u32);
    let predictor =
        if rgb.depth() == core::CV_32F { Predictor::None } else { Predictor::Horizontal };
    let encoder = TiffEncoder::new(out)?.with_predictor(predictor);
    let mut encoder = encoder.with_compression(Compression::Deflate(DeflateLevel::Fast));
    macro_rules! write_as {
        ($($typ:ident => $color:ident),*) => {
            match rgb.typ() {
                $(core::$typ => encoder.write_image::<colortype::$color>(cols, rows, bytemuck::cast_slice(bytes))?,)*
                _ => bail!("TIFF cannot hold it"),
            }
        };
    }
    write_as!(
        CV_8UC1 => Gray8, CV_8UC3 => RGB8, CV_8UC4 => RGBA8,
        CV_16UC1 => Gray16, CV_16UC3 => RGB16, CV_16UC4 => RGBA16,
        CV_32FC1 => Gray32Float, CV_32FC3 => RGB32Float, CV_32FC4 => RGBA32Float
    );
    Ok(())
}
