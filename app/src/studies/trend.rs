//! Whether a station's air is getting better or worse.

use analysis::{
    statistics::Estimate,
    trend::{Point, line},
};
use model::{Millis, Unit, time::DAY};
use query::{Aggregated, Grouping, Selection, Series, Statistic, Step};
use serde::Serialize;
use utoipa::ToSchema;

use super::texts;
use crate::{App, Caller, Result, compute};

const YEAR: f64 = 365.2425 * DAY as f64;
const COMPLETE: f64 = 0.75;
/// So that each month has its like in another year.
const FEWEST_MONTHS: usize = 24;
const MOST_DAYS: usize = 1500;

#[derive(Debug, Serialize, ToSchema)]
pub struct StationTrend {
    #[schema(value_type = String)]
    pub unit: Unit,
    /// Whether the means are of months, with the seasons taken out. If not, they are of days.
    pub is_monthly: bool,
    /// The middle of each.
    pub time: Vec<i64>,
    pub mean: Vec<f64>,
    /// In `unit` a year.
    pub slope: Option<Estimate>,
    /// The line's value at the first `time`.
    pub start: Option<f64>,
    /// Why it is not known whether it rises or falls.
    pub cannot_tell: Option<String>,
    pub assumptions: Vec<String>,
}

impl App {
    async fn complete_means(
        &self,
        caller: &Caller,
        selection: &Selection,
        step: Step,
    ) -> Result<Vec<(Millis, f64)>> {
        let grouping = Grouping::new(
            step,
            self.settings().site.time_zone.clone(),
            &[Statistic::Mean, Statistic::Coverage],
        );
        let found = self
            .all_aggregates(caller, selection, &grouping, Vec::<(Series, Aggregated)>::new())
            .await?;
        let (mut whole, mut means) = (query::Buckets::new(step, &grouping.zone), Vec::new());
        for (_, own) in &found {
            for at in 0..own.start.len() {
                // The period's ends clip their buckets, and coverage is of what is left.
                let (bucket, start) =
                    (whole.around(own.start[at]), own.start[at].max(selection.period.start));
                let share = (own.end[at].min(selection.period.end) - start) as f64
                    / (bucket.end - bucket.start) as f64;
                let mean = Some(own.columns[0][at])
                    .filter(|mean| mean.is_finite() && share * own.columns[1][at] >= COMPLETE);
                means.extend(mean.map(|mean| (bucket.start.midpoint(bucket.end), mean)));
            }
        }
        Ok(means)
    }

    /// `selection` is of one series.
    pub async fn trend(&self, caller: &Caller, selection: Selection) -> Result<StationTrend> {
        let (unit, _seat) = (self.unit_at(caller, &selection).await?, self.analysis_seat().await?);
        let mut means = self.complete_means(caller, &selection, Step::Months(1)).await?;
        let is_monthly = means.len() >= FEWEST_MONTHS;
        if !is_monthly {
            means = self.complete_means(caller, &selection, Step::Days(1)).await?;
            means.drain(..means.len().saturating_sub(MOST_DAYS));
        }
        let zone = self.settings().site.time_zone.clone();
        let points = Vec::from_iter(means.iter().map(|&(time, value)| Point {
            time: (time - means[0].0) as f64 / YEAR,
            value,
            season: if is_monthly { zone.local(time).month() as u8 } else { 0 },
        }));
        let (slope, start) = compute(move || line(&points)).await?.unzip();
        let cannot_tell = match slope {
            None => Some("A trend needs 10 complete days at least."),
            Some(own) if own.low <= 0.0 && own.high >= 0.0 => {
                Some("The readings fit a rise as well as a fall.")
            }
            Some(_) => None,
        };
        let basis = match is_monthly {
            true => {
                "The trend compares each month with the same month of other years. Months need 75% of their data."
            }
            false => {
                "With under two years of data the trend is of days, and may be only the season. Days need 75% of their data."
            }
        };
        let (time, mean) = means.into_iter().unzip();
        let assumptions = texts(&[
            basis,
            "A sensor's drift, or a change in the weather, looks like a trend too.",
        ]);
        Ok(StationTrend {
            unit,
            is_monthly,
            time,
            mean,
            slope,
            start,
            cannot_tell: cannot_tell.map(Into::into),
            assumptions,
        })
    }
}
