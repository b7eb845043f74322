//! Goes through the selected series in order, and fetches their readings a bounded piece at a time.

use std::{
    collections::VecDeque,
    ops::{Bound, ControlFlow, Range},
};

use model::{Millis, StationId};
use storage::{Detail, READ_STATIONS, SeriesInfo, View};
use tokio::task::JoinHandle;

use crate::{Bookmark, Error, Selection, Source};

const SERIES_AT_ONCE: usize = 8192;

pub struct Walk<'a> {
    source: &'a Source,
    selection: &'a Selection,
    start: Option<&'a Bookmark>,
    upcoming: VecDeque<SeriesInfo>,
    /// The last station listed, while more may follow it.
    listed_to: Option<StationId>,
    /// With points, and with hours.
    ahead: [ReadAhead; 2],
}

/// Views of the next stations. The database fetches more while these are worked through.
#[derive(Default)]
struct ReadAhead {
    ready: VecDeque<View>,
    coming: Option<Fetch>,
}

/// A read that goes on by itself.
struct Fetch(JoinHandle<storage::Result<Vec<View>>>);

/// Summaries come only where the overlays let them stand in for points.
fn read(
    source: &Source,
    selection: &Selection,
    stations: Vec<StationId>,
    period: Range<Millis>,
    detail: Detail,
) -> impl Future<Output = storage::Result<Vec<View>>> + use<> {
    let rough_spots = |station| match detail {
        Detail::Hours => source.overlays.rough_spots(station, selection),
        Detail::Points => Vec::new(),
    };
    let (shard, rough) = (source.shard.clone(), Vec::from_iter(stations.iter().map(rough_spots)));
    async move {
        loop {
            let mut views = shard.read(stations.iter(), period.clone(), detail).await?;
            if shard.open_summaries(&mut views, &rough).await? {
                return Ok(views);
            }
        }
    }
}

impl Fetch {
    fn start(read: impl Future<Output = storage::Result<Vec<View>>> + Send + 'static) -> Self {
        Self(tokio::spawn(read))
    }

    async fn views(self) -> storage::Result<Vec<View>> {
        self.0.await.expect("a read does not panic")
    }
}

impl<'a> Walk<'a> {
    pub fn new(source: &'a Source, selection: &'a Selection, start: Option<&'a Bookmark>) -> Self {
        let (upcoming, listed_to, ahead) = Default::default();
        let mut walk = Self { source, selection, start, upcoming, listed_to, ahead };
        walk.list(start.map_or(Bound::Unbounded, |start| Bound::Included(&start.station)));
        if let Some(start) = start {
            walk.upcoming.retain(|s| s.station != start.station || s.quantity >= start.quantity);
        }
        walk
    }

    fn list(&mut self, from: Bound<&StationId>) {
        let Selection { stations, quantities, slots, .. } = self.selection;
        let series = self.source.shard.series(*slots, stations, quantities, from, SERIES_AT_ONCE);
        let may_go_on = series.len() >= SERIES_AT_ONCE;
        self.listed_to = series.last().filter(|_| may_go_on).map(|last| last.station.clone());
        self.upcoming = series.into();
    }

    /// The next series, and the period of it that is still wanted.
    pub fn next(&mut self) -> Option<(SeriesInfo, Range<Millis>)> {
        if self.upcoming.is_empty() {
            let last = self.listed_to.take()?;
            self.list(Bound::Excluded(&last));
        }
        let series = self.upcoming.pop_front()?;
        let mut period = self.selection.period.clone();
        if let Some(start) = self.start.take()
            && (&start.station, &start.quantity) == (&series.station, &series.quantity)
        {
            period.start = period.start.max(start.time);
        }
        Some((series, period))
    }

    /// Shows `visit` the views that cover `period` of the current series, until it breaks off.
    pub async fn each_view(
        &mut self,
        series: &SeriesInfo,
        mut period: Range<Millis>,
        detail: Detail,
        mut visit: impl FnMut(&View) -> Result<ControlFlow<()>, Error>,
    ) -> Result<(), Error> {
        let mut coming = None;
        let has_more = |period: &Range<Millis>| {
            period.start < period.end && period.start <= series.newest.time
        };
        let (source, selection) = (self.source, self.selection);
        let fetch = |period| {
            Fetch::start(read(source, selection, vec![series.station.clone()], period, detail))
        };
        while has_more(&period) {
            let own;
            let view = if period == self.selection.period {
                self.read_ahead(&series.station, detail).await?
            } else {
                own = coming.take().unwrap_or_else(|| fetch(period.clone())).views().await?;
                &own[0]
            };
            period.start = view.period().end;
            coming = has_more(&period).then(|| fetch(period.clone()));
            if visit(view)?.is_break() {
                break;
            }
        }
        Ok(())
    }

    /// The upcoming stations after `station`, as many as one read may take.
    fn stations_after(&self, station: &StationId) -> Vec<StationId> {
        let mut previous = station;
        let start = self.upcoming.partition_point(|series| series.station <= *station);
        let following = self.upcoming.range(start..).map(|series| &series.station);
        let distinct = following.filter(|&next| std::mem::replace(&mut previous, next) != next);
        distinct.take(READ_STATIONS).cloned().collect()
    }

    async fn read_ahead(&mut self, station: &StationId, detail: Detail) -> Result<&View, Error> {
        let (which, period) = (usize::from(detail == Detail::Hours), self.selection.period.clone());
        let (source, selection) = (self.source, self.selection);
        let read = |stations| read(source, selection, stations, period.clone(), detail);
        loop {
            let ReadAhead { ready, coming } = &mut self.ahead[which];
            while ready.pop_front_if(|view| view.station() < station).is_some() {}
            if ready.front().is_some_and(|view| view.station() == station) {
                return Ok(&self.ahead[which].ready[0]);
            }
            let views = match coming.take() {
                Some(fetch) => fetch.views().await?,
                None => {
                    read([vec![station.clone()], self.stations_after(station)].concat()).await?
                }
            };
            let next = self.stations_after(views[views.len() - 1].station());
            let coming = (!next.is_empty()).then(|| Fetch::start(read(next)));
            self.ahead[which] = ReadAhead { ready: views.into(), coming };
        }
    }
}
