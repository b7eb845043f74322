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
    /// Readings that are not known to have been stored from it.
    pub owed: i64,
    /// Readings that found their place taken, at the last try.
    pub held: i64,
}

impl Catalog {
    pub async fn add_parcel(&self, parcel: &Parcel, readings: &[u8]) -> Result<()> {
        let add = "INSERT INTO parcels VALUES ($1, $2, $3, $4, $5, $6)";
        let Parcel { id, sender, owed, held } = parcel;
        let row = values![*id, sender, model::time::now(), *owed, *held, readings];
        self.database.write(add, row).await.map(drop)
    }

    pub async fn parcels(&self) -> Result<Vec<Parcel>> {
        self.database.read("SELECT id, sender, owed, held FROM parcels ORDER BY time_ms", &[]).await
    }

    pub async fn parcel_readings(&self, id: i64) -> Result<Option<Vec<u8>>> {
        let find = "SELECT readings FROM parcels WHERE id = $1";
        Ok(self.database.find(find, values![id]).await?.map(|(readings,)| readings))
    }

    pub async fn note_delivery(&self, id: i64, stored: usize, held: usize) -> Result<()> {
        let note = "UPDATE parcels SET owed = owed - $2, held = $3, time_ms = $4 WHERE id = $1";
        self.database.write(note, values![id, stored, held, model::time::now()]).await.map(drop)
    }

    pub async fn remove_delivered_parcels(&self) -> Result<()> {
        let remove = "DELETE FROM parcels WHERE owed <= 0 AND held = 0 AND time_ms < $1";
        self.database.write(remove, values![model::time::now() - KEPT_FOR]).await.map(drop)
    }
}
