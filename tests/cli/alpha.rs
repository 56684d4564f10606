//! What stages, sample kernels and `--normalize` do to alpha.

use fastrand::Rng;
use opencv::core::*;
use opencv::imgproc::{self, MORPH_RECT};

use crate::formats::npy;
use crate::sandbox::Sandbox;
use crate::support::{assert_close, noise};

const TYPES: [&str; 7] = ["u1", "i1", "u2", "i2", "i4", "f4", "f8"];
const OPAQUE: [f64; 7] = [255.0, 127.0, 65535.0, 32767.0, i32::MAX as f64, 1.0, 1.0];

fn scaled(image: &Mat, depth: i32, scale: f64) -> Mat {
    let mut result = Mat::default();
    image.convert_to(&mut result, depth, scale, 0.0).unwrap();
    result
}

/// An image's colours, and its alpha.
fn parted(image: &Mat) -> (Mat, Mat) {
    let (mut planes, mut colours) = (Vector::<Mat>::new(), Mat::default());
    split(image, &mut planes).unwrap();
    let alpha = planes.get(planes.len() - 1).unwrap();
    planes.remove(planes.len() - 1).unwrap();
    merge(&planes, &mut colours).unwrap();
    (colours, alpha)
}

fn joined(colours: &Mat, alpha: &Mat) -> Mat {
    let mut image = Mat::default();
    merge(&Vector::<Mat>::from_iter([colours.clone(), alpha.clone()]), &mut image).unwrap();
    image
}

impl Sandbox {
    fn save_npy(&self, name: &str, image: &Mat) {
        let shape = format!("({}, {}, {})", image.rows(), image.cols(), image.channels());
        let dtype = format!("<{}", TYPES[image.depth() as usize]);
        self.write(name, npy(&dtype, "False", &shape, image.data_bytes().unwrap()));
    }

    fn load_npy(&self, name: &str) -> Mat {
        let bytes = self.read(name);
        let array = npyz::NpyFile::new(&*bytes).unwrap();
        let [rows, cols, channels] = [0, 1, 2].map(|n| *array.shape().get(n).unwrap_or(&1) as i32);
        let depth = TYPES.iter().position(|&name| array.dtype().descr()[2..4] == *name).unwrap();
        let typ = CV_MAKETYPE(depth as i32, channels);
        let mut image = Mat::new_rows_cols_with_default(rows, cols, typ, Scalar::all(0.0)).unwrap();
        image.data_bytes_mut().unwrap().copy_from_slice(array.into_inner());
        image
    }
}

/// Each chain gives the colours that it gives without alpha, and the alpha that there was.
fn assert_keeps_alpha(typ: i32, chains: &[&str]) {
    let (sandbox, random, size) = (Sandbox::new(), &mut Rng::with_seed(1), Size::new(19, 11));
    let depth = CV_MAT_DEPTH(typ);
    let (colours, _) = parted(&noise(random, size, typ));
    let mut bytes = noise(random, size, CV_8UC1);
    bytes.data_bytes_mut().unwrap()[..2].copy_from_slice(&[0, 255]);
    let alpha_as = |depth: i32| scaled(&bytes, depth, OPAQUE[depth as usize] / 255.0);
    sandbox.save_npy("in/with.npy", &joined(&colours, &alpha_as(depth)));
    sandbox.save_npy("in/without.npy", &colours);
    for chain in chains {
        sandbox.ok(&format!("apply '{chain}' in -o out --format npy"));
        let (colours, alpha) = parted(&sandbox.load_npy("out/with.npy"));
        assert_close(&colours, &sandbox.load_npy("out/without.npy"), 0.0, chain);
        let opaque = OPAQUE[alpha.depth() as usize];
        let tolerance = if alpha.depth() == depth { 0.0 } else { opaque * 2e-7 };
        assert_close(&alpha, &alpha_as(alpha.depth()), tolerance, chain);
        let wide = scaled(&alpha, CV_64F, 1.0);
        assert_eq!(wide.data_typed::<f64>().unwrap()[..2], [0.0, opaque], "{chain}");
    }
}

#[test]
fn changes_of_tone_leave_alpha_as_it_was() {
    let chains = [
        "lut:255,0",
        "magnitude",
        "multiply:0.5",
        "add:1,2,3 | subtract:9 | divide:3 | swap",
        "compare:gt,99",
        "threshold:99",
        "sobel:1,0",
        "separable:-1,0,1",
        "convert:16u,3,1",
        "convert:32f,1,0 | multiply:2 | convert:8u,0.5,0",
    ];
    assert_keeps_alpha(CV_8UC4, &chains);
}

