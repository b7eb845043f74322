//! Posts JSON. A template is filled in as a tree, so no text can break out of its string.

use base64::{Engine, prelude::BASE64_STANDARD};
use hmac::{Hmac, KeyInit, Mac};
use ipnet::IpNet;
use model::{quoted, time};
use reqwest::{Client, Response, StatusCode, Url, header, redirect};
use serde_json::{Value, json};
use sha2::Sha256;

use super::{Channel, Failure, Letter, addresses, channels::Preset};

const FIELDS: [&str; 10] =
    ["id", "event", "severity", "site", "time", "title", "text", "incident", "alarms", "wind"];
const MOST_REDIRECTS: usize = 3;
/// WeCom's limit, which suits the others too.
const CHAT_BYTES: usize = 2048;
const REPLY_BYTES: usize = 4096;

/// A string that is one placeholder becomes the field as it is, be that a number or a list.
fn fill(template: &Value, fields: &Value) -> Result<Value, String> {
    let field = |name: &str| {
        let unknown =
            || format!("a template has no field {}; use {}", quoted(name), FIELDS.join(", "));
        FIELDS.contains(&name.trim()).then(|| &fields[name.trim()]).ok_or_else(unknown)
    };
    Ok(match template {
        Value::Array(items) => {
            items.iter().map(|own| fill(own, fields)).collect::<Result<_, _>>()?
        }
        Value::Object(all) => Value::Object(
            all.iter()
                .map(|(key, own)| Ok((key.clone(), fill(own, fields)?)))
                .collect::<Result<_, String>>()?,
        ),
        Value::String(text) => {
            let (mut rest, mut filled) = (text.as_str(), String::new());
            while let Some((before, (name, after))) =
                rest.split_once("{{").and_then(|own| Some((own.0, own.1.split_once("}}")?)))
            {
                match field(name)? {
                    whole if text.len() == name.len() + 4 => return Ok(whole.clone()),
                    Value::String(text) => filled.extend([before, text]),
                    other => filled.extend([before, &other.to_string()]),
                }
                rest = after;
            }
            (filled + rest).into()
        }
        other => other.clone(),
    })
}

