//! At a station, with a phone: its QR label leads here.

use app::{OverlayKind, Permission, Station};
use maud::{Markup, PreEscaped, html};
use model::time;
use qrcode::{QrCode, render::svg};
use query::Selection;
use serde_json::json;

use crate::{
    monitor::matching,
    parts::{
        layout::{Page, PageResult},
        text::station_address,
    },
    view::{View, address, api},
};

const LENGTHS: [(&str, &str); 4] =
    [("30m", "Half an hour"), ("1h", "One hour"), ("2h", "Two hours"), ("4h", "Four hours")];

fn work(v: &View, station: &Station) -> PageResult {
    let now = time::now();
    let selection = Selection {
        stations: vec![station.id.clone()],
        period: now..now + 1,
        ..v.app.select_all()
    };
    let mut going_on = v.app.overlays(&v.caller, selection, None, None)?;
    going_on.retain(|own| {
        matches!(own.overlay.kind, OverlayKind::Maintenance | OverlayKind::GasTest)
            && own.overlay.undone.is_none()
    });
    let fields = html! {
        (v.field("Kind", "kind").variants(&[OverlayKind::Maintenance, OverlayKind::GasTest], ()).required())
        (v.field("For", "duration").select(LENGTHS.map(|(own, name)| (own, v.t(name)))).value("1h").required())
        (v.reason().value(v.t("Routine visit")))
        button.large { (v.t("Start")) }
    };
    let start = v
        .form("POST", "/api/v1/overlays")
        .with(json!({"station": station.id}))
        .done("Started.", "");
    Ok(html! {
        @for own in going_on.iter().map(|own| &own.overlay) {
            section.card.stack id={ "overlay-" (own.id) } {
                p.notice { b { (v.f("{} until {}", &[&v.word(own.kind), &v.time_or(own.to, "No end")])) } br; (own.entered.reason) " · " (own.entered.by) }
                @if v.may(Permission::Maintain) {
                    @let end = v.form("POST", api(&[&"overlays", &own.id, &"end"])).with(json!({"reason": v.t("The work is done")}));
                    (end.done("Ended. Readings count again.", "").around("fields", html! { button.large { (v.t("End it now")) } }))
                }
            }
        }
        @if going_on.is_empty() && v.may(Permission::Maintain) {
            section.card.stack #start { p { (v.t("Meanwhile its readings do not count, and raise no alarm. It ends by itself.")) } (start.around("fields", fields)) }
        }
    })
}

pub async fn page(v: View) -> PageResult {
    let station = v.app.station(&v.caller, &v.needed("id")?)?;
    let statuses = v
        .app
        .statuses(&v.caller, Selection { stations: vec![station.id.clone()], ..v.app.select_all() })
        .await?;
    let content = html! {
        div.stack #work data-live { (work(&v, &station)?) }
        div.values #values data-live { @for status in &statuses { (v.value_card(status)) } }
        div.tools {
            a.button href=(station_address(&station.id)) { (v.t("Charts")) }
            @if v.may(Permission::Equip) { a.button href=(address("/install", [("station", &station.id)])) { (v.t("Install or swap")) } }
            @if v.may(Permission::Calibrate) { a.button href=(address("/calibrate", [("station", &station.id)])) { (v.t("Calibrate")) } }
        }
    };
    Ok(Page::new(&v, station.name()).under("/fleet").live().render(content).await)
}

fn qr_code(text: &str) -> Markup {
    let picture =
        QrCode::new(text).map(|code| code.render::<svg::Color>().build()).unwrap_or_default();
    PreEscaped(picture[picture.find("<svg").unwrap_or(0)..].into())
}

pub async fn labels(v: View) -> PageResult {
    let (all, origin) = (matching(&v)?, v.one::<String>("server")?.unwrap_or(v.origin.clone()));
    let (stations, paging) = v.paged(&all);
    let fields = html! {
        (v.field("Name, id or group", "find").kind("search").value(v.text("find")))
        (v.field("The server's address, as phones reach it", "server").kind("url").value(&origin))
    };
    let content = html! {
        (v.filter(&[], fields, "Show"))
        div.labels { @for station in stations {
            figure {
                div role="img" aria-label=(v.t("QR code")) { (qr_code(&(origin.trim_end_matches('/').to_owned() + &address("/visit", [("id", &station.id)])))) }
                figcaption { b { (station.name()) } br; (station.id) }
            }
        } }
        (paging)
    };
    let page = Page::new(&v, v.t("QR labels"))
        .about(v.t("A phone's camera opens the station's maintenance page."))
        .under("/stations");
    Ok(page
        .tools(html! { button.quiet type="button" data-print { (v.t("Print")) } })
        .render(content)
        .await)
}
