//! What is listed, and what can be opened.

use std::fs;
use std::process::Command;

use cvcl::{Context, Error, platforms};
use opencv::core::OpenCLExecutionContext;
use opencv::prelude::*;

use crate::support::fixtures::assert_usable;
use crate::support::process::{in_new_process, is_child, start_child, wait_for};
use crate::support::*;
use crate::{TWO_DEVICES, pocl};

#[test]
fn facts_equal_opencvs_and_print_readably() -> anyhow::Result<()> {
    let ctx = context();
    let (ours, theirs) = (ctx.device(), OpenCLExecutionContext::get_current()?.get_device()?);
    assert_eq!(ours.compute_units as i32, theirs.max_compute_units()?);
    assert_eq!(ours.max_work_group_size, theirs.max_work_group_size()?);
    assert_eq!(ours.local_memory as usize, theirs.local_mem_size()?);
    assert_eq!(
        (ours.images, ours.fp64),
        (theirs.image_support()?, theirs.double_fp_config()? != 0)
    );
    let has = |extension: &str| ours.extensions.iter().any(|own| own == extension);
    assert_eq!(ours.uuid.is_some(), has("cl_khr_device_uuid"));
    assert!(ours.pci_address.is_some() || !has("cl_khr_pci_bus_info"));
    assert!(
        format!("{ours:#}").contains(&format!("\n    driver           {}", ours.driver_version))
    );

    let all = platforms()?;
    let own = all.iter().find(|platform| platform.devices.contains(ours)).unwrap();
    assert_eq!(own.id(), ours.to_opencl3().platform()?);
    assert!(format!("{own:#}").contains(&own.profile) && !own.to_string().contains('\n'));
    Ok(())
}

#[test]
fn every_device_opens_by_each_of_its_selectors() {
    in_new_process(&[TWO_DEVICES], || {
        assert_eq!(pocl().devices.len(), 2);
        for (p, platform) in platforms().unwrap().iter().enumerate() {
            for (d, device) in platform.devices.iter().enumerate() {
                let number = platform.device_offset + d;
                for selector in
                    [format!("{p}:{d}"), format!("{}:{d}", platform.key), number.to_string()]
                {
                    let ctx = Context::open(&selector).unwrap();
                    assert_eq!((ctx.device(), ctx.shared_queue().device()), (device, device));
                    assert_eq!(context(), ctx, "OpenCV is bound to it");
                    assert_eq!(Context::on_device(device).unwrap(), ctx);
                }
                assert_usable(&context());
            }
            let preferred = Context::open(&platform.key).unwrap();
            assert_eq!(Some(preferred.device()), platform.preferred_device());
        }
        assert!(matches!(Context::open("99:0"), Err(Error::UnknownPlatform { .. })));
        assert!(matches!(Context::open("pocl:2"), Err(Error::DeviceNumber { .. })));
        assert!(matches!(Context::open("pocl:gpu"), Err(Error::NoDevice { .. })));
    });
}

#[test]
fn empty_and_broken_platforms_hide_nothing() {
    if is_child() {
        let all = platforms().unwrap();
        let problem = |name| all.iter().find(|own| own.name == name).unwrap().problem.clone();
        assert_eq!(problem("Empty"), None);
        assert!(problem("Broken").unwrap().contains("clGetDeviceIDs failed with CL_OUT_OF_RES"));
        assert!(problem("Mute").unwrap().contains("clGetDeviceInfo"));
        assert_usable(&context());
        assert_eq!(Context::open("faulty,best").unwrap().device(), &pocl().devices[0]);
        assert_error(Context::open("faulty"), &["none on Broken [faulty], broken: clGetDeviceIDs"]);
        let empty = all.iter().find(|own| own.name == "Empty").unwrap();
        return assert_error(Context::on_platform(empty), &["no OpenCL device"]);
    }
    let folder = tempfile::tempdir().unwrap();
    let library = folder.path().join("libfaulty.so");
    let mut rustc = Command::new("rustc");
    rustc.args(["--edition=2024", "--crate-type=cdylib", "tests/devices/faulty_driver.rs", "-o"]);
    assert!(rustc.arg(&library).status().unwrap().success());
    fs::write(folder.path().join("faulty.icd"), library.to_str().unwrap()).unwrap();
    fs::copy("/etc/OpenCL/vendors/pocl.icd", folder.path().join("pocl.icd")).unwrap();
    let vendors = format!("{}/", folder.path().display());
    for order in ["none", "devices"] {
        wait_for(start_child(&[("OCL_ICD_VENDORS", &vendors), ("OCL_ICD_PLATFORM_SORT", order)]));
    }
}
