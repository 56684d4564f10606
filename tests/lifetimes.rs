//! Memory that is freed, borrowed or cached on the host while kernels are pending.

mod support;

use anyhow::Result;
use cvcl::Context;
use opencv::core::{AccessFlag, CV_8UC1, Mat, UMat};
use opencv::prelude::*;
use support::fixtures::*;
use support::process::in_both_memory_modes;
use support::*;

#[test]
fn images_dropped_under_a_kernel_are_not_recycled() {
    in_both_memory_modes(|ctx| {
        let (source, mut dropped, mut kept) = (upload(&gray(1)), UMat::new_def(), UMat::new_def());
        stall(ctx);
        invert(&source, &mut dropped, ctx)?;
        invert(&source, &mut kept, ctx)?;
        drop((source, dropped));
        let next = on_new_thread(|| {
            bind_own_queue();
            [3, 4].map(|seed| (seed, upload(&gray(seed))))
        });
        assert_same(&download(&kept), &inverted(&gray(1)), "the result");
        for (seed, image) in next {
            assert_same(&download(&image), &gray(seed), "a later image on another queue");
        }
        Ok(())
    });
}

#[test]
fn our_hold_on_a_mapped_image_is_never_the_last_to_go() {
    in_both_memory_modes(|ctx| {
        // An upload or a build could outlast the stall, and our hold would end with the call.
        let (source, mut result) = (upload(&gray(1)), UMat::new_def());
        assert_usable(ctx);
        stall(ctx);
        invert(&source, &mut result, ctx)?;
        let mapping = result.get_mat(AccessFlag::ACCESS_READ)?;
        assert_same(&mapping, &inverted(&gray(1)), "mapped behind the kernel");
        // Only with the pool on do we hold the image, so only then may the caller let go first.
        let is_pooled = std::env::var("OPENCV_OPENCL_BUFFERPOOL_LIMIT").is_ok_and(|own| own != "0");
        let _kept = (!is_pooled).then_some(result);
        ctx.finish()?;
        drop(mapping);
        assert_usable(ctx);
        Ok(())
    });
}

/// Host pixels that start `shift` bytes past a 64-byte boundary.
fn shifted(storage: &mut [u8], shift: usize) -> &mut [u8] {
    let start = storage.as_ptr().align_offset(64) + shift;
    &mut storage[start..][..SIZE.area() as usize]
}

#[test]
fn borrowed_host_memory_is_free_when_the_call_returns() {
    in_both_memory_modes(|ctx| {
        for shift in [0, 1] {
            let (mut storage, mut result) = ([0; 200], UMat::new_def());
            let pixels = shifted(&mut storage, shift);
            pixels.copy_from_slice(gray(1).data_bytes()?);
            stall(ctx);
            invert(&Mat::new_size_with_data(SIZE, pixels)?, &mut result, ctx)?;
            pixels.fill(0);
            stall(ctx);
            invert(&result, &mut Mat::new_size_with_data_mut(SIZE, pixels)?, ctx)?;
            assert_eq!(pixels, gray(1).data_bytes()?, "shifted by {shift}");
        }
        Ok(())
    });
}

#[test]
fn umats_made_from_mats_are_read_and_written_back() {
    in_both_memory_modes(|ctx| {
        for shift in [0, 1] {
            let (source, mut storage) = (gray(1), [0; 200]);
            let destination = Mat::new_size_with_data_mut(SIZE, shifted(&mut storage, shift))?;
            let from = source.roi(REGION)?.get_umat_def(AccessFlag::ACCESS_READ)?;
            let mut to = destination.get_umat_def(AccessFlag::ACCESS_WRITE)?;
            stall(ctx);
            invert(&from, &mut to.roi_mut(REGION)?, ctx)?;
            drop((from, to));
            let expected = inverted(&crop(&source, REGION));
            assert_same(&destination.roi(REGION)?, &expected, &format!("shifted by {shift}"));
        }
        Ok(())
    });
}

/// They are two buffers to the driver, so nothing else could tell that they race.
#[test]
fn small_umats_over_one_mat_are_not_source_and_destination() -> Result<()> {
    let (ctx, host) = (context(), gray(1));
    let from = host.get_umat_def(AccessFlag::ACCESS_READ)?;
    let mut to = host.get_umat_def(AccessFlag::ACCESS_RW)?;
    assert_error(invert(&from, &mut to, &ctx), &["the destination", "host memory", "get_umat"]);
    Ok(())
}

fn check_host_copies(ctx: &Context) -> Result<()> {
    let (mut source, mut result) = (upload(&gray(0)), ctx.zeros(SIZE, CV_8UC1)?);
    for seed in 1..5 {
        match seed % 2 {
            0 => gray(seed).copy_to(&mut source)?,
            _ => gray(seed).copy_to(&mut source.get_mat(AccessFlag::ACCESS_WRITE)?)?,
        }
        invert(&source, &mut result, ctx)?;
        assert_same(&result.get_mat(AccessFlag::ACCESS_READ)?, &inverted(&gray(seed)), "mapped");
        assert_same(&download(&result), &inverted(&gray(seed)), "downloaded");
    }
    Ok(())
}

#[test]
fn small_host_copies_are_never_stale() -> Result<()> {
    check_host_copies(&context())
}

#[test]
fn host_copies_are_never_stale_in_copy_mode() {
    in_both_memory_modes(check_host_copies);
}

#[test]
fn queued_launches_keep_their_own_arguments() {
    const SOURCE: &str = "
        __kernel void store(__global int* out, int index, __constant int* value) {
            out[index] = value[0];
        }";
    in_both_memory_modes(|ctx| {
        let (store, mut out) = (kernel(SOURCE, "store"), buffer_of(&[0; 2000], ctx));
        stall(ctx);
        for index in 0..2000 {
            let value = [index / 2];
            unsafe {
                store.launch().buffer_mut(&mut out).arg(index).constant(&value).global([1]).run()?
            };
        }
        drop(store);
        assert_eq!(read_buffer(&out, 2000, ctx), Vec::from_iter((0..2000).map(|index| index / 2)));
        Ok(())
    });
}

#[test]
fn scratch_memory_is_reused_and_can_be_released() -> Result<()> {
    let (ctx, source, mut result) = (other_context(), gray(1), Mat::default());
    invert(&source.roi(REGION)?, &mut result, &ctx)?;
    invert(&source.roi(REGION)?, &mut result, &ctx)?;
    let bytes = ctx.scratch_bytes();
    assert!(bytes > 0);
    (0..20).try_for_each(|_| invert(&source.roi(REGION)?, &mut result, &ctx))?;
    assert_eq!(ctx.scratch_bytes(), bytes);
    ctx.release_scratch();
    assert_eq!(ctx.scratch_bytes(), 0);
    Ok(())
}
