//! Finds what a typedef or struct in a signature is.
//!
//! OpenCL reports such types by name only, so the unit is compiled once more with a kernel that
//! writes down each type's identity and size.

use std::fmt::Write;
use std::ptr::{null, null_mut};

use opencl3::command_queue::CommandQueue;
use opencl3::kernel::Kernel;
use opencl3::memory::{Buffer, CL_MEM_READ_WRITE, ClMem};
use opencl3::types::CL_BLOCKING;

use super::driver::{self, BuildTarget};
use super::signature::{DataType, Parameter, ParameterKind, Signature};
use crate::context::Context;
use crate::error::{During, Result};
use crate::pixel::{ScalarType, VectorType};

const PROBE: &str = "cvcl_describe_types";

pub(super) fn resolve(ctx: &Context, unit: &str, flags: &str, kernels: &mut [Signature]) {
    let parameters = kernels.iter_mut().flat_map(|kernel| &mut kernel.parameters);
    let mut unknown: Vec<(String, &mut DataType)> = parameters
        .filter_map(|parameter| {
            let spelling = spelling(parameter);
            let ty = parameter.data_type_mut().filter(|ty| **ty == DataType::Unknown)?;
            Some((spelling, ty))
        })
        .collect();
    let mut spellings: Vec<String> = unknown.iter().map(|entry| entry.0.clone()).collect();
    spellings.sort();
    spellings.dedup();
    if spellings.is_empty() {
        return;
    }
    match probe(ctx, unit, flags, &spellings) {
        Ok(types) => {
            for (spelling, ty) in &mut unknown {
                **ty = types[spellings.partition_point(|other| other < spelling)];
            }
        }
        Err(error) => log::warn!("the types {spellings:?} stay unknown: {error}"),
    }
}

/// How to write the value's type, or the pointer's target, in OpenCL C.
fn spelling(parameter: &Parameter) -> String {
    match (parameter.type_name.strip_suffix('*'), parameter.kind) {
        (Some(target), _) => target.into(),
        (None, ParameterKind::Pointer { .. }) => format!("__typeof__(*({})0)", parameter.type_name),
        (None, _) => parameter.type_name.clone(),
    }
}

fn probe(ctx: &Context, unit: &str, flags: &str, spellings: &[String]) -> Result<Vec<DataType>> {
    let has =
        |extension: &str| ctx.devices().iter().all(|d| d.extensions.iter().any(|e| e == extension));
    let candidates: Vec<VectorType> = VectorType::all()
        .filter(|ty| match ty.scalar {
            ScalarType::Double => has("cl_khr_fp64"),
            ScalarType::Half => ty.lanes == 1 || has("cl_khr_fp16"),
            _ => true,
        })
        .collect();

    let mut text = format!("{unit}\n");
    for extension in ["cl_khr_fp64", "cl_khr_fp16"].into_iter().filter(|name| has(name)) {
        let _ = writeln!(text, "#pragma OPENCL EXTENSION {extension} : enable");
    }
    let _ = writeln!(text, "__kernel void {PROBE}(__global int* cvcl_out) {{");
    for (index, spelling) in spellings.iter().enumerate() {
        let _ = write!(text, "cvcl_out[{}] = ", 2 * index);
        for (number, candidate) in candidates.iter().enumerate() {
            let _ =
                write!(text, "__builtin_types_compatible_p({spelling}, {candidate}) ? {number} : ");
        }
        let _ = writeln!(text, "-1;\ncvcl_out[{}] = sizeof({spelling});", 2 * index + 1);
    }
    text.push_str("}\n");

    let answers = run(ctx, &text, flags, 2 * spellings.len())?;
    let describe = |&[number, size]: &[i32; 2]| match candidates.get(number as usize) {
        Some(&ty) => DataType::Numeric(ty),
        None => DataType::Struct(size as usize),
    };
    Ok(answers.as_chunks().0.iter().map(describe).collect())
}

/// Runs the probe on a queue of its own, so that a build never waits for the caller's work.
fn run(ctx: &Context, text: &str, flags: &str, count: usize) -> Result<Vec<i32>> {
    let context = ctx.to_opencl3()?;
    let (program, _) = driver::from_source(ctx, BuildTarget::Context, text, flags)?;
    let kernel = Kernel::create(&program, PROBE).during("clCreateKernel")?;
    let mut answers = vec![0; count];
    // SAFETY: the kernel writes `count` integers, the buffer holds them, and the read blocks.
    unsafe {
        let queue = cl3::command_queue::create_command_queue(ctx.as_raw(), ctx.device().id(), 0);
        let queue = CommandQueue::new(queue.during("clCreateCommandQueue")?, 3);
        let buffer = Buffer::<i32>::create(&context, CL_MEM_READ_WRITE, count, null_mut())
            .during("clCreateBuffer")?;
        kernel.set_arg(0, &buffer.get()).during("clSetKernelArg")?;
        (queue.enqueue_nd_range_kernel(kernel.get(), 1, null(), &1, &1, &[]))
            .during("clEnqueueNDRangeKernel")?;
        (queue.enqueue_read_buffer(&buffer, CL_BLOCKING, 0, &mut answers, &[]))
            .during("clEnqueueReadBuffer")?;
    }
    Ok(answers)
}
