//! What a caller can do. Each action checks its own permission and writes its own audit entry, so
//! the API, the pages and the command line stay thin.

mod access;
mod audit;
mod error;
mod gateways;
mod live;
mod reading;
mod settings;
mod stations;
mod writing;

use std::{ops::Deref, path::Path, sync::Arc};

pub use access::{
    CODE_DAYS, Caller, Invitation, MIN_PASSWORD_CHARS, Permission, Role, SESSION_DAYS, Token,
};
pub use audit::AuditRecord;
pub use error::{Error, Result};
pub use gateways::{
    CommandRecord, Condition, ConfigurationRecord, Gateway, GatewayEvent, GatewayEventKind,
};
use ingest::Ingest;
pub use live::{Event, Stream};
pub use protocols::line_protocol::Precision;
pub use reading::Sink;
pub use settings::{Limits, Settings, Site};
pub use stations::{Station, StationDetails};
use storage::{Catalog, DataFolder, Shard};
use tokio::sync::{Semaphore, watch};
pub use writing::{Admission, Admitted, BadLine, RefusalList, RefusalRecord, WriteReport};

/// How many refusals or audit entries one request returns.
pub const LIST_PAGE: u32 = 200;

/// Work that computes takes a seat, which bounds the threads and the memory that it can hold.
fn seats() -> usize {
    2 * std::thread::available_parallelism().map_or(2, usize::from)
}

/// A running platform. Clones share it.
#[derive(Debug, Clone)]
pub struct App(Arc<Parts>);

#[derive(Debug)]
pub struct Parts {
    pub settings: Settings,
    catalog: Catalog,
    shard: Arc<Shard>,
    ingest: Ingest,
    access: access::Access,
    stations: stations::Registry,
    sources: writing::Sources,
    write_seats: writing::Seats,
    query_seats: Arc<Semaphore>,
    phase: watch::Sender<Phase>,
    /// Wakes the check-ins that are being held.
    gateway_news: watch::Sender<()>,
    started: model::Millis,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Phase {
    Starting,
    Serving,
    Stopping,
}

impl Deref for App {
    type Target = Parts;

    fn deref(&self) -> &Parts {
        &self.0
    }
}

impl App {
    /// `admin_token`, if given, is accepted as an administrator's and is never stored.
    pub async fn open(data: &Path, settings: Settings, admin_token: Option<&str>) -> Result<Self> {
        let folder = DataFolder::open(data)?;
        let catalog = Catalog::open(&folder).await?;
        let access = access::Access::load(&catalog, admin_token).await?;
        let stations = stations::Registry::load(&catalog).await?;
        let sources = writing::Sources::load(&catalog).await?;
        let shard = Arc::new(Shard::open(&folder).await?);
        let ingest = Ingest::start(shard.clone(), settings.rules());
        let (write_seats, query_seats) =
            (writing::Seats::new(seats()), Arc::new(Semaphore::new(seats())));
        let phase = watch::Sender::new(Phase::Starting);
        Ok(Self(Arc::new(Parts {
            settings,
            catalog,
            shard,
            ingest,
            access,
            stations,
            sources,
            write_seats,
            query_seats,
            phase,
            gateway_news: watch::Sender::new(()),
            started: model::time::now(),
        })))
    }

    /// From now on the node reports itself healthy.
    pub fn begin_serving(&self) {
        self.phase.send_replace(Phase::Serving);
    }

    pub fn is_healthy(&self) -> bool {
        *self.phase.borrow() == Phase::Serving && self.ingest.is_running()
    }

    /// Ends the live streams, which would otherwise keep their connections open for ever.
    pub fn begin_stopping(&self) {
        self.phase.send_replace(Phase::Stopping);
    }

    pub async fn close(&self) {
        self.ingest.stop().await;
        self.catalog.close().await;
    }
}

/// Runs work that computes on a thread where it stalls nothing else.
async fn compute<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(|panic| Error::Internal(panic.to_string()))
}
