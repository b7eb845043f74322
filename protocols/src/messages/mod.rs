//! MQTT messages: which topics a profile covers, and what their payloads hold.

pub mod json;
mod mapped;
mod senml;
#[cfg(test)]
mod tests;
mod topic;

use std::sync::Arc;

use model::{Batch, Invalid, Millis, SourceId, StationId, quoted};
use serde_json::Value;
use topic::{Named, Pattern};

use crate::{Decoded, Profile, Protocol, Sample, line_protocol::Parser};

/// The messages on some topics, read by one profile.
#[derive(Debug, Clone)]
pub struct Feed {
    profile: Arc<Profile>,
    pattern: Pattern,
    station: Option<StationId>,
}

impl Feed {
    /// `topic` replaces the profile's own. `station` serves where neither topic nor payload has one.
    pub fn new(
        profile: Arc<Profile>,
        topic: Option<&str>,
        station: Option<StationId>,
    ) -> Result<Self, Invalid> {
        if !profile.protocol.is_message() {
            return Err(Invalid(format!("{} is a profile for a port, not for MQTT", profile.name)));
        }
        let topic = topic.or(profile.topic.as_deref());
        let topic = topic
            .ok_or_else(|| Invalid(format!("the profile {} needs a `topic`", profile.name)))?;
        Ok(Self { pattern: topic.parse()?, profile, station })
    }

    pub fn name(&self) -> &str {
        &self.profile.name
    }

    /// What to subscribe to.
    pub fn filter(&self) -> String {
        self.pattern.filter()
    }

    /// `None` if the topic is not one of this feed's. `now` is absent for a message that may be
    /// old, such as a retained one: its samples are then kept only if they have full times.
    pub fn decode(&self, topic: &str, payload: &[u8], now: Option<Millis>) -> Option<Decoded> {
        let (named, mut out) = (self.pattern.capture(topic)?, Decoded::default());
        if self.profile.ignore_topics.as_ref().is_some_and(|ignored| ignored.0.is_match(topic)) {
            return Some(out);
        }
        if let Err(Invalid(cause)) = self.read(&named, payload, now, &mut out) {
            out.problems.push(cause);
        }
        out.samples.retain(|sample| now.is_some() || sample.time.is_some());
        for problem in out.problems.iter_mut().filter(|_| !topic.is_empty()) {
            *problem = format!("on {}: {problem}", quoted(topic));
        }
        Some(out)
    }

    fn read(
        &self,
        named: &Named,
        payload: &[u8],
        now: Option<Millis>,
        out: &mut Decoded,
    ) -> Result<(), Invalid> {
        let (profile, station) =
            (&*self.profile, named.station.map(str::parse::<StationId>).transpose()?);
        let parsed = || {
            serde_json::from_slice::<Value>(payload)
                .map_err(|error| Invalid(format!("the payload is not JSON: {error}")))
        };
        let outcome = match profile.protocol {
            Protocol::Number => {
                number(profile, named, payload).map(|sample| out.samples.push(sample))
            }
            Protocol::LineProtocol => lines(profile, payload, out),
            Protocol::Senml => senml::decode(profile, parsed()?, now, out),
            Protocol::Tasmota => mapped::tasmota(profile, &parsed()?, out),
            Protocol::Thingsboard => mapped::thingsboard(profile, &parsed()?, out),
            Protocol::MappedJson => {
                each(&parsed()?, out, |one, out| mapped::decode(profile, one, out))
            }
            _ => each(&parsed()?, out, json::decode),
        };
        let station = station.as_ref().or(self.station.as_ref());
        for sample in out.samples.iter_mut().filter(|sample| sample.station.is_none()) {
            sample.station = station.cloned();
        }
        outcome
    }
}

/// Reads an object, or each one of an array. A bad one costs no other.
fn each(
    payload: &Value,
    out: &mut Decoded,
    mut read: impl FnMut(&Value, &mut Decoded) -> Result<(), Invalid>,
) -> Result<(), Invalid> {
    let Value::Array(objects) = payload else { return read(payload, out) };
    for object in objects {
        let outcome = read(object, out);
        out.problems.extend(outcome.err().map(|invalid| invalid.0));
    }
    Ok(())
}

/// A bare number, whose topic names the quantity. Anything else, such as `nan`, is a fault.
fn number(profile: &Profile, named: &Named, payload: &[u8]) -> Result<Sample, Invalid> {
    let value = str::from_utf8(payload).ok().and_then(|text| text.trim().parse().ok());
    match (named.quantity, &profile.channels[..]) {
        (Some(name), _) => profile.sample(name, value),
        (None, [channel]) => Ok(channel.sample(value)),
        _ => Err(Invalid("a bare number needs a topic that names its {quantity}".into())),
    }
}

fn lines(profile: &Profile, payload: &[u8], out: &mut Decoded) -> Result<(), Invalid> {
    const NO_TIME: Millis = Millis::MIN + 1;
    let precision = profile.precision.as_deref().unwrap_or_default().parse()?;
    let (mut batch, mut parser) =
        (Batch::default(), Parser::new(precision, NO_TIME, SourceId::default(), payload.len()));
    let bad_lines = parser.next_slice(payload, usize::MAX, &mut batch).bad_lines;
    out.problems.extend(bad_lines.into_iter().map(|(line, cause)| format!("line {line}: {cause}")));
    let samples = batch.entries.iter().map(|entry| Sample::from(batch.reading(entry, "")));
    out.samples.extend(
        samples
            .map(|sample| Sample { time: sample.time.filter(|&time| time != NO_TIME), ..sample }),
    );
    Ok(())
}
