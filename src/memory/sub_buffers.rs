//! Different memory objects over the same device bytes, which OpenCL leaves undefined once one is
//! written.

use std::fmt::Display;
use std::ops::Range;

use cl3::memory::{CL_MEM_ASSOCIATED_MEMOBJECT, CL_MEM_OFFSET, CL_MEM_SIZE};
use opencl3::types::cl_mem;

use crate::context::{Touch, mem_info};
use crate::error::{ImageProblem, Result};

pub(super) fn parent_of(mem: cl_mem) -> Result<Option<cl_mem>> {
    let parent = mem_info(mem, CL_MEM_ASSOCIATED_MEMOBJECT)?.to_ptr() as cl_mem;
    Ok((!parent.is_null()).then_some(parent))
}

/// The buffer that holds `mem`, and its bytes there.
fn place_of(mem: cl_mem) -> Result<(cl_mem, Range<usize>)> {
    let start = mem_info(mem, CL_MEM_OFFSET)?.to_size();
    Ok((parent_of(mem)?.unwrap_or(mem), start..start + mem_info(mem, CL_MEM_SIZE)?.to_size()))
}

pub(super) fn refuse_shared_bytes(
    mem: cl_mem,
    writes: bool,
    earlier: &[Touch],
    role: &dyn Display,
) -> Result<()> {
    let (whole, bytes) = place_of(mem)?;
    for other in earlier.iter().filter(|other| other.mem.0 != mem && (writes || other.writes)) {
        let (others_whole, others) = place_of(other.mem.0)?;
        if whole == others_whole && bytes.start < others.end && others.start < bytes.end {
            let problem = "shares bytes with another argument through a sub-buffer, and one of \
                them is written; wrap the parent once and use regions of it, or copy one";
            return Err(ImageProblem::Shape(problem.into()).of(role));
        }
    }
    Ok(())
}
