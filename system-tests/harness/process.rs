use std::{
    fs::{self, File},
    process::{Child, Command},
};

use rustix::process::{Pid, Signal, kill_process};
use tempfile::NamedTempFile;

use super::{TOKEN, eventually};

/// A run of `airshed`, killed when dropped.
pub struct Process {
    child: Child,
    output: NamedTempFile,
}

impl Process {
    pub fn start(arguments: &[&str]) -> Self {
        let output = NamedTempFile::new().unwrap();
        let file = || File::options().append(true).open(output.path()).unwrap();
        let mut command = Command::new(env!("CARGO_BIN_EXE_airshed"));
        command.args(arguments).envs([("AIRSHED_ADMIN_TOKEN", TOKEN), ("AIRSHED_TOKEN", TOKEN)]);
        Self { child: command.stdout(file()).stderr(file()).spawn().unwrap(), output }
    }

    pub(super) fn node(file: &str) -> Self {
        Self::start(&["cluster", "node", "--config", file])
    }

    /// Runs it to its end. Returns its output, as `Err` if it failed.
    pub fn run(arguments: &[&str]) -> Result<String, String> {
        Self::start(arguments).wait()
    }

    pub fn output(&self) -> String {
        fs::read_to_string(self.output.path()).unwrap()
    }

    #[track_caller]
    pub fn says(&self, text: &str) -> String {
        eventually(text, || self.output().lines().find(|line| line.contains(text)).map(Into::into))
    }

    pub fn wait(&mut self) -> Result<String, String> {
        let status = eventually("the process to end", || self.child.try_wait().unwrap());
        if status.success() { Ok(self.output()) } else { Err(self.output()) }
    }

    pub fn ask_to_stop(&self) {
        kill_process(Pid::from_child(&self.child), Signal::TERM).unwrap();
    }

    pub fn stop(&mut self) {
        self.ask_to_stop();
        self.wait().unwrap();
    }

    pub fn kill(&mut self) {
        self.child.kill().unwrap();
        self.child.wait().unwrap();
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
        if std::thread::panicking() {
            eprintln!("--- a process said:\n{}", self.output());
        }
    }
}