fn body(channel: &Channel, letter: &Letter) -> Result<Value, String> {
    let text = format!("{}\n{}", letter.title, letter.text);
    Ok(match (channel.preset, &channel.template) {
        (Some(Preset::Slack), _) => {
            json!({"text": text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;"), "mrkdwn": false})
        }
        (Some(Preset::DingTalk | Preset::WeCom), _) => {
            // They have no escapes, and would make links and mentions of these.
            let text = text.replace('<', "＜").replace('>', "＞").replace('@', "＠");
            json!({"msgtype": "text", "text": {"content": &text[..text.floor_char_boundary(CHAT_BYTES)]}})
        }
        (None, Some(template)) => fill(template, &json!(letter))?,
        (None, None) => json!(letter),
    })
}

fn key_of(secret: &str) -> Result<Vec<u8>, String> {
    let key = secret.strip_prefix("whsec_").and_then(|text| BASE64_STANDARD.decode(text).ok());
    key.filter(|key| key.len() >= 24).ok_or(
        "a `secret` is whsec_ and 24 bytes or more in base64; leave it out to have one made".into(),
    )
}

fn signature(key: &[u8], text: &str) -> String {
    let mac = Hmac::<Sha256>::new_from_slice(key).expect("it takes a key of any length");
    BASE64_STANDARD.encode(mac.chain_update(text).finalize().into_bytes())
}

pub(super) fn check(channel: &Channel) -> Result<(), String> {
    if channel.preset.is_some() && channel.template.is_some() {
        return Err("give a `preset` or a `template`, and not both".into());
    }
    channel
        .secret
        .iter()
        .filter(|_| channel.preset != Some(Preset::DingTalk))
        .try_for_each(|own| key_of(own).map(drop))?;
    channel.template.iter().try_for_each(|own| fill(own, &json!({})).map(drop))
}

/// Its address may hold a secret, so that is left out.
pub(super) fn unsent(error: reqwest::Error) -> Failure {
    let error = error.without_url();
    let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |own| own.source());
    Failure::passing(causes.last().map(ToString::to_string).unwrap_or_default())
}

/// It reaches only the checked addresses of `url`, and follows no redirect.
pub(super) async fn client(
    authority: Option<&str>,
    url: &Url,
    allowed: &[IpNet],
) -> Result<Client, Failure> {
    let found =
        addresses::resolve(url, url.port_or_known_default().unwrap_or_default(), allowed).await?;
    let tls =
        gateway::tls::client(authority.map(str::as_bytes), time::now).map_err(Failure::lasting)?;
    let builder = Client::builder()
        .no_proxy()
        .redirect(redirect::Policy::none())
        .tls_backend_preconfigured(tls);
    builder.resolve_to_addrs(addresses::host_of(url), &found).build().map_err(unsent)
}

pub(super) fn judge(status: StatusCode) -> Result<(), Failure> {
    let may_pass = status.is_server_error()
        || [StatusCode::REQUEST_TIMEOUT, StatusCode::TOO_MANY_REQUESTS].contains(&status);
    let failure = || Failure { cause: format!("it answered {status}"), is_final: !may_pass };
    status.is_success().then_some(()).ok_or_else(failure)
}

/// DingTalk and WeCom refuse with 200, and a code in the reply.
async fn outcome(channel: &Channel, mut reply: Response) -> Result<(), Failure> {
    judge(reply.status())?;
    if !matches!(channel.preset, Some(Preset::DingTalk | Preset::WeCom)) {
        return Ok(());
    }
    let mut bytes = Vec::new();
    while bytes.len() < REPLY_BYTES
        && let Some(piece) = reply.chunk().await.map_err(unsent)?
    {
        bytes.extend(piece);
    }
    let answer: Value = serde_json::from_slice(&bytes).unwrap_or_default();
    let refusal = || {
        Failure::passing(format!(
            "it answered with the code {}: {}",
            answer["errcode"], answer["errmsg"]
        ))
    };
    (answer["errcode"] == 0).then_some(()).ok_or_else(refusal)
}

pub(super) async fn send(
    channel: &Channel,
    mut url: Url,
    letter: &Letter,
    allowed: &[IpNet],
) -> Result<(), Failure> {
    let (body, now, mut headers) =
        (body(channel, letter).map_err(Failure::lasting)?.to_string(), time::now(), Vec::new());
    match (&channel.secret, channel.preset) {
        (Some(secret), Some(Preset::DingTalk)) => {
            let sign = signature(secret.as_bytes(), &format!("{now}\n{secret}"));
            url.query_pairs_mut()
                .append_pair("timestamp", &now.to_string())
                .append_pair("sign", &sign);
        }
        // As the Standard Webhooks specification has it.
        (Some(secret), _) => {
            let (id, seconds) = (letter.id.clone(), (now / time::SECOND).to_string());
            let sign = signature(
                &key_of(secret).map_err(Failure::lasting)?,
                &format!("{id}.{seconds}.{body}"),
            );
            headers = vec![
                ("webhook-id", id),
                ("webhook-timestamp", seconds),
                ("webhook-signature", format!("v1,{sign}")),
            ];
        }
        (None, _) => {}
    }
    let origin = url.origin();
    for _ in 0..=MOST_REDIRECTS {
        let mut request = client(channel.authority.as_deref(), &url, allowed)
            .await?
            .post(url.clone())
            .header(header::CONTENT_TYPE, "application/json");
        if let Some(name) = channel.username.as_ref().filter(|_| url.origin() == origin) {
            request = request.basic_auth(name, channel.password.as_ref());
        }
        let request =
            headers.iter().fold(request, |request, (name, value)| request.header(*name, value));
        let reply = request.body(body.clone()).send().await.map_err(unsent)?;
        // Other redirects would turn it into a GET, which delivers nothing.
        if ![StatusCode::TEMPORARY_REDIRECT, StatusCode::PERMANENT_REDIRECT]
            .contains(&reply.status())
        {
            return outcome(channel, reply).await;
        }
        let next =
            reply.headers().get(header::LOCATION).and_then(|own| url.join(own.to_str().ok()?).ok());
        let next = next.filter(|own| own.scheme() == "https" || own.scheme() == url.scheme());
        url =
            next.ok_or_else(|| Failure::lasting("it redirected to nowhere, or away from https"))?;
    }
    Err(Failure::lasting(format!("it redirected more than {MOST_REDIRECTS} times")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_template_keeps_text_as_text() {
        let fields = json!({"title": "\"}, {{text}}", "incident": 7, "text": "secret"});
        let template =
            json!({"a": ["{{ title }}!", "{{incident}}", "no. {{incident}} {{"], "b": true});
        assert_eq!(
            fill(&template, &fields),
            Ok(json!({"a": ["\"}, {{text}}!", 7, "no. 7 {{"], "b": true}))
        );
        assert!(fill(&json!("{{titel}}"), &fields).unwrap_err().contains("titel"));
    }
}
