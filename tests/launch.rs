//! Every kind of argument and launch size.

mod support;

use anyhow::Result;
use cvcl::{Image2D, Launch};
use fastrand::Rng;
use opencl3::memory::{CL_ADDRESS_CLAMP_TO_EDGE, CL_FILTER_LINEAR, Sampler};
use opencv::core::{
    self, CV_8UC1, CV_8UC3, CV_8UC4, CV_32FC1, CV_32FC4, CV_32SC1, Mat, Range, Size, UMat, Vector,
};
use opencv::prelude::*;
use support::fixtures::*;
use support::*;

const IMAGES: &str = "
    #define XY int x = get_global_id(0), y = get_global_id(1)
    #define IMAGE(name) __global uchar* name, int name##_step, int name##_offset
    #define AT(name) name[name##_offset + y * name##_step + x]

    // Scalars first, four outputs, and names that say nothing.
    __kernel void many(uchar key, IMAGE(out), int h, int w, IMAGE(a), IMAGE(b), int rows, int cols,
                       __global uchar* c, IMAGE(d)) {
        XY;
        AT(a) = AT(out) ^ key;
        AT(b) ^= AT(out);
        c[y * cols + x] = h * w + rows;
        if (x == 0) AT(d) += 1;
    }
    __kernel void flip_bits(__global const uchar* src, __global uchar* dst) {
        int i = get_global_id(0);
        dst[i] = ~src[i];
    }
    __kernel void by_fours(__global uchar4* img, int step, int offset, int rows, int cols) {
        XY;
        if (x < cols) img[(offset + y * step) / 4 + x] ^= (uchar4)255;
    }
    __kernel void words(__global uint* img) { img[get_global_id(0)] ^= 0xffffffffu; }
    __kernel void optional(__global const uchar* mask, __global int* out) { out[0] = mask == 0; }
    __kernel void volume(__global const uchar* src, int src_slice, int src_step, int src_offset,
                         __global uchar* dst, int slice, int step, int offset,
                         int slices, int rows, int cols) {
        XY, z = get_global_id(2);
        if (x < cols && y < rows && z < slices)
            dst[offset + z * slice + y * step + x] =
                ~src[src_offset + z * src_slice + y * src_step + x];
    }
    __kernel void histogram(IMAGE(src), __global int* bins) { XY; atomic_inc(bins + AT(src) / 16); }
    __kernel void count(IMAGE(img)) { XY; AT(img) += 1; }
    __kernel void look_up(IMAGE(img), __constant uchar* table) { XY; AT(img) = table[AT(img)]; }";

#[test]
fn small_images_bind_by_position_in_every_form() -> Result<()> {
    let many = kernel(IMAGES, "many");
    let source = upload(&gray(1));
    let (mut a, mut b, mut d) = (upload(&gray(2)), gray(3), upload(&gray(4)));
    let mut c = upload(&crop(&gray(5), REGION));
    unsafe {
        (many.launch().arg(9u8).read(&source.roi(REGION)?))
            .write_no_size(&mut a.roi_mut(REGION)?)
            .read_write(&mut b.roi_mut(REGION)?)
            .write_ptr(&mut c)
            .read_write_no_size(&mut d.roi_mut(REGION)?)
            .run()?
    };
    let (input, mut xor) = (crop(&gray(1), REGION), Mat::default());
    core::bitwise_xor_def(&input, &crop(&gray(3), REGION), &mut xor)?;
    assert_same(&a, &pasted(&gray(2), &mapped(&input, |v: u8| v ^ 9), REGION), "a");
    assert_same(&b, &pasted(&gray(3), &xor, REGION), "b");
    assert_same(&c, &mapped(&input, |_: u8| 4 * 7 + 4), "c");
    let column = core::Rect { width: 1, ..REGION };
    let counted = mapped(&crop(&gray(4), column), |v: u8| v.wrapping_add(1));
    assert_same(&d, &pasted(&gray(4), &counted, column), "d");
    Ok(())
}

