//! Getting a device, in processes that start with and without one.

mod support;

use cvcl::{Context, DeviceKind};
use opencv::core::{self, UMat};
use opencv::prelude::*;
use support::fixtures::*;
use support::process::{in_new_process, is_child, start_child, wait_for};
use support::*;

const MISSING_LIBRARY: &str = "./no-such-library.so";

/// Twice, because a failure must leave the process as able to fail as before.
fn assert_no_context(parts: &[&str]) {
    for _ in 0..2 {
        assert_error(Context::from_opencv(), parts);
    }
    assert_same(&download(&upload(&gray(1))), &gray(1), "OpenCV on the host");
}

#[test]
fn a_missing_loader_is_named() {
    let settings =
        [("OPENCV_OPENCL_RUNTIME", MISSING_LIBRARY), ("OPENCL_DYLIB_PATH", MISSING_LIBRARY)];
    in_new_process(&settings, || assert_no_context(&["loader", "ocl-icd-libopencl1"]));
}

#[test]
fn a_missing_platform_is_named() {
    let empty = tempfile::tempdir().unwrap();
    let settings = [("OCL_ICD_VENDORS", empty.path().to_str().unwrap()), ("OCL_ICD_FILENAMES", "")];
    in_new_process(&settings, || {
        assert_no_context(&["no OpenCL platform", "pocl-opencl-icd"]);
        assert_error(cvcl::platforms(), &["no OpenCL platform"]);
        assert_error(Context::open("best"), &["no OpenCL platform"]);
    });
}

#[test]
fn a_home_in_which_pocl_can_make_no_cache_is_named() {
    in_new_process(&[], || {
        let file = tempfile::NamedTempFile::new().unwrap();
        // SAFETY: this process runs one test, and no driver has started a thread yet.
        unsafe {
            // Permissions do not bind root, but nobody can make a folder inside a file.
            std::env::set_var("HOME", file.path());
            std::env::remove_var("XDG_CACHE_HOME");
            std::env::remove_var("POCL_CACHE_DIR");
        }
        let folder = file.path().join(".cache/pocl");
        let parts = ["PoCL cannot write", folder.to_str().unwrap(), "set POCL_CACHE_DIR"];
        assert_error(Context::open("pocl"), &parts);
        let mut platforms = cvcl::platforms().unwrap();
        if platforms.len() == 1 {
            assert_no_context(&parts);
        }
        platforms.retain(|platform| platform.key == "pocl");
        assert!(matches!(cvcl::select(&platforms, "best"), Err(cvcl::Error::PoclCache { .. })));
    });
}

#[test]
fn a_build_that_pocl_cannot_write_down_is_explained() {
    let folder = tempfile::tempdir().unwrap();
    in_new_process(&[("POCL_CACHE_DIR", folder.path().join("pocl").to_str().unwrap())], || {
        let (ctx, cache) =
            (Context::open("pocl").unwrap(), std::env::var("POCL_CACHE_DIR").unwrap());
        std::fs::remove_dir_all(&cache).unwrap();
        std::fs::write(&cache, "").unwrap();
        assert_error(ctx.program(INVERT).build(), &["PoCL cannot write", &cache]);
    });
}

#[test]
fn a_disabled_device_is_honoured() {
    in_new_process(&[("OPENCV_OPENCL_DEVICE", "disabled")], || {
        assert_no_context(&["OPENCV_OPENCL_DEVICE=disabled"]);
    });
}

#[test]
fn a_disabled_runtime_is_honoured() {
    in_new_process(&[("OPENCV_OPENCL_RUNTIME", "disabled")], || {
        assert_no_context(&["OPENCV_OPENCL_RUNTIME=disabled"]);
    });
}

#[test]
fn a_device_setting_that_matches_nothing_lists_the_devices() {
    in_new_process(&[("OPENCV_OPENCL_DEVICE", ":GPU:abacus")], || {
        assert_no_context(&["OPENCV_OPENCL_DEVICE=:GPU:abacus", "0:0 "]);
    });
}

#[test]
fn a_device_setting_is_honoured() {
    in_new_process(&[("OPENCV_OPENCL_DEVICE", "Portable:CPU:")], || {
        assert_eq!(context().device().kind, DeviceKind::Cpu);
        assert_usable(&context());
    });
}

