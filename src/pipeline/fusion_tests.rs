//! Which stages share a pass. No device is involved.

use std::collections::HashMap;

use opencv::core::*;
use opencv::imgproc::*;

use super::Stage;
use super::stage::sizeless;
use crate::error::Result;
use crate::graph::{Builder, ImageDesc, Value};
use crate::primitives::tuning::Tuning;

fn lower(stage: &Stage, graph: &mut Builder, done: &mut HashMap<usize, Value>) -> Value {
    let origin = stage.0.origin();
    if let Some(&value) = done.get(&origin.id) {
        return value;
    }
    let sources: Vec<_> = stage.0.sources.iter().map(|own| lower(own, graph, done)).collect();
    graph.origin = origin;
    let value = match &stage.0.lower {
        Some(lower) => lower(graph, &sources).unwrap()[0],
        None => graph.input(0, ImageDesc { shape: sizeless(stage.pixel()), is_region: false }),
    };
    *done.entry(origin.id).or_insert(value)
}

/// Each pass's stages, between bars.
fn passes_for(tuning: &Tuning, typ: i32, build: impl FnOnce(&Stage) -> Result<Stage>) -> String {
    let (last, mut graph) = (build(&Stage::input(typ).unwrap()), Builder::without_sizes("input"));
    let result = lower(&last.unwrap(), &mut graph, &mut HashMap::new());
    graph.planned(result, tuning)
}

fn passes(typ: i32, build: impl FnOnce(&Stage) -> Result<Stage>) -> String {
    passes_for(&Tuning::CPU, typ, build)
}

fn blur(stage: &Stage, side: i32) -> Result<Stage> {
    stage.blur_def(Size::new(side, side))
}

#[test]
fn two_derivatives_share_a_pass_with_all_that_follows() {
    let plan = passes(CV_8UC3, |input| {
        let smooth = blur(&input.cvt_color(COLOR_BGR2GRAY)?, 5)?;
        let sobel = |dx| smooth.sobel_def(CV_32F, dx, 1 - dx);
        sobel(1)?.magnitude(&sobel(0)?)?.compare_scalar(9.0, CMP_GT)
    });
    assert_eq!(plan, "cvt_color blur | sobel sobel magnitude compare_scalar");
}

#[test]
fn short_windows_share_a_pass_in_pairs_on_a_gpu() {
    let plan = |sides: &[i32]| {
        passes_for(&Tuning::GPU, CV_8UC3, |input| {
            let step = |stage, &side| blur(&stage, side)?.add_scalar(1.0);
            sides.iter().try_fold(input.cvt_color(COLOR_BGR2GRAY)?, step)
        })
        .replace(" add_scalar", "+")
    };
    assert_eq!(plan(&[5, 3]), "cvt_color blur+ blur+");
    assert_eq!(plan(&[3, 3, 3]), "cvt_color blur+ | blur+ blur+");
    assert_eq!(plan(&[9, 3, 9]), "cvt_color blur+ | blur+ | blur+");
}

#[test]
fn a_tensor_takes_one_pass() {
    let plan = passes(CV_8UC3, |input| {
        let resized = input.crop(Rect::new(1, 1, 9, 9))?.resize(Size::new(4, 4), INTER_LINEAR)?;
        resized.cvt_color(COLOR_BGR2RGB)?.convert_to(CV_32F, 0.5, 0.0)?.planar()
    });
    assert_eq!(plan, "resize cvt_color convert_to planar");
}

#[test]
fn global_results_and_tall_windows_split_the_plan() {
    let plan = passes(CV_8UC1, |input| {
        let even = input.add_scalar(1.0)?.equalize_hist()?;
        blur(&blur(&even.add_scalar(1.0)?, 31)?.subtract_scalar(1.0)?, 3)
    });
    assert_eq!(
        plan,
        "add_scalar | equalize_hist | equalize_hist add_scalar | blur subtract_scalar | blur"
    );
}

#[test]
fn a_stage_that_two_passes_read_is_stored() {
    let plan = passes(CV_8UC3, |input| {
        let gray = input.cvt_color(COLOR_BGR2GRAY)?;
        blur(&gray, 3)?.compare(&gray, CMP_GT)
    });
    assert_eq!(plan, "cvt_color | blur | compare");
}

#[test]
fn a_chain_is_cut_at_its_limits() {
    let two_tables = passes(CV_8UC1, |input| {
        let table = Mat::from_slice(&[0u8; 256])?;
        input.lut(&table)?.lut(&table)
    });
    assert_eq!(two_tables, "lut | lut");
    let long = passes(CV_8UC1, |input| {
        (0..13).try_fold(input.clone(), |stage, _| stage.convert_to(-1, 2.0, 0.0))
    });
    assert_eq!(long, format!("convert_to |{}", " convert_to".repeat(12)));
}
