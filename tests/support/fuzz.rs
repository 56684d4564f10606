//! Seeded mutation of a parser's input. Unit tests use this too. `CVCL_FUZZ_ROUNDS` runs it longer.

// Each test program uses its own part of this.
#![allow(dead_code)]

use std::panic::{AssertUnwindSafe, catch_unwind};

use fastrand::Rng;

const SYMBOLS: &[u8] = b"\0\t\n\r \"#'(),*+-./019:<=>?\\|e\xff";
#[rustfmt::skip]
const WORDS: &[&str] = &[
    "-0", "255", "256", "1023", "65536", "2147483647", "-2147483648", "4294967296",
    "18446744073709551615", "18446744073709551616", "1e308", "1e-320", "1e999", "nan", "inf",
    "é", "İ", "٣", "🙂", "\u{a0}", "\u{feff}", "\\\n", "\r\n", "/*", "*/", "//", "??/", "''",
];

/// Gives `check` the samples with a few changes each. It asserts what holds for any input, and
/// says whether this one was accepted; some must be, and some must not.
pub fn fuzz_bytes(samples: &[impl AsRef<[u8]>], mut check: impl FnMut(&[u8]) -> bool) {
    let rounds = std::env::var("CVCL_FUZZ_ROUNDS").map_or(3000, |text| text.parse().unwrap());
    let (random, mut accepted) = (&mut Rng::with_seed(1), 0u64);
    for _ in 0..rounds {
        let mut sample = || samples[random.usize(..samples.len())].as_ref();
        let (mut input, other) = (sample().to_vec(), sample());
        for _ in 0..random.u8(0..5) {
            mutate(&mut input, other, random);
        }
        let outcome = catch_unwind(AssertUnwindSafe(|| check(&input)));
        accepted += u64::from(outcome.unwrap_or_else(|_| panic!("on {}", input.escape_ascii())));
    }
    assert!((1..rounds).contains(&accepted), "{accepted} of {rounds} inputs were accepted");
}

pub fn fuzz_text(samples: &[impl AsRef<[u8]>], mut check: impl FnMut(&str) -> bool) {
    fuzz_bytes(samples, |bytes| check(&String::from_utf8_lossy(bytes)));
}

fn mutate(input: &mut Vec<u8>, other: &[u8], random: &mut Rng) {
    let mut span = |length: usize, longest: usize| {
        let start = random.usize(..=length);
        start..random.usize(start..=length.min(start + longest))
    };
    let (place, piece) = (span(input.len(), 2), span(other.len(), 40));
    let new = match random.u8(..12) {
        0 => return input.truncate(place.start),
        1 => Vec::new(),
        2 | 3 => place.clone().map(|_| random.u8(..)).collect(),
        4..7 => vec![SYMBOLS[random.usize(..SYMBOLS.len())]],
        7..10 => WORDS[random.usize(..WORDS.len())].into(),
        _ => other[piece].into(),
    };
    input.splice(place, new);
}
