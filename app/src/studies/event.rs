//! Where the gas of one event came from, and how much of it there was.

use std::ops::Range;

use analysis::{
    plume::Release,
    sources::{Doubt, Finding, LEAST_EXPLAINED, Survey},
    statistics::Estimate,
    wind::Stability,
};
use model::{
    Invalid, Millis, Quantity, Unit,
    decimal::to_step,
    time::{DAY, HOUR, MINUTE},
};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{
    field::{Field, check_gas},
    texts,
};
use crate::{App, Caller, MeanWind, Position, Result, Time, compute};

pub const LONGEST_AT_ONCE: Millis = DAY + HOUR;
const LONGEST: Millis = 92 * DAY;
/// Samples that the search for an unknown source looks at, for a request and for a job.
const EFFORT: [usize; 2] = [2400, 60_000];
/// Of the likeliest cell's chance. Cells with less are not listed.
const FAINTEST_CELL: f64 = 0.02;

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct EventQuestion {
    #[schema(value_type = String)]
    pub quantity: Quantity,
    pub from: Time,
    pub to: Time,
    /// Pasquill's class. By default it follows the sun and the wind; under heavy cloud it is D.
    pub stability: Option<Stability>,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct RankedSource {
    /// Null for the unknown one.
    pub id: Option<String>,
    pub name: String,
    pub latitude: f64,
    pub longitude: f64,
    /// Of the gas that the stations read above the background.
    pub share: f64,
    /// Null if the readings are explained as well without it, or the gas has no known mass.
    pub grams_per_second: Option<Estimate>,
    /// Whether no other source could stand in for it.
    pub is_needed: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct UnknownSource {
    /// Whether it explains much that the known sources do not. It is then among `sources`.
    pub is_needed: bool,
    pub latitude: f64,
    pub longitude: f64,
    /// Metres around that place, which hold 90% of the chance.
    pub radius: f64,
    /// Metres.
    pub cell_width: f64,
    /// The latitude, longitude and chance of the likelier cells.
    pub cells: Vec<[f64; 3]>,
}

/// Means above the background.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct StationExcess {
    pub station: String,
    pub measured: f64,
    pub modelled: f64,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct EventFinding {
    pub question: EventQuestion,
    /// The first of `sources` is the likely one, unless this says why none can be named.
    pub cannot_tell: Option<String>,
    /// The greatest share first.
    pub sources: Vec<RankedSource>,
    /// Where one more source would fit best.
    pub unknown: Option<UnknownSource>,
    /// The share of the readings' variation that the plumes account for.
    pub explained: f64,
    pub wind: MeanWind,
    /// Degrees that were added to the vanes' direction, for the best fit.
    pub veer: f64,
    pub step_seconds: i64,
    /// The share of the steps that had readings and a wind of 1 m/s or more.
    pub usable: f64,
    #[schema(value_type = String)]
    pub unit: Unit,
    pub stations: Vec<StationExcess>,
    pub assumptions: Vec<String>,
}

pub const ASSUMPTIONS: [&str; 4] = [
    "Each source gives off gas at a steady rate, into a Gaussian plume over flat ground. Buildings and hills are not modelled.",
    "Winds under 1 m/s are left out. Unless a class is chosen, the air's mixing follows the sun and the wind under a mostly clear sky.",
    "Rates are estimates, not measurements. Their 90% intervals allow for the model's own error, of about a factor of 2.",
    "An unknown source is taken to be 2 m high. The stations' readings are taken as right, so invalidate a faulty sensor first.",
];

fn in_words(doubt: Doubt) -> &'static str {
    match doubt {
        Doubt::TooFewStations => "Fewer than 3 stations that have a position read this gas then.",
        Doubt::TooLittleWind => {
            "It needs 4 readings or steps with a wind of 1 m/s or more. Try a longer period."
        }
        Doubt::NoPlume => "No plume stands out in the readings.",
        Doubt::Everywhere => "All stations rose together, as when gas comes from far off the site.",
        Doubt::Ambiguous => "Several sources explain the readings equally well.",
        Doubt::OneStation => {
            "Nearly all of the gas was at one station, and a fault of its sensor would look the same."
        }
    }
}

impl EventQuestion {
    pub(super) fn check(&self) -> Result<Range<Millis>, Invalid> {
        check_gas(&self.quantity)?;
        let period = self.from.0..self.to.0;
        let wrong = || Invalid("an event ends after it starts, and within 92 days".into());
        (1..=LONGEST).contains(&(period.end - period.start)).then_some(period).ok_or_else(wrong)
    }
}

fn station_excess(field: &Field, survey: &Survey, expected: Option<&[f64]>) -> Vec<StationExcess> {
    let mut sums = vec![[0.0; 3]; field.stations.len()];
    for (at, &(_, station)) in survey.samples.iter().enumerate() {
        let own = [survey.excess[at], expected.map_or(0.0, |own| own[at]), 1e-3];
        sums[station as usize].iter_mut().zip(own).for_each(|(sum, own)| *sum += own);
    }
    let read = field.stations.iter().zip(sums).filter(|own| own.1[2] > 0.0);
    let mut all = Vec::from_iter(read.map(|(own, [measured, modelled, count])| StationExcess {
        station: own.id.to_string(),
        measured: measured / count,
        modelled: modelled / count,
    }));
    all.sort_by(|a, b| b.measured.total_cmp(&a.measured));
    all
}

fn place_of(field: &Field, east: f64, north: f64) -> [f64; 2] {
    let Position { latitude, longitude } = field.origin.moved(east, north);
    [latitude, longitude].map(|own| to_step(own, 1e-6))
}

/// Each with what the model knows of it, and its rate in the field's unit.
pub type Fitted = Vec<(RankedSource, Release, Option<Estimate>)>;

fn ranked(field: &Field, found: Option<&Finding>) -> Fitted {
    let known = field
        .sources
        .iter()
        .map(|(id, own)| (Some(id.clone()), own.name.clone(), [own.latitude, own.longitude]));
    let suspect = found.filter(|own| own.needs_suspect).map(|own| own.suspect.release);
    let unknown = suspect.map(|own| {
        (None, "An unknown source".into(), place_of(field, own.spot.east, own.spot.north))
    });
    let sources = known.chain(unknown).zip(field.releases().into_iter().chain(suspect)).enumerate();
    let mut all =
        Vec::from_iter(sources.map(|(at, ((id, name, [latitude, longitude]), release))| {
            let part = found
                .filter(|own| own.fit.explained >= LEAST_EXPLAINED)
                .map(|own| &own.fit.parts[at]);
            let (share, rate) = (part.map_or(0.0, |own| own.share), part.and_then(|own| own.rate));
            let is_needed = part.is_some_and(|own| own.is_needed);
            let grams_per_second = rate.filter(|_| field.has_mass());
            (
                RankedSource { id, name, latitude, longitude, share, grams_per_second, is_needed },
                release,
                rate,
            )
        }));
    all.sort_by(|a, b| b.0.share.total_cmp(&a.0.share));
    all
}

fn explain(question: EventQuestion, field: &Field, effort: usize) -> (EventFinding, Fitted) {
    let survey = field.survey(0..field.steps.count);
    let outcome = survey.explain(&field.releases(), effort);
    let (found, fitted) = (outcome.as_ref().ok(), ranked(field, outcome.as_ref().ok()));
    let doubt = outcome.as_ref().map_or_else(|&doubt| Some(doubt), |own| own.likeliest.err());
    let unknown = found.filter(|_| !matches!(doubt, Some(Doubt::NoPlume | Doubt::Everywhere))).map(
        |Finding { suspect, needs_suspect, .. }| {
            let [latitude, longitude] =
                place_of(field, suspect.release.spot.east, suspect.release.spot.north);
            let faintest =
                FAINTEST_CELL * suspect.cells.iter().map(|own| own.chance).fold(0.0, f64::max);
            let cells = suspect.cells.iter().filter(|own| own.chance >= faintest).map(|own| {
                let [latitude, longitude] = place_of(field, own.east, own.north);
                [latitude, longitude, own.chance]
            });
            let (radius, cell_width) = (suspect.radius.ceil(), suspect.cell_width);
            UnknownSource {
                is_needed: *needs_suspect,
                latitude,
                longitude,
                radius,
                cell_width,
                cells: cells.collect(),
            }
        },
    );
    let finding = EventFinding {
        question,
        cannot_tell: doubt.map(|own| in_words(own).into()),
        sources: fitted.iter().map(|own| own.0.clone()).collect(),
        unknown,
        explained: found.map_or(0.0, |own| own.fit.explained),
        wind: field.winds.mean(),
        veer: found.map_or(0.0, |own| own.fit.veer),
        step_seconds: field.steps.length / 1000,
        usable: survey.slices.len() as f64 / field.steps.count.max(1) as f64,
        unit: field.unit,
        stations: station_excess(field, &survey, found.map(|own| &own.fit.expected[..])),
        assumptions: texts(&ASSUMPTIONS),
    };
    (finding, fitted)
}

impl App {
    /// Of the station that read the most.
    async fn centre_of_event(
        &self,
        caller: &Caller,
        gas: &Quantity,
        period: &Range<Millis>,
    ) -> Result<Option<Position>> {
        let placed = self.placed_stations(caller, gas, period).await?;
        let means =
            self.means(caller, (Vec::new(), period), gas, Some(Unit::MilligramsPerM3)).await?;
        let read =
            placed.into_iter().filter_map(|(own, position)| Some((*means.get(&own.id)?, position)));
        Ok(read.max_by(|a, b| a.0.total_cmp(&b.0)).map(|own| own.1))
    }

    pub(super) async fn explain_near(
        &self,
        caller: &Caller,
        question: &EventQuestion,
        near: Position,
    ) -> Result<(EventFinding, Fitted, Field)> {
        let (period, question) = (question.check()?, question.clone());
        let shortest = match period.end - period.start {
            length if length < 20 * MINUTE => MINUTE,
            ..=LONGEST_AT_ONCE => 5 * MINUTE,
            _ => HOUR,
        };
        let mut field = self.field(caller, &question.quantity, (&period, shortest), near).await?;
        field.stability = question.stability;
        let effort = EFFORT[usize::from(period.end - period.start > LONGEST_AT_ONCE)];
        Ok(compute(move || {
            let (finding, fitted) = explain(question, &field, effort);
            (finding, fitted, field)
        })
        .await?)
    }

    pub(super) async fn explain_event(
        &self,
        caller: &Caller,
        question: &EventQuestion,
    ) -> Result<(EventFinding, Fitted, Field)> {
        let centre = self.centre_of_event(caller, &question.quantity, &question.check()?).await?;
        let a_source =
            || self.register().records.entries.sources.values().next().map(|own| own.position());
        let near = centre.or_else(a_source).unwrap_or(Position { latitude: 0.0, longitude: 0.0 });
        self.explain_near(caller, question, near).await
    }
}
