//! Queries.

use ingest::{Aggregates, Latest, Readings};
use model::{Millis, Point, Quantity, Slots, StationId, Unit, quoted, time::MINUTE};
use query::{Aggregated, Bookmark, Grouping, Page, Selection, Series, Shown, Sink};

use tokio::sync::SemaphorePermit;

use crate::{App, Caller, Error, Permission, Result};

const PAGE_ROWS: usize = 250_000;
const WAIT_FOR_SEAT: std::time::Duration = std::time::Duration::from_secs(30);

/// A series is silent once it has missed this many reports.
pub const MISSED_REPORTS: Millis = 3;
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
            shown: Shown::Corrected,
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
        let selection = caller.narrow(selection)?;
        Ok(self.ingest.ask(Latest, selection, page, sink).await?)
    }

    /// Each selected series, with its newest reading.
    pub async fn newest(
        &self,
        caller: &Caller,
        selection: Selection,
    ) -> Result<Vec<(Series, Point)>> {
        let (found, _) = self.latest(caller, selection, Page::ALL, Vec::new()).await?;
        Ok(found.into_iter().map(|(series, points): (_, Vec<Point>)| (series, points[0])).collect())
    }

    /// Those that it has at the stations, or with none at any. A custom name that has no readings
    /// there is taken for a slip.
    pub(crate) async fn units_of(
        &self,
        stations: &[StationId],
        quantity: &Quantity,
    ) -> Result<Vec<Unit>> {
        let (stations, quantities) = (stations.into(), vec![quantity.clone()]);
        let selection = Selection { stations, quantities, ..self.select_all() };
        let (found, _) = self.ingest.ask(Latest, selection, Page::ALL, Vec::new()).await?;
        let units =
            Vec::from_iter(found.iter().map(|(series, _): &(Series, Vec<Point>)| series.unit));
        match units.is_empty() && quantity.code().is_none() {
            true => Err(Error::Invalid(format!(
                "there are no readings of {}; is it misspelt?",
                quoted(quantity.name())
            ))),
            false => Ok(units),
        }
    }

    pub(crate) async fn series_of(
        &self,
        caller: &Caller,
        selection: Selection,
    ) -> Result<Vec<Series>> {
        Ok(self.newest(caller, selection).await?.into_iter().map(|(series, _)| series).collect())
    }

    /// For an answer that takes many queries. A job's task has its seat already.
    pub(crate) async fn analysis_seat(&self) -> Result<Option<SemaphorePermit<'_>>> {
        if ingest::is_background() {
            return Ok(None);
        }
        let seat = tokio::time::timeout(WAIT_FOR_SEAT, self.analysis_seats.acquire()).await;
        let seat =
            seat.map_err(|_| Error::Busy("too many analyses are running; try again".into()))?;
        Ok(seat.ok())
    }

    pub async fn readings<S: Sink<[Point]>>(
        &self,
        caller: &Caller,
        selection: Selection,
        page: Page,
        sink: S,
    ) -> Result<(S, Option<Bookmark>)> {
        let selection = caller.narrow(selection)?;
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
        let selection = caller.narrow(selection)?;
        Ok(self
            .ingest
            .ask(Aggregates(grouping, self.stations.periods()), selection, page, sink)
            .await?)
    }

    /// Hands the sink every page. A series may come in several pieces.
    pub(crate) async fn all_aggregates<S: Sink<Aggregated>>(
        &self,
        caller: &Caller,
        selection: &Selection,
        grouping: &Grouping,
        mut sink: S,
    ) -> Result<S> {
        let mut start = None;
        loop {
            let page = Page { start, rows: PAGE_ROWS };
            (sink, start) =
                self.aggregates(caller, selection.clone(), grouping.clone(), page, sink).await?;
            if start.is_none() {
                return Ok(sink);
            }
        }
    }

    /// For each series, the longest wait between its readings of that time that is not yet a gap or a silence.
    pub async fn longest_normal_waits(
        &self,
        caller: &Caller,
        series: &[&Series],
        time: std::ops::Range<Millis>,
    ) -> Result<Vec<Millis>> {
        series.iter().try_for_each(|own| caller.require_at(Permission::Read, &own.station))?;
        let (declared, usual) =
            (self.stations.periods(), self.ingest.usual_gaps(series, time).await?);
        let wait = |(series, usual): (&&Series, Option<Millis>)| {
            (declared.of(series).or(usual).unwrap_or(0) * MISSED_REPORTS).max(SHORTEST_SILENCE)
        };
        Ok(series.iter().zip(usual).map(wait).collect())
    }
}
