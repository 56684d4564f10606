//! Seeded property tests of `ops` against OpenCV's CPU results.
//!
//! Each case of the catalogue brings its own tests. The other modules hold what a random draw would
//! miss. `CVCL_TEST_SEED` picks other draws.

#[path = "../support/mod.rs"]
mod support;

#[macro_use]
#[path = "../catalogue/mod.rs"]
mod catalogue;

mod conformance;
mod content;
mod placed;
mod random_chains;

mod calc_hist;
mod copies;
mod edge_cases;
mod histograms;
mod limits;
mod pixelwise;
mod reductions;
mod refusals;
mod routes;
mod scans;
mod special_values;
mod windows;
