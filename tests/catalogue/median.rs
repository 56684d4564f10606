//! Medians.

use super::prelude::*;

cases![MEDIAN_BLUR];

const MEDIAN_BLUR: Case = Case {
    draw: |draw| median_blur(draw.typ(FILTERED, ANY_CHANNELS), draw.each(&[3, 3, 3, 3, 1])),
    draws: 5,
    rows: || [CV_8UC1, CV_8UC3, CV_32FC1].map(|typ| median_blur(typ, 3).row("median 3")).into(),
};

fn median_blur(typ: i32, ksize: i32) -> Call {
    port!(typ, imgproc::median_blur(ksize))
}

#[test]
fn nan_of_either_sign_is_greatest() -> anyhow::Result<()> {
    let (mut random, infinity) = (fastrand::Rng::with_seed(3), f32::INFINITY);
    let nans = [0x7f80_0001, 0x7fff_ffff, 0xff80_0001, 0xffc0_0000, u32::MAX].map(f32::from_bits);
    let all = [nans, [-infinity, -2.0, -0.0, 0.0, 1e-42], [-1e-42, -1.0, 3.0, 4.0, infinity]];
    let rows = [[(); 67]; 9].map(|row| row.map(|()| pick(&mut random, all.as_flattened())));
    let mut dst = Mat::default();
    ops::median_blur(&Mat::from_slice_2d(&rows)?, &mut dst, 3, &crate::support::context())?;
    let plain = |value: f32| if value.is_nan() { f32::NAN.abs() } else { value };
    for (Point { x, y }, ours) in dst.iter::<f32>()? {
        let at = |n: i32| {
            rows[(y + n / 3 - 1).clamp(0, 8) as usize][(x + n % 3 - 1).clamp(0, 66) as usize]
        };
        let mut window: Vec<_> = (0..9).map(at).map(plain).collect();
        window.sort_by(f32::total_cmp);
        assert_eq!(plain(ours).to_bits(), window[4].to_bits(), "at ({x}, {y})");
    }
    Ok(())
}

#[test]
fn steps_before_and_after_share_its_launch() -> anyhow::Result<()> {
    use crate::support::{assert_same, context, launches::launches, noise, upload};

    let src = noise(&mut fastrand::Rng::with_seed(4), Size::new(300, 41), CV_8UC3);
    let [mut gray, mut median, mut expected] = std::array::from_fn(|_| Mat::default());
    cvt_color_def(&src, &mut gray, COLOR_BGR2GRAY)?;
    imgproc::median_blur(&gray, &mut median, 3)?;
    median.convert_to(&mut expected, CV_32F, 0.5, 1.0)?;

    let input = cvcl::Stage::input(CV_8UC3)?;
    let result = input.cvt_color(COLOR_BGR2GRAY)?.median_blur(3)?.convert_to(CV_32F, 0.5, 1.0)?;
    let pipeline = cvcl::Pipeline::new(&[&input], &result, &context())?;
    let mut dst = UMat::new_def();
    let mut kernels = launches(|| pipeline.run(&upload(&src), &mut dst).unwrap());
    kernels.retain(|kernel| kernel != "map");
    assert_eq!((kernels, pipeline.explain(src.size()?)?.launches()), (vec!["stencil".into()], 1));
    assert_same(&dst, &expected, "gray, median, scale");
    Ok(())
}

#[test]
fn other_sizes_are_refused() -> anyhow::Result<()> {
    for ksize in [-1, 0, 2, 5] {
        let refused = cvcl::Stage::input(CV_8UC1)?.median_blur(ksize);
        crate::support::assert_error(refused, &["median_blur", &format!("ksize is {ksize}")]);
    }
    Ok(())
}
