//! How a caller's images come to a job's device, and results go back.

use std::fmt::Display;

use cl3::memory::{CL_MEM_READ_ONLY, CL_MEM_READ_WRITE, CL_MEM_USE_HOST_PTR};
use opencv::core::{AccessFlag, Mat, UMat};
use opencv::prelude::*;

use super::{Job, Lent, SHARED_HOST_ALIGNMENT};
use crate::context::{Home, Mem};
use crate::device::DeviceKind;
use crate::error::{ImageProblem, Result};
use crate::memory::destination::refuse_mapped;
use crate::memory::direction::Direction;
use crate::memory::image::{DESTINATION, HeaderMut, Image, ImageMut, Input};
use crate::memory::layout::{Layout, Shape};
use crate::memory::surroundings::{Reach, Surrounded};
use crate::memory::transfer::Route;
use crate::memory::view::{MemRef, View};
use crate::pixel::PixelType;

/// A kernel may read its source more than once, and pays for the bus each time.
const READ_IN_PLACE_BYTES: usize = 1 << 20;

impl<'a> Job<'a> {
    pub fn read(&mut self, image: Image<'a>, role: &dyn Display) -> Result<View<'a>> {
        let layout = image.layout(role)?;
        match image {
            Image::Device(umat) => match image.mapped_bytes() {
                Some(bytes) => self.copy_of_mapped(umat, layout, bytes, role),
                None => self.own_buffer(umat, layout, false, role),
            },
            Image::Host(mat) => match self.lend(mat, layout, false, role)? {
                Some(view) => Ok(view),
                // SAFETY: the source is borrowed for `'a`, which the job does not outlast.
                None => unsafe { self.staged(mat, role) },
            },
        }
    }

    /// Reads a 2-D image with up to `margin` columns and rows of its parent on every side.
    pub fn read_surrounded(
        &mut self,
        image: Image<'a>,
        margin: [usize; 2],
        role: &dyn Display,
    ) -> Result<Surrounded<'a>> {
        if !image.is_region() || margin == [0, 0] {
            return Ok(Surrounded::isolated(self.read(image, role)?));
        }
        let layout = image.layout(role)?;
        let Reach { shape, corner, back } = Reach::of(image, &layout, margin, role)?;
        let whole = match image {
            Image::Device(_) => {
                let layout = Layout { shape, offset: layout.offset - back, ..layout };
                layout.check_reach().map_err(|problem| problem.of(role))?;
                View { layout, ..self.read(image, role)? }
            }
            // SAFETY: these pixels lie within the parent, which the region keeps alive for the job.
            // They are only copied, so a thread that writes them changes only the copy's values.
            Image::Host(mat) => unsafe {
                let (data, typ) = (mat.data().sub(back).cast_mut().cast(), shape.pixel.typ());
                let wider = Mat::new_size_with_data_unsafe(shape.size(), typ, data, layout.step)?;
                self.staged(&wider, role)?
            },
        };
        Ok(Surrounded { whole, corner, region: layout.shape })
    }

    /// An image that keeps its pixels wherever the device does not write.
    pub fn update(&mut self, image: ImageMut<'a>, role: &dyn Display) -> Result<View<'a>> {
        let layout = image.image().layout(role)?;
        self.writable(image, layout, true, role)
    }

    /// An image of this shape, allocated if need be, of which the device will write every pixel.
    pub fn create(
        &mut self,
        mut image: ImageMut<'a>,
        shape: Shape,
        role: &dyn Display,
    ) -> Result<View<'a>> {
        let layout = image.make_place(self.queue(), shape, role)?;
        self.writable(image, layout, false, role)
    }

    /// Empties the caller's image.
    pub fn clear(&self, image: ImageMut<'_>) -> Result<()> {
        if image.is_lent() {
            return Err(image.refusal(&"empty", DESTINATION));
        }
        if let Image::Device(umat) = image.image() {
            refuse_mapped(umat, DESTINATION)?;
        }
        image.clear();
        Ok(())
    }

    /// Copies `view` into the caller's image, allocating it if need be.
    pub fn deliver(&mut self, view: View, mut image: ImageMut<'a>) -> Result<()> {
        let layout = image.make_place(self.queue(), view.shape(), DESTINATION)?;
        if let HeaderMut::Host(mat) = image.header {
            return self.transfers().download(&view, mat);
        }
        let to = self.writable(image, layout, false, DESTINATION)?;
        let from = self.apart_from(view, &to)?;
        self.transfers().copy(&from, &to)
    }

    /// Makes the image hold this shape, with undefined pixels if it did not.
    pub fn reshape(
        &self,
        image: &mut ImageMut<'_>,
        shape: Shape,
        role: &dyn Display,
    ) -> Result<()> {
        image.make_place(self.queue(), shape, role).map(drop)
    }

