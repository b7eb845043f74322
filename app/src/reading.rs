//! Queries.

use ingest::{Aggregates, Latest, Readings};
use model::{Millis, Point, Slots, time::MINUTE};
use query::{Aggregated, Bookmark, Grouping, Page, Selection, Series, Sink};

use crate::{App, Caller, Permission, Result};

/// A series is silent once it has missed this many reports.
const MISSED_REPORTS: Millis = 3;
/// No series is silent sooner.
pub const SHORTEST_SILENCE: Millis = MISSED_REPORTS * MINUTE;

impl App {
    /// Everything, in the units that it was sent in.
    pub fn select_all(&self) -> Selection {
        Selection {
            stations: Vec::new(),
            quantities: Vec::new(),
            period: query::ALL_TIME,
            unit: None,
            reference_temperature: self.settings().site.reference_temperature,
            slots: Slots::ALL,
        }
    }

    pub async fn latest<S: Sink<[Point]>>(
        &self,
        caller: &Caller,
        selection: Selection,
        page: Page,
        sink: S,
    ) -> Result<(S, Option<Bookmark>)> {
        caller.require(Permission::Read)?;
        Ok(self.ingest.ask(Latest, selection, page, sink).await?)
    }

    pub async fn readings<S: Sink<[Point]>>(
        &self,
        caller: &Caller,
        selection: Selection,
        page: Page,
        sink: S,
    ) -> Result<(S, Option<Bookmark>)> {
        caller.require(Permission::Read)?;
        Ok(self.ingest.ask(Readings, selection, page, sink).await?)
    }

    pub async fn aggregates<S: Sink<Aggregated>>(
        &self,
        caller: &Caller,
        selection: Selection,
        grouping: Grouping,
        page: Page,
        sink: S,
    ) -> Result<(S, Option<Bookmark>)> {
        caller.require(Permission::Read)?;
        Ok(self
            .ingest
            .ask(Aggregates(grouping, self.stations.periods()), selection, page, sink)
            .await?)
    }

    /// For each series, the longest wait between its readings that is not yet a gap or a silence.
    pub async fn longest_normal_waits(
        &self,
        caller: &Caller,
        series: &[&Series],
    ) -> Result<Vec<Millis>> {
        caller.require(Permission::Read)?;
        let (declared, usual) = (self.stations.periods(), self.ingest.usual_gaps(series).await?);
        let wait = |(series, usual): (&&Series, Option<Millis>)| {
            (declared.of(series).or(usual).unwrap_or(0) * MISSED_REPORTS).max(SHORTEST_SILENCE)
        };
        Ok(series.iter().zip(usual).map(wait).collect())
    }
}
