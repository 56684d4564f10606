//! Every stage of `apply`, against OpenCV on the CPU.

use opencv::core::{self, *};
use opencv::imgproc::{self, *};

use crate::sandbox::Sandbox;

type Reference = fn(&Mat, &mut Mat) -> opencv::Result<()>;

fn square(side: i32) -> Mat {
    get_structuring_element_def(MORPH_RECT, Size::new(side, side)).unwrap()
}

fn check(typ: i32, stages: &[(&str, Reference)]) {
    let sandbox = Sandbox::new();
    let image = sandbox.noise("in.png", typ);
    for (stage, reference) in stages {
        let mut expected = Mat::default();
        reference(&image, &mut expected).unwrap();
        let dtype = ["u1", "i1", "u2", "i2", "i4", "f4", "f8"][expected.depth() as usize];
        let output = format!("{}.npy", stage.replace([':', ',', '|', ' '], "_"));
        sandbox.ok(&format!("apply '{stage}' in.png -o {output}"));
        sandbox.assert_npy(&output, dtype, &expected);
    }
}

#[test]
fn per_pixel_stages_equal_opencv() {
    check(
        CV_8UC3,
        &[
            ("swap", |src, dst| cvt_color_def(src, dst, COLOR_BGR2RGB)),
            ("convert:32f,0.5,-1", |src, dst| src.convert_to(dst, CV_32F, 0.5, -1.0)),
            ("add:1,2,300", |src, dst| add_def(src, &Scalar::new(1.0, 2.0, 300.0, 0.0), dst)),
            ("subtract:9", |src, dst| subtract_def(src, &Scalar::all(9.0), dst)),
            ("multiply:1.3", |src, dst| multiply_def(src, &Scalar::all(1.3), dst)),
            ("divide:3", |src, dst| divide2_def(src, &Scalar::all(3.0), dst)),
            ("compare:ge,99", |src, dst| compare(src, &99.0, dst, CMP_GE)),
            ("lut:255,0", |src, dst| bitwise_not_def(src, dst)),
            ("threshold:99", |src, dst| threshold(src, dst, 99.0, 255.0, THRESH_BINARY).map(drop)),
        ],
    );
}

#[test]
fn window_stages_equal_opencv() {
    check(
        CV_8UC3,
        &[
            ("box:5", |src, dst| blur_def(src, dst, Size::new(5, 5))),
            ("gaussian:7", |src, dst| gaussian_blur_def(src, dst, Size::new(7, 7), 0.0)),
            ("sobel:0,1", |src, dst| sobel_def(src, dst, CV_16S, 0, 1)),
            ("erode:3", |src, dst| erode_def(src, dst, &square(3))),
            ("dilate:4", |src, dst| dilate_def(src, dst, &square(4))),
            ("median:3", |src, dst| median_blur(src, dst, 3)),
            ("open:3", |src, dst| morphology_ex_def(src, dst, MORPH_OPEN, &square(3))),
            ("close:3", |src, dst| morphology_ex_def(src, dst, MORPH_CLOSE, &square(3))),
            ("separable:-1,3,-1", |src, dst| {
                let weights = Mat::from_slice(&[-1f32, 3.0, -1.0])?;
                sep_filter_2d_def(src, dst, -1, &weights, &weights)
            }),
        ],
    );
}

#[test]
fn geometric_stages_equal_opencv() {
    check(
        CV_8UC3,
        &[
            ("resize:31x17", |src, dst| resize_def(src, dst, Size::new(31, 17))),
            ("affine:1,0.25,-3,0,0.5,2", |src, dst| {
                let matrix = Mat::from_slice_2d(&[[1.0, 0.25, -3.0], [0.0, 0.5, 2.0]])?;
                warp_affine_def(src, dst, &matrix, src.size()?)
            }),
            ("resize:90x7,nearest", |src, dst| {
                resize(src, dst, Size::new(90, 7), 0.0, 0.0, INTER_NEAREST)
            }),
        ],
    );
}

