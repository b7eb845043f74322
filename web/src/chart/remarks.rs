//! What a chart shows besides the readings that count: levels, and what was left out.

use std::ops::Range;

use alarms::Kind;
use app::Station;
use model::{Flag, Millis, Point, Unit, time::DAY};
use query::{Page, Selection, Series, Sink};

use crate::view::View;

/// An instrument's own flags are known only from its readings, which a longer chart does not read.
const LONGEST_WITH_READINGS: Millis = 2 * DAY;
const MOST_DOTS: Millis = 400;

#[derive(Default)]
pub struct Remarks {
    /// Limits, and the levels of alarm rules.
    pub levels: Vec<(f64, String)>,
    /// Each with the reason that it does not count.
    pub flagged: Vec<(Range<Millis>, String)>,
    pub left_out: Vec<(Millis, f64)>,
}

/// For each series, one reading that does not count from every so many milliseconds.
struct LeftOut(Millis, Vec<(Series, Vec<Point>)>);

impl Sink<[Point]> for LeftOut {
    fn add(&mut self, series: &Series, points: &[Point]) {
        let mut kept = Vec::from_iter(points.iter().copied().filter(|own| !own.counts()));
        kept.dedup_by_key(|own| (own.time / self.0, own.flag));
        self.1.push((series.clone(), kept));
    }
}

/// In the series' unit.
pub fn levels(v: &View, station: &Station, series: &Series) -> app::Result<Vec<(f64, String)>> {
    let convert = |value: f64, unit: Unit, celsius: Option<f64>| {
        let celsius = celsius.unwrap_or(v.settings.site.reference_temperature);
        Some(unit.conversion(series.unit, &series.quantity, celsius)?.apply(value))
    };
    let mut levels = Vec::new();
    for rule in v.app.rules(&v.caller)?.into_iter().map(|own| own.rule) {
        let is_here = rule.stations.is_empty() && rule.groups.is_empty()
            || rule.stations.contains(&station.id)
            || rule.groups.iter().any(|own| station.details.groups.contains(own));
        let has_level = !matches!(rule.kind, Kind::Silence | Kind::RateOfRise);
        if rule.enabled && is_here && has_level && rule.quantity.as_ref() == Some(&series.quantity)
        {
            let level =
                convert(rule.level(), rule.unit.unwrap_or(series.unit), rule.reference_temperature);
            levels.extend(level.map(|own| (own, v.rule_name(&rule.name).to_owned())));
        }
    }
    for limit in
        v.app.limits(&v.caller)?.into_iter().filter(|own| !own.is_preset).map(|own| own.limit)
    {
        let level = convert(limit.value, limit.unit, limit.reference_temperature);
        let level = level.filter(|_| limit.quantity == series.quantity);
        levels.extend(level.map(|own| (own, format!("{} ({})", limit.name, limit.period))));
    }
    Ok(levels)
}

impl Remarks {
    /// For each of one station's `series`.
    pub async fn of(
        v: &View,
        station: &Station,
        series: &[&Series],
        selection: Selection,
    ) -> app::Result<Vec<Self>> {
        let (period, overlays) =
            (selection.period.clone(), v.app.overlays(&v.caller, selection.clone(), None, None)?);
        let mut left_out = LeftOut(((period.end - period.start) / MOST_DOTS).max(1), Vec::new());
        if period.end - period.start <= LONGEST_WITH_READINGS {
            left_out = v.app.readings(&v.caller, selection, Page::ALL, left_out).await?.0;
        }
        let remarks = |series: &&Series| {
            let mut flagged = Vec::new();
            for record in &overlays {
                let Some(flag) = record.overlay.kind.flag() else { continue };
                let name = format!("{}: {}", v.flag(flag), record.overlay.entered.reason);
                let here = record.applies.iter().filter(|own| {
                    own.station == station.id
                        && own.quantity.as_ref().is_none_or(|own| *own == series.quantity)
                        && !own.except.contains(&series.quantity)
                });
                let periods = here.map(|own| {
                    own.from.max(period.start)..own.to.unwrap_or(period.end).min(period.end)
                });
                flagged
                    .extend(periods.filter(|own| !own.is_empty()).map(|own| (own, name.clone())));
            }
            let points = left_out
                .1
                .iter()
                .filter(|own| own.0.quantity == series.quantity)
                .flat_map(|own| &own.1);
            let is_named = |own: &&Point| flagged.iter().any(|known| known.0.contains(&own.time));
            let own_flags = Vec::from_iter(points.clone().filter(|own| !is_named(own)));
            let runs = own_flags
                .chunk_by(|a, b| a.flag == b.flag && b.time - a.time <= 3 * left_out.0.max(60_000));
            let flag_of = |own: &Point| if own.flag.counts() { Flag::Fault } else { own.flag };
            flagged.extend(runs.map(|run| {
                (run[0].time..run[run.len() - 1].time + left_out.0, v.flag(flag_of(run[0])).into())
            }));
            let left_out = points
                .filter(|own| own.value.is_finite())
                .map(|own| (own.time, own.value))
                .collect();
            Ok(Self { levels: levels(v, station, series)?, flagged, left_out })
        };
        series.iter().map(remarks).collect()
    }
}
