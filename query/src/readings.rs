use std::{ops::ControlFlow, sync::Arc};

use model::{Point, Quantity, StationId};
use storage::{Commit, Detail, Scratch, Segment, Shard};

use crate::{Bookmark, Error, Page, Selection, Series, units::Converter, walk::Walk};

#[inline]
fn shown(point: &Point, series: &Series, converter: &mut Converter) -> Point {
    Point { value: converter.apply(point.value, point.unit), unit: series.unit, ..*point }
}

/// Each series' newest reading, by the time of measurement. The period plays no part.
pub fn latest(
    shard: &Arc<Shard>,
    selection: &Selection,
    page: &Page,
    mut visit: impl FnMut(&Series, &[Point]),
) -> Option<Bookmark> {
    let mut walk = Walk::new(shard, selection, page.start.as_ref());
    for _ in 0..page.rows {
        let (info, _) = walk.next()?;
        let (series, mut converter) = Converter::new(selection, &info);
        visit(&series, &[shown(&info.newest, &series, &mut converter)]);
    }
    walk.next().map(|(info, _)| Bookmark {
        station: info.station,
        quantity: info.quantity,
        time: 0,
    })
}

/// One page of readings, a series at a time and in time order. Returns where the next page starts.
pub async fn readings(
    shard: &Arc<Shard>,
    selection: &Selection,
    page: &Page,
    mut visit: impl FnMut(&Series, &[Point]),
) -> Result<Option<Bookmark>, Error> {
    let mut walk = Walk::new(shard, selection, page.start.as_ref());
    let (mut scratch, mut found, mut room) = (Scratch::default(), Vec::new(), page.rows);
    while let Some((info, period)) = walk.next() {
        let (series, mut converter) = Converter::new(selection, &info);
        let mut left_out = None;
        let mut take = |segment: Segment| {
            let Segment::Points(points) = segment else { unreachable!("points were asked for") };
            let (fitting, rest) = points.split_at(points.len().min(room));
            found.extend(fitting.iter().map(|point| shown(point, &series, &mut converter)));
            room -= fitting.len();
            left_out = rest.first().map(|point| point.time);
            if rest.is_empty() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        };
        walk.each_view(&info, period, Detail::Points, |view| {
            Ok(view.scan(&info.quantity, &mut scratch, &mut take)?)
        })
        .await?;
        if !found.is_empty() {
            visit(&series, &found);
            found.clear();
        }
        if let Some(time) = left_out {
            return Ok(Some(Bookmark { station: info.station, quantity: info.quantity, time }));
        }
    }
    Ok(None)
}

/// The selected readings of one commit, in the units that a query would give them in.
pub fn committed(
    shard: &Shard,
    selection: &Selection,
    commit: &Commit,
    mut visit: impl FnMut(&Series, &[Point]),
) -> Result<(), Error> {
    let Selection { stations, quantities, slots, .. } = selection;
    let mut converted = Vec::new();
    let take = |station: &StationId, quantity: &Quantity, points: &[Point]| {
        if (stations.is_empty() || stations.contains(station))
            && (quantities.is_empty() || quantities.contains(quantity))
            && slots.holds(station.as_str())
            && let Some(info) = shard.one_series(station, quantity)
        {
            let (series, mut converter) = Converter::new(selection, &info);
            converted.clear();
            converted.extend(points.iter().map(|point| shown(point, &series, &mut converter)));
            visit(&series, &converted);
        }
    };
    Ok(commit.each_series(take)?)
}
