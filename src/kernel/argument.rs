//! What a caller can bind, and the parameters that each kind of argument fills.

use std::any::type_name;

use bytemuck::Pod;
use opencl3::types::cl_sampler;
use smallvec::SmallVec;

use super::shared::Slot;
use crate::memory::{MemRef, Shape, View};
use crate::pixel::{ScalarType, VectorType};
use crate::program::DataType;

/// Plain data that a kernel takes by value or through a pointer: numbers, arrays of 2, 3, 4, 8
/// or 16 of them as vectors, and structs that opt in.
///
/// A struct is checked by its size, so lay it out as OpenCL C does.
///
/// ```
/// #[repr(C)]
/// #[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
/// struct Levels {
///     gain: f32,
///     bias: i32,
/// }
///
/// impl cvcl::KernelData for Levels {}
/// ```
pub trait KernelData: Pod {
    /// The OpenCL C type, or `None` for a struct. A `half` wrapper would name it here.
    const TYPE: Option<VectorType> = None;
}

macro_rules! numbers {
    ($($number:ty => $scalar:ident),*) => {$(
        numbers!(@one $number, $scalar, 1);
        numbers!(@one [$number; 2], $scalar, 2);
        numbers!(@one [$number; 3], $scalar, 3);
        numbers!(@one [$number; 4], $scalar, 4);
        numbers!(@one [$number; 8], $scalar, 8);
        numbers!(@one [$number; 16], $scalar, 16);
    )*};
    (@one $rust:ty, $scalar:ident, $lanes:literal) => {
        impl KernelData for $rust {
            const TYPE: Option<VectorType> =
                Some(VectorType { scalar: ScalarType::$scalar, lanes: $lanes });
        }
    };
}
numbers!(u8 => UChar, i8 => Char, u16 => UShort, i16 => Short, u32 => UInt, i32 => Int);
numbers!(u64 => ULong, i64 => Long, f32 => Float, f64 => Double);

/// A Rust type, as the checks and their messages need it.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Given {
    pub data: DataType,
    pub size: usize,
    pub name: &'static str,
}

impl Given {
    pub fn of<T: KernelData>() -> Self {
        let data = T::TYPE.map_or(DataType::Struct(size_of::<T>()), DataType::Numeric);
        Self { data, size: size_of::<T>(), name: type_name::<T>() }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Access {
    Read,
    Write,
    ReadWrite,
}

/// Which of an image's numbers follow its pointer.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Form {
    /// Step, offset, rows and cols.
    Sized,
    /// Step and offset.
    NoSize,
    /// None; a region is refused.
    Pointer,
    /// None; a region is packed into a buffer of its own.
    Packed,
    /// None; a region is passed as its parent's buffer.
    Parent,
}

impl Form {
    /// How many follow a 2-D image.
    pub fn numbers(self) -> usize {
        match self {
            Self::Sized => 4,
            Self::NoSize => 2,
            Self::Pointer | Self::Packed | Self::Parent => 0,
        }
    }

    pub fn is_strided(self) -> bool {
        self.numbers() > 0
    }
}

/// How an image or buffer is bound. The memory itself is a [`View`] kept beside the arguments.
#[derive(Debug, Clone, Copy)]
pub(crate) struct ImageUse {
    pub access: Access,
    pub form: Form,
    /// OpenCV's `wscale` and `iwscale`.
    pub scale: (u32, u32),
    /// The caller vouches for a pointer type that differs from the data's.
    pub reinterpret: bool,
    /// The element type, if this is a plain buffer and not an image.
    pub element: Option<Given>,
}

impl ImageUse {
    pub fn new(access: Access, form: Form) -> Self {
        Self { access, form, scale: (1, 1), reinterpret: false, element: None }
    }

    /// Whether the kernel may read anywhere in the buffer.
    pub fn reads_parent(&self) -> bool {
        self.form == Form::Parent && self.access != Access::Write
    }

    pub fn writes(&self) -> bool {
        self.access != Access::Read
    }

    pub fn scaled_cols(&self, shape: Shape) -> usize {
        shape.cols * self.scale.0 as usize / self.scale.1 as usize
    }

    /// The integers after the pointer, each with its name, as `cv::ocl::Kernel::set` orders them.
    pub fn numbers(&self, view: &View) -> impl Iterator<Item = (&'static str, usize)> {
        let (layout, shape) = (view.layout, view.shape());
        let (strided, sized) = (self.form.is_strided(), self.form == Form::Sized);
        let deep = shape.slices.is_some();
        [
            (strided && deep, "slice step", layout.slice_step),
            (strided, "step", layout.step),
            (strided, "offset", layout.offset),
            (sized && deep, "slices", shape.slices.unwrap_or(1)),
            (sized, "rows", shape.rows),
            (sized, "cols", self.scaled_cols(shape)),
        ]
        .into_iter()
        .filter_map(|(is_passed, name, value)| is_passed.then_some((name, value)))
    }
}

#[derive(Debug, Clone)]
pub(crate) enum Argument<'a> {
    /// Takes the next view.
    Image(ImageUse),
    Value(Given, SmallVec<[u8; 16]>),
    Local(Given, usize),
    Constant(Given, &'a [u8]),
    Image2D {
        mem: MemRef<'a>,
        shape: Shape,
        writes: bool,
    },
    Sampler(cl_sampler),
    Null,
}

impl Argument<'_> {
    pub fn value<T: KernelData>(value: T) -> Self {
        Self::from_bytes(Given::of::<T>(), bytemuck::bytes_of(&value))
    }

    pub fn from_bytes(given: Given, bytes: &[u8]) -> Self {
        let mut bytes = SmallVec::from_slice(bytes);
        // A three-vector takes four slots.
        bytes.resize(given.data.size().unwrap_or(given.size), 0);
        Self::Value(given, bytes)
    }

    /// The first parameter that it fills; only an image fills more.
    pub fn slot(&self, view: Option<&View>) -> Slot<'_> {
        match self {
            Self::Image(_) | Self::Null => {
                Slot::Handle(view.map_or(std::ptr::null_mut(), |v| v.mem.get()))
            }
            Self::Value(_, bytes) => Slot::Bytes(bytes),
            Self::Local(given, count) => Slot::Local(given.size.saturating_mul(*count)),
            Self::Constant(_, bytes) => Slot::Constant(bytes),
            Self::Image2D { mem, .. } => Slot::Handle(mem.get()),
            Self::Sampler(handle) => Slot::Handle(*handle),
        }
    }
}
