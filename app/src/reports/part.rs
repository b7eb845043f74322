//! A task's part of a report: the figures of its own stations.

use std::collections::{BTreeMap, BTreeSet};

use model::{Quantity, StationId};
use query::{Aggregated, Grouping, Ingredient, Selection, Series, Shown, Statistic, Step};

use super::{
    Terms,
    figures::{Exceedance, Figures, LimitFigures, SeriesFigures, Trend, TrendStep, join_steps},
};
use crate::{App, Caller, Error, Listed, Result};

impl Terms {
    pub(super) fn selection(&self, app: &App, stations: &[StationId]) -> Selection {
        let (stations, quantities) = (stations.into(), self.units.keys().cloned().collect());
        Selection {
            stations,
            quantities,
            period: self.period(),
            reference_temperature: self.reference_temperature,
            ..app.select_all()
        }
    }

    async fn ask(
        &self,
        (app, caller): (&App, &Caller),
        selection: &Selection,
        step: Step,
        statistics: &[Statistic],
    ) -> Result<Vec<(Series, Aggregated)>> {
        let grouping = Grouping::new(step, self.time_zone.clone(), statistics);
        app.all_aggregates(caller, selection, &grouping, Vec::new()).await
    }

    async fn series(
        &self,
        asker: (&App, &Caller),
        selection: &Selection,
    ) -> Result<Vec<SeriesFigures>> {
        use Statistic::{Count, Coverage, Max, Mean, Min};
        let wanted =
            [Mean, Min, Max, Count, Coverage, Statistic::Ingredient(Ingredient::ReportingPeriod)];
        let whole = async |selection: &Selection| {
            let found = self.ask(asker, selection, Step::Whole, &wanted).await?;
            Ok::<_, Error>(BTreeMap::from_iter(found.into_iter().map(|(series, own)| {
                let figures = std::array::from_fn(|at| {
                    Some(own.columns[at][0]).filter(|own| own.is_finite())
                });
                ((series.station, series.quantity), figures)
            })))
        };
        let (corrected, (app, caller)) = (whole(selection).await?, asker);
        // Elsewhere what is stored is what is shown.
        let register = app.register();
        let overlaid = register
            .placed
            .values()
            .flatten()
            .filter(|own| own.from < self.to && own.period().end > self.from);
        let overlaid = BTreeSet::from_iter(overlaid.map(|own| &own.station));
        let all = app.series_of(caller, selection.clone()).await?;
        let stations = all.iter().map(|own| &own.station).filter(|own| overlaid.contains(own));
        let stations = Vec::from_iter(BTreeSet::from_iter(stations.cloned()));
        let stored = match stations.is_empty() {
            true => BTreeMap::new(),
            false => {
                whole(&Selection { stations, shown: Shown::AsStored, ..selection.clone() }).await?
            }
        };
        let figures = |Series { station, quantity, unit }| {
            let key = (station, quantity);
            let [mean, min, max, count, coverage, _] =
                corrected.get(&key).copied().unwrap_or_default();
            let [stored_mean, _, _, stored_count, _, period] =
                stored.get(&key).or(corrected.get(&key)).copied().unwrap_or_default();
            let [count, stored_count] = [count, stored_count].map(|own| own.unwrap_or(0.0) as u64);
            SeriesFigures {
                station: key.0,
                quantity: key.1,
                unit,
                coverage: coverage.unwrap_or(0.0),
                count,
                mean,
                min,
                max,
                left_out: stored_count.saturating_sub(count),
                stored_mean,
                reporting_seconds: period.map(|own| own / 1000.0),
            }
        };
        Ok(all.into_iter().map(figures).collect())
    }

