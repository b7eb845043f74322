//! Everything that is not a reading: stations, people, tokens, gateways, refusals and the audit log.
//! A change and its audit entry commit together.

mod access;
mod audit;
mod gateways;
mod refusals;
mod stations;

pub use access::{Credential, User};
pub use audit::AuditEntry;
pub use gateways::{EventRow, GatewayRow, OrderRow};
pub use refusals::{Refusal, Refusals};

use crate::{Damage, DataFolder, Result, sqlite::Database};

#[derive(Debug, Clone)]
pub struct Catalog {
    database: Database,
}

impl Catalog {
    pub async fn open(folder: &DataFolder) -> Result<Self> {
        let schema = sqlx::migrate!("../migrations/sqlite/catalog");
        Ok(Self { database: Database::open(folder, "catalog.db", &schema).await? })
    }

    pub async fn verify(&self) -> Vec<Damage> {
        self.database.check().await
    }

    pub async fn compact(&self) -> Result<()> {
        self.database.vacuum().await
    }

    pub async fn close(&self) {
        self.database.close().await;
    }
}
