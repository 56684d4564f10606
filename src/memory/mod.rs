//! `UMat` and `Mat` as OpenCL buffers.

mod buffer;
mod convert;
mod destination;
mod host_copy;
mod image;
mod image2d;
mod in_place;
mod job;
mod layout;
mod mapped;
mod pieces;
mod pinned;
mod record;
mod scratch;
mod shortage;
mod sub_buffers;
mod surroundings;
mod transfer;

pub use buffer::UMatBuffer;
pub use convert::{image_from_mat, mat_from_image};
pub(crate) use host_copy::copy_in_parallel;
pub(crate) use image::{Image, ImageMut};
pub use image::{Input, Output};
pub use image2d::Image2D;
pub use in_place::in_place;
pub(crate) use job::{DESTINATION, Job, SOURCE};
pub(crate) use layout::{Layout, Shape, View};
pub use pinned::PinnedMat;
pub(crate) use surroundings::Surrounded;
