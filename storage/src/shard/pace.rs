//! How often a series usually reports, which coverage is measured against.

use std::ops::Range;

use model::{
    Millis, Point,
    time::{DAY, HOUR, MINUTE, SECOND},
};
use serde::{Deserialize, Serialize};

/// So many equal gaps in a row are a beat, and no chance.
const STEADY: i32 = 24;
const SHORTEST_QUICK_ERA: Millis = DAY;
/// A slower beat may be a fault, which must count against coverage.
const SHORTEST_SLOW_ERA: Millis = 7 * DAY;
const A_DAY: u32 = 24;

/// How many times each gap has occurred before a minute's first reading. Taking only one gap a
/// minute keeps a burst from outvoting the usual pace.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Pace {
    /// By rising seconds.
    gaps: Vec<Gap>,
    /// The latest time that has been tallied, or 0.
    until: Millis,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
struct Gap {
    seconds: u32,
    count: u32,
    /// It is stored after the rest of the station's state.
    #[serde(skip)]
    steady: Hours,
}

/// The first and the last hour, counted from 1970, in which a gap was a steady beat. Zeros for none.
pub type Hours = (u32, u32);

/// A series' reporting period through time. Years of hourly files may be followed by live minutes.
#[derive(Debug, Clone, PartialEq)]
pub struct Eras {
    first: Millis,
    /// When each later one began, and its period.
    later: Vec<(Millis, Millis)>,
}

impl Eras {
    pub fn always(period: Millis) -> Self {
        Self { first: period, later: Vec::new() }
    }

    #[inline]
    pub fn longest_in(&self, time: &Range<Millis>) -> Millis {
        let begun = self.later.iter().take_while(|own| own.0 < time.end);
        begun.fold(
            self.first,
            |longest, &(since, period)| {
                if since <= time.start { period } else { longest.max(period) }
            },
        )
    }
}

impl Gap {
    fn length(&self) -> Millis {
        Millis::from(self.seconds) * SECOND
    }
}

/// Coarser for longer gaps, which keeps the tally short. Anything up to about a minute is one.
#[inline]
fn rounded_seconds(gap: Millis) -> i64 {
    match (gap + SECOND / 2) / SECOND {
        ..=61 => 60,
        // Jitter must not turn a round period into 299 s.
        seconds @ ..=300 if (seconds + 2) % 30 <= 4 => (seconds + 2) / 30 * 30,
        seconds @ ..=300 => seconds,
        seconds @ ..=3600 => (seconds + 5) / 10 * 10,
        seconds => (seconds + 30) / 60 * 60,
    }
}

impl Pace {
    /// Whether a point at this time would fall among those that are tallied.
    pub fn has_passed(&self, time: Millis) -> bool {
        time <= self.until
    }

    /// Adds the gaps of the next `points` of a run, whose previous ones ended at `previous`. A run
    /// that starts after all that is tallied brings the gap from there too.
    pub fn add(&mut self, previous: &mut Option<Millis>, points: &[Point]) {
        if previous.is_none()
            && points.first().is_some_and(|first| (1..first.time).contains(&self.until))
        {
            *previous = Some(self.until);
        }
        self.tally(previous, points, 1);
        self.until = self.until.max(previous.unwrap_or(0));
    }

    /// Takes back the gaps of points that are about to be added again, merged with others.
    pub fn remove(&mut self, previous: &mut Option<Millis>, points: &[Point]) {
        self.tally(previous, points, -1);
    }

    fn tally(&mut self, previous: &mut Option<Millis>, points: &[Point], sign: i32) {
        let Some(first) = points.first() else { return };
        let mut last = previous.unwrap_or(first.time);
        let (mut gap, mut repeats, mut minute_end) = (0, 0, last - last % MINUTE + MINUTE);
        let mut since = last;
        for point in points {
            if point.time >= minute_end {
                let step = rounded_seconds(point.time - last);
                if step != gap {
                    self.change(gap, repeats * sign, [since, last]);
                    (gap, repeats, since) = (step, 0, last);
                }
                repeats += 1;
                minute_end = point.time - point.time % MINUTE + MINUTE;
            }
            last = point.time;
        }
        self.change(gap, repeats * sign, [since, last]);
        *previous = points.last().map(|point| point.time);
    }

    /// Counts a run of equal gaps, or takes it back.
    fn change(&mut self, seconds: i64, by: i32, times: [Millis; 2]) {
        let seconds = seconds as u32;
        let at = match self.gaps.binary_search_by_key(&seconds, |own| own.seconds) {
            Ok(at) => at,
            Err(at) if by > 0 => {
                self.gaps.reserve_exact(1);
                self.gaps.insert(at, Gap { seconds, count: 0, steady: (0, 0) });
                at
            }
            Err(_) => return,
        };
        let Gap { count, steady, .. } = &mut self.gaps[at];
        *count = count.saturating_add_signed(by);
        if by >= STEADY {
            let [first, last] = times.map(|own| (own / HOUR) as u32);
            // A short beat long before, such as a test, is not where this one began.
            let is_stray = steady.1 - steady.0 < A_DAY && steady.1 + A_DAY < first;
            *steady = (if is_stray { first } else { first.min(steady.0) }, last.max(steady.1));
        } else if *count == 0 {
            self.gaps.remove(at);
        }
    }

