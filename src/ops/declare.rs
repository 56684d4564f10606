//! One declaration for an operation's struct, its function, its `_def` form and its stage.

/// ```text
/// operation! {
///     /// The function's documentation.
///     Blur: fn blur / blur_def(src: Source, dst: Output, ksize: Size, border_type: i32 = BORDER_DEFAULT)
/// }
/// ```
///
/// This defines the struct `Blur`, with a field for each parameter, which then implements
/// [`Op`](crate::graph::Op). The images come to its `lower` as inputs, in their order. A function
/// that ends in `-> Type` also needs a method `result(&self, numbers, src)`. One that ends in
/// `, no stage` gets no method on [`Stage`](crate::Stage).
///
/// A parameter has a plain type or one of the kinds that the `@kind` rules list: for each, its type
/// in the function, its type in the stage's method, its field's type, and how those are taken.
macro_rules! operation {
    ($(#[$doc:meta])* $op:ident: fn $name:ident $(/ $def:ident)? ($($parameters:tt)*) $(-> $numbers:ty)? $(, no $stage:ident)?) => {
        operation!(@read [[$(#[$doc])*] $op $name [$($def)?] [$($numbers)?] [$($stage)?]] [] [] $($parameters)*);
    };

    (@read $head:tt $required:tt $optional:tt $name:ident: $kind:ident $(= $default:expr)? $(, $($rest:tt)*)?) => {
        operation!(@kind $kind [$head $required $optional $name [$($default)?] [$($($rest)*)?]]);
    };
    (@kind Source $state:tt) => { operation!(@add $state [&impl $crate::Input] [] [()] source); };
    (@kind Image $state:tt) => { operation!(@add $state [&impl $crate::Input] [&$crate::Stage => stage] [()] source); };
    (@kind Table $state:tt) => {
        operation!(@add $state [&impl $crate::Input] [&impl $crate::Input<Owned = opencv::core::Mat> => constant] [()] table);
    };
    (@kind FirstOperand $state:tt) => {
        operation!(@add $state [&impl $crate::ops::Operand] [] [Option<opencv::core::Scalar>] operand);
    };
    (@kind Operand $state:tt) => {
        operation!(@add $state [&impl $crate::ops::Operand] [&impl $crate::ops::StageOperand => stage_operand] [Option<opencv::core::Scalar>] operand);
    };
    (@kind Mask $state:tt) => { operation!(@add $state [impl $crate::ops::Mask] [Option<&$crate::Stage> => stage_mask] [()] mask); };
    (@kind OptionalMask $state:tt) => { operation!(@add $state [Option<&dyn $crate::ops::AnyInput>] [] [()] optional_mask); };
    (@kind Output $state:tt) => { operation!(@add $state [&mut impl $crate::Output] [] [()] output); };
    (@kind Matrix $state:tt) => {
        operation!(@same $state [&impl $crate::Input<Owned = opencv::core::Mat>] [$crate::ops::take::Matrix] matrix);
    };
    (@kind Element $state:tt) => { operation!(@same $state [impl $crate::ops::Element] [Option<opencv::core::Size>] element); };
    (@kind PerChannel $state:tt) => { operation!(@same $state [impl $crate::ops::PerChannel] [opencv::core::Scalar] per_channel); };
    (@kind ScanOperator $state:tt) => { operation!(@same $state [&$crate::ops::ScanOperator] [$crate::ops::ScanOperator] cloned); };
    (@kind $plain:ident $state:tt) => { operation!(@same $state [$plain] [$plain] plain); };

    (@same $state:tt [$type:ty] $field:tt $take:ident) => { operation!(@add $state [$type] [$type => $take] $field $take); };
    (@add [$head:tt [$($required:tt)*] $optional:tt $name:ident [] [$($rest:tt)*]] $($entry:tt)*) => {
        operation!(@read $head [$($required)* ($name $($entry)*)] $optional $($rest)*);
    };
    (@add [$head:tt $required:tt [$($optional:tt)*] $name:ident [$default:expr] [$($rest:tt)*]] $($entry:tt)*) => {
        operation!(@read $head $required [$($optional)* (($name $($entry)*) $default)] $($rest)*);
    };

    (@read [$docs:tt $op:ident $name:ident $def:tt $numbers:tt $stage:tt] [$($required:tt)*] [$(($optional:tt $default:expr))*]) => {
        operation!(@function $docs $op $name $numbers $($required)* $($optional)*);
        operation!(@function_def $def $name $numbers [$($required)*] $(($optional $default))*);
        operation!(@method $stage $op $name $($required)* $($optional)*);
        operation!(@method_def $stage $def $name [$($required)*] $(($optional $default))*);
    };

    (@function [$($doc:tt)*] $op:ident $name:ident [$($numbers:ty)?] $(($own:ident [$type:ty] $_stage:tt [$field:ty] $take:ident))*) => {
        struct $op {
            $($own: $field,)*
        }

        impl $crate::graph::Keyed for $op {
            fn write(&self, key: &mut $crate::graph::Key) {
                $(key.add(&self.$own);)*
            }
        }

        $($doc)*
        #[track_caller]
        pub fn $name($($own: $type,)* ctx: &impl $crate::AsContext) -> $crate::Result<operation!(@or [$($numbers)?] ())> {
            let mut taken = $crate::ops::take::Taken::new(stringify!($name));
            let op = $op { $($own: $crate::ops::take::$take($own, &mut taken)?,)* };
            let _numbers = $crate::graph::call(stringify!($name), &op, &taken.inputs, taken.outputs, ctx)?;
            Ok(operation!(@or [$(std::convert::identity::<$numbers>(op.result(&_numbers, taken.inputs[0].image)?))?] ()))
        }
    };

    (@function_def [] $($_:tt)*) => {};
    (@function_def [$def:ident] $name:ident [$($numbers:ty)?] [$(($own:ident [$type:ty] $($_rest:tt)*))*] $((($optional:ident $($_more:tt)*) $default:expr))*) => {
        #[doc = concat!("[`", stringify!($name), "`] with OpenCV's defaults.")]
        #[doc = ""]
        $(#[doc = concat!("- `", stringify!($optional), "` is `", stringify!($default), "`.")])*
        #[track_caller]
        pub fn $def($($own: $type,)* ctx: &impl $crate::AsContext) -> $crate::Result<operation!(@or [$($numbers)?] ())> {
            $name($($own,)* $($default,)* ctx)
        }
    };

    (@method [stage] $($_:tt)*) => {};
    (@method [] $op:ident $name:ident $(($own:ident $_call:tt [$($type:ty => $take:ident)?] $($_rest:tt)*))*) => {
        impl $crate::Stage {
            #[doc = concat!("[`ops::", stringify!($name), "`](crate::ops::", stringify!($name), "()) of this stage.")]
            pub fn $name(&self $($(, $own: $type)?)*) -> $crate::Result<Self> {
                let mut taken = $crate::ops::take::Taken::after(stringify!($name), self);
                let op = (|_taken: &mut $crate::ops::take::Taken<'_>| {
                    Ok($op { $($own: operation!(@or [$($crate::ops::take::$take($own, _taken)?)?] Default::default()),)* })
                })(&mut taken);
                Self::of(stringify!($name), taken.stages, op)
            }
        }
    };

    (@method_def [stage] $($_:tt)*) => {};
    (@method_def [] [] $($_:tt)*) => {};
    (@method_def [] [$def:ident] $name:ident [$(($own:ident $_call:tt [$($type:ty => $_take:ident)?] $($_rest:tt)*))*]
        $((($_optional:ident $_type:tt [$($_stage:ty => $take:ident)?] $($_more:tt)*) $default:expr))*) => {
        impl $crate::Stage {
            #[doc = concat!("[`ops::", stringify!($def), "`](crate::ops::", stringify!($def), "()) of this stage.")]
            pub fn $def(&self $($(, $own: $type)?)*) -> $crate::Result<Self> {
                Self::$name(self $($(, operation!(@or [$own] $type))?)* $($(, operation!(@or [$default] $take))?)*)
            }
        }
    };

    (@or [] $($otherwise:tt)*) => { $($otherwise)* };
    (@or [$($first:tt)+] $($_otherwise:tt)*) => { $($first)+ };
}
