//! Messages, around a progress bar that only a terminal shows.

use std::fmt::Display;
use std::io::{self, Write};
use std::sync::LazyLock;

use indicatif::{MultiProgress, ProgressBar, ProgressFinish, ProgressStyle};

static BARS: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

/// It goes when it is dropped.
pub fn progress(files: usize) -> ProgressBar {
    let style = ProgressStyle::with_template("{wide_bar} {pos}/{len} files, {eta} left");
    let bar = ProgressBar::new(files as u64).with_style(style.expect("the template is valid"));
    if files > 1 {
        BARS.add(bar.with_finish(ProgressFinish::AndClear))
    } else {
        ProgressBar::hidden()
    }
}

/// To standard error. Unlike `eprintln!`, this does not panic when nobody reads it.
pub fn report(message: impl Display) {
    BARS.suspend(|| writeln!(io::stderr(), "{message}").ok());
}

/// To standard output, in the midst of work that goes on even if the reader has left.
pub fn remark(message: impl Display) {
    BARS.suspend(|| writeln!(io::stdout(), "{message}").ok());
}
