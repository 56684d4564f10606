//! Arithmetic with a number, in the image's own depth.

use super::operands::additive;
use crate::ops::prelude::*;
use crate::primitives::template::KernelFile;

operation! {
    /// `cv::add` of a number, with saturation. For an integer image the number is rounded first.
    AddScalar: fn add_scalar(src: Source, value: PerChannel, dst: Output)
}

operation! {
    /// `cv::subtract` of a number, with saturation. For an integer image the number is rounded first.
    SubtractScalar: fn subtract_scalar(src: Source, value: PerChannel, dst: Output)
}

operation! {
    /// `cv::multiply` by a number, with saturation. An integer image needs a device with 64F.
    MultiplyScalar: fn multiply_scalar(src: Source, value: PerChannel, dst: Output)
}

operation! {
    /// `cv::divide` by a number, with saturation. An integer image needs a device with 64F, and a
    /// divisor other than zero in each of its channels.
    DivideScalar: fn divide_scalar(src: Source, value: PerChannel, dst: Output)
}

impl Op for AddScalar {
    fn lower(&self, graph: &mut Builder, src: &[Value]) -> Result<Values> {
        Ok(smallvec![additive(
            graph,
            kernel_file!("ops/add.cl"),
            [None, Some(self.value)],
            src,
            -1
        )?])
    }
}

impl Op for SubtractScalar {
    fn lower(&self, graph: &mut Builder, src: &[Value]) -> Result<Values> {
        AddScalar { src: (), value: self.value * -1.0, dst: () }.lower(graph, src)
    }
}

impl Op for MultiplyScalar {
    fn lower(&self, graph: &mut Builder, src: &[Value]) -> Result<Values> {
        scaled(graph, kernel_file!("ops/multiply.cl"), src[0], self.value)
    }
}

impl Op for DivideScalar {
    fn lower(&self, graph: &mut Builder, src: &[Value]) -> Result<Values> {
        let pixel = graph.check(src[0], NUMERIC, 4)?;
        let used = &self.value[..pixel.channels];
        if !pixel.scalar.is_float() && used.contains(&0.0) {
            return graph.refuse(format!("{used:?} would divide {pixel} by zero"));
        }
        scaled(graph, kernel_file!("ops/divide.cl"), src[0], self.value)
    }
}

fn scaled(graph: &mut Builder, file: KernelFile, src: Value, by: Scalar) -> Result<Values> {
    let pixel = graph.check(src, NUMERIC, 4)?;
    if !pixel.scalar.is_float() {
        graph.expect_numbers(&by[..pixel.channels])?;
    }
    let function = Function::new(file, if pixel.scalar == Float { Float } else { Double });
    Ok(smallvec![
        graph.point(
            Step::of_values(function, pixel).per_channel("b", &by[..pixel.channels]),
            &[src]
        )?
    ])
}
