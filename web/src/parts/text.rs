//! Words, numbers and times as the pages write them.

use std::fmt::Display;

use maud::{Markup, html};
use model::{
    Millis, Quantity, StationId, Unit,
    time::{self, DAY, HOUR, MINUTE, SECOND},
};
use serde::Serialize;
use words::Language;
use words::capitalised;

use crate::view::{View, address};

pub const NOTHING: &str = "–";

/// At most four significant digits, and never rounded within the whole part.
pub fn number(value: f64) -> String {
    if value.is_nan() {
        return NOTHING.into();
    }
    if value != 0.0 && !(1e-6..1e9).contains(&value.abs()) {
        return format!("{value:.2e}");
    }
    let places = (3 - value.abs().log10().floor().max(-6.0) as i32).max(0) as usize;
    let text = format!("{:.places$}", value + 0.0);
    if text.contains('.') { text.trim_end_matches('0').trim_end_matches('.').into() } else { text }
}

pub fn amount(value: impl Into<Option<f64>>, unit: Unit) -> String {
    let value = value.into().filter(|own| !own.is_nan());
    value.map_or(NOTHING.into(), |own| {
        format!("{} {}", number(own), unit.symbol()).trim_end().into()
    })
}

/// Nearly all is not all, and a little is not nothing.
pub fn percent(share: f64) -> String {
    let percent =
        if share > 0.0 && share < 1.0 { (100.0 * share).clamp(0.1, 99.9) } else { 100.0 * share };
    format!("{}%", number((10.0 * percent).round() / 10.0))
}

/// A variant's name in the API.
pub fn name_of(variant: impl Serialize) -> String {
    serde_json::json!(variant).as_str().unwrap_or_default().into()
}

pub fn station_address(id: impl ToString) -> String {
    address("/station", [("id", id)])
}

impl View {
    pub fn t<'a>(&self, english: &'a str) -> &'a str {
        self.language.text(english)
    }

    pub fn f(&self, english: &str, values: &[&dyn Display]) -> String {
        self.language.format(english, values)
    }

    pub fn count(&self, number: impl Display, one: &str, many: &str) -> String {
        self.f(if number.to_string() == "1" { one } else { many }, &[&number])
    }

    /// A variant such as `out_of_service`, in words.
    pub fn word(&self, variant: impl Serialize) -> String {
        self.language.word(&name_of(variant))
    }

    /// What another crate has put into words, as a sentence.
    pub fn said(&self, english: impl Display) -> String {
        let english = english.to_string();
        match self.language.composed(&english) {
            same if same != english => same,
            _ if english.is_empty() || english.ends_with(['.', '?', '。']) => {
                capitalised(&english.replace('`', ""))
            }
            _ => capitalised(&english.replace('`', "")) + ".",
        }
    }

    /// The same, with the names of quantities as people know them.
    pub fn evidence(&self, english: &str) -> String {
        let label = |word: &str| match word.trim_end_matches([':', '：']).parse::<Quantity>() {
            Ok(own) if word.starts_with(own.name()) && !["no", "battery"].contains(&own.name()) => {
                word.replacen(own.name(), self.label(&own), 1)
            }
            _ => word.into(),
        };
        let labelled = String::from_iter(
            self.language
                .composed(english)
                .split_inclusive([' ', '：'])
                .map(|own| label(own.trim_end()) + &own[own.trim_end().len()..]),
        );
        if self.language == Language::English { self.said(labelled) } else { labelled }
    }

    pub fn label<'a>(&self, quantity: &'a Quantity) -> &'a str {
        if quantity.code().is_some() { self.t(quantity.label()) } else { quantity.label() }
    }

    pub fn duration(&self, length: Millis) -> String {
        match length.max(0) {
            length @ ..90_000 => self.f("{} s", &[&(length / SECOND)]),
            length if length < 90 * MINUTE => self.f("{} min", &[&(length / MINUTE)]),
            length if length < 2 * DAY => self.f("{} h", &[&((length + HOUR / 2) / HOUR)]),
            length if length < 730 * DAY => self.f("{} days", &[&(length / DAY)]),
            length => self.f("{} years", &[&(length / (365 * DAY))]),
        }
    }

    /// A script keeps it true while the page is offline.
    pub fn ago(&self, then: Millis) -> Markup {
        html! { span data-ago=(then) { (self.f("{} ago", &[&self.duration(time::now() - then)])) } }
    }

    /// On the site's clock. The formats are those of `strftime`.
    pub fn clock(&self, time: Millis, english: &str, chinese: &str) -> String {
        let format = if self.language == Language::Chinese { chinese } else { english };
        self.zone().local(time).strftime(format).to_string()
    }

    pub fn date(&self, time: Millis) -> String {
        self.clock(time, "%-d %b %Y", "%Y-%m-%d")
    }

    pub fn time(&self, time: Millis) -> String {
        self.clock(time, "%-d %b %Y, %H:%M", "%Y-%m-%d %H:%M")
    }

    pub fn time_or(&self, time: Option<Millis>, otherwise: &str) -> String {
        time.map_or_else(|| self.t(otherwise).into(), |own| self.time(own))
    }

    pub fn between(&self, from: Millis, to: impl Into<Option<Millis>>) -> String {
        match to.into() {
            None => self.f("Since {}", &[&self.time(from)]),
            Some(to) if self.time(to) == self.time(from) => self.time(from),
            Some(to) if self.date(to) == self.date(from) => {
                format!("{}–{}", self.time(from), self.clock(to, "%H:%M", "%H:%M"))
            }
            Some(to) => format!("{} – {}", self.time(from), self.time(to)),
        }
    }

    pub fn compass(&self, degrees: f64) -> &str {
        let points = [
            "North",
            "North-east",
            "East",
            "South-east",
            "South",
            "South-west",
            "West",
            "North-west",
        ];
        self.t(points[(degrees.rem_euclid(360.0) / 45.0).round() as usize % 8])
    }

    pub fn station_name(&self, id: &str) -> String {
        let station =
            id.parse().ok().and_then(|id: StationId| self.app.station(&self.caller, &id).ok());
        station.map_or(id.into(), |own| own.name().into())
    }

    pub fn station_link(&self, id: &str) -> Markup {
        html! { a href=(station_address(id)) { (self.station_name(id)) } }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn numbers_are_short() {
        let numbers = [0.0, -0.0, 0.007, 12.3456, 12_345.6, 100.0, 1e-9].map(super::number);
        assert_eq!(numbers, ["0", "0", "0.007", "12.35", "12346", "100", "1.00e-9"]);
        assert_eq!(
            [0.0, 1e-5, 0.756, 0.99999, 1.0].map(super::percent),
            ["0%", "0.1%", "75.6%", "99.9%", "100%"]
        );
    }
}
