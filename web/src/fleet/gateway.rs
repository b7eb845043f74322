//! One gateway: its heartbeat, its sources and its history.

use app::{Condition, Gateway, GatewayEvent, GatewayEventKind, Permission};
use maud::{Markup, html};
use model::{check_in::Heartbeat, size, time::SECOND};

use super::{
    gateways::{condition, last_heard},
    orders,
};
use crate::{
    parts::{
        layout::{Page, PageResult},
        list::{Tone, badge, tile},
        text::NOTHING,
    },
    view::{View, api},
};

fn figures(v: &View, gateway: &Gateway, beat: &Heartbeat) -> Markup {
    let clock = match beat.clock_offset_ms {
        Some(-999..=999) => v.t("Right").into(),
        Some(offset @ 0..) => v.f("{} ahead", &[&v.duration(offset)]),
        Some(offset) => v.f("{} behind", &[&v.duration(offset.saturating_neg())]),
        None => NOTHING.into(),
    };
    let figures = [
        ("Running for", v.duration(beat.uptime_seconds.saturating_mul(SECOND))),
        ("Unsent", size(beat.spool_bytes)),
        ("Sent since its start", size(beat.bytes_sent)),
        ("Readings lost", gateway.readings_lost.to_string()),
        ("Clock", clock),
        ("Version", beat.version.clone()),
    ];
    html! {
        div.values.wide { (tile(v.t("Last heard"), last_heard(v, gateway), "")) @for (name, figure) in figures { (tile(v.t(name), figure, "")) } }
    }
}

fn sources(v: &View, gateway: &Gateway, beat: &Heartbeat) -> Markup {
    let is_current =
        matches!(gateway.condition, Condition::Ok | Condition::Sensor | Condition::Disk);
    let rows = beat.sources.iter().map(|source| {
        let (tone, state) = match source.is_failing {
            _ if !is_current => (Tone::Quiet, "Unknown"),
            true => (Tone::Bad, "Failing"),
            false => (Tone::Plain, "Working"),
        };
        html! {
            tr {
                td.when.indented[source.device.is_some()] { (source.device.as_ref().unwrap_or(&source.name)) }
                td.when { (badge(tone, v.t(state))) } td.number { (source.errors) }
                td.long { (source.last_error.as_deref().unwrap_or(NOTHING)) }
            }
        }
    });
    v.table(&["Input", "State", "#Errors", "Last error"], rows, "It has no sources yet.")
}

fn history(v: &View, events: &[GatewayEvent]) -> Markup {
    let rows = events.iter().map(|event| {
        let what = match event.kind {
            GatewayEventKind::Power => "Power: the machine was off, and started again",
            GatewayEventKind::Signal => "Signal: it kept running, and reached no server",
            GatewayEventKind::Restart => "Its program started again",
            GatewayEventKind::SpoolFull => "Gap: the spool was at its cap. Readings dropped: {}",
            GatewayEventKind::DiskFull => "Gap: the disk could not be written. Readings missed: {}",
        };
        html! { tr { td.when { (v.between(event.from, event.to)) } td.long { (v.f(what, &[&event.readings_lost])) } } }
    });
    v.table(&["When", "What happened"], rows, "No outages and no gaps.")
}

pub async fn page(v: View) -> PageResult {
    let name = v.text("name");
    let (gateway, events) =
        (v.app.gateway(&v.caller, name).await?, v.app.gateway_events(&v.caller, name).await?);
    let content = html! {
        div.stack #health data-live {
            p { (condition(&v, gateway.condition)) " " (v.said(&gateway.diagnosis)) }
            @if let Some(beat) = &gateway.heartbeat {
                @if !beat.sirens.is_empty() { p.error { (v.f("Sirens that are on: {}", &[&beat.sirens.join(", ")])) } }
                (figures(&v, &gateway, beat))
                (sources(&v, &gateway, beat))
            }
        }
        @if v.may(Permission::Equip) { (orders::sections(&v, &gateway).await?) }
        h2.strong { (v.t("History")) }
        div #events data-live { (history(&v, &events)) }
    };
    let revoke = v.form("DELETE", api(&[&"gateways", &name])).then("/gateways");
    let tools = html! {
        @if v.may(Permission::Administer) && gateway.condition != Condition::Revoked {
            (revoke.asking("Revoke it? It keeps its readings, but someone must go and give it a new code.").button("Revoke"))
        }
    };
    Ok(Page::new(&v, name).under("/gateways").tools(tools).live().render(content).await)
}