#[test]
fn alpha_keeps_its_opacity_at_every_depth() {
    assert_keeps_alpha(CV_16UC4, &["threshold:999", "compare:lt,999"]);
    assert_keeps_alpha(CV_32FC4, &["magnitude | multiply:0.5", "convert:8u,2,0"]);
    assert_keeps_alpha(CV_8UC2, &["lut:255,0", "convert:32s,1,0", "convert:64f,1,0"]);
    assert_keeps_alpha(CV_32FC2, &["threshold:0 | add:1"]);
}

#[test]
fn gray_files_with_alpha_keep_it() {
    let sandbox = Sandbox::new();
    for (typ, command) in [(CV_8UC2, "apply lut:255,0"), (CV_16UC2, "run invert.cl")] {
        let (gray, alpha) = parted(&sandbox.noise("in.png", typ));
        let (mut negative, mut colours) = (Mat::default(), Mat::default());
        bitwise_not_def(&gray, &mut negative).unwrap();
        imgproc::cvt_color_def(&negative, &mut colours, imgproc::COLOR_GRAY2BGR).unwrap();
        sandbox.ok(&format!("{command} in.png -o out.png"));
        sandbox.assert_picture("out.png", &joined(&colours, &alpha));

        sandbox.save_npy("in.npy", &joined(&gray, &alpha));
        sandbox.ok("apply gray in.npy -o out.png");
        sandbox.assert_picture("out.png", &gray);
    }
}

#[test]
fn blurs_and_morphology_spread_alpha_with_the_colours() {
    let sandbox = Sandbox::new();
    let (colours, alpha) = parted(&sandbox.noise("in.png", CV_8UC4));
    let [mut negative, mut soft, mut expected] = [(); 3].map(|()| Mat::default());
    let square = imgproc::get_structuring_element_def(MORPH_RECT, Size::new(3, 3)).unwrap();
    bitwise_not_def(&colours, &mut negative).unwrap();
    imgproc::blur_def(&joined(&negative, &alpha), &mut soft, Size::new(3, 3)).unwrap();
    imgproc::erode_def(&soft, &mut expected, &square).unwrap();
    sandbox.ok("apply 'lut:255,0 | box:3 | erode:3' in.png -o out.png");
    sandbox.assert_picture("out.png", &expected);
}

#[test]
fn a_window_on_a_region_still_sees_the_whole_image() {
    let (sandbox, region) = (Sandbox::new(), Rect::new(5, 3, 20, 11));
    let (colours, alpha) = parted(&sandbox.noise("in.png", CV_8UC4));
    let mut slopes = Mat::default();
    imgproc::sobel_def(&colours, &mut slopes, CV_16S, 1, 0).unwrap();
    let whole = joined(&slopes, &scaled(&alpha, CV_16S, 32767.0 / 255.0));
    sandbox.ok("apply sobel:1,0 in.png -o out.npy --roi 5,3,20,11");
    sandbox.assert_npy("out.npy", "i2", &whole.roi(region).unwrap().clone_pointee());
}

#[test]
fn the_last_channel_changes_when_asked_and_when_it_is_no_alpha() {
    let sandbox = Sandbox::new();
    let (image, mut sums) = (sandbox.noise("in.png", CV_8UC4), Mat::default());
    for line in ["multiply:2,2,2,2", "multiply:2 --no-alpha", "convert:8u,2,0 --no-alpha"] {
        sandbox.ok(&format!("apply {line} in.png -o out.png"));
        sandbox.assert_picture("out.png", &scaled(&image, -1, 2.0));
    }
    imgproc::integral_def(&image, &mut sums).unwrap();
    sandbox.ok("apply 'integral | convert:32f,2,0' in.png -o out.npy");
    sandbox.assert_npy("out.npy", "f4", &scaled(&sums, CV_32F, 2.0));
}

#[test]
fn normalize_stretches_the_colours_alone() {
    let sandbox = Sandbox::new();
    let (colours, alpha) = parted(&sandbox.noise("in/with.png", CV_8UC4));
    let opaque = Mat::new_size_with_default(alpha.size().unwrap(), CV_8U, Scalar::all(255.0));
    sandbox.save("in/without.png", &colours);
    for (chain, alpha) in
        [("magnitude", &alpha), ("divide:9", &alpha), ("scan:rows,sum", &opaque.unwrap())]
    {
        sandbox.ok(&format!("apply {chain} in -o out --normalize"));
        sandbox.assert_picture("out/with.png", &joined(&sandbox.load("out/without.png"), alpha));
    }
}
