//! Pipelines of stages drawn from the catalogue.
//!
//! Where a call matches its oracle bit for bit, that gives the link's reference. Elsewhere our own
//! `ops` call does, which fusing must not change.

use cvcl::{Pipeline, Stage};
use fastrand::Rng;
use opencv::core::*;

use crate::catalogue::draw::{FILTERED, pick};
use crate::catalogue::{self, Draw};
use crate::placed::{Placed, Setting};
use crate::support::*;

/// Mostly such as fuse with their neighbours.
const WINDOWS: &[Size] = &[
    Size::new(3, 3),
    Size::new(3, 3),
    Size::new(5, 5),
    Size::new(3, 1),
    Size::new(7, 5),
    Size::new(11, 3),
    Size::new(19, 13),
];

/// A stage, and what it should give.
struct Link {
    name: String,
    stage: Stage,
    expected: Mat,
}

fn cropped(random: &mut Rng, Link { stage, expected: src, .. }: &Link) -> Option<Link> {
    let rect = Rect::new(random.i32(0..5), random.i32(0..3), src.cols() - 7, src.rows() - 3);
    (src.cols() > 40 && src.rows() > 25 && !src.is_submatrix()).then(|| Link {
        name: format!("crop({rect:?})"),
        stage: stage.crop(rect).unwrap(),
        expected: host_region(src, rect),
    })
}

/// A further link, unless the one drawn does not fit. A second source is an earlier link.
fn extend(random: &mut Rng, links: &[Link], is_last: bool) -> Option<Link> {
    let (last, cases) = (links.last()?, catalogue::all());
    let Some(case) = cases.get(random.usize(..=cases.len())) else { return cropped(random, last) };
    let (wanted_type, wanted_windows) = (Some(last.expected.typ()), Some(WINDOWS));
    let call = (case.draw)(&mut Draw { wanted_type, wanted_windows, ..Draw::any(random) });
    let stage = call.stage.as_ref().filter(|_| call.sources[0].typ == last.expected.typ())?;

    let mut sources = vec![last];
    for source in &call.sources[1..] {
        let shape = (source.typ, last.expected.size().ok());
        let fits = |link: &&Link| (link.expected.typ(), link.expected.size().ok()) == shape;
        let fitting: Vec<_> = links.iter().rev().filter(fits).take(3).collect();
        sources.push(*fitting.last()?);
    }
    let stage = stage(&Vec::from_iter(sources.iter().map(|link| &link.stage))).unwrap();
    // Few operations take the other depths, so the chain would be dull from here on.
    if !is_last && !FILTERED.contains(&CV_MAT_DEPTH(stage.pixel().typ())) {
        return None;
    }
    let images: Vec<_> = sources.iter().map(|link| &link.expected).collect();
    let mut results = call.expected(&images).unwrap();
    if !call.is_exact(images[0], &results).unwrap() {
        (call.ours_on_host)(&images, &mut results.images, &context()).unwrap();
    }
    Some(Link { name: call.name, stage, expected: results.images.remove(0) })
}

fn check_chains(salt: u64) {
    let (ctx, random) = (&context(), &mut seeded(salt));
    for number in 0..8 {
        let typ = pick(random, &[CV_8UC1, CV_8UC3, CV_8UC1, CV_8UC3, CV_8UC4, CV_16UC1]);
        let size = Size::new([64, random.i32(30..300)][number % 2], random.i32(20..70));
        let setting = if number % 3 == 2 { Setting::Regions } else { Setting::Whole };
        let (source, input) = (Placed::new(random, size, typ, setting), Stage::input(typ).unwrap());
        let mut links =
            vec![Link { name: source.describe(), stage: input.clone(), expected: source.host() }];
        let length = random.usize(4..9);
        while links.len() < length {
            links.extend(extend(random, &links, links.len() + 1 == length));
        }

        let Link { stage, expected, .. } = &links[length - 1];
        let pipeline = Pipeline::new(&[&input], stage, ctx).unwrap();
        let names: Vec<_> = links.iter().map(|link| &link.name).collect();
        let (what, mut actual) = (format!("{names:#?} as {pipeline:?}"), UMat::new_def());
        pipeline.run(&source.device(), &mut actual).unwrap();
        assert_same(&actual, expected, &what);
        if number % 3 == 0 {
            let mut on_host = Mat::default();
            pipeline.run(&source.host(), &mut on_host).unwrap();
            assert_same(&on_host, expected, &what);
        }
    }
}

#[test]
fn first_chains_equal_their_calls() {
    check_chains(1);
}

#[test]
fn second_chains_equal_their_calls() {
    check_chains(2);
}

#[test]
fn third_chains_equal_their_calls() {
    check_chains(3);
}
