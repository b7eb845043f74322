//! Readings that look like a sensor's fault, for someone to decide on.

use app::Permission;
use maud::html;
use query::Selection;

use crate::{
    parts::{
        layout::{Page, PageResult},
        period::{Period, bounds},
    },
    view::{View, address},
};

pub async fn page(v: View) -> PageResult {
    let period = Period::of(&v, "1w", None)?;
    let selection = Selection {
        stations: v.all("station")?,
        period: period.range.clone(),
        ..v.app.select_all()
    };
    let mut all = v.app.suggestions(&v.caller, selection).await?;
    all.sort_by_key(|own| std::cmp::Reverse(own.to));
    let (found, paging) = v.paged(&all);
    let rows = found.iter().map(|own| {
        let about = [("station", own.station.to_string()), ("quantity", own.quantity.to_string()), ("reason", v.said(&own.evidence)), ("back", "checks".into())];
        html! {
            tr {
                td.lead { (v.station_link(own.station.as_str())) }
                td.when { (v.label(&own.quantity)) } td.when { (v.word(own.check)) }
                td { (v.between(own.from, own.to)) }
                td.long { (v.said(&own.evidence)) }
                td.when { @if v.may(Permission::Validate) { a href=(address("/correct", about.into_iter().chain(bounds(&(own.from..own.to))))) { (v.t("Review")) } } }
            }
        }
    });
    let headings = ["Station", "Quantity", "Looks like", "When", "Evidence", "Action"];
    let content = html! { (period.controls(&v)) div.stacked { (v.table(&headings, rows, "The checks found nothing in this period.")) } (paging) };
    let about =
        v.t("Readings that look like a sensor's fault. They count until someone invalidates them.");
    Ok(Page::new(&v, v.t("Checks")).about(about).render(content).await)
}
