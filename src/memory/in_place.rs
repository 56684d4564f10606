//! Work whose result takes the place of its source.

use std::mem::swap;

use opencv::core::{AccessFlag, UMat};
use opencv::prelude::*;

use super::destination::refuse_mapped;
use super::host_copy::copy_in_parallel;
use super::image::{HeaderMut, Image, ImageMut, Input, Output};
use crate::context::Context;
use crate::error::{ImageProblem, Result};

const IMAGE: &str = "the image";
const RESULT: &str = "the result of `in_place`";

/// Gives `work` the image as a source and a copy of it as the destination, then puts that in the
/// image's place. On an error the image is left as it was.
///
/// The image then is as if it had been the destination. One of your own takes the result's size
/// and type. A region or other lent memory is written, or refused if the result does not fit.
///
/// Each call allocates and copies, so a hot loop is faster with two images that it swaps.
///
/// ```
/// use opencv::core::{CV_8UC1, CV_8UC3, Size};
/// use opencv::imgproc::COLOR_BGR2GRAY;
/// use opencv::prelude::*;
///
/// let ctx = cvcl::Context::from_opencv()?;
/// let mut image = ctx.zeros(Size::new(64, 48), CV_8UC3)?;
/// cvcl::in_place(&mut image, |src, dst| cvcl::ops::cvt_color(src, dst, COLOR_BGR2GRAY, &ctx))?;
/// assert_eq!(image.typ(), CV_8UC1);
/// # Ok::<(), cvcl::Error>(())
/// ```
#[track_caller]
pub fn in_place<I: Output, T>(
    image: &mut I,
    work: impl FnOnce(&I, &mut I::Owned) -> Result<T>,
) -> Result<T> {
    let mut result = I::empty_owned();
    start_as_copy(result.image_mut(), image.image())?;
    let value = work(image, &mut result)?;
    let (image, result) = (image.image_mut(), result.image_mut());
    if result.image().is_empty() {
        let problem = "is empty, so the image is left as it was";
        return Err(ImageProblem::Shape(problem.into()).of(RESULT));
    }
    let fits = image.place_for(result.image().flat_shape(&RESULT)?, &IMAGE)?.is_some();
    // Nobody can tell an exchange from a copy unless they too have the pixels.
    let is_copied =
        fits && (image.is_lent() || image.image().is_shared() || image.image().dims() > 2);
    let is_borrowed = image.is_borrowed;
    match (image.header, result.header) {
        (HeaderMut::Host(image), HeaderMut::Host(result)) => match is_copied {
            true => copy_in_parallel(result, image)?,
            false => swap(image, result),
        },
        (HeaderMut::Device(image), HeaderMut::Device(result)) => {
            refuse_mapped(image, &IMAGE)?;
            match is_copied {
                true => context_of(image)?.job(|job| {
                    let from = job.read(Image::Device(result), &RESULT)?;
                    job.deliver(
                        from,
                        ImageMut {
                            header: HeaderMut::Device(image),
                            is_borrowed,
                            fixed_type: None,
                        },
                    )
                })?,
                false => swap(image, result),
            }
        }
        _ => unreachable!("an image and its owned form are of one kind"),
    }
    Ok(value)
}

/// Work that writes only some pixels, as under a mask, then keeps the others.
fn start_as_copy(result: ImageMut<'_>, image: Image<'_>) -> Result<()> {
    if image.is_empty() || image.dims() > 2 {
        return Ok(());
    }
    match (image, result) {
        (Image::Host(image), ImageMut { header: HeaderMut::Host(result), .. }) => {
            Ok(image.copy_to(result)?)
        }
        (Image::Device(umat), result) => {
            refuse_mapped(umat, &IMAGE)?;
            context_of(umat)?.job(|job| {
                let from = job.read(image, &IMAGE)?;
                job.deliver(from, result)
            })
        }
        _ => unreachable!("an image and its owned form are of one kind"),
    }
}

fn context_of(image: &UMat) -> Result<Context> {
    let mem = image.handle(AccessFlag::ACCESS_READ)?;
    if mem.is_null() {
        return Err(ImageProblem::NoDeviceBuffer.of(IMAGE));
    }
    Context::owning(mem)?.map_or_else(Context::from_opencv, Ok)
}
