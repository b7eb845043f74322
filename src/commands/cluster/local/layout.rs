//! The parts of a local cluster, and their addresses.

use std::{
    fs,
    net::{Ipv4Addr, SocketAddr, TcpListener},
    path::Path,
};

use anyhow::{Context, Result, ensure};
use cluster::Role;
use serde::{Deserialize, Serialize};

use crate::commands::cluster::blueprint::{
    Blueprint, Node, Place, Programs, Secrets, ShardMember, ZooKeeper,
};

const SHARDS: [&str; 2] = ["a", "b"];
/// Of ZooKeeper, and of each shard.
const MEMBERS: u16 = 3;
const NODES: [(Role, u16); 3] = [(Role::Master, 2), (Role::Ingest, 3), (Role::Web, 1)];
/// Three for each of the fifteen parts.
const PORTS: u16 = 45;

/// What stays the same from one run to the next.
#[derive(Serialize, Deserialize)]
struct Kept {
    first_port: u16,
    #[serde(flatten)]
    secrets: Secrets,
}

fn are_free(first: u16) -> bool {
    (first..first + PORTS).all(|port| TcpListener::bind((Ipv4Addr::LOCALHOST, port)).is_ok())
}

/// Below those that the system hands out by itself.
fn free_ports() -> Result<u16> {
    let candidates = (0..100).map(|_| 30_100 + (getrandom::u32().unwrap_or(0) % 52) as u16 * 50);
    candidates.into_iter().find(|&first| are_free(first)).context("there are no free ports")
}

fn kept_in(folder: &Path) -> Result<Kept> {
    let file = folder.join("local.toml");
    if !file.exists() {
        let kept = Kept { first_port: free_ports()?, secrets: Secrets::fresh() };
        fs::write(&file, toml::to_string(&kept)?)?;
    }
    let kept: Kept = gateway::config::TomlFile::read(&file)?.parse()?;
    let (first, last) = (kept.first_port, kept.first_port + PORTS - 1);
    ensure!(
        are_free(first),
        "this cluster has the ports {first} to {last}, and one is in use; stop what uses it"
    );
    Ok(kept)
}

pub fn blueprint(folder: &Path, web: SocketAddr, programs: Programs) -> Result<Blueprint> {
    let Kept { first_port, secrets } = kept_in(folder)?;
    let mut first_ports = (first_port..).step_by(3);
    let mut part = |kind: &str, number: u16| {
        let (name, port) = (format!("{kind}-{number}"), first_ports.next().expect("it is endless"));
        let (rack, own) = (format!("rack-{number}"), folder.join(&name));
        let addresses = [0, 1, 2].map(|more| SocketAddr::from((Ipv4Addr::LOCALHOST, port + more)));
        (Place { name, rack, config: own.clone(), data: own }, addresses)
    };
    let zookeepers = Vec::from_iter((1..=MEMBERS).map(|number| {
        let (place, [clients, follow, vote]) = part("zookeeper", number);
        ZooKeeper { place, clients, ports: [follow.port(), vote.port()] }
    }));
    let shards = Vec::from(SHARDS.map(|shard| {
        let member = |number| {
            let (place, [postgres, patroni, _]) = part(&format!("shard-{shard}"), number);
            ShardMember { place, postgres, patroni, may_found: true }
        };
        (shard.to_owned(), (1..=MEMBERS).map(member).collect())
    }));
    let numbered =
        NODES.into_iter().flat_map(|(role, count)| (1..=count).map(move |number| (role, number)));
    let nodes = Vec::from_iter(numbered.map(|(role, number)| {
        let (place, [own, ..]) = part(&role.to_string(), number);
        let http = if role == Role::Web { web } else { own };
        let reached =
            if http.ip().is_unspecified() { (own.ip(), http.port()).into() } else { http };
        let url = format!("http://{reached}");
        Node {
            place,
            roles: vec![role],
            http,
            gateway_url: url.clone(),
            url,
            more: toml::Table::new(),
        }
    }));
    let name = "airshed".into();
    Ok(Blueprint {
        name,
        secrets,
        programs,
        network: None,
        failover_after: 20,
        zookeepers,
        shards,
        nodes,
    })
}
