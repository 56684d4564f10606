//! `run` and `check`.

use opencv::core::{self, CV_8UC1, CV_8UC3, CV_16UC3, Mat, Rect, Scalar};
use opencv::prelude::*;

use crate::sandbox::Sandbox;

/// A kernel for 8UC1, whose `body` has `x`, `y` and the pixels `IN` and `OUT`.
fn gray_kernel(name: &str, body: &str) -> String {
    format!(
        "#define IN src[src_offset + y * src_step + x]
        #define OUT dst[dst_offset + y * dst_step + x]
        __kernel void {name}(__global const uchar* src, int src_step, int src_offset,
                __global uchar* dst, int dst_step, int dst_offset, int rows, int cols) {{
            int x = get_global_id(0), y = get_global_id(1);
            {body}
        }}\n"
    )
}

fn scaled(image: &impl MatTraitConst, gain: f64, bias: f64) -> Mat {
    let mut result = Mat::default();
    image.convert_to(&mut result, -1, gain, bias).unwrap();
    result
}

#[test]
fn one_kernel_serves_a_folder_of_mixed_types() {
    let sandbox = Sandbox::new();
    let files = [("a.png", CV_8UC3), ("b.png", CV_16UC3), ("c.png", CV_8UC3), ("d.png", CV_8UC1)];
    let images = files.map(|(name, typ)| (name, sandbox.noise(&format!("in/{name}"), typ)));
    sandbox.ok("run invert.cl in -o out");
    for (name, image) in images {
        let mut expected = Mat::default();
        core::bitwise_not_def(&image, &mut expected).unwrap();
        sandbox.assert_picture(&format!("out/{name}"), &expected);
    }
}

#[test]
fn arguments_are_read_as_the_parameter_declares() {
    let sandbox = Sandbox::new();
    let image = sandbox.noise("in.png", CV_8UC3);
    sandbox.ok("run gain.cl in.png -o out.png --arg gain=1.5");
    sandbox.assert_picture("out.png", &scaled(&image, 1.5, 0.0));
    for (flags, reason) in
        [("", "--arg"), ("--arg gain=much", "declared `float`"), ("--arg gian=2", "`gian`")]
    {
        sandbox.expect(&format!("run gain.cl in.png -o out.png {flags}"), 1, &[reason]);
    }
}

#[test]
fn the_kernel_is_chosen_by_name_and_sees_the_defines() {
    let sandbox = Sandbox::new();
    let image = sandbox.noise("in.png", CV_8UC1);
    let lift = gray_kernel("lift", "OUT = min(255, IN * FLAG + (BIAS));");
    sandbox.write("two.cl", gray_kernel("same", "OUT = IN;") + &lift);
    let line = "run two.cl in.png -o out.png -D 'BIAS=3 + 4' -DFLAG";
    sandbox.expect(line, 1, &["--kernel", "same", "lift"]);
    sandbox.expect(&format!("{line} --kernel lfit"), 1, &["`lfit`", "lift"]);
    sandbox.ok(&format!("{line} --kernel lift"));
    sandbox.assert_picture("out.png", &scaled(&image, 1.0, 7.0));
}

#[test]
fn a_large_image_is_rehearsed_in_part_and_run_whole() {
    let sandbox = Sandbox::new();
    let pixels = 16_384 * 8200;
    sandbox.write("in.pgm", [&b"P5 16384 8200 255 "[..], &vec![7; pixels]].concat());
    sandbox.write("next.cl", gray_kernel("next", "OUT = IN + 1;"));
    sandbox.expect("run next.cl in.pgm -o out.pgm", 0, &["the first 8193 of 8200 rows"]);
    assert!(sandbox.read("out.pgm").ends_with(&vec![8; pixels]));
}

#[test]
fn a_region_lies_in_the_whole_image() {
    let sandbox = Sandbox::new();
    let image = sandbox.noise("in.png", CV_8UC1);
    sandbox.write("left.cl", gray_kernel("left", "OUT = (&IN)[-1];"));
    sandbox.ok("run left.cl in.png -o out.png --roi 4,5,20,10");
    sandbox.assert_picture("out.png", &image.roi(Rect::new(3, 5, 20, 10)).unwrap().clone_pointee());
}

#[test]
fn a_stray_write_fails_on_every_image() {
    let sandbox = Sandbox::new();
    sandbox.noise("a.png", CV_8UC1);
    sandbox.noise("b.png", CV_8UC1);
    sandbox.write("k.cl", gray_kernel("stray", "(&OUT)[1] = IN;"));
    sandbox.expect(
        "run k.cl a.png b.png -o out --jobs 1",
        1,
        &["stray write at (37, 0)", "2 of 2"],
    );
    assert!(sandbox.list("out").is_empty());
}

