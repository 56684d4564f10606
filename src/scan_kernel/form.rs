//! Recognises the usual cv::ocl signatures. Pure functions.
//!
//! Types alone cannot tell `(img, step, offset, rows, cols)` from `(img, gain, bias, w, h)`, so
//! every integer's name must say what it is as well.

use crate::kernel::{Access, Form};
use crate::pixel::{ScalarType, VectorType};
use crate::program::{AddressSpace, DataType, Parameter, ParameterKind, Signature};

/// What fills a parameter, or the run of parameters that starts there.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Part {
    /// The source if it is only read, otherwise the destination.
    Image {
        access: Access,
        form: Form,
        target: DataType,
        /// Whether the kernel takes one image's size for the other's.
        shares_size: bool,
    },
    /// A size apart from its image, and whether it is declared `uint`.
    Size { is_rows: bool, is_unsigned: bool },
    /// The caller's value of this number.
    Named(usize),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Role {
    Pointer,
    Step,
    Offset,
    Rows,
    Cols,
}

/// The parts of `signature`, given the names for which the caller has values.
pub(super) fn recognise(signature: &Signature, named: &[&str]) -> Result<Vec<Part>, String> {
    use Access::{Read, ReadWrite, Write};
    use Role::{Cols, Offset, Pointer, Rows, Step};

    let number_of = |parameter: &Parameter| named.iter().position(|name| *name == parameter.name);
    let free: Vec<_> = signature.parameters.iter().filter(|p| number_of(p).is_none()).collect();
    let roles = free.iter().map(|parameter| role(parameter)).collect::<Result<Vec<_>, _>>()?;
    let images: &[(Access, Form)] = match roles[..] {
        [Pointer, Step, Offset, Pointer, Step, Offset, Rows, Cols] => {
            &[(Read, Form::NoSize), (Write, Form::Sized)]
        }
        [Pointer, Step, Offset, Rows, Cols, Pointer, Step, Offset] => {
            &[(Read, Form::Sized), (Write, Form::NoSize)]
        }
        [Pointer, Step, Offset, Rows, Cols, Pointer, Step, Offset, Rows, Cols] => {
            &[(Read, Form::Sized), (Write, Form::Sized)]
        }
        [Pointer, Step, Offset, Rows, Cols] => &[(ReadWrite, Form::Sized)],
        [Pointer, Pointer, Rows, Cols] | [Pointer, Pointer, Cols, Rows] => {
            &[(Read, Form::Packed), (Write, Form::Packed)]
        }
        _ => return Err(format!("by their names, its parameters are {roles:?}").to_lowercase()),
    };

    let (mut parts, mut images, mut roles) = (Vec::new(), images.iter(), roles.iter());
    let mut numbers_left = 0;
    for parameter in &signature.parameters {
        let number = number_of(parameter);
        let role = if number.is_none() { roles.next() } else { None };
        match (number, parameter.kind) {
            (Some(_), _) if numbers_left > 0 => {
                return Err(format!("`{}` stands among an image's own numbers", parameter.name));
            }
            (Some(number), _) => parts.push(Part::Named(number)),
            (None, ParameterKind::Pointer { to: target, is_const, .. }) => {
                let Some(&(access, form)) = images.next() else { continue };
                check_direction(parameter, access, is_const)?;
                parts.push(Part::Image { access, form, target, shares_size: form == Form::Packed });
                numbers_left = form.numbers();
            }
            _ if numbers_left > 0 => {
                numbers_left -= 1;
                if let Some(Part::Image { access, shares_size, .. }) = parts.last_mut() {
                    match (check_place(&parameter.name, *access), role) {
                        (Err(_), Some(Rows | Cols)) => *shares_size = true,
                        (place, _) => place?,
                    }
                }
            }
            (None, kind) => {
                let is_unsigned = integer(kind) == Some(ScalarType::UInt);
                parts.push(Part::Size { is_rows: role == Some(&Rows), is_unsigned });
            }
        }
    }
    Ok(parts)
}

fn check_direction(pointer: &Parameter, access: Access, is_const: bool) -> Result<(), String> {
    match access {
        Access::Read if is_const => Ok(()),
        _ if is_const => {
            Err(format!("`{}` stands in the destination's place, but is const", pointer.name))
        }
        _ => check_place(&pointer.name, access),
    }
}

