//! Sizes that no good work-group divides: each work-item runs once, and no other does.

mod support;

use std::fs;

use anyhow::Result;
use cvcl::{Context, Image2D, Kernel, Launch, Origin, Source};
use fastrand::Rng;
use opencl3::memory::{CL_ADDRESS_CLAMP_TO_EDGE, CL_FILTER_NEAREST, Sampler};
use opencv::core::{CV_8UC1, CV_8UC4, Mat, Size};
use support::fixtures::*;
use support::process::{in_new_process, is_child, start_child, wait_for};
use support::*;

/// Large enough to be padded on a GPU too.
const ODD: Size = Size::new(263, 251);
const ITEMS: usize = 65_537;
/// More than any work-group.
const MARGIN: usize = 2048;

const ADD: &str = "__kernel void add(__global int* out) { out[get_global_id(0)] += VALUE; }";

/// Runs `ITEMS` work-items twice. Each must add `value` to its own element of the first argument.
#[track_caller]
fn assert_adds(kernel: &Kernel, value: i32, more: impl Fn(Launch<'_>) -> Launch<'_>) {
    let ctx = kernel.context();
    let mut out = buffer_of(&vec![0; ITEMS + MARGIN], ctx);
    for _ in 0..2 {
        unsafe { more(kernel.launch().buffer_mut(&mut out)).global([ITEMS]).run() }.unwrap();
    }
    let sums = read_buffer(&out, ITEMS + MARGIN, ctx);
    let wrong = (0..sums.len()).find(|&i| sums[i] != if i < ITEMS { 2 * value } else { 0 });
    assert_eq!(wrong.map(|i| (i, sums[i])), None, "{kernel:?}");
}

/// How many programs `work` builds, in a context that nothing else uses.
fn builds(ctx: &Context, work: impl FnOnce()) -> usize {
    let before = ctx.programs_built();
    work();
    ctx.programs_built() - before
}

fn assert_each_runs_once(sizes: impl IntoIterator<Item = Vec<usize>>) -> Result<()> {
    const SOURCE: &str = "
        __kernel void visit(__global int* visits, __global int* strays, int w, int h, int d) {
            int x = get_global_id(0), y = get_global_id(1), z = get_global_id(2);
            atomic_inc(x < w && y < h && z < d ? visits + (z * h + y) * w + x : strays);
        }";
    let ctx = other_context();
    let visit = ctx.program(SOURCE).build()?.kernel("visit")?;
    for global in sizes {
        let [w, h, d] = [0, 1, 2].map(|axis| global.get(axis).map_or(1, |&size| size as i32));
        let items = global.iter().product();
        let (mut visits, mut strays) = (buffer_of(&vec![0; items], &ctx), buffer_of(&[0], &ctx));
        let launch = visit.launch().buffer_mut(&mut visits).buffer_mut(&mut strays);
        unsafe { launch.arg(w).arg(h).arg(d).global(&global).run()? };
        assert_eq!(read_buffer(&strays, 1, &ctx), [0], "{global:?}");
        assert!(read_buffer(&visits, items, &ctx).iter().all(|&count| count == 1), "{global:?}");
    }
    assert_eq!(ctx.programs_built(), 2);
    Ok(())
}

#[test]
fn small_ranges_of_each_dimension_run_each_item_once() -> Result<()> {
    assert_each_runs_once([vec![ITEMS], vec![3, 21_851], vec![3, 3, 7283]])
}

#[test]
fn random_ranges_run_each_item_once() -> Result<()> {
    let random = &mut Rng::with_seed(1);
    assert_each_runs_once((0..150).map(|_| {
        let (mut left, mut global) = (random.usize(1..300_000), Vec::new());
        for _ in 1..random.usize(1..=3) {
            global.push((left as f64).powf(random.f64()) as usize);
            left /= global[global.len() - 1];
        }
        global.push(left);
        random.shuffle(&mut global);
        global
    }))
}

#[test]
fn small_timed_and_guarded_runs_stay_inside() -> Result<()> {
    const SOURCE: &str = "
        __kernel void count(__global uchar* img, int step, int offset) {
            img[offset + get_global_id(1) * step + get_global_id(0)] += 1;
        }";
    let (count, before) = (kernel(SOURCE, "count"), noise(&mut Rng::with_seed(1), ODD, CV_8UC1));
    let mut image = upload(&before);
    let timings = unsafe { count.launch().read_write_no_size(&mut image).run_timed()? };
    assert!(!timings.running.is_zero());
    unsafe { count.launch().read_write_no_size(&mut image).run_guarded()? };
    assert_same(&image, &mapped(&before, |value: u8| value.wrapping_add(2)), "counted twice");
    Ok(())
}

#[repr(transparent)]
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
struct Ints<const N: usize>([i32; N]);

impl<const N: usize> cvcl::KernelData for Ints<N> {}

#[test]
fn small_arguments_of_every_kind_are_passed_on() -> Result<()> {
    const SOURCE: &str = "
        typedef float real;
        typedef __global volatile int* output;
        typedef struct { int a, b; } pair;
        struct wide { int v[9]; };
        typedef enum { FIRST, SECOND } choice;
        __kernel void add(output out, char a, real b, float2 c, int3 d, uchar4 e, long16 f, pair g,
                          const struct wide h, choice i, __constant pair* j, __local int* unused,
                          __global const float* restrict none, unsigned short k) {
            out[get_global_id(0)] += a + (int)(b + c.y) + d.z + e.w + (int)f.sf + g.b + h.v[8] + i
                + j[1].a + (none == 0) + k;
        }";
    let ctx = other_context();
    let add = ctx.program(SOURCE).build()?.kernel("add")?;
    static TABLE: [Ints<2>; 2] = [Ints([0, 0]), Ints([512, 0])];
    let expected = -2 + 4 + 8 + 16 + 32 + 64 + 128 + 256 + 1 + 512 + 1 + 60_000;
    assert_adds(&add, expected, |launch| {
        (launch.arg(-2i8).arg(4f32).arg([0f32, 8.0]).arg([0, 0, 16]).arg([0u8, 0, 0, 32]))
            .arg(std::array::from_fn::<i64, 16, _>(|lane| lane as i64 + 49))
            .arg(Ints([0, 128]))
            .arg(Ints([0, 0, 0, 0, 0, 0, 0, 0, 256]))
            .arg(1u32)
            .constant(&TABLE)
            .local_memory::<i32>(4)
            .null()
            .arg(60_000u16)
    });
    // A driver that counts local memory of its own cannot show that the kernel has none.
    assert!(ctx.programs_built() == 2 || ctx.device().kind == cvcl::DeviceKind::Gpu);
    Ok(())
}

#[test]
fn small_images_and_samplers_are_passed_on() -> Result<()> {
    const SOURCE: &str = "
        __kernel void invert(read_only image2d_t src, sampler_t nearest, write_only image2d_t dst) {
            int2 at = (int2)(get_global_id(0), get_global_id(1));
            write_imageui(dst, at, 255 - read_imageui(src, nearest, at));
        }";
    let (ctx, frame) = (other_context(), noise(&mut Rng::with_seed(1), ODD, CV_8UC4));
    let invert = ctx.program(SOURCE).build()?.kernel("invert")?;
    let [mut input, mut output] = [(); 2].map(|()| Image2D::new(ODD, CV_8UC4, &ctx).unwrap());
    input.upload(&frame)?;
    #[allow(deprecated)]
    let sampler =
        Sampler::create(&ctx.to_opencl3()?, 0, CL_ADDRESS_CLAMP_TO_EDGE, CL_FILTER_NEAREST)?;
    let launch = invert.launch().image2d(&input).sampler(&sampler).image2d_mut(&mut output);
    assert_eq!(builds(&ctx, || unsafe { launch.run() }.unwrap()), 1);
    let mut result = Mat::default();
    output.download(&mut result)?;
    assert_same(&result, &inverted(&frame), "inverted");
    Ok(())
}

#[test]
fn small_sources_may_end_in_any_way() -> Result<()> {
    let ctx = other_context();
    for ending in [
        "// a comment",
        "\n#define LAST 1 \\",
        "\n#define x 0\n#define y 0\n#define z 0\n#define out 0\n#define width 0",
        "\n#define add(a) 0\n#define int float\n# define /**/ void \\\n char\n#define if while",
        "\n#define get_global_id(axis) 0",
        "\n#if 0\n#include <absent.h>\n#endif // local",
    ] {
        let program = ctx.program(format!("{ADD} {ending}")).define("VALUE", 3).options("-Werror");
        let add = program.build()?.kernel("add")?;
        assert_eq!(builds(&ctx, || assert_adds(&add, 3, |launch| launch)), 1, "{ending}");
    }
    Ok(())
}

#[test]
fn small_includes_are_not_read_again() -> Result<()> {
    let (ctx, folder) = (other_context(), tempfile::tempdir()?);
    let [file, header] = ["add.cl", "value.h"].map(|name| folder.path().join(name));
    fs::write(&file, format!("#include \"value.h\"\n{ADD}"))?;
    fs::write(&header, "#define VALUE 5")?;
    let add = ctx.program(Source::read(&file)?).build()?.kernel("add")?;
    fs::write(&header, "#define VALUE 6")?;
    assert_eq!(builds(&ctx, || assert_adds(&add, 5, |launch| launch)), 1);
    Ok(())
}

#[test]
fn small_kernels_that_cannot_be_padded_run_as_asked() -> Result<()> {
    let ctx = other_context();
    for (value, options, expected) in [
        ("get_global_size(0)", "", ITEMS as i32),
        ("get_global_offset(0) + 7", "", 7),
        ("get_work_dim()", "", 1),
        ("sizeof(__TIME__)", "", 9),
        ("({ volatile __local int* p = &own; *p = 4; *p; })", "-D 'OWN=__local int own;'", 4),
    ] {
        let source = format!("#ifndef OWN\n#define OWN\n#endif\n{}", ADD.replace('{', "{ OWN"));
        let add = ctx.program(source).define("VALUE", value).options(options).build()?;
        let add = add.kernel("add")?;
        assert_eq!(builds(&ctx, || assert_adds(&add, expected, |launch| launch)), 0, "{value}");
    }
    Ok(())
}

#[test]
fn small_kernels_run_as_asked_when_the_second_build_fails() -> Result<()> {
    let ctx = other_context();
    let program = ctx.program(format!("{ADD}\n#pragma GCC poison add")).define("VALUE", 2);
    let add = program.build()?.kernel("add")?;
    assert_eq!(builds(&ctx, || assert_adds(&add, 2, |launch| launch)), 0);
    Ok(())
}

#[test]
fn programs_that_may_have_variables_are_built_once() {
    in_new_process(&[("OPENCV_OPENCL_DEVICE", "Portable:CPU:")], || {
        let ctx = context();
        let program = ctx.program(ADD).define("VALUE", 2).options("-cl-std=CL3.0").build().unwrap();
        assert_adds(&program.kernel("add").unwrap(), 2, |launch| launch);
        assert_eq!(ctx.programs_built(), 1);
    });
}

#[test]
fn workers_share_a_kernel_at_growing_sizes() {
    let (ctx, add) = (context(), kernel(&ADD.replace("VALUE", "1"), "add"));
    let work = |seed| {
        let (_worker, mut random) = (ctx.worker().unwrap(), Rng::with_seed(seed));
        let (mut out, mut expected) = (buffer_of(&vec![0; 2 * ITEMS], &ctx), vec![0; 2 * ITEMS]);
        for most in (1..=100).map(|step| step * ITEMS / 50) {
            let items = random.usize(most / 2..most);
            unsafe { add.launch().buffer_mut(&mut out).global([items]).run() }.unwrap();
            expected[..items].iter_mut().for_each(|count| *count += 1);
        }
        assert!(read_buffer(&out, 2 * ITEMS, &ctx) == expected, "seed {seed}");
    };
    std::thread::scope(|scope| (0..3).for_each(|seed| drop(scope.spawn(move || work(seed)))));
}

#[test]
fn small_constants_in_a_kernel_keep_their_values() {
    const SOURCE: &str = "
        __kernel void add(__global int* out, int n) {
            __constant int table[] = {1, 20, 300};
            out[get_global_id(0)] += table[n];
        }";
    assert_adds(&kernel(SOURCE, "add"), 300, |launch| launch.arg(2));
}

#[test]
fn parameters_at_the_size_limit_run_as_asked() {
    const SOURCE: &str = "
        typedef struct { int v[254]; } most;
        __kernel void add(__global int* out, most m) { out[get_global_id(0)] += m.v[253]; }";
    in_new_process(&[("OPENCV_OPENCL_DEVICE", "Portable:CPU:")], || {
        assert_adds(&kernel(SOURCE, "add"), 9, |launch| launch.arg(Ints([9; 254])));
        assert_eq!(context().programs_built(), 1);
    });
}

/// PoCL renames such a kernel, and counts warnings and errors on stderr.
#[test]
fn the_second_build_says_nothing() {
    const SOURCE: &str = "
        __kernel void rotate(__global int* out) { out[get_global_id(0)] += 1; 1 == 2; }";
    if is_child() {
        let program = context().program(SOURCE).build().unwrap();
        assert!(program.log().contains("warning"));
        eprint!("launching");
        assert_adds(&program.kernel("rotate").unwrap(), 1, |launch| launch);
        eprint!(", launched");
        return assert_eq!(context().programs_built(), 2);
    }
    let printed = wait_for(start_child(&[
        ("OPENCV_OPENCL_DEVICE", "Portable:CPU:"),
        ("CVCL_CACHE_DIR", "off"),
        ("POCL_KERNEL_CACHE", "0"),
    ]));
    assert!(printed.contains("launching, launched"), "{printed}");
}

#[test]
fn the_second_build_is_lazy_and_cached() {
    in_new_process(&[], || {
        let folder = tempfile::tempdir().unwrap();
        cvcl::set_cache_folder(Some(folder.path()));
        for origin in [Origin::Compiler, Origin::DiskCache] {
            let ctx = other_context();
            let program = ctx.program(ADD).define("VALUE", 1).build().unwrap();
            assert_eq!(program.origin(), origin);
            let (add, mut out) = (program.kernel("add").unwrap(), buffer_of(&[0; 1 << 16], &ctx));
            unsafe { add.launch().buffer_mut(&mut out).global([1 << 16]).run() }.unwrap();
            assert_eq!(ctx.programs_built(), 1);
            assert_adds(&add, 1, |launch| launch);
            assert_adds(&program.kernel("add").unwrap(), 1, |launch| launch);
            assert_eq!(ctx.programs_built(), 2);
            assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 2);
        }
    });
}
