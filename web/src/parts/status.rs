//! A series' newest reading, and the mark that stands for it.

use app::{Health, Status};
use maud::{Markup, html};
use model::Flag;

use super::text::number;
use crate::view::{View, address};

pub fn class_of(health: Health) -> &'static str {
    match health {
        Health::Level(level) => ["level-0", "level-1", "level-2", "level-3"][level],
        Health::Flagged => "flagged",
        Health::Silent => "silent",
    }
}

/// Size and shape say what the colour says.
pub fn mark(health: Health) -> Markup {
    let class = format!("mark {}", class_of(health));
    html! {
        @match health {
            Health::Level(0) => circle class=(class) r="5.5" {},
            Health::Level(1) => circle class=(class) r="8" {},
            Health::Level(2) => path class=(class) d="M0-11L11 0L0 11L-11 0Z" {},
            Health::Level(_) => path class=(class) d="M0-12L12 9H-12Z" {},
            Health::Flagged => path class=(class) d="M-6-6H6V6H-6ZM-6 6L6-6" {},
            Health::Silent => path class=(class) d="M-6-6L6 6M6-6L-6 6" {},
        }
    }
}

pub fn icon(health: Health) -> Markup {
    html! { svg.icon viewBox="-13 -13 26 26" aria-hidden="true" { (mark(health)) } }
}

pub fn figure(Status { series, newest, .. }: &Status) -> Markup {
    html! {
        @if newest.flag == Flag::OverRange { "≥ " }
        (number(newest.value)) " " span.unit { (series.unit.symbol()) }
    }
}

impl View {
    pub fn flag(&self, flag: Flag) -> &str {
        self.t(match flag {
            Flag::Ok => "Valid",
            Flag::OverRange => "Over range",
            Flag::TimeEstimated => "Time estimated",
            Flag::Warmup => "Warming up",
            Flag::Calibration => "In a gas test",
            Flag::Maintenance => "In maintenance",
            Flag::Fault => "Fault",
            Flag::Invalid => "Invalid",
        })
    }

    /// Why it has no live value, if it has none.
    pub fn trouble(&self, status: Option<&Status>) -> Option<&str> {
        match status.map(|own| (own.health, own.newest.flag)) {
            None => Some(self.t("No readings")),
            Some((Health::Silent, _)) => Some(self.t("Silent")),
            Some((Health::Flagged, flag)) => Some(self.flag(flag)),
            Some((Health::Level(_), _)) => None,
        }
    }

    pub fn value_card(&self, status: &Status) -> Markup {
        let Status { series, newest, health } = status;
        let [from, to] = [newest.time, newest.time + 1].map(|own| own.to_string());
        let explain = [
            ("station", series.station.as_str()),
            ("quantity", series.quantity.name()),
            ("from", &from),
            ("to", &to),
        ];
        html! {
            a class={ "card value " (class_of(*health)) } href=(address("/explain", explain)) data-quantity=(series.quantity) {
                h2 { (self.label(&series.quantity)) }
                @if *health != Health::Level(0) { (icon(*health)) }
                p.figure { (figure(status)) }
                p.remark {
                    @if *health == Health::Silent { b { (self.t("Silent")) } " · " }
                    @else if newest.flag != Flag::Ok { b { (self.flag(newest.flag)) } " · " }
                    (self.ago(newest.time))
                }
            }
        }
    }
}
