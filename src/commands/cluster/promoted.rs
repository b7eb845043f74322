//! Patroni's `on_role_change` callback. A new primary can commit nothing until a standby follows it,
//! and the other members would notice it only at their next round, up to a second later.

use std::{fs, path::PathBuf, time::Duration};

use anyhow::{Context, Result};
use futures_util::future::join_all;
use serde_json::{Value, json};

#[derive(clap::Args)]
pub struct Arguments {
    /// The member's own configuration, in JSON
    #[arg(long, value_name = "FILE")]
    patroni: PathBuf,
    /// The REST address of each other member
    #[arg(long = "member", value_name = "HOST:PORT")]
    members: Vec<String>,
    /// The event, the new role and the scope, as Patroni adds them
    change: Vec<String>,
}

pub async fn run(Arguments { patroni, members, change }: Arguments) -> Result<()> {
    if !change.get(1).is_some_and(|role| role == "primary" || role == "master") {
        return Ok(());
    }
    let own: Value = serde_json::from_slice(&fs::read(patroni)?)?;
    let login = &own["restapi"]["authentication"];
    let user = login["username"].as_str().context("the file has no restapi.authentication")?;
    let client = reqwest::Client::builder()
        .no_proxy()
        .tls_certs_only([])
        .timeout(Duration::from_secs(1))
        .build()?;
    // Any patch wakes a member. This one removes a key that is not there.
    let wake = |member| {
        let request =
            client.patch(format!("http://{member}/config")).json(&json!({"airshed_wake": null}));
        request.basic_auth(user, login["password"].as_str()).send()
    };
    // One of them is the primary that died.
    join_all(members.iter().map(wake)).await;
    Ok(())
}
