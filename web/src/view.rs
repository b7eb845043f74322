//! Who is looking at which page, and in what language.

use std::{convert::Infallible, str::FromStr, sync::Arc};

use app::{App, Caller, Incident, Permission, Role, Settings};
use axum::{
    extract::FromRequestParts,
    http::{HeaderMap, header, request::Parts},
};
use axum_extra::extract::CookieJar;
use jiff::civil::DateTime;
use model::{Invalid, Millis, Quantity, Zone, quoted, time::parse_rfc3339};
use query::ALL_TIME;
use tokio::{
    sync::OnceCell,
    time::{Duration, timeout},
};
use words::Language;

use crate::Https;

/// `live` for a page's live parts, and `all` for its slow ones too.
pub const REFRESH_HEADER: &str = "airshed-refresh";
/// Readings must show while the catalog, which has the alarms, fails over.
const WAIT_FOR_ALARMS: Duration = Duration::from_secs(2);
/// Of the series, in which the site's quantities are looked for.
const SAMPLED_SERIES: usize = 3000;

pub struct View {
    pub app: App,
    /// One who may do nothing, if nobody is signed in.
    pub caller: Caller,
    pub settings: Arc<Settings>,
    pub language: Language,
    /// `light` or `dark`. The system's, if absent.
    pub theme: Option<String>,
    /// The server's address, as the browser knows it.
    pub origin: String,
    pub path: String,
    query: Vec<(String, String)>,
    refresh: Option<String>,
    incidents: OnceCell<Option<Vec<Incident>>>,
}

fn cookie(headers: &HeaderMap, name: &str) -> Option<String> {
    CookieJar::from_headers(headers).get(name).map(|own| own.value().to_owned())
}

pub fn language_of(headers: &HeaderMap) -> Language {
    let chosen = cookie(headers, "airshed_language").and_then(|own| Language::first_of(&own));
    let asked = || Language::first_of(headers.get(header::ACCEPT_LANGUAGE)?.to_str().ok()?);
    chosen.or_else(asked).unwrap_or_default()
}

pub fn address<K: AsRef<str>, V: ToString>(
    path: &str,
    query: impl IntoIterator<Item = (K, V)>,
) -> String {
    let pairs = query.into_iter().map(|(key, value)| (key.as_ref().to_owned(), value.to_string()));
    match serde_html_form::to_string(Vec::from_iter(pairs)).expect("text encodes") {
        query if query.is_empty() => path.into(),
        query => format!("{path}?{query}"),
    }
}

/// Under `/api/v1`. Each of the `parts` may be any text.
pub fn api(parts: &[&dyn ToString]) -> String {
    let encoded =
        |part: &&dyn ToString| address("", [("", part.to_string())])[2..].replace('+', "%20");
    format!("/api/v1/{}", Vec::from_iter(parts.iter().map(encoded)).join("/"))
}

impl FromRequestParts<App> for View {
    type Rejection = Infallible;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Result<Self, Infallible> {
        Ok(Self::of(app, parts))
    }
}

impl View {
    pub fn of(app: &App, Parts { headers, extensions, uri, .. }: &Parts) -> Self {
        let text = |name: &str| headers.get(name).and_then(|own| own.to_str().ok());
        let is_encrypted =
            extensions.get::<Https>().is_some() || text("x-forwarded-proto") == Some("https");
        let host =
            text("x-forwarded-host").or(text("host")).or(uri.authority().map(|own| own.as_str()));
        let mut query: Vec<(String, String)> =
            serde_html_form::from_str(uri.query().unwrap_or_default()).unwrap_or_default();
        // A form sends its empty boxes too.
        query.retain(|own| !own.1.is_empty());
        Self {
            app: app.clone(),
            caller: extensions
                .get()
                .cloned()
                .unwrap_or_else(|| Caller::internal("", Role::Enrolling)),
            settings: app.settings(),
            language: language_of(headers),
            theme: cookie(headers, "airshed_theme")
                .filter(|own| ["light", "dark"].contains(&&**own)),
            origin: format!(
                "http{}://{}",
                if is_encrypted { "s" } else { "" },
                host.unwrap_or("localhost")
            ),
            path: uri.path().into(),
            query,
            refresh: text(REFRESH_HEADER).map(Into::into),
            incidents: OnceCell::new(),
        }
    }

