//! Rust values as OpenCL C text.

use crate::pixel::{PixelType, ScalarType, VectorType};

/// A value that can be the text of a macro. Numbers keep their exact value and their type; a
/// string stands as it is.
///
/// ```
/// use cvcl::Literal;
///
/// assert_eq!(0.1f32.literal(), "1e-1f");
/// assert_eq!((-3).literal(), "(-3)");
/// assert_eq!([1u8, 2].literal(), "{1, 2}");
/// ```
pub trait Literal {
    /// The OpenCL C text.
    fn literal(&self) -> String;
}

/// Parentheses keep `x-VALUE` from becoming `x--1`.
fn bracket_negative(text: String) -> String {
    if text.starts_with('-') { format!("({text})") } else { text }
}

macro_rules! integers {
    ($($integer:ty => $suffix:literal),*) => {$(
        impl Literal for $integer {
            fn literal(&self) -> String {
                // The most negative number, written plainly, negates a literal of a wider type.
                if *self == Self::MIN && *self != 0 && size_of::<Self>() >= 4 {
                    return format!("({}{} - 1)", self + 1, $suffix);
                }
                bracket_negative(format!("{self}{}", $suffix))
            }
        }
    )*};
}
integers!(u8 => "", i8 => "", u16 => "", i16 => "", i32 => "", u32 => "u", i64 => "L", u64 => "uL", usize => "");

macro_rules! floats {
    ($($float:ty => $suffix:literal, $cast:literal;)*) => {$(
        impl Literal for $float {
            fn literal(&self) -> String {
                // NVIDIA's NAN is not a constant expression.
                match *self {
                    value if value.is_nan() => concat!("(", $cast, "(0.0f / 0.0f))").into(),
                    Self::INFINITY => concat!("(", $cast, "(1.0f / 0.0f))").into(),
                    Self::NEG_INFINITY => concat!("(", $cast, "(-1.0f / 0.0f))").into(),
                    value => bracket_negative(format!("{value:e}{}", $suffix)),
                }
            }
        }
    )*};
}
floats! {
    f32 => "f", "";
    f64 => "", "(double)";
}

macro_rules! verbatim {
    ($($text:ty),*) => {$(
        impl Literal for $text {
            fn literal(&self) -> String {
                self.to_string()
            }
        }
    )*};
}
verbatim!(str, String, ScalarType, VectorType);

impl Literal for bool {
    fn literal(&self) -> String {
        u8::from(*self).to_string()
    }
}

/// An initialiser list.
impl<T: Literal> Literal for [T] {
    fn literal(&self) -> String {
        format!("{{{}}}", self.iter().map(T::literal).collect::<Vec<_>>().join(", "))
    }
}

impl<T: Literal, const N: usize> Literal for [T; N] {
    fn literal(&self) -> String {
        self.as_slice().literal()
    }
}

impl<T: Literal + ?Sized> Literal for &T {
    fn literal(&self) -> String {
        T::literal(self)
    }
}

/// The macros of `cv::ocl::buildOptionsAddMatrixDescription`, without their prefix.
pub(super) fn description(pixel: PixelType) -> crate::Result<[(&'static str, String); 6]> {
    Ok([
        ("T", pixel.vector()?.literal()),
        ("T1", pixel.scalar.literal()),
        ("CN", pixel.channels.literal()),
        ("TSIZE", pixel.size().literal()),
        ("T1SIZE", pixel.scalar.size().literal()),
        ("DEPTH", opencv::core::CV_MAT_DEPTH(pixel.typ()).literal()),
    ])
}
