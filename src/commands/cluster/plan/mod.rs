//! Turns a list of hosts and racks into each host's files.

mod authority;
mod output;
mod places;
mod site;
mod units;

use std::{
    collections::BTreeMap,
    net::{Ipv4Addr, SocketAddr},
    path::{Path, PathBuf},
};

use anyhow::{Result, ensure};
use authority::Authority;
use cluster::Role;
use gateway::config::TomlFile;
use output::Files;
use places::Places;
use serde::{Deserialize, Serialize};
use site::{Duty, Host, SiteFile};

use super::blueprint::{Blueprint, Kind, Node, Place, Secrets, ShardMember, TLS_FILES, ZooKeeper};
use crate::commands::table;

const KEPT: &str = "secrets.toml";
/// A shard adds its number to each.
const POSTGRES_PORT: u16 = 5500;
const PATRONI_PORT: u16 = 5700;

#[derive(clap::Args)]
pub struct Arguments {
    /// The hosts and their racks, in TOML. deploy/cluster.toml is an example
    file: PathBuf,
    /// Gets a folder for each host. Keep it: a later plan into it keeps the secrets and the places
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
}

/// What a later plan must not change.
#[derive(Serialize, Deserialize)]
struct Kept {
    name: String,
    secrets: Secrets,
    places: Places,
    authority: Authority,
}

impl Kept {
    fn open(out: &Path, name: &str) -> Result<Self> {
        if out.join(KEPT).exists() {
            let kept: Self = TomlFile::read(&out.join(KEPT))?.parse()?;
            ensure!(
                kept.name == name,
                "{} has the plan of the cluster {}; a cluster keeps its name",
                out.display(),
                kept.name
            );
            return Ok(kept);
        }
        let is_used = out.read_dir().is_ok_and(|mut entries| entries.next().is_some());
        ensure!(
            !is_used,
            "{} is not empty, and has no {KEPT}; give a new folder, or an earlier plan's",
            out.display()
        );
        let (secrets, authority) = (Secrets::fresh(), Authority::fresh(name)?);
        Ok(Self { name: name.into(), secrets, places: Places::default(), authority })
    }
}

fn place(site: &SiteFile, host: &Host, part: &str) -> Place {
    let folder = |root: &str| Path::new(&root.replace("{host}", &host.name)).join(part);
    let (config, data) = (folder(&site.folders.config), folder(&site.folders.data));
    Place { name: host.name.clone(), rack: host.rack.clone(), config, data }
}

fn node(site: &SiteFile, host: &Host) -> Option<Node> {
    let roles =
        [(Duty::Master, Role::Master), (Duty::Ingest, Role::Ingest), (Duty::Web, Role::Web)];
    let roles = Vec::from_iter(roles.into_iter().filter(|role| host.is(role.0)).map(|role| role.1));
    let private = SocketAddr::new(host.address, site.port);
    let everywhere = (Ipv4Addr::UNSPECIFIED, site.port).into();
    let http = if host.public_name.is_some() && private.is_ipv4() { everywhere } else { private };
    // A gateway in the field cannot reach a private address.
    let public = [host].into_iter().chain(&site.hosts).find_map(|host| host.public_name.as_ref());
    let url = format!("https://{private}");
    let gateway_url = public.map_or(url.clone(), |name| format!("https://{name}:{}", site.port));
    let mut more = site.settings();
    if let Some((certificate, key)) = host.certificate.as_ref().zip(host.key.as_ref()) {
        let own = BTreeMap::from([("certificate", certificate), ("key", key)]);
        more.insert("tls".into(), toml::Value::try_from(own).ok()?);
    }
    (!roles.is_empty()).then(|| Node {
        place: place(site, host, "node"),
        roles,
        http,
        url,
        gateway_url,
        more,
    })
}

