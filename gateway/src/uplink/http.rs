use std::{error::Error, io::Write, net::IpAddr, time::Duration};

use flate2::{Compression, write::GzEncoder};
use model::{Reading, envelope, quoted, uplink::Receipt};
use reqwest::{Certificate, Client, StatusCode, Url, header, redirect};
use serde::Deserialize;

use super::Uplink;

const CONNECT: Duration = Duration::from_secs(15);
const REQUEST: Duration = Duration::from_secs(120);

pub struct HttpUplink {
    client: Client,
    server: Url,
    authorization: header::HeaderValue,
}

#[derive(Deserialize)]
struct Problem {
    message: String,
}

/// The innermost cause is the one that says what happened.
fn root_cause(error: &(dyn Error + 'static)) -> String {
    std::iter::successors(Some(error), |&error| error.source()).last().unwrap_or(error).to_string()
}

fn is_loopback(server: &Url) -> bool {
    let host = server.host_str().unwrap_or_default();
    host == "localhost"
        || host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok_and(|ip| ip.is_loopback())
}

impl HttpUplink {
    /// `authority` holds the PEM certificates to trust in place of the system's.
    pub fn new(server: &str, token: &str, authority: Option<&[u8]>) -> Result<Self, String> {
        let not_url = || {
            format!(
                "{} is not a server's address, such as https://airshed.example.org",
                quoted(server)
            )
        };
        let server =
            Url::parse(&format!("{}/", server.trim_end_matches('/'))).map_err(|_| not_url())?;
        let builder = Client::builder()
            .connect_timeout(CONNECT)
            .timeout(REQUEST)
            .redirect(redirect::Policy::none());
        let builder = match (server.scheme(), authority) {
            ("https", None) => builder,
            ("https", Some(pem)) => {
                let found =
                    Certificate::from_pem_bundle(pem).ok().filter(|found| !found.is_empty());
                builder.tls_certs_only(found.ok_or("the CA file holds no PEM certificate")?)
            }
            ("http", _) if is_loopback(&server) => builder.tls_certs_only([]).no_proxy(),
            ("http", _) => {
                return Err(format!("{server} would carry the token unencrypted; use https://"));
            }
            _ => return Err(not_url()),
        };
        let client = builder
            .build()
            .map_err(|error| format!("cannot set up TLS: {}", root_cause(&error)))?;
        let authorization = header::HeaderValue::from_str(&format!("Bearer {}", token.trim()));
        let authorization =
            authorization.map_err(|_| "the token holds characters that no token has")?;
        Ok(Self { client, server, authorization })
    }
}

impl Uplink for HttpUplink {
    async fn send(&self, readings: &[Reading]) -> Result<Receipt, String> {
        let mut gzip = GzEncoder::new(Vec::new(), Compression::fast());
        let body = gzip.write_all(&envelope::encode(readings)).and_then(|()| gzip.finish());
        let server = &self.server;
        let reply = (self.client.post(format!("{server}api/v1/uplink")))
            .header(header::AUTHORIZATION, &self.authorization)
            .header(header::CONTENT_ENCODING, "gzip")
            .body(body.expect("writing to memory cannot fail"))
            .send()
            .await
            .map_err(|error| format!("cannot reach {server}: {}", root_cause(&error)))?;
        let status = reply.status();
        if status == StatusCode::OK {
            let unreadable = |error| format!("{server} gave no receipt: {}", root_cause(&error));
            return reply.json().await.map_err(unreadable);
        }
        let problem = reply.json::<Problem>().await;
        let message = problem.map_or("is it an Airshed server?".into(), |problem| problem.message);
        Err(format!("{server} answered {status}: {message}"))
    }
}
