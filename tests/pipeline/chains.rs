//! Seeded random chains. Each stage is one that `ops` matches bit for bit, so the chains do too.

use cvcl::ops::{ScanAxis, ScanMode, ScanOperator};
use cvcl::{Pipeline, Stage};
use fastrand::Rng;
use opencv::core::{self, *};
use opencv::imgproc::{self, *};

use crate::made;
use crate::support::portable::opencv_gaussian;
use crate::support::{assert_same, context, host_region, noise, placement, upload};

const CENTRE: Point = Point::new(-1, -1);

/// A stage, and what OpenCV makes of it.
#[derive(Debug)]
struct Both(Stage, Mat);

/// Adds one random stage or branch, unless the one drawn does not take this type.
fn extend(random: &mut Rng, Both(stage, src): &Both) -> cvcl::Result<Option<Both>> {
    let (typ, depth, channels) = (src.typ(), src.depth(), src.channels());
    let border =
        [BORDER_CONSTANT, BORDER_REPLICATE, BORDER_REFLECT, BORDER_DEFAULT][random.usize(..4)];
    let side = [3, 3, 5, 7, 11, 19][random.usize(..6)];
    let size = Size::new(side, [1, 3, 5, 13][random.usize(..4)]);
    let (level, scalar) = (f64::from(random.u8(..)), Scalar::new(3.0, -20.0, 41.0, 7.0));
    let both = match random.usize(..17) {
        0 if depth != CV_16S => {
            let code = match channels {
                1 => COLOR_GRAY2BGR,
                _ => [COLOR_BGR2GRAY, COLOR_BGR2GRAY, COLOR_BGR2RGB, COLOR_BGR2BGRA]
                    [random.usize(..4)],
            };
            Both(stage.cvt_color(code)?, made!(|dst| cvt_color_def(src, dst, code)))
        }
        1 => Both(
            stage.threshold(level, 200.0, THRESH_TOZERO)?,
            made!(|dst| threshold(src, dst, level, 200.0, THRESH_TOZERO)),
        ),
        2 => {
            let to = [CV_8U, CV_8U, CV_16U, CV_16S][random.usize(..4)];
            Both(stage.convert_to(to, 1.5, -9.0)?, made!(|dst| src.convert_to(dst, to, 1.5, -9.0)))
        }
        3 => Both(stage.add_scalar(scalar)?, made!(|dst| add_def(src, &scalar, dst))),
        4 if depth == CV_8U => {
            let table = noise(random, Size::new(256, 1), CV_8UC1);
            Both(stage.lut(&table)?, made!(|dst| lut(src, &table, dst)))
        }
        5 if depth == CV_8U => Both(
            stage.blur(size, CENTRE, border)?,
            made!(|dst| blur(src, dst, size, CENTRE, border)),
        ),
        6 if depth != CV_16S && !src.is_submatrix() => Both(
            stage.gaussian_blur(size, 0.0, 0.0, border)?,
            made!(|dst| opencv_gaussian(src, dst, size, [0.0; 2], border)),
        ),
        7 => {
            let kernel = get_structuring_element_def(MORPH_RECT, size)?;
            Both(stage.erode(size)?, made!(|dst| erode_def(src, dst, &kernel)))
        }
        8 => {
            let (kernel, fill) = (get_structuring_element_def(MORPH_RECT, size)?, Scalar::all(9.0));
            Both(
                stage.morphology_ex(MORPH_CLOSE, &kernel, CENTRE, 1, border, fill)?,
                made!(|dst| morphology_ex(src, dst, MORPH_CLOSE, &kernel, CENTRE, 1, border, fill)),
            )
        }
        9 if depth == CV_8U => {
            let ours = |dx| stage.sobel(CV_32F, dx, 1 - dx, 3, 1.0, 0.0, border);
            let theirs = |dx| made!(|dst| sobel(src, dst, CV_32F, dx, 1 - dx, 3, 1.0, 0.0, border));
            let length = made!(|dst| magnitude(&theirs(1), &theirs(0), dst));
            Both(
                ours(1)?.magnitude(&ours(0)?)?.convert_to(CV_8U, 0.25, 0.0)?,
                made!(|dst| length.convert_to(dst, CV_8U, 0.25, 0.0)),
            )
        }
        10 => {
            let kernel = get_structuring_element_def(MORPH_RECT, size)?;
            let greatest = made!(|dst| dilate_def(src, dst, &kernel));
            Both(
                stage.dilate(size)?.compare(stage, CMP_GT)?,
                made!(|dst| core::compare(&greatest, src, dst, CMP_GT)),
            )
        }
        11 if typ == CV_8UC1 => {
            let (method, kind) = (ADAPTIVE_THRESH_MEAN_C, THRESH_BINARY);
            Both(
                stage.adaptive_threshold(255.0, method, kind, side, 2.0)?,
                made!(|dst| adaptive_threshold(src, dst, 255.0, method, kind, side, 2.0)),
            )
        }
        12 if typ == CV_8UC1 => Both(stage.equalize_hist()?, made!(|dst| equalize_hist(src, dst))),
        13 if typ == CV_8UC1 => {
            let kind = THRESH_TOZERO | THRESH_OTSU;
            Both(
                stage.threshold(0.0, 255.0, kind)?,
                made!(|dst| threshold(src, dst, 0.0, 255.0, kind)),
            )
        }
        14 if src.cols() > 40 && src.rows() > 25 && !src.is_submatrix() => {
            let rect =
                Rect::new(random.i32(0..5), random.i32(0..3), src.cols() - 7, src.rows() - 3);
            Both(stage.crop(rect)?, host_region(src, rect))
        }
        15 => {
            let how = if depth == CV_8U { INTER_LINEAR } else { INTER_NEAREST };
            let to = Size::new(random.i32(30..90), random.i32(20..50));
            Both(stage.resize(to, how)?, made!(|dst| resize(src, dst, to, 0.0, 0.0, how)))
        }
        16 if depth == CV_8U => Both(
            stage.sobel(CV_16S, 1, 1, 5, 1.0, 3.0, border)?,
            made!(|dst| sobel(src, dst, CV_16S, 1, 1, 5, 1.0, 3.0, border)),
        ),
        _ => return Ok(None),
    };
    Ok(Some(both))
}

