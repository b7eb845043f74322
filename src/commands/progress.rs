//! A progress bar on a terminal, and plain lines anywhere else.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle};

/// Between the lines that stand in for the bar.
const LINE_EVERY_SECONDS: u64 = 5;

/// With when it last wrote such a line.
pub struct Bar(ProgressBar, AtomicU64);

impl Bar {
    pub fn new() -> Self {
        let style = ProgressStyle::with_template(
            "{bar:30} {decimal_bytes} of {decimal_total_bytes}, {eta} left  {wide_msg}",
        );
        let bar = ProgressBar::hidden().with_style(style.expect("the template is sound"));
        Self(bar.with_finish(ProgressFinish::AndClear), AtomicU64::new(0))
    }

    /// From 0 to 1.
    pub fn reach(&self, done: f64) {
        self.0.set_position((done * self.0.length().unwrap_or(0) as f64) as u64);
        let turn = self.0.elapsed().as_secs() / LINE_EVERY_SECONDS;
        if self.0.is_hidden() && self.1.swap(turn, Relaxed) != turn {
            eprintln!("{:3.0}%", 100.0 * done);
        }
    }
}

impl app::Progress for Bar {
    fn say(&self, line: &str) {
        // A reader that has gone, such as `head`, must not stop the work.
        self.0.suspend(|| _ = super::print(format!("{line}\n").as_bytes()));
    }

    fn begin(&self, bytes: u64) {
        self.0.reset();
        self.0.set_length(bytes);
        self.0.set_draw_target(ProgressDrawTarget::stderr());
    }

    fn step(&self, name: &str) {
        match self.0.is_hidden() {
            true => self.say(&format!(
                "{:3.0}% {name}",
                100.0 * self.0.position() as f64 / self.0.length().unwrap_or(1).max(1) as f64
            )),
            false => self.0.set_message(name.to_owned()),
        }
    }

    fn advance(&self, bytes: u64) {
        self.0.set_position((self.0.position() + bytes).min(self.0.length().unwrap_or(0)));
    }
}