    pub fn steady_hours(&self) -> impl Iterator<Item = Hours> {
        self.gaps.iter().map(|own| own.steady)
    }

    pub fn restore_steady_hours(&mut self, stored: &mut impl Iterator<Item = Hours>) {
        let (usual, until) = (self.usual(), (self.until / HOUR) as u32);
        for own in &mut self.gaps {
            // Where none are stored, the usual gap has always been the beat.
            let always = if own.length() == usual { (0, until) } else { (0, 0) };
            own.steady = stored.next().unwrap_or(always);
        }
    }

    /// The median gap, and at least a minute.
    fn usual(&self) -> Millis {
        let half = self.gaps.iter().map(|own| u64::from(own.count)).sum::<u64>().div_ceil(2);
        let mut seen = 0;
        let median = self.gaps.iter().find(|own| {
            seen += u64::from(own.count);
            seen >= half
        });
        median.map_or(MINUTE, Gap::length)
    }

    /// Where one beat has followed another, each has its own time. Otherwise the usual gap has all.
    pub fn eras(&self) -> Eras {
        let usual = self.usual();
        let has_lasted = |own: &&Gap| {
            let shortest =
                if own.length() > usual { SHORTEST_SLOW_ERA } else { SHORTEST_QUICK_ERA };
            Millis::from(own.steady.1 - own.steady.0) * HOUR >= shortest
                && own.length() * Millis::from(own.count) >= shortest
        };
        let mut beats = Vec::from_iter(self.gaps.iter().filter(has_lasted));
        beats.sort_by_key(|own| (own.steady.0, std::cmp::Reverse(own.steady.1)));
        // Bursts and missed reports lie within the time of the beat that they depart from.
        beats.dedup_by(|own, earlier| own.steady.1 <= earlier.steady.1);
        let follows = |pair: &[&Gap]| pair[1].steady.0 + A_DAY >= pair[0].steady.1;
        match &beats[..] {
            [first, later @ ..] if !later.is_empty() && beats.windows(2).all(follows) => {
                let era = |own: &&Gap| (Millis::from(own.steady.0) * HOUR, own.length());
                Eras { first: first.length(), later: later.iter().map(era).collect() }
            }
            _ => Eras::always(usual),
        }
    }
}

#[cfg(test)]
mod tests {
    use model::{Flag, SourceId, Unit};

    use super::*;

    const START: Millis = 20_000 * DAY;

    /// Each stretch is a period, and how long it lasts.
    fn eras(stretches: &[(Millis, Millis)]) -> Eras {
        let (mut pace, mut start) = (Pace::default(), START);
        for &(period, length) in stretches {
            let point = |time| Point {
                time,
                value: 0.0,
                source: SourceId(0),
                unit: Unit::None,
                flag: Flag::Ok,
            };
            let times = (start..start + length).step_by(period as usize);
            pace.add(&mut None, &Vec::from_iter(times.map(point)));
            start += length;
        }
        pace.eras()
    }

    #[test]
    fn hourly_years_and_live_minutes_each_keep_their_period() {
        let change = START + 365 * DAY;
        for live in [2 * DAY, 60 * DAY] {
            let found = eras(&[(HOUR, 365 * DAY), (MINUTE, live)]);
            let periods =
                [change - HOUR..change, change..change + HOUR, change - DAY..change + DAY];
            assert_eq!(periods.map(|own| found.longest_in(&own)), [HOUR, MINUTE, HOUR]);
        }
    }

    #[test]
    fn a_test_before_the_change_and_a_filled_outage_after_it_do_not_hide_it() {
        let before = [(HOUR, 100 * DAY), (MINUTE, 2 * HOUR), (HOUR, 100 * DAY)];
        let after = [(MINUTE, 30 * DAY), (HOUR, 7 * HOUR), (MINUTE, 30 * DAY)];
        let later = vec![(START + 200 * DAY + 2 * HOUR, MINUTE)];
        assert_eq!(eras(&[before, after].concat()), Eras { first: HOUR, later });
    }

    #[test]
    fn bursts_and_a_few_bad_days_change_no_period() {
        let bursts = [(10 * MINUTE, 20 * DAY), (MINUTE, 5 * HOUR)].repeat(8);
        assert_eq!(eras(&bursts), Eras::always(10 * MINUTE));
        assert_eq!(eras(&[(MINUTE, 30 * DAY), (HOUR, 5 * DAY)]), Eras::always(MINUTE));
        let mended = [(MINUTE, 30 * DAY), (HOUR, 20 * DAY), (MINUTE, DAY)];
        assert_eq!(eras(&mended), Eras::always(MINUTE));
    }
}
