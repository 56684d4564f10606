//! The image types that calls accept.

use std::fmt::Display;

use opencv::boxed_ref::{BoxedRef, BoxedRefMut};
use opencv::core::{DataType, Mat, Mat_, Size, UMat};
use opencv::prelude::*;

use super::layout::{Layout, Shape, unequal_ends};
use crate::error::{ImageProblem, Result};
use crate::pixel::PixelType;

/// What errors call an image.
pub(crate) const SOURCE: &dyn Display = &"the source";
pub(crate) const DESTINATION: &dyn Display = &"the destination";

/// An image to read: a `UMat`, a `Mat`, a region of either, or a `Mat_<T>`.
///
/// A `UMat` is used in place and the call is only queued. A `Mat` is sent to the device for the
/// length of the call.
pub trait Input {
    /// The owned image of the same kind: `UMat` or `Mat`.
    type Owned: Output;

    /// Its width and height, which are zero if it is empty. An array of three or more dimensions
    /// is an error.
    fn image_size(&self) -> Result<Size> {
        self.image().size()
    }

    /// Its OpenCV type, such as `CV_8UC3`.
    fn pixel_type(&self) -> i32 {
        self.image().typ()
    }

    #[doc(hidden)]
    fn image(&self) -> Image<'_>;

    #[doc(hidden)]
    fn empty_owned() -> Self::Owned;
}

/// An image to write: a `UMat`, a `Mat`, a mutable region of either, or a `Mat_<T>`.
///
/// An image of your own is allocated anew unless it has the result's size and type. Memory that
/// you lend is written or refused, never replaced: a region, a `Mat` over your data, a `get_mat` or
/// `get_umat` result, a wrapped buffer or a [`PinnedMat`](crate::PinnedMat).
///
/// Lent memory, and any array of three or more dimensions, also takes a result of another size if
/// it is continuous and has the result's type and number of elements. It keeps its own shape, and
/// is filled in reading order.
///
/// A `Mat_<T>` takes a result of any size. One of another type is an error, and leaves it as it was.
///
/// A call that writes a `Mat` returns when the pixels are there.
pub trait Output: Input {
    #[doc(hidden)]
    fn image_mut(&mut self) -> ImageMut<'_>;
}

/// Unnameable outside the crate, which seals the traits above.
#[derive(Clone, Copy)]
pub enum Image<'a> {
    Host(&'a Mat),
    Device(&'a UMat),
}

pub struct ImageMut<'a> {
    pub(super) header: HeaderMut<'a>,
    /// The header stands for pixels that somebody else owns, so new ones would be lost.
    pub(super) is_borrowed: bool,
    /// The type that Rust takes the pixels of a `Mat_` for, without a check.
    pub(super) fixed_type: Option<i32>,
}

pub(super) enum HeaderMut<'a> {
    Host(&'a mut Mat),
    Device(&'a mut UMat),
}

macro_rules! images {
    ($($image:ident in $place:ident, $empty:expr;)*) => {$(
        images!(@input $image, $image, $place, $empty);
        images!(@input BoxedRef<'_, $image>, $image, $place, $empty);
        images!(@input BoxedRefMut<'_, $image>, $image, $place, $empty);
        images!(@output $image, $image, $place, false);
        images!(@output BoxedRefMut<'_, $image>, $image, $place, true);
    )*};
    (@input $wrapper:ty, $image:ty, $place:ident, $empty:expr) => {
        impl Input for $wrapper {
            type Owned = $image;

            fn image(&self) -> Image<'_> {
                // SAFETY: the wrappers are `repr(transparent)` over the image.
                Image::$place(unsafe { &*std::ptr::from_ref(self).cast() })
            }

            fn empty_owned() -> $image {
                $empty
            }
        }
    };
    (@output $wrapper:ty, $image:ty, $place:ident, $is_borrowed:expr) => {
        impl Output for $wrapper {
            fn image_mut(&mut self) -> ImageMut<'_> {
                // SAFETY: the wrappers are `repr(transparent)` over the image.
                let header = HeaderMut::$place(unsafe { &mut *std::ptr::from_mut(self).cast() });
                ImageMut { header, is_borrowed: $is_borrowed, fixed_type: None }
            }
        }
    };
}

images! {
    Mat in Host, Mat::default();
    UMat in Device, UMat::new_def();
}

impl<T: DataType> Input for Mat_<T> {
    type Owned = Mat;

    fn image(&self) -> Image<'_> {
        Image::Host(self.as_untyped())
    }

    fn empty_owned() -> Mat {
        Mat::default()
    }
}

impl<T: DataType> Output for Mat_<T> {
    fn image_mut(&mut self) -> ImageMut<'_> {
        const { assert!(size_of::<Self>() == size_of::<Mat>()) };
        // SAFETY: a `Mat_` holds a `Mat` and is no larger, so both start at one address.
        // `fixed_type` keeps pixels of any other type out of it.
        let header = HeaderMut::Host(unsafe { &mut *std::ptr::from_mut(self).cast() });
        ImageMut { header, is_borrowed: false, fixed_type: Some(T::opencv_type()) }
    }
}

