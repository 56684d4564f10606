//! The rows: each operation, ours beside OpenCV's.

use cvcl::{Context, ops};
use opencv::core::*;
use opencv::imgproc;

/// Each call takes a source and its output images, and returns any numbers that it finds.
type Peer<T> = Box<dyn Fn(&T, &mut [T]) -> opencv::Result<Vec<f64>>>;
type Ours = Box<dyn Fn(&UMat, &mut [UMat], &Context) -> cvcl::Result<Vec<f64>>>;

pub struct Operation {
    pub name: String,
    pub source_type: i32,
    pub outputs: usize,
    pub tolerance: f64,
    pub ours: Ours,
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
            ours: Box::new(move |$src, outputs, $ctx| row!(@call outputs, [$($dst),*], $ours)),
            t_api: Some(Box::new(move |$src, outputs| row!(@call outputs, [$($dst),*], $opencv))),
            mat: Box::new(move |$src, outputs| row!(@call outputs, [$($dst),*], $opencv)),
        }
    };
    (@call $outputs:ident, [$($dst:ident),*], $call:expr) => {{
        let [$($dst),*] = $outputs else { unreachable!("the row states its outputs") };
        $call.map(|_| Vec::new())
    }};
}

fn type_name(typ: i32) -> String {
    cvcl::PixelType::new(typ).map_or_else(|error| error.to_string(), |pixel| pixel.to_string())
}

pub fn all() -> Vec<Operation> {
    let integral = |typ, depth, to| {
        row!(
            format!("integral {} to {to}", type_name(typ)),
            typ,
            |src, [dst], ctx| ops::integral(src, dst, depth, ctx),
            imgproc::integral(src, dst, depth & CV_MAT_DEPTH_MASK)
        )
    };
    vec![
        // Wrapping, as OpenCV's are, so that the row also runs at sizes that could overflow.
        integral(CV_8UC1, ops::WRAPPING_32S, "32S"),
        row!(
            "integral and squares 8UC1",
            CV_8UC1,
            |src, [sum, sqsum], ctx| ops::integral2(
                src,
                sum,
                sqsum,
                ops::WRAPPING_32S,
                CV_64F,
                ctx
            ),
            imgproc::integral2(src, sum, sqsum, CV_32S, CV_64F)
        ),
        integral(CV_8UC3, ops::WRAPPING_32S, "32S"),
        integral(CV_16UC1, CV_64F, "64F"),
        integral(CV_32FC1, CV_64F, "64F"),
    ]
}
