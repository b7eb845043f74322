//! Deleting old readings. Nothing is deleted until an administrator has seen what would go, and agreed.

use std::time::Duration;

use model::{Millis, Slots, time};
use query::{Aggregated, Buckets, Grouping, Selection, Series, Shown, Sink, Statistic, Step};
use serde::{Deserialize, Serialize};
use storage::Retraction;
use utoipa::ToSchema;

use crate::{
    App, Caller, Error, Permission, Phase, Result, Role, queue::OWN_POOL, register::Change,
};

const LOOK_EVERY: Duration = Duration::from_secs(3600);
/// Forecasts, capacity and targets look back a year.
const MONTHS: std::ops::RangeInclusive<u16> = 12..=480;

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Retention {
    /// Whole months before this one. Null keeps everything.
    pub months: Option<u16>,
    /// The start of the first month that is kept.
    pub kept_from: Option<i64>,
    /// Valid readings before this time have been deleted, or are being. Null until there have been any.
    pub deleted_before: Option<i64>,
}

/// What keeping so many months would delete now.
#[derive(Debug, Default, Serialize, ToSchema)]
pub struct Doomed {
    pub before: i64,
    /// Those that count in statistics. Flagged ones go too.
    pub readings: u64,
    pub series: usize,
    /// The start of the first month that has any.
    pub since: Option<i64>,
    #[serde(skip)]
    last: Option<Series>,
}

#[derive(Debug, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewRetention {
    /// Null keeps everything from now on.
    pub months: Option<u16>,
    /// The preview's `readings`, to show that it has been seen.
    pub readings: Option<u64>,
}

impl Sink<Aggregated> for Doomed {
    fn add(&mut self, series: &Series, months: &Aggregated) {
        self.series += usize::from(self.last.replace(series.clone()).as_ref() != Some(series));
        self.readings += months.columns[0].iter().sum::<f64>() as u64;
        self.since = self.since.into_iter().chain(months.start.first().copied()).min();
    }
}

impl App {
    fn start_of_kept(&self, months: u16) -> Millis {
        let settings = self.settings();
        let mut buckets = Buckets::new(Step::Months(1), &settings.site.time_zone);
        (0..=months).fold(time::now() + 1, |end, _| buckets.around(end - 1).start)
    }

    pub fn retention(&self, caller: &Caller) -> Result<Retention> {
        caller.require(Permission::Administer)?;
        Ok(self.register().records.retention.unwrap_or_default())
    }

    /// Whether some readings from this time on may have been deleted.
    pub(crate) fn has_deleted_since(&self, time: Millis) -> bool {
        self.register()
            .records
            .retention
            .and_then(|own| own.deleted_before)
            .is_some_and(|before| time < before)
    }

    /// Whether those are gone, and could not be put back.
    pub(crate) fn is_too_old(&self, time: Millis) -> bool {
        let kept_from = self.register().records.retention.and_then(|own| own.kept_from);
        self.has_deleted_since(time) && Some(time) < kept_from
    }

    pub async fn preview_retention(&self, caller: &Caller, months: u16) -> Result<Doomed> {
        caller.require(Permission::Administer)?;
        if !MONTHS.contains(&months) {
            return Err(Error::Invalid(format!(
                "keep {} to {} months",
                MONTHS.start(),
                MONTHS.end()
            )));
        }
        let before = self.start_of_kept(months);
        let selection =
            Selection { period: 0..before, shown: Shown::AsStored, ..self.select_all() };
        let grouping = Grouping::new(
            Step::Months(1),
            self.settings().site.time_zone.clone(),
            &[Statistic::Count],
        );
        self.all_aggregates(caller, &selection, &grouping, Doomed { before, ..Doomed::default() })
            .await
    }

    /// What is too old is deleted at once, and from then on within an hour of becoming so.
    pub async fn save_retention(
        &self,
        caller: &Caller,
        NewRetention { months, readings }: NewRetention,
    ) -> Result<Retention> {
        caller.require(Permission::Administer)?;
        let mut kept_from = None;
        if let Some(months) = months {
            let doomed = self.preview_retention(caller, months).await?;
            if readings != Some(doomed.readings) {
                let (count, before) = (doomed.readings, time::rfc3339(doomed.before));
                return Err(Error::Invalid(format!(
                    "that would delete {count} readings from before {before}, for good; to agree, give that number as `readings`"
                )));
            }
            kept_from = Some(doomed.before);
        }
        let detail =
            months.map_or("everything is kept".into(), |own| format!("{own} months are kept"));
        self.change_register(|register| {
            let old = register.records.retention.unwrap_or_default();
            Ok((
                vec![Change::Retention(Retention { months, kept_from, ..old })],
                Some(caller.did("set the retention", &detail)),
                (),
            ))
        })
        .await?;
        tokio::spawn(self.clone().delete_old_readings());
        self.retention(caller)
    }

    async fn keep_months(&self, months: u16) -> Result<()> {
        let caller = Caller::internal(OWN_POOL.trim(), Role::Administrator);
        let Doomed { before, readings, .. } = self.preview_retention(&caller, months).await?;
        let note = |register: &crate::register::Register| {
            let old = register.records.retention.unwrap_or_default();
            if old.months != Some(months) {
                return Err(Error::Invalid("the retention has just been changed".into()));
            }
            let deleted_before = old.deleted_before.max((readings > 0).then_some(before));
            let new = Retention { kept_from: Some(before), deleted_before, ..old };
            Ok((Vec::from_iter((new != old).then_some(Change::Retention(new))), None, ()))
        };
        self.change_register(note).await?;
        let count = self.ingest.retract(Retraction::Before(before), 0..before, Slots::ALL).await?;
        let detail = format!("{count} from before {}", time::rfc3339(before));
        let entry = caller.did("deleted old readings", detail);
        if count > 0 {
            self.catalog.note(&entry).await?;
        }
        Ok(())
    }

    async fn delete_old_readings(self) {
        let Some(Retention { months: Some(months), kept_from, .. }) =
            self.register().records.retention
        else {
            return;
        };
        // A clock that has leapt years ahead must not take the record with it.
        let a_month_on = kept_from.map_or(Millis::MAX, |own| own + 32 * time::DAY);
        if self.start_of_kept(months) > a_month_on {
            tracing::warn!(
                "no readings are deleted, since the clock has leapt or the server was long off; set the retention again"
            );
        } else if let Err(error) = self.keep_months(months).await {
            tracing::warn!("old readings will be deleted later: {error}");
        }
    }

    pub(crate) async fn keep_to_retention(self) {
        while *self.phase.borrow() != Phase::Stopping {
            if self.is_master() {
                self.clone().delete_old_readings().await;
            }
            tokio::time::sleep(LOOK_EVERY).await;
        }
    }
}
