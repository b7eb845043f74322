//! The parts of a gateway's page that tell it things.

use app::{CommandRecord, ConfigurationRecord, Gateway};
use maud::{Markup, html};
use model::check_in::{Action, CommandState, Trial};
use serde_json::json;

use crate::{
    parts::{
        layout::PageResult,
        list::{Tone, badge},
    },
    view::{View, api},
};

const SHOWN: usize = 5;
const EXAMPLE: &str = r#"[[serial]]
port = "/dev/ttyUSB0"
device = [{ station = "north", profile = "acme", address = 1 }]

[profiles.acme]
description = "acme transmitter"
protocol = "modbus"
channel = [{ quantity = "h2s", unit = "ppm", register = 6, type = "i16", scale = 0.1 }]"#;
const PROBES: [(&str, &str); 3] = [
    ("--scan", "Find the Modbus addresses that answer"),
    ("--address 1 --register 0 --count 4", "Read registers, in all four word orders"),
    ("--profile winsen-ze03", "Decode with a profile"),
];

fn command(v: &View, record: &CommandRecord, is_newest: bool) -> Markup {
    let what = match &record.command {
        Action::Restart { source } => format!("{} {source}", v.t("Restart")),
        Action::Probe { port, options } => format!("{} {port} {options}", v.t("Probe")),
        Action::Logs => v.t("Fetch the log").into(),
        Action::ResetSirens => v.t("Reset the sirens").into(),
    };
    let tone = match record.state {
        CommandState::Waiting | CommandState::Running => Tone::Quiet,
        CommandState::Done => Tone::Plain,
        CommandState::Failed => Tone::Bad,
    };
    html! {
        div.order id={ "command-" (record.id) } {
            p { (badge(tone, v.word(record.state))) " " (what) " " span.muted { (record.author) ", " (v.time(record.id)) } }
            @if !record.output.is_empty() { pre.output.short[!is_newest] tabindex="0" { (record.output) } }
        }
    }
}

fn configurations(v: &View, gateway: &Gateway, records: &[ConfigurationRecord]) -> Markup {
    let running = gateway.heartbeat.as_ref().and_then(|beat| beat.running);
    let rows = records.iter().take(SHOWN).map(|record| {
        let state = match record.state {
            Trial::Applied if running == Some(record.id) => badge(Tone::Plain, v.t("In use")),
            Trial::Rejected | Trial::RolledBack => badge(Tone::Bad, v.word(record.state)),
            other => badge(Tone::Quiet, v.word(other)),
        };
        html! { tr { td.when { (v.time(record.id)) } td { (record.author) } td.when { (state) } td.long { (record.detail) } } }
    });
    v.table(
        &["Published", "By", "State", "Details"],
        rows,
        "None is published: it uses its own file.",
    )
}

pub async fn sections(v: &View, gateway: &Gateway) -> PageResult {
    let (commands, published) = (
        v.app.commands(&v.caller, &gateway.name).await?,
        v.app.configurations(&v.caller, &gateway.name).await?,
    );
    let sources = gateway
        .heartbeat
        .iter()
        .flat_map(|beat| &beat.sources)
        .filter(|source| source.device.is_none());
    let order = |action: &str| {
        v.form("POST", api(&[&"gateways", &gateway.name, &"commands"]))
            .with(json!({"action": action}))
            .done("Sent.", "")
    };
    let probe = html! {
        (v.field("Port", "port").hint("/dev/ttyUSB0").required())
        (v.field("Options", "options").suggest("probes").hint("None: it only listens"))
        datalist #probes { @for (options, name) in PROBES { option value=(options) { (v.t(name)) } } }
    };
    let text = v.field("Its sources, thresholds and profiles, as in its own file. Leave this blank to go back to that file.", "text");
    let configuration = html! {
        (text.area(10).hint(EXAMPLE).maybe(published.first().map(|own| &own.text)))
        div.tools.wide { button { (v.t("Check and publish")) } span.muted { (v.t("If it cuts the gateway off, the gateway goes back by itself.")) } }
    };
    Ok(html! {
        h2.strong { (v.t("Raw bytes and commands")) }
        section.card.stack {
            (order("probe").fields(probe, "Probe"))
            div.fields {
                (order("restart").around("fields", html! { (v.field("Input", "source").select(sources.map(|own| (&own.name, &own.name))).required()) button.quiet { (v.t("Restart")) } }))
                (order("logs").button("Fetch the log")) (order("reset_sirens").button("Reset the sirens"))
            }
            div #commands data-live { @for (at, record) in commands.iter().take(SHOWN).enumerate() { (command(v, record, at == 0)) } }
        }
        h2.strong { (v.t("Configuration")) }
        (v.form("POST", api(&[&"gateways", &gateway.name, &"configurations"])).with(json!({"text": ""})).done("Sent.", "").around("card fields", configuration))
        div #configurations data-live { (configurations(v, gateway, &published)) }
    })
}
