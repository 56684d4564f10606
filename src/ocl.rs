//! Every name of `cv::ocl` that this crate uses.
//!
//! Where OpenCV was built without OpenCL, the `opencv` crate leaves them out. Stand-ins then take
//! their place, so that a program still compiles and can say what is wrong.

use opencl3::types::cl_device_id;

use crate::error::Result;

// A name that is imported by itself hides the same name from a glob.
#[allow(unused_imports)]
pub use absent::*;
opencv::opencv_has_inherent_feature_opencl! {
    pub use opencv::core::{
        Context, Device, OpenCLExecutionContext, Queue, convert_from_buffer, have_opencl, use_opencl,
    };
}

/// OpenCV's traits, and the one with the stand-ins' methods.
pub mod prelude {
    pub use opencv::prelude::*;

    #[allow(unused_imports)]
    pub use super::absent::Methods as _;
}

/// The devices of every platform in the runtime that OpenCV has loaded.
pub fn device_ids() -> Result<Vec<cl_device_id>> {
    opencv::opencv_has_inherent_feature_opencl! {{
        use prelude::*;

        let (mut platforms, mut ids) = (opencv::core::Vector::new(), Vec::new());
        opencv::core::get_platfoms_info(&mut platforms)?;
        for platform in &platforms {
            for index in 0..platform.device_number()? {
                let mut device = Device::default();
                platform.get_device(&mut device, index)?;
                ids.push(device.ptr()?);
            }
        }
        Ok(ids)
    } else {
        Err(crate::Error::OpenCvWithoutOpenCl)
    }}
}

#[allow(dead_code, clippy::new_ret_no_self)]
mod absent {
    use std::convert::Infallible;
    use std::ffi::c_void;

    use opencv::core::UMat;

    use crate::error::{Error, Result};

    /// Stands for every class. It has no values, since all that would make one fails.
    pub struct Absent(Infallible);

    pub type Context = Absent;
    pub type Device = Absent;
    pub type OpenCLExecutionContext = Absent;
    pub type Queue = Absent;

    type Handle = *mut c_void;

    macro_rules! failing {
        ($($($word:ident)+ ($($parameter:tt)*) -> $value:ty;)*) => {$(
            $($word)+ ($($parameter)*) -> Result<$value> {
                Err(Error::OpenCvWithoutOpenCl)
            }
        )*};
    }

    failing! {
        pub fn have_opencl() -> bool;
        pub fn use_opencl() -> bool;
        pub unsafe fn convert_from_buffer(_: Handle, _: usize, _: i32, _: i32, _: i32, _: &mut UMat) -> ();
    }

    pub trait Methods {
        fn copy(other: &Absent) -> Absent {
            match other.0 {}
        }

        failing! {
            fn create(_: &str) -> Context;
            fn create_1(_: &Context, _: &Device, _: &Queue) -> OpenCLExecutionContext;
            fn create_2(_: &Context, _: &Device) -> OpenCLExecutionContext;
            fn from_device(_: &Device) -> Context;
            unsafe fn from_handle(_: Handle) -> Absent;
            fn get_current() -> OpenCLExecutionContext;
            fn get_current_ref() -> OpenCLExecutionContext;
            fn new(_: &Context, _: &Device) -> Queue;

            fn bind(&self) -> ();
            fn clone_with_new_queue_1(&self) -> OpenCLExecutionContext;
            fn device(&self, _: usize) -> Device;
            fn empty(&self) -> bool;
            fn get_context(&self) -> Context;
            fn get_device(&self) -> Device;
            fn get_profiling_queue(&self) -> Queue;
            fn get_queue(&self) -> Queue;
            fn is_amd(&self) -> bool;
            fn is_intel(&self) -> bool;
            fn ndevices(&self) -> usize;
            fn ptr(&self) -> Handle;
            fn use_opencl(&self) -> bool;
            fn version(&self) -> String;
        }
    }

    impl Methods for Absent {}
}

#[cfg(test)]
mod tests {
    use crate::{Context, Env, Error};

    #[test]
    fn every_way_to_a_context_says_whether_opencl_is_absent() {
        let is_absent = super::have_opencl().is_err();
        let platform = &crate::platforms().unwrap()[0];
        let outcomes = [
            Context::from_opencv().err(),
            Context::open("best").err(),
            Context::on_device(&platform.devices[0]).err(),
            Context::on_platform(platform).err(),
            Env::new(&["kernel.cl"], "").err(),
        ];
        for error in outcomes {
            assert_eq!(matches!(error, Some(Error::OpenCvWithoutOpenCl)), is_absent, "{error:?}");
        }
    }
}
