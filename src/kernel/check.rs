//! Whether an argument fits a parameter. Pure functions; an error describes what was given.

use super::argument::{Argument, Form, Given, ImageUse};
use super::indexing::Typed;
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

/// Whether one argument can see what is written through the other.
pub(super) fn may_race(first: (&ImageUse, &View), second: (&ImageUse, &View)) -> bool {
    let sees = |(reader, from): (&ImageUse, &View), (writer, to): (&ImageUse, &View)| {
        writer.writes() && (from.overlaps(to) || (reader.reads_parent() && from.mem == to.mem))
    };
    sees(first, second) || sees(second, first)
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
    if image.form == Form::Pointer && !layout.is_packed() {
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
    let step = if layout.shape.rows > 1 { layout.step } else { 0 };
    if image.form.is_strided() && !(layout.offset | step).is_multiple_of(alignment) {
        let (offset, step) = (layout.offset, layout.step);
        return refuse(&format!(
            " at offset {offset} with step {step}, which are not multiples of the {alignment} \
             bytes that the pointer's type needs"
        ));
    }
    Ok(())
}

const NOT_PACKED: &str = " that is a region, whose offset and step a bare pointer would lose; call \
    parent() if the kernel is given the step and corner in other arguments, as with OpenCV's \
    PtrReadOnly, or packed() if it expects the region's pixels alone, without gaps";

/// A `Mat` behind a bare pointer. Sending it packs it, which a kernel that was given its step or
/// its corner would not know.
pub(super) fn host_image(form: Form, layout: &Layout, is_region: bool) -> Fit {
    if layout.is_packed() && !(is_region && form == Form::Parent) {
        return Ok(());
    }
    Err(format!(
        "a {} image that is a region of a Mat, whose parent is not sent to the device; take the \
         region from a UMat and call parent() if the kernel is given the step and corner in other \
         arguments, or call packed() if it expects the region's pixels alone, without gaps",
        layout.shape
    ))
}

/// An image that the kernel uses through the pixel macros. With sizes of the caller's own, a
/// kernel for one channel may be run over every channel.
pub(super) fn macro_type(image: &ImageUse, view: &View, typed: Typed, has_own_sizes: bool) -> Fit {
    let (Typed { pixel: built, is_whole }, given) = (typed, view.shape().pixel);
    let takes_any_channels = !is_whole || (built.channels == 1 && has_own_sizes);
    if built == given
        || (built.scalar == given.scalar && takes_any_channels)
        || image.reinterpret
        || image.element.is_some()
    {
        return Ok(());
    }
    Err(format!(
        "a {} image, but the kernel's pixel macros take it for {built}; build it with \
         pixel_macros() for this type, or call reinterpret() if the kernel means it",
        view.shape()
    ))
}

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
