//! Where messages go, and what became of them.

use alarms::Event;
use app::ChannelRecord;
use maud::{Markup, html};

use crate::{
    alarming::SEVERITIES,
    parts::{
        layout::{Page, PageResult},
        list::{Tone, badge},
        text::name_of,
    },
    view::{View, api},
};

const EVENTS: [Event; 4] = [Event::Raised, Event::Escalated, Event::Cleared, Event::Late];

fn form(v: &View) -> Markup {
    let ways = [("email", v.t("Email")), ("webhook", v.t("Webhook or chat")), ("mqtt", "MQTT")];
    let presets = [("slack", v.t("Slack")), ("dingtalk", v.t("DingTalk")), ("wecom", v.t("WeCom"))];
    let fields = html! {
        (v.field("Name", "name").hint("Or that of one to replace").required())
        (v.field("Kind", "_way").select(ways).required())
        (v.field("Address", "url").hint("smtp://mail.example.com").required().when("_way=email"))
        (v.field("Address", "url").hint("https://example.com/hook").required().when("_way=webhook"))
        (v.field("Address", "url").hint("mqtts://broker.example.com").required().when("_way=mqtt"))
        (v.field("User name", "username").hint("Optional")) (v.field("Password", "password").kind("password").hint("Optional"))
        (v.field("Sender", "from").required().when("_way=email"))
        (v.field("Topic", "topic").required().when("_way=mqtt"))
        (v.field("Chat service", "preset").select(presets).hint("None").when("_way=webhook"))
        (v.field("Signing secret", "secret").kind("password").hint("Optional").when("_way=webhook"))
        (v.field("Least severity", "min_severity").variants(&SEVERITIES, ()).hint("All"))
        (v.field("Recipients", "to").chips([""; 0]).when("_way=email"))
        (v.field("Only these events", "events").ticks(EVENTS.map(|own| (name_of(own), v.word(own))), [""; 0]))
        div.tools.wide { button { (v.t("Save")) } }
    };
    let form = v.form("PUT", "/api/v1/channels/{name}").secret("{new_secret}");
    v.drawer(
        "Add a channel…",
        form.done("Saved. If a signing secret is shown, copy it now.", "")
            .around("card fields", fields),
    )
}

pub async fn page(v: View) -> PageResult {
    let (channels, deliveries) =
        (v.app.channels(&v.caller)?, v.app.deliveries(&v.caller, v.one("before")?).await?);
    let rows = channels.iter().map(|ChannelRecord { name, channel, .. }| html! {
        tr.faded[!channel.enabled] {
            td.lead { (name) @if !channel.enabled { " " (badge(Tone::Quiet, v.t("Off"))) } }
            td { (channel.url) " " span.muted { (channel.to.join(", ")) (channel.topic.as_deref().unwrap_or_default()) } }
            td.when { (channel.min_severity.map_or(v.t("All").into(), |own| v.word(own))) }
            td { div.tools {
                (v.form("POST", api(&[&"channels", name, &"test"])).done("Sent.", "").button("Send a test"))
                (v.form("DELETE", api(&[&"channels", name])).asking("Remove this channel?").button("Remove"))
            } }
        }
    });
    let log = deliveries.iter().map(|own| {
        let tone = match &*own.state {
            "delivered" => Tone::Plain,
            "pending" => Tone::Warning,
            _ => Tone::Bad,
        };
        html! {
            tr {
                td.when { (v.time(own.created)) } td { (own.channel) } td.when { (badge(tone, v.word(&own.state))) }
                td.long { (v.language.composed(&own.title)) @if let Some(cause) = &own.cause { p.muted { (v.said(cause)) } } }
            }
        }
    });
    let content = html! {
        div.stacked { (v.table(&["Channel", "Address", "Least severity", "Action"], rows, "There is no channel yet, so only the pages and people's phones hear of alarms.")) }
        (form(&v))
        h2.strong { (v.t("Delivery log")) }
        div.stack.stacked #deliveries data-live {
            (v.table(&["When", "Channel", "State", "Message"], log, "Nothing has been sent."))
            (v.older(deliveries.len(), app::LIST_PAGE as usize, deliveries.last().map(|own| own.id)))
        }
    };
    Ok(Page::new(&v, v.t("Messages"))
        .about(v.t("Where alarms are sent."))
        .live()
        .render(content)
        .await)
}
