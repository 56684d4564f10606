//! Whether an argument fits a parameter. Pure functions; an error describes what was given.

use super::argument::{Argument, Given, ImageUse};
use crate::memory::{Layout, View};
use crate::pixel::{ScalarType, VectorType};
use crate::program::{AddressSpace, DataType, ParameterKind};

pub(super) type Fit = Result<(), String>;

/// Steps, offsets and sizes are never negative, so either signedness holds them.
pub(super) fn takes_image_number(declared: ParameterKind) -> bool {
    matches!(
        declared,
        ParameterKind::Value(DataType::Numeric(VectorType {
            scalar: ScalarType::Int | ScalarType::UInt,
            lanes: 1
        }))
    )
}

/// Any argument but an image.
pub(super) fn plain(argument: &Argument<'_>, declared: ParameterKind) -> Fit {
    use AddressSpace::Local;
    use ParameterKind::{Image2D, Pointer, Sampler, Value};
    let fits = match (argument, declared) {
        (Argument::Value(given, _), Value(data)) => given.data == data,
        (Argument::Local(given, count), Pointer { to, space: Local, .. }) => {
            *count > 0 && elements_match(given, to)
        }
        (Argument::Constant(given, bytes), Pointer { to, space, is_const }) => {
            is_const && space != Local && !bytes.is_empty() && elements_match(given, to)
        }
        (Argument::Image2D { writes, .. }, Image2D { writable }) => *writes == writable,
        (Argument::Null, Pointer { space, .. }) => space != Local,
        (Argument::Sampler(_), Sampler) => true,
        _ => false,
    };
    if fits { Ok(()) } else { Err(describe(argument) + &size_hint(argument, declared)) }
}

fn describe(argument: &Argument<'_>) -> String {
    match argument {
        Argument::Value(given, _) => format!("`{}`", given.name),
        Argument::Local(given, count) => format!("local memory for {count} of `{}`", given.name),
        Argument::Constant(given, bytes) => {
            format!("a read-only slice of {} `{}`", bytes.len() / given.size.max(1), given.name)
        }
        Argument::Image2D { writes: true, .. } => "an Image2D to write".into(),
        Argument::Image2D { writes: false, .. } => "an Image2D to read".into(),
        Argument::Sampler(_) => "a sampler".into(),
        Argument::Null => "a null pointer (or an empty image)".into(),
        Argument::Image(_) => "an image".into(),
    }
}

/// Says what a typedef or struct stands for, since its name does not.
fn size_hint(argument: &Argument<'_>, declared: ParameterKind) -> String {
    let (Argument::Value(given, _) | Argument::Local(given, _) | Argument::Constant(given, _)) =
        argument
    else {
        return String::new();
    };
    let (ParameterKind::Value(data) | ParameterKind::Pointer { to: data, .. }) = declared else {
        return String::new();
    };
    let is_padded = given.data == data && matches!(declared, ParameterKind::Pointer { .. });
    match data.size() {
        Some(size) if size != given.size && (is_padded || matches!(data, DataType::Struct(_))) => {
            format!(" of {} bytes, where the kernel's type has {size}", given.size)
        }
        None if data == DataType::Unknown => {
            "; the compiler would not say what that type is".into()
        }
        _ => String::new(),
    }
}

/// An array of scalars may be read as vectors of them. Three-vectors have a fourth, unused slot.
fn elements_match(given: &Given, declared: DataType) -> bool {
    match (given.data, declared) {
        (_, DataType::Void) => true,
        (DataType::Numeric(given_type), DataType::Numeric(declared)) => {
            let same_layout = given.size == declared.size();
            given_type.scalar == declared.scalar
                && (same_layout
                    || declared.lanes == 1
                    || (given_type.lanes == 1 && declared.lanes != 3))
        }
        (given, declared) => given == declared,
    }
}

/// An image or a plain buffer, against its pointer.
pub(super) fn image(image: &ImageUse, view: &View, declared: ParameterKind) -> Fit {
    let layout = &view.layout;
    let refuse = |why: &str| {
        Err(match image.element {
            Some(element) => format!("a buffer of `{}`{why}", element.name),
            None => format!("a {} image{why}", layout.shape),
        })
    };
    let ParameterKind::Pointer {
        to,
        space: AddressSpace::Global | AddressSpace::Constant,
        is_const,
    } = declared
    else {
        return refuse("");
    };
    if is_const && image.writes() {
        return refuse(" as an output, but the pointer is const");
    }
    if !image.form.is_strided() && !layout.is_packed() {
        return refuse(NOT_PACKED);
    }
    if !image.reinterpret {
        let mismatch = match &image.element {
            Some(element) => (!elements_match(element, to)).then_some(""),
            None => pixel_mismatch(image, layout, to),
        };
        if let Some(why) = mismatch {
            return refuse(&format!("{why}; call reinterpret() if the kernel means it"));
        }
    }
    let alignment = match to {
        DataType::Numeric(ty) => ty.size(),
        _ => 1,
    };
    if !view.skew.is_multiple_of(alignment) {
        return refuse(&format!(
            " over host memory that is not aligned to the {alignment} bytes that the pointer's \
             type needs"
        ));
    }
    let step = if layout.shape.rows > 1 && image.form.is_strided() { layout.step } else { 0 };
    if !(layout.offset | step).is_multiple_of(alignment) {
        let (offset, step) = (layout.offset, layout.step);
        return refuse(&format!(
            " at offset {offset} with step {step}, which are not multiples of the {alignment} \
             bytes that the pointer's type needs"
        ));
    }
    Ok(())
}

pub(super) const NOT_PACKED: &str = " that is a region, whose offset and step a bare pointer \
    would lose; call packed() to pass a copy, or pass its step and offset too";

fn pixel_mismatch(image: &ImageUse, layout: &Layout, declared: DataType) -> Option<&'static str> {
    let pixel = layout.shape.pixel;
    match declared {
        // Byte pointers are how cv::ocl kernels take every type.
        DataType::Void
        | DataType::Numeric(VectorType {
            scalar: ScalarType::UChar | ScalarType::Char,
            lanes: 1,
        }) => None,
        DataType::Numeric(ty) if ty.scalar != pixel.scalar => Some(", whose depth differs"),
        DataType::Numeric(ty) if ty.lanes == 3 && pixel.channels != 4 => Some(
            ", whose pixels are packed, while a three-vector takes four slots (use vload3 on a \
             scalar pointer)",
        ),
        DataType::Numeric(ty) => {
            let lanes = usize::from(ty.lanes).next_power_of_two();
            let splits_pixels = lanes > 1 && !lanes.is_multiple_of(pixel.channels);
            (splits_pixels && image.scale == (1, 1)).then_some(", whose channel count differs")
        }
        DataType::Struct(size) if layout.shape.row_bytes().is_multiple_of(size) => None,
        DataType::Struct(_) => Some(", whose rows are not a whole number of that struct"),
        DataType::Unknown => Some(", and the compiler would not say what that type is"),
    }
}
