//! Kernels whose indexing does not suit an image are refused, and their sound relatives run.

mod support;

use anyhow::Result;
use cvcl::{scan_kernel, scan_kernel_into};
use fastrand::Rng;
use opencv::core::{CV_8UC1, CV_8UC3, CV_8UC4, CV_16UC1, CV_32FC1, CV_32FC3, CV_32SC1, Mat, Size};
use opencv::prelude::*;
use support::fixtures::*;
use support::*;

const PRELUDE: &str = "
    #define PACKED(name) __kernel void name(__global const uchar* in, __global uchar* out, \
        int w, int h)
    #define STRIDED(name) __kernel void name(__global const uchar* in, int in_step, int in_offset, \
        __global uchar* out, int out_step, int out_offset, int h, int w)
    #define AT(image, x, y) image[image##_offset + (y) * image##_step + (x)]
    #define XY int x = get_global_id(0), y = get_global_id(1)
    #define ID(axis) (int)get_global_id(axis)
    int place(int x, int y, int width) { return mad24(y, width, x); }
";

const WIDE: Size = Size::new(9, 5);
const TALL: Size = Size::new(5, 9);
const SQUARE: Size = Size::new(6, 6);
const ROW: Size = Size::new(9, 1);

fn image(size: Size, typ: i32) -> Mat {
    noise(&mut Rng::with_seed(1), size, typ)
}

fn scan(kernels: &str, name: &str, image: &Mat) -> cvcl::Result<Mat> {
    unsafe { scan_kernel(image, &format!("{PRELUDE}{kernels}"), name, &context()) }
}

/// Each kernel inverts the first sizes, and is then refused for the others.
fn check_inverts(
    kernels: &str,
    names: &str,
    right: &[Size],
    wrong: &[Size],
    why: &str,
) -> Result<()> {
    for name in names.split(' ') {
        for &size in right {
            let source = image(size, CV_8UC1);
            assert_same(&scan(kernels, name, &source)?, &inverted(&source), name);
        }
        for &size in wrong {
            let result = scan(kernels, name, &image(size, CV_8UC1));
            assert!(result.is_err(), "{name} on {size:?}");
            assert_error(result, &[name, why]);
        }
    }
    Ok(())
}

#[test]
fn small_flat_kernels_are_refused_for_more_than_one_row() -> Result<()> {
    const FLAT: &str = "
        PACKED(guarded) { int i = ID(0); if (i < w * h) out[i] = ~in[i]; } // get_global_id(1)
        PACKED(returns) { size_t i = ID(0), n = w * h; if (i >= n) return; out[i] = ~in[i]; }
        typedef struct { uchar value; } Pixel;
        __kernel void structs(__global const Pixel* in, __global Pixel* out, int w, int h) {
            if (ID(0) < w * h) out[ID(0)].value = ~in[ID(0)].value;
        }
        PACKED(bare) { out[ID(0)] = ~in[ID(0)]; }
        PACKED(grouped) {
            int i = get_group_id(0) * get_local_size(0) + get_local_id(0);
            if (i < h * w) out[i] = ~in[i];
        }
        PACKED(split) {
            int x = ID(0) % w, y = ID(0) / w;
            if (y < h) out[place(x, y, w)] = ~in[place(x, y, w)];
        }
        STRIDED(steps) { int i = ID(0), y = i / w, x = i - y * w; AT(out, x, y) = ~AT(in, x, y); }";
    let names = "guarded returns structs bare grouped split steps";
    check_inverts(FLAT, names, &[ROW], &[WIDE, SQUARE], "index into the whole image")
}

#[test]
fn small_kernels_with_swapped_dimensions_are_refused_where_they_would_miss_pixels() -> Result<()> {
    const SWAPPED: &str = "
        PACKED(packed) {
            int row = ID(0), col = ID(1);
            if (row < h && col < w) out[row * w + col] = ~in[row * w + col];
        }
        STRIDED(steps) {
            int2 p = (int2)(ID(1), ID(0));
            if (p.x >= w || p.y >= h) return;
            AT(out, p.x, p.y) = ~AT(in, p.x, p.y);
        }
        PACKED(rows) {
            int y = ID(0);
            if (y < h && !ID(1)) for (int x = 0; x < w; x++) out[y * w + x] = ~in[y * w + x];
        }
        STRIDED(walks) {
            if (ID(0) >= h || ID(1)) return;
            __global uchar* to = &AT(out, 0, ID(0));
            int x = 0;
            while (x < w) *to++ = ~AT(in, x++, ID(0));
        }
        STRIDED(columns) {
            if (ID(1) < w && !ID(0)) for (int y = 0; y < h; ++y) AT(out, ID(1), y) = ~AT(in, ID(1), y);
        }";
    check_inverts(SWAPPED, "packed steps rows walks", &[SQUARE], &[TALL], "(0) for the row")?;
    check_inverts(SWAPPED, "packed steps columns", &[SQUARE], &[WIDE, ROW], "(1) for the column")?;
    check_inverts(SWAPPED, "rows walks", &[WIDE, ROW], &[], "")?;
    check_inverts(SWAPPED, "columns", &[TALL], &[], "")
}

