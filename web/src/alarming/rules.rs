//! The alarm rules, and trying one on history before it is saved.

use alarms::{Kind, Rule};
use app::{NewTrial, Permission, Trial};
use axum::{
    Json,
    extract::rejection::JsonRejection,
    response::{IntoResponse, Response},
};
use maud::{Markup, html};
use mobile_api::ApiError;
use model::{Unit, time::Length};

use super::{SEVERITIES, severity_badge};
use crate::{
    parts::{
        layout::{Page, PageResult},
        list::{Tone, badge, tile},
        text::amount,
    },
    view::{View, address, api},
};

const KINDS: [Kind; 5] =
    [Kind::Threshold, Kind::Average, Kind::RateOfRise, Kind::LowBattery, Kind::Silence];
const FLOOD: usize = 10;

fn condition(v: &View, rule: &Rule) -> String {
    let what = rule.quantity.as_ref().map_or(v.t("Every quantity"), |own| v.label(own));
    let level = amount(rule.level(), rule.unit.unwrap_or(Unit::None));
    let (window, sign) = (v.duration(rule.window()), if rule.below.is_some() { "<" } else { ">" });
    match rule.kind {
        Kind::Silence => v.f("{}: nothing for {}", &[&what, &window]),
        Kind::Average => v.f("{}: mean over {} {} {}", &[&what, &window, &sign, &level]),
        Kind::RateOfRise => v.f("{}: rises by {} within {}", &[&what, &level, &window]),
        Kind::Threshold | Kind::LowBattery => format!("{what} {sign} {level}"),
    }
}

pub async fn list(v: View) -> PageResult {
    let all = v.app.rules(&v.caller)?;
    let (rules, paging) = v.paged(&all);
    let rows = rules.iter().map(|app::RuleRecord { id, rule }| {
        let places = rule.groups.iter().cloned().chain(rule.stations.iter().map(|own| v.station_name(own.as_str())));
        let places = Vec::from_iter(places);
        html! {
            tr.faded[!rule.enabled] {
                td.lead { a href=(address("/rule", [("id", id)])) { (v.rule_name(&rule.name)) } @if !rule.enabled { " " (badge(Tone::Quiet, v.t("Off"))) } }
                td { (condition(&v, rule)) }
                td { @match places.len() { 0 => (v.t("Whole site")), 1..5 => (places.join(", ")), more => (v.f("{} and {} more", &[&places[0], &(more - 1)])) } }
                td.when { (severity_badge(&v, rule.severity, alarms::State::Normal)) }
                td.muted {
                    @if rule.latching { (v.t("Latches")) " " }
                    @if rule.on_delay.0 > 0 { (v.f("Waits {}", &[&v.duration(rule.on_delay.0)])) " " }
                }
            }
        }
    });
    let tools = html! { @if v.may(Permission::SetLimits) { a.button href="/rule" { (v.t("Add a rule")) } } };
    let content = html! { div.stacked { (v.table(&["Rule", "Rings when", "Where", "Severity", "Details"], rows, "There are no rules.")) } (paging) };
    Ok(Page::new(&v, v.t("Rules"))
        .about(v.t("Airshed is not a certified safety system."))
        .tools(tools)
        .render(content)
        .await)
}

