//! Records which of our kernels a piece of work launches.

use std::cell::RefCell;
use std::sync::Once;

use cvcl::DeviceKind;

thread_local!(static LAUNCHED: RefCell<Option<Vec<String>>> = const { RefCell::new(None) });

struct Recorder;

impl log::Log for Recorder {
    fn enabled(&self, metadata: &log::Metadata<'_>) -> bool {
        metadata.target() == "cvcl::launch" && LAUNCHED.with_borrow(Option::is_some)
    }

    fn log(&self, record: &log::Record<'_>) {
        if self.enabled(record.metadata()) {
            let name = record.args().to_string();
            LAUNCHED.with_borrow_mut(|names| names.get_or_insert_default().push(name));
        }
    }

    fn flush(&self) {}
}

/// The names of the kernels that `work` launches on this thread, in order.
pub fn launches(work: impl FnOnce()) -> Vec<String> {
    static INSTALL: Once = Once::new();
    INSTALL.call_once(|| {
        log::set_logger(&Recorder).expect("no other logger is installed");
        log::set_max_level(log::LevelFilter::Trace);
    });
    LAUNCHED.set(Some(Vec::new()));
    work();
    LAUNCHED.take().unwrap_or_default()
}

/// Whether kernels take the forms for a GPU.
pub fn is_tuned_for_gpu() -> bool {
    match std::env::var("CVCL_TUNING").as_deref() {
        Ok("gpu") => true,
        Ok("cpu") => false,
        _ => super::context().device().kind != DeviceKind::Cpu,
    }
}

/// The kernels that one call launches under each tuning.
#[derive(Clone, Copy)]
pub struct Route {
    pub gpu: &'static [&'static str],
    /// `None` where the test aims at no route on a CPU.
    pub cpu: Option<&'static [&'static str]>,
}

impl Route {
    /// `map` is left out, since it also makes the copies that depend on where an image lies.
    #[track_caller]
    pub fn assert_taken(self, case: &str, work: impl FnOnce()) {
        let mut taken = launches(work);
        taken.retain(|kernel| kernel != "map");
        if let Some(expected) = if is_tuned_for_gpu() { Some(self.gpu) } else { self.cpu } {
            assert_eq!(taken, expected, "the route of {case}");
        }
    }
}
