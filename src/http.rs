//! The HTTP listener, with or without TLS.

use std::{io, net::SocketAddr, time::Duration};

use anyhow::{Context, Result};
use axum::{Extension, Router};
use axum_server::{
    Handle, Server,
    tls_rustls::{RustlsAcceptor, RustlsConfig},
};
use hyper_util::rt::TokioTimer;
use tokio::{net::TcpListener, task::JoinHandle};

use crate::{config::Tls, connections::Seats};

/// How long a connection may sit without sending a request's head.
const IDLE: Duration = Duration::from_secs(75);
/// How long requests in progress get to finish when the server stops.
const GRACE: Duration = Duration::from_secs(5);
/// Bounds what a thousand connections hold.
const BUFFER_BYTES: usize = 128 << 10;

/// A port that is bound but not yet served.
pub struct Listener {
    socket: TcpListener,
    pub address: SocketAddr,
    tls: Option<RustlsConfig>,
}

pub struct Serving {
    handle: Handle<SocketAddr>,
    task: JoinHandle<io::Result<()>>,
}

impl Listener {
    pub async fn bind(address: SocketAddr, tls: Option<&Tls>) -> Result<Self> {
        let tls = match tls {
            Some(Tls { certificate, key }) => {
                Some(RustlsConfig::from_pem_file(certificate, key).await.with_context(|| {
                    format!(
                        "cannot use the certificate {} with the key {}",
                        certificate.display(),
                        key.display()
                    )
                })?)
            }
            None => None,
        };
        let (socket, address) = gateway::listen("HTTP", address)?;
        if tls.is_none() && !address.ip().is_loopback() {
            tracing::warn!(
                "{address} is served unencrypted; set [tls] in --config, or put a TLS proxy in front"
            );
        }
        Ok(Self { socket, address, tls })
    }

    /// Where someone on this machine reaches it.
    pub fn url(&self) -> String {
        let scheme = if self.tls.is_some() { "https" } else { "http" };
        match self.address.ip().is_unspecified() {
            true => format!("{scheme}://localhost:{}", self.address.port()),
            false => format!("{scheme}://{}", self.address),
        }
    }

    pub fn serve(self, router: Router) -> Serving {
        let handle = Handle::new();
        let mut server = Server::<SocketAddr>::from_listener(self.socket)
            .handle(handle.clone())
            .first_request_timeout(IDLE);
        server
            .http_builder()
            .http1()
            .timer(TokioTimer::new())
            .header_read_timeout(IDLE)
            .max_buf_size(BUFFER_BYTES);
        let task = match self.tls {
            Some(tls) => {
                let service = router.layer(Extension(web::Https)).into_make_service();
                tokio::spawn(
                    server.acceptor(RustlsAcceptor::new(tls).acceptor(Seats::new())).serve(service),
                )
            }
            None => tokio::spawn(server.acceptor(Seats::new()).serve(router.into_make_service())),
        };
        Serving { handle, task }
    }
}

impl Serving {
    pub async fn stop(self) -> Result<()> {
        self.handle.graceful_shutdown(Some(GRACE));
        Ok(self.task.await??)
    }
}
