//! One process of a local cluster. Its folder has its files, its `log` and its `pid`.

use std::{
    fs::{self, File},
    path::PathBuf,
    process::Stdio,
    time::{Duration, Instant},
};

use anyhow::{Context, Result};
use cluster::Role;
use rustix::process::{Pid, Signal, kill_process};
use tokio::{
    process::{Child, Command},
    time::{sleep, timeout},
};

use super::programs::as_ordinary_user;
use crate::commands::cluster::blueprint::{Kind, Node, Service};

const STOPS_WITHIN: Duration = Duration::from_secs(15);

/// In the order in which they start. They stop in the reverse.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Stage {
    ZooKeeper,
    Shard,
    Node,
    /// Last, so that the cluster is whole once this is healthy.
    Web,
}

pub struct Part {
    pub name: String,
    pub stage: Stage,
    pub health: Option<String>,
    folder: PathBuf,
    command: Vec<String>,
    child: Option<Child>,
    /// When it was found to have ended.
    pub ended: Option<Instant>,
}

fn signal(pid: Option<u32>, signal: Signal) {
    pid.and_then(|pid| Pid::from_raw(pid as i32)).map(|pid| kill_process(pid, signal));
}

impl Part {
    /// Writes its files.
    pub fn new(Service { kind, place, files, command }: Service, nodes: &[Node]) -> Result<Self> {
        let (name, folder) = (place.name, place.config);
        for (file, text) in files {
            let written =
                fs::create_dir_all(&folder).and_then(|()| fs::write(folder.join(file), text));
            written.with_context(|| format!("cannot write in {}", folder.display()))?;
        }
        let node = nodes.iter().find(|node| node.place.name == name);
        let (stage, before) = match kind {
            Kind::ZooKeeper => (Stage::ZooKeeper, &[][..]),
            Kind::Shard => (Stage::Shard, as_ordinary_user()?),
            Kind::Node if node.is_some_and(|node| node.roles == [Role::Web]) => {
                (Stage::Web, &[][..])
            }
            Kind::Node => (Stage::Node, &[][..]),
        };
        // So that it stops even if we are killed.
        let tied = before.iter().chain(&["setpriv", "--pdeathsig", "TERM"]);
        let command = tied.map(|word| word.to_string()).chain(command).collect();
        let health = node.map(|node| format!("{}/health", node.url));
        Ok(Self { name, stage, health, folder, command, child: None, ended: None })
    }

    /// Call it on the main thread: a part stops when the thread that started it ends.
    pub fn start(&mut self) -> Result<()> {
        let log = File::options().create(true).append(true).open(self.folder.join("log"))?;
        // The web node prints the link that creates the first administrator.
        let output =
            if self.stage == Stage::Web { Stdio::inherit() } else { log.try_clone()?.into() };
        let mut command = Command::new(&self.command[0]);
        // In a group of its own, so that Ctrl-C reaches it only in its turn.
        command.args(&self.command[1..]).current_dir(&self.folder).process_group(0);
        let child = command.stdin(Stdio::null()).stdout(output).stderr(log).spawn();
        let child =
            self.child.insert(child.with_context(|| format!("cannot start {}", self.name))?);
        self.ended = None;
        Ok(fs::write(self.folder.join("pid"), format!("{}\n", child.id().unwrap_or(0)))?)
    }

    /// Says how it ended, the first time that it is found to have.
    pub fn has_just_ended(&mut self) -> Option<String> {
        let status = self.child.as_mut()?.try_wait().ok()??;
        (self.child, self.ended) = (None, Some(Instant::now()));
        let _ = fs::remove_file(self.folder.join("pid"));
        Some(format!("{} ended ({status})", self.name))
    }

    pub fn end_of_log(&self) -> String {
        let file = self.folder.join("log");
        let log = String::from_utf8_lossy(&fs::read(&file).unwrap_or_default()).into_owned();
        let lines = Vec::from_iter(log.lines());
        format!(
            "{} ends with:\n{}",
            file.display(),
            lines[lines.len().saturating_sub(6)..].join("\n")
        )
    }

    pub async fn stop(&mut self) {
        if let Some(mut child) = self.child.take() {
            [Signal::TERM, Signal::CONT].into_iter().for_each(|each| signal(child.id(), each));
            if timeout(STOPS_WITHIN, child.wait()).await.is_err() {
                let _ = child.kill().await;
            }
            let _ = fs::remove_file(self.folder.join("pid"));
        }
        self.stop_postgres().await;
    }

    /// PostgreSQL outlives a Patroni that was killed. The id in its file may be stale, so it counts
    /// only while that process works in this part's data folder.
    async fn stop_postgres(&self) {
        let data = self.folder.join("data");
        let pid = fs::read_to_string(data.join("postmaster.pid"))
            .ok()
            .and_then(|text| text.lines().next()?.parse::<u32>().ok());
        let is_ours = || {
            pid.is_some_and(|pid| {
                fs::read_link(format!("/proc/{pid}/cwd")).is_ok_and(|folder| folder == data)
            })
        };
        let began = Instant::now();
        while is_ours() && began.elapsed() < STOPS_WITHIN {
            [Signal::QUIT, Signal::CONT].into_iter().for_each(|each| signal(pid, each));
            sleep(Duration::from_millis(100)).await;
        }
    }
}
