use cvcl::Pipeline;
use fastrand::Rng;
use opencv::core::*;
use opencv::imgproc::*;

use crate::support::{assert_same, context, noise, upload};
use crate::{made, pipeline};

const SQUARE: Size = Size::new(3, 3);

/// Four passes, which reuse the images between them and read the input again at the end.
pub fn several_passes() -> Pipeline {
    pipeline(CV_8UC1, |input| {
        input.erode_def(SQUARE)?.dilate_def(SQUARE)?.erode_def(SQUARE)?.compare(input, CMP_EQ)
    })
}

pub fn by_opencv(src: &Mat) -> Mat {
    let opened = made!(|dst| morphology_ex_def(src, dst, MORPH_OPEN, &Mat::default()));
    let eroded = made!(|dst| erode_def(&opened, dst, &Mat::default()));
    made!(|dst| compare(&eroded, src, dst, CMP_EQ))
}

#[test]
fn one_pipeline_serves_many_threads_and_sizes() {
    let (ctx, shared) = (&context(), &several_passes());
    std::thread::scope(|scope| {
        for seed in 0..6 {
            scope.spawn(move || {
                ctx.bind().unwrap();
                let _own_queue = (seed % 2 == 0).then(|| ctx.worker().unwrap());
                let random = &mut Rng::with_seed(seed);
                for _ in 0..30 {
                    let size = Size::new(512, [300, 300, 77][random.usize(..3)]);
                    let (src, mut dst) = (noise(random, size, CV_8UC1), UMat::new_def());
                    shared.run(&upload(&src), &mut dst).unwrap();
                    assert_same(&dst, &by_opencv(&src), &format!("thread {seed}"));
                }
            });
        }
    });
}

#[test]
fn the_destination_may_be_the_input() {
    context();
    let src = noise(&mut Rng::with_seed(30), Size::new(91, 40), CV_8UC1);
    let image = upload(&src);
    several_passes().run(&image, &mut UMat::copy(&image).unwrap()).unwrap();
    assert_same(&image, &by_opencv(&src), "in place");
}

#[test]
fn the_plan_counts_launches_and_bytes() {
    let chain = pipeline(CV_8UC3, |input| {
        input.cvt_color(COLOR_BGR2GRAY)?.erode_def(SQUARE)?.equalize_hist()
    });
    let expected = "1. cvt_color + erode -> 10x10 8UC1: 1 launch, 400 bytes\n\
                    2. equalize_hist -> 10x10 8UC1: 3 launches, 556 bytes\n\
                    in all: 4 launches, 956 bytes";
    assert_eq!(chain.explain(Size::new(10, 10)).unwrap().to_string(), expected);
}

#[test]
fn the_plan_names_each_stage_once() {
    let chain = pipeline(CV_32FC1, |input| input.median_blur(3));
    let plan = chain.explain(Size::new(10, 10)).unwrap().to_string();
    assert!(plan.starts_with("1. median_blur -> 10x10 32FC1: 1 launch"), "{plan}");
}
