//! The command line itself, and `devices`.

use opencv::core::CV_8UC1;
use serde_json::Value;

use crate::sandbox::Sandbox;

#[test]
fn a_wrong_command_line_exits_with_2() {
    let sandbox = Sandbox::new();
    for (line, reason) in [
        ("", "Usage"),
        ("apply copy a.png", "--output"),
        ("apply grey a.png -o b.png", "no stage `grey`; did you mean `gray`?"),
        ("apply gausian:5 a.png -o b.png", "did you mean `gaussian:K`?"),
        ("apply 'box 5' a.png -o b.png", "did you mean `box:K`?"),
        ("apply zzz a.png -o b.png", "the stages are: copy"),
        ("apply copy a.png -o b.png --format tif", "--format differs"),
        ("apply gray:3 a.png -o b.png", "the form `gray`"),
        ("apply 'gray |' a.png -o b.png", "a stage is missing"),
        ("apply copy a.png -o b.gif", ".npy"),
        ("apply copy a.png b.png -o c.png", "the output is a folder"),
        ("apply copy a.png -o b.png --roi 1,2,3", "four whole numbers"),
        ("apply copy a.png -o b.png --roi 1,2,0,4", "four whole numbers"),
        ("run gain.cl a.png -o b.png --arg gain", "NAME=VALUE"),
    ] {
        sandbox.expect(line, 2, &[reason]);
    }
}

#[test]
fn help_lists_the_stages() {
    let help = Sandbox::new().ok("apply --help");
    for stage in ["copy", "gray", "integral"] {
        assert!(help.contains(&format!("\n  {stage} ")), "{help}");
    }
}

#[test]
fn completions_know_the_options() {
    assert!(Sandbox::new().ok("completions bash").contains("--skip-existing"));
}

#[test]
fn devices_are_listed_as_text_and_as_json() {
    let sandbox = Sandbox::new();
    let platforms = cvcl::platforms().unwrap();
    let listed: Value = serde_json::from_str(&sandbox.ok("devices --json")).unwrap();
    assert_eq!(listed.as_array().unwrap().len(), platforms.len());
    for key in ["name", "vendor", "version", "profile", "extensions", "devices"] {
        assert!(listed[0].get(key).is_some(), "{key}");
    }
    let first = platforms.iter().flat_map(|platform| &platform.devices).next().unwrap();
    assert!(sandbox.ok("devices").contains(&first.name));
    let selected = sandbox.ok("devices --device 0");
    assert!(selected.contains(&first.name) && selected.lines().count() == 2, "{selected}");
}

#[test]
fn a_device_can_be_selected_and_the_work_timed() {
    let sandbox = Sandbox::new();
    let image = sandbox.noise("in.png", CV_8UC1);
    let line = "run gain.cl in.png -o out.png --arg gain=1 --time --device";
    let phases = ["decode", "upload", "build", "kernels", "download", "encode", "total"];
    sandbox.expect(&format!("{line} best"), 0, &phases);
    sandbox.assert_picture("out.png", &image);
    sandbox.expect(&format!("{line} abacus"), 1, &["`abacus`", "the devices are"]);
}

#[test]
fn a_closed_pipe_is_no_panic() {
    let sandbox = Sandbox::new();
    for (line, status) in [
        ("devices --json", 0),
        ("completions zsh", 0),
        ("check invert.cl", 0),
        ("check gone.cl", 1),
    ] {
        let (_, writer) = std::io::pipe().unwrap();
        let mut command = sandbox.command(line);
        command.stdout(writer.try_clone().unwrap()).stderr(writer);
        assert_eq!(command.status().unwrap().code(), Some(status), "{line}");
    }
}
