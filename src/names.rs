//! OpenCV's constants by name, for messages.

use std::fmt::Debug;

use crate::pixel::ScalarType;

/// The constant's name in the enum `E`, or the bare number if it has none.
pub(crate) fn named<E: TryFrom<i32> + Debug>(constant: i32) -> String {
    E::try_from(constant).map_or_else(|_| constant.to_string(), |name| format!("{name:?}"))
}

pub(crate) fn depth_named(depth: i32) -> String {
    let name = |scalar: ScalarType| format!("CV_{}", scalar.depth_name());
    ScalarType::from_depth(depth).map_or_else(|_| format!("depth {depth}"), name)
}
