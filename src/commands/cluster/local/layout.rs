//! The parts of a local cluster: their addresses, their secrets and their files.

use std::{
    fs,
    net::{Ipv4Addr, SocketAddr, TcpListener},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use serde_json::json;
use storage::{Postgres, PostgresSettings};

use super::{
    Arguments,
    parts::{Part, Stage},
    programs::Programs,
};

const NAME: &str = "airshed";
const SHARDS: [&str; 2] = ["a", "b"];
/// Of ZooKeeper, and of each shard.
const MEMBERS: usize = 3;
const NODES: [(&str, usize); 3] = [("master", 2), ("ingest", 3), ("web", 1)];
/// Three for each of the fifteen parts.
const PORTS: u16 = 45;

/// What stays the same from one run to the next.
#[derive(Serialize, Deserialize)]
struct Kept {
    first_port: u16,
    secret: String,
    airshed_password: String,
    patroni_password: String,
}

pub struct Layout<'a> {
    folder: PathBuf,
    arguments: &'a Arguments,
    kept: Kept,
}

fn random_text() -> String {
    let mut bytes = [0; 24];
    getrandom::fill(&mut bytes).expect("the system has a source of randomness");
    bytes.map(|byte| format!("{byte:02x}")).concat()
}

fn are_free(first: u16) -> bool {
    (first..first + PORTS).all(|port| TcpListener::bind((Ipv4Addr::LOCALHOST, port)).is_ok())
}

/// Below those that the system hands out by itself.
fn free_ports() -> Result<u16> {
    let candidates = (0..100).map(|_| 30_100 + (getrandom::u32().unwrap_or(0) % 52) as u16 * 50);
    candidates.into_iter().find(|&first| are_free(first)).context("there are no free ports")
}

fn text(path: &Path) -> String {
    path.display().to_string()
}

impl<'a> Layout<'a> {
    pub fn open(folder: PathBuf, arguments: &'a Arguments) -> Result<Self> {
        let file = folder.join("local.toml");
        let kept: Kept = match file.exists() {
            true => gateway::config::TomlFile::read(&file)?.parse()?,
            false => {
                let [secret, airshed_password, patroni_password] = [(); 3].map(|()| random_text());
                let kept =
                    Kept { first_port: free_ports()?, secret, airshed_password, patroni_password };
                fs::write(&file, toml::to_string(&kept)?)?;
                kept
            }
        };
        let (first, last) = (kept.first_port, kept.first_port + PORTS - 1);
        ensure!(
            are_free(first),
            "this cluster has the ports {first} to {last}, and one is in use; stop what uses it"
        );
        Ok(Self { folder, arguments, kept })
    }

    /// The parts are numbered: ZooKeeper's servers, the shards' members, then the nodes.
    fn address(&self, part: usize, port: u16) -> SocketAddr {
        let own = self
            .arguments
            .network
            .map(|network| Ipv4Addr::from(u32::from(network) + 10 + part as u32));
        (own.unwrap_or(Ipv4Addr::LOCALHOST), self.kept.first_port + 3 * part as u16 + port).into()
    }

    fn zookeepers(&self) -> Vec<String> {
        (0..MEMBERS).map(|part| self.address(part, 0).to_string()).collect()
    }

    fn members(&self, shard: usize) -> impl Iterator<Item = SocketAddr> {
        (0..MEMBERS).map(move |member| self.address((1 + shard) * MEMBERS + member, 0))
    }

    pub fn watch_shards(&self) -> Vec<Postgres> {
        let (name, password) = (|| NAME.to_owned(), self.kept.airshed_password.clone());
        let settings = PostgresSettings {
            cluster: name(),
            user: name(),
            password,
            database: name(),
            allow_unreplicated: false,
        };
        let members = |shard| {
            self.members(shard).map(|member| (member.ip().to_string(), member.port())).collect()
        };
        (0..SHARDS.len())
            .map(|shard| {
                Postgres::watch(SHARDS[shard], members(shard), settings.clone(), shard == 0)
            })
            .collect()
    }

