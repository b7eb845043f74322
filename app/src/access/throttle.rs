//! Slows the guessing of passwords. Names that do not exist are treated alike, so that it does not
//! tell which do.

use foldhash::HashMap;
use model::{
    Millis,
    time::{HOUR, MINUTE, SECOND},
};

use super::{Hash, hash};

pub(super) const FREE_FAILURES: u32 = 5;
const FIRST_WAIT: Millis = 15 * SECOND;
/// Anyone can make a name wait, so it must not be for long.
const LONGEST_WAIT: Millis = 5 * MINUTE;
/// Checks take turns and some 20 ms each, so this also bounds the names that are held.
const FORGOTTEN_AFTER: Millis = HOUR;

/// For each name, its failures in a row and the time of the last.
#[derive(Debug, Default)]
pub(super) struct Throttle(HashMap<Hash, (u32, Millis)>);

impl Throttle {
    /// How long the name must still wait.
    pub fn wait(&self, name: &str, now: Millis) -> Option<Millis> {
        let (failures, last) = self.0.get(&hash(name))?;
        let wait = FIRST_WAIT << failures.checked_sub(FREE_FAILURES)?.min(16);
        Some(last + wait.min(LONGEST_WAIT) - now).filter(|&left| left > 0)
    }

    /// Returns the failures in a row.
    pub fn fail(&mut self, name: &str, now: Millis) -> u32 {
        self.0.retain(|_, (_, last)| now - *last < FORGOTTEN_AFTER);
        let own = self.0.entry(hash(name)).or_default();
        *own = (own.0 + 1, now);
        own.0
    }

    pub fn clear(&mut self, name: &str) {
        self.0.remove(&hash(name));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_wait_doubles_up_to_a_bound_and_is_forgotten() {
        let mut throttle = Throttle::default();
        let waits = [(); 11].map(|()| {
            throttle.fail("a", 0);
            throttle.wait("a", 0).unwrap_or(0) / SECOND
        });
        assert_eq!(waits, [0, 0, 0, 0, 15, 30, 60, 120, 240, 300, 300]);
        assert_eq!((throttle.wait("a", LONGEST_WAIT), throttle.wait("b", 0)), (None, None));
        assert_eq!(throttle.fail("a", HOUR), 1);
    }
}
