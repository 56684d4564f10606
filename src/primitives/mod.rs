//! The few kinds of kernel that every operation is made of. They know nothing of operations.
//!
//! | Primitive | An operation supplies |
//! |---|---|
//! | [`point`] | a C function of values or whole pixels |
//! | [`gather`] | a C function that gives each result's place in the source |
//! | [`separable`] | weights or a combiner, across and down |
//! | [`stencil`] | a C function of the values around each |
//! | [`reduce`] | the point steps that make its terms, and a combiner |
//! | [`scan`] | an operator |
//! | [`Custom`] | whole kernels |

pub mod access;
pub mod function;
pub mod gather;
pub mod numbers;
pub mod point;
pub mod reduce;
pub mod scan;
pub mod separable;
pub mod stencil;
pub mod template;
pub mod tuning;

use crate::error::Result;
use crate::memory::{Job, View};

/// Work that the planner cannot see into, and so gives a pass of its own.
pub(crate) trait Custom: Send + Sync + 'static {
    /// Writes every pixel of `dst`, which may share pixels with the sources.
    ///
    /// # Safety
    /// The images have the shapes that this was made for.
    unsafe fn run(&self, job: &mut Job<'_>, sources: &[View], dst: &View) -> Result<()>;

    /// The most kernels that it launches, and how often it reads its sources.
    fn launches_and_reads(&self) -> [usize; 2];

    /// Whether it computes in 64F, whatever its images' types.
    fn needs_doubles(&self) -> bool {
        false
    }

    /// Whether it runs a kernel that is not ours.
    fn is_foreign(&self) -> bool {
        false
    }
}