#[test]
fn small_regions_behind_bare_pointers_are_packed_or_refused() -> Result<()> {
    let flip = kernel(IMAGES, "flip_bits");
    let whole_rows = core::Rect::new(0, 2, SIZE.width, 3);
    for region in [REGION, whole_rows] {
        let (source, mut destination) = (upload(&gray(1)), upload(&gray(2)));
        let (from, mut to) = (source.roi(region)?, destination.roi_mut(region)?);
        let global = [region.area() as usize];
        let bare = flip.launch().read_ptr(&from).write_ptr(&mut to).packed().global(global);
        assert_error(unsafe { bare.run() }, &["`src`", "is a region", "parent()", "packed()"]);
        let packed = flip.launch().read_ptr(&from).packed().write_ptr(&mut to).packed();
        unsafe { packed.global(global).run()? };
        let expected = pasted(&gray(2), &inverted(&crop(&gray(1), region)), region);
        assert_same(&destination, &expected, "packed");
    }
    let (host, mut out) = (gray(1), gray(2));
    let from = host.roi(REGION)?;
    let bare = flip.launch().read_ptr(&from).write_ptr(&mut out).global([1]);
    assert_error(unsafe { bare.run() }, &["`src`", "is a region"]);
    Ok(())
}

/// As OpenCV's filters take a region: the parent, with the step and corner as plain numbers.
const CORNERS: &str = "
    #define TAKE(name, space) \
    __kernel void name(space const uchar* src, int step, int2 from, \
                       __global uchar* dst, int dst_step, int2 to) { \
        int x = get_global_id(0), y = get_global_id(1); \
        dst[(to.y + y) * dst_step + to.x + x] = src[(from.y + y) * step + from.x + x]; }
    TAKE(take, __global)
    TAKE(take_constant, __constant)";

fn counting() -> Mat {
    Mat::new_rows_cols_with_data(6, 8, &Vec::from_iter(0..48u8)).unwrap().clone_pointee()
}

#[test]
fn small_regions_behind_bare_pointers_pass_their_parent() -> Result<()> {
    let (from, to) = (core::Rect::new(1, 0, 4, 3), core::Rect::new(3, 2, 4, 3));
    for (name, is_guarded) in [("take", false), ("take", true), ("take_constant", true)] {
        let take = kernel(CORNERS, name);
        // The kernel may also read the parent outside the region.
        for (corner, first_row) in [([1, 0], [1, 2, 3, 4]), ([0, 3], [24, 25, 26, 27])] {
            let (source, mut destination) = (upload(&counting()), upload(&gray(2)));
            let (region, mut target) = (source.roi(from)?, destination.roi_mut(to)?);
            let launch = take.launch().read_ptr(&region).parent().arg(8).arg(corner);
            let launch = launch.write_ptr(&mut target).parent().arg(SIZE.width).arg([3, 2]);
            match is_guarded {
                true => assert_eq!(unsafe { launch.run_guarded()? }[0].unwritten, 0),
                false => unsafe { launch.run()? },
            }
            let taken = crop(&counting(), core::Rect { x: corner[0], y: corner[1], ..from });
            assert_eq!(taken.at_row::<u8>(0)?, first_row);
            assert_same(&destination, &pasted(&gray(2), &taken, to), name);
        }
    }
    Ok(())
}

#[test]
fn small_parents_are_checked() -> Result<()> {
    let take = kernel(CORNERS, "take");
    let (left, right) = (core::Rect::new(0, 1, 4, 3), core::Rect::new(4, 1, 4, 3));
    let (host, mut image) = (counting(), upload(&counting()));
    let alias = UMat::copy(&image)?;
    let (source, mut target) = (alias.roi(left)?, image.roi_mut(right)?);
    macro_rules! launch {
        ($source:expr, $to:expr) => {{
            let launch = take.launch().read_ptr($source).parent().arg(8).arg([0, 1]);
            launch.write_ptr(&mut target).parent().arg(8).arg($to).global([4, 3])
        }};
    }
    unsafe {
        for region in [left, core::Rect::new(0, 1, 8, 3)] {
            let region = host.roi(region)?;
            assert_error(launch!(&region, [4, 1]).run(), &["region of a Mat", "UMat"]);
        }
        assert_error(launch!(&source, [4, 1]).run(), &["share a parent", "allow_overlap()"]);
        assert_error(launch!(&host, [3, 1]).run_guarded(), &["`dst`", "stray write at (-1, 0)"]);
        launch!(&source, [4, 1]).allow_overlap().run_guarded()?;
        assert_error(take.launch().read(&host).parent().run(), &["parent() follows"]);
    }
    assert_same(&alias, &pasted(&host, &crop(&host, left), right), "within one parent");
    Ok(())
}