    async fn trends(&self, asker: (&App, &Caller), mut selection: Selection) -> Result<Vec<Trend>> {
        // Directions cannot be averaged across stations as numbers.
        selection.quantities.retain(|own| *own != Quantity::WIND_DIRECTION);
        if selection.quantities.is_empty() {
            return Ok(Vec::new());
        }
        let found =
            self.ask(asker, &selection, self.chart_step(), &Statistic::DEFAULT[..3]).await?;
        let trend = |quantity: &Quantity| {
            let is_alike =
                |own: &Series| own.quantity == *quantity && Some(own.unit) == selection.unit;
            let mut steps = Vec::new();
            for (_, Aggregated { start, end, columns }) in
                found.iter().filter(|own| is_alike(&own.0))
            {
                let step = |at: usize| TrendStep {
                    start: start[at],
                    end: end[at],
                    mean: columns[0][at],
                    min: columns[1][at],
                    max: columns[2][at],
                    stations: 1,
                };
                steps.extend(
                    (0..start.len())
                        .map(step)
                        .filter(|own| (own.mean + own.min + own.max).is_finite()),
                );
            }
            join_steps(&mut steps);
            Trend { quantity: quantity.clone(), steps }
        };
        Ok(selection.quantities.iter().map(trend).collect())
    }

    pub(crate) async fn work_out_part(
        &self,
        app: &App,
        caller: &Caller,
        stations: Vec<StationId>,
    ) -> Result<Figures> {
        let (mut part, all) = (Figures::default(), self.selection(app, &stations));
        // Quantities that are asked for together are read from the disk together.
        let mut by_unit = Vec::from_iter(&self.units);
        by_unit.sort_by_key(|own| own.1.name());
        for alike in by_unit.chunk_by(|a, b| a.1 == b.1) {
            let quantities = alike.iter().map(|own| own.0.clone()).collect();
            let selection = Selection { quantities, unit: Some(*alike[0].1), ..all.clone() };
            part.series.extend(self.series((app, caller), &selection).await?);
            part.trends.extend(self.trends((app, caller), selection).await?);
        }
        for record in &self.limits {
            let measuring = app
                .series_of(
                    caller,
                    Selection { quantities: vec![record.limit.quantity.clone()], ..all.clone() },
                )
                .await?;
            let (measuring, mut record) =
                (Vec::from_iter(measuring.into_iter().map(|own| own.station)), record.clone());
            if measuring.is_empty() {
                continue;
            }
            let reach = record.limit.reach(&self.time_zone, self.period());
            let around = Selection {
                quantities: vec![record.limit.quantity.clone()],
                period: reach.clone(),
                shown: Shown::AsStored,
                ..all.clone()
            };
            let mut counts = Vec::new();
            if reach != self.period() {
                counts = self.ask((app, caller), &around, Step::Whole, &[Statistic::Count]).await?;
            }
            record.limit.reference_temperature.get_or_insert(self.reference_temperature);
            let found = app
                .judge_by(
                    caller,
                    record,
                    (measuring, self.period()),
                    self.time_zone.clone(),
                    Listed::Exceeded,
                )
                .await?;
            for own in found.stations {
                let (limit, station): (_, StationId) =
                    (found.limit.id.clone(), own.station.parse()?);
                let exceedance = |own: &crate::JudgedPeriod| Exceedance {
                    limit: limit.clone(),
                    station: station.clone(),
                    start: own.start,
                    end: own.end,
                    value: own.value,
                };
                part.exceedances.extend(own.periods.iter().map(exceedance));
                let [exceeded, met, cannot_tell] =
                    [own.exceeded, own.met, own.cannot_tell].map(|own| own as u64);
                let count = counts
                    .iter()
                    .find(|own| own.0.station == station)
                    .map_or(0, |own| own.1.columns[0][0] as u64);
                part.compliance.push(LimitFigures {
                    limit,
                    station,
                    exceeded,
                    met,
                    cannot_tell,
                    share_above: own.share_above,
                    highest: own.highest,
                    readings: (reach != self.period()).then_some(count),
                });
            }
            self.keep_worst(&mut part.exceedances);
        }
        Ok(part)
    }
}
