//! Where a command finds the data: a server, or a folder.

use std::{
    io::Write,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result, anyhow};
use app::{App, Caller, Download, Role};
use gateway::uplink::HttpUplink;
use reqwest::{Certificate, Client, Method, RequestBuilder, Response, Url};

use crate::config::Config;

/// In the middle of a download.
const SILENCE: Duration = Duration::from_secs(300);

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("place").required(true))]
pub struct Place {
    /// A running server, or any node of a cluster. AIRSHED_TOKEN gives the token
    #[arg(long, value_name = "URL", group = "place")]
    pub server: Option<String>,
    /// A server's data folder
    #[arg(long, value_name = "DIR", group = "place")]
    pub data: Option<PathBuf>,
    /// Trust this PEM certificate in place of the system's authorities
    #[arg(long, value_name = "FILE", requires = "server")]
    ca_file: Option<PathBuf>,
    /// The server's TOML file, for its settings
    #[arg(long, value_name = "FILE", requires = "data")]
    config: Option<PathBuf>,
}

impl Place {
    pub fn remote(&self) -> Result<Option<Remote>> {
        self.server.as_ref().map(|server| Remote::new(server, self.ca_file.as_deref())).transpose()
    }

    /// Runs `work` on the folder, as the server would.
    pub async fn in_folder<T>(
        &self,
        work: impl AsyncFnOnce(&App, &Caller) -> Result<T>,
    ) -> Result<T> {
        let settings =
            self.config.as_deref().map(Config::load).transpose()?.unwrap_or_default().settings();
        let data = self.data.as_deref().context("give --server or --data")?;
        let app =
            App::open(data, "", settings, None).await.map_err(|error| match error.to_string() {
                cause if cause.contains("in use") => {
                    anyhow!("{cause}, or give its address with --server")
                }
                _ => error.into(),
            })?;
        let outcome = work(&app, &Caller::internal("the command line", Role::Administrator)).await;
        app.close().await;
        outcome
    }
}

pub struct Remote {
    client: Client,
    server: Url,
    token: String,
}

impl Remote {
    pub fn new(server: &str, ca_file: Option<&Path>) -> Result<Self> {
        let token = std::env::var("AIRSHED_TOKEN")
            .ok()
            .context("set AIRSHED_TOKEN to a token from the server's Tokens page")?;
        let server = HttpUplink::server_address(server).map_err(|cause| anyhow!(cause))?;
        let mut client = Client::builder().connect_timeout(Duration::from_secs(10));
        if server.scheme() == "http" {
            client = client.no_proxy().tls_certs_only([]);
        } else if let Some(file) = ca_file {
            let pem = std::fs::read(file).context("cannot read --ca-file")?;
            client = client.tls_certs_only(Certificate::from_pem_bundle(&pem)?);
        }
        Ok(Self { client: client.build()?, server, token })
    }

    pub fn request(&self, method: Method, route: &str) -> RequestBuilder {
        self.client
            .request(method, format!("{}api/v1/{route}", self.server))
            .bearer_auth(&self.token)
    }

    /// An error has the server's own message.
    pub async fn send(&self, request: RequestBuilder) -> Result<Response> {
        let server = &self.server;
        let reply = request
            .send()
            .await
            .map_err(reqwest::Error::without_url)
            .with_context(|| format!("cannot reach {server}"))?;
        if reply.status().is_success() {
            return Ok(reply);
        }
        let (status, problem) =
            (reply.status(), reply.json::<serde_json::Value>().await.unwrap_or_default());
        Err(match problem["message"].as_str() {
            Some(message) if status == 400 => anyhow!("{message}"),
            message => anyhow!(
                "{server} answered {status}: {}",
                message.unwrap_or("is it an Airshed server?")
            ),
        })
    }

    pub async fn download(&self, route: &str, out: &mut dyn Write) -> Result<()> {
        let mut reply = self.send(self.request(Method::GET, route)).await?;
        while let Some(piece) = tokio::time::timeout(SILENCE, reply.chunk())
            .await
            .context("the server has gone silent")?
            .context("the server broke off; its log says why")?
        {
            out.write_all(&piece)?;
        }
        Ok(())
    }
}

pub async fn copy(mut download: Download, out: &mut dyn Write) -> Result<()> {
    while let Some(piece) = download.next().await? {
        out.write_all(&piece)?;
    }
    Ok(())
}

/// The file appears whole or not at all, and is for its owner only.
pub async fn save(
    path: &Path,
    fill: impl AsyncFnOnce(&mut tempfile::NamedTempFile) -> Result<()>,
) -> Result<()> {
    let folder = path.parent().filter(|own| *own != Path::new("")).unwrap_or(Path::new("."));
    let failed = || format!("cannot write {}", path.display());
    let mut new = tempfile::NamedTempFile::new_in(folder).with_context(failed)?;
    fill(&mut new).await?;
    new.as_file().sync_all().with_context(failed)?;
    new.persist(path).with_context(failed)?;
    std::fs::File::open(folder).and_then(|folder| folder.sync_all()).with_context(failed)
}
