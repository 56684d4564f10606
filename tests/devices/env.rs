//! `Env`, and what builds report.

use anyhow::Result;
use cvcl::{Context, Env, Error, Kernel, QueueOptions, Source};
use opencv::core::Mat;

use crate::support::fixtures::*;
use crate::support::process::in_new_process;
use crate::support::*;
use crate::{TWO_DEVICES, pocl};

const LEVELS: &str = "examples/levels.cl";

fn applied(kernel: &Kernel) -> Mat {
    let mut image = gray(1);
    // SAFETY: both kernels guard their edges.
    unsafe { kernel.launch().read_write(&mut image).run() }.unwrap();
    image
}

#[test]
fn small_one_call_gives_every_kernel_of_every_file() -> Result<()> {
    let extra = tempfile::NamedTempFile::new()?;
    std::fs::write(&extra, INVERT)?;
    let env = Env::new(&[LEVELS.as_ref(), extra.path()], "-D OFFSET=40")?;
    assert_eq!((env.context(), env.queue()), (&context(), &context().shared_queue()));
    let names = Vec::from_iter(env.kernels().iter().map(|kernel| &kernel.signature().name));
    assert_eq!(names, ["brighten", "darken", "invert"]);
    let darker = mapped(&gray(1), |value: u8| value.saturating_sub(40));
    assert_same(&applied(env.kernel("darken")?), &darker, "darken");
    assert_error(env.kernel("dim"), &["`dim`", "brighten, darken, invert"]);
    assert_error(Env::new(&["gone.cl"], ""), &["gone.cl"]);
    assert_error(Env::new(&[LEVELS], ""), &["levels.cl:6:", "OFFSET"]);

    let kernel = context().kernel_from_file(LEVELS, "__constant int OFFSET = 40;", "darken")?;
    assert_same(&applied(&kernel), &darker, "with a preamble");
    Ok(())
}

#[test]
fn the_first_kernel_is_the_first_in_the_source() -> Result<()> {
    let (mut env, ctx) = (Env::new(&[""; 0], "")?, context());
    let declare = |name| format!("__kernel void {name}\n(__global int* out) {{ *out = 1; }}\n");
    let source = format!("// b() is last\n{}", ["m", "z", "a", "b"].map(declare).concat());
    assert_eq!(env.add_program(ctx.program(&source), None)?.signature().name, "m");
    assert_eq!(env.add_program(ctx.program(&source), Some("a"))?.signature().name, "a");
    assert_error(env.add_program(ctx.program(&source), Some("q")), &["m, z, a, b"]);
    assert_error(env.add_program(ctx.program("int one(void) { return 1; }"), None), &["(none)"]);
    assert_eq!(env.programs().len(), 2);
    Ok(())
}

#[test]
fn more_contexts_queues_and_programs_come_back_in_order() {
    in_new_process(&[TWO_DEVICES], || {
        let mut env = Env::new(&[LEVELS], "-D OFFSET=1").unwrap();
        let both = env.add_platform(&pocl()).unwrap();
        assert_eq!(both.devices(), pocl().devices);
        let options = QueueOptions { profiling: true, ..Default::default() };
        let timed = env.add_queue(&both, &both.devices()[1], options).unwrap();
        let program = both.program(Source::read(LEVELS).unwrap()).define("OFFSET", 9);
        let brighten = env.add_program(program, None).unwrap();
        assert_eq!(env.contexts(), [context(), both.clone()]);
        assert_eq!(env.queues(), [context().shared_queue(), both.shared_queue(), timed.clone()]);
        assert_eq!(env.programs()[1].context(), &both);
        assert!(timed.is_profiling().unwrap() && !env.queue().is_profiling().unwrap());

        let brighter = mapped(&gray(1), |value: u8| value.saturating_add(9));
        let on_second_device = || {
            assert_eq!(both.queue().unwrap().device().unwrap(), both.devices()[1].id());
            assert_same(&applied(&brighten), &brighter, "on the second device");
            let mut image = upload(&gray(1));
            // SAFETY: the kernel guards its edges.
            unsafe { brighten.launch().read_write(&mut image).run_with_event() }.unwrap()
        };
        let done = timed.scope(on_second_device).unwrap();
        timed.finish().unwrap();
        assert!(done.to_opencl3().unwrap().profiling_command_end().unwrap() > 0);

        let first = Context::on_device(&both.devices()[0]).unwrap();
        assert_error(env.add_queue(&first, &both.devices()[1], options), &["in this context"]);
        assert_eq!(env.contexts().len(), 2);
    });
}

#[test]
fn builds_are_reported_for_each_device() {
    in_new_process(&[TWO_DEVICES], || {
        let ctx = Context::on_platform(&pocl()).unwrap();
        let build = |line: &str| {
            let source = format!("__kernel void one(__global int* out) {{ *out = N; }}\n{line}\n");
            ctx.program(Source::named("one.cl", source))
                .options("-D 'N=1 + 2' -cl-mad-enable")
                .build()
        };
        let Err(Error::Build { reports: failed, .. }) = build("#error mind this") else { panic!() };
        let built = build("#warning mind this").unwrap().reports();
        for (reports, succeeded) in [(built, true), (failed, false)] {
            assert_eq!(reports.len(), 2);
            for (report, device) in reports.iter().zip(ctx.devices()) {
                assert_eq!((&report.device, report.succeeded), (&device.name, succeeded));
                assert_eq!(report.options, "-D N='1 + 2' -cl-mad-enable");
            }
            assert!(reports[0].log.contains("one.cl:2") && reports[0].log.contains("mind this"));
        }
    });
}

#[test]
fn an_operation_is_built_for_each_device_that_runs_it() {
    in_new_process(&[TWO_DEVICES], || {
        let both = Context::on_platform(&pocl()).unwrap();
        let expected = mapped(&gray(1), |value: u8| value.saturating_add(9));
        for (device, programs) in [(1, 1), (0, 2), (1, 2)] {
            let queue = both.new_queue(&both.devices()[device], QueueOptions::default()).unwrap();
            let mut brighter = Mat::default();
            let add = || cvcl::ops::add_scalar(&gray(1), 9, &mut brighter, &both);
            queue.scope(add).unwrap().unwrap();
            assert_same(&brighter, &expected, "add_scalar");
            assert_eq!(both.programs_built(), programs);
        }
    });
}