#[test]
fn small_images_are_scaled_and_reinterpreted() -> Result<()> {
    let (colour, mut result) = (sample(1, CV_8UC3), upload(&sample(2, CV_8UC3)));
    let invert = kernel(INVERT, "invert");
    unsafe { invert.launch().read_no_size(&colour).write(&mut result).scale(3, 1).run()? };
    assert_same(&result, &inverted(&colour), "wscale");

    let wide = noise(&mut Rng::with_seed(1), Size::new(8, 3), CV_8UC3);
    let mut image = upload(&wide);
    unsafe { kernel(IMAGES, "by_fours").launch().read_write(&mut image).scale(3, 4).run()? };
    assert_same(&image, &inverted(&wide), "iwscale");
    let words = kernel(IMAGES, "words");
    unsafe { words.launch().read_write_ptr(&mut image).reinterpret().global([18]).run()? };
    assert_same(&image, &wide, "as words");
    Ok(())
}

#[test]
fn small_empty_images_and_null_are_null_pointers() -> Result<()> {
    let (ctx, optional) = (context(), kernel(IMAGES, "optional"));
    for (mask, is_null) in [(None, 1), (Some(upload(&gray(1))), 0), (Some(UMat::new_def()), 1)] {
        let mut answer = buffer_of(&[7], &ctx);
        let launch = match &mask {
            Some(mask) => optional.launch().read_ptr(mask),
            None => optional.launch().null(),
        };
        unsafe { launch.buffer_mut(&mut answer).global([1]).run()? };
        assert_eq!(read_buffer(&answer, 1, &ctx), [is_null]);
    }
    Ok(())
}

#[test]
fn small_3d_arrays_and_their_regions_are_bound() -> Result<()> {
    let volume = kernel(IMAGES, "volume");
    let array = |seed| {
        let mut array = Mat::new_nd_with_default(&[4, 5, 6], CV_8UC1, 0.into()).unwrap();
        Rng::with_seed(seed).fill(array.data_bytes_mut().unwrap());
        array
    };
    let inner = Vector::from_iter([Range::new(1, 3)?, Range::new(1, 5)?, Range::new(2, 5)?]);
    let (source, mut expected) = (array(1), array(2));
    inverted(&source).ranges(&inner)?.copy_to(&mut expected.ranges_mut(&inner)?)?;

    let (device_source, mut on_host, mut on_device) =
        (upload(&source), array(2), upload(&array(2)));
    unsafe {
        let (from, mut to) = (device_source.ranges(&inner)?, on_host.ranges_mut(&inner)?);
        volume.launch().read_no_size(&from).write(&mut to).run()?;
        let (from, mut to) = (source.ranges(&inner)?, on_device.ranges_mut(&inner)?);
        volume.launch().read_no_size(&from).write(&mut to).run_guarded()?;
    }
    assert_eq!(on_host.data_bytes()?, expected.data_bytes()?);
    assert_eq!(download(&on_device).data_bytes()?, expected.data_bytes()?);
    Ok(())
}

#[test]
fn small_histograms_need_an_explicit_size() -> Result<()> {
    let (ctx, histogram, image) = (context(), kernel(IMAGES, "histogram"), gray(1));
    let mut bins = ctx.zeros(Size::new(16, 1), CV_32SC1)?;
    let unsized_launch = histogram.launch().read_no_size(&image).read_write_ptr(&mut bins);
    assert_error(unsafe { unsized_launch.run() }, &["call global()"]);
    unsafe {
        histogram.launch().read_no_size(&image).read_write_ptr(&mut bins).global([13, 7]).run()?
    };
    let mut expected = [0; 16];
    image.data_bytes()?.iter().for_each(|value| expected[usize::from(value / 16)] += 1);
    assert_eq!(download(&bins).data_typed::<i32>()?, expected);
    Ok(())
}

#[test]
fn small_constant_tables_follow_their_values() -> Result<()> {
    let (ctx, look_up) = (context(), kernel(IMAGES, "look_up"));
    // Leaves a scratch buffer larger than a `__constant` one may be, for the tables to be given.
    let side = (ctx.device().max_constant_buffer as f64).sqrt().min(2000.0) as i32 + 2;
    let large = Mat::new_rows_cols_with_default(side, side, CV_8UC1, 0.into())?;
    let _worker = ctx.worker()?;
    cvcl::ops::copy(
        &large.roi(core::Rect::new(1, 1, side - 1, side - 1))?,
        &mut Mat::default(),
        &ctx,
    )?;
    for key in [1u8, 1, 2, 1] {
        let table: Vec<u8> = (0..=255).map(|value| value ^ key).collect();
        let (as_mat, mut image) = (Mat::from_slice(&table)?, upload(&gray(1)));
        unsafe { look_up.launch().read_write_no_size(&mut image).constant(&table).run()? };
        assert_same(&image, &mapped(&gray(1), |value: u8| value ^ key), "a slice");
        unsafe { look_up.launch().read_write_no_size(&mut image).read_ptr(&as_mat).run_guarded()? };
        assert_same(&image, &gray(1), "a Mat");
    }
    Ok(())
}

