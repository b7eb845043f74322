//! A node's TOML file. `docs/cluster.md` describes each key.

use std::{
    collections::HashSet,
    net::{IpAddr, SocketAddr},
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result, anyhow, ensure};
use app::{ClusterSettings, Limits, Settings, Site};
use cluster::{Member, Role};
use gateway::config::TomlFile;
use jiff::SignedDuration;
use serde::Deserialize;
use storage::{MemberAddress, PostgresSettings};

use crate::config::Tls;

const MIN_SECRET_CHARS: usize = 32;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    node: Node,
    cluster: Cluster,
    postgres: Postgres,
    shard: Vec<Shard>,
    #[serde(default)]
    site: Site,
    #[serde(default)]
    limits: Limits,
    #[serde(default)]
    alarms: app::AlarmSettings,
    #[serde(default)]
    notifications: app::Notifications,
    tls: Option<Tls>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Node {
    id: String,
    roles: Vec<Role>,
    #[serde(default)]
    rack: String,
    http: SocketAddr,
    url: Option<String>,
    gateway_url: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Cluster {
    name: String,
    secret: String,
    zookeeper: Vec<String>,
    session_timeout: Option<SignedDuration>,
    ca_file: Option<PathBuf>,
    #[serde(default)]
    allow_unencrypted: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Postgres {
    user: String,
    password: String,
    database: String,
    #[serde(default)]
    allow_unreplicated: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Shard {
    name: String,
    members: Vec<String>,
    #[serde(default)]
    racks: Vec<String>,
}

pub struct NodeConfig {
    pub http: SocketAddr,
    pub tls: Option<Tls>,
    pub settings: Settings,
    pub cluster: ClusterSettings,
}

fn host_and_port(address: &String) -> Result<(String, u16)> {
    let split = address
        .rsplit_once(':')
        .and_then(|(host, port)| Some((host.trim_matches(['[', ']']).into(), port.parse().ok()?)));
    split.with_context(|| format!("{address} is not HOST:PORT"))
}

pub fn check_name(what: &str, name: &str, signs: &str) -> Result<()> {
    let is_plain = |letter: char| {
        letter.is_ascii_lowercase() || letter.is_ascii_digit() || signs.contains(letter)
    };
    ensure!(
        (1..=40).contains(&name.len()) && name.chars().all(is_plain),
        "{what} has 1 to 40 small letters, digits or {signs}"
    );
    Ok(())
}

fn is_loopback(host: &str) -> bool {
    host == "localhost"
        || host.trim_matches(['[', ']']).parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
}

fn check_shards(listed: Vec<Shard>) -> Result<Vec<(String, Vec<MemberAddress>)>> {
    let (mut shards, mut seen) = (Vec::<(String, _)>::new(), HashSet::new());
    for Shard { name, members, mut racks } in listed {
        ensure!(
            !members.is_empty()
                && members.iter().all(|member| seen.insert(member.clone()))
                && shards.iter().all(|other| other.0 != name),
            "each [[shard]] needs a name and members of its own"
        );
        ensure!(
            racks.is_empty() || racks.len() == members.len(),
            "`racks` has one for each of a shard's members"
        );
        racks.resize(members.len(), String::new());
        let member = |(address, rack)| {
            host_and_port(address).map(|(host, port)| MemberAddress { host, port, rack })
        };
        shards.push((name, members.iter().zip(racks).map(member).collect::<Result<_>>()?));
    }
    ensure!(!shards.is_empty(), "there is no [[shard]]");
    Ok(shards)
}

impl NodeConfig {
    pub fn load(path: &Path) -> Result<Self> {
        let source = TomlFile::read(path)?;
        Self::check(source.parse()?, &source).with_context(|| path.display().to_string())
    }

    fn check(
        File { node, cluster, postgres, shard, site, limits, alarms, notifications, tls }: File,
        source: &TomlFile,
    ) -> Result<Self> {
        check_name("the node's `id`", &node.id, "-")?;
        check_name("the cluster's `name`", &cluster.name, "_")?;
        ensure!(!node.roles.is_empty(), "`roles` needs one or more of master, ingest and web");
        ensure!(
            cluster.secret.len() >= MIN_SECRET_CHARS,
            "`secret` needs {MIN_SECRET_CHARS} characters or more; `openssl rand -hex 32` makes one"
        );
        ensure!(!cluster.zookeeper.is_empty(), "`zookeeper` needs a server");
        cluster.zookeeper.iter().try_for_each(|server| host_and_port(server).map(drop))?;
        let session_timeout =
            Duration::try_from(cluster.session_timeout.unwrap_or(SignedDuration::from_secs(4)))
                .ok();
        let session_timeout =
            session_timeout.filter(|timeout| (1..=60).contains(&timeout.as_secs()));
        let shards = check_shards(shard)?;
        ensure!(
            node.url.is_some() || !node.http.ip().is_unspecified(),
            "other nodes cannot reach {}; set `url`",
            node.http
        );

        let url = node.url.unwrap_or_else(|| {
            format!("{}://{}", if tls.is_some() { "https" } else { "http" }, node.http)
        });
        let parsed = reqwest::Url::parse(&url).ok().filter(|url| url.scheme().starts_with("http"));
        let parsed = parsed.context("`url` is written like https://node.example.org:8080")?;
        let is_open = parsed.scheme() == "http" && !parsed.host_str().is_some_and(is_loopback);
        ensure!(
            cluster.allow_unencrypted || !is_open || !node.roles.contains(&Role::Ingest),
            "other nodes would send the cluster's secret to {url} unencrypted; set [tls], or `allow_unencrypted` under [cluster]"
        );
        let is_local =
            shards.iter().flat_map(|shard| &shard.1).all(|member| is_loopback(&member.host));
        ensure!(
            cluster.allow_unencrypted || is_local || cluster.ca_file.is_some(),
            "the links to PostgreSQL would be unencrypted; set `ca_file`, or `allow_unencrypted`, under [cluster]"
        );
        let url = url.trim_end_matches('/').to_owned();
        let gateway_url = node.gateway_url.unwrap_or(url.clone());
        let authority =
            cluster.ca_file.map(|path| source.read_beside(&path).map_err(|cause| anyhow!(cause)));
        let Postgres { user, password, database, allow_unreplicated } = postgres;
        let cluster = ClusterSettings {
            own: Member {
                id: node.id,
                roles: node.roles,
                rack: node.rack,
                url,
                gateway_url,
                pid: std::process::id(),
                version: env!("CARGO_PKG_VERSION").into(),
                ..Member::default()
            },
            zookeeper: cluster.zookeeper,
            session_timeout: session_timeout.context("`session_timeout` is between 1s and 60s")?,
            secret: cluster.secret,
            postgres: PostgresSettings {
                cluster: cluster.name,
                user,
                password,
                database,
                allow_unreplicated,
                authority: authority.transpose()?.map(String::into_bytes),
            },
            shards,
        };
        Ok(Self {
            http: node.http,
            tls: tls.map(|tls| tls.beside(source)),
            settings: Settings { site, limits, alarms, notifications },
            cluster,
        })
    }
}
