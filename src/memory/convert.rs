//! `image` buffers to and from `Mat`.

use bytemuck::Pod;
use image::{DynamicImage, ImageBuffer, Pixel};
use opencv::core::{self, Mat};
use opencv::prelude::*;

use super::image::Input;
use crate::error::{Error, ImageProblem, Result};
use crate::pixel::ScalarType;

/// Copies an image into a `Mat` of the same depth and channel count, RGB(A) becoming BGR(A).
///
/// ```
/// use opencv::{core::Vec3b, prelude::*};
///
/// let red = image::RgbImage::from_pixel(4, 2, image::Rgb([255, 0, 0])).into();
/// let mat = cvcl::mat_from_image(&red)?;
/// assert_eq!(mat.at_2d::<Vec3b>(0, 0)?.0, [0, 0, 255]);
/// assert_eq!(cvcl::image_from_mat(&mat)?, red);
/// # Ok::<(), cvcl::Error>(())
/// ```
pub fn mat_from_image(image: &DynamicImage) -> Result<Mat> {
    let side = |length: u32| match i32::try_from(length) {
        Ok(0) => Err(ImageProblem::Empty.of("the image")),
        Ok(length) => Ok(length),
        Err(_) => Err(ImageProblem::PastOffsetLimit(length.into()).of("the image")),
    };
    let (rows, cols) = (side(image.height())?, side(image.width())?);
    let channels = image.color().channel_count();
    let (depth, copy): (i32, CopyRow) = match image.color().bytes_per_pixel() / channels {
        1 => (core::CV_8U, swap_red_and_blue::<1>),
        2 => (core::CV_16U, swap_red_and_blue::<2>),
        _ => (core::CV_32F, swap_red_and_blue::<4>),
    };
    // SAFETY: every byte is written below, before anything reads it.
    let mut mat =
        unsafe { Mat::new_rows_cols(rows, cols, core::CV_MAKETYPE(depth, channels.into())) }?;
    let bytes = mat.data_bytes_mut()?;
    copy(&image.as_bytes()[..bytes.len()], bytes, channels.into());
    Ok(mat)
}

/// Copies a `Mat` or a region of one into an image, BGR(A) becoming RGB(A).
///
/// It takes 8U and 16U with 1 to 4 channels (two are gray and alpha), and 32F with 3 or 4.
pub fn image_from_mat(mat: &impl Input<Owned = Mat>) -> Result<DynamicImage> {
    use image::{Luma, LumaA, Rgb, Rgba};
    let pixel = mat.image().flat_shape(&"the Mat")?.pixel;
    let super::Image::Host(mat) = mat.image() else {
        return Err(Error::unsupported("image_from_mat", "the image is not a Mat"));
    };
    match (pixel.scalar, pixel.channels) {
        (ScalarType::UChar, 1) => gather::<Luma<u8>, 1>(mat),
        (ScalarType::UChar, 2) => gather::<LumaA<u8>, 1>(mat),
        (ScalarType::UChar, 3) => gather::<Rgb<u8>, 1>(mat),
        (ScalarType::UChar, 4) => gather::<Rgba<u8>, 1>(mat),
        (ScalarType::UShort, 1) => gather::<Luma<u16>, 2>(mat),
        (ScalarType::UShort, 2) => gather::<LumaA<u16>, 2>(mat),
        (ScalarType::UShort, 3) => gather::<Rgb<u16>, 2>(mat),
        (ScalarType::UShort, 4) => gather::<Rgba<u16>, 2>(mat),
        (ScalarType::Float, 3) => gather::<Rgb<f32>, 4>(mat),
        (ScalarType::Float, 4) => gather::<Rgba<f32>, 4>(mat),
        _ => Err(Error::unsupported(
            "image_from_mat",
            format!(
                "no image type holds {pixel}; they hold 8U and 16U with 1 to 4 channels, \
                 and 32F with 3 or 4"
            ),
        )),
    }
}

fn gather<P, const BYTES: usize>(mat: &Mat) -> Result<DynamicImage>
where
    P: Pixel<Subpixel: Pod>,
    DynamicImage: From<ImageBuffer<P, Vec<P::Subpixel>>>,
{
    let mut image = ImageBuffer::<P, _>::new(mat.cols() as u32, mat.rows() as u32);
    let row_bytes = mat.cols() as usize * usize::from(P::CHANNEL_COUNT) * BYTES;
    let bytes: &mut [u8] = bytemuck::cast_slice_mut(&mut image);
    for (y, to) in bytes.chunks_exact_mut(row_bytes).enumerate() {
        // SAFETY: a row of the `Mat` is this long, and the `Mat` is borrowed.
        let from = unsafe { std::slice::from_raw_parts(mat.ptr(y as i32)?, row_bytes) };
        swap_red_and_blue::<BYTES>(from, to, P::CHANNEL_COUNT.into());
    }
    Ok(image.into())
}

type CopyRow = fn(&[u8], &mut [u8], usize);

/// Copies pixels with channels of `BYTES` each, exchanging the first and third where both exist.
fn swap_red_and_blue<const BYTES: usize>(from: &[u8], to: &mut [u8], channels: usize) {
    fn swap<T: Copy, const CHANNELS: usize>(from: &[T], to: &mut [T]) {
        for (from, to) in from.as_chunks::<CHANNELS>().0.iter().zip(to.as_chunks_mut().0) {
            *to = *from;
            to.swap(0, 2);
        }
    }
    match channels {
        3 => swap::<_, 3>(from.as_chunks::<BYTES>().0, to.as_chunks_mut().0),
        4 => swap::<_, 4>(from.as_chunks::<BYTES>().0, to.as_chunks_mut().0),
        _ => to.copy_from_slice(from),
    }
}
