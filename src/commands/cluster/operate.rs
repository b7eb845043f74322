//! The commands that change a running cluster. Each runs beside a node, whose file it reads.

use std::path::PathBuf;

use anyhow::{Context, Result};
use app::{Balancing, Operator};
use storage::catalog::Drainable;

use super::node_file::NodeConfig;
use crate::{commands::progress::Bar, config::Config};

#[derive(clap::Args)]
struct Access {
    /// Any node's file
    #[arg(long, value_name = "FILE", default_value = "/etc/airshed/node/node.toml")]
    config: PathBuf,
}

#[derive(clap::Args)]
struct Pace {
    /// Only say what would move
    #[arg(long)]
    dry_run: bool,
    /// The most that it copies, checks or deletes, in megabytes a second
    #[arg(long, value_name = "MB", default_value_t = 10.0, value_parser = rate)]
    rate: f64,
}

#[derive(clap::Args)]
pub struct Balance {
    #[command(flatten)]
    access: Access,
    #[command(flatten)]
    pace: Pace,
}

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("what").required(true))]
pub struct Drain {
    /// The ingest node whose slots go to the others
    #[arg(long, value_name = "ID", group = "what", conflicts_with = "dry_run")]
    node: Option<String>,
    /// The shard whose slots go to the others
    #[arg(long, value_name = "NAME", group = "what")]
    shard: Option<String>,
    /// Let it have slots again
    #[arg(long, conflicts_with = "dry_run")]
    undo: bool,
    #[command(flatten)]
    access: Access,
    #[command(flatten)]
    pace: Pace,
}

#[derive(clap::Args)]
pub struct Promote {
    /// The id of any running node
    node: String,
    #[command(flatten)]
    access: Access,
}

#[derive(clap::Args)]
pub struct Adopt {
    /// The data folder of a stopped server
    #[arg(long, value_name = "DIR")]
    data: PathBuf,
    /// That server's file, if it has one. Its [site] and [limits] move too
    #[arg(long, value_name = "FILE")]
    settings: Option<PathBuf>,
    #[command(flatten)]
    access: Access,
}

fn rate(text: &str) -> Result<f64> {
    text.parse().ok().filter(|rate| *rate >= 0.001).context("give a number from 0.001 up")
}

impl Access {
    async fn operator(&self) -> Result<Operator> {
        let cluster = NodeConfig::load(&self.config)?.cluster;
        let name = format!("the operator on {}", cluster.own.id);
        Ok(Operator::connect(cluster, name, Box::new(Bar::new())).await?)
    }
}

impl From<Pace> for Balancing {
    fn from(Pace { dry_run, rate }: Pace) -> Self {
        Self { is_dry_run: dry_run, bytes_a_second: rate * 1e6 }
    }
}

const RESUMES: &str = "the balancer stopped; nothing is lost, and running it again resumes";

fn resumable(error: app::Error) -> anyhow::Error {
    match error {
        app::Error::Unavailable(_) => anyhow::Error::new(error).context(RESUMES),
        _ => error.into(),
    }
}

pub async fn balance(Balance { access, pace }: Balance) -> Result<()> {
    access.operator().await?.balance(pace.into()).await.map_err(resumable)
}

pub async fn drain(Drain { node, shard, undo, access, pace }: Drain) -> Result<()> {
    let (operator, kind) =
        (access.operator().await?, if node.is_some() { Drainable::Node } else { Drainable::Shard });
    let (name, is_dry_run) = (node.or(shard).expect("one is required"), pace.dry_run);
    match kind {
        _ if undo => operator.undrain(kind, &name).await?,
        Drainable::Node => operator.drain_node(&name).await?,
        Drainable::Shard => operator.drain_shard(&name, pace.into()).await.map_err(resumable)?,
    }
    match (undo, kind) {
        _ if is_dry_run => {}
        (true, Drainable::Node) => println!("{name} takes slots again."),
        (true, Drainable::Shard) => {
            println!("`airshed cluster balance` may now give {name} slots.")
        }
        (false, _) => {
            println!("The {} {name} has no slots, and gets none until --undo.", kind.name())
        }
    }
    Ok(())
}

pub async fn promote(Promote { node, access }: Promote) -> Result<()> {
    access.operator().await?.promote(&node).await?;
    println!("{node} is the master until one is elected, and every slot is served.");
    Ok(())
}

pub async fn adopt(Adopt { data, settings, access }: Adopt) -> Result<()> {
    let settings = settings.map(|file| Config::load(&file)).transpose()?;
    access.operator().await?.adopt(&data, settings.map(|file| file.settings())).await?;
    println!(
        "The cluster is serving it. Keep {} as a backup, and do not start it again.",
        data.display()
    );
    Ok(())
}
