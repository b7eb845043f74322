//! Runs every part of a cluster on this machine, and starts again any that ends.

mod layout;
mod parts;
mod programs;

use std::{
    net::SocketAddr,
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail, ensure};
use futures_util::future::join_all;
use parts::{Part, Stage};
use storage::{DataFolder, MemberState, ShardMember};
use tokio::time::sleep;

use super::{blueprint::Programs, node_file::NodeConfig};
use crate::server::DEFAULT_HTTP;

const STARTS_WITHIN: Duration = Duration::from_secs(180);
/// For a shard's third member, which the cluster can do without.
const SPARES_START_WITHIN: Duration = Duration::from_secs(30);
const LOOK_EVERY: Duration = Duration::from_millis(100);

#[derive(clap::Args)]
pub struct Arguments {
    /// Where every part keeps its files and its log. Created if it is missing
    #[arg(long, value_name = "DIR")]
    data: PathBuf,
    /// Where the web node listens
    #[arg(long, value_name = "ADDR", default_value = DEFAULT_HTTP)]
    http: SocketAddr,
    /// How long a part that has ended stays down
    #[arg(long, value_name = "SECONDS", default_value_t = 30)]
    restart_after: u64,
}

pub async fn run(arguments: Arguments) -> Result<()> {
    let stop = gateway::process::stop_signal();
    let programs = Programs::installed()?;
    app::check_admin_token(crate::server::admin_token().as_deref())?;
    ensure!(
        !arguments.data.join("catalog.db").exists(),
        "{} holds one machine's data; give the cluster a folder of its own",
        arguments.data.display()
    );
    gateway::listen("HTTP", arguments.http)?;
    // Its files hold secrets.
    rustix::process::umask(rustix::fs::Mode::from_raw_mode(0o077));
    let folder = DataFolder::open(&arguments.data)?;
    let blueprint = layout::blueprint(&folder.path().canonicalize()?, arguments.http, programs)?;
    let parts = blueprint.services()?.into_iter().map(|own| Part::new(own, &blueprint.nodes));
    let mut parts = parts.collect::<Result<Vec<_>>>()?;
    let work = async {
        start(&mut parts, &blueprint.nodes[0].place.config.join("node.toml")).await?;
        let (http, data) = (arguments.http, arguments.data.display());
        println!(
            "The cluster is ready at http://{http}. Each part's log is in its folder under {data}. Ctrl-C stops it."
        );
        keep_running(&mut parts, Duration::from_secs(arguments.restart_after)).await
    };
    let outcome = tokio::select! { outcome = work => outcome, () = stop => Ok(()) };
    for stages in [&[Stage::Web, Stage::Node][..], &[Stage::Shard], &[Stage::ZooKeeper]] {
        join_all(parts.iter_mut().filter(|part| stages.contains(&part.stage)).map(Part::stop))
            .await;
    }
    tracing::info!("stopped");
    outcome
}

async fn start(parts: &mut [Part], node_file: &Path) -> Result<()> {
    tracing::info!(
        "starting 3 ZooKeeper servers, 2 shards of 3 members, 2 masters, 3 ingest nodes and a web node"
    );
    parts.iter_mut().filter(|part| part.stage != Stage::Web).try_for_each(Part::start)?;
    wait_until_healthy(parts, Stage::Node).await?;
    let (shards, began) = (NodeConfig::load(node_file)?.cluster.watch_shards(), Instant::now());
    let is_down =
        |member: ShardMember| member.following.is_none() && member.state != MemberState::Primary;
    while shards.iter().flat_map(|shard| shard.members()).any(is_down)
        && began.elapsed() < SPARES_START_WITHIN
    {
        sleep(LOOK_EVERY).await;
    }
    drop(shards);
    parts.iter_mut().filter(|part| part.stage == Stage::Web).try_for_each(Part::start)?;
    wait_until_healthy(parts, Stage::Web).await
}

async fn wait_until_healthy(parts: &mut [Part], stage: Stage) -> Result<()> {
    let client = reqwest::Client::builder()
        .no_proxy()
        .tls_certs_only([])
        .timeout(Duration::from_secs(2))
        .build()?;
    let began = Instant::now();
    for at in (0..parts.len()).filter(|&at| parts[at].stage == stage).collect::<Vec<_>>() {
        let url = parts[at].health.clone().context("a node has an address")?;
        while !client.get(&url).send().await.is_ok_and(|reply| reply.status().is_success()) {
            if let Some((ended, part)) =
                parts.iter_mut().find_map(|part| Some((part.has_just_ended()?, part)))
            {
                bail!("{ended}; {}", part.end_of_log());
            }
            ensure!(
                began.elapsed() < STARTS_WITHIN,
                "{} did not become healthy; {}",
                parts[at].name,
                parts[at].end_of_log()
            );
            sleep(LOOK_EVERY).await;
        }
    }
    Ok(())
}

async fn keep_running(parts: &mut [Part], restart_after: Duration) -> Result<()> {
    loop {
        sleep(LOOK_EVERY).await;
        for part in parts.iter_mut() {
            if let Some(ended) = part.has_just_ended() {
                tracing::warn!("{ended}, and starts again in {restart_after:?}");
            }
            if part.ended.is_some_and(|ended| ended.elapsed() >= restart_after) {
                part.start()?;
            }
        }
    }
}
