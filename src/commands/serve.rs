use std::{net::SocketAddr, path::PathBuf};

use anyhow::Result;

use crate::{
    config::Config,
    embedded,
    http::Listener,
    server::{DEFAULT_HTTP, Server, offer_setup},
};

#[derive(clap::Args)]
pub struct Arguments {
    /// Where everything is stored. Created if it is missing
    #[arg(long, value_name = "DIR")]
    data: PathBuf,
    /// Where the pages and the API listen
    #[arg(long, value_name = "ADDR", default_value = DEFAULT_HTTP)]
    http: SocketAddr,
    /// Also listen for MQTT, such as on 127.0.0.1:1883. A client's password is a gateway token
    #[arg(long, value_name = "ADDR")]
    mqtt: Option<SocketAddr>,
    /// A TOML file with the site's name and time zone, TLS, and limits
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
}

pub async fn run(arguments: Arguments) -> Result<()> {
    let stop = gateway::process::stop_signal();
    let config = arguments.config.as_deref().map(Config::load).transpose()?.unwrap_or_default();
    let listener = Listener::bind(arguments.http, config.tls.as_ref()).await?;
    let server =
        Server::start(&arguments.data, config.settings(), listener, |router| router).await?;
    let (app, url) = (server.app.clone(), server.url.clone());
    let work = async {
        let gateway = embedded::start(&app, &arguments.data, arguments.mqtt, config.tls.as_ref())?;
        offer_setup(&app, &url).await?;
        app.begin_serving();
        match gateway {
            Some(mut gateway) => Err(gateway.failure().await.into()),
            None => std::future::pending().await,
        }
    };
    server.run(stop, work).await
}
