//! The reports that have been issued, issuing one, and those that recur.

use app::{Permission, ReportKind, ReportRecord};
use maud::{Markup, html};

use crate::{
    parts::{
        layout::{Page, PageResult},
        list::{Tone, badge},
        text::name_of,
    },
    view::{View, api},
};

const KINDS: [ReportKind; 3] = [ReportKind::Daily, ReportKind::Monthly, ReportKind::Yearly];

fn row(v: &View, ReportRecord { id, terms, revisions, is_outdated, .. }: &ReportRecord) -> Markup {
    html! {
        tr {
            td.lead { a href={ "/report?id=" (id) } { (terms.kind.name(v.language)) " " (terms.label()) } }
            td { @match &terms.stations[..] {
                [] => (v.t("Whole site")),
                [only] => (v.station_name(only.as_str())),
                all => (v.count(all.len(), "{} station", "{} stations")),
            } }
            td.when { (v.time(id / 1000)) } td.number data-label=(v.t("Revision")) { (revisions) }
            td.when { @if *is_outdated { (badge(Tone::Warning, v.t("Its figures have changed"))) } }
        }
    }
}

/// `prefix` is where the API has these fields.
async fn terms(v: &View, prefix: &str) -> PageResult {
    let (name, quantities) = (|field: &str| format!("{prefix}{field}"), v.quantities().await?);
    let kinds = KINDS.map(|own| (name_of(own), own.name(v.language)));
    let narrowing = html! { div.fields {
        (v.field("Groups", name("groups")).chips([""; 0]).suggest("groups")) (v.field("Stations", name("stations")).stations([""; 0]))
        (v.field("Quantities, if not the gases", name("quantities")).ticks(quantities.iter().map(|own| (own.name(), v.label(own))), [""; 0]))
        (v.field("Limits, if not the site's own", name("limits")).chips([""; 0]).suggest("limits"))
    } };
    Ok(html! {
        (v.field("Kind", name("kind")).select(kinds).value("monthly").required())
        (v.field(if prefix.is_empty() { "A day in it, if not the last" } else { "Start from, if not now" }, name("date")).kind("date"))
        (v.field("Unit", name("unit")).units(None).hint("As sent"))
        div.wide { (v.drawer("Narrow it…", narrowing)) }
    })
}

async fn schedules(v: &View) -> PageResult {
    let (all, may_change) = (v.app.schedules(&v.caller)?, v.may(Permission::SetLimits));
    let rows = all.iter().map(|own| html! {
        tr {
            td.lead { (own.name) } td.when { (own.schedule.report.kind.name(v.language)) } td { (own.schedule.channels.join(", ")) }
            td { (v.date(own.next)) @if let Some(problem) = &own.problem { p.error { (v.said(problem)) } } }
            td { @if may_change { (v.form("DELETE", api(&[&"schedules", &own.name])).asking("Remove this schedule?").button("Remove")) } }
        }
    });
    let channels = v.app.mail_channels(&v.caller).unwrap_or_default();
    let fields = html! {
        (v.field("Name", "name").hint("Or that of one to replace").required())
        (v.field("Wait for late readings", "wait").value("1h"))
        (v.field("Language of the mail", "language").select([("en", "English"), ("zh", "中文")]).value(name_of(v.language)).required())
        (terms(v, "report.").await?)
        @if channels.is_empty() { p.wide.muted { (v.t("To have it mailed, an administrator must first add an email channel.")) } }
        @else { (v.field("Mail it to", "channels").ticks(channels.iter().map(|own| (own, own)), [""; 0])) }
        div.tools.wide { button { (v.t("Save")) } }
    };
    Ok(html! {
        h2.strong { (v.t("Schedules")) }
        div.stacked { (v.table(&["Name", "Kind", "Mail it to", "Next period", "Action"], rows, "No report recurs.")) }
        @if may_change { (v.drawer("Add a schedule…", v.form("PUT", "/api/v1/schedules/{name}").around("card fields", fields))) }
    })
}

pub async fn page(v: View) -> PageResult {
    let (reports, limits) =
        (v.app.reports(&v.caller, v.one("before")?).await?, v.app.limits(&v.caller)?);
    let issue = v.form("POST", "/api/v1/reports").then("/job?id={id}").done("", "");
    let content = html! {
        @if !v.is_refresh() {
            @if v.may(Permission::Validate) {
                (issue.around("card fields", html! { (terms(&v, "").await?) button { (v.t("Issue the report")) } })) (v.station_suggestions())
                datalist #limits { @for own in &limits { option value=(own.id) { (v.rule_name(&own.limit.name)) } } }
            }
            (schedules(&v).await?)
        }
        h2.strong { (v.t("Issued")) }
        div.stack.stacked #reports data-live {
            (v.table(&["Report", "Where", "Issued", "#Revision", "State"], reports.iter().map(|own| row(&v, own)), "No report has been issued."))
            (v.older(reports.len(), app::LIST_PAGE as usize, reports.last().map(|own| own.id)))
        }
    };
    let about = v
        .t("An issued report never changes. If its readings do, it is marked, and can be revised.");
    Ok(Page::new(&v, v.t("Reports")).about(about).live().render(content).await)
}
