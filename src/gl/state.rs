//! Changes to the caller's OpenGL state that undo themselves.

use std::num::NonZeroU32;

use glow::{HasContext, NativeBuffer, NativeTexture};

use super::current::Current;

const PACK_INVERT_MESA: u32 = 0x8758;

/// Which way pixels move, as OpenGL sees it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Direction {
    /// Into OpenGL.
    Unpack,
    /// Out of it.
    Pack,
}

impl Direction {
    pub fn buffer_target(self) -> u32 {
        match self {
            Self::Unpack => glow::PIXEL_UNPACK_BUFFER,
            Self::Pack => glow::PIXEL_PACK_BUFFER,
        }
    }
}

/// State that is one integer.
#[derive(Clone, Copy)]
pub(super) enum Setting {
    Texture2D,
    PixelBuffer(Direction),
    PixelStore(u32),
}

/// Puts a setting back when dropped.
#[must_use = "the setting lasts only as long as this does"]
pub(super) struct Changed<'a> {
    current: Current<'a>,
    setting: Setting,
    before: u32,
}

impl<'a> Current<'a> {
    pub fn change(self, setting: Setting, value: u32) -> Changed<'a> {
        let query = match setting {
            Setting::Texture2D => glow::TEXTURE_BINDING_2D,
            Setting::PixelBuffer(Direction::Unpack) => glow::PIXEL_UNPACK_BUFFER_BINDING,
            Setting::PixelBuffer(Direction::Pack) => glow::PIXEL_PACK_BUFFER_BINDING,
            Setting::PixelStore(name) => name,
        };
        // SAFETY: the context is current, and each of these is one integer.
        let before = unsafe { self.api.get_parameter_i32(query) } as u32;
        self.set(setting, value);
        Changed { current: self, setting, before }
    }

    /// Makes transfers take whole images, top row first, with no gaps between rows.
    pub fn use_packed_rows(self, direction: Direction) -> Vec<Changed<'a>> {
        let settings = [
            (glow::UNPACK_ALIGNMENT, glow::PACK_ALIGNMENT, 1),
            (glow::UNPACK_ROW_LENGTH, glow::PACK_ROW_LENGTH, 0),
            (glow::UNPACK_IMAGE_HEIGHT, glow::PACK_IMAGE_HEIGHT, 0),
            (glow::UNPACK_SKIP_PIXELS, glow::PACK_SKIP_PIXELS, 0),
            (glow::UNPACK_SKIP_ROWS, glow::PACK_SKIP_ROWS, 0),
            (glow::UNPACK_SKIP_IMAGES, glow::PACK_SKIP_IMAGES, 0),
            (glow::UNPACK_SWAP_BYTES, glow::PACK_SWAP_BYTES, 0),
        ];
        let packs = direction == Direction::Pack;
        let may_invert = packs && self.api.supported_extensions().contains("GL_MESA_pack_invert");
        let own = settings.map(|(unpack, pack, value)| (if packs { pack } else { unpack }, value));
        let all = own.into_iter().chain(may_invert.then_some((PACK_INVERT_MESA, 0)));
        all.map(|(name, value)| self.change(Setting::PixelStore(name), value)).collect()
    }

    fn set(self, setting: Setting, value: u32) {
        let (api, name) = (self.api, NonZeroU32::new(value));
        // SAFETY: the context is current, and these calls take no pointers.
        unsafe {
            match setting {
                Setting::Texture2D => api.bind_texture(glow::TEXTURE_2D, name.map(NativeTexture)),
                Setting::PixelBuffer(direction) => {
                    api.bind_buffer(direction.buffer_target(), name.map(NativeBuffer));
                }
                Setting::PixelStore(name) => api.pixel_store_i32(name, value as i32),
            }
        }
    }
}

impl Drop for Changed<'_> {
    fn drop(&mut self) {
        self.current.set(self.setting, self.before);
    }
}
