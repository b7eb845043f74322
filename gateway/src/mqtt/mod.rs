//! MQTT, two ways: our own listener that stations publish to, and a subscriber to a site's broker.
//! Both acknowledge a message only once its readings are in the spool.

mod listener;
mod packets;
mod session;
mod subscriber;

pub use listener::{Access, Grant, Listener};
use model::{Millis, StationId, quoted};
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
    is_unreadable: bool,
}

/// `sender` is the station for samples that name none. `now` is absent for an old message.
fn decode<'a>(
    feeds: &'a [Feed],
    (topic, payload): (&str, &[u8]),
    sender: Option<&StationId>,
    now: Option<Millis>,
    problems: &Problems,
) -> Message<'a> {
    let found =
        feeds.iter().find_map(|feed| Some((feed.name(), feed.decode(topic, payload, now)?)));
    let (feed, mut decoded) = found.unwrap_or_else(|| {
        let filters = feeds.iter().map(Feed::filter).collect::<Vec<_>>().join(", ");
        let problem = format!("no feed covers the topic {}; they cover {filters}", quoted(topic));
        ("", protocols::Decoded { samples: Vec::new(), problems: vec![problem] })
    });
    let is_unnamed = |sample: &mut Sample| {
        sample.station = sample.station.take().or_else(|| sender.cloned());
        sample.station.is_none()
    };
    if decoded.samples.extract_if(.., is_unnamed).count() > 0 {
        let remedy = "put {station} in the feed's topic, or set `station` on the feed or the user";
        decoded.problems.push(format!("on {}: no station is named; {remedy}", quoted(topic)));
    }
    let is_unreadable = !decoded.problems.is_empty();
    problems.report_all(decoded.problems);
    Message { feed, samples: decoded.samples, is_unreadable }
}
