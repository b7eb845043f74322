//! Plays recorded samples as the stations would have sent them.

use std::{str::FromStr, time::Duration};

use model::{Millis, StationId, time};
use protocols::Sample;
use tokio::{
    sync::mpsc,
    time::{Instant, sleep_until},
};

use crate::mqtt::{Endpoint, Message, deliver};

/// At full speed a station sends this many samples in a message, as it would a backlog.
const BACKLOG_SAMPLES: usize = 500;
const PATIENCE: Duration = Duration::from_secs(10);

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Speed {
    /// So many times faster than it was recorded.
    Times(f64),
    Max,
}

impl FromStr for Speed {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.parse() {
            _ if text == "max" => Ok(Self::Max),
            Ok(times @ 0.001..=1e12) => Ok(Self::Times(times)),
            _ => Err("use `max`, or a positive number such as 60"),
        }
    }
}

/// Every sample needs a station and a time. With `to_now`, each is stamped with the moment that it
/// is played or, at full speed, all are shifted so that the last is now.
pub async fn play(
    mut samples: Vec<Sample>,
    speed: Speed,
    to_now: bool,
    endpoint: &Endpoint,
) -> Result<(), String> {
    let time_of = |sample: &Sample| sample.time.expect("a recorded sample has a time");
    samples.sort_by_key(time_of);
    let (Some(first), Some(last)) = (samples.first().map(time_of), samples.last().map(time_of))
    else {
        return Ok(());
    };
    let (began, now) = (Instant::now(), time::now());
    let mut moments: Vec<(Duration, &mut [Sample])> = Vec::new();
    match speed {
        Speed::Max => {
            samples
                .iter_mut()
                .filter(|_| to_now)
                .for_each(|sample| sample.time = Some(time_of(sample) + now - last));
            samples.sort_by(|a, b| a.station.cmp(&b.station));
            moments.push((Duration::ZERO, &mut samples));
        }
        Speed::Times(times) => {
            let mut stamped = Millis::MIN;
            for moment in samples.chunk_by_mut(|a, b| a.time == b.time) {
                let after =
                    Duration::from_secs_f64((time_of(&moment[0]) - first) as f64 / 1000.0 / times);
                // However fast it plays, two times must not fall in one millisecond.
                stamped = (now + after.as_millis() as Millis).max(stamped + 1);
                moment.iter_mut().filter(|_| to_now).for_each(|sample| sample.time = Some(stamped));
                moments.push((after, moment));
            }
        }
    }

    let (outbox, waiting) = mpsc::channel(16);
    let send = async move {
        for (after, moment) in moments {
            sleep_until(began + after).await;
            let stations = moment.chunk_by(|a, b| a.station == b.station);
            for samples in stations.flat_map(|station| station.chunks(BACKLOG_SAMPLES)) {
                let station: &StationId =
                    samples[0].station.as_ref().expect("a recorded sample has a station");
                let _ = outbox.send(Message::new(station, samples)).await;
            }
        }
        Ok(())
    };
    let client_id = format!("airshed-replay-{}", std::process::id());
    tokio::try_join!(send, deliver(endpoint, &client_id, waiting, PATIENCE)).map(drop)
}
