//! The program cache, in memory and on disk. Whatever state it is in, the build is right.

mod support;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use cvcl::{Origin, ProgramBuilder, Source};
use opencv::core::Mat;
use support::fixtures::*;
use support::process::{in_new_process, is_child, start_child, wait_for};
use support::*;

/// Builds and runs `invert`.
fn build(program: ProgramBuilder<'_>) -> Origin {
    let (program, mut result) = (program.build().unwrap(), Mat::default());
    unsafe { program.kernel("invert").unwrap().scan().run(&gray(1), &mut result) }.unwrap();
    assert_same(&result, &inverted(&gray(1)), "the built kernel");
    program.origin()
}

/// A new context has an empty memory cache, as a new process does.
fn build_afresh() -> Origin {
    build(other_context().program(INVERT))
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect()
}

/// The cache folder is one setting for the whole process.
fn with_empty_cache(body: impl FnOnce(&Path) -> Result<()>) {
    in_new_process(&[], || {
        let folder = tempfile::tempdir().unwrap();
        cvcl::set_cache_folder(Some(folder.path()));
        body(folder.path()).unwrap();
    });
}

#[test]
fn damaged_entries_are_replaced() {
    with_empty_cache(|folder| {
        assert_eq!(build_afresh(), Origin::Compiler);
        let [entry] = &entries(folder)[..] else { panic!("{:?}", entries(folder)) };
        let whole = fs::read(entry)?;
        let mut altered = whole.clone();
        altered[whole.len() / 2] ^= 1;
        build(context().program(INVERT).define("OTHER", 1));
        let another = fs::read(entries(folder).iter().find(|path| *path != entry).unwrap())?;
        for damaged in [&whole[..whole.len() / 2], &altered, &[], &another] {
            fs::write(entry, damaged)?;
            assert_eq!(build_afresh(), Origin::Compiler);
        }
        assert_eq!(build_afresh(), Origin::DiskCache);
        Ok(())
    });
}

#[test]
fn a_cache_that_is_off_or_cannot_be_written_costs_only_a_compile() {
    with_empty_cache(|folder| {
        let (file, read_only) = (folder.join("file"), folder.join("read only"));
        fs::write(&file, "")?;
        fs::create_dir(&read_only)?;
        let mut permissions = fs::metadata(&read_only)?.permissions();
        permissions.set_readonly(true);
        fs::set_permissions(&read_only, permissions)?;
        cvcl::set_cache_folder(Some(&read_only));
        assert_eq!(build_afresh(), Origin::Compiler);
        // Permissions do not bind root, but nobody can make a folder inside a file.
        for place in [Some(&*file.join("cache")), None] {
            cvcl::set_cache_folder(place);
            assert_eq!([build_afresh(), build_afresh()], [Origin::Compiler; 2]);
        }
        assert_eq!(entries(folder).len(), 2);
        Ok(())
    });
}

#[test]
fn processes_share_the_users_cache_folder() {
    if is_child() {
        return println!("origin: {:?}", build(context().program(INVERT)));
    }
    let home = tempfile::tempdir().unwrap();
    let start = |cache| {
        start_child(&[("XDG_CACHE_HOME", home.path().to_str().unwrap()), ("CVCL_CACHE_DIR", cache)])
    };
    let at_once = [start(""), start(""), start("")].map(wait_for);
    assert!(at_once.iter().any(|printed| printed.contains("origin: Compiler")));
    assert_eq!(entries(&home.path().join("cvcl")).len(), 1);
    assert!(wait_for(start("")).contains("origin: DiskCache"));
    assert!(wait_for(start("off")).contains("origin: Compiler"));
}

#[test]
fn the_key_covers_source_includes_macros_and_flags() {
    const SOURCE: &str = "#include \"value.h\"
        __kernel void value(__global int* out) { out[0] = VALUE + EXTRA; }";
    with_empty_cache(|folder| {
        let ctx = context();
        let value = |source: &str, header: &str, options: &str| -> Result<i32> {
            fs::write(folder.join("value.h"), header)?;
            let program = ctx.program(Source::from(source)).include_folder(folder).options(options);
            let (kernel, mut out) = (program.build()?.kernel("value")?, buffer_of(&[0], &ctx));
            unsafe { kernel.launch().buffer_mut(&mut out).global([1]).run()? };
            Ok(read_buffer(&out, 1, &ctx)[0])
        };
        for _ in 0..2 {
            assert_eq!(value(SOURCE, "#define VALUE 1", "-D EXTRA=0")?, 1);
            assert_eq!(value(SOURCE, "#define VALUE 2", "-D EXTRA=0")?, 2);
            assert_eq!(value(SOURCE, "#define VALUE 2", "-D EXTRA=10")?, 12);
            assert_eq!(value(SOURCE, "#define VALUE 2", "-D EXTRA=10 -cl-mad-enable")?, 12);
            assert_eq!(value(&SOURCE.replace('+', "-"), "#define VALUE 2", "-D EXTRA=10")?, -8);
            assert_eq!(ctx.programs_built(), 5);
        }
        Ok(())
    });
}

#[test]
fn the_key_covers_the_device() {
    let folder = tempfile::tempdir().unwrap();
    let cache = ("CVCL_CACHE_DIR", folder.path().to_str().unwrap());
    let on = |driver| [cache, ("POCL_DEVICES", driver)];
    process::in_new_processes(&[&on("pthread"), &on("basic")], || {
        assert_eq!(
            build(cvcl::Context::open("portable").unwrap().program(INVERT)),
            Origin::Compiler
        );
    });
}

#[test]
fn threads_that_want_one_program_build_it_once() {
    let ctx = other_context();
    std::thread::scope(|scope| {
        for _ in 0..6 {
            scope.spawn(|| build(ctx.program(INVERT)));
        }
    });
    assert_eq!(ctx.programs_built(), 1);
}

/// PoCL keeps the code of each kernel in a folder with the kernel's name.
#[test]
fn caching_makes_pocl_generate_no_code_for_unused_kernels() {
    fn has_code(folder: &Path, kernel: &str) -> bool {
        let is_code = |path: &PathBuf| path.ends_with(format!("{kernel}.so"));
        entries(folder).iter().any(|path| is_code(path) || path.is_dir() && has_code(path, kernel))
    }
    if is_child() {
        let unused = "__kernel void unused(__global int* out) { *out = 1; }";
        let ctx = cvcl::Context::open("pocl").unwrap();
        return println!("origin: {:?}", build(ctx.program(INVERT).source(unused)));
    }
    let [ours, pocls] = [(); 2].map(|()| tempfile::tempdir().unwrap());
    let settings = [
        ("CVCL_CACHE_DIR", ours.path().to_str().unwrap()),
        ("POCL_CACHE_DIR", pocls.path().to_str().unwrap()),
    ];
    for origin in ["origin: Compiler", "origin: DiskCache"] {
        assert!(wait_for(start_child(&settings)).contains(origin));
        assert!(has_code(pocls.path(), "invert") && !has_code(pocls.path(), "unused"));
    }
}
