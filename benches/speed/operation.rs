//! One row of the benchmark: our call beside OpenCV's.

use cvcl::Context;
use opencv::core::{Mat, UMat};

/// Each call takes a source and its output images, and returns any numbers that it finds.
type Peer<T> = Box<dyn Fn(&T, &mut [T]) -> opencv::Result<Vec<f64>>>;
type Ours<T> = Box<dyn Fn(&T, &mut [T], &Context) -> cvcl::Result<Vec<f64>>>;

pub struct Operation {
    pub name: String,
    pub source_type: i32,
    pub outputs: usize,
    pub tolerance: f64,
    /// The share of values that may differ, where a threshold is met within rounding.
    pub ties: f64,
    pub ours: Ours<UMat>,
    pub ours_on_host: Ours<Mat>,
    pub t_api: Option<Peer<UMat>>,
    /// Also the reference for our result.
    pub mat: Peer<Mat>,
}

/// An operation that gives images. OpenCV's expression serves for both `UMat` and `Mat`.
macro_rules! row {
    ($name:expr, $typ:expr, |$src:ident, [$($dst:ident),*], $ctx:ident| $ours:expr, $opencv:expr) => {
        Operation {
            name: $name.into(),
            source_type: $typ,
            outputs: [$(stringify!($dst)),*].len(),
            tolerance: 0.0,
            ties: 0.0,
            ours: Box::new(move |$src, outputs, $ctx| row!(@call outputs, [$($dst),*], $ours)),
            ours_on_host: Box::new(move |$src, outputs, $ctx| row!(@call outputs, [$($dst),*], $ours)),
            t_api: Some(Box::new(move |$src, outputs| row!(@call outputs, [$($dst),*], $opencv))),
            mat: Box::new(move |$src, outputs| row!(@call outputs, [$($dst),*], $opencv)),
        }
    };
    (@call $outputs:ident, [$($dst:ident),*], $call:expr) => {{
        let [$($dst),*] = $outputs else { unreachable!("the row states its outputs") };
        $call.map(|_| Vec::new())
    }};
}

/// An operation that gives numbers.
macro_rules! numbers {
    ($name:expr, $typ:expr, |$src:ident, $ctx:ident| $ours:expr, $opencv:expr) => {
        Operation {
            name: $name.into(),
            source_type: $typ,
            outputs: 0,
            tolerance: 0.0,
            ties: 0.0,
            ours: Box::new(move |$src, _, $ctx| $ours),
            ours_on_host: Box::new(move |$src, _, $ctx| $ours),
            t_api: Some(Box::new(move |$src, _| $opencv)),
            mat: Box::new(move |$src, _| $opencv),
        }
    };
}

impl Operation {
    pub fn within(self, tolerance: f64) -> Self {
        Self { tolerance, ..self }
    }

    pub fn with_ties(self, ties: f64) -> Self {
        Self { ties, ..self }
    }

    /// OpenCV has no such call, and `mat` is a plain loop.
    pub fn without_t_api(self) -> Self {
        Self { t_api: None, ..self }
    }
}
