//! OpenCV types and OpenCL C types, each in terms of the other.

use std::fmt;

use opencv::core;
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};

/// A scalar type of OpenCL C.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum ScalarType {
    /// `uchar`: `u8`, `CV_8U`.
    UChar,
    /// `char`: `i8`, `CV_8S`.
    Char,
    /// `ushort`: `u16`, `CV_16U`.
    UShort,
    /// `short`: `i16`, `CV_16S`.
    Short,
    /// `uint`: `u32`; not for pixels.
    UInt,
    /// `int`: `i32`, `CV_32S`.
    Int,
    /// `ulong`: `u64`; not for pixels.
    ULong,
    /// `long`: `i64`; not for pixels.
    Long,
    /// `half`: `CV_16F`.
    Half,
    /// `float`: `f32`, `CV_32F`.
    Float,
    /// `double`: `f64`, `CV_64F`.
    Double,
}

/// Each scalar's OpenCL C name and size, in the order of the enum.
const SCALARS: [(ScalarType, &str, usize); 11] = [
    (ScalarType::UChar, "uchar", 1),
    (ScalarType::Char, "char", 1),
    (ScalarType::UShort, "ushort", 2),
    (ScalarType::Short, "short", 2),
    (ScalarType::UInt, "uint", 4),
    (ScalarType::Int, "int", 4),
    (ScalarType::ULong, "ulong", 8),
    (ScalarType::Long, "long", 8),
    (ScalarType::Half, "half", 2),
    (ScalarType::Float, "float", 4),
    (ScalarType::Double, "double", 8),
];

const DEPTHS: [(ScalarType, i32, &str); 8] = [
    (ScalarType::UChar, core::CV_8U, "8U"),
    (ScalarType::Char, core::CV_8S, "8S"),
    (ScalarType::UShort, core::CV_16U, "16U"),
    (ScalarType::Short, core::CV_16S, "16S"),
    (ScalarType::Int, core::CV_32S, "32S"),
    (ScalarType::Float, core::CV_32F, "32F"),
    (ScalarType::Double, core::CV_64F, "64F"),
    (ScalarType::Half, core::CV_16F, "16F"),
];

impl ScalarType {
    /// The scalar that holds one channel of an OpenCV depth such as `CV_8U`.
    pub fn from_depth(depth: i32) -> Result<Self> {
        let known = DEPTHS.iter().find(|entry| entry.1 == depth);
        known.map(|entry| entry.0).ok_or_else(|| {
            let reason = format!("depth {depth} is none of 8U, 8S, 16U, 16S, 32S, 16F, 32F, 64F");
            Error::unsupported("pixel type", reason)
        })
    }

    /// Its name in OpenCL C.
    pub fn name(self) -> &'static str {
        SCALARS[self as usize].1
    }

    /// Its size in bytes.
    pub fn size(self) -> usize {
        SCALARS[self as usize].2
    }

    /// Whether it is `half`, `float` or `double`.
    pub fn is_float(self) -> bool {
        matches!(self, Self::Half | Self::Float | Self::Double)
    }

    /// Its smallest and largest finite values.
    pub(crate) fn range(self) -> (f64, f64) {
        let count = 2f64.powi(8 * self.size() as i32);
        match self {
            Self::UChar | Self::UShort | Self::UInt | Self::ULong => (0.0, count - 1.0),
            Self::Char | Self::Short | Self::Int | Self::Long => (-count / 2.0, count / 2.0 - 1.0),
            Self::Half => (-65504.0, 65504.0),
            Self::Float => (f32::MIN.into(), f32::MAX.into()),
            Self::Double => (f64::MIN, f64::MAX),
        }
    }

    pub(crate) fn depth_name(self) -> &'static str {
        self.depth().1
    }

    /// OpenCV's depth and its short name. Scalars that OpenCV 4 lacks never reach a pixel type.
    fn depth(self) -> (i32, &'static str) {
        DEPTHS.iter().find(|entry| entry.0 == self).map_or((-1, self.name()), |e| (e.1, e.2))
    }
}

impl fmt::Display for ScalarType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// A scalar or vector type of OpenCL C, such as `int` or `float4`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct VectorType {
    /// The type of each lane.
    pub scalar: ScalarType,
    /// 1 for a scalar; otherwise 2, 3, 4, 8 or 16.
    pub lanes: u8,
}

impl VectorType {
    const LANES: [u8; 6] = [1, 2, 3, 4, 8, 16];

    /// Every scalar and vector type.
    pub(crate) fn all() -> impl Iterator<Item = Self> {
        SCALARS.iter().flat_map(|entry| Self::LANES.map(|lanes| Self { scalar: entry.0, lanes }))
    }

    /// Reads a name as drivers report it: `uint`, `unsigned int` or `float4`.
    pub(crate) fn parse(name: &str) -> Option<Self> {
        let name = name.replace("unsigned ", "u").replace("signed ", "");
        let stem = name.trim_end_matches(|c: char| c.is_ascii_digit());
        let scalar = SCALARS.iter().find(|entry| entry.1 == stem)?.0;
        let mut candidates = Self::LANES.into_iter().map(|lanes| Self { scalar, lanes });
        candidates.find(|candidate| candidate.to_string() == name)
    }

    /// Its size in bytes. A three-vector takes four slots, unlike a three-channel pixel.
    pub fn size(self) -> usize {
        self.scalar.size() * usize::from(self.lanes).next_power_of_two()
    }
}

impl fmt::Display for VectorType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.lanes {
            1 => write!(f, "{}", self.scalar),
            lanes => write!(f, "{}{lanes}", self.scalar),
        }
    }
}

