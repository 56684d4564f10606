//! Long batches: on many threads, resumed, killed, and spread by GNU parallel.

use std::process::Command;

use opencv::core::{CV_8UC1, CV_8UC3, CV_16UC1, Mat};

use crate::sandbox::Sandbox;
use crate::support::fixtures::inverted;

fn fill(sandbox: &Sandbox, count: usize) -> Vec<(String, Mat)> {
    let file = |number: usize| {
        let name = format!("scan {number:03}.png");
        let image = sandbox.noise(&format!("in/{name}"), [CV_8UC1, CV_8UC3][number % 2]);
        (name, image)
    };
    (0..count).map(file).collect()
}

#[test]
fn each_output_comes_from_its_own_input() {
    let sandbox = Sandbox::new();
    let files = fill(&sandbox, 40);
    sandbox.ok("run invert.cl in -o run --jobs 7");
    let phases = ["build", "decode", "upload", "kernels", "download", "encode"];
    sandbox.expect("apply lut:255,0 in -o apply --jobs 7 --time", 0, &phases);
    for (name, image) in &files {
        sandbox.assert_picture(&format!("run/{name}"), &inverted(image));
        sandbox.assert_picture(&format!("apply/{name}"), &inverted(image));
    }
    sandbox.expect("apply copy in -o none --device abacus", 1, &["`abacus`"]);
    assert_eq!(sandbox.list("none"), [""; 0]);
}

#[test]
fn skip_existing_leaves_finished_outputs_alone() {
    let sandbox = Sandbox::new();
    let last = ["a", "b", "c"].map(|name| sandbox.noise(&format!("in/{name}.png"), CV_16UC1));
    sandbox.write("out/a.png", "done");
    sandbox.write("out/b.npy", "done");
    sandbox.expect("apply copy in -o out --skip-existing", 0, &["2 of 3"]);
    assert_eq!(sandbox.list("out"), ["a.png", "b.npy", "c.png"]);
    assert_eq!(sandbox.read("out/a.png"), b"done");
    sandbox.assert_picture("out/c.png", &last[2]);
}

/// A limit on the size of files kills the program in the middle of a write or, with the signal
/// ignored, fails the write as a full disk does.
#[test]
fn a_write_that_is_cut_off_leaves_no_file() {
    let sandbox = Sandbox::new();
    image::GrayImage::new(3000, 3000).save(sandbox.path("in.png")).unwrap();
    sandbox.ok("apply copy in.png -o out/warm.png");
    let program = sandbox.command("");
    for (trap, status) in [("", None), ("trap '' XFSZ;", Some(1))] {
        let script =
            format!("{trap} ulimit -c 0 -f 4000; exec \"$0\" apply copy in.png -o out/a.npy");
        let mut shell = Command::new("bash");
        shell.args(["-c", &script]).arg(program.get_program()).current_dir(sandbox.path(""));
        assert_eq!(shell.output().unwrap().status.code(), status);
        assert_eq!(sandbox.list("out"), ["warm.png"]);
    }
}

#[test]
fn only_a_terminal_gets_a_progress_bar() {
    let sandbox = Sandbox::new();
    fill(&sandbox, 3);
    let mut command = sandbox.command("apply copy in -o out");
    assert_eq!(command.output().unwrap().stderr, b"");
    let mut terminal = Command::new("script");
    terminal.args(["-qec", "\"$PROGRAM\" apply copy in -o out", "/dev/null"]);
    terminal
        .env("PROGRAM", command.get_program())
        .env("TERM", "xterm")
        .current_dir(sandbox.path(""));
    let shown = String::from_utf8_lossy(&terminal.output().unwrap().stdout).into_owned();
    assert!(shown.contains("/3 files"), "{shown}");
}

#[test]
fn the_manuals_gnu_parallel_recipe_works_on_two_devices() {
    let manual = include_str!("../../docs/batches.md");
    let recipe = &manual[manual.find("find scans").unwrap()..];
    let recipe = recipe[..recipe.find("```").unwrap()].replace("scans", "in");
    let recipe = recipe.replace("--device gpu", "--device pocl --time").replace("-n 200", "-n 3");
    let sandbox = Sandbox::new();
    let files = fill(&sandbox, 12);
    sandbox.ok("apply 'gray | gaussian:5 | adaptive:31,5' in -o expected");
    let program = std::path::PathBuf::from(sandbox.command("").get_program());
    let path =
        format!("{}:{}", program.parent().unwrap().display(), std::env::var("PATH").unwrap());
    let run = || {
        let mut shell = Command::new("bash");
        shell.args(["-c", &recipe]).current_dir(sandbox.path("")).env("PATH", &path);
        shell.env("POCL_DEVICES", "pthread pthread").env("CVCL_LOCK_DIR", sandbox.path(""));
        let output = shell.env("PARALLEL_HOME", sandbox.path("")).output().unwrap();
        let said = String::from_utf8(output.stderr).unwrap();
        assert!(output.status.success(), "{said}");
        said
    };
    let said = run();
    assert_eq!((said.matches("device  ").count(), said.contains("waiting")), (4, false), "{said}");
    // Quick jobs may never overlap, and then all take the first device.
    let locks = sandbox.list("").iter().filter(|name| name.ends_with(".lock")).count();
    assert!(matches!(locks, 1 | 2), "{locks} locks");
    for (name, _) in &files {
        sandbox
            .assert_picture(&format!("pages/{name}"), &sandbox.load(&format!("expected/{name}")));
    }
    assert_eq!(run().matches("3 of 3 outputs exist").count(), 4);
}
