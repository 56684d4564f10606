//! TIFF. `image` takes neither gray floats nor signed samples, and does not tell of further pages.

use std::io::{self, Read, Seek, SeekFrom, Write};

use anyhow::{Result, anyhow, bail, ensure};
use cvcl::PixelType;
use image::ImageFormat;
use image::metadata::Orientation;
use opencv::core::{self, Mat, ToInputArray, Vector};
use opencv::imgproc::{COLOR_YCrCb2BGR, cvt_color_def};
use opencv::prelude::*;
use tiff::decoder::{ChunkType, Decoder, DecodingResult, DecodingSampleType, Limits};
use tiff::encoder::{Compression, DeflateLevel, Predictor, TiffEncoder, colortype};
use tiff::tags::{CompressionMethod, Tag};
use tiff::{ColorType, TiffError, TiffResult};

use super::header::{Admit, Header, Reader, several_images};
use super::picture;

/// Either byte order, and BigTIFF.
pub const MAGICS: [&[u8; 4]; 4] = [b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"];

/// Values of ExtraSamples.
const MULTIPLIED_ALPHA: u16 = 1;
const STRAIGHT_ALPHA: u16 = 2;

/// Its message already holds its cause.
fn unreadable(error: TiffError) -> anyhow::Error {
    anyhow!("cannot decode it as TIFF: {error}")
}

/// The decoder ignores FillOrder, with which fax software stores each byte's bits backwards.
struct Stream<'a> {
    file: &'a mut Reader,
    reverses_bits: bool,
}

impl Read for Stream<'_> {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        let count = self.file.read(bytes)?;
        if self.reverses_bits {
            bytes[..count].iter_mut().for_each(|byte| *byte = byte.reverse_bits());
        }
        Ok(count)
    }
}

impl Seek for Stream<'_> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.file.seek(to)
    }
}