async fn fields(v: &View, rule: Option<&Rule>) -> PageResult {
    let (quantities, limits) = (v.quantities().await?, v.app.limits(&v.caller)?);
    let length = |label, name, own: Option<Length>| {
        v.field(label, name).maybe(own.filter(|own| own.0 > 0)).hint("Such as 90s, 5m or 1h")
    };
    let limits = limits.iter().map(|own| (&own.id, v.rule_name(&own.limit.name)));
    let has_level = "kind=threshold average rate_of_rise low_battery";
    Ok(html! {
        (v.field("Name", "name").maybe(rule.map(|own| &own.name)).required())
        (v.field("Kind", "kind").variants(&KINDS, rule.map(|own| own.kind)).required())
        (v.field("Severity", "severity").variants(&SEVERITIES, rule.map(|own| own.severity).unwrap_or_default()).required())
        (v.field("Follow a limit", "limit").select(limits).maybe(rule.and_then(|own| own.limit.as_ref())).hint("None").when("kind=threshold average"))
        h2 { (v.t("Rings when")) }
        div.fields data-when="limit=" {
            (v.field("Quantity", "quantity").quantities(&quantities, rule.and_then(|own| own.quantity.as_ref())).hint("Every quantity").when("kind=threshold average rate_of_rise silence"))
            (v.field("Above", "above").number(rule.and_then(|own| own.above)).when("kind=threshold average rate_of_rise"))
            (v.field("Below", "below").number(rule.and_then(|own| own.below)).when("kind=threshold average low_battery"))
            (v.field("Unit", "unit").units(rule.map_or(Some(Unit::Ppm), |own| own.unit)).hint("None").when("kind=threshold average rate_of_rise"))
            (length("Window", "window", rule.and_then(|own| own.window)).when("kind=average rate_of_rise silence"))
        }
        h2 { (v.t("Against nuisance")) }
        (v.field("Deadband", "deadband").number(rule.map(|own| own.deadband)).when(has_level))
        (length("Delay before it rings", "on_delay", rule.map(|own| own.on_delay)).when(has_level))
        (length("Delay before it clears", "off_delay", rule.map(|own| own.off_delay)).when(has_level))
        (length("Escalate if unanswered for", "escalate_after", rule.and_then(|own| own.escalate_after)))
        (v.field("Latches until acknowledged", "latching").check(rule.is_some_and(|own| own.latching)))
        (v.field("Enabled", "enabled").check(rule.is_none_or(|own| own.enabled)))
        h2 { (v.t("Where: the whole site, unless some are chosen")) }
        (v.field("Groups", "groups").chips(rule.iter().flat_map(|own| &own.groups)).suggest("groups"))
        (v.field("Stations", "stations").stations(rule.iter().flat_map(|own| &own.stations)))
    })
}

pub async fn edit(v: View) -> PageResult {
    let record = v.one::<String>("id")?.map(|id| v.app.rule(&v.caller, &id)).transpose()?;
    let (rule, may_save) = (record.as_ref().map(|own| &own.rule), v.may(Permission::SetLimits));
    let address = api(&[
        &"rules",
        &record
            .as_ref()
            .map_or_else(|| format!("rule-{}", model::time::now()), |own| own.id.clone()),
    ]);
    let form = html! {
        (fields(&v, rule).await?)
        div.tools.wide {
            @if may_save { button { (v.t("Save")) } }
            button.quiet formaction="/rule/trial" data-method="POST" { (v.t("Try it on the last 30 days")) }
            button.quiet formaction="/rule/trial?year=true" data-method="POST" data-next="/job?id={id}" { (v.t("Try it on the last year")) }
        }
    };
    let kept = serde_json::json!({"reference_temperature": rule.and_then(|own| own.reference_temperature)});
    let content = html! { (v.form("PUT", &address).with(kept).then("/rules").around("card fields", form)) (v.station_suggestions()) };
    let tools = html! { @if may_save && rule.is_some() { (v.form("DELETE", &address).asking("Remove this rule?").then("/rules").button("Remove")) } };
    let title = rule.map_or(v.t("Add a rule"), |own| v.rule_name(&own.name));
    Ok(Page::new(&v, title).under("/rules").tools(tools).render(content).await)
}

/// A year takes a job.
pub async fn trial(v: View, rule: Result<Json<Rule>, JsonRejection>) -> Result<Response, ApiError> {
    let new = NewTrial { rule: rule?.0, from: None, to: None };
    if v.text("year") == "true" {
        let from = Some(app::Time(model::time::now() - 365 * model::time::DAY));
        return Ok(Json(
            v.app.queue_trial(&v.caller, NewTrial { from, ..new }, Default::default()).await?,
        )
        .into_response());
    }
    Ok(trial_results(&v, &v.app.try_rule(&v.caller, new).await?).into_response())
}

pub fn trial_results(v: &View, trial: &Trial) -> Markup {
    let mut stations = Vec::from_iter(&trial.stations);
    stations.sort_by_key(|own| std::cmp::Reverse(own.1.count));
    let time = |seconds: f64| v.duration((seconds * 1e3) as i64);
    let rows = stations.iter().take(10).map(|(id, own)| html! {
        tr { td { (v.station_link(id.as_str())) } td.number { (own.count) } td.number { (time(own.seconds)) } td.number { (time(own.longest_seconds)) } }
    });
    html! {
        div.values.wide {
            (tile(v.t("It would have rung"), trial.total.count, v.count(stations.len(), "At {} station", "At {} stations")))
            (tile(v.t("Time in alarm"), time(trial.total.seconds), ""))
            (tile(v.t("Most in ten minutes"), trial.most_in_ten_minutes, if trial.most_in_ten_minutes >= FLOOD { v.t("That is a flood") } else { "" }))
        }
        @if !stations.is_empty() { (v.table(&["Station", "#Alarms", "#Time in alarm", "#Longest"], rows, "")) }
    }
}
