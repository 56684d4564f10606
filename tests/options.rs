//! Macros, options, includes and encodings.

mod support;

use std::fs;
use std::path::Path;

use anyhow::Result;
use cvcl::{KernelData, ProgramBuilder, Source};
use opencv::core::{self, CV_8UC1, CV_16SC3, Mat, Rect};
use opencv::prelude::*;
use support::fixtures::*;
use support::*;

/// A kernel `report` that stores each expression as a `T`.
fn report(ty: &str, expressions: &[&str]) -> String {
    let stores = expressions.iter().enumerate().map(|(n, text)| format!("out[{n}] = {text}; "));
    format!("__kernel void report(__global {ty}* out) {{ {} }}", stores.collect::<String>())
}

fn run_report<T: KernelData>(program: ProgramBuilder<'_>, count: usize) -> Result<Vec<T>> {
    let (ctx, report) = (context(), program.build()?.kernel("report")?);
    let mut out = buffer_of(&vec![T::zeroed(); count], &ctx);
    unsafe { report.launch().buffer_mut(&mut out).global([1]).run()? };
    Ok(read_buffer(&out, count, &ctx))
}

fn write(folder: &Path, name: &str, contents: impl AsRef<[u8]>) -> std::path::PathBuf {
    let path = folder.join(name);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(&path, contents).unwrap();
    path
}

#[test]
fn small_float_macros_keep_every_bit() -> Result<()> {
    let ctx = context();
    let mut random = fastrand::Rng::with_seed(1);
    let mut floats = vec![0.1, 1.0, -0.0, f32::MAX, f32::MIN_POSITIVE, f32::NEG_INFINITY];
    floats.extend((0..100).map(|_| f32::from_bits(random.u32(..))).filter(|f| f.is_normal()));
    let mut doubles = vec![0.1, 1.0, f64::MIN, f64::INFINITY];
    doubles.extend((0..100).map(|_| f64::from_bits(random.u64(..))).filter(|f| f.is_normal()));
    const SOURCE: &str = "
        #ifdef DOUBLE_SUPPORT
        #pragma OPENCL EXTENSION cl_khr_fp64 : enable
        #endif
        __constant T values[] = VALUES;
        __kernel void report(__global T* out) {
            for (int i = 0; i < sizeof(values) / sizeof(T); i++) out[i] = values[i];
        }";
    let program = |ty: &str| ctx.program(SOURCE).double_support().define("T", ty);
    let got = run_report::<f32>(program("float").define("VALUES", &floats[..]), floats.len())?;
    assert_eq!(bytemuck::cast_slice::<_, u32>(&got), bytemuck::cast_slice::<_, u32>(&floats));
    let got = run_report::<f64>(program("double").define("VALUES", &doubles[..]), doubles.len())?;
    assert_eq!(got, doubles);
    Ok(())
}

#[test]
fn small_macros_keep_their_type() -> Result<()> {
    let ctx = context();
    let expressions =
        ["sizeof(F)", "sizeof(I)", "I", "L", "1-N", "U > 0", "isnan(X)", "B", "TWICE(4)"];
    let program = (ctx.program(report("long", &expressions)).define("F", 2f32))
        .define("I", i32::MIN)
        .define("L", i64::MIN)
        .define("N", -3)
        .define("U", u32::MAX)
        .define("X", f32::NAN)
        .define("B", true)
        .define("TWICE(a)", "(a + a)");
    assert_eq!(run_report::<i64>(program, 9)?, [4, 4, i32::MIN.into(), i64::MIN, 4, 1, 1, 1, 8]);
    Ok(())
}