#[test]
fn large_odd_sizes_run_each_pixel_once() -> Result<()> {
    let (ctx, count) = (context(), kernel(IMAGES, "count"));
    for size in [(1021, 67), (1031, 256), (65_537, 1), (1, 65_537), (127, 521), (1024, 64)] {
        let mut image = ctx.zeros(size.into(), CV_8UC1)?;
        unsafe { count.launch().read_write_no_size(&mut image).run()? };
        unsafe { count.launch().read_write_no_size(&mut image).run_timed()? };
        assert!(download(&image).data_bytes()?.iter().all(|&count| count == 2), "{size:?}");
    }
    Ok(())
}

#[test]
fn small_launches_give_events_and_timings() -> Result<()> {
    let (invert, source) = (kernel(INVERT, "invert"), upload(&gray(1)));
    let (mut once, mut twice) = (upload(&gray(2)), gray(2));
    let event = unsafe { invert.launch().read_no_size(&source).write(&mut once).run_with_event()? };
    event.wait()?;
    assert!(event.is_complete()?);
    let timings = unsafe { invert.launch().read_no_size(&once).write(&mut twice).run_timed()? };
    assert!(!timings.running.is_zero());
    assert_same(&twice, &gray(1), "inverted twice");
    Ok(())
}

#[test]
fn small_launches_have_exactly_the_sizes_asked_for() -> Result<()> {
    const SOURCE: &str = "
        #define REPORT if (!(get_global_id(0) | get_global_id(1) | get_global_id(2))) \
            for (int i = 0; i < 3; i++) \
                { out[i] = get_global_size(i); out[3 + i] = get_local_size(i); }
        __kernel void any_group(__global int* out, int step, int offset) { REPORT }
        __kernel __attribute__((reqd_work_group_size(4, 2, 1)))
        void fixed_group(__global int* out, int step, int offset) { REPORT }";
    type Adjust = fn(Launch<'_>) -> Launch<'_>;
    let cases: [(&str, Adjust, &[i32]); 9] = [
        ("any_group", |launch| launch, &[13, 7, 1]),
        ("any_group", |launch| launch.global([5]), &[5, 1, 1]),
        ("any_group", |launch| launch.global([4, 3, 2]).local([2, 3, 1]), &[4, 3, 2, 2, 3, 1]),
        ("any_group", |launch| launch.round_up(), &[256, 8, 1]),
        ("any_group", |launch| launch.global([65]).round_up(), &[128, 1, 1]),
        ("any_group", |launch| launch.global([9, 1, 2]).round_up(), &[16, 1, 4]),
        ("any_group", |launch| launch.local([8, 4]).round_up(), &[16, 8, 1, 8, 4, 1]),
        ("fixed_group", |launch| launch.round_up(), &[16, 8, 1, 4, 2, 1]),
        ("fixed_group", |launch| launch.global([8, 2]), &[8, 2, 1, 4, 2, 1]),
    ];
    for (name, adjust, expected) in cases {
        let (kernel, mut report) = (kernel(SOURCE, name), sample(1, CV_32SC1));
        unsafe { adjust(kernel.launch().write_no_size(&mut report)).run()? };
        assert_eq!(&report.data_typed::<i32>()?[..expected.len()], expected);
    }
    Ok(())
}

#[test]
fn small_kernels_may_have_54_parameters() -> Result<()> {
    let parameters: String = (0..53).map(|n| format!("int p{n}, ")).collect();
    let stores: String = (0..53).map(|n| format!("out[{n}] = p{n};")).collect();
    let source = format!("__kernel void wide({parameters}__global int* out) {{ {stores} }}");
    let (ctx, wide) = (context(), kernel(&source, "wide"));
    let mut out = buffer_of(&[0; 53], &ctx);
    for first in [100, 100, -7] {
        let launch = (first..first + 53).fold(wide.launch(), Launch::arg);
        unsafe { launch.buffer_mut(&mut out).global([1]).run()? };
        assert_eq!(read_buffer(&out, 53, &ctx), Vec::from_iter(first..first + 53));
    }
    Ok(())
}

#[test]
fn small_values_of_every_scalar_and_vector_type_arrive() -> Result<()> {
    const SOURCE: &str = "
        #pragma OPENCL EXTENSION cl_khr_fp64 : enable
        #define ECHO(T) __kernel void echo_##T(T a, T##2 b, T##3 c, T##4 d, T##8 e, T##16 f, \
                                               __global T* out) { \
            out[0] = a; vstore2(b, 0, out + 1); vstore3(c, 0, out + 3); vstore4(d, 0, out + 6); \
            vstore8(e, 0, out + 10); vstore16(f, 0, out + 18); }
        ECHO(uchar) ECHO(char) ECHO(ushort) ECHO(short) ECHO(uint) ECHO(int)
        ECHO(ulong) ECHO(long) ECHO(float) ECHO(double)";
    let ctx = context();
    macro_rules! echo {
        ($($name:literal $rust:ty),*) => {$({
            let values: [$rust; 34] = std::array::from_fn(|n| <$rust>::MAX / (n + 1) as $rust);
            let echo = kernel(SOURCE, concat!("echo_", $name));
            let mut out = buffer_of(&[0 as $rust; 34], &ctx);
            let launch = (echo.launch().arg(values[0]))
                .arg(<[$rust; 2]>::try_from(&values[1..3])?)
                .arg(<[$rust; 3]>::try_from(&values[3..6])?)
                .arg(<[$rust; 4]>::try_from(&values[6..10])?)
                .arg(<[$rust; 8]>::try_from(&values[10..18])?)
                .arg(<[$rust; 16]>::try_from(&values[18..])?);
            unsafe { launch.buffer_mut(&mut out).global([1]).run()? };
            assert_eq!(read_buffer(&out, 34, &ctx), values);
        })*};
    }
    echo!("uchar" u8, "char" i8, "ushort" u16, "short" i16, "uint" u32, "int" i32);
    echo!("ulong" u64, "long" i64, "float" f32, "double" f64);
    Ok(())
}