fn blueprint(site: &SiteFile, Kept { name, secrets, places, .. }: &Kept) -> Blueprint {
    let host = |name: &String| site.host(name).expect("only the site's hosts are placed");
    let zookeeper = |host: &Host| ZooKeeper {
        place: place(site, host, "zookeeper"),
        clients: (host.address, 2181).into(),
        ports: [2888, 3888],
    };
    let shards = places.shards.iter().map(|shard| {
        let member = |host: &Host| ShardMember {
            place: place(site, host, &format!("shard-{}", shard.name)),
            postgres: (host.address, POSTGRES_PORT + shard.number).into(),
            patroni: (host.address, PATRONI_PORT + shard.number).into(),
            may_found: host.name == shard.first_primary,
        };
        (shard.name.clone(), shard.members.iter().map(host).map(member).collect())
    });
    Blueprint {
        name: name.clone(),
        secrets: secrets.clone(),
        programs: site.programs.clone(),
        network: Some(site.network.trunc().to_string()),
        failover_after: site.failover_after,
        zookeepers: places.zookeeper.iter().map(host).map(zookeeper).collect(),
        shards: shards.collect(),
        nodes: site.hosts.iter().filter_map(|host| node(site, host)).collect(),
    }
}

/// Each host's parts, and their files.
fn parts(site: &SiteFile, kept: &mut Kept) -> Result<BTreeMap<String, BTreeMap<String, Files>>> {
    let mut hosts = BTreeMap::<_, BTreeMap<_, _>>::new();
    for mut service in blueprint(site, kept).services()? {
        let host = site.host(&service.place.name).expect("a part is on a host");
        if service.kind != Kind::ZooKeeper {
            let names = [host.address.to_string(), host.name.clone()]
                .into_iter()
                .chain(host.public_name.clone());
            let issued = kept.authority.issue(&host.name, names.collect())?;
            let pems = [kept.authority.certificate.clone(), issued.certificate, issued.key];
            service.files.extend(TLS_FILES.into_iter().zip(pems));
        }
        let part =
            service.place.config.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let mut files =
            Files::from([(format!("units/airshed-{part}.service"), units::unit(&part, &service))]);
        files.extend(
            service.files.into_iter().map(|(name, text)| (format!("config/{part}/{name}"), text)),
        );
        hosts.entry(host.name.clone()).or_default().insert(part, files);
    }
    Ok(hosts)
}

pub fn run(Arguments { file, out }: Arguments) -> Result<()> {
    let site = SiteFile::load(&file)?;
    let mut kept = Kept::open(&out, &site.name)?;
    let is_new = kept.places.shards.is_empty();
    kept.places.update(&site)?;
    let hosts = parts(&site, &mut kept)?;
    output::save(&out.join(KEPT), &toml::to_string(&kept)?)?;
    output::save(&out.join("ca.pem"), &kept.authority.certificate)?;
    let changes = output::replace_hosts(&out.join("hosts"), &hosts)?;

    let mut rows = vec![["HOST", "RACK", "ADDRESS", "RUNS"].map(String::from).into()];
    for host in &site.hosts {
        let describe = |part: &String| {
            let mut founded =
                kept.places.shards.iter().filter(|shard| shard.first_primary == host.name);
            match node(&site, host).filter(|_| part == "node") {
                Some(node) => format!(
                    "node ({})",
                    Vec::from_iter(node.roles.iter().map(Role::to_string)).join(", ")
                ),
                None if founded.any(|shard| *part == format!("shard-{}", shard.name)) => {
                    format!("{part} (first primary)")
                }
                None => part.clone(),
            }
        };
        let runs = Vec::from_iter(
            hosts.get(&host.name).into_iter().flat_map(|parts| parts.keys()).map(describe),
        );
        rows.push(vec![
            host.name.clone(),
            host.rack.clone(),
            host.address.to_string(),
            runs.join(", "),
        ]);
    }
    println!("{}", table(&rows));
    match &changes[..] {
        _ if is_new => {
            println!("Each host's files are in {}. They hold secrets.", out.join("hosts").display())
        }
        [] => println!("Nothing has changed since the last plan."),
        changes => println!("Since the last plan:\n  {}", changes.join("\n  ")),
    }
    println!(
        "ZooKeeper's links have no TLS: only these hosts may be able to send to ports 2181, 2888 and 3888."
    );
    match &kept.places.weaknesses(&site)[..] {
        [] => println!("The cluster survives the loss of any one rack."),
        weaknesses => println!(
            "WARNING: the cluster cannot survive the loss of a rack. That takes three racks, with masters and ingest nodes in two.\n  {}",
            weaknesses.join("\n  ")
        ),
    }
    Ok(())
}
