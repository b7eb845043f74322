//! Tries a rule on history, with the machine that runs it live.

use std::{collections::BTreeMap, ops::Range};

use alarms::{Episode, Kind, Machine, Rule, Watch, silence};
use jobs::Priority;
use model::{
    Millis, Point, StationId,
    time::{self, DAY, MINUTE},
};
use query::{Page, Selection, Series, Sink};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{SavedRule, listening::patience};
use crate::{
    App, Caller, Error, JobRecord, Permission, Result, Time,
    queue::{Submission, Work},
};

const PAGE_ROWS: usize = 500_000;
const MOST_ALARMS: usize = 1_000_000;
const LISTED: usize = 5000;
/// In a task of a job.
const STATION_DAYS: i64 = 1000;

#[derive(Debug, Clone, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewTrial {
    pub rule: Rule,
    /// 30 days before `to` by default.
    pub from: Option<Time>,
    /// Now by default.
    pub to: Option<Time>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Trial {
    pub from: i64,
    pub to: i64,
    #[serde(flatten)]
    pub total: Tally,
    /// Ten or more is a flood.
    pub most_in_ten_minutes: usize,
    /// Those that it would have rung at.
    #[schema(value_type = BTreeMap<String, Tally>)]
    pub stations: BTreeMap<StationId, Tally>,
    /// The first 5,000.
    pub alarms: Vec<TrialAlarm>,
}

#[derive(Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct Tally {
    pub count: usize,
    /// In alarm, in all and at the longest.
    pub seconds: f64,
    pub longest_seconds: f64,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct TrialAlarm {
    #[schema(value_type = String)]
    pub station: StationId,
    #[serde(flatten)]
    pub episode: Episode,
}

impl Tally {
    fn add(&mut self, episode: &Episode, end: Millis) {
        let seconds = (episode.cleared.unwrap_or(end) - episode.raised) as f64 / 1e3;
        (self.count, self.seconds, self.longest_seconds) =
            (self.count + 1, self.seconds + seconds, self.longest_seconds.max(seconds));
    }
}

enum Run {
    Levels(Box<Machine>),
    /// The times in which the station was not yet overdue.
    Silence(rangemap::RangeSet<Millis>, Millis),
}

/// Takes one station after another.
struct Replay {
    watch: Watch,
    period: Range<Millis>,
    /// For each station: its usual gap or, for a silence, its longest normal wait.
    paces: BTreeMap<StationId, Millis>,
    current: Option<(StationId, Run)>,
    found: Vec<TrialAlarm>,
}

impl Replay {
    fn finish_station(&mut self) {
        let Some((station, run)) = self.current.take() else { return };
        let episodes: Vec<Episode> = match run {
            Run::Levels(machine) => machine.finish().into_iter().map(|own| own.0).collect(),
            Run::Silence(heard, patience) => {
                let nexts = heard.iter().skip(1).map(|own| Some(own.start)).chain([None]);
                let between = |(own, next): (&Range<Millis>, _)| {
                    silence::between(own.end - patience, next, self.period.end, patience)
                };
                heard.iter().zip(nexts).filter_map(between).collect()
            }
        };
        let within = episodes.into_iter().filter(|own| own.period().end > self.period.start);
        self.found.extend(within.map(|episode| TrialAlarm { station: station.clone(), episode }));
    }

    fn count(&self) -> usize {
        self.found.len()
            + match &self.current {
                Some((_, Run::Levels(machine))) => machine.count(),
                Some((_, Run::Silence(heard, _))) => heard.len(),
                None => 0,
            }
    }
}

