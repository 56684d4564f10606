//! What test images hold.

use fastrand::Rng;
use opencv::core::*;
use opencv::imgproc;

use crate::catalogue::draw::pick;
use crate::catalogue::plain::range;
use crate::support::{is_float, noise};

/// A common mark for missing data in 32F images.
const NO_DATA: f64 = -3.4e38;

/// Floats lie in -100 to 100, except in a flat image.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Content {
    Noise,
    /// The least of a large window of noise is nearly always the depth's least. Here it is not.
    Smooth,
    /// Noise in a ninth of the range.
    Narrow,
    /// Bytes then take four values, with gaps between them.
    Levels,
    /// Nearly all zeros.
    Sparse,
    /// The ends of the range, their neighbours and zero.
    Extremes,
    /// Noise, with the top of the range in the left two thirds.
    Bright,
    Flat(f64),
}

impl Content {
    /// All but noise and flat images.
    pub const VARIED: [Self; 6] =
        [Self::Smooth, Self::Narrow, Self::Levels, Self::Sparse, Self::Extremes, Self::Bright];

    pub fn flats(typ: i32) -> Vec<Self> {
        let mut all = [&range(CV_MAT_DEPTH(typ))[..], &[20.0]].concat();
        all.extend(is_float(typ).then_some(NO_DATA));
        all.extend((all[0] != 0.0).then_some(0.0));
        all.into_iter().map(Self::Flat).collect()
    }

    pub fn image(self, random: &mut Rng, size: Size, typ: i32) -> Mat {
        let [least, most] = if is_float(typ) { [-100.0, 100.0] } else { range(CV_MAT_DEPTH(typ)) };
        let mut image = noise(random, size, typ);
        let mut change = |change: &mut dyn FnMut(f64) -> f64| {
            through_64f(&mut image, |wide| {
                let all: &mut [f64] = bytemuck::cast_slice_mut(wide.data_bytes_mut().unwrap());
                all.iter_mut().for_each(|value| *value = change(*value));
            });
        };
        match self {
            Self::Noise => {}
            Self::Narrow => change(&mut |value| value / 9.0 + 20.0),
            Self::Levels => change(&mut |value| (value / 100.0).round() * 70.0 + 20.0),
            Self::Sparse => change(&mut |value| if random.u8(..50) == 0 { value } else { 0.0 }),
            Self::Extremes => {
                change(&mut |_| pick(random, &[least, least + 1.0, -0.0, most - 1.0, most]));
            }
            Self::Flat(value) => change(&mut |_| value),
            Self::Smooth => through_64f(&mut image, |wide| {
                imgproc::blur_def(&wide.clone(), wide, Size::new(7, 7)).unwrap();
            }),
            Self::Bright => {
                let left = Rect::new(0, 0, size.width - size.width / 3, size.height);
                image.roi_mut(left).unwrap().set_to_def(&Scalar::all(most)).unwrap();
            }
        }
        image
    }
}

fn through_64f(image: &mut Mat, change: impl FnOnce(&mut Mat)) {
    let (depth, mut wide) = (image.depth(), Mat::default());
    image.convert_to_def(&mut wide, CV_64F).unwrap();
    change(&mut wide);
    wide.convert_to_def(image, depth).unwrap();
}