#[test]
fn small_kernels_that_loop_or_index_in_their_own_way_run() -> Result<()> {
    const SOUND: &str = "
        PACKED(columns) {
            if (!ID(1)) for (int y = 0; y < h; y++) out[y * w + ID(0)] = ~in[y * w + ID(0)];
        }
        PACKED(rows) { XY; if (!x) for (int i = y * w; i < y * w + w; i++) out[i] = ~in[i]; }
        PACKED(strides) {
            int i = ID(0);
            if (i >= w * h || ID(1)) return;
            for (; i < w * h; i += get_global_size(0)) out[i] = ~in[i];
        }
        STRIDED(row_strides) {
            if (!ID(1)) for (int y = ID(0); y < h; y += w)
                for (int x = 0; x < w; x++) AT(out, x, y) = ~AT(in, x, y);
        }
        PACKED(chunks) {
            if (!ID(1)) for (int k = 0; k < h; k++) {
                int i = ID(0) * h + k;
                if (i < w * h) out[i] = ~in[i];
            }
        }
        PACKED(alone) { if (!ID(0) && !ID(1)) for (int i = 0; i < w * h; i++) out[i] = ~in[i]; }
        PACKED(linear) { int i = ID(1) * get_global_size(0) + ID(0); if (i < w * h) out[i] = ~in[i]; }
        PACKED(by_columns) { int i = ID(0) * h + ID(1); out[i] = ~in[i]; }";
    let names = "columns rows strides row_strides chunks alone linear by_columns";
    check_inverts(SOUND, names, &[WIDE, TALL, ROW], &[], "")
}

#[test]
fn small_kernels_that_write_few_pixels_run() -> Result<()> {
    const FEW: &str = "
        PACKED(column_ends) {
            uchar last = 0;
            for (int y = 0; y < h; y++) last = in[y * w + ID(0)] | 1;
            if (!ID(1)) out[ID(0)] = last;
        }
        PACKED(top) { if (ID(0) < w && !ID(1)) out[ID(0)] = 1; }
        PACKED(first) { if (ID(0) == 0 && ID(1) == 0) out[ID(0)] = 1; }
        STRIDED(corner) { if (ID(0) < 2 && ID(1) < 3) AT(out, ID(1), ID(0)) = 1; }
        STRIDED(diagonal) { if (ID(0) < h && !ID(1)) AT(out, ID(0), ID(0)) = 1; }
        STRIDED(red_corner) { XY; if (x < 3 && y < 2) AT(out, 3 * x + 2, y) = 1; }
        STRIDED(left) { XY; if (x < w / 3) vstore3((uchar3)1, x, &AT(out, 0, y)); }";
    type Marks = fn(usize, usize, usize) -> bool;
    let cases: [(&str, i32, Marks); 7] = [
        ("column_ends", CV_8UC1, |_, y, _| y == 0),
        ("top", CV_8UC1, |_, y, _| y == 0),
        ("first", CV_8UC3, |byte, y, _| byte + y == 0),
        ("corner", CV_8UC1, |x, y, _| x < 3 && y < 2),
        ("diagonal", CV_8UC1, |x, y, _| x == y),
        ("red_corner", CV_8UC3, |byte, y, _| byte < 9 && byte % 3 == 2 && y < 2),
        ("left", CV_8UC3, |byte, _, cols| byte / 3 < cols / 3),
    ];
    for (name, typ, is_marked) in cases {
        for size in [WIDE, TALL] {
            let (source, mut guarded) = (image(size, typ), Mat::default());
            let result = scan(FEW, name, &source)?;
            let rows = result.data_bytes()?.chunks(result.step1(0)?).enumerate();
            for (y, row) in rows {
                for (byte, &value) in row.iter().enumerate() {
                    let expected = is_marked(byte, y, size.width as usize);
                    assert_eq!(value != 0, expected, "{name}, byte {byte} of row {y}");
                }
            }
            let kernel = kernel(&format!("{PRELUDE}{FEW}"), name);
            unsafe { kernel.scan().run_guarded(&source, &mut guarded)? };
            assert_same(&guarded, &result, name);
        }
    }
    Ok(())
}

