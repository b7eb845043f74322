//! One alarm, from its first reading until nobody need look at it.

use model::{Millis, Quantity, StationId, Unit};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use utoipa::ToSchema;

use crate::{Episode, Kind, Severity, Watch};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Alarm {
    /// It follows from what it was first found with, so two owners that find it name it alike.
    pub id: i64,
    /// The rule's id. The next fields are the rule's, as they were.
    pub rule: String,
    pub name: String,
    pub kind: Kind,
    pub severity: Severity,
    pub above: Option<f64>,
    pub below: Option<f64>,
    #[schema(value_type = Option<String>)]
    pub unit: Option<Unit>,
    #[schema(value_type = Option<String>)]
    pub quantity: Option<Quantity>,
    pub latching: bool,
    /// Null for the silence of a whole gateway.
    #[schema(value_type = Option<String>)]
    pub station: Option<StationId>,
    /// That gateway or token, and the stations that came through it.
    pub gateway: Option<String>,
    #[schema(value_type = Vec<String>)]
    pub gateway_stations: Vec<StationId>,
    #[serde(flatten)]
    pub episode: Episode,
    pub arrival: Arrival,
    /// When the server came to know of it.
    pub learned: i64,
    /// When later readings or corrections last changed a past event.
    pub revised: Option<i64>,
    /// When they showed that it never was, or joined it to another.
    pub withdrawn: Option<i64>,
    /// A change to its rule or its group ended it, and not the readings.
    pub is_ended_by_rule: bool,
    /// The first is its acknowledgement.
    pub notes: Vec<Note>,
    /// Null for its first moments.
    pub incident: Option<i64>,
    pub notified: Option<i64>,
    pub escalated: Option<i64>,
    #[serde(default, skip_serializing_if = "Books::is_blank")]
    #[schema(ignore, value_type = Object)]
    pub books: Books,
}

/// A rule at a place.
pub type Subject<'a> = (&'a str, &'a Option<StationId>, &'a Option<String>);

