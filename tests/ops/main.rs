//! Seeded property tests of `ops` against OpenCV's CPU results.
//!
//! `CVCL_TEST_SEED` picks other cases.

#[path = "../support/mod.rs"]
mod support;

#[macro_use]
mod cases;

mod binarize;
mod calc_hist;
mod copies;
mod edge_cases;
mod histograms;
mod limits;
mod linear;
mod pixelwise;
mod reductions;
mod refusals;
mod scans;
mod special_values;
mod windows;