    /// Writes every part's files.
    pub fn parts(&self, programs: &Programs) -> Result<Vec<Part>> {
        let mut parts = Vec::new();
        for server in 0..MEMBERS {
            parts.push(self.zookeeper(server, programs)?);
        }
        for (shard, member) in
            SHARDS.into_iter().flat_map(|shard| (1..=MEMBERS).map(move |member| (shard, member)))
        {
            parts.push(self.patroni(parts.len(), shard, member, programs)?);
        }
        for (role, number) in NODES
            .into_iter()
            .flat_map(|(role, count)| (1..=count).map(move |number| (role, number)))
        {
            parts.push(self.node(parts.len(), role, number)?);
        }
        Ok(parts)
    }

    fn write(&self, part: &str, name: &str, contents: &str) -> Result<String> {
        let file = self.folder.join(part).join(name);
        fs::create_dir_all(self.folder.join(part))
            .and_then(|()| fs::write(&file, contents))
            .with_context(|| format!("cannot write {}", file.display()))?;
        Ok(text(&file))
    }

    fn part(&self, name: String, stage: Stage, before: &[String], command: &[&str]) -> Part {
        let wrapper =
            self.arguments.wrapper.iter().flat_map(|wrapper| [text(wrapper), name.clone()]);
        // So that it stops even if we are killed.
        let tied =
            ["setpriv", "--pdeathsig", "TERM"].iter().chain(command).map(|word| word.to_string());
        let command = wrapper.chain(before.iter().cloned()).chain(tied).collect();
        Part::new(self.folder.join(&name), name, stage, command)
    }

    fn zookeeper(&self, server: usize, programs: &Programs) -> Result<Part> {
        let (name, own) = (format!("zookeeper-{}", server + 1), self.address(server, 0));
        let peer = |peer| {
            format!(
                "server.{}={}:{}\n",
                peer + 1,
                self.address(peer, 1),
                self.address(peer, 2).port()
            )
        };
        // The longest session is also Patroni's lease, whatever Patroni asks for.
        let settings = format!(
            "tickTime=250\ninitLimit=80\nsyncLimit=8\nmaxSessionTimeout={}\nmaxClientCnxns=0\ndataDir={}\n\
             clientPortAddress={}\nclientPort={}\nadmin.enableServer=false\n4lw.commands.whitelist=srvr\n\
             autopurge.purgeInterval=1\n{}",
            self.arguments.failover_after * 1000,
            text(&self.folder.join(&name)),
            own.ip(),
            own.port(),
            (0..MEMBERS).map(peer).collect::<String>()
        );
        self.write(&name, "myid", &(server + 1).to_string())?;
        let (file, java) = (self.write(&name, "zoo.cfg", &settings)?, text(&programs.java));
        let small = [
            "-Xmx128m",
            "-XX:+UseSerialGC",
            "-XX:TieredStopAtLevel=1",
            "-XX:-UsePerfData",
            "-Dzookeeper.preAllocSize=4096",
        ];
        let main = [
            "-cp",
            &programs.class_path,
            "org.apache.zookeeper.server.quorum.QuorumPeerMain",
            &file,
        ];
        Ok(self.part(name, Stage::ZooKeeper, &[], &[&[&*java], &small[..], &main].concat()))
    }