pub fn read(mut file: Reader, image: &mut Mat, admit: Admit<'_>) -> Result<Orientation> {
    let mut limits = Limits::default();
    (limits.decoding_buffer_size, limits.intermediate_buffer_size) = (1 << 31, 1 << 31);
    let stream = Stream { file: &mut file, reverses_bits: false };
    let mut decoder = Decoder::new(stream).map_err(unreadable)?.with_limits(limits);
    let has_more = has_more_pages(&mut decoder).map_err(unreadable)?;
    ensure!(!has_more, several_images("the TIFF has several pages"));
    let color = decoder.colortype().map_err(unreadable)?;
    let [fill_order, compression, extra, orientation] =
        [Tag::FillOrder, Tag::Compression, Tag::ExtraSamples, Tag::Orientation]
            .map(|tag| decoder.find_tag_unsigned::<u16>(tag).ok().flatten());
    let reverses_bits =
        fill_order == Some(2) && compression != Some(CompressionMethod::ModernJPEG.to_u16());
    // Which stored channel each of OpenCV's comes from.
    let order: &[i32] = match color {
        ColorType::CMYK(_) if !reverses_bits => {
            file.rewind()?;
            return picture::read(file, ImageFormat::Tiff, image, admit);
        }
        ColorType::Gray(_) => &[0],
        ColorType::Multiband { num_samples: 2, bit_depth: 8.. }
            if matches!(extra, Some(MULTIPLIED_ALPHA | STRAIGHT_ALPHA)) =>
        {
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
    let pixel_bytes = u64::from(color.bit_depth().div_ceil(8)) * order.len() as u64;
    admit(Header { cols: cols.into(), rows: rows.into(), pixel_bytes })?;
    // The decoder panics on these.
    let is_tiled = decoder.get_chunk_type() == ChunkType::Tile;
    ensure!(
        layout.planes == 1 || !is_tiled || rows.is_multiple_of(decoder.chunk_dimensions().1),
        "tiles in separate planes are not read; convert it with `tiffcp -p contig`"
    );

    let mut samples = DecodingResult::U8(Vec::new());
    decoder.inner().reverses_bits = reverses_bits;
    decoder.read_image_to_buffer(&mut samples).map_err(unreadable)?;
    let mut samples = samples.as_buffer(0);
    let (mut bytes, mut widened) = (samples.as_bytes_mut(), Vec::new());
    ensure!(bytes.len() >= layout.complete_len, "the TIFF's samples are past 2 GiB");
    if let bits @ ..8 = color.bit_depth() {
        widen(bytes, bits, cols as usize, &mut widened);
        bytes = &mut widened;
    }
    let stored =
        core::CV_MAKETYPE(depth, if layout.planes > 1 { 1 } else { color.num_samples().into() });
    let plane_bytes = rows as usize * cols as usize * PixelType::new(stored)?.size();
    ensure!(bytes.len() == plane_bytes * layout.planes, "the TIFF has channels of no known use");
    // SAFETY: each plane has the bytes of such an image, aligned for its samples, and outlives it.
    let planes = bytes.chunks_exact_mut(plane_bytes).map(|plane| unsafe {
        let data = plane.as_mut_ptr().cast();
        Mat::new_rows_cols_with_data_unsafe_def(rows as i32, cols as i32, stored, data)
    });
    let planes: Vector<Mat> = planes.collect::<opencv::Result<_>>()?;
    *image = rearranged(&planes, &planes.get(0)?, order)?;
    if matches!(color, ColorType::YCbCr(_)) {
        cvt_color_def(&std::mem::take(image), image, COLOR_YCrCb2BGR)?;
    }
    if extra == Some(MULTIPLIED_ALPHA) && order.len() == 4 {
        divide_by_alpha(image)?;
    }
    let orientation =
        orientation.and_then(|number| Orientation::from_exif(number.try_into().ok()?));
    Ok(orientation.unwrap_or(Orientation::NoTransforms))
}

/// Rows of 1, 2 or 4-bit samples, as bytes from 0 to 255.
fn widen(packed: &[u8], bits: u8, cols: usize, bytes: &mut Vec<u8>) {
    let (white, bits) = ((1u8 << bits) - 1, usize::from(bits));
    for row in packed.chunks_exact((cols * bits).div_ceil(8)) {
        let sample = |x: usize| row[x * bits / 8] >> (8 - bits - x * bits % 8) & white;
        bytes.extend((0..cols).map(|x| sample(x) * (255 / white)));
    }
}

/// Photoshop stores colours multiplied by alpha, which every output format would show too dark.
fn divide_by_alpha(image: &mut Mat) -> Result<()> {
    let white = match image.depth() {
        core::CV_8U => 255.0,
        core::CV_16U => 65535.0,
        // Floats may hold light where alpha is 0.
        _ => return Ok(()),
    };
    let mut channels = Vector::<Mat>::new();
    core::split(image, &mut channels)?;
    for mut color in channels.iter().take(3) {
        core::divide2(&color.try_clone()?, &channels.get(3)?, &mut color, white, -1)?;
    }
    Ok(core::merge(&channels, image)?)
}

/// Previews and masks are not pages.
fn has_more_pages(decoder: &mut Decoder<Stream<'_>>) -> TiffResult<bool> {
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

/// Channel `n` of the result is channel `order[n]` of the planes.
fn rearranged(planes: &impl ToInputArray, first: &Mat, order: &[i32]) -> Result<Mat> {
    let typ = core::CV_MAKETYPE(first.depth(), order.len() as i32);
    let mut result = Mat::new_size_with_default(first.size()?, typ, 0.into())?;
    let pairs: Vec<_> = order.iter().zip(0..).flat_map(|(&from, to)| [from, to]).collect();
    core::mix_channels(planes, &mut result, &pairs)?;
    Ok(result)
}

pub fn write(image: &Mat, out: impl Write + Seek) -> Result<()> {
    let order = &[2, 1, 0, 3][..image.channels() as usize];
    let swapped = (order.len() > 1).then(|| rearranged(image, image, order)).transpose()?;
    let rgb = swapped.as_ref().unwrap_or(image);
    let (bytes, cols, rows) = (rgb.data_bytes()?, rgb.cols() as u32, rgb.rows() as u32);
    let predictor =
        if rgb.depth() == core::CV_32F { Predictor::None } else { Predictor::Horizontal };
    let encoder = TiffEncoder::new(out)?.with_predictor(predictor);
    let mut encoder = encoder.with_compression(Compression::Deflate(DeflateLevel::Fast));
    macro_rules! write_as {
        ($($typ:ident => $color:ident),*) => {
            match rgb.typ() {
                $(core::$typ => {
                    let mut page = encoder.new_image::<colortype::$color>(cols, rows)?;
                    if order.len() == 4 {
                        page.encoder().write_tag(Tag::ExtraSamples, STRAIGHT_ALPHA)?;
                    }
                    page.write_data(bytemuck::cast_slice(bytes))?
                })*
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
