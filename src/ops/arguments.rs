//! The kinds of argument that operations take besides images and plain numbers.

use opencv::core::{self, _InputOutputArray, Mat, Scalar, Size};
use opencv::prelude::*;

use crate::error::{ImageProblem, Result};
use crate::memory::{Image, Input};
use crate::pipeline::Stage;

/// Any [`Input`], as a trait object, so that a bare `None` needs no type.
pub trait AnyInput {
    #[doc(hidden)]
    fn any_image(&self) -> Image<'_>;
}

impl<T: Input> AnyInput for T {
    fn any_image(&self) -> Image<'_> {
        self.image()
    }
}

/// For a `mask` argument: every pixel counts. It is the same as `None`.
pub const NO_MASK: Option<&dyn AnyInput> = None;

/// A mask as OpenCV takes it: `&mask`, which is 8UC1 and of the source's size. For none, pass
/// `None`, `&no_array()` or an empty image.
pub trait Mask {
    #[doc(hidden)]
    fn mask<'a>(self) -> Result<Option<Image<'a>>>
    where
        Self: 'a;
}

impl Mask for Option<&dyn AnyInput> {
    fn mask<'a>(self) -> Result<Option<Image<'a>>>
    where
        Self: 'a,
    {
        Ok(self.map(AnyInput::any_image))
    }
}

impl<T: Input> Mask for &T {
    fn mask<'a>(self) -> Result<Option<Image<'a>>>
    where
        Self: 'a,
    {
        Ok(Some(T::image(self)).filter(|mask| !mask.is_empty()))
    }
}

impl Mask for &_InputOutputArray {
    fn mask<'a>(self) -> Result<Option<Image<'a>>>
    where
        Self: 'a,
    {
        let problem = "is an InputOutputArray other than no_array(); pass the image itself";
        self.empty()?
            .then_some(None)
            .ok_or_else(|| ImageProblem::Shape(problem.into()).of("the mask"))
    }
}

/// A `Scalar`, or a number that applies to every channel.
pub trait PerChannel {
    #[doc(hidden)]
    fn scalar(&self) -> Scalar;
}

/// An image, a `Scalar`, or a number that applies to every channel.
pub trait Operand {
    #[doc(hidden)]
    fn operand(&self) -> Result<Image<'_>, Scalar>;
}

/// A [`Stage`], a `Scalar`, or a number that applies to every channel.
pub trait StageOperand {
    #[doc(hidden)]
    fn operand(&self) -> Result<&Stage, Scalar>;
}

impl<T: Input> Operand for T {
    fn operand(&self) -> Result<Image<'_>, Scalar> {
        Ok(self.image())
    }
}

impl StageOperand for Stage {
    fn operand(&self) -> Result<&Stage, Scalar> {
        Ok(self)
    }
}

macro_rules! numbers {
    ($($type:ty => $scalar:expr;)*) => {$(
        impl PerChannel for $type {
            fn scalar(&self) -> Scalar {
                $scalar(*self)
            }
        }

        impl Operand for $type {
            fn operand(&self) -> Result<Image<'_>, Scalar> {
                Err(self.scalar())
            }
        }

        impl StageOperand for $type {
            fn operand(&self) -> Result<&Stage, Scalar> {
                Err(self.scalar())
            }
        }
    )*};
}

numbers! {
    Scalar => std::convert::identity;
    f64 => Scalar::all;
    i32 => |number: i32| Scalar::all(number.into());
}

/// A structuring element: the `Size` of a rectangle, or a `&Mat` with no zero in it. An empty `Mat`
/// is 3x3.
pub trait Element {
    #[doc(hidden)]
    fn rectangle(self) -> Result<Option<Size>>;
}

impl Element for Size {
    fn rectangle(self) -> Result<Option<Size>> {
        Ok(Some(self))
    }
}

impl<T: Input<Owned = Mat>> Element for &T {
    fn rectangle(self) -> Result<Option<Size>> {
        let image = T::image(self);
        let kernel = image.host();
        if kernel.empty() {
            return Ok(None);
        }
        if kernel.dims() > 2
            || kernel.channels() != 1
            || core::count_non_zero(kernel)? as usize != kernel.total()
        {
            let problem = "must be a rectangle: one channel, with no zero in it";
            return Err(ImageProblem::Shape(problem.into()).of("the kernel"));
        }
        Ok(Some(kernel.size()?))
    }
}
