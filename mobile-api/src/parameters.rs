//! The query strings of the read routes. A misspelt name is an error, since ignoring it would
//! quietly answer another question.

use std::ops::Range;

use app::{App, Caller, Export, Site};
use axum::http::Uri;
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use files::out;
use model::{Invalid, Millis, Zone, envelope, quoted, time::parse_rfc3339};
use query::{ALL_TIME, Bookmark, Grouping, Selection, Shown, Statistic, Step};
use serde::Deserialize;
use utoipa::{IntoParams, ToSchema};

const MAX_STATISTICS: usize = 16;

#[derive(Debug, Clone, Copy, PartialEq, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    Json,
    Csv,
    Xlsx,
    Parquet,
}

#[derive(Debug, Clone, Copy, PartialEq, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Layout {
    Long,
    Wide,
}

#[derive(Debug, Default, Deserialize, IntoParams)]
#[serde(default, deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct Parameters {
    /// May repeat. All stations if absent.
    station: Vec<String>,
    /// May repeat. Adds the stations of a group.
    group: Vec<String>,
    /// May repeat. All quantities if absent.
    quantity: Vec<String>,
    /// RFC 3339, included. Not for `latest` or `stream`.
    from: Option<String>,
    /// RFC 3339, excluded. Not for `latest` or `stream`.
    to: Option<String>,
    /// Converts the series that it applies to.
    unit: Option<String>,
    /// °C, for converting between ppm and mg/m3. The site's by default.
    reference_temperature: Option<f64>,
    /// Leaves calibrations out.
    raw: Option<bool>,
    /// CSV streams the whole answer; JSON comes in pages. `export` has xlsx and Parquet, and no JSON.
    #[param(inline)]
    format: Option<Format>,
    /// For `export`: a row for each value (the default), or for each station and time.
    #[param(inline)]
    layout: Option<Layout>,
    /// For `aggregates` and `export`: `10s`, `5m`, `1h`, `1d`, `1w`, `1mo`, `1y` and the like.
    step: Option<String>,
    /// For `aggregates` and `export`: rolling windows of this length, which move on by `step`.
    window: Option<String>,
    /// For `aggregates` and `export`: any of `mean,min,max,count,coverage` (the default), `resultant`, `p98`...
    stats: Vec<String>,
    /// For `aggregates` and `export`: an IANA name or an offset. The site's by default.
    tz: Option<String>,
    /// Taken from `next`.
    page: Option<String>,
}

/// A `+` that was not escaped arrives as a space.
fn restore_plus(text: &str) -> String {
    match text.rsplit_once(' ') {
        Some((before, offset))
            if offset.len() <= 5 && (before.is_empty() || before.contains(':')) =>
        {
            format!("{before}+{offset}")
        }
        _ => text.into(),
    }
}

fn time(name: &str, text: Option<&str>, default: Millis) -> Result<Millis, Invalid> {
    let Some(text) = text.map(restore_plus) else { return Ok(default) };
    let local = |_| text.parse::<jiff::ZonedDateTime>().map(|own| own.timestamp());
    let time = match text.parse::<jiff::Timestamp>().or_else(local) {
        // Readings have whole milliseconds, so a finer bound acts like the next one.
        Ok(time) => time.as_millisecond() + Millis::from(time.subsec_nanosecond() % 1_000_000 > 0),
        // The usual way to write "for ever" is just past the calendar's range.
        Err(_) if text.starts_with("9999-12-3") => ALL_TIME.end,
        Err(_) => parse_rfc3339(&text).map_err(|cause| Invalid(format!("`{name}`: {cause}")))?,
    };
    Ok(time.clamp(ALL_TIME.start, ALL_TIME.end))
}

fn parse_all<T: std::str::FromStr<Err = Invalid>>(texts: &[String]) -> Result<Vec<T>, Invalid> {
    texts.iter().map(|text| text.parse()).collect()
}

pub fn period(from: Option<&str>, to: Option<&str>) -> Result<Range<Millis>, Invalid> {
    let (from, to) = (time("from", from, ALL_TIME.start)?, time("to", to, ALL_TIME.end)?);
    (from <= to)
        .then_some(from..to)
        .ok_or_else(|| Invalid("`from` is later than `to`; swap them".into()))
}

/// It ends now, and lasts `usual`, unless it says otherwise.
pub fn recent_period(
    from: Option<&str>,
    to: Option<&str>,
    usual: Millis,
) -> Result<Range<Millis>, Invalid> {
    let Range { start, end } = period(from, to)?;
    let end = end.min(model::time::now().max(start));
    Ok(if from.is_some() { start..end } else { (end - usual).max(0)..end })
}

/// The site's by default.
pub fn zone(app: &App, name: Option<&str>) -> Result<Zone, Invalid> {
    name.map_or_else(
        || Ok(app.settings().site.time_zone.clone()),
        |name| restore_plus(name).parse(),
    )
}

/// A request's stations, groups and quantities.
pub struct Chosen<'a>(pub &'a [String], pub &'a [String], pub &'a [String]);

