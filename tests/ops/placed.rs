//! Places a call's images, runs it, and holds it to its oracle.

use cvcl::{Pipeline, PixelType, Stage};
use fastrand::Rng;
use opencv::core::*;

use crate::catalogue::Call;
use crate::catalogue::oracle::Results;
use crate::content::Content;
use crate::support::*;

/// The most pixels of a parent on each side of a region.
const MARGIN: i32 = 9;

/// Where a call's images lie.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Setting {
    Whole,
    /// Each is a region of an image of its own.
    Regions,
    /// The same, as `Mat`s.
    HostRegions,
    /// One region is the first source and the first result, if their shapes allow.
    InPlace,
}

pub const SETTINGS: [Setting; 4] =
    [Setting::Whole, Setting::Regions, Setting::HostRegions, Setting::InPlace];

/// Lines, specks, and images large enough to have work-groups that meet no edge.
fn any_size(random: &mut Rng) -> Size {
    match random.u32(0..8) {
        0 => Size::new(1, random.i32(1..200)),
        1 => Size::new(random.i32(1..5000), 1),
        2 => Size::new(random.i32(1..12), random.i32(1..12)),
        3 => Size::new(random.i32(2000..4500), random.i32(2..20)),
        4 | 5 => Size::new(16 * random.i32(40..70), random.i32(100..260)),
        _ => Size::new(random.i32(600..1100), random.i32(100..260)),
    }
}

/// A call's first source, perhaps within a parent. It also decides where the other images lie.
#[derive(Clone)]
pub struct Placed {
    pub parent: Mat,
    pub rect: Rect,
    pub setting: Setting,
    pub content: Content,
}

impl Placed {
    pub fn new(random: &mut Rng, size: Size, typ: i32, setting: Setting) -> Self {
        let (parent, rect) =
            placement(random, size, if setting == Setting::Whole { 0 } else { MARGIN });
        Self { parent: noise(random, parent, typ), rect, setting, content: Content::Noise }
    }

    pub fn whole(parent: Mat) -> Self {
        let rect = Rect::new(0, 0, parent.cols(), parent.rows());
        Self { parent, rect, setting: Setting::Whole, content: Content::Noise }
    }

    /// One in each setting, of any size.
    pub fn some(random: &mut Rng, typ: i32) -> [Self; 4] {
        SETTINGS.map(|setting| {
            let size = any_size(random);
            Self::new(random, size, typ, setting)
        })
    }

    /// Two of this height, which Oclgrind can afford: one aligned, and one not.
    pub fn narrow(random: &mut Rng, typ: i32, height: i32) -> [Self; 2] {
        [(16, Setting::Whole), (13, Setting::Regions)]
            .map(|(width, setting)| Self::new(random, Size::new(width, height), typ, setting))
    }

    pub fn small(random: &mut Rng, typ: i32) -> [Self; 2] {
        Self::narrow(random, typ, 9)
    }

    /// Other pixels in the same place, for which a call needs no other program.
    pub fn holding(&self, content: Content, random: &mut Rng) -> Self {
        let parent = content.image(random, self.parent.size().unwrap(), self.parent.typ());
        Self { parent, content, ..*self }
    }

    pub fn host(&self) -> Mat {
        host_region(&self.parent, self.rect)
    }

    pub fn device(&self) -> UMat {
        UMat::copy(&upload(&self.parent).roi(self.rect).unwrap()).unwrap()
    }

    pub fn describe(&self) -> String {
        let Self { parent, rect: Rect { x, y, width, height }, setting, content } = self;
        let (pixel, cols, rows) =
            (PixelType::new(parent.typ()).unwrap(), parent.cols(), parent.rows());
        format!("{content:?} {pixel}, {setting:?}, {width}x{height} at ({x}, {y}) of {cols}x{rows}")
    }

    /// Seeded by the place alone, so that other contents get the same neighbours.
    fn neighbour(&self, number: usize, size: Size, typ: i32) -> (Self, Rng) {
        let Rect { x, y, width, .. } = self.rect;
        let mut random = seeded((x + 10 * y + 100 * width) as u64 * 16 + number as u64);
        (Self::new(&mut random, size, typ, self.setting), random)
    }

    /// This image, then the call's other sources.
    fn sources(&self, call: &Call) -> Vec<Self> {
        let others = call.sources.iter().enumerate().skip(1).map(|(number, source)| {
            let Some(make) = source.make else {
                let (other, mut random) = self.neighbour(number, self.rect.size(), source.typ);
                return other.holding(self.content, &mut random);
            };
            let made = make(&mut seeded(number as u64), self.rect.size());
            let (mut other, _) = self.neighbour(number, made.size().unwrap(), source.typ);
            made.copy_to(&mut other.parent.roi_mut(other.rect).unwrap()).unwrap();
            other
        });
        [self.clone()].into_iter().chain(others).collect()
    }

