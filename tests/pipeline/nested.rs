//! One small window after another, which a GPU runs in one launch.

use cvcl::Stage;
use fastrand::Rng;
use opencv::core::*;
use opencv::imgproc::*;

use crate::made;
use crate::support::launches::Route;
use crate::support::{assert_same, host_region, noise, placement, upload};

const CENTRE: Point = Point::new(-1, -1);
const BORDERS: [i32; 4] = [BORDER_CONSTANT, BORDER_REPLICATE, BORDER_REFLECT, BORDER_REFLECT_101];
const NESTED: Route = Route { gpu: &["window"], cpu: Some(&["window"; 2]) };

#[derive(Debug, Clone, Copy)]
enum Small {
    Erode(Size, i32),
    Dilate(Size, i32),
    Sum(Size, i32),
    Blur(Size, i32),
    Slope(i32),
}

const FILL: Scalar = Scalar::new(90.0, 10.0, 200.0, 50.0);

impl Small {
    fn stage(self, source: &Stage) -> cvcl::Result<Stage> {
        match self {
            Self::Erode(size, border) | Self::Dilate(size, border) => {
                source.morphology_ex(self.op(), &ones(size), CENTRE, 1, border, FILL)
            }
            Self::Sum(size, border) => source.box_filter(CV_32F, size, CENTRE, false, border),
            Self::Blur(size, border) => source.blur(size, CENTRE, border),
            Self::Slope(border) => source.sobel(CV_16S, 1, 0, 3, 1.0, 0.0, border),
        }
    }

    fn on_host(self, src: &Mat) -> Mat {
        made!(|dst| match self {
            Self::Erode(size, border) | Self::Dilate(size, border) =>
                morphology_ex(src, dst, self.op(), &ones(size), CENTRE, 1, border, FILL),
            Self::Sum(size, border) => box_filter(src, dst, CV_32F, size, CENTRE, false, border),
            Self::Blur(size, border) => blur(src, dst, size, CENTRE, border),
            Self::Slope(border) => sobel(src, dst, CV_16S, 1, 0, 3, 1.0, 0.0, border),
        })
    }

    fn op(self) -> i32 {
        if matches!(self, Self::Erode(..)) { MORPH_ERODE } else { MORPH_DILATE }
    }
}

fn ones(size: Size) -> Mat {
    get_structuring_element_def(MORPH_RECT, size).unwrap()
}

fn check(random: &mut Rng, typ: i32, [first, second]: [Small; 2], sizes: &[(i32, i32)]) {
    let one = Scalar::all(1.0);
    let pipeline =
        crate::pipeline(typ, |input| second.stage(&first.stage(input)?.add_scalar(one)?));
    for (&(width, height), margin) in sizes.iter().zip([0, 5].into_iter().cycle()) {
        let (outer, rect) = placement(random, Size::new(width, height), margin);
        let (parent, mut actual) = (noise(random, outer, typ), UMat::new_def());
        let case = format!("{first:?} then {second:?} on {rect:?} of type {typ}");
        NESTED.assert_taken(&case, || {
            pipeline.run(&upload(&parent).roi(rect).unwrap(), &mut actual).unwrap();
        });
        let between = made!(|dst| add_def(&first.on_host(&host_region(&parent, rect)), &one, dst));
        assert_same(&actual, &second.on_host(&between), &case);
    }
}

#[test]
fn each_window_keeps_its_own_border_across_tiles() {
    let random = &mut Rng::with_seed(11);
    // Tiles are 240 or 120 values by 28 to 32 rows.
    let sizes = [(1, 1), (2, 3), (481, 61), (80, 30), (241, 29), (161, 57), (3, 33)];
    let (three, five) = (Size::new(3, 3), Size::new(5, 5));
    let [constant, replicate, reflect, usual] = BORDERS;
    for (typ, pair) in [
        (CV_8UC1, [Small::Blur(five, constant), Small::Blur(three, usual)]),
        (CV_8UC3, [Small::Blur(Size::new(5, 3), usual), Small::Dilate(five, constant)]),
        (CV_8UC4, [Small::Dilate(three, replicate), Small::Sum(Size::new(5, 4), reflect)]),
        (CV_8UC1, [Small::Slope(reflect), Small::Erode(Size::new(2, 1), usual)]),
        (CV_8UC3, [Small::Sum(three, usual), Small::Erode(Size::new(1, 5), replicate)]),
        (CV_16UC1, [Small::Erode(Size::new(4, 7), constant), Small::Dilate(three, usual)]),
    ] {
        check(random, typ, pair, &sizes);
    }
}

#[test]
fn small_windows_in_turn_equal_opencv() {
    let pair =
        [Small::Blur(Size::new(3, 3), BORDERS[0]), Small::Dilate(Size::new(5, 3), BORDERS[3])];
    check(&mut Rng::with_seed(12), CV_8UC3, pair, &[(83, 31)]);
}
