//! Lets refused readings in, once a technician has seen why they were refused.

use model::{Batch, Flag, Millis, StationId, time};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Refused;
use crate::{App, Caller, Error, Permission, Result, compute};

#[derive(Debug, Clone, Default, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Admission {
    /// Files them under this station, in place of the one that they name. It is created if need be.
    #[schema(value_type = Option<String>)]
    pub station: Option<StationId>,
    /// Added to their times, such as `-8h` or `-3652d`. They are then flagged `time_estimated`.
    pub shift: Option<String>,
    /// Also takes every other refusal with the same sender, station and kind of cause.
    pub all_alike: bool,
}

#[derive(Debug, Default, Serialize, ToSchema)]
pub struct Admitted {
    pub refusals: usize,
    pub readings: usize,
}

impl App {
    /// Stops at the first refusal that is refused again, which then stays as it is.
    pub async fn admit(&self, caller: &Caller, id: i64, admission: Admission) -> Result<Admitted> {
        caller.require(Permission::Equip)?;
        let shift = admission
            .shift
            .as_deref()
            .map(str::parse::<time::Length>)
            .transpose()?
            .unwrap_or_default()
            .0;
        let ids = self.catalog.refusals_to_admit(id, admission.all_alike).await?;
        if ids.is_empty() {
            return Err(Error::NotFound(format!(
                "no refusal with the id {id} has readings to admit"
            )));
        }
        let mut admitted = Admitted::default();
        for id in ids {
            let readings = self.admit_one(caller, id, admission.station.clone(), shift).await;
            admitted.readings += readings.map_err(|error| match (error, admitted.refusals) {
                (Error::Invalid(cause), done @ 1..) => {
                    Error::Invalid(format!("{done} refusals were admitted, and then {cause}"))
                }
                (error, _) => error,
            })?;
            admitted.refusals += 1;
        }
        Ok(admitted)
    }

    async fn admit_one(
        &self,
        caller: &Caller,
        id: i64,
        station: Option<StationId>,
        shift: Millis,
    ) -> Result<usize> {
        let (_seat, source) = (self.write_seats.take().await, self.source(&caller.name).await?);
        let mut readings = self.refused_readings(caller, id).await?;
        for reading in &mut readings {
            reading.station = station.clone().unwrap_or(reading.station.clone());
            reading.time = reading.time.saturating_add(shift);
            if shift != 0 && reading.flag == Flag::Ok {
                reading.flag = Flag::TimeEstimated;
            }
        }
        let (app, admin, count) = (self.clone(), caller.clone(), readings.len());
        let again = |batch: &Batch, refused: &[(model::Entry, Refused)]| match refused.first() {
            Some((entry, cause)) => Err(Error::Invalid(format!(
                "the readings were refused again: {}",
                cause.describe(batch, entry)
            ))),
            None => Ok(()),
        };
        // A wrong shift must store none of them, or the right one would store some twice.
        let mut trial = Batch::of(&readings, |_| source);
        match station {
            Some(_) => self.register().filing.file_named(&mut trial),
            None => _ = self.register().filing.file_sent(&mut trial),
        }
        let untimely = ingest::remove_untimely(&mut trial, time::now()).into_iter();
        again(
            &trial,
            &Vec::from_iter(untimely.map(|(entry, cause)| (entry, Refused::Time(cause)))),
        )?;
        let prepared = compute(move || app.prepare(&admin, trial, Default::default())).await?;
        let stored = self.commit(caller, prepared, None).await?;
        stored.is_whole()?;
        again(&stored.batch, &stored.refused)?;
        let (station, seconds) =
            (stored.batch.stations().first().map_or("", StationId::as_str), shift as f64 / 1e3);
        let detail = format!("refusal {id}: {count} readings of {station}, shifted by {seconds} s");
        self.catalog.mark_admitted(id, &caller.did("admitted readings", detail)).await?;
        Ok(count)
    }
}
