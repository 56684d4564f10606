//! The caller's buffers and textures, checked and bound for the length of one call.

use std::num::NonZeroU32;

use glow::{HasContext, NativeBuffer, NativeTexture};

use super::current::Current;
use super::state::{Changed, Direction, Setting};
use crate::error::{Error, ImageProblem, Result};
use crate::memory::Shape;
use crate::pixel::{PixelType, ScalarType};

/// For each kind of channel that a texture reports: OpenCV's depth, and the type to transfer.
const CHANNELS: [(u32, ScalarType, u32); 9] = [
    (glow::UNSIGNED_NORMALIZED, ScalarType::UChar, glow::UNSIGNED_BYTE),
    (glow::UNSIGNED_NORMALIZED, ScalarType::UShort, glow::UNSIGNED_SHORT),
    (glow::FLOAT, ScalarType::Half, glow::HALF_FLOAT),
    (glow::FLOAT, ScalarType::Float, glow::FLOAT),
    (glow::UNSIGNED_INT, ScalarType::UChar, glow::UNSIGNED_BYTE),
    (glow::UNSIGNED_INT, ScalarType::UShort, glow::UNSIGNED_SHORT),
    (glow::INT, ScalarType::Char, glow::BYTE),
    (glow::INT, ScalarType::Short, glow::SHORT),
    (glow::INT, ScalarType::Int, glow::INT),
];

pub(super) fn texture_problem(name: u32, problem: impl Into<String>) -> Error {
    ImageProblem::Shape(problem.into()).of(format_args!("OpenGL texture {name}"))
}

pub(super) fn buffer_problem(name: u32, problem: impl Into<String>) -> Error {
    ImageProblem::Shape(problem.into()).of(format_args!("OpenGL buffer {name}"))
}

const UNKNOWN_NAME: &str = "does not exist in this context, or has never been bound";

/// Level 0 of the texture bound to `GL_TEXTURE_2D`.
pub(super) struct BoundTexture<'a> {
    pub shape: Shape,
    pub transfer_type: u32,
    is_integer: bool,
    _binding: Changed<'a>,
}

impl<'a> BoundTexture<'a> {
    pub fn new(current: Current<'a>, name: u32) -> Result<Self> {
        let refuse = |problem: &str| texture_problem(name, problem);
        // SAFETY: the context is current.
        let exists = |name| unsafe { current.api.is_texture(NativeTexture(name)) };
        if !NonZeroU32::new(name).is_some_and(exists) {
            return Err(refuse(UNKNOWN_NAME));
        }
        let binding = current.change(Setting::Texture2D, name);
        current.check("glBindTexture").map_err(|e| refuse(&format!("is no GL_TEXTURE_2D: {e}")))?;
        // SAFETY: the context is current, and each fact is one integer.
        let fact = |of| unsafe { current.api.get_tex_level_parameter_i32(glow::TEXTURE_2D, 0, of) };
        let [cols, rows] = [glow::TEXTURE_WIDTH, glow::TEXTURE_HEIGHT].map(|of| fact(of) as usize);
        if cols == 0 || rows == 0 {
            return Err(refuse("has no storage; call glTexStorage2D or glTexImage2D first"));
        }
        // An unsized format such as GL_RGBA does not tell its depth, but its channels do.
        let bits = [
            glow::TEXTURE_RED_SIZE,
            glow::TEXTURE_GREEN_SIZE,
            glow::TEXTURE_BLUE_SIZE,
            glow::TEXTURE_ALPHA_SIZE,
        ]
        .map(|of| fact(of) as usize);
        let channels = bits.iter().take_while(|&&own| own == bits[0]).count();
        let is_plain =
            fact(glow::TEXTURE_COMPRESSED) == 0 && bits[channels..].iter().all(|&own| own == 0);
        let kind = fact(glow::TEXTURE_RED_TYPE) as u32;
        let known = CHANNELS.iter().find(|row| row.0 == kind && row.1.size() * 8 == bits[0]);
        current.check("glGetTexLevelParameteriv")?;
        let Some(&(_, scalar, transfer_type)) = known.filter(|_| is_plain) else {
            return Err(refuse(&format!(
                "has the format {:#06x}, which matches no OpenCV type; use one such as GL_R8, \
                 GL_RGB16 or GL_RGBA32F",
                fact(glow::TEXTURE_INTERNAL_FORMAT)
            )));
        };
        Ok(Self {
            shape: Shape::new(rows, cols, PixelType { scalar, channels }),
            transfer_type,
            is_integer: matches!(kind, glow::INT | glow::UNSIGNED_INT),
            _binding: binding,
        })
    }

    /// The format of pixels in OpenCV's order, of one to four channels.
    pub fn transfer_format(&self, channels: usize) -> u32 {
        let formats = match self.is_integer {
            true => [glow::RED_INTEGER, glow::RG_INTEGER, glow::BGR_INTEGER, glow::BGRA_INTEGER],
            false => [glow::RED, glow::RG, glow::BGR, glow::BGRA],
        };
        formats[channels - 1]
    }
}

/// An unmapped buffer, bound as the pixel buffer of one direction.
pub(super) struct BoundBuffer<'a> {
    pub current: Current<'a>,
    pub name: u32,
    pub direction: Direction,
    /// At most `i32::MAX`, however large the buffer is.
    pub bytes: usize,
    _binding: Changed<'a>,
}

impl<'a> BoundBuffer<'a> {
    pub fn new(current: Current<'a>, name: u32, direction: Direction) -> Result<Self> {
        // SAFETY: the context is current.
        let exists = |name| unsafe { current.api.is_buffer(NativeBuffer(name)) };
        if !NonZeroU32::new(name).is_some_and(exists) {
            return Err(buffer_problem(name, UNKNOWN_NAME));
        }
        let binding = current.change(Setting::PixelBuffer(direction), name);
        current.check("glBindBuffer")?;
        // SAFETY: the context is current, and each fact is one integer.
        let fact =
            |of| unsafe { current.api.get_buffer_parameter_i32(direction.buffer_target(), of) };
        if fact(glow::BUFFER_MAPPED) != 0 {
            return Err(buffer_problem(name, "is mapped; call glUnmapBuffer first"));
        }
        match fact(glow::BUFFER_SIZE) {
            ..=0 => Err(buffer_problem(name, "has no storage; call glBufferData first")),
            bytes => {
                Ok(Self { current, name, direction, bytes: bytes as usize, _binding: binding })
            }
        }
    }
}