impl Chosen<'_> {
    pub fn selection(
        self,
        app: &App,
        caller: &Caller,
        period: Range<Millis>,
    ) -> app::Result<Selection> {
        let (mut stations, quantities) = (parse_all(self.0)?, parse_all(self.2)?);
        for group in self.1 {
            stations.extend(app.group(caller, group)?);
        }
        Ok(Selection { stations, quantities, period, ..app.select_all() })
    }
}

impl Parameters {
    pub fn of_export(query: &str) -> Result<Self, Invalid> {
        serde_html_form::from_str(query).map_err(|cause| {
            Invalid(format!(
                "the parameters: {cause}; only station, group, quantity and stats may repeat"
            ))
        })
    }

    pub fn of(uri: &Uri) -> Result<Self, Invalid> {
        let own = Self::of_export(uri.query().unwrap_or_default())?;
        match (own.format, own.layout) {
            (None | Some(Format::Json | Format::Csv), None) => Ok(own),
            _ => Err(Invalid(
                "only /api/v1/export has `layout`, and a `format` other than json and csv".into(),
            )),
        }
    }

    pub fn is_csv(&self) -> bool {
        self.format == Some(Format::Csv)
    }

    pub fn has_step(&self) -> bool {
        self.step.is_some() || self.window.is_some() || !self.stats.is_empty()
    }

    pub fn export(&self, app: &App, caller: &Caller) -> app::Result<Export> {
        let format = match self.format {
            None | Some(Format::Csv) => out::Format::Csv,
            Some(Format::Xlsx) => out::Format::Xlsx,
            Some(Format::Parquet) => out::Format::Parquet,
            Some(Format::Json) => {
                return Err(Invalid("an export's `format` is csv, xlsx or parquet".into()).into());
            }
        };
        let grouping = self.has_step().then(|| self.grouping(app)).transpose()?;
        let is_wide = self.layout == Some(Layout::Wide);
        // What people will look at is on the site's clock.
        let usual = (grouping.is_none() && !is_wide).then_some("UTC");
        let zone = zone(app, self.tz.as_deref().or(usual))?;
        Ok(Export { selection: self.selection(app, caller)?, grouping, zone, format, is_wide })
    }

    pub fn selection(&self, app: &App, caller: &Caller) -> app::Result<Selection> {
        let period = period(self.from.as_deref(), self.to.as_deref())?;
        let chosen =
            Chosen(&self.station, &self.group, &self.quantity).selection(app, caller, period)?;
        let celsius = self.reference_temperature.unwrap_or(chosen.reference_temperature);
        Ok(Selection {
            unit: self.unit.as_deref().map(str::parse).transpose()?,
            reference_temperature: Site::check_reference_temperature(celsius)?,
            shown: if self.raw == Some(true) { Shown::Uncalibrated } else { Shown::Corrected },
            ..chosen
        })
    }

    pub fn grouping(&self, app: &App) -> Result<Grouping, Invalid> {
        let step = self
            .step
            .as_ref()
            .ok_or_else(|| Invalid("`step` is missing; add one such as step=1h".into()))?;
        let mut statistics = Vec::new();
        for name in
            self.stats.iter().flat_map(|list| list.split(',')).filter(|name| !name.is_empty())
        {
            let statistic = name.trim().parse()?;
            if !statistics.contains(&statistic) {
                statistics.push(statistic);
            }
            if statistics.len() > MAX_STATISTICS {
                return Err(Invalid(format!(
                    "`stats` may name {MAX_STATISTICS} statistics at most"
                )));
            }
        }
        if statistics.is_empty() {
            statistics = Statistic::DEFAULT.into();
        }
        let step: Step = step.parse()?;
        let window =
            self.window.as_ref().map(|window| step.count_in(window.parse()?)).transpose()?;
        let is_of_all =
            |own: &Statistic| matches!(own, Statistic::Percentile(_) | Statistic::Resultant);
        if window.is_some() && statistics.iter().any(is_of_all) {
            return Err(Invalid("rolling windows have no percentiles and no resultant".into()));
        }
        Ok(Grouping { step, zone: zone(app, self.tz.as_deref())?, statistics, window })
    }

    pub fn bookmark(&self) -> Result<Option<Bookmark>, Invalid> {
        let read = |text: &str| {
            let decoded = BASE64_URL_SAFE_NO_PAD.decode(text).ok();
            let parts = decoded.and_then(|bytes| envelope::decode(&bytes).ok());
            let (station, quantity, time) = parts.ok_or_else(|| {
                Invalid(format!("{} is not a page; follow the `next` of a reply", quoted(text)))
            })?;
            Ok(Bookmark { station, quantity, time })
        };
        self.page.as_deref().map(read).transpose()
    }
}

/// The same request, from `bookmark` on.
pub fn next_page(uri: &Uri, Bookmark { station, quantity, time }: Bookmark) -> String {
    let page = BASE64_URL_SAFE_NO_PAD.encode(envelope::encode(&(station, quantity, time)));
    let others = uri.query().unwrap_or_default().split('&');
    let others = others.filter(|pair| !pair.is_empty() && !pair.starts_with("page="));
    format!("{}?{}page={page}", uri.path(), others.flat_map(|pair| [pair, "&"]).collect::<String>())
}
