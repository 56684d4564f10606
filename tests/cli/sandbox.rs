//! A temporary folder in which to make files and run the program.

use std::fs;
use std::path::PathBuf;
use std::process::{Command, Output};

use fastrand::Rng;
use opencv::core::{Mat, Size};
use opencv::prelude::*;
use tempfile::TempDir;

use crate::support::{assert_same, noise};

pub struct Sandbox(TempDir);

impl Sandbox {
    /// It starts with the sample kernels `invert.cl` and `gain.cl`.
    pub fn new() -> Self {
        let sandbox = Self(TempDir::new().unwrap());
        sandbox.write("invert.cl", include_str!("../../kernels/samples/invert.cl"));
        sandbox.write("gain.cl", include_str!("../../kernels/samples/gain.cl"));
        sandbox
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), bytes).unwrap();
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    /// Hidden files included.
    pub fn list(&self, folder: &str) -> Vec<String> {
        let entries = fs::read_dir(self.path(folder)).unwrap();
        let mut names: Vec<_> =
            entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    pub fn save(&self, name: &str, image: &Mat) {
        self.write(name, []);
        cvcl::image_from_mat(image).unwrap().save(self.path(name)).unwrap();
    }

    /// Saves a 37x23 image of noise, and returns it.
    pub fn noise(&self, name: &str, typ: i32) -> Mat {
        let seed = name.bytes().map(u64::from).sum();
        let image = noise(&mut Rng::with_seed(seed), Size::new(37, 23), typ);
        self.save(name, &image);
        image
    }

    pub fn load(&self, name: &str) -> Mat {
        cvcl::mat_from_image(&image::open(self.path(name)).unwrap()).unwrap()
    }

    #[track_caller]
    pub fn assert_picture(&self, name: &str, expected: &Mat) {
        assert_same(&self.load(name), expected, name);
    }

    /// `dtype` lacks the byte order, as in `i4`.
    #[track_caller]
    pub fn assert_npy(&self, name: &str, dtype: &str, expected: &Mat) {
        let bytes = self.read(name);
        let array = npyz::NpyFile::new(&*bytes).unwrap();
        let mut shape = vec![expected.rows() as u64, expected.cols() as u64];
        shape.extend(Some(expected.channels() as u64).filter(|&channels| channels > 1));
        assert_eq!((array.shape(), array.order()), (&*shape, npyz::Order::C), "{name}");
        assert_eq!(array.dtype().descr()[2..4], *dtype, "{name}");
        assert!(array.into_inner() == expected.data_bytes().unwrap(), "{name}: values differ");
    }

    /// `line` is split as a shell would split it.
    pub fn command(&self, line: &str) -> Command {
        let program = std::env::var("IMAGE_SCAN");
        let program = program.as_deref().unwrap_or(env!("CARGO_BIN_EXE_image-scan"));
        let mut command = Command::new(fs::canonicalize(program).unwrap());
        command.current_dir(self.path("")).args(shlex::split(line).unwrap());
        if std::env::var_os("CVCL_CACHE_DIR").is_none() {
            command.env("CVCL_CACHE_DIR", self.path(".cache"));
        }
        command
    }

    /// The program ends with `status`, and standard error holds each of `parts`. Returns standard
    /// output.
    #[track_caller]
    pub fn expect(&self, line: &str, status: i32, parts: &[&str]) -> String {
        let Output { status: actual, stdout, stderr } = self.command(line).output().unwrap();
        let stderr = String::from_utf8_lossy(&stderr);
        assert_eq!(actual.code(), Some(status), "{line}: {stderr}");
        for part in parts {
            assert!(stderr.contains(part), "{line}: {part:?} is not in: {stderr}");
        }
        String::from_utf8(stdout).unwrap()
    }

    #[track_caller]
    pub fn ok(&self, line: &str) -> String {
        self.expect(line, 0, &[])
    }
}
