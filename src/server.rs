//! What `serve`, `demo` and a cluster's node share: the platform behind its HTTP listener.

use std::path::Path;

use anyhow::Result;
use app::{App, Settings};
use axum::Router;

use crate::http::{Listener, Serving};

pub const DEFAULT_HTTP: &str = "127.0.0.1:8080";

pub fn admin_token() -> Option<String> {
    std::env::var("AIRSHED_ADMIN_TOKEN").ok().filter(|token| !token.is_empty())
}

pub async fn offer_setup(app: &App, url: &str) -> Result<()> {
    if let Some(code) = app.new_setup_code().await? {
        println!("Create the first administrator at {url}/setup?code={code}");
    }
    Ok(())
}

pub struct Server {
    pub app: App,
    pub url: String,
    serving: Serving,
}

impl Server {
    /// It answers requests from here on, but is not yet healthy.
    pub async fn start(
        data: &Path,
        settings: Settings,
        listener: Listener,
        adjust: fn(Router) -> Router,
    ) -> Result<Self> {
        let app = App::open(data, &listener.url(), settings, admin_token().as_deref()).await?;
        Ok(Self::of(app, listener, adjust))
    }

    pub fn of(app: App, listener: Listener, adjust: fn(Router) -> Router) -> Self {
        let url = listener.url();
        tracing::info!("serving at {url}");
        Self { serving: listener.serve(adjust(web::router(app.clone()))), app, url }
    }

    /// Runs `work` until it fails or `stop` comes, and then stops cleanly.
    pub async fn run(
        self,
        stop: impl Future<Output = ()>,
        work: impl Future<Output = Result<()>>,
    ) -> Result<()> {
        let outcome = tokio::select! {
            outcome = work => outcome,
            () = stop => Ok(()),
        };
        self.app.begin_stopping().await;
        let stopped = self.serving.stop().await;
        self.app.close().await;
        tracing::info!("stopped");
        outcome.and(stopped)
    }
}
