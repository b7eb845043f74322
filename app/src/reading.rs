//! Queries, each run on a thread of its own.

use std::time::Duration;

use model::{
    Millis, Point, Quantity, StationId,
    time::{MINUTE, now},
};
use query::{Aggregated, Bookmark, Grouping, Page, Selection, Series};
use tokio::runtime::Handle;

use crate::{App, Caller, Error, Permission, Result, compute};

const WAIT_FOR_SEAT: Duration = Duration::from_secs(30);
/// A series is silent once it has missed this many reports.
const MISSED_REPORTS: Millis = 3;

/// Takes a query's results a series at a time, on the query's thread.
pub trait Sink<Rows: ?Sized>: Send + 'static {
    fn add(&mut self, series: &Series, rows: &Rows);
}

impl<Rows: ToOwned<Owned: Send + 'static> + ?Sized> Sink<Rows> for Vec<(Series, Rows::Owned)> {
    fn add(&mut self, series: &Series, rows: &Rows) {
        self.push((series.clone(), rows.to_owned()));
    }
}

impl App {
    /// Everything, in the units that it was sent in.
    pub fn select_all(&self) -> Selection {
        Selection {
            stations: Vec::new(),
            quantities: Vec::new(),
            period: query::ALL_TIME,
            unit: None,
            reference_temperature: self.settings.site.reference_temperature,
        }
    }

    async fn run_query<T: Send + 'static>(
        &self,
        caller: &Caller,
        query: impl AsyncFnOnce(App) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        caller.require(Permission::Read)?;
        let seat =
            tokio::time::timeout(WAIT_FOR_SEAT, self.query_seats.clone().acquire_owned()).await;
        let seat =
            seat.map_err(|_| Error::Busy("too many queries are running; try again".into()))?;
        let app = self.clone();
        compute(move || {
            let _seat = seat;
            Handle::current().block_on(query(app))
        })
        .await?
    }

    pub async fn latest<S: Sink<[Point]>>(
        &self,
        caller: &Caller,
        selection: Selection,
        page: Page,
        mut sink: S,
    ) -> Result<(S, Option<Bookmark>)> {
        self.run_query(caller, async move |app| {
            let next = query::latest(&app.shard, &selection, &page, |series, newest| {
                sink.add(series, newest)
            });
            Ok((sink, next))
        })
        .await
    }

    pub async fn readings<S: Sink<[Point]>>(
        &self,
        caller: &Caller,
        selection: Selection,
        page: Page,
        mut sink: S,
    ) -> Result<(S, Option<Bookmark>)> {
        self.run_query(caller, async move |app| {
            let visit = |series: &Series, points: &[Point]| sink.add(series, points);
            let next = query::readings(&app.shard, &selection, &page, visit).await?;
            Ok((sink, next))
        })
        .await
    }

    pub async fn aggregates<S: Sink<Aggregated>>(
        &self,
        caller: &Caller,
        selection: Selection,
        grouping: Grouping,
        page: Page,
        mut sink: S,
    ) -> Result<(S, Option<Bookmark>)> {
        self.run_query(caller, async move |app| {
            let declared =
                |series: &Series| app.stations.declared_period(&series.station, &series.quantity);
            let visit = |series: &Series, buckets: &Aggregated| sink.add(series, buckets);
            let next = query::aggregates(&app.shard, &selection, &grouping, &page, declared, visit)
                .await?;
            Ok((sink, next))
        })
        .await
    }

    /// The longest wait between a series' readings that is not yet a gap.
    pub fn longest_normal_wait(&self, station: &StationId, quantity: &Quantity) -> Millis {
        let declared = self.stations.declared_period(station, quantity);
        let period =
            declared.or_else(|| self.shard.rough_usual_gap(station, quantity).ok().flatten());
        period.unwrap_or(MINUTE).max(MINUTE) * MISSED_REPORTS
    }

    /// Whether a series whose newest reading is `newest` has stopped reporting.
    pub fn is_silent(&self, series: &Series, newest: &Point) -> bool {
        let age = now() - newest.time;
        age > MINUTE * MISSED_REPORTS
            && age > self.longest_normal_wait(&series.station, &series.quantity)
    }
}
