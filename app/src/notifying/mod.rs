//! Messages to people and to other systems: channels, the outbox, and the ways to send.

mod addresses;
mod channels;
mod email;
mod mqtt;
mod outbox;
mod phones;
mod push;
mod webhook;

use alarms::{Event, Severity};
pub use channels::{Channel, ChannelRecord};
use model::time;
pub use outbox::DeliveryRecord;
pub(crate) use phones::Phone;
pub use phones::{PhoneRecord, PushSubscription};
pub(crate) use push::Key as PushKey;
use serde::{Deserialize, Serialize};

use crate::{AlarmRecord, alarming::Wind};

/// What a plain webhook and MQTT are sent, with an `id`.
#[derive(Debug, Serialize)]
pub(crate) struct Message {
    pub event: Event,
    pub severity: Severity,
    pub site: String,
    pub time: i64,
    /// One line.
    pub title: String,
    pub text: String,
    pub incident: Option<i64>,
    pub alarms: Vec<AlarmRecord>,
    pub wind: Option<Wind>,
}

impl Message {
    pub fn new(event: Event, severity: Severity, site: &str, title: &str, text: String) -> Self {
        let (site, title) = (site.into(), title.replace(char::is_control, " "));
        Self {
            event,
            severity,
            site,
            time: time::now(),
            title,
            text,
            incident: None,
            alarms: Vec::new(),
            wind: None,
        }
    }
}

/// A message as it comes out of the outbox.
#[derive(Debug, Serialize, Deserialize)]
struct Letter {
    /// The same at every attempt, so that a receiver can tell a repeat.
    #[serde(default)]
    id: String,
    title: String,
    text: String,
    #[serde(flatten)]
    rest: serde_json::Map<String, serde_json::Value>,
}

/// Why an attempt failed. It holds no secret.
#[derive(Debug)]
struct Failure {
    cause: String,
    /// Trying again would be of no use.
    is_final: bool,
}

impl Failure {
    fn passing(cause: impl ToString) -> Self {
        Self { cause: cause.to_string(), is_final: false }
    }

    fn lasting(cause: impl ToString) -> Self {
        Self { cause: cause.to_string(), is_final: true }
    }
}
