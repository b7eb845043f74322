//! Requests between nodes: `POST /internal/NAME`, with envelopes around `postcard` both ways.

use std::{error::Error as _, time::Duration};

use model::{Slots, envelope};
use reqwest::{Certificate, Client, StatusCode, redirect};

use super::{
    Aggregates, Latest, Readings, Request,
    changes::Changed,
    follow::{Newest, Next},
    read::{Ask, UsualGaps},
    retract::Retract,
    write::Part,
};
use crate::{Error, Ingest, Result};

pub const CALL_PATH: &str = "/internal";
const CONNECTS_WITHIN: Duration = Duration::from_secs(2);
/// Sent bytes that stay unacknowledged for this long mean that the network is cut.
const ARRIVES_WITHIN: Duration = Duration::from_secs(5);
const ANSWERS_WITHIN: Duration = Duration::from_secs(120);

#[derive(Debug, Clone)]
pub struct PeerSettings {
    pub token: String,
    /// PEM certificates to trust in place of the system's.
    pub authority: Option<Vec<u8>>,
    pub patience: Duration,
}

#[derive(Debug)]
pub struct Peers {
    client: Client,
    token: String,
    pub patience: Duration,
}

impl Peers {
    pub fn new(PeerSettings { token, authority, patience }: PeerSettings) -> Result<Self> {
        let failed = |error: reqwest::Error| {
            Error::Invalid(format!("cannot set up TLS between nodes: {error}"))
        };
        let mut builder = Client::builder().no_proxy().redirect(redirect::Policy::none());
        if let Some(pem) = authority {
            builder = builder.tls_certs_only(Certificate::from_pem_bundle(&pem).map_err(failed)?);
        }
        let builder = builder
            .connect_timeout(CONNECTS_WITHIN)
            .timeout(ANSWERS_WITHIN)
            .pool_idle_timeout(Duration::from_secs(30));
        let builder = builder
            .tcp_user_timeout(ARRIVES_WITHIN)
            .tcp_keepalive(CONNECTS_WITHIN)
            .tcp_keepalive_interval(CONNECTS_WITHIN);
        Ok(Self { client: builder.build().map_err(failed)?, token, patience })
    }

    pub async fn call<R: Request>(
        &self,
        id: &str,
        url: &str,
        slots: Slots,
        request: R,
    ) -> Result<R::Reply> {
        let unanswered = |error: reqwest::Error| {
            let cause = std::iter::successors(error.source(), |&cause| cause.source()).last();
            Error::Moving(format!(
                "their node, {id}, does not answer ({})",
                cause.unwrap_or(&error)
            ))
        };
        let call =
            self.client.post(format!("{url}{CALL_PATH}/{}", R::NAME)).bearer_auth(&self.token);
        let reply =
            call.body(envelope::encode(&(slots, request))).send().await.map_err(unanswered)?;
        if reply.status() != StatusCode::OK {
            let status = reply.status();
            return Err(Error::Unavailable(format!(
                "their node, {id}, answered {status}; do both have one secret and one version?"
            )));
        }
        let body = reply.bytes().await.map_err(unanswered)?;
        envelope::decode(&body).map_err(|cause| {
            Error::Unavailable(format!("the answer of {id} is unreadable: {cause}"))
        })?
    }
}

impl Ingest {
    /// Another node's request. The caller has checked that it knows the cluster's secret.
    pub async fn answer(&self, name: &str, body: &[u8]) -> Option<Vec<u8>> {
        match name {
            Part::NAME => self.answer_as::<Part>(body).await,
            Ask::<Latest>::NAME => self.answer_as::<Ask<Latest>>(body).await,
            Ask::<Readings>::NAME => self.answer_as::<Ask<Readings>>(body).await,
            Ask::<Aggregates>::NAME => self.answer_as::<Ask<Aggregates>>(body).await,
            UsualGaps::NAME => self.answer_as::<UsualGaps>(body).await,
            Retract::NAME => self.answer_as::<Retract>(body).await,
            Newest::NAME => self.answer_as::<Newest>(body).await,
            Changed::NAME => self.answer_as::<Changed>(body).await,
            Next::NAME => self.answer_as::<Next>(body).await,
            _ => None,
        }
    }

    async fn answer_as<R: Request>(&self, body: &[u8]) -> Option<Vec<u8>> {
        let (slots, request): (Slots, R) = envelope::decode(body).ok()?;
        let reply = async { request.run(self, self.tenure_of(slots)?, slots).await };
        Some(envelope::encode(&reply.await))
    }
}
