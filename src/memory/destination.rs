//! Where a result goes: into the destination's pixels, into new ones, or nowhere.

use std::fmt::Display;

use opencv::core::{AccessFlag, UMat};
use opencv::prelude::*;

use super::image::{HeaderMut, Image, ImageMut, Input};
use super::job::{DESTINATION, Job};
use super::layout::{Layout, Shape, View};
use crate::error::{Error, ImageProblem, Result};

impl ImageMut<'_> {
    /// Whether a result in new memory would be lost to the caller.
    pub(super) fn is_lent(&self) -> bool {
        self.is_borrowed || self.image().is_view()
    }

    /// Where in the present pixels a result goes, or `None` if it is to get new ones.
    pub(super) fn place_for(&self, shape: Shape, role: &dyn Display) -> Result<Option<Layout>> {
        let image = self.image();
        // As in OpenCV, a 2-D image of the caller's own takes the result's size.
        let keeps_its_size = || (image.dims() > 2 && shape.slices.is_none()) || self.is_lent();
        match image.layout_as(shape) {
            Some(layout) if image.has_size(shape) || keeps_its_size() => Ok(Some(layout)),
            _ if self.is_lent() => Err(self.refusal(&shape, role)),
            _ => Ok(None),
        }
    }

    fn refusal(&self, result: &dyn Display, role: &dyn Display) -> Error {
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

impl<'a> Job<'a> {
    /// An image of this shape, allocated if need be, of which the device will write every pixel.
    pub fn create(
        &mut self,
        mut image: ImageMut<'a>,
        shape: Shape,
        role: &dyn Display,
    ) -> Result<View> {
        let layout = self.make_place(&mut image, shape, role)?;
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
        let layout = self.make_place(&mut image, view.shape(), DESTINATION)?;
        if let HeaderMut::Host(mat) = image.header {
            return self.download(&view, mat);
        }
        let to = self.writable(image, layout, false, DESTINATION)?;
        let from = self.apart_from(view, &to)?;
        self.copy(&from, &to)
    }

    /// Makes the image hold this shape, with undefined pixels if it did not.
    pub fn reshape(
        &self,
        image: &mut ImageMut<'_>,
        shape: Shape,
        role: &dyn Display,
    ) -> Result<()> {
        self.make_place(image, shape, role).map(drop)
    }

    fn make_place(
        &self,
        image: &mut ImageMut<'_>,
        shape: Shape,
        role: &dyn Display,
    ) -> Result<Layout> {
        if let Some(layout) = image.place_for(shape, role)? {
            return Ok(layout);
        }
        self.check_limits(shape, role)?;
        let (sizes, typ) = (shape.sizes(), shape.pixel.typ());
        match &mut image.header {
            HeaderMut::Host(mat) => self.making_room(shape.bytes(), role, || {
                // SAFETY: the device writes every pixel before the caller sees the image.
                Ok(unsafe { mat.create_nd(&sizes, typ) }?)
            })?,
            HeaderMut::Device(umat) => {
                let fresh = self.new_umat(shape, role)?;
                refuse_mapped(umat, role)?;
                **umat = fresh;
            }
        }
        image.image().layout(role)
    }
}

/// Dropping the last header of a mapped image would abort.
pub(super) fn refuse_mapped(umat: &UMat, role: &dyn Display) -> Result<()> {
    umat.handle(AccessFlag::ACCESS_READ).map(drop).map_err(|_| ImageProblem::Mapped.of(role))
}
