//! The time that a page covers: `from` and `to`, or a `span` that ends at `to` or now.

use std::ops::Range;

use maud::{Markup, html};
use model::{
    Invalid, Millis,
    time::{self, DAY, EARLIEST, HOUR, MINUTE, SECOND, rfc3339},
};

use crate::view::View;

const SPANS: [(&str, &str, Millis); 5] = [
    ("1h", "Hour", HOUR),
    ("1d", "Day", DAY),
    ("1w", "Week", 7 * DAY),
    ("1mo", "Month", 31 * DAY),
    ("1y", "Year", 366 * DAY),
];

pub struct Period {
    pub range: Range<Millis>,
    /// It moves on with the present.
    pub is_live: bool,
    /// Empty if it has its own `from`.
    span: &'static str,
}

/// As the parameters of an address.
pub fn bounds(period: &Range<Millis>) -> [(&'static str, String); 2] {
    [("from", period.start), ("to", period.end)]
        .map(|(name, time)| (name, rfc3339(time).to_string()))
}

impl Period {
    /// With no `to`, it ends at the `newest` reading if that is old: empty charts would hide a history.
    pub fn of(v: &View, usual_span: &str, newest: Option<Millis>) -> Result<Self, Invalid> {
        let find = |name: &str| SPANS.into_iter().find(|own| own.0 == name);
        let (span, _, length) = find(v.text("span")).or(find(usual_span)).unwrap_or(SPANS[1]);
        let (from, now) = (v.instant("from")?, time::now());
        let (end, is_live) = match (v.instant("to")?, newest.unwrap_or(now)) {
            (Some(to), _) => (to.max(EARLIEST), false),
            (_, newest) if from.is_none() && newest < now - length.max(DAY) => {
                (newest - newest % HOUR + HOUR, false)
            }
            (_, newest) => (now.max(newest) / SECOND * SECOND + SECOND, true),
        };
        let range = from.unwrap_or(end - length)..end;
        if range.is_empty() {
            return Err(Invalid("the period must end after it starts".into()));
        }
        Ok(Self { range, is_live, span: if from.is_some() { "" } else { span } })
    }

    pub fn length(&self) -> Millis {
        self.range.end - self.range.start
    }

    pub fn controls(&self, v: &View) -> Markup {
        let (Range { start, end }, text) =
            (self.range.clone(), |time: Millis| rfc3339(time).to_string());
        let kept_end = if self.is_live { String::new() } else { text(end) };
        let moved = |by: Millis| {
            let from = if self.span.is_empty() { text((start + by).max(0)) } else { String::new() };
            let to = Some(end + by)
                .filter(|&to| to < time::now() - MINUTE)
                .map(text)
                .unwrap_or_default();
            v.with(&[("from", &from), ("to", &to), ("span", self.span), ("before", "")])
        };
        let kept = Vec::from_iter(
            v.query()
                .map(|own| own.0)
                .filter(|own| !["from", "to", "span", "before"].contains(own)),
        );
        let fields = html! { (v.field("From", "from").time(start).required()) (v.field("To", "to").time(end).required()) };
        html! {
            div.tools.period {
                nav.tabs aria-label=(v.t("Period")) {
                    @for (span, name, _) in SPANS {
                        a href=(v.with(&[("span", span), ("from", ""), ("to", &kept_end), ("before", "")])) aria-current=[(span == self.span).then_some("true")] { (v.t(name)) }
                    }
                }
                nav.tabs aria-label=(v.t("Move in time")) {
                    a href=(moved(-self.length())) { "‹ " (v.t("Earlier")) }
                    @if !self.is_live {
                        a href=(moved(self.length())) { (v.t("Later")) " ›" }
                        a href=(v.with(&[("from", ""), ("to", ""), ("before", "")])) { (v.t("Latest")) }
                    }
                }
                details.drawer { summary { (v.between(start, end)) } (v.filter(&kept, fields, "Show")) }
            }
        }
    }
}
