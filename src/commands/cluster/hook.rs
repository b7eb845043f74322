//! What Patroni runs around a promotion.

use std::{fs, path::PathBuf, time::Duration};

use anyhow::{Context, Result, ensure};
use futures_util::future::join_all;
use reqwest::{Certificate, Client};
use serde_json::{Value, json};

const ASK_EVERY: Duration = Duration::from_secs(1);

#[derive(Clone, clap::ValueEnum)]
enum Hook {
    MayPromote,
    Promoted,
}

#[derive(clap::Args)]
pub struct Arguments {
    hook: Hook,
    /// The member's own configuration, in JSON
    patroni: PathBuf,
    /// The event, the new role and the scope, as Patroni adds them
    change: Vec<String>,
}

struct Member {
    settings: Value,
    client: Client,
}

fn texts(list: &Value) -> Vec<&str> {
    list.as_array().into_iter().flatten().filter_map(Value::as_str).collect()
}

pub async fn run(Arguments { hook, patroni, change }: Arguments) -> Result<()> {
    let settings: Value = serde_json::from_slice(&fs::read(patroni)?)?;
    let authority = settings["restapi"]["cafile"].as_str().map(fs::read).transpose()?;
    let authority = Certificate::from_pem_bundle(&authority.unwrap_or_default())?;
    let client =
        Client::builder().no_proxy().tls_certs_only(authority).timeout(ASK_EVERY).build()?;
    let member = Member { settings, client };
    match hook {
        Hook::MayPromote if member.was_elected_by_record().await? => Ok(()),
        Hook::MayPromote => member.check_is_current().await,
        Hook::Promoted if change.get(1).is_some_and(|role| role == "primary") => {
            member.wake_others().await
        }
        Hook::Promoted => Ok(()),
    }
}

impl Member {
    fn url(&self, address: &str, path: &str) -> String {
        let scheme = if self.settings["restapi"]["cafile"].is_null() { "http" } else { "https" };
        format!("{scheme}://{address}/{path}")
    }

    fn others(&self) -> Vec<&str> {
        texts(&self.settings["airshed"]["other_members"])
    }

    /// Patroni promotes only the synchronous standby, unless ZooKeeper has lost the record of which
    /// that is. The winner of such an election writes a new one, which must not be believed later.
    async fn was_elected_by_record(&self) -> Result<bool> {
        let servers = texts(&self.settings["zookeeper"]["hosts"]).join(",");
        let connector =
            zookeeper_client::Client::connector().with_connection_timeout(ASK_EVERY / 2);
        let zookeeper = connector.connect(&servers).await?;
        let scope = self.settings["scope"].as_str().context("the file has no scope")?;
        let [record, leader] = ["sync", "leader"].map(|key| format!("/service/{scope}/{key}"));
        zookeeper.sync(&leader).await?;
        let elected = zookeeper.check_stat(&leader).await?.context("it is no longer the leader")?;
        match zookeeper.check_stat(&record).await? {
            // A real one has also been changed to name a standby, and then this member.
            Some(stat) if stat.czxid < elected.czxid && stat.version > 1 => return Ok(true),
            Some(stat) => zookeeper.delete(&record, Some(stat.version)).await?,
            None => {}
        }
        Ok(false)
    }

    /// Its timeline, and how far it has got on it.
    async fn position(&self, address: &str) -> Option<(u64, u64)> {
        let reply = self.client.get(self.url(address, "patroni")).send().await.ok()?;
        let status: Value = reply.json().await.ok()?;
        let places = ["location", "received_location", "replayed_location"];
        let furthest = places.into_iter().filter_map(|place| status["xlog"][place].as_u64()).max();
        status["timeline"].as_u64().zip(furthest)
    }

    /// What was acknowledged is on two members. So of all members but one, the furthest has it all.
    async fn check_is_current(&self) -> Result<()> {
        let own = self.settings["restapi"]["connect_address"]
            .as_str()
            .context("the file has no restapi")?;
        let members = [vec![own], self.others()].concat();
        tracing::warn!(
            "ZooKeeper does not say which member is current, so this one waits for the others"
        );
        let mut earlier = Vec::new();
        loop {
            let positions = join_all(members.iter().map(|member| self.position(member))).await;
            // One that is still replaying its log has further to go.
            if positions[0].is_some() && positions == earlier {
                let furthest = members.iter().zip(&positions).max_by_key(|member| member.1);
                let (furthest, position) = furthest.expect("it is a member itself");
                ensure!(
                    *position == positions[0],
                    "this member must not lead, since {furthest} is ahead of it"
                );
                if positions.iter().flatten().count() + 1 >= members.len() {
                    return Ok(());
                }
            }
            earlier = positions;
            tokio::time::sleep(ASK_EVERY).await;
        }
    }

    /// A new primary can commit nothing until a standby follows it, and the other members would
    /// notice it only at their next round, up to a second later.
    async fn wake_others(&self) -> Result<()> {
        let login = &self.settings["restapi"]["authentication"];
        let user = login["username"].as_str().context("the file has no restapi.authentication")?;
        // Any patch wakes a member. This one removes a key that is not there.
        let wake = |member| {
            let request =
                self.client.patch(self.url(member, "config")).json(&json!({"airshed_wake": null}));
            request.basic_auth(user, login["password"].as_str()).send()
        };
        // One of them is the primary that died.
        join_all(self.others().into_iter().map(wake)).await;
        Ok(())
    }
}