fn check_chains(salt: u64, count: usize) {
    let seed = std::env::var("CVCL_TEST_SEED").map_or(0, |seed| seed.parse().unwrap());
    let (ctx, random) = (&context(), &mut Rng::with_seed(1000 * seed + salt));
    for number in 0..count {
        let typ = [CV_8UC1, CV_8UC3, CV_8UC1, CV_8UC3, CV_8UC4, CV_16UC1][random.usize(..6)];
        let size = Size::new([64, random.i32(30..300)][number % 2], random.i32(20..70));
        let (outer, rect) = placement(random, size, if number % 3 == 2 { 9 } else { 0 });
        let (parent, input) = (noise(random, outer, typ), Stage::input(typ).unwrap());
        let mut last = Both(input.clone(), host_region(&parent, rect));
        for _ in 0..random.usize(3..8) {
            last =
                std::iter::repeat_with(|| extend(random, &last).unwrap()).flatten().next().unwrap();
        }
        let pipeline = Pipeline::new(&[&input], &last.0, ctx).unwrap();
        let (case, mut actual) =
            (format!("{rect:?} of {}: {pipeline:?}", input.pixel()), UMat::new_def());
        pipeline.run(&upload(&parent).roi(rect).unwrap(), &mut actual).unwrap();
        assert_same(&actual, &last.1, &case);
        if number % 3 == 0 {
            let host = made!(|dst| pipeline.run(&host_region(&parent, rect), dst));
            assert_same(&host, &last.1, &case);
        }
    }
}

#[test]
fn first_random_chains_equal_opencv() {
    check_chains(1, 12);
}

#[test]
fn second_random_chains_equal_opencv() {
    check_chains(2, 12);
}

#[test]
fn third_random_chains_equal_opencv() {
    check_chains(3, 12);
}

/// Steps on the way into a window are the rarest part of a random chain.
#[test]
fn steps_before_a_window_keep_its_border() {
    let random = &mut Rng::with_seed(4);
    for (width, typ, border) in [
        (64, CV_8UC3, BORDER_DEFAULT),
        (333, CV_8UC3, BORDER_CONSTANT),
        (5, CV_8UC4, BORDER_REFLECT),
        (1100, CV_16UC3, BORDER_REPLICATE),
    ] {
        for size in [Size::new(5, 5), Size::new(41, 3)] {
            let (outer, rect) =
                placement(random, Size::new(width, 37), if width == 333 { 5 } else { 0 });
            let (parent, mut actual) = (noise(random, outer, typ), UMat::new_def());
            let pipeline = crate::pipeline(typ, |input| {
                let gray = input.cvt_color(COLOR_BGR2GRAY)?.add_scalar(Scalar::all(9.0))?;
                gray.gaussian_blur(size, 0.0, 0.0, border)?.compare_scalar(130.0, CMP_GT)
            });
            assert_eq!(format!("{pipeline:?}").matches('[').count(), 2, "{pipeline:?}");
            pipeline.run(&upload(&parent).roi(rect).unwrap(), &mut actual).unwrap();

            let gray = made!(|dst| cvt_color_def(&host_region(&parent, rect), dst, COLOR_BGR2GRAY));
            let gray = made!(|dst| add_def(&gray, &Scalar::all(9.0), dst));
            let smooth = made!(|dst| opencv_gaussian(&gray, dst, size, [0.0; 2], border));
            let expected = made!(|dst| core::compare(&smooth, &Scalar::all(130.0), dst, CMP_GT));
            assert_same(&actual, &expected, &format!("{width} wide, {size:?}"));
        }
    }
}

#[test]
fn whole_image_stages_equal_opencv() {
    let src = noise(&mut Rng::with_seed(5), Size::new(45, 17), CV_8UC1);
    let run = |build: &dyn Fn(&Stage) -> cvcl::Result<Stage>| {
        made!(|dst| crate::pipeline(CV_8UC1, build).run(&src, dst))
    };
    let sums = made!(|dst| imgproc::integral(&src, dst, CV_32S));
    assert_same(&run(&|input| input.integral(CV_32S)), &sums, "integral");

    let totals = run(&|input| {
        let scan =
            input.prefix_scan(CV_32S, ScanAxis::Rows, ScanMode::Inclusive, &ScanOperator::SUM);
        scan?.crop(Rect::new(44, 0, 1, 17))
    });
    assert_same(&totals, &made!(|dst| reduce(&src, dst, 1, REDUCE_SUM, CV_32S)), "row totals");

    let mut counts = [0i32; 256];
    src.data_bytes().unwrap().iter().for_each(|&value| counts[usize::from(value)] += 1);
    assert_eq!(run(&Stage::histogram).data_typed::<i32>().unwrap(), counts);
}
