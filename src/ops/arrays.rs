//! Arguments that OpenCV takes as an `InputArray`: masks, and lists of images.

use opencv::core::{Mat, ToInputArray, UMat};
use opencv::prelude::*;

use crate::error::Result;
use crate::memory::{Image, Input};

/// An image, or a further header of one.
pub enum Header<'a> {
    Borrowed(Image<'a>),
    Host(Mat),
    Device(UMat),
}

impl Header<'_> {
    pub(crate) fn image(&self) -> Image<'_> {
        match self {
            Self::Borrowed(image) => *image,
            Self::Host(mat) => mat.image(),
            Self::Device(umat) => umat.image(),
        }
    }
}

/// Each image of a `Vector`, or the one image that `array` is.
pub(super) fn headers(array: &impl ToInputArray) -> Result<Vec<Header<'_>>> {
    let array = array.input_array()?;
    let is_on_device = array.is_umat()? || array.is_umat_vector()?;
    let indices = match array.is_mat_vector()? || array.is_umat_vector()? {
        true => 0..array.total(-1)? as i32,
        false => -1..0,
    };
    let header = |index| match is_on_device {
        true => Ok(Header::Device(array.get_umat(index)?)),
        false => Ok(Header::Host(array.get_mat(index)?)),
    };
    indices.map(header).collect()
}

/// A mask, which is 8UC1 and of the source's size: `&mask` or `Some(&mask)`. For none, pass
/// [`NO_MASK`](super::NO_MASK), `&no_array()` or an empty image.
pub trait Mask {
    #[doc(hidden)]
    fn header(&self) -> Result<Option<Header<'_>>>;
}

impl<T: Input> Mask for Option<&T> {
    fn header(&self) -> Result<Option<Header<'_>>> {
        Ok(self.map(|mask| Header::Borrowed(mask.image())))
    }
}

impl<T: ToInputArray> Mask for &T {
    fn header(&self) -> Result<Option<Header<'_>>> {
        Ok(headers(*self)?.pop().filter(|mask| !mask.image().is_empty()))
    }
}