/// An OpenCV type such as `CV_8UC3`, with the OpenCL C names that kernels need for it.
///
/// ```
/// use cvcl::PixelType;
/// use opencv::core::{CV_8U, CV_32FC3};
///
/// let pixel = PixelType::new(CV_32FC3)?;
/// assert_eq!(pixel.to_string(), "32FC3");
/// assert_eq!(pixel.vector()?.to_string(), "float3");
/// assert_eq!(pixel.memop()?.to_string(), "int3");
/// assert_eq!(pixel.conversion_to(CV_8U)?, "convert_uchar3_sat_rte");
/// # Ok::<(), cvcl::Error>(())
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct PixelType {
    pub(crate) scalar: ScalarType,
    pub(crate) channels: usize,
}

impl PixelType {
    pub(crate) const BYTE: Self = Self { scalar: ScalarType::UChar, channels: 1 };

    /// From an OpenCV type, as `typ()` returns it.
    pub fn new(typ: i32) -> Result<Self> {
        let channels = (typ >> core::CV_CN_SHIFT) + 1;
        if !(1..=core::CV_CN_MAX).contains(&channels) {
            return Err(Error::unsupported("pixel type", format!("{typ} is not an OpenCV type")));
        }
        let scalar = ScalarType::from_depth(core::CV_MAT_DEPTH(typ))?;
        Ok(Self { scalar, channels: channels as usize })
    }

    /// The OpenCV type.
    pub fn typ(self) -> i32 {
        core::CV_MAKETYPE(self.scalar.depth().0, self.channels as i32)
    }

    /// The type of one channel.
    pub fn scalar(self) -> ScalarType {
        self.scalar
    }

    /// The number of channels.
    pub fn channels(self) -> usize {
        self.channels
    }

    /// The bytes in one packed pixel.
    pub fn size(self) -> usize {
        self.scalar.size() * self.channels
    }

    pub(crate) fn with_scalar(self, scalar: ScalarType) -> Self {
        Self { scalar, ..self }
    }

    /// The type that holds one pixel, as `cv::ocl::typeToStr` names it.
    pub fn vector(self) -> Result<VectorType> {
        let lanes = VectorType::LANES.into_iter().find(|&n| usize::from(n) == self.channels);
        lanes.map(|lanes| VectorType { scalar: self.scalar, lanes }).ok_or_else(|| {
            let reason = format!("{self} has no vector type; those have 1 to 4, 8 or 16 lanes");
            Error::unsupported("pixel type", reason)
        })
    }

    /// The integer type that moves one pixel, as `cv::ocl::memopTypeToStr` names it.
    pub fn memop(self) -> Result<VectorType> {
        let scalar = match self.scalar {
            ScalarType::Half => ScalarType::Short,
            ScalarType::Float => ScalarType::Int,
            ScalarType::Double => ScalarType::ULong,
            integer => integer,
        };
        self.with_scalar(scalar).vector()
    }

    /// The function that converts a pixel to `depth` as `saturate_cast` does, or `noconvert`:
    /// `cv::ocl::convertTypeStr`, except that it saturates wherever a value could be lost.
    pub fn conversion_to(self, depth: i32) -> Result<String> {
        let (from, to) = (self.scalar, ScalarType::from_depth(depth)?);
        let target = self.with_scalar(to).vector()?;
        let fits = to.range().0 <= from.range().0 && from.range().1 <= to.range().1;
        Ok(match () {
            () if from == to => "noconvert".into(),
            () if to.is_float() => format!("convert_{target}"),
            () if from.is_float() => format!("convert_{target}_sat_rte"),
            () if fits => format!("convert_{target}"),
            () => format!("convert_{target}_sat"),
        })
    }
}

impl fmt::Display for PixelType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}C{}", self.scalar.depth().1, self.channels)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_name_parses_back() {
        for ty in VectorType::all() {
            assert_eq!(VectorType::parse(&ty.to_string()), Some(ty));
        }
        assert_eq!(VectorType::parse("unsigned char").unwrap().scalar, ScalarType::UChar);
        for name in ["float5", "float1", "real", "int32", ""] {
            assert_eq!(VectorType::parse(name), None, "{name}");
        }
    }

    #[test]
    fn names_agree_with_opencv() {
        for depth in core::CV_8U..=core::CV_64F {
            for channels in [1, 2, 3, 4, 8, 16] {
                let typ = core::CV_MAKETYPE(depth, channels);
                let pixel = PixelType::new(typ).unwrap();
                assert_eq!(pixel.typ(), typ);
                opencv::opencv_has_inherent_feature_opencl! {
                    let ours = [pixel.vector(), pixel.memop()].map(|ty| ty.unwrap().to_string());
                    let theirs = [core::type_to_str(typ), core::memop_type_to_str(typ)];
                    assert_eq!(ours, theirs.map(Result::unwrap));
                }
            }
        }
    }

    #[test]
    fn conversions_saturate_only_where_values_can_be_lost() {
        let name = |from, to| PixelType::new(from).unwrap().conversion_to(to).unwrap();
        assert_eq!(name(core::CV_8UC4, core::CV_8U), "noconvert");
        assert_eq!(name(core::CV_8UC1, core::CV_16S), "convert_short");
        assert_eq!(name(core::CV_8SC2, core::CV_16U), "convert_ushort2_sat");
        assert_eq!(name(core::CV_32FC1, core::CV_32S), "convert_int_sat_rte");
        assert_eq!(name(core::CV_64FC1, core::CV_32F), "convert_float");
    }

    #[test]
    fn bad_types_are_refused() {
        assert!(PixelType::new(-1).is_err());
        let five = PixelType::new(core::CV_MAKETYPE(core::CV_8U, 5)).unwrap();
        assert!(five.vector().is_err());
    }
}
