//! Starts real processes, each with its own folder and ports, and talks to them over HTTP.

use std::{
    fs::{self, File},
    net::TcpListener,
    path::{Path, PathBuf},
    process::{Child, Command},
    sync::atomic::{AtomicU16, Ordering},
    time::{Duration, Instant},
};

use reqwest::{
    Method,
    blocking::{Client, ClientBuilder, RequestBuilder, Response},
};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};
use tempfile::{NamedTempFile, TempDir};

pub const TOKEN: &str = "test-0123456789abcdef0123456789abcdef";
/// 2026-01-01T00:00:00Z, in seconds.
pub const START: i64 = 1_767_225_600;

/// For gateways that must keep to the address that a test gives them.
const NOWHERE: &str = "unused:";

/// Polls until `check` gives something. The deadline only turns a hang into a failure.
#[track_caller]
pub fn eventually<T>(what: &str, mut check: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + Duration::from_secs(60);
    loop {
        if let Some(found) = check() {
            return found;
        }
        assert!(Instant::now() < deadline, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// An address that stays free while its server restarts: the system hands out only higher ports.
pub fn free_address() -> String {
    static NEXT: AtomicU16 = AtomicU16::new(0);
    let base = 10_000 + (std::process::id() % 100) as u16 * 200;
    let candidate = || format!("127.0.0.1:{}", base + NEXT.fetch_add(1, Ordering::Relaxed));
    std::iter::repeat_with(candidate).find(|address| TcpListener::bind(address).is_ok()).unwrap()
}

pub fn client() -> ClientBuilder {
    gateway::process::choose_tls_provider();
    let builder = Client::builder().no_proxy().tls_certs_only([]).timeout(Duration::from_secs(120));
    builder.redirect(reqwest::redirect::Policy::none())
}

pub fn path(path: &Path) -> &str {
    path.to_str().unwrap()
}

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

    fn node(file: &str) -> Self {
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

/// The HTTP side of a server.
#[derive(Clone)]
pub struct Api {
    pub url: String,
    pub client: Client,
}

impl Api {
    pub fn anonymous(&self, method: Method, path: &str) -> RequestBuilder {
        self.client.request(method, format!("{}{path}", self.url))
    }

    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.anonymous(method, path).bearer_auth(TOKEN)
    }

    pub fn get(&self, path: &str) -> Response {
        self.request(Method::GET, path).send().unwrap()
    }

    #[track_caller]
    pub fn json(&self, path: &str) -> Value {
        let reply = self.get(path);
        assert_eq!(reply.status(), 200, "{path}: {:?}", reply.text());
        reply.json().unwrap()
    }

    /// The first series of `/api/v1/{query}`, or null.
    #[track_caller]
    pub fn series(&self, query: &str) -> Value {
        self.json(&format!("/api/v1/{query}"))["series"]
            .get_mut(0)
            .map(Value::take)
            .unwrap_or_default()
    }

    /// Times are in seconds.
    pub fn try_write(&self, lines: impl Into<String>) -> reqwest::Result<Response> {
        self.request(Method::POST, "/write?precision=s").body(lines.into()).send()
    }

    #[track_caller]
    pub fn write(&self, lines: impl Into<String>) {
        let reply = self.try_write(lines).unwrap();
        assert_eq!(reply.status(), 204, "{:?}", reply.text());
    }

    /// Writes one field of station `north`, as `(seconds from START, value)`.
    #[track_caller]
    pub fn write_series(&self, field: &str, points: impl IntoIterator<Item = (i64, f64)>) {
        let line = |(time, value): (i64, f64)| {
            format!("air,station=north {field}={value} {}\n", START + time)
        };
        self.write(points.into_iter().map(line).collect::<String>());
    }

    /// Sends a gateway's batch, and returns the receipt.
    pub fn uplink(&self, readings: &[model::Reading]) -> Value {
        let request = self
            .request(Method::POST, "/api/v1/uplink")
            .body(model::envelope::encode(&model::Packed::new(readings)));
        request.send().unwrap().error_for_status().unwrap().json().unwrap()
    }

    #[track_caller]
    pub fn post(&self, path: &str, body: Value) -> Value {
        let reply = self.request(Method::POST, path).json(&body).send().unwrap();
        assert!(reply.status().is_success(), "{path}: {:?}", reply.text());
        reply.json().unwrap()
    }

    pub fn new_token(&self, name: &str, role: &str) -> String {
        self.post("/api/v1/tokens", json!({"name": name, "role": role}))["token"]
            .as_str()
            .unwrap()
            .into()
    }
}

/// The status, and the message of an error.
pub fn problem(reply: Response) -> (u16, String) {
    (reply.status().as_u16(), reply.json::<Value>().unwrap()["message"].as_str().unwrap().into())
}

pub struct Server {
    pub process: Process,
    pub api: Api,
    pub mqtt: String,
    arguments: Vec<String>,
    /// In a cluster, the nodes behind it, with their files.
    owners: Vec<(String, Process)>,
    pub folder: TempDir,
}

impl std::ops::Deref for Server {
    type Target = Api;

    fn deref(&self) -> &Api {
        &self.api
    }
}

impl Server {
    pub fn start() -> Self {
        Self::with_config("")
    }

    /// `serve`, unless `AIRSHED_TEST_CLUSTER` names the folder of a running `cluster local`.
    pub fn with_config(config: &str) -> Self {
        if let Some(local) = std::env::var_os("AIRSHED_TEST_CLUSTER") {
            return Self::in_cluster(local.as_ref(), config);
        }
        let (folder, http, mqtt) = (tempfile::tempdir().unwrap(), free_address(), free_address());
        let (data, file) = (folder.path().join("data"), folder.path().join("airshed.toml"));
        fs::write(&file, config).unwrap();
        let arguments = [
            "serve",
            "--data",
            path(&data),
            "--http",
            &http,
            "--mqtt",
            &mqtt,
            "--config",
            path(&file),
        ];
        let api = Api { url: format!("http://{http}"), client: client().build().unwrap() };
        let (process, arguments) = (Process::start(&arguments), arguments.map(String::from).into());
        let server = Self { process, api, mqtt, arguments, owners: Vec::new(), folder };
        server.wait_until_healthy();
        server
    }

    /// A web node and two ingest nodes of its own, on the ZooKeeper and shards of a local cluster.
    fn in_cluster(local: &Path, config: &str) -> Self {
        let (folder, http) = (tempfile::tempdir().unwrap(), free_address());
        let mut settings: toml::Table =
            fs::read_to_string(local.join("web-1/node.toml")).unwrap().parse().unwrap();
        settings["cluster"]["name"] = format!("test_{}_{}", std::process::id(), &http[10..]).into();
        settings["cluster"]["session_timeout"] = "2s".into();
        settings.remove("node");
        let file = |id: &str, roles: &str, http: &str| {
            let (file, node) = (
                folder.path().join(id),
                format!("id = '{id}'\nroles = {roles}\nhttp = '{http}'\ngateway_url = '{NOWHERE}'"),
            );
            fs::write(&file, format!("{settings}\n[node]\n{node}\n{config}")).unwrap();
            path(&file).to_owned()
        };
        let owners = ["a", "b"].map(|id| file(id, "['master', 'ingest']", &free_address()));
        let owners = owners.map(|file| (file.clone(), Process::node(&file))).into();
        let web = file("web", "['web']", &http);
        let arguments = ["cluster", "node", "--config", &web].map(String::from).into();
        let api = Api { url: format!("http://{http}"), client: client().build().unwrap() };
        let server = Self {
            process: Process::node(&web),
            api,
            mqtt: String::new(),
            arguments,
            owners,
            folder,
        };
        server.wait_until_healthy();
        server
    }

    /// Of every process.
    pub fn restart(&mut self, cleanly: bool) {
        let end = if cleanly { Process::stop } else { Process::kill };
        end(&mut self.process);
        self.owners.iter_mut().for_each(|(_, owner)| end(owner));
        self.owners.iter_mut().for_each(|(file, owner)| *owner = Process::node(file));
        self.start_again();
    }

    pub fn data(&self) -> PathBuf {
        self.folder.path().join("data")
    }

    /// After the process has been stopped or killed.
    pub fn start_again(&mut self) {
        self.process = Process::start(&Vec::from_iter(self.arguments.iter().map(String::as_str)));
        self.wait_until_healthy();
    }

    /// Runs a command on the data folder.
    pub fn maintain(&self, command: &[&str]) -> Result<String, String> {
        Process::run(&[command, &["--data", path(&self.data())]].concat())
    }

    /// Checks the answers as they come from the head, from the journal, and from chunks.
    pub fn in_every_state(&mut self, check: impl Fn(&Api)) {
        check(&self.api);
        self.restart(false);
        check(&self.api);
        self.restart(true);
        check(&self.api);
    }

    /// Writes a gateway's file that names this server, and returns its path.
    pub fn gateway_file(&self, sources: &str) -> String {
        let file = self.folder.path().join("gateway.toml");
        fs::write(&file, format!("spool = 'spool'\n[uplink]\nserver = '{}'\n{sources}", self.url))
            .unwrap();
        path(&file).into()
    }

    fn wait_until_healthy(&self) {
        eventually("a healthy server", || {
            assert!(!self.process.output().contains("error: "), "the server did not start");
            self.anonymous(Method::GET, "/health").send().ok().filter(|reply| reply.status() == 200)
        });
    }
}
