//! All stations' forecasts in brief. A job makes them each hour, and the last one's result is served.

use std::time::Duration;

use analysis::forecast::Accuracy;
use jobs::Priority;
use model::{
    Millis, Quantity, StationId, Unit,
    time::{self, MINUTE},
};
use query::{Selection, Statistic};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{
    forecast::{ForecastHour, forecast},
    grid::{Row, hour_of},
};
use crate::{
    App, Caller, JobRecord, JobResult, Permission, Phase, Result, Role, compute,
    queue::{Submission, Work, parse},
};

/// No person's name starts with a space.
const POOL: &str = " Forecasts";
const STATIONS_IN_A_TASK: usize = 20;
const LOOK_EVERY: Duration = Duration::from_secs(30);
/// For the hour's last readings to arrive.
const PAST_THE_HOUR: Millis = 2 * MINUTE;
/// After a start, the gateways' backlogs come first.
const PAST_THE_START: Duration = Duration::from_secs(600);
const LOOKED_AT_JOBS: u32 = 20;

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Outlook {
    #[schema(value_type = String)]
    pub station: StationId,
    #[schema(value_type = String)]
    pub quantity: Quantity,
    #[schema(value_type = String)]
    pub unit: Unit,
    /// Of the site's strictest limit on hourly means.
    pub level: Option<f64>,
    /// The hour that is likeliest to pass it, or with no limit the highest.
    pub worst: Option<ForecastHour>,
    pub cannot_tell: Option<String>,
    /// Of the last 30 days' forecasts.
    pub accuracy: Option<Accuracy>,
}

#[derive(Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct Outlooks {
    /// Null until the first have been made.
    pub issued: Option<i64>,
    /// The likeliest to pass a limit first.
    pub forecasts: Vec<Outlook>,
}

impl Outlooks {
    pub(crate) fn merge(issued: Millis, parts: Vec<Vec<Outlook>>) -> Self {
        let mut forecasts = parts.concat();
        let rank = |own: &Outlook| {
            let alike = own.unit.conversion(own.quantity.default_unit(), &own.quantity, 25.0);
            let value = |value| alike.map_or(value, |to| to.apply(value));
            own.worst.map_or((-2.0, 0.0), |own| (own.chance.unwrap_or(-1.0), value(own.value)))
        };
        forecasts
            .sort_by(|a, b| rank(b).partial_cmp(&rank(a)).unwrap_or(std::cmp::Ordering::Equal));
        Self { issued: Some(issued), forecasts }
    }
}

fn own_caller() -> Caller {
    Caller::internal(POOL, Role::Viewer)
}

impl App {
    pub(crate) async fn outlooks_of(
        &self,
        caller: &Caller,
        stations: Vec<StationId>,
        issued: Millis,
    ) -> Result<Vec<Outlook>> {
        let (steps, mut all) = (self.hours_before(issued)?, Vec::new());
        for station in stations {
            let selection = Selection { stations: vec![station], ..self.select_all() };
            let quantities = self
                .series_of(caller, selection.clone())
                .await?
                .into_iter()
                .map(|own| own.quantity);
            let quantities = Vec::from_iter(quantities.filter(Quantity::is_pollutant));
            if quantities.is_empty() {
                continue;
            }
            for Row { series, columns } in self
                .rows(caller, Selection { quantities, ..selection }, steps, &[Statistic::Mean])
                .await?
            {
                let (level, unit) = (self.strictest_level(&series), series.unit);
                let made = compute(move || forecast(unit, &columns[0], issued, level)).await?;
                let risk = |own: &ForecastHour| own.chance.unwrap_or(0.0);
                let worst = made
                    .hours
                    .into_iter()
                    .max_by(|a, b| risk(a).total_cmp(&risk(b)).then(a.value.total_cmp(&b.value)));
                all.push(Outlook {
                    station: series.station,
                    quantity: series.quantity,
                    unit,
                    level: made.level,
                    worst: worst.map(|own| ForecastHour { accuracy: None, ..own }),
                    cannot_tell: made.cannot_tell,
                    accuracy: made.accuracy,
                });
            }
        }
        Ok(all)
    }

    /// Of the quantities, or of all.
    pub async fn outlooks(&self, caller: &Caller, quantities: &[Quantity]) -> Result<Outlooks> {
        caller.require_somewhere(Permission::Read)?;
        let jobs = self.catalog.jobs(Some(POOL), i64::MAX, LOOKED_AT_JOBS).await?;
        let Some(job) = jobs.iter().find(|own| own.state == "done") else {
            return Ok(Outlooks::default());
        };
        let Some((_, outcome)) = self.catalog.job_texts(job.id).await? else {
            return Ok(Outlooks::default());
        };
        let JobResult::Forecasts(mut all) = compute(move || parse(&outcome)).await?? else {
            return Ok(Outlooks::default());
        };
        all.forecasts.retain(|own| {
            caller.reaches(&own.station)
                && (quantities.is_empty() || quantities.contains(&own.quantity))
        });
        Ok(all)
    }

    fn forecasting(&self, issued: Millis) -> Submission {
        let job = Submission::new(
            time::rfc3339(issued).to_string(),
            Priority::Low,
            Work::Forecasts(issued),
        );
        Submission { tasks: self.split(self.stations.ids(), STATIONS_IN_A_TASK), ..job }
    }

    /// Now, without waiting for the hour.
    pub async fn refresh_forecasts(&self, caller: &Caller) -> Result<JobRecord> {
        caller.require(Permission::Administer)?;
        self.submit(
            &own_caller(),
            self.forecasting(hour_of(&self.settings().site.time_zone, time::now())),
        )
        .await
    }

    async fn refresh_if_due(&self) -> Result<()> {
        let jobs = self.catalog.jobs(Some(POOL), i64::MAX, LOOKED_AT_JOBS).await?;
        for old in jobs
            .iter()
            .skip_while(|own| own.state != "done")
            .skip(1)
            .filter(|own| own.state != "open")
        {
            self.catalog.forget_jobs(old.id, 0).await?;
        }
        let issued = hour_of(&self.settings().site.time_zone, time::now() - PAST_THE_HOUR);
        let is_covered =
            jobs.iter().any(|own| own.state == "open" || own.id / 1000 >= issued + PAST_THE_HOUR);
        if is_covered || self.stations.len() == 0 {
            return Ok(());
        }
        self.enqueue(
            &own_caller(),
            Submission { token: Some(format!("forecasts {issued}")), ..self.forecasting(issued) },
        )
        .await
    }

    pub(crate) async fn keep_forecasting(self) {
        tokio::time::sleep(PAST_THE_START).await;
        while *self.phase.borrow() != Phase::Stopping {
            if self.is_master() {
                let _tried_again_soon = self.refresh_if_due().await;
            }
            tokio::time::sleep(LOOK_EVERY).await;
        }
    }
}
