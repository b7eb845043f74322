use std::{
    fs,
    path::{Path, PathBuf},
};

use reqwest::Method;
use tempfile::TempDir;

use super::{Api, Process, client, eventually, free_address, path};

/// For gateways that must keep to the address that a test gives them.
const NOWHERE: &str = "unused:";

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

    /// `serve` on data that is there already.
    pub fn on_folder(data: &Path) -> (Api, Process) {
        let http = free_address();
        let process = Process::start(&["serve", "--data", path(data), "--http", &http]);
        let api = Api { url: format!("http://{http}"), client: client().build().unwrap() };
        eventually("the server", || api.try_write("").ok().filter(|reply| reply.status() == 204));
        (api, process)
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
        if cleanly {
            self.process.stop();
            // Together, since one that is taking over the other's slots has nothing to seal.
            self.owners.iter().for_each(|(_, owner)| owner.ask_to_stop());
            self.owners.iter_mut().for_each(|(_, owner)| _ = owner.wait().unwrap());
        } else {
            self.process.kill();
            self.owners.iter_mut().for_each(|(_, owner)| owner.kill());
        }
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
