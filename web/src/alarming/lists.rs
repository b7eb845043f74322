//! What wants attention now, and what has happened.

use alarms::{State, Suppressed};
use app::{AlarmQuery, Incident, Permission};
use maud::{Markup, html};
use query::Selection;

use super::{
    answers::{acknowledge, alarm_table, shelving_time},
    severity_badge, title, worst,
};
use crate::{
    parts::{
        layout::{Page, PageResult},
        list::PAGE_ROWS,
        period::Period,
    },
    view::{View, api},
};

const SHOWN_INCIDENTS: usize = 50;
const SHOWN_ALARMS: usize = 40;

fn card(v: &View, incident: &Incident) -> Markup {
    let alarms = &incident.alarms;
    html! {
        section.card.stack.incident.unanswered[incident.state < State::Acknowledged] id={ "incident-" (incident.id) } {
            div.spread {
                div {
                    h2.strong { (severity_badge(v, incident.severity, incident.state)) " " a href={ "/incident?id=" (incident.id) } { (title(v, incident)) } }
                    p.muted { b { (v.word(incident.state)) } " · " (v.between(incident.start, incident.end)) " · " (worst(v, incident)) }
                }
                (acknowledge(v, incident))
            }
            details.drawer {
                summary { (v.count(alarms.len(), "{} alarm", "{} alarms")) }
                (alarm_table(v, &alarms[..alarms.len().min(SHOWN_ALARMS)]))
            }
        }
    }
}

fn suppressions(v: &View) -> PageResult {
    let all = v.app.suppressions(&v.caller)?;
    let name_of = |id: &str| {
        v.app.rule(&v.caller, id).map_or(id.into(), |own| v.rule_name(&own.rule.name).to_owned())
    };
    let rows = all.iter().take(PAGE_ROWS).map(|own| html! {
        tr id={ "suppression-" (own.id) } {
            td.lead { @match &own.station { Some(id) => (v.station_link(id.as_str())), None => (v.t("Every station")) } }
            td { (own.rule.as_deref().map_or(v.t("Every rule").into(), name_of)) }
            td.when { (v.word(own.kind)) }
            td.when data-label=(v.t("Until")) { (v.time_or(own.until, "No end")) }
            td.long { (own.entered.reason) span.muted { " · " (own.entered.by) } }
            td { @if v.may(Permission::Acknowledge) { (v.form("DELETE", api(&[&"suppressions", &own.id])).button("Put back in service")) } }
        }
    });
    Ok(
        html! { div.stacked { (v.table(&["Station", "Rule", "State", "Until", "Reason", "Action"], rows, "Nothing is shelved or out of service.")) } },
    )
}

fn suppress(v: &View) -> PageResult {
    let rules = v.app.rules(&v.caller)?;
    let fields = html! {
        (v.field("Kind", "kind").variants(&[Suppressed::Shelved, Suppressed::OutOfService], ()).required())
        (v.field("Station", "station").station().hint("Every station"))
        (v.field("Rule", "rule").select(rules.iter().map(|own| (&own.id, v.rule_name(&own.rule.name)))).hint("Every rule"))
        div data-when="kind=shelved" { (shelving_time(v)) }
        (v.reason())
    };
    Ok(
        html! { (v.drawer("Shelve, or take out of service…", v.form("POST", "/api/v1/suppressions").fields(fields, "Save"))) (v.station_suggestions()) },
    )
}

pub async fn standing(v: View) -> PageResult {
    let content = html! {
        div.stack #standing data-live {
            @match v.open_incidents().await {
                None => p.error { (v.t("The alarms cannot be read just now.")) },
                Some([]) => p.card.empty { (v.t("No alarm wants attention.")) },
                Some(all) => {
                    @for incident in all.iter().take(SHOWN_INCIDENTS) { (card(&v, incident)) }
                    @if all.len() > SHOWN_INCIDENTS { p.warning { (v.f("and {} more", &[&(all.len() - SHOWN_INCIDENTS)])) } }
                }
            }
        }
        h2.strong { (v.t("Shelved and out of service")) }
        div #suppressions data-live { (suppressions(&v)?) }
        @if v.may(Permission::Acknowledge) && !v.is_refresh() { (suppress(&v)?) }
    };
    let tools = html! { button.quiet #sound type="button" aria-pressed="false" { (v.t("Sound")) } };
    let about = v.t("Alarms that began close together are one incident.");
    Ok(Page::new(&v, v.t("Alarms")).about(about).tools(tools).live().render(content).await)
}

pub async fn history(v: View) -> PageResult {
    let period = Period::of(&v, "1mo", None)?;
    let selection = Selection {
        stations: v.all("station")?,
        period: period.range.clone(),
        ..v.app.select_all()
    };
    let query = AlarmQuery { selection, rule: v.one("rule")?, before: v.one("before")? };
    let list = if v.text("list") == "alarms" {
        let alarms = v.app.alarms(&v.caller, query).await?;
        html! { (alarm_table(&v, &alarms)) (v.older(alarms.len(), app::LIST_PAGE as usize, alarms.last().map(|own| own.alarm.id))) }
    } else {
        let incidents = v.app.incidents(&v.caller, query).await?;
        let rows = incidents.iter().map(|own| html! {
            tr {
                td.when { (severity_badge(&v, own.severity, own.state)) }
                td.lead { a href={ "/incident?id=" (own.id) } { (title(&v, own)) } }
                td { (v.between(own.start, own.end)) @if own.state == State::Past { p.muted { (v.f("Learned at {}", &[&v.time(own.learned)])) } } }
                td { (worst(&v, own)) }
                td.number data-label=(v.t("Alarms")) { (own.alarm_count) }
                td.when { (v.word(own.state)) }
            }
        });
        html! {
            div.stacked { (v.table(&["Severity", "Incident", "When", "Reading", "#Alarms", "State"], rows, "There was no incident in this period.")) }
            (v.older(incidents.len(), SHOWN_INCIDENTS, incidents.last().map(|own| own.id)))
        }
    };
    let rules = v.app.rules(&v.caller)?;
    let fields = html! {
        (v.field("Station", "station").station().value(v.text("station")).hint("Every station"))
        (v.field("Rule", "rule").select(rules.iter().map(|own| (&own.id, v.rule_name(&own.rule.name)))).value(v.text("rule")).hint("Every rule"))
    };
    let tools = v.tabs(
        "List",
        "list",
        v.text("list"),
        [("".into(), v.t("Incidents")), ("alarms".into(), v.t("Single alarms"))],
    );
    let content = html! { (v.filter(&["from", "to", "span", "list"], fields, "Show")) (v.station_suggestions()) (period.controls(&v)) (list) };
    Ok(Page::new(&v, v.t("Incidents")).tools(tools).render(content).await)
}
