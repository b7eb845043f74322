//! Joins the tasks' parts of a report, and adds what is of the whole site.

use std::collections::BTreeMap;

use alarms::State;
use model::Millis;
use query::Selection;

use super::{
    Terms,
    figures::{Correction, Figures, LISTED, ListedAlarm, RuleFigures, Trend, join_steps},
};
use crate::{AlarmQuery, AlarmRecord, App, Caller, Error, LIST_PAGE, OverlayKind, Result, Wind};

const MOST_ALARMS: usize = 200_000;

impl Terms {
    async fn alarms(&self, app: &App, caller: &Caller) -> Result<(Vec<AlarmRecord>, Option<Wind>)> {
        if let Some(id) = self.incident {
            let mut incident = app.incident(caller, id).await?;
            incident
                .alarms
                .retain(|own| own.alarm.stations().any(|own| self.stations.contains(own)));
            // Whoever may read the report's stations may read the report.
            incident.wind.iter_mut().for_each(|own| own.upwind.clear());
            return Ok((incident.alarms, incident.wind));
        }
        let (mut all, mut before) = (Vec::new(), None);
        loop {
            let page = app
                .alarms(
                    caller,
                    AlarmQuery {
                        selection: self.selection(app, &self.stations),
                        rule: None,
                        before,
                    },
                )
                .await?;
            before =
                page.last().map(|own| own.alarm.id).filter(|_| page.len() == LIST_PAGE as usize);
            all.extend(page);
            match before {
                Some(_) if all.len() > MOST_ALARMS => {
                    return Err(Error::TooLarge(format!("a report may hold {MOST_ALARMS} alarms")));
                }
                Some(_) => {}
                None => return Ok((all, None)),
            }
        }
    }

    fn add_alarms(&self, mut alarms: Vec<AlarmRecord>, figures: &mut Figures) {
        alarms.retain(|own| own.state != State::Withdrawn && own.alarm.episode.onset < self.to);
        alarms.sort_by_key(|own| (own.alarm.episode.onset, own.alarm.id));
        let mut rules = BTreeMap::new();
        for AlarmRecord { alarm, .. } in &alarms {
            let (rule, name, severity) = (alarm.rule.clone(), alarm.name.clone(), alarm.severity);
            let own = rules.entry(rule.clone()).or_insert(RuleFigures {
                rule,
                name,
                severity,
                alarms: 0,
                minutes: 0.0,
            });
            let length = alarm.episode.cleared.unwrap_or(Millis::MAX).min(self.to)
                - alarm.episode.raised.max(self.from);
            (own.alarms, own.minutes) =
                (own.alarms + 1, own.minutes + length.max(0) as f64 / 60_000.0);
        }
        figures.rules = rules.into_values().collect();
        figures.rules.sort_by_key(|own| std::cmp::Reverse(own.severity));
        let listed = |AlarmRecord { alarm, place, .. }| {
            let notes = alarm
                .notes
                .iter()
                .map(|own| format!("{}: {}", own.by, own.text).trim_end_matches(": ").into())
                .collect();
            let (onset, cleared, peak) =
                (alarm.episode.onset, alarm.episode.cleared, alarm.episode.peak);
            ListedAlarm { name: alarm.name, place, onset, cleared, peak, unit: alarm.unit, notes }
        };
        figures.alarms = alarms.into_iter().take(LISTED).map(listed).collect();
    }

    pub(super) fn corrections(&self, app: &App, caller: &Caller) -> Result<Vec<Correction>> {
        let (mut corrections, mut before) = (Vec::new(), None);
        let std::ops::Range { start, end } = self.reach();
        let selection = Selection { period: start..end, ..self.selection(app, &self.stations) };
        while let page = app.overlays(caller, selection.clone(), None, before)?
            && let Some(last) = page.last()
        {
            before = Some(last.overlay.id);
            for crate::OverlayRecord { overlay, mut applies } in page {
                applies.retain(|own| own.from < end && own.to.is_none_or(|to| to > start));
                applies
                    .retain(|own| self.stations.is_empty() || self.stations.contains(&own.station));
                let (from, to) = (
                    applies.iter().map(|own| own.from).min(),
                    applies.iter().map(|own| own.to.unwrap_or(end)).max(),
                );
                let Some((from, to)) =
                    from.zip(to).filter(|_| overlay.kind != OverlayKind::Confirmation)
                else {
                    continue;
                };
                let stations = std::collections::BTreeSet::from_iter(
                    applies.into_iter().map(|own| own.station),
                )
                .into_iter()
                .collect();
                let (id, kind, quantity, formula) = (
                    overlay.id,
                    overlay.kind,
                    overlay.quantity,
                    overlay.calibration.and_then(|own| own.formula()),
                );
                let (by, reason) = (overlay.entered.by, overlay.entered.reason);
                corrections.push(Correction {
                    id,
                    kind,
                    stations,
                    quantity,
                    from: from.max(start),
                    to: to.min(end),
                    formula,
                    by,
                    reason,
                });
            }
        }
        corrections.sort_by_key(|own| (own.from, own.id));
        Ok(corrections)
    }

    pub(super) async fn merge(
        &self,
        app: &App,
        caller: &Caller,
        parts: Vec<Figures>,
    ) -> Result<Figures> {
        let (mut all, mut trends) = (Figures::default(), BTreeMap::<_, Vec<_>>::new());
        for part in parts {
            all.series.extend(part.series);
            all.compliance.extend(part.compliance);
            all.exceedances.extend(part.exceedances);
            part.trends
                .into_iter()
                .for_each(|own| trends.entry(own.quantity).or_default().extend(own.steps));
        }
        all.series.sort_by(|a, b| (&a.quantity, &a.station).cmp(&(&b.quantity, &b.station)));
        all.compliance.sort_by(|a, b| (&a.limit, &a.station).cmp(&(&b.limit, &b.station)));
        self.keep_worst(&mut all.exceedances);
        trends.values_mut().for_each(join_steps);
        all.trends =
            trends.into_iter().map(|(quantity, steps)| Trend { quantity, steps }).collect();
        let (alarms, wind) = self.alarms(app, caller).await?;
        self.add_alarms(alarms, &mut all);
        let stations = app
            .stations(caller)?
            .into_iter()
            .filter(|own| self.stations.is_empty() || self.stations.contains(&own.id));
        let names = stations.map(|own| (own.id.clone(), own.name().into())).collect();
        Ok(Figures {
            names,
            units: self.units.clone(),
            wind,
            corrections: self.corrections(app, caller)?,
            ..all
        })
    }
}
