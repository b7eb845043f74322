//! Where messages go.

use alarms::{Event, Severity};
use base64::{Engine, prelude::BASE64_STANDARD};
use model::quoted;
use reqwest::Url;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use super::{Message, addresses, email, webhook};
use crate::{App, Caller, Error, Permission, Result, register::Change};

const MOST_CHANNELS: usize = 200;
const MOST_BYTES: usize = 32 << 10;

#[derive(Clone, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Channel {
    /// `https` or `http` for a webhook; `smtp` (STARTTLS), `smtps` or `smtp+plain` for email; `mqtts` or `mqtt`.
    pub url: String,
    #[serde(default = "yes")]
    pub enabled: bool,
    /// All, by default.
    pub min_severity: Option<Severity>,
    /// All, by default. A channel with only `escalated` hears only when nobody has answered.
    pub events: Option<Vec<Event>>,
    pub username: Option<String>,
    pub password: Option<String>,
    /// PEM certificates to trust in place of the system's.
    pub authority: Option<String>,
    /// For email.
    pub from: Option<String>,
    #[serde(default)]
    pub to: Vec<String>,
    /// For MQTT.
    pub topic: Option<String>,
    /// For a webhook: the layout of a chat service.
    pub preset: Option<Preset>,
    /// Or else JSON whose strings may hold `{{title}}`, `{{text}}` and the message's other fields.
    #[schema(value_type = Option<Object>)]
    pub template: Option<Value>,
    /// What it is signed with: `whsec_` and base64, made if absent. For DingTalk, the robot's own.
    pub secret: Option<String>,
}