#[test]
fn small_opencv_option_strings_and_helpers_are_understood() -> Result<()> {
    let ctx = context();
    let expressions = [
        "A",
        "B",
        "C",
        "SUM",
        "OURS",
        "COEFF",
        "sizeof(m_T)",
        "m_TSIZE * 100 + m_CN * 10 + m_DEPTH",
        "sizeof(MOVE)",
        "TO_BYTE(300.0f)",
        "first + second()",
    ];
    let theirs = core::kernel_to_str_def(&Mat::from_slice(&[1, 2, 4])?)?;
    let to_byte = cvcl::PixelType::new(core::CV_32FC1)?.conversion_to(core::CV_8U)?;
    let program = (ctx.program("int second(void) { return first; }"))
        .source(report("int", &expressions))
        .preamble("__constant int first = 20 + A;")
        .options(&format!("-D A -DB=2 -D C=-3 -D 'SUM=1 + 2' -cl-mad-enable -D DIG(a)=+a{theirs}"))
        .define_coefficients("OURS", &[8, -1])
        .define_matrix("m", CV_16SC3)
        .define("MOVE", core::vecop_type_to_str(core::CV_8UC4)?)
        .define("TO_BYTE", to_byte);
    assert_eq!(run_report::<i32>(program, 11)?, [1, 2, -3, 3, 7, 7, 8, 633, 4, 255, 42]);
    Ok(())
}

#[test]
fn small_character_literals_keep_their_quotes() -> Result<()> {
    let ctx = context();
    let source = report("int", &["V", "DIGIT", "NEXT", "SPACE", "LINE", "SUM", "PRODUCT"]);
    let options = r#"-D V='a' -DDIGIT='5' -D NEXT=('a'+1) -D SPACE=' ' -D LINE='\n'
        -D SUM='1 + 2' -D PRODUCT="2 * 'a'""#;
    let reported = ctx.program(&source).options(options).build()?.reports().remove(0).options;
    for options in [options, &reported] {
        let values = run_report::<i32>(ctx.program(&source).options(options), 7)?;
        assert_eq!(values, [97, 53, 98, 32, 10, 3, 194], "{options}");
    }
    Ok(())
}

#[test]
fn small_vector_widths_from_opencv_suit_a_launch() -> Result<()> {
    const SOURCE: &str = "
        __kernel void flip_bits(__global T* img, int step, int offset, int rows, int cols) {
            int i = (offset + get_global_id(1) * step) / sizeof(T) + get_global_id(0);
            img[i] = ~img[i];
        }";
    let ctx = context();
    let whole = noise(&mut fastrand::Rng::with_seed(1), (128, 3).into(), CV_8UC1);
    let (mut image, rect) = (upload(&whole), Rect::new(4, 1, 64, 2));
    let mut region = image.roi_mut(rect)?;
    let width = core::predict_optimal_vector_width_def(&region)?;
    let vector = cvcl::PixelType::new(core::CV_MAKETYPE(core::CV_8U, width))?.vector()?;
    let flip = ctx.program(SOURCE).define("T", vector).build()?.kernel("flip_bits")?;
    unsafe { flip.launch().read_write(&mut region).scale(1, width as u32).run()? };
    assert_same(&image, &pasted(&whole, &inverted(&crop(&whole, rect)), rect), "in vectors");
    Ok(())
}

#[test]
fn small_options_are_never_split_or_dropped() {
    let ctx = context();
    for (options, reason) in [
        ("-D A=1 + 2", "quote a value"),
        ("-I my folder", "quote a value"),
        ("-D JOIN(a,b)=a ## b -D B", "quote a value"),
        ("-D 'A=1", "not closed"),
        ("-D", "needs a value"),
        ("-D 1A=2", "not an identifier"),
        ("-include secret.h", "not a compiler flag"),
        ("-cl-no-such-flag", "-cl-no-such-flag"),
    ] {
        assert_error(ctx.program(INVERT).options(options).build(), &[reason]);
    }
    assert_error(ctx.program(INVERT).define("A", "1\n#define B").build(), &["line break"]);
    assert_error(ctx.program(INVERT).define_matrix("m", -1).build(), &["not an OpenCV type"]);
    assert_usable(&ctx);
}

