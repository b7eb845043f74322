//! Everything that is not a reading: stations, people, tokens, gateways, settings, overlays,
//! refusals and the audit log. A change and its audit entry commit together, and changes take turns.

mod access;
mod alarms;
mod audit;
pub(crate) mod copy;
mod deliveries;
mod forced;
mod gateways;
mod imports;
mod jobs;
mod parcels;
mod pieces;
mod placement;
mod records;
mod refusals;
mod reports;
mod settings;
mod stations;

pub use self::alarms::{AlarmChanges, AlarmFilter};
pub use access::{Credential, User, UserChange};
pub use audit::AuditEntry;
pub use deliveries::Delivery;
pub use gateways::{EventRow, GatewayRow, OrderRow};
pub use jobs::{Ending, JobRow, NewJob, TaskRow};
pub use parcels::Parcel;
pub use placement::{Drainable, Move, Placement, Step};
pub use records::Record;
pub use refusals::{Refusal, Refusals};
pub use reports::{ReportChange, ReportRow};

use crate::{
    Damage, DataFolder, Postgres, Result,
    database::{Database, Transaction, sqlite, values},
};

#[derive(Debug, Clone)]
pub struct Catalog {
    pub(crate) database: Database,
    alarm_news: tokio::sync::watch::Sender<()>,
    job_news: tokio::sync::watch::Sender<()>,
}

pub(crate) const FILE: &str = "catalog.db";

/// Of one machine's catalog.
pub(crate) fn schema() -> sqlx::migrate::Migrator {
    sqlx::migrate!("../migrations/sqlite/catalog")
}

/// What nodes keep a copy of.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Subject {
    Access,
    Stations,
    Sources,
    Settings,
    GatewayOrders,
    Placement,
    Records,
}

impl Subject {
    pub const ALL: [Self; 7] = [
        Self::Access,
        Self::Stations,
        Self::Sources,
        Self::Settings,
        Self::GatewayOrders,
        Self::Placement,
        Self::Records,
    ];

    fn name(self) -> &'static str {
        ["access", "stations", "sources", "settings", "gateway_orders", "placement", "records"]
            [self as usize]
    }

    async fn raise(self, transaction: &mut Transaction) -> Result<()> {
        let raise = "INSERT INTO versions VALUES ($1, 1)
                     ON CONFLICT (subject) DO UPDATE SET version = versions.version + 1";
        transaction.write(raise, values![self.name()]).await.map(drop)
    }
}

impl Catalog {
    pub(crate) fn new(database: Database) -> Self {
        Self { database, alarm_news: Default::default(), job_news: Default::default() }
    }

    pub async fn open(folder: &DataFolder) -> Result<Self> {
        Ok(Self::new(Database::Sqlite(sqlite::File::open(folder, FILE, &schema()).await?)))
    }

    pub fn on(shard: &Postgres) -> Self {
        Self::new(Database::Catalog(shard.clone()))
    }

    /// Each subject's, in the order of [`Subject::ALL`]. It rises with every change.
    pub async fn versions(&self) -> Result<[i64; Subject::ALL.len()]> {
        let rows: Vec<(String, i64)> =
            self.database.read("SELECT subject, version FROM versions", &[]).await?;
        Ok(Subject::ALL
            .map(|subject| rows.iter().find(|row| row.0 == subject.name()).map_or(0, |row| row.1)))
    }

    async fn begin(&self, changes: Option<Subject>) -> Result<Transaction> {
        let mut transaction = self.database.begin().await?;
        if self.database.file().is_none() {
            transaction.write("LOCK versions IN EXCLUSIVE MODE", &[]).await?;
        }
        if let Some(subject) = changes {
            subject.raise(&mut transaction).await?;
        }
        Ok(transaction)
    }

    pub async fn verify(&self) -> Vec<Damage> {
        self.database.check().await
    }

    pub async fn close_compacted(&self) -> Result<()> {
        self.database.close_packed().await
    }

    pub async fn close(&self) {
        self.database.close().await;
    }
}
