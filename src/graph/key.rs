//! What a schedule is remembered by: arguments and shapes, as words.

use opencv::core::{Point, Scalar, Size};
use smallvec::SmallVec;

use super::node::ImageDesc;
use crate::memory::Shape;

#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(crate) struct Key(SmallVec<[u64; 64]>);

/// A value that can be part of a [`Key`]. Unequal values write different words, and the words of
/// one are never the start of another's.
pub(crate) trait Keyed {
    fn write(&self, key: &mut Key);
}

impl Key {
    pub fn add(&mut self, value: &(impl Keyed + ?Sized)) -> &mut Self {
        value.write(self);
        self
    }
}

macro_rules! keyed {
    ($($type:ty => |$value:ident| [$($word:expr),*];)*) => {$(
        impl Keyed for $type {
            fn write(&self, key: &mut Key) {
                let $value = self;
                $(key.0.push($word as u64);)*
            }
        }
    )*};
}

keyed! {
    bool => |value| [*value];
    u8 => |value| [*value];
    i32 => |value| [*value];
    usize => |value| [*value];
    f32 => |value| [value.to_bits()];
    f64 => |value| [value.to_bits()];
    Size => |size| [size.width, size.height];
    Point => |point| [point.x, point.y];
    Scalar => |own| [own[0].to_bits(), own[1].to_bits(), own[2].to_bits(), own[3].to_bits()];
    Shape => |own| [own.slices.unwrap_or(0), own.rows, own.cols, own.pixel.channels << 8 | own.pixel.scalar as usize];
}

impl Keyed for () {
    fn write(&self, _: &mut Key) {}
}

impl Keyed for ImageDesc {
    fn write(&self, key: &mut Key) {
        key.add(&self.shape).add(&self.is_region);
    }
}

impl<T: Keyed> Keyed for [T] {
    fn write(&self, key: &mut Key) {
        self.iter().fold(key.add(&self.len()), Key::add);
    }
}

impl<T: Keyed> Keyed for Option<T> {
    fn write(&self, key: &mut Key) {
        key.add(self.as_slice());
    }
}
