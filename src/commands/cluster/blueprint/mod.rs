//! Every part of a cluster, and the files and command that each runs with. `cluster local` starts
//! them itself, and `cluster plan` hands them to systemd.

mod patroni;

use std::{
    net::SocketAddr,
    path::{Path, PathBuf},
};

use anyhow::Result;
use cluster::Role;
use serde::{Deserialize, Serialize};
use serde_json::json;

/// The user and the database in PostgreSQL.
const DATABASE: &str = "airshed";
pub const DEBIAN_CLASS_PATH: &str =
    "/usr/share/java/zookeeper.jar:/usr/share/java/slf4j-simple.jar";
/// In each part's folder, if the cluster has TLS.
pub const TLS_FILES: [&str; 3] = ["ca.pem", "certificate.pem", "key.pem"];

#[derive(Clone, Serialize, Deserialize)]
pub struct Secrets {
    secret: String,
    airshed_password: String,
    patroni_password: String,
}

#[derive(Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Programs {
    pub airshed: PathBuf,
    pub java: PathBuf,
    pub zookeeper_class_path: String,
    pub patroni: PathBuf,
    /// The folder of `initdb` and the rest.
    pub postgres: PathBuf,
}

#[derive(Clone)]
pub struct Place {
    /// The host, or in a local cluster the part.
    pub name: String,
    pub rack: String,
    pub config: PathBuf,
    pub data: PathBuf,
}

pub struct ZooKeeper {
    pub place: Place,
    pub clients: SocketAddr,
    /// For the other servers: to follow it, and to vote.
    pub ports: [u16; 2],
}

pub struct ShardMember {
    pub place: Place,
    pub postgres: SocketAddr,
    pub patroni: SocketAddr,
    /// It may create the shard, and so be its first primary.
    pub may_found: bool,
}

pub struct Node {
    pub place: Place,
    pub roles: Vec<Role>,
    pub http: SocketAddr,
    pub url: String,
    pub gateway_url: String,
    /// Further tables for its file.
    pub more: toml::Table,
}

pub struct Blueprint {
    pub name: String,
    pub secrets: Secrets,
    pub programs: Programs,
    /// The private network, in which everything but ZooKeeper has TLS. `None` on loopback.
    pub network: Option<String>,
    /// Patroni's lease, in seconds.
    pub failover_after: u64,
    pub zookeepers: Vec<ZooKeeper>,
    pub shards: Vec<(String, Vec<ShardMember>)>,
    pub nodes: Vec<Node>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Kind {
    ZooKeeper,
    Shard,
    Node,
}

pub struct Service {
    pub kind: Kind,
    pub place: Place,
    /// For `place.config`, which is also where it runs.
    pub files: Vec<(&'static str, String)>,
    pub command: Vec<String>,
}

impl Secrets {
    pub fn fresh() -> Self {
        let [secret, airshed_password, patroni_password] = [(); 3].map(|()| {
            let mut bytes = [0; 24];
            getrandom::fill(&mut bytes).expect("the system has a source of randomness");
            bytes.map(|byte| format!("{byte:02x}")).concat()
        });
        Self { secret, airshed_password, patroni_password }
    }
}

/// Where Debian 12 and the manual put them.
impl Default for Programs {
    fn default() -> Self {
        Self {
            airshed: "/usr/local/bin/airshed".into(),
            java: "/usr/bin/java".into(),
            zookeeper_class_path: DEBIAN_CLASS_PATH.into(),
            patroni: "/opt/patroni/bin/patroni".into(),
            postgres: "/usr/lib/postgresql/15/bin".into(),
        }
    }
}

pub fn text(path: &Path) -> String {
    path.display().to_string()
}

impl Blueprint {
    /// In the order in which they had best start.
    pub fn services(&self) -> Result<Vec<Service>> {
        let mut services = Vec::from_iter((0..self.zookeepers.len()).map(|at| self.zookeeper(at)));
        for (shard, members) in &self.shards {
            services.extend(members.iter().map(|own| self.patroni(shard, own, members)));
        }
        for node in &self.nodes {
            services.push(self.node(node)?);
        }
        Ok(services)
    }

    fn zookeeper_addresses(&self) -> Vec<SocketAddr> {
        self.zookeepers.iter().map(|server| server.clients).collect()
    }

    fn zookeeper(&self, at: usize) -> Service {
        let ZooKeeper { place, clients, .. } = &self.zookeepers[at];
        let peer = |(at, ZooKeeper { clients, ports: [follow, vote], .. }): (usize, &ZooKeeper)| {
            format!("server.{}={}:{vote}\n", at + 1, SocketAddr::new(clients.ip(), *follow))
        };
        // The longest session is also Patroni's lease, whatever Patroni asks for.
        let settings = format!(
            "tickTime=250\ninitLimit=80\nsyncLimit=8\nmaxSessionTimeout={}\nmaxClientCnxns=0\ndataDir={}\n\
             clientPortAddress={}\nclientPort={}\nadmin.enableServer=false\n4lw.commands.whitelist=srvr\n\
             autopurge.purgeInterval=1\n{}",
            self.failover_after * 1000,
            text(&place.data),
            clients.ip(),
            clients.port(),
            self.zookeepers.iter().enumerate().map(peer).collect::<String>()
        );
        let command = [
            &text(&self.programs.java),
            "-Xmx128m",
            "-XX:+UseSerialGC",
            "-XX:TieredStopAtLevel=1",
            "-XX:-UsePerfData",
            "-Dzookeeper.preAllocSize=4096",
            "-cp",
            &self.programs.zookeeper_class_path,
            "org.apache.zookeeper.server.quorum.QuorumPeerMain",
            &text(&place.config.join("zoo.cfg")),
        ];
        Service {
            kind: Kind::ZooKeeper,
            place: place.clone(),
            files: vec![("zoo.cfg", settings), ("myid", format!("{}\n", at + 1))],
            command: command.map(String::from).into(),
        }
    }

    fn node(&self, Node { place, roles, http, url, gateway_url, more }: &Node) -> Result<Service> {
        let shard = |(name, members): &(String, Vec<ShardMember>)| {
            let (addresses, racks): (Vec<_>, Vec<_>) =
                members.iter().map(|member| (member.postgres, &member.place.rack)).unzip();
            json!({"name": name, "members": addresses, "racks": racks})
        };
        let mut settings = json!({
            "node": {"id": place.name, "roles": roles, "rack": place.rack, "http": http, "url": url, "gateway_url": gateway_url},
            "cluster": {"name": self.name, "secret": self.secrets.secret, "zookeeper": self.zookeeper_addresses(), "session_timeout": "4s"},
            "postgres": {"user": DATABASE, "password": self.secrets.airshed_password, "database": DATABASE},
            "shard": Vec::from_iter(self.shards.iter().map(shard)),
        });
        if self.network.is_some() {
            let [authority, certificate, key] = TLS_FILES;
            settings["cluster"]["ca_file"] = authority.into();
            settings["tls"] = json!({"certificate": certificate, "key": key});
        }
        let mut settings = toml::Table::try_from(settings)?;
        settings.extend(more.clone());
        let (program, file) = (text(&self.programs.airshed), text(&place.config.join("node.toml")));
        Ok(Service {
            kind: Kind::Node,
            place: place.clone(),
            files: vec![("node.toml", settings.to_string())],
            command: [&program, "cluster", "node", "--config", &file].map(String::from).into(),
        })
    }
}
