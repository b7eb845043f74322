//! MQTT, two ways: our own listener that stations publish to, and a subscriber to a site's broker.
//! Both acknowledge a message only once its readings are in the spool.

mod listener;
mod packets;
mod session;
mod subscriber;

pub use listener::{Access, Grant, Listener};
use model::quoted;
use protocols::{Feed, Profile, Sample};
pub use subscriber::Broker;

use crate::problems::Problems;

/// Airshed's own JSON, on `airshed/<station>`.
pub fn default_feeds() -> Vec<Feed> {
    let feed = Profile::built_in("json").and_then(|profile| Feed::new(profile.into(), None, None));
    vec![feed.expect("the built-in profile is valid")]
}

/// What a message held, by the first feed that covers its topic.
struct Message<'a> {
    feed: &'a str,
    samples: Vec<Sample>,
    /// The first thing that was wrong with it.
    problem: Option<String>,
}

fn decode<'a>(feeds: &'a [Feed], topic: &str, payload: &[u8], problems: &Problems) -> Message<'a> {
    let found = feeds.iter().find_map(|feed| Some((feed.name(), feed.decode(topic, payload)?)));
    let (feed, mut decoded) = found.unwrap_or_else(|| {
        let filters = feeds.iter().map(Feed::filter).collect::<Vec<_>>().join(", ");
        let problem = format!("no feed covers the topic {}; they cover {filters}", quoted(topic));
        ("", protocols::Decoded { samples: Vec::new(), problems: vec![problem] })
    });
    if decoded.samples.extract_if(.., |sample| sample.station.is_none()).count() > 0 {
        let topic = quoted(topic);
        decoded
            .problems
            .push(format!("on {topic}: no station is named; put {{station}} in the feed's topic"));
    }
    let problem = decoded.problems.first().cloned();
    problems.report_all(decoded.problems);
    Message { feed, samples: decoded.samples, problem }
}
