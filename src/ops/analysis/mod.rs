//! What a whole image adds up to: totals, extremes, histograms and running sums.

mod binning;
mod calc_hist;
mod find_non_zero;
mod histogram;
mod integral;
mod min_max_loc;
mod norm;
mod prefix_scan;
mod totals;

pub use calc_hist::*;
pub use find_non_zero::*;
pub use histogram::*;
pub use integral::*;
pub use min_max_loc::*;
pub use norm::*;
pub use prefix_scan::*;
pub use totals::*;