#[test]
fn small_kernels_that_use_a_part_of_the_size_run() -> Result<()> {
    const PARTS: &str = "
        #define COPY(to, from) for (int c = 0; c < N; c++) (&to)[c] = (&from)[c]
        STRIDED(middle) { XY; if (!x) COPY(AT(out, w / 2 * N, y), AT(in, w / 2 * N, y)); }
        STRIDED(left) {
            XY;
            if (!x) for (int i = 0; i < w >> 1; i++) COPY(AT(out, i * N, y), AT(in, i * N, y));
        }
        PACKED(centre) {
            int i = (h / 2 * w + w / 2) * N;
            if (!ID(0) && !ID(1)) COPY(out[i], in[i]);
        }
        STRIDED(fill) { XY; COPY(AT(out, x * N, y), AT(in, w / 2 * N, h / 2)); }
        STRIDED(gray) { XY; if (x < w / 2) AT(out, x + w / 2, y) = 1; }";
    type Origin = fn(usize, usize) -> Option<(usize, usize)>;
    let cases: [(&str, Origin); 4] = [
        ("middle", |x, y| (x == 4).then_some((x, y))),
        ("left", |x, y| (x < 4).then_some((x, y))),
        ("centre", |x, y| ((x, y) == (4, 2)).then_some((x, y))),
        ("fill", |_, _| Some((4, 2))),
    ];
    for (typ, n) in [(CV_8UC1, 1), (CV_8UC4, 4)] {
        let (kernels, source) = (format!("\n#define N {n}\n{PARTS}"), image(WIDE, typ));
        let bytes = source.data_bytes()?;
        for (name, origin) in cases {
            let byte = |i: usize| {
                origin(i / n % 9, i / n / 9).map_or(0, |(x, y)| bytes[(y * 9 + x) * n + i % n])
            };
            let expected = Vec::from_iter((0..bytes.len()).map(byte));
            assert_eq!(scan(&kernels, name, &source)?.data_bytes()?, expected, "{name}");
            let (kernel, mut guarded) =
                (kernel(&format!("{PRELUDE}{kernels}"), name), Mat::default());
            unsafe { kernel.scan().run_guarded(&source, &mut guarded)? };
            assert_eq!(guarded.data_bytes()?, expected, "{name}, guarded");
        }
        assert_error(scan(&kernels, "gray", &image(WIDE, CV_8UC3)), &["1-byte pixels"]);
    }
    Ok(())
}

const GRAY: &str = "
    PACKED(packed) { XY; out[place(x, y, w)] = ~in[place(x, y, w)]; }
    STRIDED(bright) { XY; if (AT(in, x, y) > 200) AT(out, x, y) = 255; }
    STRIDED(mirror) { XY; AT(out, w - 1 - x, y) = AT(in, x, y); }
    STRIDED(rows) { if (!ID(0)) for (int x = 0; x < w; x++) AT(out, x, ID(1)) = AT(in, x, ID(1)); }
    STRIDED(blur) {
        XY;
        float sum = .0f;
        for (int dy = -1; dy <= 1; dy++) for (int dx = -1; dx <= 1; dx++)
            sum += AT(in, clamp(x + dx, 0, w - 1), min(max(y + dy, 0), h - 1));
        AT(out, x, y) = convert_uchar_sat(sum * 1.1e-1f);
    }";

#[test]
fn small_gray_kernels_are_refused_for_colour_whatever_the_pixels() -> Result<()> {
    let (ctx, source) = (context(), format!("{PRELUDE}{GRAY}"));
    for name in ["packed", "bright", "mirror", "rows", "blur"] {
        scan(GRAY, name, &gray(1))?;
        for size in [WIDE, ROW] {
            let dark = Mat::new_size_with_default(size, CV_8UC3, 0.into())?;
            assert_error(scan(GRAY, name, &dark), &["1-byte pixels", "destination is 8UC3"]);
        }
        // This would write every pixel, from a third of the source.
        let result =
            unsafe { scan_kernel_into(&sample(1, CV_8UC3), &mut gray(2), &source, name, &ctx) };
        assert_error(result, &["1-byte pixels", "source is 8UC3"]);
    }
    assert_error(scan(GRAY, "bright", &sample(1, CV_16UC1)), &["1-byte pixels", "16UC1"]);
    Ok(())
}

