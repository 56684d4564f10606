//! An operation with its types and arguments settled: our forms of it beside OpenCV's.

use std::rc::Rc;

use cvcl::ops::{Extremes, ScanAxis, ScanMode, ScanOperator};
use cvcl::{Context, PixelType, Stage};
use fastrand::Rng;
use opencv::core::*;

use super::oracle::Oracle;
use crate::support::{fixtures::mapped, noise};

/// Each form takes the sources and the images to write, and returns any numbers that it finds.
pub type Ours<T> = Rc<dyn Fn(&[&T], &mut [T], &Context) -> cvcl::Result<Vec<f64>>>;
pub type Theirs<T> = Rc<dyn Fn(&[&T], &mut [T]) -> opencv::Result<Vec<f64>>>;
pub type Staged = Rc<dyn Fn(&[&Stage]) -> cvcl::Result<Stage>>;

#[derive(Clone)]
pub struct Call {
    pub name: String,
    pub sources: Vec<Source>,
    /// How many images it writes. They may have any size and type.
    pub outputs: usize,
    pub ours: Ours<UMat>,
    pub ours_on_host: Ours<Mat>,
    pub stage: Option<Staged>,
    pub t_api: Option<Theirs<UMat>>,
    /// OpenCV's call on the CPU, or a plain loop.
    pub mat: Theirs<Mat>,
    pub oracle: Oracle,
    /// Where its last source is zero, the destination keeps its pixels. A new one has zeros.
    pub keeps_unmarked: bool,
}

#[derive(Clone, Copy)]
pub struct Source {
    pub typ: i32,
    /// Makes it, given the first source's size. Otherwise it has that one's size and kind of content.
    pub make: Option<fn(&mut Rng, Size) -> Mat>,
}

impl From<i32> for Source {
    fn from(typ: i32) -> Self {
        Self { typ, make: None }
    }
}

/// It marks about a third of the pixels, with any value but zero.
pub const MASK: Source = Source {
    typ: CV_8UC1,
    make: Some(|random, size| {
        mapped(&noise(random, size, CV_8UC1), |mark: u8| mark.saturating_sub(170))
    }),
};

/// A source, and perhaps a mask.
pub fn optional_mask(typ: i32, is_masked: bool) -> Vec<Source> {
    [typ.into()].into_iter().chain(is_masked.then_some(MASK)).collect()
}

/// The mask among a call's last sources, as `ops` takes it.
pub fn given<'a>(mask: &[&'a impl cvcl::Input]) -> Option<&'a dyn cvcl::ops::AnyInput> {
    mask.first().map(|&mask| mask as _)
}

/// One form of a call. `$sources` is a slice pattern, such as `[src, mask @ ..]`.
macro_rules! form {
    (|$sources:pat_param, [$($dst:ident),*] $(, $ctx:pat_param)?| $call:expr) => {
        std::rc::Rc::new(move |sources, outputs $(, $ctx)?| {
            let ($sources, [$($dst),*]) = (sources, outputs) else {
                unreachable!("a call states its images")
            };
            $call.map(crate::catalogue::call::Numbers::numbers)
        })
    };
}

/// `call!(name(arguments to show), source types, |[sources], [outputs], ctx| ours, OpenCV's)`.
/// Each expression serves for both `UMat`s and `Mat`s. `on_host` before OpenCV's says that it
/// takes only `Mat`s.
macro_rules! call {
    ($name:ident $shown:tt, $types:expr, |$src:pat_param, $dst:tt, $ctx:pat_param| $ours:expr, on_host($theirs:expr) $(,)?) => {{
        let sources: Vec<_> = $types.into_iter().map(crate::catalogue::call::Source::from).collect();
        crate::catalogue::Call {
            name: call!(@name $name $shown, sources),
            sources,
            outputs: call!(@count $dst),
            ours: form!(|$src, $dst, $ctx| $ours),
            ours_on_host: form!(|$src, $dst, $ctx| $ours),
            stage: None,
            t_api: None,
            mat: form!(|$src, $dst| $theirs),
            oracle: Default::default(),
            keeps_unmarked: false,
        }
    }};
    ($name:ident $shown:tt, $types:expr, |$src:pat_param, $dst:tt, $ctx:pat_param| $ours:expr, $theirs:expr $(,)?) => {
        crate::catalogue::Call {
            t_api: Some(form!(|$src, $dst| $theirs)),
            ..call!($name $shown, $types, |$src, $dst, $ctx| $ours, on_host($theirs))
        }
    };
    (@name $name:ident ($($shown:expr),*), $sources:ident) => {
        crate::catalogue::call::describe(stringify!($name), &$sources, &[$(&$shown),*])
    };
    (@count [$($dst:ident),*]) => { <[&str]>::len(&[$(stringify!($dst)),*]) };
}

/// `port!(typ, imgproc::blur(size, anchor, border))`: an operation from one image to another,
/// whose `ops` function and `Stage` method have OpenCV's name and arguments.
macro_rules! port {
    ($typ:expr, $module:ident::$name:ident($($argument:expr),*)) => {
        call!(
            $name($($argument),*),
            [$typ],
            |[src], [dst], ctx| cvcl::ops::$name(src, dst, $($argument,)* ctx),
            $module::$name(src, dst, $($argument),*)
        )
        .staged(move |[src]| src.$name($($argument),*))
    };
}

