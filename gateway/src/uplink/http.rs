//! Requests to whichever of the servers answers.

use std::{
    error::Error,
    io::Write,
    net::IpAddr,
    sync::{
        Arc, Mutex, MutexGuard,
        atomic::{AtomicU64, Ordering},
    },
    time::{Duration, Instant},
};

use bytes::Bytes;
use flate2::{Compression, write::GzEncoder};
use model::{
    Millis, Packed, Reading, envelope, quoted,
    uplink::{Outcome, Receipt},
};
use reqwest::{Client, StatusCode, Url, header, redirect};
use serde::{Deserialize, de::DeserializeOwned};

use super::{Uplink, servers::Servers};
use crate::tls;

const CONNECT: Duration = Duration::from_secs(15);
/// Longer than a server holds a check-in.
const REQUEST: Duration = Duration::from_secs(70);
/// Under the server's limit on idle connections.
const IDLE: Duration = Duration::from_secs(70);
/// A shorter body gains nothing from gzip.
const GZIP_FROM: usize = 300;
const BATCHES: &str = "uplink";

/// Clones share their list of servers, and which of them answers.
#[derive(Clone)]
pub struct HttpUplink(Arc<Shared>);

struct Shared {
    plain: Client,
    encrypted: Client,
    token: String,
    servers: Mutex<Servers>,
    bytes_sent: AtomicU64,
}

#[derive(Debug, thiserror::Error)]
#[error("{cause}")]
pub struct Failure {
    cause: String,
    /// A server turned the token down.
    pub is_unauthorized: bool,
}

#[derive(Deserialize)]
struct Problem {
    message: String,
}

/// The innermost cause is the one that says what happened.
fn root_cause(error: &(dyn Error + 'static)) -> String {
    std::iter::successors(Some(error), |&error| error.source()).last().unwrap_or(error).to_string()
}

pub(super) fn is_loopback(server: &Url) -> bool {
    let host = server.host_str().unwrap_or_default();
    host == "localhost"
        || host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok_and(|ip| ip.is_loopback())
}

fn gzip(body: &[u8]) -> Vec<u8> {
    let mut gzip = GzEncoder::new(Vec::new(), Compression::new(4));
    gzip.write_all(body).and_then(|()| gzip.finish()).expect("writing to memory cannot fail")
}

impl HttpUplink {
    pub fn server_address(text: &str) -> Result<Url, String> {
        let server = Url::parse(&format!("{}/", text.trim().trim_end_matches('/'))).ok();
        match server.filter(|server| matches!(server.scheme(), "http" | "https")) {
            Some(server) if server.scheme() == "https" || is_loopback(&server) => Ok(server),
            Some(server) => {
                Err(format!("{server} would carry the token unencrypted; use https://"))
            }
            None => Err(format!(
                "{} is not a server's address, such as https://airshed.example.org",
                quoted(text)
            )),
        }
    }

    /// `authority` holds the PEM certificates to trust in place of the system's. A certificate must
    /// not have expired by `now`.
    pub fn new(
        servers: Vec<Url>,
        token: &str,
        authority: Option<&[u8]>,
        now: impl Fn() -> Millis + Send + Sync + 'static,
    ) -> Result<Self, String> {
        let token = token.trim().to_owned();
        header::HeaderValue::from_str(&token)
            .map_err(|_| "the token holds characters that no token has")?;
        let builder = || {
            let builder = Client::builder().redirect(redirect::Policy::none());
            builder
                .connect_timeout(CONNECT)
                .timeout(REQUEST)
                .pool_idle_timeout(IDLE)
                .tcp_keepalive(None)
        };
        let failed = |error| format!("cannot set up TLS: {}", root_cause(&error));
        let encrypted = builder().tls_backend_preconfigured(tls::client(authority, now)?);
        Ok(Self(Arc::new(Shared {
            plain: builder().tls_certs_only([]).no_proxy().build().map_err(failed)?,
            encrypted: encrypted.build().map_err(failed)?,
            token,
            servers: Mutex::new(Servers::new(servers)),
            bytes_sent: AtomicU64::new(0),
        })))
    }

    pub(crate) fn servers(&self) -> MutexGuard<'_, Servers> {
        self.0.servers.lock().unwrap()
    }

    pub fn bytes_sent(&self) -> u64 {
        self.0.bytes_sent.load(Ordering::Relaxed)
    }

    pub fn token(&self) -> &str {
        &self.0.token
    }

    /// Tries each server in turn. Returns the reply of the first that answers, and how
    /// long that took.
    pub async fn post<T: DeserializeOwned>(
        &self,
        path: &str,
        token: &str,
        body: Vec<u8>,
    ) -> Result<(T, Duration), Failure> {
        let is_gzip = body.len() >= GZIP_FROM;
        let body = Bytes::from(if is_gzip { gzip(&body) } else { body });
        let (servers, mut failures) = (self.servers().in_order(path == BATCHES), Vec::new());
        for (at, server) in servers.iter().enumerate() {
            let client = if server.scheme() == "https" { &self.0.encrypted } else { &self.0.plain };
            let mut request = client.post(format!("{server}api/v1/{path}")).bearer_auth(token);
            if is_gzip {
                request = request.header(header::CONTENT_ENCODING, "gzip");
            }
            let began = Instant::now();
            match self.exchange(server, request.body(body.clone()), body.len()).await {
                Ok(reply) => {
                    self.servers().answered(server, &servers[..at]);
                    return Ok((reply, began.elapsed()));
                }
                Err(failure) => failures.push(failure),
            }
        }
        let is_unauthorized = failures.iter().any(|failure| failure.is_unauthorized);
        let causes = Vec::from_iter(failures.into_iter().map(|failure| failure.cause));
        Err(Failure { cause: causes.join("; "), is_unauthorized })
    }

    async fn exchange<T: DeserializeOwned>(
        &self,
        server: &Url,
        request: reqwest::RequestBuilder,
        bytes: usize,
    ) -> Result<T, Failure> {
        let failure = |cause| Failure { cause, is_unauthorized: false };
        let reply = request.send().await;
        if !reply.as_ref().is_err_and(reqwest::Error::is_connect) {
            self.0.bytes_sent.fetch_add(bytes as u64, Ordering::Relaxed);
        }
        let reply = reply
            .map_err(|error| failure(format!("cannot reach {server}: {}", root_cause(&error))))?;
        let status = reply.status();
        if status == StatusCode::OK {
            let unreadable = |error| {
                failure(format!("{server} gave an unreadable reply: {}", root_cause(&error)))
            };
            return reply.json().await.map_err(unreadable);
        }
        let problem = reply.json::<Problem>().await;
        let message = problem.map_or("is it an Airshed server?".into(), |problem| problem.message);
        let cause = format!("{server} answered {status}: {message}");
        Err(Failure { cause, is_unauthorized: status == StatusCode::UNAUTHORIZED })
    }
}

impl Uplink for HttpUplink {
    async fn send(&self, readings: &[Reading]) -> Result<Receipt, String> {
        let receipt = self.post(BATCHES, self.token(), envelope::encode(&Packed::new(readings)));
        let (receipt, _): (Receipt, _) = receipt.await.map_err(|failure| failure.cause)?;
        if receipt.exceptions.iter().any(|exception| exception.outcome == Outcome::TryLater) {
            self.servers().try_another();
        }
        match receipt.readings == readings.len() {
            true => Ok(receipt),
            false => Err("the server's receipt is for another batch".into()),
        }
    }
}