impl<T: Input + ?Sized> Input for &T {
    type Owned = T::Owned;

    fn image(&self) -> Image<'_> {
        T::image(self)
    }

    fn empty_owned() -> T::Owned {
        T::empty_owned()
    }
}

impl Input for Image<'_> {
    type Owned = UMat;

    fn image(&self) -> Image<'_> {
        *self
    }

    fn empty_owned() -> UMat {
        UMat::new_def()
    }
}

impl Input for ImageMut<'_> {
    type Owned = UMat;

    fn image(&self) -> Image<'_> {
        match &self.header {
            HeaderMut::Host(mat) => Image::Host(mat),
            HeaderMut::Device(umat) => Image::Device(umat),
        }
    }

    fn empty_owned() -> UMat {
        UMat::new_def()
    }
}

impl Output for ImageMut<'_> {
    fn image_mut(&mut self) -> ImageMut<'_> {
        self.reborrow()
    }
}

/// Calls a method that `Mat` and `UMat` both have, through no common trait.
macro_rules! either {
    ($image:expr, $header:ident => $call:expr) => {
        match $image {
            Image::Host($header) => $call,
            Image::Device($header) => $call,
        }
    };
}

impl Image<'_> {
    /// Of an input whose `Owned` is `Mat`.
    pub(crate) fn host(&self) -> &Mat {
        let Self::Host(mat) = self else { unreachable!("the type says Mat") };
        mat
    }

    /// Whether both are one header.
    pub(crate) fn is(self, other: Self) -> bool {
        let address = |image| either!(image, header => std::ptr::from_ref(header).addr());
        address(self) == address(other)
    }

    fn size(self) -> Result<Size> {
        match self.dims() {
            ..=2 => Ok(either!(self, header => Size::new(header.cols(), header.rows()))),
            dims => {
                let problem =
                    format!("has {dims} dimensions, and so no width and height; reshape it to 2");
                Err(ImageProblem::Shape(problem).of("the image"))
            }
        }
    }

    fn typ(self) -> i32 {
        either!(self, header => header.typ())
    }

    pub(super) fn flags(self) -> i32 {
        either!(self, header => header.flags())
    }

    pub(crate) fn is_empty(self) -> bool {
        either!(self, header => header.empty())
    }

    pub(crate) fn is_region(self) -> bool {
        either!(self, header => header.is_submatrix())
    }

    /// The layout in its own storage. A `Mat`'s starts at its first pixel.
    pub(crate) fn layout(self, role: &dyn Display) -> Result<Layout> {
        if self.is_empty() {
            return Err(ImageProblem::Empty.of(role));
        }
        let pixel = PixelType::new(self.typ())?;
        let step = |axis: i32| -> Result<usize> {
            Ok(either!(self, header => header.step1(axis))? * pixel.scalar.size())
        };
        let flat = |rows: i32, cols: i32| Shape::new(rows as usize, cols as usize, pixel);
        let mut layout = match self.dims() {
            ..=2 => either!(self, header => flat(header.rows(), header.cols())).packed(),
            3 => {
                let [slices, rows, cols] =
                    either!(self, header => [0, 1, 2].map(|axis| header.mat_size()[axis]));
                let shape = Shape { slices: Some(slices as usize), ..flat(rows, cols) };
                Layout { shape, offset: 0, step: step(1)?, slice_step: step(0)? }
            }
            dims => {
                let problem = format!("has {dims} dimensions; reshape it to 2 or 3");
                return Err(ImageProblem::Shape(problem).of(role));
            }
        };
        if layout.shape.slices.is_none() && self.dims() == 2 {
            layout.step = step(0)?.max(layout.step);
            layout.slice_step = layout.step * layout.shape.rows;
        }
        Ok(Layout { offset: self.offset(), ..layout })
    }

    pub(super) fn dims(self) -> i32 {
        either!(self, header => header.dims())
    }

    /// Whether it has the extents of `shape`.
    pub(super) fn has_size(self, shape: Shape) -> bool {
        let (rows, cols) = (shape.rows, shape.cols);
        match shape.slices {
            None => either!(self, it => [it.rows(), it.cols()]).map(|n| n as usize) == [rows, cols],
            Some(slices) => self.extents().eq([slices, rows, cols]),
        }
    }

    fn extents(self) -> impl Iterator<Item = usize> {
        (0..self.dims() as usize).map(move |axis| either!(self, it => it.mat_size()[axis]) as usize)
    }

    /// Its pixels as an image of `shape`. It has that type, and either that size or as many
    /// elements without gaps.
    pub(super) fn layout_as(self, shape: Shape) -> Option<Layout> {
        if self.is_empty() || self.typ() != shape.pixel.typ() {
            return None;
        }
        if self.has_size(shape) {
            return self.layout(&"").ok();
        }
        let bytes = either!(self, header => header.total()).saturating_mul(shape.pixel.size());
        (bytes == shape.bytes() && either!(self, header => header.is_continuous()))
            .then(|| Layout { offset: self.offset(), ..shape.packed() })
    }

    /// [`layout_as`](Self::layout_as), for one end of a copy.
    pub(super) fn expect_layout(self, shape: Shape, role: &dyn Display) -> Result<Layout> {
        self.layout_as(shape).ok_or_else(|| unequal_ends(&self.description(), shape, role))
    }

    fn offset(self) -> usize {
        if let Image::Device(umat) = self { umat.offset() } else { 0 }
    }

    /// Its size and type, for an error.
    pub(super) fn description(self) -> String {
        match (self.flat_shape(&""), PixelType::new(self.typ())) {
            (Ok(shape), _) => shape.to_string(),
            _ if self.is_empty() => "0x0".into(),
            (_, Ok(pixel)) => format!("{:?} {pixel}", Vec::from_iter(self.extents())),
            (_, Err(unknown)) => unknown.to_string(),
        }
    }

    /// The size and type of a 2-D image.
    pub(crate) fn flat_shape(self, role: &dyn Display) -> Result<Shape> {
        Ok(self.flat_layout(role)?.shape)
    }

    pub(super) fn flat_layout(self, role: &dyn Display) -> Result<Layout> {
        match self.layout(role)? {
            layout if layout.shape.slices.is_none() => Ok(layout),
            _ => {
                Err(ImageProblem::Shape("is a 3-D array; this call takes 2-D images".into())
                    .of(role))
            }
        }
    }
}

impl ImageMut<'_> {
    pub(crate) fn reborrow(&mut self) -> ImageMut<'_> {
        let header = match &mut self.header {
            HeaderMut::Host(mat) => HeaderMut::Host(mat),
            HeaderMut::Device(umat) => HeaderMut::Device(umat),
        };
        ImageMut { header, is_borrowed: self.is_borrowed, fixed_type: self.fixed_type }
    }

    pub(crate) fn clear(self) {
        match self.header {
            HeaderMut::Host(mat) => {
                *mat = Mat::default();
                mat.set_flags(mat.flags() | self.fixed_type.unwrap_or(0));
            }
            HeaderMut::Device(umat) => *umat = UMat::new_def(),
        }
    }

    /// Of an output whose `Owned` is `Mat`.
    pub(crate) fn host(&mut self) -> &mut Mat {
        let HeaderMut::Host(mat) = &mut self.header else { unreachable!("the type says Mat") };
        mat
    }
}
