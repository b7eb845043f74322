//! The page for residents. It reads as a caller who is kept to the chosen stations.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use app::{Error, Listed, PublicPage};
use axum::Extension;
use maud::{Markup, html};
use model::time::{self, DAY, HOUR};
use query::Selection;
use tokio::sync::Mutex;
use words::Language;

use crate::{
    chart::{Chart, history, remarks::Remarks},
    parts::{
        layout::{PageResult, document, language_switch},
        status::figure,
    },
    quality::terms,
    view::View,
};

/// However many look, the site is queried only this often.
const FRESH_FOR: Duration = Duration::from_secs(30);
const DAYS: i64 = 7;

type Rendering = (Instant, Arc<PublicPage>, PageResult);

#[derive(Clone, Default)]
pub struct Cache(Arc<Mutex<HashMap<Language, Rendering>>>);

async fn content(v: &View, page: &PublicPage) -> PageResult {
    let end = time::now() / HOUR * HOUR;
    let (stations, quantities) =
        (Vec::from_iter(page.stations.iter().cloned()), page.quantities.iter().cloned().collect());
    let (period, unit) = (end - DAYS * DAY..end, page.unit);
    let selection = Selection {
        stations: stations.clone(),
        quantities,
        period: period.clone(),
        unit,
        ..v.app.select_all()
    };
    let statuses = v.app.statuses(&v.caller, selection.clone()).await?;
    let (lines, mut verdicts) = (history::whole_hours(v, selection).await?, Vec::new());
    for id in page.limits.iter().filter(|id| v.app.limit(&v.caller, id).is_ok()) {
        verdicts.push(
            v.app
                .compliance(
                    &v.caller,
                    id,
                    (stations.clone(), period.clone()),
                    v.zone().clone(),
                    Listed::None,
                )
                .await?,
        );
    }
    let series_card = |status: &app::Status| {
        let series = &status.series;
        let limits = || verdicts.iter().filter(|own| own.limit.limit.quantity == series.quantity);
        let levels = limits().filter_map(|own| {
            let limit = &own.limit.limit;
            let value = limit
                .unit
                .conversion(series.unit, &series.quantity, own.reference_temperature)?
                .apply(limit.value);
            Some((value, v.rule_name(&limit.name).to_owned()))
        });
        let (lines, remarks) = (
            lines.iter().filter(|own| own.series == *series).collect(),
            Remarks { levels: levels.collect(), ..Remarks::default() },
        );
        html! {
            div.stack {
                p {
                    (v.label(&series.quantity)) ": "
                    @match v.trouble(Some(status)) {
                        Some(_) => b { (v.t("No valid reading at present")) },
                        None => { span.figure { (figure(status)) } " " span.muted { (v.time(status.newest.time)) } },
                    }
                }
                (Chart { v, quantity: &series.quantity, unit: series.unit, period: period.clone(), lines, remarks }.render())
                @for found in limits() { @for own in found.stations.iter().filter(|own| own.station == series.station.as_str()) {
                    p {
                        b { (v.rule_name(&found.limit.limit.name)) } " " span.muted { (terms(v, &found.limit.limit)) } br;
                        (v.f("Periods above it: {}. Within it: {}. Cannot tell: {}.", &[&own.exceeded, &own.met, &own.cannot_tell]))
                    }
                } }
            }
        }
    };
    Ok(html! {
        p.muted { (v.f("Hourly means of the last {} days, as of {}.", &[&DAYS, &v.time(time::now())])) " " (v.f("Times are in {}.", &[v.zone()])) }
        @if let Some(notice) = &page.notice { p.notice.lines { (notice) } }
        @for id in &stations {
            @let own = Vec::from_iter(statuses.iter().filter(|own| own.series.station == *id));
            h2.station { (v.station_name(id.as_str())) }
            @if own.is_empty() { p { (v.t("No readings")) } }
            div.charts { @for status in own { (series_card(status)) } }
        }
        p.muted { (v.t("These readings have not all been checked, and may be corrected later. A gap does not mean clean air.")) }
    })
}

pub async fn page(mut v: View, Extension(Cache(cache)): Extension<Cache>) -> PageResult {
    let (page, reader) = v
        .app
        .public_view()
        .ok_or_else(|| Error::NotFound("this site has no public page".into()))?;
    let (visitor, mut cache) = (std::mem::replace(&mut v.caller, reader), cache.lock().await);
    let content: Markup =
        match cache.get(&v.language).filter(|own| own.0.elapsed() < FRESH_FOR && own.1 == page) {
            Some(own) => own.2.clone(),
            None => {
                // The cause might name what was not chosen.
                let hidden =
                    |_| Error::Unavailable("the readings cannot be shown just now".into()).into();
                let content = content(&v, &page).await.map_err(hidden);
                cache.insert(v.language, (Instant::now(), page.clone(), content.clone()));
                content
            }
        }?;
    drop(cache);
    v.caller = visitor;
    let title = page.title.as_ref().unwrap_or(&v.settings.site.name);
    Ok(document(
        &v,
        title,
        "public",
        html! { main.stack { header.spread { h1 { (title) } (language_switch(&v)) } (content) } },
    ))
}
