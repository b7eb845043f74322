//! The time that a page covers: `from` and `to`, or a `span` that ends at `to` or now.

use std::ops::Range;

use maud::{Markup, html};
use model::{
    Invalid, Millis, Zone,
    time::{self, DAY, EARLIEST, HOUR, MINUTE, SECOND, rfc3339},
};
use query::{Buckets, Step};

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

/// The period before or after. Whole months stay whole months, and whole days whole days.
fn beside(zone: &Zone, period: &Range<Millis>, is_later: bool) -> Range<Millis> {
    let whole = |step| {
        let mut buckets = Buckets::new(step, zone);
        let is_whole =
            [period.start, period.end].iter().all(|&own| buckets.around(own).start == own);
        let starts =
            std::iter::successors(Some(period.start), |&own| Some(buckets.around(own).end));
        let count =
            is_whole.then(|| starts.take_while(|&own| own < period.end).take(4000).count())?;
        Some(match is_later {
            true => period.end..(0..count).fold(period.end, |own, _| buckets.around(own).end),
            false => {
                (0..count).fold(period.start, |own, _| buckets.around(own - 1).start)..period.start
            }
        })
    };
    let by = (period.end - period.start) * if is_later { 1 } else { -1 };
    whole(Step::Months(1))
        .or_else(|| whole(Step::Days(1)))
        .unwrap_or(period.start + by..period.end + by)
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
        // Whole hours come from the summaries.
        let end = if is_live && length > 7 * DAY { (end + HOUR - 1) / HOUR * HOUR } else { end };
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
        let moved = |is_later| {
            let Range { start, end } = beside(v.zone(), &self.range, is_later);
            let from = if self.span.is_empty() { text(start.max(0)) } else { String::new() };
            let is_past = self.span.is_empty() || end < time::now() - MINUTE;
            let to = if is_past { text(end) } else { String::new() };
            v.with(&[("from", &from), ("to", &to), ("span", self.span), ("before", "")])
        };
        let whole = |step, is_last: bool, name| {
            let mut buckets = Buckets::new(step, v.zone());
            let this = buckets.around(time::now());
            let [(_, from), (_, to)] =
                bounds(&if is_last { buckets.around(this.start - 1) } else { this });
            html! { a.button href=(v.with(&[("from", &from), ("to", &to), ("span", ""), ("before", "")])) { (v.t(name)) } }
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
                    a href=(moved(false)) { "‹ " (v.t("Earlier")) }
                    @if !self.is_live {
                        a href=(moved(true)) { (v.t("Later")) " ›" }
                        a href=(v.with(&[("from", ""), ("to", ""), ("before", "")])) { (v.t("Latest")) }
                    }
                }
                details.drawer {
                    summary { (v.between(start, end)) }
                    div.fields {
                        (v.filter(&kept, fields, "Show"))
                        (whole(Step::Days(1), true, "Yesterday"))
                        (whole(Step::Months(1), false, "This month")) (whole(Step::Months(1), true, "Last month"))
                        (whole(Step::Months(12), false, "This year")) (whole(Step::Months(12), true, "Last year"))
                    }
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use model::time::parse_rfc3339;

    #[test]
    fn the_month_before_november_is_all_of_october() {
        let [october, november, december] = ["10-01T04", "11-01T04", "12-01T05"]
            .map(|own| parse_rfc3339(&format!("2026-{own}:00:00Z")).unwrap());
        let zone = "America/New_York".parse().unwrap();
        assert_eq!(super::beside(&zone, &(november..december), false), october..november);
        assert_eq!(super::beside(&zone, &(october..november), true), november..december);
    }
}