#[test]
fn gray_stages_equal_opencv() {
    check(
        CV_8UC1,
        &[
            ("otsu", |src, dst| threshold(src, dst, 0.0, 255.0, THRESH_OTSU).map(drop)),
            ("equalize", |src, dst| equalize_hist(src, dst)),
            ("adaptive:11,5", |src, dst| {
                adaptive_threshold(src, dst, 255.0, ADAPTIVE_THRESH_MEAN_C, THRESH_BINARY, 11, 5.0)
            }),
            ("adaptive-gaussian:5,-2", |src, dst| {
                adaptive_threshold(
                    src,
                    dst,
                    255.0,
                    ADAPTIVE_THRESH_GAUSSIAN_C,
                    THRESH_BINARY,
                    5,
                    -2.0,
                )
            }),
            // With a weight of 0, Sauvola's threshold is the exact mean.
            ("sauvola:3,0", |src, dst| {
                let (mut sums, mut scaled) = (Mat::default(), Mat::default());
                imgproc::box_filter(
                    src,
                    &mut sums,
                    CV_32S,
                    Size::new(3, 3),
                    Point::new(-1, -1),
                    false,
                    BORDER_REPLICATE,
                )?;
                src.convert_to(&mut scaled, CV_32S, 9.0, 0.0)?;
                compare(&scaled, &sums, dst, CMP_GT)
            }),
            ("magnitude | compare:gt,300.5", |src, dst| {
                let (mut x, mut y, mut length) = (Mat::default(), Mat::default(), Mat::default());
                sobel_def(src, &mut x, CV_32F, 1, 0)?;
                sobel_def(src, &mut y, CV_32F, 0, 1)?;
                core::magnitude(&x, &y, &mut length)?;
                compare(&length, &300.5, dst, CMP_GT)
            }),
        ],
    );
}

#[test]
fn scanning_stages_equal_opencv() {
    check(
        CV_8UC1,
        &[
            ("integral-squares", |src, dst| integral2_def(src, &mut Mat::default(), dst)),
            ("points", |src, dst| find_non_zero(src, dst)),
            ("scan:rows,sum | scan:columns,max", |src, dst| {
                let mut sums = src
                    .to_vec_2d::<u8>()?
                    .into_iter()
                    .map(|row| {
                        row.into_iter()
                            .scan(0, |sum, value| {
                                *sum += i32::from(value);
                                Some(*sum)
                            })
                            .collect::<Vec<_>>()
                    })
                    .collect::<Vec<_>>();
                for y in 1..sums.len() {
                    sums[y] = sums[y].iter().zip(&sums[y - 1]).map(|(a, b)| *a.max(b)).collect();
                }
                Mat::from_slice_2d(&sums)?.copy_to(dst)
            }),
            ("histogram", |src, dst| {
                let pixels = src.data_bytes()?;
                let count = |bin| pixels.iter().filter(|&&value| value == bin).count() as i32;
                transpose(&Mat::from_exact_iter((0..=255).map(count))?, dst)
            }),
        ],
    );
}

#[test]
fn wrong_parameters_are_a_wrong_command_line() {
    let sandbox = Sandbox::new();
    sandbox.noise("in.png", CV_8UC3);
    for (stage, reason) in [
        ("gaussian:4", "must be odd"),
        ("box:0", "from 1 to 1023"),
        ("adaptive:31", "`adaptive:K,C`"),
        ("threshold:nan", "not a number"),
        ("compare:above,3", "none of eq, ne"),
        ("resize:0x5", "not a size"),
        ("resize:5x5,linear,3", "`resize:WxH[,HOW]`"),
        ("add", "`add:V,...`"),
    ] {
        sandbox.expect(&format!("apply {stage} in.png -o out.png"), 2, &[reason]);
    }
    sandbox.expect("apply otsu in.png -o out.png", 1, &["stage `otsu`", "one channel, not 8UC3"]);
    sandbox.expect("apply add:1,2 in.png -o out.png", 1, &["2 values do not fit 8UC3"]);
}