/// PoCL renames them. Other compilers may not let a kernel have such a name at all.
#[test]
fn names_may_be_those_of_built_in_functions() {
    const SOURCE: &str = "
        __kernel void rotate(__global int* length, int step, int _cl_mine) { *length = step; }";
    process::in_new_process(&[("OPENCV_OPENCL_DEVICE", "Portable:CPU:")], || {
        let (ctx, rotate) = (context(), kernel(SOURCE, "rotate"));
        let signature = rotate.signature().to_string();
        assert_eq!(signature, "rotate(__global int* length, int step, int _cl_mine)");
        assert_eq!(rotate.to_opencl3().unwrap().num_args().unwrap(), 3);
        let mut out = buffer_of(&[0], &ctx);
        unsafe { rotate.launch().buffer_mut(&mut out).arg(5).arg(0).global([1]).run() }.unwrap();
        assert_eq!(read_buffer(&out, 1, &ctx), [5]);
    });
}

#[repr(C)]
#[derive(Debug, Clone, Copy, PartialEq, bytemuck::Pod, bytemuck::Zeroable)]
struct Levels {
    gain: f32,
    bias: i32,
}

impl cvcl::KernelData for Levels {}

#[test]
fn small_typedefs_and_structs_are_seen_through() -> Result<()> {
    const SOURCE: &str = "
        typedef float real;
        typedef real scalar;
        typedef float2 pair;
        typedef __global const float* input;
        typedef __global real* output;
        typedef struct { float gain; int bias; } levels;
        struct tagged { float gain; int bias; };
        typedef enum { FIRST, SECOND } choice;
        __kernel void typed(input in, output out, scalar a, pair b, levels c, struct tagged d,
                            __constant levels* e, __global levels* f, unsigned char g, choice h) {
            out[0] = in[0] + a + b.y + c.gain + d.bias + e[1].gain + g + h;
            f[0] = c;
        }";
    let (ctx, typed) = (context(), kernel(SOURCE, "typed"));
    let levels = |gain, bias| Levels { gain, bias };
    let (input, table) = (buffer_of(&[1f32], &ctx), [levels(0.0, 0), levels(32.0, 0)]);
    let (mut sum, mut echo) = (buffer_of(&[0f32], &ctx), buffer_of(&[levels(0.0, 0)], &ctx));
    let launch = typed.launch().buffer(&input).buffer_mut(&mut sum).arg(2f32).arg([0f32, 4.0]);
    let launch = launch.arg(levels(8.0, 5)).arg(levels(0.0, 16)).constant(&table);
    unsafe { launch.buffer_mut(&mut echo).arg(64u8).arg(1u32).global([1]).run()? };
    assert_eq!(read_buffer(&sum, 1, &ctx), [128.0]);
    assert_eq!(read_buffer(&echo, 1, &ctx), [levels(8.0, 5)]);
    Ok(())
}

