//! Many inputs, and the promise that no file is lost.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use opencv::core::{CV_8UC1, CV_8UC3, CV_16UC1};

use crate::sandbox::Sandbox;

#[test]
fn bad_files_are_named_and_the_rest_still_run() {
    let sandbox = Sandbox::new();
    sandbox.write("in/a.png", "not an image");
    let good = sandbox.noise("in/b é 写真.v2.PNG", CV_16UC1);
    sandbox.noise("in/c.jpg", CV_8UC3);
    sandbox.write("in/.hidden", "");
    sandbox.write("in/deeper/d.png", "");
    let parts = ["in/a.png: not a PNG", "gone.png", "2 of 4 inputs failed"];
    sandbox.expect("apply copy gone.png in -o new/out", 1, &parts);
    assert_eq!(sandbox.list("new/out"), ["b é 写真.v2.png", "c.png"]);
    sandbox.assert_picture("new/out/b é 写真.v2.png", &good);
}

#[test]
fn a_folder_gets_npy_where_png_cannot_hold_the_result() {
    let sandbox = Sandbox::new();
    sandbox.noise("a.png", CV_8UC1);
    sandbox.ok("apply integral a.png -o out/");
    assert_eq!(sandbox.list("out"), ["a.npy"]);
}

#[test]
fn a_folder_without_files_is_an_error() {
    let sandbox = Sandbox::new();
    sandbox.write("in/deeper/a.png", "");
    sandbox.expect("apply copy in -o out", 1, &["in: the folder has no files"]);
}

#[test]
fn colliding_names_are_refused_before_any_work() {
    let sandbox = Sandbox::new();
    for name in ["in/0.png", "in/a.png", "in/a.jpg"] {
        sandbox.noise(name, CV_8UC1);
    }
    sandbox.expect("apply copy in -o out", 2, &["in/a.jpg", "in/a.png", "out/a.png"]);
    assert!(!sandbox.path("out").exists());
}

#[test]
fn an_output_never_replaces_an_input() {
    let sandbox = Sandbox::new();
    let image = sandbox.noise("in/a.png", CV_8UC3);
    std::os::unix::fs::symlink("in", sandbox.path("link")).unwrap();
    for files in ["in/a.png -o in/a.png", "in -o link", "link/a.png -o new/../in/a.png"] {
        sandbox.expect(&format!("apply gray {files}"), 2, &["would replace the input"]);
    }
    sandbox.assert_picture("in/a.png", &image);
}

#[test]
fn an_output_replaces_an_old_one_and_has_ordinary_permissions() {
    let sandbox = Sandbox::new();
    let image = sandbox.noise("a.png", CV_8UC1);
    sandbox.write("out/a.png", "old");
    sandbox.ok("apply copy a.png -o out");
    sandbox.assert_picture("out/a.png", &image);
    let permissions = |name| fs::metadata(sandbox.path(name)).unwrap().permissions();
    assert_eq!(permissions("out/a.png"), permissions("a.png"));
}

#[test]
fn a_failed_write_keeps_the_old_output_and_leaves_nothing_else() {
    let sandbox = Sandbox::new();
    image::GrayImage::new(70_000, 1).save(sandbox.path("too-wide.png")).unwrap();
    sandbox.write("out/a.jpg", "old");
    sandbox.expect("apply copy too-wide.png -o out/a.jpg", 1, &["cannot write out/a.jpg"]);
    assert_eq!(sandbox.list("out"), ["a.jpg"]);
    assert_eq!(sandbox.read("out/a.jpg"), b"old");
}

#[test]
fn an_output_may_have_the_longest_name_or_replace_a_link() {
    let sandbox = Sandbox::new();
    let image = sandbox.noise("a.png", CV_8UC1);
    sandbox.write("out/target", "old");
    std::os::unix::fs::symlink("target", sandbox.path("out/link.png")).unwrap();
    let permissions = |name: &str| fs::symlink_metadata(sandbox.path(name)).unwrap().permissions();
    for name in ["out/link.png".into(), format!("out/{}.png", "n".repeat(251))] {
        sandbox.ok(&format!("apply copy a.png -o {name}"));
        sandbox.assert_picture(&name, &image);
        assert_eq!(permissions(&name), permissions("a.png"));
    }
    assert_eq!((sandbox.read("out/target"), sandbox.list("out").len()), (b"old".into(), 3));
}

#[test]
fn pipes_and_read_only_outputs_are_errors_and_are_left_alone() {
    let sandbox = Sandbox::new();
    for name in ["in/a.png", "in/b.png", "in/c.png"] {
        sandbox.noise(name, CV_8UC1);
    }
    sandbox.write("out/a.png", "old");
    fs::set_permissions(sandbox.path("out/a.png"), fs::Permissions::from_mode(0o444)).unwrap();
    let pipes = ["in/pipe", "out/b.png"].map(|name| sandbox.path(name));
    assert!(Command::new("mkfifo").args(pipes).status().unwrap().success());
    let parts = ["out/a.png: it is read-only", "out/b.png: it is not", "in/pipe: not a", "3 of 4"];
    sandbox.expect("apply copy in -o out", 1, &parts);
    assert_eq!(sandbox.read("out/a.png"), b"old");
}
