//! What the long record is for: sources, capacity, targets and forecasts. This gathers the readings
//! and words the answers; the mathematics is in `analysis`.

mod capacity;
mod complaint;
mod emissions;
mod entries;
mod event;
mod field;
mod forecast;
mod grid;
mod outlook;
mod quotas;
mod roses;
mod targets;
mod trend;
mod winds;

use analysis::statistics::Estimate;
pub use capacity::{Capacity, ZoneCapacity};
pub use complaint::{ComplaintFinding, Weight};
pub use emissions::{Cut, CutEffect};
pub(crate) use entries::Entries;
pub use entries::{Complaint, ControlZone, Entry, Keyed, Source, Target, TargetKind};
pub use event::{EventFinding, EventQuestion, RankedSource};
pub use forecast::{Forecast, ForecastQuestion};
use model::{Invalid, Millis, Zone, time};
pub use outlook::{Outlook, Outlooks};
pub use quotas::{QuotaQuestion, Quotas, SourceQuota};
pub use roses::{RoseQuestion, StationRoses};
use serde::{Deserialize, Serialize};
pub use targets::{TargetProgress, TargetQuestion, Targets};
pub use trend::StationTrend;
use utoipa::ToSchema;

use crate::{
    App, Caller, Error, JobRecord, Permission, Result,
    queue::{Submission, Work},
};

/// The questions that can take long enough to be a job.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Study {
    Event(EventQuestion),
    Quotas(QuotaQuestion),
    Targets(TargetQuestion),
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(untagged)]
pub enum Finding {
    Event(Box<EventFinding>),
    Quotas(Box<Quotas>),
    Targets(Targets),
}

/// How a year is likely to end.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Standing {
    OnTrack,
    /// The goal lies inside the interval.
    AtRisk,
    OffTrack,
    CannotTell,
}

impl Standing {
    fn below(total: Option<Estimate>, most: Option<f64>) -> Self {
        match total.zip(most) {
            None => Self::CannotTell,
            Some((total, most)) if total.high <= most => Self::OnTrack,
            Some((total, most)) if total.low > most => Self::OffTrack,
            Some(_) => Self::AtRisk,
        }
    }
}

/// A calendar year on the site's clock.
#[derive(Debug, Clone)]
struct Year {
    number: i16,
    period: std::ops::Range<Millis>,
    /// The end of its last whole hour so far.
    reached: Millis,
}

impl Year {
    /// This one by default.
    fn of(zone: &Zone, number: Option<i16>) -> Result<Self, Invalid> {
        let now = time::now();
        let (this, hour) = (zone.local(now).year(), grid::hour_of(zone, now));
        let number = number.unwrap_or(this);
        if !(1981..=this).contains(&number) {
            return Err(Invalid(format!("`year` runs from 1981 to {this}")));
        }
        let summer = time::parse_rfc3339(&format!("{number}-07-01T00:00:00Z"))?;
        let period = query::Buckets::new(query::Step::Months(12), zone).around(summer);
        Ok(Self { number, reached: hour.min(period.end), period })
    }

    /// The twelve months that its pace is taken from.
    fn basis(&self) -> std::ops::Range<Millis> {
        let weeks_before = (self.period.end - self.reached) / (7 * time::DAY);
        self.period.start - weeks_before * 7 * time::DAY..self.reached
    }
}

fn texts(all: &[&str]) -> Vec<String> {
    all.iter().map(|&own| own.into()).collect()
}

impl Study {
    fn subject(&self) -> String {
        match self {
            Self::Event(own) => format!("{}, {}", own.quantity.label(), time::rfc3339(own.from.0)),
            Self::Quotas(own) => own.quantity.label().into(),
            Self::Targets(own) => own.year.map(|own| own.to_string()).unwrap_or_default(),
        }
    }
}

impl App {
    /// Whether it is too much work for a request to wait for.
    pub fn needs_job(&self, study: &Study) -> bool {
        let entries = &self.register().records.entries;
        let has_many_sources = entries.sources.len() > emissions::MOST_SOURCES_AT_ONCE;
        match study {
            Study::Event(own) => own.to.0 - own.from.0 > event::LONGEST_AT_ONCE,
            Study::Quotas(_) => has_many_sources,
            Study::Targets(_) => {
                has_many_sources
                    && entries.targets.values().any(|own| own.kind == TargetKind::Emissions)
            }
        }
    }

    pub async fn study(&self, caller: &Caller, study: Study) -> Result<Finding> {
        caller.require(Permission::Read)?;
        if self.needs_job(&study) && !ingest::is_background() {
            return Err(Error::TooLarge(
                "that takes long; ask for it as a job, at /api/v1/jobs/studies".into(),
            ));
        }
        let _seat = self.analysis_seat().await?;
        Ok(match study {
            Study::Event(own) => Finding::Event(self.explain_event(caller, &own).await?.0.into()),
            Study::Quotas(own) => Finding::Quotas(self.quotas(caller, own).await?.into()),
            Study::Targets(own) => Finding::Targets(self.targets(caller, own).await?),
        })
    }

    pub async fn queue_study(&self, caller: &Caller, study: Study) -> Result<JobRecord> {
        caller.require(Permission::Read)?;
        if let Study::Event(own) = &study {
            own.check()?;
        }
        let job = Submission::new(study.subject(), Default::default(), Work::Study(study));
        self.submit(caller, job).await
    }
}