    pub fn zone(&self) -> &Zone {
        &self.settings.site.time_zone
    }

    pub fn may(&self, permission: Permission) -> bool {
        self.caller.may(permission)
    }

    /// The open page wants only its live parts.
    pub fn is_refresh(&self) -> bool {
        self.refresh.is_some()
    }

    pub fn wants_slow_parts(&self) -> bool {
        self.refresh.as_deref() != Some("live")
    }

    pub fn query(&self) -> impl Iterator<Item = (&str, &str)> {
        self.query.iter().map(|(key, value)| (&**key, &**value))
    }

    /// Empty if the address has no such parameter.
    pub fn text(&self, name: &str) -> &str {
        self.query().find(|own| own.0 == name).map_or("", |own| own.1)
    }

    pub fn all<T: FromStr<Err: ToString>>(&self, name: &str) -> Result<Vec<T>, Invalid> {
        let wrong = |cause: T::Err| Invalid(format!("`{name}`: {}", cause.to_string()));
        self.query().filter(|own| own.0 == name).map(|own| own.1.parse().map_err(wrong)).collect()
    }

    pub fn one<T: FromStr<Err: ToString>>(&self, name: &str) -> Result<Option<T>, Invalid> {
        Ok(self.all(name)?.into_iter().next())
    }

    pub fn needed<T: FromStr<Err: ToString>>(&self, name: &str) -> Result<T, Invalid> {
        self.one(name)?.ok_or_else(|| Invalid(format!("the address has no `{name}`")))
    }

    /// Unix milliseconds, RFC 3339, or a time on the site's clock.
    pub fn instant(&self, name: &str) -> Result<Option<Millis>, Invalid> {
        let Some(text) = self.one::<String>(name)? else { return Ok(None) };
        let local = || self.zone().rules().to_timestamp(text.parse::<DateTime>().ok()?).ok();
        let time = text.parse().ok().or(parse_rfc3339(&text).ok());
        let time = time.or_else(|| Some(local()?.as_millisecond()));
        let time = time.filter(|own| ALL_TIME.contains(own));
        time.map(Some).ok_or_else(|| Invalid(format!("{} is not a time", quoted(&text))))
    }

    /// This page's address with other values for some parameters. An empty one is taken out.
    pub fn with(&self, changes: &[(&str, &str)]) -> String {
        let kept = self.query().filter(|own| changes.iter().all(|change| change.0 != own.0));
        address(&self.path, kept.chain(changes.iter().copied().filter(|own| !own.1.is_empty())))
    }

    /// `None` if the alarms cannot be read just now.
    pub async fn open_incidents(&self) -> Option<&[Incident]> {
        let read = async || {
            let all = self.app.open_incidents(&self.caller, self.app.select_all());
            timeout(WAIT_FOR_ALARMS, all).await.ok()?.ok()
        };
        self.incidents.get_or_init(read).await.as_deref()
    }

    /// Those that the site measures, or else the four gases.
    pub async fn quantities(&self) -> app::Result<Vec<Quantity>> {
        let (page, all) =
            (query::Page { start: None, rows: SAMPLED_SERIES }, self.app.select_all());
        let (series, _) = self.app.latest(&self.caller, all, page, Vec::new()).await?;
        let found = series.into_iter().map(|(series, _): (query::Series, Vec<_>)| series.quantity);
        let found = Vec::from_iter(std::collections::BTreeSet::from_iter(found));
        Ok(if found.is_empty() { Quantity::GASES.into() } else { found })
    }
}
