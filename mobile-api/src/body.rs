//! Reads the body of a write within bounds: on its own size, and on all bodies in memory together.

use std::{
    io::Read,
    sync::{Arc, Mutex},
    time::Duration,
};

use app::{App, Error};
use axum::{
    body::BodyDataStream,
    extract::Request,
    http::{HeaderMap, header},
};
use bytes::Bytes;
use futures_util::StreamExt;
use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore},
    time::timeout,
};

/// A sender that stalls this long is cut off, and its share of the budget freed.
pub const STALL: Duration = Duration::from_secs(30);
const DISCARD_FOR: Duration = Duration::from_secs(5);
const STEP: usize = 256 << 10;
const SMALL: usize = 1 << 10;

/// Follows the limit as the settings change.
#[derive(Clone)]
pub struct Budget(App, Arc<Mutex<Room>>);

/// For two bodies of the largest size, counted in KiB.
#[derive(Clone)]
struct Room {
    limit: usize,
    free: Arc<Semaphore>,
}

/// A body, and its share of the budget.
pub struct Received {
    pub bytes: Bytes,
    share: Share,
}

struct Share {
    budget: Room,
    held: Option<OwnedSemaphorePermit>,
}

impl Share {
    /// Grows the share to hold `bytes`.
    fn cover(&mut self, bytes: usize) -> app::Result<()> {
        self.budget.check(bytes)?;
        let held = self.held.as_ref().map_or(0, OwnedSemaphorePermit::num_permits);
        let more = bytes.div_ceil(1024).saturating_sub(held) as u32;
        let more = self.budget.free.clone().try_acquire_many_owned(more).map_err(|_| {
            Error::Busy("too many writes are in progress; send this again in a moment".into())
        })?;
        match &mut self.held {
            Some(held) => held.merge(more),
            None => self.held = Some(more),
        }
        Ok(())
    }
}

impl Budget {
    pub fn of(app: &App) -> Self {
        Self(app.clone(), Arc::new(Mutex::new(Room::new(0))))
    }

    /// Reads and decompresses a body, if `allowed`.
    pub async fn receive(
        &self,
        request: Request,
        allowed: app::Result<()>,
    ) -> app::Result<Received> {
        let room = {
            let (mut room, limit) = (self.1.lock().unwrap(), self.0.settings().limits.write_bytes);
            if room.limit != limit {
                *room = Room::new(limit);
            }
            room.clone()
        };
        room.receive(request, allowed).await
    }
}

impl Room {
    fn new(limit: usize) -> Self {
        Self { limit, free: Arc::new(Semaphore::new(2 * limit.div_ceil(1024))) }
    }

    fn check(&self, bytes: usize) -> app::Result<()> {
        if bytes <= self.limit {
            return Ok(());
        }
        Err(Error::TooLarge(format!(
            "the body is larger than the limit of {} bytes (after decompression); \
             send it in parts, or raise limits.write_bytes",
            self.limit
        )))
    }

    async fn receive(&self, request: Request, allowed: app::Result<()>) -> app::Result<Received> {
        let (head, body) = request.into_parts();
        let mut stream = body.into_data_stream();
        let read = async {
            allowed?;
            Ok((is_gzip(&head.headers)?, self.read(&head.headers, &mut stream).await?))
        };
        match read.await {
            Ok((false, received)) => Ok(received),
            Ok((true, received)) => {
                let inflated = tokio::task::spawn_blocking(move || inflate(&received)).await;
                inflated.map_err(|panic| Error::Internal(panic.to_string()))?
            }
            Err(error) => {
                discard(stream);
                Err(error)
            }
        }
    }

    async fn read(
        &self,
        headers: &HeaderMap,
        stream: &mut BodyDataStream,
    ) -> app::Result<Received> {
        let length = stated_length(headers);
        self.check(length)?;
        // The budget is spent on bytes that have come, so that promising a body takes none of it.
        let mut share = Share { budget: self.clone(), held: None };
        let mut bytes = Vec::with_capacity(length.min(4 * STEP));
        let broken = |cause: &str| Error::Invalid(format!("the body was cut short: {cause}"));
        while let Some(part) = stream.next().await {
            let part = part.map_err(|error| broken(&error.to_string()))?;
            share.cover(bytes.len() + part.len())?;
            bytes.extend_from_slice(&part);
        }
        Ok(Received { bytes: bytes.into(), share })
    }
}

fn stated_length(headers: &HeaderMap) -> usize {
    let text = headers.get(header::CONTENT_LENGTH).and_then(|value| value.to_str().ok());
    text.and_then(|text| text.parse().ok()).unwrap_or(0)
}

fn is_gzip(headers: &HeaderMap) -> app::Result<bool> {
    match headers
        .get(header::CONTENT_ENCODING)
        .map(|value| value.as_bytes().to_ascii_lowercase())
        .as_deref()
    {
        None | Some(b"identity" | b"") => Ok(false),
        Some(b"gzip" | b"x-gzip") => Ok(true),
        Some(_) => {
            Err(Error::Invalid("the Content-Encoding is not supported; use gzip or none".into()))
        }
    }
}

fn inflate(compressed: &Received) -> app::Result<Received> {
    let mut share = Share { budget: compressed.share.budget.clone(), held: None };
    let (mut decoder, mut bytes) =
        (flate2::bufread::MultiGzDecoder::new(&compressed.bytes[..]), Vec::new());
    loop {
        match decoder.by_ref().take(STEP as u64).read_to_end(&mut bytes) {
            Ok(0) => return Ok(Received { bytes: bytes.into(), share }),
            Ok(_) => share.cover(bytes.len())?,
            Err(error) => {
                return Err(Error::Invalid(format!("the body is not valid gzip: {error}")));
            }
        }
    }
}

/// Clients send `{}` to routes that want nothing. A reply that came before it would end the
/// connection, and with that their next request.
pub async fn awaited_if_small(request: Request) -> app::Result<Request> {
    if !(1..=SMALL).contains(&stated_length(request.headers())) {
        return Ok(request);
    }
    let (head, body) = request.into_parts();
    let bytes = axum::body::to_bytes(body, SMALL).await;
    let bytes =
        bytes.map_err(|cause| Error::Invalid(format!("the body was cut short: {cause}")))?;
    Ok(Request::from_parts(head, bytes.into()))
}

/// Many clients send a whole body before they read. If nobody took it, they would see a broken
/// connection in place of our reply.
pub fn discard(stream: BodyDataStream) {
    let until_error = stream.take_while(|part| std::future::ready(part.is_ok()));
    tokio::spawn(timeout(DISCARD_FOR, until_error.count()));
}
