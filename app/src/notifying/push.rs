//! Web Push: a message encrypted for one browser (RFC 8291), posted to its push service (RFC 8030)
//! under the site's signature (RFC 8292).

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD as BASE64};
use ipnet::IpNet;
use model::time::{self, HOUR, SECOND};
use reqwest::{StatusCode, Url};
use serde::{Deserialize, Serialize};
use serde_json::json;
use web_push_native::{
    Auth,
    p256::{
        PublicKey,
        ecdsa::{Signature, SigningKey, signature::Signer},
    },
};

use super::{Failure, Letter, addresses, phones::PushSubscription, webhook};

const ENDPOINT_BYTES: usize = 2048;
/// A service need take no more than 4,096 bytes, and JSON may make text longer.
const TITLE_BYTES: usize = 300;
const TEXT_BYTES: usize = 1200;
/// How long the service keeps a message for a phone that is out of reach.
const KEPT_SECONDS: i64 = 12 * 3600;

/// The site's secret key.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Key(String);

impl std::fmt::Debug for Key {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("(secret)")
    }
}

impl Key {
    pub(super) fn new() -> Self {
        let keys = std::iter::repeat_with(|| Self(BASE64.encode(crate::access::random_bytes())));
        keys.into_iter().find(|own| own.signer().is_ok()).expect("nearly every number is a key")
    }

    fn signer(&self) -> Result<SigningKey, Failure> {
        let key = BASE64.decode(&self.0).ok().and_then(|own| SigningKey::from_slice(&own).ok());
        key.ok_or_else(|| Failure::lasting("the site's push key is damaged"))
    }

    pub(super) fn public(&self) -> Result<String, Failure> {
        Ok(BASE64.encode(self.signer()?.verifying_key().to_encoded_point(false)))
    }

    fn authorization(&self, service: &Url, contact: &str) -> Result<String, Failure> {
        let (audience, expires) = (service.origin().ascii_serialization(), time::now() + HOUR);
        let claims = json!({"aud": audience, "exp": expires / SECOND, "sub": contact});
        let signed = [json!({"typ": "JWT", "alg": "ES256"}), claims];
        let signed = signed.map(|part| BASE64.encode(part.to_string())).join(".");
        let signature: Signature = self.signer()?.sign(signed.as_bytes());
        Ok(format!(
            "vapid t={signed}.{}, k={}",
            BASE64.encode(signature.to_bytes()),
            self.public()?
        ))
    }
}

fn parts(own: &PushSubscription) -> Result<(Url, PublicKey, Auth), Failure> {
    let url = Url::parse(&own.endpoint).ok().filter(|url| {
        url.has_host()
            && ["https", "http"].contains(&url.scheme())
            && own.endpoint.len() <= ENDPOINT_BYTES
    });
    let bytes = |text: &str| BASE64.decode(text.trim_end_matches('=')).ok();
    let key = bytes(&own.keys.p256dh).and_then(|own| PublicKey::from_sec1_bytes(&own).ok());
    let auth = bytes(&own.keys.auth).and_then(Auth::from_exact_iter);
    let wrong = || Failure::lasting("give the `endpoint` and the `keys` as the browser made them");
    Ok((url.ok_or_else(wrong)?, key.ok_or_else(wrong)?, auth.ok_or_else(wrong)?))
}

pub(super) fn check(subscription: &PushSubscription, allowed: &[IpNet]) -> Result<(), Failure> {
    let (url, ..) = parts(subscription)?;
    addresses::host_of(&url).parse().map_or(Ok(()), |own| addresses::check(own, allowed))
}

/// False if the browser has given the subscription up.
pub(super) async fn send(
    subscription: &PushSubscription,
    key: &Key,
    letter: &Letter,
    settings: &crate::Notifications,
) -> Result<bool, Failure> {
    let ((url, browser, auth), language) = (parts(subscription)?, subscription.language);
    let lines = |text: &str, most: usize| {
        let lines = text.lines().map(|own| language.composed(own).replace(char::is_control, " "));
        let text = Vec::from_iter(lines).join("\n");
        text[..text.floor_char_boundary(most)].to_owned()
    };
    let message = json!({
        "id": letter.id,
        "title": lines(&letter.title, TITLE_BYTES),
        "text": lines(&letter.text, TEXT_BYTES),
        "event": letter.rest.get("event"),
        "incident": letter.rest.get("incident"),
        "acknowledge": language.text("Acknowledge"),
    });
    let body = web_push_native::encrypt(message.to_string().into(), &browser, &auth);
    let reply = (webhook::client(None, &url, &settings.allow).await?.post(url.clone()))
        .header("authorization", key.authorization(&url, &settings.push_contact)?)
        .header("content-encoding", "aes128gcm")
        .header("content-type", "application/octet-stream")
        .header("ttl", KEPT_SECONDS)
        .header("urgency", "high")
        .body(body.map_err(Failure::lasting)?);
    match reply.send().await.map_err(webhook::unsent)?.status() {
        StatusCode::NOT_FOUND | StatusCode::GONE => Ok(false),
        status => webhook::judge(status).map(|()| true),
    }
}
