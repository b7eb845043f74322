//! Whether the site caused a complaint, with the evidence both ways.

use analysis::{
    plume::{Air, LIGHTEST_WIND, Path, Release, Spot},
    statistics::{Estimate, mean, median},
    wind::turn,
};
use model::{Millis, Quantity, Unit, decimal::amount, time::MINUTE};
use serde::Serialize;
use utoipa::ToSchema;

use super::{Complaint, EventFinding, EventQuestion, RankedSource, event::Fitted, field::Field};
use crate::{App, Caller, Result, Time};

/// People are slow to call, and gas takes time to travel.
const BEFORE: Millis = 45 * MINUTE;
const AFTER: Millis = 15 * MINUTE;
const UPWIND_DEGREES: f64 = 30.0;
const LISTED_STATIONS: usize = 8;
const NOSE_HEIGHT: f64 = 1.5;
/// mg/m³: the World Health Organization's guideline against the smell of H₂S.
const H2S_SMELLS_AT: f64 = 0.007;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Weight {
    For,
    Against,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct Evidence {
    pub weight: Weight,
    pub text: String,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct Candidate {
    pub source: RankedSource,
    pub metres: f64,
    /// The share of the time for which the wind blew from it to the place, within 30°.
    pub upwind_share: f64,
    /// The highest that its plume came to at the place, by the model.
    pub concentration: Option<Estimate>,
    #[serde(skip)]
    spot: Spot,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct StationUpwind {
    pub station: String,
    pub metres: f64,
    pub mean: f64,
    /// Of its steps' means.
    pub highest: f64,
    /// Whether that is well above the other stations'.
    pub is_raised: bool,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct ComplaintFinding {
    pub complaint: Complaint,
    /// The first of `candidates` is the likely source, unless this says why none can be named.
    pub cannot_tell: Option<String>,
    pub candidates: Vec<Candidate>,
    /// For and against the first of them.
    pub evidence: Vec<Evidence>,
    /// The nearest first.
    pub upwind_stations: Vec<StationUpwind>,
    /// The middle of all stations' means.
    pub background: Option<f64>,
    /// Of the 45 minutes before and the 15 after. It has the wind, the unit and the assumptions.
    pub event: EventFinding,
}

struct Scene<'a> {
    field: &'a Field,
    place: Spot,
    veer: f64,
    /// With that veer.
    airs: Vec<Air>,
    /// The nearest to the place first.
    stations: Vec<(Spot, StationUpwind)>,
}

fn short(value: f64, unit: Unit) -> String {
    amount(format!("{value:.1e}").parse().unwrap_or(value), unit)
}

impl Candidate {
    fn brought(&self) -> f64 {
        self.concentration.filter(|_| self.upwind_share > 0.0).map_or(0.0, |own| own.value)
    }
}

impl<'a> Scene<'a> {
    fn new(field: &'a Field, complaint: &Complaint, veer: f64) -> Self {
        let place = field.origin.spot(complaint.position(), NOSE_HEIGHT);
        let airs = (0..field.wind_steps.count)
            .filter_map(|at| field.air(at))
            .filter(|own| own.speed >= LIGHTEST_WIND);
        let airs =
            airs.map(|own| Air { from: (own.from + veer).rem_euclid(360.0), ..own }).collect();
        let mut stations = Vec::from_iter(field.stations.iter().zip(&field.readings).filter_map(
            |(own, readings)| {
                let (known, spot) =
                    (readings.iter().copied().filter(|own| own.is_finite()), field.spot(own));
                let (highest, metres) =
                    (known.clone().reduce(f64::max)?, place.metres_to(&spot).round());
                Some((
                    spot,
                    StationUpwind {
                        station: own.id.to_string(),
                        metres,
                        mean: mean(known),
                        highest,
                        is_raised: false,
                    },
                ))
            },
        ));
        let usual = median(stations.iter().map(|own| own.1.highest));
        let scatter = median(stations.iter().map(|own| (own.1.highest - usual).abs()));
        stations.iter_mut().for_each(|own| {
            own.1.is_raised = own.1.highest > usual + (4.5 * scatter).max(0.2 * usual.abs())
        });
        stations.sort_by(|a, b| a.1.metres.total_cmp(&b.1.metres));
        Self { field, place, veer, airs, stations }
    }

    /// The share of the time for which the wind blew from one to the other.
    fn blew(&self, from: &Spot, to: &Spot) -> f64 {
        let is_along = |air: &&Air| turn(air.from, to.bearing_to(from)).abs() <= UPWIND_DEGREES;
        self.airs.iter().filter(is_along).count() as f64 / self.airs.len().max(1) as f64
    }

    fn candidate(
        &self,
        (source, release, rate): (RankedSource, Release, Option<Estimate>),
    ) -> Candidate {
        let path = Path::new(&release, &self.place);
        let parts = (self.field.steps.length / self.field.wind_steps.length) as usize;
        let in_steps =
            self.airs.chunks(parts).map(|own| mean(own.iter().map(|air| path.dilution(air))));
        let dilution = in_steps.fold(0.0, f64::max);
        Candidate {
            source,
            metres: release.spot.metres_to(&self.place).round(),
            upwind_share: self.blew(&release.spot, &self.place),
            concentration: rate.map(|own| own.times(1e3 * dilution)),
            spot: release.spot,
        }
    }

    fn evidence(&self, lead: &Candidate, others: &[Candidate], gas: &Quantity) -> Vec<Evidence> {
        let (mut all, unit) = (Vec::new(), self.field.unit);
        let mut note = |is_for, text: String| {
            all.push(Evidence { weight: if is_for { Weight::For } else { Weight::Against }, text })
        };
        match (100.0 * lead.upwind_share).round() {
            0.0 => note(false, "The wind never blew from it toward the place.".into()),
            percent => note(
                true,
                format!("The wind blew from it toward the place for {percent}% of the time."),
            ),
        }
        let count = |is_meant: &dyn Fn(&Spot) -> bool| {
            let meant = self.stations.iter().filter(|own| is_meant(&own.0));
            (meant.clone().filter(|own| own.1.is_raised).count(), meant.count())
        };
        match count(&|own| self.blew(&lead.spot, own) > 0.0) {
            (_, 0) => note(false, "No working station stood downwind of it.".into()),
            (raised, all) => note(
                raised > 0,
                format!("Stations downwind of it that read more than the rest: {raised} of {all}."),
            ),
        }
        match count(&|own| self.blew(own, &lead.spot) >= 0.5) {
            (_, 0) => note(
                false,
                "No working station stood upwind of it, so the gas may have come from further off."
                    .into(),
            ),
            (raised, all) => note(
                raised == 0,
                format!("Stations upwind of it that read more than the rest: {raised} of {all}."),
            ),
        }
        if self.veer.abs() >= 10.0 {
            note(
                false,
                format!(
                    "The plumes fit only with the wind turned by {}° from what the vanes said.",
                    self.veer.abs()
                ),
            );
        }
        if let Some(own) =
            lead.concentration.filter(|_| *gas == Quantity::H2S && lead.upwind_share > 0.0)
        {
            let (value, smell) = (short(own.value, unit), short(H2S_SMELLS_AT, unit));
            match own.value >= H2S_SMELLS_AT {
                true => note(
                    true,
                    format!(
                        "Its plume came to about {value} at the place, and people mind the smell from {smell}."
                    ),
                ),
                false => note(
                    false,
                    format!(
                        "Its plume came to only about {value} at the place, and people mind the smell from {smell}."
                    ),
                ),
            }
        }
        for own in others.iter().filter(|own| own.brought() > lead.brought() / 10.0) {
            note(
                false,
                format!("Another source was upwind and giving off gas: {}.", own.source.name),
            );
        }
        if 2 * self.airs.len()
            < (0..self.field.wind_steps.count).filter_map(|at| self.field.air(at)).count()
        {
            note(false, "For most of the time the wind was too light to follow.".into());
        }
        all
    }
}

fn weigh(
    complaint: Complaint,
    event: EventFinding,
    fitted: Fitted,
    field: &Field,
) -> ComplaintFinding {
    let scene = Scene::new(field, &complaint, event.veer);
    let mut candidates = Vec::from_iter(fitted.into_iter().map(|own| scene.candidate(own)));
    candidates.sort_by(|a, b| {
        b.brought().total_cmp(&a.brought()).then(b.upwind_share.total_cmp(&a.upwind_share))
    });
    let cannot_tell = match &candidates[..] {
        _ if scene.stations.is_empty() => Some(
            "No station within 20 km read this gas then. Are the latitude and the longitude right?",
        ),
        _ if scene.airs.is_empty() => Some("The wind was too light for a plume, or was not read."),
        [] => Some(event.cannot_tell.as_deref().unwrap_or_default()),
        [lead, ..] if lead.upwind_share == 0.0 => {
            Some("None of the site's known sources was upwind of the place.")
        }
        _ if event.cannot_tell.is_some() => event.cannot_tell.as_deref(),
        [lead, ..] if lead.brought() == 0.0 || !lead.source.is_needed => {
            Some("A source was upwind, but the stations do not show that it gave off gas.")
        }
        [lead, next, ..] if next.brought() > lead.brought() / 2.0 => {
            Some("Several sources brought about as much gas to the place.")
        }
        _ => None,
    };
    let weighed = candidates.split_first().filter(|_| !scene.airs.is_empty());
    let evidence = weighed
        .map(|(lead, others)| scene.evidence(lead, others, &complaint.quantity))
        .unwrap_or_default();
    let background =
        Some(median(scene.stations.iter().map(|own| own.1.mean))).filter(|own| own.is_finite());
    let is_upwind =
        Vec::from_iter(scene.stations.iter().map(|own| scene.blew(&own.0, &scene.place) >= 0.25));
    let upwind = scene.stations.into_iter().zip(is_upwind).filter(|own| own.1).map(|own| own.0.1);
    let (cannot_tell, upwind_stations) =
        (cannot_tell.map(Into::into), upwind.take(LISTED_STATIONS).collect());
    ComplaintFinding {
        complaint,
        cannot_tell,
        candidates,
        evidence,
        upwind_stations,
        background,
        event,
    }
}

impl App {
    pub async fn look_into_complaint(&self, caller: &Caller, id: &str) -> Result<ComplaintFinding> {
        let complaint: Complaint = self.entry(caller, id)?;
        let (from, to) = (Time(complaint.time.0 - BEFORE), Time(complaint.time.0 + AFTER));
        let question =
            EventQuestion { quantity: complaint.quantity.clone(), from, to, stability: None };
        let _seat = self.analysis_seat().await?;
        let (event, fitted, field) =
            self.explain_near(caller, &question, complaint.position()).await?;
        Ok(weigh(complaint, event, fitted, &field))
    }
}