    fn writable(
        &mut self,
        image: ImageMut<'a>,
        layout: Layout,
        keep: bool,
        role: &dyn Display,
    ) -> Result<View<'a>> {
        let mat = match image.header {
            HeaderMut::Device(umat) => return self.own_buffer(umat, layout, true, role),
            HeaderMut::Host(mat) => mat,
        };
        if let Some(view) = self.lend(mat, layout, true, role)? {
            return Ok(view);
        }
        let view = match keep {
            // SAFETY: `downloads` borrows the image until the job ends.
            true => unsafe { self.staged(mat, role) }?,
            false => self.stand_in(mat, layout.shape, Direction::ToHost, role)?,
        };
        self.downloads.push((view, mat));
        Ok(view)
    }

    /// OpenCV maps for writing whatever was asked, so the host has the true pixels and no kernel
    /// may use the buffer. All of it is copied, to keep a region's offset and surroundings.
    fn copy_of_mapped(
        &mut self,
        umat: &UMat,
        layout: Layout,
        bytes: usize,
        role: &dyn Display,
    ) -> Result<View<'a>> {
        let copy = self.scratch.image(Shape::new(1, bytes, PixelType::BYTE), role)?;
        let mapping = umat.get_mat(AccessFlag::ACCESS_READ)?;
        let start = mapping.datastart().cast_mut();
        // SAFETY: the mapping is of the whole buffer, and outlasts the transfer.
        unsafe { self.transfers().transfer(&copy, start, &copy.layout, Direction::ToDevice) }?;
        Ok(View { layout, ..copy })
    }

    /// A `UMat` where it lies.
    pub(in crate::memory) fn own_buffer(
        &mut self,
        umat: &'a UMat,
        layout: Layout,
        writes: bool,
        role: &dyn Display,
    ) -> Result<View<'a>> {
        layout.check_reach().map_err(|problem| problem.of(role))?;
        // Asked anew each time: it uploads pending host changes and marks the host copy stale.
        let access = if writes { AccessFlag::ACCESS_RW } else { AccessFlag::ACCESS_READ };
        let mem = umat.handle(access).map_err(|_| ImageProblem::Mapped.of(role))?;
        if mem.is_null() {
            self.queue().check_limits(layout.shape, role)?;
            return Err(ImageProblem::NoDeviceBuffer.of(role));
        }
        // SAFETY: the image holds its buffer, and is borrowed for `'a`.
        let mem = unsafe { MemRef::from_raw(mem) };
        // A `Mat::get_umat` result writes back when its last reference goes, so we never hold one.
        let is_temporary = self.touch(mem, writes, role)?;
        if self.ctx().pool_is_on()
            && !is_temporary
            && let Some(touch) = self.touches.last_mut()
        {
            touch.keep_alive = Some(UMat::copy(umat)?);
        }
        Ok(self.view(mem, layout))
    }

    /// Lets a CPU device work directly on a `Mat`'s memory, where that is allowed.
    fn lend(
        &mut self,
        mat: &Mat,
        layout: Layout,
        written: bool,
        role: &dyn Display,
    ) -> Result<Option<View<'a>>> {
        self.queue().check_limits(layout.shape, role)?;
        let start = mat.data() as usize;
        let bytes = start..start + layout.end();
        if self.device().kind != DeviceKind::Cpu
            || self.queue().is_across_a_bus()
            || !layout.is_continuous()
            || !start.is_multiple_of(SHARED_HOST_ALIGNMENT)
            || self.lent.iter().any(|lent| lent.meets(&bytes))
        {
            return Ok(None);
        }
        let flags =
            CL_MEM_USE_HOST_PTR | if written { CL_MEM_READ_WRITE } else { CL_MEM_READ_ONLY };
        self.must_wait = true;
        // SAFETY: the `Mat` is borrowed until the job ends, and the job waits for the device.
        let mem = unsafe {
            Mem::create(self.ctx().as_raw(), flags, bytes.len(), mat.data().cast_mut().cast())
        }?;
        // SAFETY: `lent` holds the buffer for as long as the job lives.
        let view = View::new(unsafe { MemRef::from_raw(mem.get()) }, layout.shape.packed());
        self.lent.push(Lent { mem: mem.get(), ours: Some(mem), bytes, written });
        Ok(Some(view))
    }

    /// A copy of `mat` that kernels can use.
    ///
    /// # Safety
    /// Its pixels last until the job ends.
    unsafe fn staged(&mut self, mat: &Mat, role: &dyn Display) -> Result<View<'a>> {
        let layout = Image::Host(mat).layout(role)?;
        let view = self.stand_in(mat, layout.shape, Direction::ToDevice, role)?;
        if self.transfers().route(mat.data(), layout.shape) != Route::Driver {
            return self.transfers().upload(mat, &view).map(|()| view);
        }
        // Should anything here fail, the job ends by waiting for the whole queue.
        let had_to_wait = std::mem::replace(&mut self.must_wait, true);
        // SAFETY: the pixels last until the job ends, and it waits for this event.
        unsafe { self.transfers().start_upload(mat, &view) }?;
        (self.uploaded, self.must_wait) = (Some(self.queue().mark()?), had_to_wait);
        Ok(view)
    }

    /// The scratch image that kernels use in place of `mat`.
    fn stand_in(
        &mut self,
        mat: &Mat,
        shape: Shape,
        direction: Direction,
        role: &dyn Display,
    ) -> Result<View<'a>> {
        let stays_on_host = !self.runs_callers_kernel
            && self.transfers().route(mat.data(), shape) == Route::Mapped
            && (direction == Direction::ToHost || shape.bytes() <= READ_IN_PLACE_BYTES);
        self.scratch.image_in(if stays_on_host { Home::Host } else { Home::Device }, shape, role)
    }
}