/// What only the server needs.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Books {
    /// The rule's.
    pub revision: Millis,
    /// Of the newest commit that its episode rests on, which fences a former owner.
    pub sequence: i64,
    /// It was going on where its review stopped, at this time. Another goes on from there.
    pub looked_to: Option<Millis>,
    /// It was acknowledged after it had cleared.
    pub is_reset: bool,
    /// It needs no answer and no message: it passed while it was shelved, or a newer one stands for it.
    pub is_excused: bool,
    /// As last seen, so that the start and the end of shelving are changes too.
    pub suppressed: Option<Suppressed>,
    /// When it was first seen to be over, and whether people have been told so.
    pub over_since: Option<Millis>,
    pub is_end_told: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Arrival {
    /// It rings.
    Live,
    /// A backlog brought it. People are told, but nothing rings.
    Late,
    /// A file brought it. Nobody is told.
    Imported,
    /// A calibration, or an undoing, brought it to light. Nobody is told.
    Corrected,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Note {
    pub by: String,
    pub time: i64,
    pub text: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Suppressed {
    /// For a time.
    Shelved,
    /// Until someone ends it.
    OutOfService,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[schema(as = AlarmState)]
pub enum State {
    Unacknowledged,
    /// It has cleared, and nobody has acknowledged it.
    Returned,
    Acknowledged,
    Shelved,
    OutOfService,
    Normal,
    /// It was over, or old, by the time that it was known.
    Past,
    Withdrawn,
}

impl Books {
    fn is_blank(&self) -> bool {
        *self == Self::default()
    }
}

impl Alarm {
    /// How far its peak went past the level.
    pub fn excess(&self) -> f64 {
        let level = self.above.or(self.below);
        self.episode.peak.zip(level).map_or(0.0, |(peak, level)| (peak - level).abs())
    }

    /// 53 bits, which JavaScript holds exactly.
    pub fn id_of(watch: &Watch, subject: &str, onset: Millis) -> i64 {
        let hash = Sha256::digest(format!("{}\0{}\0{subject}\0{onset}", watch.id, watch.revision));
        hash[..7].iter().fold(0, |id, &byte| id << 8 | i64::from(byte)) >> 3
    }

    pub fn new(
        watch: &Watch,
        station: &StationId,
        episode: Episode,
        arrival: Arrival,
        now: Millis,
    ) -> Self {
        let rule = &watch.rule;
        Self {
            id: Self::id_of(watch, station.as_str(), episode.onset),
            rule: watch.id.clone(),
            name: rule.name.clone(),
            kind: rule.kind,
            severity: rule.severity,
            above: rule.above,
            below: rule.below,
            unit: rule.unit,
            quantity: rule.quantity.clone(),
            latching: rule.latching,
            station: Some(station.clone()),
            gateway: None,
            gateway_stations: Vec::new(),
            episode,
            arrival,
            learned: now,
            revised: None,
            withdrawn: None,
            is_ended_by_rule: false,
            notes: Vec::new(),
            incident: None,
            notified: None,
            escalated: None,
            books: Books { revision: watch.revision, ..Books::default() },
        }
    }

    /// What to store for an alarm that a review has found. `known` has its id, and `was_seen` says
    /// whether the review had that before it.
    pub fn merged(self, known: Option<Alarm>, was_seen: bool) -> Option<Alarm> {
        let Some(mut known) = known else { return Some(self) };
        if !was_seen && !known.overlaps(&self) {
            // Late readings have moved the alarm with this id elsewhere.
            return Some(Alarm { id: self.id ^ self.books.sequence, ..self });
        }
        // Another owner may have got there first, or have seen more.
        let is_ours =
            (was_seen || known.withdrawn.is_some()) && known.books.sequence <= self.books.sequence;
        known.take_in(self);
        is_ours.then_some(known)
    }

    /// Takes what the readings and the rule now say, and keeps what people and messages have done.
    fn take_in(&mut self, found: Alarm) {
        let old = std::mem::replace(self, found);
        // A past event that turns out to be going on starts its life afresh.
        if self.arrival == Arrival::Live && old.arrival != Arrival::Live {
            return;
        }
        let is_over = self.is_over();
        // People have been told that it was over, or that it was less grave.
        let is_back = old.is_over() && (old.books.is_end_told || old.books.is_excused);
        if !is_over && (is_back || self.severity > old.severity) {
            self.incident = old.incident;
            return;
        }
        (self.notes, self.incident, self.notified, self.escalated) =
            (old.notes, old.incident, old.notified, old.escalated);
        let Books { revision, sequence, looked_to, .. } = self.books;
        self.books = Books { revision, sequence, looked_to, ..old.books };
        if !is_over {
            let books = &mut self.books;
            (books.is_reset, books.is_excused, books.over_since, books.is_end_told) =
                (false, false, None, false);
        }
    }

    pub fn ended_by_rule(&self, now: Millis) -> Self {
        let cleared = Some(now.max(self.episode.raised + 1));
        Self {
            episode: Episode { cleared, ..self.episode },
            is_ended_by_rule: true,
            ..self.clone()
        }
    }

    pub fn subject(&self) -> Subject<'_> {
        (&self.rule, &self.station, &self.gateway)
    }

    pub fn stations(&self) -> impl Iterator<Item = &StationId> {
        self.station.iter().chain(&self.gateway_stations)
    }

    /// The last time that it is known to reach.
    pub(crate) fn known_end(&self) -> Millis {
        self.books.looked_to.unwrap_or(self.episode.period().end)
    }

    pub(crate) fn overlaps(&self, other: &Self) -> bool {
        self.episode.onset < other.known_end() && other.episode.onset < self.known_end()
    }

    /// About the stations themselves, and not the air.
    pub fn is_of_equipment(&self) -> bool {
        matches!(self.kind, Kind::Silence | Kind::LowBattery)
    }

    pub fn is_over(&self) -> bool {
        self.episode.cleared.is_some() || self.withdrawn.is_some()
    }

    /// As it is when nothing suppresses it.
    pub fn state(&self) -> State {
        let is_held = self.episode.cleared.is_none() || self.latching && !self.books.is_reset;
        match self.notes.is_empty() {
            _ if self.withdrawn.is_some() => State::Withdrawn,
            _ if self.arrival != Arrival::Live => State::Past,
            _ if self.books.is_excused => State::Normal,
            true if is_held => State::Unacknowledged,
            true => State::Returned,
            false if is_held => State::Acknowledged,
            false => State::Normal,
        }
    }

    pub fn acknowledge(&mut self, note: Note) {
        self.notes.push(note);
        self.books.is_reset |= self.episode.cleared.is_some();
    }

    pub fn is_untold(&self) -> bool {
        let is_news = matches!(self.arrival, Arrival::Live | Arrival::Late);
        is_news && self.notified.is_none() && self.withdrawn.is_none() && !self.books.is_excused
    }

    pub fn is_end_untold(&self) -> bool {
        self.arrival == Arrival::Live && self.notified.is_some() && !self.books.is_end_told
    }

    /// Whether a person or the server still has something to do about it.
    pub fn is_open(&self) -> bool {
        self.state() < State::Normal
            || self.incident.is_none()
            || self.is_untold()
            || self.is_end_untold()
    }
}