/// It holds secrets.
impl std::fmt::Debug for Channel {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.without_secrets().url)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Preset {
    Slack,
    DingTalk,
    WeCom,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct ChannelRecord {
    pub name: String,
    /// Without its password and its secret, and with only the start of its address.
    pub channel: Channel,
    /// A secret that has just been made. Shown only this once.
    pub new_secret: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Way {
    Webhook,
    Email,
    Mqtt,
}

fn yes() -> bool {
    true
}

impl Channel {
    pub(super) fn destination(&self) -> Result<(Way, Url), String> {
        let url = Url::parse(self.url.trim())
            .ok()
            .filter(Url::has_host)
            .ok_or("`url` must be like https://host/path, smtp://host or mqtt://host")?;
        let way = match url.scheme() {
            _ if !url.username().is_empty() || url.password().is_some() => {
                return Err("give `username` and `password` apart from the `url`".into());
            }
            "http" | "https" => Way::Webhook,
            "smtp" | "smtps" | "smtp+plain" => Way::Email,
            "mqtt" | "mqtts" => Way::Mqtt,
            other => {
                return Err(format!(
                    "{} is none of https, http, smtp, smtps, smtp+plain, mqtts and mqtt",
                    quoted(other)
                ));
            }
        };
        Ok((way, url))
    }

    /// A chat service's address is its password.
    fn without_secrets(&self) -> Self {
        let start = |(_, url): (Way, Url)| {
            let rest = if url.path().len() > 1 || url.query().is_some() { "/…" } else { "" };
            format!("{}://{}{rest}", url.scheme(), url.authority())
        };
        Self {
            url: self.destination().map(start).unwrap_or_default(),
            password: None,
            secret: None,
            ..self.clone()
        }
    }

    fn check(&self, allowed: &[ipnet::IpNet]) -> Result<(), String> {
        let (way, url) = self.destination()?;
        let has = [
            (
                Way::Webhook,
                self.preset.is_some() || self.template.is_some() || self.secret.is_some(),
            ),
            (Way::Email, self.from.is_some() || !self.to.is_empty()),
            (Way::Mqtt, self.topic.is_some()),
        ];
        if has.iter().any(|&(own, is_given)| is_given && own != way) {
            return Err("`from` and `to` are for email, `topic` for MQTT, and `preset`, `template` and `secret` for webhooks".into());
        }
        if self.url.contains('…') || self.password.is_some() && self.username.is_none() {
            return Err("give the whole `url` again, and a `username` with any `password`".into());
        }
        if serde_json::json!(self).to_string().len() > MOST_BYTES {
            return Err(format!("a channel may have {MOST_BYTES} bytes"));
        }
        // A name is checked when a message is sent, since its address may change.
        addresses::host_of(&url)
            .parse()
            .map_or(Ok(()), |own| addresses::check(own, allowed))
            .map_err(|own| own.cause)?;
        self.authority.iter().try_for_each(|pem| {
            gateway::tls::client(Some(pem.as_bytes()), model::time::now).map(drop)
        })?;
        match way {
            Way::Webhook => webhook::check(self),
            Way::Email => email::envelope(self).map(drop),
            Way::Mqtt
                if self
                    .topic
                    .as_ref()
                    .is_some_and(|own| !own.is_empty() && !own.contains(['+', '#', '\0'])) =>
            {
                Ok(())
            }
            Way::Mqtt => Err("MQTT needs a `topic`, with no wildcard".into()),
        }
    }

    fn wants(&self, message: &Message) -> bool {
        self.enabled
            && Some(message.severity) >= self.min_severity
            && self.events.as_ref().is_none_or(|own| own.contains(&message.event))
    }
}

pub(super) fn no_channel(name: &str) -> Error {
    Error::NotFound(format!("there is no channel {}", quoted(name)))
}

impl App {
    /// Their names, for whoever may have reports mailed.
    pub fn mail_channels(&self, caller: &Caller) -> Result<Vec<String>> {
        caller.require(Permission::SetLimits)?;
        let register = self.register();
        let all = register
            .records
            .channels
            .iter()
            .filter(|own| matches!(own.1.destination(), Ok((Way::Email, _))));
        Ok(all.map(|own| own.0.clone()).collect())
    }

    /// The message as JSON, for each channel and phone that wants it.
    pub(crate) fn address(&self, message: &Message) -> Vec<(String, String)> {
        let (register, json) = (self.register(), serde_json::json!(message).to_string());
        let channels = register.records.channels.iter().filter(|own| own.1.wants(message));
        let phones = register.records.phones.iter().filter(|own| own.1.wants(message));
        let names = channels.map(|own| own.0).chain(phones.map(|own| own.0));
        names.map(|name| (name.clone(), json.clone())).collect()
    }

    pub fn channels(&self, caller: &Caller) -> Result<Vec<ChannelRecord>> {
        caller.require(Permission::Administer)?;
        let (register, new_secret) = (self.register(), None);
        let all = register.records.channels.iter();
        Ok(all
            .map(|(name, own)| ChannelRecord {
                name: name.clone(),
                channel: own.without_secrets(),
                new_secret: new_secret.clone(),
            })
            .collect())
    }

    /// Creates the channel, or replaces it. A webhook keeps its secret unless it is given another.
    pub async fn save_channel(
        &self,
        caller: &Caller,
        name: &str,
        channel: Channel,
    ) -> Result<ChannelRecord> {
        caller.require(Permission::Administer)?;
        let name = crate::access::check_name(name)?;
        channel.check(&self.file_settings.notifications.allow).map_err(Error::Invalid)?;
        self.change_register(|register| {
            let (all, mut channel) = (&register.records.channels, channel.clone());
            if all.len() >= MOST_CHANNELS && !all.contains_key(name) {
                return Err(Error::TooLarge(format!("a site may have {MOST_CHANNELS} channels")));
            }
            let mut new_secret = None;
            if channel.secret.is_none()
                && channel.destination().is_ok_and(|own| own.0 == Way::Webhook)
            {
                channel.secret = all
                    .get(name)
                    .filter(|old| old.preset == channel.preset)
                    .and_then(|old| old.secret.clone());
                if channel.secret.is_none() && channel.preset.is_none() {
                    new_secret = Some(format!(
                        "whsec_{}",
                        BASE64_STANDARD.encode(crate::access::random_bytes())
                    ));
                    channel.secret.clone_from(&new_secret);
                }
            }
            let record =
                ChannelRecord { name: name.into(), channel: channel.without_secrets(), new_secret };
            let entry = caller.did("saved a channel", format!("{name}: {}", record.channel.url));
            Ok((vec![Change::Channel(name.into(), Some(channel.into()))], Some(entry), record))
        })
        .await
    }

    pub async fn remove_channel(&self, caller: &Caller, name: &str) -> Result<()> {
        caller.require(Permission::Administer)?;
        self.change_register(|register| {
            register.records.channels.get(name).ok_or_else(|| no_channel(name))?;
            Ok((
                vec![Change::Channel(name.into(), None)],
                Some(caller.did("removed a channel", name)),
                (),
            ))
        })
        .await
    }
}
