//! Gray, and channel orders.

use opencv::imgproc::{self, ColorConversionCodes};

use crate::ops::prelude::*;

operation! {
    /// `cv::cvtColor` between gray, BGR, RGB, BGRA and RGBA, for 8U, 16U and 32F.
    CvtColor: fn cvt_color / cvt_color_def(src: Source, dst: Output, code: i32)
}

impl Op for CvtColor {
    fn lower(&self, graph: &mut Builder, src: &[Value]) -> Result<Values> {
        let pixel = graph.check(src[0], &[UChar, UShort, Float], 4)?;
        let name = || named::<ColorConversionCodes>(self.code);
        // The other names for these conversions have the same codes.
        let (from_gray, channels, blue) = match self.code {
            imgproc::COLOR_BGR2GRAY | imgproc::COLOR_BGRA2GRAY => (false, 1, 0),
            imgproc::COLOR_RGB2GRAY | imgproc::COLOR_RGBA2GRAY => (false, 1, 2),
            imgproc::COLOR_BGRA2BGR => (false, 3, 0),
            imgproc::COLOR_BGR2RGB | imgproc::COLOR_BGRA2RGB => (false, 3, 2),
            imgproc::COLOR_BGR2BGRA => (false, 4, 0),
            imgproc::COLOR_BGR2RGBA | imgproc::COLOR_BGRA2RGBA => (false, 4, 2),
            imgproc::COLOR_GRAY2BGR => (true, 3, 0),
            imgproc::COLOR_GRAY2BGRA => (true, 4, 0),
            _ => {
                return graph.refuse(format!(
                    "{} is not a conversion between gray, BGR(A) and RGB(A)",
                    name()
                ));
            }
        };
        if if from_gray { pixel.channels != 1 } else { pixel.channels < 3 } {
            let needed = if from_gray { "one channel" } else { "3 or 4 channels" };
            return graph.refuse(format!("{} takes {needed}, not {pixel}", name()));
        }
        let (work, is_float) = (holding(pixel.scalar), pixel.scalar.is_float());
        let function = match channels {
            1 => Function::new(kernel_file!("ops/gray.cl"), work).setting("IS_FLOAT", is_float),
            _ => Function::new(kernel_file!("ops/reorder.cl"), work)
                .number("opaque", if is_float { 1.0 } else { pixel.scalar.range().1 }),
        };
        let step = Step::of_pixels(function.setting("BLUE", blue), PixelType { channels, ..pixel });
        Ok(smallvec![graph.point(step, src)?])
    }
}
