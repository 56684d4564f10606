//! Pipelines beside their own stages one by one, and beside OpenCV's calls.

use std::cell::RefCell;
use std::rc::Rc;

use cvcl::{Context, Pipeline, Stage};
use opencv::core::{self, *};
use opencv::imgproc::*;

use crate::catalogue::Call;

type Peer<T> = Box<dyn Fn(&T, &T, &mut T) -> opencv::Result<()>>;
type Build = Box<dyn Fn(&Stage, &Stage) -> cvcl::Result<Stage>>;

/// One stage. It reads the images that lie `back` places before its own.
struct Link {
    back: [usize; 2],
    stage: Build,
    t_api: Peer<UMat>,
    mat: Peer<Mat>,
}

macro_rules! link {
    ($back:expr, |$a:ident, $b:pat_param, $dst:ident| $stage:expr, $opencv:expr) => {
        Link {
            back: $back,
            stage: Box::new(move |$a, $b| $stage),
            t_api: Box::new(move |$a, $b, $dst| $opencv.map(drop)),
            mat: Box::new(move |$a, $b, $dst| $opencv.map(drop)),
        }
    };
    (|$a:ident, $dst:ident| $stage:expr, $opencv:expr) => {
        link!([1, 1], |$a, _, $dst| $stage, $opencv)
    };
}

fn color(code: i32) -> Link {
    link!(|a, dst| a.cvt_color(code), cvt_color_def(a, dst, code))
}

fn convert(depth: i32, alpha: f64, beta: f64) -> Link {
    link!(|a, dst| a.convert_to(depth, alpha, beta), a.convert_to(dst, depth, alpha, beta))
}

fn gaussian(side: i32) -> Link {
    let size = Size::new(side, side);
    link!(
        |a, dst| a.gaussian_blur(size, 0.0, 0.0, BORDER_DEFAULT),
        gaussian_blur_def(a, dst, size, 0.0)
    )
}

fn mean(side: i32) -> Link {
    let size = Size::new(side, side);
    link!(|a, dst| a.blur(size, Point::new(-1, -1), BORDER_DEFAULT), blur_def(a, dst, size))
}

fn derivative(back: usize, depth: i32, dx: i32) -> Link {
    link!(
        [back; 2],
        |a, _, dst| a.sobel(depth, dx, 1 - dx, 3, 1.0, 0.0, BORDER_DEFAULT),
        sobel_def(a, dst, depth, dx, 1 - dx)
    )
}

fn binary(level: f64) -> Link {
    link!(
        |a, dst| a.threshold(level, 255.0, THRESH_BINARY),
        threshold(a, dst, level, 255.0, THRESH_BINARY)
    )
}

fn resized(size: Size) -> Link {
    link!(|a, dst| a.resize(size, INTER_LINEAR), resize_def(a, dst, size))
}

fn normalize() -> Vec<Link> {
    let (mean, deviation) =
        (Scalar::new(0.485, 0.456, 0.406, 0.0), Scalar::new(0.229, 0.224, 0.225, 1.0));
    vec![
        color(COLOR_BGR2RGB),
        convert(CV_32F, 1.0 / 255.0, 0.0),
        link!(|a, dst| a.subtract_scalar(mean), subtract_def(a, &mean, dst)),
        link!(|a, dst| a.divide_scalar(deviation), divide2_def(a, &deviation, dst)),
    ]
}

fn edges() -> Vec<Link> {
    vec![
        color(COLOR_BGR2GRAY),
        gaussian(5),
        derivative(1, CV_32F, 1),
        derivative(2, CV_32F, 0),
        link!([2, 1], |a, b, dst| a.magnitude(b), magnitude(a, b, dst)),
        link!(|a, dst| a.compare_scalar(20.5, CMP_GT), core::compare(a, &20.5, dst, CMP_GT)),
    ]
}

fn document() -> Vec<Link> {
    let (method, typ) = (ADAPTIVE_THRESH_MEAN_C, THRESH_BINARY);
    let adaptive = link!(
        |a, dst| a.adaptive_threshold(255.0, method, typ, 31, 10.0),
        adaptive_threshold(a, dst, 255.0, method, typ, 31, 10.0)
    );
    vec![color(COLOR_BGR2GRAY), gaussian(5), adaptive]
}

fn tensor() -> Vec<Link> {
    let planar = link!(|a, dst| a.planar(), {
        if dst.empty() {
            repeat_to(&a.reshape_def(1)?.col_bounds(0, a.cols())?, 3, 1, dst)?;
        }
        let rows = a.rows();
        (0..3).try_for_each(|c| {
            extract_channel(a, &mut dst.row_bounds_mut(c * rows, (c + 1) * rows)?, c)
        })
    });
    [resized(Size::new(640, 640))].into_iter().chain(normalize()).chain([planar]).collect()
}

