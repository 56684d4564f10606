//! Leases between real processes. Each test has a lock folder of its own.

use std::io::{BufRead, BufReader, Read};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::time::Duration;
use std::{env, fs, thread};

use cvcl::{Error, Lease};

use crate::support::assert_error;
use crate::support::process::{in_new_process, is_child, start_child};
use crate::{TWO_DEVICES, pocl};

const PATIENCE: Duration = Duration::from_secs(120);

/// Runs `body` in a process with two devices, where a [`Rival`] can be started.
fn with_rivals(body: impl FnOnce()) {
    if let Ok(selector) = env::var("RIVAL") {
        return Rival::act(&selector);
    }
    if is_child() {
        return body();
    }
    let folder = tempfile::tempdir().unwrap();
    fs::set_permissions(folder.path(), fs::Permissions::from_mode(0o1777)).unwrap();
    in_new_process(&[TWO_DEVICES, ("CVCL_LOCK_DIR", folder.path().to_str().unwrap())], || {});
}

/// A process that makes one attempt, tells how it went, and stays until it is killed.
struct Rival(Child);

impl Rival {
    fn start(selector: &str) -> Self {
        Self(start_child(&[("RIVAL", selector)]))
    }

    fn act(selector: &str) {
        let devices = pocl().devices;
        let private = rustix::fs::Mode::from_raw_mode(0o077);
        rustix::process::umask(private);
        if env::var_os("AS_NOBODY").is_some() {
            unsafe extern "C" {
                safe fn setuid(user: u32) -> i32;
            }
            assert_eq!(setuid(65534), 0);
        }
        let lease = Lease::take(selector);
        let number = |lease: &Lease| devices.iter().position(|own| own == lease.device()).unwrap();
        let outcome = lease.as_ref().map_or_else(Error::to_string, |own| number(own).to_string());
        println!("\noutcome: {outcome}");
        thread::sleep(PATIENCE);
    }

    /// The number of the device that it has, or its error.
    fn outcome(&mut self) -> String {
        let lines = BufReader::new(self.0.stdout.as_mut().unwrap()).lines().map(Result::unwrap);
        lines.filter_map(|line| Some(line.strip_prefix("outcome: ")?.to_string())).next().unwrap()
    }
}

impl Drop for Rival {
    fn drop(&mut self) {
        self.0.kill().unwrap();
        self.0.wait().unwrap();
    }
}

fn only_lock_file() -> PathBuf {
    let mut entries = fs::read_dir(env::var("CVCL_LOCK_DIR").unwrap()).unwrap();
    let path = entries.next().unwrap().unwrap().path();
    assert!(entries.next().is_none());
    path
}

#[test]
fn of_many_processes_one_gets_each_device() {
    with_rivals(|| {
        let mut rivals = [(); 5].map(|()| Rival::start("pocl"));
        let mut outcomes = rivals.each_mut().map(Rival::outcome);
        outcomes.sort();
        assert_eq!(outcomes[..2], ["0", "1"]);
        assert!(outcomes[2..].iter().all(|error| error.contains("is leased")), "{outcomes:?}");
    });
}

#[test]
fn a_killed_holder_frees_its_device_for_a_waiter() {
    with_rivals(|| {
        let (mut rival, devices) = (Rival::start("pocl"), pocl().devices);
        assert_eq!(rival.outcome(), "0");
        let second = Lease::take("pocl").unwrap();
        assert_eq!(second.open().unwrap().device(), &devices[1]);
        assert_eq!(Lease::holder(&devices[0]).unwrap().unwrap().pid, Some(rival.0.id()));

        let holders = [rival.0.id(), std::process::id()].map(|pid| format!("by process {pid} ("));
        assert_error(Lease::take("pocl"), &[&holders[0], &holders[1]]);
        assert_error(Lease::wait("pocl", Duration::from_millis(50)), &["still leased after 50ms"]);
        let waiter = thread::spawn(|| Lease::wait("pocl", Duration::MAX).unwrap());
        drop(rival);
        assert_eq!(waiter.join().unwrap().device(), &devices[0]);
        assert_eq!(Lease::holder(&devices[0]).unwrap(), None);
    });
}

/// Closing any descriptor of the file would end the lock.
#[test]
fn a_lease_outlasts_its_own_process_asking_and_ends_when_dropped() {
    with_rivals(|| {
        let lease = Lease::take("pocl:0").unwrap();
        assert!(Lease::holder(lease.device()).unwrap().is_some());
        let other_thread = thread::spawn(|| Lease::take("pocl:0")).join().unwrap();
        assert!(matches!(other_thread, Err(Error::Busy { .. })));
        assert!(Rival::start("pocl:0").outcome().contains("is leased"));
        drop(lease);
        assert_eq!(Rival::start("pocl:0").outcome(), "0");
    });
}

#[test]
fn children_inherit_no_lease() {
    with_rivals(|| {
        let lease = Lease::take("pocl:0").unwrap();
        let mut program = Rival(Command::new("sleep").arg("120").spawn().unwrap());
        let (mut reader, writer) = std::io::pipe().unwrap();
        unsafe extern "C" {
            fn fork() -> i32;
            safe fn _exit(status: i32) -> !;
        }
        // SAFETY: the copy only closes a pipe, reads it and exits.
        if unsafe { fork() } == 0 {
            drop(writer);
            _exit(reader.read(&mut [0]).is_err().into());
        }
        drop(lease);
        assert_eq!(Rival::start("pocl:0").outcome(), "0");
        assert!(program.0.try_wait().unwrap().is_none());
    });
}

#[test]
fn every_user_can_lock_the_file() {
    with_rivals(|| {
        assert_eq!(Rival::start("pocl:0").outcome(), "0");
        let facts = fs::metadata(only_lock_file()).unwrap();
        assert_eq!(facts.mode() & 0o777, 0o666, "whatever the umask");
        // Only root can become someone else.
        let user = if facts.uid() == 0 { "AS_NOBODY" } else { "AS_OURSELVES" };
        let mut other = Rival(start_child(&[("RIVAL", "pocl:0"), (user, "1")]));
        assert_eq!(other.outcome(), "0");
        assert_error(Lease::take("pocl:0"), &[&format!("process {}", other.0.id())]);
    });
}

#[test]
fn only_an_empty_plain_file_is_locked() {
    with_rivals(|| {
        drop(Lease::take("pocl:0").unwrap());
        let path = only_lock_file();
        let target = path.with_file_name("target");
        let refused = |plant: &dyn Fn(&Path), reason| {
            fs::remove_file(&path).unwrap();
            plant(&path);
            assert_error(Lease::take("pocl:0"), &[path.to_str().unwrap(), reason]);
        };
        refused(&|path| std::os::unix::fs::symlink(&target, path).unwrap(), "symbolic link");
        assert!(!target.exists());
        refused(&|path| fs::write(path, "notes").unwrap(), "not an empty plain file");
        assert_eq!(fs::read(&path).unwrap(), b"notes");
        fs::remove_dir_all(path.parent().unwrap()).unwrap();
        assert_error(Lease::take("pocl:0"), &["CVCL_LOCK_DIR"]);
    });
}
