//! A progress bar on a terminal, and plain lines anywhere else.

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle};

pub struct Bar(ProgressBar);

impl Bar {
    pub fn new() -> Self {
        let style = ProgressStyle::with_template(
            "{bar:30} {decimal_bytes} of {decimal_total_bytes}, {eta} left  {wide_msg}",
        );
        let bar = ProgressBar::hidden().with_style(style.expect("the template is sound"));
        Self(bar.with_finish(ProgressFinish::AndClear))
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