fn pipeline(links: &[Link], ctx: &Context) -> cvcl::Result<(Pipeline, Vec<Stage>)> {
    let mut stages = vec![Stage::input(CV_8UC3)?];
    for link in links {
        let [a, b] = link.back.map(|back| &stages[stages.len() - back]);
        stages.push((link.stage)(a, b)?);
    }
    Ok((Pipeline::new(&[&stages[0]], &stages[links.len()], ctx)?, stages))
}

pub fn document_pipeline(ctx: &Context) -> cvcl::Result<Pipeline> {
    Ok(pipeline(&document(), ctx)?.0)
}

/// A call that runs each link, with the images between them kept from call to call.
fn in_turn<T, E, F: Fn(usize, &Link, [&T; 2], &mut T) -> Result<(), E>>(
    links: &Rc<[Link]>,
    empty: fn() -> T,
    run: F,
) -> impl Fn(&[&T], &mut [T]) -> Result<Vec<f64>, E> + use<T, E, F> {
    let (links, between) =
        (links.clone(), RefCell::new(Vec::from_iter(links.iter().map(|_| empty()))));
    move |src, outputs| {
        let between = &mut *between.borrow_mut();
        for (n, link) in links.iter().enumerate() {
            let (earlier, later) = between.split_at_mut(n);
            let sources =
                link.back.map(|back| n.checked_sub(back).map_or(src[0], |at| &earlier[at]));
            run(
                n,
                link,
                sources,
                if n + 1 < links.len() { &mut later[0] } else { &mut outputs[0] },
            )?;
        }
        Ok(Vec::new())
    }
}

fn rows(name: &str, links: Vec<Link>, ctx: &Context) -> cvcl::Result<[Call; 2]> {
    let ((fused, stages), links) = (pipeline(&links, ctx)?, Rc::<[Link]>::from(links));
    let alone = |(n, link): (usize, &Link)| {
        let [a, b] = link.back.map(|back| Stage::input(stages[n + 1 - back].pixel().typ()));
        let (a, b) = (a?, b?);
        Pipeline::new(&[&a, &b], &(link.stage)(&a, &b)?, ctx)
    };
    let alone = links.iter().enumerate().map(alone).collect::<cvcl::Result<Vec<_>>>()?;
    let one_by_one = in_turn(&links, UMat::new_def, move |n, _, [a, b], dst| {
        alone[n].call().input(a).input(b).run(dst)
    });
    let on_host = in_turn(&links, Mat::default, |_, link, [a, b], dst| (link.mat)(a, b, dst));
    let t_api = in_turn(&links, UMat::new_def, |_, link, [a, b], dst| (link.t_api)(a, b, dst));
    let whole = fused.clone();
    let fused = Call {
        name: format!("chain {name}, fused"),
        sources: vec![CV_8UC3.into()],
        outputs: 1,
        ours: form!(|[src], [dst], _| fused.run(src, dst)),
        ours_on_host: form!(|[src], [dst], _| whole.run(src, dst)),
        stage: None,
        t_api: Some(Rc::new(t_api)),
        mat: Rc::new(on_host),
        oracle: Default::default(),
        keeps_unmarked: false,
    };
    let one_by_one = Call {
        name: format!("chain {name}, one by one"),
        ours: Rc::new(move |src, dst, _| one_by_one(src, dst)),
        t_api: None,
        ..fused.clone()
    };
    Ok([fused, one_by_one].map(|call| call.within(1e-5)))
}

pub fn all(ctx: &Context) -> cvcl::Result<Vec<Call>> {
    let square = Size::new(3, 3);
    let erode = || link!(|a, dst| a.erode_def(square), erode_def(a, dst, &Mat::default()));
    let dilate = link!(|a, dst| a.dilate_def(square), dilate_def(a, dst, &Mat::default()));
    let brighter =
        link!([2, 1], |a, b, dst| a.compare(b, CMP_GT), core::compare(a, b, dst, CMP_GT));
    let gray = || color(COLOR_BGR2GRAY);
    let chains = [
        ("normalize", normalize()),
        ("edges", edges()),
        ("document", document()),
        ("tensor", tensor()),
        ("mask", vec![gray(), binary(100.0), erode(), dilate]),
        ("soften", vec![convert(CV_8U, 1.25, -10.0), gaussian(7), binary(128.0)]),
        ("relief", vec![gray(), derivative(1, CV_16S, 1), convert(CV_8U, 0.5, 128.0)]),
        ("local contrast", vec![gray(), mean(15), brighter, erode()]),
        ("smooth twice", vec![gaussian(7), mean(5)]),
        ("float slope", vec![convert(CV_32F, 1.0, 0.0), gaussian(5), derivative(1, CV_32F, 1)]),
        (
            "thumbnail",
            vec![resized(Size::new(1001, 563)), gray(), mean(3), convert(CV_32F, 0.5, 0.0)],
        ),
    ];
    let rows = chains.into_iter().map(|(name, links)| rows(name, links, ctx));
    Ok(rows.collect::<cvcl::Result<Vec<_>>>()?.into_iter().flatten().collect())
}
