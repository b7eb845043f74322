//! The quarantine: what was refused, and the way to admit it.

use app::{Permission, RefusalRecord};
use maud::{Markup, html};

use crate::{
    parts::{
        layout::{Page, PageResult},
        text::NOTHING,
    },
    view::{View, api},
};

fn admit(v: &View, id: i64, station: &str) -> Markup {
    let fields = html! {
        (v.field("As station", "station").value(station).required())
        (v.field("Shift times by", "shift").hint("Such as -8h"))
        (v.field("And all like it", "all_alike").check(false))
    };
    v.drawer(
        "Admit…",
        v.form("POST", api(&[&"refusals", &id, &"admit"]))
            .done("Readings admitted: {}", "readings")
            .fields(fields, "Admit"),
    )
}

fn row(v: &View, refusal: &RefusalRecord) -> Markup {
    html! {
        tr {
            td.when { (v.time(refusal.time)) } td { (refusal.sender) } td { (refusal.station.as_deref().unwrap_or(NOTHING)) }
            td.when {
                @if refusal.station.is_some() {
                    a href=(api(&[&"refusals", &refusal.id, &"readings"])) download="refused.csv" { (v.count(refusal.count, "{} reading", "{} readings")) }
                } @else { (v.count(refusal.count, "{} line", "{} lines")) }
            }
            td.long {
                (v.language.composed(&refusal.cause))
                @match (&refusal.admitted_by, &refusal.station) {
                    (Some(name), _) => p.muted { (v.f("Admitted by {}.", &[name])) },
                    (None, Some(station)) if v.may(Permission::Equip) => (admit(v, refusal.id, station)),
                    _ => {}
                }
            }
        }
    }
}

pub async fn page(v: View) -> PageResult {
    let list = v.app.refusals(&v.caller, v.one("before")?).await?;
    let rows = list.refusals.iter().map(|refusal| row(&v, refusal));
    let content = html! {
        div.stacked { (v.table(&["Arrived", "Sender", "Station", "Refused", "Cause"], rows, "Nothing has been refused.")) }
        (v.older(list.refusals.len(), app::LIST_PAGE as usize, list.refusals.last().map(|own| own.id)))
        @if list.dropped > 0 { p.muted { (v.f("Older ones that have made way for these: {}", &[&list.dropped])) } }
    };
    Ok(Page::new(&v, v.t("Refusals"))
        .about(v.t("Readings that were not stored, and why."))
        .render(content)
        .await)
}
