//! Finds series, and fetches views of their readings.

use std::ops::{Bound, ControlFlow, Range};

use model::{Millis, Point, Quantity, Slots, StationId, Unit, time::HOUR};

use super::{
    Shard, View,
    chunk::Blob,
    pace::{Eras, Pace},
    search::{self, Window},
    state::{Head, Saved, Station, Tip},
};
use crate::{Result, codec::summary};

/// One read stops at whichever of these comes first, so a query of any size needs little memory.
pub const READ_STATIONS: usize = 512;
const READ_BYTES: usize = 1 << 20;
/// Reads of points are smaller, so that their copies stay in the cache and the next overlaps more.
const POINTS_BYTES: usize = 160 << 10;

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
        slots: Slots,
        stations: &[StationId],
        quantities: &[Quantity],
        start: Bound<&StationId>,
        limit: usize,
    ) -> Vec<SeriesInfo> {
        let state = self.state();
        let range = (start, Bound::Unbounded);
        let mut found = Vec::new();
        let slots = if slots.covers(self.slots()) { Slots::ALL } else { slots };
        let add = |station: &Station| {
            if !slots.holds(station.id.as_str()) {
                return ControlFlow::Continue(());
            }
            let tips = station.saved.tips.iter();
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
        Some(SeriesInfo::new(station, state.station(station.as_str())?.saved.find(quantity, 0)?))
    }

    /// The pace of a series' sealed points, and a view of those in the head.
    fn pace(&self, station: &StationId, quantity: &Quantity) -> Option<(Pace, View)> {
        let state = self.state();
        let Station { saved, head, .. } = state.station(station.as_str())?;
        let pace = saved.paces[saved.position(quantity, 0).ok()?].clone();
        let period = head.period().map_or(0..0, |(first, last)| first..last + 1);
        Some((pace, View::of_head(station, period, head.clone())))
    }

    /// The series' usual gaps between readings. It reads no chunks, so gaps
    /// that late readings have just split count as they were until those are sealed.
    pub fn rough_eras(&self, station: &StationId, quantity: &Quantity) -> Result<Option<Eras>> {
        let Some((mut pace, head)) = self.pace(station, quantity) else { return Ok(None) };
        let mut previous = None;
        head.each_stretch(quantity, |points| pace.add(&mut previous, points))?;
        Ok(Some(pace.eras()))
    }

    /// The series' usual gaps between readings, as they will be once the head is sealed.
    pub async fn eras(&self, station: &StationId, quantity: &Quantity) -> Result<Option<Eras>> {
        let Some((mut pace, head)) = self.pace(station, quantity) else { return Ok(None) };
        let (mut period, mut old_end, mut new_end) = (head.period(), None, None);
        if !pace.has_passed(period.start) {
            head.each_stretch(quantity, |points| pace.add(&mut new_end, points))?;
            return Ok(Some(pace.eras()));
        }
        while !period.is_empty() {
            let mut view =
                self.read([station].into_iter(), period.clone(), Detail::Points).await?.remove(0);
            view.each_stretch(quantity, |points| pace.add(&mut new_end, points))?;
            view.head = Head::default();
            view.each_stretch(quantity, |points| pace.remove(&mut old_end, points))?;
            period.start = view.period.end;
        }
        Ok(Some(pace.eras()))
    }

    /// Views of the first of `stations`, and of as many of the next as fit in one read. The last
    /// view may end early.
    pub async fn read<'a>(
        &self,
        stations: impl Iterator<Item = &'a StationId>,
        period: Range<Millis>,
        detail: Detail,
    ) -> Result<Vec<View>> {
        let (mut views, sealed) = self.read_heads(stations, &period);
        if sealed.sealed_until < period.start {
            return Ok(views);
        }
        // A summary cannot stand in for a chunk that the head overlaps, or that the period cuts
        // in mid-hour.
        let heads = views.iter().map(|view| (view.station.as_str(), view.head.period()));
        let cut = |time: Millis, none| if time % HOUR == 0 { none } else { time };
        let (summaries, budget) = match detail {
            // Summaries are a small part of the chunks that the budget goes by.
            Detail::Hours => {
                (cut(period.start, Millis::MIN)..cut(period.end, Millis::MAX), 4 * READ_BYTES)
            }
            Detail::Points => (0..0, POINTS_BYTES),
        };
        let max_chunks = budget / sealed.largest_chunk.max(512) + 1;
        let has_later_chunks = sealed.sealed_until >= period.end;
        let window = Window { period, summaries, has_later_chunks, max_chunks };
        let chunks = search::read_chunks(&self.database, heads, &window).await?;
        if let Some((view, last)) = chunks.get(max_chunks - 1) {
            views.truncate(view + 1);
            views[*view].period.end = window.period.end.min(last.last + 1);
        }
        for (view, chunk) in chunks {
            views[view].chunks.push(chunk);
        }
        Ok(views)
    }

    /// Makes each view give points, in place of summaries, for its `rough` hours. False if one of
    /// their chunks has been rewritten since, and the read must be repeated.
    pub async fn open_summaries(
        &self,
        views: &mut [View],
        rough: &[Vec<Range<Millis>>],
    ) -> Result<bool> {
        views.iter_mut().zip(rough).for_each(|(view, rough)| view.rough.clone_from(rough));
        let (mut wanted, mut owners) = (Vec::new(), Vec::new());
        for (number, view) in views.iter().enumerate().filter(|(_, view)| !view.rough.is_empty()) {
            for chunk in view
                .chunks
                .iter()
                .filter(|own| own.is_summary && !view.rough_within(own).is_empty())
            {
                wanted.push((view.station.as_str(), chunk.first, chunk.last));
                owners.push((number, chunk.first, chunk.last));
            }
        }
        if wanted.is_empty() {
            return Ok(true);
        }
        let found = search::points_of_chunks(&self.database, &wanted).await?;
        let is_whole = found.len() == owners.len();
        for (at, bytes) in found {
            let (view, first, last) = owners[at as usize];
            views[view].opened.push(Blob { first, last, is_summary: false, bytes: bytes.into() });
        }
        Ok(is_whole)
    }

    /// Views of the head alone, and the bounds of all those stations' chunks.
    fn read_heads<'a>(
        &self,
        stations: impl Iterator<Item = &'a StationId>,
        period: &Range<Millis>,
    ) -> (Vec<View>, Saved) {
        let state = self.state();
        let (mut views, mut bytes, mut sealed) = (Vec::new(), 0, Saved::default());
        for id in stations.take(READ_STATIONS) {
            let mut head = Head::default();
            if let Some(station) = state.station(id.as_str()) {
                head.add_from(&station.head, period.start, period.end.saturating_sub(1));
                sealed.note_chunk(station.saved.sealed_until, station.saved.largest_chunk);
            }
            bytes += head.memory();
            views.push(View::of_head(id, period.clone(), head));
            if bytes >= READ_BYTES {
                break;
            }
        }
        (views, sealed)
    }
}
