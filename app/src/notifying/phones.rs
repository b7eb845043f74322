//! The browsers that people have asked to be told on. Each is a channel of its own in the outbox.

use std::sync::Arc;

use alarms::{Event, Severity};
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use utoipa::ToSchema;
use words::Language;

use super::{DeliveryRecord, Message, push};
use crate::{App, Caller, Error, Permission, Result, register::Change};

const MOST_FOR_A_PERSON: usize = 10;

/// As a browser's `PushSubscription` gives it, with the person's wishes.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct PushSubscription {
    pub endpoint: String,
    pub keys: PushKeys,
    /// All, by default.
    pub min_severity: Option<Severity>,
    /// `en`, the default, or `zh`.
    #[serde(default)]
    #[schema(value_type = String)]
    pub language: Language,
}

#[derive(Clone, Serialize, Deserialize, ToSchema)]
pub struct PushKeys {
    pub p256dh: String,
    pub auth: String,
}

impl std::fmt::Debug for PushKeys {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("(secret)")
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Phone {
    pub person: String,
    pub subscription: PushSubscription,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct PhoneRecord {
    /// Its name in the delivery log. It follows from the endpoint.
    pub id: String,
    /// The host of the browser's push service.
    pub service: String,
    pub min_severity: Option<Severity>,
}

impl Phone {
    /// A past event is no reason to wake someone.
    pub(super) fn wants(&self, message: &Message) -> bool {
        message.event != Event::Late && Some(message.severity) >= self.subscription.min_severity
    }

    fn record(&self, id: &str) -> PhoneRecord {
        let url = reqwest::Url::parse(&self.subscription.endpoint).ok();
        let service = url.as_ref().and_then(|own| own.host_str()).unwrap_or_default().into();
        PhoneRecord { id: id.into(), service, min_severity: self.subscription.min_severity }
    }
}

fn no_phone() -> Error {
    Error::NotFound("you have no such phone".into())
}

impl App {
    /// What a browser subscribes with. The site's key is made when it is first asked for.
    pub async fn push_key(&self, caller: &Caller) -> Result<String> {
        caller.require(Permission::Read)?;
        let secret = self.change_register(|register| match &register.records.push_key {
            Some(key) => Ok((Vec::new(), None, key.clone())),
            None => {
                let key = push::Key::new();
                Ok((vec![Change::PushKey(key.clone())], None, key))
            }
        });
        secret.await?.public().map_err(|failure| Error::Internal(failure.cause))
    }

    pub fn phones(&self, caller: &Caller) -> Result<Vec<PhoneRecord>> {
        caller.require(Permission::Read)?;
        let register = self.register();
        let own = register.records.phones.iter().filter(|own| *own.1.person == *caller.name);
        Ok(own.map(|(id, phone)| phone.record(id)).collect())
    }

    /// It takes the place of one with the same endpoint, whoever had that.
    pub async fn add_phone(
        &self,
        caller: &Caller,
        subscription: PushSubscription,
    ) -> Result<PhoneRecord> {
        self.push_key(caller).await?;
        if !caller.is_signed_in() {
            return Err(Error::Forbidden(
                "messages go to people, and not to tokens; sign in".into(),
            ));
        }
        push::check(&subscription, &self.file_settings.notifications.allow)
            .map_err(|failure| Error::Invalid(failure.cause))?;
        let digest = Sha256::digest(&subscription.endpoint);
        let id = format!("phone-{}", BASE64_URL_SAFE_NO_PAD.encode(&digest[..9]));
        let phone = Arc::new(Phone { person: caller.name.to_string(), subscription });
        self.change_register(|_| {
            if self.phones(caller)?.iter().filter(|own| own.id != id).count() >= MOST_FOR_A_PERSON {
                return Err(Error::TooLarge(format!(
                    "a person may have {MOST_FOR_A_PERSON} phones; remove one"
                )));
            }
            let change = Change::Phone(id.clone(), Some(phone.clone()));
            Ok((vec![change], Some(caller.did("added a phone", &id)), phone.record(&id)))
        })
        .await
    }

    pub async fn remove_phone(&self, caller: &Caller, id: &str) -> Result<()> {
        self.phones(caller)?.iter().find(|own| own.id == id).ok_or_else(no_phone)?;
        self.forget_phones(caller, |own, _| own == id).await
    }

    pub async fn test_phone(&self, caller: &Caller, id: &str) -> Result<DeliveryRecord> {
        self.phones(caller)?.iter().find(|own| own.id == id).ok_or_else(no_phone)?;
        self.send_test(caller, id).await
    }

    pub(crate) async fn forget_phones(
        &self,
        caller: &Caller,
        is_gone: impl Fn(&str, &Phone) -> bool,
    ) -> Result<()> {
        self.change_register(|register| {
            let gone = register.records.phones.iter().filter(|own| is_gone(own.0, own.1));
            let ids = Vec::from_iter(gone.map(|own| own.0.clone()));
            let entry = caller.did("removed a phone", ids.join(", "));
            Ok((ids.into_iter().map(|id| Change::Phone(id, None)).collect(), Some(entry), ()))
        })
        .await
    }
}
