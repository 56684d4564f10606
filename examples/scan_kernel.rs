//! One module sets up OpenCV's OpenCL context. Another is given only that context, and runs a
//! kernel of its own between two OpenCV calls, with no copy and no `finish`.

fn main() -> anyhow::Result<()> {
    let context = application::opencv_context()?;
    plugin::run(&context)?;
    println!("flip, our kernel and transpose on the device match OpenCV on the CPU");
    Ok(())
}

mod application {
    use opencv::core::{Context, OpenCLExecutionContext};
    use opencv::prelude::*;

    pub fn opencv_context() -> anyhow::Result<Context> {
        // By itself OpenCV only opens GPUs. This gives it the best device of any type.
        println!("device: {}", cvcl::Context::from_opencv()?.device());
        Ok(OpenCLExecutionContext::get_current()?.get_context()?)
    }
}

mod plugin {
    use anyhow::{Result, bail};
    use opencv::core::{self, CV_8UC3, Context, Mat, Scalar, UMat};
    use opencv::prelude::*;

    const SOURCE: &str = include_str!("../kernels/samples/invert.cl");

    pub fn run(context: &Context) -> Result<()> {
        let mut noise = Mat::new_rows_cols_with_default(480, 641, CV_8UC3, Scalar::all(0.0))?;
        core::randu(&mut noise, &Scalar::all(0.0), &Scalar::all(256.0))?;
        let [mut image, mut flipped, mut result] = [(); 3].map(|()| UMat::new_def());
        noise.copy_to(&mut image)?;

        core::flip(&image, &mut flipped, 1)?;
        // SAFETY: `invert` guards x and y and stays inside both images.
        let inverted = unsafe { cvcl::scan_kernel(&flipped, SOURCE, "invert", context)? };
        core::transpose(&inverted, &mut result)?;

        match cvcl::first_difference(&result, &on_cpu(&noise)?, 0.0)? {
            Some(difference) => bail!("the device and the CPU disagree: {difference}"),
            None => Ok(()),
        }
    }

    fn on_cpu(image: &Mat) -> Result<Mat> {
        let [mut flipped, mut inverted, mut result] = [(); 3].map(|()| Mat::default());
        core::flip(image, &mut flipped, 1)?;
        core::bitwise_not_def(&flipped, &mut inverted)?;
        core::transpose(&inverted, &mut result)?;
        Ok(result)
    }
}