impl Sink<[Point]> for Replay {
    fn add(&mut self, series: &Series, points: &[Point]) {
        if self.current.as_ref().is_none_or(|own| own.0 != series.station) {
            self.finish_station();
            let (watch, pace) =
                (&self.watch, self.paces.get(&series.station).copied().unwrap_or(MINUTE));
            let run = match watch.rule.kind {
                Kind::Silence => Some(Run::Silence(Default::default(), patience(watch, pace))),
                _ => watch
                    .conversion(series.unit)
                    .map(|own| Run::Levels(Machine::new(&watch.rule, own, pace).into())),
            };
            self.current = run.map(|run| (series.station.clone(), run));
        }
        match &mut self.current {
            Some((_, Run::Levels(machine))) => machine.take(points),
            Some((_, Run::Silence(heard, patience))) => {
                let runs = points.chunk_by(|a, b| b.time - a.time <= *patience);
                heard.extend(runs.map(|run| run[0].time..run[run.len() - 1].time + *patience));
            }
            None => {}
        }
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct TrialWork {
    rule: Rule,
    period: Range<Millis>,
}

fn check_count(alarms: usize) -> Result<()> {
    let cause = || {
        Error::TooLarge(format!(
            "it would ring over {MOST_ALARMS} times; give it a deadband or a delay"
        ))
    };
    (alarms <= MOST_ALARMS).then_some(()).ok_or_else(cause)
}

impl TrialWork {
    pub fn sum_up(&self, parts: Vec<Vec<TrialAlarm>>) -> Result<Trial> {
        let end = self.period.end;
        let (mut alarms, mut total, mut stations) = (
            Vec::from_iter(parts.into_iter().flatten()),
            Tally::default(),
            BTreeMap::<_, Tally>::new(),
        );
        check_count(alarms.len())?;
        alarms.sort_by(|a, b| (a.episode.raised, &a.station).cmp(&(b.episode.raised, &b.station)));
        for TrialAlarm { station, episode } in &alarms {
            total.add(episode, end);
            stations.entry(station.clone()).or_default().add(episode, end);
        }
        let following = |at: usize| {
            alarms[at..]
                .partition_point(|own| own.episode.raised < alarms[at].episode.raised + 10 * MINUTE)
        };
        let most_in_ten_minutes = (0..alarms.len()).map(following).max().unwrap_or(0);
        alarms.truncate(LISTED);
        Ok(Trial { from: self.period.start, to: end, total, most_in_ten_minutes, stations, alarms })
    }
}

impl App {
    /// With its stations, which are empty for all.
    async fn settle_trial(
        &self,
        caller: &Caller,
        NewTrial { rule, from, to }: NewTrial,
    ) -> Result<(TrialWork, Vec<StationId>)> {
        caller.require_somewhere(Permission::Read)?;
        let rule = self.settle_rule(caller, rule).await?;
        let end = to.map_or(Millis::MAX, |own| own.0).min(time::now());
        let period = from.map_or(end - 30 * DAY, |own| own.0)..end;
        if period.is_empty() {
            return Err(Error::Invalid("`from` must be in the past, and before `to`".into()));
        }
        let stations = self
            .stations_of(&rule)
            .into_iter()
            .flatten()
            .filter(|own| caller.reaches(own))
            .collect();
        Ok((TrialWork { rule, period }, stations))
    }

    /// It changes nothing.
    pub async fn try_rule(&self, caller: &Caller, new: NewTrial) -> Result<Trial> {
        let (work, stations) = self.settle_trial(caller, new).await?;
        work.sum_up(vec![self.replay_rule(caller, &work, stations).await?])
    }

    pub async fn queue_trial(
        &self,
        caller: &Caller,
        new: NewTrial,
        priority: Priority,
    ) -> Result<JobRecord> {
        let (work, named) = self.settle_trial(caller, new).await?;
        let (stations, quantities) = (named.clone(), work.rule.quantity.iter().cloned().collect());
        let series =
            self.series_of(caller, Selection { stations, quantities, ..self.select_all() }).await?;
        let size = STATION_DAYS / ((work.period.end - work.period.start) / DAY + 1);
        let tasks = self.split(series.into_iter().map(|own| own.station), size as usize);
        self.submit(
            caller,
            Submission {
                named,
                tasks,
                ..Submission::new(work.rule.name.clone(), priority, Work::RuleTrial(work))
            },
        )
        .await
    }

    pub(crate) async fn replay_rule(
        &self,
        caller: &Caller,
        TrialWork { rule, period }: &TrialWork,
        stations: Vec<StationId>,
    ) -> Result<Vec<TrialAlarm>> {
        let (watch, end) =
            (self.watch("", &SavedRule { rule: rule.clone(), revision: 0 }), period.end);
        let (quantities, earlier) =
            (watch.rule.quantity.iter().cloned().collect(), period.start - watch.rule.reach());
        let selection =
            Selection { stations, quantities, period: earlier..end, ..self.select_all() };
        let (_seat, newest) =
            (self.analysis_seat().await?, self.newest(caller, selection.clone()).await?);
        let series = Vec::from_iter(newest.iter().map(|own| &own.0));
        let paces = match watch.rule.kind {
            Kind::Silence => self.longest_normal_waits(caller, &series, earlier..end).await?,
            _ => self
                .ingest
                .usual_gaps(&series, end - 1..end)
                .await?
                .into_iter()
                .map(|own| own.unwrap_or(MINUTE))
                .collect(),
        };
        let mut paces = Vec::from_iter(series.iter().map(|own| own.station.clone()).zip(paces));
        // A station's quickest series sets its pace, and the last entry stands.
        paces.sort_by_key(|own| std::cmp::Reverse(own.1));
        let mut replay = Replay {
            watch,
            period: period.clone(),
            paces: paces.into_iter().collect(),
            current: None,
            found: Vec::new(),
        };
        let mut start = None;
        loop {
            (replay, start) = self
                .readings(caller, selection.clone(), Page { start, rows: PAGE_ROWS }, replay)
                .await?;
            check_count(replay.count())?;
            if start.is_none() {
                break;
            }
        }
        replay.finish_station();

        Ok(replay.found)
    }
}
