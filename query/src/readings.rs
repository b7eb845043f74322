use std::ops::ControlFlow;

use model::{Point, Quantity, StationId};
use storage::{Commit, Detail, Scratch, Segment, SeriesInfo};

use crate::{
    Bookmark, Corrector, Error, Page, Selection, Series, Shown, Source, units::Converter,
    walk::Walk,
};

/// Turns one series' stored points, which are in time order, into those that are shown.
fn show(source: &Source, selection: &Selection, info: &SeriesInfo, points: &mut [Point]) -> Series {
    let (series, mut converter) = Converter::new(selection, info);
    if selection.shown != Shown::AsStored
        && let Some((first, last)) = points.first().zip(points.last())
    {
        let period = first.time..last.time + 1;
        Corrector::new(&source.overlays, &series, period, selection.shown).correct(points);
        for point in points.iter_mut().filter(|point| point.unit != series.unit) {
            (point.value, point.unit) = (converter.apply(point.value, point.unit), series.unit);
        }
    }
    series
}

/// Each series' newest reading, by the time of measurement. The period plays no part.
pub fn latest(
    source: &Source,
    selection: &Selection,
    page: &Page,
    mut visit: impl FnMut(&Series, &[Point]),
) -> Option<Bookmark> {
    let mut walk = Walk::new(source, selection, page.start.as_ref());
    for _ in 0..page.rows {
        let (info, _) = walk.next()?;
        let mut newest = [info.newest];
        visit(&show(source, selection, &info, &mut newest), &newest);
    }
    walk.next().map(|(info, _)| Bookmark {
        station: info.station,
        quantity: info.quantity,
        time: 0,
    })
}

/// One page of readings, a series at a time and in time order. Returns where the next page starts.
pub async fn readings(
    source: &Source,
    selection: &Selection,
    page: &Page,
    mut visit: impl FnMut(&Series, &[Point]),
) -> Result<Option<Bookmark>, Error> {
    let mut walk = Walk::new(source, selection, page.start.as_ref());
    let (mut scratch, mut found, mut room) = (Scratch::default(), Vec::new(), page.rows);
    while let Some((info, period)) = walk.next() {
        let mut left_out = None;
        let mut take = |segment: Segment| {
            let Segment::Points(points) = segment else { unreachable!("points were asked for") };
            let (fitting, rest) = points.split_at(points.len().min(room));
            found.extend_from_slice(fitting);
            room -= fitting.len();
            left_out = rest.first().map(|point| point.time);
            if rest.is_empty() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        };
        walk.each_view(&info, period, Detail::Points, |view| {
            Ok(view.scan(&info.quantity, &mut scratch, &mut take)?)
        })
        .await?;
        if !found.is_empty() {
            visit(&show(source, selection, &info, &mut found), &found);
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
    source: &Source,
    selection: &Selection,
    commit: &Commit,
    mut visit: impl FnMut(&Series, &[Point]),
) -> Result<(), Error> {
    let Selection { stations, quantities, slots, .. } = selection;
    let mut shown = Vec::new();
    let take = |station: &StationId, quantity: &Quantity, points: &[Point]| {
        if (stations.is_empty() || stations.contains(station))
            && (quantities.is_empty() || quantities.contains(quantity))
            && slots.holds(station.as_str())
            && let Some(info) = source.shard.one_series(station, quantity)
        {
            points.clone_into(&mut shown);
            visit(&show(source, selection, &info, &mut shown), &shown);
        }
    };
    Ok(commit.each_series(take)?)
}
