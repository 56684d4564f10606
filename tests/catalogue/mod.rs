//! One [`Case`] an operation. From it come the operation's conformance tests, its part in random
//! chains, its benchmark rows and its part in the sweep. `docs/testing.md` shows how to add one.

// The tests and the benchmark each use their own part of this.
#![allow(dead_code)]

#[macro_use]
pub mod call;
pub mod draw;
pub mod oracle;
pub mod plain;

pub use call::Call;
pub use draw::Draw;

pub struct Case {
    /// Makes a call with any types and arguments that both the operation and OpenCV take.
    pub draw: fn(&mut Draw) -> Call,
    /// How many of those the conformance test checks. Each builds programs, so it takes seconds.
    pub draws: usize,
    /// The usual rows of the benchmark. Oclgrind checks the first, or else the first draw.
    pub rows: fn() -> Vec<Call>,
}

/// Lists a file's cases and gives each its tests, which a benchmark's build leaves out.
macro_rules! cases {
    ($($case:ident),*) => {
        pub const CASES: &[Case] = &[$($case),*];

        $(#[allow(non_snake_case)]
        mod $case {
            #[test]
            fn conforms() {
                crate::conformance::check_case(stringify!($case), &super::$case);
            }

            #[test]
            fn small_images_conform() {
                crate::conformance::check_on_small_images(&super::$case);
            }
        })*
    };
}

pub mod arithmetic;
pub mod binarize;
pub mod boxes;
pub mod color;
pub mod comparisons;
pub mod geometry;
pub mod histograms;
pub mod linear;
pub mod median;
pub mod morphology;
pub mod operands;
pub mod reductions;
pub mod scans;

/// In the order of the benchmark's rows.
pub fn all() -> Vec<&'static Case> {
    let families = [
        scans::CASES,
        boxes::CASES,
        morphology::CASES,
        median::CASES,
        binarize::CASES,
        linear::CASES,
        histograms::CASES,
        reductions::CASES,
        color::CASES,
        arithmetic::CASES,
        operands::CASES,
        comparisons::CASES,
        geometry::CASES,
    ];
    families.into_iter().flatten().collect()
}

pub fn rows() -> impl Iterator<Item = Call> {
    all().into_iter().flat_map(|case| (case.rows)())
}

/// What every family's file imports.
mod prelude {
    pub use cvcl::ops;
    pub use opencv::core::{self, *};
    pub use opencv::imgproc::{self, *};

    pub use super::call::{Image, depth_name, given, kept, optional_mask};
    pub use super::draw::*;
    pub use super::plain::*;
    pub use super::{Call, Case};
    pub use crate::support::is_float;
}
