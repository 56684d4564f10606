//! Draws cases, and runs one operation beside OpenCV's on them.

use cvcl::{Context, PixelType};
use fastrand::Rng;
use opencv::core::*;

use crate::support::*;
pub use crate::support::{host_region, is_float};

pub const FILTERED: [i32; 4] = [CV_8U, CV_16U, CV_16S, CV_32F];
pub const CENTRE: Point = Point::new(-1, -1);

pub fn seeded(salt: u64) -> Rng {
    let seed = std::env::var("CVCL_TEST_SEED").map_or(0, |seed| seed.parse::<u64>().unwrap());
    Rng::with_seed(salt + 1000 * seed)
}

pub fn pick<T: Copy>(random: &mut Rng, choices: &[T]) -> T {
    choices[random.usize(..choices.len())]
}

/// One of `depths`, with 1 to 4 channels.
pub fn any_type(random: &mut Rng, depths: &[i32]) -> i32 {
    CV_MAKETYPE(pick(random, depths), pick(random, &[1, 1, 2, 3, 3, 4]))
}

pub fn any_border(random: &mut Rng) -> i32 {
    pick(random, &[BORDER_CONSTANT, BORDER_REPLICATE, BORDER_REFLECT, BORDER_REFLECT_101])
        | pick(random, &[0, 0, BORDER_ISOLATED])
}

/// Lines, specks, and images large enough to have work-groups that meet no edge.
pub fn any_size(random: &mut Rng) -> Size {
    match random.u32(0..8) {
        0 => Size::new(1, random.i32(1..200)),
        1 => Size::new(random.i32(1..5000), 1),
        2 => Size::new(random.i32(1..12), random.i32(1..12)),
        3 => Size::new(random.i32(2000..4500), random.i32(2..20)),
        4 | 5 => Size::new(16 * random.i32(40..70), random.i32(100..260)),
        _ => Size::new(random.i32(600..1100), random.i32(100..260)),
    }
}

/// Where a case's images lie.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Setting {
    Whole,
    /// Source and destination are regions of different images.
    Regions,
    /// The same, as `Mat`s.
    HostRegions,
    /// One region is both, if the types allow.
    InPlace,
}

pub const SETTINGS: [Setting; 4] =
    [Setting::Whole, Setting::Regions, Setting::HostRegions, Setting::InPlace];

/// A source, perhaps within a parent.
pub struct Case {
    pub parent: Mat,
    pub rect: Rect,
    pub setting: Setting,
}

impl Case {
    pub fn new(random: &mut Rng, size: Size, typ: i32, setting: Setting) -> Self {
        let (parent, rect) = placement(random, size, if setting == Setting::Whole { 0 } else { 9 });
        Self { parent: noise(random, parent, typ), rect, setting }
    }

    /// One case in each setting, of any size.
    pub fn some(random: &mut Rng, typ: i32) -> [Self; 4] {
        SETTINGS.map(|setting| {
            let size = any_size(random);
            Self::new(random, size, typ, setting)
        })
    }

    /// Cases that Oclgrind can afford: one aligned, and one not.
    pub fn small(random: &mut Rng, typ: i32) -> [Self; 2] {
        [(Size::new(16, 9), Setting::Whole), (Size::new(13, 6), Setting::Regions)]
            .map(|(size, setting)| Self::new(random, size, typ, setting))
    }

    /// The same, but so tall that Oclgrind's one compute unit gives a 31x31 window two passes.
    pub fn in_two_passes(random: &mut Rng, typ: i32) -> [Self; 2] {
        [(Size::new(16, 21), Setting::Whole), (Size::new(13, 21), Setting::Regions)]
            .map(|(size, setting)| Self::new(random, size, typ, setting))
    }

