//! Copies of readings that are being moved to another station.

use model::Millis;

use super::Catalog;
use crate::{Result, database::values};

/// A parcel that has been delivered stays this long, since a backup may have caught its readings
/// between their two stations.
const KEPT_FOR: Millis = model::time::DAY;

#[derive(Debug, Clone, sqlx::FromRow)]
pub struct Parcel {
    pub id: i64,
    pub sender: String,
    /// Readings that are not yet in their new place.
    pub held: i64,
}

impl Catalog {
    pub async fn add_parcel(&self, parcel: &Parcel, readings: &[u8]) -> Result<()> {
        let add = "INSERT INTO parcels VALUES ($1, $2, $3, $4, $5)";
        let Parcel { id, sender, held } = parcel;
        let row = values![*id, sender, model::time::now(), *held, readings];
        self.database.write(add, row).await.map(drop)
    }

    pub async fn parcels(&self) -> Result<Vec<Parcel>> {
        self.database.read("SELECT id, sender, held FROM parcels ORDER BY time_ms", &[]).await
    }

    pub async fn parcel_readings(&self, id: i64) -> Result<Option<Vec<u8>>> {
        let find = "SELECT readings FROM parcels WHERE id = $1";
        Ok(self.database.find(find, values![id]).await?.map(|(readings,)| readings))
    }

    pub async fn note_delivery(&self, id: i64, held: usize) -> Result<()> {
        let note = "UPDATE parcels SET held = $2, time_ms = $3 WHERE id = $1";
        self.database.write(note, values![id, held, model::time::now()]).await.map(drop)
    }

    pub async fn remove_delivered_parcels(&self) -> Result<()> {
        let remove = "DELETE FROM parcels WHERE held = 0 AND time_ms < $1";
        self.database.write(remove, values![model::time::now() - KEPT_FOR]).await.map(drop)
    }
}