#[test]
fn small_colour_kernels_run_on_their_own_type_alone() -> Result<()> {
    const COLOUR: &str = "
        PACKED(each) { XY; for (int c = 0; c < 3; c++) out[(y * w + x) * 3 + c] = ~in[(y * w + x) * 3 + c]; }
        PACKED(planes) { XY; for (int c = 0; c < 3; c++) out[(c * h + y) * w + x] = ~in[(c * h + y) * w + x]; }
        STRIDED(vectors) { XY; vstore3(~vload3(x, &AT(in, 0, y)), x, &AT(out, 0, y)); }
        STRIDED(thirds) {
            XY;
            AT(out, x, y) = ~AT(in, x, y);
            AT(out, x + w, y) = ~AT(in, x + w, y);
            AT(out, x + 2 * w, y) = ~AT(in, x + 2 * w, y);
        }
        STRIDED(bytes) { XY; if (!x) for (int b = 0; b < 3 * w; b++) AT(out, b, y) = ~AT(in, b, y); }
        STRIDED(floats) {
            XY;
            __global float* row = (__global float*)out + (out_offset + y * out_step) / sizeof(float);
            row[x] = 1;
        }";
    for name in ["each", "planes", "vectors", "thirds", "bytes"] {
        let source = sample(1, CV_8UC3);
        assert_same(&scan(COLOUR, name, &source)?, &inverted(&source), name);
        assert_error(scan(COLOUR, name, &sample(1, CV_8UC4)), &["3-byte pixels", "8UC4"]);
    }
    assert_eq!(scan(COLOUR, "floats", &image(ROW, CV_32FC1))?.data_typed::<f32>()?, [1.0; 9]);
    assert_error(scan(COLOUR, "floats", &image(ROW, CV_32FC3)), &["4-byte pixels", "32FC3"]);
    Ok(())
}

#[test]
fn small_colour_images_can_be_read_as_bytes() -> Result<()> {
    let (source, mut bytes) = (image(WIDE, CV_8UC3), image(Size::new(27, 5), CV_8UC1));
    invert(&source, &mut bytes, &context())?;
    assert_eq!(bytes.data_bytes()?, inverted(&source).data_bytes()?);
    Ok(())
}

#[test]
fn small_guarded_runs_refuse_what_the_source_does_not_show() {
    const HIDDEN: &str = "
        STRIDED(jumps) { XY; if (x >= w) goto end; AT(out, x, y) = 1; end:; }
        STRIDED(no_alpha) { XY; vstore3((uchar3)1, 0, &AT(out, 4 * x, y)); }";
    for (name, typ, size) in [("jumps", CV_8UC3, "1-byte"), ("no_alpha", CV_8UC4, "3-byte")] {
        let kernel = kernel(&format!("{PRELUDE}{HIDDEN}"), name);
        assert_error(
            unsafe { kernel.scan().run_guarded(&sample(1, typ), &mut Mat::default()) },
            &[size],
        );
    }
}

#[test]
fn small_pixel_macros_refuse_other_types() -> Result<()> {
    const TYPED: &str = "
        STRIDED(halve) {
            XY;
            CVCL_STORE(CVCL_LOAD(in, in_step, in_offset, x, y) / 2, out, out_step, out_offset, x, y);
        }
        STRIDED(cast) { XY; *(__global CVCL_DST_T*)&AT(out, 4 * x, y) = 1; }
        STRIDED(plain) { XY; AT(out, x, y) = ~AT(in, x, y); }";
    let ctx = context();
    let program =
        ctx.program(format!("{PRELUDE}{TYPED}")).pixel_macros(CV_32FC1, CV_32FC1).build()?;
    let [halve, cast, plain] = ["halve", "cast", "plain"].map(|name| program.kernel(name).unwrap());
    let [mut floats, mut ints, colour] = [CV_32FC1, CV_32SC1, CV_32FC3].map(|typ| sample(1, typ));
    let mut result = colour.clone();
    unsafe {
        assert_error(halve.scan().run(&ints, &mut floats), &["32FC1 source", "32SC1"]);
        assert_error(halve.scan().run(&floats, &mut ints), &["32FC1 destination", "32SC1"]);
        assert_error(
            halve.launch().read_no_size(&ints).write(&mut floats).run(),
            &["`in`", "32FC1"],
        );
        for kernel in [&halve, &cast] {
            let launch = kernel.launch().read_no_size(&floats).write(&mut ints);
            assert_error(launch.run(), &["`out`", "32SC1", "pixel_macros()"]);
        }
        assert_error(halve.launch().read_no_size(&colour).write(&mut result).run(), &["32FC3"]);

        halve.launch().read_no_size(&colour).write(&mut result).scale(3, 1).run()?;
        assert_same(&result, &mapped(&colour, |value: f32| value / 2.0), "channel by channel");
        cast.launch().read_no_size(&floats).write(&mut ints).reinterpret().run()?;
        assert_same(&ints, &mapped(&ints, |_: u32| 1f32.to_bits()), "reinterpreted");
        let mut bytes = Mat::default();
        plain.scan().run(&gray(1), &mut bytes)?;
        assert_same(&bytes, &inverted(&gray(1)), "a kernel without the macros");
    }
    Ok(())
}
