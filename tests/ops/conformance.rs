//! The tests that each case of the catalogue gets.
//!
//! A program takes a second or more to build and an image takes milliseconds, so many contents go
//! through each call, in the same places.

use fastrand::Rng;
use opencv::core::*;

use crate::catalogue::{Call, Case, Draw};
use crate::content::Content;
use crate::placed::{Placed, Setting, check_all};
use crate::support::seeded;

const SMALLEST_WINDOWS: [&[Size]; 3] = [&[Size::new(2, 1)], &[Size::new(1, 2)], &[Size::new(1, 1)]];

pub fn check_case(name: &str, case: &Case) {
    let random =
        &mut seeded(name.bytes().fold(0, |salt, byte| (salt * 31 + u64::from(byte)) % 997));
    let mut draw = Draw::new(random, 0);
    for round in 0..case.draws {
        draw = Draw::new(random, round);
        check_call(&(case.draw)(&mut draw), random);
    }
    if draw.has_window {
        check_smallest_windows(case, draw.depths, random);
    }
}

fn check_call(call: &Call, random: &mut Rng) {
    let typ = call.sources[0].typ;
    let places = Placed::some(random, typ);
    check_all(call, &places);
    places[0].check_stage(call);
    for (content, place) in Content::VARIED.into_iter().zip(places.iter().cycle()) {
        place.holding(content, random).check(call);
    }
    // The largest has the route on which sums grow most.
    let largest = places.iter().max_by_key(|place| place.rect.area()).unwrap();
    check_ends_of_range(call, largest, random);
    let speck = Placed::new(random, Size::new(1, 1), typ, Setting::Whole);
    speck.check(call);
    check_ends_of_range(call, &speck, random);
}

fn check_ends_of_range(call: &Call, place: &Placed, random: &mut Rng) {
    for content in Content::flats(place.parent.typ()).into_iter().chain([Content::Extremes]) {
        place.holding(content, random).check(call);
    }
}

/// The first depth gets all three windows, and each other one a window of two pixels.
fn check_smallest_windows(case: &Case, mut depths: Vec<i32>, random: &mut Rng) {
    depths.sort();
    depths.dedup();
    let first = SMALLEST_WINDOWS.map(|window| (depths[0], window));
    let others = depths[1..].iter().copied().zip(SMALLEST_WINDOWS[..2].iter().copied().cycle());
    for (round, (depth, window)) in first.into_iter().chain(others).enumerate() {
        let (wanted_type, wanted_windows) = (Some(depth), Some(window));
        let call =
            (case.draw)(&mut Draw { wanted_type, wanted_windows, ..Draw::new(random, round) });
        let place = Placed::new(random, Size::new(80, 5), call.sources[0].typ, Setting::Whole);
        place.check(&call);
        check_ends_of_range(&call, &place, random);
    }
}

/// What Oclgrind can afford, and `scripts/test quick`.
pub fn check_on_small_images(case: &Case) {
    let random = &mut seeded(1);
    let call = (case.rows)().into_iter().next().unwrap_or_else(|| {
        const LIGHT: &[Size] = &[Size::new(5, 3)];
        (case.draw)(&mut Draw { wanted_windows: Some(LIGHT), ..Draw::new(random, 0) })
    });
    check_all(&call, &Placed::small(random, call.sources[0].typ));
}