    /// One case in each setting, so low that two compute units give most wide windows one launch.
    pub fn in_one_launch(random: &mut Rng, typ: i32) -> [Self; 4] {
        SETTINGS.map(|setting| {
            let width = pick(random, &[1, 5, 16, 63, 130, 257]);
            let size = Size::new(width, random.i32(1..=6));
            Self::new(random, size, typ, setting)
        })
    }

    pub fn host(&self) -> Mat {
        host_region(&self.parent, self.rect)
    }

    pub fn device(&self) -> UMat {
        context();
        UMat::copy(&upload(&self.parent).roi(self.rect).unwrap()).unwrap()
    }

    pub fn describe(&self) -> String {
        let pixel = PixelType::new(self.parent.typ()).unwrap();
        format!("{pixel} {:?} {:?} in {:?}", self.setting, self.rect, self.parent.size().unwrap())
    }

    /// Runs ours into a region of noise, checks that nothing around it changed, and gives the
    /// region. The result has the size and type of `like`.
    pub fn run(
        &self,
        like: &Mat,
        on_device: impl Fn(&UMat, &mut UMat, &Context) -> cvcl::Result<()>,
        on_host: impl Fn(&Mat, &mut Mat, &Context) -> cvcl::Result<()>,
    ) -> Mat {
        let (ctx, mut random) = (context(), seeded(self.rect.x as u64));
        let in_place = self.setting == Setting::InPlace
            && (like.typ(), like.size().unwrap()) == (self.parent.typ(), self.rect.size());
        let margin = if self.setting == Setting::Whole { 0 } else { 5 };
        let (size, rect) = placement(&mut random, like.size().unwrap(), margin);
        let (mut before, rect) = match in_place {
            true => (self.parent.clone(), self.rect),
            false => (noise(&mut random, size, like.typ()), rect),
        };
        let fail = |error| panic!("{}: {error}", self.describe());
        let after = if self.setting == Setting::HostRegions {
            let mut dst = host_region(&before, rect);
            on_host(&self.host(), &mut dst, &ctx).unwrap_or_else(fail);
            dst.adjust_roi(margin, margin, margin, margin).unwrap()
        } else {
            let whole = upload(&before);
            let mut dst = UMat::copy(&whole.roi(rect).unwrap()).unwrap();
            let src = if in_place { UMat::copy(&dst).unwrap() } else { self.device() };
            on_device(&src, &mut dst, &ctx).unwrap_or_else(fail);
            download(&whole)
        };
        let result = after.roi(rect).unwrap().clone_pointee();
        result.copy_to(&mut before.roi_mut(rect).unwrap()).unwrap();
        assert_same(&after, &before, &format!("around the destination, {}", self.describe()));
        result
    }
}

/// Our result for a case, with the size and type of `$like`.
macro_rules! ours {
    ($case:expr, $like:expr, |$src:ident, $dst:ident, $ctx:ident| $call:expr) => {
        $case.run($like, |$src, $dst, $ctx| $call.map(drop), |$src, $dst, $ctx| $call.map(drop))
    };
}

/// Ours agrees with OpenCV's on each case, within a tolerance. `$settings` is shown if not.
macro_rules! agree {
    ($cases:expr, $tolerance:expr, $settings:expr, |$src:ident, $dst:ident, $ctx:ident| $ours:expr, $opencv:expr) => {
        for case in $cases.iter() {
            let mut expected = Mat::default();
            let ($src, $dst) = (&case.host(), &mut expected);
            $opencv.unwrap();
            let actual = ours!(case, &expected, |$src, $dst, $ctx| $ours);
            let what = format!("{:?} on {}", $settings, case.describe());
            crate::support::assert_close(&actual, &expected, $tolerance, &what);
        }
    };
}

/// Each value as `f64`, in reading order.
pub fn values(mat: &Mat) -> Vec<f64> {
    let mut wide = Mat::default();
    mat.convert_to_def(&mut wide, CV_64F).unwrap();
    bytemuck::cast_slice(wide.data_bytes().unwrap()).to_vec()
}
