//! How long readings are kept, with what a choice would delete.

use maud::html;
use serde_json::json;

use crate::{
    parts::layout::{Page, PageResult},
    view::View,
};

async fn preview(v: &View, months: u16) -> PageResult {
    let doomed = v.app.preview_retention(&v.caller, months).await?;
    let form = v
        .form("PUT", "/api/v1/retention")
        .with(json!({"months": months, "readings": doomed.readings}));
    let consequence = html! {
        p.warning.wide {
            @match doomed.since {
                Some(since) => (v.f("This deletes {} valid readings of {} series for good, and the flagged ones among them, from {} until {}.",
                    &[&doomed.readings, &doomed.series, &v.date(since), &v.date(doomed.before)])),
                None => (v.f("There are no valid readings from before {}.", &[&v.date(doomed.before)])),
            }
            " " (v.t("One more month then goes each month, and so do old readings that are imported later."))
        }
        a.button href="/api/v1/backup" download { (v.t("Download a backup")) }
    };
    Ok(
        html! { section.card { (form.asking("Delete these readings for good?").then("/retention").fields(consequence, "Delete them, and keep to this")) } },
    )
}

pub async fn page(v: View) -> PageResult {
    let (retention, months) = (v.app.retention(&v.caller)?, v.one::<u16>("months")?);
    let field = html! { (v.field("Whole months to keep", "months").number(months.or(retention.months)).hint("12 or more").required()) };
    let content = html! {
        div.card.spread {
            p {
                b { (retention.months.map_or(v.t("Every reading is kept.").into(), |own| v.f("{} whole months are kept.", &[&own]))) } " "
                @if let Some(before) = retention.deleted_before { (v.f("Those from before {} have been deleted.", &[&v.date(before)])) }
            }
            @if retention.months.is_some() { (v.form("PUT", "/api/v1/retention").then("/retention").button("Keep everything from now on")) }
        }
        section.card { (v.filter(&[], field, "Show what would go")) }
        @if let Some(months) = months { (v.or_error(preview(&v, months).await)) }
    };
    let about = v.t("Alarms, reports and the audit log are always kept.");
    Ok(Page::new(&v, v.t("Retention")).about(about).under("/site").render(content).await)
}
