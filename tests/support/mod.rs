//! Helpers shared by the integration tests.

// Each test program uses its own part of this.
#![allow(dead_code)]

pub mod fixtures;
pub mod launches;
pub mod portable;
pub mod process;

use cvcl::{Context, Input};
use fastrand::Rng;
use opencv::core::{self, Mat, Rect, Scalar, Size, UMat};
use opencv::prelude::*;

/// A missing device fails the test.
pub fn context() -> Context {
    Context::from_opencv().expect("the tests need an OpenCL device")
}

pub fn is_float(typ: i32) -> bool {
    cvcl::PixelType::new(typ).unwrap().scalar().is_float()
}

/// Noise over the depth's whole range; floats lie in -100 to 100.
pub fn noise(random: &mut Rng, size: Size, typ: i32) -> Mat {
    let mut mat = Mat::new_size_with_default(size, typ, Scalar::all(0.0)).unwrap();
    let bytes = mat.data_bytes_mut().unwrap();
    match core::CV_MAT_DEPTH(typ) {
        core::CV_32F => bytemuck::cast_slice_mut(bytes).fill_with(|| random.f32() * 200.0 - 100.0),
        core::CV_64F => bytemuck::cast_slice_mut(bytes).fill_with(|| random.f64() * 200.0 - 100.0),
        _ => random.fill(bytes),
    }
    mat
}

/// A parent size and a region of `size` in it, with margins of 0 to `margin` on each side.
pub fn placement(random: &mut Rng, size: Size, margin: i32) -> (Size, Rect) {
    let [left, top, right, bottom] = [(); 4].map(|()| random.i32(0..=margin));
    let parent = Size::new(left + size.width + right, top + size.height + bottom);
    (parent, Rect::new(left, top, size.width, size.height))
}

pub fn upload(mat: &impl MatTraitConst) -> UMat {
    // This may be the first thing that a process does. Some tests see to it that there is no device.
    if core::OpenCLExecutionContext::get_current().unwrap().empty().unwrap() {
        Context::from_opencv().ok();
    }
    let mut umat = UMat::new_def();
    mat.copy_to(&mut umat).unwrap();
    umat
}

pub fn download(umat: &impl UMatTraitConst) -> Mat {
    let mut mat = Mat::default();
    umat.copy_to(&mut mat).unwrap();
    mat
}

/// `assets/coffee.png` as 8UC3. Tests run from the crate's root.
pub fn photograph() -> Mat {
    cvcl::mat_from_image(&image::open("assets/coffee.png").unwrap()).unwrap()
}

#[track_caller]
pub fn assert_close(actual: &impl Input, expected: &impl Input, tolerance: f64, case: &str) {
    match cvcl::first_difference(actual, expected, tolerance) {
        Ok(None) => {}
        Ok(Some(difference)) => panic!("{case}: {difference}"),
        Err(error) => panic!("{case}: {error}"),
    }
}

#[track_caller]
pub fn assert_same(actual: &impl Input, expected: &impl Input, case: &str) {
    assert_close(actual, expected, 0.0, case);
}

/// The call failed, and its message holds every one of `parts`.
#[track_caller]
pub fn assert_error<T>(result: cvcl::Result<T>, parts: &[&str]) {
    let Err(error) = result else { panic!("no error; expected one with {parts:?}") };
    let message = error.to_string();
    for part in parts {
        assert!(message.contains(part), "{part:?} is not in: {message}");
    }
}

/// A region that keeps its parent alive.
pub fn host_region(parent: &Mat, rect: Rect) -> Mat {
    let mut whole = parent.clone();
    let (bottom, right) = (rect.br().y - whole.rows(), rect.br().x - whole.cols());
    whole.adjust_roi(-rect.y, bottom, -rect.x, right).unwrap();
    whole.set_flags(parent.roi(rect).unwrap().flags());
    whole
}

/// `CVCL_TEST_SEED` picks other numbers.
pub fn seeded(salt: u64) -> Rng {
    let seed = std::env::var("CVCL_TEST_SEED").map_or(0, |seed| seed.parse::<u64>().unwrap());
    Rng::with_seed(salt + 1000 * seed)
}
