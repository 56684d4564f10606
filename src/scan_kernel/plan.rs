//! What is worked out once for a kernel: how it is bound, and which images it suits.

use std::sync::Arc;

use smallvec::SmallVec;

use super::fit::{self, Fit};
use super::form::{self, Part};
use super::terms::Meaning;
use crate::context::Context;
use crate::error::{Error, Result};
use crate::kernel::{Access, Coverage, Form, SharedKernel};
use crate::memory::Shape;
use crate::pixel::PixelType;
use crate::program::{DataType, Memo, Signature};

pub(super) struct BindingPlan {
    pub parts: Vec<Part>,
    fit: Fit,
    built_for: [Option<PixelType>; 2],
}

/// By program, kernel and the parameters that have values.
type Plans = Memo<(blake3::Hash, usize, SmallVec<[usize; 8]>), BindingPlan>;

pub(super) fn parameter_index(signature: &Signature, name: &str) -> Result<usize> {
    signature.parameters.iter().position(|p| p.name == name).ok_or_else(|| Error::Launch {
        kernel: signature.name.clone(),
        reason: format!("it has no parameter `{name}`: `{signature}`"),
    })
}

impl BindingPlan {
    pub fn cached(ctx: &Context, kernel: &SharedKernel, named: &[&str]) -> Result<Arc<Self>> {
        let mut indices = SmallVec::new();
        for name in named {
            let index = parameter_index(kernel.signature(), name)?;
            if indices.contains(&index) {
                return Err(kernel.refuse(format!("`{name}` is given two values")));
            }
            indices.push(index);
        }
        let key = (kernel.compiled.key, kernel.index, indices);
        ctx.state::<Plans>().get(&key, || Self::new(kernel, named))
    }

    pub fn new(kernel: &SharedKernel, named: &[&str]) -> Result<Self> {
        let signature = kernel.signature();
        let parts = form::recognise(signature, named)
            .map_err(|reason| Error::Signature { signature: signature.to_string(), reason })?;
        let indexing = kernel.indexing();
        let fit = Fit::new(indexing, &meanings(&parts));
        Ok(Self { parts, fit, built_for: indexing.built_for })
    }

    /// What the launch's own checks cannot know: that here `cols` always counts pixels, and that
    /// there is one work-item for each.
    pub fn check(&self, source: Shape, destination: Shape) -> Result<(), String> {
        let images = [("source", source.pixel), ("destination", destination.pixel)];
        for ((role, given), built) in images.into_iter().zip(self.built_for) {
            if let Some(built) = built.filter(|&built| built != given) {
                return Err(format!(
                    "its pixel macros are for a {built} {role}, but this one is {given}; build it \
                     with pixel_macros() for these types"
                ));
            }
        }
        for part in &self.parts {
            let Part::Image { access, form, target, shares_size } = *part else { continue };
            if access == Access::ReadWrite && source != destination {
                return Err(format!(
                    "it works in place, so the destination must be {source} like the source, not {destination}"
                ));
            }
            if shares_size && !source.same_size(destination) {
                return Err(format!(
                    "it takes one size for both images, but they are {source} and {destination}"
                ));
            }
            let pixel = if access == Access::Read { source.pixel } else { destination.pixel };
            let fits = match target {
                // Without a step in bytes, a byte pointer is indexed by pixel.
                DataType::Numeric(ty) if ty.lanes == 1 => {
                    form != Form::Packed || ty.scalar == pixel.scalar
                }
                DataType::Numeric(ty) => ty.lanes == 3 || ty.size() == pixel.size(),
                DataType::Struct(size) => size == pixel.size(),
                DataType::Void | DataType::Unknown => true,
            };
            if !fits {
                let target = if let DataType::Numeric(ty) = target {
                    ty.to_string()
                } else {
                    "a struct".into()
                };
                return Err(format!("its pointer to {target} does not fit {pixel} pixels"));
            }
        }
        self.fit.check(source, destination)
    }

    /// Refuses a new image whose writes show a kernel for smaller pixels where its source did not.
    pub fn judge(&self, coverage: &Coverage, shape: Shape) -> Result<(), String> {
        let Some(bytes) = coverage.assumed_pixel_size else { return Ok(()) };
        let lacks_alpha = shape.pixel.channels == 4 && bytes == 3 * shape.pixel.scalar.size();
        let is_refused =
            if coverage.skips_channels { lacks_alpha } else { !self.fit.explains_gaps() };
        if is_refused { Err(fit::for_smaller_pixels(bytes as f64, 1, shape)) } else { Ok(()) }
    }
}

/// One for each parameter.
fn meanings(parts: &[Part]) -> Vec<Meaning> {
    use Meaning::{Cols, Named, Offset, Pointer, Rows, Step};
    let of_part = |part: &Part| match *part {
        Part::Image { access, form, .. } => {
            let image = usize::from(access != Access::Read);
            [Pointer(image), Step, Offset, Rows(image), Cols(image)][..=form.numbers()].to_vec()
        }
        Part::Size { is_rows, .. } => vec![if is_rows { Rows(1) } else { Cols(1) }],
        Part::Named(_) => vec![Named],
    };
    parts.iter().flat_map(of_part).collect()
}
