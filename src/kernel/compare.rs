//! Compares a kernel's result with a reference.

use std::fmt;

use opencv::core::{AccessFlag, CV_64F, Mat, UMat};
use opencv::prelude::*;

use crate::context::Context;
use crate::error::{ImageProblem, Result};
use crate::memory::{Image, Input, MemRef};

/// The first place where two images differ.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct Difference {
    /// The pixel's column.
    pub x: usize,
    /// The pixel's row.
    pub y: usize,
    /// The channel within it.
    pub channel: usize,
    /// The first image's value there.
    pub actual: f64,
    /// The second image's value there.
    pub expected: f64,
    /// How many values differ in all.
    pub count: usize,
}

impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { x, y, channel, actual, expected, count } = self;
        write!(
            f,
            "({x}, {y}) channel {channel} is {actual}, expected {expected}; {count} values differ"
        )
    }
}

/// The first value, in reading order, that differs by more than `tolerance`. NaN equals only NaN.
/// Images of different sizes or types are an error.
///
/// ```
/// use opencv::core::Mat;
///
/// let actual = Mat::from_slice_2d(&[[1u8, 2], [3, 4]])?;
/// let expected = Mat::from_slice_2d(&[[1u8, 2], [9, 4]])?;
/// let difference = cvcl::first_difference(&actual, &expected, 0.0)?.unwrap();
/// assert_eq!(difference.to_string(), "(0, 1) channel 0 is 3, expected 9; 1 values differ");
/// # Ok::<(), cvcl::Error>(())
/// ```
pub fn first_difference(
    actual: &impl Input,
    expected: &impl Input,
    tolerance: f64,
) -> Result<Option<Difference>> {
    let shape = actual.image().flat_shape(&"the actual image")?;
    let other = expected.image().flat_shape(&"the expected image")?;
    if shape != other {
        let problem = format!("is {shape}, but the expected one is {other}");
        return Err(ImageProblem::Shape(problem).of("the actual image"));
    }
    let (mut actual, mut expected) = (Rows::new(actual.image())?, Rows::new(expected.image())?);
    let mut first: Option<Difference> = None;
    for y in 0..shape.rows {
        let pairs = actual.get(y)?.iter().zip(expected.get(y)?);
        for (index, (&actual, &expected)) in pairs.enumerate() {
            let agree = actual == expected
                || (actual - expected).abs() <= tolerance
                || (actual.is_nan() && expected.is_nan());
            if !agree {
                let (x, channel) = (index / shape.pixel.channels, index % shape.pixel.channels);
                first
                    .get_or_insert(Difference { x, y, channel, actual, expected, count: 0 })
                    .count += 1;
            }
        }
    }
    Ok(first)
}

/// Through the image's own context if we know it, so that this comes after work on other queues
/// and needs no context on the calling thread.
fn download(umat: &UMat) -> Result<Mat> {
    let copy = || {
        let mut mat = Mat::default();
        umat.copy_to(&mut mat)?;
        Ok(mat)
    };
    let mem = umat.handle(AccessFlag::ACCESS_READ).unwrap_or_default();
    match if mem.is_null() { None } else { Context::owning(mem)? } {
        Some(ctx) => {
            // SAFETY: the borrowed image holds its buffer.
            let mem = unsafe { MemRef::from_raw(mem) };
            ctx.job(|job| job.touch(mem, false, &"the image").and_then(|_| copy()))
        }
        None => copy(),
    }
}

/// An image on the host, read one row at a time as `f64`.
struct Rows<'a> {
    image: Image<'a>,
    downloaded: Mat,
    row: Mat,
}

impl<'a> Rows<'a> {
    fn new(image: Image<'a>) -> Result<Self> {
        let downloaded = match image {
            Image::Device(umat) => download(umat)?,
            Image::Host(_) => Mat::default(),
        };
        Ok(Self { image, downloaded, row: Mat::default() })
    }

    fn get(&mut self, y: usize) -> Result<&[f64]> {
        let mat = if let Image::Host(mat) = self.image { mat } else { &self.downloaded };
        mat.row(y as i32)?.convert_to_def(&mut self.row, CV_64F)?;
        Ok(bytemuck::cast_slice(self.row.data_bytes()?))
    }
}
