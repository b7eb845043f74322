//! MQTT messages: which topics a profile covers, and what their payloads hold.

pub mod json;
mod topic;

use std::sync::Arc;

use model::{Invalid, StationId, quoted};
use topic::Pattern;

use crate::{Decoded, Profile};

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
            return Err(Invalid(format!(
                "{} is a profile for serial devices, not for MQTT",
                profile.name
            )));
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

    /// `None` if the topic is not one of this feed's.
    pub fn decode(&self, topic: &str, payload: &[u8]) -> Option<Decoded> {
        let named = self.pattern.capture(topic)?;
        let mut out = Decoded::default();
        match named.station.map(str::parse::<StationId>).transpose() {
            Ok(station) => {
                json::decode(payload, &mut out);
                let station = station.as_ref().or(self.station.as_ref());
                for sample in out.samples.iter_mut().filter(|sample| sample.station.is_none()) {
                    sample.station = station.cloned();
                }
            }
            Err(Invalid(cause)) => out.problems.push(cause),
        }
        out.problems
            .iter_mut()
            .for_each(|problem| *problem = format!("on {}: {problem}", quoted(topic)));
        Some(out)
    }
}
