//! `--lock`, and the marks of `devices`.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use opencv::core::CV_8UC1;
use serde_json::Value;

use crate::sandbox::Sandbox;
use crate::support::process::in_new_process;

#[test]
fn lock_takes_a_free_device_or_waits_for_one() {
    let folder = tempfile::tempdir().unwrap();
    let settings =
        [("POCL_DEVICES", "pthread pthread"), ("CVCL_LOCK_DIR", folder.path().to_str().unwrap())];
    in_new_process(&settings, || {
        let (sandbox, holder) = (Sandbox::new(), format!("process {}", std::process::id()));
        let image = sandbox.noise("in.png", CV_8UC1);
        let first = cvcl::Lease::take("pocl:0").unwrap();
        let text = sandbox.ok("devices");
        for mark in ["[preferred]", "[used by OpenCV]", &format!("[leased by {holder} (")] {
            assert_eq!(text.matches(mark).count(), 1, "{text}");
        }
        let listed: Value =
            serde_json::from_str(&sandbox.ok("devices --json --device pocl")).unwrap();
        assert_eq!(listed[0]["key"], "pocl");
        assert_eq!(listed[0]["devices"][0]["leased_by"]["pid"], std::process::id());
        assert_eq!(listed[0]["devices"][1]["leased_by"], Value::Null);
        assert!(sandbox.ok("devices -v").contains("\n    largest buffer "));

        sandbox.ok("apply copy --lock in.png -o free.png --device pocl");
        let _second = cvcl::Lease::take("pocl:1").unwrap();
        sandbox.expect(
            "apply copy in.png -o no.png --device pocl --lock=0.1",
            1,
            &["100ms", &holder],
        );
        sandbox.expect("apply copy in.png -o no.png --lock=-1", 2, &["--lock"]);

        let mut waiter = sandbox.command("apply copy in.png -o late.png --device pocl --lock");
        let (mut waiter, mut note) =
            (waiter.stderr(Stdio::piped()).spawn().unwrap(), String::new());
        BufReader::new(waiter.stderr.as_mut().unwrap()).read_line(&mut note).unwrap();
        assert!(note.starts_with("waiting: ") && !sandbox.path("late.png").exists(), "{note}");
        drop(first);
        assert!(waiter.wait().unwrap().success());
        sandbox.assert_picture("late.png", &image);
    });
}
