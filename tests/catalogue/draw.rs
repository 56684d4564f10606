//! What a case's generator draws its types and arguments from.

use fastrand::Rng;
use opencv::core::*;

pub const FILTERED: &[i32] = &[CV_8U, CV_16U, CV_16S, CV_32F];
pub const NUMERIC: &[i32] = &[CV_8U, CV_16U, CV_16S, CV_32F, CV_8S, CV_32S, CV_64F];
pub const ANY_CHANNELS: &[i32] = &[1, 1, 2, 3, 3, 4];
pub const CENTRE: Point = Point::new(-1, -1);

/// On both sides of each change of method.
const SIDES: &[i32] = &[1, 2, 3, 3, 5, 8, 9, 10, 16, 17, 31, 64, 101];

pub struct Draw {
    pub random: Rng,
    /// The number of this draw, by which [`each`](Self::each) takes turns.
    pub round: usize,
    /// The type to take, if the operation can.
    pub wanted_type: Option<i32>,
    /// The sizes to choose a window from, if not any.
    pub wanted_windows: Option<&'static [Size]>,
    /// The depths that the generator offered, and whether it asked for a window.
    pub depths: Vec<i32>,
    pub has_window: bool,
}

#[derive(Debug, Clone, Copy)]
pub struct Window {
    pub size: Size,
    pub anchor: Point,
    pub border: i32,
}

impl Window {
    pub const fn centred(size: Size, border: i32) -> Self {
        Self { size, anchor: CENTRE, border }
    }

    pub const fn square(side: i32, border: i32) -> Self {
        Self::centred(Size::new(side, side), border)
    }
}

pub fn pick<T: Copy>(random: &mut Rng, choices: &[T]) -> T {
    choices[random.usize(..choices.len())]
}

impl Draw {
    pub fn new(random: &mut Rng, round: usize) -> Self {
        let (random, depths) = (random.fork(), Vec::new());
        Self { random, round, wanted_type: None, wanted_windows: None, depths, has_window: false }
    }

    /// Any round.
    pub fn any(random: &mut Rng) -> Self {
        let round = random.usize(..1 << 16);
        Self::new(random, round)
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        pick(&mut self.random, choices)
    }

    /// The choices in turn, so that as many draws leave none out.
    pub fn each<T: Copy>(&self, choices: &[T]) -> T {
        choices[self.round % choices.len()]
    }

    /// Each of `depths` in turn, with any of `channels`.
    pub fn typ(&mut self, depths: &[i32], channels: &[i32]) -> i32 {
        self.depths = depths.to_vec();
        let own = CV_MAKETYPE(self.each(depths), self.pick(channels));
        let is_taken = |&typ: &i32| {
            depths.contains(&CV_MAT_DEPTH(typ)) && channels.contains(&((typ >> CV_CN_SHIFT) + 1))
        };
        self.wanted_type.filter(is_taken).unwrap_or(own)
    }

    /// Not `BORDER_WRAP`, which OpenCV's filters refuse.
    pub fn border(&mut self) -> i32 {
        self.pick(&[BORDER_CONSTANT, BORDER_REPLICATE, BORDER_REFLECT, BORDER_REFLECT_101])
            | self.pick(&[0, 0, BORDER_ISOLATED])
    }

    pub fn window(&mut self) -> Window {
        self.has_window = true;
        if let Some(sizes) = self.wanted_windows {
            return Window::centred(self.pick(sizes), self.border());
        }
        let size = Size::new(self.pick(SIDES), self.pick(SIDES));
        let anchor = Point::new(self.random.i32(0..size.width), self.random.i32(0..size.height));
        Window { size, anchor: self.pick(&[CENTRE, anchor]), border: self.border() }
    }

    /// A window's size with odd sides.
    pub fn odd_size(&mut self) -> Size {
        let Size { width, height } = self.window().size;
        Size::new(width | 1, height | 1)
    }
}
