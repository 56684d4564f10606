//! Runs a test again in a process of its own, for settings that OpenCV and drivers read only once.

use std::env;
use std::process::{Child, Command, Stdio};

const MARK: &str = "CVCL_TEST_CHILD";

/// Environment variables, by name and value.
pub type Settings<'a> = &'a [(&'a str, &'a str)];

/// How OpenCV treats memory on a discrete GPU, with the buffer pool that it uses on Intel's.
pub const COPY_MODE_WITH_POOL: Settings<'static> = &[
    ("OPENCV_OPENCL_BUFFER_FORCE_COPYING", "1"),
    ("OPENCV_OPENCL_BUFFERPOOL_LIMIT", "128Mb"),
    ("OPENCV_OPENCL_HOST_PTR_BUFFERPOOL_LIMIT", "128Mb"),
];

/// The same without the pool, with which workers would all use the shared queue.
pub const COPY_MODE: Settings<'static> = &[
    ("OPENCV_OPENCL_BUFFER_FORCE_COPYING", "1"),
    ("OPENCV_OPENCL_BUFFERPOOL_LIMIT", "0"),
    ("OPENCV_OPENCL_HOST_PTR_BUFFERPOOL_LIMIT", "0"),
];

pub fn is_child() -> bool {
    env::var_os(MARK).is_some()
}

/// Starts the calling test alone in a new process, where [`is_child`] is true.
pub fn start_child(settings: Settings<'_>) -> Child {
    let thread = std::thread::current();
    let test = thread.name().expect("the harness names each thread after its test");
    Command::new(env::current_exe().unwrap())
        .args(["--exact", test, "--nocapture"])
        .env(MARK, "1")
        .envs(settings.iter().copied())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap()
}

/// What the child printed, once it has run its test and exited cleanly.
#[track_caller]
pub fn wait_for(child: Child) -> String {
    let output = child.wait_with_output().unwrap();
    let printed = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    let has_run = printed.contains("running 1 test");
    assert!(output.status.success() && has_run, "child: {}\n{printed}", output.status);
    printed
}

/// Runs `body` in one new process for each entry of `settings`.
#[track_caller]
pub fn in_new_processes(settings: &[Settings<'_>], body: impl FnOnce()) {
    if is_child() {
        return body();
    }
    for settings in settings {
        wait_for(start_child(settings));
    }
}

#[track_caller]
pub fn in_new_process(settings: Settings<'_>, body: impl FnOnce()) {
    in_new_processes(&[settings], body);
}

/// Runs `body` as the environment has it and in copy mode, with the pool off and on, each time with
/// the queue to itself. The fixtures are built first, or a stalled queue would drain meanwhile.
#[track_caller]
pub fn in_both_memory_modes(body: impl FnOnce(&cvcl::Context) -> anyhow::Result<()>) {
    in_new_processes(&[&[], COPY_MODE, COPY_MODE_WITH_POOL], || {
        let ctx = super::context();
        super::fixtures::stall(&ctx);
        super::fixtures::assert_usable(&ctx);
        body(&ctx).unwrap();
    });
}

/// One of this process's memory figures, such as `VmRSS`. Only Linux tells.
pub fn status_bytes(name: &str) -> Option<u64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let line = status.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(':'))?;
    Some(line.split_whitespace().next()?.parse::<u64>().ok()? << 10)
}