#[test]
fn opencvs_extra_options_and_vendor_macros_are_added() {
    process::in_new_process(&[("OPENCV_OPENCL_BUILD_EXTRA_OPTIONS", "-D EXTRA=7")], || {
        let (ctx, device) = (context(), core::Device::get_default().unwrap());
        let has = |name| format!("\n#ifdef {name}\n1\n#else\n0\n#endif\n");
        let source = report("int", &["EXTRA", &has("AMD_DEVICE"), &has("INTEL_DEVICE")]);
        let expected = [7, device.is_amd().unwrap().into(), device.is_intel().unwrap().into()];
        assert_eq!(run_report::<i32>(ctx.program(source), 3).unwrap(), expected);
    });
}

#[test]
fn small_includes_work_with_spaces_guards_and_cycles() -> Result<()> {
    let (ctx, root) = (context(), tempfile::tempdir()?);
    let (kernels, headers) = (root.path().join("my kernels"), root.path().join("-D A 'b'"));
    write(&headers, "once.h", "#pragma once\n#include \"sub/a b.h\"\nint once(void) { return 1; }");
    write(
        &headers,
        "sub/a b.h",
        "#ifndef AB\n#define AB\n#include <once.h>\nint ab(void) { return 2; }\n#endif",
    );
    write(&headers, "near.h", "#define NEAR 0");
    write(&kernels, "near.h", "#define NEAR 3");
    let includes = "#include \"once.h\"\n # include <once.h> // again\n#include \"sub/a b.h\"\n\
        #include \"near.h\"\n/*\n#include \"absent.h\"\n*/\n#if 0\n#include \"absent.h\"\n#endif\n";
    let text = includes.to_string() + &report("int", &["once()", "ab()", "NEAR", "__LINE__"]);
    let source = Source::read(write(&kernels, "main.cl", text))?;
    assert_eq!(run_report::<i32>(ctx.program(source).include_folder(headers), 4)?, [1, 2, 3, 11]);
    Ok(())
}

#[test]
fn small_diagnostics_name_the_callers_files_and_lines() -> Result<()> {
    let (ctx, folder) = (context(), tempfile::tempdir()?);
    write(folder.path(), "good.h", "\n\n\n#define GOOD\n");
    write(folder.path(), "bad header.h", "\nint f(void) { return oops; }");
    let build = |text: &str| {
        let source = Source::read(write(folder.path(), "main.cl", text))?;
        ctx.program(source).define("A", 1).preamble("\n\n\n").pixel_macros(CV_8UC1, CV_8UC1).build()
    };
    assert_error(build("#include \"bad header.h\""), &["bad header.h:2:", "oops"]);
    assert_error(build("#include \"good.h\"\n\nint g(void) { return oops; }"), &["main.cl:3:"]);
    assert_error(build("\n#include \"absent.h\""), &["main.cl:2:", "absent.h", "include folder"]);
    let warned = build(&format!("\n#warning mind the gap\n{INVERT}"))?;
    assert!(warned.log().contains("main.cl:2:"), "{}", warned.log());
    assert_error(Source::read(folder.path().join("absent.cl")), &["cannot read", "absent.cl"]);
    Ok(())
}

#[test]
fn small_files_are_read_in_every_usual_encoding() -> Result<()> {
    let (ctx, folder) = (context(), tempfile::tempdir()?);
    write(folder.path(), "five.h", "\u{feff}#define FIVE \\\r\n 5\r\n");
    let text = format!("#include \"five.h\"\n// café\n{}\n", report("int", &["FIVE", "__LINE__"]));
    let marked = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    for (encoding, bytes) in [
        ("UTF-8 with a mark and CRLF", marked.clone().into_bytes()),
        ("UTF-16LE", marked.encode_utf16().flat_map(u16::to_le_bytes).collect()),
        ("UTF-16BE", marked.encode_utf16().flat_map(u16::to_be_bytes).collect()),
        ("Latin-1", text.chars().map(|character| character as u8).collect()),
    ] {
        let source = Source::read(write(folder.path(), "main.cl", bytes))?;
        assert_eq!(run_report::<i32>(ctx.program(source), 2)?, [5, 3], "{encoding}");
    }
    Ok(())
}
