//! What was refused is kept, with its cause, where a technician can see it.

use std::collections::BTreeMap;

use model::{Reading, time};
use protocols::line_protocol::Parsed;
use serde::Serialize;
use storage::catalog::Refusal;
use utoipa::ToSchema;

use super::Stored;
use crate::{App, Caller, Error, Permission, Result};

#[derive(Debug, Serialize, ToSchema)]
pub struct RefusalRecord {
    pub id: i64,
    /// When it arrived, in Unix milliseconds.
    pub time: i64,
    pub sender: String,
    /// Null for lines that could not be read.
    pub station: Option<String>,
    /// Readings, or unreadable lines.
    pub count: i64,
    /// That of the first.
    pub cause: String,
    /// Set once its readings have been let in.
    pub admitted_by: Option<String>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct RefusalList {
    /// Newest first.
    pub refusals: Vec<RefusalRecord>,
    /// Readings and lines whose records have made way for newer ones.
    pub dropped: i64,
}

fn refusal(caller: &Caller, station: Option<String>, count: usize, cause: String) -> Refusal {
    let (sender, count) = (caller.name.to_string(), count as i64);
    Refusal {
        id: 0,
        time_ms: time::now(),
        sender,
        station,
        count,
        cause,
        kind: -1,
        admitted_by: None,
    }
}

impl App {
    pub(super) async fn keep_refused_readings(
        &self,
        caller: &Caller,
        stored: &Stored,
    ) -> Result<()> {
        let (batch, mut groups) = (&stored.batch, BTreeMap::new());
        let register = stored
            .refused
            .iter()
            .any(|own| own.0.point.source.is_sender())
            .then(|| self.register());
        let senders = register.iter().flat_map(|own| &own.records.senders);
        let senders = BTreeMap::from_iter(senders.map(|(id, own)| (own.source.0, id)));
        for (entry, cause) in stored.refused.iter().filter(|(_, cause)| !cause.is_temporary()) {
            let (record, readings) =
                groups.entry((entry.station, cause.kind())).or_insert_with(|| {
                    let station = Some(batch.station(entry).to_string());
                    let record = refusal(caller, station, 0, cause.describe(batch, entry));
                    (Refusal { kind: cause.kind().into(), ..record }, Vec::new())
                });
            record.count += 1;
            // As it was sent, so that admitting it follows the installs of that day.
            let (mut reading, source) = (batch.reading(entry, ""), entry.point.source);
            reading.station = senders.get(&source.0).map_or(reading.station, |&id| id.clone());
            readings.push(reading);
        }
        if !groups.is_empty() {
            self.catalog.keep_refusals(&Vec::from_iter(groups.into_values())).await?;
        }
        Ok(())
    }

    pub(super) async fn keep_bad_lines(&self, caller: &Caller, parsed: &Parsed) -> Result<()> {
        if let Some((line, cause)) = parsed.bad_lines.first() {
            let record =
                refusal(caller, None, parsed.bad_line_count, format!("line {line}: {cause}"));
            self.catalog.keep_refusals(&[(record, Vec::new())]).await?;
        }
        Ok(())
    }

    /// The newest records, or those before the record `before`.
    pub async fn refusals(&self, caller: &Caller, before: Option<i64>) -> Result<RefusalList> {
        caller.require(Permission::Read)?;
        let found = self.catalog.refusals(before.unwrap_or(i64::MAX), crate::LIST_PAGE).await?;
        let record =
            |Refusal { id, time_ms, sender, station, count, cause, admitted_by, .. }| {
                RefusalRecord { id, time: time_ms, sender, station, count, cause, admitted_by }
            };
        Ok(RefusalList {
            refusals: found.kept.into_iter().map(record).collect(),
            dropped: found.dropped,
        })
    }

    pub async fn refused_readings(&self, caller: &Caller, id: i64) -> Result<Vec<Reading>> {
        caller.require(Permission::Read)?;
        let readings = self.catalog.refused_readings(id).await?;
        readings.ok_or_else(|| Error::NotFound(format!("no refusal with the id {id} is kept")))
    }
}
