//! Where a cluster's slots are stored, and the moves that change that.

use model::{Millis, SLOTS, Slots, time};

use super::{AuditEntry, Catalog, Subject};
use crate::{Result, database::values};

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Placement {
    /// Each slot's shard, and its weight.
    pub slots: Vec<(String, u32)>,
    pub drained: Vec<(Drainable, String)>,
    pub moves: Vec<Move>,
    pub forced_master: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Drainable {
    Node,
    Shard,
}

#[derive(Debug, Clone, PartialEq, sqlx::FromRow)]
pub struct Move {
    pub id: i64,
    #[sqlx(try_from = "i64")]
    pub slot: usize,
    pub source: String,
    pub target: String,
    #[sqlx(try_from = "String")]
    pub step: Step,
    #[sqlx(try_from = "i64")]
    pub copied_bytes: u64,
    #[sqlx(try_from = "i64")]
    pub total_bytes: u64,
    pub updated_ms: Millis,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Step {
    /// The source serves the slot meanwhile.
    Copying,
    /// The slot is out of service while the rest is copied and verified.
    Switching,
    /// The target serves it, and the source's copy goes.
    Deleting,
}

impl Step {
    pub fn name(self) -> &'static str {
        ["copying", "switching", "deleting"][self as usize]
    }
}

impl TryFrom<String> for Step {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        let steps = [Self::Copying, Self::Switching, Self::Deleting];
        steps.into_iter().find(|step| step.name() == name).ok_or(name)
    }
}

impl Drainable {
    pub fn name(self) -> &'static str {
        ["node", "shard"][self as usize]
    }
}

impl Placement {
    pub fn slots_in(&self, shard: &str) -> Slots {
        (0..self.slots.len()).filter(|&slot| self.slots[slot].0 == shard).collect()
    }

    pub fn is_drained(&self, kind: Drainable, name: &str) -> bool {
        self.drained.iter().any(|drained| drained.0 == kind && drained.1 == name)
    }
}

impl Catalog {
    /// Deals a new cluster's slots out over its shards.
    pub async fn place_slots_once(&self, shards: &[&str]) -> Result<()> {
        let mut transaction = self.begin(None).await?;
        let dealt =
            Vec::from_iter((0..SLOTS).map(|slot| *values![slot, shards[slot % shards.len()]]));
        transaction.insert("slot_shards (slot, shard)", &dealt, "ON CONFLICT DO NOTHING").await?;
        transaction.commit().await
    }

    pub async fn placement(&self) -> Result<Placement> {
        let database = &self.database;
        let slots: Vec<(String, i64)> =
            database.read("SELECT shard, weight FROM slot_shards ORDER BY slot", &[]).await?;
        let drained: Vec<(String, String)> = database.read("SELECT * FROM drained", &[]).await?;
        let kind = |kind: String| if kind == "node" { Drainable::Node } else { Drainable::Shard };
        let forced = database.find::<(String,)>("SELECT node FROM forced_master", &[]).await?;
        Ok(Placement {
            slots: slots.into_iter().map(|(shard, weight)| (shard, weight as u32)).collect(),
            drained: drained.into_iter().map(|drained| (kind(drained.0), drained.1)).collect(),
            moves: database.read("SELECT * FROM slot_moves ORDER BY id", &[]).await?,
            forced_master: forced.map(|forced| forced.0),
        })
    }

    pub async fn set_weights(&self, weights: &[u32], entry: &AuditEntry) -> Result<()> {
        let mut transaction = self.audited(entry, Some(Subject::Placement)).await?;
        for (slot, &weight) in weights.iter().enumerate() {
            let weigh = "UPDATE slot_shards SET weight = $2 WHERE slot = $1";
            transaction.write(weigh, values![slot, weight]).await?;
        }
        transaction.commit().await
    }

    pub async fn set_drained(
        &self,
        (kind, name): (Drainable, &str),
        is_drained: bool,
        entry: &AuditEntry,
    ) -> Result<()> {
        let change = match is_drained {
            true => "INSERT INTO drained VALUES ($1, $2) ON CONFLICT DO NOTHING",
            false => "DELETE FROM drained WHERE kind = $1 AND name = $2",
        };
        let mut transaction = self.audited(entry, Some(Subject::Placement)).await?;
        transaction.write(change, values![kind.name(), name]).await?;
        transaction.commit().await
    }

    /// Does nothing if the slot is there already, or on its way somewhere.
    pub async fn begin_move(
        &self,
        slot: usize,
        target: &str,
        bytes: u64,
        entry: &AuditEntry,
    ) -> Result<()> {
        let begin = "INSERT INTO slot_moves (slot, source, target, step, total_bytes, updated_ms)
                     SELECT slot, shard, $2, 'copying', $3, $4 FROM slot_shards
                     WHERE slot = $1 AND shard <> $2 ON CONFLICT DO NOTHING";
        let mut transaction = self.audited(entry, Some(Subject::Placement)).await?;
        match transaction.write(begin, values![slot, target, bytes as i64, time::now()]).await? {
            0 => Ok(()),
            _ => transaction.commit().await,
        }
    }

    /// With [`Step::Deleting`] the map changes too. A move never goes back from that step.
    pub async fn note_move(&self, id: i64, step: Step, copied_bytes: u64) -> Result<()> {
        let note = "UPDATE slot_moves SET step = $2, updated_ms = $3,
                        copied_bytes = least(total_bytes, copied_bytes + $4)
                    WHERE id = $1 AND step <> 'deleting'";
        let switch = "UPDATE slot_shards SET shard = target FROM slot_moves
                      WHERE id = $1 AND step = 'deleting' AND slot_shards.slot = slot_moves.slot";
        let mut transaction = self.begin(Some(Subject::Placement)).await?;
        transaction.write(note, values![id, step.name(), time::now(), copied_bytes as i64]).await?;
        transaction.write(switch, values![id]).await?;
        transaction.commit().await
    }

    pub async fn end_move(&self, id: i64) -> Result<()> {
        let mut transaction = self.begin(Some(Subject::Placement)).await?;
        transaction.write("DELETE FROM slot_moves WHERE id = $1", values![id]).await?;
        transaction.commit().await
    }

    /// For a move that has no record, since it starts outside the cluster.
    pub async fn new_move_id(&self) -> Result<i64> {
        let mut transaction = self.begin(Some(Subject::Placement)).await?;
        let id = transaction.number("SELECT nextval('move_ids')", &[]).await?;
        transaction.commit().await.map(|()| id)
    }

    /// Takes all that one machine's catalog holds in place of its own, and notes that `move_id` has
    /// brought in that machine's readings. `settings` apply where that catalog has none.
    pub async fn adopt(
        &self,
        from: &Catalog,
        settings: &[(String, String)],
        move_id: i64,
        entry: &AuditEntry,
    ) -> Result<()> {
        let mut transaction = self.replace_with(from).await?;
        let settings = Vec::from_iter(settings.iter().map(|(key, value)| *values![key, value]));
        transaction.insert("settings", &settings, "ON CONFLICT DO NOTHING").await?;
        transaction.write("DELETE FROM adoption", &[]).await?;
        transaction.write("INSERT INTO adoption VALUES ($1)", values![move_id]).await?;
        entry.add_to(&mut transaction).await?;
        transaction.commit().await
    }

    pub async fn adoption(&self) -> Result<Option<i64>> {
        Ok(self.database.find("SELECT move FROM adoption", &[]).await?.map(|(id,)| id))
    }

    pub async fn end_adoption(&self) -> Result<()> {
        self.database.write("DELETE FROM adoption", &[]).await.map(drop)
    }
}
