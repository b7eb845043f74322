//! The query strings of the read routes. A misspelt name is an error, since ignoring it would
//! quietly answer another question.

use app::{App, Export, Site};
use axum::http::Uri;
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use files::out;
use model::{Invalid, Millis, Zone, envelope, quoted, time::parse_rfc3339};
use query::{ALL_TIME, Bookmark, Grouping, Selection, Statistic};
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
    /// Leaves calibrations out. There are none so far, so it changes nothing.
    #[serde(rename = "raw")]
    _raw: Option<bool>,
    /// CSV streams the whole answer; JSON comes in pages. `export` has xlsx and Parquet, and no JSON.
    #[param(inline)]
    format: Option<Format>,
    /// For `export`: a row for each value (the default), or for each station and time.
    #[param(inline)]
    layout: Option<Layout>,
    /// For `aggregates` and `export`: `10s`, `5m`, `1h`, `1d`, `1w`, `1mo`, `1y` and the like.
    step: Option<String>,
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
    let time = match text.parse::<jiff::Timestamp>() {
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

impl Parameters {
    pub fn of_export(query: &str) -> Result<Self, Invalid> {
        serde_html_form::from_str(query).map_err(|cause| {
            Invalid(format!("the parameters: {cause}; only station, quantity and stats may repeat"))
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

    fn zone(&self) -> Result<Option<Zone>, Invalid> {
        self.tz.as_deref().map(|name| restore_plus(name).parse()).transpose()
    }

    pub fn export(&self, app: &App) -> Result<Export, Invalid> {
        let format = match self.format {
            None | Some(Format::Csv) => out::Format::Csv,
            Some(Format::Xlsx) => out::Format::Xlsx,
            Some(Format::Parquet) => out::Format::Parquet,
            Some(Format::Json) => {
                return Err(Invalid("an export's `format` is csv, xlsx or parquet".into()));
            }
        };
        let grouping = (self.step.is_some() || !self.stats.is_empty())
            .then(|| self.grouping(app))
            .transpose()?;
        let is_wide = self.layout == Some(Layout::Wide);
        // What people will look at is on the site's clock.
        let usual = if grouping.is_some() || is_wide {
            app.settings().site.time_zone.clone()
        } else {
            Zone::utc()
        };
        Ok(Export {
            selection: self.selection(app)?,
            grouping,
            zone: self.zone()?.unwrap_or(usual),
            format,
            is_wide,
        })
    }

    pub fn selection(&self, app: &App) -> Result<Selection, Invalid> {
        let from = time("from", self.from.as_deref(), ALL_TIME.start)?;
        let to = time("to", self.to.as_deref(), ALL_TIME.end)?;
        if from > to {
            return Err(Invalid("`from` is later than `to`; swap them".into()));
        }
        let site = app.settings().site.reference_temperature;
        Ok(Selection {
            stations: parse_all(&self.station)?,
            quantities: parse_all(&self.quantity)?,
            period: from..to,
            unit: self.unit.as_deref().map(str::parse).transpose()?,
            reference_temperature: Site::check_reference_temperature(
                self.reference_temperature.unwrap_or(site),
            )?,
            slots: model::Slots::ALL,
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
        let zone = self.zone()?.unwrap_or_else(|| app.settings().site.time_zone.clone());
        Ok(Grouping { step: step.parse()?, zone, statistics })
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
