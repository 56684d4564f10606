//! Finds the most detailed part of a photograph: OpenCV makes it gray, our own kernel finds its
//! edges, and `ops::integral` sums them, all on one queue. Run it with `scripts/demo`.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use cvcl::{Context, ops};
use opencv::core::{self, Mat, Rect, Scalar, UMat};
use opencv::imgproc;
use opencv::prelude::*;

const EDGES: &str = include_str!("../kernels/samples/edges.cl");
const WINDOW: i32 = 96;
const REPEATS: usize = 51;

fn main() -> Result<()> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let ctx = Context::from_opencv()?;
    let photo = cvcl::mat_from_image(&image::open(root.join("assets/coffee.png"))?)?;
    println!("Device      {}", ctx.device());
    println!("Photograph  assets/coffee.png, {}x{}", photo.cols(), photo.rows());
    println!("Steps       gray (OpenCV), edges (kernels/samples/edges.cl), integral (cvcl)\n");

    let [mut uploaded, mut gray, mut edges, mut sums] = [(); 4].map(|()| UMat::new_def());
    ops::copy(&photo, &mut uploaded, &ctx)?;
    let mut on_device = || {
        imgproc::cvt_color_def(&uploaded, &mut gray, imgproc::COLOR_BGR2GRAY)?;
        // SAFETY: `edges` guards x and y and stays inside both images.
        unsafe { cvcl::scan_kernel_into(&gray, &mut edges, EDGES, "edges", &ctx)? };
        ops::integral(&edges, &mut sums, core::CV_32S, &ctx)?;
        Ok(ctx.finish()?)
    };
    print_time("Device, first run, which builds the kernels", 1, &mut on_device)?;
    print_time("Device, later runs (median)", REPEATS, &mut on_device)?;
    let mut cpu = OnCpu::default();
    print_time("OpenCV on the CPU (median)", REPEATS, || cpu.run(&photo))?;

    println!();
    for (name, actual, expected) in [("Edges", &edges, &cpu.edges), ("Integral", &sums, &cpu.sums)]
    {
        match cvcl::first_difference(actual, expected, 0.0)? {
            Some(difference) => bail!("{name}: the device and the CPU disagree: {difference}"),
            None => println!("{name:<12}all {} values equal the CPU's", expected.total()),
        }
    }

    let [mut host_edges, mut host_sums] = [(); 2].map(|()| Mat::default());
    ops::copy(&edges, &mut host_edges, &ctx)?;
    ops::copy(&sums, &mut host_sums, &ctx)?;
    let picture = side_by_side(&photo, &host_edges, busiest_window(&host_sums)?)?;
    let folder = root.join("target");
    std::fs::create_dir_all(&folder)?;
    let path = folder.join("demo.png");
    cvcl::image_from_mat(&picture)?.save(&path)?;
    println!("Picture     {}", path.display());
    Ok(())
}

/// The same steps with OpenCV's CPU functions, and their buffers.
#[derive(Default)]
struct OnCpu {
    gray: Mat,
    slope: Mat,
    magnitudes: [Mat; 2],
    edges: Mat,
    sums: Mat,
}

impl OnCpu {
    fn run(&mut self, photo: &Mat) -> Result<()> {
        let Self { gray, slope, magnitudes: [across, down], edges, sums } = self;
        imgproc::cvt_color_def(photo, gray, imgproc::COLOR_BGR2GRAY)?;
        for (dx, dy, magnitude) in [(1, 0, &mut *across), (0, 1, &mut *down)] {
            imgproc::sobel(gray, slope, core::CV_16S, dx, dy, 3, 1., 0., core::BORDER_REPLICATE)?;
            core::convert_scale_abs_def(slope, magnitude)?;
        }
        core::add_def(across, down, edges)?;
        Ok(imgproc::integral(edges, sums, core::CV_32S)?)
    }
}

fn print_time(label: &str, repeats: usize, mut work: impl FnMut() -> Result<()>) -> Result<()> {
    let timed = |_| {
        let start = Instant::now();
        work().map(|()| start.elapsed())
    };
    let mut times = (0..repeats).map(timed).collect::<Result<Vec<Duration>>>()?;
    times.sort();
    println!("{label:<44}{:>10.3} ms", times[repeats / 2].as_secs_f64() * 1e3);
    Ok(())
}

/// With an integral image, any window's sum takes four look-ups.
fn busiest_window(sums: &Mat) -> Result<Rect> {
    let (values, cols) = (sums.data_typed::<i32>()?, sums.cols());
    let at = |x: i32, y: i32| values[(y * cols + x) as usize];
    let column = |x, y| at(x, y + WINDOW) - at(x, y);
    let corners = (0..sums.rows() - WINDOW).flat_map(|y| (0..cols - WINDOW).map(move |x| (x, y)));
    let busiest = corners.max_by_key(|&(x, y)| column(x + WINDOW, y) - column(x, y));
    let (x, y) = busiest.unwrap_or_default();
    Ok(Rect::new(x, y, WINDOW, WINDOW))
}

fn side_by_side(photo: &Mat, edges: &Mat, window: Rect) -> Result<Mat> {
    let [mut marked, mut both] = [(); 2].map(|()| Mat::default());
    imgproc::cvt_color_def(edges, &mut marked, imgproc::COLOR_GRAY2BGR)?;
    let orange = Scalar::new(0.0, 160.0, 255.0, 0.0);
    imgproc::rectangle(&mut marked, window, orange, 2, imgproc::LINE_8, 0)?;
    core::hconcat2(photo, &marked, &mut both)?;
    Ok(both)
}
