//! The servers under test, and a client light enough to leave them most of the machine.

use std::{
    fs,
    path::Path,
    process::{Child, Command, Stdio},
    time::{Duration, Instant},
};

use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::TcpStream,
    time::sleep,
};

pub const TOKEN: &str = "bench-0123456789abcdef0123456789abcdef";

pub fn free_port() -> u16 {
    std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Kind {
    Airshed,
    VictoriaMetrics,
}

impl Kind {
    pub fn available() -> Vec<Kind> {
        let peer = std::env::var_os("VICTORIA_METRICS").map(|_| Kind::VictoriaMetrics);
        [Kind::Airshed].into_iter().chain(peer).collect()
    }
}

/// Killed when dropped.
pub struct Running(Child);

impl Running {
    pub fn start(command: &mut Command) -> Self {
        command.envs([("AIRSHED_ADMIN_TOKEN", TOKEN), ("AIRSHED_TOKEN", TOKEN)]);
        Self(command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap())
    }

    pub fn peak_megabytes(&self) -> f64 {
        let status = fs::read_to_string(format!("/proc/{}/status", self.0.id())).unwrap();
        let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
        line.trim_end_matches("kB").trim().parse::<f64>().unwrap() / 1024.0
    }

    pub fn end(&mut self, signal: Signal) {
        if self.0.try_wait().unwrap().is_none() {
            kill_process(Pid::from_child(&self.0), signal).unwrap();
            self.0.wait().unwrap();
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.end(Signal::KILL);
    }
}

pub struct Server {
    pub process: Running,
    pub port: u16,
    command: Command,
    folder: TempDir,
}

impl Server {
    pub async fn start(kind: Kind) -> Self {
        let (folder, port) = (tempfile::tempdir().unwrap(), free_port());
        let (data, address) = (folder.path().display(), format!("127.0.0.1:{port}"));
        let (program, arguments) = match kind {
            Kind::Airshed => (
                env!("CARGO_BIN_EXE_airshed").into(),
                format!("serve --data={data} --http={address}"),
            ),
            Kind::VictoriaMetrics => (
                std::env::var("VICTORIA_METRICS").unwrap(),
                format!(
                    "-storageDataPath={data} -httpListenAddr={address} -retentionPeriod=50y -influxSkipMeasurement"
                ),
            ),
        };
        let mut command = Command::new(program);
        let server = Self {
            process: Running::start(command.args(arguments.split(' '))),
            port,
            command,
            folder,
        };
        healthy(port).await;
        server
    }

    /// Returns the milliseconds from the new process's start until it is healthy.
    pub async fn restart(&mut self, signal: Signal) -> f64 {
        self.process.end(signal);
        let began = Instant::now();
        self.process = Running::start(&mut self.command);
        healthy(self.port).await;
        began.elapsed().as_secs_f64() * 1000.0
    }

    /// Of the folder as it lies, once the server has had a quiet moment.
    pub async fn disk_bytes(&self) -> f64 {
        fn size(path: &Path) -> u64 {
            match fs::read_dir(path) {
                Ok(entries) => entries.flatten().map(|entry| size(&entry.path())).sum(),
                Err(_) => path.metadata().map_or(0, |file| file.len()),
            }
        }
        sleep(Duration::from_secs(2)).await;
        size(self.folder.path()) as f64
    }
}

/// Stopped when dropped.
pub struct LocalCluster {
    process: Running,
    pub port: u16,
    pub folder: TempDir,
}

impl LocalCluster {
    pub async fn start() -> Self {
        let (folder, port) = (tempfile::tempdir().unwrap(), free_port());
        let arguments = ["cluster", "local", "--http", &format!("127.0.0.1:{port}"), "--data"];
        let process = Running::start(
            Command::new(env!("CARGO_BIN_EXE_airshed")).args(arguments).arg(folder.path()),
        );
        healthy(port).await;
        Self { process, port, folder }
    }
}

impl Drop for LocalCluster {
    fn drop(&mut self) {
        self.process.end(Signal::TERM);
    }
}

async fn healthy(port: u16) {
    while TcpStream::connect(("127.0.0.1", port)).await.is_err()
        || Connection::to(port).await.request("GET", "/health", b"").await.0 != 200
    {
        sleep(Duration::from_millis(1)).await;
    }
}

pub struct Connection(BufReader<TcpStream>);

impl Connection {
    pub async fn to(port: u16) -> Self {
        let stream = TcpStream::connect(("127.0.0.1", port)).await.unwrap();
        stream.set_nodelay(true).unwrap();
        Self(BufReader::new(stream))
    }

    async fn line(&mut self) -> String {
        let mut line = String::new();
        self.0.read_line(&mut line).await.unwrap();
        line.trim_end().to_lowercase()
    }

    /// For replies that state their length.
    pub async fn request(&mut self, method: &str, path: &str, body: &[u8]) -> (u16, Vec<u8>) {
        let kind = if body.starts_with(b"{") { "application/json" } else { "text/plain" };
        let headers = format!(
            "Host: bench\r\nAuthorization: Token {TOKEN}\r\nContent-Type: {kind}\r\n\
             Content-Length: {}",
            body.len()
        );
        let head = format!("{method} {path} HTTP/1.1\r\n{headers}\r\n\r\n");
        self.exchange(&[head.as_bytes(), body].concat()).await
    }

    pub async fn exchange(&mut self, request: &[u8]) -> (u16, Vec<u8>) {
        self.0.write_all(request).await.unwrap();
        let (status, mut length) = (self.line().await[9..12].parse().unwrap(), 0);
        loop {
            match self.line().await.split_once(": ") {
                Some(("content-length", value)) => length = value.parse().unwrap(),
                Some((name, _)) => assert_ne!(name, "transfer-encoding"),
                None => break,
            }
        }
        let mut reply = vec![0; length];
        self.0.read_exact(&mut reply).await.unwrap();
        (status, reply)
    }

    /// Times are in milliseconds.
    pub async fn write(&mut self, lines: &[u8]) {
        loop {
            match self.request("POST", "/write?precision=ms", lines).await {
                (204, _) => return,
                (429 | 503, _) => sleep(Duration::from_millis(50)).await,
                (status, reply) => panic!("{status}: {}", String::from_utf8_lossy(&reply)),
            }
        }
    }

    pub async fn call(
        &mut self,
        method: &str,
        path: &str,
        body: serde_json::Value,
    ) -> serde_json::Value {
        let (status, reply) = self.request(method, path, body.to_string().as_bytes()).await;
        assert!(status < 300, "{}", String::from_utf8_lossy(&reply));
        serde_json::from_slice(&reply).unwrap_or_default()
    }

    pub async fn get(&mut self, path: &str) -> Vec<u8> {
        let (status, reply) = self.request("GET", path, b"").await;
        assert_eq!(status, 200, "{}", String::from_utf8_lossy(&reply));
        reply
    }
}