    /// Runs ours into noise shaped like `expected`, and checks that nothing around that changed.
    pub fn run(&self, call: &Call, expected: &[Mat]) -> Results {
        let (ctx, sources) = (context(), self.sources(call));
        let shape = (self.parent.typ(), self.rect.size());
        let is_in_place = self.setting == Setting::InPlace
            && expected.first().is_some_and(|first| (first.typ(), first.size().unwrap()) == shape);
        let place = |(number, like): (usize, &Mat)| match number {
            0 if is_in_place => self.clone(),
            // An empty result cannot be a region, and must replace what was there.
            _ if like.empty() => Self::whole(fixtures::gray(0)),
            _ => self.neighbour(8 + number, like.size().unwrap(), like.typ()).0,
        };
        let before: Vec<_> = expected.iter().enumerate().map(place).collect();

        let (numbers, after): (_, Vec<_>) = if self.setting == Setting::HostRegions {
            let inputs: Vec<_> = sources.iter().map(Self::host).collect();
            let mut outputs: Vec<_> = before.iter().map(Self::host).collect();
            let numbers = (call.ours_on_host)(&Vec::from_iter(&inputs), &mut outputs, &ctx);
            (numbers, outputs)
        } else {
            let mut inputs: Vec<_> = sources.iter().map(Self::device).collect();
            let mut outputs: Vec<_> = before.iter().map(Self::device).collect();
            if is_in_place {
                inputs[0] = UMat::copy(&outputs[0]).unwrap();
            }
            let numbers = (call.ours)(&Vec::from_iter(&inputs), &mut outputs, &ctx);
            (numbers, outputs.into_iter().map(download_with_parent).collect())
        };
        let what = format!("{} on {}", call.name, self.describe());
        let numbers = numbers.unwrap_or_else(|error| panic!("{what}: {error}"));
        let mut images: Vec<_> = after.iter().map(|result| result.try_clone().unwrap()).collect();
        if call.keeps_unmarked {
            let mask = sources[sources.len() - 1].host();
            let (mut kept, mut marked) = (before[0].host().try_clone().unwrap(), Mat::default());
            images[0].copy_to_masked(&mut kept, &mask).unwrap();
            assert!(
                kept.data_bytes().unwrap() == images[0].data_bytes().unwrap(),
                "{what} wrote outside its mask"
            );
            images[0].copy_to_masked(&mut marked, &mask).unwrap();
            images[0] = marked;
        }
        for (mut before, mut after) in before.into_iter().zip(after).filter(|pair| !pair.1.empty())
        {
            after.copy_to(&mut before.parent.roi_mut(before.rect).unwrap()).unwrap();
            let parent = after.adjust_roi(MARGIN, MARGIN, MARGIN, MARGIN).unwrap();
            let is_kept = parent.data_bytes().unwrap() == before.parent.data_bytes().unwrap();
            assert!(is_kept, "{what} wrote around its destination");
        }
        Results { images, numbers }
    }

    /// Ours agrees with the oracle.
    #[track_caller]
    pub fn check(&self, call: &Call) {
        self.judge(call, "", |_, expected| self.run(call, &expected.images));
    }

    /// So does a pipeline of the call's stage alone, if it has one.
    #[track_caller]
    pub fn check_stage(&self, call: &Call) {
        let Some(stage) = &call.stage else { return };
        self.judge(call, "the stage ", |sources, expected| {
            let inputs: Vec<_> =
                call.sources.iter().map(|source| Stage::input(source.typ).unwrap()).collect();
            let inputs = Vec::from_iter(&inputs);
            let pipeline = Pipeline::new(&inputs, &stage(&inputs).unwrap(), &context()).unwrap();
            let (images, mut result) =
                (Vec::from_iter(sources.iter().map(Self::device)), UMat::new_def());
            images
                .iter()
                .fold(pipeline.call(), |run, image| run.input(image))
                .run(&mut result)
                .unwrap();
            // A stage gives no numbers.
            Results { images: vec![download(&result)], numbers: expected.numbers.clone() }
        });
    }

    #[track_caller]
    fn judge(&self, call: &Call, form: &str, ours: impl FnOnce(&[Self], &Results) -> Results) {
        let what = format!("{form}{} on {}", call.name, self.describe());
        let sources = self.sources(call);
        let hosts: Vec<_> = sources.iter().map(Self::host).collect();
        let expected = call.expected(&Vec::from_iter(&hosts));
        let expected = expected.unwrap_or_else(|error| panic!("the oracle of {what}: {error}"));
        let actual = ours(&sources, &expected);
        if let Err(error) = call.judge(&hosts[0], &actual, &expected) {
            panic!("{what}: {error}");
        }
    }
}

#[track_caller]
pub fn check_all(call: &Call, sources: &[Placed]) {
    for source in sources {
        source.check(call);
    }
}

fn download_with_parent(mut region: UMat) -> Mat {
    if region.empty() {
        return Mat::default();
    }
    let (mut whole, mut at) = (Size::default(), Point::default());
    region.locate_roi(&mut whole, &mut at).unwrap();
    let rect = Rect::from_point_size(at, region.size().unwrap());
    host_region(&download(&region.adjust_roi(MARGIN, MARGIN, MARGIN, MARGIN).unwrap()), rect)
}