#[test]
fn small_local_memory_is_shared_by_a_group() -> Result<()> {
    const SOURCE: &str = "
        __kernel void reverse(__global int* values, __local int* tile) {
            int i = get_local_id(0);
            tile[i] = values[get_global_id(0)];
            barrier(CLK_LOCAL_MEM_FENCE);
            values[get_global_id(0)] = tile[get_local_size(0) - 1 - i];
        }";
    let (ctx, reverse) = (context(), kernel(SOURCE, "reverse"));
    let mut values = buffer_of(&[1, 2, 3, 4, 5, 6], &ctx);
    let launch = reverse.launch().buffer_mut(&mut values).local_memory::<i32>(3);
    unsafe { launch.global([6]).local([3]).run()? };
    assert_eq!(read_buffer(&values, 6, &ctx), [3, 2, 1, 6, 5, 4]);
    Ok(())
}

const TEXTURES: &str = "
    __kernel void invert(__read_only image2d_t src, __write_only image2d_t dst) {
        const sampler_t nearest =
            CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_NONE | CLK_FILTER_NEAREST;
        int2 at = (int2)(get_global_id(0), get_global_id(1));
        write_imageui(dst, at, 255 - read_imageui(src, nearest, at));
    }
    __kernel void between(__read_only image2d_t src, sampler_t sampler, __global float4* dst) {
        int x = get_global_id(0), y = get_global_id(1);
        float2 at = (float2)(x + 1, y + 0.5f);
        dst[y * get_image_width(src) + x] = 255 * read_imagef(src, sampler, at);
    }";

#[test]
fn small_image2ds_are_reused_across_frames() -> Result<()> {
    let (ctx, invert) = (context(), kernel(TEXTURES, "invert"));
    let [mut input, mut output] =
        [(); 2].map(|()| Image2D::new(REGION.size(), CV_8UC4, &ctx).unwrap());
    let mut whole = Mat::default();
    output.download(&mut whole)?;
    assert_eq!(whole.data_bytes()?, [0; 7 * 4 * 4]);
    for seed in 1..4 {
        let (frame, background) = (sample(seed, CV_8UC4), sample(9, CV_8UC4));
        let mut result = upload(&background);
        input.upload(&upload(&frame).roi(REGION)?)?;
        unsafe { invert.launch().image2d(&input).image2d_mut(&mut output).run()? };
        output.download(&mut result.roi_mut(REGION)?)?;
        assert_same(
            &result,
            &pasted(&background, &inverted(&crop(&frame, REGION)), REGION),
            "frame",
        );
    }
    assert_error(input.upload(&gray(1)), &["13x7 8UC1", "7x4 8UC4"]);
    assert_error(Image2D::new(SIZE, CV_8UC3, &ctx), &["8UC3", "none has three"]);
    assert_error(Image2D::normalized(SIZE, CV_32FC1, &ctx), &["normalized", "32FC1"]);
    assert_error(Image2D::new(Size::new(1 << 24, 1), CV_8UC4, &ctx), &["past the device's limit"]);
    Ok(())
}

#[test]
fn small_samplers_filter_normalized_images() -> Result<()> {
    let (ctx, between, frame) = (context(), kernel(TEXTURES, "between"), sample(1, CV_8UC4));
    let mut texture = Image2D::normalized(SIZE, CV_8UC4, &ctx)?;
    texture.upload(&frame)?;
    #[allow(deprecated)]
    let sampler =
        Sampler::create(&ctx.to_opencl3()?, 0, CL_ADDRESS_CLAMP_TO_EDGE, CL_FILTER_LINEAR)?;
    let mut result = ctx.zeros(SIZE, CV_32FC4)?;
    unsafe { between.launch().image2d(&texture).sampler(&sampler).write_ptr(&mut result).run()? };

    let (mut expected, weights) = (Mat::default(), Mat::from_slice(&[0f32, 0.5, 0.5])?);
    let (centre, border) = (core::Point::new(-1, -1), core::BORDER_REPLICATE);
    opencv::imgproc::filter_2d(&frame, &mut expected, core::CV_32F, &weights, centre, 0.0, border)?;
    assert_close(&result, &expected, 0.6, "half-way between pixels");
    Ok(())
}
