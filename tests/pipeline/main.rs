//! Pipelines and streams against the same chains of OpenCV's CPU calls.

#[path = "../support/mod.rs"]
mod support;

mod allocations;
mod chains;
mod custom;
mod edge_cases;
mod expressions;
mod geometry;
mod nested;
mod refusals;
mod running;
mod stream;

use cvcl::{Pipeline, Stage};

/// A pipeline of one input.
fn pipeline(typ: i32, build: impl FnOnce(&Stage) -> cvcl::Result<Stage>) -> Pipeline {
    let input = Stage::input(typ).unwrap();
    Pipeline::new(&[&input], &build(&input).unwrap(), &support::context()).unwrap()
}

/// The image that an OpenCV call writes to `$dst`.
#[macro_export]
macro_rules! made {
    (|$dst:ident| $call:expr) => {{
        let mut result = opencv::core::Mat::default();
        let $dst = &mut result;
        $call.unwrap();
        result
    }};
}
