//! Operations as graphs of primitives, and the planning and running of those.
//!
//! An [`Op`] adds primitives to a [`Builder`]. The planner cuts the graph into passes, and a
//! [`Schedule`] runs them. A call in `ops` and a pipeline take this same way, and keep the schedule
//! for as long as their arguments and their images' shapes stay the same.

mod builder;
mod call;
mod execute;
mod explain;
mod key;
mod node;
mod plan;
mod schedule;

pub(crate) use builder::{Builder, Op, Values, expect_inside};
pub(crate) use call::{Inputs, call};
pub(crate) use execute::{Given, Outputs, Role, Run};
pub use explain::Plan;
pub(crate) use key::{Key, Keyed};
pub(crate) use node::{ImageDesc, Origin, Value};
pub(crate) use schedule::Schedule;