    fn patroni(
        &self,
        part: usize,
        shard: &str,
        member: usize,
        programs: &Programs,
    ) -> Result<Part> {
        let (name, Kept { airshed_password, patroni_password: password, .. }) =
            (format!("shard-{shard}-{member}"), &self.kept);
        let (folder, [postgres, api]) =
            (self.folder.join(&name), [0, 1].map(|port| self.address(part, port)));
        let setup = format!(
            "CREATE ROLE {NAME} LOGIN PASSWORD '{airshed_password}' IN ROLE pg_read_all_stats;\nCREATE DATABASE {NAME} OWNER {NAME};\n"
        );
        self.write(&name, "setup.sql", &setup)?;
        // A primary that is cut off must notice before another can be promoted.
        let standby_timeout_ms = self.arguments.failover_after * 500;
        let others = (part + 1 - member..).take(MEMBERS).filter(|&other| other != part);
        let others: String =
            others.map(|other| format!(" --member {}", self.address(other, 1))).collect();
        let promoted = format!(
            "'{}' cluster promoted --patroni patroni.yml{others}",
            text(&std::env::current_exe()?)
        );
        let parameters = json!({
            "max_connections": 300, "shared_buffers": "64MB", "wal_keep_size": "512MB", "wal_log_hints": "on",
            "autovacuum_naptime": "10s", "wal_retrieve_retry_interval": "200ms",
            "wal_receiver_timeout": "10s",
        });
        let settings = json!({
            "scope": format!("{NAME}-{shard}"),
            "name": name,
            "log": {"level": "INFO", "deduplicate_heartbeat_logs": true},
            "zookeeper": {"hosts": self.zookeepers()},
            "restapi": {"listen": api, "connect_address": api, "authentication": {"username": "patroni", "password": password}},
            "watchdog": {"mode": "off"},
            "bootstrap": {
                "initdb": ["data-checksums", {"encoding": "UTF8"}, {"locale": "C"}],
                "post_bootstrap": format!("'{}' -X -v ON_ERROR_STOP=1 -f setup.sql", text(&programs.postgres.join("psql"))),
                "dcs": {
                    "ttl": 20, "loop_wait": 1, "retry_timeout": 3, "primary_start_timeout": 0,
                    "synchronous_mode": true, "synchronous_mode_strict": true, "failsafe_mode": true,
                    // The synchronous standby has all that was acknowledged, however far behind it is.
                    "maximum_lag_on_failover": i64::MAX,
                    "postgresql": {"use_pg_rewind": true, "remove_data_directory_on_rewind_failure": true, "parameters": parameters},
                },
            },
            "postgresql": {
                "listen": postgres,
                "connect_address": postgres,
                "data_dir": folder.join("data"),
                "bin_dir": programs.postgres,
                "pgpass": folder.join("pgpass"),
                "authentication": {
                    "superuser": {"username": "postgres", "password": password},
                    "replication": {"username": "replicator", "password": password},
                },
                "pg_hba": ["host all all samenet scram-sha-256", "host replication replicator samenet scram-sha-256"],
                "parameters": {"unix_socket_directories": "", "wal_sender_timeout": standby_timeout_ms},
                "callbacks": {"on_role_change": promoted},
                "basebackup": {"checkpoint": "fast"},
            },
        });
        // JSON is YAML too.
        let file = self.write(&name, "patroni.yml", &format!("{settings:#}\n"))?;
        Ok(self.part(
            name,
            Stage::Shard,
            &programs.as_ordinary_user,
            &[&text(&programs.patroni), &file],
        ))
    }

    fn node(&self, part: usize, role: &str, number: usize) -> Result<Part> {
        let (id, Kept { secret, airshed_password, .. }) = (format!("{role}-{number}"), &self.kept);
        let (http, stage) = if role == "web" {
            (self.arguments.http, Stage::Web)
        } else {
            (self.address(part, 0), Stage::Node)
        };
        let url = format!(
            "http://{}",
            if http.ip().is_unspecified() {
                (Ipv4Addr::LOCALHOST, http.port()).into()
            } else {
                http
            }
        );
        let shard = |shard: usize| json!({"name": SHARDS[shard], "members": Vec::from_iter(self.members(shard))});
        let settings = json!({
            "node": {"id": id, "roles": [role], "rack": format!("rack-{number}"), "http": http, "url": url},
            "cluster": {"name": NAME, "secret": secret, "zookeeper": self.zookeepers(), "session_timeout": "4s"},
            "postgres": {"user": NAME, "password": airshed_password, "database": NAME},
            "shard": Vec::from_iter((0..SHARDS.len()).map(shard)),
        });
        let file = self.write(&id, "node.toml", &toml::to_string(&settings)?)?;
        let command = [&text(&std::env::current_exe()?), "cluster", "node", "--config", &file];
        Ok(self.part(id, stage, &[], &command).with_health(format!("{url}/health")))
    }
}
