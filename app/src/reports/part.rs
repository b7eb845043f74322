//! A task's part of a report: the figures of its own stations.

use std::collections::BTreeMap;

use model::{Quantity, StationId};
use query::{Aggregated, Grouping, Ingredient, Selection, Series, Shown, Statistic, Step};

use super::{
    Terms,
    figures::{Exceedance, Figures, LimitFigures, SeriesFigures, Trend, TrendStep, join_steps},
};
use crate::{App, Caller, Listed, Result};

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

    async fn add_quantity(
        &self,
        app: &App,
        caller: &Caller,
        selection: Selection,
        part: &mut Figures,
    ) -> Result<()> {
        let ask = async |step, statistics: &[Statistic], shown| {
            let (grouping, selection) = (
                Grouping::new(step, self.time_zone.clone(), statistics),
                Selection { shown, ..selection.clone() },
            );
            app.all_aggregates(caller, &selection, &grouping, Vec::<(Series, Aggregated)>::new())
                .await
        };
        let whole = ask(Step::Whole, &Statistic::DEFAULT, Shown::Corrected).await?;
        let stored = ask(
            Step::Whole,
            &[
                Statistic::Count,
                Statistic::Mean,
                Statistic::Ingredient(Ingredient::ReportingPeriod),
                Statistic::Coverage,
            ],
            Shown::AsStored,
        )
        .await?;
        let by_station = |all: Vec<(Series, Aggregated)>| {
            BTreeMap::from_iter(all.into_iter().map(|own| (own.0.station, own.1.columns)))
        };
        let (whole, stored) = (by_station(whole), by_station(stored));
        for Series { station, quantity, unit } in app.series_of(caller, selection.clone()).await? {
            let figure =
                |at: usize| whole.get(&station).map(|own| own[at][0]).filter(|own| own.is_finite());
            let [mean, min, max, count, coverage] = [0, 1, 2, 3, 4].map(figure);
            let (count, all) = (
                count.unwrap_or(0.0) as u64,
                stored.get(&station).map_or(0, |own| own[0][0] as u64),
            );
            let (coverage, left_out) = (coverage.unwrap_or(0.0), all.saturating_sub(count));
            let [stored_mean, period] = [1, 2]
                .map(|at| stored.get(&station).map(|own| own[at][0]).filter(|own| own.is_finite()));
            part.series.push(SeriesFigures {
                station,
                quantity,
                unit,
                coverage,
                count,
                mean,
                min,
                max,
                left_out,
                stored_mean,
                reporting_seconds: period.map(|own| own / 1000.0),
            });
        }
        // Directions cannot be averaged across stations as numbers.
        let quantity = selection.quantities[0].clone();
        if quantity != Quantity::WIND_DIRECTION {
            let found = ask(self.chart_step(), &Statistic::DEFAULT[..3], Shown::Corrected).await?;
            let mut steps = Vec::new();
            for (_, Aggregated { start, end, columns }) in
                found.iter().filter(|own| Some(own.0.unit) == selection.unit)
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
            part.trends.push(Trend { quantity, steps });
        }
        Ok(())
    }

    pub(crate) async fn work_out_part(
        &self,
        app: &App,
        caller: &Caller,
        stations: Vec<StationId>,
    ) -> Result<Figures> {
        let (mut part, all) = (Figures::default(), self.selection(app, &stations));
        for (quantity, &unit) in &self.units {
            self.add_quantity(
                app,
                caller,
                Selection { quantities: vec![quantity.clone()], unit: Some(unit), ..all.clone() },
                &mut part,
            )
            .await?;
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
            let grouping = Grouping::new(Step::Whole, self.time_zone.clone(), &[Statistic::Count]);
            let mut counts = Vec::<(Series, Aggregated)>::new();
            if reach != self.period() {
                counts = app.all_aggregates(caller, &around, &grouping, counts).await?;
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
