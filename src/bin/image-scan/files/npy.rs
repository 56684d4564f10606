//! NumPy's `.npy`: exact values, shaped (rows, cols) or (rows, cols, channels).

use std::io::{BufRead, Read, Write};

use anyhow::{Context, Result, bail, ensure};
use bytemuck::Pod;
use cvcl::{PixelType, ScalarType};
use image::metadata::Orientation;
use npyz::{AutoSerialize, Deserialize, NpyFile, WriteOptions, WriterBuilder};
use opencv::core::{self, DataType, Mat, Scalar};
use opencv::prelude::*;

use super::header::{Admit, Header, Reader, several_images};

pub const MAGIC: &[u8] = b"\x93NUMPY";

pub fn read(mut file: Reader, image: &mut Mat, admit: Admit<'_>) -> Result<Orientation> {
    let array = NpyFile::new(&mut file).context("the .npy header is damaged")?;
    let dtype = array.dtype().descr();
    // npyz sees to the byte order.
    *image = match dtype.trim_matches(['\'', '<', '>', '|']) {
        "u1" => read_as::<u8>(array, admit),
        "i1" => read_as::<i8>(array, admit),
        "u2" => read_as::<u16>(array, admit),
        "i2" => read_as::<i16>(array, admit),
        "i4" => read_as::<i32>(array, admit),
        "f4" => read_as::<f32>(array, admit),
        "f8" => read_as::<f64>(array, admit),
        _ => bail!(
            "the array's dtype is {dtype}; convert it with astype to uint8, int8, uint16, int16, \
             int32, float32 or float64"
        ),
    }?;
    let has_more = file.fill_buf()?.starts_with(&MAGIC[..1]);
    ensure!(!has_more, several_images("the file holds several arrays"));
    Ok(Orientation::NoTransforms)
}

fn read_as<T: DataType + Deserialize + Pod>(
    array: NpyFile<impl Read>,
    admit: Admit<'_>,
) -> Result<Mat> {
    let (rows, cols, channels) = match *array.shape() {
        [rows, cols] => (rows, cols, 1),
        [rows, cols, channels @ 1..=4] => (rows, cols, channels),
        ref shape => bail!(
            "the array's shape is {shape:?}; an image is (rows, cols) or (rows, cols, channels), \
             with 1 to 4 channels"
        ),
    };
    admit(Header { cols, rows, pixel_bytes: channels * size_of::<T>() as u64 })?;
    // Going by the strides serves Fortran order as well as C order.
    let [down, across, deep] = [0, 1, 2].map(|axis| *array.strides().get(axis).unwrap_or(&0));
    let values = array.into_vec::<T>().context("the array is cut short")?;

    let typ = core::CV_MAKETYPE(T::opencv_depth(), channels as i32);
    let mut image =
        Mat::new_rows_cols_with_default(rows as i32, cols as i32, typ, Scalar::all(0.))?;
    let pixels = (0..rows).flat_map(|y| (0..cols).map(move |x| y * down + x * across));
    let places = pixels.flat_map(|pixel| (0..channels).map(move |channel| pixel + channel * deep));
    let slots: &mut [T] = bytemuck::cast_slice_mut(image.data_bytes_mut()?);
    slots.iter_mut().zip(places).for_each(|(slot, place)| *slot = values[place as usize]);
    Ok(image)
}

pub fn write(image: &Mat, out: impl Write) -> Result<()> {
    match PixelType::new(image.typ())?.scalar() {
        ScalarType::UChar => write_as::<u8>(image, out),
        ScalarType::Char => write_as::<i8>(image, out),
        ScalarType::UShort => write_as::<u16>(image, out),
        ScalarType::Short => write_as::<i16>(image, out),
        ScalarType::Int => write_as::<i32>(image, out),
        ScalarType::Float => write_as::<f32>(image, out),
        ScalarType::Double => write_as::<f64>(image, out),
        other => bail!("{other} values cannot be written"),
    }
}

fn write_as<T: AutoSerialize + Pod>(image: &Mat, out: impl Write) -> Result<()> {
    let shape = [image.rows(), image.cols(), image.channels()].map(|length| length as u64);
    let shape = if image.channels() == 1 { &shape[..2] } else { &shape };
    let mut writer =
        WriteOptions::<T>::new().default_dtype().shape(shape).writer(out).begin_nd()?;
    writer.extend(bytemuck::cast_slice(image.data_bytes()?).iter().copied())?;
    Ok(writer.finish()?)
}