impl Call {
    /// The `Stage` form. A call that has other than `N` sources, such as a masked one, has none.
    pub fn staged<const N: usize>(
        self,
        stage: impl Fn([&Stage; N]) -> cvcl::Result<Stage> + 'static,
    ) -> Self {
        let stage: Staged = Rc::new(move |sources| stage(sources.try_into().unwrap()));
        Self { stage: (N == self.sources.len()).then_some(stage), ..self }
    }

    /// Names a benchmark row: `label`, then the first source's type.
    pub fn row(self, label: &str) -> Self {
        Self { name: format!("{label} {}", type_name(self.sources[0].typ)), ..self }
    }

    pub fn with_suffix(self, suffix: &str) -> Self {
        Self { name: self.name + suffix, ..self }
    }

    /// Gives one image as both of two sources. OpenCV's call remains the oracle.
    pub fn with_itself(self) -> Self {
        fn ours<T: 'static>(form: Ours<T>) -> Ours<T> {
            Rc::new(move |src, dst, ctx| form(&[src[0]; 2], dst, ctx))
        }
        fn theirs<T: 'static>(form: Theirs<T>) -> Theirs<T> {
            Rc::new(move |src, dst| form(&[src[0]; 2], dst))
        }
        Self {
            sources: self.sources[..1].to_vec(),
            ours: ours(self.ours),
            ours_on_host: ours(self.ours_on_host),
            stage: None,
            t_api: self.t_api.map(theirs),
            mat: theirs(self.mat),
            ..self
        }
    }
}

/// A call's forms each copy what they capture, so what they share lives for good.
pub fn kept<T>(value: T) -> &'static T {
    Box::leak(Box::new(value))
}

/// What an expression needs in order to serve for both kinds of image.
pub trait Image: ToInputArray + ToOutputArray + ToInputOutputArray + Sized {
    fn unallocated() -> Self;
    /// Another header for the same pixels.
    fn shared(&self) -> opencv::Result<Self>;
    /// Whichever of the two is of this kind.
    fn same_kind<'a>(&self, host: &'a Mat, device: &'a UMat) -> &'a Self;
    fn list(&self) -> opencv::Result<impl ToInputArray>;
    fn convert_into(&self, dst: &mut Self, depth: i32) -> opencv::Result<()>;
}

macro_rules! images {
    ($($image:ty: $empty:expr, $share:expr, $index:tt;)*) => {$(
        impl Image for $image {
            fn unallocated() -> Self {
                $empty
            }

            fn shared(&self) -> opencv::Result<Self> {
                $share(self)
            }

            fn same_kind<'a>(&self, host: &'a Mat, device: &'a UMat) -> &'a Self {
                (host, device).$index
            }

            fn list(&self) -> opencv::Result<impl ToInputArray> {
                Ok(Vector::<Self>::from_iter([self.shared()?]))
            }

            fn convert_into(&self, dst: &mut Self, depth: i32) -> opencv::Result<()> {
                self.convert_to_def(dst, depth)
            }
        }
    )*};
}

images! {
    Mat: Mat::default(), |mat: &Mat| mat.input_array()?.get_mat_def(), 0;
    UMat: UMat::new_def(), UMat::copy, 1;
}

/// What a call returns, as a list.
pub trait Numbers {
    fn numbers(self) -> Vec<f64>;
}

/// An argument, as a call's name shows it.
pub trait Shown {
    fn shown(&self) -> String;
}

macro_rules! implement {
    ($trait:ident::$method:ident($receiver:ty) -> $result:ty { $($typ:ty => |$it:pat_param| $body:expr,)* }) => {$(
        impl $trait for $typ {
            fn $method(self: $receiver) -> $result {
                let $it = self;
                $body
            }
        }
    )*};
}

implement!(Numbers::numbers(Self) -> Vec<f64> {
    () => |()| Vec::new(),
    Vec<f64> => |all| all,
    f64 => |number| vec![number],
    i32 => |count| vec![count.into()],
    usize => |count| vec![count as f64],
    Scalar => |scalar| scalar.to_vec(),
    (Scalar, Scalar) => |(first, second)| [first.0, second.0].concat(),
    Option<Extremes> => |found| found.map_or_else(Vec::new, |Extremes { min, max, min_loc, max_loc }| {
        vec![min, max, min_loc.x.into(), min_loc.y.into(), max_loc.x.into(), max_loc.y.into()]
    }),
});

implement!(Shown::shown(&Self) -> String {
    i32 => |number| number.to_string(),
    f64 => |number| format!("{number:?}"),
    bool => |flag| flag.to_string(),
    Size => |size| format!("{}x{}", size.width, size.height),
    Point => |point| format!("({}, {})", point.x, point.y),
    Scalar => |scalar| match *scalar == Scalar::all(scalar[0]) {
        true => format!("all {:?}", scalar[0]),
        false => format!("{:?}", scalar.0),
    },
    &Mat => |mat| format!("{}x{} {}", mat.cols(), mat.rows(), type_name(mat.typ())),
    ScanAxis => |axis| format!("{axis:?}"),
    ScanMode => |mode| format!("{mode:?}"),
    &ScanOperator => |operator| format!("{operator:?}"),
});

pub fn describe(operation: &str, sources: &[Source], arguments: &[&dyn Shown]) -> String {
    let types = sources.iter().map(|source| type_name(source.typ));
    let all: Vec<_> = types.chain(arguments.iter().map(|argument| argument.shown())).collect();
    format!("{operation}({})", all.join(", "))
}

pub fn type_name(typ: i32) -> String {
    PixelType::new(typ).unwrap().to_string()
}

pub fn depth_name(depth: i32) -> String {
    type_name(depth).replace("C1", "")
}
