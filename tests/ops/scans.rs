//! Scans that take many chunks, and the small ones that Oclgrind checks.

use cvcl::ops::ScanMode::{Exclusive, Inclusive};
use opencv::core::*;

use crate::catalogue::scans::{AXES, Scan, prefix_scan};
use crate::placed::{Placed, Setting, check_all};
use crate::support::*;

#[test]
fn long_lines_keep_their_order_across_chunks() {
    let mut random = seeded(72);
    for (size, setting) in [
        ((3_500_001, 1), Setting::Whole),
        ((100_003, 3), Setting::Regions),
        ((3, 20000), Setting::Regions),
    ] {
        let source = Placed::new(&mut random, size.into(), CV_16UC1, setting);
        for axis in AXES {
            source.check(&prefix_scan(CV_16UC1, Scan::latest(), axis, Inclusive));
            source.check(&prefix_scan(CV_16UC1, Scan::wrapping_sum(), axis, Exclusive));
        }
    }
}

#[test]
fn small_sums_of_bytes_are_32s_along_every_axis() {
    for axis in AXES {
        let call = prefix_scan(CV_8UC1, Scan::sum(-1, CV_32S), axis, Inclusive);
        check_all(&call, &Placed::small(&mut seeded(74), CV_8UC1));
    }
}
