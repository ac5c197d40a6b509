//! A progress bar on standard error, where the `progress` feature is on and there is a terminal.

use core::fmt::Display;

/// It is cleared when it is dropped.
pub(crate) struct Progress(#[cfg(feature = "progress")] Option<indicatif::ProgressBar>);

#[cfg(feature = "progress")]
impl Progress {
    pub fn new(total: usize, is_wanted: bool) -> Self {
        use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
        let is_shown = is_wanted && std::io::IsTerminal::is_terminal(&std::io::stderr());
        Self(is_shown.then(|| {
            let style = ProgressStyle::with_template("{bar:24} {percent:>3}% {eta:>4}  {wide_msg}")
                .expect("the template is valid");
            ProgressBar::new(total as u64).with_style(style).with_finish(ProgressFinish::AndClear)
        }))
    }

    #[inline]
    pub fn advance(&self) {
        self.0.iter().for_each(|bar| bar.inc(1));
    }

    pub fn describe(&self, message: impl Display) {
        self.0.iter().for_each(|bar| bar.set_message(alloc::format!("{message}")));
    }

    /// Hides the bar while `work` may print.
    pub fn pause<R>(&self, work: impl FnOnce() -> R) -> R {
        match &self.0 {
            Some(bar) => bar.suspend(work),
            None => work(),
        }
    }
}

#[cfg(not(feature = "progress"))]
impl Progress {
    pub fn new(_: usize, _: bool) -> Self {
        Self()
    }

    pub fn advance(&self) {}

    pub fn describe(&self, _: impl Display) {}

    pub fn pause<R>(&self, work: impl FnOnce() -> R) -> R {
        work()
    }
}
