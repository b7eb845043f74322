//! The parts of a gateway's page that tell it things.

use app::{App, Caller, CommandRecord, ConfigurationRecord, Gateway};
use axum::{
    Extension, Form,
    extract::{Query, State},
    response::{IntoResponse, Redirect, Response},
};
use maud::{Markup, html};
use model::check_in::{Action, CommandState, Trial};
use serde::Deserialize;

use super::{Named, address_of, detail};
use crate::{
    layout::{PageResult, text_of},
    list::{table, when},
    text,
};

const SHOWN: usize = 5;
const EXAMPLE: &str = "[[serial]]\nport = \"/dev/ttyUSB0\"\n\n[[serial.device]]\nstation = \"north\"\nprofile = \"airshed-station\"";

/// Both forms go to the page's own address, so that it can be refreshed after an error.
#[derive(Deserialize)]
#[serde(untagged)]
pub enum Order {
    Command(Action),
    Configuration { text: String },
}

fn command(app: &App, record: &CommandRecord, is_newest: bool) -> Markup {
    let what = match &record.command {
        Action::Restart { source } => format!("Restart {source}"),
        Action::Probe { port, options } => format!("Probe {port} {options}"),
        Action::Logs => "Fetch the log".into(),
        Action::ResetSirens => "Reset the sirens".into(),
    };
    let (state, class) = match record.state {
        CommandState::Waiting => ("Waiting", "idle"),
        CommandState::Running => ("Running", "idle"),
        CommandState::Done => ("Done", "good"),
        CommandState::Failed => ("Failed", "bad"),
    };
    html! {
        div.order {
            p { span.badge.(class) { (state) } " " (what) " " span.muted { (record.author) ", " (text::local_time(&app.settings().site.time_zone, record.id)) } }
            @if !record.output.is_empty() { pre.output.short[!is_newest] { (record.output) } }
        }
    }
}

fn configurations(app: &App, gateway: &Gateway, records: &[ConfigurationRecord]) -> Markup {
    let running = gateway.heartbeat.as_ref().and_then(|beat| beat.running);
    let rows = records.iter().take(SHOWN).map(|record| {
        let (state, class) = match record.state {
            Trial::Waiting => ("Waiting", "idle"),
            Trial::OnTrial => ("On trial", "idle"),
            Trial::Applied if running == Some(record.id) => ("In use", "good"),
            Trial::Applied => ("Applied", "idle"),
            Trial::Rejected => ("Rejected", "bad"),
            Trial::RolledBack => ("Rolled back", "bad"),
        };
        html! { (when(app, record.id)) td { (record.author) } td.when { span.badge.(class) { (state) } } td.long { (record.detail) } }
    });
    table(
        &["Published", "By", "State", "Details"],
        rows.collect(),
        "None is published: it uses its own file.",
        None,
    )
}

pub(super) async fn sections(
    app: &App,
    caller: &Caller,
    gateway: &Gateway,
    draft: Option<&str>,
) -> PageResult {
    let (commands, published) = (
        app.commands(caller, &gateway.name).await?,
        app.configurations(caller, &gateway.name).await?,
    );
    let sources = gateway
        .heartbeat
        .iter()
        .flat_map(|beat| &beat.sources)
        .filter(|source| source.device.is_none());
    let text = draft.or(published.first().map(|newest| &*newest.text)).unwrap_or_default();
    Ok(html! {
        h2 { "Commands" }
        section.card.stack {
            div.commands {
                form.inline method="post" {
                    label { "Source" select name="source" required { @for source in sources { option value=(source.name) { (source.name) } } } }
                    button name="action" value="restart" { "Restart" }
                }
                form.inline method="post" {
                    label { "Port" input name="port" required placeholder="/dev/ttyUSB0" size="14"; }
                    label { "Options" input name="options" placeholder="--scan" size="20"; }
                    button name="action" value="probe" { "Probe" }
                }
                form.inline method="post" {
                    button name="action" value="logs" { "Fetch the log" }
                    button name="action" value="reset_sirens" { "Reset the sirens" }
                }
            }
            div #commands data-live { @for (at, record) in commands.iter().take(SHOWN).enumerate() { (command(app, record, at == 0)) } }
        }
        h2 { "Configuration" }
        form.card.stack method="post" {
            label {
                "Its sources and thresholds, as in its own file. Leave this blank to go back to that file."
                textarea name="text" rows="10" spellcheck="false" placeholder=(EXAMPLE) { "\n" (text) }
            }
            div.inline { button { "Check and publish" } p.muted { "If it cuts the gateway off, the gateway goes back by itself." } }
        }
        div #configurations data-live { (configurations(app, gateway, &published)) }
    })
}

pub async fn give(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
    Query(Named { name }): Query<Named>,
    Form(order): Form<Order>,
) -> PageResult<Response> {
    let (outcome, draft) = match order {
        Order::Command(action) => (app.send_command(&caller, &name, action).await, None),
        Order::Configuration { text } => {
            (app.publish(&caller, &name, text.clone()).await, Some(text))
        }
    };
    let Err(error) = outcome else { return Ok(Redirect::to(&address_of(&name)).into_response()) };
    let notice = html! { p.error role="alert" { (text_of(&error)) } };
    let page = detail::render(&app, &caller, &name, notice, draft.as_deref()).await?;
    Ok((mobile_api::status_of(&error), page).into_response())
}
