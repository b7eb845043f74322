//! What an operator can do about alarms.

use alarms::{Arrival, State};
use app::{AlarmRecord, Incident, Permission};
use maud::{Markup, html};
use serde_json::json;

use super::{peak, severity_badge};
use crate::view::{View, api};

const SHELVING: [(&str, &str); 5] = [
    ("1h", "One hour"),
    ("4h", "Four hours"),
    ("8h", "Eight hours"),
    ("1d", "One day"),
    ("3d", "Three days"),
];

pub fn shelving_time(v: &View) -> Markup {
    html! { (v.field("For", "duration").select(SHELVING.map(|(own, name)| (own, v.t(name)))).value("4h").required()) }
}

pub fn acknowledge(v: &View, incident: &Incident) -> Markup {
    let is_latched =
        |own: &AlarmRecord| own.state == State::Acknowledged && own.alarm.episode.cleared.is_some();
    let button = match incident.state {
        State::Unacknowledged | State::Returned => "Acknowledge",
        _ if incident.alarms.iter().any(is_latched) => "Reset the latch",
        _ => "Add the note",
    };
    // An incident's id is that of its first alarm, which has none for its first moments.
    let is_grouped = incident.alarms.iter().any(|own| own.alarm.incident.is_some());
    let form = v.form(
        "POST",
        api(&[&if is_grouped { "incidents" } else { "alarms" }, &incident.id, &"acknowledge"]),
    );
    let fields = html! { (v.field("Note", "note").hint("Optional")) button.quiet[button == "Add the note"] { (v.t(button)) } };
    html! { @if v.may(Permission::Acknowledge) { (form.around("fields answer screen-only", fields)) } }
}

fn actions(v: &View, AlarmRecord { alarm, state, .. }: &AlarmRecord) -> Markup {
    let shelve = v
        .form("POST", "/api/v1/suppressions")
        .with(json!({"kind": "shelved", "rule": alarm.rule, "station": alarm.station}));
    html! {
        @if v.may(Permission::Acknowledge) && *state < State::Shelved {
            (v.drawer("Shelve…", shelve.done("Shelved.", "").fields(html! { (shelving_time(v)) (v.reason()) }, "Shelve")))
        }
    }
}

pub fn alarm_table(v: &View, alarms: &[AlarmRecord]) -> Markup {
    let rows = alarms.iter().map(|record| {
        let AlarmRecord { alarm, state, place } = record;
        html! {
            tr id={ "alarm-" (alarm.id) } {
                td.when { (severity_badge(v, alarm.severity, *state)) }
                td.lead {
                    @match (&alarm.station, &alarm.gateway) {
                        (Some(id), _) => (v.station_link(id.as_str())),
                        (_, Some(name)) => a href=(crate::view::address("/gateway", [("name", name)])) { (place) },
                        _ => (place),
                    }
                }
                td { (v.rule_name(&alarm.name)) }
                td { (peak(v, record)) }
                td {
                    (v.between(alarm.episode.onset, alarm.episode.cleared))
                    @if alarm.arrival != Arrival::Live { p.muted { (v.f("Learned at {}", &[&v.time(alarm.learned)])) } }
                }
                td.when { (v.word(state)) }
                td.screen-only { (actions(v, record)) }
            }
        }
    });
    let headings = ["Severity", "Place", "Rule", "Reading", "When", "State", "Action"];
    html! { div.stacked { (v.table(&headings, rows, "There are no alarms.")) } }
}
