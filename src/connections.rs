//! Bounds the open connections, so that the database always has files to open.

use std::{future::Ready, io, sync::Arc};

use axum::{Extension, Router};
use axum_server::accept::Accept;
use rustix::process::{Resource, getrlimit};
use tokio::sync::Semaphore;

const MOST_CONNECTIONS: u64 = 20_000;

#[derive(Clone)]
pub struct Seats(Arc<Semaphore>);

impl Seats {
    /// Half of the files that the process may open, at most. The MQTT listener needs some too.
    pub fn new() -> Self {
        let files = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
        Self(Semaphore::new(MOST_CONNECTIONS.min(files / 2) as usize).into())
    }
}

/// A connection holds its seat for as long as it has its router.
impl<Stream> Accept<Stream, Router> for Seats {
    type Stream = Stream;
    type Service = axum::middleware::AddExtension<Router, Arc<tokio::sync::OwnedSemaphorePermit>>;
    type Future = Ready<io::Result<(Stream, Self::Service)>>;

    fn accept(&self, stream: Stream, router: Router) -> Self::Future {
        let seat = self.0.clone().try_acquire_owned().map_err(io::Error::other);
        std::future::ready(
            seat.map(|seat| {
                (stream, tower_layer::Layer::layer(&Extension(Arc::new(seat)), router))
            }),
        )
    }
}