/// Refuses a name that says it belongs to the other image.
fn check_place(name: &str, access: Access) -> Result<(), String> {
    let is_called = |stem: &str, any: &[&str]| {
        words(name).iter().any(|word| word.starts_with(stem) || any.contains(&word.as_str()))
    };
    let sounds_read = is_called("src", &["source", "in", "input"]);
    let sounds_written = is_called("dst", &["dest", "destination", "out", "output", "result"]);
    match (access, sounds_read, sounds_written) {
        (Access::Read, false, true) => Err(format!("`{name}` stands in the source's place")),
        (Access::Write, true, false) => Err(format!("`{name}` stands in the destination's place")),
        _ => Ok(()),
    }
}

fn integer(kind: ParameterKind) -> Option<ScalarType> {
    match kind {
        ParameterKind::Value(DataType::Numeric(VectorType {
            scalar: scalar @ (ScalarType::Int | ScalarType::UInt),
            lanes: 1,
        })) => Some(scalar),
        _ => None,
    }
}

fn role(parameter: &Parameter) -> Result<Role, String> {
    let role = match parameter.kind {
        ParameterKind::Pointer { space: AddressSpace::Global, .. } => Some(Role::Pointer),
        kind => integer(kind).and_then(|_| role_by_name(&parameter.name)),
    };
    role.ok_or_else(|| {
        format!(
            "`{} {}` is not recognisably an image or its step, offset, rows or cols, and no value \
             was given for it",
            parameter.declared(),
            parameter.name
        )
    })
}

/// A name is one word for a role, and otherwise only words that say whose it is. So `dst_step`
/// and `srcWidth` have a role, and `kernel_width` and `x_offset` have none.
fn role_by_name(name: &str) -> Option<Role> {
    const OWNERS: &str = "s d i o a b m n num src dst in out source dest destination input output \
        img im image mat data buf buffer ptr frame result res gray bgr rgb mask row byte bytes roi";
    let is_owner = |word: &str| word.is_empty() || OWNERS.split(' ').any(|owner| owner == word);
    const ROLES: [(Role, &[&str]); 4] = [
        (Role::Step, &["step", "stride", "pitch", "stp", "st", "s"]),
        (Role::Offset, &["offset", "ofs", "off", "of", "o"]),
        (Role::Rows, &["rows", "height", "h", "r", "ny"]),
        (Role::Cols, &["cols", "columns", "width", "w", "c", "nx"]),
    ];
    let mut words = words(name);
    if words.len() > 1
        && matches!(words.last().map(String::as_str), Some("bytes" | "in" | "out" | "src" | "dst"))
    {
        words.rotate_right(1);
    }
    let (last, before) = words.split_last()?;
    let is_owned = before.iter().all(|word| is_owner(word));
    let ends_in = |ending: &&str| last.strip_suffix(ending).is_some_and(is_owner);
    // "rows" is also "row" and "s", so whole words go first.
    let found = ROLES.iter().find(|(_, endings)| endings.contains(&last.as_str()));
    let found =
        found.or_else(|| ROLES.iter().rev().find(|(_, endings)| endings.iter().any(ends_in)));
    found.filter(|_| is_owned).map(|(role, _)| *role)
}

/// The lower-case words of a `snake_case` or `camelCase` name, without digits.
fn words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    for (character, previous) in name.chars().zip(['_'].into_iter().chain(name.chars())) {
        if character.is_uppercase() && previous.is_lowercase() {
            spaced.push(' ');
        }
        spaced.push(if character.is_alphabetic() { character.to_ascii_lowercase() } else { ' ' });
    }
    spaced.split_whitespace().map(String::from).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_have_the_roles_that_people_mean() {
        for (role, names) in [
            (
                Some(Role::Step),
                "step src_step dstStep srcstep sstep ss ds src1_pitch step_bytes stride_in",
            ),
            (Some(Role::Offset), "offset dst_offset soff doff so do_ srcOfs offset2"),
            (Some(Role::Rows), "rows dst_rows nrows srows height H imgHeight srcrows r"),
            (Some(Role::Cols), "cols src_cols ncols numCols width W image_width dw"),
            (
                None,
                "gain bias radius thresh x y n k cn channels kernel_width x_offset passes iters",
            ),
        ] {
            for name in names.split(' ') {
                assert_eq!(role_by_name(name), role, "{name}");
            }
        }
    }
}
