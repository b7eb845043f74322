use std::path::PathBuf;

use anyhow::{Result, anyhow};
use app::{ClusterStatus, NodeStatus, ShardStatus};
use model::size;
use reqwest::Method;

use crate::commands::{print, remote::Remote, table};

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
    let remote = Remote::new(&server, ca_file.as_deref())?;
    let request =
        remote.request(Method::GET, "cluster").timeout(std::time::Duration::from_secs(10));
    Ok(remote.send(request).await?.json().await?)
}

fn nodes_table(nodes: Vec<NodeStatus>) -> String {
    let headings = ["NODE", "ROLES", "RACK", "ADDRESS", "PID", "VERSION", "SLOTS", "READINGS/MIN"];
    let mut rows = vec![headings.map(String::from).into()];
    for NodeStatus { id, roles, rack, http, pid, version, slots, load, is_drained, .. } in nodes {
        let roles = Vec::from_iter(roles.iter().map(ToString::to_string)).join(",");
        let slots = format!("{slots}{}", if is_drained { " (drained)" } else { "" });
        rows.push(vec![id, roles, rack, http, pid.to_string(), version, slots, load.to_string()]);
    }
    table(&rows)
}

fn shards_table(shards: Vec<ShardStatus>) -> String {
    let headings = ["SHARD", "SLOTS SERVED", "SIZE", "MEMBER", "RACK", "LAG", "STATE"];
    let mut rows = vec![headings.map(String::from).into()];
    for ShardStatus { name, slots, served, bytes, is_drained, members } in shards {
        let served = format!("{served} of {slots}{}", if is_drained { " (drained)" } else { "" });
        let mut first = vec![name, served, bytes.map(size).unwrap_or_default()];
        let mut members = Vec::from_iter(members.into_iter().map(|member| {
            let (lag, condition) = (member.lag_bytes.map(size), member.condition());
            [member.address, member.rack, lag.unwrap_or_default(), condition]
        }));
        members.resize(members.len().max(1), ["this machine", "", "", ""].map(String::from));
        for member in members {
            rows.push(
                [std::mem::replace(&mut first, vec![String::new(); 3]), member.into()].concat(),
            );
        }
    }
    table(&rows)
}

pub async fn run(arguments: Arguments) -> Result<()> {
    let ClusterStatus { master, is_forced, nodes, shards, moves, problem, warnings, .. } =
        fetch(arguments).await?;
    let (master, forced) =
        (master.as_deref().unwrap_or("none"), if is_forced { " (forced)" } else { "" });
    let mut out =
        format!("Master: {master}{forced}\n\n{}\n{}", nodes_table(nodes), shards_table(shards));
    for app::MoveStatus { slot, source, target, step, copied_bytes, total_bytes, .. } in moves {
        let (copied, total) = (size(copied_bytes), size(total_bytes));
        out +=
            &format!("Moving slot {slot} from {source} to {target}: {step}, {copied} of {total}\n");
    }
    out.extend(warnings.iter().map(|warning| format!("Warning: {warning}\n")));
    print(out.as_bytes())?;
    problem.map_or(Ok(()), |problem| Err(anyhow!(problem)))
}
