//! `UMat` and `Mat` as OpenCL buffers.

mod allocate;
mod buffer;
mod convert;
mod create;
mod destination;
mod direction;
mod host_copy;
mod image;
mod image2d;
mod in_place;
mod job;
mod layout;
mod pinned;
mod pinned_ranges;
mod queue_ref;
mod record;
mod scratch;
mod sub_buffers;
mod surroundings;
mod transfer;
mod view;

pub use buffer::UMatBuffer;
pub use convert::{image_from_mat, mat_from_image};
pub(crate) use host_copy::copy_in_parallel;
pub(crate) use image::{DESTINATION, Image, ImageMut, SOURCE};
pub use image::{Input, Output};
pub use image2d::Image2D;
pub use in_place::in_place;
pub(crate) use job::Job;
pub(crate) use layout::{Layout, Shape};
pub use pinned::PinnedMat;
pub(crate) use surroundings::Surrounded;
pub(crate) use view::{MemRef, View};
