use model::{
    Batch, Entry, Millis,
    time::{EARLIEST, MINUTE, rfc3339},
};

/// How far a sender's clock may run ahead of the server's.
const AHEAD: Millis = 10 * MINUTE;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Untimely {
    Early,
    Ahead,
}

impl Untimely {
    pub fn describe(self, time: Millis) -> String {
        let time = rfc3339(time);
        match self {
            Untimely::Early => format!(
                "the time {time} is before 1980; check the `precision` parameter, \
                 and that the sender's clock is set"
            ),
            Untimely::Ahead => format!(
                "the time {time} is more than 10 minutes ahead of the server's clock; \
                 check the sender's clock and time zone, and `precision`"
            ),
        }
    }
}

/// Takes the entries whose time cannot be true out of the batch.
pub fn remove_untimely(batch: &mut Batch, now: Millis) -> Vec<(Entry, Untimely)> {
    let untimely = |entry: &mut Entry| !(EARLIEST..=now + AHEAD).contains(&entry.point.time);
    let cause = |time| if time < EARLIEST { Untimely::Early } else { Untimely::Ahead };
    batch.entries.extract_if(.., untimely).map(|entry| (entry, cause(entry.point.time))).collect()
}
