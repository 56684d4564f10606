//! Where a result goes: into the destination's pixels, into new ones, or nowhere.

use std::fmt::Display;

use opencv::core::{AccessFlag, UMat};
use opencv::prelude::*;

use super::allocate;
use super::image::{HeaderMut, ImageMut, Input};
use super::layout::{Layout, Shape};
use super::queue_ref::QueueRef;
use crate::error::{Error, ImageProblem, Result};
use crate::pixel::PixelType;

impl ImageMut<'_> {
    /// Whether a result in new memory would be lost to the caller.
    pub(super) fn is_lent(&self) -> bool {
        self.is_borrowed || self.image().is_view()
    }

    /// Where in the present pixels a result goes, or `None` if it is to get new ones.
    pub(super) fn place_for(&self, shape: Shape, role: &dyn Display) -> Result<Option<Layout>> {
        if let Some(typ) = self.fixed_type.filter(|&typ| typ != shape.pixel.typ()) {
            let problem = format!(
                "is a Mat_ of {}, whose type is fixed, but the result is {shape}; pass a Mat_ of \
                 that type, or a Mat",
                PixelType::new(typ)?
            );
            return Err(ImageProblem::Shape(problem).of(role));
        }
        let image = self.image();
        // As in OpenCV, a 2-D image of the caller's own takes the result's size.
        let keeps_its_size = || (image.dims() > 2 && shape.slices.is_none()) || self.is_lent();
        match image.layout_as(shape) {
            Some(layout) if image.has_size(shape) || keeps_its_size() => Ok(Some(layout)),
            _ if self.is_lent() => Err(self.refusal(&shape, role)),
            _ => Ok(None),
        }
    }

    /// Where a result goes, once the image has been given new pixels if it needs them.
    pub(super) fn make_place(
        &mut self,
        queue: QueueRef<'_>,
        shape: Shape,
        role: &dyn Display,
    ) -> Result<Layout> {
        if let Some(layout) = self.place_for(shape, role)? {
            return Ok(layout);
        }
        queue.check_limits(shape, role)?;
        let (sizes, typ) = (shape.sizes(), shape.pixel.typ());
        match &mut self.header {
            HeaderMut::Host(mat) => allocate::making_room(queue, shape.bytes(), role, || {
                // SAFETY: the device writes every pixel before the caller sees the image.
                Ok(unsafe { mat.create_nd(&sizes, typ) }?)
            })?,
            HeaderMut::Device(umat) => {
                let fresh = allocate::umat(queue, shape, role)?;
                refuse_mapped(umat, role)?;
                **umat = fresh;
            }
        }
        self.image().layout(role)
    }

    pub(super) fn refusal(&self, result: &dyn Display, role: &dyn Display) -> Error {
        let image = self.image();
        let kind = if image.is_region() { "region" } else { "view of lent memory" };
        let problem = format!(
            "is a {} {kind}, whose size and type are fixed, but the result is {result}; pass one \
             that matches, a continuous array of that type with as many elements, or an image of \
             its own",
            image.description()
        );
        ImageProblem::Shape(problem).of(role)
    }
}

/// Dropping the last header of a mapped image would abort.
pub(super) fn refuse_mapped(umat: &UMat, role: &dyn Display) -> Result<()> {
    umat.handle(AccessFlag::ACCESS_READ).map(drop).map_err(|_| ImageProblem::Mapped.of(role))
}
