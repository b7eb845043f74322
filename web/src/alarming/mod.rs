//! Alarms, incidents and rules.

mod answers;
mod incident;
mod lists;
mod rules;

use alarms::{Kind, Severity, State};
use app::{AlarmRecord, App, Incident};
use axum::{
    Router,
    routing::{get, post},
};
use maud::{Markup, html};
use model::Unit;
pub use rules::trial_results;

use crate::{
    parts::{
        list::{Tone, badge},
        text::amount,
    },
    view::View,
};

pub const SEVERITIES: [Severity; 4] =
    [Severity::Low, Severity::Medium, Severity::High, Severity::Critical];

pub fn routes() -> Router<App> {
    Router::new()
        .route("/alarms", get(lists::standing))
        .route("/incidents", get(lists::history))
        .route("/incident", get(incident::page))
        .route("/rules", get(rules::list))
        .route("/rule", get(rules::edit))
        .route("/rule/trial", post(rules::trial))
}

impl View {
    /// The names of the rules and limits that Airshed brings along are translated.
    pub fn rule_name<'a>(&self, name: &'a str) -> &'a str {
        self.t(name)
    }
}

pub fn title(v: &View, incident: &Incident) -> String {
    let Some(first) = incident.alarms.first() else { return incident.title.clone() };
    let start = format!("{} at {}", first.alarm.name, first.place);
    let rest = v.language.composed(incident.title.strip_prefix(&start).unwrap_or_default());
    v.f("{} at {}", &[&v.rule_name(&first.alarm.name), &first.place]) + &rest
}

/// Only what still wants attention has a colour.
pub fn severity_badge(v: &View, severity: Severity, state: State) -> Markup {
    let tone = match severity {
        _ if state >= State::Shelved => Tone::Quiet,
        Severity::High | Severity::Critical => Tone::Bad,
        _ => Tone::Warning,
    };
    let marks = ["▽", "◇", "△", "▲"][severity as usize];
    badge(tone, html! { span aria-hidden="true" { (marks) " " } (v.word(severity)) })
}

/// Among the alarms of the rule that names the incident.
fn worst(v: &View, incident: &Incident) -> String {
    let alike =
        incident.alarms.iter().filter(|own| own.alarm.rule == incident.alarms[0].alarm.rule);
    let alike =
        alike.filter(|own| own.state != State::Withdrawn || incident.state == State::Withdrawn);
    alike
        .max_by(|a, b| a.alarm.excess().total_cmp(&b.alarm.excess()))
        .map(|own| peak(v, own))
        .unwrap_or_default()
}

fn peak(v: &View, AlarmRecord { alarm, .. }: &AlarmRecord) -> String {
    let (unit, episode) = (alarm.unit.unwrap_or(Unit::None), alarm.episode);
    let (peak, level) = (amount(episode.peak, unit), amount(alarm.above.or(alarm.below), unit));
    match alarm.kind {
        Kind::Silence if alarm.gateway.is_some() => {
            v.f("Nothing from its {} stations", &[&alarm.gateway_stations.len()])
        }
        Kind::Silence => v.t("Nothing heard").into(),
        _ if alarm.below.is_some() => v.f("Down to {} (level {})", &[&peak, &level]),
        _ if episode.over_range_time.is_some() => {
            v.f("Past full scale, at least {} (level {})", &[&peak, &level])
        }
        _ => v.f("Up to {} (level {})", &[&peak, &level]),
    }
}
