//! Finds series, and fetches views of their readings.

use std::ops::{Bound, ControlFlow, Range};

use model::{Millis, Point, Quantity, StationId, Unit, time::HOUR};

use super::{
    Scratch, Segment, Shard, View,
    sql::{self, Window},
    state::{Head, Station, Tip},
};
use crate::{Result, codec::summary};

/// One read stops at whichever of these comes first, so a query of any size needs little memory.
const READ_STATIONS: usize = 1024;
const READ_BYTES: usize = 1 << 20;

#[derive(Debug, Clone, PartialEq)]
pub struct SeriesInfo {
    pub station: StationId,
    pub quantity: Quantity,
    /// The unit that it was sent in or, if there were several, its default one.
    pub unit: Unit,
    pub newest: Point,
}

impl SeriesInfo {
    fn new(station: &StationId, tip: &Tip) -> Self {
        let (station, quantity) = (station.clone(), tip.quantity.clone());
        Self { station, quantity, unit: tip.unit(), newest: tip.newest }
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Detail {
    Points,
    /// Hourly summaries wherever they can stand in for points.
    Hours,
}

impl Detail {
    /// The least detail that can give statistics of whole hours of this quantity.
    pub fn least_for(quantity: &Quantity) -> Self {
        if summary::covers(quantity) { Self::Hours } else { Self::Points }
    }
}

impl Shard {
    /// Lists series by station and then quantity, from station `start` on, and stops at the first
    /// station that begins past `limit` series. An empty filter takes all.
    pub fn series(
        &self,
        stations: &[StationId],
        quantities: &[Quantity],
        start: Bound<&StationId>,
        limit: usize,
    ) -> Vec<SeriesInfo> {
        let state = self.state();
        let range = (start, Bound::Unbounded);
        let mut found = Vec::new();
        let add = |station: &Station| {
            let tips = station.saved.series.iter().map(|series| &series.tip);
            let wanted =
                tips.filter(|tip| quantities.is_empty() || quantities.contains(&tip.quantity));
            found.extend(wanted.map(|tip| SeriesInfo::new(&station.id, tip)));
            if found.len() < limit { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        };
        let _ = if stations.is_empty() {
            let all = state.in_order.range::<StationId, _>(range);
            all.map(|(_, &number)| &state.stations[number]).try_for_each(add)
        } else {
            let named = std::collections::BTreeSet::from_iter(stations.iter().cloned());
            let named = named.range::<StationId, _>(range);
            named.filter_map(|id| state.station(id.as_str())).try_for_each(add)
        };
        found
    }

    pub fn one_series(&self, station: &StationId, quantity: &Quantity) -> Option<SeriesInfo> {
        let state = self.state();
        let series = state.station(station.as_str())?.saved.find(quantity, 0)?;
        Some(SeriesInfo::new(station, &series.tip))
    }

    /// The series' usual gap between readings, over all its history, in whole minutes.
    pub fn usual_gap(&self, station: &StationId, quantity: &Quantity) -> Result<Option<Millis>> {
        let found = self.state().station(station.as_str()).and_then(|station| {
            let series = station.saved.find(quantity, 0)?;
            Some((series.gaps.clone(), series.sealed_until, station.head.clone()))
        });
        let Some((mut gaps, sealed_until, head)) = found else { return Ok(None) };
        let period = Millis::MIN..Millis::MAX;
        let unsealed = View { station: station.clone(), period, head, chunks: Vec::new() };
        let mut previous = None;
        let _ = unsealed.scan(quantity, &mut Scratch::default(), &mut |segment| {
            if let Segment::Points(points) = segment {
                if previous.is_none() && (1..points[0].time).contains(&sealed_until) {
                    previous = Some(sealed_until);
                }
                gaps.tally(&mut previous, points, 1);
            }
            ControlFlow::Continue(())
        })?;
        Ok(Some(gaps.usual()))
    }

    /// Views of the first of `stations`, and of as many of the next as fit in one read. The last
    /// view may end early.
    pub async fn read<'a>(
        &self,
        stations: impl Iterator<Item = &'a StationId>,
        period: Range<Millis>,
        detail: Detail,
    ) -> Result<Vec<View>> {
        let (mut views, has_chunks) = self.read_heads(stations, &period);
        if !has_chunks {
            return Ok(views);
        }
        // A summary cannot stand in for a chunk that the head overlaps, or that the period cuts
        // in mid-hour.
        let heads = views.iter().map(|view| (view.station.as_str(), view.head.period()));
        let cut = |time: Millis, none| if time % HOUR == 0 { none } else { time };
        let summaries = match detail {
            Detail::Hours => cut(period.start, Millis::MIN)..cut(period.end, Millis::MAX),
            Detail::Points => 0..0,
        };
        let window = Window { period, summaries, budget: READ_BYTES };
        let (chunks, cut_short) = sql::read_chunks(&self.database, heads, &window).await?;
        if let Some((view, last)) = chunks.last().filter(|_| cut_short) {
            views.truncate(view + 1);
            views[*view].period.end = window.period.end.min(last.last + 1);
        }
        for (view, chunk) in chunks {
            views[view].chunks.push(chunk);
        }
        Ok(views)
    }

    /// Views of the head alone, and whether chunks may have more for any of them.
    fn read_heads<'a>(
        &self,
        stations: impl Iterator<Item = &'a StationId>,
        period: &Range<Millis>,
    ) -> (Vec<View>, bool) {
        let state = self.state();
        let (mut views, mut bytes, mut has_chunks) = (Vec::new(), 0, false);
        for id in stations.take(READ_STATIONS) {
            let station = state.station(id.as_str());
            let last = period.end.saturating_sub(1);
            let head = station.map_or_else(Head::default, |s| s.head.within(period.start, last));
            has_chunks |= station.is_some_and(|s| s.saved.sealed_until >= period.start);
            bytes += head.memory();
            views.push(View {
                station: id.clone(),
                period: period.clone(),
                head,
                chunks: Vec::new(),
            });
            if bytes >= READ_BYTES {
                break;
            }
        }
        (views, has_chunks)
    }
}
