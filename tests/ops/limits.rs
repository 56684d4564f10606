//! Devices and buffers that offer less than ours do.

use anyhow::Result;
use cvcl::ops;
use opencv::core::*;
use opencv::imgproc;

use crate::catalogue::draw::CENTRE;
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

/// `Mat::get_umat` lends the device any memory that is aligned to 4 bytes.
#[test]
fn vectors_are_not_assumed_in_host_memory_of_any_alignment() {
    in_new_processes(&[&[GPU_TUNING]], || {
        let (ctx, image) = (context(), noise(&mut seeded(2), Size::new(256, 32), CV_8UC1));
        let mut aligned = noise(&mut seeded(3), Size::new(256, 33), CV_8UC1);
        let bytes = &mut aligned.data_bytes_mut().unwrap()[4..][..256 * 32];
        bytes.copy_from_slice(image.data_bytes().unwrap());
        let skewed = Mat::new_rows_cols_with_data_mut(32, 256, bytes).unwrap();
        let mut lent = skewed.get_umat_def(AccessFlag::ACCESS_RW).unwrap();
        check_templates(&lent, &image).unwrap();

        let source = "__kernel void clear(__global uchar16* out) { *out = 0; }";
        let clear = ctx.program(source).build().unwrap().kernel("clear").unwrap();
        // SAFETY: it writes the first 16 bytes.
        let outcome = unsafe { clear.launch().write_ptr(&mut lent).global([1]).run() };
        assert_error(outcome, &["not aligned to the 16 bytes"]);

        ops::add_scalar(&image, 7, &mut lent, &ctx).unwrap();
        assert_same(&lent, &fixtures::mapped(&image, |value: u8| value.saturating_add(7)), "add");
    });
}

#[test]
fn a_buffer_that_kernels_could_not_read_is_not_wrapped() -> Result<()> {
    use opencl3::memory::{Buffer, CL_MEM_USE_HOST_PTR, CL_MEM_WRITE_ONLY};

    let (ctx, mut words) = (context(), [0u32; 5]);
    let odd = words.as_mut_ptr().wrapping_byte_add(1).cast();
    for (flags, host, message) in [
        (CL_MEM_WRITE_ONLY, std::ptr::null_mut(), "CL_MEM_WRITE_ONLY"),
        (CL_MEM_USE_HOST_PTR, odd, "not aligned to 4 bytes"),
    ] {
        // SAFETY: `words` holds the bytes, and outlives the buffer.
        let buffer = unsafe { Buffer::<u8>::create(&ctx.to_opencl3()?, flags, 16, host) }?;
        assert_error(ctx.wrap_buffer(&buffer, Size::new(4, 4), CV_8UC1, 4), &[message]);
    }
    Ok(())
}

#[test]
fn small_a_copy_within_one_buffer_may_change_the_step() -> Result<()> {
    let ctx = context();
    let whole = upload(&noise(&mut seeded(4), Size::new(16, 16), CV_8UC1));
    let (from, wider) = (whole.roi(Rect::new(1, 0, 5, 3))?, whole.reshape(1, 8)?);
    let (expected, mut to) = (download(&from), UMat::copy(&wider.roi(Rect::new(2, 4, 5, 3))?)?);
    ops::copy(&from, &mut to, &ctx)?;
    assert_same(&to, &expected, "copy");
    Ok(())
}
