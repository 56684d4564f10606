//! What particular drivers, and OpenCV's buffer pool, need beyond the standard.
//!
//! Each item says which fault it avoids, so that it can go when the fault has.

pub(crate) mod nvidia;
pub(crate) mod opencv_pool;
pub(crate) mod pocl;
pub(crate) mod pocl_launch;
pub(crate) mod pocl_queues;
