use std::path::PathBuf;

use anyhow::Result;
use app::App;
use cluster::Role;

use super::node_file::NodeConfig;
use crate::{
    http::Listener,
    server::{Server, admin_token, offer_setup},
};

#[derive(clap::Args)]
pub struct Arguments {
    /// The node's TOML file
    #[arg(long, value_name = "FILE")]
    config: PathBuf,
}

pub async fn run(arguments: Arguments) -> Result<()> {
    let mut stop = std::pin::pin!(gateway::process::stop_signal());
    let NodeConfig { http, tls, settings, cluster } = NodeConfig::load(&arguments.config)?;
    // Until it is served, the port must refuse, or other nodes would wait on it.
    drop(Listener::bind(http, tls.as_ref()).await?);
    let url = cluster.own.gateway_url.clone();
    let (is_web, token) = (cluster.own.roles.contains(&Role::Web), admin_token());
    let app = tokio::select! {
        app = App::join(cluster, settings, token.as_deref()) => app?,
        () = &mut stop => return Ok(()),
    };
    let server =
        Server::of(app.clone(), Listener::bind(http, tls.as_ref()).await?, |router| router);
    let work = async {
        app.begin_serving();
        while is_web && offer_setup(&app, &url).await.is_err() {
            tokio::time::sleep(std::time::Duration::from_secs(1)).await;
        }
        std::future::pending().await
    };
    server.run(stop, work).await
}
