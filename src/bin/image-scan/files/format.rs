//! The formats that results are written in.

use std::path::Path;

use clap::ValueEnum;
use cvcl::{PixelType, ScalarType};

/// Each is named by its extension.
#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Format {
    Png,
    #[value(alias = "jpeg")]
    Jpg,
    #[value(alias = "tiff")]
    Tif,
    Webp,
    Bmp,
    Pgm,
    Ppm,
    Pnm,
    Npy,
}

impl Format {
    /// The format that a file name asks for.
    pub fn of_name(path: &Path) -> Option<Self> {
        Self::from_str(path.extension()?.to_str()?, true).ok()
    }

    pub fn extension(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    /// Whether it keeps the depth and every channel of an image of this OpenCV type.
    pub fn holds(self, typ: i32) -> bool {
        use ScalarType::{Float, UChar, UShort};
        PixelType::new(typ).is_ok_and(|pixel| {
            matches!(
                (self, pixel.scalar(), pixel.channels()),
                (Self::Png, UChar | UShort, 1 | 3 | 4)
                    | (Self::Jpg, UChar, 1 | 3)
                    | (Self::Tif, UChar | UShort | Float, 1 | 3 | 4)
                    | (Self::Webp | Self::Bmp, UChar, 1 | 3 | 4)
                    | (Self::Pgm | Self::Pnm, UChar | UShort, 1)
                    | (Self::Ppm | Self::Pnm, UChar, 3)
                    | (Self::Npy, ..)
            )
        })
    }
}
