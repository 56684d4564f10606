//! Devices and buffers that offer less than ours do.

use anyhow::Result;
use cvcl::ops;
use opencv::core::*;
use opencv::imgproc;

use crate::cases::*;
use crate::support::process::in_new_processes;
use crate::support::*;

const GPU_TUNING: (&str, &str) = ("CVCL_TUNING", "gpu");

/// A window, an integral and a reduction of `src`, which holds `image`.
fn check_templates(src: &UMat, image: &Mat) -> Result<()> {
    let (ctx, mut ours, mut theirs) = (context(), UMat::new_def(), Mat::default());
    ops::blur(src, &mut ours, Size::new(3, 3), CENTRE, BORDER_DEFAULT, &ctx)?;
    imgproc::blur_def(image, &mut theirs, Size::new(3, 3))?;
    assert_same(&ours, &theirs, "blur");
    ops::integral(src, &mut ours, CV_32S, &ctx)?;
    imgproc::integral(image, &mut theirs, CV_32S)?;
    assert_same(&ours, &theirs, "integral");
    assert_eq!(ops::sum(src, ops::NO_MASK, &ctx)?, sum_elems(image)?);
    Ok(())
}

#[test]
fn operations_fit_small_work_groups() {
    let at_most = |items| [GPU_TUNING, ("POCL_MAX_WORK_GROUP_SIZE", items)];
    in_new_processes(&[&at_most("64"), &at_most("4")], || {
        context();
        let image = noise(&mut seeded(1), Size::new(301, 70), CV_8UC1);
        check_templates(&upload(&image), &image).unwrap();
    });
}