#[test]
fn without_a_setting_the_best_device_is_bound_silently() {
    if is_child() {
        let ctx = context();
        assert_eq!(ctx.device(), Context::open("best").unwrap().device());
        return assert_usable(&context());
    }
    let printed = wait_for(start_child(&[]));
    let is_the_harness = |line: &&str| line.starts_with("running") || line.starts_with("test ");
    let rest: String = printed.lines().filter(|line| !is_the_harness(line)).collect();
    assert_eq!(rest, "");
}

#[test]
fn an_opened_device_is_opencvs_on_every_thread() {
    in_new_process(&[], || {
        let ctx = Context::open("cpu").unwrap();
        assert_eq!(ctx.device().kind, DeviceKind::Cpu);
        assert_eq!(context().as_raw(), ctx.as_raw());
        assert_eq!(on_new_thread(context).as_raw(), ctx.as_raw());
        on_new_thread(|| assert_usable(&ctx));
        assert_error(Context::open("abacus"), &["`abacus`", "0:0 "]);
    });
}

#[test]
fn a_context_can_be_had_after_opencv_has_settled_for_none() {
    in_new_process(&[("OPENCV_OPENCL_DEVICE", "disabled")], || {
        assert!(!core::use_opencl().unwrap());
        let early = upload(&gray(1));
        let ctx = Context::open("best").unwrap();
        assert_error(invert(&early, &mut UMat::new_def(), &ctx), &["no device buffer"]);

        let repaired = early.try_clone().unwrap();
        let ctx = &ctx;
        let result = on_new_thread(move || {
            assert!(!core::use_opencl().unwrap());
            let mut result = UMat::new_def();
            stall(ctx);
            invert(&repaired, &mut result, ctx).unwrap();
            result
        });
        let compare = move || assert_same(&result, &inverted(&gray(1)), "without a context");
        on_new_thread(compare);
    });
}

#[test]
fn opencl_switched_off_is_an_error_until_it_is_switched_on() {
    in_new_process(&[], || {
        let ctx = context();
        core::set_use_opencl(false).unwrap();
        assert_error(invert(&gray(1), &mut UMat::new_def(), &ctx), &["set_use_opencl(true)"]);
        assert_error(Context::from_opencv(), &["set_use_opencl(true)"]);
        core::set_use_opencl(true).unwrap();
        assert_usable(&ctx);
    });
}

#[test]
fn threads_that_start_together_get_one_context() {
    in_new_process(&[], || {
        let threads = [(); 8].map(|()| std::thread::spawn(|| context().queue().unwrap()));
        let queues = threads.map(|thread| thread.join().unwrap());
        assert!(queues.iter().all(|queue| queue.get() == context().queue().unwrap().get()));
    });
}

/// PoCL compiles a kernel on its own threads as it starts, with a compiler that `exit` tears down.
#[test]
fn a_process_may_exit_with_a_kernel_queued() {
    if is_child() {
        let ctx = context();
        invert(&upload(&gray(1)), &mut UMat::new_def(), &ctx).unwrap();
        let pause = std::env::var("PAUSE_MS").unwrap().parse().unwrap();
        std::thread::sleep(std::time::Duration::from_millis(pause));
        std::process::exit(0);
    }
    let settings = |ms| [("PAUSE_MS", ms), ("POCL_KERNEL_CACHE", "0"), ("CVCL_CACHE_DIR", "off")];
    for child in ["0", "3", "10", "30"].map(|ms| start_child(&settings(ms))) {
        wait_for(child);
    }
}

#[test]
fn work_that_never_ends_delays_the_exit_once_however_many_programs_were_built() {
    const PROGRAMS: u64 = 12;
    if is_child() {
        let ctx = context();
        for n in 0..PROGRAMS {
            ctx.program(INVERT).define("UNUSED", n).build().unwrap();
        }
        let never = cl3::event::create_user_event(ctx.as_raw()).unwrap();
        // SAFETY: the event is live.
        unsafe { ctx.queue().unwrap().enqueue_barrier_with_wait_list(&[never]) }.unwrap();
        println!("at {}", std::time::UNIX_EPOCH.elapsed().unwrap().as_secs());
        std::process::exit(0);
    }
    let printed = wait_for(start_child(&[]));
    let exited: u64 = printed.split_whitespace().last().unwrap().parse().unwrap();
    assert!(std::time::UNIX_EPOCH.elapsed().unwrap().as_secs() < exited + 5 * PROGRAMS / 2);
}