#[test]
fn a_gray_kernel_is_refused_for_a_later_colour_image() {
    let sandbox = Sandbox::new();
    sandbox.noise("a.png", CV_8UC1);
    sandbox.noise("b.png", CV_8UC3);
    sandbox.write("k.cl", gray_kernel("same", "OUT = IN;"));
    sandbox.expect("run k.cl a.png b.png -o out", 1, &["b.png", "1-byte", "8UC3", "CVCL_LOAD"]);
    assert_eq!(sandbox.list("out"), ["a.png"]);
}

#[test]
fn a_dark_or_square_first_image_hides_no_fault() {
    let sandbox = Sandbox::new();
    let dark = |typ| Mat::new_rows_cols_with_default(9, 9, typ, Scalar::all(0.0)).unwrap();
    sandbox.save("dark.png", &dark(CV_8UC3));
    sandbox.noise("colour.png", CV_8UC3);
    sandbox.write("bright.cl", gray_kernel("bright", "if (IN > 200) OUT = 255;"));
    sandbox.expect("run bright.cl dark.png colour.png -o out --jobs 1", 1, &["1-byte", "2 of 2"]);

    sandbox.save("square.png", &dark(CV_8UC1));
    sandbox.noise("wide.png", CV_8UC1);
    let swap = "x = get_global_id(1), y = get_global_id(0); if (x < cols && y < rows) OUT = IN;";
    sandbox.write("swap.cl", gray_kernel("swap", swap));
    sandbox.expect("run swap.cl square.png wide.png -o out --jobs 1", 1, &["for the column"]);
    assert_eq!(sandbox.list("out"), ["square.png"]);

    sandbox.write("flat.cl", gray_kernel("flat", "y = x / cols; x %= cols; OUT = IN;"));
    sandbox.expect("run flat.cl wide.png -o flat.png", 1, &["index into the whole image"]);
}

#[test]
fn skipped_pixels_are_zero_in_every_image() {
    let sandbox = Sandbox::new();
    let filled = |value| Mat::new_rows_cols_with_default(9, 12, CV_8UC1, Scalar::all(value));
    sandbox.save("a.png", &filled(9.0).unwrap());
    sandbox.save("b.png", &filled(0.0).unwrap());
    let body = "if (x > 0 && y > 0 && x < cols - 1 && y < rows - 1 && IN) OUT = IN;";
    sandbox.write("k.cl", gray_kernel("inner", body));
    sandbox.expect("run k.cl a.png b.png -o out --jobs 1", 0, &["38 of 108 pixels unwritten"]);
    assert_eq!(core::sum_elems(&sandbox.load("out/a.png")).unwrap()[0], 9.0 * 70.0);
    sandbox.assert_picture("out/b.png", &filled(0.0).unwrap());
}

#[test]
fn check_prints_signatures_with_or_without_the_macros() {
    let sandbox = Sandbox::new();
    let listed = sandbox.ok("check gain.cl");
    assert!(listed.starts_with("gain(") && listed.ends_with("float gain)\n"), "{listed}");
    sandbox.write("typed.cl", "__kernel void fill(__global T* out) {}");
    assert_eq!(sandbox.ok("check typed.cl -D T=short"), "fill(__global short* out)\n");
    sandbox.write("gray.cl", gray_kernel("gray_only", "OUT = CVCL_LOAD(src, 0, 0, x, y);"));
    assert!(sandbox.ok("check gray.cl").starts_with("gray_only("));
}

#[test]
fn diagnostics_have_the_files_own_line_numbers() {
    let sandbox = Sandbox::new();
    sandbox.write("bad.cl", "\u{feff}// one\r\n__kernel void k() {\r\n  nonsense;\r\n}\r\n");
    sandbox.expect("check bad.cl", 1, &["bad.cl:3", "nonsense"]);
    sandbox.write("warns.cl", "\n#warning take care\n__kernel void k(int a) {}");
    sandbox.expect("check warns.cl", 0, &["warns.cl:2", "take care"]);
    sandbox.write("empty.cl", "int helper(int a) { return a; }");
    assert_eq!(sandbox.expect("check empty.cl", 1, &["no __kernel"]), "");
    sandbox.expect("check gone.cl", 1, &["cannot read gone.cl"]);
}
