//! What no operation reaches yet: numbers, any frame and border, and a parent.

use opencv::core::{self, BORDER_ISOLATED, CV_8UC3, CV_16S, Mat, Point, Rect, Scalar, Size};
use opencv::imgproc::filter_2d;
use opencv::prelude::*;
use smallvec::smallvec;

use super::*;
use crate::graph::{self, Builder, Given, Key, Keyed, Op, Role, Value, Values};
use crate::memory::{Input, Output};
use crate::primitives::template::KernelFile;
use crate::{Context, first_difference};

const ANCHOR: Point = Point::new(3, 0);
const WEIGHTS: [[f64; 4]; 2] = [[1.0, -2.0, 3.0, 5.0], [-7.0, 11.0, 0.0, 13.0]];
const TEXT: &str = "
    INLINE void weighted(Out* results, Work delta, Tile tile, __constant Work* weights) {
        Work total = delta;
        UNROLL for (int i = 0; i < 8; ++i) total += weights[i] * at(tile, i % 4 - 3, i / 4);
        *results = SATURATE(Work, Out, total);
    }";

struct Weighted {
    border: i32,
}

impl Keyed for Weighted {
    fn write(&self, key: &mut Key) {
        key.add(&self.border);
    }
}

impl Op for Weighted {
    fn lower(&self, graph: &mut Builder, src: &[Value]) -> Result<Values> {
        let function =
            Function::new(KernelFile { path: "weighted.cl", text: TEXT }, ScalarType::Int);
        let function = function.numbers("weights", WEIGHTS.as_flattened()).number("delta", 9.0);
        let frame = Frame::new("weighted", Size::new(4, 2), ANCHOR, self.border)?;
        Ok(smallvec![graph.stencil(Stencil::new(function, frame, ScalarType::Short), src[0])?])
    }
}

#[test]
fn a_function_gets_its_numbers_and_every_border() -> anyhow::Result<()> {
    let (ctx, weights) = (Context::from_opencv()?, Mat::from_slice_2d(&WEIGHTS)?);
    let mut parent = Mat::new_rows_cols_with_default(37, 101, CV_8UC3, Scalar::default())?;
    core::randu(&mut parent, &Scalar::all(0.0), &Scalar::all(256.0))?;
    let borders = core::BORDER_CONSTANT..=core::BORDER_REFLECT_101;
    for border in borders.flat_map(|border| [border, border | BORDER_ISOLATED]) {
        for rect in [Rect::new(1, 2, 97, 35), Rect::new(5, 3, 1, 1)] {
            let (src, mut ours) = (parent.roi(rect)?, Mat::default());
            let inputs = [Given { image: src.image(), role: Role::Named("the source") }];
            graph::call(
                "weighted",
                &Weighted { border },
                &inputs,
                smallvec![ours.image_mut()],
                &ctx,
            )?;

            // OpenCV's filters refuse to wrap, so the border is made first.
            let (mut wider, mut right) = (Mat::default(), Mat::default());
            let is_isolated = border & BORDER_ISOLATED != 0;
            let seen = if is_isolated { rect } else { Rect::new(0, 0, 101, 37) };
            core::copy_make_border(
                &parent.roi(seen)?,
                &mut wider,
                0,
                1,
                3,
                0,
                border,
                Scalar::default(),
            )?;
            filter_2d(&wider, &mut right, CV_16S, &weights, ANCHOR, 9.0, core::BORDER_CONSTANT)?;
            let right = right.roi(rect - seen.tl() + Point::new(3, 0))?;
            assert_eq!(first_difference(&ours, &right, 0.0)?, None, "border {border}, {rect:?}");
        }
    }
    Ok(())
}
