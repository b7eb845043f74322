//! One gateway: its heartbeat, its sources and its history.

use app::{App, Caller, Condition, Gateway, GatewayEvent, GatewayEventKind, Permission};
use axum::{
    Extension,
    extract::{Query, State},
};
use maud::{Markup, html};
use model::{check_in::Heartbeat, time::SECOND};

use super::{Named, badge, last_heard, orders};
use crate::{
    layout::{Page, PageResult},
    list::{table, when},
    text,
};

fn figures(gateway: &Gateway, beat: &Heartbeat) -> Markup {
    let clock = match beat.clock_offset_ms {
        Some(-999..=999) => "right".into(),
        Some(offset @ 0..) => format!("{} ahead", text::duration(offset)),
        Some(offset) => format!("{} behind", text::duration(offset.saturating_neg())),
        None => "–".into(),
    };
    let figures = [
        ("Last heard", last_heard(gateway)),
        ("Running for", text::duration(beat.uptime_seconds.saturating_mul(SECOND))),
        ("Unsent", model::size(beat.spool_bytes)),
        ("Sent since its start", model::size(beat.bytes_sent)),
        ("Readings lost", gateway.readings_lost.to_string()),
        ("Clock", clock),
        ("Version", beat.version.clone()),
    ];
    html! {
        div.values.wide { @for (name, figure) in figures { div.card.value { h2 { (name) } p.figure { (figure) } } } }
    }
}

fn sources(gateway: &Gateway, beat: &Heartbeat) -> Markup {
    let is_current =
        matches!(gateway.condition, Condition::Ok | Condition::Sensor | Condition::Disk);
    let rows = beat.sources.iter().map(|source| html! {
        td.name.device[source.device.is_some()] { (source.device.as_ref().unwrap_or(&source.name)) }
        td.when {
            @if !is_current { span.badge.idle { "Unknown" } }
            @else if source.is_failing { span.badge.bad { "Failing" } }
            @else { span.badge.good { "Working" } }
        }
        td { (source.errors) }
        td.long { (source.last_error.as_deref().unwrap_or("–")) }
    });
    table(
        &["Source", "State", "Errors", "Last error"],
        rows.collect(),
        "It has no sources yet.",
        None,
    )
}

fn history(app: &App, events: &[GatewayEvent]) -> Markup {
    let rows = events.iter().map(|event| {
        let lost = text::count(event.readings_lost as usize, "reading");
        let what = match event.kind {
            GatewayEventKind::Power => "Power: the machine was off, and started again".into(),
            GatewayEventKind::Signal => "Signal: it kept running, and reached no server".into(),
            GatewayEventKind::Restart => "Its program started again".into(),
            GatewayEventKind::SpoolFull => {
                format!("Gap: the spool was at its cap, and dropped {lost}")
            }
            GatewayEventKind::DiskFull => {
                format!("Gap: the disk could not be written, and missed {lost}")
            }
        };
        html! { (when(app, event.from)) (when(app, event.to)) td.long { (what) } }
    });
    table(&["From", "To", "What happened"], rows.collect(), "No outages and no gaps.", None)
}

/// `draft` is a configuration that was turned down, to be mended.
pub(super) async fn render(
    app: &App,
    caller: &Caller,
    name: &str,
    notice: Markup,
    draft: Option<&str>,
) -> PageResult {
    let (gateway, events) =
        (app.gateway(caller, name).await?, app.gateway_events(caller, name).await?);
    let is_administrator = caller.may(Permission::Administer);
    let orders = if is_administrator {
        orders::sections(app, caller, &gateway, draft).await?
    } else {
        html! {}
    };
    let content = html! {
        (notice)
        div.stack #health data-live {
            div.heading { h1 { (name) } (badge(gateway.condition)) p.muted { (text::sentence(&gateway.diagnosis)) } }
            @if let Some(beat) = &gateway.heartbeat {
                @if !beat.sirens.is_empty() { p.error role="alert" { "Sirens that are on: " (beat.sirens.join(", ")) } }
                (figures(&gateway, beat))
                (sources(&gateway, beat))
            }
        }
        (orders)
        h2 { "History, in " (app.settings().site.time_zone) }
        div #history data-live { (history(app, &events)) }
        @if is_administrator && gateway.condition != Condition::Revoked {
            details {
                summary { "Revoke this gateway…" }
                form.inline method="post" action="/gateways/revoke" {
                    input type="hidden" name="name" value=(name);
                    button.danger { "Revoke" }
                    p.muted { "It keeps its readings, but someone must go and give it a new code." }
                }
            }
        }
    };
    Ok(Page { app, caller, title: name, stream: Some(String::new()) }.render(content))
}

pub async fn page(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
    Query(named): Query<Named>,
) -> PageResult {
    render(&app, &caller, &named.name, html! {}, None).await
}
