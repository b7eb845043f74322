use std::{fmt::Write, path::PathBuf};

use anyhow::{Context, Result, anyhow};
use app::ClusterStatus;
use gateway::uplink::HttpUplink;
use reqwest::{Certificate, Client};

#[derive(clap::Args)]
#[command(after_help = "AIRSHED_TOKEN gives the token. It fails if the cluster is not healthy.")]
pub struct Arguments {
    /// Any node
    #[arg(long, value_name = "URL", default_value = "http://127.0.0.1:8080")]
    server: String,
    /// Trust this PEM certificate in place of the system's authorities
    #[arg(long, value_name = "FILE")]
    ca_file: Option<PathBuf>,
}

async fn fetch(Arguments { server, ca_file }: Arguments) -> Result<ClusterStatus> {
    let token = std::env::var("AIRSHED_TOKEN")
        .ok()
        .context("set AIRSHED_TOKEN to a token that may read")?;
    let server = HttpUplink::server_address(&server).map_err(|cause| anyhow!(cause))?;
    let mut client = Client::builder().timeout(std::time::Duration::from_secs(10));
    if server.scheme() == "http" {
        client = client.no_proxy().tls_certs_only([]);
    } else if let Some(file) = ca_file {
        client = client.tls_certs_only(Certificate::from_pem_bundle(
            &std::fs::read(file).context("cannot read --ca-file")?,
        )?);
    }
    let reply =
        client.build()?.get(format!("{server}api/v1/cluster")).bearer_auth(token).send().await;
    let reply = reply.with_context(|| format!("cannot reach {server}; try another node"))?;
    if reply.status().is_success() {
        return Ok(reply.json().await?);
    }
    let (status, problem) =
        (reply.status(), reply.json::<serde_json::Value>().await.unwrap_or_default());
    Err(anyhow!(
        "{server} answered {status}: {}",
        problem["message"].as_str().unwrap_or("is it an Airshed server?")
    ))
}

fn table(out: &mut String, rows: &[Vec<String>]) {
    let width =
        |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    for row in rows {
        let cells =
            row.iter().enumerate().map(|(column, cell)| format!("{cell:0$}", width(column)));
        let _ = writeln!(out, "{}", Vec::from_iter(cells).join("  ").trim_end());
    }
}

pub async fn run(arguments: Arguments) -> Result<()> {
    let ClusterStatus { master, nodes, shards, problem } = fetch(arguments).await?;
    let mut out = format!("Master: {}\n\n", master.as_deref().unwrap_or("none"));
    let mut rows =
        vec![["NODE", "ROLES", "RACK", "ADDRESS", "PID", "SLOTS"].map(String::from).into()];
    rows.extend(nodes.into_iter().map(|node| {
        let roles =
            Vec::from_iter(node.roles.iter().map(|role| format!("{role:?}").to_lowercase()))
                .join(",");
        vec![node.id, roles, node.rack, node.http, node.pid.to_string(), node.slots.to_string()]
    }));
    table(&mut out, &rows);
    out.push('\n');
    let mut rows = vec![["SHARD", "SLOTS SERVED", "MEMBER", "STATE"].map(String::from).into()];
    for shard in shards {
        let mut first = vec![shard.name, format!("{} of {}", shard.served, shard.slots)];
        let state = |state: String, cause: Option<String>| {
            cause.map_or(state.clone(), |cause| format!("{state}: {cause}"))
        };
        let mut members = Vec::from_iter(
            shard
                .members
                .into_iter()
                .map(|member| vec![member.address, state(member.state, member.cause)]),
        );
        members.resize(members.len().max(1), vec!["this machine".into(), String::new()]);
        rows.extend(members.into_iter().map(|member| {
            [std::mem::replace(&mut first, vec![String::new(); 2]), member].concat()
        }));
    }
    table(&mut out, &rows);
    crate::commands::print(out.as_bytes())?;
    problem.map_or(Ok(()), |problem| Err(anyhow!(problem)))
}
